//! What searches for victims have learnt of each node.
//!
//! A search is kept, and serves the next preemptor of its class after catching up with what differs:
//! nodes that changed, and borrowers on other terms. A node that cannot be cleared is not looked at
//! again until one of those touches it, and one that can is planned once in a pass.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Clearances, Harms, Index};
use crate::laws::{Borrower, Preemptor, PrunedTree, Rights, Victim};
use crate::model::{Amounts, ClassKey, Key, NodeKey, NodeSet, QueueKey, sortable};
use crate::policy::Harm;
use crate::state::{EquivalenceClass, Stamp, State, Topic};

const SEARCHES_KEPT: usize = 1024;

/// The class and the rights must match. The rest keeps apart preemptors whose borrowers would
/// differ much.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Kind {
    /// A serial, since a key may pass to another class.
    class: u64,
    rights: Rights,
    priority: i32,
    outermost: Option<QueueKey>,
    own_leaf: Option<QueueKey>,
}

/// Of a plan. Lower is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score {
    evicts: bool,
    breaks_a_guarantee: bool,
    pub opt_outs: u32,
    tier: i64,
    cost: i64,
    pub tasks: usize,
}

impl Score {
    pub fn of<'a>(victims: impl Iterator<Item = &'a Victim>, breaks_a_guarantee: bool) -> Self {
        let (mut harm, mut opt_outs, mut tasks) = (Harm::NOTHING, 0, 0);
        for victim in victims {
            harm = harm + victim.harm.unwrap_or(Harm::NOTHING);
            (opt_outs, tasks) = (opt_outs + victim.opt_outs, tasks + victim.tasks().len());
        }
        let (tier, cost) = (harm.tier, sortable(harm.cost));
        Self { evicts: tasks > 0, breaks_a_guarantee, opt_outs, tier, cost, tasks }
    }

    /// What outweighs a preferred domain or flavor.
    pub fn gravity(self) -> (bool, bool) {
        (self.evicts, self.breaks_a_guarantee)
    }

    /// Whether it is worse in nothing but its cost, which a task's own preferences outweigh.
    pub fn is_as_mild_as(self, other: Self) -> bool {
        Self { cost: other.cost, ..self } <= other && self.tasks <= other.tasks
    }

    pub fn without_cost(self) -> Self {
        Self { cost: 0, ..self }
    }

    /// As if the two plans had no victim in common.
    pub fn and(self, other: Self) -> Self {
        let cost = f64::from_bits(self.cost as u64) + f64::from_bits(other.cost as u64);
        Self {
            evicts: self.evicts || other.evicts,
            breaks_a_guarantee: self.breaks_a_guarantee || other.breaks_a_guarantee,
            opt_outs: self.opt_outs + other.opt_outs,
            tier: self.tier.max(other.tier),
            cost: sortable(cost),
            tasks: self.tasks + other.tasks,
        }
    }
}

pub struct Search {
    kind: Kind,
    pub class: ClassKey,
    pub tree: PrunedTree,
    as_of: Stamp,
    round: u64,
    /// The most that the victims on any one node are charged.
    pub peak: Amounts,
    firm_nodes: Vec<NodeKey>,
    /// A node that is in none of these three is hopeless.
    pub unchecked: NodeSet,
    /// With the rank of its name.
    pub planned: FxHashMap<NodeKey, Option<(Score, u32)>>,
    /// Those that have no plan for a lone task whatever the policy says, but might for a gang.
    pub barren: FxHashSet<NodeKey>,
    /// The plans, some of which are gone or have changed since.
    cheapest: BinaryHeap<Reverse<(Score, u32, NodeKey)>>,
    /// Among them are all checked nodes that have room for a task with no further eviction.
    pub roomy: FxHashSet<NodeKey>,
    /// Kept once a gang has had no plan.
    pub clearances: Option<Clearances>,
}

#[derive(Default)]
pub struct Searches(FxHashMap<Kind, Search>);

impl Index for Searches {
    fn catch_up(&mut self, state: &State, since: Stamp) {
        if state.changes().any_since(since, &[Topic::Suitability, Topic::Queues, Topic::NewNode]) {
            self.0.clear();
        }
    }
}

impl Searches {
    /// One that is up to date with `tree`. Give it back before the state changes.
    pub fn take(
        &mut self,
        (state, harms): (&State, &Harms),
        preemptor: &Preemptor,
        class: &EquivalenceClass,
        tree: PrunedTree,
    ) -> Search {
        let mut path = state.queues().path_from(preemptor.leaf);
        let kind = Kind {
            class: class.serial,
            rights: preemptor.rights.clone(),
            priority: preemptor.priority,
            outermost: path.find(|it| it.depth == preemptor.rights.fence).map(|it| it.id.key),
            own_leaf: preemptor.outranks_its_own(state).then_some(preemptor.leaf),
        };
        let mut search = self.0.remove(&kind).unwrap_or_else(|| Search::new(state, kind, class));
        if search.firm_nodes != preemptor.firm_nodes {
            let old = std::mem::replace(&mut search.firm_nodes, preemptor.firm_nodes.clone());
            old.iter().chain(&preemptor.firm_nodes).for_each(|&node| search.doubt(node));
        }
        search.catch_up(state, harms, tree);
        search
    }

