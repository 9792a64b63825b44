//! Replays what each group wanted and held, beside the host's weighted max-min share of the cluster.

use apportion_core::waterfill::{Claim, Waterfill};
use apportion_core::{Amount, MAX_AMOUNT, Millis, Request, VCORE, seconds};
use serde::Serialize;

use super::Yardstick;
use super::groups::{Claimant, Groups};
use super::stock::Stock;
use crate::record::{Outcome, Placed, Record};
use crate::workload::{Change, Workload};

/// Shares are exact while at most this many groups are active. With more, they are divided again
/// only once in so many changes, which keeps the cost in proportion to the run.
const EXACT_UP_TO: usize = 256;

const SERIES_SHOWN: usize = 8;
const BUCKETS: usize = 240;

/// Sums of amounts over milliseconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Account {
    pub received: f64,
    pub entitled: f64,
    /// Of the share, what it did not hold.
    pub shortfall: f64,
    pub longest_starvation: Millis,
}

/// What the groups with the most work held and were entitled to, as means over equal steps of time.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Timeline {
    /// In seconds from the start of the run.
    pub from: f64,
    pub step: f64,
    pub series: Vec<Series>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Series {
    /// As people see it.
    pub name: String,
    pub held: Vec<f64>,
    pub share: Vec<f64>,
}

pub(super) struct Books {
    pub accounts: Vec<Account>,
    pub capacity_time: f64,
    pub timeline: Timeline,
}

/// A task begins to wait, gets its room, or gives it back.
pub(super) struct Move {
    at: Millis,
    job: u32,
    task: u32,
    waiting: i8,
    running: i8,
    held: Amount,
}

pub(super) fn held(request: &Request, placed: &Placed, yardstick: &Yardstick) -> Amount {
    if yardstick.resource == VCORE { placed.cores } else { asked(request, yardstick) }
}

fn asked(request: &Request, yardstick: &Yardstick) -> Amount {
    request.resources.get(&yardstick.resource).copied().unwrap_or(0)
}

/// In order of time. A rejected job never had a claim.
pub(super) fn changes(workload: &Workload, record: &Record, yardstick: &Yardstick) -> Vec<Move> {
    let mut moves = Vec::with_capacity(3 * record.attempts.len());
    for attempt in record.attempts.iter().filter(|attempt| attempt.outcome != Outcome::Rejected) {
        let (job, task) = (attempt.job, attempt.task);
        let waits = attempt.placement.is_none_or(|placed| placed.at > attempt.submitted);
        moves.extend(waits.then_some(Move {
            at: attempt.submitted,
            job,
            task,
            waiting: 1,
            running: 0,
            held: 0,
        }));
        let Some(placed) = attempt.placement else { continue };
        let held = held(workload.jobs[job as usize].request_of(task), &placed, yardstick);
        moves.push(Move { at: placed.at, job, task, waiting: -i8::from(waits), running: 1, held });
        moves.extend(attempt.ended.map(|at| Move {
            at,
            job,
            task,
            waiting: 0,
            running: -1,
            held: -held,
        }));
    }
    moves.sort_by_key(|change| change.at);
    moves
}

#[derive(Clone, Default)]
struct State {
    waiting: i64,
    running: i64,
    pending: i128,
    held: Amount,
    share: Amount,
    settled_at: Millis,
    starved_since: Option<Millis>,
    /// What it could use, within the maximums at and below it.
    demand: Amount,
    /// Of a queue above the groups: its children that have been active since the last division.
    active: Vec<usize>,
    is_listed: bool,
    series: Option<usize>,
}

struct Replay {
    tree: Vec<Claimant>,
    states: Vec<State>,
    root: usize,
    from: Millis,
    books: Books,
    waterfill: Waterfill,
    claims: Vec<Claim>,
}

