//! The most that evictions could clear for a class, whatever the victims policy says.

use rustc_hash::FxHashMap;

use crate::model::{Amounts, Column, Key, NodeKey, NodeSet, QueueKey, Total};

/// Of one node.
#[derive(Default)]
pub struct Clearance {
    /// For tasks of the class, if all went that might.
    pub places: u32,
    /// With no further eviction. It counts only where there are places.
    pub room: Amounts,
}

#[derive(Default)]
pub struct Clearances {
    by_node: Column<NodeKey, Clearance>,
    uncounted: NodeSet,
    pub places: u64,
    pub room: Total,
    /// For each leaf, at least what any one of its victims frees of nodes.
    pub largest: FxHashMap<QueueKey, Amounts>,
}

impl Clearances {
    pub fn of(nodes: NodeSet) -> Self {
        Self { uncounted: nodes, ..Self::default() }
    }

    pub fn doubt(&mut self, node: NodeKey) {
        self.uncounted.grow_and_insert(node.position() as usize);
    }

    pub fn take_uncounted(&mut self) -> Vec<NodeKey> {
        std::mem::take(&mut self.uncounted).ones().map(|it| NodeKey::at(it as u32)).collect()
    }

    pub fn set(&mut self, node: NodeKey, new: Clearance) {
        self.places += u64::from(new.places);
        self.room.add(&new.room, 1);
        let old = std::mem::replace(&mut self.by_node[node], new);
        self.places -= u64::from(old.places);
        self.room.add(&old.room, -1);
    }
}
