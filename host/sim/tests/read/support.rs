//! Samples mark the line that an error must name with a trailing `# here`.

use std::fs;
use std::path::PathBuf;

use apportion_config::InputError;
use apportion_config::queues::walk;
use apportion_core::{QueueSpec, Request};
use apportion_sim::read::{self, Options};
use apportion_sim::workload::{Job, Workload};
use tempfile::TempDir;

pub const GIB: i64 = 1 << 30;
pub const ONE_NODE: &str = "nodes: [{name: n, resources: {cpu: 4}}]\n";

/// A folder of input files.
pub struct Files(TempDir);

impl Files {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn folder(&self) -> PathBuf {
        self.0.path().to_owned()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }
}

/// The file's name gives no hint of its format.
pub fn load_with(content: impl AsRef<[u8]>, options: &Options) -> Result<Workload, InputError> {
    read::workload(&Files::new().write("workload", content), options)
}

pub fn load(content: impl AsRef<[u8]>) -> Result<Workload, InputError> {
    load_with(content, &Options::default())
}

/// An entry of `jobs`, with these keys and a task of one core and one second.
pub fn job(keys: &str) -> String {
    format!("- {{resources: {{cpu: 1}}, duration: 1, {keys}}}")
}

pub fn paths(root: &QueueSpec) -> Vec<String> {
    walk(root).into_iter().map(|(path, _)| path).collect()
}

pub fn job_names(workload: &Workload) -> Vec<&str> {
    workload.jobs.iter().map(|job| &*job.name).collect()
}

pub fn job_queues(workload: &Workload) -> Vec<&str> {
    workload.jobs.iter().map(|job| &*job.queue).collect()
}

#[track_caller]
pub fn assert_refused(text: &str, cause: &str) {
    let error = load(text).expect_err(text);
    let marked = text.lines().position(|line| line.ends_with("# here")).expect("a marked line");
    assert!(error.cause.contains(cause), "{error}");
    assert_eq!(error.line, Some(marked + 1), "{error}");
}

/// How many tasks have each shape, and the cpu, memory and gpu of that.
pub fn sets(job: &Job) -> Vec<(u32, [i64; 3])> {
    let amounts = |request: &Request| {
        ["vcore", "memory", "gpu"].map(|name| request.resources.get(name).copied().unwrap_or(0))
    };
    job.requests().map(|(request, tasks)| (tasks, amounts(request))).collect()
}

/// Submit time and duration in seconds, tasks, and the first task's cpu, memory and gpu.
pub fn shapes(workload: &Workload) -> Vec<(i64, i64, u32, [i64; 3])> {
    let shape = |job: &Job| (job.submitted / 1000, job.duration / 1000, job.tasks, sets(job)[0].1);
    workload.jobs.iter().map(shape).collect()
}

/// Each job's, as `a=1 b=2`.
pub fn labels(workload: &Workload) -> Vec<String> {
    let of = |job: &Job| {
        Vec::from_iter(job.labels().iter().map(|(key, value)| format!("{key}={value}"))).join(" ")
    };
    workload.jobs.iter().map(of).collect()
}

pub fn skipped(workload: &Workload) -> Vec<(&str, u64)> {
    workload.skipped.iter().map(|(reason, count)| (*reason, *count)).collect()
}

pub fn on_cluster(trace: &str, nodes: &str) -> Workload {
    let files = Files::new();
    let cluster = Some(files.write("cluster", nodes));
    load_with(trace, &Options { cluster, ..Options::default() }).unwrap()
}

#[track_caller]
pub fn assert_same(variant: &str, clean: &str) {
    let (one, other) = (load(variant).expect(variant), load(clean).unwrap());
    assert_eq!(shapes(&one), shapes(&other), "{variant}");
    assert_eq!(job_queues(&one), job_queues(&other), "{variant}");
    assert_eq!((one.start, skipped(&one)), (other.start, skipped(&other)), "{variant}");
}
