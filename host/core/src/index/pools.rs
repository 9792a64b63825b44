//! The nodes that each equivalence class could ever use, as long as they stay online.

use rustc_hash::FxHashSet;

use super::Index;
use crate::model::{ClassKey, Column, Key, NodeSet};
use crate::state::{Node, Stamp, State, Topic};

#[derive(Default)]
pub struct Pools {
    /// With the serial of the class.
    known: Column<ClassKey, Option<(u64, NodeSet)>>,
    waited_for: FxHashSet<ClassKey>,
}

impl Index for Pools {
    fn catch_up(&mut self, state: &State, since: Stamp) {
        if state.changes().any_since(since, &[Topic::Layout]) {
            self.known = Column::default();
        }
        for key in state.changes().classes.since(since) {
            _ = match state.classes().table.get(key).is_some_and(|class| class.asks > 0) {
                true => self.waited_for.insert(key),
                false => self.waited_for.remove(&key),
            };
        }
    }
}

impl Pools {
    pub fn of(&mut self, state: &State, key: ClassKey) -> &NodeSet {
        let (class, known) = (&state[key], &mut self.known[key]);
        known.take_if(|(serial, _)| *serial != class.serial);
        let could_use = |node: &&Node| {
            node.online
                && class.grant_on(node).is_some_and(|it| it.on_node.fits_in(&node.ceiling()))
                && state.constraints().suits(&class.request, node.id, &node.spec)
        };
        let pool = || {
            let nodes = state.nodes().iter().filter(could_use);
            (class.serial, nodes.map(|node| node.id.key.position() as usize).collect())
        };
        &known.get_or_insert_with(pool).1
    }

    pub fn waited_for(&self) -> Vec<ClassKey> {
        self.waited_for.iter().copied().collect()
    }
}
