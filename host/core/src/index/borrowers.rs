//! The leaves that may have borrowed, and the sizes of what each could lose.
//!
//! A leaf's victims are counted when they are first asked about. If they are asked about again
//! after a change, the count is kept from then on, and follows the nodes and gangs that change.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Index;
use super::tallies::Tally;
use crate::laws::{Allowance, Holding, Leaves, Source, each_holding};
use crate::model::{Amounts, Column, JobKey, NodeKey, QueueKey};
use crate::state::{Stamp, State, Topic};

/// A victim in a kept count.
#[derive(Clone, Copy)]
struct Counted {
    leaf: QueueKey,
    kind: u32,
    counts: bool,
}

#[derive(Default)]
struct Sources {
    nodes: Column<NodeKey, SmallVec<[Counted; 2]>>,
    gangs: FxHashMap<JobKey, SmallVec<[Counted; 2]>>,
    are_kept: bool,
}

#[derive(Default)]
struct Leaf {
    /// With whether it is kept.
    tally: OnceCell<(Tally, bool)>,
    was_counted: bool,
}

#[derive(Default)]
pub struct Borrowers {
    borrowers: BTreeSet<QueueKey>,
    leaves: Column<QueueKey, Leaf>,
    sources: RefCell<Sources>,
}

impl Index for Borrowers {
    fn catch_up(&mut self, state: &State, since: Stamp) {
        let changes = state.changes();
        if changes.any_since(since, &[Topic::Queues, Topic::Budgets]) {
            return self.start_afresh(state);
        }
        let logs = [&changes.accounts, &changes.prospects, &changes.terms];
        logs.iter().flat_map(|log| log.since(since)).for_each(|queue| self.follow(state, queue));
        if self.sources.get_mut().are_kept {
            changes.nodes.since(since).for_each(|node| self.recount_node(state, node));
            changes.gangs.since(since).for_each(|job| self.recount_gang(state, job));
            if changes
                .accounts
                .since(since)
                .any(|it| self.kept(it).is_some_and(|it| it.is_cluttered()))
            {
                self.start_afresh(state);
            }
        }
    }
}

impl Borrowers {
    fn start_afresh(&mut self, state: &State) {
        *self = Self::default();
        state.queues().keys().for_each(|queue| self.follow(state, queue));
    }

    fn follow(&mut self, state: &State, queue: QueueKey) {
        let leaf = &mut self.leaves[queue];
        if leaf.tally.get().is_some_and(|(_, is_kept)| !is_kept) {
            *leaf = Leaf { tally: OnceCell::new(), was_counted: true };
        }
        _ = match state[queue].may_have_borrowed(state.resources().len()) {
            true => self.borrowers.insert(queue),
            false => self.borrowers.remove(&queue),
        };
    }

    fn kept(&mut self, leaf: QueueKey) -> Option<&mut Tally> {
        self.leaves[leaf].tally.get_mut().filter(|it| it.1).map(|it| &mut it.0)
    }

    fn strike(&mut self, all: SmallVec<[Counted; 2]>) {
        for Counted { leaf, kind, counts } in all {
            self.kept(leaf).into_iter().for_each(|tally| tally.remove(kind, counts));
        }
    }

    fn recount_node(&mut self, state: &State, node: NodeKey) {
        let old = std::mem::take(&mut self.sources.get_mut().nodes[node]);
        self.strike(old);
        for task in
            state.nodes().get(node).into_iter().flat_map(|it| &it.tasks).map(|&it| &state[it])
        {
            if let Some(tally) =
                self.kept(task.queue).filter(|_| !(task.is_leaving() || state[task.job].is_gang()))
            {
                let counts = Allowance::default().covers(state, &[task.id.key]);
                let kind =
                    tally.add(&task.assignment().grant.charge, task.template.priority, counts);
                self.sources.get_mut().nodes[node].push(Counted { leaf: task.queue, kind, counts });
            }
        }
    }

    fn recount_gang(&mut self, state: &State, key: JobKey) {
        let old = self.sources.get_mut().gangs.remove(&key).unwrap_or_default();
        self.strike(old);
        let Some(job) = state.jobs().get(key).filter(|job| job.is_gang()) else { return };
        let (Some(tally), mut all) = (self.kept(job.queue), SmallVec::new()) else { return };
        Allowance::default().each_of_gang(state, job, |charge, priority, counts| {
            all.push(Counted {
                leaf: job.queue,
                kind: tally.add(charge, priority, counts),
                counts,
            });
        });
        self.sources.get_mut().gangs.extend((!all.is_empty()).then_some((key, all)));
    }
}

impl Leaves for Borrowers {
    fn that_may_have_borrowed(&self) -> impl Iterator<Item = QueueKey> {
        self.borrowers.iter().copied()
    }

    fn holdings(&self, state: &State, leaf: QueueKey) -> &[Holding] {
        let count = || {
            // Under a budget, whether a victim counts depends on the others.
            let is_kept = self.leaves[leaf].was_counted
                && state.tasks_in(leaf).all(|it| state[it].budget.is_none());
            let (mut tally, sources) = (Tally::default(), &mut *self.sources.borrow_mut());
            sources.are_kept |= is_kept;
            each_holding(state, leaf, |source, charge: &Amounts, priority, counts| {
                let counted = Counted { leaf, kind: tally.add(charge, priority, counts), counts };
                match source {
                    _ if !is_kept => {}
                    Source::Node(node) => sources.nodes[node].push(counted),
                    Source::Gang(job) => sources.gangs.entry(job).or_default().push(counted),
                }
            });
            (tally, is_kept)
        };
        &self.leaves[leaf].tally.get_or_init(count).0.holdings
    }
}
