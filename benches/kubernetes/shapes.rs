//! The workloads of Kubernetes' own scheduler suite, and one with device claims.

use std::collections::BTreeMap;

use apportion_tests::control_plane::{ControlPlane, pod_path};
use apportion_tests::devices;
use apportion_tests::objects::{self, Object};
use serde_json::{Value, json};

use crate::support::pods::{self, HOST, ZONE, ZONES, affinity, node_name, spread_over_zones};

pub const POD_CORES: u32 = 2;
/// The `app` of the pods whose binds are timed.
pub const TIMED: &str = "timed";
const UNSCHEDULABLE_PODS: usize = 1000;

const PREEMPTING_QUEUES: &str = "
partitions:
  - name: default
    queues:
      - name: root
        submitacl: '*'
        properties: {preemption.within: priority, preemption.delay: 1s}
        queues: [{name: default}]
";

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Basic,
    Affinity {
        is_required: bool,
    },
    AntiAffinity {
        is_required: bool,
    },
    Spread {
        is_required: bool,
    },
    /// Every node is full, with one pod of a lower priority.
    Preemption,
    /// Older pods wait that fit no node.
    Unschedulable,
    /// Meanwhile a node and a pod that fits nowhere come and go.
    Churn,
    /// Each pod claims one GPU, by a selector that half of every node's GPUs match.
    Claims,
}

pub const SHAPES: [(&str, Shape); 11] = [
    ("basic", Shape::Basic),
    ("required affinity", Shape::Affinity { is_required: true }),
    ("preferred affinity", Shape::Affinity { is_required: false }),
    ("required anti-affinity", Shape::AntiAffinity { is_required: true }),
    ("preferred anti-affinity", Shape::AntiAffinity { is_required: false }),
    ("required spread", Shape::Spread { is_required: true }),
    ("preferred spread", Shape::Spread { is_required: false }),
    ("preemption", Shape::Preemption),
    ("unschedulable", Shape::Unschedulable),
    ("churn", Shape::Churn),
    ("claims", Shape::Claims),
];

impl Shape {
    pub fn nodes(self) -> usize {
        if self == Self::Claims { 500 } else { 2000 }
    }

    pub fn node_cores(self) -> u32 {
        if self == Self::Preemption { POD_CORES } else { 16 }
    }

    /// Fewer where kube-scheduler would take minutes.
    pub fn pods(self) -> usize {
        if matches!(self, Self::Preemption | Self::Claims) { 500 } else { 2000 }
    }

    pub fn load(self) -> ControlPlane {
        let cluster = ControlPlane::start();
        cluster.create_all((0..self.nodes()).map(|index| pods::node(index, self.node_cores())));
        match self {
            Self::Preemption => fill(&cluster, self.nodes()),
            Self::Unschedulable => cluster.create_all((0..UNSCHEDULABLE_PODS).map(too_large)),
            Self::Claims => provide_gpus(&cluster, self),
            _ => {}
        }
        cluster.create_all((0..self.pods()).map(|index| self.pod(&format!("pod-{index}"))));
        cluster
    }

    /// Whether pods that are on those nodes have all that their rule asks for.
    pub fn is_honoured(self, pods_on: &BTreeMap<usize, usize>) -> bool {
        let mut zones = [0; ZONES];
        pods_on.iter().for_each(|(node, pods)| zones[node % ZONES] += pods);
        zones.sort_unstable();
        match self {
            Self::Affinity { .. } => zones[ZONES - 1] == self.pods(),
            Self::AntiAffinity { .. } => pods_on.len() == self.pods(),
            Self::Spread { .. } => zones[ZONES - 1] - zones[0] <= 1,
            _ => true,
        }
    }

    fn pod(self, name: &str) -> Value {
        let pod = objects::pod(name, POD_CORES).label("app", TIMED);
        let mut pod = Value::from(match self {
            Self::Affinity { is_required } => {
                pod.spec("affinity", affinity("podAffinity", (TIMED, ZONE), is_required))
            }
            Self::AntiAffinity { is_required } => {
                pod.spec("affinity", affinity("podAntiAffinity", (TIMED, HOST), is_required))
            }
            Self::Spread { is_required } => {
                pod.spec("topologySpreadConstraints", spread_over_zones(TIMED, is_required))
            }
            Self::Preemption => pod.spec("priorityClassName", "urgent"),
            Self::Claims => pod.claiming(name),
            Self::Basic | Self::Unschedulable | Self::Churn => pod,
        });
        pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = json!("4Gi");
        pod
    }
}

pub fn churn_once(cluster: &ControlPlane, round: usize) {
    // It is too small for any pod.
    cluster.create(objects::node("passing", 1));
    cluster.create(too_large(round));
    cluster.delete("/api/v1/nodes/passing");
    cluster.delete(&pod_path(&format!("large-{round}")));
}

fn too_large(index: usize) -> Object {
    objects::pod(&format!("large-{index}"), 1000)
}

/// With no kubelet, only a pod that has no grace goes when it is evicted.
fn fill(cluster: &ControlPlane, nodes: usize) {
    cluster.folder.put("policies/queues.yaml", PREEMPTING_QUEUES);
    cluster.create(json!({
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": "urgent"},
        "value": 1000,
    }));
    cluster.create_all((0..nodes).map(|index| {
        let pod = objects::pod(&format!("victim-{index}"), POD_CORES);
        pod.spec("nodeName", node_name(index)).spec("terminationGracePeriodSeconds", 0)
    }));
}

/// With a claim for each pod, under the pod's name.
fn provide_gpus(cluster: &ControlPlane, shape: Shape) {
    cluster.create(devices::device_class("gpu", devices::DRIVER));
    let models = ["H100", "L4"].repeat(8);
    cluster.create_all((0..shape.nodes()).map(|index| devices::gpus(&node_name(index), &models)));
    let mut request = devices::exactly("gpu", 1);
    let selector = format!("device.attributes['{}'].model == 'H100'", devices::DRIVER);
    request["exactly"]["selectors"] = devices::cel(&selector);
    let claim = |index| devices::resource_claim(&format!("pod-{index}"), [request.clone()]);
    cluster.create_all((0..shape.pods()).map(claim));
}
