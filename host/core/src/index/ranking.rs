//! Walks the pending queues in rank order, asking the fairness policy as little as it can.
//!
//! All claimants whose numbers have changed share the next call. A refresh outdates whole pending
//! queues, each of which is ranked again only if a walk enters it. One with a lone member needs no
//! ranks at all, unless the policy may hold.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::claimants::{Supposed, accounts, claimant};
use super::gates::Obstacle;
use super::pre_filter::Wants;
use super::{Indexes, Lazy, Pending, PreFilter, QueueFilter, SortedNodes};
use crate::model::{
    Arrival, Bearing, Bounds, ClassKey, JobKey, Key, Member, NodeKey, QueueKey, ROOT,
};
use crate::policy::{Claimants, Fairness, Fault, Place, Rank, Slot, View, check_places};
use crate::state::{EquivalenceClass, Job, State};

/// Keeps what a long queue looks like to the policy small enough for the processor's cache.
const MOST_IN_A_CALL: usize = 2048;

#[derive(Default)]
pub struct Walks {
    /// How many entries they have looked at.
    pub looks: u64,
    /// Those of backfilling, since classes last fell asleep.
    pub backfill_looks: u64,
    /// Whether one has met a claimant that the policy holds, in this pass.
    pub met_hold: bool,
    /// Buffers: those to rank and their places, and then one call's.
    members: Vec<Member>,
    places: Vec<Place>,
    batch: Claimants,
    answer: Vec<Place>,
    /// Of those among them that are held.
    said: FxHashMap<Member, Arc<str>>,
}

pub struct Ranking<'a> {
    state: &'a State,
    pending: &'a mut Pending,
    nodes: &'a Lazy<SortedNodes>,
    view: &'a mut Arc<View>,
    policy: &'a mut dyn Fairness,
}

impl<'a> Ranking<'a> {
    pub fn new(state: &'a State, index: &'a mut Indexes, policy: &'a mut dyn Fairness) -> Self {
        let (pending, view) = (index.pending.get_mut(state), index.published.get_mut(state));
        Self { state, pending, nodes: &index.nodes, view: &mut view.view, policy }
    }

    /// The best job that the pre-filter admits and that this epoch has not passed over. Broken
    /// gangs come first, whatever the pre-filter says.
    pub fn next_job(&mut self, filter: &PreFilter<'_>) -> Result<Option<JobKey>, Fault> {
        self.rank_stale()?;
        let epoch = self.pending.unschedulable.epoch();
        while let Some(&(job, _)) = self.pending.broken.values().find(|it| it.1 != epoch) {
            if !self.is_held(job)? {
                return Ok(Some(job));
            }
            self.pending.walks.met_hold = true;
            self.look_past(job);
        }
        self.first_in(ROOT, *filter)
    }

    /// Hides it for the rest of the epoch, or until it changes.
    pub fn look_past(&mut self, job: JobKey) {
        self.pending.list_next(self.state, job);
        self.pending.skip(self.state, Member::Job(job));
    }

    /// The same, for a walk that has no use for a job over its quota either.
    pub fn pass_over(&mut self, job: JobKey) {
        match Obstacle::among_quotas(self.state, &self.state[job]) {
            Some(_) => self.pass_over_alike(job),
            None => self.look_past(job),
        }
    }

    /// The same for the job and the rest of its cohort.
    pub fn pass_over_alike(&mut self, key: JobKey) {
        let job = &self.state[key];
        if !job.is_broken()
            && let Some(obstacle) =
                Obstacle::among_quotas(self.state, job).or_else(|| self.lack_of_nodes(job))
        {
            self.pending.park(self.state, job, obstacle);
        }
        self.pending.skip(self.state, Member::Job(key));
    }

