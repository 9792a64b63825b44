//! The mark of having been evicted, which narrows a job's own right to evict.

use std::sync::Arc;

use super::{Job, State, Transaction};
use crate::model::{JobId, JobKey, TaskKey};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Lineage {
    Named(Arc<str>),
    Lone(JobId),
}

impl Lineage {
    fn of(job: &Job) -> Self {
        job.details().lineage.clone().map_or(Self::Lone(job.id), Self::Named)
    }
}

pub fn is_marked(state: &State, job: JobKey) -> bool {
    let marks = &state[state[job].queue].marks;
    !marks.is_empty() && marks.contains(&Lineage::of(&state[job]))
}

pub(super) fn note_eviction(state: &mut State, task: TaskKey) {
    let task = &state.tasks[task];
    state.queues.table[task.queue].marks.insert(Lineage::of(&state.jobs[task.job]));
}

/// A task that ends by itself shows that demand in its queue has changed.
pub fn lift(tx: &mut Transaction<'_>, ended_in: JobKey) {
    let state = tx.lasting();
    state.queues.table[state.jobs[ended_in].queue].marks.clear();
}

/// A named lineage outlives its jobs.
pub(super) fn forget_job(state: &mut State, job: JobKey) {
    let job = &state.jobs[job];
    state.queues.table[job.queue].marks.remove(&Lineage::Lone(job.id));
}
