//! Preemption by rank. It asks the fairness policy about every victim, for every asker.

use std::collections::BTreeSet;
use std::rc::Rc;

use apportion_core::policy::{Claimant, Claimants, Place, Scope};
use apportion_core::{HOUR, Millis, NEVER, SECOND, amounts_per_unit, seconds};

use super::laws::Asker;
use super::limits::CapId;
use super::prospect::Plan;
use super::state::{Member, ROOT, Terms, Unit};
use super::vector::Vector;
use super::victims::Victim;
use super::{Outcome, Reference};

/// An asker's right under one queue.
pub struct Outranking {
    queue: usize,
    /// The tasks of each victim that may go, and whether it is a whole gang.
    pub exposed: BTreeSet<(Vec<usize>, bool)>,
}

/// The units that have asked in one search: the queue, the leaf, the caps, and what was asked for.
pub type Asked = Vec<(usize, usize, Vec<CapId>, Unit)>;

impl Reference {
    /// How long a task below the queue first runs, if its children preempt by rank.
    pub(super) fn tenure_of(&self, queue: usize) -> Option<Millis> {
        let setting = self.settings.by_rank.filter(|_| queue == ROOT);
        let own = setting.or(self.queues[queue].spec.preemption.by_rank);
        own.filter(|it| *it != NEVER).map(|it| it.max(SECOND))
    }

    /// Called if any job is due.
    pub(super) fn wake_for_ranks(&self, outcome: &mut Outcome) {
        let waiting = self.waiting();
        for queue in (0..self.queues.len()).filter(|&it| waiting.contains_key(&Member::Queue(it))) {
            let Some(tenure) = self.tenure_of(queue) else { continue };
            let pause = (tenure / 4).max(10 * SECOND).max(self.settings.refresh);
            for victim in self.victims_below(queue) {
                match self.exposed_from(&victim, tenure) {
                    at if at > self.now => outcome.wake_by(at),
                    _ if self.fairness.manifest().needs.follows_time() => {
                        outcome.wake_by(self.now + pause)
                    }
                    _ => {}
                }
            }
        }
    }

    /// Empty if nobody ranks behind it, or the like of it has asked.
    pub(super) fn askers_by_rank(
        &mut self,
        queue: usize,
        (job, unit): (usize, &Unit),
        asked: &mut Asked,
    ) -> Vec<Asker> {
        let (side, tenure) = (self.competitor(queue, job), self.tenure_of(queue).unwrap());
        let own = self.place_if(side, None, &[]);
        let mut behind = self.victims_below(queue);
        behind.retain(|it| self.exposed_from(it, tenure) <= self.now);
        behind.retain(|it| self.rivals_place(queue, &[it], 0) > own);
        let plain = |(terms, count): &(Terms, i64)| {
            let (may_evict, is_critical, pod_set) = Default::default();
            (Terms { estimate: None, may_evict, is_critical, pod_set, ..terms.clone() }, *count)
        };
        let caps = self.caps_of(job).into_iter().map(|it| it.id).collect();
        let ask = (queue, self.jobs[job].queue, caps, unit.iter().map(plain).collect());
        if behind.is_empty() || !self.has_place(job) || asked.contains(&ask) {
            return Vec::new();
        }
        asked.push(ask);
        let least = self.least_charge(unit);
        let then = self.place_if(side, Some(least), &[]);
        behind.retain(|it| {
            self.competitor(queue, it.job) != side && self.rivals_place(queue, &[it], 1) >= then
        });
        if behind.is_empty() {
            return Vec::new();
        }
        let exposed = behind.into_iter().map(|it| (it.tasks, it.is_gang)).collect();
        self.askers_within_limits(job, unit, Some(Rc::new(Outranking { queue, exposed })))
    }

    /// Whether the asker would then rank behind none of those that it takes from.
    pub(super) fn stays_ahead(&mut self, asker: &Asker, plan: &Plan) -> bool {
        let Some(queue) = asker.outranking.as_ref().map(|it| it.queue) else { return true };
        let gain =
            plan.claims.iter().fold(Vector::default(), |sum, it| sum.plus(&it.grant.charge, 1));
        let own = self.place_if(self.competitor(queue, asker.job), Some(gain), &[]);
        plan.victims.iter().all(|victim| {
            let rival = self.competitor(queue, victim.job);
            let lost = plan.victims.iter().filter(|it| self.competitor(queue, it.job) == rival);
            self.rivals_place(queue, &Vec::from_iter(lost), 1) >= own
        })
    }

    /// Whether a rival that waits ranks ahead, under any queue that preempts by rank.
    pub(super) fn is_outranked(&mut self, job: usize) -> bool {
        let is_exposed = self.settings.preemption && !self.jobs[job].is_broken();
        let path = self.path_from(self.jobs[job].queue);
        let queues = Vec::from_iter(path.filter(|&it| is_exposed && self.tenure_of(it).is_some()));
        queues.into_iter().any(|queue| {
            let waiting = self.waiting();
            let rivals = waiting.keys().filter_map(|member| match *member {
                Member::Job(other)
                    if self.path_from(self.jobs[other].queue).any(|it| it == queue) =>
                {
                    Some(self.competitor(queue, other))
                }
                _ => None,
            });
            let rivals = Vec::from_iter(BTreeSet::from_iter(rivals));
            let own = self.place_if(self.competitor(queue, job), None, &[]);
            let places = self.places_of(&rivals, &self.describe(rivals.iter().copied(), &waiting));
            places.iter().any(|it| !it.hold && (it.tier, it.key, it.tie) < own)
        })
    }

