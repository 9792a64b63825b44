use std::io::Write;

use apportion_tests::paths::repository;
use apportion_tests::simulation::{Folder, example, scenario};
use serde_json::json;

const THREE_JOBS: &str = "
nodes: [{name: n, resources: {cpu: 2}}]
jobs:
  - {name: a, tasks: 2, resources: {cpu: 1}, duration: 10s}
  - {name: b, submit: 1.5, resources: {cpu: 1500m}, duration: 20s}
  - {name: huge, submit: 2, resources: {cpu: 3}, duration: 1s}
";

#[test]
fn json_and_task_rows_tell_the_whole_run() {
    let folder = Folder::with("s.yaml", THREE_JOBS);
    let summary = folder.simulate("s.yaml", &[]).summary;
    assert_eq!(
        summary["jobs"],
        json!({"read": 3, "skipped": 0, "rejected": 1, "finished": 2, "unfinished": 0})
    );
    assert_eq!(
        summary["wait"],
        json!({"sum": 8.5, "mean": 4.25, "p50": 0, "p95": 8.5, "max": 8.5})
    );
    assert_eq!(
        [&summary["allocations"], &summary["preemptions"], &summary["makespan"]],
        [3, 0, 30]
    );
    assert_eq!(summary["utilisation"]["vcore"], 50.0 / 60.0);
    assert_eq!(summary.get("timing"), None);
    let expected = "\
job,task,queue,node,submitted,placed,started,ended,outcome,cores,charge,user,devices,vcore
a,0,root.default,n,0,0,0,10,finished,1,1,,,1
a,1,root.default,n,0,0,0,10,finished,1,1,,,1
b,0,root.default,n,1.5,10,10,30,finished,1.5,1.5,,,1.5
huge,0,root.default,,2,,,,rejected,,,,,3
";
    assert_eq!(folder.read("tasks.csv"), expected);
}

#[test]
fn the_summary_says_why_a_job_was_rejected() {
    let text = Folder::with("s.yaml", THREE_JOBS).run(&["simulate", "s.yaml"]).text();
    assert!(text.contains("3 read: 2 finished, 1 rejected"), "{text}");
    assert!(text.contains("1 rejected: it would not fit even in the empty cluster"), "{text}");
}

#[test]
fn until_leaves_the_rest_unfinished() {
    let run = scenario(THREE_JOBS, &["--until", "1.5s"]);
    assert_eq!(run.summary["jobs"]["unfinished"], 3);
    assert_eq!(run.summary["still_waiting"], json!({"no node has room": 1}));
    let rows: Vec<_> =
        run.tasks.iter().map(|row| (row.submitted, row.placed, row.ended, &*row.outcome)).collect();
    let running = (Some(0.0), Some(0.0), None, "unfinished");
    assert_eq!(
        rows,
        [running, running, (Some(1.5), None, None, "unfinished"), (None, None, None, "unfinished")]
    );
}

#[test]
fn until_does_not_stretch_a_run_whose_work_is_done() {
    let text = format!("{THREE_JOBS}events: [{{at: 2h, fail: n}}]");
    assert_eq!(scenario(&text, &["--until", "1h"]).summary, scenario(&text, &[]).summary);
}

#[test]
fn a_queue_in_which_nothing_was_placed_shows_no_wait() {
    let folder = Folder::with("s.yaml", THREE_JOBS.replace("name: huge", "name: huge, queue: big"));
    let text = folder.run(&["simulate", "s.yaml"]).text();
    let row = text.lines().find(|line| line.starts_with("root.big")).unwrap();
    assert_eq!(Vec::from_iter(row.split_whitespace()), ["root.big", "1", "-", "-", "-", "-"]);
}

