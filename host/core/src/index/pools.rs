//! The nodes that each equivalence class could ever use, as long as they stay online.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Case, Index, SortedNodes};
use crate::model::{ClassKey, Column, Key, Millis, NodeKey, NodeSet};
use crate::state::{Stamp, State, Topic};

/// With up to so many classes waited for, every pass looks for jobs to reserve for.
const FEW_CLASSES: usize = 64;
/// With more, a look is due after one pass for so many classes.
const CLASSES_FOR_EACH_PASS: usize = 2;

const GANGS_KEPT: usize = 1024;

struct Pool {
    /// Of the class.
    serial: u64,
    as_of: Stamp,
    nodes: NodeSet,
}

#[derive(Default)]
pub struct Pools {
    known: Column<ClassKey, Option<Pool>>,
    waited_for: FxHashSet<ClassKey>,
    /// Where a topology or quotas of flavors narrow them.
    of_gangs: FxHashMap<Case, NodeSet>,
}

impl Index for Pools {
    fn catch_up(&mut self, state: &State, since: Stamp) {
        if state.changes().any_since(since, &[Topic::Suitability]) {
            self.known = Column::default();
        }
        if state.changes().any_since(since, &[Topic::Layout, Topic::NodeLabels, Topic::Suitability])
            || self.of_gangs.len() > GANGS_KEPT
        {
            self.of_gangs.clear();
        }
        for key in state.changes().classes.since(since) {
            _ = match state.classes().table.get(key).is_some_and(|class| class.asks > 0) {
                true => self.waited_for.insert(key),
                false => self.waited_for.remove(&key),
            };
        }
    }
}

impl Pools {
    pub fn is_within(
        &mut self,
        (state, sorted): (&State, &SortedNodes),
        key: ClassKey,
        set: &NodeSet,
    ) -> bool {
        let pool = self.of((state, sorted), key);
        let Some(few) = sorted.few_for(state, &state[key]) else { return pool.is_subset(set) };
        few.iter().map(|it| it.position() as usize).all(|it| set.contains(it) || !pool.contains(it))
    }

    pub fn of(&mut self, (state, sorted): (&State, &SortedNodes), key: ClassKey) -> &NodeSet {
        let (class, known) = (&state[key], &mut self.known[key]);
        known.take_if(|pool| pool.serial != class.serial);
        let new = || Pool { serial: class.serial, as_of: Stamp::DAWN, nodes: NodeSet::new() };
        let pool = known.get_or_insert_with(new);
        let since = std::mem::replace(&mut pool.as_of, state.changes().now());
        let mut judge = |key: NodeKey| {
            let could_use = state.nodes().get(key).is_some_and(|node| {
                node.online
                    && class.grant_on(node).is_some_and(|it| it.on_node.fits_in(&node.ceiling()))
                    && state.constraints().suits(&class.request, node.id, &node.spec)
            });
            match (could_use, key.position() as usize) {
                (true, position) => pool.nodes.grow_and_insert(position),
                (false, position) if position < pool.nodes.len() => pool.nodes.remove(position),
                (false, _) => {}
            }
        };
        match since {
            Stamp::DAWN => sorted.nodes_for(state, class).into_iter().for_each(judge),
            _ => state.changes().layouts.since(since).for_each(&mut judge),
        }
        &pool.nodes
    }

    pub fn of_gang(&self, case: &Case) -> Option<&NodeSet> {
        self.of_gangs.get(case)
    }

    pub fn keep(&mut self, case: Case, nodes: NodeSet) {
        self.of_gangs.insert(case, nodes);
    }

    pub fn waited_for(&self) -> impl ExactSizeIterator<Item = ClassKey> {
        self.waited_for.iter().copied()
    }
}

/// Spaces out the looks for jobs to reserve for, each of which may meet every class that waits.
#[derive(Default)]
pub struct Pace {
    last_look: Option<Millis>,
    passes: usize,
}

impl Pace {
    /// `None` if this pass is to look. Otherwise when one will at the latest.
    pub fn next_look(&mut self, now: Millis, classes: usize, longest: Millis) -> Option<Millis> {
        self.passes += 1;
        let is_early = classes > FEW_CLASSES && self.passes * CLASSES_FOR_EACH_PASS < classes;
        let next = self.last_look.map(|last| last.saturating_add(longest));
        let next = next.filter(|&next| is_early && now < next);
        if next.is_none() {
            *self = Self { last_look: Some(now), passes: 0 };
        }
        next
    }
}
