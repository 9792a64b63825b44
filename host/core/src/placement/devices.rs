//! Gives the fractions of a layout their devices.

use itertools::Itertools;

use crate::model::{Assignment, Assignments, PodSet, PodSetAssignment, Space};
use crate::state::{Node, State};

/// The same layout, in which each task that has a fraction is a part of its own.
pub fn lay_out(
    state: &State,
    layout: &[PodSetAssignment],
    room_on: &dyn Fn(&Node) -> Space,
) -> Option<Assignments> {
    if !layout.iter().any(|it| it.grant().on_node.has_fractions()) {
        return Some(layout.into());
    }
    let mut tasks = singly(layout);
    for (node, positions) in (0..tasks.len()).into_group_map_by(|&it| tasks[it].node()) {
        let wanted = positions.iter().map(|&it| &tasks[it].grant().on_node).collect_vec();
        for (position, on_node) in positions.iter().zip(room_on(&state[node]).pack(&wanted)?) {
            tasks[*position].assignment =
                Assignment { node, grant: tasks[*position].grant().with(on_node) };
        }
    }
    Some(tasks)
}

pub fn singly(layout: &[PodSetAssignment]) -> Assignments {
    let each = |it: &PodSetAssignment| {
        let one = PodSetAssignment { set: PodSet { count: 1, ..it.set }, ..it.clone() };
        std::iter::repeat_n(one, it.set.count as usize)
    };
    layout.iter().flat_map(each).collect()
}
