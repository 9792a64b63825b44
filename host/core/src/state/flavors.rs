//! Kinds of node, and what a task is charged for the flavors of its node.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Node, State, Topic, allocations, configuration, grants, nominations, reservations};
use crate::model::*;

/// Nodes of one kind give a request the same grant.
#[derive(Clone, Default, PartialEq)]
pub struct NodeKind {
    pub processor: usize,
    /// Each flavored resource that it has, with its flavor, or itself if the node names none.
    pub flavors: SmallVec<[(Resource, Resource); 1]>,
}

/// Finds the node's kind, and charges its tasks anew if its flavors have changed.
pub(super) fn classify(state: &mut State, key: NodeKey, processor: usize) {
    let new = NodeKind { processor, flavors: flavors_of(state, key) };
    let kinds = &mut state.processors.kinds;
    let has_changed =
        kinds.get(state.nodes.table[key].kind).is_some_and(|old| old.flavors != new.flavors);
    let kind = kinds.iter().position(|known| *known == new).unwrap_or_else(|| {
        kinds.push(new.clone());
        state.processors.lacks_grants = true;
        kinds.len() - 1
    });
    state.change_node(key, |node| node.kind = kind);
    if !has_changed {
        return;
    }
    reservations::cancel_on(state, key);
    nominations::withdraw_where(state, |_, gang| {
        gang.assignments.iter().any(|it| it.node() == key)
    });
    for task in state[key].tasks.clone() {
        let Grant { on_node, charge, .. } = &*state[task].assignment().grant;
        // What was a flavor may be one no longer, so the plain resources go by what it asked for.
        let surcharge = &state[state[task].template.class].surcharge;
        let is_plain = |it| on_node.get(it) > 0 || surcharge.get(it) > 0;
        let plain = |it| if is_plain(it) { charge.get(it) } else { 0 };
        let grant =
            Grant::new(on_node.clone(), Amounts::from_fn(charge.len(), plain), &new.flavors);
        allocations::recharge(state, task, Arc::new(grant));
    }
}

/// After a change to the setting.
pub(super) fn reclassify_all(state: &mut State) {
    state.naming(|state| state.resources.set_flavors(&state.settings.flavors));
    reservations::cancel_where(state, |_, _| true);
    for key in state.nodes.table.keys() {
        classify(state, key, state.processors.kind_of(&state[key]).processor);
    }
    state.processors.lacks_grants = true;
    grants::sum_capacity(state);
    state.changes.mark(Topic::Capacity);
    configuration::review_queues(state);
}

/// The flavors that a class's selector leaves it no choice of, each after its plain resource.
pub fn required_by(state: &State, class: ClassKey) -> SmallVec<[(Resource, Resource); 1]> {
    let required = |(resource, label): (&String, &String)| {
        let values = state[class].labels.get(label).filter(|values| values.len() == 1)?;
        let flavor = state.resources.find(&flavor_name(resource, values.first()?))?;
        Some((state.resources.plain(flavor), flavor))
    };
    state.settings.flavors.iter().filter_map(required).collect()
}

fn flavors_of(state: &mut State, key: NodeKey) -> SmallVec<[(Resource, Resource); 1]> {
    state.naming(|State { settings, resources, nodes, .. }| {
        let Node { capacity, spec, .. } = &nodes.table[key];
        let flavor = |(resource, label): (&String, &String)| {
            let plain = resources.find(resource).filter(|&it| capacity.get(it) > 0)?;
            let value = spec.labels.get(label).filter(|value| !value.is_empty());
            Some((plain, value.map_or(plain, |it| resources.intern(&flavor_name(resource, it)))))
        };
        settings.flavors.iter().filter_map(flavor).collect()
    })
}
