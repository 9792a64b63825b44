//! Quotas: a queue's own caps, and its limits on each user and group. A job under none costs a pass
//! nothing for them.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use smallvec::SmallVec;

use super::{Job, State};
use crate::model::*;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Application {
    Named(Arc<str>),
    Lone(JobId),
}

impl Application {
    fn of(job: &Job) -> Self {
        job.details().application.clone().map_or(Self::Lone(job.id), Self::Named)
    }
}

/// The part of a quota that is reserved for a job.
#[derive(Clone)]
pub struct Hold {
    pub job: JobKey,
    pub amounts: Amounts,
    /// What the job needs to start, of which the tasks that it waits for bring the rest.
    pub charge: Amounts,
    /// Jobs that ranked ahead when it was made, and may still go first in that pass.
    pub exempt: Arc<FxHashSet<JobKey>>,
}

#[derive(Clone, Default)]
pub struct Quota {
    pub queue: QueueKey,
    /// `None` for the queue's own.
    pub holder: Option<Holder>,
    pub max: Bounds,
    pub max_applications: Option<u64>,
    pub allocated: Amounts,
    /// The part of that which never comes free.
    pub resident: Amounts,
    nominated: Amounts,
    /// Evictions make no room under a holder's limit, so only a queue's own counts them.
    leaving: Amounts,
    /// How many running jobs each application has, where their number is capped.
    running: FxHashMap<Application, u32>,
    /// In the order of their reservations.
    pub holds: Vec<Hold>,
    /// A holder's lasts as long as it has any.
    jobs: u32,
}

impl Quota {
    /// What it will hold once evictions under way are done.
    pub fn prospect(&self, resource: Resource) -> Amount {
        self.allocated.get(resource) + self.nominated.get(resource) - self.leaving.get(resource)
    }

    /// What counts against it: the larger of what it holds now and then.
    pub fn held(&self, resource: Resource) -> Amount {
        self.allocated.get(resource).max(self.prospect(resource))
    }

    /// What all of these leave, whatever is reserved.
    pub fn headroom<'a>(quotas: impl IntoIterator<Item = &'a Self>) -> Bounds {
        let mut room = Bounds::default();
        quotas.into_iter().for_each(|quota| quota.narrow(&mut room, &[]));
        room
    }

    /// For a copy, in a forecast.
    pub fn suppose_started(&mut self, job: &Job, charge: &Amounts) {
        self.allocated.add(charge);
        if self.max_applications.is_some() {
            self.running.entry(Application::of(job)).or_insert(1);
        }
    }

    /// Tightens `room` to what it leaves beside the holds.
    pub fn narrow(&self, room: &mut Bounds, holds: &[&Hold]) {
        for (resource, max) in self.max.iter() {
            let held = holds.iter().map(|hold| hold.amounts.get(resource));
            room.tighten(resource, held.fold(max - self.held(resource), Amount::saturating_sub));
        }
    }

    /// The holds that a job must respect. Its own, if it asks as its `holder`, outranks later ones.
    pub fn holds_against(&self, job: JobKey, is_holder: bool) -> SmallVec<[&Hold; 2]> {
        let earlier = self.holds.iter().take_while(|hold| !is_holder || hold.job != job);
        earlier.filter(|hold| !hold.exempt.contains(&job)).collect()
    }

    /// Tightens `room` to the most that it leaves to any job.
    pub fn narrow_for_all(&self, room: &mut Bounds) {
        let holds: SmallVec<[&Hold; 2]> = self.holds.iter().collect();
        let lets_some_in = holds.iter().enumerate().any(|(position, hold)| {
            let mut left = Bounds::default();
            self.narrow(&mut left, &holds[..position]);
            !hold.exempt.is_empty() || left.admit(&hold.charge)
        });
        self.narrow(room, if lets_some_in { &[] } else { &holds });
    }

    pub fn could_take(&self, charge: &Amounts) -> bool {
        self.ceiling().admit(charge)
    }

    /// The room that it would have if all tasks ended that can.
    pub fn ceiling(&self) -> Bounds {
        let mut room = self.max.clone();
        room.spend(&self.resident, 1);
        room
    }

    /// Whether another application may start.
    pub fn has_place(&self) -> bool {
        self.max_applications.is_none_or(|most| (self.running.len() as u64) < most)
    }

    pub fn has_place_for(&self, job: &Job) -> bool {
        self.has_place() || self.running.contains_key(&Application::of(job))
    }
}

