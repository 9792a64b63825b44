//! A table of jobs that anyone can write.

use apportion_config::wording::{quoted, suggestion};
use apportion_core::{MEMORY, Millis, SECOND, VCORE};

use super::cell::{Cell, EARLIEST_DATE};
use super::header::{Column, Header, key};
use super::rows::Record;
use super::{Format, Reading};
use crate::read::limits::MAX_TASKS;
use crate::read::machine::{Demand, GPU};
use crate::read::trace::{NO_RUN_TIME, NO_SUBMIT_TIME, Row, Shape, TOTALS};

/// The names of each column, the usual one first.
pub(super) const COLUMNS: [&[&str]; 13] = [
    &["job", "job_id", "id", "name", "job_name"],
    &["submit", "submitted", "submit_time", "arrival", "arrival_time", "timestamp"],
    &["duration", "run_time"],
    &["cpu", "cpus", "vcore", "vcores", "cores", "num_cpus"],
    &["memory", "mem"],
    &["gpu", "gpus", "num_gpus"],
    &["tasks"],
    &["gang"],
    &["estimate"],
    &["priority"],
    &["queue"],
    &["user"],
    &["group"],
];

/// A warning, since such a column may be a slip for one that matters.
pub(super) fn unused_columns(header: &Header, queue_by: Option<&str>) -> Option<String> {
    let used = COLUMNS.iter().map(|names| header.find(names));
    let used: Vec<_> = used.chain(queue_by.map(|name| header.find(&[name]))).flatten().collect();
    let is_unused = |name: &&str| used.iter().all(|it| key(header.name(*it)) != key(name));
    let unused: Vec<_> = header.names().filter(is_unused).collect();
    let missing = COLUMNS.iter().filter(|names| header.find(names).is_none());
    let advice = suggestion(unused.first()?, missing.map(|names| names[0]));
    let names: Vec<_> = unused.into_iter().map(quoted).collect();
    Some(format!("columns that are not read: {}{advice}", names.join(", ")))
}

pub(super) struct Jobs {
    columns: [Option<Column>; COLUMNS.len()],
    first_submitted: Option<Millis>,
    /// About the first amount that is unknown, and not just left out.
    unknown_amount: Option<String>,
}

impl Jobs {
    pub fn new(header: &Header) -> Result<Self, String> {
        let [_, submit, duration, cpu, memory, gpu, ..] = COLUMNS;
        header.require(submit)?;
        header.require(duration)?;
        header
            .require(&[cpu, memory, gpu].concat())
            .map_err(|it| it + " (or `gpu`, or `memory`)")?;
        let columns = COLUMNS.map(|names| header.find(names));
        Ok(Self { columns, first_submitted: None, unknown_amount: None })
    }
}

impl Format for Jobs {
    fn queue_columns(&self) -> Vec<Column> {
        let [.., queue, user, group] = self.columns;
        Vec::from_iter(queue.or(user).or(group))
    }

    fn read<'a>(&mut self, record: &'a Record<'_>) -> Result<Reading<'a>, String> {
        let [
            name,
            submit,
            duration,
            cpu,
            memory,
            gpu,
            tasks,
            gang,
            estimate,
            priority,
            queue,
            user,
            group,
        ] = self.columns.map(|column| record.cell(column));
        let is_nobodys = || [user, group, queue].iter().all(|it| it.is_unknown());
        if submit.names_totals() || name.names_totals() && is_nobodys() {
            return Ok(Reading::Skip(TOTALS));
        }
        let Some(submitted) = submit.instant()? else { return Ok(Reading::Skip(NO_SUBMIT_TIME)) };
        let first = *self.first_submitted.get_or_insert(submitted);
        if first.min(submitted) < EARLIEST_DATE && first.max(submitted) > 10 * EARLIEST_DATE {
            return Err(submit.complaint(
                "differs from the first row: give dates in all rows, or seconds from the start",
            ));
        }
        let Some(run_time) = length(duration)? else { return Ok(Reading::Skip(NO_RUN_TIME)) };
        let is_lost = |it: &Cell<'_>| it.is_unknown() && !it.is_any_of(&["", "-", "none"]);
        if let Some(amount) = [cpu, memory, gpu].into_iter().find(is_lost) {
            self.unknown_amount.get_or_insert_with(|| {
                amount.complaint(&format!("in row {} counts as 0, as do all such", record.number))
            });
        }
        Ok(Reading::Job(Row {
            name: name.name()?.unwrap_or(&record.number),
            submitted,
            run_time,
            estimate: length(estimate)?.filter(|&estimate| estimate > 0),
            demand: Demand {
                cpu: cpu.quantity(VCORE)?.unwrap_or(0),
                memory: memory.quantity(MEMORY)?.unwrap_or(0),
                gpu: gpu.quantity(GPU)?.unwrap_or(0),
            },
            shape: Shape::Tasks {
                count: tasks.whole(1, MAX_TASKS.into())?.unwrap_or(1),
                is_gang: gang.flag()?.unwrap_or(false),
            },
            priority: priority.whole(i32::MIN.into(), i32::MAX.into())?.unwrap_or(0) as i32,
            user: user.name()?,
            group: group.name()?,
            ..Row::default()
        }))
    }

    fn warning(&self) -> Option<String> {
        self.unknown_amount.clone()
    }
}

fn length(cell: Cell<'_>) -> Result<Option<Millis>, String> {
    if cell.text.matches(':').count() == 1 {
        return Err(cell.complaint("could be hours or minutes: write HH:MM:SS, or seconds"));
    }
    cell.duration(SECOND)
}
