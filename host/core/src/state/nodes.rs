//! The nodes, and what is taken of each.

use std::collections::{BTreeMap, btree_map};

use rustc_hash::FxHashSet;

use crate::model::{
    Amount, Amounts, JobKey, NodeId, NodeKey, NodeSpec, Resource, ResourceNames, Space, Table,
    TaskKey, Total,
};

pub struct Node {
    pub id: NodeId,
    pub spec: NodeSpec,
    /// Its position among the kinds of node.
    pub kind: usize,
    pub online: bool,
    pub capacity: Space,
    /// By our tasks and by foreign use.
    pub used: Space,
    pub foreign: Amounts,
    /// The parts of our use and of foreign use that never leave.
    pub resident: Space,
    pub foreign_resident: Amounts,
    /// Held for a job that has waited long.
    pub reserved: Space,
    /// Held for tasks whose victims are still stopping.
    pub nominated: Space,
    /// The part of `used` that is being evicted.
    pub leaving: Space,
    /// What a task may take now.
    pub free: Space,
    pub tasks: Vec<TaskKey>,
    /// Whose reservation holds room here; there is at most one.
    pub holder: Option<JobKey>,
}

impl Node {
    /// The room there will be once evictions under way are done, reserved room included.
    pub fn prospect(&self) -> Space {
        let mut room = self.unclaimed();
        room.add(&self.leaving);
        room
    }

    pub fn prospect_of(&self, r: Resource) -> Amount {
        self.capacity.get(r) - self.used.get(r) + self.leaving.get(r) - self.nominated.get(r)
    }

    /// The most room that it will ever have.
    pub fn ceiling(&self) -> Space {
        let mut room = self.capacity.clone();
        room.subtract(&self.resident);
        room.add_amounts(&self.foreign_resident, -1);
        room
    }

    /// What is left once our tasks have ended, but for residents.
    pub fn drained(&self) -> Space {
        let mut room = self.capacity.clone();
        room.add_amounts(&self.foreign, -1);
        room.subtract(&self.resident);
        room
    }

    pub fn is_reserved(&self) -> bool {
        self.holder.is_some()
    }

    pub fn unused(&self) -> Space {
        let mut room = self.capacity.clone();
        room.subtract(&self.used);
        room
    }

    /// What is neither used nor nominated; it may be less than nothing.
    pub fn unclaimed(&self) -> Space {
        let mut room = self.unused();
        room.subtract(&self.nominated);
        room
    }

    /// For a job that has reserved those nodes.
    pub fn free_to(&self, reserved: &FxHashSet<NodeKey>) -> Space {
        if reserved.contains(&self.id.key) { self.unclaimed() } else { self.free.clone() }
    }

    pub fn has_free_devices(&self, names: &ResourceNames) -> bool {
        self.free.nonzero().any(|(it, _)| names.is_device(it))
    }

    pub fn shares_devices(&self) -> bool {
        [&self.capacity, &self.used, &self.nominated, &self.reserved]
            .iter()
            .any(|it| it.has_fractions())
    }

    fn work_out_free(&self) -> Space {
        if self.online && self.shares_devices() {
            return self.work_out_free_devices();
        }
        Space::from(Amounts::from_fn(if self.online { self.capacity.len() } else { 0 }, |r| {
            let uncovered = (self.nominated.get(r) - self.leaving.get(r)).max(0);
            (self.capacity.get(r) - self.used.get(r) - uncovered - self.reserved.get(r)).max(0)
        }))
    }

    /// What is free both now and once evictions under way are done.
    fn work_out_free_devices(&self) -> Space {
        let mut free = self.unused();
        free.subtract(&self.reserved);
        for (resource, _) in self.nominated.nonzero() {
            let mut later = self.prospect();
            later.subtract(&self.reserved);
            free.lower_in(resource, &later);
        }
        free.clamped()
    }
}

#[derive(Default)]
pub struct Nodes {
    pub(super) table: Table<NodeKey, Node>,
    by_name: BTreeMap<String, NodeKey>,
    pub online: usize,

    pub free: Total,
    /// What online nodes add up to, with cores counted as vcores.
    pub capacity: Total,
    /// The same for all nodes, in their own cores.
    pub installed: Total,
}

impl Nodes {
    pub fn get(&self, key: NodeKey) -> Option<&Node> {
        self.table.get(key)
    }

    pub fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        self.table.values()
    }

    pub fn keys(&self) -> Vec<NodeKey> {
        self.table.keys()
    }

    pub fn by_name(&self) -> btree_map::Values<'_, String, NodeKey> {
        self.by_name.values()
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// It starts offline, with no capacity.
    pub(super) fn add(&mut self, spec: NodeSpec) -> NodeId {
        let name = spec.name.clone();
        let [capacity, used, resident, reserved, nominated, leaving, free] = Default::default();
        let key = self.table.insert(|serial, key| Node {
            id: NodeId { serial, key },
            spec,
            kind: 0,
            online: false,
            capacity,
            used,
            foreign: Amounts::default(),
            resident,
            foreign_resident: Amounts::default(),
            reserved,
            nominated,
            leaving,
            free,
            tasks: Vec::new(),
            holder: None,
        });
        self.by_name.insert(name, key);
        self.table[key].id
    }

    /// It must be offline.
    pub(super) fn remove(&mut self, key: NodeKey) -> Node {
        self.by_name.remove(&self.table[key].spec.name);
        self.table.remove(key)
    }

    pub(super) fn change(&mut self, key: NodeKey, change: impl FnOnce(&mut Node)) {
        let node = &mut self.table[key];
        let was_online = node.online;
        change(node);
        self.online = self.online + usize::from(node.online) - usize::from(was_online);

        self.free.add(&node.free, -1);
        node.free = node.work_out_free();
        self.free.add(&node.free, 1);
    }
}
