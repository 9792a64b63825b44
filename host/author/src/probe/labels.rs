//! Learns which labels a policy reads, and makes scenes that offer it values for them.

use std::collections::{BTreeSet, VecDeque};

use apportion_config::wording::quoted;
use apportion_core::{DAY, Labels, SECOND};

use super::Options;
use super::props::POOL;
use super::scenes::{Labelling, Scene, Twist, USUAL_START};

/// Further keys are met only in the mixed scenes.
pub const MOST_SINGLE_KEYS: usize = 8;
const MIXED_SCENES: usize = 6;

const PLAUSIBLE: [&str; 14] = [
    "true",
    "false",
    "1",
    "3",
    "0.5",
    "100",
    "86400",
    "2h",
    "64Gi",
    "high",
    "root.web",
    "2020-01-01T00:00:00Z",
    "2035-01-01T00:00:00Z",
    "2035-01-01",
];

const AWKWARD: [&str; 16] = [
    "",
    " ",
    "0",
    "-1",
    "NaN",
    "inf",
    "-inf",
    "Infinity",
    "1e308",
    "1e999",
    "5e-324",
    "99999999999999999999",
    "1,5 or so",
    "9999-99-99T99:99:99Z",
    "null",
    "²\u{fc}\u{65e5}\u{1f980}\n%s\"",
];

/// Past the longest integer that Python reads, and within the size of a queue's properties.
const LONG_VALUE_BYTES: usize = 5000;

pub struct LabelPlan {
    plausible: Vec<String>,
    /// In the order in which they were first asked for.
    pub keys: Vec<String>,
    /// Scenes to come for single keys.
    pending: VecDeque<Scene>,
    mixed_scenes: usize,
}

impl LabelPlan {
    pub fn new(options: &Options) -> Self {
        let instants = [-DAY, 365 * DAY].map(|it| ((USUAL_START + it) / SECOND).to_string());
        // A setting often names the value to look for.
        let settings = options.settings.iter().map(|(_, value)| value.clone());
        let given = options.label_values.iter().cloned().chain(settings.take(8));
        let plausible = given.chain(PLAUSIBLE.map(str::to_owned)).chain(instants).collect();
        Self { plausible, keys: Vec::new(), pending: VecDeque::new(), mixed_scenes: 0 }
    }

    /// A key may be asked for only where another has some value, so its scenes keep those labels.
    pub fn learn(&mut self, asked: BTreeSet<String>, during: &Scene) {
        for key in asked {
            // Only the probe's own selectors lead a policy to that one.
            if key == POOL || self.keys.contains(&key) {
                continue;
            }
            if self.keys.len() < MOST_SINGLE_KEYS {
                let context = match &during.labels {
                    Labelling::Alike(labels) => labels.clone(),
                    Labelling::Mixed { .. } => Labels::new(),
                };
                self.plan_for(&key, &context);
            }
            self.keys.push(key);
        }
    }

    fn plan_for(&mut self, key: &str, context: &Labels) {
        for value in self.values().chain(["9".repeat(LONG_VALUE_BYTES)]).collect::<Vec<_>>() {
            let title = format!("the label {} is {}", quoted(key), shown(&value));
            let mut labels = context.clone();
            labels.insert(key.to_owned(), value);
            let labels = Labelling::Alike(labels);
            self.pending.push_back(Scene { title, twist: Twist::None, labels, is_thorough: false });
        }
    }

    fn values(&self) -> impl Iterator<Item = String> {
        self.plausible.iter().cloned().chain(AWKWARD.map(str::to_owned))
    }

    pub fn next_scene(&mut self) -> Option<Scene> {
        self.pending.pop_front().or_else(|| self.next_mixed())
    }

    /// Labels meet each other here, and the edge cases that a labelled job's path may divide by.
    fn next_mixed(&mut self) -> Option<Scene> {
        let twists: [_; MIXED_SCENES] = [
            (Twist::None, "mixed labels"),
            (Twist::None, "mixed labels, some malformed"),
            (Twist::NoGuarantees, "mixed labels, and no queue has a guarantee"),
            (Twist::NothingOptional, "mixed labels, and no estimate, user or thread count"),
            (Twist::NoTimePassed, "mixed labels, on jobs whose age is 0"),
            (Twist::Offline, "mixed labels, and zero capacity: every node is offline"),
        ];
        let (twist, title) = *twists.get(self.mixed_scenes).filter(|_| !self.keys.is_empty())?;
        let values =
            if self.mixed_scenes == 1 { self.values().collect() } else { self.plausible.clone() };
        self.mixed_scenes += 1;
        let labels = Labelling::Mixed { keys: self.keys.clone(), values };
        Some(Scene { title: title.to_owned(), twist, labels, is_thorough: true })
    }
}

pub fn shown(value: &str) -> String {
    match value.len() {
        0 => "empty".to_owned(),
        bytes @ 60.. => {
            format!("{}... ({bytes} bytes)", quoted(&value[..value.floor_char_boundary(12)]))
        }
        _ => quoted(value),
    }
}
