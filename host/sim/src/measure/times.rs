//! How long jobs took and their tasks waited, for the summary and the measures alike.

use std::collections::BTreeMap;
use std::sync::Arc;

use apportion_core::{Millis, Request, SECOND};

use super::ratio;
use crate::record::Record;
use crate::workload::{Job, Workload};

/// Keeps very short jobs from swamping ratios to their run time.
pub(crate) const SHORTEST_RUN: Millis = 10 * SECOND;

/// A job that had not started or ended when the run did counts as if it had then, and one that was
/// given up as if it had started then. Leaving it out would flatter a rule that starves it.
pub(crate) struct Times {
    /// One for each job that was submitted.
    pub jobs: Vec<JobTimes>,
    task_waits: Vec<Millis>,
}

pub(crate) struct JobTimes {
    /// From submission to its end; 0 if it was rejected.
    pub completion: Millis,
    duration: Millis,
    width: f64,
    first_task: usize,
}

impl Times {
    pub fn of(workload: &Workload, record: &Record) -> Self {
        let (capacity, mut tasks) = (workload.capacity(), 0);
        let jobs = workload.jobs.iter().zip(&record.jobs).map(|(job, outcome)| {
            let is_unfinished = !outcome.rejected && outcome.unfinished_tasks > 0;
            let to_run = record.given_up.map_or(0, |_| job.duration);
            let until_the_end = (record.horizon() - job.submitted).max(0) + to_run;
            let first_task = tasks;
            tasks += job.tasks as usize;
            JobTimes {
                completion: if is_unfinished { until_the_end } else { 0 },
                duration: job.duration,
                width: width(job, &capacity),
                first_task,
            }
        });
        let mut jobs: Vec<JobTimes> = jobs.collect();
        for (job, left) in departures(workload, record) {
            jobs[job].completion = left - workload.jobs[job].submitted + jobs[job].duration;
        }
        let mut task_waits = vec![0; tasks];
        for attempt in record.attempts.iter().filter(|it| !record.jobs[it.job as usize].rejected) {
            let times = &mut jobs[attempt.job as usize];
            let submitted = workload.jobs[attempt.job as usize].submitted;
            times.completion = times.completion.max(attempt.ended.unwrap_or(0) - submitted);
            let placed =
                attempt.placement.map(|it| it.at).or(attempt.ended).unwrap_or(record.horizon());
            task_waits[times.first_task + attempt.task as usize] +=
                (placed - attempt.submitted).max(0);
        }
        Self { jobs, task_waits }
    }

    /// For each of the job's tasks, over all its attempts.
    pub fn task_waits(&self, job: usize) -> &[Millis] {
        let end = self.jobs.get(job + 1).map_or(self.task_waits.len(), |next| next.first_task);
        &self.task_waits[self.jobs[job].first_task..end]
    }
}

impl JobTimes {
    pub fn slowdown(&self) -> f64 {
        self.over_private_run(1.0).max(1.0)
    }

    /// Its completion time over that with one of so many parts of the cluster to itself.
    pub fn over_private_run(&self, parts: f64) -> f64 {
        let alone = self.duration as f64 * (self.width * parts).max(1.0);
        self.completion as f64 / alone.max(SHORTEST_RUN as f64)
    }
}

/// The recorded jobs that left unfinished, and when. Each counts as if it had begun to run then.
pub(super) fn departures(workload: &Workload, record: &Record) -> BTreeMap<usize, Millis> {
    let mut ends: BTreeMap<usize, Option<Millis>> = BTreeMap::new();
    for attempt in record.attempts.iter().filter(|_| workload.replay.is_some()) {
        let outcome = &record.jobs[attempt.job as usize];
        if !outcome.rejected && outcome.unfinished_tasks > 0 {
            let end = ends.entry(attempt.job as usize).or_insert(attempt.ended);
            *end = end.zip(attempt.ended).map(|(end, other)| end.max(other));
        }
    }
    ends.into_iter().filter_map(|(job, end)| Some((job, end?))).collect()
}

/// The fraction of the cluster that all its tasks ask for, in the resource where that is largest.
fn width(job: &Job, capacity: &BTreeMap<&str, f64>) -> f64 {
    let named = |(request, _): (&Arc<Request>, u32)| {
        let fraction = |resource: &String| {
            ratio(job.asks_for(resource), capacity.get(&**resource).copied().unwrap_or(0.0), 0.0)
        };
        request.resources.keys().map(fraction).fold(0.0, f64::max)
    };
    job.requests().map(named).fold(0.0, f64::max)
}
