//! What a driver knows from its own events and the core's decisions. Every sum is made afresh.

use std::rc::Rc;

use apportion_core::policy::Scope;
use apportion_core::{Backfill, JobId, Millis, PreemptionRules, TaskId};

use crate::amounts::*;
use crate::policies::{Order, Policies};
use crate::rules::Rule;
use crate::topology::Topology;

#[derive(Clone, Debug, Default)]
pub struct Queue {
    pub path: String,
    pub parent: Option<usize>,
    pub guaranteed: Bound,
    pub max: Bound,
    pub limit: Bound,
    /// Whom the limit binds, or else each user.
    pub limited: Option<usize>,
    pub offset: i32,
    pub priority_fence: bool,
    pub rules: PreemptionRules,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Node {
    pub size: Vector,
    pub zone: usize,
    pub rack: Option<usize>,
    /// The resource that its GPUs are also charged as.
    pub flavor: Option<usize>,
    /// The placement policy may refuse it.
    pub is_spot: bool,
    pub is_down: bool,
    pub foreign: Vector,
    /// The part of `foreign` that never leaves.
    pub foreign_residents: Vector,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Selector {
    #[default]
    Any,
    Zone(usize),
    Node(usize),
    Flavor(usize),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shape {
    pub need: Vector,
    pub selector: Selector,
    pub rule: Rule,
    pub topology: Topology,
}

/// A task as it is submitted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pod {
    pub shape: Shape,
    pub set: u16,
    pub set_minimum: u32,
    pub priority: i32,
    pub opts_out: bool,
    pub declines: bool,
    pub critical: bool,
    pub resident: bool,
    pub budget: Option<usize>,
    pub grace: Millis,
    pub estimate: Option<Millis>,
    /// Without it, the task runs until the scenario ends it.
    pub lasts: Option<Millis>,
}

/// A job as it is submitted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Owner {
    pub leaf: usize,
    pub user: usize,
    pub gang: usize,
    /// If it has one, each evicted task comes back as a new job.
    pub lineage: Option<usize>,
}

/// Whether a job bears the mark of having been evicted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    No,
    /// The documentation does not say.
    Perhaps,
    Yes,
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub id: JobId,
    pub owner: Owner,
    pub mark: Mark,
    /// When a task of it last came, or got or lost room.
    pub changed: Millis,
    /// Whether a task of it has ever lost its room.
    pub was_disturbed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Waiting,
    Nominated {
        node: usize,
    },
    Running {
        node: usize,
    },
    Leaving {
        node: usize,
    },
    Finished,
    /// Gone, and does not count towards its gang.
    Withdrawn,
}

#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub id: TaskId,
    pub job: usize,
    pub pod: Pod,
    pub state: State,
    /// Where its fraction lies, from when it starts.
    pub device: Option<u32>,
    pub waits_since: Millis,
    pub stops_at: Option<Millis>,
}

/// Which tasks count.
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    Now,
    /// Once evictions under way are done and nominations are kept.
    Settled,
    /// At either time.
    Ever,
}

impl Node {
    pub fn charge(&self, mut need: Vector) -> Vector {
        if let Some(flavor) = self.flavor {
            need[flavor] = need[GPU];
        }
        need
    }
}

impl Task {
    pub fn node(&self, when: When) -> Option<usize> {
        match (self.state, when) {
            (State::Running { node }, _)
            | (State::Leaving { node }, When::Now | When::Ever)
            | (State::Nominated { node }, When::Settled | When::Ever) => Some(node),
            _ => None,
        }
    }

    pub fn need(&self) -> Vector {
        self.pod.shape.need
    }

    pub fn fraction(&self) -> i64 {
        self.pod.shape.need[GPU] % WHOLE
    }

    pub fn waits(&self) -> bool {
        self.state == State::Waiting
    }

    pub fn is_nominated(&self) -> bool {
        matches!(self.state, State::Nominated { .. })
    }

    pub fn runs(&self) -> bool {
        matches!(self.state, State::Running { .. })
    }

    pub fn leaves(&self) -> bool {
        matches!(self.state, State::Leaving { .. })
    }
}

/// A queue's maximum, or a user's limit in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quota {
    pub queue: usize,
    pub user: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reservation {
    pub job: usize,
    pub nodes: Vec<(usize, Vector)>,
    pub quotas: Vec<(Quota, Vector)>,
}

/// Nodes, jobs, tasks and budgets are listed by their serial numbers.
#[derive(Clone)]
pub struct Books {
    pub now: Millis,
    pub backfill: Backfill,
    pub reserve_after: Millis,
    pub policies: Policies,
    pub queues: Rc<Vec<Queue>>,
    pub nodes: Vec<Node>,
    pub jobs: Vec<Job>,
    pub tasks: Vec<Task>,
    /// How many tasks each lets leave at once.
    pub budgets: Vec<usize>,
}

