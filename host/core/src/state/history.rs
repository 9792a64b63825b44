//! Time, and the usage history that it brings.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::ledger::{Usage, sane};
use super::{State, Topic, Transaction, books, configuration, shares};
use crate::model::*;

pub fn advance_to(tx: &mut Transaction<'_>, now: Millis) {
    tx.lasting().clock.advance_to(now);
}

/// Policies see the present from here on.
pub fn refresh(tx: &mut Transaction<'_>) {
    let state = tx.lasting();
    state.clock.seen = state.clock.now;
    state.changes.mark(Topic::Refresh);
}

pub fn export(state: &State, at: Millis) -> History {
    let mut clock = state.clock.clone();
    clock.advance_to(at);
    let record = |member: Member, queue: &Arc<str>, job| {
        let sums_of = |(resource, Usage { consumed, recent, period })| {
            let entitled = shares::entitled(state, member, resource, clock.now.at) as f64;
            Sums { consumed, entitled, recent, period }
        };
        let sums: Vec<Sums> =
            state.ledger(member).totals(&clock).enumerate().map(sums_of).collect();
        let active_since = state.ledger(member).active_since();
        let is_blank = sums.iter().all(|sums| *sums == Sums::default());
        (!is_blank).then(|| UsageRecord { queue: queue.clone(), job, active_since, sums })
    };
    let jobs = state.jobs.values().filter_map(|job| {
        record(
            Member::Job(job.id.key),
            &state[job.queue].path,
            Some((job.subject.name.clone(), job.submitted)),
        )
    });
    History {
        at: clock.now.at,
        resources: state.resources.all().to_vec(),
        queues: state
            .queues
            .iter()
            .filter_map(|it| record(Member::Queue(it.id.key), &it.path, None))
            .collect(),
        jobs: jobs.collect(),
        began: Some(state.began),
        ledgers: books::export(state, clock.now.at),
    }
}

pub fn restore(tx: &mut Transaction<'_>, history: &History) {
    let state = tx.lasting();
    let columns: Vec<Resource> = state
        .naming(|state| history.resources.iter().map(|it| state.resources.intern(it)).collect());
    let jobs: FxHashMap<_, Member> = (state.jobs.values())
        .map(|job| ((job.queue, job.subject.name.clone(), job.submitted), Member::Job(job.id.key)))
        .collect();
    let known_queues = state.queues.keys().len();
    for record in history.queues.iter().chain(&history.jobs) {
        let Some(queue) = state.queues.find_or_remember(&record.queue, state.clock.now.at) else {
            continue;
        };
        let member = match record.job.clone() {
            None => Some(Member::Queue(queue)),
            Some((name, submitted)) => jobs.get(&(queue, name, submitted)).copied(),
        };
        member.into_iter().for_each(|it| restore_member(state, it, (record, &columns), history.at));
    }
    state.began = history.began.map_or(state.began, |began| began.min(state.began));
    books::restore(state, history, &columns);
    if state.queues.keys().len() > known_queues {
        configuration::review_queues(state);
    }
    state.changes.mark(Topic::RestoredHistory);
}

/// Since the record was made, it is taken to have held, and been entitled to, what it holds now.
fn restore_member(
    state: &mut State,
    member: Member,
    (record, columns): (&UsageRecord, &[Resource]),
    at: Millis,
) {
    let at = at.clamp(0, state.now().max(0));
    let active_since = record.active_since.filter(|_| state.ledger(member).tasks > 0);
    let sums = columns.iter().copied().zip(record.sums.iter().copied());
    for (resource, Sums { entitled, .. }) in sums.clone() {
        let held = state.ledger(member).get(resource).allocated;
        let gap = i128::from(held) * i128::from(state.now() - at);
        shares::restore(
            state,
            member,
            resource,
            active_since.map_or(0, |_| sane(entitled) as i128) + gap,
        );
    }
    let (ledger, clock) = state.ledger_mut(member);
    ledger.restore(sums, active_since, at, clock);
    if let Member::Job(job) = member {
        state.job_mut(job).is_as_it_came = false;
    }
}
