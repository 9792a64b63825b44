//! The facts. Anyone may read them, and only a [`Transaction`] writes them.
//!
//! The public modules here have the lasting changes, as functions of a transaction. Whatever they
//! write is marked in [`Changes`], from which each index catches up by itself.

mod accounts;
mod allocations;
mod asks;
pub mod books;
mod budgets;
mod changes;
mod classes;
pub mod cluster;
pub mod configuration;
mod constraints;
pub mod estimates;
pub mod evictions;
pub mod flavors;
pub mod grants;
pub mod history;
mod jobs;
mod layers;
mod ledger;
pub mod marks;
mod meter;
mod nodes;
pub mod nominations;
mod queues;
mod quotas;
pub mod reservations;
pub mod shares;
mod tasks;
pub mod tenure;
mod transaction;
pub mod typical;
pub mod work;

use std::collections::BTreeSet;
use std::ops::Index;
use std::sync::Arc;

pub use budgets::Budget;
pub use changes::{Changes, Stamp, Topic};
pub use classes::{Classes, EquivalenceClass, Grants};
pub use constraints::{Constraints, Supposition};
pub use grants::Processors;
pub use jobs::Job;
pub use layers::Layers;
pub use ledger::{Balance, Ledger};
pub use nodes::{Node, Nodes};
pub use nominations::NominatedGang;
pub use queues::{Queue, Queues};
pub use quotas::{Hold, Quota};
pub use reservations::{Reservation, Reservations, Turn};
pub use tasks::{Phase, Task, UNFORESEEN};
pub use transaction::{Savepoint, Transaction};

use crate::model::*;

pub struct State {
    settings: Settings,
    clock: Clock,
    /// The earliest time that the history knows of.
    began: Millis,
    books: books::Books,
    resources: ResourceNames,
    nodes: Nodes,
    processors: Processors,
    layers: Layers,
    queues: Queues,
    quotas: quotas::Quotas,
    jobs: Table<JobKey, Job>,
    tasks: Table<TaskKey, Task>,
    classes: Classes,
    bands: Table<BandKey, shares::Band>,
    budgets: Table<BudgetKey, Budget>,
    /// Placed tasks, by when they are expected to end.
    timeline: BTreeSet<(Millis, TaskId)>,
    /// Those of them that are being evicted.
    leaving: BTreeSet<TaskId>,
    /// Those of them that never leave.
    residents: BTreeSet<TaskKey>,
    /// How many critical tasks there are.
    critical_tasks: u32,
    reservations: Reservations,
    /// Oldest first.
    nominations: Vec<Arc<NominatedGang>>,
    constraints: Constraints,
    typical: typical::Typical,
    run_times: estimates::RunTimes,
    changes: Changes,
}

impl State {
    /// It has no queues yet, not even the root.
    pub fn new(settings: Settings, now: Millis) -> Self {
        Self {
            clock: Clock::new(now, settings.period, settings.half_life),
            began: now,
            books: books::Books::default(),
            resources: ResourceNames::new(&settings.flavors),
            settings,
            nodes: Nodes::default(),
            processors: Processors::default(),
            layers: Layers::default(),
            queues: Queues::default(),
            quotas: quotas::Quotas::default(),
            jobs: Table::default(),
            tasks: Table::default(),
            classes: Classes::default(),
            bands: Table::default(),
            budgets: Table::default(),
            timeline: BTreeSet::new(),
            leaving: BTreeSet::new(),
            residents: BTreeSet::new(),
            critical_tasks: 0,
            reservations: Reservations::default(),
            nominations: Vec::new(),
            constraints: Constraints::default(),
            typical: typical::Typical::default(),
            run_times: estimates::RunTimes::default(),
            changes: Changes::default(),
        }
    }

    pub fn now(&self) -> Millis {
        self.clock.now.at
    }

