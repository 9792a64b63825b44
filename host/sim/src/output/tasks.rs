//! A CSV row for each attempt of each task.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Write;

use apportion_core::{Request, amounts_per_unit};

use super::number::Thousandths;
use crate::record::{Attempt, Record};
use crate::workload::{Job, Workload};

/// A column for each resource follows.
const COLUMNS: [&str; 13] = [
    "job",
    "task",
    "queue",
    "node",
    "submitted",
    "placed",
    "started",
    "ended",
    "outcome",
    "cores",
    "charge",
    "user",
    "devices",
];

/// Rows are sorted by job, task and attempt.
pub fn write_tasks(workload: &Workload, record: &Record, out: impl Write) -> csv::Result<()> {
    let asked = workload.jobs.iter().flat_map(Job::requests).flat_map(|it| it.0.resources.keys());
    let mut resources: BTreeSet<&str> = workload.capacity().into_keys().collect();
    resources.extend(asked.map(String::as_str));
    let heading = |name| match COLUMNS.contains(&name) {
        true => format!("resource:{name}").into(),
        false => as_text(name),
    };
    let mut csv = csv::Writer::from_writer(out);
    let headings = COLUMNS.map(Cow::from).into_iter().chain(resources.iter().copied().map(heading));
    csv.write_record(headings.map(Cow::into_owned))?;
    let mut write = |attempt: &Attempt, submitted, devices: String| {
        let (job, placed) = (&workload.jobs[attempt.job as usize], attempt.placement);
        let node = placed.map_or("", |placed| &workload.nodes[placed.node as usize].spec.name);
        for cell in [
            &*as_text(&job.name),
            &attempt.task.to_string(),
            &job.queue,
            &as_text(node),
            &decimal(submitted),
            &decimal(placed.map(|placed| placed.at)),
            &decimal(attempt.started),
            &decimal(attempt.ended),
            attempt.outcome.name(),
            &decimal(placed.map(|placed| placed.cores)),
            &decimal(placed.map(|placed| placed.charge)),
            &as_text(job.user.as_deref().unwrap_or_default()),
            &as_text(&devices),
        ] {
            csv.write_field(cell)?;
        }
        csv.write_record(resources.iter().map(|it| asked_for(job.request_of(attempt.task), it)))
    };
    let mut positions = Vec::from_iter(0..record.attempts.len());
    positions.sort_by_key(|&it| (record.attempts[it].job, record.attempts[it].task));
    for position in positions {
        let shared = record.shared_devices.get(&position).into_iter().flatten();
        let devices: Vec<_> = shared.map(|it| format!("{}:{}", it.resource, it.number)).collect();
        let attempt = &record.attempts[position];
        write(attempt, Some(attempt.submitted), devices.join(" "))?;
    }
    // The run was cut off before these arrived.
    for (index, job) in (0..).zip(&workload.jobs).skip(record.jobs.len()) {
        for task in 0..job.tasks {
            write(&Attempt::waiting(index, task, 0), None, String::new())?;
        }
    }
    Ok(csv.flush()?)
}

/// In cores, bytes or devices.
fn asked_for(request: &Request, resource: &str) -> String {
    let amount = request.resources.get(resource).copied().unwrap_or(0);
    if amounts_per_unit(resource) == 1 { amount.to_string() } else { decimal(Some(amount)) }
}

pub(super) fn decimal(thousandths: Option<i64>) -> String {
    thousandths.map_or_else(String::new, |value| Thousandths(value).to_string())
}

/// Keeps a spreadsheet from running a user's name as a formula.
pub(super) fn as_text(name: &str) -> Cow<'_, str> {
    if name.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{name}").into()
    } else {
        name.into()
    }
}
