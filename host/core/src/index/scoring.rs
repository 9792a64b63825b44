//! Asks the placement policy about nodes: once for all that it cannot tell apart.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Cluster;
use super::kin::{Kin, Kindred};
use crate::model::*;
use crate::policy::{
    Branch, DeviceFacts, Fault, NodeFacts, Reads, RequestFacts, Scorer, Slot, View, check_scores,
};
use crate::state::{EquivalenceClass, Node, Stamp, State};

/// These bound memory. To forget costs only time.
const PROFILES_KEPT: usize = 1 << 17;
const ANSWERS_KEPT: usize = 1 << 21;

/// Lower is better; `None` is a refusal.
pub type Answer = Option<i64>;

/// In which state nodes are shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shown {
    Now,
    /// With nothing but their residents, or without those if only a critical task could have them.
    Empty,
}

pub fn empty_room(class: &EquivalenceClass, node: &Node) -> Space {
    let fits = |room: &Space| class.grant_on(node).is_some_and(|it| it.on_node.fits_in(room));
    Some(node.ceiling()).filter(fits).unwrap_or_else(|| node.capacity.clone())
}

/// All that the policy can know of a node.
#[derive(PartialEq, Eq, Hash)]
struct Profile {
    capacity: Amounts,
    free: Amounts,
    devices: SmallVec<[(Resource, Amount); 4]>,
    labels: SmallVec<[Option<String>; 1]>,
    /// The node and its spec, if the policy tells all apart.
    identity: Option<(NodeId, Stamp)>,
}

pub struct Scoring {
    pub policy: Box<dyn Scorer>,
    /// Those that the profiles take account of, and those that the policy has made since.
    reads: Reads,
    noted: Arc<Mutex<Reads>>,
    profiles: FxHashMap<Profile, u32>,
    /// With the change to the node that each is as of.
    present: Column<NodeKey, (Stamp, u32)>,
    pub kindred: Kindred,
    /// By profile and preference.
    answers: FxHashMap<(Kin, Branch), FxHashMap<(u32, u32), Answer>>,
    answered: usize,
    pub has_refused: bool,
}

impl Scoring {
    pub fn new(policy: Box<dyn Scorer>) -> Self {
        let (reads, noted, profiles, present, kindred, answers, answered) = Default::default();
        Self {
            policy,
            reads,
            noted,
            profiles,
            present,
            kindred,
            answers,
            answered,
            has_refused: false,
        }
    }

    pub fn forget(&mut self) {
        (self.profiles, self.present, self.answers, self.answered) = Default::default();
    }

    /// One for each node, at a preference of 0. They must all have room for the class, as shown.
    pub fn answers(
        &mut self,
        cluster: Cluster<'_>,
        asker: (&EquivalenceClass, Branch),
        (nodes, shown): (&[NodeKey], Shown),
    ) -> Result<Vec<Answer>, Fault> {
        let nodes: SmallVec<[(NodeKey, u32); 4]> = nodes.iter().map(|&node| (node, 0)).collect();
        self.answers_given(cluster, asker, (&nodes, shown))
    }

