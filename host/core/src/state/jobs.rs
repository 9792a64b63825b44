//! A job, and the gangs in which its waiting tasks may start.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use smallvec::SmallVec;

use super::shares::Stake;
use super::tenure::Tenure;
use super::{Ledger, Stamp};
use crate::model::{
    Arrival, Gang, JobId, Millis, PodSet, PodSetSpec, QueueKey, QuotaKey, TaskKey, Template,
};
use crate::policy::Subject;

/// A job's waiting tasks of one template, the longest-waiting first. It is never empty.
pub struct Ask {
    pub template: Template,
    pub tasks: VecDeque<TaskKey>,
    /// When it was made, or last had a task placed.
    pub unserved_since: Millis,
}

pub struct Job {
    pub id: JobId,
    pub subject: Arc<Subject>,
    pub queue: QueueKey,
    pub submitted: Millis,
    /// How many tasks must start together.
    pub minimum: u32,
    /// The highest priority first, then the oldest.
    pub asks: SmallVec<[Ask; 1]>,
    /// Those on a node, whether running or being evicted.
    pub placed: SmallVec<[TaskKey; 4]>,
    /// How many tasks run, have finished or are nominated: those that make up the minimum.
    pub started: u32,

    pub leaving: u32,
    pub nominated: u32,
    /// Whether it has ever had room.
    pub is_admitted: bool,
    /// Its demand is what it came with, and it has had no reservation or restored history.
    pub is_as_it_came: bool,
    pub has_reservation: bool,
    /// From when it gets room until it has no tasks left.
    pub is_running: bool,
    pub ledger: Ledger,
    /// Set once it has been given a share.
    pub(super) stake: Option<Box<Stake>>,
    /// The last change to what it holds or waits for.
    pub account_changed: Stamp,
    /// The quotas of its user and group.
    pub limits: SmallVec<[QuotaKey; 4]>,
    pub(super) details: Option<Box<Details>>,
}

/// What most jobs do without.
#[derive(Default)]
pub struct Details {
    pub groups: Vec<String>,
    pub application: Option<Arc<str>>,
    pub lineage: Option<Arc<str>>,
    /// How many tasks have started in each named pod set, by its number.
    started_in_set: BTreeMap<u16, u32>,
    pub(super) tenure: Tenure,
    /// Its run time, by those of its user's last jobs.
    pub(super) guess: Option<Millis>,
}

static NO_DETAILS: Details = Details {
    groups: Vec::new(),
    application: None,
    lineage: None,
    started_in_set: BTreeMap::new(),
    tenure: Tenure::FIRST,
    guess: None,
};

// A cluster may have a million of them.
const _: () = assert!(size_of::<Job>() <= 352);

impl Job {
    pub fn details(&self) -> &Details {
        self.details.as_deref().unwrap_or(&NO_DETAILS)
    }

    pub(super) fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    pub fn arrival(&self) -> Arrival {
        Arrival { submitted: self.submitted, job: self.id.serial }
    }

    pub fn is_gang(&self) -> bool {
        self.minimum > 1
    }

    /// Some of its tasks run, but too few to do any work.
    pub fn is_broken(&self) -> bool {
        self.is_gang() && self.started < self.minimum && self.placed.len() > self.leaving as usize
    }

    /// Of two jobs that want the same room, the one with more may take over the other's reservation.
    pub fn precedence(&self, gang: &[PodSet]) -> i64 {
        let lowest = gang.iter().map(|set| set.template.priority).min().unwrap_or(0);
        if self.is_broken() { i64::MAX } else { lowest.into() }
    }

    /// Since when the gang's asks have all gone without a placement.
    pub fn unserved_since(&self, gang: &[PodSet]) -> Millis {
        let asks = gang.iter().filter_map(|set| self.ask(&set.template));
        let since = asks.map(|ask| ask.unserved_since).max();
        since.filter(|_| !self.is_broken()).unwrap_or(Millis::MIN)
    }

    /// How many tasks must start together next.
    pub fn next_gang_size(&self) -> u32 {
        self.minimum.saturating_sub(self.started).max(1)
    }

    pub fn waiting_tasks(&self) -> usize {
        self.asks.iter().map(|ask| ask.tasks.len()).sum()
    }

    /// Whether it has a whole gang to start.
    pub fn waits(&self) -> bool {
        self.waiting_tasks() >= self.next_gang_size() as usize && !self.awaits_its_minimum()
    }

    /// A gang's further tasks must not start ahead of those that are only nominated.
    fn awaits_its_minimum(&self) -> bool {
        self.is_gang() && self.nominated > 0 && self.started < self.minimum + self.nominated
    }

    pub fn ask_position(&self, template: &Template) -> Option<usize> {
        self.asks.iter().position(|ask| ask.template == *template)
    }

    pub fn ask(&self, template: &Template) -> Option<&Ask> {
        self.asks.iter().find(|ask| ask.template == *template)
    }

    /// Its ways to go on, the preferred first: one task of any ask, or what its minimum still lacks.
    pub fn gang(&self, choice: usize) -> Option<Gang> {
        let mut lacking = self.next_gang_size();
        let is_needed = |ask: &Ask| self.needs_of(ask.template.pod_set, 0).iter().any(|&it| it > 0);
        if lacking == 1 && !self.awaits_its_minimum() {
            let is_picky =
                self.is_gang() && self.started < self.minimum && self.asks.iter().any(is_needed);
            let mut asks = self.asks.iter().filter(|ask| !is_picky || is_needed(ask));
            return asks.nth(choice).map(|ask| PodSet::alone(ask.template));
        }
        if choice > 0 || !self.waits() {
            return None;
        }
        let mut sets: Gang =
            self.asks.iter().map(|ask| PodSet { template: ask.template, count: 0 }).collect();
        let mut named: SmallVec<[usize; 4]> =
            (0..sets.len()).filter(|&it| is_needed(&self.asks[it])).collect();
        named.sort_by_key(|&position| sets[position].template.pod_set.number);
        let turns =
            [0, 1].into_iter().flat_map(|turn| named.iter().map(move |&it| (it, Some(turn))));
        for (position, turn) in turns.chain((0..sets.len()).map(|position| (position, None))) {
            let pod_set = sets[position].template.pod_set;
            let mates = sets.iter().filter(|it| it.template.pod_set.number == pod_set.number);
            let wanted = turn.map_or(u32::MAX, |turn| {
                self.needs_of(pod_set, mates.map(|it| it.count).sum())[turn]
            });
            let more = wanted
                .min(lacking)
                .min(self.asks[position].tasks.len() as u32 - sets[position].count);
            (sets[position].count, lacking) = (sets[position].count + more, lacking - more);
        }
        sets.retain(|set| set.count > 0);
        Some(sets)
    }

    /// What a named pod set lacks of one task, and of its declared minimum, with so many `more`.
    fn needs_of(&self, set: PodSetSpec, more: u32) -> [u32; 2] {
        let has = self.details().started_in_set.get(&set.number).unwrap_or(&0) + more;
        [1, set.minimum].map(|wanted| if set.number == 0 { 0 } else { wanted.saturating_sub(has) })
    }

    pub(super) fn count_started(&mut self, template: &Template, change: i32) {
        self.started = self.started.strict_add_signed(change);
        if template.pod_set.number > 0 {
            let started =
                self.details_mut().started_in_set.entry(template.pod_set.number).or_default();
            *started = started.strict_add_signed(change);
        }
    }

    pub fn gangs(&self) -> impl Iterator<Item = Gang> {
        (0..).map_while(|choice| self.gang(choice))
    }
}
