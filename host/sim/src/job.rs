//! A job of a workload.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use apportion_config::queues::{DEFAULT_QUEUE, full_path};
use apportion_core::{JobSpec, Labels, Millis, Request, TaskSpec};

use crate::read::PackedLabels;
use crate::replay::{RecordedJob, RecordedTask};

/// It reads as its kind. Writing to that gives it a kind of its own.
#[derive(Clone, Debug)]
pub struct Job {
    pub name: Arc<str>,
    pub queue: Arc<str>,
    pub submitted: Millis,
    /// How long a task runs when it receives all the vcores that it asks for.
    pub duration: Millis,
    pub kind: Arc<JobKind>,
}

// A trace may have ten million.
const _: () = assert!(size_of::<Job>() <= 56);

/// What many jobs of a workload have in common.
#[derive(Clone, Debug)]
pub struct JobKind {
    pub user: Option<Arc<str>>,
    pub groups: Vec<String>,
    pub application: Option<Arc<str>>,
    pub lineage: Option<Arc<str>>,
    pub gang: u32,
    /// Its request is that of the first set, if there are several. See [`Job::requests`].
    pub task: TaskSpec,
    /// At least 1.
    pub tasks: u32,
    /// For a job of several shapes: all its tasks, in order.
    pub sets: Option<Arc<[TaskSet]>>,
    /// Where it departs from the settings.
    pub checkpoints: Option<Arc<Checkpoints>>,
    pub origin: Origin,
    /// Why the placement rules or ACLs give it no queue. It is then listed under [`NO_QUEUE`].
    pub no_queue: Option<Arc<str>>,
    /// In a recording each task has its own terms, and `duration` is their mean.
    pub recorded: Option<Arc<RecordedJob>>,
    pub(crate) labels: Arc<Labels>,
    /// Stands for `labels` in a trace that has too many sets of them. See [`Job::labels`].
    pub packed_labels: Option<Arc<PackedLabels>>,
}

impl JobKind {
    pub(crate) fn new(task: TaskSpec, tasks: u32, labels: Arc<Labels>) -> Self {
        Self {
            user: None,
            groups: Vec::new(),
            application: None,
            lineage: None,
            gang: 0,
            task,
            tasks,
            sets: None,
            checkpoints: None,
            origin: Origin::default(),
            no_queue: None,
            recorded: None,
            labels,
            packed_labels: None,
        }
    }
}

impl Deref for Job {
    type Target = JobKind;

    fn deref(&self) -> &JobKind {
        &self.kind
    }
}

impl DerefMut for Job {
    fn deref_mut(&mut self) -> &mut JobKind {
        Arc::make_mut(&mut self.kind)
    }
}

/// See [`Settings::checkpoint`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checkpoints {
    pub every: Option<Millis>,
    pub resume: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskSet {
    pub request: Arc<Request>,
    pub tasks: u32,
}

impl Job {
    /// As the scheduler is told of it, but with its time counted from the workload's start.
    pub fn spec(&self) -> JobSpec {
        JobSpec {
            name: Arc::clone(&self.name),
            queue: Arc::clone(&self.queue),
            user: self.user.clone(),
            groups: self.groups.clone(),
            application: self.application.clone(),
            labels: self.labels(),
            submitted: self.submitted,
            gang: self.gang,
            lineage: self.lineage.clone(),
        }
    }

    /// What policies can read of it.
    pub fn labels(&self) -> Arc<Labels> {
        let packed = self.packed_labels.as_ref();
        packed.map_or_else(|| Arc::clone(&self.labels), |it| Arc::new(it.unpack()))
    }

    /// Each with how many tasks make it, in their order.
    pub fn requests(&self) -> impl Iterator<Item = (&Arc<Request>, u32)> {
        let sets = self.sets.iter().flat_map(|sets| sets.iter());
        let only = self.sets.is_none().then_some((&self.task.request, self.tasks));
        only.into_iter().chain(sets.map(|set| (&set.request, set.tasks)))
    }

    /// By the task's number in the job.
    pub fn request_of(&self, task: u32) -> &Request {
        self.shared_request_of(task)
    }

    pub(crate) fn shared_request_of(&self, mut task: u32) -> &Arc<Request> {
        for set in self.sets.as_deref().unwrap_or_default() {
            let Some(later) = task.checked_sub(set.tasks) else { return &set.request };
            task = later;
        }
        &self.task.request
    }

    pub(crate) fn recorded_task(&self, task: u32) -> Option<&RecordedTask> {
        self.recorded.as_ref()?.tasks.get(task as usize)
    }

    /// How much of the resource all its tasks ask for together.
    pub(crate) fn asks_for(&self, resource: &str) -> f64 {
        let of_set = |(request, tasks): (&Arc<Request>, u32)| {
            request.resources.get(resource).map_or(0.0, |&amount| amount as f64 * f64::from(tasks))
        };
        self.requests().map(of_set).sum()
    }

    /// Its leaf under the workload's own queues, or why it has none.
    pub(crate) fn leaf(&self) -> Result<Arc<str>, Arc<str>> {
        self.no_queue.clone().map_or_else(|| Ok(self.queue.clone()), Err)
    }
}

pub(crate) const NO_QUEUE: &str = "none";

/// What a scenario's job tells placement rules, beside its user and groups.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// As the file spells it, in lower case.
    pub queue: Option<Arc<str>>,
    pub namespace: Option<Arc<str>>,
}

impl Origin {
    /// Where there are no rules.
    pub(crate) fn goes_by_namespace(&self) -> bool {
        self.queue.is_none() && self.namespace.is_some()
    }

    pub(crate) fn named_leaf(&self) -> Result<String, String> {
        full_path(self.queue.as_deref().unwrap_or(DEFAULT_QUEUE))
    }
}
