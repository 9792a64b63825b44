//! Keeps the lines in rank order, asking the fairness policy as little as it can.
//!
//! A claimant whose numbers change is marked stale, and all stale ones share the next call. A
//! refresh outdates whole lines, each of which is ranked again only if a search enters it. A line
//! of one needs no ranks at all, unless the policy may hold.

use std::ops::Range;
use std::sync::Arc;

use super::{Scheduler, fault};
use crate::Millis;
use crate::ids::Index;
use crate::line::{Gate, Line, Member, Presence, QueueGate, Rank, Waiters, Wants};
use crate::policy::{
    Claimants, Fairness, Fault, Manifest, Needs, Place, Scope, Slot, check_places,
};
use crate::queues::ROOT;
use crate::tree::Summary;

/// Keeps what a long line looks like to the policy small enough for the processor's cache.
const MOST_IN_A_CALL: usize = 2048;

pub(super) struct Ranking {
    pub policy: Box<dyn Fairness>,
    pub needs: Needs,
    scope: Scope,
    epoch: u64,
    stale: Vec<Member>,
    /// Those to rank, and their places.
    members: Vec<Member>,
    places: Vec<Place>,
    /// Buffers for one call.
    batch: Claimants,
    answer: Vec<Place>,
}

impl Ranking {
    pub fn new(policy: Box<dyn Fairness>) -> Self {
        let Manifest { needs, scope, .. } = *policy.manifest();
        Self {
            policy,
            needs,
            scope,
            epoch: 1,
            stale: Vec::new(),
            members: Vec::new(),
            places: Vec::new(),
            batch: Claimants::default(),
            answer: Vec::new(),
        }
    }

    /// Makes every rank useless at once.
    pub fn outdate(&mut self) {
        self.epoch += 1;
    }

    fn has_choice_in(&self, line: &Line) -> bool {
        line.members.len() > 1 || self.needs.hold
    }
}

impl Scheduler {
    /// Returns the policy that it replaces. History is the host's, so the new one finds it whole.
    pub fn set_fairness(&mut self, policy: Box<dyn Fairness>) -> Box<dyn Fairness> {
        let old = std::mem::replace(&mut self.ranking, Ranking::new(policy));
        self.rebuild_lines();
        self.sharing.refresh_soon();
        old.policy
    }

    /// Lines up everything that waits anew, with no ranks.
    pub(super) fn rebuild_lines(&mut self) {
        self.ranking.stale.clear();
        for member in self.members() {
            let standing = self.standing_mut(member);
            (standing.presence, standing.wants) = (None, None);
            (standing.is_stale, standing.is_held) = (false, false);
        }
        for queue in self.queues.indices() {
            self.queues[queue].line = Line::default();
            self.queues[queue].waiters = Waiters::default();
            self.queues[queue].demand_changed = true;
        }
        for job in self.jobs.indices() {
            self.sync_job(job);
        }
    }

    /// Must follow every change to what a job waits for.
    pub(super) fn sync_job(&mut self, index: Index) {
        let due = self.set_alarm(index);
        let job = &self.jobs[index];
        job.asks.iter().for_each(|ask| self.shapes.note_waiter(ask.terms.shape, index));
        let waits = job.waits();
        let presence = waits
            .then(|| Presence { priority: job.asks[0].terms.priority, arrival: job.arrival() });
        let wants = waits.then(|| {
            job.asks.iter().fold(Wants::EMPTY, |wants, ask| {
                let shape = &self.shapes[ask.terms.shape];
                wants.merge(&Wants {
                    // One figure serves against both nodes' room and queues' headroom.
                    least: shape.least.min(shape.grants.least_charge.lanes()),
                    shapes: self.shapes.mask_of(ask.terms.shape),
                    shortest_estimate: ask.terms.estimate.unwrap_or(Millis::MAX),
                    due,
                })
            })
        });
        if job.reserved.as_ref().is_some_and(|reserved| !job.units().any(|unit| unit == *reserved))
        {
            self.drop_reservations(|reservation| reservation.job == index);
        }
        self.update_presence(Member::Job(index), presence);
        self.update_wants(Member::Job(index), wants);
    }

