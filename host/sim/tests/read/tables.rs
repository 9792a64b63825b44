//! Traces with named columns: sacct, Alibaba, Philly and the plain table.

use apportion_sim::read::Options;

use crate::support::{
    Files, GIB, assert_same, job_names, job_queues, load, load_with, on_cluster, shapes, skipped,
};

const SACCT: &str = "\
JobID|JobName|User|Account|Partition|Submit|Start|End|Elapsed|Timelimit|NNodes|NCPUS|ReqMem|AllocTRES
7|fit|ann|physics|long|2024-03-01T10:00:00|2024-03-01T10:05:00|2024-03-02T11:05:00|1-01:00:00|2-00:00:00|2|8|2Gc|
7.batch|batch||physics||2024-03-01T10:05:00|2024-03-01T10:05:00|Unknown|1-01:00:00||1|4||
8_1|train|bob|bio|gpu|2024-03-01T10:01:00|2024-03-01T10:01:00|Unknown|10:00|UNLIMITED|1|2|0n|cpu=2,gres/gpu:a100=1,gres/gpu=1,mem=4G
9|late|ann|bio|long|2024-03-01T10:02:00|None|Unknown|00:00:00|01:00:00|1|1|1G|
";

const PODS: &str = "\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time
a,1500,1024,1,250,T4|P100|T4,LS,Running,10,100,40
b,2000,2048,2,1000,,BE,Failed,20,50,20
c,2000,2048,0,0,,BE,Pending,30,60,
";

const PHILLY: &str = "\
timestamp,duration,num_gpus,gpu_time,cluster
2017-10-09 07:01:00,66.0,16,1056.0,aa11
2017-10-09 07:00:00,60.0,1,60.0,bb22
";

const PLAIN: &str = "\
job,submit,duration,cpu,memory,tasks,gang,priority,user,queue
a,30,1h,0.5,1Gi,4,yes,5,ann,root.lab.x
b,0,00:01:30,2,,,,,bob,y
c,,10,1,,,,,bob,y
";

#[test]
fn sacct_jobs_go_to_their_account_and_user() {
    let workload = load(SACCT).unwrap();
    assert_eq!(job_names(&workload), ["7", "8_1"]);
    assert_eq!(job_queues(&workload), ["root.physics.ann", "root.bio.bob"]);
    assert_eq!(
        shapes(&workload),
        [(0, 90_000, 1, [8000, 16 * GIB, 0]), (60, 600, 1, [2000, 4 * GIB, 1000])]
    );
    assert_eq!(workload.start, 1_709_287_200_000);
    assert_eq!(workload.jobs[0].task.estimate, Some(172_800_000));
    assert_eq!(workload.jobs[1].task.estimate, None);
    assert_eq!(skipped(&workload), [("job step", 1), ("never started", 1)]);
}

#[test]
fn a_trace_with_no_cluster_gets_a_pool_for_its_peak() {
    let workload = load(SACCT).unwrap();
    assert_eq!(
        Vec::from_iter(workload.nodes[0].spec.resources.values()),
        [&1000, &(20 * GIB), &10_000]
    );
    assert!(workload.warnings[0].contains("peak demand (1 gpu, 20.0Gi memory, 10 vcore)"));
    // One job ends as the other arrives.
    assert_eq!(load(PHILLY).unwrap().nodes[0].spec.resources["gpu"], 16_000);
}

#[test]
fn wide_jobs_spread_over_a_cluster() {
    let sacct = on_cluster(SACCT, "[{name: n, count: 4, resources: {cpu: 4, gpu: 1}}]");
    assert_eq!((shapes(&sacct)[0], sacct.jobs[0].gang), ((0, 90_000, 2, [4000, 0, 0]), 2));
    assert!(sacct.warnings[0].contains("no node has `memory`"));
    let philly = on_cluster(PHILLY, "[{name: n, count: 2, resources: {gpu: 8}}]");
    assert_eq!(shapes(&philly), [(0, 60, 1, [0, 0, 1000]), (60, 66, 2, [0, 0, 8000])]);
    assert_eq!(job_queues(&philly), ["root.bb22", "root.aa11"]);
}

