//! The filter as a constraint of the core, for a driver that has no rules besides.

use apportion_core::{
    Bearing, Constraint, NodeId, NodeSpec, Preferences, QueueingHint, Request, Selector, Ties,
};

use crate::{Filter, HOSTNAME};

impl Constraint for Filter {
    fn suits(&self, request: &Request, node: NodeId, _: &NodeSpec) -> bool {
        self.lasting_objection(request.class, node).is_none()
    }

    /// The core's nodes need not have a host name among their labels.
    fn required_labels(&self, request: &Request) -> Selector {
        let mut labels = self.required_labels(request.class);
        labels.remove(HOSTNAME);
        labels
    }

    fn kinship(&self, request: &Request) -> Option<u64> {
        self.kinship(request.class)
    }

    fn filter(&self, request: &Request, node: NodeId) -> bool {
        self.present_objection(request.class, node).is_none()
    }

    fn bearing(&self, request: &Request) -> Bearing {
        self.bearing(request.class)
    }

    fn objection(&self, request: &Request, node: NodeId, _: &NodeSpec) -> Option<&'static str> {
        (self.lasting_objection(request.class, node))
            .or_else(|| self.present_objection(request.class, node))
    }

    fn ties(&self, gang: &[&Request]) -> Ties {
        self.ties(gang.iter().map(|request| request.class))
    }

    fn preferences(&self, request: &Request, with_defaults: bool) -> Option<Box<dyn Preferences>> {
        self.preferences(request.class, with_defaults)
    }

    fn placed(&mut self, request: &Request, node: NodeId) -> QueueingHint {
        self.count(request.class, node, 1)
    }

    fn removed(&mut self, request: &Request, node: NodeId) -> QueueingHint {
        self.count(request.class, node, -1)
    }
}