    fn update_presence(&mut self, mut member: Member, mut presence: Option<Presence>) {
        loop {
            let old = std::mem::replace(&mut self.standing_mut(member).presence, presence);
            let Some(parent) = self.parent_of(member).filter(|_| old != presence) else { return };
            self.mark_stale(member);
            self.queues[parent].waiters.replace(old, presence);
            (member, presence) = (Member::Queue(parent), self.queues[parent].presence());
        }
    }

    fn update_wants(&mut self, mut member: Member, mut wants: Option<Wants>) {
        while let Some(owner) = self.line_of(member) {
            let standing = self.standing_mut(member);
            let old = std::mem::replace(&mut standing.wants, wants);
            if old == wants {
                return;
            }
            if let (None, Some(presence)) = (old, standing.presence) {
                standing.rank = Rank::new(&Place::default(), presence.arrival);
            }
            let rank = standing.rank;
            let members = &mut self.queues[owner].line.members;
            if old.is_some() {
                members.remove(&rank);
            }
            if let Some(wants) = wants {
                members.insert(rank, wants, member.into());
            }
            wants = (members.len() > 0).then(|| members.summary());
            if old.is_none() {
                self.mark_stale(member);
            }
            member = Member::Queue(owner);
        }
    }

    /// The queue that keeps the line in which a claimant competes.
    fn line_of(&self, member: Member) -> Option<Index> {
        match (self.ranking.scope, member) {
            (Scope::Tree, _) => self.parent_of(member),
            (Scope::Flat, Member::Job(_)) => Some(ROOT),
            (Scope::Flat, Member::Queue(_)) => None,
        }
    }

    /// The job and the queues above it, as far as they are ranked, each with its line.
    pub(super) fn ranked_path(&self, job: Index) -> impl Iterator<Item = (Member, Index)> {
        let in_line = |member| Some((member, self.line_of(member)?));
        std::iter::successors(in_line(Member::Job(job)), move |&(_, owner)| {
            in_line(Member::Queue(owner))
        })
    }

    pub(super) fn mark_stale(&mut self, member: Member) {
        let standing = self.standing_mut(member);
        if standing.wants.is_some() && !standing.is_stale {
            standing.is_stale = true;
            self.ranking.stale.push(member);
        }
    }

    /// The best job that the gate admits and that this sweep has not passed over.
    pub(super) fn next_job(&mut self, gate: &Gate) -> Result<Option<Index>, Fault> {
        self.rank_stale()?;
        self.first_in(ROOT, *gate)
    }

    pub(super) fn pass_over(&mut self, member: Member) {
        if let Some(owner) = self.line_of(member) {
            let rank = self.standing(member).rank;
            self.queues[owner].line.members.skip(&rank, self.pass.sweep);
        }
    }