#[test]
fn a_split_job_keeps_its_gpu_whole_on_a_cluster_where_few_nodes_have_any() {
    let trace = "JobID|User|Submit|Start|Elapsed|NNodes|AllocTRES
1|ann|2025-01-01T00:00:00|2025-01-01T00:00:00|01:00:00|1|cpu=40,gres/gpu=1\n";
    let nodes = "[{name: c, count: 20, resources: {cpu: 4}}, {name: g, count: 4, resources: {cpu: 16, gpu: 2}}]";
    let job = on_cluster(trace, nodes).jobs.remove(0);
    let sets = job
        .requests()
        .map(|(it, tasks)| (tasks, it.resources["vcore"], it.resources.get("gpu").copied()));
    assert_eq!(Vec::from_iter(sets), [(1, 10_000, Some(1000)), (3, 10_000, None)]);
}

#[test]
fn separators_and_quotation_marks_in_free_text_do_not_shift_columns() {
    for name in ["a|b", "a||b|", "\"open", "cat x | wc -l"] {
        assert_same(&SACCT.replace("|fit|", &format!("|{name}|")), SACCT);
    }
    let both = "JobName|User|Comment|Submit|Elapsed|NCPUS\na|b|c|d|2024-03-01T10:00:00|10:00|1\n";
    let reason = "separator in free text leaves fields ambiguous";
    assert_eq!(skipped(&load(both).unwrap()), [(reason, 1)]);
}

#[test]
fn joined_exports_count_each_job_once() {
    let workload = load(SACCT.repeat(2)).unwrap();
    assert_eq!(job_names(&workload), ["7", "8_1"]);
    assert_eq!(workload.skipped["repeats an earlier job"], 2);
    assert_eq!(workload.skipped["repeats the header"], 1);
}

#[test]
fn a_job_that_spans_two_exports_counts_for_its_whole_time() {
    for so_far in ["02:00", "00:00"] {
        let earlier = SACCT.replace("|10:00|", &format!("|{so_far}|"));
        for joined in [format!("{earlier}{SACCT}"), format!("{SACCT}{earlier}")] {
            let workload = load(joined).unwrap();
            assert_eq!(shapes(&workload), shapes(&load(SACCT).unwrap()));
            assert_eq!(workload.skipped.values().sum::<u64>(), 7);
        }
    }
}

#[test]
fn columns_stand_in_for_a_header() {
    let (header, rows) = SACCT.split_once('\n').unwrap();
    assert!(load(rows).unwrap_err().cause.contains("--columns"));
    let with = |text: &str, columns: &str| {
        load_with(text, &Options { columns: Some(columns.into()), ..Options::default() })
    };
    for text in [rows, SACCT, &rows.replace('\n', "|\n")] {
        let workload = with(text, &header.replace('|', ",").replace("Name", "Name%30")).unwrap();
        assert_eq!(shapes(&workload), shapes(&load(SACCT).unwrap()));
    }
    let error = with(rows, "JobID,Submit,Elapsed,NCPUS").unwrap_err();
    assert_eq!(error.cause, "the row has 14 fields, and --columns names 4");
}

#[test]
fn queue_by_takes_any_column() {
    let by = |trace, column: &str| {
        load_with(trace, &Options { queue_by: Some(column.into()), ..Options::default() })
    };
    for (trace, column, queues) in [
        (SACCT, "user", ["root.ann", "root.bob"]),
        (SACCT, "group", ["root.physics", "root.bio"]),
        (SACCT, "PARTITION", ["root.long", "root.gpu"]),
        (PODS, "pod_phase", ["root.running", "root.failed"]),
        (PHILLY, "user", ["root.bb22", "root.aa11"]),
        (PLAIN, "none", ["root.default", "root.default"]),
    ] {
        assert_eq!(job_queues(&by(trace, column).unwrap()), queues, "{column}");
    }
    assert!(by(SACCT, "acount").unwrap_err().cause.contains("did you mean `Account`"));
}

#[test]
fn accounts_are_found_in_a_given_tree() {
    let files = Files::new();
    let tree = "[{name: science, queues: [{name: physics, parent: true}, {name: bio}]}]";
    let queues =
        format!("partitions: [{{name: default, queues: [{{name: root, queues: {tree}}}]}}]");
    let options = Options { queues: Some(files.write("q", queues)), ..Options::default() };
    let workload = load_with(SACCT, &options).unwrap();
    assert_eq!(job_queues(&workload), ["root.science.physics.ann", "root.science.bio"]);
}

