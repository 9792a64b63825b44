//! The largest `entitled − consumed` goes first: a debt accrues at each moment's fair share, and
//! stands however the load changes.

use apportion_policy::{Claimant, Fairness, Needs, Place, Policy, Settings, host};

pub struct AccruedDeficit;

impl Policy for AccruedDeficit {
    fn configure(_: &mut Settings) -> Result<Self, String> {
        host::by_arrival(false, false, false);
        Ok(Self)
    }

    fn needs(&self) -> Needs {
        Needs::SHARE | Needs::HISTORY
    }
}

impl Fairness for AccruedDeficit {
    fn rank(&self, claimant: &Claimant) -> Place {
        let deficit = claimant.largest_wanted(|account| account.entitled - account.consumed);
        Place::highest(deficit.unwrap_or(0.0)).then_lowest(claimant.weighted_share())
    }
}

apportion_policy::export!(AccruedDeficit: fairness);

#[cfg(test)]
mod tests {
    use apportion_policy::Account;
    use apportion_policy::testing::{account, job, order};

    use super::*;

    fn wanted(capacity: f64) -> Account {
        Account { pending: 1.0, ..account(capacity) }
    }

    #[test]
    fn debts_stand_whatever_the_share_of_today() {
        let owed = |share, entitled, consumed| Claimant {
            age: 1000.0,
            ..job([Account { share, entitled, consumed, ..wanted(10.0) }])
        };
        let jobs = [owed(9.0, 100.0, 300.0), owed(5.0, 2000.0, 2000.0), owed(1.0, 5000.0, 0.0)];
        assert_eq!(AccruedDeficit.rank(&jobs[2]).key, -500.0);
        assert_eq!(order(&AccruedDeficit, &jobs), [2, 1, 0]);
    }

    #[test]
    fn the_largest_fraction_among_wanted_resources_counts() {
        let accounts = [
            Account { entitled: 5.0, ..wanted(10.0) },
            Account { entitled: 100.0, ..wanted(1000.0) },
            Account { entitled: 4.0, ..account(4.0) },
        ];
        assert_eq!(AccruedDeficit.rank(&Claimant { age: 1.0, ..job(accounts) }).key, -0.5);
    }

    #[test]
    fn newcomers_go_by_dominant_share() {
        let holding = |allocated| job([Account { allocated, share: 5.0, ..wanted(10.0) }]);
        assert_eq!(order(&AccruedDeficit, &[holding(2.0), holding(1.0)]), [1, 0]);
    }

    #[test]
    fn no_capacity_and_no_demand_rank_as_no_deficit() {
        for accounts in [[wanted(0.0)], [Account { consumed: 3.0, ..wanted(0.0) }], [account(1.0)]]
        {
            assert_eq!(AccruedDeficit.rank(&job(accounts)), Place::lowest(0.0));
        }
    }
}
