//! Estimates from the run times of each user's last two jobs, after Tsafrir, Etsion and Feitelson.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Job, State, Task, Transaction, UNFORESEEN, allocations};
use crate::model::*;

/// How far past its first estimate a task is expected to run, each time that it outruns the last.
const RAISES: [Millis; 11] = {
    let (m, h) = (MINUTE, HOUR);
    [m, 5 * m, 15 * m, 30 * m, h, 2 * h, 5 * h, 10 * h, 20 * h, 50 * h, 100 * h]
};

/// Past that, all are forgotten.
const MOST_OWNERS: usize = 100_000;

#[derive(PartialEq, Eq, Hash)]
enum Owner {
    User(Arc<str>),
    /// Of the jobs that name no user.
    Queue(Arc<str>),
}

/// For each owner, the last two jobs' serials and run times. The newest comes first.
#[derive(Default)]
pub struct RunTimes(FxHashMap<Owner, [Option<(u64, Millis)>; 2]>);

fn owner_of(state: &State, job: &Job) -> Owner {
    let user = job.subject.user.clone().filter(|user| **user != *NOBODY);
    user.map_or_else(|| Owner::Queue(state[job.queue].path.clone()), Owner::User)
}

fn are_in_use(state: &State) -> bool {
    state.settings.estimates == Estimates::Recent
}

/// For a task that has run to its end.
pub(super) fn learn(state: &mut State, task: TaskKey) {
    // One that was evicted may have kept some of its work.
    if !are_in_use(state) || state[task].evictions > 0 {
        return;
    }
    let (job, since) = (&state[state[task].job], state[task].allocation().since);
    let (owner, run) = (owner_of(state, job), (job.id.serial, (state.now() - since).max(1)));
    let RunTimes(all) = &mut state.run_times;
    if all.len() >= MOST_OWNERS {
        all.clear();
    }
    let last = all.entry(owner).or_default();
    *last = [Some(run), last.iter().flatten().find(|other| other.0 != run.0).copied()];
}

/// For a new task of the job. All of a job's have the same guess, so that they stay one ask.
pub(super) fn of_new(state: &mut State, job: JobKey, given: Option<Millis>) -> Option<Millis> {
    if !are_in_use(state) {
        return given;
    }
    if state[job].details().guess.is_none() {
        let guess = match state.run_times.0.get(&owner_of(state, &state[job])) {
            Some([Some(last), Some(before)]) => Some(last.1.midpoint(before.1)),
            Some([Some(only), None]) if given.is_none() => Some(only.1),
            _ => None,
        };
        state.jobs[job].details_mut().guess = guess;
    }
    state[job].details().guess.into_iter().chain(given).min()
}

/// Has each running task that is past its estimate end later.
pub fn raise_those_outrun(tx: &mut Transaction<'_>) {
    if !are_in_use(tx) {
        return;
    }
    let outrun = tx.timeline().iter().take_while(|(ends, _)| *ends <= tx.now());
    let running = outrun.map(|(_, task)| &tx[task.key]).filter(|task| !task.is_leaving());
    let raised: Vec<_> =
        running.filter_map(|it| Some((it.id.key, raised(it, tx.now())?))).collect();
    raised.into_iter().for_each(|(task, ends)| allocations::expect_end(tx.lasting(), task, ends));
}

/// It stops at the estimate that was given, until that runs out too.
fn raised(task: &Task, now: Millis) -> Option<Millis> {
    let (since, first) = (task.allocation().since, task.template.estimate?);
    let doublings =
        std::iter::successors(Some(2 * RAISES[RAISES.len() - 1]), |it| it.checked_mul(2));
    let mut lengths = RAISES.into_iter().chain(doublings).map(|more| first.saturating_add(more));
    let length = lengths.find(|length| *length > now - since)?;
    let given = task.given_estimate.filter(|given| *given > now - since);
    Some(since.saturating_add(given.map_or(length, |given| given.min(length))).min(UNFORESEEN - 1))
}
