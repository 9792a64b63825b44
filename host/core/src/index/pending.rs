//! The pending queues: claimants that wait and compete with each other, by their last ranks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smallvec::SmallVec;

use super::cohorts::Cohorts;
use super::gates::{Gates, Obstacle, Parking};
use super::pre_filter::{OVER_QUOTA, Wants};
use super::preemptors::first_due;
use super::tree::{Epoch, Summary, SummaryTree};
use super::unschedulable::Unschedulable;
use super::{Index, PreFilter};
use crate::model::*;
use crate::policy::{Manifest, Needs, Place, Rank, Scope};
use crate::state::{Job, Stamp, State, Topic};

/// How a waiting claimant appears to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Presence {
    pub priority: i32,
    pub arrival: Arrival,
}

#[derive(Default)]
pub struct Entry {
    /// Set while it waits. For a job it says which one had the key, which may be gone since.
    pub presence: Option<Presence>,
    /// Set while it is in a pending queue.
    pub(super) listing: Option<Box<Listing>>,
    queue: QueueKey,
    cohort: Option<CohortKey>,
}

pub(super) struct Listing {
    wants: Wants,
    pub rank: Rank,
    pub is_held: bool,
    pub words: Option<Arc<str>>,
    /// Its numbers have changed since it was ranked.
    pub is_stale: bool,
    parking: Option<Parking>,
}

impl Entry {
    pub fn rank(&self) -> Rank {
        self.listing.as_ref().map_or_else(Rank::default, |it| it.rank)
    }

    pub fn is_held(&self) -> bool {
        self.listing.as_ref().is_some_and(|it| it.is_held)
    }

    /// What the policy said of the hold.
    pub fn words(&self) -> Option<&Arc<str>> {
        self.listing.as_ref()?.words.as_ref()
    }

    fn arrival(&self) -> Arrival {
        self.presence.expect("a member of a cohort waits").arrival
    }
}

impl Listing {
    /// As its pending queue has them.
    pub fn shown_wants(&self) -> Wants {
        self.parking.as_ref().map_or(self.wants, |it| it.obstacle.veil(self.wants))
    }
}

#[derive(Default)]
pub struct PendingQueue {
    pub members: SummaryTree<Rank, Wants>,
    /// The ranks are of use only while this is the present round.
    pub(super) ranked_in: u64,
    folded_in: u64,
    /// The presences of the queue's waiting children, but for jobs that are not listed.
    by_arrival: BTreeSet<Arrival>,
    by_priority: BTreeSet<(i32, u64)>,
}

pub struct Pending {
    pub(super) needs: Needs,
    scope: Scope,
    jobs: Column<JobKey, Entry>,
    queues: Column<QueueKey, Entry>,
    pub(super) inside: Column<QueueKey, PendingQueue>,
    pub(super) stale: Vec<Member>,
    /// A new one makes every rank useless at once.
    pub(super) round: u64,
    /// Broken gangs that wait, each with the last epoch that passed it over.
    pub(super) broken: BTreeMap<Arrival, (JobKey, Epoch)>,
    cohorts: Cohorts,
    pub(super) gates: Gates,
    pub unschedulable: Unschedulable,
    pub walks: super::ranking::Walks,
}

impl Index for Pending {
    fn catch_up(&mut self, state: &State, since: Stamp) {
        let changes = state.changes();
        changes.classes.since(since).for_each(|class| self.unschedulable.follow(state, class));
        if changes.any_since(since, &[Topic::Queues, Topic::Grants, Topic::Settings]) {
            return self.rebuild(state);
        }
        if changes.any_since(since, &[Topic::Capacity, Topic::Resources, Topic::Balances])
            || self.needs.follows_time() && changes.any_since(since, &[Topic::Refresh])
        {
            self.round += 1;
        }
        let changed: SmallVec<[JobKey; 8]> = changes.jobs.since(since).collect();
        // Oldest first, as cohorts are.
        for &key in changed.iter().rev() {
            self.follow(state, key);
            if state.jobs().get(key).is_some_and(|job| job.account_changed > since) {
                self.mark_stale(Member::Job(key));
            }
        }
        if !self.gates.is_empty() {
            let running =
                changed.iter().filter_map(|&it| state.jobs().get(it)).filter(|it| it.is_running);
            for application in running.filter_map(|job| job.details().application.as_ref()) {
                let parked = self.gates.parked_jobs_of(application);
                parked.into_iter().for_each(|job| self.unpark(state, job));
            }
        }
        self.gates.catch_up(state, since).into_iter().for_each(|it| self.sum_up(state, it));
        changes.accounts.since(since).for_each(|queue| self.mark_stale(Member::Queue(queue)));
    }
}

