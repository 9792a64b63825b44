//! The nodes to which a gang is kept, whatever room they have.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::{Amounts, Bounds, ClassKey, Grant, Key, NodeKey, PodSet, PodSetAssignment, Resources};

/// By the positions of their keys.
pub(crate) type NodeSet = FixedBitSet;

/// Nodes that have the same values of some labels, in order of their keys.
pub(crate) type Domain = Arc<[NodeKey]>;

#[derive(Clone, Default)]
pub(crate) struct Within {
    /// A class that is not here may go anywhere.
    pub domains: SmallVec<[(ClassKey, Domain); 1]>,
    /// By the placement policy.
    pub refused: Vec<(ClassKey, Arc<NodeSet>)>,
    pub closed_flavors: Resources,
    /// What the whole gang may be charged of each flavor.
    pub flavors: Bounds,
}

impl Within {
    pub fn is_anywhere(&self) -> bool {
        self.domains.is_empty() && self.refused.is_empty() && !self.minds_flavors()
    }

    pub fn minds_flavors(&self) -> bool {
        !(self.closed_flavors.is_empty() && self.flavors.is_empty())
    }

    pub fn domain_of(&self, class: ClassKey) -> Option<&Domain> {
        self.domains.iter().find(|it| it.0 == class).map(|it| &it.1)
    }

    /// `None` if some of the pod sets may go anywhere.
    pub fn nodes_of(&self, sets: &[PodSet]) -> Option<Vec<NodeKey>> {
        let mut all = Vec::new();
        for set in sets {
            all.extend(self.domain_of(set.class())?.iter());
        }
        all.sort_unstable();
        all.dedup();
        Some(all)
    }

    /// How many more tasks of the class the node may take, however much room it has.
    pub fn slots(&self, class: ClassKey, node: NodeKey, grant: &Grant) -> u64 {
        let is_refused = |(of, nodes): &(ClassKey, Arc<NodeSet>)| {
            *of == class && nodes.contains(node.position() as usize)
        };
        let is_open = self.domain_of(class).is_none_or(|nodes| nodes.binary_search(&node).is_ok())
            && !self.refused.iter().any(is_refused);
        if is_open { self.flavor_slots(grant) } else { 0 }
    }

    /// The same on any node with that grant.
    pub fn flavor_slots(&self, grant: &Grant) -> u64 {
        let is_closed = grant.flavors.iter().any(|it| self.closed_flavors.contains(it));
        if is_closed { 0 } else { self.flavors.times(&grant.charge) }
    }

    pub fn holds(&self, layout: &[PodSetAssignment]) -> bool {
        let mut charge = Amounts::default();
        layout.iter().for_each(|it| charge.add_times(&it.grant().charge, it.set.count.into()));
        self.flavors.admit(&charge)
            && layout.iter().all(|it| self.slots(it.set.class(), it.node(), it.grant()) > 0)
    }
}
