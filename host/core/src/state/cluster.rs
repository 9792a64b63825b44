//! Nodes come, change and go.

use super::{State, Topic, Transaction, configuration, flavors, grants, nominations, reservations};
use crate::model::*;

/// It starts offline, since its processor may have yet to be rated.
pub fn add_node(tx: &mut Transaction<'_>, spec: NodeSpec) -> Result<NodeId, Error> {
    let state = tx.lasting();
    spec.check()?;
    if state.nodes.has(&spec.name) {
        return Err(Error::DuplicateNode(spec.name));
    }
    check_cores(state, &spec, 0)?;
    let id = state.nodes.add(spec);
    state.changes.mark(Topic::NewNode);
    state.changes.mark(Topic::NodeLabels);
    install(state, id.key);
    Ok(id)
}

/// It is left offline, likewise. Its tasks stay, even if they no longer fit.
pub fn update_node(tx: &mut Transaction<'_>, key: NodeKey, spec: NodeSpec) -> Result<(), Error> {
    spec.check()?;
    if tx[key].spec.name != spec.name {
        return Err(Error::Invalid("a node cannot be renamed"));
    }
    check_cores(tx, &spec, tx[key].capacity.get(CORES))?;
    set_online(tx, key, false);
    let state = tx.lasting();
    if state[key].spec.labels != spec.labels {
        state.changes.mark(Topic::NodeLabels);
        let has_moved = |state: &State, it: &PodSetAssignment| {
            let topology =
                state[it.set.class()].request.topology.as_ref().filter(|_| it.node() == key);
            let label = topology.and_then(|topology| topology.required.as_ref());
            label.is_some_and(|label| state[key].spec.labels.get(label) != spec.labels.get(label))
        };
        nominations::withdraw_where(state, |state, gang| {
            gang.assignments.iter().any(|it| has_moved(state, it))
        });
    }
    let node = &mut state.nodes.table[key];
    let (id, old_processor) = (node.id, state.processors.kind_of(node).processor);
    node.spec = spec;
    state.nodes.installed.add(&node.capacity, -1);
    install(state, key);
    grants::replace_stand_in(state, old_processor, id);
    Ok(())
}

pub fn set_online(tx: &mut Transaction<'_>, key: NodeKey, online: bool) {
    let state = tx.lasting();
    if state[key].online == online {
        return;
    }
    if !online {
        reservations::cancel_on(state, key);
    }
    state.change_node(key, |node| node.online = online);
    let added = state.processors.capacity_of(&state[key]);
    state.nodes.capacity.add(&added, if online { 1 } else { -1 });
    state.change_layout(key);
    state.changes.mark(Topic::Capacity);
}

/// A constraint may now answer otherwise for this node, and filter others by what is on it.
pub fn note_new_suitability(tx: &mut Transaction<'_>, key: NodeKey) {
    let state = tx.lasting();
    state.touch_node(key);
    state.change_layout(key);
    state.changes.mark(Topic::Openings);
}

pub fn remove_node(tx: &mut Transaction<'_>, key: NodeKey) -> Result<(), Error> {
    if !tx[key].tasks.is_empty() {
        return Err(Error::NodeBusy(tx[key].spec.name.clone()));
    }
    set_online(tx, key, false);
    nominations::withdraw(tx, |_, gang| gang.assignments.iter().any(|it| it.node() == key));
    let state = tx.lasting();
    state.layers.forget_node(key);
    let node = state.nodes.remove(key);
    state.nodes.installed.add(&node.capacity, -1);
    grants::replace_stand_in(state, state.processors.kind_of(&node).processor, node.id);
    state.changes.node_specs.mark(key, &mut state.changes.now);
    state.changes.mark(Topic::NodeLabels);
    state.change_layout(key);
    Ok(())
}

pub fn set_foreign_use(tx: &mut Transaction<'_>, key: NodeKey, used: &Quantities) {
    let state = tx.lasting();
    let foreign = state.intern(used);
    state.change_node(key, |node| {
        node.used.add_amounts(&node.foreign, -1);
        node.used.add_amounts(&foreign, 1);
        node.foreign = foreign;
    });
}

pub fn set_foreign_residents(tx: &mut Transaction<'_>, key: NodeKey, used: &Quantities) {
    let state = tx.lasting();
    let resident = state.intern(used);
    if state[key].foreign_resident != resident {
        state.change_node(key, |node| node.foreign_resident = resident);
        state.change_layout(key);
    }
}

pub fn set_layer_cached(tx: &mut Transaction<'_>, node: NodeKey, layer: &str, is_cached: bool) {
    let state = tx.lasting();
    if state.layers.set(layer, node, is_cached) {
        state.touch_node(node);
    }
}

/// For a node that takes the place of one with `replaced` cores.
fn check_cores(state: &State, spec: &NodeSpec, replaced: Amount) -> Result<(), Error> {
    let cores = spec.resources.get(VCORE).copied().unwrap_or(0);
    match state.nodes.installed.get(CORES) - replaced + cores {
        ..=MAX_CORES => Ok(()),
        _ => Err(Error::AmountOutOfRange(VCORE.to_owned())),
    }
}

/// Gives a node the capacity and the processor of its spec. Nodes may add up to more than can be
/// counted, so long as no more is allocated.
fn install(state: &mut State, key: NodeKey) {
    let capacity = state.intern(&state[key].spec.resources.clone());
    state.nodes.installed.add(&capacity, 1);
    for (resource, _) in capacity.nonzero() {
        if state.nodes.installed.get(resource) == MAX_AMOUNT
            && state.queues.countable.get(resource).is_none()
        {
            state.queues.countable.tighten(resource, MAX_AMOUNT);
            configuration::review_queues(state);
        }
    }
    let capacity = Space::installed(capacity, &state.resources);
    state.change_node(key, |node| node.capacity = capacity);
    let processor = grants::processor_of(state, key);
    flavors::classify(state, key, processor);
    state.changes.node_specs.mark(key, &mut state.changes.now);
    state.change_layout(key);
}