impl Pending {
    pub fn new(manifest @ &Manifest { needs, scope, .. }: &Manifest) -> Self {
        Self {
            needs,
            scope,
            jobs: Column::default(),
            queues: Column::default(),
            inside: Column::default(),
            stale: Vec::new(),
            round: 1,
            broken: BTreeMap::new(),
            cohorts: Cohorts::new(manifest),
            gates: Gates::default(),
            unschedulable: Unschedulable::default(),
            walks: Default::default(),
        }
    }

    pub fn entry(&self, member: Member) -> &Entry {
        match member {
            Member::Queue(queue) => &self.queues[queue],
            Member::Job(job) => &self.jobs[job],
        }
    }

    pub fn inside(&self, owner: QueueKey) -> &SummaryTree<Rank, Wants> {
        &self.inside[owner].members
    }

    /// The job and the queues above it, as far as they are ranked, each with whose it competes in.
    pub fn ranked_path(
        &self,
        state: &State,
        job: JobKey,
    ) -> impl Iterator<Item = (Member, QueueKey)> {
        let with_owner = |member| Some((member, self.owner_of(state, member)?));
        let own = self.owner_of_job(state[job].queue);
        std::iter::successors(Some((Member::Job(job), own)), move |&(_, owner)| {
            with_owner(Member::Queue(owner))
        })
    }

    /// Oldest first.
    pub fn broken(&self) -> impl Iterator<Item = JobKey> {
        self.broken.values().map(|&(job, _)| job)
    }

    /// The first of its cohort, which is listed.
    pub fn first_alike(&self, job: JobKey) -> JobKey {
        self.jobs[job].cohort.map_or(job, |cohort| self.cohorts.all[cohort].jobs[0])
    }

    /// Whether a child of the queue passes the test. It leaves out some that could not: those with
    /// no task that fits in `room`, and all but the listed of a cohort.
    pub fn any_child_within(
        &self,
        state: &State,
        queue: QueueKey,
        room: &Lanes,
        test: impl Fn(Member) -> bool,
    ) -> bool {
        if self.scope == Scope::Flat {
            return state[queue].active.iter().any(|&child| test(child));
        }
        let may_fit =
            |_: &Rank, it: &Wants| it.classes & OVER_QUOTA != 0 || it.least.may_fit_in(room);
        self.inside(queue).find(&may_fit, &mut |_, it| test(Member::at(it)).then_some(())).is_some()
    }

    /// Hides it for the rest of the epoch, or until it changes.
    pub(super) fn skip(&mut self, state: &State, member: Member) {
        let epoch = self.unschedulable.epoch();
        if let Member::Job(job) = member
            && let Some((_, passed)) = self.broken.get_mut(&state[job].arrival())
        {
            *passed = epoch;
        }
        let (Some(owner), Some(listing)) =
            (self.owner_of(state, member), &self.entry(member).listing)
        else {
            return;
        };
        let (rank, obstacle) = (listing.rank, listing.parking.as_ref().map(|it| it.obstacle));
        self.inside[owner].members.skip(&rank, epoch);
        obstacle.into_iter().for_each(|it| self.gates.skip((it, owner), &rank, epoch));
    }

    /// Leaves the classes out of the summaries.
    pub fn put_to_sleep(&mut self, state: &State, classes: &[ClassKey]) {
        classes.iter().for_each(|&class| self.unschedulable.put_to_sleep(class));
        for job in state.jobs().values() {
            if self.jobs[job.id.key].listing.is_some()
                && job.asks.iter().any(|ask| self.unschedulable.is_asleep(ask.template.class))
            {
                self.list(state, job);
            }
        }
    }

