//! Starts jobs in rank order until one does not fit, and lets others past it as backfill allows.

use super::{Context, Pass, backfill, reserve, sleep, start};
use crate::index::PreFilter;
use crate::model::{Backfill, Gang, JobKey, ROOT};
use crate::placement::feasibility::lacks_only_room;
use crate::policy::Fault;

pub fn allocate(cx: &mut Context<'_>, pass: &mut Pass<'_>) -> Result<(), Fault> {
    cx.begin_epoch();
    let (mode, mut filter) = (cx.tx.settings().backfill, PreFilter::OPEN);
    // Where no nodes are reserved, the head matters only to those who could pass it. If none could,
    // rank nobody, unless it may have to reserve a flavor.
    if matches!(mode, Backfill::Easy | Backfill::Conservative)
        && cx.tx.settings().flavors.is_empty()
        && !backfill::may_fit(cx, None).admits(&cx.pending().wants_in(ROOT))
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
            backfill::sparing_the_head(cx, pass, (head, &gang))?;
        }
        Backfill::Conservative => {
            reserve::nodes::claim_flavor_for_head(cx, pass, head, &gang);
            backfill::sparing_all_ahead(cx, pass, (head, &gang))?;
        }
        Backfill::Greedy => {
            reserve::nodes::claim_for_head(cx, pass, head, &gang);
            backfill::within(cx, pass, None)?;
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
        start::give_up_on(cx, job)?;
        if let Some(gang) = cx.tx[job].gangs().find(|it| lacks_only_room(cx.cluster(), job, it)) {
            return Ok(Some((job, gang)));
        }
    }
    Ok(None)
}