    pub fn node(&self, id: NodeId) -> Result<&Node, Error> {
        self.nodes.get(id.key).filter(|node| node.id == id).ok_or(Error::NoSuchNode)
    }

    pub fn job(&self, id: JobId) -> Result<&Job, Error> {
        self.jobs.get(id.key).filter(|job| job.id == id).ok_or(Error::NoSuchJob)
    }

    pub fn task(&self, id: TaskId) -> Result<&Task, Error> {
        self.tasks.get(id.key).filter(|task| task.id == id).ok_or(Error::NoSuchTask)
    }

    pub fn budget(&self, id: BudgetId) -> Result<&Budget, Error> {
        self.budgets.get(id.key).filter(|budget| budget.id == id).ok_or(Error::NoSuchBudget)
    }

    pub fn members(&self) -> Vec<Member> {
        let jobs = self.jobs.values().map(|job| Member::Job(job.id.key));
        self.queues.keys().map(Member::Queue).chain(jobs).collect()
    }

    pub fn parent_of(&self, member: Member) -> Option<QueueKey> {
        match member {
            Member::Queue(queue) => self[queue].parent,
            Member::Job(job) => Some(self[job].queue),
        }
    }

    pub fn name_of(&self, member: Member) -> &Arc<str> {
        match member {
            Member::Queue(queue) => &self[queue].path,
            Member::Job(job) => &self[job].subject.name,
        }
    }

    pub fn ledger(&self, member: Member) -> &Ledger {
        match member {
            Member::Queue(queue) => &self[queue].ledger,
            Member::Job(job) => &self[job].ledger,
        }
    }

    /// The placed tasks of the queue's own jobs.
    pub fn tasks_in(&self, queue: QueueKey) -> impl Iterator<Item = TaskKey> {
        let jobs = self[queue].active.iter().filter_map(|member| match *member {
            Member::Job(job) => Some(&self[job]),
            Member::Queue(_) => None,
        });
        jobs.flat_map(|job| job.placed.iter().copied())
    }

    /// `None` for one that is gone.
    pub fn quota(&self, key: QuotaKey) -> Option<&Quota> {
        self.quotas.table.get(key)
    }

    /// The quotas of its queues, nearest first.
    pub fn maximums_of(&self, job: JobKey) -> impl Iterator<Item = &Quota> {
        self[self[job].queue].quotas.iter().map(|&quota| &self[quota])
    }

    /// Those of its user and group, likewise.
    pub fn limits_of(&self, job: JobKey) -> impl Iterator<Item = &Quota> {
        self[job].limits.iter().map(|&quota| &self[quota])
    }

    pub fn quotas_of(&self, job: JobKey) -> impl Iterator<Item = &Quota> {
        self.maximums_of(job).chain(self.limits_of(job))
    }

    /// Where the charge differs by node.
    pub fn least_charge(&self, gang: &[PodSet]) -> Amounts {
        let mut sum = Amounts::default();
        gang.iter()
            .for_each(|it| sum.add_times(&self[it.class()].grants.least_charge, it.count.into()));
        sum
    }

    /// The same for what they take of their nodes.
    pub fn least_on_nodes(&self, gang: &[PodSet]) -> Amounts {
        let mut sum = Amounts::default();
        gang.iter()
            .for_each(|it| sum.add_times(&self[it.class()].grants.least_on_node, it.count.into()));
        sum
    }

    pub fn bearing_on(&self, gang: &[PodSet]) -> Bearing {
        let each = gang.iter().map(|it| self.constraints.bearing(&self[it.class()].request));
        each.fold(Bearing::None, Bearing::and)
    }

    /// Whether a maximum or limit over the job names a flavor.
    pub fn caps_flavors_of(&self, job: JobKey) -> bool {
        !self.settings.flavors.is_empty()
            && self
                .quotas_of(job)
                .any(|quota| quota.max.iter().any(|(it, _)| self.resources.is_flavor(it)))
    }

