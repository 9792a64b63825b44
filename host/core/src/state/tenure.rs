//! How long a job's tasks run before they may be evicted by rank. It doubles with each such loss,
//! so that work which starts over ends all the same.

use super::{State, Transaction};
use crate::model::{HOUR, JobKey, Millis, TaskKey};

/// More would outlast any run.
const MOST_DOUBLINGS: usize = 32;

/// Far longer than a controller takes to replace a pod.
const KEPT_FOR: Millis = HOUR;

/// When it doubled. That holds for the tasks placed since, so many that go at once count once.
#[derive(Default)]
pub struct Tenure(Vec<Millis>);

impl Tenure {
    pub const FIRST: Self = Self(Vec::new());
}

/// When a placed task has run for long enough, if that was `first` at first.
pub fn ends(state: &State, task: TaskKey, first: Millis) -> Millis {
    let (since, Tenure(losses)) =
        (state[task].allocation().since, &state[state[task].job].details().tenure);
    since.saturating_add(first.saturating_mul(1 << losses.partition_point(|at| *at <= since)))
}

pub fn note_loss(tx: &mut Transaction<'_>, task: TaskKey) {
    let (now, since, job) = (tx.now(), tx[task].allocation().since, tx[task].job);
    let Tenure(losses) = &mut tx.lasting().jobs[job].details_mut().tenure;
    if losses.len() < MOST_DOUBLINGS && losses.last().is_none_or(|last| *last <= since) {
        losses.push(now);
    }
}

/// A task of the job has run to its end.
pub(super) fn note_progress(state: &mut State, job: JobKey) {
    state.jobs[job].details.iter_mut().for_each(|it| it.tenure = Tenure::FIRST);
}

/// For a job that goes, in case its pods are replaced.
pub(super) fn bequeath(state: &mut State, job: JobKey) {
    let (now, job) = (state.now(), &mut state.jobs[job]);
    if let Some(details) = job.details.as_mut().filter(|it| !it.tenure.0.is_empty())
        && let Some(lineage) = details.lineage.clone()
    {
        let kept = &mut state.queues.table[job.queue].tenures;
        kept.retain(|_, (since, _)| now - *since < KEPT_FOR);
        kept.insert(lineage, (now, std::mem::take(&mut details.tenure)));
    }
}

pub(super) fn inherit(state: &mut State, job: JobKey) {
    let (now, job) = (state.now(), &mut state.jobs[job]);
    let kept = &mut state.queues.table[job.queue].tenures;
    let own = job.details().lineage.as_ref().and_then(|lineage| kept.remove(lineage));
    if let Some((_, tenure)) = own.filter(|it| now - it.0 < KEPT_FOR) {
        job.details_mut().tenure = tenure;
    }
}
