//! The order in which running tasks are expected to end.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::index::Cluster;
use crate::model::{Assignment, JobKey, Millis, PodSet, TaskId};
use crate::state::{State, Task, UNFORESEEN};

type Timeline = BTreeSet<(Millis, TaskId)>;

/// The part of the timeline that can matter to a gang, if only a few nodes suit it.
pub fn near(cluster: Cluster<'_>, (job, gang): (JobKey, &[PodSet])) -> Option<Timeline> {
    let (state, sorted, mut near) = (cluster.state, cluster.sorted_nodes(), Timeline::new());
    for set in gang {
        // A task anywhere may bring quota of a flavor.
        let few =
            sorted.few_for(state, &state[set.class()]).filter(|_| !state.caps_flavors_of(job))?;
        let tasks = few.iter().flat_map(|&node| &state[node].tasks).map(|&task| &state[task]);
        near.extend(tasks.map(|task| (task.allocation().ends, task.id)));
    }
    Some(near)
}

/// With when each should end, by its estimate. Those that have none come last.
pub fn by_estimate(state: &State) -> impl Iterator<Item = (Millis, TaskId)> {
    state.timeline().iter().copied()
}

/// With each one's [`likely_wait`].
pub fn by_likelihood(state: &State, timeline: &Timeline) -> impl Iterator<Item = (Millis, TaskId)> {
    let now = state.now().min(UNFORESEEN);
    let wait = |&(ends, task): &(Millis, TaskId)| (likely_wait(state, ends), task);
    let [now, unforeseen] = [now, UNFORESEEN].map(|time| (time, TaskId::FIRST));
    let sooner = |a: &(Millis, TaskId), b: &(Millis, TaskId)| a.0 <= b.0;
    (timeline.range(now..unforeseen).map(wait))
        .merge_by(timeline.range(..now).rev().map(wait), sooner)
        .merge_by(timeline.range(unforeseen..).map(wait), sooner)
}

/// Those whose [`likely_wait`] is at least so long, in no set order.
pub fn lasting(state: &State, wait: Millis) -> impl Iterator<Item = &Task> {
    let (timeline, now) = (state.timeline(), state.now().min(UNFORESEEN));
    let [ahead, unforeseen] =
        [(now + wait).min(UNFORESEEN), UNFORESEEN].map(|time| (time, TaskId::FIRST));
    let is_lasting = move |it: &&(Millis, TaskId)| likely_wait(state, it.0) >= wait;
    (timeline.range(..(now, TaskId::FIRST)).take_while(is_lasting))
        .chain(timeline.range(ahead..unforeseen))
        .chain(timeline.range(unforeseen..).rev().take_while(is_lasting))
        .map(|(_, task)| &state[task.key])
}

/// For a place in the timeline. A task without an estimate is likely to run as long again as it
/// has, and one past its estimate as long again as it has overrun.
pub fn likely_wait(state: &State, ends: Millis) -> Millis {
    match ends {
        UNFORESEEN.. => state.now().saturating_sub(Millis::MAX - ends),
        _ => ends.saturating_sub(state.now()).saturating_abs(),
    }
}

/// Residents stay for good, and the rest of a broken gang until it is whole.
pub fn can_end_before(state: &State, task: &Task, waiting: JobKey) -> bool {
    task.is_leaving() || !(task.is_resident || task.job == waiting && state[waiting].is_broken())
}

/// What a broken gang holds until it is whole, apart from its residents.
pub fn kept_by(state: &State, job: JobKey) -> impl Iterator<Item = &Assignment> {
    let tasks = if state[job].is_broken() { &state[job].placed[..] } else { &[] };
    let kept =
        tasks.iter().map(|&task| &state[task]).filter(|it| !(it.is_leaving() || it.is_resident));
    kept.map(Task::assignment)
}
