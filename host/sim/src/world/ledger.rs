//! The jobs and tasks that have arrived, and the record of what has become of them.

use std::ops::Range;
use std::sync::Arc;

use apportion_core::{
    DEVICE, Error, JobId, Millis, Request, Scheduler, TaskId, WaitReason, is_device,
};

use crate::record::{Attempt, JobRecord, Outcome, Record};
use crate::replay::RecordedTask;
use crate::workload::{Job, Workload};

/// A task and its current attempt.
#[derive(Clone, Copy)]
pub(super) struct LiveTask {
    pub id: TaskId,
    pub attempt: usize,
    /// When it will give its room back, once that is known.
    pub ends: Millis,
    /// It was evicted, and will not have finished by then.
    pub is_cut_short: bool,
    /// How many layers of its image it waits for.
    pub lacking: u32,
    /// How often a recorded pod has been replaced.
    pub returns: u32,
    /// The work that it has kept of earlier attempts.
    pub done: Millis,
}

pub(super) struct LiveJob {
    /// `None` if no queue took it, and then it has no tasks.
    pub id: Option<JobId>,
    first_task: usize,
    /// Tasks that count towards its gang: they have finished, or run and are not evicted.
    pub begun: u32,
}

/// Jobs go by their position in the workload, and tasks by their order of arrival.
pub(super) struct Ledger {
    pub workload: Arc<Workload>,
    pub jobs: Vec<LiveJob>,
    /// Indices into `jobs`, by the scheduler's serial. Of several, it is the first.
    submitted: Vec<u32>,
    pub tasks: Vec<LiveTask>,
    /// Indices into `tasks` likewise. A recorded pod that is replaced has several.
    entered: Vec<u32>,
    /// How many tasks have finished or were rejected.
    pub settled_tasks: u64,
    pub record: Record,
}

impl Ledger {
    pub fn new(workload: Arc<Workload>) -> Self {
        // A vector that doubles would hold up to twice as much address space.
        let (jobs, tasks) = (workload.jobs.len(), workload.tasks() as usize);
        Self {
            jobs: Vec::with_capacity(jobs),
            submitted: Vec::with_capacity(jobs),
            tasks: Vec::with_capacity(tasks),
            entered: Vec::with_capacity(tasks),
            settled_tasks: 0,
            record: Record {
                jobs: Vec::with_capacity(jobs),
                attempts: Vec::with_capacity(tasks),
                placement_order: Vec::with_capacity(jobs),
                ..Record::default()
            },
            workload,
        }
    }

    /// The next to arrive.
    pub fn next_job(&self) -> Option<&Job> {
        self.workload.jobs.get(self.jobs.len())
    }

    /// Enters the next job, which the scheduler has taken. Returns its index.
    pub fn add_job(
        &mut self,
        id: JobId,
        tasks: Vec<TaskId>,
        obstacle: Option<WaitReason>,
    ) -> usize {
        let index = self.jobs.len();
        self.note_job(id, index);
        self.push_job(Some(id), None, obstacle);
        for (number, task) in (0..).zip(tasks) {
            let task = self.open(task, index as u32, number, self.workload.jobs[index].submitted);
            self.entered.push(self.tasks.len() as u32);
            self.tasks.push(task);
        }
        index
    }

    /// Enters the next job, which never reaches the scheduler.
    pub fn add_job_without_queue(&mut self, cause: Arc<str>) {
        let job = &self.workload.jobs[self.jobs.len()];
        self.record.attempts.extend((0..job.tasks).map(|task| Attempt {
            outcome: Outcome::Rejected,
            ..Attempt::waiting(self.jobs.len() as u32, task, job.submitted)
        }));
        self.settled_tasks += u64::from(job.tasks);
        self.push_job(None, Some(cause), None);
    }

    fn push_job(
        &mut self,
        id: Option<JobId>,
        no_queue: Option<Arc<str>>,
        obstacle: Option<WaitReason>,
    ) {
        self.record.jobs.push(JobRecord {
            first_placed: None,
            unfinished_tasks: self.workload.jobs[self.jobs.len()].tasks,
            rejected: id.is_none(),
            refusal: None,
            no_queue,
            obstacle: obstacle.map(Box::new),
        });
        self.jobs.push(LiveJob { id, first_task: self.tasks.len(), begun: 0 });
    }

    /// For a task that has just been placed.
    pub fn note_devices(&mut self, task: usize, scheduler: &Scheduler) {
        let LiveTask { id, attempt, .. } = self.tasks[task];
        let mut asked = self.request_of(task).resources.iter();
        if asked.any(|(name, amount)| amount % DEVICE > 0 && is_device(name))
            && let Some(assignment) = scheduler.assignment(id)
        {
            self.record.shared_devices.insert(attempt, assignment.shared_devices);
        }
    }

