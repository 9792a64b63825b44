//! Keeps the ledgers of a job and of the queues above it.

use super::{Balance, State, classes, shares};
use crate::model::{Amount, Amounts, ClassKey, JobKey, Member, QueueKey};

/// Counts tasks in or out, by which the job and its queues may wake or fall idle.
pub fn count_tasks(state: &mut State, job: JobKey, class: ClassKey, change: i64) {
    classes::count_tasks(state, class, change);
    let mut member = Member::Job(job);
    loop {
        let (ledger, clock) = state.ledger_mut(member);
        let was_active = ledger.tasks > 0;
        ledger.tasks = ledger.tasks.strict_add_signed(change as i32);
        let is_active = ledger.tasks > 0;
        if was_active != is_active {
            ledger.restart(clock);
            shares::restart(state, member);
        }
        let Some(parent) = state.parent_of(member) else { return };
        if was_active != is_active {
            list_as_active(state, member, parent, is_active);
        }
        member = Member::Queue(parent);
    }
}

fn list_as_active(state: &mut State, member: Member, parent: QueueKey, is_active: bool) {
    let position = state.ledger(member).active_position;
    let active = &mut state.queues.table[parent].active;
    let moved = if is_active {
        active.push(member);
        Some((member, active.len() as u32 - 1))
    } else {
        active.swap_remove(position as usize);
        active.get(position as usize).map(|&moved| (moved, position))
    };
    if let Some((member, position)) = moved {
        state.ledger_mut(member).0.active_position = position;
    }
    if matches!(member, Member::Queue(queue) if state[queue].is_draining) {
        state.changes.listings.mark(parent, &mut state.changes.now);
    }
}

/// Changes what they hold or wait for.
pub fn post(
    state: &mut State,
    key: JobKey,
    amounts: &Amounts,
    change: impl Fn(&mut Balance, Amount) + Copy,
) {
    state.job_mut(key);
    let job = &mut state.jobs[key];
    job.account_changed = state.changes.now;
    job.is_as_it_came &=
        job.stake.is_none() && job.ledger.active_since() == Some(state.clock.now.at);
    job.ledger.settle(&state.clock);
    job.ledger.adjust(amounts, change);
    let mut next = Some(job.queue);
    while let Some(key) = next {
        let queue = &mut state.queues.table[key];
        queue.meter.catch_up(&queue.ledger, state.clock.now.at);
        queue.ledger.settle(&state.clock);
        queue.ledger.adjust(amounts, change);
        state.changes.accounts.mark(key, &mut state.changes.now);
        next = queue.parent;
    }
}

pub fn post_pending(state: &mut State, job: JobKey, class: ClassKey, tasks: i64) {
    let asked = state[class].grants.pending.clone();
    post(state, job, &asked, |it, amount| it.pending += i128::from(amount) * i128::from(tasks));
}

/// Changes what the job and its queues will hold. Their places in line do not depend on it.
pub fn post_prospect(
    state: &mut State,
    job: JobKey,
    amounts: &Amounts,
    change: impl Fn(&mut Balance, Amount) + Copy,
) {
    state.jobs[job].ledger.adjust(amounts, change);
    let mut next = Some(state[job].queue);
    while let Some(key) = next {
        let queue = &mut state.queues.table[key];
        queue.ledger.adjust(amounts, change);
        state.changes.prospects.mark(key, &mut state.changes.now);
        next = queue.parent;
    }
}

/// A gang is evicted whole, so a change to one task bears on every node that has another.
pub fn note_gang_change(state: &mut State, job: JobKey) {
    if state[job].is_gang() {
        state.changes.terms.mark(state.jobs[job].queue, &mut state.changes.now);
        state.changes.gangs.mark(job, &mut state.changes.now);
    }
}
