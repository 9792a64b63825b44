//! From the rows of a trace, in whatever format, to a workload.

mod kinds;
mod owners;
mod queues;
mod runs;
mod unapplied;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use apportion_config::limits::YEAR;
use apportion_config::{InputError, Warning};
use apportion_core::{Backfill, Millis, QueueSpec, Request, Selector, Settings, TaskSpec};

use self::kinds::Kinds;
pub(super) use self::owners::Naming;
use self::owners::Owners;
pub(crate) use self::queues::{TraceQueues, last_part};
pub(super) use self::runs::Run;
use self::runs::Runs;
pub(super) use self::unapplied::unapplied;
use super::labels::Labeller;
use super::limits::{Totals, check_trace_tasks};
use super::machine::{Demand, MODEL_LABEL, Machine, WHOLE};
use crate::DisplayNames;
use crate::workload::{Job, JobKind, TaskSet, Workload};

pub(super) const NEVER_STARTED: &str = "never started";
pub(super) const TOTALS: &str = "row of totals";
pub(super) const NO_RUN_TIME: &str = "run time unknown";
pub(super) const NO_SUBMIT_TIME: &str = "submit time unknown";
const TOO_WIDE: &str = "wider than the cluster";

/// A trace whose first job comes later than this gives Unix times.
const LONGEST_LEAD: Millis = 3 * YEAR;

/// A job as a trace records it. Its numbers may be zero or negative, and then it is skipped.
#[derive(Default)]
pub(super) struct Row<'a> {
    pub name: &'a str,
    pub submitted: Millis,
    pub run_time: Millis,
    pub estimate: Option<Millis>,
    pub demand: Demand,
    pub shape: Shape,
    /// Its tasks never share a GPU, even where that would divide them evenly.
    pub keeps_gpus_whole: bool,
    /// The GPU models that will do, apart by `|`.
    pub models: Option<&'a str>,
    pub priority: i32,
    pub user: Option<&'a str>,
    pub group: Option<&'a str>,
    /// The value of the column that names queues, if there is one.
    pub queue: Option<&'a str>,
    /// The names of the queues between that and the root, outermost first; empty if unknown.
    pub parents: Vec<&'a str>,
    /// A value for each of the trace's keys. An empty one is no label.
    pub labels: &'a [&'a str],
    /// Where a job may have several rows.
    pub run: Option<Run>,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// The demand is that of each task.
    Tasks { count: i64, is_gang: bool },
    /// The demand is that of the whole job, in whole processors or else GPUs.
    Spread { nodes: i64 },
}

impl Default for Shape {
    fn default() -> Self {
        Self::Tasks { count: 1, is_gang: false }
    }
}

/// Gathers rows. Jobs share all that they can, so most rows cost one allocation: the name.
pub(super) struct Trace<'a> {
    file: &'a Path,
    /// `None` if the rows tell.
    start: Option<Millis>,
    /// `None` if it is to be sized by the rows.
    machine: Option<Machine>,
    queues: TraceQueues,
    owners: Owners,
    /// One for each job, whose queue is not known before the last row.
    owner_numbers: Vec<u32>,
    runs: Runs,
    users: HashSet<Arc<str>>,
    requests: HashMap<(Demand, Option<String>), Arc<Request>>,
    labeller: Labeller,
    kinds: Kinds,
    totals: Totals,
    jobs: Vec<Job>,
    skipped: BTreeMap<&'static str, u64>,
    /// What rows ask for that the machine knows nothing of.
    ignored: Vec<&'static str>,
}

impl<'a> Trace<'a> {
    pub fn new(
        file: &'a Path,
        start: Option<Millis>,
        machine: Option<Machine>,
        queues: Option<&QueueSpec>,
        naming: Naming,
    ) -> Self {
        Self {
            file,
            start,
            machine,
            queues: TraceQueues::new(
                queues.cloned().unwrap_or_else(|| QueueSpec::root(Vec::new())),
            ),
            owners: Owners::new(naming),
            owner_numbers: Vec::new(),
            runs: Runs::default(),
            users: HashSet::new(),
            requests: HashMap::new(),
            labeller: Labeller::default(),
            kinds: Kinds::default(),
            totals: Totals::default(),
            jobs: Vec::new(),
            skipped: BTreeMap::new(),
            ignored: Vec::new(),
        }
    }

    pub fn with_labels(self, keys: Vec<String>) -> Self {
        Self { labeller: Labeller::new(keys), ..self }
    }

    /// Never fails, but can stand wherever [`Self::add`] does.
    pub fn skip(&mut self, reason: &'static str) -> Result<(), String> {
        *self.skipped.entry(reason).or_default() += 1;
        Ok(())
    }

