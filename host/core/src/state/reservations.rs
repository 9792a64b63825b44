//! Nodes and quota that are held for a job that would otherwise starve.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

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
}

/// A reservation's place in the order of service: by precedence, then oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn(Reverse<i64>, u64);

#[derive(Default)]
pub struct Reservations {
    by_turn: BTreeMap<Turn, Arc<Reservation>>,
    turns: FxHashMap<JobKey, Turn>,
    made: u64,
    with_topology: usize,
    /// The jobs that hold some quota.
    with_quota: FxHashSet<JobKey>,
}

impl Reservations {
    pub fn is_empty(&self) -> bool {
        self.by_turn.is_empty()
    }

    /// In the order of service.
    pub fn iter(&self) -> impl Iterator<Item = &Reservation> {
        self.by_turn.values().map(Arc::as_ref)
    }

    pub fn turn_of(&self, job: JobKey) -> Option<Turn> {
        self.turns.get(&job).copied()
    }

    pub fn at(&self, turn: Turn) -> Option<&Arc<Reservation>> {
        self.by_turn.get(&turn)
    }

    pub fn is_last(&self, job: JobKey) -> bool {
        self.by_turn.values().next_back().is_some_and(|last| last.job == job)
    }

    /// Those of less precedence, the last first.
    pub fn below(&self, precedence: i64) -> impl Iterator<Item = &Reservation> {
        self.by_turn
            .values()
            .rev()
            .map(Arc::as_ref)
            .take_while(move |it| it.precedence < precedence)
    }

    pub fn any_has_a_topology(&self) -> bool {
        self.with_topology > 0
    }

    pub fn holders_of_quota(&self) -> impl Iterator<Item = JobKey> {
        self.with_quota.iter().copied()
    }
}

pub fn of(state: &State, job: JobKey) -> Option<&Reservation> {
    let turn = state[job].has_reservation.then(|| state.reservations.turn_of(job))??;
    state.reservations.at(turn).map(Arc::as_ref)
}

pub fn nodes_of(state: &State, job: JobKey) -> FxHashSet<NodeKey> {
    of(state, job).iter().flat_map(|held| &held.assignments).map(|it| it.node()).collect()
}

/// It takes the place of the job's present one, or else goes ahead of those of lower precedence.
pub fn set(tx: &mut Transaction<'_>, new: Reservation) {
    let state = tx.lasting();
    let own = take(state, new.job).map(|(turn, _)| turn);
    state.reservations.made += 1;
    let last = Turn(Reverse(new.precedence), state.reservations.made);
    state.job_mut(new.job).is_as_it_came = false;
    put(state, own.filter(|own| own.0 == last.0).unwrap_or(last), Arc::new(new));
}

/// Replaces the holds of a job that has a reservation.
pub fn hold_quota(tx: &mut Transaction<'_>, job: JobKey, holds: Vec<(QuotaKey, Hold)>) {
    let state = tx.lasting();
    drop_holds(state, job);
    state.reservations.with_quota.extend((!holds.is_empty()).then_some(job));
    let turn = |job| state.reservations.turn_of(job);
    for (quota, hold) in holds {
        let others = &mut state.quotas.table[quota].holds;
        others.insert(others.partition_point(|it| turn(it.job) < turn(job)), hold);
        state.changes.quotas.mark(quota, &mut state.changes.now);
    }
}

pub fn release_all_quota(tx: &mut Transaction<'_>) {
    let state = tx.lasting();
    for job in std::mem::take(&mut state.reservations.with_quota) {
        quotas::each_of(state, job, |quota, _| quota.holds.clear());
    }
}

fn drop_holds(state: &mut State, job: JobKey) {
    if state.reservations.with_quota.remove(&job) {
        quotas::each_of(state, job, |quota, _| quota.holds.retain(|hold| hold.job != job));
    }
}

pub fn cancel(tx: &mut Transaction<'_>, job: JobKey) {
    remove(tx.lasting(), job);
}

pub fn cancel_each(tx: &mut Transaction<'_>, is_void: impl Fn(&State, &Reservation) -> bool) {
    cancel_where(tx.lasting(), is_void);
}

pub(super) fn cancel_where(state: &mut State, is_void: impl Fn(&State, &Reservation) -> bool) {
    let void = state.reservations.iter().filter(|held| is_void(state, held));
    void.map(|held| held.job).collect::<Vec<JobKey>>().into_iter().for_each(|it| remove(state, it));
}

pub(super) fn cancel_on(state: &mut State, node: NodeKey) {
    state[node].holder.into_iter().for_each(|job| remove(state, job));
}

fn remove(state: &mut State, job: JobKey) {
    take(state, job);
    drop_holds(state, job);
}

/// A job holds room only for a gang that it still waits to start.
pub(super) fn review(state: &mut State, job: JobKey) {
    match of(state, job).map(|held| state[job].gangs().any(|gang| gang == held.gang)) {
        Some(true) => state.changes.holders.mark(job, &mut state.changes.now),
        Some(false) => remove(state, job),
        None => {}
    }
}

pub(super) fn put(state: &mut State, turn: Turn, reservation: Arc<Reservation>) {
    book(state, &reservation, 1);
    state.reservations.turns.insert(reservation.job, turn);
    state.reservations.by_turn.insert(turn, reservation);
}

pub(super) fn take(state: &mut State, job: JobKey) -> Option<(Turn, Arc<Reservation>)> {
    let turn = state.reservations.turns.remove(&job)?;
    let reservation = state.reservations.by_turn.remove(&turn)?;
    book(state, &reservation, -1);
    Some((turn, reservation))
}

fn book(state: &mut State, reservation @ &Reservation { job, .. }: &Reservation, sign: Amount) {
    state.jobs[job].has_reservation = sign > 0;
    state.changes.holders.mark(job, &mut state.changes.now);
    if reservation.gang.iter().any(|set| state[set.class()].request.topology.is_some()) {
        let count = &mut state.reservations.with_topology;
        *count = count.strict_add_signed(sign as isize);
    }
    for it in &reservation.assignments {
        state.change_node(it.node(), |node| {
            node.reserved.add_times(&it.grant().on_node, sign * Amount::from(it.set.count));
            node.holder = (sign > 0).then_some(job);
        });
    }
}
