//! Waiting jobs that are alike and have not started, under a policy that ranks such jobs by arrival.
//!
//! Only the first few of a cohort are listed in a pending queue, and so ranked. Each of the others
//! is listed once the one before it has gone or been passed over.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::model::*;
use crate::policy::{Distinctions, Manifest};
use crate::state::{Job, State};

/// All that the policy, or a search for room, can tell of such a job, but for when it came.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Likeness {
    leaf: QueueKey,
    asks: SmallVec<[(Template, usize); 1]>,
    minimum: u32,
    limits: SmallVec<[QuotaKey; 4]>,
    application: Option<Arc<str>>,
    user: Option<Arc<str>>,
    labels: Option<Arc<Labels>>,
}

pub(super) struct Cohort {
    pub likeness: Likeness,
    /// In order of arrival.
    pub jobs: VecDeque<JobKey>,
    /// How many of them, from the first, are listed. It is at least 1.
    pub listed: usize,
}

#[derive(Default)]
pub(super) struct Cohorts {
    /// `None` where every job stands alone.
    distinctions: Option<Distinctions>,
    reads_shares: bool,
    pub all: Table<CohortKey, Cohort>,
    by_likeness: FxHashMap<Likeness, CohortKey>,
}

impl Cohorts {
    /// A hold may be about one job, and comes with words about it.
    pub fn new(manifest: &Manifest) -> Self {
        let distinctions = manifest.arrival_order.filter(|_| !manifest.needs.hold);
        Self { distinctions, reads_shares: manifest.needs.share, ..Self::default() }
    }

    pub fn clear(&mut self) {
        (self.all, self.by_likeness) = Default::default();
    }

    /// `None` for a job that stands alone.
    pub fn likeness_of(&self, state: &State, job: &Job) -> Option<Likeness> {
        let told = self.distinctions.filter(|_| job.is_as_it_came && !job.is_admitted)?;
        let Settings { backfill, backfill_order, .. } = *state.settings();
        let minds_estimates = told.estimate
            || matches!(backfill, Backfill::Easy | Backfill::Conservative)
            || backfill_order == BackfillOrder::Shortest;
        let asks = job.asks.iter().map(|ask| {
            let estimate = ask.template.estimate.filter(|_| minds_estimates);
            (Template { estimate, ..ask.template }, ask.tasks.len())
        });
        let is_counted = || state.quotas_of(job.id.key).any(|it| it.max_applications.is_some());
        Some(Likeness {
            leaf: job.queue,
            asks: asks.collect(),
            minimum: job.minimum,
            limits: job.limits.clone(),
            application: job.details().application.as_ref().filter(|_| is_counted()).cloned(),
            user: job.subject.user.as_ref().filter(|_| told.user).cloned(),
            labels: told.labels.then(|| job.subject.labels.clone()),
        })
    }

    /// Returns the cohort, and whether the job is among its listed. `None` for one that has waited
    /// longer or shorter than its submission says.
    pub fn join(
        &mut self,
        state: &State,
        (job, likeness): (&Job, Likeness),
        arrival_of: impl Fn(JobKey) -> Arrival,
    ) -> Option<(CohortKey, bool)> {
        let key = *self.by_likeness.entry(likeness).or_insert_with_key(|likeness| {
            let (likeness, jobs) = (likeness.clone(), VecDeque::new());
            self.all.insert(|_, _| Cohort { likeness, jobs, listed: 0 })
        });
        let cohort = &mut self.all[key];
        let is_earlier = |other: &JobKey| arrival_of(*other) < job.arrival();
        let position = match cohort.jobs.back().is_none_or(is_earlier) {
            true => cohort.jobs.len(),
            false => cohort.jobs.partition_point(is_earlier),
        };
        // Within one instant, a refresh may have given one a share and not the other.
        let are_in_order = |first: &Job, second: &Job| {
            first.ledger.active_since() <= second.ledger.active_since()
                && (!self.reads_shares || first.account_changed <= second.account_changed)
        };
        let at = |position: usize| {
            let other = *cohort.jobs.get(position)?;
            state.jobs().get(other).filter(|it| it.arrival() == arrival_of(other))
        };
        let before = position.checked_sub(1).and_then(at);
        if before.is_some_and(|it| !are_in_order(it, job))
            || at(position).is_some_and(|it| !are_in_order(job, it))
        {
            return None;
        }
        let is_listed = position == 0 || position < cohort.listed;
        cohort.jobs.insert(position, job.id.key);
        cohort.listed += usize::from(is_listed);
        Some((key, is_listed))
    }

    /// Returns the job that is to be listed in its place.
    pub fn leave(
        &mut self,
        (key, job): (CohortKey, JobKey),
        arrival_of: impl Fn(JobKey) -> Arrival,
    ) -> Option<JobKey> {
        let cohort = &mut self.all[key];
        let next = cohort.list_next_after(job);
        let position = match cohort.jobs[0] == job {
            true => 0,
            false => cohort.jobs.partition_point(|&it| arrival_of(it) < arrival_of(job)),
        };
        cohort.jobs.remove(position);
        cohort.listed -= usize::from(position < cohort.listed);
        if cohort.jobs.is_empty() {
            self.by_likeness.remove(&self.all.remove(key).likeness);
        }
        next
    }
}

impl Cohort {
    /// If that job is the last of the listed, counts the next among them, and returns it.
    pub fn list_next_after(&mut self, job: JobKey) -> Option<JobKey> {
        let next = *self.jobs.get(self.listed).filter(|_| self.jobs[self.listed - 1] == job)?;
        self.listed += 1;
        Some(next)
    }
}
