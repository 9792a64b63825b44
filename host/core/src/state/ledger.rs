//! What a queue or a job holds, wants and has used.
//!
//! History is summed only when an allocation or a share changes, so time passing costs nothing.

use std::f64::consts::LN_2;

use smallvec::SmallVec;

use crate::model::{Amount, Amounts, Clock, MAX_AMOUNT, Millis, Moment, Resource, Sums, Total};

/// Sums of amount times milliseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub consumed: f64,
    pub recent: f64,
    pub period: f64,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed(8))]
pub struct Balance {
    /// Wide, since far more may be asked for than exists.
    pub pending: i128,
    pub allocated: Amount,
    /// The part of `pending` for which evictions are making room.
    pub nominated: Amount,
    /// The part of `allocated` that is being evicted.
    pub leaving: Amount,
}

#[derive(Clone, Copy, Debug, Default)]
struct Past {
    /// Up to the ledger's `settled_at`.
    usage: Usage,
    /// Up to the last refresh, if that was before `settled_at`.
    seen: Usage,
}

impl Balance {
    pub fn demand(&self) -> Amount {
        (self.pending + i128::from(self.allocated)).min(MAX_AMOUNT.into()) as Amount
    }

    /// The allocation once evictions under way are done.
    pub fn prospect(&self) -> Amount {
        self.allocated + self.nominated - self.leaving
    }
}

/// How history carries over a stretch of time with a steady allocation.
#[derive(Clone, Copy)]
struct Stretch {
    length: f64,
    /// The fraction of `recent` that fades.
    faded: f64,
    mean_life: f64,
    in_period: f64,
    same_period: bool,
}

impl Stretch {
    fn new(from: Millis, to: Moment, half_life: Millis) -> Self {
        let length = (to.at - from) as f64;
        let mean_life = half_life as f64 / LN_2;
        Self {
            length,
            // The platform's own exponential may round differently from one machine to the next.
            faded: -libm::expm1(-length / mean_life),
            mean_life,
            in_period: (to.at - from.max(to.period_start)) as f64,
            same_period: from >= to.period_start,
        }
    }

    fn carry(&self, usage: Usage, balance: &Balance) -> Usage {
        let rate = balance.allocated as f64;
        Usage {
            consumed: usage.consumed + rate * self.length,
            recent: usage.recent + (rate * self.mean_life - usage.recent) * self.faded,
            period: if self.same_period { usage.period } else { 0.0 } + rate * self.in_period,
        }
    }
}

#[derive(Debug)]
pub struct Ledger {
    balances: SmallVec<[Balance; 2]>,
    /// Empty until it has held something for a while.
    past: Box<[Past]>,
    /// Waiting and running; the claimant is active while there are any.
    pub tasks: u32,
    /// Its position among its parent's active children, while it is one.
    pub(super) active_position: u32,
    active_since: Millis,
    settled_at: Millis,
}

static NOTHING: Balance = Balance { pending: 0, allocated: 0, nominated: 0, leaving: 0 };

impl Ledger {
    pub(super) fn new(now: Millis) -> Self {
        Self {
            balances: SmallVec::new(),
            past: Box::default(),
            tasks: 0,
            active_position: 0,
            active_since: now,
            settled_at: now,
        }
    }

    pub fn get(&self, resource: Resource) -> &Balance {
        self.balances.get(resource).unwrap_or(&NOTHING)
    }

    /// Past so many, it has never had any.
    pub(super) fn resources(&self) -> usize {
        self.balances.len()
    }

    pub fn demand(&self) -> Amounts {
        Amounts::from_fn(self.balances.len(), |it| self.balances[it].demand())
    }

    /// An allocation may change only after [`Self::settle`].
    pub(super) fn adjust(
        &mut self,
        amounts: &Amounts,
        mut change: impl FnMut(&mut Balance, Amount),
    ) {
        for (resource, amount) in amounts.nonzero() {
            change(self.at(resource), amount);
        }
    }