#[test]
fn completion_and_task_wait_count_what_follows_an_eviction() {
    let text = "
nodes: [{name: n, resources: {cpu: 1}}]
queues: [{name: default, properties: {preemption.within: priority, preemption.delay: 10s}}]
jobs:
  - {name: low, resources: {cpu: 1}, duration: 100}
  - {name: high, priority: 1, submit: 40, resources: {cpu: 1}, duration: 500}";
    let summary = scenario(text, &[]).summary;
    assert_eq!(summary["wait"]["max"], 10);
    let spread =
        |sum, mean, p50, max| json!({"sum": sum, "mean": mean, "p50": p50, "p95": max, "max": max});
    assert_eq!(summary["task_wait"], spread(510, 255.0, 10, 500));
    assert_eq!(summary["completion"], spread(1160, 580.0, 510, 650));
    assert_eq!(summary["slowdown"], json!({"mean": 3.76, "p95": 6.5}));

    let summary = scenario(text, &["--until", "200"]).summary;
    assert_eq!([&summary["completion"]["sum"], &summary["task_wait"]["sum"]], [360, 160]);
}

#[test]
fn a_job_that_never_runs_takes_longer_than_if_it_had() {
    let text = "
nodes: [{name: n, resources: {cpu: 1}}]
jobs: [{name: a, submit: 5, resources: {cpu: 1}, duration: 100}]
events: [{at: 10, fail: n}]";
    let summary = scenario(text, &[]).summary;
    assert_eq!([&summary["jobs"]["unfinished"], &summary["completion"]["max"]], [1, 105]);
}

#[test]
fn task_rows_have_the_user_the_shared_devices_and_each_resource() {
    let text = "
nodes: [{name: n, resources: {cpu: 4, gpu: 2, memory: 8Ki}}]
jobs: [{name: a, user: ann, tasks: 2, resources: {gpu: 0.6, memory: 1Ki}, duration: 1}]";
    let folder = Folder::with("s.yaml", text);
    folder.simulate("s.yaml", &[]);
    let rows = folder.read("tasks.csv");
    let ends = rows.lines().map(|row| row.splitn(12, ',').last().unwrap());
    assert_eq!(
        Vec::from_iter(ends),
        ["user,devices,gpu,memory,vcore", "ann,gpu:1,0.6,1024,0", "ann,gpu:2,0.6,1024,0"]
    );
}

#[test]
fn the_seed_flag_stands_for_a_scenarios_own() {
    let text = "
nodes: [{name: n, resources: {cpu: 1}}]
jobs: [{name: a, rate: 1/m, count: 9, resources: {cpu: 1}, duration: {exponential: {mean: 1m}}}]";
    let seeded = |own: u32, flags| scenario(&format!("seed: {own}{text}"), flags).summary;
    assert_eq!(seeded(3, &["--seed", "7"]), seeded(7, &[]));
    assert_ne!(seeded(3, &[]), seeded(7, &[]));
}

#[test]
fn timing_adds_only_wall_times() {
    // Under `drf` the rivals are alike, and nobody is ranked.
    let mut timed = scenario(RIVALS, &["--fairness=shortest", "--timing"]).summary;
    let timing = timed.as_object_mut().unwrap().remove("timing").unwrap();
    let seconds = |part: &str| timing[part].as_f64().unwrap();
    assert!(seconds("load") > 0.0 && seconds("policy") > 0.0);
    assert!(seconds("schedule") >= seconds("policy").max(seconds("preempt")));
    assert_eq!(timed, scenario(RIVALS, &["--fairness=shortest"]).summary);
}

#[test]
fn every_example_finishes_and_repeats_byte_for_byte() {
    let files =
        std::fs::read_dir(repository("examples")).unwrap().map(|entry| entry.unwrap().path());
    let scenarios: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|end| end == "yaml")).collect();
    assert!(scenarios.len() >= 3);
    for path in scenarios {
        let [first, second] = [(); 2].map(|()| {
            let folder = Folder::new();
            (folder.simulate(path.to_str().unwrap(), &[]).summary, folder.read("tasks.csv"))
        });
        assert_eq!(first.0["jobs"]["unfinished"], 0, "{path:?}");
        assert!(first == second, "{path:?}");
    }
}

