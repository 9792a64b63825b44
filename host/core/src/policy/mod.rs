//! The policy slots. The records mirror the WIT interface, in its natural units and seconds.
//!
//! Implementations only carry questions and answers: the core checks every answer itself.

pub(crate) mod checks;
mod fairness;
mod installed;
mod ledger;
mod placement;
mod question;
mod rank;
mod slot;
mod vcores;
mod victims;
mod view;

pub use checks::{
    check_balances, check_capacity, check_division, check_grants, check_harms, check_places,
    check_scores,
};
pub use fairness::*;
pub(crate) use installed::Policies;
pub use ledger::*;
pub use placement::*;
pub use question::*;
pub(crate) use rank::Rank;
pub use slot::*;
pub use vcores::*;
pub use victims::*;
pub use view::*;

pub use crate::model::Id;

/// Why a policy holds a claimant or protects a task, in one line that is safe to show.
pub type Words = rustc_hash::FxHashMap<Id, std::sync::Arc<str>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub description: String,
    pub needs: Needs,
    pub scope: Scope,
    /// Set if a fairness policy ranks jobs that are alike, and have not started, in order of arrival.
    pub arrival_order: Option<Distinctions>,
}

/// What makes two jobs unlike to a policy, beside their queues, priorities and requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Distinctions {
    pub estimate: bool,
    pub user: bool,
    pub labels: bool,
}

impl std::ops::BitOr for Distinctions {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            estimate: self.estimate || other.estimate,
            user: self.user || other.user,
            labels: self.labels || other.labels,
        }
    }
}

/// What a policy does not declare reads as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub share: bool,
    pub history: bool,
    pub clock: bool,
    pub hold: bool,
}

impl Needs {
    /// Whether a refresh can change the policy's answers.
    pub fn follows_time(self) -> bool {
        self.share || self.history || self.clock
    }
}

impl std::ops::BitOr for Needs {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            share: self.share || other.share,
            history: self.history || other.history,
            clock: self.clock || other.clock,
            hold: self.hold || other.hold,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// Siblings compete, from the root down.
    #[default]
    Tree,
    /// All jobs compete directly.
    Flat,
}

/// Why a call gave no answer, worded to follow "policy NAME failed: ".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CallError(pub String);

/// A call that failed, or an answer that the core refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{slot} policy `{policy}` failed: {cause}")]
pub struct Fault {
    pub slot: Slot,
    /// The name in its manifest.
    pub policy: String,
    pub cause: String,
}

impl Fault {
    pub(crate) fn of(slot: Slot, manifest: &Manifest, cause: String) -> Self {
        Self { slot, policy: manifest.name.clone(), cause }
    }
}
