//! One pod, and what it is to the core.

use std::borrow::Cow;

use apportion_core::{BudgetId, MAX_AMOUNT, Millis, NodeId, Quantities, TaskId};

use super::Blocker;
use crate::event::{Key, Ticket};
use crate::facts::{Controller, Intent, JobKey, Phase, PodFacts};
use crate::rules::Class;

/// Only [`Pods`](super::pods::Pods) changes one.
pub struct Pod {
    pub facts: PodFacts,
    pub class: Class,
    /// The class that its task has, and where, while that is no longer `class`.
    pub entered_as: Option<(Class, NodeId)>,
    pub state: PodState,
    /// Whether it is believed to be a DaemonSet's one pod for its node.
    pub is_daemon: bool,
    /// Orders pods that were created in the same second.
    pub arrival: u64,
    /// When it was created, or was last seen to be gated.
    pub submitted: Millis,
    /// It is kept out until then, for this reason.
    pub back_off: Option<(Millis, Blocker)>,
    pub failed_binds: u32,
    /// Until then a bind that got no answer may still land.
    pub in_doubt_until: Millis,
    pub reported_at: Option<Millis>,
    /// An eviction was sent in this term and not refused. It outlasts the task, as when the node
    /// registers anew.
    pub eviction_stands: bool,
    /// Its eviction was refused, so it is no victim until then.
    pub spared_until: Millis,
    /// As the core has it of its task.
    pub protection: Protection,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Protection {
    pub is_total: bool,
    pub budget: Option<BudgetId>,
}

pub enum PodState {
    /// The core knows nothing of it. One that is pending has a reason.
    Outside(Option<Blocker>),
    Waiting {
        task: TaskId,
        since: Millis,
        /// The node on which victims are making room for it, and since when.
        nomination: Option<(Key, Millis)>,
    },
    /// It counts on the node from the decision on.
    Assumed {
        task: TaskId,
        node: Key,
        ticket: Ticket,
        /// It has changed meanwhile, but its room cannot be given up while a bind may be under way.
        is_outdated: bool,
        /// Others were evicted for it.
        has_evicted: bool,
    },
    Running {
        task: TaskId,
        /// It was entered without some resource that no node offered.
        is_partly_counted: bool,
    },
    /// It takes room on the node, but is no task.
    Foreign(NodeId),
}

impl PodState {
    pub fn task(&self) -> Option<TaskId> {
        match *self {
            Self::Waiting { task, .. }
            | Self::Assumed { task, .. }
            | Self::Running { task, .. } => Some(task),
            Self::Outside(_) | Self::Foreign(_) => None,
        }
    }
}

impl Pod {
    pub fn task(&self) -> Option<TaskId> {
        self.state.task()
    }

    pub fn intent(&self) -> Option<&Intent> {
        self.facts.intent.as_deref()
    }

    pub fn job(&self) -> Option<&JobKey> {
        self.intent().map(|intent| &intent.terms.job)
    }

    pub fn controller(&self) -> Option<&Controller> {
        self.intent()?.terms.controller.as_ref()
    }

    pub fn owner_kind(&self) -> Option<&str> {
        self.controller().map(|controller| controller.kind.as_str())
    }

    pub fn task_group(&self) -> Option<&String> {
        self.intent()?.terms.task_group.as_ref()
    }

    /// The one that it takes room on.
    pub fn node(&self) -> Option<&Key> {
        match &self.state {
            PodState::Assumed { node, .. } => Some(node),
            _ => self.facts.node.as_ref().filter(|_| self.facts.phase == Phase::Live),
        }
    }

    /// What it takes of its node, with its claims' devices.
    pub fn resources(&self) -> Cow<'_, Quantities> {
        let devices = &self.class.rules.devices;
        let mut resources = Cow::Borrowed(&self.facts.resources);
        devices.replaced.iter().for_each(|name| _ = resources.to_mut().remove(name));
        sum(resources, &devices.on_node)
    }

    /// What its queues are charged, but for the vcores policy and flavors.
    pub fn charge(&self) -> Cow<'_, Quantities> {
        sum(self.resources(), &self.class.rules.devices.surcharge)
    }

    /// The older is less.
    pub fn seniority(&self) -> (Millis, u64) {
        (self.facts.created, self.arrival)
    }

    pub fn is_outside(&self) -> bool {
        matches!(self.state, PodState::Outside(_))
    }

    pub fn is_assumed(&self) -> bool {
        matches!(self.state, PodState::Assumed { .. })
    }

    pub fn is_evicted(&self) -> bool {
        self.eviction_stands && matches!(self.state, PodState::Running { .. })
    }

    /// Whether its state rests on a decision that the cluster has not confirmed.
    pub fn is_unconfirmed(&self) -> bool {
        matches!(self.state, PodState::Waiting { .. }) || self.is_assumed() || self.is_evicted()
    }

    /// Whether it has neither ended nor been deleted.
    pub fn stays(&self) -> bool {
        self.facts.phase == Phase::Live && self.facts.deleted_by.is_none()
    }

    /// Whether it is on a node, or on its way to one, and staying.
    pub fn has_room(&self) -> bool {
        (self.facts.node.is_some() || self.is_assumed()) && self.stays()
    }

    pub fn backing_off(&self, now: Millis) -> Option<&Blocker> {
        self.back_off.as_ref().filter(|(until, _)| *until > now).map(|(_, blocker)| blocker)
    }

    pub(super) fn is_like(&self, facts: &PodFacts, class: &Class) -> bool {
        self.class.number == class.number && self.facts.schedules_alike(facts)
    }

    /// Whether it can take on these facts and remain what it is to the core. While it is assumed and
    /// pending, they must be of the same job.
    pub fn can_absorb(&self, facts: &PodFacts, class: &Class) -> bool {
        match &self.state {
            PodState::Assumed { .. } if facts.is_pending() => true,
            PodState::Assumed { node, is_outdated, .. } => {
                !is_outdated && facts.node.as_ref() == Some(node) && self.is_like(facts, class)
            }
            _ => self.facts.node == facts.node && self.is_like(facts, class),
        }
    }
}

fn sum<'a>(mut total: Cow<'a, Quantities>, more: &Quantities) -> Cow<'a, Quantities> {
    for (name, amount) in more {
        let known = total.to_mut().entry(name.clone()).or_default();
        *known = (*known + amount).min(MAX_AMOUNT);
    }
    total
}
