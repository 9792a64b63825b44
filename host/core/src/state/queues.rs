//! The queue tree.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Ledger;
use super::marks::Lineage;
use super::meter::Meter;
use super::shares::Entitlement;
use super::tenure::Tenure;
use crate::model::*;

pub struct Queue {
    pub id: QueueId,
    pub path: Arc<str>,
    pub parent: Option<QueueKey>,
    pub depth: usize,
    /// Those in the configuration first, in its order; then those that were removed from it.
    pub children: Vec<QueueKey>,
    /// Without its children.
    pub spec: QueueSpec,
    /// It has left the configuration: it takes no new jobs, and its own run to their end.
    pub is_draining: bool,
    pub guaranteed: Bounds,
    pub max: Bounds,
    /// The tightest maximum on its path.
    pub limit: Bounds,
    /// Its own and its ancestors', nearest first.
    pub quotas: SmallVec<[QuotaKey; 2]>,
    pub ledger: Ledger,
    pub(super) meter: Meter,
    pub(super) entitlement: Entitlement,
    /// Those of its own jobs, by their demand.
    pub bands: FxHashMap<Amounts, BandKey>,
    /// The child queues and jobs that have tasks.
    pub active: Vec<Member>,
    /// How many tasks of its own jobs are placed.
    pub own_tasks: u32,
    /// How many of those are charged nothing.
    pub free_riders: u32,
    /// It has a guarantee on its path, or preempts by priority or by rank.
    pub may_evict: bool,
    /// Set if its children preempt by rank: how long a task runs first.
    pub by_rank: Option<Millis>,
    /// A guarantee on its path names a flavor.
    pub is_guaranteed_flavors: bool,
    /// For one that evicts down to its maximum.
    pub over_max_since: Option<Millis>,
    /// Whose tasks were evicted since one of its own last ended by itself.
    pub(super) marks: FxHashSet<Lineage>,
    /// Those of named lineages that have no job at present, with when the last went.
    pub(super) tenures: FxHashMap<Arc<str>, (Millis, Tenure)>,
}

impl Queue {
    /// A removed queue is hidden once it is empty, and kept for its history.
    pub fn is_visible(&self) -> bool {
        !self.is_draining || self.ledger.tasks > 0
    }

    pub fn active_queues(&self) -> impl Iterator<Item = QueueKey> {
        // A leaf's long list of jobs is not worth a look.
        let members = if self.children.is_empty() { &[] } else { &self.active[..] };
        members.iter().filter_map(|member| match *member {
            Member::Queue(child) => Some(child),
            Member::Job(_) => None,
        })
    }

    /// Of each resource that it has ever held.
    pub fn usage(&self, at: Millis) -> impl Iterator<Item = (Resource, i128)> {
        let used = move |it| (it, self.meter.read(&self.ledger, it, at).used);
        (0..self.ledger.resources()).map(used).filter(|&(_, used)| used > 0)
    }

    /// What it will hold once evictions under way are done.
    pub fn prospect(&self, resource: Resource) -> Amount {
        self.ledger.get(resource).prospect()
    }

    /// Where it will then be over its guarantee, and by how much.
    pub fn excess(&self) -> impl Iterator<Item = (Resource, Amount)> {
        let over =
            self.guaranteed.iter().map(|(it, guaranteed)| (it, self.prospect(it) - guaranteed));
        over.filter(|&(_, excess)| excess > 0)
    }

    /// It runs tasks of its own, and has no guarantee or is over it.
    pub fn is_borrower(&self) -> bool {
        self.own_tasks > 0 && (self.guaranteed.is_empty() || self.excess().next().is_some())
    }

    /// It is a borrower, or runs tasks that its guarantee may not cover.
    pub fn may_have_borrowed(&self, resources: usize) -> bool {
        let is_unnamed = |it| self.guaranteed.get(it).is_none() && self.prospect(it) > 0;
        self.is_borrower()
            || self.free_riders > 0
            || self.own_tasks > 0 && (0..resources).any(is_unnamed)
    }

