//! A task, and where it is in its life.

use std::sync::Arc;

use crate::model::{Assignment, BudgetKey, JobKey, Millis, QueueKey, TaskId, Template};
use crate::policy::Subject;

pub struct Task {
    pub id: TaskId,
    pub job: JobKey,
    pub queue: QueueKey,
    pub template: Template,
    /// What policies read of it, if it has labels of its own.
    pub subject: Option<Arc<Subject>>,
    pub preemptible: bool,
    pub is_resident: bool,
    /// It is never a victim, and nor is its gang.
    pub is_protected: bool,
    pub budget: Option<BudgetKey>,
    pub grace: Millis,
    /// The template has the one in force.
    pub(super) given_estimate: Option<Millis>,
    pub evictions: u32,
    pub waiting_since: Millis,
    pub phase: Phase,
}

// A cluster may have a million of them.
const _: () = assert!(size_of::<Task>() <= 168);

pub enum Phase {
    /// It is in an ask of its job.
    Waiting,
    /// Room is held for it while its victims stop.
    Nominated,
    Running(Allocation),
    /// It is being evicted, and keeps its room until the driver reports it gone.
    Leaving(Allocation),
}

pub struct Allocation {
    pub assignment: Assignment,
    pub since: Millis,
    /// Its place in the timeline.
    pub ends: Millis,
    /// Its positions in the node's and the job's lists.
    pub on_node: u32,
    pub in_job: u32,
}

/// In the timeline, tasks without an estimate start here.
pub const UNFORESEEN: Millis = Millis::MAX / 2;

const LISTED_AS_PLACED: &str = "the task was listed as placed";

impl Task {
    pub fn placed(&self) -> Option<&Allocation> {
        match &self.phase {
            Phase::Running(allocation) | Phase::Leaving(allocation) => Some(allocation),
            Phase::Waiting | Phase::Nominated => None,
        }
    }

    pub fn allocation(&self) -> &Allocation {
        self.placed().expect(LISTED_AS_PLACED)
    }

    pub fn assignment(&self) -> &Assignment {
        &self.allocation().assignment
    }

    pub fn is_leaving(&self) -> bool {
        matches!(self.phase, Phase::Leaving(_))
    }

    /// Those with no estimate are expected to end last, and the oldest of them last of all.
    pub fn expected_end(&self, placed: Millis) -> Millis {
        let end = self.template.estimate.map(|estimate| placed.saturating_add(estimate));
        end.filter(|&end| end < UNFORESEEN).unwrap_or(Millis::MAX - placed.clamp(0, UNFORESEEN))
    }

    pub(super) fn allocation_mut(&mut self) -> &mut Allocation {
        match &mut self.phase {
            Phase::Running(allocation) | Phase::Leaving(allocation) => allocation,
            Phase::Waiting | Phase::Nominated => unreachable!("{LISTED_AS_PLACED}"),
        }
    }

    /// It is left waiting.
    pub(super) fn take_allocation(&mut self) -> Allocation {
        match std::mem::replace(&mut self.phase, Phase::Waiting) {
            Phase::Running(allocation) | Phase::Leaving(allocation) => allocation,
            Phase::Waiting | Phase::Nominated => unreachable!("{LISTED_AS_PLACED}"),
        }
    }
}
