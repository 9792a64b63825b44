use std::sync::Arc;

use apportion_config::PolicySource;
use apportion_core::policy::Slot;
use apportion_core::{Backfill, DAY, HOUR, NodeOrder, Settings, TaskSpec};
use apportion_sim::read::{self, Options};
use apportion_sim::workload::Change;

use crate::support::{Files, ONE_NODE, job, job_names, load};

const FULL: &str = "\
start: 1970-01-02
nodes:
  - name: std
    count: 2
    resources: {cpu: 10, memory: 1.5Gi, gpu: 1, fpga: 0}
    speed: 1.5
    threads-per-core: 2
    labels: {zone: a, version: 1.10, spot: true}
    bandwidth: 100Mi
    cache: 10Gi
    cached: [base]
nodesort: {type: binpacking, resourceweights: {cpu: 2}}
preemption: {enabled: false, quotapreemptionenabled: true}
queues:
  - name: a
    resources: {guaranteed: {cpu: 0.5}, max: {memory: 1.5Gi}}
    properties: {weight: '2', preemption.delay: 10s}
locality: false
backfill: none
fairness: deficit:k=v
victims: {use: least-work, settings: {n: 1}}
layers: {base: 2Gi, app: 100Mi}
jobs:
  - name: train
    queue: root.a
    submit: 5
    tasks: 4
    resources: {cpu: 500m, gpu: 0.25, memory: 0}
    duration: 1h
    estimate: 2h
    priority: -3
    user: ann
    labels: {run: 7}
    selector: {zone: [a, b], version: 1.10}
    threads: 2
    gang: true
    preemptible: false
    grace: 500ms
    image: [base, app]
events:
  - {at: 3h, recover: std-1}
  - {at: 1h, fail: [std-1], vcores: rated}
  - {at: 1h, queues: [{name: b}]}
";

#[test]
fn nodes_have_every_key() {
    let nodes = load(FULL).unwrap().nodes;
    assert_eq!(nodes.iter().map(|node| &node.spec.name).collect::<Vec<_>>(), ["std-0", "std-1"]);
    let node = &nodes[1];
    assert_eq!(
        node.spec.resources,
        [("vcore".into(), 10_000), ("memory".into(), 3 << 29), ("gpu".into(), 1000)].into()
    );
    assert_eq!((node.spec.speed, node.spec.threads_per_core), (1.5, 2));
    assert_eq!(node.spec.labels.values().collect::<Vec<_>>(), ["true", "1.10", "a"]);
    assert_eq!((node.bandwidth, node.cache_size), (Some(100 << 20), Some(10 << 30)));
    assert_eq!((&*node.cached[0].name, node.cached[0].bytes), ("base", 2 << 30));
}

#[test]
fn jobs_have_every_key() {
    let job = load(FULL).unwrap().jobs.remove(0);
    let (spec, task) = (&job.spec(), &job.task);
    assert_eq!((&*spec.name, &*spec.queue, spec.user.as_deref()), ("train", "root.a", Some("ann")));
    assert_eq!((spec.submitted, spec.gang, &*spec.labels["run"]), (5000, 4, "7"));
    assert_eq!((job.tasks, job.duration, task.estimate), (4, HOUR, Some(2 * HOUR)));
    assert_eq!((task.priority, task.preemptible, task.grace), (-3, false, 500));
    let request = &task.request;
    assert_eq!(request.resources, [("vcore".into(), 500), ("gpu".into(), 250)].into());
    assert_eq!(request.threads, Some(2));
    assert_eq!(request.selector["zone"], ["a".into(), "b".into()].into());
    assert_eq!(request.selector["version"], ["1.10".into()].into());
    assert_eq!(request.image.iter().map(|layer| &*layer.name).collect::<Vec<_>>(), ["base", "app"]);
}

#[test]
fn settings_policies_and_queues_are_read() {
    let workload = load(FULL).unwrap();
    let settings = &workload.settings;
    assert_eq!((workload.start, settings.backfill), (DAY, Backfill::None));
    assert!(!settings.locality && !settings.preemption && settings.quota_preemption);
    assert_eq!(settings.node_sort.order, NodeOrder::Binpacking);
    assert_eq!(settings.node_sort.weights, [("vcore".into(), 2.0)].into());
    let policies: Vec<_> = workload.policies.values().map(ToString::to_string).collect();
    assert_eq!(policies, ["deficit:k=v", "least-work:n=1"]);
    let queue = &workload.queues.children[0];
    assert_eq!((queue.guaranteed["vcore"], queue.max["memory"]), (500, 3 << 29));
    assert_eq!((queue.weight, queue.preemption.delay), (2000, 10_000));
    assert_eq!(workload.warnings, [""; 0]);
}

#[test]
fn events_go_by_time_and_then_file_order() {
    let events = load(FULL).unwrap().events;
    assert_eq!(events.iter().map(|event| event.at / HOUR).collect::<Vec<_>>(), [1, 1, 1, 3]);
    assert!(matches!(events[0].change, Change::Fail(1)));
    assert!(
        matches!(&events[1].change, Change::Policy(Slot::Vcores, it) if it.to_string() == "rated")
    );
    assert!(matches!(&events[2].change, Change::Queues(root) if root.children[0].name == "b"));
    assert!(matches!(events[3].change, Change::Recover(1)));
}

