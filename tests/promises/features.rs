//! Adds fractions, flavors, topology and a placement policy to what the generator makes. It has
//! dice of its own, so a cluster without them is as it would have been.

use std::rc::Rc;

use apportion_core::{NodeOrder, Settings};

use crate::amounts::*;
use crate::books::{Books, Node, Pod, Selector, Shape};
use crate::generate::{Dice, Theme};
use crate::placer::Placer;
use crate::topology::{Level, Topology};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    Fractions,
    Flavors,
    Topology,
    Refusals,
}

pub struct Features {
    dice: Dice,
    on: Vec<Feature>,
}

impl Features {
    pub fn none() -> Self {
        Self { dice: Dice::new(0), on: Vec::new() }
    }

    /// Those, and now and then others.
    pub fn around(main: &[Feature], seed: u64) -> Self {
        use Feature::*;
        let mut dice = Dice::new(!seed ^ (main[0] as u64) << 32);
        let mut on = vec![Fractions, Flavors, Topology, Refusals];
        on.retain(|&it| {
            main.contains(&it) || dice.chance(if main == [Refusals] { 0.35 } else { 0.15 })
        });
        Self { dice, on }
    }

    fn has(&self, feature: Feature) -> bool {
        self.on.contains(&feature)
    }

    pub fn theme(&mut self) -> Theme {
        use Theme::*;
        let themes = if self.has(Feature::Topology) { [Gangs; 2] } else { [Queues, Tight] };
        self.dice.pick(&[themes[0], themes[1], Queues, Tight, Gangs])
    }

    /// What nodes have and tasks ask for, if that has to include GPUs.
    pub fn resources(&mut self) -> Option<&'static [usize]> {
        let choices: [&[usize]; 5] = [&[GPU], &[GPU], &[0, GPU], &[0, GPU], &[0, GPU, FPGA]];
        (self.has(Feature::Fractions) || self.has(Feature::Flavors))
            .then(|| self.dice.pick(&choices))
    }

    pub fn settings(&mut self, mut settings: Settings) -> Settings {
        if !self.on.is_empty() && self.dice.chance(0.6) {
            settings.node_sort.order = NodeOrder::Auto;
        }
        settings
    }

    pub fn books(&mut self, mut books: Books) -> Books {
        let least = match () {
            () if self.has(Feature::Topology) => self.dice.pick(&[3, 4, 4, 5]),
            () if self.has(Feature::Flavors) || self.has(Feature::Refusals) => {
                self.dice.pick(&[2, 2, 3])
            }
            () => 1,
        };
        while books.nodes.len() < least {
            let size = self.dice.pick(&books.nodes).size.map(|it| it.min(5 * WHOLE));
            books.nodes.push(Node { size, zone: self.dice.below(2), ..Node::default() });
        }
        books.nodes.iter_mut().for_each(|node| self.label(node));
        for queue in Rc::make_mut(&mut books.queues) {
            for bound in [&mut queue.guaranteed, &mut queue.max, &mut queue.limit] {
                *bound = self.bound(*bound);
            }
            if self.has(Feature::Flavors) && queue.parent.is_some() && self.dice.chance(0.1) {
                queue.max[self.flavor()] = Some(self.dice.pick(&[0, 1, 2, 3]) * WHOLE);
            }
        }
        books.policies.placer = self.has(Feature::Refusals).then(|| Placer {
            refuses_from: self.dice.pick(&[0, 0, 2]),
            salt: self.dice.below(100),
        });
        books
    }

    fn label(&mut self, node: &mut Node) {
        if self.has(Feature::Fractions) {
            node.size[GPU] = (node.size[GPU] / WHOLE / 2).min(4) * WHOLE;
        }
        if self.has(Feature::Flavors) && self.dice.chance(0.9) {
            node.flavor = Some(self.flavor());
        }
        if self.has(Feature::Topology) && self.dice.chance(0.9) {
            node.rack = Some(2 * node.zone + self.dice.pick(&[0, 0, 1]));
        }
        node.is_spot = self.has(Feature::Refusals) && self.dice.chance(0.35);
    }

    fn flavor(&mut self) -> usize {
        FLAVORS.start + self.dice.below(FLAVORS.len())
    }

    pub fn bound(&mut self, mut bound: Bound) -> Bound {
        if self.has(Feature::Fractions) {
            bound[GPU] = bound[GPU].map(|it| it / 2);
        }
        let Some(all) = bound[GPU].filter(|_| self.has(Feature::Flavors)) else { return bound };
        let part = (all / 2 / WHOLE).max(1) * WHOLE;
        for flavor in FLAVORS {
            bound[flavor] = self.dice.maybe(0.55, &[Some(all), Some(part)]);
        }
        if names_a_flavor(bound) && self.dice.chance(0.6) {
            bound[GPU] = None;
        }
        bound
    }

    /// One job's tasks. Those that were alike stay so.
    pub fn pods(&mut self, mut pods: Vec<Pod>) -> Vec<Pod> {
        if self.on.is_empty() || pods[0].resident {
            return pods;
        }
        let topology = self.topology();
        let mut shapes: Vec<(Shape, Shape)> = Vec::new();
        let has_launcher = pods.iter().any(|it| it.shape != pods[0].shape) && self.dice.chance(0.3);
        for pod in &mut pods {
            if shapes.iter().all(|it| it.0 != pod.shape) {
                let is_launcher = has_launcher && shapes.is_empty();
                let topology = if is_launcher { Topology::default() } else { topology };
                shapes.push((pod.shape, Shape { topology, ..self.shape(pod.shape) }));
            }
            pod.shape = shapes.iter().find(|it| it.0 == pod.shape).expect("it was added").1;
        }
        pods
    }

    fn topology(&mut self) -> Topology {
        let (zone, rack) = (Some(Level::Zone), Some(Level::Rack));
        let wishes =
            [(zone, None), (rack, None), (rack, None), (None, zone), (None, rack), (zone, rack)];
        let odds = if self.has(Feature::Topology) { 0.7 } else { 0.0 };
        let (required, preferred) = self.dice.maybe(odds, &wishes);
        Topology { required, preferred }
    }

    fn shape(&mut self, mut shape: Shape) -> Shape {
        if self.has(Feature::Fractions) {
            shape.need[GPU] = self.dice.pick(match shape.need[GPU] / WHOLE {
                0 => &[0, 0, 3],
                1 => &[2, 3, 4, 5, 6, 7],
                2 => &[4, 6, 7, 10, 10, 13],
                _ => &[10, 10, 15, 20],
            });
        }
        if self.has(Feature::Flavors) && shape.selector == Selector::Any && self.dice.chance(0.15) {
            shape.selector = Selector::Flavor(self.flavor());
        }
        shape
    }
}
