//! Slurm's Fair Tree. The host's descent from the root is the algorithm's depth-first walk.

use apportion_policy::{Claimant, Fairness, Kind, Needs, Place, Policy, Settings, host};
use tres::Billing;

pub struct FairTree {
    billing: Billing,
}

impl Policy for FairTree {
    fn configure(settings: &mut Settings) -> Result<Self, String> {
        host::by_arrival(false, false, false);
        Ok(Self { billing: Billing::configure(settings)? })
    }

    fn needs(&self) -> Needs {
        Needs::HISTORY
    }
}

impl Fairness for FairTree {
    fn rank(&self, claimant: &Claimant) -> Place {
        if claimant.kind == Kind::Job {
            return Place::lowest(0.0);
        }
        // The inverse of the level fairshare, but for sums that are the same for all siblings.
        let usage = self.billing.recent_usage(claimant);
        Place::lowest((usage / claimant.weight).min(f64::MAX))
    }
}

apportion_policy::export!(FairTree: fairness);