    pub fn give_back(&mut self, search: Search) {
        if self.0.len() >= SEARCHES_KEPT {
            self.0.clear();
        }
        self.0.insert(search.kind.clone(), search);
    }
}

impl Search {
    /// It starts with no borrowers, so only nodes that have room coming are of interest.
    fn new(state: &State, kind: Kind, class: &EquivalenceClass) -> Self {
        let with_room = state.nodes().iter().filter(|node| {
            let mut needs = class.grants.least_on_node.nonzero();
            needs.all(|(resource, need)| need <= node.prospect_of(resource))
        });
        Self {
            kind,
            class: class.key,
            tree: PrunedTree::default(),
            as_of: state.changes().now(),
            round: 0,
            peak: Amounts::default(),
            unchecked: with_room.map(|node| node.id.key.position() as usize).collect(),
            planned: FxHashMap::default(),
            barren: FxHashSet::default(),
            firm_nodes: Vec::new(),
            cheapest: BinaryHeap::new(),
            roomy: FxHashSet::default(),
            clearances: None,
        }
    }

    pub fn note_plan(&mut self, node: NodeKey, plan: Option<(Score, u32)>) {
        self.planned.insert(node, plan);
        self.cheapest.extend(plan.map(|(score, name)| Reverse((score, name, node))));
    }

    /// The node with the lowest score, and then the first name.
    pub fn cheapest(&mut self) -> Option<NodeKey> {
        let is_current = |Reverse((score, name, node)): &Reverse<(Score, u32, NodeKey)>| {
            self.planned.get(node) == Some(&Some((*score, *name)))
        };
        if self.cheapest.len() > 4 * self.planned.len() {
            let all = self
                .planned
                .iter()
                .filter_map(|(&node, plan)| plan.map(|(score, name)| Reverse((score, name, node))));
            self.cheapest = all.collect();
        }
        while self.cheapest.peek().is_some_and(|it| !is_current(it)) {
            self.cheapest.pop();
        }
        self.cheapest.peek().map(|Reverse((.., node))| *node)
    }

    /// From now on.
    pub fn keep_clearances(&mut self) {
        self.clearances.get_or_insert_with(|| {
            let mut hopeful = self.unchecked.clone();
            self.planned
                .keys()
                .chain(&self.barren)
                .for_each(|it| hopeful.grow_and_insert(it.position() as usize));
            Clearances::of(hopeful)
        });
    }

    fn catch_up(&mut self, state: &State, harms: &Harms, tree: PrunedTree) {
        let changes = state.changes();
        let since = std::mem::replace(&mut self.as_of, changes.now());
        let mut unchecked = Vec::new();
        if std::mem::replace(&mut self.round, harms.round) != harms.round
            || changes.any_since(since, &[Topic::Plans, Topic::Openings])
        {
            self.cheapest.clear();
            self.planned
                .drain()
                .for_each(|(node, _)| self.unchecked.grow_and_insert(node.position() as usize));
        }
        unchecked.extend(changes.nodes.since(since));

        let old = std::mem::replace(&mut self.tree, tree);
        let is_unchanged = |new: &&Borrower| {
            old.position(new.leaf)
                .is_some_and(|old_at| self.treats_alike((&old, &old[old_at]), new))
                && (self.planned.is_empty() || !harms.has_moved(state, new.leaf, since))
        };
        // A borrower that is gone can spoil a plan, but can give no hope.
        let is_missed = |old: &&Borrower| {
            (self.clearances.is_some() || !self.planned.is_empty())
                && self.tree.position(old.leaf).is_none()
        };
        let changed = self.tree.borrowers.iter().filter(|new| !is_unchanged(new));
        for borrower in changed.chain(old.borrowers.iter().filter(is_missed)) {
            unchecked.extend(state.tasks_in(borrower.leaf).map(|it| state[it].assignment().node));
        }
        for gang in changes.gangs.since(since).filter_map(|job| state.jobs().get(job)) {
            let tasks = gang.placed.iter().take_while(|_| self.tree.position(gang.queue).is_some());
            unchecked.extend(tasks.map(|&it| state[it].assignment().node));
        }
        unchecked.into_iter().for_each(|node| self.doubt(node));
    }

    fn doubt(&mut self, node: NodeKey) {
        let position = node.position() as usize;
        self.clearances.iter_mut().for_each(|it| it.doubt(node));
        self.unchecked.grow(position + 1);
        if !(self.unchecked.put(position) || self.planned.is_empty() && self.barren.is_empty()) {
            _ = (self.planned.remove(&node), self.barren.remove(&node));
        }
    }

    /// Floors make no difference while no node's victims could change their verdicts.
    fn treats_alike(&self, (tree, old): (&PrunedTree, &Borrower), new: &Borrower) -> bool {
        let mut floors = tree.floors_of(old).zip(self.tree.floors_of(new));
        old.terms == new.terms && floors.all(|(old, new)| old.judges_like(new, &self.peak))
    }
}
