//! Which node a task takes, of those that have room for it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;

use super::{CallError, Id, Manifest, View};
use crate::model::Selector;

/// A placement policy. Its answer may depend only on what it is given, on the typical requests,
/// and on what it reads through [`View::read_label`] and [`View::read_name`].
pub trait Scorer: Send {
    fn manifest(&self) -> &Manifest;

    /// Who decides for a leaf's tasks. `None` leaves them to the host's order.
    fn branch_for(&self, _view: &View, _queue: Id) -> Option<Branch> {
        Some(Branch::Main)
    }

    /// One score for each node, independent of the others. The lowest wins, and `None` refuses it.
    fn score(
        &mut self,
        view: &Arc<View>,
        branch: Branch,
        request: &RequestFacts,
        nodes: &[NodeFacts],
    ) -> Result<Vec<Option<f64>>, CallError>;
}

/// Which of two policies that share the slot is asked. The host keeps their answers apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Branch {
    Main,
    Canary,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RequestFacts {
    pub resources: SmallVec<[f64; 4]>,
}

/// Stands for all nodes that agree in these numbers, and in whatever the policy has read of nodes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeFacts {
    pub id: Id,
    pub capacity: SmallVec<[f64; 4]>,
    /// Before the task, and with what is free on shared devices.
    pub free: SmallVec<[f64; 4]>,
    /// Those that fractions share and that have room left: by resource, the tightest first.
    pub devices: Vec<DeviceFacts>,
    /// How well the node meets the task's own preferences. Higher is better; 0 if it has none.
    pub preference: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DeviceFacts {
    /// Its position in every list of amounts.
    pub resource: u32,
    pub free: f64,
    /// What the task would take of it. A fraction that takes none of these takes a whole device.
    pub taken: f64,
}

/// What has been asked for of late.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TypicalRequests {
    /// Equal for equal lists, so that a policy can keep what it has made of one.
    pub edition: u64,
    /// The most common first.
    pub requests: Vec<TypicalRequest>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TypicalRequest {
    /// Its part of the tasks; all add up to 1.
    pub share: f64,
    pub resources: SmallVec<[f64; 4]>,
    pub selector: Selector,
}

impl TypicalRequests {
    pub fn new(requests: Vec<TypicalRequest>) -> Self {
        let mut hasher = rustc_hash::FxHasher::default();
        for TypicalRequest { share, resources, selector } in &requests {
            let numbers: Vec<u64> =
                resources.iter().chain([share]).map(|it| it.to_bits()).collect();
            (numbers, selector).hash(&mut hasher);
        }
        Self { edition: hasher.finish(), requests }
    }
}
