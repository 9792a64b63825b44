//! Placement rules of the kinds that Kubernetes has, answered by counting.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use apportion_core::{Bearing, NodeSpec, QueueingHint, Request, Ties};

/// The rule that a request obeys. Its number is the request's `class`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Plain,
    /// May go on a tainted node.
    Tolerant,
    /// Needs a node with the label [`SSD`].
    Ssd,
    /// One to a node.
    Port,
    /// Needs a `Port` on its node.
    Sidecar,
    /// Shares no node with a `Plain`, whichever came first.
    Loner,
    /// One to a zone.
    Replica,
    Leader,
    /// Needs a `Leader` in its zone.
    Follower,
    /// Joins its kind in a zone. The first may go anywhere.
    Flock,
    /// No zone may have two more than another.
    Spread,
    /// Prefers some nodes, and a zone with a `Leader`. A `Port` prefers some nodes too.
    Fond,
    /// Keeps apart from its kind by default.
    Twin,
    /// Does both.
    FondTwin,
}

use Class::*;

const CLASSES: [Class; 14] = [
    Plain, Tolerant, Ssd, Port, Sidecar, Loner, Replica, Leader, Follower, Flock, Spread, Fond,
    Twin, FondTwin,
];

pub const SSD: (&str, &str) = ("disk", "ssd");

impl Class {
    pub fn of(request: &Request) -> Self {
        CLASSES[request.class as usize]
    }

    /// As narrow as is true, so that the core gets no help that it is not owed.
    pub fn opens_when_placed(self) -> QueueingHint {
        match self {
            Port => QueueingHint::ThisNode,
            Leader | Flock | Spread => QueueingHint::AnyNode,
            _ => QueueingHint::Nothing,
        }
    }

    pub fn opens_when_removed(self) -> QueueingHint {
        match self {
            Plain | Port | Loner => QueueingHint::ThisNode,
            Replica | Flock | Spread => QueueingHint::AnyNode,
            _ => QueueingHint::Nothing,
        }
    }
}

/// A task, and its node.
pub type Resident = (Class, usize);

/// All that the rules read, by node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sites(Vec<Site>);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Site {
    /// The first letter of its name.
    zone: u8,
    is_tainted: bool,
    residents: [i64; CLASSES.len()],
}

impl Sites {
    /// For a new node, or one that has changed.
    pub fn describe(&mut self, node: usize, spec: &NodeSpec) {
        self.0.resize(self.0.len().max(node + 1), Site::default());
        self.0[node].zone = spec.labels.get("zone").map_or(0, |zone| zone.as_bytes()[0]);
    }

    pub fn set_tainted(&mut self, node: usize, is_tainted: bool) {
        self.0[node].is_tainted = is_tainted;
    }

    pub fn add(&mut self, (class, node): Resident, change: i64) {
        self.0[node].residents[class as usize] += change;
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn on(&self, class: Class, node: usize) -> i64 {
        self.0[node].residents[class as usize]
    }

    pub(super) fn in_zone_of(&self, class: Class, node: usize) -> i64 {
        let zone = self.0.iter().filter(|site| site.zone == self.0[node].zone);
        zone.map(|site| site.residents[class as usize]).sum()
    }

    pub fn suits(&self, (class, node): Resident, spec: &NodeSpec) -> bool {
        (class == Tolerant || !self.0[node].is_tainted)
            && (class != Ssd || spec.labels.get(SSD.0).is_some_and(|disk| disk == SSD.1))
    }

    pub fn ties(&self, gang: &[Class]) -> Ties {
        let has = |class| gang.contains(&class);
        let is_first = self.0.iter().all(|site| site.residents[Flock as usize] == 0);
        let is_a_flock = is_first && gang.iter().all(|&class| class == Flock);
        Ties {
            together: is_a_flock.then(|| "zone".to_owned()).into_iter().collect(),
            may_open: has(Spread) || has(Port) && has(Sidecar) || has(Leader) && has(Follower),
        }
    }

    /// `Sidecar` and `Flock` stand for rules that cannot tell.
    pub fn bearing(&self, class: Class) -> Bearing {
        let counted = match class {
            Tolerant | Ssd | Leader | Fond | Twin | FondTwin => return Bearing::None,
            Sidecar | Flock => return Bearing::Unknown,
            Plain => Loner,
            Loner => Plain,
            Follower => Leader,
            Port | Replica | Spread => class,
        };
        let counts = self.0.iter().map(|site| (site.zone, site.residents[counted as usize]));
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        Bearing::Digest(hasher.hash_one(Vec::from_iter(counts)))
    }

    pub fn admits(&self, newcomer: Resident) -> bool {
        self.admits_without(newcomer, &[])
    }

    pub fn admits_without(&self, (class, node): Resident, gone: &[Resident]) -> bool {
        let on = |class: Class, node: usize| {
            let gone = gone.iter().filter(|&&it| it == (class, node)).count();
            self.0[node].residents[class as usize] - gone as i64
        };
        let nodes = || 0..self.0.len();
        let within = |class: Class, zone: u8| -> i64 {
            nodes().filter(|&it| self.0[it].zone == zone).map(|it| on(class, it)).sum()
        };
        let zone = self.0[node].zone;
        match class {
            Tolerant | Ssd | Leader | Fond | Twin | FondTwin => true,
            Plain => on(Loner, node) == 0,
            Port => on(Port, node) == 0,
            Sidecar => on(Port, node) > 0,
            Loner => on(Plain, node) == 0,
            Replica => within(Replica, zone) == 0,
            Follower => within(Leader, zone) > 0,
            Flock => within(Flock, zone) > 0 || nodes().all(|it| on(Flock, it) == 0),
            Spread => {
                let zones: BTreeSet<u8> = self.0.iter().map(|site| site.zone).collect();
                zones.into_iter().all(|other| within(Spread, zone) <= within(Spread, other))
            }
        }
    }

    /// Whether those who are counted already could come one after another.
    pub fn would_admit_again(&self, residents: &[Resident]) -> bool {
        (0..residents.len()).all(|next| self.admits_without(residents[next], &residents[next..]))
    }
}