#[test]
fn alibaba_pods_keep_their_fractions_and_models() {
    let nodes = "sn,cpu_milli,memory_mib,gpu,model\nx,32000,4096,2,T4\ny,8000,1024,0,\n";
    let workload = on_cluster(PODS, nodes);
    assert_eq!(
        shapes(&workload),
        [(10, 60, 1, [1500, GIB, 250]), (20, 30, 1, [2000, 2 * GIB, 2000])]
    );
    assert_eq!(job_queues(&workload), ["root.ls", "root.be"]);
    assert_eq!(Vec::from_iter(&workload.jobs[0].task.request.selector["model"]), ["P100", "T4"]);
    assert_eq!(workload.nodes[0].spec.labels["model"], "T4");
    assert_eq!(workload.nodes[0].spec.resources["gpu"], 2000);
    assert_eq!(skipped(&workload), [("never started", 1)]);

    assert!(load(PODS).unwrap().jobs[0].task.request.selector.is_empty());
    assert!(load(nodes).unwrap_err().cause.contains("--cluster"));
}

#[test]
fn a_plain_table_gives_tasks_gangs_and_paths() {
    let workload = load(PLAIN).unwrap();
    assert_eq!(shapes(&workload), [(0, 90, 1, [2000, 0, 0]), (30, 3600, 4, [500, GIB, 0])]);
    assert_eq!(job_queues(&workload), ["root.y", "root.lab.x"]);
    assert_eq!((workload.jobs[1].gang, workload.jobs[1].task.priority), (4, 5));
    assert_eq!(skipped(&workload), [("submit time unknown", 1)]);
    let slip = load(PLAIN.replace("memory", "memroy")).unwrap();
    assert!(slip.warnings[1].ends_with("`memroy`; did you mean `memory`?"));
}

#[test]
fn what_spreadsheets_add_is_not_taken_for_jobs_or_steps() {
    assert_same(&SACCT.replace("\n7|", "\n7.0|").replace("7.batch", "7.0"), SACCT);
    assert_same(&SACCT.replace("7.batch|batch|", "7.0|step|ann"), SACCT);
    let totalled = load(format!("{PLAIN}Total,30,3700,3.5,,4,,5,,\n")).unwrap();
    assert_eq!((totalled.jobs.len(), totalled.skipped["row of totals"]), (2, 1));
    assert_eq!(load(PODS.replace("1500", "n/a")).unwrap().skipped["size unknown"], 1);
}

#[test]
fn names_in_other_scripts_keep_their_own_queues() {
    let workload = load("user,submit,duration,cpu\n李,0,1,1\n王,0,1,1\nJosé,0,1,1\n").unwrap();
    assert_eq!(job_queues(&workload), ["root._674e", "root._738b", "root.jos_e9"]);
}

#[test]
fn an_accent_may_be_written_apart_from_its_letter() {
    let workload = load("user,submit,duration,cpu\njos\u{e9},0,1,1\njose\u{301},0,1,1\n").unwrap();
    assert_eq!(job_queues(&workload), ["root.jos_e9", "root.jos_e9"]);
}

#[test]
fn ordinary_variations_change_nothing() {
    for (clean, separator) in [(SACCT, "|"), (PODS, ","), (PHILLY, ","), (PLAIN, ",")] {
        let rows = |edit: &dyn Fn(Vec<&str>) -> String| -> String {
            clean.lines().map(|line| edit(line.split(separator).collect()) + "\n").collect()
        };
        let (header, body) = clean.split_once('\n').unwrap();
        for variant in [
            rows(&|fields| fields.into_iter().rev().collect::<Vec<_>>().join(separator)),
            rows(&|fields| fields.join(";")),
            rows(&|fields| fields.join("\t")),
            rows(&|fields| fields.join(separator) + separator),
            rows(&|fields| format!("\"{}\"", fields.join("\",\""))),
            rows(&|fields| format!("\"{}\"", fields.join("\"|\""))),
            format!("\u{feff}{}", clean.replace('\n', "\r\n")),
            format!(
                "Jobs, March 2024\n\n{}\n{}\n\n{body}\n",
                header.to_uppercase(),
                separator.repeat(4)
            ),
        ] {
            assert_same(&variant, clean);
        }
    }
    for date in [
        "2017-10-09T07:01:00Z",
        "2017-10-09T09:01:00+02:00",
        "2017/10/09 07:01",
        "09.10.2017 07:01:00",
        "9 Oct 2017 7:01 AM",
        "1507532460",
    ] {
        assert_same(&PHILLY.replace("2017-10-09 07:01:00", date), PHILLY);
    }
    assert_same(&PHILLY.replace(',', ";").replace('.', ","), PHILLY);
}