    /// Whether the policy holds back a waiting job, or a queue above it.
    pub(super) fn is_held(&mut self, job: Index) -> Result<bool, Fault> {
        if !self.ranking.needs.hold {
            return Ok(false);
        }
        self.rank_stale()?;
        for (member, owner) in self.ranked_path(job).collect::<Vec<_>>() {
            self.rank_line(owner)?;
            if self.standing(member).is_held {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn first_in(&mut self, owner: Index, mut gate: Gate) -> Result<Option<Index>, Fault> {
        let queue = &self.queues[owner];
        match gate.queues {
            QueueGate::Headroom if !queue.max.is_empty() => {
                gate.room = gate.room.min(self.queues.headroom(owner).lanes());
            }
            QueueGate::HopefulShapes => gate.shapes &= queue.hopeful_shapes,
            _ => {}
        }
        if queue.line.ranked_in != self.ranking.epoch
            && queue.line.members.len() > 1
            && !gate.admits(&queue.line.members.summary())
        {
            return Ok(None);
        }
        self.rank_line(owner)?;
        while let Some(member) =
            self.queues[owner].line.members.first(self.pass.sweep, &mut |wants| {
                self.pass.looks += 1;
                gate.admits(wants)
            })
        {
            let member = Member::from(member);
            let found = match member {
                _ if self.standing(member).is_held => {
                    self.pass.outlook.policy_holds = true;
                    None
                }
                Member::Job(job) => Some(job),
                Member::Queue(queue) => self.first_in(queue, gate)?,
            };
            if found.is_some() {
                return Ok(found);
            }
            self.pass_over(member);
        }
        Ok(None)
    }

    pub(super) fn rank_stale(&mut self) -> Result<(), Fault> {
        self.ranking.members.clear();
        while let Some(member) = self.ranking.stale.pop() {
            // The job may be gone by now, and its index even given to another.
            if matches!(member, Member::Job(job) if self.jobs.get(job).is_none()) {
                continue;
            }
            let standing = self.standing_mut(member);
            let is_due = std::mem::take(&mut standing.is_stale) && standing.wants.is_some();
            let Some(owner) = self.line_of(member).filter(|_| is_due) else { continue };
            let line = &mut self.queues[owner].line;
            if !self.ranking.has_choice_in(line) {
                line.ranked_in = 0;
            } else if line.ranked_in == self.ranking.epoch {
                self.ranking.members.push(member);
            }
        }
        if self.ranking.members.is_empty() {
            return Ok(());
        }
        self.ask_policy()?;
        for position in 0..self.ranking.members.len() {
            let member = self.ranking.members[position];
            let old = self.standing(member).rank;
            let (rank, wants, item) = self.take_place(position);
            if let Some(owner) = self.line_of(member).filter(|_| rank != old) {
                self.queues[owner].line.members.replace(&old, rank, wants, item);
            }
        }
        Ok(())
    }

    pub(super) fn rank_line(&mut self, owner: Index) -> Result<(), Fault> {
        let line = &self.queues[owner].line;
        if line.ranked_in == self.ranking.epoch
            || !self.ranking.has_choice_in(line)
            || line.members.len() == 0
        {
            return Ok(());
        }
        self.ranking.members.clear();
        line.members.for_each(|member| self.ranking.members.push(member.into()));
        self.ask_policy()?;
        let mut ranked: Vec<_> =
            (0..self.ranking.members.len()).map(|position| self.take_place(position)).collect();
        // They come in their old order, which a stable sort profits from.
        ranked.sort_by_key(|&(rank, ..)| rank);
        let line = &mut self.queues[owner].line;
        line.members.rebuild(ranked);
        line.ranked_in = self.ranking.epoch;
        Ok(())
    }

    /// Records one answer of the last call, and returns the member's entry for its line.
    fn take_place(&mut self, position: usize) -> (Rank, Wants, u32) {
        let (member, place) = (self.ranking.members[position], self.ranking.places[position]);
        let standing = self.standing_mut(member);
        let (presence, wants) =
            standing.presence.zip(standing.wants).expect("only those who wait are in line");
        (standing.rank, standing.is_held) = (Rank::new(&place, presence.arrival), place.hold);
        (standing.rank, wants, member.into())
    }

    /// Turns `members` into checked `places`.
    fn ask_policy(&mut self) -> Result<(), Fault> {
        self.ranking.places.clear();
        let count = self.ranking.members.len();
        let mut starts = (0..count).step_by(MOST_IN_A_CALL);
        let asked = starts.try_for_each(|at| self.ask_about(at..count.min(at + MOST_IN_A_CALL)));
        asked.map_err(|cause| {
            self.ranking.outdate();
            fault(Slot::Fairness, self.ranking.policy.manifest(), cause)
        })
    }

    fn ask_about(&mut self, positions: Range<usize>) -> Result<(), String> {
        let mut batch = std::mem::take(&mut self.ranking.batch);
        batch.clear();
        let (members, needs) = (&self.ranking.members[positions], self.ranking.needs);
        for &member in members {
            batch.push(self.claimant(member, needs), self.accounts(member, needs));
        }
        let view = Arc::make_mut(&mut self.view);
        view.forget_batch();
        for member in members {
            if let &Member::Job(job) = member {
                view.introduce(self.jobs[job].id.id(), self.jobs[job].subject.clone());
            }
        }
        self.ranking.answer.clear();
        let answered = self.ranking.policy.rank(&self.view, &batch, &mut self.ranking.answer);
        self.ranking.batch = batch;
        answered.map_err(|error| error.0)?;
        let name = |at: usize| self.name_of(members[at]).to_string();
        check_places(&self.ranking.answer, members.len(), needs, name)?;
        self.ranking.places.append(&mut self.ranking.answer);
        Ok(())
    }
}
