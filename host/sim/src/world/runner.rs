//! The life of an attempt: it waits, is placed, loads its image, runs and ends.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use apportion_core::{Amount, Error, Millis, Request, Scheduler, VCORE};

use super::agenda::{Agenda, Due};
use super::checkpoints;
use super::exits::{self, Leavers};
use super::families::Families;
use super::images::Images;
use super::ledger::Ledger;
use crate::record::{Attempt, Outcome, Placed};

pub(super) struct Runner {
    pub ledger: Ledger,
    pub images: Images,
    pub families: Families,
    pub agenda: Agenda,
    pub leavers: Leavers,
    /// The attempts that have begun to run, if anyone collects them.
    pub started: Option<Vec<Attempt>>,
    /// When attempts will end. One that ends at another time leaves its entry behind.
    ends: BinaryHeap<Reverse<(Millis, usize)>>,
    /// For each gang, the tasks that have their image and wait for the others.
    gathering: BTreeMap<usize, Vec<usize>>,
}

impl Runner {
    pub fn new(ledger: Ledger) -> Self {
        Self {
            images: Images::new(&ledger.workload.nodes),
            ledger,
            families: Families::default(),
            agenda: Agenda::default(),
            leavers: Leavers::default(),
            started: None,
            ends: BinaryHeap::new(),
            gathering: BTreeMap::new(),
        }
    }

    pub fn place(&mut self, task: usize, placed: Placed) {
        let (Placed { node, at: now, .. }, job) = (placed, self.ledger.attempt(task).job as usize);
        self.ledger.attempt_mut(task).placement = Some(placed);
        if self.ledger.record.jobs[job].first_placed.is_none() {
            self.ledger.record.jobs[job].first_placed = Some(now);
            self.ledger.record.placement_order.push(job as u32);
        }
        let (image, attempt) =
            (&self.ledger.request_of(task).image, self.ledger.tasks[task].attempt);
        self.ledger.tasks[task].lacking = self.images.acquire(node as usize, image, attempt, now);
        if self.ledger.tasks[task].lacking == 0 {
            self.start_when_gathered(task, now);
        }
    }

    pub fn finish_loads(&mut self, now: Millis) {
        for attempt in self.images.finish_loads(now) {
            let waiter = &self.ledger.record.attempts[attempt];
            if waiter.holds_room() && waiter.eviction.is_none() {
                let task = self.ledger.task_of(attempt);
                self.ledger.tasks[task].lacking -= 1;
                if self.ledger.tasks[task].lacking == 0 {
                    self.start_when_gathered(task, now);
                }
            }
        }
    }

    /// The task has its image. A gang runs only once enough of its tasks have theirs.
    fn start_when_gathered(&mut self, task: usize, now: Millis) {
        let job = self.ledger.attempt(task).job as usize;
        if !self.ledger.is_gang(job) {
            return self.start(task, now);
        }
        self.gathering.entry(job).or_default().push(task);
        self.start_gang(job, now);
    }

    fn start_gang(&mut self, job: usize, now: Millis) {
        let Some(ready) = self.gathering.get(&job) else { return };
        if ready.len() as u32 + self.ledger.jobs[job].begun >= self.ledger.workload.jobs[job].gang {
            for task in self.gathering.remove(&job).unwrap_or_default() {
                self.start(task, now);
            }
        }
    }

    fn start(&mut self, task: usize, now: Millis) {
        let &Attempt { job, task: number, placement: Some(placed), .. } = self.ledger.attempt(task)
        else {
            return;
        };
        self.ledger.attempt_mut(task).started = Some(now);
        if let Some(started) = &mut self.started {
            started.push(*self.ledger.attempt(task));
        }
        self.ledger.jobs[job as usize].begun += 1;
        let (live, job) = (self.ledger.tasks[task], &self.ledger.workload.jobs[job as usize]);
        let work = self.ledger.work_of(task);
        let left = (work - live.done).max(work.min(1)) as f64 * self.slowness(task, &placed);
        let run_time =
            (left.round() as Millis).saturating_add(checkpoints::resume_time(&self.ledger, task));
        let Some(recorded) = job.recorded_task(number) else {
            return self.end_at(task, now.saturating_add(run_time));
        };
        let came =
            now.checked_add(recorded.vacant_for(live.returns)).filter(|at| *at < Millis::MAX);
        let end = came.unwrap_or(now).saturating_add(run_time);
        if let Some(came) = came {
            if came > now {
                self.agenda.add(came, Due::TakeOver { attempt: live.attempt });
            }
            self.agenda.add_amendments(came, live.attempt, &recorded.while_running);
        }
        self.end_at(task, end.max(job.submitted + recorded.stays_until));
    }

