//! Tasks that are being evicted, and what keeps a task from it.

use super::quotas::{self, Use};
use super::{
    Budget, Phase, State, Task, Topic, Transaction, accounts, allocations, marks, reservations,
};
use crate::model::*;

/// A task that is leaving no longer counts towards its job's minimum.
pub(super) fn set_leaving(state: &mut State, key: TaskKey, is_leaving: bool) {
    let task = &mut state.tasks[key];
    let allocation = task.take_allocation();
    let Assignment { node, grant } = allocation.assignment.clone();
    task.phase = if is_leaving { Phase::Leaving(allocation) } else { Phase::Running(allocation) };
    let Task { id, job, budget, template, .. } = *task;
    let sign: i32 = if is_leaving { 1 } else { -1 };
    state.change_node(node, |node| node.leaving.add_times(&grant.on_node, sign.into()));
    accounts::post_prospect(state, job, &grant.charge, |balance, amount| {
        balance.leaving += Amount::from(sign) * amount;
    });
    accounts::note_gang_change(state, job);
    quotas::charge(state, job, Use::Leaving, &grant.charge, sign.into());
    spend(state, budget, sign);
    let job = state.job_mut(job);
    job.leaving = job.leaving.strict_add_signed(sign);
    job.count_started(&template, -sign);
    _ = if is_leaving { state.leaving.insert(id) } else { state.leaving.remove(&id) };
    if state.constraints.overlooks_leavers {
        show(state, key, !is_leaving);
    }
}

/// Has the constraints take evictions under way as done, or no longer.
pub fn overlook_leavers(tx: &mut Transaction<'_>, overlooks: bool) {
    let state = tx.lasting();
    if std::mem::replace(&mut state.constraints.overlooks_leavers, overlooks) != overlooks
        && state.constraints.may_filter()
    {
        state.leaving.clone().into_iter().for_each(|task| show(state, task.key, !overlooks));
    }
}

/// Nothing is placed meanwhile, so only searches for victims need hear of what this opens.
fn show(state: &mut State, task: TaskKey, is_there: bool) {
    let task = &state[task];
    let (request, node) = (&state[task.template.class].request, state[task.assignment().node].id);
    if state.constraints.tell(request, node, is_there) == QueueingHint::AnyNode {
        state.changes.mark(Topic::Plans);
    }
}

/// For a task that is marked as leaving, and should be gone `by` then.
pub fn confirm(tx: &mut Transaction<'_>, task: TaskKey, by: Millis) {
    let state = tx.lasting();
    state.tasks[task].evictions += 1;
    allocations::expect_end(state, task, by);
    reservations::review(state, state[task].job);
}

/// The same for one of our victims, which has its grace.
pub fn evict(tx: &mut Transaction<'_>, key: TaskKey) {
    let gone_by = tx[key].allocation().ends.min(tx.now().saturating_add(tx[key].grace));
    marks::note_eviction(tx.lasting(), key);
    confirm(tx, key, gone_by);
}

/// The task runs on.
pub fn cancel(tx: &mut Transaction<'_>, key: TaskKey) {
    let state = tx.lasting();
    set_leaving(state, key, false);
    let task = &mut state.tasks[key];
    task.evictions -= 1;
    let (job, ends) = (task.job, task.expected_end(task.allocation().since));
    allocations::expect_end(state, key, ends);
    reservations::review(state, job);
}

pub fn set_protected(tx: &mut Transaction<'_>, task: TaskKey, is_protected: bool) {
    change_terms(tx.lasting(), task).is_protected = is_protected;
}

pub fn add_budget(tx: &mut Transaction<'_>, allowed: u32) -> BudgetId {
    let budgets = &mut tx.lasting().budgets;
    let key =
        budgets.insert(|serial, key| Budget { id: BudgetId { serial, key }, allowed, leaving: 0 });
    budgets[key].id
}

pub fn set_budget(tx: &mut Transaction<'_>, budget: BudgetKey, allowed: u32) {
    let state = tx.lasting();
    let old = std::mem::replace(&mut state.budgets[budget].allowed, allowed);
    if old != allowed {
        state.changes.mark(Topic::Budgets);
        state.changes.mark(Topic::Plans);
    }
}

pub fn remove_budget(tx: &mut Transaction<'_>, budget: BudgetKey) {
    let covered = tx.tasks.values().filter(|task| task.budget == Some(budget));
    for task in covered.map(|task| task.id.key).collect::<Vec<_>>() {
        cover(tx, task, None);
    }
    tx.lasting().budgets.remove(budget);
}

pub fn cover(tx: &mut Transaction<'_>, task: TaskKey, budget: Option<BudgetKey>) {
    let state = tx.lasting();
    let old = std::mem::replace(&mut change_terms(state, task).budget, budget);
    if old != budget && state[task].placed().is_some() {
        state.changes.mark(Topic::Budgets);
    }
    if state[task].is_leaving() {
        spend(state, old, -1);
        spend(state, budget, 1);
    }
}

fn spend(state: &mut State, budget: Option<BudgetKey>, tasks: i32) {
    let Some(budget) = budget.map(|budget| &mut state.budgets[budget]) else { return };
    budget.leaving = budget.leaving.strict_add_signed(tasks);
    state.changes.mark(Topic::Budgets);
    if tasks < 0 {
        state.changes.mark(Topic::Plans);
    }
}

/// For a change to whether it may be evicted, which bears on plans for its node.
fn change_terms(state: &mut State, task: TaskKey) -> &mut Task {
    if let Some(node) = state[task].placed().map(|allocation| allocation.assignment.node) {
        state.touch_node(node);
        state.changes.terms.mark(state.tasks[task].queue, &mut state.changes.now);
        accounts::note_gang_change(state, state[task].job);
    }
    &mut state.tasks[task]
}

/// Notes whether a queue is over its maximum, and returns since when.
pub fn note_over_max(tx: &mut Transaction<'_>, queue: QueueKey, is_over: bool) -> Option<Millis> {
    let state = tx.lasting();
    let since = is_over.then(|| state[queue].over_max_since.unwrap_or(state.now()));
    state.queues.table[queue].over_max_since = since;
    since
}
