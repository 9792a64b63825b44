//! What a server adds to a world: its queues can be replaced, and it tells what has happened.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use apportion_config::QueueConfig;
use apportion_config::queues::DEFAULT_QUEUE;
use apportion_core::{Error, QueueSpec, Scheduler};

use super::ledger::Ledger;
use crate::read::leaves::Leaves;
use crate::read::placing::Placing;
use crate::read::sets_a_tree;
use crate::read::trace::TraceQueues;
use crate::record::Attempt;
use crate::workload::{Change, Job, Workload};

/// What has happened that no decision of the scheduler shows.
#[derive(Debug, Default)]
pub struct News {
    /// The attempts that have begun to run.
    pub started: Vec<Attempt>,
    pub has_admitted: bool,
    pub refused: Vec<Refused>,
    pub lost: Vec<Lost>,
}

/// A task whose node failed, or that of another of its gang.
#[derive(Debug)]
pub struct Lost {
    pub job: Arc<str>,
    pub queue: Arc<str>,
    pub node: String,
    pub failed_node: String,
}

/// A job that has no queue, or could never start.
#[derive(Debug)]
pub struct Refused {
    pub job: Arc<str>,
    pub kind: &'static str,
    pub reason: String,
}

pub(super) struct Live {
    pub news: News,
    /// Each queue that jobs name, with the last job that does.
    named: BTreeMap<Arc<str>, usize>,
    /// Where the jobs of a trace's queue now go.
    routes: BTreeMap<Arc<str>, Arc<str>>,
    /// The queues that are laid over a scenario's own, and so place its jobs.
    pub overlay: Option<Placing>,
}

impl Live {
    pub fn new(workload: &Workload) -> Self {
        let mut named = BTreeMap::new();
        let jobs = workload.jobs.iter().enumerate();
        let naming =
            jobs.filter(|(_, job)| job.no_queue.is_none() && !job.origin.goes_by_namespace());
        named.extend(naming.map(|(at, job)| (job.queue.clone(), at)));
        Self { news: News::default(), named, routes: BTreeMap::new(), overlay: None }
    }

    /// The job's leaf, which may have to be made, or why it has none.
    pub fn queue_for(
        &mut self,
        job: &Job,
        scheduler: &mut Scheduler,
    ) -> Result<Arc<str>, Arc<str>> {
        let Some(overlay) = &mut self.overlay else {
            return self.routes.get(&job.queue).cloned().map_or_else(|| job.leaf(), Ok);
        };
        let before = overlay.leaves.count();
        let leaf = overlay.place(job)?;
        if overlay.leaves.count() != before {
            scheduler.set_queues(overlay.leaves.root()).map_err(|error| error.to_string())?;
        }
        Ok(leaf)
    }

    pub fn note_refusal(&mut self, job: &Job, kind: &'static str, reason: impl Display) {
        let (job, reason) = (job.name.clone(), reason.to_string());
        self.news.refused.push(Refused { job, kind, reason });
    }

    pub fn note_losses(&mut self, ledger: &Ledger, failed: usize, lost: Vec<(usize, Arc<str>)>) {
        let name_of = |node: usize| ledger.workload.nodes[node].spec.name.clone();
        self.news.lost.extend(lost.into_iter().map(|(attempt, queue)| {
            let Attempt { job, placement, .. } = ledger.record.attempts[attempt];
            Lost {
                job: ledger.workload.jobs[job as usize].name.clone(),
                queue,
                node: name_of(placement.map_or(failed, |it| it.node as usize)),
                failed_node: name_of(failed),
            }
        }));
    }

    /// Adds the leaves that need no declaring. The jobs of one that cannot be made are rejected.
    fn grow(&mut self, root: QueueSpec, by_name: bool) -> Leaves {
        if !by_name {
            let mut leaves = Leaves::new(root);
            if self.named.contains_key(DEFAULT_QUEUE) {
                _ = leaves.ensure(DEFAULT_QUEUE);
            }
            return leaves;
        }
        let mut queues = TraceQueues::new(root);
        let route = |path: &Arc<str>| {
            let names: Vec<String> = path.split('.').skip(1).map(str::to_owned).collect();
            Some((path.clone(), queues.leaf_under(&names).ok()?.0))
        };
        self.routes = self.named.keys().filter_map(route).collect();
        queues.leaves
    }

    /// See [`World::replace_queues`](super::World::replace_queues).
    pub fn replace_queues(
        &mut self,
        config: Option<&QueueConfig>,
        ledger: &Ledger,
        played_events: usize,
        scheduler: &mut Scheduler,
    ) -> Result<BTreeSet<Arc<str>>, Error> {
        let (past, future) = ledger.workload.events.split_at(played_events);
        let own = past.iter().rev().find_map(|event| tree_of(&event.change));
        let config = config.filter(|config| sets_a_tree(config));
        let root = config.map(|config| &config.root).or(own).unwrap_or(&ledger.workload.queues);
        let by_name = ledger.workload.finds_queues_by_name;
        self.overlay = config.filter(|_| !by_name).map(Placing::new);
        if self.overlay.as_ref().is_some_and(Placing::has_rules) {
            return scheduler.set_queues(root).map(|()| BTreeSet::new());
        }
        let leaves = self.grow(root.clone(), by_name);

        let later = future.iter().filter_map(|event| tree_of(&event.change));
        let later: Vec<Leaves> = later.cloned().map(Leaves::new).collect();
        let is_leaf = |path: &Arc<str>| {
            let path = self.routes.get(path).unwrap_or(path);
            later.iter().chain([&leaves]).any(|tree| tree.is_leaf(path) == Some(true))
        };
        let missing =
            self.named.iter().filter(|&(it, &last)| last >= ledger.jobs.len() && !is_leaf(it));
        let missing = missing.map(|(path, _)| path.clone()).collect();
        scheduler.set_queues(leaves.root())?;
        if let Some(overlay) = &mut self.overlay {
            overlay.leaves = leaves;
        }
        Ok(missing)
    }
}

fn tree_of(change: &Change) -> Option<&QueueSpec> {
    if let Change::Queues(root) = change { Some(root) } else { None }
}
