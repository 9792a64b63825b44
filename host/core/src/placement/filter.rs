//! Whether a node may take a task.

use std::sync::Arc;

use super::devices::singly;
use crate::model::{Assignments, Grant, PodSetAssignment, Space};
use crate::state::{EquivalenceClass, Node, Reservation, State};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    /// Those that hold whatever else runs.
    Lasting,
    /// Those about the tasks placed now, too.
    All,
}

/// The class's grant on a node that could take it if it had the room.
pub fn suitable<'a>(
    state: &State,
    class: &'a EquivalenceClass,
    node: &Node,
) -> Option<&'a Arc<Grant>> {
    class.grant_on(node).filter(|_| state.constraints().suits(&class.request, node.id, &node.spec))
}

pub fn is_unsuited(state: &State, held: &Reservation) -> bool {
    held.assignments
        .iter()
        .any(|it| suitable(state, &state[it.set.class()], &state[it.node()]).is_none())
}

/// The class's grant on a node, if that fits in `room` and the rules agree.
pub fn fitting<'a>(
    state: &State,
    class: &'a EquivalenceClass,
    node: &Node,
    room: &Space,
    rules: Rules,
) -> Option<&'a Arc<Grant>> {
    let constraints = state.constraints();
    class.grant_on(node).filter(|grant| {
        grant.on_node.fits_in(room)
            && constraints.suits(&class.request, node.id, &node.spec)
            && (rules == Rules::Lasting || constraints.filter(&class.request, node.id))
    })
}

/// The layout, task by task, in an order in which the rules about other tasks admit each.
pub fn in_admitted_order(state: &State, layout: &[PodSetAssignment]) -> Option<Assignments> {
    let (mut waiting, mut admitted) = (singly(layout), Assignments::new());
    let mut supposition = state.constraints().suppose();
    while !waiting.is_empty() {
        let before = admitted.len();
        waiting.retain(|it| {
            let (request, node) = (&*state[it.set.class()].request, state[it.node()].id);
            let is_admitted = state.constraints().filter(request, node);
            if is_admitted {
                supposition.set(request, node, true);
                admitted.push(it.clone());
            }
            !is_admitted
        });
        if admitted.len() == before {
            return None;
        }
    }
    Some(admitted)
}