    pub fn add(&mut self, mut row: Row<'_>) -> Result<(), String> {
        if row.run_time <= 0 {
            return self.skip("run time not positive");
        }
        self.ignore_absent_processors(&mut row);
        let (tasks, is_gang, demand) = match self.tasks_of(&row) {
            Ok(tasks) => tasks,
            Err(reason) => {
                if let Some(run) = row.run.filter(|_| reason == TOO_WIDE) {
                    self.runs.note_too_wide(run);
                }
                return self.skip(reason);
            }
        };
        if row.submitted < 0 {
            return self.skip("negative submit time");
        }
        let next = self.jobs.len();
        let position = row.run.take().map_or(next, |run| self.runs.position(run, next));
        if let Some(earlier) = self.jobs.get(position) {
            // An export that was made while the job ran has only its time until then.
            let is_longer = row.run_time > earlier.duration;
            self.skip("repeats an earlier job")?;
            if !is_longer {
                return Ok(());
            }
        }
        check_trace_tasks(tasks as u64)?;
        self.totals.add_run_time(tasks as u64, row.run_time)?;
        let tasks = tasks as u32;
        let sets = self.uneven_sets(&row, tasks, demand);
        let request = sets
            .as_ref()
            .map_or_else(|| self.request(demand, row.models), |it| it[0].request.clone());
        let user = row.user.map(|user| match self.users.get(user) {
            Some(known) => Arc::clone(known),
            None => {
                let user = Arc::from(user);
                self.users.insert(Arc::clone(&user));
                user
            }
        });
        let owner = self.owners.number(&row.parents, row.queue.unwrap_or(""))?;
        let (labels, packed_labels) = self.labeller.labels(row.labels);
        let kind = JobKind {
            user,
            groups: Vec::from_iter(row.group.map(str::to_owned)),
            gang: if is_gang && tasks > 1 { tasks } else { 0 },
            sets,
            packed_labels,
            ..JobKind::new(
                TaskSpec {
                    estimate: row.estimate,
                    priority: row.priority,
                    ..TaskSpec::new(request)
                },
                tasks,
                labels,
            )
        };
        let job = Job {
            name: row.name.into(),
            queue: Arc::default(),
            submitted: row.submitted,
            duration: row.run_time,
            kind: self.kinds.share(kind),
        };
        if position < next {
            (self.jobs[position], self.owner_numbers[position]) = (job, owner);
        } else {
            self.jobs.push(job);
            self.owner_numbers.push(owner);
        }
        Ok(())
    }

    /// A cluster for a GPU trace is often given in GPUs alone.
    fn ignore_absent_processors(&mut self, row: &mut Row<'_>) {
        let is_absent = self.machine.as_ref().is_some_and(|it| it.processors.total == 0);
        let Demand { cpu, gpu, .. } = row.demand;
        if is_absent && cpu > 0 && gpu > 0 && matches!(row.shape, Shape::Spread { .. }) {
            self.ignore("no node has `cpu`, so what jobs with GPUs ask for of it is ignored");
            row.demand.cpu = 0;
        }
    }

    fn ignore(&mut self, what: &'static str) {
        if !self.ignored.contains(&what) {
            self.ignored.push(what);
        }
    }

