//! What is particular to Slurm: eligibility, runs, components and JSON.

use apportion_sim::read::Options;
use serde_json::{Value, json};

use crate::support::{
    GIB, assert_same, job_names, job_queues, labels, load, load_with, on_cluster, sets, shapes,
    skipped,
};

/// Each row has an id, the submit, eligible and start times of one day, the elapsed time and TRES.
fn export(rows: &[&str]) -> String {
    let row = |row: &&str| {
        let mut fields: Vec<_> = row.split(' ').map(str::to_owned).collect();
        for time in fields[1..4].iter_mut().filter(|time| time.contains(':')) {
            *time = format!("2025-03-03T{time}");
        }
        fields.join("|") + "|ann\n"
    };
    let rows: String = rows.iter().map(row).collect();
    format!("JobID|Submit|Eligible|Start|Elapsed|AllocTRES|User\n{rows}")
}

/// Arrivals and run times, in minutes.
fn spans(export: &str) -> Vec<(i64, i64)> {
    shapes(&load(export).unwrap()).iter().map(|job| (job.0 / 60, job.1 / 60)).collect()
}

#[test]
fn a_job_arrives_when_it_becomes_eligible() {
    let rows = export(&[
        "1 08:00 08:00 08:00 1m cpu=1",
        "2 08:00 08:30 08:40 2m cpu=1",
        "3 08:05 Unknown 08:40 3m cpu=1",
        "4 08:06 None 08:40 4m cpu=1",
        "5 08:00 09:30 08:50 5m cpu=1",
        "6 08:00 Unknown None 0 cpu=1",
    ]);
    assert_eq!(spans(&rows), [(0, 1), (5, 3), (6, 4), (30, 2), (50, 5)]);
    assert_eq!(skipped(&load(rows).unwrap()), [("never started", 1)]);
}

#[test]
fn each_run_of_a_requeued_job_counts_and_none_arrives_early() {
    let first = "7 08:00 08:00 08:10 20m cpu=1";
    for (again, arrival) in [
        ("7 08:30 08:32 08:40 50m cpu=1", 32),
        ("7 08:00 Unknown 08:40 50m cpu=1", 30),
        ("7 08:00 08:00 08:40 50m cpu=1", 30),
    ] {
        for rows in [&[first, again][..], &[again, first], &[first, again, again, first]] {
            assert_eq!(spans(&export(rows)), [(0, 20), (arrival, 50)], "{rows:?}");
        }
    }
}

const COMPONENTS: [&str; 4] = [
    "2+1 08:00 08:02 08:10 30m cpu=8,node=2,gres/gpu=4",
    "3 08:01 08:01 08:01 5m cpu=1",
    "2+0 08:00 08:00 08:10:01 20m cpu=2,node=1",
    "2+0.batch 08:10 08:10 08:10 20m cpu=2,node=1",
];

#[test]
fn the_components_of_a_job_are_one_gang() {
    let pooled = load(export(&COMPONENTS)).unwrap();
    assert_eq!(job_names(&pooled), ["3", "2"]);
    assert_eq!(spans(&export(&COMPONENTS)), [(0, 5), (1, 30)]);
    assert_eq!(sets(&pooled.jobs[1]), [(1, [2000, 0, 0]), (1, [8000, 0, 4000])]);
    assert!(pooled.warnings[0].contains("(4 gpu, 11 vcore)"), "{:?}", pooled.warnings);

    let nodes = "[{name: n, count: 3, resources: {cpu: 4, gpu: 2}}]";
    let spread = on_cluster(&export(&COMPONENTS).repeat(2), nodes);
    assert_eq!(sets(&spread.jobs[1]), [(1, [2000, 0, 0]), (2, [4000, 0, 2000])]);
    assert_eq!((spread.jobs.len(), spread.jobs[1].tasks, spread.jobs[1].gang), (2, 3, 3));
}

#[test]
fn a_requeued_job_of_components_is_a_gang_each_time() {
    let again = ["2+0 08:40 08:42 08:50 9m cpu=2", "2+1 08:40 08:42 08:50 9m cpu=8"];
    let rows = export(&[&again[..], &COMPONENTS].concat());
    assert_eq!(spans(&rows), [(0, 5), (1, 30), (41, 9)]);
    assert_eq!(load(rows).unwrap().jobs[2].gang, 2);
}

#[test]
fn no_component_runs_if_one_is_wider_than_the_cluster() {
    let workload = on_cluster(&export(&COMPONENTS), "[{name: n, resources: {cpu: 4}}]");
    assert_eq!(job_names(&workload), ["3"]);
    assert_eq!(workload.skipped["wider than the cluster"], 2);
}

const TEXT: &str = "\
JobID|User|Account|Partition|Submit|Eligible|Start|Elapsed|Timelimit|AllocTRES
5+0|ann|lab|gpu|2025-03-03T08:00:00|2025-03-03T08:01:00|2025-03-03T08:05:00|00:10:00|01:00:00|cpu=4,mem=2G,node=2,gres/gpu:a100=2
5+1|ann|lab|gpu|2025-03-03T08:00:00|2025-03-03T08:01:00|2025-03-03T08:05:00|00:10:00|01:00:00|cpu=1,mem=2G,node=1
7_0|bob|lab|gpu|2025-03-03T08:00:00|Unknown|2025-03-03T08:05:00|00:10:00|UNLIMITED|cpu=2,mem=2G,node=1
9|bob|lab|gpu|2025-03-03T08:00:00|Unknown|None|00:00:00|01:00:00|
";

