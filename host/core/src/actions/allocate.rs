//! Starts jobs in rank order until one does not fit, and lets others past it as backfill allows.

use super::{Context, Pass, reserve, sleep, start};
use crate::index::PreFilter;
use crate::model::{Backfill, Gang, JobKey, ROOT};
use crate::placement::Window;
use crate::placement::feasibility::lacks_only_room;
use crate::policy::Fault;

pub fn allocate(cx: &mut Context<'_>, pass: &mut Pass<'_>) -> Result<(), Fault> {
    cx.begin_epoch();
    let (mode, mut filter) = (cx.tx.settings().backfill, PreFilter::OPEN);
    // Under `easy` the head matters only to those who could pass it. If none could, rank nobody,
    // unless it may have to reserve a flavor.
    if mode == Backfill::Easy
        && cx.tx.settings().flavors.is_empty()
        && !may_fit(cx, None).admits(&cx.pending().inside(ROOT).summary())
    {
        filter.classes = 0;
    }
    let Some((head, gang)) = start_until_blocked(cx, pass, &filter)? else { return Ok(()) };
    (pass.head, pass.heads_gang) = (Some(cx.tx[head].id), gang.clone());
    let looks = cx.pending().walks.looks;
    match mode {
        Backfill::None => {}
        Backfill::Easy => {
            reserve::nodes::claim_flavor_for_head(cx, pass, head, &gang);
            if next_to_backfill(cx, None)?.is_some() {
                let window = Window::before(cx.cluster(), head, &gang);
                backfill(cx, pass, window)?;
            }
        }
        Backfill::Greedy => {
            reserve::nodes::claim_for_head(cx, pass, head, &gang);
            backfill(cx, pass, None)?;
        }
    }
    let spent = cx.pending().walks.looks - looks;
    sleep::note_backfill_effort(cx, spent);
    Ok(())
}

/// Returns the first job that is within its quotas and could fit, but does not now.
fn start_until_blocked(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    filter: &PreFilter<'_>,
) -> Result<Option<(JobKey, Gang)>, Fault> {
    while !pass.is_spent(&cx.tx)
        && let Some(job) = cx.ranking().next_job(filter)?
    {
        if start::any_gang(cx, pass, job, None) {
            continue;
        }
        cx.index.scores.take_fault()?;
        cx.ranking().pass_over(job);
        if let Some(gang) = cx.tx[job].gangs().find(|it| lacks_only_room(cx.cluster(), job, it)) {
            return Ok(Some((job, gang)));
        }
    }
    Ok(None)
}

fn backfill(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    mut window: Option<Window>,
) -> Result<(), Fault> {
    while !pass.is_spent(&cx.tx)
        && let Some(job) = next_to_backfill(cx, window.as_ref())?
    {
        if !start::any_gang(cx, pass, job, window.as_mut()) {
            cx.index.scores.take_fault()?;
            cx.ranking().pass_over(job);
        }
    }
    Ok(())
}

fn next_to_backfill(
    cx: &mut Context<'_>,
    window: Option<&Window>,
) -> Result<Option<JobKey>, Fault> {
    let filter = may_fit(cx, window);
    cx.ranking().next_job(&filter)
}

fn may_fit(cx: &mut Context<'_>, window: Option<&Window>) -> PreFilter<'static> {
    sleep::wake_those_that_fit(cx);
    let room = cx.cluster().sorted_nodes().most_free(&cx.tx);
    let filter = PreFilter { room, classes: cx.pending().unschedulable.open(), ..PreFilter::OPEN };
    window.map_or(filter, |window| window.narrow(filter, cx.tx.nodes().online))
}