#[test]
fn what_cannot_be_read_is_named_with_its_line() {
    for (clean, good, bad, line, cause) in [
        (PHILLY, "2017-10-09 07:00", "10/09/2017 07:00", 3, "order of day, month and year"),
        (PHILLY, "2017-10-09 07:00:00", "43017.29", 3, "nor a Unix time"),
        (PHILLY, "66.0", "\"1,066\"", 2, "duration: `1,066` is ambiguous"),
        (PHILLY, "aa11", "\"aa11", 2, "not closed"),
        (PHILLY, ",60.0,bb22", "", 3, "the row has 3 fields"),
        (&PHILLY.replace(',', ";"), "66.0", "1.066", 2, "duration: `1.066` is ambiguous"),
        (PODS, "1500", "2.000", 2, "cpu_milli: `2.000`"),
        (PODS, "num_gpu", "gpus", 1, "`num_gpu` is missing"),
        (PLAIN, "00:01:30", "1:30", 3, "hours or minutes"),
        (PLAIN, "b,0", "b,2024-03-01", 3, "differs from the first row"),
        (PLAIN, "priority", "cpu", 2, "two columns are named `cpu`"),
        (SACCT, "Submit", "Eligible", 1, "`Submit` is missing"),
        (SACCT, "|10:00|", "|soon|", 4, "Elapsed: `soon`"),
        (SACCT, "|", "   ", 1, "--parsable2"),
    ] {
        for line_end in ["\n", "\r\n"] {
            let error = load(clean.replace(good, bad).replace('\n', line_end)).expect_err(bad);
            assert!(error.cause.contains(cause) && error.line == Some(line), "{error}");
        }
    }
}

#[test]
fn a_row_of_totals_is_neither_a_node_nor_a_job() {
    let nodes = "sn,cpu_milli,memory_mib,gpu,model\na,8000,1024,2,T4\nb,4000,1024,0,\n";
    assert_eq!(on_cluster(PODS, &format!("{nodes}Total,12000,2048,2,\n")).nodes.len(), 2);
    for table in [
        format!("{PODS}Total,5500,5120,3,1250,,,,60,210,60\n"),
        format!("{PHILLY}Total,126,17,1116,\n"),
        "submit,duration,cpu\n0,1,1\n5,2,1\nGrand Total,3,2\n".to_owned(),
    ] {
        let workload = load(table).unwrap();
        assert_eq!((workload.jobs.len(), workload.skipped["row of totals"]), (2, 1));
    }
    assert_eq!(load(PODS.replace("\na,", "\ntotal,")).unwrap().jobs.len(), 2);
}

#[test]
fn a_node_of_unknown_size_is_refused() {
    for (sizes, column) in [("n/a,1024", "cpu_milli"), ("8000,", "memory_mib")] {
        let files = Files::new();
        let nodes = format!("sn,cpu_milli,memory_mib,gpu,model\na,{sizes},2,T4\n");
        let options =
            Options { cluster: Some(files.write("cluster", nodes)), ..Options::default() };
        let error = load_with(PODS, &options).unwrap_err();
        assert!(error.line == Some(2) && error.cause.starts_with(column), "{error}");
    }
}

#[test]
fn an_unknown_amount_counts_as_nothing_with_a_warning() {
    let (clean, unknown) = (load(PLAIN).unwrap(), load(PLAIN.replace(",2,,", ",2,NaN,")).unwrap());
    assert_eq!(shapes(&unknown), shapes(&clean));
    assert_eq!(unknown.warnings.len(), clean.warnings.len() + 1);
    assert!(unknown.warnings.last().unwrap().contains("memory: `NaN` in row 2 counts as 0"));
}
