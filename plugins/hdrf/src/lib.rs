//! Hierarchical dominant resource fairness, after Bhattacharya et al.
//!
//! `divide` works out the allocation that the rule aims at, and `rank` steers towards it.

mod filling;
mod max_min;
#[cfg(test)]
mod tests;
mod tree;

use apportion_policy::{
    Account, Claimant, Fairness, Kind, Needs, Place, Policy, Settings, Shares, host,
};

use crate::tree::Tree;

/// A share is rounded, so an allocation this close to it has reached it.
const REACHED: f64 = 1.0 - 1e-6;

pub struct Hdrf;

impl Policy for Hdrf {
    fn configure(_: &mut Settings) -> Result<Self, String> {
        host::by_arrival(false, false, false);
        Ok(Self)
    }

    fn needs(&self) -> Needs {
        Needs::SHARE
    }
}

impl Fairness for Hdrf {
    fn rank(&self, claimant: &Claimant) -> Place {
        if claimant.kind == Kind::Job {
            return Place::lowest(claimant.dominant_share());
        }
        let is_short = |account: &&Account| {
            account.pending > 0.0
                && account.capacity > 0.0
                && account.allocated < account.share * REACHED
        };
        // What one child holds must not count against a sibling that lacks something else.
        let lacking = claimant.accounts.iter().filter(is_short);
        match lacking.map(|it| it.allocated / it.capacity).reduce(f64::max) {
            Some(held) => Place::lowest((held / claimant.weight).min(f64::MAX)),
            None => Place::lowest(claimant.weighted_share()).in_tier(1),
        }
    }
}

impl Shares for Hdrf {
    fn divide(&self, queues: &[Claimant]) -> Vec<Vec<f64>> {
        let Some(root) = queues.first() else { return Vec::new() };
        let tree = Tree::new(queues);
        let mut wanted = (0..root.accounts.len()).filter(|&it| tree.demand(0, it) > 0.0);
        match (wanted.next(), wanted.next()) {
            (Some(only), None) => max_min::divide(&tree, only),
            _ => {
                let mut shares =
                    max_min::divide_by_dominant(&tree).unwrap_or_else(|| filling::divide(&tree));
                discount_blocked(&tree, &mut shares);
                shares
            }
        }
    }
}

/// A parent that can be served is not short of what only its blocked leaves wait for. Otherwise
/// their lack would win its other leaves more than is theirs.
fn discount_blocked(tree: &Tree, shares: &mut [Vec<f64>]) {
    for resource in 0..tree.width {
        let mut can_use = vec![false; shares.len()];
        for (at, queue) in tree.queues.iter().enumerate().skip(1).rev() {
            let account = &queue.accounts[resource];
            if tree.is_leaf[at] {
                can_use[at] = !queue.blocked && account.pending > 0.0;
            } else if !queue.blocked && !can_use[at] {
                shares[at][resource] = shares[at][resource].min(account.allocated);
            }
            can_use[tree.parents[at]] |= can_use[at];
        }
    }
}

apportion_policy::export!(Hdrf: fairness, shares);
