//! Gangs keep to racks, as Kueue's and KAI's annotations or their own affinity ask.

use std::collections::BTreeSet;

use apportion_tests::control_plane::{ControlPlane, pod_path};
use apportion_tests::objects::{Object, node, pod};
use apportion_tests::server::wait_for;
use serde_json::json;

const RACK: &str = "example.com/rack";
const KUEUE: &str = "kueue.x-k8s.io/podset-required-topology";
const KAI: &str = "kai.scheduler/topology-required-placement";

/// Each pool has racks `a` to `c`, of 4, 2 and 3 nodes of one core.
fn add_pools(cluster: &ControlPlane, pools: &[&str]) {
    for pool in pools {
        for (rack, nodes) in [("a", 4), ("b", 2), ("c", 3)] {
            let one = |number| node(&format!("{rack}-{pool}-{number}"), 1).label("pool", pool);
            cluster.create_all((0..nodes).map(|it| one(it).label(RACK, &format!("{rack}-{pool}"))));
        }
    }
}

fn in_pool(pool: &str, number: u32) -> Object {
    pod(&format!("{pool}-{number}"), 1).spec("nodeSelector", json!({"pool": pool}))
}

fn pod_group(pool: &str, size: u32) -> impl Iterator<Item = Object> {
    (0..size).map(move |number| {
        in_pool(pool, number)
            .label("pod-group.scheduling.sigs.k8s.io/name", pool)
            .label("pod-group.scheduling.sigs.k8s.io/min-available", &size.to_string())
    })
}

fn racks(cluster: &ControlPlane, pool: &str, pods: u32) -> String {
    let nodes = (0..pods).map(|number| cluster.until_bound(&format!("{pool}-{number}")));
    BTreeSet::from_iter(nodes.map(|node| node[..1].to_owned())).into_iter().collect()
}

#[test]
#[ignore = "needs the Kubernetes programs in APPORTION_KUBE_BIN"]
fn a_pod_group_takes_the_smallest_rack_that_holds_it() {
    let cluster = ControlPlane::start();
    add_pools(&cluster, &["kueue", "kai", "wide", "affine", "vast", "chosen"]);
    let scheduler = cluster.schedule(&["--record", "record.jsonl"]);
    let term = json!({"topologyKey": RACK, "labelSelector": {"matchLabels": {"app": "affine"}}});
    let affinity =
        json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let preferred = "kueue.x-k8s.io/podset-preferred-topology";
    cluster.create_all(pod_group("kueue", 2).map(|it| it.annotation(KUEUE, RACK)));
    cluster.create_all(pod_group("kai", 3).map(|it| it.annotation(KAI, RACK)));
    cluster.create_all(pod_group("wide", 6).map(|it| it.annotation(preferred, RACK)));
    cluster.create_all(pod_group("vast", 5).map(|it| it.annotation(KUEUE, RACK)));
    let affine = |it: Object| it.label("app", "affine").spec("affinity", affinity.clone());
    cluster.create_all(pod_group("affine", 3).map(affine));
    cluster.create_all(pod_group("chosen", 2).zip(["a-chosen", "c-chosen"]).map(|(it, rack)| {
        let admitted = it.annotation(KUEUE, RACK).annotation("kueue.x-k8s.io/workload", "w");
        admitted.spec("nodeSelector", json!({RACK: rack}))
    }));
    cluster.create(pod("torn", 1).annotation(KUEUE, RACK).annotation(KAI, "zone"));
    cluster
        .create(pod("sliced", 1).annotation("kueue.x-k8s.io/podset-slice-required-topology", RACK));

    let gangs = [("kueue", 2), ("kai", 3), ("wide", 6), ("affine", 3), ("chosen", 2)];
    assert_eq!(gangs.map(|(pool, pods)| racks(&cluster, pool, pods)), ["b", "c", "ab", "c", "ac"]);
    let why = cluster.until_waiting("vast-0", "Unschedulable");
    assert!(why.contains("it must keep to one example.com/rack"), "{why}");
    assert!(cluster.until_waiting("torn", "InvalidAnnotation").contains("says `zone`"));
    assert!(cluster.until_waiting("sliced", "Unsupported").contains("slices"));
    cluster.patch("/api/v1/nodes/b-vast-0", json!({"metadata": {"labels": {RACK: "a-vast"}}}));
    assert_eq!(racks(&cluster, "vast", 5), "ab");
    assert!(!scheduler.stop().contains("ERROR"));

    let replay = cluster.folder.run(&["simulate", "record.jsonl", "--json"]).json();
    let gangs = replay["domains"]["gangs"].as_array().unwrap();
    let kai = gangs.iter().find(|it| it["job"] == "default/kai").unwrap();
    assert_eq!((&kai["domains"], &replay["jobs"]["rejected"]), (&json!(1), &json!(0)));
    assert!(
        cluster.folder.read("record.jsonl").contains(r#""required-topology":"example.com/rack""#)
    );
}

#[test]
#[ignore = "needs the Kubernetes programs in APPORTION_KUBE_BIN"]
fn task_groups_hold_their_room_in_one_rack() {
    let cluster = ControlPlane::start();
    add_pools(&cluster, &["first", "declared", "late"]);
    let scheduler = cluster.schedule(&[]);
    let member = |pool: &str, number: u32| {
        let group = if number == 0 { "driver" } else { "worker" };
        in_pool(pool, number)
            .label("applicationId", pool)
            .annotation("yunikorn.apache.org/task-group-name", group)
    };
    let driver = |pool: &str, annotations: serde_json::Value| {
        let group = |name: &str, members: u32| json!({"name": name, "minMember": members, "minResource": {"cpu": "1"}, "nodeSelector": {"pool": pool}, "annotations": annotations});
        let groups = json!([group("driver", 1), group("worker", 2)]);
        member(pool, 0).annotation("yunikorn.apache.org/task-groups", groups)
    };
    cluster.create(driver("first", json!({})).annotation(KUEUE, RACK));
    cluster.create(driver("declared", json!({KAI: RACK})));
    for pool in ["first", "declared"] {
        cluster.until_bound(&format!("{pool}-0"));
        cluster.create_all([member(pool, 1), member(pool, 2)]);
        assert_eq!(racks(&cluster, pool, 3), "c", "{pool}");
    }

    // After a restart, a member beyond the minimum still waits for its own rack.
    assert!(!scheduler.stop().contains("ERROR"));
    let scheduler = cluster.schedule(&[]);
    cluster.create(member("declared", 3));
    assert!(cluster.until_waiting("declared-3", "Unschedulable").contains("keep to one"));
    cluster.delete(&pod_path("declared-1"));
    assert!(cluster.until_bound("declared-3").starts_with('c'));

    // Room that was held anywhere does not part members that turn out to require a rack.
    let taken = ["a-late-1", "a-late-2", "a-late-3", "b-late-0"];
    cluster.create_all(taken.map(|node| pod(node, 1).spec("nodeName", node)));
    cluster.create(driver("late", json!({})));
    cluster.until_bound("late-0");
    cluster.create(member("late", 1).annotation(KUEUE, RACK));
    let first = cluster.until_bound("late-1");
    cluster.create(member("late", 2).annotation(KUEUE, RACK));
    let second = || cluster.pod("late-2");
    let second = wait_for("a decision", second, |it| it["status"]["conditions"].is_array());
    assert!(
        second["spec"]["nodeName"].as_str().is_none_or(|it| it[..1] == first[..1]),
        "{first} {second}"
    );
    assert!(!scheduler.stop().contains("ERROR"));
}
