//! Starts the jobs that hold nodes, and keeps each reservation to what its job can use.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{
    blocker, hold_quota, is_outlasted, is_under_every_cap, quota, with_nodes, without_nodes,
};
use crate::actions::{Context, Pass, start};
use crate::index::Cluster;
use crate::model::{Bearing, JobKey, Millis, NodeKey, PodSet, Space};
use crate::placement::Reach;
use crate::placement::endings::{kept_by, likely_wait};
use crate::placement::feasibility::{fits_in_time, free_places, has_place, has_room_for};
use crate::policy::Fault;
use crate::state::{Reservation, State, Topic, Turn, reservations};

#[expect(clippy::large_enum_variant, reason = "only ever returned, so a box would be a waste")]
enum Outcome {
    /// It stays, and needed no look at its nodes.
    Drains,
    Stays,
    Becomes(Reservation),
    Ends,
}

/// In the order of their reservations. Each may start on any node.
pub fn serve(cx: &mut Context<'_>, pass: &mut Pass<'_>) -> Result<(), Fault> {
    if cx.tx.reservations().is_empty() {
        return Ok(());
    }
    reservations::release_all_quota(&mut cx.tx);
    mend_broken_gangs(cx, pass)?;
    let mut last = None;
    while let Some(turn) = cx.index.holders.get_mut(&cx.tx).next_after(&cx.tx, last) {
        let held =
            cx.tx.reservations().at(turn).cloned().expect("the index skips those that are gone");
        let has_left_nodes = match review(cx, pass, &held)? {
            Outcome::Ends => {
                reservations::cancel(&mut cx.tx, held.job);
                held.has_nodes()
            }
            Outcome::Becomes(new) => {
                let has_moved = held.has_nodes() && !nodes_of(&held).eq(nodes_of(&new));
                reservations::set(&mut cx.tx, new.clone());
                hold_quota(&mut cx.tx, &new, FxHashSet::default());
                note_review(cx, &new);
                has_moved
            }
            Outcome::Stays => {
                hold_quota(&mut cx.tx, &held, FxHashSet::default());
                note_review(cx, &held);
                false
            }
            Outcome::Drains => {
                hold_quota(&mut cx.tx, &held, FxHashSet::default());
                rest(cx, turn, &held);
                false
            }
        };
        last = Some(turn);
        // They may be just what an earlier one lacked.
        if has_left_nodes {
            reservations::release_all_quota(&mut cx.tx);
            last = None;
        }
    }
    Ok(())
}

/// A placement policy may refuse a node at any time, so under one every review is in full.
fn note_review(cx: &mut Context<'_>, held: &Reservation) {
    let job = &cx.tx[held.job];
    if held.has_nodes()
        && !job.is_broken()
        && cx.index.scores.branch_for(cx.cluster(), job.queue).is_none()
    {
        cx.index.holders.get_mut(&cx.tx).note_review(&cx.tx, held);
    }
}

/// Unless the policy, a quota or another job's tasks may end it at any time.
fn rest(cx: &mut Context<'_>, turn: Turn, held: &Reservation) {
    let state = &*cx.tx;
    if !cx.policies.fairness.manifest().needs.hold
        && state.quotas_of(held.job).next().is_none()
        && state.bearing_on(&held.gang) == Bearing::None
    {
        cx.index.holders.get_mut(state).rest((state, &cx.index.nodes.get(state)), turn, held);
    }
}

/// Whether it is sure to stay as it is, which shows without releasing its nodes.
fn is_draining(cx: &mut Context<'_>, held: &Reservation) -> bool {
    let (state, Reservation { job, gang, .. }) = (&*cx.tx, held);
    // One that is outranked yields to room in any domains, which its headway does not count.
    let has_topology = |set: &PodSet| state[set.class()].request.topology.is_some();
    let may_yield = !state.queues().by_rank.is_empty() && gang.iter().any(has_topology);
    if may_yield || held.review_at <= state.now() || held.still_awaited(state).next().is_none() {
        return false;
    }
    let headway = cx.index.holders.get_mut(state).headway(state, held);
    let Some(headway) = headway.filter(|it| it.lost_nodes == 0) else { return false };
    let (places, reviewed, cluster) =
        (headway.places.clone(), headway.reviewed, Cluster { state, index: cx.index });
    // Alone, a pod set may be refused a node that another would open to it.
    let stands_alone = gang.len() == 1 || state.bearing_on(gang) == Bearing::None;
    let lacks_room = |(set, own): (&PodSet, u64)| match set.count {
        1 if stands_alone => own == 0 && !has_room_for(cluster, &[*set]),
        count => {
            let node = held.assignments.iter().find(|it| it.set.class() == set.class());
            free_places(cluster, set.class(), node.map(|it| (it.node(), own))) < count.into()
        }
    };
    let may_be_out_of_reach = state.bearing_on(gang) != Bearing::None
        || state.caps_flavors_of(*job) && state.changes().any_since(reviewed, &[Topic::Layout]);
    gang.iter().zip(places).any(lacks_room)
        && fits_in_time(cluster, *job, gang)
        && (!may_be_out_of_reach || is_in_reach(cluster, held))
        && blocker(state, held).is_none()
}

fn nodes_of(held: &Reservation) -> impl Iterator<Item = NodeKey> {
    held.assignments.iter().map(|it| it.node()).dedup()
}

