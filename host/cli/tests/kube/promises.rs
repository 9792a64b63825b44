//! What the scheduler promises, where it rests on what pods say of themselves.

use apportion_tests::control_plane::{ControlPlane, pod_path};
use apportion_tests::objects::{Object, node, pod};
use apportion_tests::server::wait_for;
use serde_json::json;

use crate::scenes::{
    add_daemon_set, daemon, leaving, owned_by, pod_for, pod_on, put_queues, until_leaving,
};

const QUEUES: &str = "{name: spare}, {name: owed, resources: {guaranteed: {vcore: 100}}}";

fn in_gang(name: &str, size: u32, pod: Object) -> Object {
    pod.label("pod-group.scheduling.sigs.k8s.io/name", name)
        .label("pod-group.scheduling.sigs.k8s.io/min-available", &size.to_string())
}

fn in_queue(queue: &str, pod: Object) -> Object {
    pod.label("queue", &format!("root.{queue}"))
}

#[track_caller]
fn until_told(cluster: &ControlPlane, name: &str, words: &str) {
    wait_for(words, || cluster.until_waiting(name, "Unschedulable"), |it| it.contains(words));
}

#[test]
#[ignore = "needs the Kubernetes programs in APPORTION_KUBE_BIN"]
fn a_gang_that_shares_a_rack_finds_the_one_with_room_or_is_told_how_much_there_is() {
    let cluster = ControlPlane::start();
    let racks = (0..15).map(|number| (number, (number / 2).min(6)));
    cluster.create_all(
        racks.map(|(number, rack)| {
            node(&format!("n{number:02}"), 4).label("rack", &rack.to_string())
        }),
    );
    let scheduler = cluster.schedule(&[]);
    let member = |gang: &str, number: u32| {
        let term = json!({"topologyKey": "rack", "labelSelector": {"matchLabels": {"app": gang}}});
        let affinity =
            json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        in_gang(gang, 3, pod(&format!("{gang}-{number}"), 3))
            .label("app", gang)
            .spec("affinity", affinity)
    };
    cluster.create_all((0..3).map(|number| member("first", number)));
    let mut nodes = [0, 1, 2].map(|number| cluster.until_bound(&format!("first-{number}")));
    nodes.sort();
    assert_eq!(nodes, ["n12", "n13", "n14"]);
    cluster.create_all((0..3).map(|number| member("second", number)));
    until_told(&cluster, "second-0", "one rack, and the best open to it has room for 2 of 3 tasks");
    until_told(&cluster, "second-0", "it evicts nobody because none of its queues is guaranteed");
    scheduler.stop();
}

#[test]
#[ignore = "needs the Kubernetes programs in APPORTION_KUBE_BIN"]
fn critical_pods_make_room_and_daemons_leave_less_of_it() {
    let cluster = ControlPlane::start();
    put_queues(&cluster, QUEUES);
    let uid = add_daemon_set(&cluster, "default", "agent");
    cluster.create_all(["classed", "forged", "shared"].map(|name| node(name, 2)));
    cluster.create_all(
        ["classed", "forged"].map(|it| in_queue("owed", pod_on(it, &format!("web-{it}"), 2))),
    );
    cluster.create(daemon(&uid, pod_on("shared", "agent", 1).spec("schedulerName", "other")));
    cluster.create(json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9}));
    let scheduler = cluster.schedule(&[]);
    let of_class = |node: &str, class: &str| {
        in_queue("spare", pod_for(node, node, 1)).spec("priorityClassName", class)
    };
    cluster.create(daemon(&json!("no-such-uid"), of_class("forged", "high")));
    until_told(&cluster, "forged", "it evicts nobody");
    cluster.create(of_class("classed", "system-node-critical"));
    assert_eq!(until_leaving(&cluster, "web", 1), ["web-classed"]);
    until_told(&cluster, "classed", "1 of default/web-classed; they should be gone by 20");
    cluster.create(in_queue("spare", pod_for("shared", "whole", 2)));
    until_told(&cluster, "whole", "too small beside its DaemonSet pods in vcore (1)");
    scheduler.stop();
}

#[test]
#[ignore = "needs the Kubernetes programs in APPORTION_KUBE_BIN"]
fn a_spare_executor_goes_and_not_its_driver() {
    let cluster = ControlPlane::start();
    put_queues(&cluster, QUEUES);
    cluster.create_all(["roles", "groups"].map(|name| node(name, 3)));
    let scheduler = cluster.schedule(&[]);
    let groups = ["driver", "executor"].map(|name| {
        json!({"name": name, "minMember": 1, "minResource": {"cpu": "1"}, "nodeSelector": {"kubernetes.io/hostname": "groups"}})
    });
    // The driver comes last, so that it would be the cheapest victim.
    for (name, role) in [("a", "executor"), ("b", "executor"), ("driver", "driver")] {
        let member = |node: &str| in_queue("spare", pod_for(node, &format!("{node}-{name}"), 1));
        cluster.create(in_gang("roles", 2, member("roles")).label("spark-role", role));
        cluster.create(
            member("groups")
                .label("applicationId", "groups")
                .annotation("yunikorn.apache.org/task-groups", json!(groups))
                .annotation("yunikorn.apache.org/task-group-name", role),
        );
    }
    for node in ["roles", "groups"] {
        ["a", "b", "driver"]
            .iter()
            .for_each(|name| _ = cluster.until_bound(&format!("{node}-{name}")));
        cluster.create(in_queue("owed", pod_for(node, &format!("for-{node}"), 1)));
        let victim = until_leaving(&cluster, node, 1).remove(0);
        assert!(!victim.ends_with("driver"), "{victim}");
        cluster.delete(&pod_path(&victim));
        cluster.until_bound(&format!("for-{node}"));
        assert_eq!(leaving(&cluster, node), [""; 0]);
    }
    scheduler.stop();
}

#[test]
#[ignore = "needs the Kubernetes programs in APPORTION_KUBE_BIN"]
fn the_mark_of_an_eviction_passes_to_a_replacement_until_a_pod_of_its_queue_ends() {
    let cluster = ControlPlane::start();
    let guaranteed =
        |(name, cores)| format!("{{name: {name}, resources: {{guaranteed: {{vcore: {cores}}}}}}}");
    put_queues(&cluster, &[("a", 2), ("b", 1), ("c", 1)].map(guaranteed).join(", "));
    cluster.create(node("only", 3));
    let web = |name: &str, cores: u32| owned_by("StatefulSet", in_queue("a", pod(name, cores)));
    cluster.create_all([
        web("web-0", 3).spec("nodeName", "only"),
        in_queue("a", pod_on("only", "idle", 0)),
    ]);
    let scheduler = cluster.schedule(&[]);
    cluster.create(in_queue("b", pod("b", 1)));
    until_leaving(&cluster, "web-0", 1);
    cluster.delete(&pod_path("web-0"));
    cluster.create(in_queue("c", pod("borrower", 2)));
    ["b", "borrower"].iter().for_each(|name| _ = cluster.until_bound(name));
    cluster.create(web("web-0", 2));
    until_told(&cluster, "web-0", "it was evicted itself");
    cluster.delete(&pod_path("idle"));
    until_leaving(&cluster, "borrower", 1);
    scheduler.stop();
}
