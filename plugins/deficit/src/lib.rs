//! The largest (F − C/T)·T goes first, where F is the fair share now, C the resource-time consumed
//! and T the age. This prices a claimant's whole history at today's load.

use apportion_policy::{Claimant, Fairness, Needs, Place, Policy, Settings, host};

pub struct Deficit;

impl Policy for Deficit {
    fn configure(_: &mut Settings) -> Result<Self, String> {
        host::by_arrival(false, false, false);
        Ok(Self)
    }

    fn needs(&self) -> Needs {
        Needs::SHARE | Needs::HISTORY
    }
}

impl Fairness for Deficit {
    fn rank(&self, claimant: &Claimant) -> Place {
        // Multiplied out, so that an age of zero divides nothing.
        let deficit =
            claimant.largest_wanted(|account| account.share * claimant.age - account.consumed);
        Place::highest(deficit.unwrap_or(0.0)).then_lowest(claimant.weighted_share())
    }
}

apportion_policy::export!(Deficit: fairness);

#[cfg(test)]
mod tests {
    use apportion_policy::Account;
    use apportion_policy::testing::{account, job, order};

    use super::*;

    fn wanted(capacity: f64) -> Account {
        Account { pending: 1.0, ..account(capacity) }
    }

    #[test]
    fn history_is_priced_at_the_share_of_today() {
        let aged = |age, entitled, consumed| Claimant {
            age,
            ..job([Account { share: 5.0, entitled, consumed, ..wanted(10.0) }])
        };
        let (newcomer, long_crowded, once_alone) =
            (aged(0.0, 0.0, 0.0), aged(1000.0, 2000.0, 2000.0), aged(100.0, 1000.0, 1000.0));
        assert_eq!(Deficit.rank(&long_crowded).key, -300.0);
        assert_eq!(order(&Deficit, &[once_alone, newcomer, long_crowded]), [2, 1, 0]);
    }

    #[test]
    fn the_largest_fraction_among_wanted_resources_counts() {
        let accounts = [
            Account { share: 5.0, ..wanted(10.0) },
            Account { share: 100.0, ..wanted(1000.0) },
            Account { share: 4.0, ..account(4.0) },
        ];
        assert_eq!(Deficit.rank(&Claimant { age: 1.0, ..job(accounts) }).key, -0.5);
    }

    #[test]
    fn newcomers_go_by_dominant_share() {
        let holding = |allocated| job([Account { allocated, share: 5.0, ..wanted(10.0) }]);
        assert_eq!(order(&Deficit, &[holding(2.0), holding(1.0)]), [1, 0]);
    }

    #[test]
    fn no_capacity_and_no_demand_rank_as_no_deficit() {
        for accounts in [[wanted(0.0)], [Account { consumed: 3.0, ..wanted(0.0) }], [account(1.0)]]
        {
            assert_eq!(Deficit.rank(&job(accounts)), Place::lowest(0.0));
        }
    }
}
