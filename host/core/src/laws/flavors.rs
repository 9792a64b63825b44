//! A gang that may run on several flavors has other rights on each.

use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use crate::model::{Amount, Amounts, JobKey, PodSet, QueueKey, Resource, Resources, Within};
use crate::state::{Quota, State};

/// The flavors on which a gang asks, and the most that it would then be charged.
#[derive(Clone, PartialEq)]
pub struct Bid {
    pub charge: Amounts,
    /// Empty where flavors make no difference to it.
    pub flavors: Resources,
}

impl Bid {
    /// Each kind of node alone, and then for several tasks the mixes that its guarantees cover,
    /// that its quotas allow, and that they would allow after evictions.
    pub fn all(
        state: &State,
        (leaf, job): (QueueKey, Option<JobKey>),
        gang: &[PodSet],
    ) -> SmallVec<[Self; 1]> {
        let (names, mut plain) = (state.resources(), Amounts::default());
        gang.iter()
            .for_each(|it| plain.add_times(&state[it.class()].grants.most_charge, it.count.into()));
        let caps_flavors = || {
            state[leaf].limit.iter().any(|(it, _)| names.is_flavor(it))
                || job.is_some_and(|job| state.caps_flavors_of(job))
        };
        if !(state[leaf].is_guaranteed_flavors || caps_flavors()) {
            return smallvec![Self { charge: plain, flavors: Resources::new() }];
        }
        let bid = |flavors: &[Resource], most: &dyn Fn(Resource) -> Amount| {
            let mut bid = Self { charge: plain.clone(), flavors: Resources::new() };
            for &flavor in flavors.iter().filter(|&&it| most(it) > 0) {
                bid.flavors.push(flavor);
                if names.is_flavor(flavor) {
                    *bid.charge.at(flavor) = plain.get(names.plain(flavor)).min(most(flavor));
                }
            }
            bid
        };
        let kinds = flavors_by_kind(state, gang);
        let mut bids: SmallVec<_> =
            kinds.iter().map(|flavors| bid(flavors, &|_| Amount::MAX)).collect();
        if kinds.len() > 1 && gang.iter().map(|set| set.count).sum::<u32>() > 1 {
            let all = kinds.iter().flatten().copied().sorted().dedup().collect_vec();
            let at_most = |it| allowed(state, (leaf, job), it, |quota| quota.holder.is_some());
            let allowed = |it| allowed(state, (leaf, job), it, |_| true);
            let covered = |it| {
                state
                    .queues()
                    .path_from(leaf)
                    .filter_map(|queue| queue.guarantee_left(names, it))
                    .fold(allowed(it), Amount::min)
            };
            for mix in [bid(&all, &covered), bid(&all, &allowed), bid(&all, &at_most)] {
                bids.extend((mix.flavors.len() > 1 && !bids.contains(&mix)).then_some(mix));
            }
        }
        bids.extend(
            bids.is_empty().then(|| Self { charge: plain.clone(), flavors: Resources::new() }),
        );
        bids
    }

    /// The charge, with as little of each flavor as the others leave to it.
    pub fn gain(&self, state: &State) -> Amounts {
        let (names, mut gain) = (state.resources(), self.charge.clone());
        for &flavor in self.flavors.iter().filter(|&&it| names.is_flavor(it)) {
            let others = self
                .flavors
                .iter()
                .filter(|&&it| it != flavor && names.plain(it) == names.plain(flavor));
            *gain.at(flavor) = others.fold(self.charge.get(names.plain(flavor)), |left, &it| {
                (left - self.charge.get(it)).max(0)
            });
        }
        gain
    }

    pub fn within(&self, state: &State) -> Within {
        if self.flavors.is_empty() {
            return Within::default();
        }
        let (names, kinds) = (state.resources(), state.processors().kinds.iter());
        let all = kinds.flat_map(|kind| &kind.flavors).map(|it| it.1).sorted().dedup();
        let bounded = self.flavors.iter().filter(|&&it| names.is_flavor(it));
        Within {
            closed_flavors: all.filter(|it| !self.flavors.contains(it)).collect(),
            flavors: bounded.map(|&it| (it, self.charge.get(it))).collect(),
            ..Within::default()
        }
    }
}

/// What the gang would take of each kind of node that has something flavored for it.
fn flavors_by_kind(state: &State, gang: &[PodSet]) -> Vec<Resources> {
    let of_kind = |kind: usize| -> Resources {
        let grants = gang.iter().filter_map(|set| state[set.class()].grants.by_kind[kind].as_ref());
        grants.flat_map(|grant| &grant.flavors).copied().sorted().dedup().collect()
    };
    (0..state.processors().kinds.len())
        .map(of_kind)
        .filter(|it| !it.is_empty())
        .sorted()
        .dedup()
        .collect()
}

/// What the quotas will leave of a flavor once evictions under way are done. Those that do not
/// `stay` as full as that count as empty.
fn allowed(
    state: &State,
    (leaf, job): (QueueKey, Option<JobKey>),
    flavor: Resource,
    stays: fn(&Quota) -> bool,
) -> Amount {
    let quotas = state[leaf].quotas.iter().chain(job.iter().flat_map(|&job| &state[job].limits));
    let quotas = quotas.map(|&quota| &state[quota]).filter(|_| state.resources().is_flavor(flavor));
    quotas
        .filter_map(|it| {
            Some(it.max.get(flavor)? - if stays(it) { it.prospect(flavor) } else { 0 })
        })
        .fold(Amount::MAX, Amount::min)
}
