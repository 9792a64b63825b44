//! A running count of one term's pods in each topology domain.

use std::collections::BTreeMap;

use crate::term::Term;
use crate::topology::{Domain, Sums};

pub(crate) struct Counts {
    pub term: Term,
    /// Its position among the topologies.
    pub topology: usize,
    /// Of the pods that the term selects.
    pub selected: Sums,
    /// Of the pods that have the term: their weights, or 1 each for a required anti-affinity.
    pub owners: Sums,
    floor: Option<Box<Floor>>,
}

/// What a required spread needs to know its emptiest domain.
#[derive(Default)]
struct Floor {
    /// Those in its scope.
    nodes: Sums,
    /// How many domains have each count but zero.
    domains_by_count: BTreeMap<i64, usize>,
}

impl Counts {
    pub fn new(term: Term, topology: usize) -> Self {
        let floor = (term.is_spread() && term.is_required).then(Box::default);
        Self { term, topology, selected: Sums::default(), owners: Sums::default(), floor }
    }

    pub fn counts_nodes(&self) -> bool {
        self.floor.is_some()
    }

    pub fn add_nodes(&mut self, domain: Domain, change: i64) {
        self.floor.iter_mut().for_each(|floor| _ = floor.nodes.add(domain, change));
    }

    pub fn add_pods(&mut self, domain: Domain, change: i64) {
        let old = self.selected.add(domain, change);
        let Some(Floor { domains_by_count, .. }) = self.floor.as_deref_mut() else { return };
        if let Some(domains) = domains_by_count.remove(&old).filter(|domains| *domains > 1) {
            domains_by_count.insert(old, domains - 1);
        }
        if old + change != 0 {
            *domains_by_count.entry(old + change).or_default() += 1;
        }
    }

    /// Of all that a filter reads of the pods that it selects.
    pub fn digest(&self) -> u64 {
        self.selected.digest ^ self.floor.as_ref().map_or(0, |it| it.nodes.digest.rotate_left(32))
    }

    pub fn has_nobody(&self) -> bool {
        self.selected.is_empty()
    }

    /// In the emptiest domain; zero while there are too few domains.
    pub fn fewest(&self, min_domains: usize) -> i64 {
        let has_no_empty = |floor: &&Floor| {
            floor.nodes.len() >= min_domains && floor.nodes.len() == self.selected.len()
        };
        let floor = self.floor.as_deref().filter(has_no_empty);
        floor.and_then(|it| it.domains_by_count.keys().next()).copied().unwrap_or(0)
    }
}
