//! When each node will have room for another task of a class, if tasks end by their estimates.
//!
//! Under `easy` every pass needs the head's start and nodes. Where finding those from the timeline
//! has come to cost much, they are kept here, and follow the nodes that change.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::node_tree::{Room, most_in};
use super::nodes::REORDERS;
use super::order::{Order, Position, Scales};
use super::tree::SummaryTree;
use crate::model::*;
use crate::state::{EquivalenceClass, Node, Stamp, State, Topic};

const CLASSES_KEPT: usize = 8;
/// A forecast is cheap if it goes through no more tasks than so many nodes have on average.
const CHEAP_NODES: usize = 8;

/// Room for so many more tasks, once that one has ended. Those that are there now have none.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Vacancy {
    after: Option<(Millis, TaskId)>,
    node: NodeKey,
    tasks: u32,
}

/// What the head takes of each node.
pub struct Claim {
    pub class: ClassKey,
    pub start: Millis,
    /// How many tasks, but for those of the last vacancy.
    tasks: Arc<Column<NodeKey, u32>>,
    last: (NodeKey, u32),
}

impl Claim {
    pub fn tasks_on(&self, node: NodeKey) -> u32 {
        self.tasks.get(node).unwrap_or(&0) + if self.last.0 == node { self.last.1 } else { 0 }
    }
}

/// For one class. The head has the earliest vacancies, and a part of the first of the rest.
#[derive(Default)]
struct Calendar {
    as_of: Stamp,
    by_node: Column<NodeKey, SmallVec<[Vacancy; 1]>>,
    taken: BTreeSet<Vacancy>,
    rest: BTreeSet<Vacancy>,
    taken_tasks: u64,
    taken_on: Arc<Column<NodeKey, u32>>,
    leftovers: Leftovers,
}

/// In node order, the room that is free now and that the head may leave over.
#[derive(Default)]
struct Leftovers {
    as_of: Stamp,
    tree: SummaryTree<Position, Room>,
    entries: Column<NodeKey, Option<(Position, Lanes)>>,
    /// Where the head takes more or less than it did.
    outdated: NodeSet,
}

#[derive(Default)]
struct Known {
    as_of: Stamp,
    /// By the serial of the class.
    calendars: FxHashMap<u64, Calendar>,
    /// What forecasts have cost beyond a cheap one.
    excess: FxHashMap<u64, usize>,
}

#[derive(Default)]
pub struct Vacancies(RefCell<Known>);

impl Vacancies {
    /// For a forecast that went through so many tasks and nodes.
    pub fn note_forecast(&self, state: &State, class: &EquivalenceClass, cost: usize) {
        let (tasks, nodes) = (state.timeline().len(), state.nodes().online.max(1));
        let Some(excess) = cost.checked_sub(CHEAP_NODES * tasks.div_ceil(nodes)) else { return };
        let known = &mut *self.known(state);
        let sum = known.excess.entry(class.serial).or_default();
        *sum += excess;
        if *sum > tasks + nodes {
            known.excess.clear();
            if known.calendars.len() == CLASSES_KEPT {
                let oldest = known.calendars.iter().min_by_key(|(serial, it)| (it.as_of, **serial));
                oldest.map(|it| *it.0).into_iter().for_each(|it| _ = known.calendars.remove(&it));
            }
            known.calendars.entry(class.serial).or_default();
        }
    }

    /// `None` if the class is not kept, or that many have room now, or never.
    pub fn claim(&self, state: &State, set: PodSet) -> Option<Claim> {
        let (class, mut known) = (&state[set.class()], self.known(state));
        let calendar = known.calendars.get_mut(&class.serial)?;
        calendar.catch_up(state, class);
        calendar.balance(set.count.into());
        let last = calendar.rest.first()?;
        Some(Claim {
            class: class.key,
            start: last.after?.0,
            tasks: calendar.taken_on.clone(),
            last: (last.node, set.count - calendar.taken_tasks as u32),
        })
    }

    /// Of the nodes of which the head may leave so much, the first by load that is accepted.
    pub fn first_leftover(
        &self,
        (state, scales): (&State, &Scales),
        (claim, least): (&Claim, &Lanes),
        accepts: impl Fn(&Node) -> bool,
    ) -> Option<NodeKey> {
        self.leftovers(state, scales, claim)
            .find(&|_, room| least.may_fit_in(&room.most_free), &mut |_, node| {
                Some(NodeKey::at(node)).filter(|&node| accepts(&state[node]))
            })
    }

    /// The most `room_on` any node, which must be within what the head leaves.
    pub fn most_left(
        &self,
        (state, scales): (&State, &Scales),
        claim: &Claim,
        room_on: impl Fn(&Node) -> Lanes,
    ) -> Lanes {
        most_in(&self.leftovers(state, scales, claim), state, room_on)
    }

