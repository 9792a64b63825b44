//! The pods, by UID, by task and by node.

use std::collections::BTreeSet;
use std::mem::{replace, take};
use std::ops::Index;

use apportion_core::{Millis, NodeId, TaskId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::report_queue::ReportQueue;
use super::{Blocker, Pod, PodState, Protection};
use crate::event::{Key, Ticket};
use crate::facts::{JobKey, PodFacts};
use crate::rules::Class;

/// Every change of state goes through [`Self::transition`], which keeps the indexes true.
#[derive(Default)]
pub struct Pods {
    by_uid: FxHashMap<Key, Pod>,
    by_task: FxHashMap<TaskId, Key>,
    /// Those that are bound to each name or assumed there, whether or not there is such a node.
    by_node: FxHashMap<Key, FxHashSet<Key>>,
    arrivals: u64,
    report_queue: ReportQueue,
    /// Those whose facts are new, or gone.
    changed: FxHashSet<Key>,
    /// Those that may be ready to enter the core.
    dirty: FxHashSet<Key>,
    dirty_jobs: BTreeSet<JobKey>,
    dirty_nodes: FxHashSet<Key>,
}

impl Index<&Key> for Pods {
    type Output = Pod;

    fn index(&self, uid: &Key) -> &Pod {
        &self.by_uid[uid]
    }
}

/// Reading.
impl Pods {
    pub fn get(&self, uid: &Key) -> Option<&Pod> {
        self.by_uid.get(uid)
    }

    pub fn uids(&self) -> impl Iterator<Item = &Key> {
        self.by_uid.keys()
    }

    pub fn select(&self, is_wanted: impl Fn(&Pod) -> bool) -> Vec<Key> {
        self.by_uid.iter().filter(|(_, pod)| is_wanted(pod)).map(|(uid, _)| uid.clone()).collect()
    }

    pub fn of_task(&self, task: TaskId) -> Option<Key> {
        self.by_task.get(&task).cloned()
    }

    pub fn on_node(&self, node: &Key) -> impl Iterator<Item = &Key> {
        self.by_node.get(node).into_iter().flatten()
    }

    pub fn oldest_first<'a>(&self, uids: impl Iterator<Item = &'a Key>) -> Vec<Key> {
        let mut uids: Vec<Key> = uids.cloned().collect();
        uids.sort_by_cached_key(|uid| self[uid].seniority());
        uids
    }

    /// Oldest first.
    pub fn dirty(&self, is_wanted: impl Fn(&Pod) -> bool) -> Vec<Key> {
        self.oldest_first(self.dirty.iter().filter(|uid| self.get(uid).is_some_and(&is_wanted)))
    }

    pub fn report_queue(&self) -> &ReportQueue {
        &self.report_queue
    }
}

/// What the cluster says.
impl Pods {
    pub(super) fn insert(
        &mut self,
        uid: &Key,
        facts: PodFacts,
        class: Class,
        submitted: Millis,
        arrival: Option<u64>,
    ) -> &Pod {
        self.arrivals += 1;
        if let Some(node) = &facts.node {
            self.by_node.entry(node.clone()).or_default().insert(uid.clone());
        }
        self.changed.insert(uid.clone());
        self.dirty.insert(uid.clone());
        let pod = Pod {
            facts,
            class,
            entered_as: None,
            state: PodState::Outside(None),
            is_daemon: false,
            arrival: arrival.unwrap_or(self.arrivals),
            submitted,
            back_off: None,
            failed_binds: 0,
            in_doubt_until: 0,
            reported_at: None,
            eviction_stands: false,
            spared_until: 0,
            protection: Protection::default(),
        };
        self.by_uid.insert(uid.clone(), pod);
        &self[uid]
    }

    pub(super) fn remove(&mut self, uid: &Key) -> Option<Pod> {
        let pod = self.by_uid.remove(uid)?;
        debug_assert!(pod.is_outside(), "the core would keep its room for good");
        pod.facts.node.iter().for_each(|node| self.leave_node(node, uid));
        self.report_queue.remove(uid);
        self.changed.insert(uid.clone());
        Some(pod)
    }

