//! Finds, or makes, the leaf that each job of a scenario names.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use apportion_config::queues::{DEFAULT_QUEUE, full_path};
use apportion_config::wording::{near_miss, quoted};
use apportion_config::{QueueConfig, duration};
use apportion_core::{Millis, QueueSpec};

use crate::read::leaves::{Leaves, takes_no_jobs};
use crate::read::overrides::Overrides;
use crate::read::placing::Placing;
use crate::workload::{Change, Event, Job, NO_QUEUE};

pub(super) struct JobQueues<'a> {
    first: Placing,
    /// The trees that events bring, with their times, in the events' order.
    later: Vec<(Millis, Placing)>,
    /// With no tree given, any queue is made.
    makes_any: bool,
    /// The file whose tree replaced the scenario's.
    replaced_by: Option<&'a Path>,
    /// A queue that no tree has may yet come.
    may_change: bool,
    /// By the spelling in the file.
    resolved: HashMap<String, Arc<str>>,
}

impl<'a> JobQueues<'a> {
    pub fn new(
        first: Option<&QueueConfig>,
        overrides: &'a Overrides,
        later: &[(Millis, QueueConfig)],
    ) -> Self {
        Self {
            makes_any: first.is_none(),
            first: Placing::new(first.unwrap_or(&QueueConfig::default())),
            later: later.iter().map(|(at, config)| (*at, Placing::new(config))).collect(),
            replaced_by: overrides.queues_file(),
            may_change: overrides.queues_may_change,
            resolved: HashMap::new(),
        }
    }

    /// The full path of a leaf that exists at the start or after some event.
    pub fn resolve(&mut self, spelling: &str) -> Result<Arc<str>, String> {
        if let Some(path) = self.resolved.get(spelling) {
            return Ok(Arc::clone(path));
        }
        let path = full_path(spelling)?;
        if self.makes_any || path == DEFAULT_QUEUE {
            self.first.leaves.ensure(&path)?;
        } else if !self.may_change && !self.trees().any(|tree| tree.is_leaf(&path) == Some(true)) {
            return Err(self.why_not(&path));
        }
        // No tree needs to declare the default queue, so no event takes it away.
        if path == DEFAULT_QUEUE {
            let later = self.later.iter_mut().map(|(_, tree)| &mut tree.leaves);
            for tree in later.filter(|tree| tree.is_leaf(&path).is_none()) {
                tree.ensure(&path)?;
            }
        }
        Ok(Arc::clone(self.resolved.entry(spelling.to_owned()).or_insert(path.into())))
    }

    /// Whether a queue that a job names is only a wish, which rules may pass over.
    pub fn has_rules(&self) -> bool {
        self.first.has_rules()
    }

    /// Gives the job its leaf, or its reason for having none, by the queues in force when it comes.
    pub fn place(&mut self, job: &mut Job) -> Result<(), String> {
        let past = self.later.partition_point(|&(at, _)| at <= job.submitted);
        let tree = self.later[..past].last().map_or(&self.first, |(_, tree)| tree);
        if !tree.chooses_for(job) {
            if self.has_rules() {
                job.queue = self.resolve(&job.origin.named_leaf()?)?;
            }
            self.check_open(job)?;
        }
        let tree = self.later[..past].last_mut().map_or(&mut self.first, |(_, tree)| tree);
        match tree.place(job) {
            Ok(leaf) if leaf == job.queue => {}
            Ok(leaf) => job.queue = leaf,
            Err(why) => (job.queue, job.no_queue) = (NO_QUEUE.into(), Some(why.into())),
        }
        Ok(())
    }

    /// A job needs its queue at the moment that it is submitted, which follows that moment's events.
    fn check_open(&self, job: &Job) -> Result<(), String> {
        let past = &self.later[..self.later.partition_point(|&(at, _)| at <= job.submitted)];
        let tree = past.last().map_or(&self.first, |(_, tree)| tree);
        if self.may_change || tree.leaves.is_leaf(&job.queue) == Some(true) {
            return Ok(());
        }
        let which = match past.last() {
            Some(&(at, _)) => format!("of the event at {}", duration::format(at)),
            None => "that the run starts with".to_owned(),
        };
        let (name, at) = (quoted(&job.name), duration::format(job.submitted));
        let queue = &job.queue;
        Err(format!("{name} is submitted at {at}, but `{queue}` is no leaf of the queues {which}"))
    }

    fn trees(&self) -> impl Iterator<Item = &Leaves> {
        std::iter::once(&self.first)
            .chain(self.later.iter().map(|(_, tree)| tree))
            .map(|it| &it.leaves)
    }

    fn why_not(&self, path: &str) -> String {
        if self.trees().any(|tree| tree.is_leaf(path).is_some()) {
            return takes_no_jobs(path);
        }
        let mut cause = format!("unknown queue `{path}`");
        if let Some(file) = self.replaced_by {
            cause += &format!(" (the queues are those of {})", file.display());
        }
        let leaves: Vec<_> = self.trees().flat_map(Leaves::paths).collect();
        let name = |path: &str| path.rsplit('.').next().unwrap_or(path).to_owned();
        let namesake = leaves.iter().map(String::as_str).find(|leaf| name(leaf) == name(path));
        if let Some(near) = namesake.or_else(|| near_miss(path, leaves.iter().map(String::as_str)))
        {
            cause += &format!("; did you mean {}?", quoted(near));
        }
        cause
    }

    /// Gives the first tree, and puts the later ones back into their events.
    pub fn finish(self, events: &mut [Event]) -> QueueSpec {
        let changes = events.iter_mut().map(|event| &mut event.change);
        let of_queues = changes.filter(|change| matches!(change, Change::Queues(_)));
        for (change, (_, tree)) in of_queues.zip(self.later) {
            *change = Change::Queues(tree.leaves.into_root());
        }
        self.first.leaves.into_root()
    }
}
