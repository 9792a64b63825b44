//! First in, first out, across all queues.

use apportion_policy::{Claimant, Fairness, Place, Policy, Scope, Settings, host};

pub struct Fifo;

impl Policy for Fifo {
    fn configure(_: &mut Settings) -> Result<Self, String> {
        host::by_arrival(false, false, false);
        Ok(Self)
    }

    fn scope(&self) -> Scope {
        Scope::Flat
    }
}

impl Fairness for Fifo {
    fn rank(&self, claimant: &Claimant) -> Place {
        Place::lowest(claimant.submitted)
    }
}

apportion_policy::export!(Fifo: fairness);

#[cfg(test)]
mod tests {
    use apportion_policy::testing::{job, order};

    use super::*;

    #[test]
    fn only_arrival_counts() {
        let at = |submitted, priority| Claimant { submitted, priority, ..job([]) };
        assert_eq!(
            order(&Fifo, &[at(9.0, 100), at(2.0, 0), at(2.0, 5), at(1.0, -1)]),
            [3, 1, 2, 0]
        );
    }
}
