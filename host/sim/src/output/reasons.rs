//! A CSV row for each attempt: the parts of its start-up, and why it waited, was evicted or rejected.

use std::io::Write;

use serde::Serialize;

use super::tasks::{as_text, decimal};
use crate::record::{Attempt, Record};
use crate::workload::Workload;

#[derive(Default, Serialize)]
struct Row {
    job: String,
    task: u32,
    queue: String,
    submitted: String,
    outcome: &'static str,
    room: String,
    grace: String,
    load: String,
    wait_kind: Option<&'static str>,
    wait_reason: Option<String>,
    end_kind: Option<&'static str>,
    end_reason: Option<String>,
    evicted: String,
    evicted_for: Option<String>,
    policy: Option<String>,
    tier: Option<i64>,
    cost: Option<f64>,
}

/// Its rows match those of [`super::write_tasks`], one for one.
pub fn write_reasons(workload: &Workload, record: &Record, out: impl Write) -> csv::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    for attempt in record.attempts_by_task() {
        let submitted = decimal(Some(attempt.submitted));
        csv.serialize(Row { submitted, ..Row::of(attempt, workload, record) })?;
    }
    // The run was cut off before these arrived.
    for (index, job) in (0..).zip(&workload.jobs).skip(record.jobs.len()) {
        for task in 0..job.tasks {
            csv.serialize(Row::of(&Attempt::waiting(index, task, 0), workload, record))?;
        }
    }
    Ok(csv.flush()?)
}

impl Row {
    fn of(attempt: &Attempt, workload: &Workload, record: &Record) -> Self {
        let names = &workload.display_names;
        let text = |text: &str| as_text(text).into_owned();
        let (job, wait) = (&workload.jobs[attempt.job as usize], record.wait_of(attempt));
        let protection = record.protections.get(&(attempt.job, attempt.task, attempt.submitted));
        let protection = protection.map(|why| format!("; it evicts nobody because {why}"));
        let mut row = Self {
            job: text(&job.name),
            task: attempt.task,
            queue: job.queue.to_string(),
            outcome: attempt.outcome.name(),
            room: decimal(attempt.room()),
            grace: decimal(attempt.placement.map(|_| attempt.awaited_victims)),
            load: decimal(attempt.load()),
            wait_kind: wait.map(|reason| reason.kind()),
            wait_reason: wait
                .map(|reason| names.reword(reason) + protection.as_deref().unwrap_or("")),
            ..Self::default()
        };
        if let Some(eviction) = attempt.eviction.map(|index| &record.evictions[index as usize]) {
            row.end_kind = Some(eviction.cause.kind());
            row.end_reason = Some(text(&names.reword(&eviction.cause)));
            row.evicted = decimal(Some(eviction.at));
            row.evicted_for = eviction.cause.preemptor().map(|name| text(name));
            row.policy = Some(text(&eviction.policy));
            (row.tier, row.cost) = (Some(eviction.harm.tier), Some(eviction.harm.cost));
        } else if let Some(job) = record.jobs.get(attempt.job as usize)
            && let Some((kind, reason)) = job.rejection()
        {
            row.end_kind = Some(kind);
            row.end_reason = Some(match job.refusal.as_ref().and(job.obstacle.as_ref()) {
                Some(obstacle) => names.reword(format!("{reason}; {obstacle}")),
                None => names.reword(reason),
            });
        }
        row
    }
}
