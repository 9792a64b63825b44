//! Kubernetes' constraints, and whether they have changed behind the core's back.

use std::mem::take;
use std::sync::Arc;

use apportion_constraints::{NodeInfo, Vocabulary};
use apportion_core::{Constraint, Labels, NodeId, Quantities, QueueingHint};

use super::{Blocker, Pod};
use crate::event::Key;
use crate::facts::devices::ClaimSpec;
use crate::rules::{
    Allowance, Class, DeviceObstacle, Devices, PodRules, Published, Readiness, Rules, Storage,
};

#[derive(Default)]
pub struct Constraints {
    rules: Rules,
    changes: Changes,
}

#[derive(Default)]
pub struct Changes {
    /// Which nodes suit a pod, whatever else runs.
    pub lasting: bool,
    /// Whether these alone do.
    pub nodes: Vec<NodeId>,
    /// Which of those take it, beside the pods that are there.
    pub filters: bool,
    /// Devices may have come free though no pod has moved.
    pub claims: bool,
}

impl Constraints {
    pub fn for_core(&self) -> Box<dyn Constraint> {
        Box::new(self.rules.clone())
    }

    pub fn classify(&self, rules: PodRules) -> Class {
        self.rules.classify(rules)
    }

    /// For a placeholder, whose class must stay right whichever terms come.
    pub fn classify_by_all_labels(&self, rules: PodRules) -> Class {
        self.rules.classify_by_all_labels(rules)
    }

    pub fn has_new_terms(&self) -> bool {
        self.rules.has_new_terms()
    }

    /// The pods of which these see any label must be classified again before the next pass.
    pub fn take_new_terms(&mut self) -> Option<Vocabulary> {
        self.rules.take_new_terms()
    }

    /// Counts a placed pod as another class, which has the same volumes.
    pub fn recount(&mut self, from: &Class, to: &Class, node: NodeId) {
        self.rules.recount(from, to, node);
        self.changes.filters = true;
    }

    /// Why a pod can go on no node at all for now.
    pub fn blocker(&self, class: &Class) -> Option<Blocker> {
        (self.rules.missing_volume(class).map(Blocker::Volume)).or_else(|| {
            match class.rules.devices.obstacle.clone()? {
                DeviceObstacle::Awaited(why) => Some(Blocker::Devices(why)),
                DeviceObstacle::Unsupported(why) => Some(Blocker::Unsupported(why)),
            }
        })
    }

    /// Whether its volumes or devices keep the class off the node, whatever else runs.
    pub fn claims_bar(&self, class: &Class, node: &NodeInfo) -> bool {
        self.rules.claims_bar(class, node)
    }

    /// Of the volumes, and of the devices, of a pod that has been placed on the node.
    pub fn readiness(&self, pod: &Pod, node: NodeId) -> (Readiness, Readiness) {
        self.rules.readiness(&pod.facts, &pod.class, node)
    }

    /// What stands for a pod's claims, if the allowance does not cover all their choices.
    pub fn narrow(
        &self,
        class: &Class,
        specs: &[Arc<ClaimSpec>],
        nodes: impl Iterator<Item = NodeId>,
        allowance: &Allowance<'_>,
    ) -> Option<Vec<Arc<ClaimSpec>>> {
        self.rules.narrow(class, specs, nodes, allowance)
    }

    /// It must ask nothing else of the constraints meanwhile.
    pub fn devices<T>(&self, read: impl FnOnce(&Devices) -> T) -> T {
        self.rules.with_devices(|devices| read(devices))
    }

    /// A change to classes or slices shows only after [`Self::publish_devices`].
    pub fn change_devices(&mut self, change: impl FnOnce(&mut Devices)) {
        self.rules.with_devices(change);
        self.changes.filters = true;
        self.changes.claims = true;
    }

    pub fn publish_devices(&mut self) -> Option<Published> {
        let published = self.rules.with_devices(|devices| devices.catalog.publish());
        self.changes.lasting |= published.is_some();
        published
    }

    /// Adds its devices to what a node offers.
    pub fn supply(&mut self, node: &Key, resources: &mut Quantities) {
        self.changes.lasting |= self.rules.with_devices(|devices| devices.supply(node, resources));
    }

    /// Returns what its devices had added.
    pub fn withdraw_supply(&mut self, node: &Key) -> Quantities {
        self.rules.with_devices(|devices| devices.withdraw_supply(node))
    }

    /// Counts a pod that is no task onto a node, or off it.
    pub fn count_foreign(&mut self, class: &Class, node: NodeId, change: i64) {
        self.changes.filters |=
            self.rules.count_foreign(class, node, change) == QueueingHint::AnyNode;
    }

    pub fn sweep(&self) {
        self.rules.sweep();
    }

    pub fn take_changes(&mut self) -> Changes {
        take(&mut self.changes)
    }

    pub(super) fn change_storage(&mut self, change: impl FnOnce(&mut Storage)) {
        self.rules.with_storage(change);
        self.changes.lasting = true;
    }

    pub(super) fn set_node(&mut self, id: NodeId, info: Option<NodeInfo>) {
        self.rules.set_node(id, info);
        self.changes.nodes.push(id);
    }

    pub(super) fn set_namespace(&mut self, name: &str, labels: Option<Labels>) {
        self.rules.set_namespace(name, labels);
        self.changes.filters = true;
    }
}
