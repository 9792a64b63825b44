//! A native placement policy with senseless scores, which refuses some nodes.

use std::sync::Arc;

use apportion_core::policy::*;

use crate::policies::hash;
use crate::rules::ZONE;

/// The label of the nodes that it refuses.
pub const SPOT: &str = "spot";

#[derive(Clone, Copy, Debug)]
pub struct Placer {
    /// It refuses them only to tasks of at least so many cores.
    pub refuses_from: i64,
    pub salt: usize,
}

impl Placer {
    pub fn scorer(self) -> Box<dyn Scorer> {
        Box::new(Scatterer(self, Manifest::default()))
    }
}

struct Scatterer(Placer, Manifest);

impl Scorer for Scatterer {
    fn manifest(&self) -> &Manifest {
        &self.1
    }

    fn score(
        &mut self,
        view: &Arc<View>,
        _: Branch,
        request: &RequestFacts,
        nodes: &[NodeFacts],
    ) -> Result<Vec<Option<f64>>, CallError> {
        let is_choosy = request.resources[0] >= self.0.refuses_from as f64;
        let score = |node: &NodeFacts| {
            let is_refused = is_choosy && view.read_label(node.id, SPOT).is_some();
            let free = node.free.iter().sum::<f64>().to_bits();
            let taken: Vec<u64> = node.devices.iter().map(|it| it.taken.to_bits()).collect();
            let facts = (self.0.salt, free, taken, view.read_label(node.id, ZONE));
            (!is_refused).then(|| (hash(facts) % 7) as f64 - 3.0)
        };
        Ok(nodes.iter().map(score).collect())
    }
}
