//! Jobs that wait for one thing to change: a limit, a place among the running applications, or one
//! of a few nodes.
//!
//! A walk that meets such a job parks it behind a gate, where later walks do not see it. When that
//! thing changes, the gate is ajar, and lets its jobs out one at a time, the best-ranked first.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::PreFilter;
use super::pre_filter::{ASLEEP, ClassMask, OVER_QUOTA, QueueFilter, Wants};
use super::tree::{Epoch, Summary, SummaryTree};
use super::watchers::Watchers;
use crate::model::*;
use crate::policy::Rank;
use crate::state::{Job, Quota, Stamp, State, Topic};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Obstacle {
    Limit(QuotaKey),
    Applications(QuotaKey),
    /// None of the few nodes that suit the class has room.
    Nodes(ClassKey),
}

impl Obstacle {
    /// A queue's own maximum is none, since a walk minds that as it enters the queue.
    pub fn among_quotas(state: &State, job: &Job) -> Option<Self> {
        let all = || state[job.queue].quotas.iter().chain(&job.limits).copied();
        if let Some(crowded) = all().find(|&it| !state[it].has_place_for(job)) {
            return Some(Self::Applications(crowded));
        }
        let is_reached = |&limit: &QuotaKey| {
            let mut room = Bounds::default();
            state[limit].narrow_for_all(&mut room);
            !room.is_empty() && job.gangs().all(|gang| !room.admit(&state.least_charge(&gang)))
        };
        job.limits.iter().copied().find(is_reached).map(Self::Limit)
    }

    /// What a walk sees of a job behind it.
    pub fn veil(self, wants: Wants) -> Wants {
        match self {
            Self::Nodes(_) => Wants { classes: ASLEEP, ..wants },
            _ => Wants { classes: OVER_QUOTA, due: wants.due, ..Wants::EMPTY },
        }
    }

    fn bit(self) -> ClassMask {
        self.veil(Wants::EMPTY).classes
    }

    /// The most that it lets a job be charged, whatever is reserved. `None` if it lets none in.
    fn headroom(self, state: &State) -> Option<Lanes> {
        match self {
            Self::Limit(limit) => Some(Quota::headroom([state.quota(limit)?]).lanes()),
            Self::Applications(it) => state.quota(it)?.has_place().then_some(Lanes::UNBOUNDED),
            Self::Nodes(_) => Some(Lanes::UNBOUNDED),
        }
    }
}

/// Where a job is parked.
pub(super) struct Parking {
    pub obstacle: Obstacle,
    /// Set where another job of it may win it a place.
    application: Option<Arc<str>>,
}

#[derive(Clone, Copy, PartialEq)]
struct Parked {
    wants: Wants,
    charge: Lanes,
}

impl Summary for Parked {
    const EMPTY: Self = Self { wants: Wants::EMPTY, charge: Lanes::UNBOUNDED };

    fn merge(self, other: &Self) -> Self {
        Self { wants: self.wants.merge(&other.wants), charge: self.charge.min(other.charge) }
    }
}

#[derive(Default)]
struct Gate {
    jobs: SummaryTree<Rank, Parked>,
    is_ajar: bool,
}

/// Of one pending queue.
#[derive(Default)]
struct Ajar {
    /// Some may have closed or gone since.
    obstacles: Vec<Obstacle>,
    /// At least all that is behind them.
    wants: Option<Wants>,
}

/// A job that a gate lets out.
pub(super) struct Release {
    pub job: JobKey,
    /// Whether this epoch's walk may want it.
    pub is_hopeful: bool,
}

#[derive(Default)]
pub(super) struct Gates {
    /// One for each pending queue that has jobs behind the obstacle.
    all: FxHashMap<Obstacle, FxHashMap<QueueKey, Gate>>,
    ajar: FxHashMap<QueueKey, Ajar>,
    by_application: FxHashMap<Arc<str>, FxHashSet<JobKey>>,
    pub watchers: Watchers,
}

impl Gates {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn wants_in(&self, owner: QueueKey) -> Option<Wants> {
        self.ajar.get(&owner)?.wants
    }

    pub fn parked_jobs_of(&self, application: &str) -> Vec<JobKey> {
        self.by_application.get(application).into_iter().flatten().copied().collect()
    }

    /// It stays there for the rest of the epoch.
    pub fn park(
        &mut self,
        state: &State,
        (obstacle, owner): (Obstacle, QueueKey),
        (job, rank, wants): (&Job, Rank, Wants),
        epoch: Epoch,
    ) -> Parking {
        let charges = job.gangs().map(|gang| state.least_charge(&gang).lanes());
        let parked = Parked { wants, charge: charges.fold(Lanes::UNBOUNDED, Lanes::min) };
        let gate = self.all.entry(obstacle).or_default().entry(owner).or_default();
        gate.jobs.insert(rank, parked, job.id.key.position());
        gate.jobs.skip(&rank, epoch);
        match obstacle {
            Obstacle::Nodes(_) => gate.is_ajar = false,
            // Only a reservation may be in its way, and not every walk minds those.
            _ => _ = gate.open_if_due(state, (obstacle, owner), &mut self.ajar),
        }
        let is_counted = matches!(obstacle, Obstacle::Applications(_));
        let application = job.details().application.clone().filter(|_| is_counted);
        if let Some(application) = application.clone() {
            self.by_application.entry(application).or_default().insert(job.id.key);
        }
        Parking { obstacle, application }
    }

