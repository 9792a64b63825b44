//! Choosing a placement policy, in simulations and in a policy directory.

use apportion_tests::guests::{Guest, NEEDS_CLOCK};
use apportion_tests::simulation::{Folder, Simulation, TaskRow, scenario};
use serde_json::json;

/// The host's order spreads these, and `best-fit` packs them.
const TWO_NODES: &str = "
nodes: [{name: n, count: 2, resources: {cpu: 4}}]
jobs: [{name: j, count: 2, resources: {cpu: 1}, duration: 1h}]
";

fn nodes(run: &Simulation) -> Vec<&str> {
    run.tasks.iter().map(|row| row.node.as_str()).collect()
}

fn is_packed(run: &Simulation) -> bool {
    nodes(run)[0] == nodes(run)[1]
}

#[test]
fn a_flag_a_setting_a_scenario_and_a_directory_each_choose_it() {
    let folder = Folder::with("plain.yaml", TWO_NODES)
        .and("packed.yaml", format!("{TWO_NODES}placement: best-fit"))
        .and("dir/policies.yaml", "placement: {use: best-fit}");
    for (workload, flags, policy) in [
        ("plain.yaml", &[][..], "none"),
        ("plain.yaml", &["--placement", "best-fit"], "best-fit"),
        ("plain.yaml", &["--set", "placement=best-fit"], "best-fit"),
        ("plain.yaml", &["--policies", "dir"], "best-fit"),
        ("packed.yaml", &[], "best-fit"),
        ("packed.yaml", &["--placement", "none"], "none"),
        ("packed.yaml", &["--set", "placement=none"], "none"),
    ] {
        let run = folder.simulate(workload, flags);
        assert_eq!(is_packed(&run), policy == "best-fit", "{workload} {flags:?}");
        assert_eq!(run.summary["policies"]["placement"], policy);
    }
}

#[test]
fn an_event_fills_the_slot_and_another_empties_it() {
    let run = scenario(
        "
nodes: [{name: n, count: 2, resources: {cpu: 8}}]
jobs:
  - {name: a, resources: {cpu: 1}, duration: 1h}
  - {name: b, submit: 20, resources: {cpu: 1}, duration: 1h}
  - {name: c, submit: 40, resources: {cpu: 1}, duration: 1h}
events: [{at: 10, placement: best-fit}, {at: 30, placement: none}]
",
        &[],
    );
    assert_eq!(nodes(&run), ["n-0", "n-0", "n-1"]);
}

#[test]
fn compare_plays_each_policy_and_records_the_components() {
    let folder = Folder::with(
        "w.yaml",
        "
nodes: [{name: n, count: 2, resources: {cpu: 4}}]
jobs:
  - {name: small, count: 2, resources: {cpu: 1}, duration: 300s}
  - {name: large, submit: 100, resources: {cpu: 4}, duration: 1s}
",
    );
    let compare =
        "compare w.yaml --placement none --placement best-fit --report r.html --tasks t.csv";
    folder.run(&compare.split(' ').collect::<Vec<_>>()).text();
    let large_placed = |file| {
        let rows = csv::Reader::from_path(folder.path(file)).unwrap().into_deserialize::<TaskRow>();
        rows.map(Result::unwrap).find(|row| row.job == "large").unwrap().placed
    };
    assert_eq!(["t.1.csv", "t.2.csv"].map(large_placed), [Some(300.0), Some(100.0)]);
    assert_eq!(folder.read("r.html").matches("Built-in for placement").count(), 1);
}

#[test]
fn a_bad_choice_or_a_fault_stops_the_run_and_is_named() {
    let folder = Folder::with("w.yaml", TWO_NODES)
        .and("traps.wasm", Guest::named("traps").score_each("unreachable").build())
        .and("timed.wasm", Guest::named("timed").score_each("").needs(NEEDS_CLOCK).build());
    for (flag, policy, status, cause) in [
        ("--placement", "traps.wasm", 1, "placement policy `traps`"),
        ("--placement", "timed.wasm", 2, "needs `clock`"),
        ("--placement", "drf", 2, "is not a placement policy"),
        ("--placement", "none:a=1", 2, "no settings"),
        ("--victims", "none", 2, "the placement slot"),
        ("--set", "placement=fdg", 2, "`fgd`"),
    ] {
        folder.run(&["simulate", "w.yaml", flag, policy]).fails(status, &[cause]);
    }
}

#[test]
fn use_and_rollback_go_to_and_from_none() {
    let folder = Folder::with("policies/policies.yaml", "fairness: drf\n");
    let after = |command: &str| {
        folder.run(&command.split(' ').collect::<Vec<_>>()).text();
        folder.run(&["check", "policies"]).text();
        let listing = folder.run(&["policy", "list", "--json"]).json();
        let uses =
            listing["in_use"].as_array().unwrap().iter().filter(|it| it["slot"] == "placement");
        json!(uses.map(|it| &it["policy"]).collect::<Vec<_>>())
    };
    assert_eq!(after("policy use placement fgd --canary root.dev"), json!(["none", "fgd"]));
    assert_eq!(after("policy use placement fgd"), json!(["fgd"]));
    assert_eq!(after("policy use placement none --shadow"), json!(["fgd", "none"]));
    assert_eq!(after("policy use placement none"), json!(["none"]));
    assert_eq!(after("policy rollback placement"), json!(["fgd"]));
    assert_eq!(after("policy rollback placement"), json!(["none"]));
    assert_eq!(folder.read("policies/policies.yaml"), "fairness: drf\n");
}

#[test]
fn the_rules_against_fragments_learn_what_a_gpu_needs_beside_it() {
    // To the host's order the two are alike, and `cpu` takes all the cores of the first.
    let workload = "
nodes:
  - {name: lean, resources: {cpu: 8, nvidia.com/gpu: 2}}
  - {name: rich, resources: {cpu: 64, nvidia.com/gpu: 4}}
jobs:
  - {name: past, count: 4, resources: {cpu: 4, nvidia.com/gpu: 1}, duration: 1s}
  - {name: cpu, submit: 10, resources: {cpu: 8}, duration: 1h}
  - {name: gpu, submit: 20, count: 6, resources: {cpu: 4, nvidia.com/gpu: 1}, duration: 1h}
";
    for (policy, started) in [("none", 4), ("fgd", 6), ("least-stranded", 6)] {
        let run = scenario(workload, &["--placement", policy]);
        assert_eq!(run.of("gpu").filter(|it| it.placed == Some(20.0)).count(), started, "{policy}");
    }
}
