//! Who may ask for evictions, when, and in which order.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{choice, room, search};
use crate::actions::{Context, Pass};
use crate::index::{AskKind, ClassMask, Cluster, PreFilter, QueueFilter, Unschedulable};
use crate::laws::{Preemptor, Rights, due};
use crate::model::{
    Amounts, Arrival, Backfill, ClassKey, JobKey, PodSet, QueueKey, ROOT, Resources,
};
use crate::placement::feasibility::{has_place, lacks_only_room};
use crate::policy::{Fault, Rank};
use crate::state::{State, marks};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Broken(Arrival),
    /// From the root down.
    Ranked(SmallVec<[Rank; 4]>),
}

/// Gangs of one kind have the same plan.
#[derive(PartialEq, Eq, Hash)]
struct GangKind {
    leaf: QueueKey,
    /// The rights and the charge on each choice of flavors, and the flavors that it leaves out.
    bids: SmallVec<[(Rights, Amounts, Resources); 1]>,
    /// Each pod set's class, priority and count.
    sets: SmallVec<[(ClassKey, i32, u32); 1]>,
    /// The jobs that hold quota against it.
    holders: SmallVec<[JobKey; 2]>,
}

impl GangKind {
    fn of(state: &State, (job, gang): (JobKey, &[PodSet]), preemptors: &[Preemptor]) -> Self {
        let bid = |it: &Preemptor| {
            (it.rights.clone(), it.charge.clone(), it.within.closed_flavors.clone())
        };
        let holds = state.quotas_of(job).flat_map(|quota| quota.holds_against(job, true));
        Self {
            leaf: state[job].queue,
            bids: preemptors.iter().map(bid).collect(),
            sets: gang.iter().map(|set| (set.class(), set.template.priority, set.count)).collect(),
            holders: holds.map(|hold| hold.job).collect(),
        }
    }
}

pub fn serve(cx: &mut Context<'_>, pass: &mut Pass<'_>) -> Result<(), Fault> {
    if !cx.tx.settings().preemption {
        return Ok(());
    }
    while !pass.is_spent(&cx.tx)
        && cx.pending().wants_in(ROOT).due <= cx.tx.now()
        && serve_best(cx, pass)?
    {}
    if let Some(due) = cx.index.preemptors.get_mut(&cx.tx).next_alarm(&cx.tx) {
        pass.wake_by(due);
    }
    Ok(())
}

fn serve_best(cx: &mut Context<'_>, pass: &mut Pass<'_>) -> Result<bool, Fault> {
    let head = strict_head(cx)?;
    cx.begin_epoch();
    // After this many failures it is cheaper to rule out whole kinds of asks than go on.
    let patience = 4 + cx.index.preemptors.get(&cx.tx).kinds().len() / 8;
    let (mut planless, mut hopeful) = (FxHashSet::default(), None);
    for failures in 0.. {
        if failures == patience {
            hopeful = Some(hopeful_classes(cx));
        }
        let queues = hopeful.as_ref().map_or(QueueFilter::Open, QueueFilter::Classes);
        let filter = PreFilter { due: cx.tx.now(), queues, ..PreFilter::OPEN };
        let Some(job) = cx.ranking().next_job(&filter)? else { break };
        if head.as_ref().is_some_and(|head| standing(cx.cluster(), job) > *head) {
            break;
        }
        if serve_job(cx, pass, job, &mut planless)? {
            return Ok(true);
        }
        // Those like it have no more rights, unless it replaces evicted pods.
        match cx.policies.victim_inputs().asking || marks::is_marked(&cx.tx, job) {
            true => cx.ranking().pass_over(job),
            false => cx.ranking().pass_over_alike(job),
        }
    }
    Ok(false)
}

