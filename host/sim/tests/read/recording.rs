//! Recordings of a real cluster.

use apportion_sim::read::Options;
use apportion_sim::workload::{Change, Workload};

use crate::support::{Files, job_queues, load, load_with};

/// Never change this file: recordings like it are in users' hands.
const VERSION_1: &str = include_str!("recording-v1.jsonl");

fn jobs(workload: &Workload) -> Vec<(&str, i64, u32, i64)> {
    let jobs = workload.jobs.iter();
    jobs.map(|job| (&*job.name, job.submitted, job.tasks, job.duration)).collect()
}

#[test]
fn version_1_loads() {
    let workload = load(VERSION_1).unwrap();
    assert_eq!(workload.start, 1_767_225_600_000);
    assert_eq!(
        jobs(&workload),
        [
            ("shop/web", 0, 1, 120_000),
            ("shop/train", 11_000, 2, 30_000),
            ("shop/etl", 21_000, 1, 60_000),
            ("shop/etl#2", 60_000, 1, 20_000),
        ]
    );
    assert_eq!(job_queues(&workload), ["root.shop", "root.lab.ml", "root.shop", "root.shop"]);
    assert_eq!(workload.jobs[1].gang, 2);
    let (spec, task) = (&workload.jobs[2].spec(), &workload.jobs[2].task);
    assert_eq!((spec.user.as_deref(), &*spec.labels["team"]), (Some("ann"), "données"));
    assert_eq!((task.priority, task.estimate, task.request.threads), (5, Some(60_000), Some(4)));
    assert_eq!(workload.skipped, [("never started", 1)].into());

    let events = workload.events.iter().map(|event| match event.change {
        Change::Fail(0) => -event.at,
        Change::Recover(0) => event.at,
        _ => panic!("only the node `fast` comes and goes: {event:?}"),
    });
    assert_eq!(events.collect::<Vec<_>>(), [0, 20_000, -100_000, 110_000, -115_000]);
    let endings = ["cut off: EOF", "there: 1", "before that: 1", "nothing was recorded: 20"];
    assert_eq!(workload.warnings.len(), endings.len());
    for (warning, ending) in workload.warnings.iter().zip(endings) {
        assert!(warning.contains(ending), "{warning}");
    }
}

#[test]
fn it_loads_wherever_it_is_cut_off() {
    let after_a_node = VERSION_1.find(r#"{"event":"pod""#).unwrap();
    for end in after_a_node..VERSION_1.len() {
        load(&VERSION_1[..end]).unwrap_or_else(|error| panic!("cut at {end}: {error}"));
    }
}

#[test]
fn line_endings_and_joining_make_no_difference() {
    let again = "\n{\"apportion-recording\":1}\n{\"event\":\"begin\",\"at\":17672257";
    let joined = VERSION_1.replace("\n{\"event\":\"begin\",\"at\":17672257", again);
    for text in [format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n\r\n")), joined] {
        assert_eq!(jobs(&load(text).unwrap()), jobs(&load(VERSION_1).unwrap()));
    }
}

#[test]
fn damage_is_refused_with_its_line() {
    for (old, new, line, cause) in [
        ("recording\":1", "recording\":3", 1, "format version 3"),
        ("recording\":1", "recording\":1.0", 1, "the format's version"),
        ("\"begin\"", "\"alive\"", 2, "must be `begin`"),
        ("\"speed\":1.0", "\"speed\":0", 3, "`speed`"),
        ("\"vcore\":2000", "\"vcore\":-1", 4, "vcore"),
        ("\"user\":\"ann\",", "", 4, "missing field `user`"),
        ("\"node\":\"one\"}", "\"node\":\"on", 5, "EOF"),
        ("1767225570000", "9223372036854775807", 6, "1,000 years"),
    ] {
        let error = load(VERSION_1.replacen(old, new, 1)).unwrap_err();
        assert!(error.line == Some(line) && error.cause.contains(cause), "{error}");
    }
}

#[test]
fn pods_that_hold_more_than_can_be_counted_are_refused() {
    let error =
        load(VERSION_1.replace(r#""vcore":2000"#, r#""vcore":9223372036854775"#)).unwrap_err();
    assert!(error.cause.contains("vcore is over the limit"), "{error}");
}

#[test]
fn it_runs_on_other_nodes_and_queues() {
    let files = Files::new();
    let tree = "[{name: ml}, {name: shop, queues: [{name: sales}]}]";
    let queues =
        format!("partitions: [{{name: default, queues: [{{name: root, queues: {tree}}}]}}]");
    let options = Options {
        cluster: Some(files.write("nodes", "[{name: n, resources: {cpu: 4}}]")),
        queues: Some(files.write("queues", queues)),
        ..Options::default()
    };
    let workload = load_with(VERSION_1, &options).unwrap();
    assert_eq!(job_queues(&workload)[..2], ["root.shop.default", "root.ml"]);
    assert_eq!(workload.jobs[0].task.request.resources, [("vcore".to_owned(), 2000)].into());
    assert!(workload.events.is_empty());
}

#[test]
fn recorded_nodes_are_held_to_the_limits_of_a_cluster() {
    for (old, new, cause) in [
        ("\"vcore\":8000", "\"vcore\":1000000000000", "the cluster's vcore is over the limit"),
        ("68719476736", "2000000000000000000", "the cluster's memory is over the limit"),
    ] {
        let error = load(VERSION_1.replace(old, new)).unwrap_err();
        assert!(error.cause.contains(cause), "{error}");
    }
}
