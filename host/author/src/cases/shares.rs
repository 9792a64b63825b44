//! The fair shares that a policy sees: the case's own, and the scheduler's where it gives none.

use apportion_core::Amount;
use apportion_core::waterfill::{Claim, Waterfill};

use super::cluster::{Cluster, TOP};
use super::standing::value_in;

/// By resource, then by member.
pub struct Shares(Vec<Vec<Amount>>);

impl Shares {
    /// Weighted max-min, from the root down.
    pub fn of_the_host(cluster: &Cluster) -> Self {
        Self::divided(cluster, |_, _| None)
    }

    /// `by_policy` gives a member's share of a resource, where a policy's `shares` decided it.
    pub fn divided(cluster: &Cluster, by_policy: impl Fn(usize, usize) -> Option<Amount>) -> Self {
        let mut waterfill = Waterfill::default();
        let divide = |(resource, (name, capacity)): (usize, &(String, Amount))| {
            let claims = claims(cluster, name);
            let mut shares = vec![0; claims.len()];
            shares[TOP] = claims[TOP].demand.min(*capacity);
            for (index, member) in cluster.members.iter().enumerate() {
                let given = member.standing.share.as_ref().and_then(|it| it.get(name)).copied();
                shares[index] = given.or(by_policy(index, resource)).unwrap_or(shares[index]);
                let rivals: Vec<_> = member.children.iter().map(|&child| claims[child]).collect();
                let level = waterfill.level(shares[index], &rivals);
                for &child in &member.children {
                    shares[child] = level.share(&claims[child]);
                }
            }
            shares
        };
        Self(cluster.resources.iter().enumerate().map(divide).collect())
    }

    pub fn of(&self, member: usize, resource: usize) -> Amount {
        self.0[resource][member]
    }
}

fn claims(cluster: &Cluster, resource: &str) -> Vec<Claim> {
    let mut claims =
        vec![Claim { floor: 0, demand: 0, weight: 0, count: 1 }; cluster.members.len()];
    for (index, member) in cluster.members.iter().enumerate().rev() {
        let demand = if member.children.is_empty() {
            let [held, wanted] = [&member.standing.allocated, &member.standing.pending];
            value_in(held, resource).saturating_add(value_in(wanted, resource))
        } else {
            member.children.iter().map(|&it| claims[it].demand).fold(0, Amount::saturating_add)
        };
        let demand =
            demand.min(*member.spec.max.get(resource).unwrap_or(&apportion_core::MAX_AMOUNT));
        let floor = demand.min(*member.spec.guaranteed.get(resource).unwrap_or(&0));
        claims[index] = Claim { floor, demand, weight: member.spec.weight, count: 1 };
    }
    claims
}