    /// How much more of a flavor its guarantee covers. `None` if it names no flavor of that
    /// resource. Naming one guarantees none of the others, unless the plain resource is named too.
    pub fn guarantee_left(&self, names: &ResourceNames, flavor: Resource) -> Option<Amount> {
        let (plain, left) =
            (names.plain(flavor), |it| Some(self.guaranteed.get(it)? - self.prospect(it)));
        let is_named =
            self.guaranteed.iter().any(|(it, _)| it != plain && names.plain(it) == plain);
        is_named.then(|| left(flavor).or(left(plain)).unwrap_or(0))
    }

    fn enforces_max(&self) -> bool {
        self.spec.preemption.quota_delay.is_some() && !self.max.is_empty()
    }
}

#[derive(Default)]
pub struct Queues {
    pub(super) table: Table<QueueKey, Queue>,
    /// Oldest first, and so parents before their children.
    order: Arc<Vec<QueueKey>>,
    by_path: FxHashMap<Arc<str>, QueueKey>,
    /// The root's maximum, in resources of which nodes have more than can be counted.
    pub(super) countable: Bounds,
    /// Those that evict down to their maximum, deepest first.
    pub enforcing: Vec<QueueKey>,
    /// Those whose children preempt by rank, parents first.
    pub by_rank: Vec<QueueKey>,
}

impl Queues {
    pub fn find(&self, path: &str) -> Option<QueueKey> {
        self.by_path.get(path).copied()
    }

    /// Parents before their children. It borrows nothing, so that queues can be changed on the way.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = QueueKey> + DoubleEndedIterator + use<> {
        let order = self.order.clone();
        (0..order.len()).map(move |position| order[position])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Queue> {
        self.order.iter().map(|&key| &self.table[key])
    }

    /// From the queue itself up to the root.
    pub fn path_from(&self, queue: QueueKey) -> impl Iterator<Item = &Queue> {
        let parent = |queue: &&Queue| queue.parent.map(|parent| &self.table[parent]);
        std::iter::successors(Some(&self.table[queue]), parent)
    }

    /// The depth of the nearest queue that is above both, or is one of them.
    pub fn shared_depth(&self, a: QueueKey, b: QueueKey) -> usize {
        let is_above_b = |queue: &&Queue| self.path_from(b).any(|it| it.id == queue.id);
        self.path_from(a).find(is_above_b).map_or(0, |queue| queue.depth)
    }

    /// Adds a queue that is not there as if it had been removed. `None` for what is no path.
    pub(super) fn find_or_remember(&mut self, path: &str, now: Millis) -> Option<QueueKey> {
        let below_root =
            path.strip_prefix("root").filter(|it| it.is_empty() || it.starts_with('.'))?;
        let ends = below_root.match_indices('.').skip(1).map(|(at, _)| "root".len() + at);
        Some(ends.chain([path.len()]).fold(ROOT, |parent, end| {
            self.find(&path[..end])
                .unwrap_or_else(|| self.add(path[..end].into(), Some(parent), now))
        }))
    }

    /// Takes out those removed queues that `is_spent` names, unless one below them stays. Returns
    /// whether there were any.
    pub(super) fn forget(&mut self, is_spent: impl Fn(&Queue) -> bool) -> bool {
        let mut needed = FxHashSet::default();
        for key in self.keys().rev() {
            let queue = &self.table[key];
            if queue.is_draining && !needed.contains(&key) && is_spent(queue) {
                self.by_path.remove(&self.table.remove(key).path);
            } else {
                needed.extend(queue.parent);
            }
        }
        let has_forgotten = self.table.len() < self.order.len();
        if has_forgotten {
            Arc::make_mut(&mut self.order).retain(|&key| self.table.get(key).is_some());
            for key in self.keys() {
                let mut children = std::mem::take(&mut self.table[key].children);
                children.retain(|&child| self.table.get(child).is_some());
                self.table[key].children = children;
            }
        }
        has_forgotten
    }

    /// Queues are matched by path and keep their ledgers. Those left out drain under their old limits.
    pub(super) fn configure(
        &mut self,
        root: &QueueSpec,
        resources: &mut ResourceNames,
        now: Millis,
    ) {
        for key in self.keys() {
            self.table[key].is_draining = true;
            self.table[key].children.clear();
        }
        self.configure_subtree(root, None, resources, now);
        for key in self.keys() {
            if let Queue { is_draining: true, parent: Some(parent), .. } = self.table[key] {
                self.table[parent].children.push(key);
            }
        }
    }