    fn leftovers(
        &self,
        state: &State,
        scales: &Scales,
        claim: &Claim,
    ) -> RefMut<'_, SummaryTree<Position, Room>> {
        RefMut::map(self.0.borrow_mut(), |known| {
            let class = &state[claim.class];
            let leftovers = &mut known.calendars.entry(class.serial).or_default().leftovers;
            leftovers.catch_up((state, scales), class, &claim.tasks);
            &mut leftovers.tree
        })
    }

    fn known(&self, state: &State) -> RefMut<'_, Known> {
        let (mut known, changes) = (self.0.borrow_mut(), state.changes());
        let since = std::mem::replace(&mut known.as_of, changes.now());
        if changes.any_since(since, REORDERS) || changes.any_since(since, &[Topic::Suitability]) {
            known.calendars.clear();
        }
        known
    }
}

/// All of them, at first.
fn changed_nodes(state: &State, as_of: &mut Stamp) -> Vec<NodeKey> {
    match std::mem::replace(as_of, state.changes().now()) {
        Stamp::DAWN => state.nodes().keys(),
        since => state.changes().nodes.since(since).collect(),
    }
}

impl Calendar {
    fn catch_up(&mut self, state: &State, class: &EquivalenceClass) {
        for node in changed_nodes(state, &mut self.as_of) {
            let new = state
                .nodes()
                .get(node)
                .map(|it| vacancies_on(state, class, it))
                .unwrap_or_default();
            if self.by_node.get(node) == Some(&new) {
                continue;
            }
            for old in std::mem::take(&mut self.by_node[node]) {
                if !self.rest.remove(&old) {
                    self.taken.remove(&old);
                    self.count(old, -1);
                }
            }
            for &vacancy in &new {
                match self.taken.last().is_some_and(|last| vacancy < *last) {
                    true => self.take(vacancy),
                    false => _ = self.rest.insert(vacancy),
                }
            }
            self.by_node[node] = new;
        }
    }

    fn balance(&mut self, tasks: u64) {
        while self.taken_tasks >= tasks
            && let Some(last) = self.taken.pop_last()
        {
            self.count(last, -1);
            self.rest.insert(last);
        }
        while let Some(&next) =
            self.rest.first().filter(|it| self.taken_tasks + u64::from(it.tasks) < tasks)
        {
            self.rest.pop_first();
            self.take(next);
        }
    }

    fn take(&mut self, vacancy: Vacancy) {
        self.taken.insert(vacancy);
        self.count(vacancy, 1);
    }

    fn count(&mut self, Vacancy { node, tasks, .. }: Vacancy, sign: i32) {
        self.taken_tasks = self.taken_tasks.strict_add_signed(i64::from(sign) * i64::from(tasks));
        let on_node = &mut Arc::make_mut(&mut self.taken_on)[node];
        *on_node = on_node.strict_add_signed(sign * tasks as i32);
        self.leftovers.outdated.grow_and_insert(node.position() as usize);
    }
}

fn vacancies_on(state: &State, class: &EquivalenceClass, node: &Node) -> SmallVec<[Vacancy; 1]> {
    let is_open = node.online
        && !node.is_reserved()
        && state.constraints().suits(&class.request, node.id, &node.spec);
    let Some(grant) = class.grant_on(node).filter(|_| is_open) else { return SmallVec::new() };
    let ending =
        node.tasks.iter().map(|&task| &state[task]).filter(|it| it.is_leaving() || !it.is_resident);
    let mut endings: SmallVec<[_; 16]> =
        ending.map(|it| ((it.allocation().ends, it.id), &it.assignment().grant.on_node)).collect();
    endings.sort_unstable_by_key(|&(end, _)| end);
    let (mut room, mut places) = (node.unclaimed(), 0);
    let steps = endings.into_iter().map(Some);
    let vacancies = [None].into_iter().chain(steps).filter_map(|ending| {
        ending.iter().for_each(|(_, freed)| room.add(freed));
        let before = std::mem::replace(
            &mut places,
            grant.on_node.times_in(&room).min(i32::MAX as u64) as u32,
        );
        (places > before).then(|| Vacancy {
            after: ending.map(|it| it.0),
            node: node.id.key,
            tasks: places - before,
        })
    });
    vacancies.collect()
}

impl Leftovers {
    fn catch_up(
        &mut self,
        (state, scales): (&State, &Scales),
        class: &EquivalenceClass,
        taken: &Column<NodeKey, u32>,
    ) {
        let mut nodes = changed_nodes(state, &mut self.as_of);
        nodes.extend(std::mem::take(&mut self.outdated).ones().map(|it| NodeKey::at(it as u32)));
        for key in nodes {
            let entry_of = |node: &Node| {
                let mut left = Amounts::clone(&node.capacity);
                let tasks = taken.get(key).copied().unwrap_or(0);
                class
                    .grant_on(node)
                    .into_iter()
                    .for_each(|it| left.add_times(&it.on_node, -i64::from(tasks)));
                (scales.position(Order::Load, class, node), left.lanes().min(node.free.lanes()))
            };
            let new = state.nodes().get(key).map(entry_of).filter(|it| it.1 != Lanes::ZERO);
            let old = std::mem::replace(&mut self.entries[key], new);
            if old != new {
                old.iter().for_each(|(position, _)| self.tree.remove(position));
                let room = |most_free| Room { most_free, last_change: Stamp::DAWN };
                new.into_iter()
                    .for_each(|(at, left)| self.tree.insert(at, room(left), key.position()));
            }
        }
    }
}
