//! Whether a gang could fit: now, once tasks end, or ever.

use rustc_hash::FxHashMap;

use super::filter::{self, Rules};
use super::{Level, Reach, Rooms, candidates, endings, flavors};
use crate::arrangement::Verdict;
use crate::index::{Among, Cluster};
use crate::model::{Bearing, Bounds, ClassKey, Grant, JobKey, NodeKey, PodSet, Space};
use crate::state::{Node, State, reservations};

/// Whether each pod set, taken alone, fits in the free room.
pub fn has_room_for(cluster: Cluster<'_>, gang: &[PodSet]) -> bool {
    gang.iter().all(|set| {
        let mut slots: u64 = 0;
        let is_enough = |node: &Node, grant: &Grant| {
            slots = slots.saturating_add(grant.on_node.times_in(&node.free));
            slots >= set.count.into()
        };
        candidates::first(cluster, &cluster.state[set.class()], is_enough).node().is_some()
    })
}

/// At least as many tasks of the class as have room now in one of its required domains. So many
/// `more` count in the domain of that node.
pub fn free_places(
    cluster @ Cluster { state, index }: Cluster<'_>,
    class: ClassKey,
    more: Option<(NodeKey, u64)>,
) -> u64 {
    let class = &state[class];
    let label = class.request.topology.as_ref().and_then(|it| it.required.as_ref());
    if let Some(few) = cluster.sorted_nodes().few_for(state, class).filter(|_| label.is_none()) {
        let places = |node: &Node| {
            let grant = filter::fitting(state, class, node, &node.free, Rules::Lasting);
            grant.filter(|_| node.online).map_or(0, |it| it.on_node.times_in(&node.free))
        };
        return few
            .iter()
            .map(|&it| places(&state[it]))
            .fold(more.map_or(0, |it| it.1), u64::saturating_add);
    }
    let partition =
        index.partitions.get(state).by(state, label.map(std::slice::from_ref).unwrap_or_default());
    let sums = index.domain_slots.get(state).of(state, class, &partition);
    let own = more
        .and_then(|(node, more)| Some(sums[partition.position_of(node)?].all.saturating_add(more)));
    sums.iter().map(|it| it.all).chain(own).max().unwrap_or(0)
}

/// Whether the gang could start now, on a flavor that its quotas could ever allow, its topology and
/// the placement policy allowing.
pub fn has_room_in_reach(cluster: Cluster<'_>, job: JobKey, gang: &[PodSet]) -> bool {
    has_room_for(cluster, gang) && {
        let mut reach = Reach::now(cluster, job, gang, &[]);
        reach.within.flavors = flavors::left_at_most(cluster.state, job);
        reach.is_anywhere()
            || fits(cluster, &reach, &|it| it.online.then(|| it.free.clone())) == Verdict::Found(())
    }
}

/// Whether all that keeps any of the gang's tasks off a node is what the node lacks.
pub fn is_plain(state: &State, gang: &[PodSet]) -> bool {
    let is_whole = |set: &PodSet| {
        !state[set.class()].grants.by_kind.iter().flatten().any(|it| it.on_node.has_fractions())
    };
    matches!(gang, [set] if is_whole(set)) && state.bearing_on(gang) == Bearing::None
}

/// Whether the gang is within all its quotas, and would fit if enough tasks ended.
pub fn lacks_only_room(cluster: Cluster<'_>, job: JobKey, gang: &[PodSet]) -> bool {
    is_within_quotas(cluster, job, gang) && fits_in_time(cluster, job, gang)
}

pub fn is_within_quotas(cluster: Cluster<'_>, job: JobKey, gang: &[PodSet]) -> bool {
    let state = cluster.state;
    state.quotas_of(job).next().is_none()
        || has_place(state, job)
            && headroom(state, job, gang).admit(&flavors::charge_of(cluster, job, gang))
}

/// Quicker, and true wherever that is.
pub fn may_be_within_quotas(cluster: Cluster<'_>, job: JobKey, gang: &[PodSet]) -> bool {
    let state = cluster.state;
    state.quotas_of(job).next().is_none()
        || has_place(state, job)
            && headroom(state, job, gang).admit(&state.least_charge(gang))
            && flavors::may_fit(cluster, job, gang)
}

/// Among the running applications.
pub fn has_place(state: &State, job: JobKey) -> bool {
    state.quotas_of(job).all(|quota| quota.has_place_for(&state[job]))
}

/// What the job's quotas leave for that gang, beside what is reserved for others.
pub fn headroom(state: &State, job: JobKey, gang: &[PodSet]) -> Bounds {
    let (mut room, is_holder) = (Bounds::default(), holds_for(state, job, gang));
    state.quotas_of(job).for_each(|it| it.narrow(&mut room, &it.holds_against(job, is_holder)));
    room
}

