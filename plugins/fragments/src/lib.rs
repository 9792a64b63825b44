//! What the typical requests could make of the devices that a node has free.

mod demand;
mod room;

use apportion_policy::{Node, PerEdition, PlacementRequest, host};

pub use demand::{Demand, Group, Shape};
pub use room::Room;

/// Amounts are whole thousandths or bytes, so a smaller difference is an error of rounding.
const ROUNDING: f64 = 1e-9;

/// The demand for each device that is asked for.
#[derive(Default)]
pub struct Demands(PerEdition<Vec<Demand>>);

impl Demands {
    /// By how much the task makes some waste of devices grow, in whole `step`s so that the host's
    /// order decides among near equals. `waste` gets the groups whose selectors admit the node.
    ///
    /// Only the device that the node will run out of first counts. Some, such as shared network
    /// cards, come by the thousand and would drown the rest.
    pub fn growth(
        &self,
        request: &PlacementRequest,
        node: &Node,
        step: f64,
        waste: impl Fn(&Room<'_>, &Demand, &[&Group]) -> f64,
    ) -> f64 {
        let make = |typical: Vec<_>| {
            let devices = host::device_resources().into_iter();
            devices.filter_map(|device| Demand::of(device as usize, &typical)).collect()
        };
        self.0.with(request, make, |demands| {
            let lasts = |demand: &Demand| node.capacity[demand.device] / demand.amount;
            let present = demands.iter().filter(|it| node.capacity[it.device] > 0.0);
            let scarcest = present.min_by(|a, b| lasts(a).total_cmp(&lasts(b)));
            let Some(demand) = scarcest.filter(|it| node.free[it.device] > 0.0) else { return 0.0 };
            let admitted = demand.admitted_to(node);
            let before = waste(&Room::before(node, demand.device), demand, &admitted);
            let after = waste(&Room::after(request, node, demand.device), demand, &admitted);
            // The addition turns -0 into 0.
            ((after - before) / step).round() * step + 0.0
        })
    }
}
