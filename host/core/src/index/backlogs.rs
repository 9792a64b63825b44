//! What waits under each maximum and limit, by size.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Index;
use crate::model::{Amount, Amounts, Bounds, JobKey, Millis, QuotaKey, Resource};
use crate::state::{Quota, Stamp, State, Topic};

/// A gang's least charge, and its precedence.
pub type Size = (Amounts, i64);

/// Each job with since when it has gone unserved.
pub type Backlog = FxHashMap<Size, BTreeSet<(Millis, JobKey)>>;

#[derive(Default, PartialEq)]
struct Entry {
    caps: SmallVec<[QuotaKey; 2]>,
    gangs: SmallVec<[(Size, Millis); 1]>,
}

#[derive(Default)]
pub struct Backlogs {
    has_caps: bool,
    jobs: FxHashMap<JobKey, Entry>,
    by_quota: FxHashMap<QuotaKey, Backlog>,
    contested: FxHashSet<QuotaKey>,
}

impl Index for Backlogs {
    fn catch_up(&mut self, state: &State, since: Stamp) {
        if state.changes().any_since(since, &[Topic::Queues, Topic::Grants]) {
            let has_caps =
                state.queues().iter().any(|it| !(it.max.is_empty() && it.spec.limits.is_empty()));
            *self = Self { has_caps, ..Self::default() };
            if has_caps {
                state.jobs().values().for_each(|job| self.follow(state, job.id.key));
            }
        } else if self.has_caps {
            state.changes().jobs.since(since).for_each(|job| self.follow(state, job));
            state.changes().quotas.since(since).for_each(|quota| self.judge(state, quota));
        }
    }
}

impl Backlogs {
    /// Those that stop one size and would let another in, in no set order.
    pub fn contested(&self) -> impl Iterator<Item = (QuotaKey, &Backlog)> {
        self.contested.iter().map(|quota| (*quota, &self.by_quota[quota]))
    }

    fn judge(&mut self, state: &State, key: QuotaKey) {
        let is_contested =
            state.quota(key).zip(self.by_quota.get(&key)).is_some_and(|(quota, backlog)| {
                let headroom = Quota::headroom([quota]);
                backlog.keys().any(|(charge, _)| headroom.admit(charge))
                    && backlog.keys().any(is_stopped_by(state, quota))
            });
        _ = if is_contested { self.contested.insert(key) } else { self.contested.remove(&key) };
    }

    fn follow(&mut self, state: &State, key: JobKey) {
        let mut new = Entry::default();
        if let Some(job) = state.jobs().get(key).filter(|job| job.waits()) {
            new.caps.extend(state.caps_of(key));
            new.gangs.extend(job.gangs().take_while(|_| !new.caps.is_empty()).map(|gang| {
                ((state.least_charge(&gang), job.precedence(&gang)), job.unserved_since(&gang))
            }));
        }
        let old = self.jobs.remove(&key).unwrap_or_default();
        if old != new {
            self.strike(key, &old);
            self.enrol(key, &new);
            old.caps.iter().chain(&new.caps).for_each(|&quota| self.judge(state, quota));
        }
        self.jobs.extend((!new.gangs.is_empty()).then_some((key, new)));
    }

    fn enrol(&mut self, job: JobKey, entry: &Entry) {
        for (quota, (size, since)) in
            entry.caps.iter().flat_map(|it| entry.gangs.iter().map(move |gang| (it, gang)))
        {
            let backlog = self.by_quota.entry(*quota).or_default();
            backlog.entry(size.clone()).or_default().insert((*since, job));
        }
    }

    fn strike(&mut self, job: JobKey, entry: &Entry) {
        for quota in &entry.caps {
            let Some(backlog) = self.by_quota.get_mut(quota) else { continue };
            for (size, since) in &entry.gangs {
                let jobs = backlog.get_mut(size);
                if jobs.is_some_and(|jobs| jobs.remove(&(*since, job)) && jobs.is_empty()) {
                    backlog.remove(size);
                }
            }
            if backlog.is_empty() {
                self.by_quota.remove(quota);
            }
        }
    }
}

/// Whether the quota, less what is reserved of it, may be too little for a size.
pub fn is_stopped_by(state: &State, quota: &Quota) -> impl Fn(&Size) -> bool {
    let mut unreserved = Bounds::default();
    quota.narrow(&mut unreserved, &quota.holds.iter().collect::<SmallVec<[_; 2]>>());
    move |(charge, _)| {
        // Its size does not say which flavor it will be charged.
        let may_exceed =
            |(it, left): (Resource, Amount)| charge.get(state.resources().plain(it)) > left.max(0);
        unreserved.iter().any(may_exceed)
    }
}
