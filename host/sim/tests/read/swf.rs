use std::io::Write;
use std::sync::Arc;

use apportion_core::{Backfill, Settings};
use apportion_sim::read::{self, Options};
use flate2::Compression;
use flate2::write::GzEncoder;

use apportion_sim::reshape::cut_to_window;

use crate::support::{Files, job_names, job_queues, labels, load, load_with, paths};

pub const LOG: &str = "\
; Computer: Sample
; UnixStartTime: 1000
; MaxNodes: 2
; MaxProcs: 8 (two nodes)
1 50 -1 100  2 1.50 -1  4  60 -1 1  7 3 -1 1 -1 -1 -1
2 10 -1  30  8   -1 -1 -1  -1 -1 1  9 3 -1 2 -1 -1 -1
3 50 -1  20 -1   -1 -1  4 300 -1 1 -1 4 -1 2 -1 -1 -1
4 60 -1   0  1   -1 -1  1  60 -1 1  5 3 -1 1 -1 -1 -1
5 60 -1  10 -1   -1 -1  0  60 -1 1  5 3 -1 1 -1 -1 -1
6 60 -1  10  1   -1 -1  9  60 -1 1  5 3 -1 1 -1 -1 -1
7 -1 -1  10  1   -1 -1  1  60 -1 1  5 3 -1 1 -1 -1 -1
";

#[test]
fn rows_become_jobs_on_one_pool() {
    let workload = load(LOG).unwrap();
    assert_eq!(workload.start, 1_000_000);
    assert_eq!(workload.settings, Settings { backfill: Backfill::Easy, ..Settings::default() });
    let [pool] = &workload.nodes[..] else { panic!("not one node") };
    assert_eq!((&*pool.spec.name, pool.spec.resources["vcore"]), ("pool", 8000));

    assert_eq!(job_names(&workload), ["2", "1", "3"]);
    let facts = workload.jobs.iter().map(|job| {
        let width = job.task.request.resources["vcore"];
        [job.submitted, job.duration, job.task.estimate.unwrap(), width].map(|it| it / 1000)
    });
    assert_eq!(facts.collect::<Vec<_>>(), [[10, 30, 30, 8], [50, 60, 60, 4], [50, 20, 300, 4]]);
    let users: Vec<_> = workload.jobs.iter().map(|job| job.user.as_deref()).collect();
    assert_eq!(users, [Some("9"), Some("7"), None]);
    assert!(workload.warnings[0].ends_with("cut to the job's requested time: 1"));
    assert!(workload.warnings[1].ends_with("whose estimate is their exact run time: 1"));
    assert!(Arc::ptr_eq(&workload.jobs[1].task.request, &workload.jobs[2].task.request));
}

#[test]
fn skipped_rows_are_counted_by_reason() {
    let reasons = [
        "negative submit time",
        "run time not positive",
        "wider than the cluster",
        "width not positive",
    ];
    assert_eq!(load(LOG).unwrap().skipped, reasons.map(|reason| (reason, 1)).into());
}

#[test]
fn any_column_can_name_the_queues() {
    let by = |column: &str| {
        load_with(LOG, &Options { queue_by: Some(column.into()), ..Options::default() })
    };
    let by_user = load(LOG).unwrap();
    assert_eq!(job_queues(&by_user), ["root.9", "root.7", "root.default"]);
    assert_eq!(paths(&by_user.queues), ["root", "root.7", "root.9", "root.default"]);
    assert_eq!(job_queues(&by("group").unwrap()), ["root.3", "root.3", "root.4"]);
    assert_eq!(job_queues(&by("Queue").unwrap()), ["root.2", "root.1", "root.2"]);
    assert_eq!(job_queues(&by("none").unwrap()), ["root.default"; 3]);
    assert!(by("gruop").unwrap_err().cause.ends_with("did you mean `group`?"));
    let named = load(LOG.replace(" 7 3 ", " Ann.Lee+1 3 ")).unwrap();
    assert_eq!(job_queues(&named)[1], "root.ann_dot_lee_1");
}

