//! How many tasks of each equivalence class the empty cluster holds on each flavor.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Index;
use crate::model::{Amounts, ClassKey, Resources};
use crate::state::{Stamp, State, Topic};

/// What one task is charged at least of the flavors of some nodes, and how many those hold.
pub type Offers = Arc<[(Amounts, u64)]>;

/// By the serial of the class.
#[derive(Default)]
pub struct FlavorSlots(RefCell<FxHashMap<u64, Offers>>);

impl Index for FlavorSlots {
    fn catch_up(&mut self, state: &State, since: Stamp) {
        let known = self.0.get_mut();
        if state.changes().any_since(since, &[Topic::Layout])
            || known.len() > 2 * state.classes().table.len()
        {
            known.clear();
        }
    }
}

impl FlavorSlots {
    /// On the online nodes, in the order in which the flavors were met.
    pub fn of(&self, state: &State, class: ClassKey) -> Offers {
        self.0
            .borrow_mut()
            .entry(state[class].serial)
            .or_insert_with(|| count(state, class))
            .clone()
    }
}

fn count(state: &State, class: ClassKey) -> Offers {
    let (class, names, mut slots) =
        (&state[class], state.resources(), BTreeMap::<&Resources, u64>::new());
    for node in state.nodes().iter().filter(|node| node.online) {
        if let Some(grant) = class.grant_on(node)
            && state.constraints().suits(&class.request, node.id, &node.spec)
        {
            let known = slots.entry(&grant.flavors).or_default();
            *known = known.saturating_add(grant.on_node.times_in(&node.ceiling()));
        }
    }
    let offer = |(flavors, slots): (&Resources, u64)| {
        let mut charge = Amounts::default();
        for &flavor in flavors.iter().filter(|&&it| names.is_flavor(it)) {
            *charge.at(flavor) = class.grants.least_charge.get(names.plain(flavor));
        }
        (charge, slots)
    };
    slots.into_iter().filter(|&(_, slots)| slots > 0).map(offer).collect()
}
