//! Apportion's decision core: events in, decisions and the next wake-up time out.
//!
//! It has no IO, clock or threads, and the same events always give the same decisions. Start at
//! [`Scheduler`].

mod amounts;
mod clock;
mod constraint;
mod error;
mod ids;
mod jobs;
mod labels;
mod layers;
mod ledger;
mod line;
mod nodes;
mod outcome;
pub mod policy;
mod queues;
mod scheduler;
mod settings;
mod shapes;
mod spec;
mod tree;
mod units;
pub mod waterfill;

pub use constraint::{Constraint, Opens};
pub use error::Error;
pub use ids::{JobId, NodeId, QueueId, TaskId};
pub use ledger::Sums;
pub use outcome::*;
pub use scheduler::{
    BindingLimit, Contest, Explanation, History, JobStatus, NodeStatus, NodeTally, QueueStatus,
    Scheduler, Stage, UsageRecord,
};
pub use settings::*;
pub use spec::*;
pub use units::*;
