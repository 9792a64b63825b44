//! Nodes and quota that are held for a job that would otherwise starve.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Hold, State, Transaction, quotas};
use crate::model::{
    Amount, Amounts, Assignments, Gang, JobKey, Millis, NodeKey, QuotaKey, TaskId, TaskKey,
};

#[derive(Clone)]
pub struct Reservation {
    pub job: JobKey,
    pub gang: Gang,
    /// The one way in which the gang is sure to fit its nodes. Empty while it holds only quota.
    pub assignments: Assignments,
    /// The tasks on those nodes that must end first.
    pub awaited: Vec<(TaskId, NodeKey)>,
    /// What it counts on being charged of each flavor.
    pub flavors: Amounts,
    /// How many of its job's caps it holds, the nearest first.
    pub caps: usize,
    pub precedence: i64,
    /// When it may next move, and the time between two such reviews.
    pub review_at: Millis,
    pub patience: Millis,
}

impl Reservation {
    pub fn charge(&self, state: &State) -> Amounts {
        let mut charge = state.least_charge(&self.gang);
        charge.raise_to(&self.flavors);
        charge
    }

    pub fn has_nodes(&self) -> bool {
        !self.assignments.is_empty()
    }

    /// Those of its awaited tasks that are still there, the last to end first.
    pub fn still_awaited<'a>(&'a self, state: &'a State) -> impl Iterator<Item = TaskKey> {
        self.awaited.iter().rev().filter_map(|&(task, node)| {
            (state.task(task).ok()?.placed()?.assignment.node == node).then_some(task.key)
        })
    }

    pub fn holds(&self, node: NodeKey) -> bool {
        self.assignments.iter().any(|it| it.node() == node)
    }
}

pub fn of(state: &State, job: JobKey) -> Option<&Reservation> {
    let all = if state[job].has_reservation { &state.reservations[..] } else { &[] };
    all.iter().find(|reservation| reservation.job == job).map(Arc::as_ref)
}

pub fn nodes_of(state: &State, job: JobKey) -> FxHashSet<NodeKey> {
    of(state, job).iter().flat_map(|held| &held.assignments).map(|it| it.node()).collect()
}

/// It takes the place of the job's present one, or else goes ahead of those of lower precedence.
pub fn set(tx: &mut Transaction<'_>, new: Reservation) {
    let (state, job) = (tx.lasting(), new.job);
    let own = state.reservations.iter().position(|it| it.job == job);
    let lower = state.reservations.iter().position(|it| it.precedence < new.precedence);
    own.into_iter().for_each(|position| _ = take(state, position));
    put(state, own.or(lower).unwrap_or(state.reservations.len()), Arc::new(new));
}

/// Replaces the holds of a job that has a reservation.
pub fn hold_quota(tx: &mut Transaction<'_>, job: JobKey, holds: Vec<(QuotaKey, Hold)>) {
    let state = tx.lasting();
    quotas::drop_holds(state, job);
    let position = |job| state.reservations.iter().position(|it| it.job == job);
    for (quota, hold) in holds {
        let others = &mut state.quotas.table[quota].holds;
        others.insert(others.partition_point(|it| position(it.job) < position(job)), hold);
    }
}

pub fn release_all_quota(tx: &mut Transaction<'_>) {
    let state = tx.lasting();
    for position in 0..state.reservations.len() {
        quotas::drop_holds(state, state.reservations[position].job);
    }
}

pub fn cancel(tx: &mut Transaction<'_>, is_void: impl Fn(&State, &Reservation) -> bool) {
    cancel_where(tx.lasting(), is_void);
}

pub(super) fn cancel_where(state: &mut State, is_void: impl Fn(&State, &Reservation) -> bool) {
    for position in (0..state.reservations.len()).rev() {
        if is_void(state, &state.reservations[position]) {
            let job = take(state, position).job;
            quotas::drop_holds(state, job);
        }
    }
}

/// A job holds room only for a gang that it still waits to start.
pub(super) fn review(state: &mut State, job: JobKey) {
    if of(state, job).is_some_and(|held| !state[job].gangs().any(|gang| gang == held.gang)) {
        cancel_where(state, |_, reservation| reservation.job == job);
    }
}

pub(super) fn put(state: &mut State, position: usize, reservation: Arc<Reservation>) {
    book(state, &reservation, 1);
    state.reservations.insert(position, reservation);
}

pub(super) fn take(state: &mut State, position: usize) -> Arc<Reservation> {
    let reservation = state.reservations.remove(position);
    book(state, &reservation, -1);
    reservation
}

fn book(state: &mut State, reservation: &Reservation, sign: Amount) {
    state.jobs[reservation.job].has_reservation = sign > 0;
    for it in &reservation.assignments {
        state.change_node(it.node(), |node| {
            node.reserved.add_times(&it.grant().on_node, sign * Amount::from(it.set.count));
            node.is_reserved = sign > 0;
        });
    }
}
