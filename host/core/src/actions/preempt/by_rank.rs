//! Gives a waiting child the room of siblings that the fairness policy ranks behind it.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::plan::Plan;
use super::preemptors::{may_ask, standing, strict_head};
use super::rivals::{Exposures, Rivals};
use super::{choice, room};
use crate::actions::{Context, Pass};
use crate::index::claimants::Supposed;
use crate::index::{PreFilter, QueueFilter};
use crate::laws::Preemptor;
use crate::model::*;
use crate::policy::{Fault, Rank, Scope};
use crate::state::tenure;

/// How often a gang's plan is made again, for taking too much from one rival.
const MOST_DRAFTS: usize = 16;

/// Ranks that move with time are looked at so often in a tenure, but not more often than this.
const LOOKS_IN_A_TENURE: Millis = 4;
const SHORTEST_PAUSE: Millis = 10 * SECOND;

/// A queue by its place among those that preempt, a leaf, the job's caps, and each pod
/// set's class, priority and count.
type Ask = (usize, QueueKey, SmallVec<[QuotaKey; 4]>, SmallVec<[(ClassKey, i32, u32); 1]>);

pub fn serve(cx: &mut Context<'_>, pass: &mut Pass<'_>) -> Result<(), Fault> {
    if cx.tx.queues().by_rank.is_empty()
        || !cx.tx.settings().preemption
        || cx.pending().wants_in(ROOT).due > cx.tx.now()
    {
        return Ok(());
    }
    let (scope, mut all) = (cx.policies.fairness.manifest().scope, Vec::new());
    for queue in cx.tx.queues().by_rank.clone() {
        let waits = cx.pending().entry(Member::Queue(queue)).presence.is_some();
        let Some(tenure) = cx.tx[queue].by_rank.filter(|_| waits) else { continue };
        let rivals = Rivals::below(&cx.tx, queue, tenure, scope);
        rivals.next_exposed.into_iter().for_each(|at| pass.wake_by(at));
        pass.has_rivals |= !rivals.is_empty();
        if !rivals.is_empty() && cx.policies.fairness.manifest().needs.follows_time() {
            let pause = (tenure / LOOKS_IN_A_TENURE).max(SHORTEST_PAUSE);
            pass.wake_by(cx.tx.now().saturating_add(pause.max(cx.tx.settings().refresh)));
        }
        all.extend(Some(rivals).filter(|it| !it.is_empty()));
    }
    while !(all.is_empty() || pass.is_spent(&cx.tx))
        && let Some((job, plan)) = best_plan(cx, &mut all)?
    {
        plan.tasks().for_each(|task| tenure::note_loss(&mut cx.tx, task));
        room::carry_out(cx, pass, job, &plan, true);
        all.iter_mut().for_each(|rivals| rivals.follow(&cx.tx, job, &plan.victims));
    }
    Ok(())
}

