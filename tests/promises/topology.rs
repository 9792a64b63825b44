//! Which nodes the tasks of one job may take together.

use crate::books::{Books, Task, When};
use crate::victims::Reading;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Zone,
    Rack,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Topology {
    pub required: Option<Level>,
    pub preferred: Option<Level>,
}

/// The level that counts for a task.
pub type Wish = fn(Topology) -> Option<Level>;
pub const REQUIRED: Wish = |it| it.required;
pub const PREFERRED: Wish = |it| it.preferred;

impl Books {
    /// `None` for a node without the label.
    pub fn domain(&self, node: usize, level: Level) -> Option<usize> {
        match level {
            Level::Zone => Some(self.nodes[node].zone),
            Level::Rack => self.nodes[node].rack,
        }
    }

    pub fn level(&self, task: usize, wish: Wish) -> Option<Level> {
        wish(self.tasks[task].pod.shape.topology)
    }

    /// Whether a task that prefers a level would be in a domain that its job has already.
    pub fn joins_a_mate(&self, task: usize, node: usize) -> bool {
        let Some(level) = self.level(task, PREFERRED) else { return false };
        let Some(home) = self.domain(node, level) else { return false };
        let is_there = |it: &Task| {
            it.pod.shape.topology.preferred == Some(level)
                && it.node(When::Ever).is_some_and(|it| self.domain(it, level) == Some(home))
        };
        self.count(self.tasks[task].job, is_there) > 0
    }

    /// Whether the tasks that name a level share a domain of it, with each other and with the rest of
    /// their job. Nothing says whether those that are being evicted count.
    pub fn keeps(&self, wish: Wish, tasks: &[usize], nodes: &[usize], reading: Reading) -> bool {
        let when = if reading == Reading::Strict { When::Ever } else { When::Settled };
        let job = self.tasks[tasks[0]].job;
        let mates = || {
            let is_mate = move |it: &(usize, &Task)| it.1.job == job && !tasks.contains(&it.0);
            let mates = self.tasks.iter().enumerate().filter(is_mate);
            mates.filter_map(move |(number, it)| Some((number, it.node(when)?)))
        };
        let coming = || tasks.iter().copied().zip(nodes.iter().copied());
        coming().all(|(task, node)| {
            self.level(task, wish).is_none_or(|level| {
                let home = self.domain(node, level);
                let mut kin =
                    coming().chain(mates()).filter(|it| self.level(it.0, wish) == Some(level));
                home.is_some() && kin.all(|it| self.domain(it.1, level) == home)
            })
        })
    }
}
