//! Reserves a maximum or a limit for the best-ranked due job that it stops, while it would let
//! a smaller one in.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{blank, blocker, due, is_outlasted, is_under_every_cap, make, with_nodes};
use crate::actions::{Context, Pass};
use crate::index::{Backlog, ClassMask, Cluster, PreFilter, QueueFilter, is_stopped_by};
use crate::model::*;
use crate::placement::feasibility::{fits_in_time, has_place, has_room_in_reach};
use crate::policy::Fault;
use crate::state::{Quota, Reservation, State, reservations};

/// Before allocation.
pub fn claim(cx: &mut Context<'_>, pass: &mut Pass<'_>) -> Result<(), Fault> {
    // Each with the jobs under it that the walk has passed.
    let mut stakes: FxHashMap<QuotaKey, FxHashSet<JobKey>> =
        (cx.index.backlogs.get(&cx.tx).contested())
            .filter(|&(quota, backlog)| is_at_stake(cx.cluster(), quota, backlog))
            .map(|(quota, _)| (quota, FxHashSet::default()))
            .collect();
    if stakes.is_empty() || pass.is_spent(&cx.tx) {
        return Ok(());
    }
    cx.begin_epoch();
    let mut queues = queues_around(&cx.tx, stakes.keys());
    while !stakes.is_empty() {
        let is_open = |queue| queues.contains(&queue);
        let filter = PreFilter {
            queues: QueueFilter::Only(&is_open),
            classes: ClassMask::MAX,
            ..PreFilter::OPEN
        };
        let Some(job) = cx.ranking().next_job(&filter)? else { break };
        let is_at_stake = cx.tx.caps_of(job).any(|quota| stakes.contains_key(&quota));
        match is_at_stake {
            true => cx.ranking().look_past(job),
            false => cx.ranking().pass_over_alike(job),
        }
        let claim = claims_of(cx.cluster(), job).find(|(quota, _)| stakes.contains_key(quota));
        if let Some((quota, new)) = claim {
            let new = with_nodes_that_free_it(cx.cluster(), &new).unwrap_or(new);
            make(&mut cx.tx, pass, new, stakes.remove(&quota).unwrap_or_default());
            queues = queues_around(&cx.tx, stakes.keys());
        }
        for quota in cx.tx.caps_of(job) {
            stakes.entry(quota).and_modify(|passed| _ = passed.insert(job));
        }
    }
    Ok(())
}

/// Where the tasks that it must wait for on the nodes bring enough quota, it needs no more.
pub(super) fn with_nodes_that_free_it(
    cluster: Cluster<'_>,
    held: &Reservation,
) -> Option<Reservation> {
    if cluster.state.settings().backfill != Backfill::Greedy
        || has_room_in_reach(cluster, held.job, &held.gang)
    {
        return None;
    }
    with_nodes(cluster, held, Millis::MAX, |_| true)
        .filter(|it| blocker(cluster.state, it).is_none())
}

fn is_at_stake(cluster: Cluster<'_>, key: QuotaKey, backlog: &Backlog) -> bool {
    let (state, quota) = (cluster.state, &cluster.state[key]);
    let is_too_large = is_stopped_by(state, quota);
    let is_stopped = |size @ (charge, precedence): &(Amounts, i64)| {
        is_too_large(size) && quota.could_take(charge) && is_unclaimed(state, quota, *precedence)
    };
    let is_due =
        |since: Millis| since.saturating_add(state.settings().reserve_after) <= state.now();
    let stopped = backlog.iter().filter(|(size, _)| is_stopped(size));
    let mut due =
        stopped.flat_map(|(_, jobs)| jobs.iter().take_while(|&&(since, _)| is_due(since)));
    let pending = cluster.pending();
    // The first of a cohort has every claim that the others have.
    due.any(|&(_, job)| {
        pending.first_alike(job) == job && claims_of(cluster, job).any(|(quota, _)| quota == key)
    })
}

/// For each gang that is due, the quota that stops it and what it would reserve.
fn claims_of(cluster: Cluster<'_>, job: JobKey) -> impl Iterator<Item = (QuotaKey, Reservation)> {
    let (state, held) = (cluster.state, reservations::of(cluster.state, job));
    let may_claim = move |gang: &Gang| {
        due(state, job, gang) <= state.now()
            && held.is_none_or(|it| it.gang == *gang && !it.has_nodes())
    };
    state[job].gangs().filter(may_claim).filter_map(move |gang| {
        let new = blank(cluster, job, &gang);
        let (nearer, quota) = blocker(state, &new)?;
        let is_lawful = held.is_none_or(|held| held.caps <= nearer)
            && is_unclaimed(state, &state[quota], new.precedence)
            && has_place(state, job)
            && is_under_every_cap(state, &new)
            && fits_in_time(cluster, job, &gang)
            && !is_outlasted(state, &new);
        is_lawful.then_some((quota, Reservation { caps: nearer + 1, ..new }))
    })
}

/// One job at a time waits for a quota, unless another has more precedence.
fn is_unclaimed(state: &State, quota: &Quota, precedence: i64) -> bool {
    let mut holders = quota.holds.iter().filter_map(|hold| reservations::of(state, hold.job));
    holders.all(|held| held.has_nodes() || held.precedence < precedence)
}

/// Those through which a walk comes to the jobs under the quotas.
fn queues_around<'a>(
    state: &State,
    quotas: impl Iterator<Item = &'a QuotaKey>,
) -> FxHashSet<QueueKey> {
    let mut below: Vec<QueueKey> = quotas.map(|&quota| state[quota].queue).collect();
    below.sort_unstable();
    below.dedup();
    let above = below.iter().flat_map(|&top| state.queues().path_from(top));
    let mut all: FxHashSet<QueueKey> = above.map(|queue| queue.id.key).collect();
    while let Some(queue) = below.pop() {
        all.insert(queue);
        below.extend(state[queue].active_queues());
    }
    all
}
