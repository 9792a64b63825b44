//! What happened in a run. Times count from its start.

use std::collections::HashMap;
use std::sync::Arc;

use apportion_core::policy::Harm;
use apportion_core::{Amount, DeviceUse, EvictionCause, Millis, NoEviction, Refusal, WaitReason};

#[derive(Clone, Debug, Default)]
pub struct Record {
    /// One for each job that was submitted, in the workload's order.
    pub jobs: Vec<JobRecord>,
    /// In the order in which they began to wait.
    pub attempts: Vec<Attempt>,
    /// Indices into `jobs`, in the order of their first placements.
    pub placement_order: Vec<u32>,
    /// When the last task ended, or when the run was cut off with work left.
    pub end: Millis,
    /// When it came to its own end with work left that would never start.
    pub given_up: Option<Millis>,
    /// Reasons for waiting, which attempts share.
    pub waits: Vec<WaitReason>,
    /// What the victims policy said to an attempt, by its job, task and submission.
    pub protections: HashMap<(u32, u32, Millis), NoEviction>,
    pub evictions: Vec<EvictionRecord>,
    /// Where their fractions lay, for the attempts that had any, by position.
    pub shared_devices: HashMap<usize, Vec<DeviceUse>>,
}

impl Record {
    /// Until when work that is left has waited.
    pub(crate) fn horizon(&self) -> Millis {
        self.given_up.unwrap_or(self.end)
    }

    pub(crate) fn wait_of(&self, attempt: &Attempt) -> Option<&WaitReason> {
        attempt.wait.map(|index| &self.waits[index as usize])
    }

    /// Sorted by job, task and attempt.
    pub(crate) fn attempts_by_task(&self) -> Vec<&Attempt> {
        let mut attempts: Vec<_> = self.attempts.iter().collect();
        attempts.sort_by_key(|attempt| (attempt.job, attempt.task));
        attempts
    }
}

#[derive(Clone, Debug, Default)]
pub struct JobRecord {
    pub first_placed: Option<Millis>,
    pub unfinished_tasks: u32,
    pub rejected: bool,
    /// Set if it was admission control that rejected it.
    pub refusal: Option<Box<Refusal>>,
    /// Set if it was rejected for want of a queue.
    pub no_queue: Option<Arc<str>>,
    /// What kept it from starting when it was rejected, or when the run ended.
    pub obstacle: Option<Box<WaitReason>>,
}

impl JobRecord {
    /// The kind of reason for which it was rejected, and that reason in words.
    pub fn rejection(&self) -> Option<(&'static str, String)> {
        match (&self.refusal, &self.obstacle) {
            (Some(refusal), _) => Some((refusal.kind(), refusal.to_string())),
            (None, Some(obstacle)) if self.rejected => {
                Some((obstacle.kind(), obstacle.to_string()))
            }
            _ => self.no_queue.as_ref().map(|why| (NO_QUEUE_KIND, why.to_string())),
        }
    }
}

pub(crate) const NO_QUEUE_KIND: &str = "no-queue";

#[derive(Clone, Debug)]
pub struct EvictionRecord {
    /// When the task was told to stop.
    pub at: Millis,
    pub cause: EvictionCause,
    /// The victims policy, whose answer `harm` was.
    pub policy: Arc<str>,
    pub harm: Harm,
}

/// One try at running one task.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    /// An index into the workload's jobs.
    pub job: u32,
    /// Its number within the job.
    pub task: u32,
    /// When it began to wait: the job's submission, or the end of the attempt before.
    pub submitted: Millis,
    pub placement: Option<Placed>,
    pub started: Option<Millis>,
    pub ended: Option<Millis>,
    pub outcome: Outcome,
    /// How long room was promised to it while victims stopped.
    pub awaited_victims: Millis,
    /// How much of its run time was not lost when it was cut short.
    pub kept: Millis,
    /// An index into [`Record::waits`]: why it was not placed at once.
    pub wait: Option<u32>,
    /// An index into [`Record::evictions`]. It may still have finished, within its grace.
    pub eviction: Option<u32>,
}

impl Attempt {
    pub(crate) fn waiting(job: u32, task: u32, submitted: Millis) -> Self {
        Self {
            job,
            task,
            submitted,
            placement: None,
            started: None,
            ended: None,
            outcome: Outcome::Unfinished,
            awaited_victims: 0,
            kept: 0,
            wait: None,
            eviction: None,
        }
    }

    pub(crate) fn holds_room(&self) -> bool {
        self.placement.is_some() && self.ended.is_none()
    }

    /// How long it had its room, in a run that ended at `end`.
    pub(crate) fn held_for(&self, end: Millis) -> Millis {
        self.placement.map_or(0, |placed| self.ended.unwrap_or(end) - placed.at)
    }

    /// How long it waited with no room in prospect.
    pub fn room(&self) -> Option<Millis> {
        Some(self.placement?.at - self.submitted - self.awaited_victims)
    }

    /// How long it waited on its node for its image, and for those of its gang.
    pub fn load(&self) -> Option<Millis> {
        Some(self.started? - self.placement?.at)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Placed {
    /// An index into the workload's nodes.
    pub node: u32,
    pub at: Millis,
    pub cores: Amount,
    pub charge: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Finished,
    Preempted,
    /// Its node failed, or that of another task of its gang.
    Lost,
    Rejected,
    /// A recorded pod was deleted while it waited, or the recording ended.
    Withdrawn,
    Unfinished,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Preempted => "preempted",
            Self::Lost => "lost",
            Self::Rejected => "rejected",
            Self::Withdrawn => "withdrawn",
            Self::Unfinished => "unfinished",
        }
    }
}
