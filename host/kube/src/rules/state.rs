//! The constraints that a simulation has too, joined with those of volumes, devices and refused binds.

use apportion_constraints::{Filter, NodeInfo};
use apportion_core::{Bearing, NodeId, QueueingHint};

use super::classes::{ClassKey, Classes};
use super::devices::{self, Devices};
use super::readiness::Readiness;
use super::storage::Storage;
use crate::facts::PodFacts;

#[derive(Default)]
pub(super) struct State {
    pub classes: Classes,
    pub filter: Filter,
    pub storage: Storage,
    pub devices: Devices,
}

impl State {
    /// Counts pods of a class onto a node or off it.
    pub fn count(&mut self, number: u64, node: NodeId, change: i64) -> QueueingHint {
        let Some(key) = self.classes.key(number) else { return QueueingHint::Nothing };
        let by_volumes = self.storage.count(&key.mounts, node, self.filter.node(node), change);
        let by_devices = self.devices.count(&key.devices, node, change);
        self.filter.count(number, node, change).max(by_volumes).max(by_devices)
    }

    /// A node may be cordoned or tainted while volumes are made for it.
    pub fn readiness(&mut self, pod: &PodFacts, number: u64, id: NodeId) -> (Readiness, Readiness) {
        let Some((key, node)) = self.classes.key(number).zip(self.filter.node(id)) else {
            return (Readiness::Impossible("its node is gone".to_owned()), Readiness::Ready);
        };
        let Some(objection) = self.filter.lasting_objection(number, id) else {
            let of_devices =
                devices::readiness(&self.devices, pod, &key.devices, (id, node), &self.filter);
            return (self.storage.readiness(&key.mounts, node), of_devices);
        };
        let unsuited = Readiness::Impossible(format!("the node {} {objection}", node.name));
        if key.mounts.has_claims() {
            (unsuited, Readiness::Ready)
        } else {
            (Readiness::Ready, unsuited)
        }
    }

    /// What keeps the class off the node whatever else runs.
    pub fn lasting_objection(&self, number: u64, id: NodeId) -> Option<&'static str> {
        let Some((key, node)) = self.classes.key(number).zip(self.filter.node(id)) else {
            return Some("is gone");
        };
        if key.refused_by.contains(&id) {
            return Some("was refused for it by the API server");
        }
        key.class.constraints.objection_to(node).or_else(|| self.objection_of_claims(key, node))
    }

    pub fn objection_of_claims(&self, key: &ClassKey, node: &NodeInfo) -> Option<&'static str> {
        (self.storage.lasting_objection(&key.mounts, node))
            .or_else(|| devices::lasting_objection(&self.devices, &key.devices, node))
    }

    /// `None` if more than its selectors and tolerations may cause a lasting objection.
    pub fn kinship(&self, number: u64) -> Option<u64> {
        let key = self.classes.key(number)?;
        let is_plain =
            key.mounts.is_empty() && key.devices.demands.is_empty() && key.refused_by.is_empty();
        self.filter.kinship(number).filter(|_| is_plain)
    }

    /// What keeps the class off the node because of the pods that are placed now.
    pub fn present_objection(&self, number: u64, id: NodeId) -> Option<&'static str> {
        self.filter.present_objection(number, id).or_else(|| {
            let key = self.classes.key(number)?;
            (self.storage.present_objection(&key.mounts, id, self.filter.node(id)?)).or_else(|| {
                devices::present_objection(&self.devices, &key.devices, id, &self.filter)
            })
        })
    }

    pub fn bearing(&self, number: u64) -> Bearing {
        let key = self
            .classes
            .key(number)
            .filter(|key| key.mounts.is_empty() && key.devices.demands.is_empty());
        key.map_or(Bearing::Unknown, |_| self.filter.bearing(number))
    }

    /// Whether they let it on, or would if they only held fewer devices.
    pub fn admits_in_time(&self, number: u64, id: NodeId) -> bool {
        let lacks_only_numbers = |key: &ClassKey| {
            devices::lacks_only_numbers(&self.devices, &key.devices, id, &self.filter)
        };
        self.present_objection(number, id).is_none_or(|objection| {
            objection == devices::TOO_FEW_FREE
                && self.classes.key(number).is_some_and(lacks_only_numbers)
        })
    }
}
