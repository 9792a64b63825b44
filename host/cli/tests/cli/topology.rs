//! Gangs keep to racks, and the racks that they span are counted.

use apportion_tests::simulation::{Folder, scenario};
use serde_json::json;

const RACKS: &str = "
nodes:
  - {name: a, count: 4, resources: {gpu: 8}, labels: {rack: a}}
  - {name: b, count: 2, resources: {gpu: 8}, labels: {rack: b}}
  - {name: c, resources: {gpu: 8}, labels: {rack: c}}
  - {name: plain, resources: {cpu: 8}}
jobs:
";

fn gang(name: &str, tasks: u32, topology: &str) -> String {
    format!(
        "  - {{name: {name}, tasks: {tasks}, gang: true, topology: {topology}, resources: {{gpu: 8}}, duration: 1h}}\n"
    )
}

fn required(name: &str, tasks: u32) -> String {
    gang(name, tasks, "{required: rack}")
}

#[test]
fn a_gang_takes_the_smallest_rack_that_holds_it() {
    let jobs =
        [required("small", 2), required("large", 4), required("later", 3), required("vast", 5)];
    let folder = Folder::with("w.yaml", RACKS.to_owned() + &jobs.concat());
    let run = folder.simulate("w.yaml", &["--reasons", "why.csv"]);
    assert_eq!(run.nodes("small"), ["b-0", "b-1"]);
    assert_eq!(run.nodes("large"), ["a-0", "a-1", "a-2", "a-3"]);
    assert_eq!(["large", "later"].map(|job| run.first_placed(job)), [0.0, 3600.0]);
    let never = "it must keep to one rack, and none would hold it even if empty";
    assert_eq!(run.summary["rejected"], json!({never: 1}));
    assert!(folder.read("why.csv").contains("no-room,\"it must keep to one rack"));
}

#[test]
fn a_gang_that_prefers_a_rack_spans_as_few_as_it_can() {
    let folder = Folder::with("w.yaml", RACKS.to_owned() + &gang("wide", 5, "{preferred: rack}"));
    let gangs = json!([{"job": "wide", "label": "rack", "domains": 2}]);
    let domains = &folder.simulate("w.yaml", &[]).summary["domains"];
    assert_eq!(*domains, json!({"mean": 2.0, "max": 2, "gangs": gangs}));
    let text = folder.run(&["simulate", "w.yaml"]).text();
    assert!(text.contains("by rack: mean 2.00, most 2; 0 of 1 gangs in one"), "{text}");
}

#[test]
fn a_set_may_leave_its_jobs_topology() {
    let job = "  - name: job
    gang: true
    duration: 1h
    topology: {required: rack}
    sets:
      - {name: launcher, resources: {cpu: 1}, topology: {}}
      - {name: worker, tasks: 2, resources: {gpu: 8}}";
    let run = scenario(&(RACKS.to_owned() + job), &[]);
    assert_eq!(run.nodes("job"), ["b-0", "b-1", "plain"]);
    assert_eq!(run.summary["domains"]["max"], 1);
    let bound = scenario(&(RACKS.to_owned() + &job.replace(", topology: {}", "")), &[]);
    assert_eq!(bound.outcomes("job"), ["rejected"; 3]);
}

#[test]
fn every_node_is_a_domain_by_its_hostname() {
    let term = "{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: x}}}";
    let affinity = format!(
        "labels: {{app: x}}, affinity: {{podAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}"
    );
    for tie in ["topology: {required: kubernetes.io/hostname}", &affinity] {
        let text = format!(
            "nodes: [{{name: big, resources: {{cpu: 8}}}}, {{name: small, resources: {{cpu: 2}}}}]
jobs: [{{name: j, tasks: 2, gang: true, {tie}, resources: {{cpu: 1}}, duration: 1}}]"
        );
        assert_eq!(scenario(&text, &[]).nodes("j"), ["small"; 2], "{tie}");
    }
}

#[test]
fn a_comparison_takes_topologies_away_and_gives_them() {
    let jobs = [gang("first", 3, "{}"), gang("second", 2, "{preferred: rack}")];
    let folder = Folder::with("w.yaml", RACKS.to_owned() + &jobs.concat());
    let compare = "compare w.yaml --topology none --topology given --topology required:rack --json --report r.html";
    let result = folder.run(&Vec::from_iter(compare.split(' '))).json();
    let mean = |variant: usize| &result["variants"][variant]["measures"]["overall"]["domains_mean"];
    assert_eq!([mean(0), mean(1), mean(2)], [1.5, 1.0, 1.0]);
    let differences = result["comparisons"][0]["differences"].as_array().unwrap();
    assert_eq!(
        differences.iter().find(|it| it["measure"] == "domains_max").unwrap()["difference"],
        -1.0
    );
    assert!(folder.read("r.html").contains("Domains of a gang, mean"));
    folder
        .run(&["simulate", "w.yaml", "--topology", "required:rak"])
        .fails(2, &["did you mean `rack`"]);
}

#[test]
fn slips_are_named() {
    let run = |topology: &str| {
        Folder::with("w.yaml", RACKS.to_owned() + &gang("j", 2, topology))
            .run(&["simulate", "w.yaml"])
    };
    run("rack").fails(2, &["w.yaml:8", "expected {required: LABEL}"]);
    run("{requires: rack}").fails(2, &["did you mean `required`?"]);
    run("{required: [zone, rack]}").fails(2, &["`required`: expected a single value"]);
    run("{required: }").fails(2, &["`required`", "found nothing"]);
    let said = run("{preferred: racks}").stderr;
    assert!(said.contains("`racks` that a `topology` names; did you mean `rack`?"), "{said}");
}
