//! Least attained service, where service is resources times time.

use apportion_policy::{Claimant, Fairness, Needs, Place, Policy, Scope, Settings, host};

pub struct LeastAttained {
    flat: bool,
}

impl Policy for LeastAttained {
    fn configure(settings: &mut Settings) -> Result<Self, String> {
        host::by_arrival(false, false, false);
        Ok(Self { flat: settings.take_or("flat", false)? })
    }

    fn needs(&self) -> Needs {
        Needs::HISTORY
    }

    fn scope(&self) -> Scope {
        if self.flat { Scope::Flat } else { Scope::Tree }
    }
}

impl Fairness for LeastAttained {
    fn rank(&self, claimant: &Claimant) -> Place {
        let present = claimant.accounts.iter().filter(|account| account.capacity > 0.0);
        let attained = present.map(|it| it.consumed / it.capacity).fold(0.0, f64::max);
        // Service stands still within a pass, so equals share what is free by what they hold.
        Place::lowest((attained / claimant.weight).min(f64::MAX))
            .then_lowest(claimant.weighted_share())
    }
}

apportion_policy::export!(LeastAttained: fairness);
