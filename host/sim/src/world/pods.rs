//! Recorded pods: they arrive, change, are withdrawn, and are replaced after an eviction.

use std::sync::Arc;

use apportion_core::{
    BudgetId, Error, JobId, JobSpec, Millis, NodeId, SECOND, Scheduler, TaskId, TaskSpec, VCORE,
};

use super::agenda::Due;
use super::families::Families;
use super::runner::Runner;
use super::{arrivals, exits};
use crate::record::{Outcome, Placed};
use crate::replay::{Amendment, RecordedJob};
use crate::workload::Job;

/// Enters the next job's tasks. None is rejected as impossible, since a pod waits for its nodes to come.
pub(super) fn submit(
    runner: &mut Runner,
    id: JobId,
    nodes: &[NodeId],
    scheduler: &mut Scheduler,
) -> Result<(), Error> {
    let (workload, index) = (Arc::clone(&runner.ledger.workload), runner.ledger.jobs.len());
    let (job, now) = (&workload.jobs[index], runner.ledger.now(scheduler));
    let Some(recorded) = job.recorded.as_deref() else { return Ok(()) };
    let mut ids = Vec::new();
    for (number, task) in (0..).zip(&recorded.tasks) {
        let bound = task.bound.map(|(node, held_for)| (nodes[node], scheduler.now() - held_for));
        ids.push(enter(job, number, id, bound, scheduler)?);
    }
    runner.ledger.add_job(id, ids, None);
    for (task, recorded) in runner.ledger.tasks_of(index).zip(&recorded.tasks) {
        runner.families.join(id, task);
        let attempt = runner.ledger.tasks[task].attempt;
        runner.agenda.add_amendments(now, attempt, &recorded.while_waiting);
        recorded.leaves_at.iter().for_each(|at| runner.agenda.add(now + at, Due::Leave { task }));
        if let Some((node, _)) = recorded.bound {
            let cores = runner.ledger.request_of(task).resources.get(VCORE).copied().unwrap_or(0);
            runner.place(task, Placed { node: node as u32, at: now, cores, charge: cores });
        }
    }
    let ungrouping = recorded.ungroups_after.iter();
    ungrouping.for_each(|after| runner.agenda.add(now + after, Due::Ungroup { job: index }));
    Ok(())
}

pub(super) fn play_due(
    runner: &mut Runner,
    budgets: &[BudgetId],
    scheduler: &mut Scheduler,
) -> Result<(), Error> {
    let now = runner.ledger.now(scheduler);
    while let Some(due) = runner.agenda.pop_due(now) {
        match due {
            Due::Amend { attempt, amendment } => {
                let task = runner.ledger.task_of(attempt);
                if runner.ledger.tasks[task].attempt == attempt
                    && runner.ledger.attempt(task).outcome == Outcome::Unfinished
                {
                    amend(runner, task, &amendment, budgets, scheduler)?;
                }
            }
            Due::Leave { task } if runner.ledger.waits(task) => {
                exits::withdraw(runner, task, Outcome::Withdrawn, scheduler)?;
            }
            Due::TakeOver { attempt } => take_over(runner, attempt, scheduler)?,
            Due::Return { task } => replace(runner, task, now, scheduler)?,
            Due::Overlap { attempt, ends }
                if runner.ledger.record.attempts[attempt].holds_room() =>
            {
                let task = runner.ledger.task_of(attempt);
                exits::set_aside(runner, task, (now, ends))?;
                replace(runner, task, now, scheduler)?;
            }
            Due::Gone { id } => _ = exits::let_go(runner, id, Outcome::Preempted, scheduler)?,
            Due::Ungroup { job } if runner.ledger.record.jobs[job].first_placed.is_none() => {
                if runner.ledger.tasks_of(job).any(|task| runner.ledger.waits(task)) {
                    scheduler.set_gang(runner.ledger.id_of(job)?, 0)?;
                }
            }
            Due::Leave { .. } | Due::Overlap { .. } | Due::Ungroup { .. } | Due::Pass => {}
        }
    }
    Ok(())
}