#[test]
fn given_leaves_are_found_by_name_and_the_rest_are_made() {
    let files = Files::new();
    let with_queues = |list| {
        let file = files.write("queues.yaml", format!("partitions: [{{queues: {list}}}]"));
        load_with(LOG, &Options { queues: Some(file), ..Options::default() })
    };
    let workload = with_queues("[{name: staff, queues: [{name: 7}]}]").unwrap();
    assert_eq!(job_queues(&workload), ["root.9", "root.staff.7", "root.default"]);
    let twice = with_queues("[{name: 7}, {name: staff, queues: [{name: 7}]}]").unwrap_err();
    assert!(twice.cause.contains("`root.7` or `root.staff.7`"), "{twice}");
    assert!(with_queues("[{name: 7, parent: true}]").unwrap_err().cause.contains("parent queue"));
}

#[test]
fn a_job_wider_than_a_node_becomes_a_gang() {
    let files = Files::new();
    let on = |log: &str, nodes| {
        let cluster = Some(files.write("cluster.yaml", nodes));
        load_with(log, &Options { cluster, ..Options::default() })
    };
    let workload = on(LOG, "nodes: [{name: n, count: 2, resources: {cpu: 4.5}}]").unwrap();
    let shapes =
        workload.jobs.iter().map(|job| (job.tasks, job.gang, job.task.request.resources["vcore"]));
    assert_eq!(shapes.collect::<Vec<_>>(), [(2, 2, 4000), (1, 0, 4000), (1, 0, 4000)]);
    assert_eq!(workload.skipped["wider than the cluster"], 1);

    let no_cpu = on(LOG, "[{name: n, resources: {gpu: 4}}]").unwrap_err();
    assert!(no_cpu.file.ends_with("cluster.yaml") && no_cpu.cause.contains("cpu"), "{no_cpu}");
    // It is a prime number.
    let wide = LOG.replace("  9  60", " 20000003 60");
    let error = on(&wide, "[{name: n, count: 2, resources: {cpu: 12M}}]").unwrap_err();
    assert!(error.cause.contains("limit of 20000000 in a trace"), "{error}");
}

#[test]
fn a_wide_job_has_the_fewest_equal_tasks_that_its_cluster_can_run() {
    let files = Files::new();
    let tasks_of = |width: u32, nodes| {
        let options =
            Options { cluster: Some(files.write("cluster.yaml", nodes)), ..Options::default() };
        let job = load_with(one_job(1, width), &options).unwrap().jobs.remove(0);
        (job.tasks, job.task.request.resources["vcore"] / 1000)
    };
    let even = "[{name: n, count: 4, resources: {cpu: 16}}]";
    assert_eq!([32, 40, 17].map(|it| tasks_of(it, even)), [(2, 16), (4, 10), (17, 1)]);
    // Seven tasks of 9 would need seven nodes, and 21 of 3 leave a core of each node idle.
    assert_eq!(tasks_of(63, even), (63, 1));
    let mixed =
        "[{name: n, count: 9, resources: {cpu: 8}}, {name: fat, count: 2, resources: {cpu: 32}}]";
    assert_eq!(tasks_of(64, mixed), (8, 8));
}

fn one_job(second: u32, width: u32) -> String {
    format!("{second} {second} 0 60 {width} -1 -1 {width} 60 -1 1 1 1 1 1 1 -1 -1\n")
}

#[test]
fn the_limit_on_tasks_is_for_what_a_window_leaves() {
    let files = Files::new();
    let cluster =
        Some(files.write("cluster.yaml", "[{name: n, count: 1000, resources: {cpu: 1000}}]"));
    let log: String = (1..=21).map(|second| one_job(second, 999_983)).collect();
    let whole = Options { cluster, ..Options::default() };
    assert!(load_with(&log, &whole).unwrap_err().cause.contains("--window plays a part"));

    let workload = load_with(&log, &Options { will_be_cut: true, ..whole }).unwrap();
    let cut = |window: &str| cut_to_window(&mut workload.clone(), window.parse().unwrap());
    assert_eq!(cut("..20s"), Ok(()));
    assert!(cut("..21s").unwrap_err().contains("limit of 20000000"));
}

#[test]
fn too_many_rows_are_refused_before_any_is_read() {
    let rows = "?\n".repeat(10_000_001);
    for head in ["; MaxProcs: 8\n", "submit,duration,cpu\n"] {
        let error = load(head.to_owned() + &rows).unwrap_err();
        assert!(error.cause.contains("limit of 10000000 rows"), "{error}");
    }
}