pub fn holds_for(state: &State, job: JobKey, gang: &[PodSet]) -> bool {
    reservations::of(state, job).is_some_and(|held| *held.gang == *gang)
}

/// Whether it would fit the online nodes if all tasks ended that can.
pub fn fits_in_time(cluster: Cluster<'_>, job: JobKey, gang: &[PodSet]) -> bool {
    if !has_slots(cluster, gang, Among::Online) {
        return false;
    }
    let (state, mut kept) = (cluster.state, FxHashMap::<NodeKey, Space>::default());
    endings::kept_by(state, job)
        .for_each(|it| kept.entry(it.node).or_default().add(&it.grant.on_node));
    let reach = Reach::ever(cluster, job, gang);
    if kept.is_empty() {
        return gang.len() == 1 && !state.constraints().may_filter() && reach.is_anywhere()
            || fits_drained_cluster(cluster, &reach) == Verdict::Found(());
    }
    let room_on = |node: &Node| {
        let mut room = node.online.then(|| node.ceiling())?;
        kept.get(&node.id.key).into_iter().for_each(|kept| room.subtract(kept));
        Some(room)
    };
    would_fit(cluster, &reach, &room_on) == Verdict::Found(())
}

/// Whether it would fit if the online nodes ran nothing but their residents, though the
/// constraints' filters stood as they do.
pub fn fits_drained_cluster(
    cluster @ Cluster { state, index }: Cluster<'_>,
    reach: &Reach,
) -> Verdict<()> {
    if let (&[set @ PodSet { count: 1, .. }], true) = (&*reach.sets, reach.is_anywhere()) {
        let class = &state[set.class()];
        let fits = |node: &Node| {
            node.online
                && filter::fitting(state, class, node, &node.ceiling(), Rules::All).is_some()
        };
        let search =
            || index.best_cases.get(state).of_task((state, &cluster.sorted_nodes()), class, fits);
        return if state.constraints().looking_ahead(search) {
            Verdict::Found(())
        } else {
            Verdict::Impossible
        };
    }
    let work_out = || would_fit(cluster, reach, &|node| node.online.then(|| node.ceiling()));
    best_case(cluster, reach, (Among::Online, Rules::All), work_out)
}

/// Keeps the answer, unless it is for one job alone.
fn best_case(
    Cluster { state, index }: Cluster<'_>,
    reach: &Reach,
    (among, rules): (Among, Rules),
    work_out: impl FnOnce() -> Verdict<()>,
) -> Verdict<()> {
    let Some(case) = reach.case(state, among, rules) else { return work_out() };
    index.best_cases.get(state).of_gang(state, (&reach.sets, case), work_out)
}

/// Whether it would fit if the nodes ran nothing but their residents.
pub fn fits_empty_cluster(cluster: Cluster<'_>, reach: &Reach, among: Among) -> Verdict<()> {
    if !has_slots(cluster, &reach.sets, among) {
        return Verdict::Impossible;
    }
    if reach.sets.len() == 1 && reach.is_anywhere() {
        return Verdict::Found(());
    }
    let room_on = |node: &Node| among.includes(node).then(|| node.ceiling());
    let work_out = || reach.arrange(cluster, Level::Required, &room_on, Rules::Lasting).map(drop);
    best_case(cluster, reach, (among, Rules::Lasting), work_out)
}

/// Whether it fits in that room, with the constraints' filters as they stand.
pub fn fits(cluster: Cluster<'_>, reach: &Reach, rooms: Rooms<'_>) -> Verdict<()> {
    let (&[set @ PodSet { count: 1, .. }], None) = (&*reach.sets, &reach.domains) else {
        return reach.arrange(cluster, Level::Required, rooms, Rules::All).map(drop);
    };
    // A lone task need not be supposed anywhere.
    let (state, class) = (cluster.state, set.class());
    let fits = |node: &Node| {
        let grant = rooms(node)
            .and_then(|room| filter::fitting(state, &state[class], node, &room, Rules::All));
        grant.is_some_and(|grant| reach.within.slots(class, node.id.key, grant) > 0)
    };
    if state.nodes().iter().any(fits) { Verdict::Found(()) } else { Verdict::Impossible }
}

/// The same, in room that has yet to come free.
pub fn would_fit(cluster: Cluster<'_>, reach: &Reach, rooms: Rooms<'_>) -> Verdict<()> {
    cluster.state.constraints().looking_ahead(|| fits(cluster, reach, rooms))
}

fn has_slots(cluster: Cluster<'_>, gang: &[PodSet], among: Among) -> bool {
    let state = cluster.state;
    gang.iter().all(|set| {
        let slots_on = |node: &Node| {
            let grant = filter::suitable(state, &state[set.class()], node);
            grant.map_or(0, |grant| grant.on_node.times_in(&node.ceiling()))
        };
        cluster.sorted_nodes().has_slots(state, (set.class(), set.count.into(), among), slots_on)
    })
}