#[derive(Default)]
pub(super) struct Quotas {
    pub table: Table<QuotaKey, Quota>,
    of_holders: FxHashMap<(QueueKey, Holder), QuotaKey>,
    has_limits: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Use {
    Allocated,
    Resident,
    Nominated,
    Leaving,
}

pub(super) fn charge(state: &mut State, job: JobKey, kind: Use, charge: &Amounts, sign: Amount) {
    each_of(state, job, |quota, _| match kind {
        Use::Allocated => quota.allocated.add_times(charge, sign),
        Use::Resident => quota.resident.add_times(charge, sign),
        Use::Nominated => quota.nominated.add_times(charge, sign),
        Use::Leaving if quota.holder.is_none() => quota.leaving.add_times(charge, sign),
        Use::Leaving => {}
    });
}

pub(super) fn set_running(state: &mut State, job: JobKey, is_running: bool) {
    if std::mem::replace(&mut state.jobs[job].is_running, is_running) != is_running {
        count_application(state, job, if is_running { 1 } else { -1 });
    }
}

/// Makes all of them anew, from the queues' configuration. The next pass brings the holds back.
pub(super) fn rebuild(state: &mut State) {
    let has_limits = state.queues.iter().any(|queue| !queue.spec.limits.is_empty());
    state.quotas = Quotas { has_limits, ..Quotas::default() };
    for key in state.queues.keys() {
        let queue = &state.queues.table[key];
        let (max, max_applications) = (queue.max.clone(), queue.spec.max_applications);
        let mut quotas =
            queue.parent.map(|parent| state[parent].quotas.clone()).unwrap_or_default();
        if !max.is_empty() || max_applications.is_some() {
            let own = Quota { queue: key, max, max_applications, ..Quota::default() };
            quotas.insert(0, state.quotas.table.insert(|_, _| own));
        }
        state.queues.table[key].quotas = quotas;
    }
    for job in state.jobs.keys() {
        join_limits(state, job);
        let ledger = &state[job].ledger;
        let held = Amounts::from_fn(state.resources.len(), |it| ledger.get(it).allocated);
        charge(state, job, Use::Allocated, &held, 1);
        if state[job].is_running {
            count_application(state, job, 1);
        }
    }
    for task in state.residents.clone() {
        let (job, grant) = (state[task].job, state[task].assignment().grant.clone());
        charge(state, job, Use::Resident, &grant.charge, 1);
    }
    for nominated in state.nominations.clone() {
        charge(state, nominated.job, Use::Nominated, &nominated.charge(), 1);
    }
    for task in state.leaving.clone() {
        let (job, grant) = (state[task.key].job, state[task.key].assignment().grant.clone());
        charge(state, job, Use::Leaving, &grant.charge, 1);
    }
}

pub(super) fn join_limits(state: &mut State, key: JobKey) {
    state.jobs[key].limits.clear();
    if !state.quotas.has_limits {
        return;
    }
    let user = Holder::User(state[key].subject.user.clone().unwrap_or(NOBODY.into()));
    let (any_user, group) = (Holder::User(WILDCARD.into()), group_of(state, &state[key]));
    let Quotas { table, of_holders, .. } = &mut state.quotas;
    for queue in state.queues.path_from(state.jobs[key].queue) {
        let limit_of = |holder: &Holder| queue.spec.limits.iter().find(|it| it.holder == *holder);
        let of_user = Some(&user).zip(limit_of(&user).or_else(|| limit_of(&any_user)));
        let of_group = group.as_ref().and_then(|group| Some((group, limit_of(group)?)));
        for (holder, limit) in of_user.into_iter().chain(of_group) {
            let quota = *of_holders.entry((queue.id.key, holder.clone())).or_insert_with(|| {
                table.insert(|_, _| Quota {
                    queue: queue.id.key,
                    holder: Some(holder.clone()),
                    max: state.resources.bounds(&limit.max),
                    max_applications: limit.max_applications,
                    ..Quota::default()
                })
            });
            table[quota].jobs += 1;
            state.jobs[key].limits.push(quota);
        }
    }
}

/// For a job that has no tasks left.
pub(super) fn leave_limits(state: &mut State, job: JobKey) {
    let Quotas { table, of_holders, .. } = &mut state.quotas;
    for key in std::mem::take(&mut state.jobs[job].limits) {
        table[key].jobs -= 1;
        if table[key].jobs == 0
            && let Quota { queue, holder: Some(holder), .. } = table.remove(key)
        {
            of_holders.remove(&(queue, holder));
        }
    }
}

/// The one group that a job counts against: the first of its own, or else `*`, in the nearest
/// queue that has a limit for either.
fn group_of(state: &State, job: &Job) -> Option<Holder> {
    state.queues.path_from(job.queue).filter(|_| !job.details().groups.is_empty()).find_map(
        |queue| {
            let first = |matches: &dyn Fn(&str) -> bool| {
                let mut holders = queue.spec.limits.iter().map(|it| &it.holder);
                holders.find(|it| matches!(it, Holder::Group(name) if matches(name))).cloned()
            };
            first(&|name| job.details().groups.iter().any(|own| own == name))
                .or_else(|| first(&|name| name == WILDCARD))
        },
    )
}

fn count_application(state: &mut State, job: JobKey, change: i32) {
    each_of(state, job, |quota, job| {
        if quota.max_applications.is_some() {
            let jobs = quota.running.entry(Application::of(job)).or_default();
            *jobs = jobs.strict_add_signed(change);
            if *jobs == 0 {
                quota.running.remove(&Application::of(job));
            }
        }
    });
}

pub(super) fn each_of(state: &mut State, job: JobKey, mut change: impl FnMut(&mut Quota, &Job)) {
    let job = &state.jobs[job];
    for &quota in state.queues.table[job.queue].quotas.iter().chain(&job.limits) {
        change(&mut state.quotas.table[quota], job);
        state.changes.quotas.mark(quota, &mut state.changes.now);
    }
}
