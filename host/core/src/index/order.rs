//! The host's order of nodes, which under `auto` depends on what a task asks for.

use smallvec::SmallVec;

use crate::model::{Amount, BYTES, Column, DEVICE, NodeKey, NodeOrder, Resource};
use crate::state::{EquivalenceClass, Node, State};

/// In a tier, set for all but places on shared devices.
const WHOLE: u32 = 1 << 31;
/// Below a shared device's room, in a tier, is its node's.
const NODE_BITS: u32 = 21;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    tier: u32,
    load: u64,
    /// Its rank among all names, which compares faster than the name.
    name: u32,
}

impl Position {
    pub const PAST_ALL: Self = Self { tier: u32::MAX, load: u64::MAX, name: u32::MAX };

    /// No shared device before it holds the amount.
    pub fn first_holding(amount: Amount) -> Self {
        Self { tier: (amount as u32) << NODE_BITS, ..Self::default() }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Load,
    /// By what the node has free of a device.
    Whole(Resource),
    /// A node has a place for each of its shared devices. All come before those of `Whole`.
    Shared(Resource),
}

/// All that positions depend on, but for the node itself.
#[derive(Default)]
pub struct Scales {
    order: NodeOrder,
    weights: Vec<(Resource, f64)>,
    devices: Vec<Resource>,
    names: Column<NodeKey, u32>,
}

impl Scales {
    /// Weights may name resources that nothing has yet, and those stay out of policies' accounts.
    pub fn new(state: &State) -> Self {
        let (sort, resources) = (&state.settings().node_sort, state.resources());
        let plain = || (0..resources.len()).filter(|&it| !resources.is_flavor(it));
        let weight_of = |resource| match sort.weights.is_empty() {
            true => (resource <= BYTES || resources.is_device(resource)).then_some(1.0),
            false => sort.weights.get(&resources.all()[resource]).copied(),
        };
        let mut names = Column::default();
        (0..).zip(state.nodes().by_name()).for_each(|(rank, &node)| names[node] = rank);
        Self {
            order: sort.order,
            weights: plain().filter_map(|it| Some((it, weight_of(it)?))).collect(),
            devices: plain()
                .filter(|&it| sort.order == NodeOrder::Auto && resources.is_device(it))
                .collect(),
            names,
        }
    }

    pub fn goes_by_load(&self, state: &State, class: &EquivalenceClass) -> bool {
        self.order_of(state, class) == Order::Load
    }

    pub fn name_rank(&self, node: NodeKey) -> u32 {
        self.names[node]
    }

    /// Of several devices, the one of which it takes the largest part of the cluster counts.
    pub fn order_of(&self, state: &State, class: &EquivalenceClass) -> Order {
        let part = |it| class.asked.get(it) as f64 / state.nodes().installed.get(it) as f64;
        let asked = self.devices.iter().copied().filter(|&it| class.asked.get(it) > 0);
        match asked.reduce(|best, it| if part(it) > part(best) { it } else { best }) {
            None => Order::Load,
            Some(device) if class.asked.get(device) % DEVICE == 0 => Order::Whole(device),
            Some(device) => Order::Shared(device),
        }
    }

    /// For a class of that order.
    pub fn position(&self, order: Order, class: &EquivalenceClass, node: &Node) -> Position {
        match order {
            Order::Load => self.by_load(node),
            Order::Whole(device) => self.by_whole(node, device),
            Order::Shared(it) => match node.free.tightest(it, class.asked.get(it) % DEVICE) {
                Some((free, _)) => self.by_shared(node, it, free),
                None => self.by_whole(node, it),
            },
        }
    }

    /// All that the node has for any class.
    pub fn positions(&self, order: Order, node: &Node) -> SmallVec<[Position; 1]> {
        match order {
            Order::Load => SmallVec::from_buf([self.by_load(node)]),
            Order::Whole(it) | Order::Shared(it) if node.free.get(it) == 0 => SmallVec::new(),
            Order::Whole(device) => SmallVec::from_buf([self.by_whole(node, device)]),
            Order::Shared(device) => {
                let frees = node.free.shared(device).filter(|&(free, _)| free > 0);
                let mut all: SmallVec<_> =
                    frees.map(|(free, _)| self.by_shared(node, device, free)).collect();
                all.sort_unstable();
                all.dedup();
                all
            }
        }
    }

    /// A task with no device strands least where least of them is free.
    fn by_load(&self, node: &Node) -> Position {
        let free = self.devices.iter().filter(|&&it| node.free.get(it) > 0);
        let part = |&it: &Resource| {
            (node.free.get(it) as f64 / node.capacity.get(it) as f64 * 1000.0).ceil() as u32
        };
        let tier = free.map(part).sum();
        let load = self.load(node);
        let load = if self.order == NodeOrder::Binpacking { !load } else { load };
        Position { tier, load, name: self.names[node.id.key] }
    }

    fn by_whole(&self, node: &Node, device: Resource) -> Position {
        let tier = WHOLE | node.free.get(device).min((WHOLE - 2).into()) as u32;
        // Among equals, a node's other devices are kept for tasks that want them too.
        let has_others = self.devices.iter().any(|&it| it != device && node.free.get(it) > 0);
        let load = !self.load(node) & (u64::MAX >> u32::from(!has_others));
        Position { tier, load, name: self.names[node.id.key] }
    }

    fn by_shared(&self, node: &Node, device: Resource, free: Amount) -> Position {
        let on_node = node.free.get(device).min((1 << NODE_BITS) - 1) as u32;
        Position {
            tier: Position::first_holding(free).tier | on_node,
            ..self.by_whole(node, device)
        }
    }

    /// The bits of a float that is not negative sort as the float does.
    fn load(&self, node: &Node) -> u64 {
        let (mut used, mut total) = (0.0, 0.0);
        for &(resource, weight) in &self.weights {
            let capacity = node.capacity.get(resource);
            if capacity > 0 {
                used += weight * (node.used.get(resource) as f64 / capacity as f64);
                total += weight;
            }
        }
        f64::to_bits(if total > 0.0 { used / total } else { 0.0 })
    }
}