    pub fn wake(&mut self, state: &State, class: ClassKey) {
        self.unschedulable.wake(class).into_iter().for_each(|job| self.follow(state, job));
    }

    pub(super) fn entry_mut(&mut self, member: Member) -> &mut Entry {
        match member {
            Member::Queue(queue) => &mut self.queues[queue],
            Member::Job(job) => &mut self.jobs[job],
        }
    }

    /// The queue that keeps the pending queue in which a waiting claimant competes.
    pub(super) fn owner_of(&self, state: &State, member: Member) -> Option<QueueKey> {
        match member {
            Member::Job(job) => Some(self.owner_of_job(self.jobs[job].queue)),
            Member::Queue(queue) => state[queue].parent.filter(|_| self.scope == Scope::Tree),
        }
    }

    fn owner_of_job(&self, leaf: QueueKey) -> QueueKey {
        if self.scope == Scope::Tree { leaf } else { ROOT }
    }

    /// Lists the next of the job's cohort, if the job was the last that is.
    pub(super) fn list_next(&mut self, state: &State, job: JobKey) {
        let next = self.jobs[job].cohort.and_then(|it| self.cohorts.all[it].list_next_after(job));
        next.into_iter().for_each(|next| self.list(state, &state[next]));
    }

    /// Lists every job that competes there.
    pub(super) fn unfold(&mut self, state: &State, owner: QueueKey) {
        for job in self.listed_jobs(owner) {
            let Some(cohort) = self.jobs[job].cohort else { continue };
            while self.cohorts.all[cohort].listed < self.cohorts.all[cohort].jobs.len() {
                let cohort = &self.cohorts.all[cohort];
                self.list_next(state, cohort.jobs[cohort.listed - 1]);
            }
        }
    }

    /// Once in a round, lists only the first of each cohort, so that fewer are ranked anew.
    pub(super) fn fold(&mut self, state: &State, owner: QueueKey) {
        let inside = &mut self.inside[owner];
        let is_due = std::mem::replace(&mut inside.folded_in, self.round) != self.round;
        if !is_due || inside.members.len() < 2 || self.cohorts.all.len() == 0 {
            return;
        }
        for job in self.listed_jobs(owner) {
            if let Some(cohort) = self.jobs[job].cohort.filter(|_| self.first_alike(job) != job) {
                self.cohorts.all[cohort].listed = 1;
                self.unlist(state, job);
            }
        }
    }

    /// Gates go by ranks, so this comes before new ones.
    pub(super) fn unpark_all(&mut self, state: &State, owner: QueueKey) {
        if !self.gates.is_empty() {
            self.listed_jobs(owner).into_iter().for_each(|job| self.unpark(state, job));
        }
    }

    /// For a listed job. One that is parked already stays where it is.
    pub(super) fn park(&mut self, state: &State, job: &Job, obstacle: Obstacle) {
        let (key, owner) = (job.id.key, self.owner_of_job(job.queue));
        let listing = self.jobs[key].listing.as_mut().filter(|it| it.parking.is_none());
        let Some(listing) = listing else { return };
        let (rank, epoch) = (listing.rank, self.unschedulable.epoch());
        let parking = self.gates.park(state, (obstacle, owner), (job, rank, listing.wants), epoch);
        listing.parking = Some(parking);
        self.inside[owner].members.replace(
            &rank,
            rank,
            listing.shown_wants(),
            Member::Job(key).position(),
        );
        self.sum_up(state, owner);
    }

    /// Has the gates that are ajar let out what a walk may want next.
    pub(super) fn let_out(&mut self, state: &State, owner: QueueKey, filter: &PreFilter<'_>) {
        let epoch = self.unschedulable.epoch();
        let Some(released) = self.gates.let_out(state, owner, (filter, epoch)) else { return };
        for release in released {
            self.unpark(state, release.job);
            if !release.is_hopeful {
                self.skip(state, Member::Job(release.job));
            }
        }
        self.sum_up(state, owner);
    }

    pub(super) fn unpark(&mut self, state: &State, job: JobKey) {
        let owner = self.owner_of_job(self.jobs[job].queue);
        let Some(listing) = &mut self.jobs[job].listing else { return };
        let Some(parking) = listing.parking.take() else { return };
        let Listing { rank, wants, .. } = **listing;
        self.gates.unpark(parking, owner, (job, rank));
        self.inside[owner].members.replace(&rank, rank, wants, Member::Job(job).position());
        self.sum_up(state, owner);
    }

