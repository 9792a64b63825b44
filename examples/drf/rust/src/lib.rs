//! Dominant resource fairness, after guarantees and priorities.

use apportion_policy::{Claimant, Fairness, Place, Policy, Settings};

/// More than the distance between any two priorities.
const GUARANTEE_LEAD: i64 = 1 << 32;

pub struct Drf;

impl Policy for Drf {
    fn configure(_: &mut Settings) -> Result<Self, String> {
        Ok(Self)
    }
}

impl Fairness for Drf {
    fn rank(&self, claimant: &Claimant) -> Place {
        let lead = if claimant.is_under_guarantee() { GUARANTEE_LEAD } else { 0 };
        Place::lowest(claimant.weighted_share()).in_tier(-lead - i64::from(claimant.priority))
    }
}

apportion_policy::export!(Drf: fairness);
