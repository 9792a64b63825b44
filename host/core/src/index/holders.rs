//! Which reservations a pass need look at, and how near their nodes are to having drained.

use std::collections::BTreeSet;
use std::ops::Bound;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::watchers::Watchers;
use super::{Index, SortedNodes};
use crate::model::{ClassKey, JobKey, Millis, NodeKey, PodSet, Space};
use crate::state::{Node, Reservation, Stamp, State, Topic, Turn};

/// Up to so many nodes are counted again, which is quicker than finding those that changed.
const FEW_NODES: usize = 4;

/// For each pod set.
type Places = SmallVec<[u64; 1]>;

/// What a reservation's nodes would give its job, if it were released.
pub struct Headway {
    /// When the reservation was last looked at in full.
    pub reviewed: Stamp,
    as_of: Stamp,
    nodes: FxHashMap<NodeKey, Held>,
    /// Beyond those in the room that is free to all.
    pub places: Places,
    /// On how many nodes what will never go leaves too little.
    pub lost_nodes: usize,
}

#[derive(Default)]
struct Held {
    wanted: Space,
    places: Places,
    is_lost: bool,
}

impl Headway {
    fn new(state: &State, held: &Reservation) -> Self {
        let mut nodes = FxHashMap::<NodeKey, Held>::default();
        held.assignments
            .iter()
            .for_each(|it| nodes.entry(it.node()).or_default().wanted.add(&it.on_node()));
        let places = held.gang.iter().map(|_| 0).collect();
        Self { reviewed: state.changes().now(), as_of: Stamp::DAWN, nodes, places, lost_nodes: 0 }
    }

    fn catch_up(&mut self, state: &State, gang: &[PodSet]) {
        let since = std::mem::replace(&mut self.as_of, state.changes().now());
        let Self { nodes, places, lost_nodes, .. } = self;
        let mut count = |node: &Node, held: &mut Held| {
            let unused = node.unused();
            let more = |set: &PodSet| {
                let grant = state[set.class()].grant_on(node);
                let times_in = |room: &Space| {
                    grant.map_or(0, |it| it.on_node.times_in(room).min(set.count.into()))
                };
                times_in(&unused).saturating_sub(times_in(&node.free))
            };
            places.iter_mut().zip(&held.places).for_each(|(sum, old)| *sum -= old);
            *lost_nodes -= usize::from(held.is_lost);
            (held.places, held.is_lost) =
                (gang.iter().map(more).collect(), !held.wanted.fits_in(&node.drained()));
            places.iter_mut().zip(&held.places).for_each(|(sum, new)| *sum += new);
            *lost_nodes += usize::from(held.is_lost);
        };
        if since == Stamp::DAWN || nodes.len() <= FEW_NODES {
            return nodes.iter_mut().for_each(|(&node, held)| count(&state[node], held));
        }
        for node in state.changes().nodes.since(since) {
            nodes.get_mut(&node).into_iter().for_each(|held| count(&state[node], held));
        }
    }
}

/// Of a reservation that nothing but time, or a change to a few nodes, can alter.
struct Rest {
    until: Millis,
    classes: SmallVec<[ClassKey; 1]>,
}

#[derive(Default)]
pub struct Holders {
    headways: FxHashMap<JobKey, Headway>,
    /// Some may be gone.
    restless: BTreeSet<Turn>,
    resting: FxHashMap<JobKey, Rest>,
    alarms: BTreeSet<(Millis, JobKey)>,
    by_class: FxHashMap<ClassKey, FxHashSet<JobKey>>,
    watchers: Watchers,
}

impl Index for Holders {
    fn catch_up(&mut self, state: &State, since: Stamp) {
        use Topic::{NodeLabels, Policies, Queues, Settings, Suitability};
        let (changes, all) = (state.changes(), state.reservations());
        if changes.any_since(since, &[NodeLabels, Policies, Queues, Settings, Suitability]) {
            let restless = all.iter().filter_map(|held| all.turn_of(held.job)).collect();
            return *self = Self { restless, ..Self::default() };
        }
        for job in changes.holders.since(since) {
            self.headways.remove(&job);
            self.wake(state, job);
        }
        if !self.resting.is_empty() {
            let classes = changes.nodes.since(since).flat_map(|it| self.watchers.of(state, it));
            let jobs = classes.filter_map(|class| self.by_class.get(&class.key)).flatten();
            jobs.copied()
                .collect::<SmallVec<[JobKey; 4]>>()
                .into_iter()
                .for_each(|it| self.wake(state, it));
        }
    }
}

impl Holders {
    /// The next reservation to look at.
    pub fn next_after(&mut self, state: &State, last: Option<Turn>) -> Option<Turn> {
        while let Some(&(_, job)) = self.alarms.first().filter(|it| it.0 <= state.now()) {
            self.wake(state, job);
        }
        loop {
            let later = (last.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
            let next = *self.restless.range(later).next()?;
            if state.reservations().at(next).is_some() {
                return Some(next);
            }
            self.restless.remove(&next);
        }
    }

    pub fn note_review(&mut self, state: &State, held: &Reservation) {
        self.headways.insert(held.job, Headway::new(state, held));
    }

    /// `None` unless it has been reviewed since it last changed.
    pub fn headway(&mut self, state: &State, held: &Reservation) -> Option<&Headway> {
        let headway = self.headways.get_mut(&held.job)?;
        headway.catch_up(state, &held.gang);
        Some(headway)
    }

    /// Leaves it out until its next review, or a change to its nodes, if its job has only a few.
    pub fn rest(
        &mut self,
        (state, sorted): (&State, &SortedNodes),
        turn: Turn,
        held: &Reservation,
    ) {
        let classes: SmallVec<[ClassKey; 1]> = held.gang.iter().map(PodSet::class).collect();
        for class in classes.iter().map(|&it| &state[it]) {
            let Some(few) = sorted.few_for(state, class) else { return };
            self.watchers.watch(state, class, &few);
        }
        classes
            .iter()
            .for_each(|&class| _ = self.by_class.entry(class).or_default().insert(held.job));
        self.restless.remove(&turn);
        self.alarms.insert((held.review_at, held.job));
        self.resting.insert(held.job, Rest { until: held.review_at, classes });
    }

    fn wake(&mut self, state: &State, job: JobKey) {
        self.restless.extend(state.reservations().turn_of(job));
        let Some(Rest { until, classes }) = self.resting.remove(&job) else { return };
        self.alarms.remove(&(until, job));
        for class in classes {
            self.by_class.entry(class).and_modify(|jobs| _ = jobs.remove(&job));
        }
    }
}