    /// Begins the task's next attempt.
    pub fn reopen(&mut self, task: usize, now: Millis) {
        let &Attempt { job, task: number, .. } = self.attempt(task);
        let LiveTask { id, done, .. } = self.tasks[task];
        self.tasks[task] = LiveTask { done, ..self.open(id, job, number, now) };
    }

    /// The same, as a new task of the scheduler.
    pub fn reenter(&mut self, task: usize, job: JobId, id: TaskId, now: Millis) {
        let (returns, index) = (self.tasks[task].returns, self.attempt(task).job);
        self.reopen(task, now);
        self.tasks[task].returns = returns + 1;
        self.rename(task, id);
        self.jobs[index as usize].id = Some(job);
        self.note_job(job, index as usize);
    }

    /// The scheduler has a new task in its place.
    pub fn rename(&mut self, task: usize, id: TaskId) {
        self.tasks[task].id = id;
        self.entered.push(task as u32);
    }

    fn note_job(&mut self, id: JobId, index: usize) {
        if id.serial() as usize == self.submitted.len() {
            self.submitted.push(index as u32);
        }
    }

    fn open(&mut self, id: TaskId, job: u32, task: u32, submitted: Millis) -> LiveTask {
        let attempt = self.record.attempts.len();
        self.record.attempts.push(Attempt::waiting(job, task, submitted));
        LiveTask {
            id,
            attempt,
            ends: Millis::MAX,
            is_cut_short: false,
            lacking: 0,
            returns: 0,
            done: 0,
        }
    }

    /// `cut_off` is when the run was stopped, if it did not come to its own end.
    pub fn into_record(mut self, scheduler: &Scheduler, cut_off: Option<Millis>) -> Record {
        for (record, job) in self.record.jobs.iter_mut().zip(&self.jobs) {
            // In a replay, the scheduler's job may have outlived it.
            let id = job.id.filter(|_| record.unfinished_tasks > 0);
            if let Some(Ok(obstacle)) = id.map(|id| scheduler.why_waiting(id)) {
                record.obstacle = obstacle.map(Box::new);
            }
        }
        if self.settled_tasks < self.workload.tasks() {
            self.record.end = cut_off.unwrap_or(self.record.end);
            self.record.given_up = cut_off.is_none().then(|| self.now(scheduler));
        }
        self.record
    }

    /// The scheduler's time, counted from the workload's start.
    pub fn now(&self, scheduler: &Scheduler) -> Millis {
        scheduler.now() - self.workload.start
    }

    pub fn index_of(&self, job: JobId) -> usize {
        self.submitted[job.serial() as usize] as usize
    }

    pub fn position_of(&self, task: TaskId) -> usize {
        self.entered[task.serial() as usize] as usize
    }

    pub fn id_of(&self, job: usize) -> Result<JobId, Error> {
        self.jobs[job].id.ok_or(Error::NoSuchJob)
    }

    pub fn tasks_of(&self, job: usize) -> Range<usize> {
        let first = self.jobs[job].first_task;
        first..first + self.workload.jobs[job].tasks as usize
    }

    pub fn task_of(&self, attempt: usize) -> usize {
        let Attempt { job, task, .. } = self.record.attempts[attempt];
        self.jobs[job as usize].first_task + task as usize
    }

    pub fn attempt(&self, task: usize) -> &Attempt {
        &self.record.attempts[self.tasks[task].attempt]
    }

    pub fn attempt_mut(&mut self, task: usize) -> &mut Attempt {
        &mut self.record.attempts[self.tasks[task].attempt]
    }

    pub fn request_of(&self, task: usize) -> &Request {
        let &Attempt { job, task, .. } = self.attempt(task);
        self.workload.jobs[job as usize].request_of(task)
    }

    pub fn recorded(&self, task: usize) -> Option<&RecordedTask> {
        let &Attempt { job, task, .. } = self.attempt(task);
        self.workload.jobs[job as usize].recorded_task(task)
    }

    /// Its run time with all the vcores that it asks for.
    pub fn work_of(&self, task: usize) -> Millis {
        let job = &self.workload.jobs[self.attempt(task).job as usize];
        self.recorded(task).map_or(job.duration, |recorded| recorded.work)
    }

    /// Whether it only holds room for a recorded pod that has yet to come.
    pub fn is_vacant(&self, task: usize, now: Millis) -> bool {
        let held = self.recorded(task).zip(self.attempt(task).placement);
        held.is_some_and(|(it, placed)| now - placed.at < it.vacant_for(self.tasks[task].returns))
    }

    pub fn waits(&self, task: usize) -> bool {
        let attempt = self.attempt(task);
        attempt.placement.is_none() && attempt.outcome == Outcome::Unfinished
    }

    /// Whether its tasks run and fail as one. Recorded pods each have a fate of their own.
    pub fn is_gang(&self, job: usize) -> bool {
        let job = &self.workload.jobs[job];
        job.gang > 1 && job.recorded.is_none()
    }
}
