//! A made-up cluster of equal nodes, with equal jobs dealt out over its queues.

use std::sync::Arc;

use anyhow::Context;
use apportion_core::policy::{Fairness, Scorer, Victims};
use apportion_core::{
    Amount, JobSpec, MEMORY, NodeOrder, NodeSort, NodeSpec, Quantities, QueueSpec, Request,
    Scheduler, Settings, TaskSpec, VCORE,
};
use apportion_wasm::{Compiled, Limits, Runtime, builtins};

#[derive(Clone, Copy)]
pub struct Cluster {
    pub nodes: usize,
    pub order: NodeOrder,
    pub branching: &'static [usize],
    pub jobs: usize,
    pub tasks_per_job: u32,
}

impl Cluster {
    pub fn tasks(&self) -> usize {
        self.jobs * self.tasks_per_job as usize
    }

    pub fn settings(&self) -> Settings {
        let node_sort = NodeSort { order: self.order, ..NodeSort::default() };
        Settings { node_sort, ..Settings::default() }
    }

    pub fn queue_tree(&self) -> QueueSpec {
        queue_tree(self.branching)
    }

    pub fn node_specs(&self) -> impl Iterator<Item = NodeSpec> {
        (0..self.nodes).map(|node| NodeSpec::new(format!("node-{node}"), resources(16, 64)))
    }

    /// Four tasks use up a node's cores, so bin packing leaves thousands of full nodes in front.
    pub fn job_specs(&self) -> Vec<(JobSpec, TaskSpec)> {
        let leaves = leaf_paths(&self.queue_tree());
        let jobs = (0..self.jobs).zip(leaves.iter().cycle()).map(|(job, queue)| {
            let (name, queue) = (format!("job-{job}").into(), queue.as_str().into());
            let request = Request { resources: resources(4, 8), ..Request::default() };
            (JobSpec { name, queue, ..JobSpec::default() }, TaskSpec::new(Arc::new(request)))
        });
        jobs.collect()
    }

    /// With its queues and nodes, and no jobs yet.
    pub fn scheduler(&self, fairness: Box<dyn Fairness>) -> anyhow::Result<Scheduler> {
        let mut scheduler = Scheduler::new(self.settings(), fairness, 0)?;
        scheduler.set_queues(&self.queue_tree())?;
        for node in self.node_specs() {
            scheduler.add_node(node)?;
        }
        Ok(scheduler)
    }
}

/// A built-in policy, compiled once.
pub struct BuiltIn(Compiled);

impl BuiltIn {
    pub fn compile(name: &str) -> anyhow::Result<Self> {
        let component = builtins::get(name).with_context(|| format!("no built-in `{name}`"))?;
        Ok(Self(Runtime::new()?.compile(name, component)?))
    }

    /// A fresh instance, under the limits that the binary sets.
    pub fn fairness(&self) -> anyhow::Result<Box<dyn Fairness>> {
        Ok(Box::new(self.0.fairness(&[], Limits::default())?))
    }

    pub fn placement(&self) -> anyhow::Result<Box<dyn Scorer>> {
        Ok(Box::new(self.0.placement(&[], Limits::default())?))
    }

    pub fn victims(&self) -> anyhow::Result<Box<dyn Victims>> {
        Ok(Box::new(self.0.victims(&[], Limits::default())?))
    }
}

pub fn resources(cores: Amount, gibibytes: Amount) -> Quantities {
    [(VCORE.to_owned(), cores * 1000), (MEMORY.to_owned(), gibibytes << 30)].into()
}

/// `branching` says how many children each queue has, level by level from the root.
pub fn queue_tree(branching: &[usize]) -> QueueSpec {
    QueueSpec::root(children(branching))
}

fn children(branching: &[usize]) -> Vec<QueueSpec> {
    let Some((&count, below)) = branching.split_first() else { return Vec::new() };
    let child =
        |queue| QueueSpec { children: children(below), ..QueueSpec::named(format!("q{queue}")) };
    (0..count).map(child).collect()
}

pub fn leaf_paths(queue: &QueueSpec) -> Vec<String> {
    if queue.children.is_empty() {
        return vec![queue.name.clone()];
    }
    let below = queue.children.iter().flat_map(leaf_paths);
    below.map(|path| format!("{}.{path}", queue.name)).collect()
}