    pub(super) fn note_losses(&mut self, plan: &Plan) {
        for &task in plan.victims.iter().flat_map(|it| &it.tasks) {
            let since = self.tasks[task].seat().unwrap().since;
            let losses = &mut self.jobs[self.tasks[task].job].losses;
            if losses.iter().all(|at| *at <= since) {
                losses.push(self.now);
                if losses.len() > 1 {
                    self.count("tenures doubled again");
                }
            }
        }
    }

    pub(super) fn bequeath_losses(&mut self, job: usize) {
        let job = &self.jobs[job];
        if let (Ok(lineage), false) = (&job.lineage, job.losses.is_empty()) {
            self.bequests.insert((job.queue, lineage.clone()), (self.now, job.losses.clone()));
        }
    }

    pub(super) fn inherit_losses(&mut self, job: usize) {
        let job = &mut self.jobs[job];
        let left = job.lineage.clone().ok().and_then(|it| self.bequests.remove(&(job.queue, it)));
        job.losses = left.filter(|it| self.now - it.0 < HOUR).map_or(Vec::new(), |it| it.1);
    }

    /// Gangs that await room count too, though they cannot go.
    fn victims_below(&self, queue: usize) -> Vec<Victim> {
        let mut all = self.victims_in(&self.prospect(&Plan::default()), true);
        all.retain(|it| self.path_from(it.leaf).any(|above| above == queue));
        all
    }

    fn exposed_from(&self, victim: &Victim, tenure: Millis) -> Millis {
        let of_task = |&task: &usize| {
            let since = self.tasks[task].seat().unwrap().since;
            since
                + (tenure << self.jobs[victim.job].losses.iter().filter(|at| **at <= since).count())
        };
        victim.tasks.iter().map(of_task).max().unwrap()
    }

    /// The child of the queue that has the job, or under a flat policy the job itself.
    fn competitor(&self, queue: usize, job: usize) -> Member {
        let child = self.path_from(self.jobs[job].queue).take_while(|it| *it != queue).last();
        let child = child.filter(|_| self.fairness.manifest().scope == Scope::Tree);
        child.map_or(Member::Job(job), Member::Queue)
    }

    /// Of the victims' one rival, had it lost them so many times.
    fn rivals_place(&mut self, queue: usize, victims: &[&Victim], times: i64) -> (i64, f64, f64) {
        let gain = victims.iter().fold(Vector::default(), |sum, it| sum.plus(&it.charge, -times));
        self.place_if(self.competitor(queue, victims[0].job), Some(gain), victims)
    }

    /// With a `gain`, it holds that beyond what it will. The victims count as waiting.
    fn place_if(
        &mut self,
        member: Member,
        gain: Option<Vector>,
        victims: &[&Victim],
    ) -> (i64, f64, f64) {
        let waiting = self.waiting();
        let plain = self.describe([member].into_iter(), &waiting);
        let (claimant, accounts) = plain.iter().next().unwrap();
        let (books, mut accounts) = (self.books(member), accounts.to_vec());
        for (resource, account) in accounts.iter_mut().enumerate() {
            let Some(gain) = &gain else { break };
            let held = books.will_hold().get(resource) + gain.get(resource);
            let demand = books.allocated.get(resource) + books.pending.get(resource);
            let per_unit = amounts_per_unit(&self.resources[resource]) as f64;
            (account.allocated, account.pending) =
                (held as f64 / per_unit, (demand - held).max(0) as f64 / per_unit);
        }
        let waits = waiting.contains_key(&member);
        let claimant = if victims.is_empty() {
            *claimant
        } else {
            self.as_rival(member, (claimant, waits), victims)
        };
        let mut batch = Claimants::default();
        batch.push(claimant, accounts);
        let Place { tier, key, tie, .. } = self.places_of(&[member], &batch)[0];
        (tier, key, tie)
    }

    fn as_rival(
        &self,
        rival: Member,
        (plain, waits): (&Claimant, bool),
        victims: &[&Victim],
    ) -> Claimant {
        let is_its = |job: usize| match rival {
            Member::Job(own) => job == own,
            Member::Queue(top) => self.path_from(self.jobs[job].queue).any(|it| it == top),
        };
        let running = || self.tasks.iter().filter(|it| it.seat().is_some() && is_its(it.job));
        let lifted = |victim: &&Victim| {
            let Member::Queue(top) = rival else { return victim.priority };
            let path = self.path_from(victim.leaf).take_while(|it| *it != top).chain([top]);
            path.map(|it| &self.queues[it].spec).fold(victim.priority, |below, spec| {
                spec.priority_offset.saturating_add(if spec.priority_fence { 0 } else { below })
            })
        };
        let submissions = running().map(|it| seconds(self.jobs[it.job].submitted));
        let estimate = running().filter_map(|it| it.terms.estimate).max().map(seconds);
        Claimant {
            priority: victims
                .iter()
                .map(lifted)
                .chain(waits.then_some(plain.priority))
                .max()
                .unwrap(),
            submitted: submissions.chain(waits.then_some(plain.submitted)).fold(f64::MAX, f64::min),
            estimate: if waits {
                plain.estimate
            } else {
                estimate.filter(|_| matches!(rival, Member::Job(_)))
            },
            ..*plain
        }
    }
}
