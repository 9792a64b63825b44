//! Which flavors a job's quotas leave it, and which its guarantees would have it take.

use smallvec::SmallVec;

use super::feasibility::headroom;
use super::hardest_first;
use crate::index::Cluster;
use crate::model::{Amounts, Bounds, JobKey, PodSet, Resources};
use crate::state::{Queue, State};

/// What the gang must find room for under the job's quotas. Where they stop it on every flavor
/// that it could use, that is with the flavors on which it could start once they have room.
pub fn charge_of(cluster: Cluster<'_>, job: JobKey, gang: &[PodSet]) -> Amounts {
    let mut charge = cluster.state.least_charge(gang);
    if cluster.state.caps_flavors_of(job) {
        let now = left_now(cluster.state, job, gang);
        if !gang.iter().all(|&set| spread(cluster, &[set], now.clone()).is_some()) {
            let sets = hardest_first(cluster.state, gang);
            let mut bounds = [left_at_most(cluster.state, job), Bounds::default()].into_iter();
            bounds
                .find_map(|it| spread(cluster, &sets, it))
                .iter()
                .for_each(|it| charge.raise_to(it));
        }
    }
    charge
}

pub fn left_now(state: &State, job: JobKey, gang: &[PodSet]) -> Bounds {
    match state.caps_flavors_of(job) {
        true => state.resources().flavors_in(&headroom(state, job, gang)),
        false => Bounds::default(),
    }
}

/// Once all tasks have ended that can.
pub fn left_at_most(state: &State, job: JobKey) -> Bounds {
    let mut left = Bounds::default();
    for quota in state.quotas_of(job).filter(|_| state.caps_flavors_of(job)) {
        state
            .resources()
            .flavors_in(&quota.ceiling())
            .iter()
            .for_each(|(it, most)| left.tighten(it, most));
    }
    left
}

/// For each of the job's queues that is guaranteed flavors, from its leaf up, and then for none:
/// the flavors on which the gang would not be within that guarantee, after what is `taken`.
pub fn by_preference(
    state: &State,
    job: JobKey,
    gang: &[PodSet],
    taken: &Amounts,
) -> SmallVec<[Resources; 1]> {
    let (names, leaf, mut all) = (state.resources(), &state[state[job].queue], SmallVec::new());
    if leaf.is_guaranteed_flavors {
        let charge = state.least_charge(gang);
        let closed_under = |queue: &Queue| -> Resources {
            let is_over = |&it: &usize| {
                let wanted = charge.get(names.plain(it));
                wanted > 0
                    && queue
                        .guarantee_left(names, it)
                        .is_some_and(|left| left - taken.get(it) < wanted)
            };
            (0..names.len()).filter(is_over).collect()
        };
        all.extend(
            state.queues().path_from(leaf.id.key).map(closed_under).filter(|it| !it.is_empty()),
        );
    }
    all.push(Resources::new());
    all
}

/// What the pod sets are charged of each flavor if they fill one after another, within the bounds.
fn spread(
    Cluster { state, index }: Cluster<'_>,
    sets: &[PodSet],
    mut left: Bounds,
) -> Option<Amounts> {
    let mut all = Amounts::default();
    for set in sets {
        let mut lacking = u64::from(set.count);
        for (charge, slots) in index.flavor_slots.get(state).of(state, set.class()).iter() {
            let count = lacking.min(*slots).min(left.times(charge));
            left.spend(charge, count as i64);
            all.add_times(charge, count as i64);
            lacking -= count;
        }
        if lacking > 0 {
            return None;
        }
    }
    Some(all)
}
