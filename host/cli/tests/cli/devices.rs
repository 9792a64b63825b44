//! Fractions lie on one device, GPU work is packed, and what is stranded is measured.

use apportion_tests::simulation::{Folder, scenario};
use serde_json::json;

const SMALL_THEN_BIG: &str = "
nodes: [{name: h100, count: 4, resources: {cpu: 192, gpu: 8}}]
jobs:
  - {name: small, tasks: 4, resources: {cpu: 8, gpu: 1}, duration: 1d}
  - {name: big, submit: 1m, resources: {cpu: 64, gpu: 8}, duration: 1h}";

const THREE_FRACTIONS: &str = "
nodes: [{name: n, resources: {cpu: 8, gpu: 2}}]
jobs: [{name: p, count: 3, every: 1s, resources: {cpu: 1, gpu: 0.6}, duration: 1h}]";

fn stranded_devices(text: &str, flags: &[&str]) -> f64 {
    let devices = scenario(text, flags).summary["stranded"]["devices"].as_f64().unwrap();
    (devices * 1000.0).round() / 1000.0
}

#[test]
fn a_fraction_lies_on_one_device() {
    let run = scenario(THREE_FRACTIONS, &[]);
    assert_eq!(["p-0", "p-1", "p-2"].map(|job| run.first_placed(job)), [0.0, 1.0, 3600.0]);
}

#[test]
fn small_tasks_leave_whole_nodes_unless_they_are_spread() {
    assert_eq!(scenario(SMALL_THEN_BIG, &[]).first_placed("big"), 60.0);
    assert_eq!(scenario(SMALL_THEN_BIG, &["--set", "nodesort=auto"]).first_placed("big"), 60.0);
    let folder = Folder::with("w.yaml", SMALL_THEN_BIG).and("p/policies.yaml", "nodesort: fair");
    assert_eq!(folder.simulate("w.yaml", &["--policies", "p"]).first_placed("big"), 86400.0);
}

#[test]
fn fair_counts_devices_unless_weights_are_given() {
    let text = "
nodes: [{name: n, count: 2, resources: {gpu: 8}}]
jobs:
  - {name: small, count: 2, every: 1s, resources: {gpu: 1}, duration: 1h}
  - {name: wide, submit: 10s, resources: {gpu: 8}, duration: 1m}";
    assert_eq!(scenario(text, &["--set", "nodesort=fair"]).nodes("small"), ["n-0", "n-1"]);
    let by_cores = "nodesort={type: fair, resourceweights: {cpu: 1}}";
    assert_eq!(scenario(text, &["--set", by_cores]).nodes("small"), ["n-0", "n-0"]);
}

#[test]
fn a_traces_pool_has_a_device_for_every_fraction() {
    for (share, utilisation) in [("0.6", 0.6), ("0.5", 0.75), ("0.3", 0.9)] {
        let trace = format!("job,submit,duration,gpu,tasks\na,0,1h,{share},3\n");
        let run = Folder::with("t.csv", trace).simulate("t.csv", &[]);
        assert_eq!(run.summary["makespan"], 3600, "{share}");
        assert_eq!(run.summary["utilisation"]["gpu"], utilisation, "{share}");
    }
}

#[test]
fn a_traces_gang_takes_no_more_devices_than_it_had() {
    let trace = "JobID|User|Submit|Start|Elapsed|NNodes|AllocTRES
1|ann|2025-01-01T00:00:00|2025-01-01T00:00:00|01:00:00|1|cpu=11,gres/gpu=4\n";
    let nodes = "[{name: a, resources: {cpu: 6, gpu: 2}}, {name: b, resources: {cpu: 5, gpu: 2}}]";
    let run = Folder::with("t", trace).and("c.yaml", nodes).simulate("t", &["--cluster", "c.yaml"]);
    assert_eq!(run.outcomes("1"), ["finished"; 11]);
    assert_eq!(run.summary["utilisation"], json!({"gpu": 1.0, "vcore": 1.0}));
}

#[test]
fn parts_too_small_for_the_workload_are_stranded() {
    let pair = |share: &str| {
        format!(
            "nodes: [{{name: n, resources: {{gpu: 4}}}}]
jobs: [{{name: p, tasks: 2, resources: {{gpu: {share}}}, duration: 1h}}]"
        )
    };
    assert_eq!(stranded_devices(&pair("0.6"), &[]), 0.8);
    assert_eq!(stranded_devices(&pair("0.4"), &[]), 0.2);
    assert_eq!(stranded_devices(&pair("0.25"), &[]), 0.0);
    assert_eq!(scenario(&pair("0.6"), &[]).summary["stranded"]["fraction"], 0.2);
}

#[test]
fn gpus_without_cores_beside_them_are_stranded_while_their_node_is_up() {
    let text = "
nodes:
  - {name: n, resources: {cpu: 8, gpu: 4}}
  - {name: idle, resources: {cpu: 1, gpu: 4}}
jobs: [{name: greedy, resources: {cpu: 8, gpu: 1}, duration: 1h}]";
    assert_eq!(stranded_devices(text, &[]), 3.0);
    let failing = format!("{text}\nevents: [{{at: 30m, fail: idle}}]");
    assert_eq!(scenario(&failing, &[]).summary["stranded"]["fraction"], 0.5);
}

#[test]
fn spreading_strands_more_in_every_output() {
    // Two thirds of the demand are for a whole node. Spread, it finds none for 24 of the 25 hours.
    assert_eq!(stranded_devices(SMALL_THEN_BIG, &[]), 2.667);
    assert_eq!(stranded_devices(SMALL_THEN_BIG, &["--set", "nodesort=fair"]), 17.92);
    let folder = Folder::with("w.yaml", SMALL_THEN_BIG);
    assert!(folder.run(&["simulate", "w.yaml"]).text().contains("gpu 8.3% (2.7 on average)"));
    let compare =
        "compare w.yaml --set nodesort=auto --set nodesort=fair --csv m.csv --report r.html";
    let table = folder.run(&Vec::from_iter(compare.split(' '))).text();
    let row = table.lines().find(|line| line.starts_with("Stranded GPUs")).unwrap();
    assert!(row.contains("8.3%") && row.contains("56.0%"), "{row}");
    assert!(folder.read("m.csv").contains("nodesort=fair,overall,,stranded,0.5"));
    assert!(folder.read("r.html").contains("Stranded GPUs"));
}

#[test]
fn nothing_is_said_of_stranding_without_devices() {
    let folder = Folder::with("w.yaml", SMALL_THEN_BIG.replace("gpu:", "memory:"));
    for format in [&[][..], &["--json"]] {
        let compare = ["compare", "w.yaml", "--backfill", "none", "--backfill", "easy"];
        let said = folder.run(&[&compare, format].concat()).text().to_lowercase();
        assert!(said.contains("wait") && !said.contains("stranded") && !said.contains("domains"));
    }
}
