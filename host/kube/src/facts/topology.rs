//! The domain that a pod's job must or would rather keep to, as Kueue and KAI spell it. In both, a
//! level of a topology goes by its node label.

use std::sync::Arc;

use apportion_config::wording::quoted;
use apportion_core::Topology;
use k8s_openapi::api::core::v1::Pod;

use super::annotation;

/// Kueue's, then KAI's.
const REQUIRED: [&str; 2] =
    ["kueue.x-k8s.io/podset-required-topology", "kai.scheduler/topology-required-placement"];
const PREFERRED: [&str; 2] =
    ["kueue.x-k8s.io/podset-preferred-topology", "kai.scheduler/topology-preferred-placement"];
const REQUIRED_OF_PARTS: [&str; 2] = [
    "kueue.x-k8s.io/podset-slice-required-topology",
    "kai.scheduler/segment-topology-required-placement",
];

/// Kueue sets it on the pods that it has admitted.
const WORKLOAD: &str = "kueue.x-k8s.io/workload";
const HOSTNAME: &str = "kubernetes.io/hostname";

pub fn of(pod: &Pod) -> Result<Option<Arc<Topology>>, String> {
    let level = |keys| match labels(pod, keys) {
        [Some(one), Some(other)] if one != other => {
            let ([key, other_key], one, other) = (keys, quoted(one), quoted(other));
            Err(format!("its `{key}` says {one}, but its `{other_key}` says {other}"))
        }
        [one, other] => Ok(one.or(other).map(str::to_owned)),
    };
    let topology = Topology { required: level(REQUIRED)?, preferred: level(PREFERRED)? };
    Ok((topology != Topology::default()).then(|| topology.into()))
}

/// Whether it needs a domain for each slice or segment of its job.
pub fn is_required_of_parts(pod: &Pod) -> bool {
    labels(pod, REQUIRED_OF_PARTS).iter().any(Option::is_some)
}

/// Where Kueue has chosen the domain already, its choice stands. It may differ between pod sets.
fn labels<'a>(pod: &'a Pod, keys: [&str; 2]) -> [Option<&'a str>; 2] {
    let [kueue, kai] = keys.map(|key| annotation(&pod.metadata, key).map(str::trim));
    let selector = pod.spec.as_ref().and_then(|spec| spec.node_selector.as_ref());
    let is_chosen = |label: &str| {
        annotation(&pod.metadata, WORKLOAD).is_some()
            && selector.is_some_and(|it| it.contains_key(label) || it.contains_key(HOSTNAME))
    };
    [kueue.filter(|label| !is_chosen(label)), kai]
}
