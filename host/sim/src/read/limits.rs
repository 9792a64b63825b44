//! Bounds on a workload, far above real use. `docs/limits.md` lists them.

use std::ops::RangeInclusive;

use apportion_config::limits::YEAR;
use apportion_core::Millis;

/// After decompression.
pub(crate) const MAX_TRACE_BYTES: usize = 1 << 30;
/// In a scenario or a recording, all of which may be in the scheduler at once.
pub(crate) const MAX_TASKS: u32 = 10_000_000;
/// In the part of a trace that is played. A wide job has a task for each node.
const MAX_TRACE_TASKS: u64 = 20_000_000;
const MAX_ROWS: usize = 10_000_000;
pub(crate) const MAX_NODES: u32 = 1_000_000;
/// In one image, or cached on one node at the start.
pub(crate) const MAX_LAYERS: usize = 256;
/// Of all resources together.
pub const MAX_FLAVORS: usize = 256;
pub(crate) const MAX_SETS: usize = 256;
/// In one list of taints, tolerations, terms, expressions or spreads.
pub(crate) const MAX_CONSTRAINT_ITEMS: usize = 100;
/// Of all classes together, for the required and again for the preferred. Each may select each class.
pub(crate) const MAX_TERMS: usize = 10_000;
/// A spread keeps a count for each domain.
pub(crate) const MAX_SPREADS_TIMES_NODES: usize = 10_000_000;
/// Each is loaded before the run starts.
pub(crate) const MAX_POLICY_EVENTS: usize = 1000;
pub const MAX_THREADS: u32 = 1_000_000;
pub const SPEEDS: RangeInclusive<f64> = 0.001..=1000.0;
/// Of all tasks together, so that the clock cannot overflow even if they run one after another.
pub(crate) const MAX_TOTAL_RUN_TIME: Millis = 1_000_000 * YEAR;

/// Adds up what the limits on a whole workload bound.
#[derive(Default)]
pub(super) struct Totals {
    tasks: u64,
    run_time: Millis,
}

impl Totals {
    pub fn add(&mut self, tasks: u64, run_time: Millis) -> Result<(), String> {
        self.tasks = self.tasks.saturating_add(tasks);
        if self.tasks > MAX_TASKS.into() {
            return Err(format!("over the limit of {MAX_TASKS} tasks in a workload"));
        }
        self.add_run_time(tasks, run_time)
    }

    pub fn add_run_time(&mut self, tasks: u64, run_time: Millis) -> Result<(), String> {
        self.run_time = self.run_time.saturating_add(run_time.saturating_mul(tasks as i64));
        if self.run_time > MAX_TOTAL_RUN_TIME {
            return Err("over the limit of a million years of run time in a workload".to_owned());
        }
        Ok(())
    }
}

pub(crate) fn check_trace_tasks(tasks: u64) -> Result<(), String> {
    if tasks > MAX_TRACE_TASKS {
        return Err(format!(
            "{tasks} tasks are over the limit of {MAX_TRACE_TASKS} in a trace; --window plays a part of it"
        ));
    }
    Ok(())
}

/// Counting them takes a hundredth of the time of reading them.
pub(super) fn check_rows<T>(mut rows: impl Iterator<Item = T>) -> Result<(), String> {
    match rows.nth(MAX_ROWS) {
        Some(_) => Err(format!("over the limit of {MAX_ROWS} rows in a trace")),
        None => Ok(()),
    }
}