pub(super) fn divide(
    workload: &Workload,
    record: &Record,
    moves: &[Move],
    groups: &Groups,
    yardstick: &Yardstick,
) -> Books {
    let (from, end) = (yardstick.from, record.end.max(yardstick.from));
    let stock = Stock::of(workload, &yardstick.resource);
    let tree = groups.tree(&workload.queues, &stock);
    let accounts = vec![Account::default(); groups.names.len()];
    let timeline = Timeline {
        from: seconds(from),
        step: seconds(end - from).max(1.0) / BUCKETS as f64,
        series: Vec::new(),
    };
    let mut replay = Replay {
        states: vec![State::default(); tree.len()],
        tree,
        root: groups.names.len(),
        from,
        books: Books { accounts, capacity_time: 0.0, timeline },
        waterfill: Waterfill::default(),
        claims: Vec::new(),
    };
    replay.choose_series(workload, groups, yardstick);

    let offered = |node: usize| {
        workload.nodes[node].spec.resources.get(&yardstick.resource).copied().unwrap_or(0)
    };
    let (mut capacity, mut is_down) =
        ((0..workload.nodes.len()).map(offered).sum::<Amount>(), vec![false; workload.nodes.len()]);
    let (mut moves, mut events) = (moves.iter().peekable(), workload.events.iter().peekable());
    let (mut now, mut credit, mut active, mut touched) = (0, 0, 0, Vec::new());
    loop {
        let next = [moves.peek().map(|it| it.at), events.peek().map(|it| it.at)]
            .into_iter()
            .flatten()
            .min();
        let next = next.map_or(end, |next| next.min(end));
        replay.books.capacity_time += capacity as f64 * (next.max(from) - now.max(from)) as f64;
        now = next;
        if now == end {
            break;
        }
        while let Some(change) = moves.next_if(|change| change.at == now) {
            let group = groups.of_job[change.job as usize] as usize;
            let request = workload.jobs[change.job as usize].request_of(change.task);
            replay.apply(group, change, asked(request, yardstick));
            touched.push(group);
        }
        credit += touched.len() * EXACT_UP_TO;
        touched.drain(..).for_each(|group| replay.note_starvation(group, now, false));
        while let Some(event) = events.next_if(|event| event.at == now) {
            match event.change {
                Change::Fail(node) | Change::Recover(node) => {
                    let was_down = std::mem::replace(
                        &mut is_down[node],
                        matches!(event.change, Change::Fail(_)),
                    );
                    capacity +=
                        offered(node) * (Amount::from(was_down) - Amount::from(is_down[node]));
                }
                Change::Queues(ref root) => replay.tree = groups.tree(root, &stock),
                Change::Policy(..) => {}
            }
            credit = active;
        }
        if credit >= active {
            (credit, active) = (0, replay.sum_demand(replay.root));
            replay.share_out(replay.root, capacity, now);
        }
    }
    for group in 0..groups.names.len() {
        replay.settle(group, end);
        replay.note_starvation(group, end, true);
    }
    let mean = replay.books.timeline.step * 1000.0 * yardstick.per_unit();
    for series in &mut replay.books.timeline.series {
        series.held.iter_mut().chain(&mut series.share).for_each(|sum| *sum /= mean);
    }
    replay.books
}

impl Replay {
    /// By the workload alone, so that every variant shows the same ones.
    fn choose_series(&mut self, workload: &Workload, groups: &Groups, yardstick: &Yardstick) {
        let mut work: Vec<(f64, usize)> =
            (0..groups.names.len()).map(|group| (0.0, group)).collect();
        for (job, &group) in workload.jobs.iter().zip(&groups.of_job) {
            work[group as usize].0 += job.asks_for(&yardstick.resource) * job.duration as f64;
        }
        work.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (position, &(_, group)) in work.iter().take(SERIES_SHOWN).enumerate() {
            self.states[group].series = Some(position);
            let (name, zeros) = (groups.display_name(group, workload), vec![0.0; BUCKETS]);
            self.books.timeline.series.push(Series { name, held: zeros.clone(), share: zeros });
        }
    }

