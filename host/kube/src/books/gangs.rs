//! Gangs whose pods all exist before any starts, as the pod-group label makes them.

use apportion_core::{Millis, SECOND, Scheduler};

use super::evictions::{SPARED_FOR, is_overdue};
use super::jobs::Job;
use super::pods::{Pod, Standing};
use super::reports::Hindrance;
use super::task_groups::HeldRoom;
use super::{Books, Result, Timer};
use crate::facts::{GangClaim, JobKey, Phase};
use crate::news::Key;

/// How long a gang may stay partly bound before those that are bound are evicted, unless its
/// PodGroup says.
const PARTLY_BOUND_FOR: Millis = 300 * SECOND;

#[derive(Default)]
pub(super) enum Gang {
    #[default]
    None,
    PodGroup {
        name: Key,
        size: Option<u32>,
        partly_bound_since: Option<Millis>,
    },
    TaskGroups(Box<HeldRoom>),
}

impl Gang {
    /// The first pod that claims a gang defines it.
    pub fn consider(&mut self, claim: &GangClaim, namespace: &str) {
        match (&mut *self, claim) {
            (Self::PodGroup { size, .. }, GangClaim::PodGroup { size: stated, .. }) => {
                *size = size.or(*stated)
            }
            (Self::None, GangClaim::PodGroup { name, size }) => {
                *self = Self::PodGroup {
                    name: format!("{namespace}/{name}").into(),
                    size: *size,
                    partly_bound_since: None,
                };
            }
            (Self::None, GangClaim::TaskGroups(groups)) => {
                *self = Self::TaskGroups(Box::new(HeldRoom::new(groups.clone())))
            }
            _ => {}
        }
    }
}

impl Job {
    pub fn is_gang(&self) -> bool {
        !matches!(self.gang, Gang::None)
    }

    pub fn has_task_groups(&self) -> bool {
        matches!(self.gang, Gang::TaskGroups(_))
    }
}

impl Books {
    pub(super) fn note_pod_groups<'a>(&mut self, names: impl Iterator<Item = &'a Key>) {
        self.unsettled.jobs.extend(names.map(|name| JobKey::of_pod_group(name.clone())));
    }

    pub(super) fn settle_gang(&mut self, scheduler: &mut Scheduler, key: &JobKey) -> Result {
        let job = &self.jobs[key];
        let pending =
            self.in_order(job.pods.iter().filter(|uid| self.pods[*uid].facts.is_pending()));
        let Some(id) = job.id else { return self.enter_outsiders(scheduler, &pending) };
        if !self.has_passed && !job.pods.iter().any(|uid| self.pods[uid].has_room()) {
            return Ok(());
        }
        let Gang::PodGroup { name, size, .. } = &job.gang else {
            return self.settle_task_groups(scheduler, key, id, &pending);
        };
        let group = self.pod_groups.get(name);
        let timeout = group.and_then(|group| group.timeout).unwrap_or(PARTLY_BOUND_FOR);
        let Some(size) = group.map(|group| group.size).or(*size) else {
            let hindrance = Hindrance::Gang(format!(
                "there is no PodGroup {name} to say how many must start together"
            ));
            return self.keep_out(scheduler, &pending, &hindrance);
        };
        let succeeded =
            job.pods.iter().filter(|uid| self.pods[*uid].facts.phase == Phase::Succeeded).count();
        let size = size.saturating_sub(succeeded as u32);
        // The core takes one that is overdue to be staying, so it must not make up the number.
        let overdue = job.pods.iter().filter(|uid| is_overdue(&self.pods[*uid], scheduler.now()));
        scheduler.set_gang(id, size + overdue.count() as u32)?;
        self.unsettled.core = true;
        self.release_if_stuck(scheduler, key, size, timeout)?;
        self.enter_outsiders(scheduler, &pending)
    }

    /// Once members are leaving, a bind that got through after all would start the pod without them.
    pub(super) fn is_in_intact_gang(&self, uid: &Key) -> bool {
        let job = self.pods.get(uid).and_then(|pod| self.jobs.get(&pod.intent()?.terms.job));
        let is_leaving = |uid: &Key| self.pods[uid].facts.deleted_by.is_some();
        job.is_some_and(|job| job.is_gang() && !job.pods.iter().any(is_leaving))
    }

    pub(super) fn enter_outsiders(&mut self, scheduler: &mut Scheduler, pending: &[Key]) -> Result {
        for uid in pending {
            if self.pods[uid].is_outside() {
                self.enter_pending(scheduler, uid)?;
            }
        }
        Ok(())
    }

    pub(super) fn keep_out(
        &mut self,
        scheduler: &mut Scheduler,
        pending: &[Key],
        hindrance: &Hindrance,
    ) -> Result {
        for uid in pending {
            if matches!(self.pods[uid].standing, Standing::Waiting { .. }) {
                self.take_out(scheduler, uid)?;
            }
            // A reason of its own says more.
            if self.pods[uid].is_outside() && self.admit(scheduler, uid).is_some() {
                self.stand(uid, Standing::Outside(Some(hindrance.clone())));
            }
        }
        Ok(())
    }

    /// A crash or a refusal between two binds may leave a gang part bound and the rest without room.
    /// A gang that lost a member later is not that: its pending pod is younger than its binds.
    fn release_if_stuck(
        &mut self,
        scheduler: &mut Scheduler,
        key: &JobKey,
        size: u32,
        timeout: Millis,
    ) -> Result {
        let now = scheduler.now();
        let pods = || self.jobs[key].pods.iter().map(|uid| (uid, &self.pods[uid]));
        // One whose binds keep failing gets room again and again.
        let is_bound =
            |pod: &Pod| pod.has_room() && (pod.facts.node.is_some() || pod.failed_binds == 0);
        let bound: Vec<Key> =
            pods().filter(|(_, pod)| is_bound(pod)).map(|(uid, _)| uid.clone()).collect();
        let last_bind = pods().filter_map(|(_, pod)| pod.facts.bound_at).max();
        let was_left = pods().any(|(_, pod)| {
            pod.facts.is_pending() && !is_bound(pod) && Some(pod.facts.created) <= last_bind
        });
        let Some(Job { gang: Gang::PodGroup { partly_bound_since, .. }, .. }) =
            self.jobs.get_mut(key)
        else {
            return Ok(());
        };
        if !(was_left && (1..size as usize).contains(&bound.len())) {
            *partly_bound_since = None;
            return Ok(());
        }
        let due = *partly_bound_since.get_or_insert(now) + timeout;
        // An eviction may be refused, so it looks again even once that is due.
        let next_look = if due > now { due } else { (now / SPARED_FOR + 1) * SPARED_FOR };
        self.timers.insert((next_look, Timer::Gang(key.clone())));
        if due <= now && self.may_decide && self.in_the_way_of(&bound).is_empty() {
            let why = "the rest of its gang has found no room";
            for uid in &bound {
                self.order_eviction(uid, why.to_owned());
                // Or the core would count on it, for its gang and for its queue's guarantee.
                let pod = &self.pods[uid];
                if let Some((task, intent)) = pod.task().zip(pod.intent()) {
                    scheduler.expect_exit(task, now + intent.terms.grace)?;
                }
            }
        }
        Ok(())
    }
}
