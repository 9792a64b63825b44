//! Dominant resource fairness, after guarantees and priorities.

use apportion_policy::{Claimant, Fairness, Place, Policy, Settings, host};

/// More than the distance between any two priorities.
const GUARANTEE_LEAD: i64 = 1 << 32;

pub struct Drf;

impl Policy for Drf {
    fn configure(_: &mut Settings) -> Result<Self, String> {
        host::by_arrival(false, false, false);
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

#[cfg(test)]
mod tests {
    use apportion_policy::Account;
    use apportion_policy::testing::{account, job, order, queue};

    use super::*;

    fn holding(allocated: f64) -> Account {
        Account { allocated, ..account(10.0) }
    }

    fn guaranteed(guaranteed: f64, allocated: f64) -> Account {
        Account { guaranteed, ..holding(allocated) }
    }

    #[test]
    fn the_lowest_dominant_share_over_weight_goes_first() {
        let jobs = [
            job([holding(1.0), holding(5.0)]),
            job([holding(4.0), holding(4.0)]),
            Claimant { weight: 2.0, ..job([holding(6.0), holding(0.0)]) },
        ];
        assert_eq!(order(&Drf, &jobs), [2, 1, 0]);
    }

    #[test]
    fn a_guarantee_beats_any_priority_and_priority_any_share() {
        let queues = [
            queue([holding(0.0)]),
            Claimant { priority: i32::MAX, ..queue([holding(2.0)]) },
            Claimant { priority: i32::MIN, ..queue([guaranteed(8.0, 7.0)]) },
        ];
        assert_eq!(order(&Drf, &queues), [2, 1, 0]);
    }

    #[test]
    fn reaching_the_guarantee_in_one_named_resource_ends_the_lead() {
        let queues = [
            queue([guaranteed(2.0, 2.0), guaranteed(5.0, 0.0)]),
            queue([holding(1.0), holding(0.0)]),
            queue([guaranteed(2.0, 1.0), holding(9.0)]),
        ];
        assert_eq!(order(&Drf, &queues), [2, 1, 0]);
    }
}
