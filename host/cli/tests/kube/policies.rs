//! Policies change under a running scheduler, which can also be tried without effect.

use apportion_tests::control_plane::{ControlPlane, pod_path};
use apportion_tests::guests::Guest;
use apportion_tests::objects::{node, pod};
use apportion_tests::server::{Folder, built_in, wait_for};
use serde_json::Value;

#[test]
#[ignore = "needs the Kubernetes programs in APPORTION_KUBE_BIN"]
fn a_dry_run_writes_nothing_and_a_dropped_policy_changes_who_is_next() {
    let cluster = ControlPlane::start();
    cluster.folder.put("policies/mine.wasm", built_in("fifo"));
    cluster.folder.put("policies/policies.yaml", "fairness: {use: mine.wasm}");
    cluster.create(node("only", 1));
    cluster.create(pod("first", 1));
    cluster.create(pod("vast", 2));

    let everything = || cluster.kubectl(&["get", "pods,events", "-o=json"]);
    let before = everything();
    let trial = cluster.schedule(&["--dry-run"]);
    trial.until_logged("would bind");
    trial.until_logged("would wait");
    let log = trial.stop();
    for (decision, pod) in [("would bind", "default/first"), ("would wait", "default/vast")] {
        assert!(log.lines().any(|line| line.contains(decision) && line.contains(pod)), "{log}");
    }
    assert_eq!(everything(), before);
    let own = cluster.kubectl(&["get", "leases,configmaps", "--namespace=apportion", "-o=name"]);
    assert_eq!(own.trim(), "configmap/apportion-policies");

    cluster.delete(&pod_path("vast"));
    let scheduler = cluster.schedule(&[]);
    cluster.until_bound("first");
    for (name, estimate) in [("a-long", "3h"), ("b-middling", "2h"), ("c-short", "1m")] {
        cluster.create(pod(name, 1).annotation("apportion/estimate", estimate));
        wait_for(name, || cluster.pod(name), |pod| pod["status"]["conditions"] != Value::Null);
    }
    let next_after = |name: &str| {
        cluster.delete(&pod_path(name));
        let bound = wait_for("the next pod", || cluster.bindings(), |bound| !bound.is_empty());
        bound.into_keys().collect::<Vec<_>>()
    };
    assert_eq!(next_after("first"), ["a-long"]);
    cluster.folder.put("policies/mine.wasm", built_in("shortest"));
    scheduler.until_answering("fairness", "shortest");
    assert_eq!(next_after("a-long"), ["c-short"]);
    scheduler.stop();
}

#[test]
fn a_bad_or_missing_kubeconfig_is_a_clear_error() {
    let folder = Folder::new("").and("garbled", "clusters: [").and("empty", "");
    let serve = ["serve", "--policies=policies", "--listen=127.0.0.1:0"];
    for file in ["missing", "garbled", "empty"] {
        let output = folder.run(&[&serve[..], &["--kubeconfig", file]].concat());
        output.fails(2, &[&format!("{file}: cannot be used as a kubeconfig")]);
    }
    folder.run(&serve).fails(2, &["no cluster to schedule", "--kubeconfig"]);
}

#[test]
#[ignore = "needs the Kubernetes programs in APPORTION_KUBE_BIN"]
fn a_pod_that_the_placement_policy_refuses_says_so() {
    let cluster = ControlPlane::start();
    cluster.folder.put("policies/mine.wasm", Guest::named("mine").score_each("").build());
    cluster.folder.put("policies/policies.yaml", "placement: mine.wasm");
    cluster.create(node("only", 1));
    let scheduler = cluster.schedule(&[]);
    cluster.create(pod("shunned", 1));
    assert!(cluster.until_waiting("shunned", "RefusedByPolicy").contains("placement policy"));
    cluster.folder.put("policies/policies.yaml", "placement: best-fit");
    cluster.until_bound("shunned");
    assert!(!scheduler.stop().contains("ERROR"));
}