impl Books {
    /// From the queue up to the root.
    pub fn path(&self, queue: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(queue), |&it| self.queues[it].parent)
    }

    pub fn is_under(&self, queue: usize, top: usize) -> bool {
        self.path(queue).any(|it| it == top)
    }

    /// The queues from `leaf` up that are not above `other` too.
    pub fn side(&self, leaf: usize, other: usize) -> impl Iterator<Item = usize> {
        self.path(leaf).take_while(move |&it| !self.is_under(other, it))
    }

    /// Those of [`Self::side`] that have guarantees.
    pub fn judged(&self, leaf: usize, other: usize) -> impl Iterator<Item = usize> {
        self.side(leaf, other).filter(|&it| self.queues[it].guaranteed != UNBOUNDED)
    }

    pub fn leaf(&self, job: usize) -> usize {
        self.jobs[job].owner.leaf
    }

    pub fn leaf_of(&self, task: usize) -> usize {
        self.leaf(self.tasks[task].job)
    }

    pub fn tasks_where(&self, test: impl Fn(&Task) -> bool) -> Vec<usize> {
        (0..self.tasks.len()).filter(|&it| test(&self.tasks[it])).collect()
    }

    pub fn count(&self, job: usize, test: impl Fn(&Task) -> bool) -> usize {
        self.tasks.iter().filter(|it| it.job == job && test(it)).count()
    }

    pub fn need(&self, tasks: &[usize]) -> Vector {
        tasks.iter().fold(NOTHING, |sum, &it| plus(sum, self.tasks[it].need()))
    }

    /// What the tasks would be charged on those nodes.
    pub fn charge(&self, tasks: &[usize], nodes: &[usize]) -> Vector {
        let charge =
            |(&task, &node): (&usize, &usize)| self.nodes[node].charge(self.tasks[task].need());
        tasks.iter().zip(nodes).map(charge).fold(NOTHING, plus)
    }

    /// Every charge that some choice of nodes would give them.
    pub fn charges(&self, tasks: &[usize]) -> Vec<Vector> {
        if self.nodes.iter().all(|it| it.flavor.is_none()) {
            return vec![self.need(tasks)];
        }
        tasks.iter().fold(vec![NOTHING], |sums, &task| {
            let each = self.nodes.iter().map(|it| it.charge(self.tasks[task].need()));
            distinct(each.flat_map(|it| sums.iter().map(move |&sum| plus(sum, it))))
        })
    }

    /// What a task is charged where it is, or is nominated for.
    pub fn charge_of(&self, task: usize) -> Vector {
        let task = &self.tasks[task];
        task.node(When::Ever).map_or(NOTHING, |it| self.nodes[it].charge(task.need()))
    }

    pub fn held(&self, queue: usize, when: When) -> Vector {
        let counts = |it: &Task| it.node(when).is_some() && self.is_under(self.leaf(it.job), queue);
        self.tasks_where(counts).into_iter().map(|it| self.charge_of(it)).fold(NOTHING, plus)
    }

    pub fn quotas(&self, job: usize) -> impl Iterator<Item = Quota> {
        let Owner { leaf, user, .. } = self.jobs[job].owner;
        let both = move |queue| [Some(user), None].map(|user| Quota { queue, user });
        self.path(leaf).flat_map(both).filter(|&it| self.bound(it) != UNBOUNDED)
    }

    pub fn bound(&self, quota: Quota) -> Bound {
        let queue = &self.queues[quota.queue];
        match quota.user {
            None => queue.max,
            Some(user) if queue.limited.is_none_or(|it| it == user) => queue.limit,
            Some(_) => UNBOUNDED,
        }
    }

    pub fn binds(&self, quota: Quota, job: usize) -> bool {
        let Owner { leaf, user, .. } = self.jobs[job].owner;
        quota.user.is_none_or(|it| it == user) && self.is_under(leaf, quota.queue)
    }

    pub fn suits(&self, task: usize, node: usize) -> bool {
        let is_selected = match self.tasks[task].pod.shape.selector {
            Selector::Any => true,
            Selector::Zone(zone) => self.nodes[node].zone == zone,
            Selector::Node(only) => node == only,
            Selector::Flavor(flavor) => self.nodes[node].flavor == Some(flavor),
        };
        is_selected && !self.is_refused(task, node)
    }

    pub fn has_flavors(&self) -> bool {
        self.nodes.iter().any(|it| it.flavor.is_some())
            || self.queues.iter().any(|it| names_a_flavor(it.guaranteed))
    }

    pub fn is_refused(&self, task: usize, node: usize) -> bool {
        self.nodes[node].is_spot
            && self.policies.placer.is_some_and(|it| self.tasks[task].need()[0] >= it.refuses_from)
    }

    pub fn is_refused_somewhere(&self, tasks: &[usize]) -> bool {
        tasks.iter().any(|&task| (0..self.nodes.len()).any(|it| self.is_refused(task, it)))
    }

    pub fn is_held(&self, job: usize) -> bool {
        self.policies.holds(self.jobs[job].id.id())
    }

    /// Jobs that have a waiting task, and that the policy does not hold.
    pub fn contenders(&self) -> Vec<usize> {
        let mut jobs: Vec<usize> =
            self.tasks.iter().filter(|it| it.waits()).map(|it| it.job).collect();
        jobs.sort_unstable();
        jobs.dedup();
        jobs.retain(|&it| !self.is_held(it));
        jobs
    }

    /// The books know the ranking only where it is by arrival.
    pub fn may_rank_ahead(&self, rival: usize, job: usize) -> bool {
        let is_by_arrival =
            self.policies.order == Order::Arrival && self.policies.scope == Scope::Flat;
        rival != job && (!is_by_arrival || rival < job || self.is_broken(rival))
    }
}
