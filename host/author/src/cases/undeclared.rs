//! Remembers which keys of a case reach only a policy that asks for them.

use apportion_config::yaml::Fields;
use apportion_core::policy::{Needs, VictimInputs};

use super::Outcome;

/// Each key, with what a policy must declare to see it.
const GATED: [(&str, &[&str]); 9] = [
    ("now", &["clock"]),
    ("share", &["share"]),
    ("age", &["history"]),
    ("consumed", &["history"]),
    ("recent", &["history"]),
    ("period", &["history"]),
    ("entitled", &["history", "share"]),
    ("asking", &["asking"]),
    ("queue-excess", &["queue-excess"]),
];

/// The first line of each such key, by its place in [`GATED`].
#[derive(Default)]
pub struct Given([Option<usize>; GATED.len()]);

impl Given {
    /// Takes note of those of `keys` that `fields` has.
    pub fn add(&mut self, fields: Fields<'_>, keys: &[&str]) {
        for (line, (key, _)) in self.0.iter_mut().zip(GATED).filter(|it| keys.contains(&it.1.0)) {
            *line = line.or(fields.get(key).map(|node| node.line()));
        }
    }

    pub fn tell(&self, needs: Needs, inputs: VictimInputs, outcome: &mut Outcome) {
        let declared = [
            ("clock", needs.clock),
            ("share", needs.share),
            ("history", needs.history),
            ("asking", inputs.asking),
            ("queue-excess", inputs.queue_excess),
        ];
        for (line, (key, wanted)) in self.0.iter().zip(GATED) {
            let missing = declared.iter().filter(|(name, has)| !has && wanted.contains(name));
            let missing: Vec<_> = missing.map(|(name, _)| format!("`{name}`")).collect();
            if let Some(line) = line.filter(|_| !missing.is_empty()) {
                let missing = missing.join(" or ");
                outcome.note(format!(
                    "`{key}` on line {line} reads as zero, since the policy does not declare {missing}"
                ));
            }
        }
    }
}