    /// For facts that the pod [can absorb](Pod::can_absorb). They may confirm its bind.
    /// It is only compared with the class.
    pub(super) fn absorb(&mut self, uid: &Key, facts: PodFacts, class: &Class) {
        let Some(pod) = self.by_uid.get_mut(uid) else { return };
        let is_alike = pod.is_like(&facts, class);
        pod.is_daemon &= facts.daemon_claim.is_some();
        pod.facts = facts;
        self.changed.insert(uid.clone());
        match pod.state {
            PodState::Assumed { task, .. } if pod.facts.node.is_some() => {
                self.set_running(uid, task, false)
            }
            _ if !is_alike => self.set_outdated(uid),
            _ => {}
        }
    }
}

/// What a pod is to the core.
impl Pods {
    /// Returns what it was.
    pub fn take_out(&mut self, uid: &Key) -> Option<PodState> {
        let old = self.transition(uid, PodState::Outside(None))?;
        self.dirty.insert(uid.clone());
        if old.task().is_some() {
            self.dirty_jobs.extend(self.by_uid[uid].job().cloned());
        }
        Some(old)
    }

    /// Only a pod that is outside has a blocker.
    pub fn set_blocker(&mut self, uid: &Key, blocker: Option<Blocker>) {
        if self.get(uid).is_some_and(Pod::is_outside) {
            self.transition(uid, PodState::Outside(blocker));
        }
    }

    pub fn set_waiting(&mut self, uid: &Key, task: TaskId, since: Millis) {
        self.transition(uid, PodState::Waiting { task, since, nomination: None });
    }

    pub fn assume(&mut self, uid: &Key, task: TaskId, node: Key) {
        let has_evicted = matches!(self[uid].state, PodState::Waiting { nomination: Some(_), .. });
        let (ticket, is_outdated) = (Ticket::default(), false);
        self.transition(uid, PodState::Assumed { task, node, ticket, is_outdated, has_evicted });
    }

    pub fn set_running(&mut self, uid: &Key, task: TaskId, is_partly_counted: bool) {
        self.transition(uid, PodState::Running { task, is_partly_counted });
    }

    pub fn set_foreign(&mut self, uid: &Key, node: NodeId) {
        self.transition(uid, PodState::Foreign(node));
    }

    pub fn nominate(&mut self, uid: &Key, node: Key, now: Millis) {
        if let Some(pod) = self.by_uid.get_mut(uid)
            && let PodState::Waiting { nomination, .. } = &mut pod.state
        {
            (*nomination, pod.reported_at) = (Some((node, now)), None);
            self.report_queue.hasten(uid);
        }
    }

    /// An assumed pod is to be entered anew once it is bound.
    pub fn set_outdated(&mut self, uid: &Key) {
        if let Some(PodState::Assumed { is_outdated, .. }) = self.state_mut(uid) {
            *is_outdated = true;
        }
    }

    /// Returns its task, if it runs and this is a change.
    pub fn set_evicted(&mut self, uid: &Key, is_now: bool) -> Option<TaskId> {
        let pod = self.by_uid.get_mut(uid)?;
        let PodState::Running { task, .. } = pod.state else {
            pod.eviction_stands &= is_now;
            return None;
        };
        (replace(&mut pod.eviction_stands, is_now) != is_now).then_some(task)
    }

    /// With the time until which it may yet land, if that is in doubt.
    pub fn count_failed_bind(&mut self, uid: &Key, in_doubt_until: Option<Millis>) {
        let Some(pod) = self.by_uid.get_mut(uid) else { return };
        pod.failed_binds += 1;
        pod.in_doubt_until = in_doubt_until.unwrap_or(pod.in_doubt_until);
        // Its gang may now be partly bound.
        self.dirty_jobs.extend(pod.job().cloned());
    }

    /// The core and the constraints count a pod by the class's number. So that may change only
    /// while it is outside, or after [`Self::note_entered_class`].
    pub fn reclassify(&mut self, uid: &Key, class: Class) {
        if let Some(pod) = self.by_uid.get_mut(uid) {
            pod.class = class;
        }
    }

