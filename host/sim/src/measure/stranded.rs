//! Stranded devices: free, but of no use to the workload's own requests on the node that has them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use apportion_core::{
    Amount, DEVICE, Millis, NodeSpec, Request, Selector, VCORE, is_device, seconds,
};
use serde::Serialize;

use super::ratio;
use crate::record::Record;
use crate::workload::{Change, Workload};

/// The shapes that ask for the most stand for all, which bounds the cost of each placement.
const MOST_SHAPES: usize = 128;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stranded {
    pub resource: String,
    /// How many devices, as a mean over time.
    pub devices: f64,
    /// Of the devices on the nodes that were up.
    pub fraction: f64,
}

impl Stranded {
    /// Counted `from` then until the run's end. `None` unless some job asks for a device that some
    /// node has.
    pub fn of(workload: &Workload, record: &Record, from: Millis) -> Option<Self> {
        let mix = Mix::of(workload, main_device(workload)?);
        let mut by_node = vec![Vec::new(); workload.nodes.len()];
        for (position, attempt) in record.attempts.iter().enumerate() {
            let Some(placed) = attempt.placement else { continue };
            let steps = &mut by_node[placed.node as usize];
            steps.push((placed.at, Step::Task { position, sign: 1 }));
            steps.extend(attempt.ended.map(|at| (at, Step::Task { position, sign: -1 })));
        }
        for event in &workload.events {
            if let Change::Fail(node) | Change::Recover(node) = event.change {
                by_node[node]
                    .push((event.at, Step::Up(matches!(event.change, Change::Recover(_)))));
            }
        }
        let (end, mut stranded, mut installed) = (record.end.max(from), 0.0, 0.0);
        for (node, mut steps) in workload.nodes.iter().zip(by_node) {
            let Some(mut room) = Room::of(&node.spec, &mix) else { continue };
            steps.sort_by_key(|&(at, _)| at);
            let (mut since, mut is_up, devices) = (from, true, room.free[0] as f64);
            for (at, step) in steps.into_iter().chain([(end, Step::Up(false))]) {
                let until = at.clamp(from, end);
                if is_up && until > since {
                    stranded += room.stranded() * seconds(until - since);
                    installed += devices * seconds(until - since);
                }
                since = until;
                match step {
                    Step::Up(now_up) => is_up = now_up,
                    Step::Task { position, sign } => room.take(workload, record, position, sign),
                }
            }
        }
        Some(Self {
            resource: mix.resources[0].to_owned(),
            devices: ratio(stranded / DEVICE as f64, seconds(end - from), 0.0),
            fraction: ratio(stranded, installed, 0.0),
        })
    }
}

#[derive(Clone, Copy)]
enum Step {
    /// An attempt takes its room, or gives it back.
    Task {
        position: usize,
        sign: Amount,
    },
    Up(bool),
}

/// Of the devices that nodes have, a GPU before any other, and then the one most asked for.
fn main_device(workload: &Workload) -> Option<&str> {
    let offered = workload.nodes.iter().flat_map(|node| node.spec.resources.keys());
    let mut asked: BTreeMap<&str, f64> =
        offered.filter(|name| is_device(name)).map(|name| (name.as_str(), 0.0)).collect();
    for (name, sum) in &mut asked {
        *sum = workload.jobs.iter().map(|job| job.asks_for(name)).sum();
    }
    let rank = |&(name, sum): &(&str, f64)| (name.contains("gpu"), sum as u128);
    asked.into_iter().filter(|&(_, sum)| sum > 0.0).max_by_key(rank).map(|(name, _)| name)
}

/// The requests for one device.
struct Mix<'a> {
    /// All that they name, the device first.
    resources: Vec<&'a str>,
    shapes: Vec<Shape<'a>>,
}

struct Shape<'a> {
    /// In the order of [`Mix::resources`].
    amounts: Vec<Amount>,
    selector: &'a Selector,
    /// How much of the device all its tasks ask for.
    weight: f64,
}