/// The jobs of `TEXT`. `optional` writes a number that may be unset, as some version of Slurm does.
fn jobs(optional: fn(Option<u64>) -> Value) -> Vec<Value> {
    const EIGHT: u64 = 1_740_988_800;
    let tres = |kind, name: Option<&str>, count: i64| json!({"type": kind, "name": name, "id": 1, "count": count});
    let job = |id, user, cpus, nodes| {
        json!({
            "job_id": id, "user": user, "account": "lab", "partition": "gpu",
            "allocation_nodes": nodes, "state": {"current": ["COMPLETED"]},
            "reservation": {"id": 0, "name": 0}, "steps": [{"time": {"elapsed": 1}}],
            "het": {"job_id": 0, "job_offset": optional(None)},
            "array": {"job_id": 0, "task_id": optional(None)},
            "time": {
                "submission": EIGHT, "eligible": EIGHT + 60, "start": EIGHT + 300, "elapsed": 600,
                "limit": optional(Some(60)),
            },
            "tres": {"allocated": [
                tres("cpu", None, cpus), tres("mem", Some(""), 2048), tres("energy", None, -2),
            ]},
        })
    };
    let mut all =
        [job(5, "ann", 4, 2), job(6, "ann", 1, 1), job(8, "bob", 2, 1), job(9, "bob", 0, 0)];
    for (offset, component) in (0..2).zip(&mut all) {
        component["het"] = json!({"job_id": 5, "job_offset": optional(Some(offset))});
    }
    all[0]["tres"]["allocated"][2] = tres("gres", Some("gpu:a100"), 2);
    all[2]["array"] = json!({"job_id": 7, "task_id": optional(Some(0))});
    (all[2]["time"]["eligible"], all[2]["time"]["limit"]) = (json!(0), optional(None));
    all[3]["time"] = json!({"submission": EIGHT, "eligible": 0, "start": 0, "elapsed": 0});
    all.into()
}

#[test]
fn json_of_any_version_reads_as_the_text_does() {
    let versions: [fn(Option<u64>) -> Value; 4] = [
        |number| json!(number),
        |number| json!(number.unwrap_or(0xffff_fffe)),
        |number| json!({"set": number.is_some(), "infinite": false, "number": number.unwrap_or(0)}),
        |number| json!({"set": true, "infinite": number.is_none(), "number": number.unwrap_or(0)}),
    ];
    let nodes = "[{name: n, count: 4, resources: {cpu: 4, memory: 8Gi, gpu: 1}}]";
    let text = on_cluster(TEXT, nodes);
    assert_eq!(job_names(&text), ["7_0", "5"]);
    assert_eq!(sets(&text.jobs[1]), [(2, [2000, GIB, 1000]), (1, [1000, 2 * GIB, 0])]);
    assert_eq!(labels(&text), ["account=lab partition=gpu"; 2]);
    for optional in versions {
        let export = json!({"meta": {"plugin": {}}, "jobs": jobs(optional), "errors": []});
        let json = on_cluster(&format!("{export:#}"), nodes);
        assert_eq!(format!("{:?}", json.jobs), format!("{:?}", text.jobs));
        assert_eq!(
            (json.jobs.len(), json.start, json.skipped),
            (2, text.start, text.skipped.clone())
        );
    }
}

#[test]
fn json_may_be_joined_or_have_been_through_jq() {
    let all = jobs(|number| json!(number));
    let joined = format!("{}\n{}", json!({"jobs": all[..1]}), json!({"jobs": all[1..]}));
    let lines: Vec<_> = all.iter().map(Value::to_string).collect();
    let floats = joined.replace("\"job_id\":5", "\"job_id\":5.0");
    for variant in [&joined, &floats, &json!(all).to_string(), &lines.join("\r\n")] {
        assert_same(variant, TEXT);
        assert_same(&format!("\u{feff}# March\n\n{variant}\n"), TEXT);
    }
    let options = Options { queue_by: Some("partition".into()), ..Options::default() };
    assert_eq!(job_queues(&load_with(joined, &options).unwrap()), ["root.gpu"; 2]);
}

#[test]
fn bad_json_is_named_with_its_line() {
    let lines: Vec<_> = jobs(|number| json!(number)).iter().map(Value::to_string).collect();
    let good = format!("[\n{}\n]", lines.join(",\n"));
    for (bad, line, cause) in [
        (good[..good.len() - 9].to_owned(), Some(5), "cut off"),
        (good.replace("\"job_id\":8", "job_id:8"), Some(4), "not valid JSON"),
        (good.replacen(":600", ":\"soon\"", 1), Some(2), "`soon`"),
        (good.replace("\"job_id\":8", "\"id\":8"), Some(4), "expected a job, with `job_id`"),
        (r#"{"jobs": [], "meta": {"plugin": {}, "slurm": {}}}"#.to_owned(), None, "has no jobs"),
    ] {
        let error = load(bad).unwrap_err();
        assert!(error.line == line && error.cause.contains(cause), "{error}");
    }
}
