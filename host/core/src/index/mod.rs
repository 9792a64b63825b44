//! What is derived from the state, to make searches short.
//!
//! An index can be reached only through its [`Lazy`], which first has it catch up with the changes
//! that it has not seen. So nobody invalidates one, and one that is not read costs nothing.

mod admission;
mod answers;
mod backlogs;
mod best_cases;
mod borrowers;
pub mod claimants;
mod clearances;
mod cohorts;
mod demands;
mod directory;
mod domain_slots;
mod flavor_slots;
mod gates;
mod harms;
mod holders;
mod kin;
mod labels;
mod node_tree;
mod nodes;
mod order;
mod partitions;
mod pending;
mod pools;
mod pre_filter;
mod preemptors;
mod ranking;
mod scores;
pub mod scoring;
mod searches;
mod tallies;
mod tree;
mod unschedulable;
mod vacancies;
mod watchers;

use std::cell::{Cell, Ref, RefCell};

pub use admission::Admission;
pub use answers::Answers;
pub use backlogs::{Backlog, Backlogs, is_stopped_by};
pub use best_cases::{BestCases, Case};
pub use borrowers::Borrowers;
pub use clearances::{Clearance, Clearances};
pub use demands::{Demands, sharers_in};
pub use directory::Published;
pub use domain_slots::{DomainSlots, MOST_SLOTS, Places};
pub use flavor_slots::FlavorSlots;
pub use harms::{Appraiser, Behalf, Harms};
pub use holders::Holders;
pub use nodes::{Among, Found, Sieve, SortedNodes};
pub use partitions::{Partition, Partitions};
pub use pending::Pending;
pub use pools::{Pace, Pools};
pub use pre_filter::{ClassMask, PreFilter, QueueFilter};
pub use preemptors::{AskKind, Preemptors};
pub use ranking::Ranking;
pub use scores::{NodeRank, Scores};
pub use searches::{Score, Search, Searches};
pub use tree::Epoch;
pub use unschedulable::Unschedulable;
pub use vacancies::{Claim, Vacancies};

use crate::policy::Manifest;
use crate::state::{Stamp, State};

pub struct Indexes {
    pub nodes: Lazy<SortedNodes>,
    pub pending: Lazy<Pending>,
    pub demands: Lazy<Demands>,
    pub admission: Lazy<Admission>,
    pub preemptors: Lazy<Preemptors>,
    pub borrowers: Lazy<Borrowers>,
    pub searches: Lazy<Searches>,
    pub published: Lazy<Published>,
    pub pools: Lazy<Pools>,
    pub backlogs: Lazy<Backlogs>,
    pub answers: Lazy<Answers>,
    pub partitions: Lazy<Partitions>,
    pub domain_slots: Lazy<DomainSlots>,
    pub flavor_slots: Lazy<FlavorSlots>,
    pub best_cases: Lazy<BestCases>,
    pub holders: Lazy<Holders>,
    pub vacancies: Vacancies,
    pub claim_pace: Pace,
    pub harms: Harms,
    /// It holds the placement policy, since questions that change nothing must ask that too.
    pub scores: Scores,
}

impl Indexes {
    pub fn new(fairness: &Manifest) -> Self {
        Self {
            nodes: Lazy::default(),
            pending: Lazy::new(Pending::new(fairness)),
            demands: Lazy::default(),
            admission: Lazy::default(),
            preemptors: Lazy::default(),
            borrowers: Lazy::default(),
            searches: Lazy::default(),
            published: Lazy::default(),
            pools: Lazy::default(),
            backlogs: Lazy::default(),
            answers: Lazy::default(),
            partitions: Lazy::default(),
            domain_slots: Lazy::default(),
            flavor_slots: Lazy::default(),
            best_cases: Lazy::default(),
            holders: Lazy::default(),
            vacancies: Vacancies::default(),
            claim_pace: Pace::default(),
            harms: Harms::default(),
            scores: Scores::default(),
        }
    }
}

/// All that a question needs which changes nothing.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    pub state: &'a State,
    pub index: &'a Indexes,
}

impl<'a> Cluster<'a> {
    pub fn sorted_nodes(self) -> Ref<'a, SortedNodes> {
        self.index.nodes.get(self.state)
    }

    pub fn pending(self) -> Ref<'a, Pending> {
        self.index.pending.get(self.state)
    }
}

pub trait Index {
    fn catch_up(&mut self, state: &State, since: Stamp);
}

#[derive(Default)]
pub struct Lazy<I> {
    index: RefCell<I>,
    as_of: Cell<Stamp>,
}

impl<I: Index> Lazy<I> {
    pub fn new(index: I) -> Self {
        Self { index: RefCell::new(index), as_of: Cell::default() }
    }

    /// The state cannot change while the answer is held, so a second reader finds it caught up.
    pub fn get<'a>(&'a self, state: &'a State) -> Ref<'a, I> {
        self.catch_up(state);
        self.index.borrow()
    }

    pub fn get_mut(&mut self, state: &State) -> &mut I {
        self.catch_up(state);
        self.index.get_mut()
    }

    fn catch_up(&self, state: &State) {
        let since = self.as_of.replace(state.changes().now());
        if since != self.as_of.get() {
            self.index.borrow_mut().catch_up(state, since);
        }
    }
}
