//! The jobs of a scenario.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use apportion_config::queues::DEFAULT_QUEUE;
use apportion_config::wording::quoted;
use apportion_config::yaml::{Fields, Node};
use apportion_config::{InputError, duration, quantity};
use apportion_constraints::Class;
use apportion_core::{Labels, MAX_AMOUNT, Request, TaskSpec};

use super::offers::Offers;
use super::queues::JobQueues;
use super::series::{Drawn, Series};
use super::sets::{self, DeclaredSet};
use super::{Context, classes, constraints};
use crate::read::limits::Totals;
use crate::workload::{self, Checkpoints, Job, JobKind, Origin, TaskSet};
use apportion_config::settings;

/// To constraints, of a job that names none.
const DEFAULT_NAMESPACE: &str = "default";

const KEYS: [&str; 29] = [
    "name",
    "queue",
    "submit",
    "tasks",
    "resources",
    "sets",
    "duration",
    "count",
    "every",
    "rate",
    "for",
    "size",
    "estimate",
    "priority",
    "user",
    "groups",
    "namespace",
    "application",
    "labels",
    "selector",
    "topology",
    "threads",
    "gang",
    "replicas",
    "preemptible",
    "grace",
    "checkpoint",
    "resume",
    "image",
];

/// One item of the list, which may stand for many jobs.
struct Entry<'a> {
    item: Node<'a>,
    /// What they share. Its `gang` is the most that any of them needs, and it has no request yet.
    template: Job,
    sets: Vec<DeclaredSet<'a>>,
    series: Series,
}

/// Sorted by submission, and with the classes of their tasks.
pub(super) fn read(
    list: Node<'_>,
    nodes: &[workload::Node],
    queues: &mut JobQueues<'_>,
    context: &mut Context,
) -> Result<(Vec<Job>, Vec<Arc<Class>>), InputError> {
    let mut reader =
        JobReader { queues, context, totals: Totals::default(), labels: HashSet::new() };
    // All limits are checked before any count is expanded.
    let mut all: Vec<_> = list.list()?.map(|item| reader.entry(item)).collect::<Result<_, _>>()?;
    let sets = all.iter_mut().flat_map(|Entry { template, sets, .. }| {
        let namespace = template.origin.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
        sets.iter_mut().map(move |set| (namespace, set))
    });
    let classes = classes::assign(sets.collect(), nodes.len())?;

    let (mut jobs, mut lines, mut offers) = (Vec::new(), HashMap::new(), Offers::of(nodes));
    let mut requests = HashSet::new();
    for Entry { item, mut template, sets, series } in all {
        sets.iter().for_each(|set| offers.check(set, &mut context.warnings));
        set_requests(&mut template, &sets, 1, &mut requests);
        for (index, drawn) in series.jobs().enumerate() {
            let mut job = template.clone();
            if series.is_numbered() {
                job.name = format!("{}-{index}", job.name).into();
            }
            check_amounts(&sets, &drawn)?;
            if drawn.size > 1 {
                set_requests(&mut job, &sets, drawn.size, &mut requests);
            }
            (job.submitted, job.duration) = (drawn.submitted, drawn.duration);
            let terms = (drawn.user, drawn.tasks, drawn.estimate);
            if (job.user.as_ref(), job.tasks, job.task.estimate) != terms {
                let kind = &mut *job;
                (kind.user, kind.task.estimate) = (drawn.user.cloned(), drawn.estimate);
                (kind.tasks, kind.gang) = (drawn.tasks, kind.gang.min(drawn.tasks));
            }
            queues.place(&mut job).map_err(|cause| item.error(cause))?;
            if let Some(line) = lines.insert(Arc::clone(&job.name), item.line()) {
                let name = quoted(&job.name);
                return Err(
                    item.error(format!("duplicate job {name}; the first is on line {line}"))
                );
            }
            // The next one of a series is most often of the same kind.
            if drawn.size <= 1 && job.gang == template.gang && job.no_queue.is_none() {
                template.kind = Arc::clone(&job.kind);
            }
            jobs.push(job);
        }
    }
    jobs.sort_by_key(|job| job.submitted);
    Ok((jobs, classes))
}

struct JobReader<'a, 'b> {
    queues: &'a mut JobQueues<'b>,
    context: &'a mut Context,
    totals: Totals,
    labels: HashSet<Arc<Labels>>,
}

