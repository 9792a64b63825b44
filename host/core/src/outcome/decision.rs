//! What a pass decides.

use std::fmt;
use std::sync::Arc;

use super::WaitReason;
use crate::model::{Amount, JobId, Millis, NodeId, TaskId, seconds};
use crate::policy::Harm;

/// The state already reflects a decision when the driver gets it.
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Place(Placement),
    Preempt(Preemption),
    /// The job is gone, with all its tasks.
    Reject(Rejection),
}

impl Decision {
    pub fn placement(&self) -> Option<&Placement> {
        if let Self::Place(placement) = self { Some(placement) } else { None }
    }

    pub fn preemption(&self) -> Option<&Preemption> {
        if let Self::Preempt(preemption) = self { Some(preemption) } else { None }
    }
}

/// One plan: whom to evict, and who gets the room. Either list may be empty, but not both.
#[derive(Clone, Debug, PartialEq)]
pub struct Preemption {
    pub evictions: Vec<Eviction>,
    /// A placement follows for each in a later pass.
    pub nominations: Vec<Nomination>,
}

/// The driver stops the task, and reports it gone with `requeue` or `finish`.
#[derive(Clone, Debug, PartialEq)]
pub struct Eviction {
    pub task: TaskId,
    pub job: JobId,
    pub node: NodeId,
    pub grace: Millis,
    /// The victims policy's answer for this task.
    pub harm: Harm,
    pub cause: EvictionCause,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EvictionCause {
    /// For a job of another queue, which is within its guarantee.
    Guarantee { preemptor: JobId, name: Arc<str>, queue: Arc<str> },
    /// For a job of higher priority in the same queue.
    Priority { preemptor: JobId, name: Arc<str> },
    /// For a job that the fairness policy ranks ahead, or whose queue it does.
    Rank { preemptor: JobId, name: Arc<str> },
    /// The queue has been over its maximum for too long.
    Maximum { queue: Arc<str> },
}

impl EvictionCause {
    /// A stable name for the kind of cause, for counting.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Guarantee { .. } => "guarantee",
            Self::Priority { .. } => "priority",
            Self::Rank { .. } => "rank",
            Self::Maximum { .. } => "maximum",
        }
    }

    /// The name of the job that gets the room.
    pub fn preemptor(&self) -> Option<&Arc<str>> {
        match self {
            Self::Guarantee { name, .. }
            | Self::Priority { name, .. }
            | Self::Rank { name, .. } => Some(name),
            Self::Maximum { .. } => None,
        }
    }
}

impl fmt::Display for EvictionCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Guarantee { name, queue, .. } => {
                write!(f, "{name} in {queue} needed the room, within its guarantee")
            }
            Self::Priority { name, .. } => {
                write!(f, "{name} needed the room, at a higher priority")
            }
            Self::Rank { name, .. } => write!(f, "{name} needed the room, and ranks ahead"),
            Self::Maximum { queue } => write!(f, "{queue} was over its maximum"),
        }
    }
}

/// Room is held for the task while victims stop. It may yet start elsewhere, or lose the room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Nomination {
    pub task: TaskId,
    pub job: JobId,
    pub node: NodeId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub job: JobId,
    pub name: Arc<str>,
    pub refusal: Refusal,
    /// Why it had not started.
    pub obstacle: Option<Box<WaitReason>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    TooManyPending { queue: Arc<str>, limit: u32 },
    WaitedTooLong { queue: Arc<str>, limit: Millis },
}

impl Refusal {
    /// The queue property that it is named after.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::TooManyPending { .. } => "max-pending",
            Self::WaitedTooLong { .. } => "max-wait",
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooManyPending { queue, limit } => {
                write!(f, "{queue} lets only {limit} wait to start (admission.max-pending)")
            }
            Self::WaitedTooLong { queue, limit } => {
                write!(
                    f,
                    "it waited the {}s that {queue} allows (admission.max-wait)",
                    seconds(*limit)
                )
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub task: TaskId,
    pub job: JobId,
    pub node: NodeId,
    /// The node's own cores that are set aside.
    pub cores: Amount,
    /// The vcores that count against the queue.
    pub charge: Amount,
}

/// When another pass is worth running, if no event comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outlook {
    pub wake_at: Option<Millis>,
    /// A policy is holding work back, and time alone may change its mind.
    pub policy_holds: bool,
    /// When a ledger is next settled, if a new order could then start work that waits.
    pub settles_at: Option<Millis>,
}
