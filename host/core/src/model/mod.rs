//! Plain values, which know nothing of the scheduler that holds them.

mod amounts;
mod clock;
mod constraint;
mod error;
mod gang;
mod history;
mod ids;
mod order;
mod preference;
mod resources;
mod settings;
mod space;
mod spec;
mod table;
mod units;
mod within;

pub(crate) use amounts::{Amounts, Bounds, Lanes, Total};
pub(crate) use clock::{Clock, Moment};
pub(crate) use gang::{Assignment, Assignments, Gang, Grant, PodSet, PodSetAssignment, Template};
pub use ids::Id;
pub(crate) use ids::{
    BandKey, BudgetKey, ClassKey, CohortKey, JobKey, LayerKey, Member, NodeKey, QueueKey, QuotaKey,
    ROOT, TaskKey,
};
pub(crate) use order::{Arrival, sortable};
pub(crate) use public::*;
pub(crate) use resources::{BYTES, CORES, Resource, ResourceNames, Resources};
pub(crate) use space::Space;
pub(crate) use spec::check_quantities;
pub(crate) use table::{Column, Key, Table};
pub(crate) use within::{Domain, NodeSet, Within};

pub mod public {
    pub use super::constraint::{Bearing, Constraint, QueueingHint, Ties};
    pub use super::error::Error;
    pub use super::history::{History, LedgerRecord, LedgerRole, StoredLedger, Sums, UsageRecord};
    pub use super::ids::{BudgetId, JobId, NodeId, QueueId, TaskId};
    pub use super::preference::{Points, Preferences};
    pub use super::settings::*;
    pub use super::space::DEVICE;
    pub use super::spec::*;
    pub use super::units::*;
}
