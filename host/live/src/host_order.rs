//! `none`, which leaves the placement slot empty. It passes for a built-in, so that it can be chosen,
//! stored, shadowed and given a canary as any policy can.

use std::sync::Arc;

use apportion_core::policy::*;

use crate::Source;

pub const NAME: &str = Slot::Placement.spec().last_resort.name;

/// It finds all nodes equal, and the host's order breaks ties.
struct HostOrder(Manifest);

/// `None` for a component.
pub fn start(source: &Source, slot: Slot) -> Option<Result<Policy, String>> {
    source.is_host_order().then(|| {
        if slot != Slot::Placement {
            return Err(format!("`{NAME}` is for the {} slot only", Slot::Placement));
        }
        let description = slot.spec().last_resort.description.to_owned();
        let manifest = Manifest { name: NAME.to_owned(), description, ..Manifest::default() };
        Ok(Policy::Placement(Box::new(HostOrder(manifest))))
    })
}

impl Scorer for HostOrder {
    fn manifest(&self) -> &Manifest {
        &self.0
    }

    fn score(
        &mut self,
        _: &Arc<View>,
        _: Branch,
        _: &RequestFacts,
        nodes: &[NodeFacts],
    ) -> Result<Vec<Option<f64>>, CallError> {
        Ok(vec![Some(0.0); nodes.len()])
    }
}
