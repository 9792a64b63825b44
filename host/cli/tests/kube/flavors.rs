//! Quotas by the model of a GPU follow the settings and the nodes' labels.

use apportion_tests::control_plane::ControlPlane;
use apportion_tests::objects::{Object, node, pod};
use serde_json::json;

use crate::scenes::put_queues;

const GPU: &str = "nvidia.com/gpu";
const MODEL: &str = "nvidia.com/gpu.product";
const FLAVORS: &str = "flavors: {nvidia.com/gpu: nvidia.com/gpu.product}";

fn gpu_node(name: &str, model: &str, gpus: u32) -> Object {
    node(name, 8).resource(GPU, gpus).label(MODEL, model)
}

fn trainer(name: &str) -> Object {
    pod(name, 1).resource(GPU, 1).label("queue", "root.lab")
}

#[test]
#[ignore = "needs the Kubernetes programs in APPORTION_KUBE_BIN"]
fn a_maximum_by_model_follows_a_reload_and_a_new_label() {
    let cluster = ControlPlane::start();
    put_queues(&cluster, "{name: lab}");
    cluster.create(gpu_node("fast", "H100", 4));
    let scheduler = cluster.schedule(&[]);
    cluster.create(trainer("first"));
    cluster.until_bound("first");

    cluster.folder.put("policies/policies.yaml", FLAVORS);
    put_queues(&cluster, "{name: lab, resources: {max: {nvidia.com/gpu@H100: 1}}}");
    let lab = "/v1/queues?search=lab";
    scheduler.until(lab, |it| {
        ["allocated", "max"].iter().all(|key| it["items"][0][key]["nvidia.com/gpu@H100"] == 1)
    });
    cluster.create(trainer("second"));
    let why = cluster.until_waiting("second", "OverQuota");
    assert!(why.contains("maximum of nvidia.com/gpu@H100"), "{why}");
    cluster.create(gpu_node("slow", "A100", 1));
    assert_eq!(cluster.until_bound("second"), "slow");

    // More nodes of the other model would help a pod that may take them, and no other.
    cluster.create(trainer("any"));
    cluster.create(trainer("picky").spec("nodeSelector", json!({MODEL: "H100"})));
    cluster.until_waiting("picky", "OverQuota");
    cluster.patch("/api/v1/nodes/fast", json!({"metadata": {"labels": {MODEL: "A100"}}}));
    assert_eq!(cluster.until_bound("any"), "fast");
    scheduler.until(lab, |it| it["items"][0]["allocated"]["nvidia.com/gpu@A100"] == 3);
    assert!(!scheduler.stop().contains("ERROR"));
}

#[test]
#[ignore = "needs the Kubernetes programs in APPORTION_KUBE_BIN"]
fn a_namespaces_quota_of_a_flavor_waits_for_its_label() {
    let cluster = ControlPlane::start();
    let quota = json!({"yunikorn.apache.org/namespace.quota": r#"{"nvidia.com/gpu@H100": "1"}"#});
    cluster.patch("/api/v1/namespaces/default", json!({"metadata": {"annotations": quota}}));
    cluster.create(gpu_node("fast", "H100", 4));
    let scheduler = cluster.schedule(&[]);
    cluster.create(pod("first", 1).resource(GPU, 1));
    assert!(cluster.until_waiting("first", "NoQueue").contains("`flavors` has no node label"));
    cluster.folder.put("policies/policies.yaml", FLAVORS);
    cluster.until_bound("first");
    cluster.create(pod("second", 1).resource(GPU, 1));
    cluster.until_waiting("second", "OverQuota");
    assert!(!scheduler.stop().contains("ERROR"));
}
