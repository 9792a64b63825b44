//! What a node has free, as one device sees it.

use std::borrow::Cow;

use apportion_policy::{Node, PlacementRequest};

use crate::{ROUNDING, Shape};

pub struct Room<'a> {
    /// Of the device, on whole and shared ones together.
    pub free: f64,
    /// How many nobody uses.
    pub whole: f64,
    shared: Vec<f64>,
    amounts: Cow<'a, [f64]>,
}

impl<'a> Room<'a> {
    pub(crate) fn before(node: &'a Node, device: usize) -> Self {
        Self {
            free: node.free[device],
            whole: node.whole_devices(device),
            shared: node.shared_devices(device).map(|it| it.free).collect(),
            amounts: Cow::Borrowed(&node.free),
        }
    }

    pub(crate) fn after(request: &PlacementRequest, node: &Node, device: usize) -> Self {
        Self {
            free: node.free_after(request, device),
            whole: node.whole_devices_after(request, device),
            shared: node.shared_room_after(request, device).collect(),
            amounts: (0..node.free.len()).map(|it| node.free_after(request, it)).collect(),
        }
    }

    /// What is free on the devices that could serve a request for this amount, or 0 if they are
    /// too few for it.
    pub fn usable_by(&self, amount: f64) -> f64 {
        let fraction = if amount < 1.0 { amount } else { amount - amount.floor() };
        let holds_fraction = |room: &&f64| fraction > 0.0 && **room >= fraction - ROUNDING;
        let shared: f64 = self.shared.iter().filter(holds_fraction).sum();
        let whole_needed = if shared > 0.0 { amount - fraction - ROUNDING } else { amount };
        if self.whole >= whole_needed { self.whole + shared } else { 0.0 }
    }

    /// For how many tasks of a shape the other resources last, which need not be a whole number.
    pub fn tasks_of(&self, shape: &Shape) -> f64 {
        let amounts = &*self.amounts;
        let each = shape.tasks_per_unit.iter().map(|&(resource, tasks)| amounts[resource] * tasks);
        each.fold(f64::INFINITY, |least, tasks| if tasks < least { tasks } else { least })
    }

    /// The same, if they last for one at least.
    pub fn fitting(&self, shape: &Shape) -> Option<f64> {
        Some(self.tasks_of(shape)).filter(|&tasks| tasks >= 1.0 - ROUNDING)
    }
}
