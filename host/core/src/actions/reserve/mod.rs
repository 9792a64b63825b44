//! Holds nodes and quota for jobs that would otherwise starve.

pub mod holders;
pub mod nodes;
pub mod quota;

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::actions::Pass;
use crate::index::Cluster;
use crate::model::*;
use crate::placement::feasibility::holds_for;
use crate::placement::{Forecast, Purpose, endings, flavors};
use crate::state::{Hold, Node, Reservation, State, Transaction, reservations};

fn due(state: &State, job: JobKey, gang: &[PodSet]) -> Millis {
    state[job].unserved_since(gang).saturating_add(state.settings().reserve_after)
}

/// It holds nothing yet.
fn blank(cluster: Cluster<'_>, job: JobKey, gang: &[PodSet]) -> Reservation {
    let state = cluster.state;
    let patience = state.settings().reserve_after.max(SECOND);
    Reservation {
        job,
        gang: gang.into(),
        assignments: Assignments::new(),
        awaited: Vec::new(),
        flavors: state.resources().only_flavors(&flavors::charge_of(cluster, job, gang)),
        caps: 0,
        precedence: state[job].precedence(gang),
        review_at: state.now().saturating_add(patience),
        patience,
    }
}

/// The same with the open nodes that should drain first, if they do in less than `within`.
fn with_nodes(
    cluster: Cluster<'_>,
    held: &Reservation,
    within: Millis,
    is_open: impl Fn(&Node) -> bool,
) -> Option<Reservation> {
    let state = cluster.state;
    let soonest = |purpose| {
        let near = endings::near(cluster, (held.job, &held.gang));
        let endings = endings::by_likelihood(state, near.as_ref().unwrap_or(state.timeline()))
            .take_while(|&(wait, _)| wait < within);
        let forecast = Forecast::of(cluster, (held.job, &held.gang), (endings, purpose), &is_open)?;
        let flavors = flavors::taken_by(state, &forecast.assignments);
        let (awaited, gang) = (forecast.awaited(state), held.gang.clone());
        Some(Reservation {
            assignments: forecast.assignments,
            awaited,
            caps: usize::MAX,
            gang,
            flavors,
            ..*held
        })
    };
    let new = soonest(Purpose::NodesOrQuota)?;
    // Quota that it would not hold is no reason to leave it without nodes.
    match lacks_a_flavor(state, held.job, &held.gang)
        && without_nodes(state, &new).is_some_and(|it| is_outlasted(state, &it))
    {
        true => soonest(Purpose::Nodes),
        false => Some(new),
    }
}

fn lacks_a_flavor(state: &State, job: JobKey, gang: &[PodSet]) -> bool {
    flavors::may_bind(state, gang, &flavors::left_now(state, job, gang))
}

/// Under each of the job's caps: its charge, less what the tasks that it waits for give back.
fn wants<'a>(state: &'a State, held: &'a Reservation) -> impl Iterator<Item = (QuotaKey, Amounts)> {
    state.caps_of(held.job).map(|quota| {
        let mut wanted = held.charge(state);
        for task in held.still_awaited(state).map(|task| &state[task]) {
            if state.caps_of(task.job).any(|cap| cap == quota) {
                wanted.subtract(&task.assignment().grant.charge);
            }
        }
        (quota, Amounts::from_fn(wanted.len(), |it| wanted.get(it).max(0)))
    })
}

/// The nearest cap that leaves the job less than it wants, with how many are nearer.
fn blocker(state: &State, held: &Reservation) -> Option<(usize, QuotaKey)> {
    let is_holder = holds_for(state, held.job, &held.gang);
    wants(state, held).enumerate().find_map(|(nearer, (quota, wanted))| {
        let mut room = Bounds::default();
        state[quota].narrow(&mut room, &state[quota].holds_against(held.job, is_holder));
        (!room.admit(&wanted)).then_some((nearer, quota))
    })
}

/// Nodes are of no use to a job that must first wait for quota.
fn without_nodes(state: &State, held: &Reservation) -> Option<Reservation> {
    let ((nearer, _), (assignments, awaited)) = (blocker(state, held)?, Default::default());
    Some(Reservation { assignments, awaited, caps: nearer + 1, ..held.clone() })
}

/// Once all tasks have ended that can.
fn is_under_every_cap(state: &State, held: &Reservation) -> bool {
    let (job, mut charge) = (held.job, held.charge(state));
    endings::kept_by(state, job).for_each(|assignment| charge.add(&assignment.grant.charge));
    state.quotas_of(job).all(|quota| quota.could_take(&charge))
}

/// Whether tasks that are likely to run another day keep it over a cap, so that holding the rest
/// would idle it in vain. Those that started once it was due do not count, or it could starve.
fn is_outlasted(state: &State, held: &Reservation) -> bool {
    let (due, asked) = (due(state, held.job, &held.gang), held.charge(state));
    state.caps_of(held.job).any(|quota| {
        let mut charge = asked.clone();
        for task in endings::lasting(state, DAY) {
            if task.allocation().since < due
                && !task.is_resident
                && state.caps_of(task.job).any(|cap| cap == quota)
            {
                charge.add(&task.assignment().grant.charge);
            }
        }
        !state[quota].could_take(&Amounts::from_fn(asked.len(), |it| {
            if asked.get(it) > 0 { charge.get(it) } else { 0 }
        }))
    })
}

/// Nothing else may happen when the tasks that a holder waits for come to count as lasting.
pub fn wake_when_outlasted(state: &State, pass: &mut Pass<'_>) {
    for held in
        state.reservations().holders_of_quota().filter_map(|job| reservations::of(state, job))
    {
        let lasting = due(state, held.job, &held.gang).saturating_add(DAY);
        let review = lasting.max(held.review_at);
        if held.review_at.saturating_sub(held.patience) < lasting && review > state.now() {
            pass.wake_by(review);
        }
    }
}

fn hold_quota(tx: &mut Transaction<'_>, held: &Reservation, exempt: FxHashSet<JobKey>) {
    if tx.caps_of(held.job).next().is_none() {
        return;
    }
    let (job, charge, exempt) = (held.job, held.charge(tx), Arc::new(exempt));
    let hold = |amounts| Hold { job, amounts, charge: charge.clone(), exempt: exempt.clone() };
    let holds = wants(tx, held).take(held.caps).map(|(quota, wanted)| (quota, hold(wanted)));
    let holds = holds.collect();
    reservations::hold_quota(tx, job, holds);
}

fn make(
    tx: &mut Transaction<'_>,
    pass: &mut Pass<'_>,
    new: Reservation,
    exempt: FxHashSet<JobKey>,
) {
    let held_more = tx[new.job].has_reservation;
    reservations::set(tx, new.clone());
    hold_quota(tx, &new, exempt);
    // Later holders must give up the quota that it has gone ahead of them for, and others may
    // have what its awaited tasks now bring.

    if tx.caps_of(new.job).next().is_some() && (held_more || !tx.reservations().is_last(new.job)) {
        pass.wake_by(tx.now());
    }
}
