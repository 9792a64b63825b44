//! Room that must come on the right devices, and not only in sum.

use std::sync::Arc;

use itertools::Itertools;

use crate::model::{Amount, Grant, NodeKey, Resource, Space, TaskKey};
use crate::state::State;

/// Tasks that find no devices on a node, in one resource, as things will be.
pub struct Packing {
    pub node: NodeKey,
    pub resource: Resource,
    /// Its position in the need.
    pub shortfall: usize,
    pub room: Space,
    pub tasks: Vec<Arc<Grant>>,
}

impl Packing {
    /// Whether there are fractions of the resource, and the tasks do not fit as things will be.
    pub fn is_needed(&self) -> bool {
        let mut all =
            self.tasks.iter().map(|it| &it.on_node).chain([&self.room]).flat_map(Space::fractions);
        all.any(|it| it.resource == self.resource) && !self.works_in(&self.room)
    }

    pub fn works_without(&self, state: &State, victims: impl Iterator<Item = TaskKey>) -> bool {
        let mut room = self.room.clone();
        let here = victims.map(|task| state[task].assignment()).filter(|it| it.node == self.node);
        here.for_each(|it| room.add(&it.grant.on_node));
        self.works_in(&room)
    }

    fn works_in(&self, room: &Space) -> bool {
        room.devices_for(self.resource, &self.tasks.iter().map(|it| &it.on_node).collect_vec())
            .is_some()
    }

    /// The shared device that a task is on here, with what is used of it and what the task uses.
    pub fn device_of(&self, state: &State, task: TaskKey) -> Option<(u32, Amount, Amount)> {
        let assignment = Some(state[task].assignment()).filter(|it| it.node == self.node)?;
        let own =
            assignment.grant.on_node.fractions().iter().find(|it| it.resource == self.resource)?;
        let all = self
            .room
            .fractions()
            .iter()
            .find(|it| (it.resource, it.device) == (own.resource, own.device))?;
        Some((own.device, -all.amount, own.amount))
    }
}
