//! What kinds of processor there are, and what the vcores policy has said of them and of requests.

use std::sync::Arc;

use super::flavors::NodeKind;
use super::{Grants, Node, State, Topic, Transaction, accounts, classes, configuration};
use crate::model::*;
use crate::policy::Processor;

#[derive(Default)]
pub struct Processors {
    pub all: Vec<Processor>,
    /// The node whose labels policies read for each.
    stand_ins: Vec<NodeId>,
    /// What one node of each adds to the cluster. The newest may have yet to be rated.
    pub vcores: Vec<Amount>,
    /// The policy sets the charge and the eligible nodes, but not the cores that are set aside.
    pub keeps_requested_cores: bool,
    pub kinds: Vec<NodeKind>,
    /// A kind of node or a flavor is newer than the grants.
    pub lacks_grants: bool,
}

impl Processors {
    pub fn kind_of(&self, node: &Node) -> &NodeKind {
        &self.kinds[node.kind]
    }

    /// What the node adds to the cluster.
    pub fn capacity_of(&self, node: &Node) -> Amounts {
        let (mut added, kind) = (Amounts::clone(&node.capacity), self.kind_of(node));
        *added.at(CORES) = self.vcores[kind.processor];
        kind.flavors.iter().for_each(|&(plain, flavor)| *added.at(flavor) = added.get(plain));
        added
    }

    fn set_stand_in(&mut self, processor: usize, node: NodeId) {
        (self.all[processor].node, self.stand_ins[processor]) = (node.id(), node);
    }
}

/// Finds a node's processor, or makes the node stand for a new one.
pub(super) fn processor_of(state: &mut State, node: NodeKey) -> usize {
    let (id, node) = (state[node].id, &state[node]);
    let new = Processor {
        node: id.id(),
        cores: node.capacity.get(CORES) as f64 / amounts_per_unit(VCORE) as f64,
        threads_per_core: node.spec.threads_per_core,
        speed: node.spec.speed,
    };
    let is_alike = |known: &Processor| new == Processor { node: new.node, ..*known };
    let Some(known) = state.processors.all.iter().position(is_alike) else {
        state.processors.all.push(new);
        state.processors.stand_ins.push(id);
        return state.processors.all.len() - 1;
    };
    if state.node(state.processors.stand_ins[known]).is_err() {
        state.processors.set_stand_in(known, id);
    }
    known
}

/// For a node that is gone, or may have another processor now.
pub(super) fn replace_stand_in(state: &mut State, processor: usize, gone: NodeId) {
    if state.processors.stand_ins[processor] == gone
        && let Some(heir) =
            state.nodes.iter().find(|it| state.processors.kind_of(it).processor == processor)
    {
        state.processors.set_stand_in(processor, heir.id);
    }
}

/// Replaces the ratings of the processors from `first` on.
pub fn rate(tx: &mut Transaction<'_>, first: usize, vcores: Vec<Amount>) {
    tx.lasting().processors.vcores.splice(first.., vcores);
    sum_capacity(tx.lasting());
}

pub(super) fn sum_capacity(State { processors, nodes, .. }: &mut State) {
    let mut capacity = Total::default();
    nodes.iter().filter(|it| it.online).for_each(|it| capacity.add(&processors.capacity_of(it), 1));
    nodes.capacity = capacity;
}

pub fn keep_requested_cores(tx: &mut Transaction<'_>) {
    tx.lasting().processors.keeps_requested_cores = true;
}

/// It starts with no grants.
pub fn add_class(tx: &mut Transaction<'_>, request: &Arc<Request>) -> ClassKey {
    classes::add(tx.lasting(), request)
}

pub fn drop_idle_classes(tx: &mut Transaction<'_>) {
    classes::drop_idle(tx.lasting());
}

/// For a class that has no tasks yet.
pub fn grant(tx: &mut Transaction<'_>, class: ClassKey, grants: Grants) {
    let class = tx.lasting().class_mut(class);
    (class.least, class.grants) = (grants.least_on_node.lanes(), grants);
}

pub fn regrant(tx: &mut Transaction<'_>, all: Vec<(ClassKey, Grants)>) {
    let has_changed = all.iter().any(|(class, new)| tx[*class].grants.pending != new.pending);

    let waiting: Vec<(JobKey, ClassKey)> = if has_changed {
        tx.tasks
            .values()
            .filter(|task| task.placed().is_none())
            .map(|it| (it.job, it.template.class))
            .collect()
    } else {
        Vec::new()
    };
    waiting.iter().for_each(|&(job, class)| accounts::post_pending(tx.lasting(), job, class, -1));
    all.into_iter().for_each(|(class, grants)| grant(tx, class, grants));
    waiting.iter().for_each(|&(job, class)| accounts::post_pending(tx.lasting(), job, class, 1));
    tx.lasting().processors.lacks_grants = false;
    tx.lasting().changes.mark(Topic::Grants);
    configuration::note_new_suitability(tx);
}
