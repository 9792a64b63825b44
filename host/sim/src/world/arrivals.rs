//! Jobs that arrive, and those that are turned away.

use std::sync::Arc;

use apportion_core::{
    Error, Estimates, JobId, JobSpec, Millis, NodeId, PodSetSpec, Rejection, Scheduler, TaskId,
    TaskSpec,
};

use super::live::Live;
use super::pods;
use super::runner::Runner;
use crate::record::{NO_QUEUE_KIND, Outcome};
use crate::workload::Job;

/// Submits the jobs whose time has come, and rejects those that could never start.
pub(super) fn submit_due(
    runner: &mut Runner,
    mut live: Option<&mut Live>,
    nodes: &[NodeId],
    scheduler: &mut Scheduler,
) -> Result<(), Error> {
    let now = runner.ledger.now(scheduler);
    while let Some(job) = runner.ledger.next_job().filter(|job| job.submitted <= now) {
        let queue = match &mut live {
            Some(live) => live.queue_for(job, scheduler),
            None => job.leaf(),
        };
        let submitted = runner.ledger.workload.start + job.submitted;

        let spec = queue.map(|queue| JobSpec { queue, submitted, ..job.spec() });
        let submit = |spec| match &job.recorded {
            Some(recorded) => pods::open_family(&mut runner.families, recorded, spec, scheduler),
            None => scheduler.submit(spec),
        };
        let taken = match spec.map(submit) {
            Ok(Err(error)) if live.is_some() => Err(error.to_string().into()),
            Ok(id) => Ok(id?),
            Err(cause) => Err(cause),
        };
        let id = match taken {
            Ok(id) => id,
            Err(cause) => {
                live.iter_mut().for_each(|live| live.note_refusal(job, NO_QUEUE_KIND, &cause));
                runner.ledger.add_job_without_queue(cause);
                continue;
            }
        };
        if job.recorded.is_some() {
            live.iter_mut().for_each(|live| live.news.has_admitted = true);
            pods::submit(runner, id, nodes, scheduler)?;
            continue;
        }
        let tasks = add_tasks(job, id, scheduler)?;
        let obstacle = scheduler.why_impossible(id)?;
        let is_impossible = obstacle.is_some();
        match (&mut live, &obstacle) {
            (Some(live), Some(obstacle)) => live.note_refusal(job, obstacle.kind(), obstacle),
            (Some(live), None) => live.news.has_admitted = true,
            (None, _) => {}
        }
        let index = runner.ledger.add_job(id, tasks, obstacle);
        if is_impossible {
            scheduler.remove_job(id)?;
            reject(runner, runner.ledger.tasks_of(index), now);
        }
    }
    Ok(())
}

pub(super) fn turn_away(runner: &mut Runner, rejection: &Rejection, now: Millis) {
    let own = || runner.ledger.tasks_of(runner.ledger.index_of(rejection.job)).collect();
    let tasks = runner.families.close(rejection.job).unwrap_or_else(own);
    for &task in &tasks {
        let job = runner.ledger.attempt(task).job as usize;
        let record = &mut runner.ledger.record.jobs[job];
        if record.refusal.is_none() {
            record.refusal = Some(Box::new(rejection.refusal.clone()));
            record.obstacle = rejection.obstacle.clone();
        }
    }
    reject(runner, tasks.into_iter(), now);
}

fn reject(runner: &mut Runner, tasks: impl Iterator<Item = usize>, now: Millis) {
    for task in tasks {
        let job = runner.ledger.attempt(task).job as usize;
        runner.ledger.record.jobs[job].rejected = true;
        runner.close(task, Outcome::Rejected, now);
    }
}

/// What the scheduler is told of a task that has so much work.
pub(super) fn estimate(task: &TaskSpec, work: Millis, scheduler: &Scheduler) -> Option<Millis> {
    if scheduler.settings().estimates == Estimates::Exact {
        Some(work.max(1))
    } else {
        task.estimate
    }
}

fn add_tasks(job: &Job, id: JobId, scheduler: &mut Scheduler) -> Result<Vec<TaskId>, Error> {
    let estimate = estimate(&job.task, job.duration, scheduler);
    let task = TaskSpec { estimate, ..job.task.clone() };
    let Some(sets) = &job.sets else { return scheduler.add_tasks(id, &task, job.tasks) };
    let mut tasks = Vec::new();
    for (number, set) in (1..).zip(sets.iter()) {
        let pod_set = PodSetSpec { number, minimum: 0 };
        let spec = TaskSpec { request: Arc::clone(&set.request), pod_set, ..task.clone() };
        tasks.extend(scheduler.add_tasks(id, &spec, set.tasks)?);
    }
    Ok(tasks)
}
