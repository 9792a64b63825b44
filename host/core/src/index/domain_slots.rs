//! How many tasks of an equivalence class have room now in each domain.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Index, Partition};
use crate::model::{Column, NodeKey};
use crate::state::{EquivalenceClass, Stamp, State, Topic};

/// Over all tallies. Past it, they start afresh.
const COUNTS_KEPT: usize = 1 << 22;

/// A task that asks for nothing fits any number of times, and sums must still compare.
pub const MOST_SLOTS: u64 = u32::MAX as u64;

/// How many tasks have room: in all, and on nodes with no free device.
#[derive(Clone, Copy, Default)]
pub struct Places {
    pub all: u64,
    pub bare: u64,
}

impl Places {
    pub fn on(state: &State, node: NodeKey, all: u64) -> Self {
        Self {
            all,
            bare: if all > 0 && !state[node].has_free_devices(state.resources()) { all } else { 0 },
        }
    }
}

impl std::ops::Add for Places {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { all: self.all + other.all, bare: self.bare + other.bare }
    }
}

struct Tally {
    /// It keeps the address in the key from passing to another.
    partition: Arc<Partition>,
    as_of: Stamp,
    by_node: Column<NodeKey, Places>,
    by_domain: Arc<Vec<Places>>,
}

/// By the serial of the class and the address of the partition.
#[derive(Default)]
pub struct DomainSlots(RefCell<FxHashMap<(u64, usize), Tally>>);

impl Index for DomainSlots {
    fn catch_up(&mut self, state: &State, since: Stamp) {
        let tallies = self.0.get_mut();
        if tallies.len() * state.nodes().len() > COUNTS_KEPT
            || state.changes().any_since(since, &[Topic::NodeLabels, Topic::Suitability])
        {
            tallies.clear();
        }
    }
}

impl DomainSlots {
    /// The partition must be by the class's required label, if it has one, among others.
    pub fn of(
        &self,
        state: &State,
        class: &EquivalenceClass,
        partition: &Arc<Partition>,
    ) -> Arc<Vec<Places>> {
        let (mut tallies, changes) = (self.0.borrow_mut(), state.changes());
        let tally =
            tallies.entry((class.serial, Arc::as_ptr(partition).addr())).or_insert_with(|| {
                let by_domain = Arc::new(vec![Places::default(); partition.domains.len()]);
                Tally {
                    partition: partition.clone(),
                    as_of: Stamp::DAWN,
                    by_node: Column::default(),
                    by_domain,
                }
            });
        let (since, sums) = (
            std::mem::replace(&mut tally.as_of, changes.now()),
            Arc::make_mut(&mut tally.by_domain),
        );
        let mut count = |node: NodeKey| {
            if let Some(domain) = tally.partition.position_of(node) {
                let new = Places::on(state, node, slots_on(state, class, node));
                let (old, sum) =
                    (std::mem::replace(&mut tally.by_node[node], new), sums[domain] + new);
                sums[domain] = Places { all: sum.all - old.all, bare: sum.bare - old.bare };
            }
        };
        match since {
            Stamp::DAWN => state.nodes().iter().for_each(|node| count(node.id.key)),
            _ => changes.nodes.since(since).for_each(count),
        }
        tally.by_domain.clone()
    }
}

fn slots_on(state: &State, class: &EquivalenceClass, node: NodeKey) -> u64 {
    let node = &state[node];
    let slots = class
        .grant_on(node)
        .filter(|_| node.online)
        .map_or(0, |it| it.on_node.times_in(&node.free));
    let suits =
        slots > 0 && state.constraints().suits_in_a_domain(&class.request, node.id, &node.spec);
    if suits { slots.min(MOST_SLOTS) } else { 0 }
}
