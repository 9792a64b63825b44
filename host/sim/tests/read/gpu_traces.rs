//! Helios, Acme and Philly's own log.

use serde_json::json;

use crate::support::{GIB, job_queues, labels, load, on_cluster, sets, shapes, skipped};

const HELIOS: &str = "\
job_id,user,vc,gpu_num,cpu_num,node_num,state,submit_time,start_time,end_time,duration,queue
1,ann,vcX,16,32,2,COMPLETED,2020-07-20 10:00:00,2020-07-20 10:00:30,2020-07-20 10:10:30,600,30
2,bob,vcY,3,4,2,FAILED,2020-07-20 10:01:00,2020-07-20 10:01:00,2020-07-20 10:01:45,45,0
3,bob,vcY,0,4,1,CANCELLED,2020-07-20 10:02:00,2020-07-20 10:02:00,2020-07-20 10:03:00,60,0
";

#[test]
fn helios_jobs_go_to_their_virtual_cluster_and_span_their_nodes() {
    let workload = on_cluster(HELIOS, "[{name: n, count: 4, resources: {cpu: 48, gpu: 8}}]");
    assert_eq!(job_queues(&workload), ["root.vcx", "root.vcy", "root.vcy"]);
    assert_eq!(shapes(&workload)[0], (0, 600, 2, [16_000, 0, 8000]));
    assert_eq!(workload.jobs[0].gang, 2);
    assert_eq!(sets(&workload.jobs[1]), [(1, [2000, 0, 2000]), (1, [2000, 0, 1000])]);
    assert_eq!(labels(&workload), ["vc=vcX", "vc=vcY", "vc=vcY"]);
}

#[test]
fn a_cluster_may_have_smaller_nodes_or_only_gpus() {
    let small = on_cluster(HELIOS, "[{name: n, count: 4, resources: {cpu: 48, gpu: 4}}]");
    assert_eq!(sets(&small.jobs[0]), [(16, [2000, 0, 1000])]);
    let bare = on_cluster(HELIOS, "[{name: n, count: 2, resources: {gpu: 8}}]");
    assert_eq!(sets(&bare.jobs[0]), [(2, [0, 0, 8000])]);
    assert_eq!(skipped(&bare), [("wider than the cluster", 1)]);
    assert!(bare.warnings[0].contains("no node has `cpu`"));
}

#[test]
fn helios_may_have_been_through_a_spreadsheet_or_a_script() {
    let no_seconds = HELIOS.replace(":00,", ",").replace(":30,", ",").replace(":45,", ",");
    let in_seconds = "user,gpu_num,cpu_num,node_num,submit_time,duration\n\
        ann,16,32,2,0,600\nbob,3,4,2,60,45\nbob,0,4,1,120,60\n";
    for variant in [&no_seconds.replace("2020-07-20", "7/20/2020"), in_seconds] {
        assert_eq!(shapes(&load(variant).unwrap()), shapes(&load(HELIOS).unwrap()));
    }
}

#[test]
fn the_wait_that_kalos_counts_into_a_duration_is_taken_out() {
    let kalos = "\
job_id,user,node_num,gpu_num,cpu_num,mem_per_pod_GB,type,state,submit_time,start_time,end_time,fail_time,duration,queue,gpu_time
a,ann,2,16,240,100,SFT,FAILED,2023-06-01 08:00:00+08:00,2023-06-01 08:00:10+08:00,2023-06-01 08:01:10+08:00,,70,10.0,1120.0
b,bob,1,8,120,100,Eval,CANCELLED,2023-06-01 08:05:00+08:00,,2023-06-01 08:06:00+08:00,,60,,480.0
";
    let workload = load(kalos).unwrap();
    assert_eq!(shapes(&workload), [(0, 60, 1, [240_000, 200 * GIB, 16_000])]);
    assert_eq!((workload.start, job_queues(&workload)), (1_685_577_600_000, vec!["root.ann"]));
    assert_eq!(labels(&workload), ["type=SFT"]);
    let unknown = load(kalos.replace(",240,", ",NaN,")).unwrap();
    assert!(unknown.warnings[1].contains("cpu_num: `NaN` in row 1 counts as 0"));
    assert_eq!(skipped(&workload), [("never started", 1)]);
}

#[test]
fn a_philly_job_runs_for_the_sum_of_its_attempts() {
    let at = |minute: u32| format!("2017-11-01 10:{minute:02}:00");
    let attempt = |start, end: serde_json::Value, gpus: &[usize]| {
        let detail = gpus.iter().map(|&count| json!({"ip": "m", "gpus": vec!["gpu"; count]}));
        json!({"start_time": at(start), "end_time": end, "detail": Vec::from_iter(detail)})
    };
    let job = |id, minute, attempts: &[_]| json!({"jobid": id, "vc": "aa11", "user": "ann", "status": "Pass", "submitted_time": at(minute), "attempts": attempts});
    let log = json!([
        job("retried", 1, &[attempt(2, at(3).into(), &[8]), attempt(9, at(19).into(), &[4, 4])]),
        job("gap", 0, &[attempt(0, "None".into(), &[1]), attempt(5, at(7).into(), &[1])]),
        job("running", 0, &[attempt(0, json!(null), &[1])]),
        job("waiting", 0, &[]),
    ]);
    let workload = on_cluster(&format!("{log:#}"), "[{name: n, count: 2, resources: {gpu: 8}}]");
    assert_eq!(shapes(&workload), [(0, 120, 1, [0, 0, 1000]), (60, 660, 2, [0, 0, 4000])]);
    assert_eq!(job_queues(&workload), ["root.aa11"; 2]);
    assert_eq!(labels(&workload), ["vc=aa11"; 2]);
    assert_eq!(skipped(&workload), [("never started", 1), ("run time unknown", 1)]);
    let error = load(log.to_string().replace(&at(19), "soon")).unwrap_err();
    assert!(error.cause.starts_with("end_time: `soon`"), "{error}");
}