    /// How many, whether they are a gang, and what each needs; or the reason to skip the row.
    fn tasks_of(&self, row: &Row<'_>) -> Result<(i64, bool, Demand), &'static str> {
        let demand = row.demand;
        let nodes = match row.shape {
            Shape::Tasks { .. } if demand == Demand::default() => return Err("asks for nothing"),
            Shape::Tasks { count, is_gang } => return Ok((count, is_gang, demand)),
            Shape::Spread { nodes } => nodes,
        };
        let in_gpus = demand.cpu <= 0;
        let width = if in_gpus { demand.gpu } else { demand.cpu } / WHOLE;
        if width <= 0 {
            return Err("width not positive");
        }
        let Some(machine) = &self.machine else { return Ok((1, false, demand)) };
        let room = if in_gpus { machine.gpus } else { machine.processors };
        if width > room.total {
            return Err(TOO_WIDE);
        }
        let (nodes, gpus) = (nodes.min(machine.nodes.len() as i64), demand.gpu / WHOLE);
        let tasks = if width > room.widest.saturating_mul(nodes) {
            machine.parts_of(demand, width)
        } else if gpus > machine.gpus.widest.saturating_mul(nodes) && gpus <= machine.gpus.total {
            gpus
        } else {
            nodes
        };
        Ok((tasks, true, demand.divided(tasks)))
    }

    /// Where equal parts of a job's GPUs would take more devices than it had, some of its tasks get
    /// one more whole device than the others.
    fn uneven_sets(&mut self, row: &Row<'_>, tasks: u32, each: Demand) -> Option<Arc<[TaskSet]>> {
        let parts = i64::from(tasks);
        // Tasks that its own nodes could not hold would each take a part of another device.
        let is_split = matches!(row.shape, Shape::Spread { nodes } if parts > nodes);
        let is_even = if row.keeps_gpus_whole || is_split {
            row.demand.gpu % (parts * WHOLE) == 0
        } else {
            row.demand.shares_gpus_among(parts)
        };
        if each == row.demand || is_even {
            return None;
        }
        let devices = row.demand.gpu / WHOLE;
        let (fewer, with_more) = (devices / parts, (devices % parts) as u32);
        let sizes = [(fewer + 1, with_more), (fewer, tasks - with_more)].into_iter();
        let set = |(gpus, tasks): (i64, u32)| TaskSet {
            request: self.request(Demand { gpu: gpus * WHOLE, ..each }, row.models),
            tasks,
        };
        Some(sizes.filter(|&(_, tasks)| tasks > 0).map(set).collect())
    }

    fn request(&mut self, mut demand: Demand, mut models: Option<&str>) -> Arc<Request> {
        match &self.machine {
            None if models.take().is_some() => {
                self.ignore("the pool has no GPU models, so those that jobs ask for are ignored");
            }
            Some(machine) if !machine.has_memory && demand.memory > 0 => {
                self.ignore("no node has `memory`, so what jobs ask for of it is ignored");
                demand.memory = 0;
            }
            _ => {}
        }
        let request =
            self.requests.entry((demand, models.map(str::to_owned))).or_insert_with(|| {
                let values = |list: &str| list.split('|').map(|it| it.trim().to_owned()).collect();
                let selector =
                    Selector::from_iter(models.map(|list| (MODEL_LABEL.to_owned(), values(list))));
                Arc::new(Request { resources: demand.quantities(), selector, ..Request::default() })
            });
        Arc::clone(request)
    }

    fn give_queues(&mut self, warnings: &mut Vec<String>) -> Result<DisplayNames, String> {
        let names = self.owners.queue_names(&self.queues, warnings);
        let leaves = names.iter().map(|names| self.queues.leaf_under(names));
        let leaves: Vec<_> = leaves.collect::<Result<_, _>>()?;
        for (job, &owner) in self.jobs.iter_mut().zip(&self.owner_numbers) {
            job.queue = Arc::clone(&leaves[owner as usize].0);
        }
        let owned = leaves.iter().zip(self.owners.all()).map(|((leaf, used), values)| {
            let values = values[used.clone()].iter().rev();
            (&**leaf, values.map(|it| Some(it.as_str()).filter(|it| !it.is_empty())).collect())
        });
        Ok(DisplayNames::new(owned))
    }

    pub fn finish(mut self) -> Result<Workload, InputError> {
        let mut warnings = Vec::new();
        let in_file = |cause| InputError::in_file(self.file, cause);
        let display_names = self.give_queues(&mut warnings).map_err(in_file)?;
        if let lost @ 1.. = self.runs.settle(&mut self.jobs).map_err(in_file)? {
            *self.skipped.entry(TOO_WIDE).or_default() += lost;
        }
        // Most traces are in order, and a stable sort would allocate for nothing.
        if !self.jobs.is_sorted_by_key(|job| job.submitted) {
            self.jobs.sort_by_key(|job| job.submitted);
        }
        let start = self.start.unwrap_or_else(|| {
            let first = self.jobs.first().map(|job| job.submitted);
            let start = first.filter(|&first| first > LONGEST_LEAD).unwrap_or(0);
            self.jobs.iter_mut().for_each(|job| job.submitted -= start);
            start
        });
        self.jobs.shrink_to_fit();
        let mut machine = match self.machine {
            Some(machine) => machine,
            None => Machine::for_peak_demand(self.file, &self.jobs)?,
        };
        warnings.extend(self.ignored.iter().map(|&it| it.to_owned()));
        machine.warnings.extend(warnings.into_iter().map(|it| Warning::in_file(self.file, it)));
        let has_estimates = self.jobs.iter().any(|job| job.task.estimate.is_some());
        let backfill = if has_estimates { Backfill::Easy } else { Backfill::Greedy };
        Ok(Workload {
            classes: Vec::new(),
            domain_label: None,
            seed: None,
            cut: None,
            replay: None,
            start,
            nodes: machine.nodes,
            queues: self.queues.leaves.into_root(),
            finds_queues_by_name: true,
            trusted_keys: Vec::new(),
            display_names: Arc::new(display_names),
            settings: Settings { backfill, ..Settings::default() },
            policies: BTreeMap::new(),
            jobs: self.jobs,
            events: Vec::new(),
            skipped: self.skipped,
            warnings: machine.warnings.iter().map(Warning::to_string).collect(),
        })
    }
}