    fn apply(&mut self, group: usize, change: &Move, asked: Amount) {
        self.settle(group, change.at);
        let state = &mut self.states[group];
        state.waiting += i64::from(change.waiting);
        state.running += i64::from(change.running);
        state.pending += i128::from(asked) * i128::from(change.waiting);
        state.held += change.held;
        // Between two divisions, a share must not outlast the demand for it.
        state.share = state
            .share
            .min((state.pending + i128::from(state.held)).min(MAX_AMOUNT.into()) as Amount);
        let mut index = group;
        while index != self.root && !std::mem::replace(&mut self.states[index].is_listed, true) {
            let parent = self.tree[index].parent;
            self.states[parent].active.push(index);
            index = parent;
        }
    }

    fn note_starvation(&mut self, group: usize, now: Millis, is_the_end: bool) {
        let (state, now) = (&mut self.states[group], now.max(self.from));
        if state.waiting > 0 && state.running == 0 && !is_the_end {
            state.starved_since.get_or_insert(now);
        } else if let Some(since) = state.starved_since.take() {
            let longest = &mut self.books.accounts[group].longest_starvation;
            *longest = (now - since).max(*longest);
        }
    }

    /// Drops those that want nothing, and returns how many are left below.
    fn sum_demand(&mut self, index: usize) -> usize {
        let mut active = std::mem::take(&mut self.states[index].active);
        let (mut count, mut demand) =
            (0, self.states[index].pending + i128::from(self.states[index].held));
        active.retain(|&child| {
            count += 1 + self.sum_demand(child);
            let child = &mut self.states[child];
            demand += i128::from(child.demand);
            child.is_listed = child.pending > 0 || child.held > 0 || !child.active.is_empty();
            child.is_listed
        });
        let state = &mut self.states[index];
        (state.active, state.demand) =
            (active, demand.min(self.tree[index].max.min(MAX_AMOUNT).into()) as Amount);
        count
    }

    fn share_out(&mut self, index: usize, share: Amount, now: Millis) {
        if index < self.root {
            if share != self.states[index].share {
                self.settle(index, now);
                self.states[index].share = share;
            }
            return;
        }
        let active = std::mem::take(&mut self.states[index].active);
        let claim = |replay: &Self, child: usize| {
            let (Claimant { guaranteed, weight, .. }, demand) =
                (replay.tree[child], replay.states[child].demand);
            Claim { floor: guaranteed.min(demand), demand, weight }
        };
        let mut claims = std::mem::take(&mut self.claims);
        claims.clear();
        claims.extend(active.iter().map(|&child| claim(self, child)));
        let level = self.waterfill.level(share, &claims);
        self.claims = claims;
        for &child in &active {
            self.share_out(child, level.share(&claim(self, child)), now);
        }
        self.states[index].active = active;
    }

    fn settle(&mut self, group: usize, now: Millis) {
        let (state, account) = (&mut self.states[group], &mut self.books.accounts[group]);
        let since = std::mem::replace(&mut state.settled_at, now).max(self.from);
        if now <= since || (state.held, state.share) == (0, 0) {
            return;
        }
        let (held, share, length) = (state.held as f64, state.share as f64, (now - since) as f64);
        account.received += held * length;
        account.entitled += share * length;
        account.shortfall += (share - held).max(0.0) * length;
        let Timeline { step, series, .. } = &mut self.books.timeline;
        let Some(series) = state.series.map(|position| &mut series[position]) else { return };
        let (step, start, stop) =
            (*step * 1000.0, (since - self.from) as f64, (now - self.from) as f64);
        for bucket in (start / step) as usize..BUCKETS.min((stop / step) as usize + 1) {
            let overlap =
                (stop.min((bucket + 1) as f64 * step) - start.max(bucket as f64 * step)).max(0.0);
            series.held[bucket] += held * overlap;
            series.share[bucket] += share * overlap;
        }
    }
}
