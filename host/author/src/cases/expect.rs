//! The values under `expect`, and how each is compared with what a policy did.

use std::collections::BTreeSet;
use std::fmt::Display;

use apportion_config::quantity::{self, Syntax};
use apportion_config::wording::{quoted, suggestion, unknown};
use apportion_config::yaml::Node;
use apportion_config::{InputError, duration};
use apportion_core::amounts_per_unit;

use super::Outcome;

/// Forgives the last digits of a float, and still tells apart Unix times a hundredth of a second apart.
const TOLERANCE: f64 = 1e-12;
/// So many names are worth listing in a message.
const FEW_NAMES: usize = 12;

pub struct Expected<T> {
    pub line: usize,
    pub value: T,
}

impl<T> Expected<T> {
    pub fn at(node: Node<'_>, value: T) -> Self {
        Self { line: node.line(), value }
    }
}

/// Elsewhere a blank value counts as absent. Here that would be a check that cannot fail.
pub fn refuse_blanks(node: Node<'_>) -> Result<(), InputError> {
    if node.is_null() {
        return Err(node.error("has no value; write one, or `[]` for an empty list"));
    }
    if !node.is_mapping() {
        return Ok(());
    }
    if node.all_entries()?.next().is_none() {
        return Err(node.error("expects nothing"));
    }
    node.all_entries()?.try_for_each(refuse_blanks)
}

/// One number, or a range of them with both ends included.
pub struct Bounds<T> {
    line: usize,
    min: Option<T>,
    max: Option<T>,
    /// In the file's own spelling.
    text: String,
}

pub trait Figure: Copy + PartialOrd {
    fn is_at_most(self, other: Self) -> bool;
}

impl Figure for i64 {
    fn is_at_most(self, other: Self) -> bool {
        self <= other
    }
}

impl Figure for f64 {
    fn is_at_most(self, other: Self) -> bool {
        self - other <= other.abs() * TOLERANCE
    }
}

impl<T: Figure> Bounds<T> {
    pub fn read(
        node: Node<'_>,
        value: impl Fn(Node<'_>) -> Result<T, InputError>,
    ) -> Result<Self, InputError> {
        let line = node.line();
        if !node.is_mapping() {
            let exact = Some(value(node)?);
            return Ok(Self { line, min: exact, max: exact, text: node.text()?.trim().to_owned() });
        }
        let ends = node.fields(&["min", "max"])?;
        let (min, max) = (ends.read("min", &value)?, ends.read("max", &value)?);
        if min.zip(max).is_some_and(|(min, max)| min > max) {
            return Err(node.error("`min` is above `max`"));
        }
        let text = match (ends.read("min", Node::text)?, ends.read("max", Node::text)?) {
            (Some(min), Some(max)) => format!("from {min} to {max}"),
            (Some(min), None) => format!("at least {min}"),
            (None, max) => format!("at most {}", max.unwrap_or_default()),
        };
        Ok(Self { line, min, max, text })
    }

    pub fn check<S: Display>(
        &self,
        topic: impl Display,
        actual: T,
        show: impl Fn(T) -> S,
        outcome: &mut Outcome,
    ) {
        let holds = self.min.is_none_or(|min| min.is_at_most(actual))
            && self.max.is_none_or(|max| actual.is_at_most(max));
        if !holds {
            self.missed(topic, show(actual), outcome);
        }
    }

    /// For when there is no number to compare.
    pub fn missed(&self, topic: impl Display, actual: impl Display, outcome: &mut Outcome) {
        outcome.differs(self.line, topic, &self.text, actual);
    }
}

pub fn whole(node: Node<'_>) -> Result<Bounds<i64>, InputError> {
    Bounds::read(node, |it| it.integer(i64::MIN..=i64::MAX))
}

pub fn real(node: Node<'_>) -> Result<Bounds<f64>, InputError> {
    Bounds::read(node, |it| it.parse(parse_real))
}

pub fn parse_real(text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|it: &f64| it.is_finite());
    number.ok_or_else(|| format!("{} is not a number", quoted(text)))
}

