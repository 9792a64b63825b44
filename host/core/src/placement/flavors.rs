//! Which flavors a job's quotas leave it, and which its guarantees would have it take.

use super::feasibility::{headroom, holds_for};
use super::{Level, Reach, Rules};
use crate::arrangement::Verdict;
use crate::index::{Among, Cluster};
use crate::model::{Amounts, Bounds, JobKey, PodSet, PodSetAssignment, Resource, TaskKey, Within};
use crate::state::{Node, Queue, State};

/// What the gang must find room for under the job's quotas. Where they stop it on every flavor
/// that it could use, that is with the flavors on which it could start once they have room.
pub fn charge_of(cluster: Cluster<'_>, job: JobKey, gang: &[PodSet]) -> Amounts {
    let (state, mut charge) = (cluster.state, cluster.state.least_charge(gang));
    let now = left_now(state, job, gang);
    if may_bind(state, gang, &now) {
        // Where something else keeps it from all nodes, the quotas may do so too.
        let flavors = awaited(
            cluster,
            job,
            (Reach::later(cluster, job, gang, Bounds::default()), Among::Online),
            &now,
        )
        .or_else(|| awaited(cluster, job, (Reach::lasting(cluster, gang), Among::Online), &now));
        flavors.iter().for_each(|it| charge.raise_to(it));
    }
    charge
}

/// The same as far as it depends on no node being up, and on nothing else that runs.
pub fn lasting_charge_of(cluster: Cluster<'_>, job: JobKey, gang: &[PodSet]) -> Amounts {
    let (state, mut charge) = (cluster.state, cluster.state.least_charge(gang));
    let at_most = left_at_most(state, job);
    if may_bind(state, gang, &at_most) {
        let flavors = awaited(cluster, job, (Reach::lasting(cluster, gang), Among::All), &at_most);
        flavors.iter().for_each(|it| charge.raise_to(it));
    }
    charge
}

/// Whether some flavor has too little left for the whole gang.
pub fn may_bind(state: &State, gang: &[PodSet], left: &Bounds) -> bool {
    let charge = if left.is_empty() { Amounts::default() } else { state.least_charge(gang) };
    left.iter().any(|(it, left)| charge.get(state.resources().plain(it)) > left.max(0))
}

/// No flavors if it fits the empty cluster within those that are left `now`. `None` if on none.
fn awaited(
    cluster: Cluster<'_>,
    job: JobKey,
    (mut reach, among): (Reach, Among),
    now: &Bounds,
) -> Option<Amounts> {
    let nodes = cluster.state.nodes();
    let is_simple = reach.sets.len() == 1
        && reach.is_anywhere()
        && (among == Among::Online || nodes.online == nodes.len());
    let mut within = |flavors| match is_simple {
        true => spread(cluster, reach.sets[0], flavors).map_or(Verdict::Impossible, Verdict::Found),
        false => {
            reach.within.flavors = flavors;
            arrange(cluster, &reach, among)
        }
    };
    if within(now.clone()) != Verdict::Impossible {
        return Some(Amounts::default());
    }
    // If it never can, a flavor that is bounded says more than one that is banned.
    let at_most = left_at_most(cluster.state, job);
    let bans = at_most.iter().filter(|it| it.1 <= 0).collect();
    [at_most, bans, Bounds::default()].into_iter().find_map(|it| within(it).found())
}

/// A quick test that is true of any gang which its quotas of flavors let in.
pub fn may_fit(cluster: Cluster<'_>, job: JobKey, gang: &[PodSet]) -> bool {
    let now = left_now(cluster.state, job, gang);
    now.is_empty() || gang.iter().all(|&set| spread(cluster, set, now.clone()).is_some())
}

/// What a layout is charged of each flavor.
pub fn taken_by(state: &State, layout: &[PodSetAssignment]) -> Amounts {
    let mut all = Amounts::default();
    layout.iter().for_each(|it| all.add_times(&it.grant().charge, it.set.count.into()));
    state.resources().only_flavors(&all)
}

pub fn left_now(state: &State, job: JobKey, gang: &[PodSet]) -> Bounds {
    match state.caps_flavors_of(job) {
        true => state.resources().flavors_in(&headroom(state, job, gang)),
        false => Bounds::default(),
    }
}

/// Once those tasks have ended.
pub fn left_after(
    state: &State,
    job: JobKey,
    gang: &[PodSet],
    ended: impl Iterator<Item = TaskKey> + Clone,
) -> Bounds {
    let (mut left, is_holder) = (Bounds::default(), holds_for(state, job, gang));
    for key in state.caps_of(job) {
        let mut own = Bounds::default();
        state[key].narrow(&mut own, &state[key].holds_against(job, is_holder));
        let under = ended
            .clone()
            .map(|it| &state[it])
            .filter(|task| state.caps_of(task.job).any(|cap| cap == key));
        let mut freed = Amounts::default();
        under.for_each(|task| freed.add(&task.assignment().grant.charge));
        own.spend(&freed, -1);
        state.resources().flavors_in(&own).iter().for_each(|(it, most)| left.tighten(it, most));
    }
    left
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

/// For each of the job's queues that is guaranteed flavors, from its leaf up: `base`, narrowed to
/// what keeps the gang within that guarantee after what is `taken`. Last comes `base` itself.
pub fn by_preference(
    state: &State,
    (job, gang): (JobKey, &[PodSet]),
    base: &Within,
    taken: &Amounts,
) -> Vec<Within> {
    let (names, charge) = (state.resources(), state.least_charge(gang));
    let narrowed = |queue: &Queue| {
        let asked = (0..names.len()).filter(|&it| charge.get(names.plain(it)) > 0);
        let left: Vec<(Resource, _)> = asked
            .filter_map(|it| Some((it, queue.guarantee_left(names, it)? - taken.get(it))))
            .collect();
        let mut within = (!left.is_empty()).then(|| base.clone())?;
        for (flavor, left) in left {
            match names.is_flavor(flavor) {
                true => within.flavors.tighten(flavor, left),
                false => {
                    within.closed_flavors.extend((left < charge.get(flavor)).then_some(flavor))
                }
            }
        }
        Some(within)
    };
    state.queues().path_from(state[job].queue).filter_map(narrowed).chain([base.clone()]).collect()
}

/// What a pod set is charged of each flavor if it fills one after another, within the bounds.
fn spread(Cluster { state, index }: Cluster<'_>, set: PodSet, mut left: Bounds) -> Option<Amounts> {
    let (mut all, mut lacking) = (Amounts::default(), u64::from(set.count));
    for (charge, slots) in index.flavor_slots.get(state).of(state, set.class()).iter() {
        let count = lacking.min(*slots).min(left.times(charge));
        left.spend(charge, count as i64);
        all.add_times(charge, count as i64);
        lacking -= count;
    }
    (lacking == 0).then_some(all)
}

/// The same for any gang, in the empty cluster.
fn arrange(cluster: Cluster<'_>, reach: &Reach, among: Among) -> Verdict<Amounts> {
    let rooms = |node: &Node| among.includes(node).then(|| node.ceiling());
    reach
        .arrange(cluster, Level::Required, &rooms, Rules::Lasting)
        .map(|it| taken_by(cluster.state, &it))
}