#[test]
fn what_is_left_out_has_a_default() {
    let workload = load(format!("{ONE_NODE}jobs:\n{}", job("name: j"))).unwrap();
    assert_eq!((workload.start, &workload.settings), (0, &Settings::default()));
    assert_eq!((&*workload.nodes[0].spec.name, workload.nodes[0].spec.speed), ("n", 1.0));
    let job = &workload.jobs[0];
    assert_eq!((job.tasks, job.submitted, job.gang), (1, 0, 0));
    assert_eq!(job.task, TaskSpec::new(job.task.request.clone()));
}

#[test]
fn counted_jobs_are_spaced_and_sorted_among_the_others() {
    let jobs =
        [job("name: late, submit: 10, tasks: 3, gang: 2"), job("name: w, count: 3, every: 10")];
    let workload = load(format!("{ONE_NODE}jobs:\n{}", jobs.join("\n"))).unwrap();
    assert_eq!(job_names(&workload), ["w-0", "late", "w-1", "w-2"]);
    assert_eq!((workload.jobs[1].gang, workload.jobs[3].submitted), (2, 20_000));
}

#[test]
fn equal_requests_are_shared_however_they_are_spelt() {
    let other = "- {name: b, resources: {vcore: 1000m, gpu: 0}, duration: 9}";
    let jobs = load(format!("{ONE_NODE}jobs:\n{}\n{other}", job("name: a"))).unwrap().jobs;
    assert!(Arc::ptr_eq(&jobs[0].task.request, &jobs[1].task.request));
}

#[test]
fn start_is_utc_unless_it_has_an_offset() {
    for start in ["1970-01-02T01:00:00", "1970-01-02 01:00", "1970-01-02T03:00:00+02:00"] {
        let workload = load(format!("{ONE_NODE}jobs: []\nstart: {start}")).unwrap();
        assert_eq!(workload.start, DAY + HOUR, "{start}");
    }
}

#[test]
fn a_policy_file_is_found_beside_the_scenario() {
    let files = Files::new();
    let scenario = files.write("s.yaml", format!("{ONE_NODE}jobs: []\nfairness: mine.wasm"));
    let policies = read::workload(&scenario, &Options::default()).unwrap().policies;
    let beside = PolicySource::File(files.folder().join("mine.wasm"));
    assert_eq!(policies[&Slot::Fairness].source, beside);
}

#[test]
fn keys_without_effect_get_a_warning_with_their_line() {
    let text = format!("{ONE_NODE}queues: [{{name: a, properties: {{wieght: 2}}}}]\njobs:\n");
    let warnings = load(text + &job("name: j, every: 5")).unwrap().warnings;
    assert!(warnings[0].contains("workload:2: `wieght`"), "{warnings:?}");
    assert!(warnings[1].contains("workload:4: `every` has no effect"), "{warnings:?}");
}

#[test]
fn a_windows_file_reads_like_a_clean_one() {
    let saved =
        format!("\u{feff}\r\n{}", FULL.replace("root.a", "ROOT.A").replace('\n', " \r\n\r\n"));
    assert_eq!(format!("{:?}", load(saved).unwrap()), format!("{:?}", load(FULL).unwrap()));
}

#[test]
fn tens_of_thousands_of_written_out_jobs_load() {
    let mut text =
        format!("{ONE_NODE}jobs:\n- &first {{name: j, resources: {{cpu: 1}}, duration: 1}}\n");
    for index in 0..20_000 {
        text += &format!("{}\n", job(&format!("name: a{index}, queue: q, submit: {index}")));
        text += &format!("- {{<<: *first, name: b{index}}}\n");
    }
    assert_eq!(load(text).unwrap().jobs.len(), 40_001);
}

#[test]
fn asking_for_what_no_node_has_gets_one_warning() {
    let text = "\
nodes: [{name: n, resources: {cpu: 4}, labels: {zone: east}}]
jobs:
  - {name: a, duration: 1, resources: {cpus: 1}}
  - {name: b, duration: 1, resources: {cpus: 2}}
  - {name: c, duration: 1, resources: {cpu: 1}, selector: {zones: east}}
  - {name: d, duration: 1, resources: {cpu: 1}, selector: {zone: East}}
  - {name: e, duration: 1, resources: {cpu: 1, gpu: 0}, selector: {zone: [west, east]}}
  - {name: f, duration: 1, resources: {gpu: 1}}
";
    let warnings = load(text).unwrap().warnings;
    let expected = [
        (":3: no node has the resource `cpus`", "`cpu`?"),
        (":5: no node has the label `zones`", "`zone`?"),
        (":6: no node has the label `zone: East`", "`east`?"),
        (":8: no node has the resource `gpu`", "are rejected"),
    ];
    assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
    for (warning, (lack, advice)) in warnings.iter().zip(expected) {
        assert!(warning.contains(lack) && warning.ends_with(advice), "{warning}");
    }
}
