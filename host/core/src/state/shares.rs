//! Fair shares, and their sums over time.
//!
//! The jobs of a queue that have the same demand get the same share. They form a band, which keeps
//! it once for all, so that dividing a queue costs no more for a long backlog.

use smallvec::SmallVec;

use super::{State, Transaction};
use crate::model::{Amount, Amounts, BandKey, JobKey, Member, Millis, QueueKey, Resource};

/// Amounts times milliseconds, by resource.
type Sums = SmallVec<[i128; 2]>;

#[derive(Default)]
pub struct Entitlement {
    shares: Amounts,
    /// Up to `as_of`.
    sums: Sums,
    as_of: Millis,
}

pub struct Band {
    /// That of each of its jobs, at the last refresh.
    pub demand: Amounts,
    pub jobs: u32,
    entitlement: Entitlement,
}

/// A job's part in the shares.
#[derive(Default)]
pub struct Stake {
    band: Option<BandKey>,
    /// What it has been entitled to beyond its band's sums.
    offsets: Sums,
}

/// Whom a division gives a share.
#[derive(Clone, Copy)]
pub enum Sharer {
    Queue(QueueKey),
    Band(BandKey),
}

fn add(sums: &mut Sums, resource: Resource, amount: i128) {
    sums.resize(sums.len().max(resource + 1), 0);
    sums[resource] += amount;
}

impl Entitlement {
    fn sum(&self, resource: Resource, at: Millis) -> i128 {
        let since = i128::from(self.shares.get(resource)) * i128::from((at - self.as_of).max(0));
        self.sums.get(resource).unwrap_or(&0) + since
    }

    fn catch_up(&mut self, now: Millis) {
        let elapsed = i128::from(now - std::mem::replace(&mut self.as_of, now));
        for (resource, share) in self.shares.nonzero() {
            add(&mut self.sums, resource, i128::from(share) * elapsed);
        }
    }
}

fn entitlement_of(state: &State, member: Member) -> Option<&Entitlement> {
    match member {
        Member::Queue(queue) => Some(&state[queue].entitlement),
        Member::Job(job) => Some(&state[state[job].stake.as_ref()?.band?].entitlement),
    }
}

pub fn of(state: &State, member: Member, resource: Resource) -> Amount {
    entitlement_of(state, member).map_or(0, |it| it.shares.get(resource))
}

/// Its share, summed from when it became active until then.
pub fn entitled(state: &State, member: Member, resource: Resource, at: Millis) -> i128 {
    let offset = match member {
        Member::Job(job) => state[job].stake.as_ref().and_then(|it| it.offsets.get(resource)),
        Member::Queue(_) => None,
    };
    entitlement_of(state, member).map_or(0, |it| it.sum(resource, at)) + offset.unwrap_or(&0)
}

/// Only at a refresh. Returns whether the share changed.
pub fn set(tx: &mut Transaction<'_>, sharer: Sharer, resource: Resource, share: Amount) -> bool {
    let (now, state) = (tx.now(), tx.lasting());
    let entitlement = match sharer {
        Sharer::Queue(queue) => &mut state.queues.table[queue].entitlement,
        Sharer::Band(band) => &mut state.bands[band].entitlement,
    };
    let has_changed = entitlement.shares.get(resource) != share;
    if has_changed {
        entitlement.catch_up(now);
        *entitlement.shares.at(resource) = share;
    }
    has_changed
}

/// Only at a refresh. Puts the job in the band of its present demand.
pub fn regroup(tx: &mut Transaction<'_>, key: JobKey) {
    let Some(job) = tx.jobs().get(key).filter(|job| job.ledger.tasks > 0) else { return };
    let (demand, queue) = (job.ledger.demand(), job.queue);
    if job.stake.as_ref().and_then(|it| it.band).is_some_and(|it| tx[it].demand == demand) {
        return;
    }
    let state = tx.lasting();
    leave_band(state, key);
    let band = *state.queues.table[queue].bands.entry(demand).or_insert_with_key(|demand| {
        let (demand, entitlement) = (demand.clone(), Entitlement::default());
        state.bands.insert(|_, _| Band { demand, jobs: 0, entitlement })
    });
    state.bands[band].jobs += 1;
    state.jobs[key].stake.get_or_insert_default().band = Some(band);
    shift_offsets(state, key, band, -1);
}

/// Shares that nobody keeps up must not go on adding to the sums.
pub fn clear(tx: &mut Transaction<'_>) {
    for member in tx.members() {
        match member {
            Member::Job(job) => leave_band(tx.lasting(), job),
            Member::Queue(queue) => {
                (0..tx.resources().len()).for_each(|it| _ = set(tx, Sharer::Queue(queue), it, 0));
            }
        }
    }
}

/// For one that wakes or falls idle.
pub(super) fn restart(state: &mut State, member: Member) {
    match member {
        Member::Queue(queue) => state.queues.table[queue].entitlement = Entitlement::default(),
        Member::Job(job) => {
            leave_band(state, job);
            state.jobs[job].stake = None;
        }
    }
}

/// Has [`entitled`] give this sum now.
pub(super) fn restore(state: &mut State, member: Member, resource: Resource, sum: i128) {
    let lacking = sum - entitled(state, member, resource, state.now());
    match member {
        Member::Queue(queue) => {
            let entitlement = &mut state.queues.table[queue].entitlement;
            entitlement.catch_up(state.clock.now.at);
            add(&mut entitlement.sums, resource, lacking);
        }
        Member::Job(job) => {
            add(&mut state.jobs[job].stake.get_or_insert_default().offsets, resource, lacking);
        }
    }
}

fn leave_band(state: &mut State, job: JobKey) {
    let Some(band) = state.jobs[job].stake.as_mut().and_then(|it| it.band.take()) else { return };
    shift_offsets(state, job, band, 1);
    state.bands[band].jobs -= 1;
    if state[band].jobs == 0 {
        let demand = state.bands.remove(band).demand;
        state.queues.table[state.jobs[job].queue].bands.remove(&demand);
    }
}

fn shift_offsets(state: &mut State, job: JobKey, band: BandKey, sign: i128) {
    let Band { demand, entitlement, .. } = &state.bands[band];
    let offsets = &mut state.jobs[job].stake.get_or_insert_default().offsets;
    for (resource, _) in demand.nonzero() {
        add(offsets, resource, sign * entitlement.sum(resource, state.clock.now.at));
    }
}
