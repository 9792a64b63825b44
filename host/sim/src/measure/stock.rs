//! The resource that is measured, and what a queue's terms in its flavors come to in it.

use std::collections::BTreeMap;

use apportion_config::flavors::with_plain;
use apportion_core::{Amount, QueueSpec};

use crate::workload::Workload;

pub(super) struct Stock<'a> {
    resource: &'a str,
    /// What the nodes have of each flavor, and of none.
    by_flavor: BTreeMap<Option<String>, Amount>,
}

impl<'a> Stock<'a> {
    pub fn of(workload: &Workload, resource: &'a str) -> Self {
        let mut by_flavor = BTreeMap::new();
        for node in &workload.nodes {
            let flavor = workload.flavors_of(node).find(|it| it.0 == resource).map(|it| it.1);
            *by_flavor.entry(flavor).or_default() +=
                node.spec.resources.get(resource).unwrap_or(&0);
        }
        Self { resource, by_flavor }
    }

    pub fn guaranteed_to(&self, queue: &QueueSpec) -> Amount {
        with_plain(&queue.guaranteed).get(self.resource).copied().unwrap_or(0)
    }

    pub fn most_for(&self, queue: &QueueSpec) -> Amount {
        let max = |name: &str| queue.max.get(name).copied().unwrap_or(Amount::MAX);
        let open = |(flavor, &all): (&Option<String>, &Amount)| {
            flavor.as_deref().map_or(all, |flavor| all.min(max(flavor)))
        };
        let (open, all): (Amount, Amount) =
            (self.by_flavor.iter().map(open).sum(), self.by_flavor.values().sum());
        max(self.resource).min(if open < all { open } else { Amount::MAX })
    }
}
