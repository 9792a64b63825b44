//! Reads workloads and plays them through the scheduler in virtual time.

mod display_names;
pub mod experiment;
mod job;
pub mod measure;
pub mod output;
mod policies;
pub mod read;
pub mod record;
pub mod replay;
pub mod report;
pub mod reshape;
mod run;
pub mod study;
mod timing;
pub mod workload;
mod world;

pub use display_names::DisplayNames;
pub use policies::{Loader, Policies, Unloadable, may_evict};
pub use run::{HOLD_RECHECK, Progress, Run, RunError, RunOptions, run};
pub use timing::Timing;
pub use world::{Lost, News, Refused, World};
