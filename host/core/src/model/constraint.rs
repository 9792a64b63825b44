//! Rules, other than resources, about which node may take which task.

use super::{NodeId, NodeSpec, Preferences, Request, Selector};

/// Shared by allocation, gangs and preemption. Trials call `placed` and `removed` too, and undo
/// every such call. A task is placed from when it is nominated until it is gone.
pub trait Constraint: Send {
    /// Whether the node could take the task if it were empty.
    fn suits(&self, request: &Request, node: NodeId, spec: &NodeSpec) -> bool;

    /// Labels without which no node will ever suit the request. They only make searches faster.
    fn required_labels(&self, _request: &Request) -> Selector {
        Selector::new()
    }

    /// Requests that differ only in `class`, and have the same number here, must suit the same
    /// nodes. They then share the work of a placement policy.
    fn kinship(&self, _request: &Request) -> Option<u64> {
        None
    }

    /// Whether the tasks placed now let a suitable node take it.
    fn filter(&self, _request: &Request, _node: NodeId) -> bool {
        true
    }

    /// The same for a task that will wait for room: it overlooks what comes free with that room.
    fn filter_in_time(&self, request: &Request, node: NodeId) -> bool {
        self.filter(request, node)
    }

    /// What both filters go by for this request, so that their answers can be kept.
    fn bearing(&self, _request: &Request) -> Bearing {
        Bearing::Unknown
    }

    /// Why `suits` or `filter` refuses the node, in a few words, for explanations.
    fn objection(&self, request: &Request, node: NodeId, spec: &NodeSpec) -> Option<&'static str> {
        let consents = self.suits(request, node, spec) && self.filter(request, node);
        (!consents).then_some("refused by a constraint")
    }

    /// How tasks that are to start together bear on each other. It only shortens the search for
    /// an arrangement, but one that claims too much hides some.
    fn ties(&self, _gang: &[&Request]) -> Ties {
        Ties { together: Vec::new(), may_open: true }
    }

    /// Which nodes the task would rather have; `None` if it is all the same. Points by default are
    /// given only `with_defaults`. Of several constraints, the first that has any counts.
    fn preferences(
        &self,
        _request: &Request,
        _with_defaults: bool,
    ) -> Option<Box<dyn Preferences>> {
        None
    }

    fn placed(&mut self, _request: &Request, _node: NodeId) -> QueueingHint {
        QueueingHint::Nothing
    }

    fn removed(&mut self, _request: &Request, _node: NodeId) -> QueueingHint {
        QueueingHint::ThisNode
    }
}

/// How the tasks placed now bear on a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bearing {
    /// They keep it off no node.
    None,
    /// While this stays the same, so does the answer for each node that has not changed.
    Digest(u64),
    Unknown,
}

impl Bearing {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only,
            (Self::Digest(a), Self::Digest(b)) => Self::Digest(a.rotate_left(1).wrapping_add(b)),
            _ => Self::Unknown,
        }
    }
}

/// Where a change may have turned a refusal of [`Constraint::filter`] into consent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum QueueingHint {
    Nothing,
    ThisNode,
    AnyNode,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ties {
    /// Node labels of which all of the gang's nodes must have the same value.
    pub together: Vec<String>,
    /// Whether placing one task of the gang may turn a refusal of another into consent.
    pub may_open: bool,
}