    /// Works out what each queue has from its ancestors.
    pub(super) fn derive(&mut self, names: &ResourceNames, roots_by_rank: Option<Millis>) {
        self.countable.iter().for_each(|(it, most)| self.table[ROOT].max.tighten(it, most));
        for key in self.keys() {
            let mut limit = self.table[key].max.clone();
            let inherited =
                self.table[key].parent.iter().flat_map(|&it| self.table[it].limit.iter());
            inherited.for_each(|(resource, bound)| limit.tighten(resource, bound));
            let own =
                roots_by_rank.filter(|_| key == ROOT).or(self.table[key].spec.preemption.by_rank);
            // No task is evicted in the instant in which it starts.
            self.table[key].by_rank = own.filter(|it| *it < NEVER).map(|it| it.max(SECOND));
            let has_rivals = self.path_from(key).any(|queue| queue.by_rank.is_some());
            let has_guarantee = self.path_from(key).any(|queue| !queue.guaranteed.is_empty());
            let has_flavors =
                self.path_from(key).any(|it| !names.flavors_in(&it.guaranteed).is_empty());
            let queue = &mut self.table[key];
            queue.is_guaranteed_flavors = has_flavors;
            queue.limit = limit;
            queue.may_evict = has_guarantee || has_rivals || queue.spec.preemption.within;
            queue.over_max_since = queue.over_max_since.filter(|_| queue.enforces_max());
        }
        self.by_rank = self.keys().filter(|&key| self.table[key].by_rank.is_some()).collect();
        self.enforcing = self.keys().filter(|&key| self.table[key].enforces_max()).collect();
        self.enforcing.sort_by_key(|&key| Reverse(self.table[key].depth));
    }

    fn configure_subtree(
        &mut self,
        spec: &QueueSpec,
        parent: Option<QueueKey>,
        resources: &mut ResourceNames,
        now: Millis,
    ) {
        let path = parent.map_or_else(
            || "root".to_owned(),
            |parent| format!("{}.{}", self.table[parent].path, spec.name),
        );
        let key = self.find(&path).unwrap_or_else(|| self.add(path.into(), parent, now));
        let mut guaranteed = spec.guaranteed.clone();
        guaranteed.retain(|_, amount| *amount > 0);
        spec.limits.iter().flat_map(|it| it.max.keys()).for_each(|name| _ = resources.intern(name));
        let queue = &mut self.table[key];
        queue.guaranteed = resources.bounds(&guaranteed);
        queue.max = resources.bounds(&spec.max);
        queue.is_draining = false;
        queue.spec = QueueSpec {
            name: spec.name.clone(),
            guaranteed,
            max: spec.max.clone(),
            limits: spec.limits.clone(),
            properties: spec.properties.clone(),
            is_parent: spec.is_parent || !spec.children.is_empty(),
            children: Vec::new(),
            ..*spec
        };
        if let Some(parent) = parent {
            self.table[parent].children.push(key);
        }
        for child in &spec.children {
            self.configure_subtree(child, Some(key), resources, now);
        }
    }

    fn add(&mut self, path: Arc<str>, parent: Option<QueueKey>, now: Millis) -> QueueKey {
        let depth = parent.map_or(0, |parent| self.table[parent].depth + 1);
        let key = self.table.insert(|serial, key| Queue {
            id: QueueId { serial, key },
            path: path.clone(),
            parent,
            depth,
            children: Vec::new(),
            spec: QueueSpec::named(""),
            is_draining: true,
            guaranteed: Bounds::default(),
            max: Bounds::default(),
            limit: Bounds::default(),
            quotas: SmallVec::new(),
            ledger: Ledger::new(now),
            meter: Meter::default(),
            entitlement: Entitlement::default(),
            bands: FxHashMap::default(),
            active: Vec::new(),
            own_tasks: 0,
            free_riders: 0,
            may_evict: false,
            by_rank: None,
            is_guaranteed_flavors: false,
            over_max_since: None,
            marks: FxHashSet::default(),
            tenures: FxHashMap::default(),
        });
        self.by_path.insert(path, key);
        Arc::make_mut(&mut self.order).push(key);
        key
    }
}
