//! Rules out waiting tasks that are not worth a try, from a summary of many at once.

use rustc_hash::FxHashMap;

use super::tree::Summary;
use crate::model::{Lanes, Millis, QueueKey};

/// A set of equivalence classes, in which several share each bit.
pub type ClassMask = u64;

/// Stands for all classes that are known to fit nowhere until some node changes.
pub const ASLEEP: ClassMask = 1 << 63;
/// Stands for the jobs that a limit, or the number of applications, is known to hold back.
pub const OVER_QUOTA: ClassMask = 1 << 62;

/// The least that any of some waiting tasks would settle for, in each respect apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wants {
    /// For one task, and for all that must start together.
    pub least: Lanes,
    pub total: Lanes,
    pub classes: ClassMask,
    /// `Millis::MAX` stands for none.
    pub shortest_estimate: Millis,
    /// From when it may ask for evictions.
    pub due: Millis,
}

impl Summary for Wants {
    const EMPTY: Self = Self {
        least: Lanes::UNBOUNDED,
        total: Lanes::UNBOUNDED,
        classes: 0,
        shortest_estimate: Millis::MAX,
        due: Millis::MAX,
    };

    fn merge(self, other: &Self) -> Self {
        Self {
            least: self.least.min(other.least),
            total: self.total.min(other.total),
            classes: self.classes | other.classes,
            shortest_estimate: self.shortest_estimate.min(other.shortest_estimate),
            due: self.due.min(other.due),
        }
    }
}

#[derive(Clone, Copy)]
pub struct PreFilter<'a> {
    /// On one node, and on all.
    pub room: Lanes,
    pub total: Lanes,
    pub classes: ClassMask,
    /// No job passes whose estimates are all longer.
    pub longest: Millis,
    /// A task with a longer estimate must also fit in `room_for_long`.
    pub short: Millis,
    pub room_for_long: Lanes,
    pub due: Millis,
    pub queues: QueueFilter<'a>,
}

/// How each queue narrows a pre-filter for those inside it.
#[derive(Clone, Copy)]
pub enum QueueFilter<'a> {
    Open,
    Headroom,
    Classes(&'a FxHashMap<QueueKey, ClassMask>),
    Only(&'a dyn Fn(QueueKey) -> bool),
}

impl PreFilter<'_> {
    pub const OPEN: Self = Self {
        room: Lanes::UNBOUNDED,
        total: Lanes::UNBOUNDED,
        classes: !OVER_QUOTA,
        longest: Millis::MAX,
        short: Millis::MAX,
        room_for_long: Lanes::UNBOUNDED,
        due: Millis::MAX,
        queues: QueueFilter::Headroom,
    };

    pub fn admits(&self, wants: &Wants) -> bool {
        wants.classes & self.classes != 0
            && wants.least.may_fit_in(&self.room)
            && wants.total.may_fit_in(&self.total)
            && wants.due <= self.due
            && wants.shortest_estimate <= self.longest
            && (wants.shortest_estimate <= self.short
                || wants.least.may_fit_in(&self.room_for_long))
    }
}
