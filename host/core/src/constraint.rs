//! Rules, other than resources, about which node may take which task.

use std::cell::RefCell;

use crate::{NodeId, NodeSpec, Request, Selector};

/// Shared by allocation, gangs and preemption. Trials call `placed` and `removed` too, and undo
/// every such call. A task is placed from when room is promised to it until it is gone.
pub trait Constraint: Send {
    /// Whether the node could take the task if it were empty.
    fn suits(&self, request: &Request, node: NodeId, spec: &NodeSpec) -> bool;

    /// Labels without which no node will ever suit the request. They only make searches faster.
    fn required_labels(&self, _request: &Request) -> Selector {
        Selector::new()
    }

    /// Whether the tasks placed now let a suitable node take it.
    fn filter(&self, _request: &Request, _node: NodeId) -> bool {
        true
    }

    /// Why `suits` or `filter` refuses the node, in a few words, for explanations.
    fn objection(&self, request: &Request, node: NodeId, spec: &NodeSpec) -> Option<&'static str> {
        let consents = self.suits(request, node, spec) && self.filter(request, node);
        (!consents).then_some("refused by a constraint")
    }

    fn placed(&mut self, _request: &Request, _node: NodeId) -> Opens {
        Opens::Nothing
    }

    fn removed(&mut self, _request: &Request, _node: NodeId) -> Opens {
        Opens::ThisNode
    }
}

/// Where a change may have turned a refusal of [`Constraint::filter`] into consent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Opens {
    Nothing,
    ThisNode,
    AnyNode,
}

struct Selectors;

impl Constraint for Selectors {
    fn suits(&self, request: &Request, _: NodeId, spec: &NodeSpec) -> bool {
        let matches = |(key, values): (&String, &std::collections::BTreeSet<String>)| {
            spec.labels.get(key).is_some_and(|value| values.contains(value))
        };
        request.selector.iter().all(matches)
    }

    fn required_labels(&self, request: &Request) -> Selector {
        request.selector.clone()
    }

    fn objection(&self, request: &Request, node: NodeId, spec: &NodeSpec) -> Option<&'static str> {
        (!self.suits(request, node, spec)).then_some("does not match the selector")
    }
}

/// All constraints in force, as one.
pub(crate) struct Constraints(RefCell<Vec<Box<dyn Constraint>>>);

impl Default for Constraints {
    fn default() -> Self {
        Self(RefCell::new(vec![Box::new(Selectors)]))
    }
}

impl Constraints {
    pub fn push(&mut self, constraint: Box<dyn Constraint>) {
        self.0.get_mut().push(constraint);
    }

    /// Selectors, which come first, refuse nothing that suits.
    pub fn may_filter(&self) -> bool {
        self.0.borrow().len() > 1
    }

    /// Runs a trial that may suppose tasks to be placed, and then takes them all back.
    pub fn suppose<'a, T>(
        &self,
        trial: impl FnOnce(&mut dyn FnMut(&'a Request, NodeId)) -> T,
    ) -> T {
        let mut supposed = Vec::new();
        let outcome = trial(&mut |request, node| {
            self.0.borrow_mut().iter_mut().for_each(|it| _ = it.placed(request, node));
            supposed.push((request, node));
        });
        for (request, node) in supposed.into_iter().rev() {
            self.0.borrow_mut().iter_mut().for_each(|it| _ = it.removed(request, node));
        }
        outcome
    }

    fn widest(&mut self, change: impl FnMut(&mut Box<dyn Constraint>) -> Opens) -> Opens {
        self.0.get_mut().iter_mut().map(change).fold(Opens::Nothing, Opens::max)
    }
}

impl Constraint for Constraints {
    fn suits(&self, request: &Request, node: NodeId, spec: &NodeSpec) -> bool {
        self.0.borrow().iter().all(|constraint| constraint.suits(request, node, spec))
    }

    fn required_labels(&self, request: &Request) -> Selector {
        self.0.borrow().iter().flat_map(|constraint| constraint.required_labels(request)).collect()
    }

    fn filter(&self, request: &Request, node: NodeId) -> bool {
        self.0.borrow().iter().all(|constraint| constraint.filter(request, node))
    }

    fn objection(&self, request: &Request, node: NodeId, spec: &NodeSpec) -> Option<&'static str> {
        self.0.borrow().iter().find_map(|constraint| constraint.objection(request, node, spec))
    }

    fn placed(&mut self, request: &Request, node: NodeId) -> Opens {
        self.widest(|constraint| constraint.placed(request, node))
    }

    fn removed(&mut self, request: &Request, node: NodeId) -> Opens {
        self.widest(|constraint| constraint.removed(request, node))
    }
}
