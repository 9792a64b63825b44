//! The online nodes in one order. It catches up only when it is searched.

use std::cell::{Cell, Ref, RefCell};

use smallvec::SmallVec;

use super::order::{Order, Position, Scales};
use super::tree::{Summary, SummaryTree};
use crate::model::{Column, Key, Lanes, NodeKey};
use crate::state::{Node, Stamp, State};

#[derive(Clone, Copy, PartialEq)]
pub struct Room {
    pub most_free: Lanes,
    pub last_change: Stamp,
}

impl Summary for Room {
    const EMPTY: Self = Self { most_free: Lanes::ZERO, last_change: Stamp::DAWN };

    fn merge(self, other: &Self) -> Self {
        Self {
            most_free: self.most_free.max(other.most_free),
            last_change: self.last_change.max(other.last_change),
        }
    }
}

#[derive(Default)]
pub struct NodeTree(RefCell<Sorted>);

#[derive(Default)]
struct Sorted {
    as_of: Stamp,
    tree: SummaryTree<Position, Room>,
    positions: Column<NodeKey, SmallVec<[Position; 1]>>,
}

impl NodeTree {
    /// The scales and the order must always be the same.
    pub fn get(
        &self,
        state: &State,
        scales: &Scales,
        order: Order,
    ) -> Ref<'_, SummaryTree<Position, Room>> {
        let (since, changes) = (self.0.borrow().as_of, state.changes());
        if since != changes.now() {
            let mut sorted = self.0.borrow_mut();
            let positions = |node: &Node| scales.positions(order, node);
            match since {
                Stamp::DAWN => sorted.sort(state, positions),
                _ => changes
                    .nodes
                    .since(since)
                    .for_each(|it| sorted.reposition(state, it, positions)),
            }
            sorted.as_of = changes.now();
        }
        Ref::map(self.0.borrow(), |sorted| &sorted.tree)
    }
}

impl Sorted {
    fn sort(&mut self, state: &State, positions: impl Fn(&Node) -> SmallVec<[Position; 1]>) {
        let mut items = Vec::with_capacity(state.nodes().online);
        for node in state.nodes().iter().filter(|node| node.online) {
            let (key, room) = (node.id.key, room_on(state, node));
            self.positions[key] = positions(node);
            items.extend(self.positions[key].iter().map(|&it| (it, room, key.position())));
        }
        items.sort_unstable_by_key(|&(position, ..)| position);
        self.tree.rebuild(items);
    }

    fn reposition(
        &mut self,
        state: &State,
        key: NodeKey,
        positions: impl Fn(&Node) -> SmallVec<[Position; 1]>,
    ) {
        let known = &mut self.positions[key];
        known.iter().for_each(|position| self.tree.remove(position));
        known.clear();
        if let Some(node) = state.nodes().get(key).filter(|node| node.online) {
            *known = positions(node);
            known.iter().for_each(|&it| self.tree.insert(it, room_on(state, node), key.position()));
        }
    }
}

fn room_on(state: &State, node: &Node) -> Room {
    Room {
        most_free: node.free.lanes(),
        last_change: state.changes().nodes.last_change(node.id.key),
    }
}

/// The most `room_on` any node, of each resource apart. It must be no more than the tree records.
pub fn most_in(
    tree: &SummaryTree<Position, Room>,
    state: &State,
    room_on: impl Fn(&Node) -> Lanes,
) -> Lanes {
    let most = Cell::new(Lanes::ZERO);
    tree.find::<()>(&|_, room| !room.most_free.may_fit_in(&most.get()), &mut |_, node| {
        most.set(most.get().max(room_on(&state[NodeKey::at(node)])));
        None
    });
    most.get()
}