const RIVALS: &str = "
nodes: [{name: n, resources: {cpu: 1}}]
jobs:
  - {name: running, resources: {cpu: 1}, duration: 10}
  - {name: long, submit: 1, resources: {cpu: 1}, duration: 100, estimate: 100}
  - {name: short, submit: 2, resources: {cpu: 1}, duration: 5, estimate: 5}
";

#[test]
fn a_flag_overrides_the_directory_which_overrides_the_scenario() {
    let shortest = std::fs::read(repository("policies/shortest.wasm")).unwrap();
    let folder = Folder::with("s.yaml", format!("{RIVALS}fairness: fifo"))
        .and("dir/policies.yaml", "fairness: {use: mine.wasm}")
        .and("dir/mine.wasm", shortest);
    let short_starts = |flags| folder.simulate("s.yaml", flags).first_placed("short");
    assert_eq!(short_starts(&[]), 110.0);
    assert_eq!(short_starts(&["--policies", "dir"]), 10.0);
    assert_eq!(short_starts(&["--policies", "dir", "--fairness", "fifo"]), 110.0);
}

#[test]
fn the_ready_policy_directory_changes_nothing() {
    let ready = example("teams", &["--policies", &repository("policies")]);
    assert_eq!(ready.summary, example("teams", &[]).summary);
}

#[test]
fn a_policy_must_match_its_pinned_hash() {
    let pinned = format!("fairness: {{use: fifo, sha256: '{}'}}", "0".repeat(64));
    let folder = Folder::with("s.yaml", RIVALS).and("dir/policies.yaml", pinned);
    folder.run(&["simulate", "s.yaml", "--policies", "dir"]).fails(2, &["fifo", "sha256"]);
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    let run = scenario(
        "nodes: [{name: '@n', resources: {cpu: 1}}]\njobs: [{name: '=1+1,\"x', resources: {cpu: 1}, duration: 1}]",
        &[],
    );
    assert_eq!((&*run.tasks[0].job, &*run.tasks[0].node), ("'=1+1,\"x", "'@n"));
}

/// Job 2 needs the whole machine at 100 s. Job 3 ends by then and job 4 does not.
const LOG: &str = "\
; MaxProcs: 4
1 0 -1 100 2 -1 -1 2 100 -1 1 1 1 -1 -1 -1 -1 -1
2 1 -1 10 4 -1 -1 4 10 -1 1 2 1 -1 -1 -1 -1 -1
3 2 -1 50 1 -1 -1 1 98 -1 1 1 1 -1 -1 -1 -1 -1
4 3 -1 50 1 -1 -1 1 98 -1 1 3 1 -1 -1 -1 -1 -1
5 4 -1 0 1 -1 -1 1 10 -1 1 3 1 -1 -1 -1 -1 -1
";

#[test]
fn a_log_runs_under_each_backfill_mode_and_easy_by_default() {
    let folder = Folder::with("log.swf", LOG);
    let starts = |flags: &[&str]| {
        let run = folder.simulate("log.swf", &[&["--fairness", "fifo"], flags].concat());
        assert_eq!(run.summary["jobs"]["skipped"], 1);
        ["2", "3", "4"].map(|job| run.first_placed(job))
    };
    assert_eq!(starts(&["--backfill", "none"]), [100.0, 110.0, 110.0]);
    assert_eq!(starts(&[]), [100.0, 2.0, 110.0]);
    assert_eq!(starts(&["--backfill", "greedy"]), [100.0, 2.0, 3.0]);
}

#[test]
fn a_log_as_people_save_it_gives_the_same_result() {
    let saved = format!("\u{feff}{}", LOG.replace(" -1", "\t-1").replace('\n', "\r\n\r\n"));
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    gzipped.write_all(saved.as_bytes()).unwrap();
    let folder = Folder::with("clean", LOG).and("saved", gzipped.finish().unwrap());
    assert_eq!(folder.simulate("saved", &[]).summary, folder.simulate("clean", &[]).summary);
}