    /// If the job cannot go on without a class that has few nodes, and has just failed on them.
    fn lack_of_nodes(&mut self, job: &Job) -> Option<Obstacle> {
        let state = self.state;
        let sorted = self.nodes.get(state);
        // One that holds nodes has its try apart, so its class may not have failed.
        let has_no_room = |class: &EquivalenceClass| {
            let has_room = |&node: &NodeKey| class.grants.least_on_node.fits_in(&state[node].free);
            sorted.few_for(state, class).is_some_and(|few| !few.iter().any(has_room))
        };
        let has_failed = |class: &ClassKey| {
            !state[*class].labels.is_empty()
                && (self.pending.unschedulable.fits_nowhere(*class)
                    || job.has_reservation && has_no_room(&state[*class]))
        };
        let class = &state[job.asks.iter().map(|ask| ask.template.class).find(has_failed)?];
        // One pod set may open nodes to another.
        let is_needed = job.asks.len() == 1
            || job.gangs().all(|gang| {
                gang.iter().any(|it| it.class() == class.key)
                    && state.bearing_on(&gang) == Bearing::None
            });
        self.pending.gates.watchers.watch(
            state,
            class,
            &sorted.few_for(state, class).filter(|_| is_needed)?,
        );
        Some(Obstacle::Nodes(class.key))
    }

