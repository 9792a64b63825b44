//! A task goes where it leaves the least room. Room that few tasks could use counts more.

#[macro_use]
extern crate apportion_policy;

use apportion_policy::{
    Node, PerEdition, Placement, PlacementRequest, Policy, Settings, TypicalRequest, host,
};

pub struct Tightest {
    avoid: String,
    typical: PerEdition<Vec<TypicalRequest>>,
}

impl Policy for Tightest {
    fn configure(settings: &mut Settings) -> Result<Self, String> {
        Ok(Self {
            avoid: settings.take_or("avoid", "draining".to_owned())?,
            typical: PerEdition::default(),
        })
    }
}

impl Placement for Tightest {
    fn score(&self, request: &PlacementRequest, node: &Node) -> Option<f64> {
        if host::label(node.id, &self.avoid).is_some_and(|value| value == "true") {
            return None;
        }
        let left = |at: usize| node.free[at] - request.resources[at];
        let resources = || 0..node.capacity.len();
        let room: f64 = resources()
            .filter(|&at| node.capacity[at] > 0.0)
            .map(|at| left(at) / node.capacity[at])
            .sum();
        let is_shut_out = |typical: &&TypicalRequest| {
            resources().any(|at| typical.resources[at] > left(at)) || !typical.admits(node)
        };
        let shut_out: f64 = self.typical.with(
            request,
            |all| all,
            |all| all.iter().filter(is_shut_out).map(|it| it.share).sum(),
        );
        Some(room * (1.0 + shut_out))
    }
}

export!(Tightest: placement);