    fn listed_jobs(&self, owner: QueueKey) -> Vec<JobKey> {
        let mut jobs = Vec::new();
        self.inside(owner).for_each(|it| {
            if let Member::Job(job) = Member::at(it) {
                jobs.push(job);
            }
        });
        jobs
    }

    /// Lines up everything that waits anew, with no ranks.
    fn rebuild(&mut self, state: &State) {
        (self.jobs, self.queues, self.inside, self.stale, self.broken, self.gates) =
            Default::default();
        self.cohorts.clear();
        for queue in state.queues().keys() {
            (self.queues[queue], self.inside[queue]) = Default::default();
        }
        let mut jobs = state.jobs().keys();
        jobs.sort_by_key(|&job| state[job].arrival());
        jobs.into_iter().for_each(|job| self.follow(state, job));
    }

    fn follow(&mut self, state: &State, key: JobKey) {
        let job = state.jobs().get(key).filter(|job| job.waits());
        if let Some(Presence { arrival, .. }) = self.entry_mut(Member::Job(key)).presence {
            let same = job.filter(|job| job.arrival() == arrival);
            if same.is_none_or(|job| !job.is_broken()) {
                self.broken.remove(&arrival);
            }
            if same.is_none() {
                self.leave_cohort(state, key);
                self.unlist(state, key);
                self.jobs[key].presence = None;
            }
        }
        let Some(job) = job else { return };
        if job.is_broken() {
            self.broken.entry(job.arrival()).or_insert((key, 0));
        }
        self.jobs[key].queue = job.queue;
        if self.find_cohort(state, job) {
            self.list(state, job);
        } else {
            self.unlist(state, key);
            self.jobs[key].presence = Some(presence_of(job));
        }
    }

    /// Returns whether the job is to be listed.
    fn find_cohort(&mut self, state: &State, job: &Job) -> bool {
        let (key, likeness) = (job.id.key, self.cohorts.likeness_of(state, job));
        if let Some(cohort) = self.jobs[key].cohort.map(|it| &self.cohorts.all[it])
            && Some(&cohort.likeness) == likeness.as_ref()
        {
            return job.arrival() <= self.jobs[cohort.jobs[cohort.listed - 1]].arrival();
        }
        self.leave_cohort(state, key);
        let arrival_of = |other: JobKey| self.jobs[other].arrival();
        let joined = likeness.and_then(|it| self.cohorts.join(state, (job, it), arrival_of));
        self.jobs[key].cohort = joined.map(|(cohort, _)| cohort);
        joined.is_none_or(|(_, is_listed)| is_listed)
    }

    fn leave_cohort(&mut self, state: &State, job: JobKey) {
        let Some(cohort) = self.jobs[job].cohort.take() else { return };
        let next = self.cohorts.leave((cohort, job), |other| self.jobs[other].arrival());
        // One that has changed too is yet to be followed.
        let is_there = |it: &&Job| it.waits() && it.arrival() == self.jobs[it.id.key].arrival();
        if let Some(next) = next.and_then(|it| state.jobs().get(it)).filter(is_there) {
            self.list(state, next);
        }
    }

    fn list(&mut self, state: &State, job: &Job) {
        let (key, presence) = (job.id.key, Some(presence_of(job)));
        job.asks.iter().for_each(|ask| self.unschedulable.note_waiter(ask.template.class, key));
        self.unpark(state, key);
        let entry = &mut self.jobs[key];
        let old =
            std::mem::replace(&mut entry.presence, presence).filter(|_| entry.listing.is_some());
        self.show(state, (Member::Job(key), job.queue), old, presence);
        self.set_wants(state, Member::Job(key), Some(self.wants_of(state, job)));
    }

    fn unlist(&mut self, state: &State, job: JobKey) {
        let Entry { presence, listing: Some(_), queue, .. } = self.jobs[job] else { return };
        self.unpark(state, job);
        self.show(state, (Member::Job(job), queue), presence, None);
        self.set_wants(state, Member::Job(job), None);
    }

