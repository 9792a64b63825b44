//! Devices, racks and flavors in the API and the metrics.

use apportion_tests::server::{Folder, wait_for};
use serde_json::json;

const CLUSTER: &str = r#"
nodes:
  - {name: a, count: 2, resources: {gpu: 4}, labels: {model: A100, example.com/rack: r1}}
  - {name: h, resources: {gpu: 4}, labels: {model: H100, example.com/rack: r2}}
  - {name: odd, resources: {gpu: 1}, labels: {model: "x\"} 1\n\\"}}
  - {name: plain, resources: {cpu: 4}}
jobs:
  - {name: whole, queue: lab, resources: {gpu: 2}, selector: {model: H100}, duration: 9d}
  - {name: parts, queue: lab, tasks: 2, resources: {gpu: 0.6}, selector: {model: H100}, duration: 9d}
"#;

const FLAVORS: &str = "flavors: {gpu: model}";
const CAPPED: &str = "partitions: [{queues: [{name: lab, resources: {max: {gpu@H100: 4}}}]}]";

#[test]
fn nodes_show_their_devices_alone_and_by_rack() {
    let folder = Folder::new(CLUSTER);
    let server = folder.serve(&[]);
    let found = server.until("/v1/nodes?search=model%3DH100", |it| it["items"][0]["tasks"] == 3);
    assert_eq!(found["total"], 1);
    let node = &found["items"][0];
    assert_eq!(node["labels"]["example.com/rack"], "r2");
    assert_eq!(node["devices"], json!({"gpu": {"free": 0, "used": 2, "part_used": [0.6, 0.6]}}));

    let map = server.json("/v1/devices");
    assert_eq!((&map["resource"], &map["label"]), (&json!("gpu"), &json!("example.com/rack")));
    let groups = map["items"].as_array().unwrap().iter();
    let free: Vec<_> = groups.map(|it| json!([it["value"], it["sums"]["free"]])).collect();
    assert_eq!(json!(free), json!([["r1", 8], ["r2", 0], [null, 1]]));
    let sums = json!({"nodes": 4, "offline_nodes": 0, "empty_nodes": 3, "free": 9, "used": 2, "part_used": 2, "most_free_on_a_node": 4});
    assert_eq!(map["sums"], sums);
    assert_eq!(
        server.json("/v1/devices?label=model&offset=1&limit=1")["items"][0]["value"],
        "H100"
    );
    assert_eq!(server.get("/v1/devices?lable=model").0, 400);
}

#[test]
fn flavors_show_in_queues_and_metrics() {
    let folder = Folder::new(CLUSTER)
        .and("policies/policies.yaml", FLAVORS)
        .and("policies/queues.yaml", CAPPED);
    let server = folder.serve(&[]);
    let held = json!({"gpu": 3.2, "gpu@H100": 3.2});
    server.until("/v1/queues?search=lab", |it| it["items"][0]["allocated"] == held);
    assert_eq!(server.metric(r#"apportion_queue_max{queue="root.lab",resource="gpu@H100"}"#), 4.0);
    assert_eq!(server.metric(r#"apportion_capacity{resource="gpu@A100"}"#), 8.0);
    assert_eq!(server.metric(r#"apportion_waiting_jobs{reason="refused"}"#), 0.0);
    let (_, text) = server.get("/metrics");
    assert!(text.contains(r#"apportion_capacity{resource="gpu@x\"} 1\n\\"} 1"#), "{text}");
    assert_eq!(server.get("/v1/series?resource=gpu@H100").0, 200);
}

#[test]
fn a_file_that_would_leave_a_flavor_uncapped_is_held_back() {
    let folder = Folder::new(CLUSTER);
    let server = folder.serve(&[]);
    let until_refused = |file: &str| {
        let error = |status: &serde_json::Value| status["files"][file]["error"].to_string();
        server.until("/v1/status", |status| error(status).contains("`gpu@H100`"));
    };
    let max = || server.json("/v1/queues?search=lab")["items"][0]["max"].take();
    folder.put("policies/queues.yaml", CAPPED);
    until_refused("queues.yaml");
    assert_eq!(max(), json!({}));

    // Another change to the other file is not held back with it.
    folder.put("policies/policies.yaml", "fairness: fifo");
    server.until_answering("fairness", "fifo");
    folder.put("policies/policies.yaml", FLAVORS);
    wait_for("the maximum", max, |it| *it == json!({"gpu@H100": 4}));

    folder.put("policies/policies.yaml", "{}");
    until_refused("policies.yaml");
    assert_eq!(server.json("/v1/status")["capacity"]["gpu@H100"], 4);
    folder.put("policies/queues.yaml", "partitions: [{queues: []}]");
    server.until("/v1/status", |it| it["capacity"]["gpu@H100"].is_null());
}

#[test]
fn a_server_does_not_start_with_a_flavor_uncapped() {
    let folder = Folder::new(CLUSTER).and("policies/queues.yaml", CAPPED);
    folder.launch(&[]).end().fails(2, &["queues.yaml", "`gpu@H100`"]);
}

#[test]
fn a_workloads_queues_may_rely_on_the_directorys_flavors() {
    let more =
        "  - {name: third, queue: lab, resources: {gpu: 1}, selector: {model: H100}, duration: 1}
queues: [{name: lab, resources: {max: {gpu@H100: 3.5}}}]";
    let folder = Folder::new(&format!("{CLUSTER}{more}")).and("policies/policies.yaml", FLAVORS);
    let server = folder.serve(&[]);
    server.until("/v1/jobs?reason=queue-full", |it| it["total"] == 1);
    let story = folder.run(&["explain", "third", "--server", &server.url("")]).text();
    assert!(story.contains("root.lab is at its maximum of gpu@H100"), "{story}");
    assert!(story.contains("it needs 1 gpu (1 of it H100)."), "{story}");

    folder.put("policies/policies.yaml", "flavors: none");
    let error = |status: &serde_json::Value| status["files"]["policies.yaml"]["error"].to_string();
    server.until("/v1/status", |status| error(status).contains("`gpu@H100`"));
    assert_eq!(server.json("/v1/jobs?reason=queue-full")["total"], 1);
}
