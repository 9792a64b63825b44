//! Shortest job first, across all queues.

use apportion_policy::{Claimant, Fairness, Place, Policy, Scope, Settings, host};

pub struct Shortest;

impl Policy for Shortest {
    fn configure(_: &mut Settings) -> Result<Self, String> {
        host::by_arrival(true, false, false);
        Ok(Self)
    }

    fn scope(&self) -> Scope {
        Scope::Flat
    }
}

impl Fairness for Shortest {
    fn rank(&self, claimant: &Claimant) -> Place {
        match claimant.estimate {
            Some(estimate) => Place::lowest(estimate),
            None => Place::lowest(0.0).in_tier(1),
        }
    }
}

apportion_policy::export!(Shortest: fairness);

#[cfg(test)]
mod tests {
    use apportion_policy::testing::{job, order};

    use super::*;

    #[test]
    fn short_goes_first_and_no_estimate_last() {
        let jobs =
            [None, Some(1e12), Some(5.0), None].map(|estimate| Claimant { estimate, ..job([]) });
        assert_eq!(order(&Shortest, &jobs), [2, 1, 0, 3]);
    }
}