/// That of the best-ranked job that has one.
fn best_plan(cx: &mut Context<'_>, all: &mut [Rivals]) -> Result<Option<(JobKey, Plan)>, Fault> {
    all.iter_mut().try_for_each(|rivals| rivals.rank(cx))?;
    let last: Vec<Option<Rank>> = all.iter().map(Rivals::last).collect();
    let (head, is_flat) = (strict_head(cx)?, cx.policies.fairness.manifest().scope == Scope::Flat);
    let (mut asked, mut closed) = (FxHashSet::<Ask>::default(), FxHashSet::default());
    cx.begin_epoch();
    loop {
        let queues = QueueFilter::Only(&|queue| !closed.contains(&queue));
        let filter = PreFilter { due: cx.tx.now(), queues, ..PreFilter::OPEN };
        let Some(job) = cx.ranking().next_job(&filter)? else { return Ok(None) };
        if head.as_ref().is_some_and(|head| standing(cx.cluster(), job) > *head) {
            return Ok(None);
        }
        let (mut is_ahead, mut is_last) = (false, false);
        for (position, rivals) in all.iter_mut().enumerate() {
            let Some(side) = rivals.side(&cx.tx, job) else { continue };
            let rank = cx.ranking().place_in_line(side)?;
            is_last |= is_flat && last.iter().all(|it| Some(rank) >= *it);
            if Some(rank) >= last[position] {
                continue;
            }
            is_ahead = true;
            for gang in cx.tx[job].gangs().collect_vec() {
                let sets = gang.iter().map(|it| (it.class(), it.template.priority, it.count));
                if may_ask(&cx.tx, job, &gang)
                    && asked.insert((
                        position,
                        cx.tx[job].queue,
                        cx.tx.caps_of(job).collect(),
                        sets.collect(),
                    ))
                    && let Some(plan) = plan(cx, rivals, (side, rank), (job, &gang))?
                {
                    return Ok(Some((job, plan)));
                }
            }
        }
        // Those after it in line rank no better. A broken gang is out of its place there.
        if !(is_ahead || cx.tx[job].is_broken()) {
            if is_last {
                return Ok(None);
            }
            closed.extend((!is_flat).then_some(cx.tx[job].queue));
        }
        cx.ranking().pass_over_alike(job);
    }
}

fn plan(
    cx: &mut Context<'_>,
    rivals: &mut Rivals,
    (side, rank): (Member, Rank),
    (job, gang): (JobKey, &[PodSet]),
) -> Result<Option<Plan>, Fault> {
    let gaining = Supposed::gaining(side, cx.tx.least_charge(gang));
    let rank_after = cx.ranking().suppose(&[gaining])?[0];
    let mut exposures = rivals.exposed_to(cx, side, [rank, rank_after])?;
    for _ in 0..if exposures.is_empty() { 0 } else { MOST_DRAFTS } {
        let listed = exposures.clone().into_iter().sorted_by_key(|it| it.0).collect_vec();
        let all = Preemptor::each_of(&cx.tx, job, gang).into_iter();
        let all = all.map(|it| it.by_rank(&cx.tx, listed.clone()));
        let preemptors = all.filter(|it| it.is_within_limits(&cx.tx)).collect_vec();
        let Some(plan) = choice::best_plan(cx, &preemptors, (job, gang))? else { break };
        if !rein_in(cx, rivals, (side, &plan), &mut exposures)? {
            return Ok(Some(plan));
        }
    }
    Ok(None)
}

/// Bounds the losses of each rival that the plan would put ahead. Returns whether there was any.
fn rein_in(
    cx: &mut Context<'_>,
    rivals: &Rivals,
    (side, plan): (Member, &Plan),
    exposures: &mut Exposures,
) -> Result<bool, Fault> {
    let mut gain = Amounts::default();
    plan.layout.iter().for_each(|it| gain.add_times(&it.grant().charge, it.set.count.into()));
    let own = cx.ranking().suppose(&[Supposed::gaining(side, gain)])?[0];
    let lots = plan
        .victims
        .iter()
        .map(|it| ((cx.tx[it.job].queue, rivals.lot_of(&cx.tx, it)), it.tasks().len()));
    let mut has_reined = false;
    for (rival, lost) in lots.into_group_map_by(|((_, lot), _)| lot.rival) {
        let losing = |count: usize| {
            rivals.losing(&cx.tx, lost[..count].iter().map(|((leaf, lot), _)| (*leaf, lot)), 1)
        };
        let supposed = (1..=lost.len()).map(losing).collect_vec();
        let ranks = cx.ranking().suppose(&supposed)?;
        if ranks.last().is_some_and(|rank| *rank < own) {
            let bearable = ranks.iter().take_while(|rank| **rank >= own).count();
            let most = lost[..bearable].iter().map(|it| it.1).sum();
            for exposure in exposures.values_mut().map(Arc::make_mut) {
                exposure.most_tasks.insert(0, (rival, most));
            }
            has_reined = true;
        }
    }
    Ok(has_reined)
}
