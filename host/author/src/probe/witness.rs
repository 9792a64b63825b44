//! The input and answers that show a finding, in a few lines.

use std::collections::BTreeSet;

use apportion_config::wording::quoted;
use apportion_core::policy::{
    Account, Claimant, CoreGrant, Harm, Kind, Place, Processor, TaskFacts, View,
};
use serde::Serialize;

use super::call::{Answer, Call, Input};
use super::instance::{Failure, Reply};
use super::labels::shown;
use super::scenes::Scene;

const MOST_LABELS: usize = 6;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Witness(pub Vec<Line>);

#[derive(Clone, Debug, Serialize)]
pub struct Line {
    pub topic: String,
    pub text: String,
}

impl Witness {
    /// `item` is the position that matters, if one does. `asked` are the labels that were read.
    pub(super) fn of(
        scene: &Scene,
        call: &Call,
        item: Option<usize>,
        asked: &BTreeSet<String>,
    ) -> Self {
        let mut witness = Self::default().line("when", &scene.title);
        let view = &*call.view;
        if let Input::Fit(request, _) = &call.input {
            let threads = optional(request.threads.map(f64::from));
            let text = format!("vcores {}, threads {threads}", number(request.vcores));
            witness = witness.line("request", text);
        } else if let Input::Assess(asking, _) = &call.input {
            // A task that asks has a gang of at least itself.
            let nobody = || "nobody: its fields are 0".to_owned();
            let text = if asking.gang_size == 0 { nobody() } else { task(asking, view) };
            witness = witness.line("asking", text);
        }
        let Some(at) = item else {
            return witness.line("list", format!("{} items", call.items()));
        };
        witness = match &call.input {
            Input::Rank(claimants) | Input::Divide(claimants) => {
                let (it, accounts) = claimants.get(at).expect("the position is of an answer");
                let each = view.directory.resources.iter().zip(accounts);
                let witness = witness.line("claimant", claimant(it, view));
                each.fold(witness, |witness, (name, it)| witness.line(name, account(it)))
            }
            Input::Capacity(it) => witness.line("processor", processor(it, view)),
            Input::Fit(_, all) => witness.line("processor", processor(&all[at], view)),
            Input::Assess(_, all) => witness.line("candidate", task(&all[at], view)),
        };
        let labels = asked.iter().take(MOST_LABELS).map(|key| label(call, at, key));
        labels.fold(witness, |witness, text| witness.line("label", text))
    }

    pub(super) fn line(mut self, topic: impl Into<String>, text: impl Into<String>) -> Self {
        self.0.push(Line { topic: topic.into(), text: text.into() });
        self
    }

    pub(super) fn answer(self, how: impl Into<String>, answer: &Answer) -> Self {
        let text = match *answer {
            Answer::Place(Place { tier, key, tie, hold }) => {
                format!("tier {tier}, key {key:?}, tie {tie:?}{}", if hold { ", hold" } else { "" })
            }
            Answer::Shares(ref shares) => format!("shares {shares:?}"),
            Answer::Capacity(vcores) => format!("{vcores:?} vcores"),
            Answer::Grant(Some(CoreGrant { cores, charge })) => {
                format!("cores {cores:?}, charge {charge:?}")
            }
            Answer::Harm(Some(Harm { tier, cost })) => format!("tier {tier}, cost {cost:?}"),
            Answer::Grant(None) | Answer::Harm(None) => "none".to_owned(),
        };
        self.line(how, text)
    }

    pub(super) fn reply(self, how: &str, reply: &Reply, item: Option<usize>) -> Self {
        match (reply, item) {
            (Ok(answers), Some(at)) => self.answer(how, &answers[at]),
            (Ok(_), None) => self.line(how, "a sound answer"),
            (
                Err(Failure::Fault(why) | Failure::BadAnswer(why) | Failure::UndeclaredHold(why)),
                _,
            ) => self.line(how, why),
        }
    }
}

/// Its values on the item, and on the queue and node that come with it.
fn label(call: &Call, position: usize, key: &str) -> String {
    let mut values: Vec<(&str, Vec<&str>)> = Vec::new();
    for subject in call.subjects_of(position).into_iter().filter_map(|id| call.view.subject(id)) {
        let (Some(value), name) = (subject.labels.get(key), &*subject.name) else { continue };
        match values.iter_mut().find(|(known, _)| known == value) {
            Some((_, names)) if names.contains(&name) => {}
            Some((_, names)) => names.push(name),
            None => values.push((value, vec![name])),
        }
    }
    let each = values.iter().map(|(value, on)| format!("{} on {}", shown(value), on.join(", ")));
    let text = if values.is_empty() { "missing".to_owned() } else { listed(each, "; ") };
    format!("{} is {text}", quoted(key))
}

fn claimant(it: &Claimant, view: &View) -> String {
    let name = view.name(it.id);
    let who = match it.kind {
        Kind::Queue => format!("queue {name}"),
        Kind::Job => format!("{name} in {}", view.name(it.parent)),
    };
    let [weight, submitted, age] = [it.weight, it.submitted, it.age].map(number);
    let (priority, estimate) = (it.priority, optional(it.estimate));
    let blocked = if it.blocked { ", blocked" } else { "" };
    format!(
        "{who}: weight {weight}, priority {priority}, submitted {submitted}, age {age}, \
         estimate {estimate}{blocked}"
    )
}

/// The fields that must be declared are left out where they are 0.
fn account(it: &Account) -> String {
    let always = [
        ("capacity", it.capacity),
        ("allocated", it.allocated),
        ("pending", it.pending),
        ("guaranteed", it.guaranteed),
        ("limit", it.limit),
    ];
    let declared = [
        ("share", it.share),
        ("consumed", it.consumed),
        ("entitled", it.entitled),
        ("recent", it.recent),
        ("period", it.period),
    ];
    let fields = always.into_iter().chain(declared.into_iter().filter(|&(_, value)| value != 0.0));
    listed(fields.map(|(name, value)| format!("{name} {}", number(value))), ", ")
}

fn processor(it: &Processor, view: &View) -> String {
    let (name, cores, speed) = (view.name(it.node), number(it.cores), number(it.speed));
    format!("{name}: cores {cores}, threads-per-core {}, speed {speed}", it.threads_per_core)
}

fn task(it: &TaskFacts, view: &View) -> String {
    let TaskFacts { priority, evictions, gang_size, .. } = it;
    let [age, grace, excess] = [it.age, it.grace, it.queue_excess].map(number);
    format!(
        "{} in {}: priority {priority}, age {age}, estimate {}, grace {grace}, evictions \
         {evictions}, gang-size {gang_size}, queue-excess {excess}, resources [{}]",
        view.name(it.job),
        view.name(it.queue),
        optional(it.estimate),
        listed(it.resources.iter().copied().map(number), ", "),
    )
}

fn listed(items: impl Iterator<Item = String>, separator: &str) -> String {
    items.collect::<Vec<_>>().join(separator)
}

fn optional(value: Option<f64>) -> String {
    value.map_or_else(|| "none".to_owned(), number)
}

/// Rounded for the eye, but never to zero.
fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        0.001..1000.0 => ((value * 1000.0).round() / 1000.0).to_string(),
        1000.0..4e9 => format!("{value:.0}"),
        _ => format!("{value:.2e}"),
    }
}
