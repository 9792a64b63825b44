//! Urgent work first, then whoever holds the least.

#[macro_use]
extern crate apportion_policy;

use apportion_policy::{Claimant, Fairness, Place, Policy, Settings, host};

pub struct UrgentFirst {
    label: String,
}

impl Policy for UrgentFirst {
    fn configure(settings: &mut Settings) -> Result<Self, String> {
        let label = settings.take_or("label", "urgent".to_owned())?;
        Ok(Self { label })
    }
}

impl Fairness for UrgentFirst {
    fn rank(&self, claimant: &Claimant) -> Place {
        let is_urgent = host::label(claimant.id, &self.label).is_some_and(|it| it == "true");
        Place::lowest(claimant.weighted_share()).in_tier(if is_urgent { 0 } else { 1 })
    }
}

export!(UrgentFirst: fairness);
