//! Whether gangs would fit nodes that had drained. That changes far more seldom than what runs.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Among, Index, SortedNodes};
use crate::arrangement::Verdict;
use crate::model::{Amount, Bearing, NodeKey, PodSet, Resource};
use crate::state::{EquivalenceClass, Node, Stamp, State, Topic};

const CASES_KEPT: usize = 1 << 16;

/// All that the answer for a gang depends on, beside the nodes and the filters.
#[derive(PartialEq, Eq, Hash)]
pub struct Case {
    /// Each class's serial, with its count.
    pub sets: SmallVec<[(u64, u32); 1]>,
    pub keeps_to_domains: bool,
    pub flavors: SmallVec<[(Resource, Amount); 2]>,
    pub among: Among,
    pub is_filtered: bool,
}

/// While it stays the same, so do the filters' answers for nodes whose layouts have not changed.
#[derive(Clone, Copy, PartialEq)]
enum Filters {
    Known(Bearing),
    AsOf(Stamp, bool),
}

impl Filters {
    fn under(state: &State, bearing: Bearing) -> Self {
        let changes = state.changes();
        let last = || changes.nodes.latest().max(changes.last(Topic::Openings));
        match bearing {
            Bearing::Unknown => Self::AsOf(last(), state.constraints().overlooks_leavers()),
            known => Self::Known(known),
        }
    }
}

#[derive(Clone, Copy)]
enum Place {
    On(NodeKey),
    Nowhere(Filters, Stamp),
}

#[derive(Default)]
pub struct BestCases {
    /// By the serial of the class.
    of_tasks: RefCell<FxHashMap<u64, Place>>,
    of_gangs: RefCell<FxHashMap<Case, (Filters, Verdict<()>)>>,
}

impl Index for BestCases {
    fn catch_up(&mut self, state: &State, since: Stamp) {
        let (changes, of_tasks) = (state.changes(), self.of_tasks.get_mut());
        if changes.any_since(since, &[Topic::Suitability]) || of_tasks.len() > CASES_KEPT {
            of_tasks.clear();
        }
        if changes.any_since(since, &[Topic::Layout]) || self.of_gangs.get_mut().len() > CASES_KEPT
        {
            self.of_gangs.get_mut().clear();
        }
    }
}

impl BestCases {
    /// Whether any node `fits` a lone task. That must always be the same test.
    pub fn of_task(
        &self,
        (state, sorted): (&State, &SortedNodes),
        class: &EquivalenceClass,
        fits: impl Fn(&Node) -> bool,
    ) -> bool {
        let fits = |node: &NodeKey| state.nodes().get(*node).is_some_and(&fits);
        let known = self.of_tasks.borrow().get(&class.serial).copied();
        if matches!(known, Some(Place::On(node)) if fits(&node)) {
            return true;
        }
        let filters = Filters::under(state, state.constraints().bearing(&class.request));
        let found = match known {
            Some(Place::Nowhere(then, since)) if then == filters => {
                state.changes().layouts.since(since).find(fits)
            }
            _ => sorted.nodes_for(state, class).into_iter().find(fits),
        };
        let place = found.map_or(Place::Nowhere(filters, state.changes().now()), Place::On);
        self.of_tasks.borrow_mut().insert(class.serial, place);
        found.is_some()
    }

    pub fn of_gang(
        &self,
        state: &State,
        (gang, case): (&[PodSet], Case),
        work_out: impl FnOnce() -> Verdict<()>,
    ) -> Verdict<()> {
        // A gang's affinity to itself makes domains, even where nothing is filtered.
        let is_borne_on = case.is_filtered || case.keeps_to_domains;
        let filters =
            Filters::under(state, if is_borne_on { state.bearing_on(gang) } else { Bearing::None });
        if let Some((_, known)) = self.of_gangs.borrow().get(&case).filter(|it| it.0 == filters) {
            return known.clone();
        }
        let verdict = work_out();
        self.of_gangs.borrow_mut().insert(case, (filters, verdict.clone()));
        verdict
    }
}
