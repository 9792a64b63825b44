//! Numbers the values of the node labels that terms count by.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use apportion_core::NodeId;
use rustc_hash::FxHashMap;

use crate::NodeInfo;

/// The nodes that have one value of a label. Its number passes to another once it has none.
pub(crate) type Domain = u32;

/// Each node's domain, by the node's position.
#[derive(Clone, Default)]
pub(crate) struct Domains(Arc<Vec<Option<Domain>>>);

impl Domains {
    pub fn of(&self, node: NodeId) -> Option<Domain> {
        self.0.get(node.position()).copied().flatten()
    }

    fn set(&mut self, node: NodeId, domain: Option<Domain>) {
        let all = Arc::make_mut(&mut self.0);
        all.resize(all.len().max(node.position() + 1), None);
        all[node.position()] = domain;
    }
}

/// The nodes, divided by one label.
pub(crate) struct Topology {
    pub key: String,
    pub domains: Domains,
    /// With how many nodes have each.
    values: FxHashMap<String, (Domain, usize)>,
    unused: Vec<Domain>,
}

impl Topology {
    pub fn new<'a>(key: &str, nodes: impl Iterator<Item = (NodeId, &'a NodeInfo)>) -> Self {
        let (domains, values, unused) = Default::default();
        let mut topology = Self { key: key.to_owned(), domains, values, unused };
        nodes.for_each(|(id, node)| topology.add(id, node));
        topology
    }

    pub fn add(&mut self, id: NodeId, node: &NodeInfo) {
        let Some(value) = node.labels.get(&self.key) else { return };
        let next = self.values.len() as Domain;
        let fresh = || (self.unused.pop().unwrap_or(next), 0);
        let (domain, nodes) = self.values.entry(value.clone()).or_insert_with(fresh);
        *nodes += 1;
        self.domains.set(id, Some(*domain));
    }

    pub fn remove(&mut self, id: NodeId, node: &NodeInfo) {
        let Some(value) = node.labels.get(&self.key) else { return };
        let Some((domain, nodes)) = self.values.get_mut(value) else { return };
        *nodes -= 1;
        if *nodes == 0 {
            self.unused.push(*domain);
            self.values.remove(value);
        }
        self.domains.set(id, None);
    }
}

/// A sum for each domain. Those of zero are left out, so that a term costs no more than its pods.
#[derive(Clone, Default)]
pub(crate) struct Sums {
    all: Arc<FxHashMap<Domain, i64>>,
    /// The same whenever the sums are, however they came about.
    pub digest: u64,
}

impl Sums {
    pub fn get(&self, domain: Domain) -> i64 {
        self.all.get(&domain).copied().unwrap_or(0)
    }

    /// Returns what it was.
    pub fn add(&mut self, domain: Domain, change: i64) -> i64 {
        let sums = Arc::make_mut(&mut self.all);
        let old = sums.remove(&domain).unwrap_or(0);
        self.digest = self.digest.wrapping_add(scramble(domain.into()).wrapping_mul(change as u64));
        sums.extend((old + change != 0).then_some((domain, old + change)));
        old
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Domain, i64)> {
        self.all.iter().map(|(&domain, &sum)| (domain, sum))
    }
}

/// Small numbers become ones of which no few multiples add up to the same.
pub(crate) fn scramble(number: u64) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(number)
}