    pub fn unpark(&mut self, parking: Parking, owner: QueueKey, (job, rank): (JobKey, Rank)) {
        let gates = self.all.get_mut(&parking.obstacle).expect("a parked job has a gate");
        let gate = gates.get_mut(&owner).expect("a parked job has a gate");
        gate.jobs.remove(&rank);
        if gate.jobs.len() == 0 && gates.remove(&owner).is_some() && gates.is_empty() {
            self.all.remove(&parking.obstacle);
        }
        if let Some(application) = parking.application
            && let Some(jobs) = self.by_application.get_mut(&application)
            && jobs.remove(&job)
            && jobs.is_empty()
        {
            self.by_application.remove(&application);
        }
    }

    pub fn skip(&mut self, (obstacle, owner): (Obstacle, QueueKey), rank: &Rank, epoch: Epoch) {
        let gate = self.all.get_mut(&obstacle).and_then(|gates| gates.get_mut(&owner));
        gate.into_iter().for_each(|gate| gate.jobs.skip(rank, epoch));
    }

    /// Sets ajar those that a change may have opened. Returns their pending queues.
    pub fn catch_up(&mut self, state: &State, since: Stamp) -> SmallVec<[QueueKey; 2]> {
        let (changes, mut touched) = (state.changes(), SmallVec::<[Obstacle; 8]>::new());
        if changes.any_since(since, &[Topic::NodeLabels]) {
            self.watchers = Watchers::default();
        }
        if self.is_empty() {
            return SmallVec::new();
        }
        let quotas = changes.quotas.since(since);
        touched.extend(quotas.flat_map(|it| [Obstacle::Limit(it), Obstacle::Applications(it)]));
        if changes.any_since(since, &[Topic::NodeLabels, Topic::Openings]) {
            touched.extend(self.all.keys().copied().filter(|it| matches!(it, Obstacle::Nodes(_))));
        }
        for node in changes.nodes.since(since).filter_map(|it| state.nodes().get(it)) {
            let watchers = self.watchers.of(state, node.id.key);
            let fitting = watchers.filter(|class| class.grants.least_on_node.fits_in(&node.free));
            touched.extend(fitting.map(|class| Obstacle::Nodes(class.key)));
        }
        let mut owners = SmallVec::new();
        for obstacle in touched {
            for (&owner, gate) in self.all.get_mut(&obstacle).into_iter().flatten() {
                owners.extend(
                    gate.open_if_due(state, (obstacle, owner), &mut self.ajar).then_some(owner),
                );
            }
        }
        owners
    }

    /// From each gate that is ajar, the best job that the walk may want. `None` if none was ajar.
    pub fn let_out(
        &mut self,
        state: &State,
        owner: QueueKey,
        (filter, epoch): (&PreFilter<'_>, Epoch),
    ) -> Option<SmallVec<[Release; 2]>> {
        let (ajar, mut released) = (self.ajar.get_mut(&owner)?, SmallVec::new());
        let mut wants = Wants::EMPTY;
        ajar.obstacles.retain(|&obstacle| {
            let gate = self.all.get_mut(&obstacle).and_then(|gates| gates.get_mut(&owner));
            let Some(gate) = gate.filter(|gate| gate.is_ajar) else { return false };
            let (behind, headroom) = (gate.jobs.summary(), obstacle.headroom(state));
            let Some(headroom) = headroom.filter(|it| behind.charge.may_fit_in(it)) else {
                gate.is_ajar = false;
                return false;
            };
            wants = wants.merge(&behind.wants);
            if filter.classes & obstacle.bit() == 0 {
                released.extend(gate.next(state, (obstacle, headroom), (filter, epoch)));
            }
            true
        });
        ajar.wants = Some(wants);
        if ajar.obstacles.is_empty() {
            self.ajar.remove(&owner);
        }
        Some(released)
    }
}

impl Gate {
    /// Returns whether that changes what its pending queue wants.
    fn open_if_due(
        &mut self,
        state: &State,
        (obstacle, owner): (Obstacle, QueueKey),
        ajar: &mut FxHashMap<QueueKey, Ajar>,
    ) -> bool {
        let behind = self.jobs.summary();
        if !obstacle.headroom(state).is_some_and(|it| behind.charge.may_fit_in(&it)) {
            return false;
        }
        let ajar = ajar.entry(owner).or_default();
        if !std::mem::replace(&mut self.is_ajar, true) {
            ajar.obstacles.push(obstacle);
        }
        let wants = Some(ajar.wants.map_or(behind.wants, |it| it.merge(&behind.wants)));
        std::mem::replace(&mut ajar.wants, wants) != wants
    }

    /// If the walk wants none, one goes all the same, so that a gate does not stay ajar for long.
    fn next(
        &mut self,
        state: &State,
        (obstacle, mut headroom): (Obstacle, Lanes),
        (filter, epoch): (&PreFilter<'_>, Epoch),
    ) -> Option<Release> {
        if let (Obstacle::Limit(limit), QueueFilter::Headroom) = (obstacle, filter.queues) {
            let mut unreserved = Bounds::default();
            state[limit].narrow_for_all(&mut unreserved);
            headroom = unreserved.lanes();
        }
        let is_within = |it: &Parked| it.charge.may_fit_in(&headroom);
        let hopeful = self.jobs.first(epoch, &mut |it| is_within(it) && filter.admits(&it.wants));
        let job =
            hopeful.or_else(|| self.jobs.find(&|_, it| is_within(it), &mut |_, it| Some(it)))?;
        Some(Release { job: JobKey::at(job), is_hopeful: hopeful.is_some() })
    }
}