/// Otherwise a holder could take the free room first.
fn mend_broken_gangs(cx: &mut Context<'_>, pass: &mut Pass<'_>) -> Result<(), Fault> {
    cx.begin_epoch();
    for job in cx.pending().broken().collect::<Vec<JobKey>>() {
        if !pass.is_spent(&cx.tx) && !cx.ranking().is_held(job)? {
            start::any_gang(cx, pass, job, None);
        }
    }
    Ok(())
}

/// Whether someone waits who ranks ahead of it, or of its queue, where that is a ground to evict.
fn is_outranked(cx: &mut Context<'_>, job: JobKey) -> Result<bool, Fault> {
    if !cx.tx.settings().preemption || cx.tx[job].is_broken() {
        return Ok(false);
    }
    let path = cx.tx.queues().path_from(cx.tx[job].queue);
    for queue in path.filter(|it| it.by_rank.is_some()).map(|it| it.id.key).collect_vec() {
        if cx.ranking().is_behind_any_in(queue, job)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn review(cx: &mut Context<'_>, pass: &mut Pass<'_>, held: &Reservation) -> Result<Outcome, Fault> {
    let Reservation { job, ref gang, .. } = *held;
    if cx.ranking().is_held(job)?
        || !has_place(&cx.tx, job)
        || !is_under_every_cap(&cx.tx, held)
        || held.review_at <= cx.tx.now() && is_outlasted(&cx.tx, held)
    {
        return Ok(Outcome::Ends);
    }
    if held.has_nodes() && is_draining(cx, held) {
        return Ok(Outcome::Drains);
    }
    // The placement policy must see the nodes as the job would find them.
    let holding = cx.tx.savepoint();
    if held.has_nodes() {
        cx.tx.release(job);
    }
    if !fits_in_time(cx.cluster(), job, gang) {
        cx.tx.roll_back(holding);
        return Ok(Outcome::Ends);
    }
    if !held.has_nodes() {
        return Ok(review_quota(cx, held));
    }
    // To start it out of turn would only have older work of its side evicted.
    if is_outranked(cx, job)? && has_room_for(cx.cluster(), gang) {
        cx.tx.roll_back(holding);
        return Ok(Outcome::Ends);
    }
    cx.begin_epoch();
    let is_mixed = gang.len() > 1 || cx.tx.constraints().may_filter();
    if !pass.is_spent(&cx.tx)
        && (start::gang(cx, pass, job, gang, None)
            || is_mixed
                && is_in_reach(cx.cluster(), held)
                && start::on_nodes_of(cx, pass, (job, gang), &held.assignments))
    {
        return Ok(Outcome::Ends);
    }
    let outcome = review_nodes(cx, held);
    cx.tx.roll_back(holding);
    let kept = if let Outcome::Becomes(new) = &outcome { new } else { held };
    Ok(without_nodes(&cx.tx, kept).map_or(outcome, Outcome::Becomes))
}

fn review_quota(cx: &Context<'_>, held: &Reservation) -> Outcome {
    let blocker = blocker(&cx.tx, held);
    let caps = blocker.map_or(usize::MAX, |(nearer, _)| held.caps.min(nearer + 1));
    if blocker.is_some() && held.review_at <= cx.tx.now() {
        let review_at = cx.tx.now().saturating_add(held.patience);
        let new = Reservation { caps, review_at, ..held.clone() };
        return Outcome::Becomes(quota::with_nodes_that_free_it(cx.cluster(), &new).unwrap_or(new));
    }
    if caps == held.caps {
        Outcome::Stays
    } else {
        Outcome::Becomes(Reservation { caps, ..held.clone() })
    }
}

/// Its own nodes must be released.
fn review_nodes(cx: &Context<'_>, held: &Reservation) -> Outcome {
    let state = &*cx.tx;
    if is_in_vain(state, held) || !is_in_reach(cx.cluster(), held) {
        let anew = with_nodes(cx.cluster(), held, Millis::MAX, |_| true);
        return anew.map_or(Outcome::Ends, Outcome::Becomes);
    }
    if held.review_at > state.now() {
        return Outcome::Stays;
    }
    let waits = held.still_awaited(state).map(|it| likely_wait(state, state[it].allocation().ends));
    let sooner = waits.max().filter(|&wait| wait > 1);
    let moved = sooner.and_then(|wait| with_nodes(cx.cluster(), held, wait / 2, |_| true));
    let patience = if moved.is_some() { held.patience.saturating_mul(2) } else { held.patience };
    let review_at = state.now().saturating_add(patience);
    Outcome::Becomes(Reservation { review_at, patience, ..moved.unwrap_or_else(|| held.clone()) })
}

fn is_in_reach(cluster: Cluster<'_>, held: &Reservation) -> bool {
    let reach = Reach::ever(cluster, held.job, &held.gang);
    reach.is_anywhere() || reach.holds(cluster, &held.assignments)
}

/// All that it waited for is gone, or what will never go leaves too little of a node.
fn is_in_vain(state: &State, held: &Reservation) -> bool {
    held.still_awaited(state).next().is_none()
        || held.assignments.iter().into_group_map_by(|it| it.node()).into_iter().any(
            |(node, parts)| {
                let (node, mut wanted) = (&state[node], Space::default());
                parts.iter().for_each(|it| wanted.add(&it.on_node()));
                let mut lasting = node.drained();
                let kept = kept_by(state, held.job).filter(|it| it.node == node.id.key);
                kept.for_each(|it| lasting.subtract(&it.grant.on_node));
                !wanted.fits_in(&lasting)
            },
        )
}
