//! What a run's record is turned into: a summary, as text or JSON, and tables of attempts.

mod comparison;
mod number;
mod reasons;
mod summary;
mod tasks;
mod terminal;
mod text;

pub use comparison::{amount, change, write_measures};
pub use number::Seconds;
pub use reasons::write_reasons;
pub use summary::{
    CoreTime, Domains, GangSpan, JobCounts, QueueSummary, ReasonCounts, Spread, StartUp, Summary,
};
pub use tasks::write_tasks;
pub use text::span;
