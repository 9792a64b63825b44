//! The terms that bear on one class, and what the required ones say about a node.

use apportion_core::{Bearing, NodeId};

use crate::Class;
use crate::census::Census;
use crate::term::Term;
use crate::topology::scramble;

/// What a required affinity weighs for the pods that it selects, as kube-scheduler has it.
const REQUIRED_AFFINITY_WEIGHT: i64 = 1;

/// Positions in the census.
#[derive(Default)]
pub(crate) struct ClassTerms {
    /// The class's own, in their order.
    affinity: Vec<usize>,
    anti_affinity: Vec<usize>,
    spreads: Vec<usize>,
    /// With their weights, which are negative for an anti-affinity.
    pub preferred: Vec<(usize, i64)>,
    /// Each term of its required affinity, as a preference of the pods that it selects.
    attracting: Vec<usize>,
    pub preferred_spreads: Vec<usize>,
    pub default_spreads: Vec<usize>,
    /// The required terms of any class that count this one.
    pub counted_in: Vec<usize>,
    /// The others that do.
    pub weighed_in: Vec<usize>,
}

impl ClassTerms {
    /// With none that count it yet.
    pub fn of(class: &Class, mut position_of: impl FnMut(Term) -> usize) -> Self {
        let own = &*class.constraints;
        let mut enter = |terms: &mut dyn Iterator<Item = Term>| -> Vec<usize> {
            terms.map(&mut position_of).collect()
        };
        let preferred = own.preferred_pods.iter().map(|it| Term::of_preference(&it.term, class));
        let weights = own.preferred_pods.iter().map(|it| it.weight);
        Self {
            affinity: enter(&mut own.affinity.iter().map(|it| Term::of_affinity(it, class))),
            anti_affinity: enter(
                &mut own.anti_affinity.iter().map(|it| Term::of_anti_affinity(it, class)),
            ),
            spreads: enter(&mut Term::of_spreads(&own.spreads, class, true)),
            preferred: enter(&mut { preferred }).into_iter().zip(weights).collect(),
            attracting: enter(&mut own.affinity.iter().map(|it| Term::of_preference(it, class))),
            preferred_spreads: enter(&mut Term::of_spreads(&own.preferred_spreads, class, false)),
            default_spreads: enter(&mut Term::of_replicas(class)),
            ..Self::default()
        }
    }

    pub fn add_selecting(&mut self, position: usize, term: &Term) {
        if term.is_required { &mut self.counted_in } else { &mut self.weighed_in }.push(position);
    }

    /// The terms by which one of its pods bears on those that come later, each with a weight.
    pub fn owned(&self) -> impl Iterator<Item = (usize, i64)> {
        let repelling = self.anti_affinity.iter().map(|&term| (term, 1));
        let attracting = self.attracting.iter().map(|&term| (term, REQUIRED_AFFINITY_WEIGHT));
        repelling.chain(attracting).chain(self.preferred.iter().copied())
    }

    pub fn affinity(&self) -> &[usize] {
        &self.affinity
    }

    pub fn repels(&self) -> bool {
        !self.anti_affinity.is_empty()
    }

    pub fn objection(&self, class: &Class, node: NodeId, census: &Census) -> Option<&'static str> {
        if !self.keeps_spreads(class, node, census) {
            Some("would break a topology spread")
        } else if !self.is_attracted(node, census) {
            Some("does not meet the pod affinity")
        } else if self.anti_affinity.iter().any(|&it| census.has_any_beside(it, node)) {
            Some("does not meet the pod anti-affinity")
        } else if self.counted_in.iter().any(|&it| census.has_owner_beside(it, node)) {
            Some("is ruled out by another pod's anti-affinity")
        } else {
            None
        }
    }

    /// What [`Self::objection`] goes by.
    pub fn bearing(&self, census: &Census) -> Bearing {
        let own = self.affinity.iter().chain(&self.anti_affinity).chain(&self.spreads);
        // The first of a group may meet its own affinity only if that counts it.
        let own = own.map(|&it| census[it].digest() ^ u64::from(self.counted_in.contains(&it)));
        let others =
            self.counted_in.iter().map(|&it| &census[it].owners).filter(|it| !it.is_empty());
        let all = own.chain(others.map(|owners| owners.digest));
        all.reduce(|digest, it| scramble(digest) ^ it).map_or(Bearing::None, Bearing::Digest)
    }

    pub fn forget_selecting(&mut self) {
        (self.counted_in, self.weighed_in) = Default::default();
    }

    /// Whether placing one of these may let the other onto a node that refused it.
    pub fn may_open_for(&self, other: &Self) -> bool {
        let counts_it = |terms: &[usize]| terms.iter().any(|it| self.counted_in.contains(it));
        counts_it(&other.spreads) || counts_it(&other.affinity) && !self.flocks_with(other)
    }

    /// Both have the same affinities and meet them, so that neither can go where the other cannot.
    pub fn flocks_with(&self, other: &Self) -> bool {
        let meets = |it: &Self| self.affinity.iter().all(|term| it.counted_in.contains(term));
        self.affinity == other.affinity && meets(self) && meets(other)
    }

    fn keeps_spreads(&self, class: &Class, node: NodeId, census: &Census) -> bool {
        class.constraints.spreads.iter().zip(&self.spreads).all(|(spread, &term)| {
            let itself = i64::from(spread.selector.selects_pod(&class.labels));
            census.beside(term, node).is_some_and(|pods| {
                pods + itself - census[term].fewest(spread.min_domains) <= spread.max_skew
            })
        })
    }

    /// The first pod of a group may meet its own affinity.
    fn is_attracted(&self, node: NodeId, census: &Census) -> bool {
        let is_first = |&term: &usize| {
            census[term].has_nobody()
                && census.beside(term, node).is_some()
                && self.counted_in.contains(&term)
        };
        self.affinity.iter().all(|&term| census.has_any_beside(term, node))
            || self.affinity.iter().all(is_first)
    }
}
