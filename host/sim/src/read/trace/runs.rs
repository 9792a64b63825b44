//! Relates the rows that Slurm writes for one job: its runs, and the components of each.

use std::collections::HashMap;
use std::sync::Arc;

use apportion_config::wording::quoted;
use apportion_core::Millis;

use crate::read::limits::MAX_SETS;
use crate::workload::{Job, TaskSet};

/// Equal in rows that repeat one another, as those of joined exports do. It sorts by job and time.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::read) struct Run {
    /// Tells the job from all others in the file.
    pub job: Box<str>,
    pub started: Option<Millis>,
    pub submitted: Millis,
    /// Its number in a heterogeneous job.
    pub component: Option<u32>,
}

/// Each with its position among the jobs, or `None` for a component that the cluster cannot hold.
#[derive(Default)]
pub(super) struct Runs(HashMap<Run, Option<usize>>);

type Entry = (Run, Option<usize>);

impl Runs {
    /// That of an earlier row of the run, or else `next`.
    pub fn position(&mut self, run: Run, next: usize) -> usize {
        *self.0.entry(run).or_default().get_or_insert(next)
    }

    pub fn note_too_wide(&mut self, run: Run) {
        if run.component.is_some() {
            self.0.entry(run).or_default();
        }
    }

    /// Leaves one job for each run. Returns how many rows went with a component that is too wide.
    pub fn settle(self, jobs: &mut Vec<Job>) -> Result<u64, String> {
        let mut entries = Vec::from_iter(self.0);
        entries.sort_unstable();
        let (mut is_kept, mut lost) = (vec![true; jobs.len()], 0);
        for mut rest in entries.chunk_by_mut(|one, other| one.0.job == other.0.job) {
            let mut last_end = None;
            while !rest.is_empty() {
                let run;
                (run, rest) = rest.split_at_mut(length_of_first_run(rest));
                let started = run[0].0.started;
                run.sort_unstable_by_key(|(row, _)| row.component);
                let positions: Vec<_> = run.iter().filter_map(|entry| entry.1).collect();
                positions.iter().for_each(|&position| is_kept[position] = false);
                if positions.len() < run.len() {
                    lost += positions.len() as u64;
                    continue;
                }
                is_kept[positions[0]] = true;
                if positions.len() > 1 {
                    jobs[positions[0]] = gang_of(positions.iter().map(|&at| &jobs[at]).collect())?;
                }
                // An export without `Eligible` may not show when the job came back.
                let job = &mut jobs[positions[0]];
                if let Some(end) = last_end.filter(|&end| Some(end) <= started) {
                    job.submitted = job.submitted.max(end);
                }
                last_end = started.map(|start| start + job.duration);
            }
        }
        let mut is_kept = is_kept.into_iter();
        jobs.retain(|_| is_kept.next().unwrap_or(true));
        Ok(lost)
    }
}

/// Components may start a second apart, so a run ends only where one of them comes again.
fn length_of_first_run(entries: &[Entry]) -> usize {
    let component = |at: usize| entries[at].0.component;
    let begins_another = |&at: &usize| {
        at > MAX_SETS
            || component(0).and(component(at)).is_none()
            || (0..at).any(|earlier| component(earlier) == component(at))
    };
    (1..entries.len()).find(begins_another).unwrap_or(entries.len())
}

/// It has the queue and labels of the first component, and lasts as long as the longest.
fn gang_of(components: Vec<&Job>) -> Result<Job, String> {
    let requests = components.iter().flat_map(|job| job.requests());
    let sets: Arc<[TaskSet]> =
        requests.map(|(request, tasks)| TaskSet { request: Arc::clone(request), tasks }).collect();
    let mut gang = components[0].clone();
    if sets.len() > MAX_SETS {
        let name = quoted(&gang.name);
        return Err(format!("the job {name} is over the limit of {MAX_SETS} shapes of task"));
    }
    for other in &components[1..] {
        gang.tasks += other.tasks;
        gang.duration = gang.duration.max(other.duration);
        gang.submitted = gang.submitted.max(other.submitted);
        gang.task.estimate = gang.task.estimate.zip(other.task.estimate).map(|it| it.0.max(it.1));
    }
    gang.gang = gang.tasks;
    gang.sets = Some(sets);
    Ok(gang)
}
