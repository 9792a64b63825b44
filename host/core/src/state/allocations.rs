//! Gives a task its room on a node, and takes it back.

use std::sync::Arc;

use super::quotas::{self, Use};
use super::tasks::Allocation;
use super::{Phase, State, Topic, accounts, evictions};
use crate::model::*;

pub fn occupy(
    state: &mut State,
    class: ClassKey,
    Assignment { node, grant }: &Assignment,
    sign: Amount,
) -> QueueingHint {
    state.change_node(*node, |node| node.used.add_times(&grant.on_node, sign));
    tell_constraints(state, class, *node, sign > 0)
}

pub fn tell_constraints(
    state: &mut State,
    class: ClassKey,
    node: NodeKey,
    is_there: bool,
) -> QueueingHint {
    let hint = state.constraints.tell(&state[class].request, state[node].id, is_there);
    if hint == QueueingHint::AnyNode {
        state.changes.mark(Topic::Openings);
    }
    hint
}

/// For room that is already occupied.
pub fn allocate(state: &mut State, key: TaskKey, assignment: Assignment, since: Millis) {
    let job = state[key].job;
    charge(state, job, &assignment.grant, 1);
    count_resident(state, key, &assignment, 1);
    quotas::set_running(state, job, true);
    state.job_mut(job).is_admitted = true;
    let (on_node, in_job) =
        (state[assignment.node].tasks.len() as u32, state[job].placed.len() as u32);
    state.touch_node(assignment.node).tasks.push(key);
    state.job_mut(job).placed.push(key);
    let task = &mut state.tasks[key];
    let ends = task.expected_end(since);
    task.phase = Phase::Running(Allocation { assignment, since, ends, on_node, in_job });
    state.timeline.insert((ends, task.id));
    if task.budget.is_some() {
        state.changes.mark(Topic::Budgets);
    }
}

/// The task is left in no ask.
pub fn release(state: &mut State, key: TaskKey) {
    if state[key].is_leaving() {
        evictions::set_leaving(state, key, false);
    }
    let task = &mut state.tasks[key];
    let Allocation { assignment, ends, on_node, in_job, .. } = task.take_allocation();
    let (job, class) = (task.job, task.template.class);

    state.timeline.remove(&(ends, task.id));
    state.nodes.table[assignment.node].tasks.swap_remove(on_node as usize);
    if let Some(&moved) = state[assignment.node].tasks.get(on_node as usize) {
        state.tasks[moved].allocation_mut().on_node = on_node;
    }
    state.job_mut(job).placed.swap_remove(in_job as usize);
    if let Some(&moved) = state[job].placed.get(in_job as usize) {
        state.tasks[moved].allocation_mut().in_job = in_job;
    }
    occupy(state, class, &assignment, -1);
    count_resident(state, key, &assignment, -1);
    charge(state, job, &assignment.grant, -1);
}

/// For a grant that takes the same of the node.
pub fn recharge(state: &mut State, task: TaskKey, grant: Arc<Grant>) {
    let (job, old, is_leaving) =
        (state[task].job, state[task].assignment().clone(), state[task].is_leaving());
    let new = Assignment { node: old.node, grant };
    if is_leaving {
        evictions::set_leaving(state, task, false);
    }
    for (assignment, sign) in [(&old, -1), (&new, 1)] {
        charge(state, job, &assignment.grant, sign);
        count_resident(state, task, assignment, sign);
    }
    state.touch_node(new.node);
    state.tasks[task].allocation_mut().assignment = new;
    if is_leaving {
        evictions::set_leaving(state, task, true);
    }
}

pub fn expect_end(state: &mut State, task: TaskKey, ends: Millis) {
    state.touch_node(state[task].assignment().node);
    let task = &mut state.tasks[task];
    state.timeline.remove(&(std::mem::replace(&mut task.allocation_mut().ends, ends), task.id));
    state.timeline.insert((ends, task.id));
}

fn count_resident(state: &mut State, task: TaskKey, on: &Assignment, sign: Amount) {
    if state[task].is_resident {
        state.change_node(on.node, |node| node.resident.add_times(&on.grant.on_node, sign));
        quotas::charge(state, state[task].job, Use::Resident, &on.grant.charge, sign);
        _ = if sign > 0 { state.residents.insert(task) } else { state.residents.remove(&task) };
        state.change_layout(on.node);
    }
}

fn charge(state: &mut State, job: JobKey, grant: &Grant, sign: Amount) {
    accounts::post(state, job, &grant.charge, |it, amount| it.allocated += sign * amount);
    accounts::note_gang_change(state, job);
    quotas::charge(state, job, Use::Allocated, &grant.charge, sign);
    let queue = &mut state.queues.table[state.jobs[job].queue];
    queue.own_tasks = queue.own_tasks.strict_add_signed(sign as i32);
    if grant.charge.nonzero().next().is_none() {
        queue.free_riders = queue.free_riders.strict_add_signed(sign as i32);
    }
}