pub(super) fn open_family(
    families: &mut Families,
    recorded: &RecordedJob,
    spec: JobSpec,
    scheduler: &mut Scheduler,
) -> Result<JobId, Error> {
    let name = spec.lineage.clone().unwrap_or(spec.name.clone());
    let submitted = spec.submitted - recorded.age;
    families.open(recorded.family, JobSpec { name, submitted, ..spec }, scheduler)
}

fn enter(
    job: &Job,
    number: u32,
    id: JobId,
    bound: Option<(NodeId, Millis)>,
    scheduler: &mut Scheduler,
) -> Result<TaskId, Error> {
    let recorded = job.recorded_task(number).ok_or(Error::NoSuchTask)?;
    let spec =
        TaskSpec { request: Arc::clone(job.shared_request_of(number)), ..recorded.spec.clone() };
    let grace = if recorded.vacant_for(0) > 0 { 0 } else { spec.grace };
    let spec =
        TaskSpec { grace, estimate: arrivals::estimate(&spec, recorded.work, scheduler), ..spec };
    let task = match bound {
        Some((node, since)) => scheduler.adopt(id, &spec, node, since)?,
        None => scheduler.add_tasks(id, &spec, 1)?[0],
    };
    scheduler.set_task_labels(task, &recorded.labels).map(|()| task)
}

/// If its whole job has gone meanwhile, it joins the back of the line.
fn replace(
    runner: &mut Runner,
    task: usize,
    now: Millis,
    scheduler: &mut Scheduler,
) -> Result<(), Error> {
    let (workload, attempt) = (Arc::clone(&runner.ledger.workload), *runner.ledger.attempt(task));
    let (index, job) = (attempt.job as usize, &workload.jobs[attempt.job as usize]);
    let Some(recorded) = job.recorded.as_deref() else { return Ok(()) };
    let spec = JobSpec {
        queue: runner.families.queue_of(recorded.family),
        // The API server states whole seconds.
        submitted: scheduler.now() / SECOND * SECOND + recorded.age,
        gang: job.gang.min(runner.ledger.record.jobs[index].unfinished_tasks),
        ..job.spec()
    };
    let id = open_family(&mut runner.families, recorded, spec, scheduler)?;
    runner.families.join(id, task);
    runner.ledger.reenter(task, id, enter(job, attempt.task, id, None, scheduler)?, now);
    Ok(())
}

/// To policies it is a new task, as young as its pod.
fn take_over(runner: &mut Runner, attempt: usize, scheduler: &mut Scheduler) -> Result<(), Error> {
    let (ledger, task) = (&runner.ledger, runner.ledger.task_of(attempt));
    let held = ledger.record.attempts[attempt];
    let (job, recorded) = (&ledger.workload.jobs[held.job as usize], ledger.recorded(task));
    let Some(recorded) = recorded.filter(|_| held.holds_room() && held.eviction.is_none()) else {
        return Ok(());
    };
    let request = Arc::clone(job.shared_request_of(held.task));
    let member = TaskSpec { request, ..recorded.spec.clone() };
    if let Some(placement) = scheduler.replace(ledger.tasks[task].id, &member)? {
        scheduler.set_task_labels(placement.task, &recorded.labels)?;
        runner.ledger.rename(task, placement.task);
    }
    Ok(())
}

fn amend(
    runner: &Runner,
    task: usize,
    amendment: &Amendment,
    budgets: &[BudgetId],
    scheduler: &mut Scheduler,
) -> Result<(), Error> {
    let (ledger, id) = (&runner.ledger, runner.ledger.tasks[task].id);
    match amendment {
        Amendment::Labels(labels) => {
            let job = ledger.id_of(ledger.attempt(task).job as usize)?;
            if runner.families.eldest(job) == Some(task) {
                scheduler.set_job_labels(job, labels)?;
            }
            scheduler.set_task_labels(id, labels)
        }
        &Amendment::Cover { budget, is_protected } => {
            scheduler.set_protected(id, is_protected)?;
            scheduler.cover(id, budget.map(|budget| budgets[budget]))
        }
        Amendment::Deleted => {
            let grace = ledger.recorded(task).map_or(0, |it| it.spec.grace);
            scheduler.expect_exit(id, scheduler.now() + grace)
        }
    }
}
