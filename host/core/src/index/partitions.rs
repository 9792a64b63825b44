//! The nodes, divided into domains by the values of some labels.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Index;
use crate::model::{Column, Domain, NodeKey};
use crate::state::{Stamp, State, Topic};

/// Jobs may name any number of labels.
const PARTITIONS_KEPT: usize = 64;

/// A node that lacks one of the labels is in no domain.
pub struct Partition {
    /// In order of their values.
    pub domains: Vec<Domain>,
    positions: Column<NodeKey, Option<usize>>,
}

impl Partition {
    pub fn position_of(&self, node: NodeKey) -> Option<usize> {
        *self.positions.get(node)?
    }
}

#[derive(Default)]
pub struct Partitions(RefCell<BTreeMap<Vec<String>, Arc<Partition>>>);

impl Index for Partitions {
    fn catch_up(&mut self, state: &State, since: Stamp) {
        let known = self.0.get_mut();
        if known.len() > PARTITIONS_KEPT || state.changes().any_since(since, &[Topic::NodeLabels]) {
            known.clear();
        }
    }
}

impl Partitions {
    pub fn by(&self, state: &State, labels: &[String]) -> Arc<Partition> {
        let mut known = self.0.borrow_mut();
        known.entry(labels.to_vec()).or_insert_with(|| Arc::new(divide(state, labels))).clone()
    }
}

fn divide(state: &State, labels: &[String]) -> Partition {
    let mut by_values = FxHashMap::<SmallVec<[&String; 2]>, Vec<NodeKey>>::default();
    for node in state.nodes().iter() {
        if let Some(values) = labels.iter().map(|label| node.spec.labels.get(label)).collect() {
            by_values.entry(values).or_default().push(node.id.key);
        }
    }
    let domains: Vec<Domain> =
        by_values.into_iter().sorted_unstable().map(|it| it.1.into()).collect();
    let mut positions = Column::default();
    for (position, nodes) in domains.iter().enumerate() {
        nodes.iter().for_each(|&node| positions[node] = Some(position));
    }
    Partition { domains, positions }
}