    /// A task does a fixed amount of work, at the pace of the vcores that it receives.
    pub fn slowness(&self, task: usize, placed: &Placed) -> f64 {
        let request = self.ledger.request_of(task);
        let speed = self.ledger.workload.nodes[placed.node as usize].spec.speed;
        let asked = request.resources.get(VCORE).filter(|&&asked| asked > 0);
        asked.map_or(1.0, |&asked| asked as f64 / (busy_cores(request, placed) as f64 * speed))
    }

    pub fn end_at(&mut self, task: usize, at: Millis) {
        self.ledger.tasks[task].ends = at;
        self.ends.push(Reverse((at, self.ledger.tasks[task].attempt)));
    }

    /// The time and the task.
    pub fn next_end(&mut self) -> Option<(Millis, usize)> {
        loop {
            let &Reverse((at, attempt)) = self.ends.peek()?;
            let task = self.ledger.task_of(attempt);
            let live = &self.ledger.tasks[task];
            if self.ledger.record.attempts[attempt].holds_room()
                && (live.attempt, live.ends) == (attempt, at)
            {
                return Some((at, task));
            }
            self.ends.pop();
        }
    }

    pub fn end_attempts(&mut self, scheduler: &mut Scheduler) -> Result<(), Error> {
        let now = self.ledger.now(scheduler);
        while let Some((_, task)) = self.next_end().filter(|&(at, _)| at <= now) {
            if self.ledger.tasks[task].is_cut_short {
                self.start_over(task, Outcome::Preempted, scheduler)?;
            } else {
                self.finish(task, scheduler)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, task: usize, scheduler: &mut Scheduler) -> Result<(), Error> {
        let (job, now) = (self.ledger.attempt(task).job as usize, self.ledger.now(scheduler));
        self.close(task, Outcome::Finished, now);
        scheduler.finish(self.ledger.tasks[task].id)?;
        if self.ledger.attempt(task).eviction.is_some() {
            self.ledger.jobs[job].begun += 1;
            self.start_gang(job, now);
        }
        self.ledger.record.jobs[job].unfinished_tasks -= 1;
        if self.ledger.recorded(task).is_some() {
            self.families.leave(self.ledger.id_of(job)?, task, scheduler)?;
        } else if self.ledger.record.jobs[job].unfinished_tasks == 0 {
            scheduler.remove_job(self.ledger.id_of(job)?)?;
        }
        Ok(())
    }

    pub fn start_over(
        &mut self,
        task: usize,
        outcome: Outcome,
        scheduler: &mut Scheduler,
    ) -> Result<(), Error> {
        let (id, now) = (self.ledger.tasks[task].id, self.ledger.now(scheduler));
        if self.ledger.attempt(task).eviction.is_none() {
            self.leave_gang(task);
        }
        if self.ledger.recorded(task).is_some() {
            return exits::withdraw(self, task, outcome, scheduler);
        }
        checkpoints::keep_work(self, task, now);
        self.close(task, outcome, now);
        self.ledger.reopen(task, now);
        scheduler.requeue(id)
    }

    /// Whether the gang keeps its minimum without so many tasks.
    pub fn can_spare(&self, job: usize, tasks: usize) -> bool {
        let left = self.ledger.jobs[job].begun.saturating_sub(tasks as u32);
        left >= self.ledger.workload.jobs[job].gang
    }

    pub fn leave_gang(&mut self, task: usize) {
        let &Attempt { job, started, .. } = self.ledger.attempt(task);
        self.ledger.jobs[job as usize].begun -= u32::from(started.is_some());
        self.gathering.entry(job as usize).and_modify(|ready| ready.retain(|&other| other != task));
    }

    pub fn close(&mut self, task: usize, outcome: Outcome, now: Millis) {
        self.ledger.settled_tasks +=
            u64::from(matches!(outcome, Outcome::Finished | Outcome::Rejected));
        self.close_attempt(self.ledger.tasks[task].attempt, outcome, now);
    }

    pub fn close_attempt(&mut self, attempt: usize, outcome: Outcome, now: Millis) {
        let task = self.ledger.task_of(attempt);
        let attempt = &mut self.ledger.record.attempts[attempt];
        attempt.outcome = outcome;
        if let Some(placed) = attempt.placement {
            (attempt.ended, self.ledger.record.end) = (Some(now), now);
            let image = &self.ledger.request_of(task).image;
            self.images.release(placed.node as usize, image, now);
        }
    }
}

/// How many of the cores set aside for a task its threads can keep busy.
pub(crate) fn busy_cores(request: &Request, placed: &Placed) -> Amount {
    request.threads.map_or(placed.cores, |threads| placed.cores.min(Amount::from(threads) * 1000))
}
