//! Lets jobs past the head.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::{Context, Pass, sleep, start};
use crate::index::{Epoch, PreFilter};
use crate::model::{BackfillOrder, JobKey, Millis, PodSet};
use crate::placement::feasibility::lacks_only_room;
use crate::placement::{Profile, Window};
use crate::policy::Fault;
use crate::state::{Job, State};

/// Under `conservative`, nothing starts behind so many jobs that wait for room.
const MOST_PLANNED: usize = 1000;

pub fn sparing_the_head(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    (head, gang): (JobKey, &[PodSet]),
) -> Result<(), Fault> {
    if next_hopeful(cx, None, Millis::MAX)?.is_none() {
        return Ok(());
    }
    let window = Window::before(cx.cluster(), head, gang);
    within(cx, pass, window)
}

pub fn within(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    mut window: Option<Window>,
) -> Result<(), Fault> {
    if cx.tx.settings().backfill_order == BackfillOrder::Shortest {
        return shortest_first(cx, pass, window);
    }
    while !pass.is_spent(&cx.tx)
        && let Some(job) = next_hopeful(cx, window.as_ref(), Millis::MAX)?
    {
        if !start::any_gang(cx, pass, job, window.as_mut()) {
            start::give_up_on(cx, job)?;
            window.iter_mut().for_each(|it| it.note_failure(cx.cluster()));
        }
    }
    Ok(())
}

/// Each job that cannot start is given its room at the earliest time, which those behind must leave.
pub fn sparing_all_ahead(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    (head, gang): (JobKey, &[PodSet]),
) -> Result<(), Fault> {
    let mut hopeful = all_hopeful(cx, None)?;
    if hopeful.is_empty() {
        return Ok(());
    }
    let mut profile = Profile::of(&cx.tx);
    profile.plan(cx.cluster(), head, gang);
    let (mut window, mut settled, mut planned) =
        (Window::Line(profile), FxHashSet::from_iter([head]), 1);
    let mut unjudged = Vec::from_iter(hopeful.iter().copied());
    cx.begin_epoch();
    let epoch = cx.pending().unschedulable.epoch();
    while !pass.is_spent(&cx.tx)
        && planned < MOST_PLANNED
        && has_hope(&cx.tx, &window, &hopeful, &mut unjudged)
        && let Some(job) = cx.ranking().next_job(&PreFilter::OPEN)?
    {
        if hopeful.contains(&job) && start::any_gang(cx, pass, job, Some(&mut window)) {
            if has_opened_a_node(cx, pass, epoch) {
                break;
            }
            continue;
        }
        hopeful.remove(&job);
        pass_over(cx, job)?;
        if let (true, Window::Line(profile)) = (settled.insert(job), &mut window)
            && let Some(gang) = cx.tx[job].gangs().find(|it| lacks_only_room(cx.cluster(), job, it))
        {
            profile.plan(cx.cluster(), job, &gang);
            planned += 1;
        }
    }
    Ok(())
}

/// Whether planning more jobs can matter. It drops from the list those that no longer can start.
fn has_hope(
    state: &State,
    window: &Window,
    hopeful: &FxHashSet<JobKey>,
    list: &mut Vec<JobKey>,
) -> bool {
    let might_start = |job: &JobKey| {
        hopeful.contains(job) && state[*job].gangs().any(|gang| window.might_admit(state, &gang))
    };
    list.truncate(list.iter().rposition(might_start).map_or(0, |last| last + 1));
    !list.is_empty()
}

/// Goes through the line once for each estimate, so that equals go by their ranks as those change.
fn shortest_first(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    mut window: Option<Window>,
) -> Result<(), Fault> {
    let mut hopeful = all_hopeful(cx, window.as_ref())?;
    let mut estimates: BTreeSet<Millis> = hopeful.iter().map(|&it| shortest(&cx.tx[it])).collect();
    while let Some(longest) = estimates.pop_first() {
        cx.begin_epoch();
        let epoch = cx.pending().unschedulable.epoch();
        while !pass.is_spent(&cx.tx)
            && let Some(job) = next_hopeful(cx, window.as_ref(), longest)?
        {
            if hopeful.contains(&job) && start::any_gang(cx, pass, job, window.as_mut()) {
                if has_opened_a_node(cx, pass, epoch) {
                    return Ok(());
                }
                estimates.extend(Some(shortest(&cx.tx[job])).filter(|it| *it > longest));
            } else {
                hopeful.remove(&job);
                pass_over(cx, job)?;
            }
        }
    }
    Ok(())
}

fn shortest(job: &Job) -> Millis {
    job.asks.iter().filter_map(|ask| ask.template.estimate).min().unwrap_or(Millis::MAX)
}

/// If so, those who have had their try get another in a new pass.
fn has_opened_a_node(cx: &mut Context<'_>, pass: &mut Pass<'_>, since: Epoch) -> bool {
    let has_opened = cx.pending().unschedulable.epoch() != since;
    if has_opened {
        pass.wake_by(cx.tx.now());
    }
    has_opened
}

/// Those that have not had their try, and may fit. It passes over all.
fn all_hopeful(cx: &mut Context<'_>, window: Option<&Window>) -> Result<FxHashSet<JobKey>, Fault> {
    let (filter, mut all) = (may_fit(cx, window), FxHashSet::default());
    while let Some(job) = cx.ranking().next_job(&filter)? {
        cx.ranking().pass_over(job);
        all.insert(job);
    }
    Ok(all)
}

fn next_hopeful(
    cx: &mut Context<'_>,
    window: Option<&Window>,
    longest: Millis,
) -> Result<Option<JobKey>, Fault> {
    let filter = PreFilter { longest, ..may_fit(cx, window) };
    cx.ranking().next_job(&filter)
}

fn pass_over(cx: &mut Context<'_>, job: JobKey) -> Result<(), Fault> {
    cx.index.scores.take_fault()?;
    cx.ranking().pass_over(job);
    Ok(())
}

pub fn may_fit(cx: &mut Context<'_>, window: Option<&Window>) -> PreFilter<'static> {
    sleep::wake_those_that_fit(cx);
    let room = cx.cluster().sorted_nodes().most_free(&cx.tx);
    let (total, classes) =
        (cx.tx.nodes().free.amounts().lanes(), cx.pending().unschedulable.open());
    let filter = PreFilter { room, total, classes, ..PreFilter::OPEN };
    window.map_or(filter, |window| window.narrow(filter))
}
