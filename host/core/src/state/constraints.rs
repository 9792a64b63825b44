//! All constraints in force, as one. Selectors are always among them.

use std::cell::{Cell, RefCell};

use crate::model::{
    Bearing, Constraint, NodeId, NodeSpec, Preferences, QueueingHint, Request, Selector, Ties,
};

#[derive(Default)]
pub struct Constraints {
    added: RefCell<Vec<Box<dyn Constraint>>>,
    /// While plans are made, evictions under way count as done.
    pub(super) overlooks_leavers: bool,
    is_looking_ahead: Cell<bool>,
}

impl Constraints {
    /// Whether the tasks placed now can make a difference. Selectors refuse nothing that suits.
    pub fn may_filter(&self) -> bool {
        !self.added.borrow().is_empty()
    }

    pub fn suits(&self, request: &Request, node: NodeId, spec: &NodeSpec) -> bool {
        has_a_domain(request, spec) && self.suits_in_a_domain(request, node, spec)
    }

    /// For a node that is known to have the label of the request's required topology.
    pub fn suits_in_a_domain(&self, request: &Request, node: NodeId, spec: &NodeSpec) -> bool {
        is_selected(request, spec)
            && self.added.borrow().iter().all(|it| it.suits(request, node, spec))
    }

    pub fn filter(&self, request: &Request, node: NodeId) -> bool {
        self.added.borrow().iter().all(|constraint| match self.is_looking_ahead.get() {
            true => constraint.filter_in_time(request, node),
            false => constraint.filter(request, node),
        })
    }

    pub fn bearing(&self, request: &Request) -> Bearing {
        self.added.borrow().iter().map(|it| it.bearing(request)).fold(Bearing::None, Bearing::and)
    }

    pub fn overlooks_leavers(&self) -> bool {
        self.overlooks_leavers
    }

    /// For a question about room that has yet to come free. See [`Constraint::filter_in_time`].
    pub fn looking_ahead<T>(&self, question: impl FnOnce() -> T) -> T {
        let was = self.is_looking_ahead.replace(true);
        let answer = question();
        self.is_looking_ahead.set(was);
        answer
    }

    pub fn required_labels(&self, request: &Request) -> Selector {
        let mut labels = request.selector.clone();
        labels.extend(self.added.borrow().iter().flat_map(|it| it.required_labels(request)));
        labels
    }

    /// `None` unless every constraint has one.
    pub fn kinships(&self, request: &Request) -> Option<Vec<u64>> {
        self.added.borrow().iter().map(|it| it.kinship(request)).collect()
    }

    pub fn objection(
        &self,
        request: &Request,
        node: NodeId,
        spec: &NodeSpec,
    ) -> Option<&'static str> {
        if !is_selected(request, spec) {
            return Some("does not match the selector");
        }
        if !has_a_domain(request, spec) {
            return Some("lacks the label of its required topology");
        }
        self.added.borrow().iter().find_map(|constraint| constraint.objection(request, node, spec))
    }

    pub fn ties(&self, gang: &[&Request]) -> Ties {
        self.added.borrow().iter().map(|it| it.ties(gang)).fold(Ties::default(), |mut all, ties| {
            all.together.extend(ties.together);
            Ties { may_open: all.may_open || ties.may_open, ..all }
        })
    }

    pub fn preferences(
        &self,
        request: &Request,
        with_defaults: impl Fn() -> bool,
    ) -> Option<Box<dyn Preferences>> {
        self.added.borrow().iter().find_map(|it| it.preferences(request, with_defaults()))
    }

    pub fn suppose(&self) -> Supposition<'_> {
        Supposition { constraints: self, supposed: Vec::new() }
    }

    pub(super) fn push(&mut self, constraint: Box<dyn Constraint>) {
        self.added.get_mut().push(constraint);
    }

    pub(super) fn tell(&self, request: &Request, node: NodeId, is_there: bool) -> QueueingHint {
        let mut added = self.added.borrow_mut();
        let hints = added.iter_mut().map(|constraint| match is_there {
            true => constraint.placed(request, node),
            false => constraint.removed(request, node),
        });
        hints.fold(QueueingHint::Nothing, QueueingHint::max)
    }
}

fn is_selected(request: &Request, spec: &NodeSpec) -> bool {
    let mut terms = request.selector.iter();
    terms.all(|(key, values)| spec.labels.get(key).is_some_and(|value| values.contains(value)))
}

fn has_a_domain(request: &Request, spec: &NodeSpec) -> bool {
    let label = request.topology.as_ref().and_then(|topology| topology.required.as_ref());
    label.is_none_or(|label| spec.labels.contains_key(label))
}

/// For a question that changes no fact: until this is dropped, the filters answer as if some
/// tasks were placed, or were not.
pub struct Supposition<'a> {
    constraints: &'a Constraints,
    supposed: Vec<(&'a Request, NodeId, bool)>,
}

impl<'a> Supposition<'a> {
    pub fn set(&mut self, request: &'a Request, node: NodeId, is_there: bool) {
        if self.constraints.may_filter() {
            self.constraints.tell(request, node, is_there);
            self.supposed.push((request, node, is_there));
        }
    }

    /// Drops the last thing that was supposed.
    pub fn take_back(&mut self) {
        if let Some((request, node, was_there)) = self.supposed.pop() {
            self.constraints.tell(request, node, !was_there);
        }
    }
}

impl Drop for Supposition<'_> {
    fn drop(&mut self) {
        while !self.supposed.is_empty() {
            self.take_back();
        }
    }
}
