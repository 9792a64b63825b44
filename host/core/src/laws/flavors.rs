//! A gang that may run on several flavors has other rights on each.

use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use crate::model::{
    Amount, Amounts, JobKey, PodSet, QueueKey, Resource, ResourceNames, Resources, Within,
};
use crate::state::{Quota, State, marks};

/// The flavors on which a gang asks, and the most that it would then be charged.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Bid {
    pub charge: Amounts,
    /// Empty where flavors make no difference to it.
    pub flavors: Resources,
}

impl Bid {
    /// The mixes that its guarantees cover and that its quotas allow, from the most rights to the
    /// least, and each kind of node that no such mix stands for.
    pub fn all(
        state: &State,
        asker @ (leaf, job): (QueueKey, Option<JobKey>),
        gang: &[PodSet],
    ) -> SmallVec<[Self; 1]> {
        let (names, mut plain) = (state.resources(), Amounts::default());
        gang.iter()
            .for_each(|it| plain.add_times(&state[it.class()].grants.most_charge, it.count.into()));
        let minds_flavors = state[leaf].is_guaranteed_flavors
            || state[leaf].limit.iter().any(|(it, _)| names.is_flavor(it))
            || job.is_some_and(|job| state.caps_flavors_of(job));
        let mut kinds = if minds_flavors { flavors_by_kind(state, gang) } else { Vec::new() };
        if kinds.is_empty() {
            return smallvec![Self { charge: plain, flavors: Resources::new() }];
        }
        let (all, mut bids) = (
            kinds.iter().flatten().copied().sorted().dedup().collect_vec(),
            SmallVec::<[Self; 4]>::new(),
        );
        let is_lone = matches!(gang, [PodSet { count: 1, .. }]);
        // A job that was evicted must know which flavor it gains.
        let is_marked = job.is_some_and(|job| marks::is_marked(state, job));
        // To reclaim from a near queue, it need be within only the guarantees below their parent.
        for levels in (0..=state[leaf].depth).rev() {
            let guarantees = |it| {
                state
                    .queues()
                    .path_from(leaf)
                    .take(levels)
                    .filter_map(move |queue| queue.guarantee_left(names, it))
            };
            let most = |it| guarantees(it).fold(allowed(state, asker, it, |_| true), Amount::min);
            let is_whole = |it| most(it) >= plain.get(names.plain(it));
            let mix =
                Self::on(
                    names,
                    &plain,
                    &all,
                    |it| if is_lone && !is_whole(it) { 0 } else { most(it) },
                );
            kinds.retain(|kind| is_marked || !kind.iter().all(|&it| is_whole(it)));
            bids.push(mix);
        }
        let after_evictions = |it| allowed(state, asker, it, |quota| quota.holder.is_some());
        bids.extend((!is_lone).then(|| Self::on(names, &plain, &all, after_evictions)));
        bids.extend(kinds.iter().map(|kind| Self::on(names, &plain, kind, |_| Amount::MAX)));
        bids.into_iter().filter(|it| !it.flavors.is_empty()).unique().collect()
    }

    fn on(
        names: &ResourceNames,
        plain: &Amounts,
        flavors: &[Resource],
        most: impl Fn(Resource) -> Amount,
    ) -> Self {
        let mut bid = Self { charge: plain.clone(), flavors: Resources::new() };
        for &flavor in flavors.iter().filter(|&&it| most(it) > 0) {
            bid.flavors.push(flavor);
            if names.is_flavor(flavor) {
                *bid.charge.at(flavor) = plain.get(names.plain(flavor)).min(most(flavor));
            }
        }
        bid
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
