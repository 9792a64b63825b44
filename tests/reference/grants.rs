//! What the vcores policy makes of nodes and requests.

use apportion_core::policy::{CoreRequest, Processor};
use apportion_core::{Amount, Request};

use super::Reference;
use super::state::{Grant, Unit, node_id};
use super::vector::{CORES, Vector};

pub struct Grants {
    asked: Vector,
    /// By node, and then for the processors that nodes had before.
    all: Vec<Option<Grant>>,
}

impl Grants {
    pub fn on(&self, node: usize) -> Option<&Grant> {
        self.all[node].as_ref()
    }

    /// Without flavors.
    pub fn most_charge(&self) -> Vector {
        self.with_cores(self.all.iter().flatten().map(|it| it.charge.get(CORES)).max())
    }

    /// The least of one side of the grant, on any node that the cluster has had.
    pub fn least(&self, side: fn(&Grant) -> &Vector) -> Vector {
        self.with_cores(self.all.iter().flatten().map(|it| side(it).get(CORES)).min())
    }

    fn with_cores(&self, cores: Option<Amount>) -> Vector {
        self.asked.with_cores(cores.unwrap_or(self.asked.get(CORES)))
    }
}

impl Reference {
    pub(super) fn rate(&mut self, node: usize) {
        let processor = self.processor(node);
        self.nodes[node].vcores = match &mut self.vcores {
            Some(policy) => thousandths(policy.capacity(&self.view, &processor).unwrap()),
            None => self.nodes[node].capacity.get(CORES),
        };
    }

    pub(super) fn grants(&mut self, request: &Request) -> Grants {
        let asked = self.vector(&request.resources);
        let present = (0..self.nodes.len()).map(|node| self.processor(node));
        let processors: Vec<_> = present.chain(self.former_processors.iter().copied()).collect();
        let vcores = asked.get(CORES) as f64 / 1000.0;
        let question = CoreRequest { vcores, threads: request.threads };
        let cores: Vec<Option<(Amount, Amount)>> =
            match self.vcores.as_mut().filter(|_| vcores > 0.0) {
                None => vec![Some((asked.get(CORES), asked.get(CORES))); processors.len()],
                Some(policy) => {
                    (policy.fit(&self.view, &question, &processors).unwrap().into_iter())
                        .map(|it| it.map(|it| (thousandths(it.cores), thousandths(it.charge))))
                        .collect()
                }
            };
        let grant = |(node, cores): (usize, Option<(Amount, Amount)>)| {
            let flavors = self.nodes.get(node).map_or(&[][..], |node| &node.flavors);
            Some(Grant::new(
                asked.with_cores(cores?.0).as_asked(),
                asked.with_cores(cores?.1),
                flavors,
            ))
        };
        Grants { all: cores.into_iter().enumerate().map(grant).collect(), asked }
    }

    /// The cores and charge of each of a unit's requests on each processor.
    pub(super) fn cores_granted(&mut self, unit: &Unit) -> Vec<Option<(Amount, Amount)>> {
        let mut granted = Vec::new();
        for (terms, _) in unit {
            let grants = self.grants(&terms.request);
            let cores = |it: &Grant| (it.on_node.get(CORES), it.charge.get(CORES));
            let processors = 0..self.nodes.len() + self.former_processors.len();
            granted.extend(processors.map(|it| grants.on(it).map(cores)));
        }
        granted
    }

    pub(super) fn processor(&self, index: usize) -> Processor {
        let node = &self.nodes[index];
        Processor {
            node: node_id(index),
            cores: node.capacity.get(CORES) as f64 / 1000.0,
            threads_per_core: node.spec.threads_per_core,
            speed: node.spec.speed,
        }
    }
}

/// Rounds up, but not for the error in a float.
fn thousandths(units: f64) -> Amount {
    (units * 1000.0 - 1e-7).ceil() as Amount
}