    /// Those that bound amounts, the nearest first: limits, and then maximums.
    pub fn caps_of(&self, job: JobKey) -> impl Iterator<Item = QuotaKey> {
        let all = self[job].limits.iter().chain(&self[self[job].queue].quotas);
        all.copied().filter(|&quota| !self[quota].max.is_empty())
    }

    fn job_mut(&mut self, job: JobKey) -> &mut Job {
        self.changes.jobs.mark(job, &mut self.changes.now);
        &mut self.jobs[job]
    }

    fn class_mut(&mut self, class: ClassKey) -> &mut EquivalenceClass {
        self.changes.classes.mark(class, &mut self.changes.now);
        &mut self.classes.table[class]
    }

    /// For a change to its tasks that leaves its room as it is.
    fn touch_node(&mut self, node: NodeKey) -> &mut Node {
        self.changes.nodes.mark(node, &mut self.changes.now);
        &mut self.nodes.table[node]
    }

    fn change_node(&mut self, node: NodeKey, change: impl FnOnce(&mut Node)) {
        self.changes.nodes.mark(node, &mut self.changes.now);
        self.nodes.change(node, change);
    }

    /// For a change to what the node could hold if it were empty.
    fn change_layout(&mut self, node: NodeKey) {
        self.changes.mark(Topic::Layout);
        self.changes.layouts.mark(node, &mut self.changes.now);
    }

    /// For history. It shows only at a refresh, which is the change that is marked.
    fn ledger_mut(&mut self, member: Member) -> (&mut Ledger, &Clock) {
        let ledger = match member {
            Member::Queue(queue) => &mut self.queues.table[queue].ledger,
            Member::Job(job) => &mut self.jobs[job].ledger,
        };
        (ledger, &self.clock)
    }

    /// For whatever may name a new resource.
    fn naming<T>(&mut self, name: impl FnOnce(&mut Self) -> T) -> T {
        let known = self.resources.len();
        let outcome = name(self);
        if self.resources.len() > known {
            self.changes.mark(Topic::Resources);
            self.processors.lacks_grants |=
                (known..self.resources.len()).any(|it| self.resources.is_flavor(it));
        }
        outcome
    }

    fn intern(&mut self, quantities: &Quantities) -> Amounts {
        self.naming(|state| state.resources.amounts(quantities))
    }
}

macro_rules! readable {
    ($($field:ident: $type:ty),* $(,)?) => {
        impl State {$(
            pub fn $field(&self) -> &$type {
                &self.$field
            }
        )*}
    };
}

readable! {
    began: Millis,
    books: books::Books,
    settings: Settings,
    clock: Clock,
    resources: ResourceNames,
    nodes: Nodes,
    processors: Processors,
    layers: Layers,
    queues: Queues,
    jobs: Table<JobKey, Job>,
    tasks: Table<TaskKey, Task>,
    classes: Classes,
    budgets: Table<BudgetKey, Budget>,
    timeline: BTreeSet<(Millis, TaskId)>,
    leaving: BTreeSet<TaskId>,
    critical_tasks: u32,
    reservations: Reservations,
    nominations: [Arc<NominatedGang>],
    constraints: Constraints,
    typical: typical::Typical,
    changes: Changes,
}

macro_rules! opened_by {
    ($($key:ty => $($table:ident).+: $row:ty),* $(,)?) => {$(
        impl Index<$key> for State {
            type Output = $row;

            fn index(&self, key: $key) -> &$row {
                &self.$($table).+[key]
            }
        }
    )*};
}

opened_by! {
    NodeKey => nodes.table: Node,
    QueueKey => queues.table: Queue,
    QuotaKey => quotas.table: Quota,
    JobKey => jobs: Job,
    TaskKey => tasks: Task,
    ClassKey => classes.table: EquivalenceClass,
    BudgetKey => budgets: Budget,
    BandKey => bands: shares::Band,
}