/// In the host's whole amounts, such as thousandths of a core.
pub fn amount(resource: &str, node: Node<'_>) -> Result<Bounds<i64>, InputError> {
    Bounds::read(node, |it| it.parse(|text| quantity::parse(resource, text, Syntax::Kubernetes)))
}

pub fn show_amount(resource: &str, amount: i64) -> String {
    match amounts_per_unit(resource) {
        1 => quantity::format(resource, amount),
        unit => (amount as f64 / unit as f64).to_string(),
    }
}

pub fn time(node: Node<'_>) -> Result<Bounds<i64>, InputError> {
    Bounds::read(node, |it| it.parse(duration::parse))
}

/// The names that an expectation may use. Each stands for its position.
pub struct Names<'a> {
    pub kind: &'a str,
    pub all: Vec<&'a str>,
    /// What a name that is not among them may be short for.
    pub aliased: fn(&str) -> String,
}

impl<'a> Names<'a> {
    pub fn new(kind: &'a str, all: impl IntoIterator<Item = &'a str>) -> Self {
        Self { kind, all: all.into_iter().collect(), aliased: str::to_owned }
    }

    pub fn find(&self, name: &str, node: Node<'_>) -> Result<usize, InputError> {
        let (Self { kind, all, aliased }, name) = (self, name.trim());
        let position = |name: &str| all.iter().position(|known| *known == name);
        position(name).or_else(|| position(&aliased(name))).ok_or_else(|| {
            let cause = if (1..=FEW_NAMES).contains(&all.len()) {
                unknown(kind, name, all)
            } else {
                format!("unknown {kind} {}{}", quoted(name), suggestion(name, all.clone()))
            };
            InputError::at(node.file(), node.line(), cause)
        })
    }

    pub fn list(&self, node: Node<'_>) -> Result<Listed, InputError> {
        let (mut positions, mut seen) = (Vec::new(), BTreeSet::new());
        for item in node.one_or_more() {
            let position = self.find(item.text()?, item)?;
            if !seen.insert(position) {
                return Err(item.error(format!("{} is listed twice", quoted(item.text()?))));
            }
            positions.push(position);
        }
        Ok(Listed { line: node.line(), key: node.key().to_owned(), positions })
    }

    /// Reads a mapping from names to what is expected of each.
    pub fn each<T>(
        &self,
        mapping: Option<Node<'_>>,
        read: impl Fn(Node<'_>) -> Result<T, InputError>,
    ) -> Result<Vec<(usize, T)>, InputError> {
        let entries = mapping.map(Node::entries).transpose()?.into_iter().flatten();
        entries.map(|entry| Ok((self.find(entry.key(), entry)?, read(entry)?))).collect()
    }

    fn show(&self, positions: &[usize]) -> String {
        format!("[{}]", positions.iter().map(|&at| self.all[at]).collect::<Vec<_>>().join(", "))
    }
}

/// A list of names, as positions among its [`Names`].
pub struct Listed {
    pub line: usize,
    key: String,
    pub positions: Vec<usize>,
}

impl Listed {
    pub fn check_order(&self, actual: &[usize], names: &Names<'_>, outcome: &mut Outcome) {
        if self.positions != actual {
            self.missed(names.show(actual), names, outcome);
        }
    }

    /// For when there is no plain list to compare.
    pub fn missed(&self, actual: impl Display, names: &Names<'_>, outcome: &mut Outcome) {
        outcome.differs(self.line, &self.key, names.show(&self.positions), actual);
    }

    pub fn check_set(&self, actual: &[usize], names: &Names<'_>, outcome: &mut Outcome) {
        if BTreeSet::from_iter(&self.positions) != BTreeSet::from_iter(actual) {
            self.check_order(actual, names, outcome);
        }
    }
}

/// The items of a list that must have some, each with a `name` of its own.
pub fn named_items<'a>(list: Node<'a>) -> Result<Vec<Node<'a>>, InputError> {
    let items: Vec<_> = list.list()?.collect();
    let mut seen = BTreeSet::new();
    for name in items.iter().filter_map(|item| item.get("name")) {
        if !seen.insert(name.name()?) {
            return Err(name.error(format!("{} is given twice", quoted(name.name()?))));
        }
    }
    if items.is_empty() { Err(list.error("the list is empty")) } else { Ok(items) }
}
