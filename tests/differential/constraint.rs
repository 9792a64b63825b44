//! The rules, as a constraint that knows only what the core tells it about placements.

use std::sync::{Arc, Mutex, MutexGuard};

use apportion_core::{
    Bearing, Constraint, NodeId, NodeSpec, Points, Preferences, QueueingHint, Request, Selector,
    Ties,
};

use crate::reference::preferences::Tastes;
use crate::reference::rules::{Class, Resident, SSD, Sites};

#[derive(Clone, Default)]
pub struct Rules(Arc<Mutex<Sites>>);

impl Rules {
    pub fn sites(&self) -> MutexGuard<'_, Sites> {
        self.0.lock().unwrap()
    }
}

impl Constraint for Rules {
    fn suits(&self, request: &Request, node: NodeId, spec: &NodeSpec) -> bool {
        self.sites().suits(resident(request, node), spec)
    }

    fn required_labels(&self, request: &Request) -> Selector {
        let label = || (SSD.0.to_owned(), [SSD.1.to_owned()].into());
        (Class::of(request) == Class::Ssd).then(label).into_iter().collect()
    }

    fn kinship(&self, request: &Request) -> Option<u64> {
        match Class::of(request) {
            Class::Ssd => None,
            class => Some(u64::from(class == Class::Tolerant)),
        }
    }

    fn filter(&self, request: &Request, node: NodeId) -> bool {
        self.sites().admits(resident(request, node))
    }

    fn bearing(&self, request: &Request) -> Bearing {
        self.sites().bearing(Class::of(request))
    }

    fn ties(&self, gang: &[&Request]) -> Ties {
        self.sites().ties(&gang.iter().map(|request| Class::of(request)).collect::<Vec<_>>())
    }

    fn preferences(&self, request: &Request, with_defaults: bool) -> Option<Box<dyn Preferences>> {
        Some(Box::new(ById(Tastes::of(Class::of(request), with_defaults, &self.sites())?)))
    }

    fn placed(&mut self, request: &Request, node: NodeId) -> QueueingHint {
        self.sites().add(resident(request, node), 1);
        Class::of(request).opens_when_placed()
    }

    fn removed(&mut self, request: &Request, node: NodeId) -> QueueingHint {
        self.sites().add(resident(request, node), -1);
        Class::of(request).opens_when_removed()
    }
}

struct ById(Tastes);

impl Preferences for ById {
    fn has_own(&self) -> bool {
        self.0.own.is_some()
    }

    fn has_defaults(&self) -> bool {
        self.0.by_default.is_some()
    }

    fn is_ideal(&self, node: NodeId) -> bool {
        self.0.is_ideal(node.serial() as usize)
    }

    fn score(&self, nodes: &[NodeId]) -> Vec<Points> {
        self.0.score(&Vec::from_iter(nodes.iter().map(|node| node.serial() as usize)))
    }
}

fn resident(request: &Request, node: NodeId) -> Resident {
    (Class::of(request), node.serial() as usize)
}