    /// Whether the policy holds back a waiting job, or a queue above it.
    pub fn is_held(&mut self, job: JobKey) -> Result<bool, Fault> {
        if !self.pending.needs.hold {
            return Ok(false);
        }
        self.rank_stale()?;
        for (member, owner) in self.pending.ranked_path(self.state, job).collect::<Vec<_>>() {
            self.rank_inside(owner)?;
            if self.pending.entry(member).is_held() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Ranks all with whom the job, or a queue above it, competes.
    pub fn rank_rivals_of(&mut self, job: JobKey) -> Result<(), Fault> {
        self.rank_wholly(self.owners_above(job))
    }

    pub fn rank_all(&mut self) -> Result<(), Fault> {
        self.rank_wholly(self.state.queues().keys().collect())
    }

    fn owners_above(&self, job: JobKey) -> Vec<QueueKey> {
        self.pending.ranked_path(self.state, job).map(|(_, owner)| owner).collect()
    }

    /// Cohorts and all.
    fn rank_wholly(&mut self, owners: Vec<QueueKey>) -> Result<(), Fault> {
        self.rank_stale()?;
        for &owner in &owners {
            self.pending.fold(self.state, owner);
            self.pending.unfold(self.state, owner);
        }
        self.rank_stale()?;
        owners.into_iter().try_for_each(|owner| self.rank_listed(owner))
    }

    /// Whether the policy puts one who waits below the queue, and is not held, ahead of whoever
    /// competes there for the job.
    pub fn is_behind_any_in(&mut self, queue: QueueKey, job: JobKey) -> Result<bool, Fault> {
        self.rank_stale()?;
        self.owners_above(job).into_iter().try_for_each(|owner| self.rank_inside(owner))?;
        let (state, pending) = (self.state, &*self.pending);
        // Under a flat policy the job alone is ranked, in the root's line.
        let path = || pending.ranked_path(state, job);
        let Some((side, owner)) = path().find(|it| it.1 == queue).or(path().next()) else {
            return Ok(false);
        };
        let place = |member| Rank::new(&pending.entry(member).rank().place(), Arrival::default());
        let is_rival = |member: Member| {
            let above =
                state.parent_of(member).into_iter().flat_map(|it| state.queues().path_from(it));
            !pending.entry(member).is_held() && above.map(|it| it.id.key).contains(&queue)
        };
        let first = pending.inside(owner).find(&|_, _| true, &mut |_, member| {
            Some(Member::at(member)).filter(|it| *it == side || is_rival(*it))
        });
        Ok(first.is_some_and(|first| place(first) < place(side)))
    }

    /// That of one who waits, as [`Self::suppose`] would give it.
    pub fn place_in_line(&mut self, member: Member) -> Result<Rank, Fault> {
        self.rank_stale()?;
        let owner = self.pending.owner_of(self.state, member);
        let Some(owner) = owner.filter(|&owner| self.has_choice_in(owner)) else {
            return Ok(self.suppose(&[Supposed::of(member)])?[0]);
        };
        self.rank_inside(owner)?;
        Ok(Rank::new(&self.pending.entry(member).rank().place(), Arrival::default()))
    }

    /// By the policy's places alone, with no tie broken by submission.
    pub fn suppose(&mut self, all: &[Supposed]) -> Result<Vec<Rank>, Fault> {
        let (state, needs, mut ranks) = (self.state, self.pending.needs, Vec::new());
        for some in all.chunks(MOST_IN_A_CALL) {
            let mut batch = std::mem::take(&mut self.pending.walks.batch);
            batch.clear();
            for it in some {
                batch.push(it.claimant(state, self.pending, needs), it.accounts(state, needs));
            }
            let members: Vec<Member> = some.iter().map(|it| it.member).collect();
            let answered = self.call(batch, &members);
            answered.map_err(|cause| Fault::of(Slot::Fairness, self.policy.manifest(), cause))?;
            let places = self.pending.walks.answer.iter();
            ranks.extend(places.map(|place| Rank::new(place, Arrival::default())));
        }
        Ok(ranks)
    }

    fn first_in(
        &mut self,
        owner: QueueKey,
        mut filter: PreFilter<'_>,
    ) -> Result<Option<JobKey>, Fault> {
        let (state, queue) = (self.state, &self.state[owner]);
        match filter.queues {
            QueueFilter::Headroom if !queue.max.is_empty() => {
                let mut headroom = Bounds::default();
                queue.quotas.iter().for_each(|&quota| state[quota].narrow_for_all(&mut headroom));
                filter.total = filter.total.min(headroom.lanes());
            }
            QueueFilter::Classes(of) => filter.classes &= of.get(&owner).unwrap_or(&0),
            QueueFilter::Only(is_open) if !is_open(owner) => return Ok(None),
            _ => {}
        }
        let inside = &self.pending.inside[owner];
        if inside.ranked_in != self.pending.round
            && inside.members.len() > 1
            && !filter.admits(&self.pending.wants_in(owner))
        {
            return Ok(None);
        }
        self.rank_inside(owner)?;
        self.pending.let_out(state, owner, &filter);
        let epoch = self.pending.unschedulable.epoch();
        while let Some(member) = self.pending.inside[owner].members.first(epoch, &mut |wants| {
            self.pending.walks.looks += 1;
            filter.admits(wants)
        }) {
            let member = Member::at(member);
            let found = match member {
                _ if self.pending.entry(member).is_held() => {
                    self.pending.walks.met_hold = true;
                    None
                }
                Member::Job(job) => Some(job),
                Member::Queue(queue) => self.first_in(queue, filter)?,
            };
            if found.is_some() {
                return Ok(found);
            }
            self.pending.skip(state, member);
        }
        Ok(None)
    }

    fn has_choice_in(&self, owner: QueueKey) -> bool {
        self.pending.inside(owner).len() > 1 || self.pending.needs.hold
    }

    fn rank_stale(&mut self) -> Result<(), Fault> {
        self.pending.walks.members.clear();
        while let Some(member) = self.pending.stale.pop() {
            let listing = self.pending.entry_mut(member).listing.as_mut();
            let is_due = listing.is_some_and(|it| std::mem::take(&mut it.is_stale));
            let owner = self.pending.owner_of(self.state, member).filter(|_| is_due);
            let Some(owner) = owner else { continue };
            if !self.has_choice_in(owner) {
                self.pending.inside[owner].ranked_in = 0;
            } else if self.pending.inside[owner].ranked_in == self.pending.round {
                if let Member::Job(job) = member {
                    self.pending.unpark(self.state, job);
                }
                self.pending.walks.members.push(member);
            }
        }
        self.ask_policy()?;
        for position in 0..self.pending.walks.members.len() {
            let member = self.pending.walks.members[position];
            let old = self.pending.entry(member).rank();
            let (rank, wants, item) = self.take_place(position);
            if let Some(owner) = self.pending.owner_of(self.state, member).filter(|_| rank != old) {
                self.pending.inside[owner].members.replace(&old, rank, wants, item);
            }
        }
        Ok(())
    }

    fn is_outdated(&self, owner: QueueKey) -> bool {
        self.pending.inside[owner].ranked_in != self.pending.round
            && self.has_choice_in(owner)
            && self.pending.inside(owner).len() > 0
    }

    fn rank_inside(&mut self, owner: QueueKey) -> Result<(), Fault> {
        self.pending.fold(self.state, owner);
        self.rank_listed(owner)
    }

    fn rank_listed(&mut self, owner: QueueKey) -> Result<(), Fault> {
        if !self.is_outdated(owner) {
            return Ok(());
        }
        self.pending.unpark_all(self.state, owner);
        let Pending { inside, walks, .. } = &mut *self.pending;
        walks.members.clear();
        inside[owner].members.for_each(|member| walks.members.push(Member::at(member)));
        self.ask_policy()?;
        let positions = 0..self.pending.walks.members.len();
        let mut ranked: Vec<_> = positions.map(|position| self.take_place(position)).collect();
        // They come in their old order, which a stable sort profits from.
        ranked.sort_by_key(|&(rank, ..)| rank);
        let inside = &mut self.pending.inside[owner];
        inside.members.rebuild(ranked);
        inside.ranked_in = self.pending.round;
        Ok(())
    }

    /// Records one answer, and returns the member's item for its pending queue.
    fn take_place(&mut self, position: usize) -> (Rank, Wants, u32) {
        let walks = &self.pending.walks;
        let (member, place) = (walks.members[position], walks.places[position]);
        let words = place.hold.then(|| walks.said.get(&member).cloned()).flatten();
        let entry = self.pending.entry_mut(member);
        let (presence, listing) =
            entry.presence.zip(entry.listing.as_mut()).expect("only those who wait are ranked");
        (listing.rank, listing.is_held, listing.words) =
            (Rank::new(&place, presence.arrival), place.hold, words);
        (listing.rank, listing.shown_wants(), member.position())
    }

    /// Turns `members` into checked `places`.
    fn ask_policy(&mut self) -> Result<(), Fault> {
        self.pending.walks.places.clear();
        self.pending.walks.said.clear();
        let count = self.pending.walks.members.len();
        let mut starts = (0..count).step_by(MOST_IN_A_CALL);
        let asked = starts.try_for_each(|at| self.ask_about(at..count.min(at + MOST_IN_A_CALL)));
        asked.map_err(|cause| {
            self.pending.round += 1;
            Fault::of(Slot::Fairness, self.policy.manifest(), cause)
        })
    }

    fn ask_about(&mut self, positions: Range<usize>) -> Result<(), String> {
        let (state, needs) = (self.state, self.pending.needs);
        let mut batch = std::mem::take(&mut self.pending.walks.batch);
        batch.clear();
        let members = std::mem::take(&mut self.pending.walks.members);
        for &member in &members[positions.clone()] {
            batch
                .push(claimant(state, self.pending, member, needs), accounts(state, member, needs));
        }
        let answered = self.call(batch, &members[positions.clone()]);
        self.pending.walks.members = members;
        answered?;
        let Walks { members, places, answer, batch, said, .. } = &mut self.pending.walks;
        if answer.iter().any(|place| place.hold) {
            let mut words = self.policy.take_words();
            let held =
                members[positions].iter().zip(&*answer).zip(batch.iter()).filter(|it| it.0.1.hold);
            said.extend(held.filter_map(|((&it, _), (of, _))| Some((it, words.remove(&of.id)?))));
        }
        places.append(answer);
        Ok(())
    }

    /// Leaves the checked places in `answer`.
    fn call(&mut self, batch: Claimants, members: &[Member]) -> Result<(), String> {
        let (state, needs, view) = (self.state, self.pending.needs, Arc::make_mut(self.view));
        view.forget_batch();
        for &member in members {
            if let Member::Job(job) = member {
                view.introduce(state[job].id.id(), state[job].subject.clone());
            }
        }
        let Walks { answer, batch: buffer, .. } = &mut self.pending.walks;
        answer.clear();
        let answered = self.policy.rank(self.view, &batch, answer);
        *buffer = batch;
        answered.map_err(|error| error.0)?;
        check_places(answer, members.len(), needs, |at| state.name_of(members[at]).to_string())
    }
}
