use apportion_config::QueueConfig;
use serde_json::{Value, json};

use crate::support::{parse, queues};

fn sample() -> QueueConfig {
    let text = queues(
        "- name: research
  resources: {guaranteed: {vcore: 2500m, memory: 4Gi}, max: {vcore: 8}}
  properties: {weight: 1.5, preemption.policy: fence}
  queues:
  - {name: vision, properties: {priority.offset: 5, preemption.delay: 90s}}
- name: batch
  properties: {application.sort.policy: fair}",
    );
    parse(&text).unwrap()
}

#[test]
fn the_tree_is_a_table() {
    let expected = "\
partition default: node sort auto (equal weights), preemption on, quota preemption off

QUEUE         GUARANTEED               MAX      WEIGHT  NOTES
root          -                        -        1
├─ research   memory 4Gi, vcore 2500m  vcore 8  1.5     preemption fence
│  └─ vision  -                        -        1       priority +5, preempts after 1m30s
└─ batch      -                        -        1
";
    assert_eq!(sample().to_tree(), expected);
}

#[test]
fn json_lists_queues_depth_first_in_natural_units() {
    let report: Value = serde_json::from_str(&sample().to_json()).unwrap();
    let queues = report["queues"].as_array().unwrap();
    let names: Vec<_> = queues.iter().map(|queue| &queue["name"]).collect();
    assert_eq!(names, ["root", "root.research", "root.research.vision", "root.batch"]);
    assert_eq!(queues[1]["guaranteed"], json!({"memory": 4_u64 << 30, "vcore": 2.5}));
    assert_eq!(queues[1]["weight"], 1.5);
    assert_eq!(queues[2]["preemption"]["delay"], 90.0);
    assert_eq!(report["warnings"][0]["line"], 10);
}

#[test]
fn both_show_what_users_and_groups_may_run() {
    let text = queues(
        "- name: shared
  maxapplications: 20
  limits:
  - {users: [ana], maxresources: {vcore: 1500m}, maxapplications: 2}
  - {groups: [staff], maxapplications: 5}",
    );
    let config = parse(&text).unwrap();
    let notes = "maxapplications 20, limit for user ana (vcore 1500m, maxapplications 2), \
                 limit for group staff (maxapplications 5)\n";
    assert!(config.to_tree().ends_with(notes), "{}", config.to_tree());

    let report: Value = serde_json::from_str(&config.to_json()).unwrap();
    let [root, shared] = [0, 1].map(|at| &report["queues"][at]);
    assert_eq!((&root["max_applications"], &root["limits"]), (&json!(null), &json!([])));
    assert_eq!(shared["max_applications"], 20);
    let limits = json!([
        {"user": "ana", "max": {"vcore": 1.5}, "max_applications": 2},
        {"group": "staff", "max": {}, "max_applications": 5},
    ]);
    assert_eq!(shared["limits"], limits);
}