#[test]
fn without_max_procs_the_pool_is_sized_otherwise() {
    let by_nodes = load(LOG.replace("MaxProcs", "Note").replace("Nodes: 2", "Nodes: 8")).unwrap();
    assert_eq!(by_nodes.jobs.len(), 3);
    assert!(by_nodes.warnings[0].contains("MaxNodes"));
    let headless = &LOG[LOG.find("1 50").unwrap()..];
    assert!(load(headless).unwrap().warnings[0].contains("peak demand (17 vcore)"));
}

#[test]
fn max_nodes_is_not_taken_for_processors_where_a_job_was_given_more() {
    let workload = load(LOG.replace("MaxProcs", "Note")).unwrap();
    assert_eq!(job_names(&workload), ["2", "1", "3", "6"]);
    assert!(workload.warnings[0].contains("peak demand (17 vcore)"));
}

#[test]
fn bad_lines_are_refused_with_their_number() {
    for (good, bad, line, cause) in [
        ("8 (two nodes)", "many", 4, "MaxProcs: `many`"),
        ("Time: 1000", "Time: 99999999999999", 2, "UnixStartTime"),
        ("2 10 -1  30", "2 10 30", 6, "found 17"),
        ("2 10 -1  30", "2 10 -1 NaN", 6, "field 4 (run time): `NaN` is not a number"),
        ("2 10 -1  30", "2 1e30 -1 30", 6, "1,000 years"),
        (" 4 300", " 4.5 300", 7, "not a whole number"),
    ] {
        let error = load(LOG.replace(good, bad).replace('\n', "\r\n")).unwrap_err();
        assert!(error.cause.contains(cause), "{error}");
        assert_eq!(error.line, Some(line), "{error}");
    }
}

#[test]
fn logs_as_people_save_them_read_alike() {
    let mut gzipped = GzEncoder::new(Vec::new(), Compression::fast());
    gzipped.write_all(LOG.as_bytes()).unwrap();
    let files = Files::new();
    let read = |bytes: &[u8]| {
        format!("{:?}", read::workload(&files.write("log", bytes), &Options::default()).unwrap())
    };
    let expected = read(LOG.as_bytes());
    for bytes in [
        gzipped.finish().unwrap(),
        format!("\u{feff}\r\n{}", LOG.replace('\n', "\r\n \r\n")).into(),
        LOG.replace('\n', "\r").into(),
        LOG.replace(' ', "\t").trim_end().into(),
        LOG.replace("-1\n", "-1 ; a remark\n; and another\n").into(),
        [b"; Acknowledge: Ren\xe9\n", LOG.as_bytes()].concat(),
    ] {
        assert_eq!(read(&bytes), expected);
    }
}

#[test]
fn the_parts_of_a_job_count_once() {
    let line = |job, submit, run_time, status| {
        format!("{job} {submit} 0 {run_time} 2 -1 -1 2 300 -1 {status} 1 1 -1 1 1 -1 -1\n")
    };
    let (whole, other) = (line(1, 5, 200, 1), line(2, 5, 10, 0));
    let parts = [line(1, 5, 120, 2), line(1, -1, 30, 2), line(1, -1, 50, 4)];
    let [first, second, last] = parts.each_ref().map(String::as_str);
    let clean = format!("{:?}", load(format!("{whole}{other}")).unwrap().jobs);
    for (lines, skipped) in [
        (&[&whole, first, second, &other, last][..], 3),
        (&[first, second, last, &whole, &other], 3),
        (&[first, &other, second, last], 0),
        (&[&line(1, 5, -1, 1), first, &other, second, last], 1),
    ] {
        let workload = load(lines.concat()).unwrap();
        assert_eq!(format!("{:?}", workload.jobs), clean);
        assert_eq!(workload.skipped.values().sum::<u64>(), skipped);
    }
}

#[test]
fn what_is_known_at_submission_becomes_labels() {
    assert_eq!(labels(&load(LOG).unwrap())[..2], ["group=3 queue=2", "group=3 queue=1"]);
}
