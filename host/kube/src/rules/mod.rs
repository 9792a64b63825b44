//! Kubernetes' constraints other than resources, and its preferences, as one constraint of the core.

mod classes;
mod counts;
mod devices;
mod pod;
mod readiness;
mod state;
mod storage;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use apportion_constraints::{NodeInfo, Vocabulary};
use apportion_core::{
    Bearing, Constraint, Labels, NodeId, NodeSpec, Preferences, QueueingHint, Request, Selector,
    Ties,
};

use crate::facts::PodFacts;
use crate::facts::devices::ClaimSpec;
pub use classes::Class;
pub use devices::{
    Allowance, ClaimChange, ClaimWrite, Demand, DeviceNeeds, DeviceObstacle, Devices, MadeClaim,
    Published,
};
pub use pod::PodRules;
pub use readiness::{Preparation, Readiness};
use state::State;
pub use storage::{Storage, VolumeRequest};

/// The core has one clone, and the cache another. Both are on the scheduling thread.
#[derive(Clone, Default)]
pub struct Rules(Arc<Mutex<State>>);

impl Rules {
    /// Only the labels that some term selects count. See [`Self::take_new_terms`].
    pub fn classify(&self, rules: PodRules) -> Class {
        let State { classes, filter, .. } = &mut *self.state();
        classes.classify(rules, filter)
    }

    /// For a placeholder, whose class must stay right whichever terms come.
    pub fn classify_by_all_labels(&self, rules: PodRules) -> Class {
        let State { classes, filter, .. } = &mut *self.state();
        classes.classify_by_all_labels(rules, filter)
    }

    pub fn has_new_terms(&self) -> bool {
        !self.state().classes.new_terms.is_empty()
    }

    /// The pods of which these see any label must be classified again before the next pass.
    pub fn take_new_terms(&self) -> Option<Vocabulary> {
        Some(std::mem::take(&mut self.state().classes.new_terms)).filter(|it| !it.is_empty())
    }

    /// Counts a placed pod as another class, which has the same volumes.
    pub fn recount(&self, from: &Class, to: &Class, node: NodeId) {
        let State { filter, devices, .. } = &mut *self.state();
        for (class, change) in [(from, -1), (to, 1)] {
            filter.count(class.number, node, change);
            devices.count(&class.rules.devices, node, change);
        }
    }

    /// Which of a pod's claims keeps it off every node for now, and why.
    pub fn missing_volume(&self, class: &Class) -> Option<String> {
        self.state().storage.obstacle(&class.rules.mounts)
    }

    /// Whether its volumes or devices keep the class off the node, whatever else runs.
    pub fn claims_bar(&self, class: &Class, node: &NodeInfo) -> bool {
        let state = self.state();
        let key = state.classes.key(class.number);
        key.is_some_and(|key| state.objection_of_claims(key, node).is_some())
    }

    /// Of the volumes, and of the devices, of a pod that has been placed on the node.
    pub fn readiness(&self, pod: &PodFacts, class: &Class, node: NodeId) -> (Readiness, Readiness) {
        self.state().readiness(pod, class.number, node)
    }

    /// What stands for a pod's claims, if the allowance does not cover all their choices.
    pub fn narrow(
        &self,
        class: &Class,
        specs: &[Arc<ClaimSpec>],
        nodes: impl Iterator<Item = NodeId>,
        allowance: &Allowance<'_>,
    ) -> Option<Vec<Arc<ClaimSpec>>> {
        let State { filter, devices, .. } = &*self.state();
        let suited = nodes.filter(|&id| filter.lasting_objection(class.number, id).is_none());
        devices::narrow(devices, specs, suited.filter_map(|id| filter.node(id)), allowance)
    }

    /// It must ask nothing else of the rules meanwhile.
    pub fn with_devices<T>(&self, visit: impl FnOnce(&mut Devices) -> T) -> T {
        visit(&mut self.state().devices)
    }

    pub fn with_storage(&self, change: impl FnOnce(&mut Storage)) {
        change(&mut self.state().storage);
    }

    /// `None` removes it.
    pub fn set_node(&self, id: NodeId, info: Option<NodeInfo>) {
        self.state().filter.set_node(id, info);
    }

    pub fn set_namespace(&self, name: &str, labels: Option<Labels>) {
        self.state().filter.set_namespace(name, labels);
    }

    /// For a pod that is no task of the core.
    pub fn count_foreign(&self, class: &Class, node: NodeId, change: i64) -> QueueingHint {
        self.state().count(class.number, node, change)
    }

    /// Forgets the classes that have gone out of use, once that is worth it.
    pub fn sweep(&self) {
        let State { classes, filter, .. } = &mut *self.state();
        classes.sweep(filter);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Constraint for Rules {
    fn suits(&self, request: &Request, node: NodeId, _: &NodeSpec) -> bool {
        self.state().lasting_objection(request.class, node).is_none()
    }

    fn required_labels(&self, request: &Request) -> Selector {
        self.state().filter.required_labels(request.class)
    }

    fn kinship(&self, request: &Request) -> Option<u64> {
        self.state().kinship(request.class)
    }

    fn filter(&self, request: &Request, node: NodeId) -> bool {
        self.state().present_objection(request.class, node).is_none()
    }

    fn filter_in_time(&self, request: &Request, node: NodeId) -> bool {
        self.state().admits_in_time(request.class, node)
    }

    fn bearing(&self, request: &Request) -> Bearing {
        self.state().bearing(request.class)
    }

    fn objection(&self, request: &Request, node: NodeId, _: &NodeSpec) -> Option<&'static str> {
        let state = self.state();
        state
            .lasting_objection(request.class, node)
            .or_else(|| state.present_objection(request.class, node))
    }

    fn ties(&self, gang: &[&Request]) -> Ties {
        self.state().filter.ties(gang.iter().map(|request| request.class))
    }

    fn preferences(&self, request: &Request, with_defaults: bool) -> Option<Box<dyn Preferences>> {
        self.state().filter.preferences(request.class, with_defaults)
    }

    fn placed(&mut self, request: &Request, node: NodeId) -> QueueingHint {
        self.state().count(request.class, node, 1)
    }

    fn removed(&mut self, request: &Request, node: NodeId) -> QueueingHint {
        self.state().count(request.class, node, -1)
    }
}
