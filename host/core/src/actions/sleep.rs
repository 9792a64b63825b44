//! Keeps a backlog that fits nowhere from being looked through at every pass.
//!
//! A pending queue's summaries cannot rule out unlike requests that are mixed, since together they
//! seem to want little. So once backfilling has wasted enough time, each class that fits nowhere
//! falls asleep and is left out of the summaries, until some node has room for it.

use super::Context;
use crate::index::Cluster;
use crate::model::{ClassKey, Lanes};
use crate::placement::candidates;
use crate::state::{EquivalenceClass, Stamp, Topic};

/// Putting a job to sleep costs about as much as looking at it this many times.
const LOOKS_FOR_EACH_JOB: u64 = 16;

/// Past this many kinds of room, the rest are merged into one.
const ROOMS_KEPT: usize = 16;

pub fn note_backfill_effort(cx: &mut Context<'_>, looks: u64) {
    let bearable = LOOKS_FOR_EACH_JOB * cx.tx.jobs().len() as u64;
    let wasted = &mut cx.pending().walks.backfill_looks;
    *wasted += looks;
    if *wasted <= bearable {
        return;
    }
    *wasted = 0;
    wake_those_that_fit(cx);
    let cluster = cx.cluster();
    let hopeless: Vec<ClassKey> = (cx.tx.classes().table.values())
        .filter(|class| class.asks > 0 && !cluster.pending().unschedulable.is_asleep(class.key))
        // Those with few nodes wait behind gates.
        .filter(|class| cluster.sorted_nodes().few_for(cluster.state, class).is_none())
        .filter(|class| !fits_somewhere(cluster, class))
        .map(|class| class.key)
        .collect();
    if !hopeless.is_empty() {
        cx.index.pending.get_mut(&cx.tx).put_to_sleep(&cx.tx, &hopeless);
    }
}

/// Must come before a pre-filter that leaves sleepers out.
pub fn wake_those_that_fit(cx: &mut Context<'_>) {
    let now = cx.tx.changes().now();
    let Some(since) = cx.pending().unschedulable.take_check(now) else { return };
    let cluster = cx.cluster();
    let rooms = new_rooms(cluster, since);
    let wakes = |&class: &ClassKey| {
        let class = &cluster.state[class];
        class.asks == 0
            || rooms.iter().any(|room| class.least.may_fit_in(room))
                && fits_somewhere(cluster, class)
    };
    let woken: Vec<ClassKey> = cluster.pending().unschedulable.asleep().filter(wakes).collect();
    let pending = cx.index.pending.get_mut(&cx.tx);
    woken.into_iter().for_each(|class| pending.wake(&cx.tx, class));
}

/// What has begun to fit `since` then fits in one of these.
fn new_rooms(cluster: Cluster<'_>, since: Stamp) -> Vec<Lanes> {
    let (changes, mut rooms) = (cluster.state.changes(), Vec::<Lanes>::new());
    if changes.any_since(since, &[Topic::Openings]) {
        return vec![cluster.sorted_nodes().most_free(cluster.state)];
    }
    for node in changes.nodes.since(since).filter_map(|node| cluster.state.nodes().get(node)) {
        let room = node.free.lanes();
        if rooms.iter().any(|larger| room.may_fit_in(larger)) {
            continue;
        }
        rooms.retain(|smaller| !smaller.may_fit_in(&room));
        match rooms.get_mut(ROOMS_KEPT - 1) {
            Some(last) => *last = last.max(room),
            None => rooms.push(room),
        }
    }
    rooms
}

fn fits_somewhere(cluster: Cluster<'_>, class: &EquivalenceClass) -> bool {
    candidates::first(cluster, class, |_, _| true).node().is_some()
}
