//! Nodes and requests for tests of a placement policy. Amounts start with vcores and memory.

use super::EDITION;
use crate::{Device, Node, Placement, PlacementRequest, TypicalRequest};

/// A request, under the typical requests of the host that was last installed.
pub fn request(resources: impl Into<Vec<f64>>) -> PlacementRequest {
    PlacementRequest { resources: resources.into(), edition: EDITION.get() }
}

/// A node with the id 1, all of whose free devices are whole.
pub fn node(capacity: impl Into<Vec<f64>>, free: impl Into<Vec<f64>>) -> Node {
    Node {
        id: 1,
        capacity: capacity.into(),
        free: free.into(),
        devices: Vec::new(),
        preference: 0.0,
    }
}

/// A typical request that may run anywhere.
pub fn typical(share: f64, resources: impl Into<Vec<f64>>) -> TypicalRequest {
    TypicalRequest { share, resources: resources.into(), selector: Vec::new() }
}

/// The policy's answer, when it is asked as the host would ask.
///
/// # Panics
///
/// If the score is not finite, which the host would refuse.
pub fn score(policy: &impl Placement, request: &PlacementRequest, node: &Node) -> Option<f64> {
    let score = policy.score(request, &node.asked_for(request));
    score.inspect(|score| assert!(score.is_finite(), "the score {score} is not finite"))
}

/// The position of the node that the task takes: the first of those with the lowest [`score`].
pub fn best_node(
    policy: &impl Placement,
    request: &PlacementRequest,
    nodes: &[Node],
) -> Option<usize> {
    let scored =
        nodes.iter().enumerate().filter_map(|(at, it)| Some((at, score(policy, request, it)?)));
    scored.reduce(|best, next| if next.1 < best.1 { next } else { best }).map(|(at, _)| at)
}

impl Node {
    /// Of what it has free of a resource, this much lies on each of some shared devices.
    pub fn sharing(mut self, resource: u32, rooms: &[f64]) -> Self {
        self.devices.extend(rooms.iter().map(|&free| Device { resource, free, taken: 0.0 }));
        self.devices.sort_by(|a, b| a.resource.cmp(&b.resource).then(a.free.total_cmp(&b.free)));
        self
    }

    /// As the host shows it for a request, whose fraction takes the tightest device that holds it.
    pub fn asked_for(&self, request: &PlacementRequest) -> Self {
        let mut node = self.clone();
        let thousandths = |amount: f64| (amount * 1000.0).round();
        let mut fractions: Vec<_> =
            request.resources.iter().map(|&it| thousandths(it) % 1000.0).collect();
        for device in &mut node.devices {
            let fraction = &mut fractions[device.resource as usize];
            let holds_it = *fraction <= thousandths(device.free);
            device.taken = if holds_it { std::mem::take(fraction) / 1000.0 } else { 0.0 };
        }
        node
    }
}

impl TypicalRequest {
    /// It runs only on nodes whose label has one of these values.
    pub fn selecting(mut self, label: &str, values: &[&str]) -> Self {
        self.selector.push((label.to_owned(), values.iter().map(|&it| it.to_owned()).collect()));
        self
    }
}