impl<'a> Mix<'a> {
    fn of(workload: &'a Workload, device: &'a str) -> Self {
        let mut weights = HashMap::<_, i128>::new();
        for (request, tasks) in workload.jobs.iter().flat_map(|job| job.requests()) {
            if let Some(&amount) = request.resources.get(device) {
                *weights.entry((&request.resources, &request.selector)).or_default() +=
                    i128::from(amount) * i128::from(tasks);
            }
        }
        let mut weights = Vec::from_iter(weights);
        weights.sort_unstable_by_key(|&(shape, weight)| (Reverse(weight), shape));
        weights.truncate(MOST_SHAPES);
        let mut resources = vec![device];
        for name in weights.iter().flat_map(|((asked, _), _)| asked.keys()) {
            if !resources.contains(&name.as_str()) {
                resources.push(name);
            }
        }
        let shapes = weights.into_iter().map(|((asked, selector), weight)| Shape {
            amounts: resources.iter().map(|name| asked.get(*name).copied().unwrap_or(0)).collect(),
            selector,
            weight: weight as f64,
        });
        Self { shapes: shapes.collect(), resources }
    }
}

/// What is free on one node.
struct Room<'a> {
    resources: &'a [&'a str],
    /// Cores are the node's own.
    free: Vec<Amount>,
    /// What is used of each shared device, by its number.
    shared: BTreeMap<u32, Amount>,
    /// The shapes that the node could take if it were empty, in its own cores, with their weights.
    shapes: Vec<(Vec<Amount>, f64)>,
}

impl<'a> Room<'a> {
    /// `None` if the node lacks the device.
    fn of(node: &NodeSpec, mix: &'a Mix<'_>) -> Option<Self> {
        node.resources.get(mix.resources[0])?;
        let offered = |name: &&str| node.resources.get(*name).copied().unwrap_or(0);
        let free: Vec<Amount> = mix.resources.iter().map(offered).collect();
        let is_selected = |shape: &&Shape<'_>| {
            let mut terms = shape.selector.iter();
            terms
                .all(|(label, values)| node.labels.get(label).is_some_and(|it| values.contains(it)))
        };
        let on_node = |(&name, &amount): (&&str, &Amount)| {
            if name == VCORE { (amount as f64 / node.speed).ceil() as Amount } else { amount }
        };
        let shapes = mix.shapes.iter().filter(is_selected).map(|shape| {
            (
                mix.resources.iter().zip(&shape.amounts).map(on_node).collect::<Vec<_>>(),
                shape.weight,
            )
        });
        let shapes = shapes.filter(|(amounts, _)| fits(amounts, &free)).collect();
        Some(Self { resources: &mix.resources, free, shared: BTreeMap::new(), shapes })
    }

    fn take(&mut self, workload: &Workload, record: &Record, position: usize, sign: Amount) {
        let attempt = &record.attempts[position];
        let Request { resources, .. } =
            workload.jobs[attempt.job as usize].request_of(attempt.task);
        for (&name, free) in self.resources.iter().zip(&mut self.free) {
            let cores = attempt.placement.filter(|_| name == VCORE).map(|placed| placed.cores);
            *free -= sign * cores.or_else(|| resources.get(name).copied()).unwrap_or(0);
        }
        let fractions = record.shared_devices.get(&position).into_iter().flatten();
        for fraction in fractions.filter(|it| it.resource == self.resources[0]) {
            let used = self.shared.remove(&fraction.number).unwrap_or(0) + sign * fraction.used;
            self.shared.extend((used != 0).then_some((fraction.number, used)));
        }
    }

    /// A shape that does not fit loses all that is free, and one that does, the parts too small for it.
    fn stranded(&self) -> f64 {
        let free = self.free[0];
        if free <= 0 {
            return 0.0;
        }
        let parts = || self.shared.values().map(|used| DEVICE - used);
        let (whole, largest_part) = (free - parts().sum::<Amount>(), parts().max().unwrap_or(0));
        let (mut lost, mut all) = (0.0, 0.0);
        for (amounts, weight) in &self.shapes {
            let fraction = amounts[0] % DEVICE;
            let in_whole = amounts[0] - if fraction <= largest_part { fraction } else { 0 };
            let least = if fraction > 0 { fraction } else { DEVICE };
            let unusable = if in_whole <= whole && fits(amounts, &self.free) {
                parts().filter(|&part| part < least).sum()
            } else {
                free
            };
            (lost, all) = (lost + unusable as f64 * weight, all + weight);
        }
        ratio(lost, all, 0.0)
    }
}

fn fits(amounts: &[Amount], free: &[Amount]) -> bool {
    amounts.iter().zip(free).all(|(&asked, &free)| asked <= free.max(0))
}
