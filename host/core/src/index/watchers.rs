//! For each node, the equivalence classes that have few others to go to.

use smallvec::SmallVec;

use crate::model::{ClassKey, Column, NodeKey};
use crate::state::{EquivalenceClass, State};

/// Each class comes with its serial, since its key may pass to another. Start afresh when nodes'
/// labels change.
#[derive(Default)]
pub(super) struct Watchers {
    by_node: Column<NodeKey, SmallVec<[(ClassKey, u64); 2]>>,
    serials: Column<ClassKey, Option<u64>>,
}

impl Watchers {
    pub fn watch(&mut self, state: &State, class: &EquivalenceClass, nodes: &[NodeKey]) {
        if self.serials[class.key].replace(class.serial) == Some(class.serial) {
            return;
        }
        for &node in nodes {
            let watchers = &mut self.by_node[node];
            if watchers.len() == watchers.capacity() {
                watchers.retain(|it| class_of(state, it).is_some());
            }
            watchers.push((class.key, class.serial));
        }
    }

    pub fn of<'a>(
        &self,
        state: &'a State,
        node: NodeKey,
    ) -> impl Iterator<Item = &'a EquivalenceClass> {
        self.by_node.get(node).into_iter().flatten().filter_map(|it| class_of(state, it))
    }
}

fn class_of<'a>(
    state: &'a State,
    &(key, serial): &(ClassKey, u64),
) -> Option<&'a EquivalenceClass> {
    state.classes().table.get(key).filter(|class| class.serial == serial)
}
