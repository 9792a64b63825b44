//! Mappings from resource names to quantities.

use std::collections::{BTreeMap, BTreeSet};

use apportion_core::{Amount, Quantities, VCORE};

use crate::limits::{MAX_NAME_BYTES, MAX_RESOURCES};
use crate::quantity::{self, Syntax};
use crate::yaml::Node;
use crate::{InputError, Warning};

const CPU: &str = "cpu";

/// Reads resource mappings in one syntax, and bounds how many names they use between them.
#[derive(Debug)]
pub struct ResourceReader {
    syntax: Syntax,
    names: BTreeSet<String>,
}

impl ResourceReader {
    pub fn new(syntax: Syntax) -> Self {
        Self { syntax, names: BTreeSet::new() }
    }

    /// All that it has met, in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// Zero amounts are kept.
    pub fn quantities(
        &mut self,
        mapping: Node<'_>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Quantities, InputError> {
        let syntax = self.syntax;
        self.values(mapping, warnings, |name, text| quantity::parse(name, text, syntax))
    }

    /// Reads any value for each resource, under the resource's canonical name.
    pub fn values<T>(
        &mut self,
        mapping: Node<'_>,
        warnings: &mut Vec<Warning>,
        parse: impl Fn(&str, &str) -> Result<T, String>,
    ) -> Result<BTreeMap<String, T>, InputError> {
        let mut values = BTreeMap::new();
        for entry in mapping.entries()? {
            let name = if entry.key() == CPU { VCORE } else { entry.key() };
            let value = entry.parse(|text| parse(name, text))?;
            if entry.key() == CPU && self.syntax == Syntax::YuniKorn {
                warnings.push(entry.warning("has no effect: processors are named `vcore` here"));
                continue;
            }
            self.count(name).map_err(|cause| entry.error(cause))?;
            if values.insert(name.to_owned(), value).is_some() {
                return Err(entry.error("`cpu` and `vcore` are one resource: give only one"));
            }
        }
        Ok(values)
    }

    fn count(&mut self, name: &str) -> Result<(), String> {
        if self.names.contains(name) {
            return Ok(());
        }
        let is_unprintable = |c: char| c.is_whitespace() || c.is_control();
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(is_unprintable) {
            return Err(format!("a resource name has 1 to {MAX_NAME_BYTES} bytes and no spaces"));
        }
        if self.names.len() == MAX_RESOURCES {
            return Err(format!("over the limit of {MAX_RESOURCES} different resources"));
        }
        self.names.insert(name.to_owned());
        Ok(())
    }
}

/// Describes the first resource, named on both sides, of which `amounts` has more than `bounds`.
pub(crate) fn excess(amounts: &Quantities, bounds: &Quantities) -> Option<String> {
    amounts.iter().find_map(|(name, &amount)| {
        let bound: Amount = *bounds.get(name).filter(|&&bound| amount > bound)?;
        let show = |amount| quantity::format(name, amount);
        Some(format!("{name} {} > {}", show(amount), show(bound)))
    })
}