    pub fn note_entered_class(&mut self, uid: &Key, node: NodeId) {
        if let Some(pod) = self.by_uid.get_mut(uid) {
            pod.entered_as.get_or_insert_with(|| (pod.class.clone(), node));
        }
    }

    pub fn take_entered_class(&mut self, uid: &Key) -> Option<(Class, NodeId)> {
        self.by_uid.get_mut(uid)?.entered_as.take()
    }

    pub(super) fn back_off(&mut self, uid: &Key, until: Millis, blocker: Blocker) {
        if let Some(pod) = self.by_uid.get_mut(uid) {
            pod.back_off = Some((until, blocker));
        }
    }

    pub fn set_daemon(&mut self, uid: &Key, is_daemon: bool) {
        if let Some(pod) = self.by_uid.get_mut(uid) {
            pod.is_daemon = is_daemon;
        }
    }

    pub fn spare(&mut self, uid: &Key, until: Millis) {
        if let Some(pod) = self.by_uid.get_mut(uid) {
            pod.spared_until = until;
        }
    }

    pub fn set_protection(&mut self, uid: &Key, protection: Protection) {
        if let Some(pod) = self.by_uid.get_mut(uid) {
            pod.protection = protection;
        }
    }

    pub fn set_reported(&mut self, uid: &Key, now: Millis) {
        if let Some(pod) = self.by_uid.get_mut(uid) {
            pod.reported_at = Some(now);
        }
    }

    pub fn report_queue_mut(&mut self) -> &mut ReportQueue {
        &mut self.report_queue
    }

    fn state_mut(&mut self, uid: &Key) -> Option<&mut PodState> {
        self.by_uid.get_mut(uid).map(|pod| &mut pod.state)
    }

    fn transition(&mut self, uid: &Key, new: PodState) -> Option<PodState> {
        let pod = self.by_uid.get_mut(uid)?;
        let old = replace(&mut pod.state, new);
        if old.task() != pod.task() {
            pod.protection = Protection::default();
            old.task().into_iter().for_each(|task| _ = self.by_task.remove(&task));
            self.by_task.extend(pod.task().map(|task| (task, uid.clone())));
        }
        if [&old, &pod.state].iter().any(|state| matches!(state, PodState::Foreign(_))) {
            self.dirty_nodes.extend(pod.facts.node.clone());
        }
        if let PodState::Assumed { node, .. } = &pod.state {
            self.by_node.entry(node.clone()).or_default().insert(uid.clone());
        }
        self.report_queue.follow(uid, &pod.state);
        if let PodState::Assumed { node, ticket, .. } = &old {
            ticket.void();
            if pod.facts.node.is_none() {
                self.leave_node(node, uid);
            }
        }
        Some(old)
    }

    fn leave_node(&mut self, node: &Key, uid: &Key) {
        if self.by_node.get_mut(node).is_some_and(|pods| pods.remove(uid) && pods.is_empty()) {
            self.by_node.remove(node);
        }
    }
}

/// What is dirty.
impl Pods {
    /// For when what kept it out may be over, though the pod has not changed.
    pub fn retry(&mut self, uid: &Key) {
        self.dirty.insert(uid.clone());
    }

    pub fn clear_dirty(&mut self) {
        self.dirty.clear();
    }

    /// Those that have changed or gone since the last call, and those that are dirty.
    pub fn take_changed(&mut self) -> FxHashSet<Key> {
        let mut changed = take(&mut self.changed);
        changed.extend(self.dirty.iter().cloned());
        changed
    }

    pub(super) fn mark_outsiders(&mut self) {
        self.dirty.extend(self.select(|pod| pod.is_outside() && pod.facts.is_pending()));
    }

    pub(super) fn mark_pods_on(&mut self, node: &Key) {
        self.dirty.extend(self.by_node.get(node).into_iter().flatten().cloned());
    }

    pub(super) fn mark_all_nodes(&mut self) {
        self.dirty_nodes.extend(self.by_node.keys().cloned());
    }

    pub(super) fn take_dirty_jobs(&mut self) -> BTreeSet<JobKey> {
        take(&mut self.dirty_jobs)
    }

    pub(super) fn take_dirty_nodes(&mut self) -> FxHashSet<Key> {
        take(&mut self.dirty_nodes)
    }
}