impl JobReader<'_, '_> {
    fn entry<'a>(&mut self, item: Node<'a>) -> Result<Entry<'a>, InputError> {
        let fields = item.fields(&[&KEYS[..], &constraints::KEYS].concat())?;
        let sets = sets::read(fields, self.context)?;
        let in_sets = sets.iter().map(|set| set.tasks).sum();
        let series = Series::read(fields, in_sets, self.context.seed, &mut self.context.warnings)?;
        self.context.is_random |= series.is_random();
        let template = self.template(fields, series.most_tasks())?;
        series.add_to(&mut self.totals).map_err(|cause| item.error(cause))?;
        Ok(Entry { item, template, sets, series })
    }

    fn template(&mut self, fields: Fields<'_>, tasks: u32) -> Result<Job, InputError> {
        let origin = Origin {
            queue: fields.read("queue", Node::text)?.map(|it| it.to_ascii_lowercase().into()),
            namespace: fields.read("namespace", Node::name)?.map(Arc::from),
        };
        let groups = fields.get("groups").map_or_else(Vec::new, Node::one_or_more);
        let groups = groups.into_iter().map(|group| group.name().map(str::to_owned));
        let queue = match fields.get("queue") {
            _ if self.queues.has_rules() || origin.goes_by_namespace() => Arc::default(),
            Some(queue) => queue.parse(|path| self.queues.resolve(path))?,
            None => {
                self.queues.resolve(DEFAULT_QUEUE).map_err(|cause| fields.node().error(cause))?
            }
        };
        let name = fields.require("name")?.name()?.into();
        let groups = groups.collect::<Result<_, _>>()?;
        let application = fields.read("application", Node::name)?.map(Arc::from);
        let labels = shared(&mut self.labels, fields.strings("labels")?);
        let gang = fields.read("gang", |gang| read_gang(gang, tasks))?.unwrap_or(0);
        let task = TaskSpec {
            priority: fields.read("priority", |it| it.integer(i32::MIN..=i32::MAX))?.unwrap_or(0),
            preemptible: fields.read("preemptible", Node::boolean)?.unwrap_or(true),
            grace: fields.parse("grace", duration::parse)?.unwrap_or(0),
            ..TaskSpec::new(Arc::default())
        };
        let checkpoints = Checkpoints {
            every: fields.parse("checkpoint", settings::duration_or_off)?,
            resume: fields.parse("resume", duration::parse)?,
        };
        let checkpoints = (checkpoints != Checkpoints::default()).then(|| Arc::new(checkpoints));
        let kind = JobKind {
            groups,
            application,
            gang,
            origin,
            checkpoints,
            ..JobKind::new(task, tasks, labels)
        };
        Ok(Job { name, queue, submitted: 0, duration: 0, kind: Arc::new(kind) })
    }
}

fn set_requests(
    job: &mut Job,
    sets: &[DeclaredSet<'_>],
    size: i64,
    known: &mut HashSet<Arc<Request>>,
) {
    let mut sized = |set: &DeclaredSet<'_>| {
        let mut request = set.request.clone();
        request.resources.values_mut().for_each(|amount| *amount *= size);
        shared(known, request)
    };
    job.task.request = sized(&sets[0]);
    if sets.len() > 1 {
        let set = |set| Some(TaskSet { request: sized(set), tasks: set.tasks? });
        job.sets = sets.iter().map(set).collect();
    }
}

fn check_amounts(sets: &[DeclaredSet<'_>], drawn: &Drawn<'_>) -> Result<(), InputError> {
    let mut totals = BTreeMap::<&str, i128>::new();
    for set in sets {
        let tasks = i128::from(set.tasks.unwrap_or(drawn.tasks)) * i128::from(drawn.size);
        for (name, &amount) in &set.request.resources {
            let total = totals.entry(name).or_default();
            *total += i128::from(amount) * tasks;
            if *total > MAX_AMOUNT.into() {
                let limit = quantity::format_limit(name, MAX_AMOUNT);
                let cause =
                    format!("the job's {name} is over the limit of {limit} for all its tasks");
                return Err(set.item.get("resources").unwrap_or(set.item).error(cause));
            }
        }
    }
    Ok(())
}

fn shared<T: Eq + Hash>(known: &mut HashSet<Arc<T>>, value: T) -> Arc<T> {
    known.get(&value).cloned().unwrap_or_else(|| {
        let value = Arc::new(value);
        known.insert(Arc::clone(&value));
        value
    })
}

fn read_gang(gang: Node<'_>, tasks: u32) -> Result<u32, InputError> {
    match gang.boolean() {
        Ok(is_gang) => Ok(if is_gang { tasks } else { 0 }),
        Err(_) => gang.integer(1..=tasks).map_err(|_| {
            gang.error(format!("expected true, false or a number from 1 to the {tasks} `tasks`"))
        }),
    }
}
