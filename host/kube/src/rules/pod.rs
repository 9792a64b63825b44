//! All of a pod that decides where it may go, or where others may go beside it.

use std::sync::Arc;

use apportion_constraints::PodConstraints;
use apportion_core::{Labels, NodeId};
use k8s_openapi::api::core::v1::{Pod, PodSpec};

use super::storage::Mounts;
use crate::facts::{constraints, items, topology};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodRules {
    pub namespace: String,
    pub labels: Labels,
    pub mounts: Mounts,
    /// The nodes to which a bind of it was refused, while others are tried.
    pub refused_by: Vec<NodeId>,
    pub(super) is_terminating: bool,
    pub(super) constraints: Arc<PodConstraints>,
    /// A hard constraint that this scheduler cannot judge.
    pub(super) unsupported: Option<&'static str>,
}

impl PodRules {
    pub fn of(pod: &Pod) -> Self {
        let blank = PodSpec::default();
        let (meta, spec) = (&pod.metadata, pod.spec.as_ref().unwrap_or(&blank));
        let labels = meta.labels.clone().unwrap_or_default();
        Self {
            namespace: meta.namespace.clone().unwrap_or_default(),
            mounts: Mounts::of(pod),
            refused_by: Vec::new(),
            is_terminating: meta.deletion_timestamp.is_some(),
            constraints: Arc::new(constraints::of_pod(spec, &labels)),
            unsupported: unsupported(pod, spec),
            labels,
        }
    }
}

fn unsupported(pod: &Pod, spec: &PodSpec) -> Option<&'static str> {
    [
        (!items(&spec.resource_claims).is_empty(), "resource claims"),
        (spec.scheduling_group.is_some(), "a scheduling group"),
        (topology::is_required_of_parts(pod), "a required topology for slices or segments"),
    ]
    .into_iter()
    .find_map(|(is_used, what)| is_used.then_some(what))
}