    /// Brings history up to now.
    pub(super) fn settle(&mut self, clock: &Clock) {
        let since = std::mem::replace(&mut self.settled_at, clock.now.at);
        if since == clock.now.at || self.is_blank() {
            return;
        }
        self.widen_past();
        if since <= clock.seen.at && clock.seen.at < clock.now.at {
            let to_refresh = Stretch::new(since, clock.seen, clock.half_life);
            for (past, balance) in self.past.iter_mut().zip(&self.balances) {
                past.seen = to_refresh.carry(past.usage, balance);
            }
        }
        let to_now = Stretch::new(since, clock.now, clock.half_life);
        for (past, balance) in self.past.iter_mut().zip(&self.balances) {
            past.usage = to_now.carry(past.usage, balance);
        }
    }

    /// Restarts what counts from the start of activity. `recent` and `period` go on.
    pub(super) fn restart(&mut self, clock: &Clock) {
        self.settle(clock);
        self.active_since = clock.now.at;
        self.past.iter_mut().for_each(|it| (it.usage.consumed, it.seen.consumed) = (0.0, 0.0));
    }

    /// As of the last refresh, like all that follows.
    pub fn age(&self, clock: &Clock) -> Millis {
        if self.tasks == 0 { 0 } else { (clock.seen.at - self.active_since).max(0) }
    }

    /// A reader of each resource's usage, which works out the fading once for all.
    pub fn usage(&self, clock: &Clock) -> impl Fn(Resource) -> Usage {
        let stretch = (self.settled_at <= clock.seen.at && !self.is_blank())
            .then(|| Stretch::new(self.settled_at, clock.seen, clock.half_life));
        move |resource| {
            let past = self.past_of(resource);
            stretch.map_or(past.seen, |stretch| stretch.carry(past.usage, self.get(resource)))
        }
    }

    pub fn active_since(&self) -> Option<Millis> {
        (self.tasks > 0).then_some(self.active_since)
    }

    /// As of now, not of the last refresh.
    pub fn totals(&self, clock: &Clock) -> impl Iterator<Item = Usage> {
        let stretch = Stretch::new(self.settled_at, clock.now, clock.half_life);
        (0..self.balances.len()).map(move |it| stretch.carry(self.past_of(it).usage, self.get(it)))
    }

    /// Whether it has used nothing in this period, and `recent` is down to a millisecond of the
    /// whole cluster.
    pub fn has_faded(&self, clock: &Clock, cluster: &Total) -> bool {
        let is_faint = |(resource, usage): (Resource, Usage)| {
            usage.period == 0.0 && usage.recent < cluster.get(resource).max(1) as f64
        };
        self.totals(clock).enumerate().all(is_faint)
    }

    /// Takes on sums that were true `at` an earlier time. Since then it is taken to have held what
    /// it holds now.
    pub(super) fn restore(
        &mut self,
        sums: impl Iterator<Item = (Resource, Sums)>,
        active_since: Option<Millis>,
        at: Millis,
        clock: &Clock,
    ) {
        for (resource, sums) in sums {
            self.at(resource);
            self.widen_past();
            self.past[resource].usage = Usage {
                consumed: active_since.map_or(0.0, |_| sane(sums.consumed)),
                recent: sane(sums.recent),
                period: sane(sums.period),
            };
        }
        self.active_since = active_since.map_or(self.active_since, |since| since.clamp(0, at));
        self.settled_at = at;
        self.settle(clock);
    }

    fn is_blank(&self) -> bool {
        self.past.is_empty() && self.balances.iter().all(|it| it.allocated == 0)
    }

    fn past_of(&self, resource: Resource) -> Past {
        self.past.get(resource).copied().unwrap_or_default()
    }

    fn widen_past(&mut self) {
        if self.past.len() < self.balances.len() {
            self.past = (0..self.balances.len()).map(|it| self.past_of(it)).collect();
        }
    }

    fn at(&mut self, resource: Resource) -> &mut Balance {
        if self.balances.len() <= resource {
            self.balances.resize(resource + 1, NOTHING);
        }
        &mut self.balances[resource]
    }
}

/// A stored sum may be any number.
pub(super) fn sane(sum: f64) -> f64 {
    if (0.0..1e36).contains(&sum) { sum } else { 0.0 }
}