    /// The same for nodes that each come with a preference.
    pub fn answers_given(
        &mut self,
        cluster: Cluster<'_>,
        (class, branch): (&EquivalenceClass, Branch),
        (nodes, shown): (&[(NodeKey, u32)], Shown),
    ) -> Result<Vec<Answer>, Fault> {
        let state = cluster.state;
        if self.profiles.len() > PROFILES_KEPT || self.answered > ANSWERS_KEPT {
            self.forget();
        }
        let kin = self.kindred.of(state, class);
        loop {
            let profiles: SmallVec<[(u32, u32); 4]> = nodes
                .iter()
                .map(|&(it, points)| (self.profile_of(state, (class, &state[it]), shown), points))
                .collect();
            let known = self.answers.entry((kin, branch)).or_default();
            let unknown: SmallVec<[((u32, u32), NodeKey); 4]> =
                (profiles.iter().copied().zip(nodes.iter().map(|it| it.0)))
                    .filter(|&(profile, _)| {
                        !known.contains_key(&profile) && known.insert(profile, None).is_none()
                    })
                    .collect();
            if !unknown.is_empty() {
                let facts = |&((_, points), node): &((u32, u32), NodeKey)| {
                    let node = &state[node];
                    match shown {
                        Shown::Now => node_facts(state, class, (node, points), &node.free),
                        Shown::Empty => {
                            node_facts(state, class, (node, points), &empty_room(class, node))
                        }
                    }
                };
                let facts: SmallVec<[NodeFacts; 1]> = unknown.iter().map(facts).collect();
                let view = Arc::new(placement_view(cluster).noting(&self.noted));
                let scores = self.policy.score(&view, branch, &request_facts(state, class), &facts);
                let scores = scores
                    .map_err(|error| error.0)
                    .and_then(|it| check_scores(&it, facts.len()).map(|()| it));
                let scores = scores
                    .map_err(|cause| Fault::of(Slot::Placement, self.policy.manifest(), cause))?;
                self.has_refused |= scores.contains(&None);
                known.extend(
                    unknown.iter().zip(scores).map(|(it, score)| (it.0, score.map(sortable))),
                );
                self.answered += unknown.len();
                // It has read something new, in which nodes that passed for equal may differ.
                if self.reads != *Reads::lock(&self.noted) {
                    self.reads = Reads::lock(&self.noted).clone();
                    self.forget();
                    continue;
                }
            }
            return Ok(profiles.iter().map(|profile| known[profile]).collect());
        }
    }

    fn profile_of(
        &mut self,
        state: &State,
        (class, node): (&EquivalenceClass, &Node),
        shown: Shown,
    ) -> u32 {
        if shown == Shown::Empty {
            return self.intern(state, node, &empty_room(class, node));
        }
        let (key, as_of) = (node.id.key, state.changes().nodes.last_change(node.id.key));
        if self.present.get(key).is_none_or(|known| known.0 != as_of) {
            self.present[key] = (as_of, self.intern(state, node, &node.free));
        }
        self.present[key].1
    }

    fn intern(&mut self, state: &State, node: &Node, room: &Space) -> u32 {
        let profile = Profile {
            capacity: Amounts::clone(&node.capacity),
            free: Amounts::clone(room),
            devices: shared_devices(room),
            labels: self
                .reads
                .labels
                .iter()
                .map(|key| node.spec.labels.get(key).cloned())
                .collect(),
            identity: self
                .reads
                .names
                .then(|| (node.id, state.changes().node_specs.last_change(node.id.key))),
        };
        let next = self.profiles.len() as u32;
        *self.profiles.entry(profile).or_insert(next)
    }
}

pub fn placement_view(Cluster { state, index }: Cluster<'_>) -> View {
    View::for_placement(
        index.published.get(state).view.directory.clone(),
        state.typical().published.clone(),
    )
}

pub fn request_facts(state: &State, class: &EquivalenceClass) -> RequestFacts {
    RequestFacts { resources: state.resources().in_units(&class.asked) }
}

pub fn node_facts(
    state: &State,
    class: &EquivalenceClass,
    (node, preference): (&Node, u32),
    room: &Space,
) -> NodeFacts {
    let (in_units, mut served) = (|amount: Amount| amount as f64 / DEVICE as f64, None);
    let device = |(resource, free): (Resource, Amount)| {
        let part = class.asked.get(resource) % DEVICE;
        let is_taken = part <= free && served.replace(resource) != Some(resource);
        DeviceFacts {
            resource: resource as u32,
            free: in_units(free),
            taken: if is_taken { in_units(part) } else { 0.0 },
        }
    };
    NodeFacts {
        id: node.id.id(),
        capacity: state.resources().in_units(&node.capacity),
        free: state.resources().in_units(room),
        devices: shared_devices(room).into_iter().map(device).collect(),
        preference: preference.into(),
    }
}

/// Those with room left, in order.
fn shared_devices(room: &Space) -> SmallVec<[(Resource, Amount); 4]> {
    let all = room.fractions().iter().map(|it| (it.resource, DEVICE + it.amount));
    let mut with_room: SmallVec<_> = all.filter(|&(_, free)| free > 0).collect();
    with_room.sort_unstable();
    with_room
}
