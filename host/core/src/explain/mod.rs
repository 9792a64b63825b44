//! Answers that are read off the state when asked for, so that a pass pays nothing for them.

pub mod audit;
pub mod evictions;
pub mod explanation;
pub mod questions;
mod quota_forecast;
pub mod reasons;
pub mod status;
pub mod tally;

pub use explanation::{BindingLimit, Contest, Explanation, GangRoom};
pub use quota_forecast::QuotaForecast;
pub use status::{
    AssignmentStatus, DeviceUse, JobStatus, NodeStatus, QueueStatus, ReservationStatus,
};
pub use tally::NodeTally;