fn serve_job(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    job: JobKey,
    planless: &mut FxHashSet<GangKind>,
) -> Result<bool, Fault> {
    // Its own tasks are no victims, and its own reservation is no obstacle.
    let is_singular = cx.policies.victim_inputs().asking || cx.tx[job].has_reservation;
    let runs_tasks = !cx.tx[job].placed.is_empty();

    let mut turn = 0;
    while let Some(gang) = cx.tx[job].gang(turn) {
        let preemptors = preemptors_of(&cx.tx, job, &gang);
        // Those that it has tie it to their domain.
        let is_tied = (runs_tasks || cx.tx[job].nominated > 0)
            && gang.iter().any(|set| cx.tx[set.class()].request.topology.is_some());
        if let Some(preemptor) = preemptors.first()
            && (is_singular
                || is_tied
                || runs_tasks && preemptor.outranks_its_own(&cx.tx)
                || planless.insert(GangKind::of(&cx.tx, (job, &gang), &preemptors)))
            && let Some(plan) = choice::best_plan(cx, &preemptors, (job, &gang))?
        {
            room::carry_out(cx, pass, job, &plan, false);
            return Ok(true);
        }
        turn += 1;
    }
    Ok(false)
}

pub fn may_ask(state: &State, job: JobKey, gang: &[PodSet]) -> bool {
    due(state, &state[job], gang) <= state.now() && has_place(state, job)
}

/// One has some right to evict, and the others may take room that is coming free anyway.
fn preemptors_of(state: &State, job: JobKey, gang: &[PodSet]) -> SmallVec<[Preemptor; 1]> {
    if !may_ask(state, job, gang) {
        return SmallVec::new();
    }
    let mut all = Preemptor::each_of(state, job, gang);
    all.retain(|preemptor| preemptor.is_within_limits(state));
    if all.iter().any(|it| it.has_rights(state)) { all } else { SmallVec::new() }
}

/// Under `none`, nobody who ranks behind this may start, by eviction or otherwise.
pub fn strict_head(cx: &mut Context<'_>) -> Result<Option<Standing>, Fault> {
    if cx.tx.settings().backfill != Backfill::None {
        return Ok(None);
    }
    cx.begin_epoch();
    while let Some(job) = cx.ranking().next_job(&PreFilter::OPEN)? {
        if cx.tx[job].gangs().any(|gang| lacks_only_room(cx.cluster(), job, &gang)) {
            return Ok(Some(standing(cx.cluster(), job)));
        }
        cx.ranking().pass_over_alike(job);
    }
    Ok(None)
}

pub fn standing(cluster: Cluster<'_>, job: JobKey) -> Standing {
    if cluster.state[job].is_broken() {
        return Standing::Broken(cluster.state[job].arrival());
    }
    let pending = cluster.pending();
    let path = pending.ranked_path(cluster.state, job);
    let mut ranks: SmallVec<_> = path.map(|(member, _)| pending.entry(member).rank()).collect();
    ranks.reverse();
    Standing::Ranked(ranks)
}

/// For each queue's subtree. A gang can have a plan only if one of its tasks might have one alone.
fn hopeful_classes(cx: &mut Context<'_>) -> FxHashMap<QueueKey, ClassMask> {
    let mut hopeful = FxHashMap::<QueueKey, ClassMask>::default();
    let kinds: Vec<AskKind> = cx.index.preemptors.get(&cx.tx).kinds().collect();
    for AskKind { leaf, template, is_mixed } in kinds {
        let mask = Unschedulable::any_mask_of(template.class);
        let preemptors = Preemptor::any_with(&cx.tx, leaf, template, is_mixed);
        if hopeful.get(&leaf).is_none_or(|known| known & mask != mask)
            && preemptors.iter().any(|it| it.has_rights(&cx.tx))
            && preemptors.iter().any(|it| search::has_hope(cx, it, template.class))
        {
            for queue in cx.tx.queues().path_from(leaf) {
                *hopeful.entry(queue.id.key).or_default() |= mask;
            }
        }
    }
    hopeful
}
