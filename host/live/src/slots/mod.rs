//! Each slot's trait, for a [`Handle`](crate::handle::Handle) and for a [`Split`].

mod fairness;
mod placement;
mod vcores;
mod victims;

use apportion_core::policy::{Policy, Slot};

use crate::canary::Split;

/// `None` in a slot that refuses canaries.
pub fn as_policy(slot: Slot, split: Split) -> Option<Policy> {
    match slot {
        Slot::Fairness => Some(Policy::Fairness(Box::new(split))),
        Slot::Vcores => None,
        Slot::Victims => Some(Policy::Victims(Box::new(split))),
        Slot::Placement => Some(Policy::Placement(Box::new(split))),
    }
}
