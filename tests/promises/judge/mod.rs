//! The promises, held against each decision and against what is left undone after a pass.

pub mod choices;
mod coverage;
pub mod placements;
pub mod plans;
pub mod reasons;
pub mod reservations;
pub mod waiting;

use apportion_core::Decision;

use crate::books::{Books, Reservation};
use crate::rules::Rule;

/// Reservations can be seen only between passes.
pub struct Reserved<'a> {
    pub before: &'a [Reservation],
    pub after: &'a [Reservation],
    pub throughout: Vec<Reservation>,
}

impl<'a> Reserved<'a> {
    pub fn new(
        books: &Books,
        before: &'a [Reservation],
        after: &'a [Reservation],
        decisions: &[Decision],
    ) -> Self {
        // A job that got room, or that a rule kept off for a moment, may have reserved anew.
        let may_have_lapsed = |job: usize| {
            let id = books.jobs[job].id;
            let plans = decisions.iter().filter_map(Decision::preemption);
            decisions.iter().filter_map(Decision::placement).any(|it| it.job == id)
                || plans.flat_map(|it| &it.nominations).any(|it| it.job == id)
                || books.count(job, |it| it.pod.shape.rule != Rule::None) > 0
        };
        let throughout = before.iter().filter(|it| after.contains(it) && !may_have_lapsed(it.job));
        Self { before, after, throughout: throughout.cloned().collect() }
    }

    pub fn at_either_end(&self) -> Vec<Reservation> {
        let new = self.after.iter().filter(|it| !self.before.contains(it));
        self.before.iter().chain(new).cloned().collect()
    }
}