    fn wants_of(&self, state: &State, job: &Job) -> Wants {
        let due = first_due(state, job);
        let wants = job.asks.iter().fold(Wants::EMPTY, |wants, ask| {
            let class = &state[ask.template.class];
            // One figure serves against both nodes' room and queues' headroom.
            let least = class.least.min(class.grants.least_charge.lanes());
            wants.merge(&Wants {
                least,
                total: least,
                classes: self.unschedulable.mask_of(class.key),
                shortest_estimate: ask.template.estimate.unwrap_or(Millis::MAX),
                due,
            })
        });
        let Some(gang) = (job.next_gang_size() > 1).then(|| job.gang(0)).flatten() else {
            return wants;
        };
        let total = state.least_on_nodes(&gang).lanes().min(state.least_charge(&gang).lanes());
        Wants { total, ..wants }
    }

    /// Tells the parent of a child's new presence, and so on up.
    fn show(
        &mut self,
        state: &State,
        (mut member, mut parent): (Member, QueueKey),
        mut old: Option<Presence>,
        mut new: Option<Presence>,
    ) {
        while old != new {
            self.mark_stale(member);
            let PendingQueue { by_arrival, by_priority, .. } = &mut self.inside[parent];
            if let Some(old) = old {
                by_arrival.remove(&old.arrival);
                by_priority.remove(&(old.priority, old.arrival.job));
            }
            if let Some(new) = new {
                by_arrival.insert(new.arrival);
                by_priority.insert((new.priority, new.arrival.job));
            }
            let spec = &state[parent].spec;
            new = by_priority.last().zip(by_arrival.first()).map(|(&(highest, _), &arrival)| {
                let below = if spec.priority_fence { 0 } else { highest };
                Presence { priority: below.saturating_add(spec.priority_offset), arrival }
            });
            old = std::mem::replace(&mut self.queues[parent].presence, new);
            let Some(above) = state[parent].parent else { return };
            (member, parent) = (Member::Queue(parent), above);
        }
    }

    /// For one that is not parked.
    fn set_wants(&mut self, state: &State, member: Member, wants: Option<Wants>) {
        let Some(owner) = self.owner_of(state, member) else { return };
        let entry = self.entry_mut(member);
        match (&mut entry.listing, wants) {
            (None, None) => return,
            (Some(listing), Some(wants)) if listing.wants == wants => return,
            (Some(listing), Some(wants)) => {
                listing.wants = wants;
                let rank = listing.rank;
                self.inside[owner].members.replace(&rank, rank, wants, member.position());
            }
            (Some(listing), None) => {
                let rank = listing.rank;
                entry.listing = None;
                self.inside[owner].members.remove(&rank);
            }
            (None, Some(wants)) => {
                let rank = Rank::new(&Place::default(), entry.arrival());
                let (is_held, words, is_stale, parking) = Default::default();
                entry.listing =
                    Some(Box::new(Listing { wants, rank, is_held, words, is_stale, parking }));
                self.inside[owner].members.insert(rank, wants, member.position());
                self.mark_stale(member);
            }
        }
        self.sum_up(state, owner);
    }

    /// Tells the pending queue above what this one wants.
    fn sum_up(&mut self, state: &State, owner: QueueKey) {
        if owner != ROOT {
            let (members, ajar) = (self.inside(owner), self.gates.wants_in(owner));
            let wants =
                (members.len() > 0).then(|| ajar.iter().fold(members.summary(), Wants::merge));
            self.set_wants(state, Member::Queue(owner), wants);
        }
    }

    /// What waits in a pending queue, and is not known to be held back.
    pub fn wants_in(&self, owner: QueueKey) -> Wants {
        self.gates.wants_in(owner).iter().fold(self.inside(owner).summary(), Wants::merge)
    }

    fn mark_stale(&mut self, member: Member) {
        if let Some(listing) = &mut self.entry_mut(member).listing
            && !std::mem::replace(&mut listing.is_stale, true)
        {
            self.stale.push(member);
        }
    }
}

fn presence_of(job: &Job) -> Presence {
    Presence { priority: job.asks[0].template.priority, arrival: job.arrival() }
}
