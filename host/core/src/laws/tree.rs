//! The leaves that can lose tasks to one preemptor, and on which terms.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::preemptor::devices_of;
use super::{Exposure, Floor, Holding, Preemptor, Resources, Victim};
use crate::model::{Amount, Amounts, Column, JobKey, Member, QueueKey, Resource};
use crate::state::{Queue, State};

/// What an index knows of the leaves.
pub trait Leaves {
    /// In order.
    fn that_may_have_borrowed(&self) -> impl Iterator<Item = QueueKey>;

    fn holdings(&self, state: &State, leaf: QueueKey) -> &[Holding];
}

pub struct Borrower {
    pub leaf: QueueKey,
    pub terms: Terms,
    /// Positions in the tree's list, from the leaf up.
    floors: SmallVec<[u32; 4]>,
}

#[derive(Clone, PartialEq)]
pub struct Terms {
    /// The depth of the nearest ancestor that it shares with the preemptor.
    pub shared: usize,
    /// The highest priority that goes if it is borrowed, and the highest that goes in any case.
    pub reclaimed: i64,
    pub outranked: i64,
    /// The preemptor's own, if it runs tasks here.
    pub spared_job: Option<JobKey>,
    pub loses_residents: bool,
    /// Those that either side's guarantees name.
    pub devices: Resources,
    /// Set where it loses tasks by rank.
    pub exposure: Option<Arc<Exposure>>,
}

const NOBODY: i64 = i64::MIN;

/// All that a search for victims knows of the queue tree.
#[derive(Default)]
pub struct PrunedTree {
    pub borrowers: Vec<Borrower>,
    positions: Column<QueueKey, Option<u32>>,
    floors: Vec<Floor>,
    floor_positions: Column<QueueKey, Option<u32>>,
}

impl PrunedTree {
    pub fn open_to(state: &State, leaves: &impl Leaves, preemptor: &Preemptor) -> Self {
        if preemptor.rights.is_by_rank {
            return Self::of_rivals(state, leaves, preemptor);
        }
        let (mut tree, path) = (Self::default(), Path::of(state, preemptor));
        let mut add = |leaf| {
            let terms =
                path.terms_of(state, leaf).filter(|_| !state[leaf].spec.preemption.shielded);
            terms.into_iter().for_each(|terms| tree.add(state, leaves, leaf, terms));
        };
        if preemptor.rights.is_critical {
            state.queues().keys().filter(|&leaf| state[leaf].own_tasks > 0).for_each(&mut add);
        } else if path.reaches_any() {
            leaves.that_may_have_borrowed().for_each(&mut add);
        }
        if preemptor.outranks_its_own(state) && !state[preemptor.leaf].spec.preemption.shielded {
            tree.add_own_leaf(state, preemptor);
        }
        tree.find_covers(state, leaves);
        tree
    }

    fn of_rivals(state: &State, leaves: &impl Leaves, preemptor: &Preemptor) -> Self {
        let (mut tree, path) = (Self::default(), Path::of(state, preemptor));
        let own = || Terms {
            reclaimed: preemptor.priority.into(),
            ..Terms::at(state[preemptor.leaf].depth)
        };
        for (leaf, exposure) in &preemptor.exposures {
            let terms =
                if *leaf == preemptor.leaf { Some(own()) } else { path.terms_of(state, *leaf) };
            if let Some(terms) = terms.filter(|_| !state[*leaf].spec.preemption.shielded) {
                tree.add(state, leaves, *leaf, Terms { exposure: Some(exposure.clone()), ..terms });
            }
        }
        tree
    }

    /// Those that may lose tasks to bring `top` down to its maximum.
    pub fn under(state: &State, leaves: &impl Leaves, top: QueueKey) -> Self {
        let mut tree = Self::default();
        for leaf in leaves.that_may_have_borrowed() {
            if !state[leaf].spec.preemption.shielded
                && state.queues().path_from(leaf).any(|queue| queue.id.key == top)
            {
                let shared = state[top].depth.saturating_sub(1);
                tree.add(state, leaves, leaf, Terms { reclaimed: i64::MAX, ..Terms::at(shared) });
            }
        }
        tree.find_covers(state, leaves);
        tree
    }

    /// Every other leaf, as if no priority, fence or `disabled` bound the preemptor.
    pub fn unbounded(state: &State, leaves: &impl Leaves, preemptor: &Preemptor) -> Self {
        let mut tree = Self::default();
        for leaf in leaves.that_may_have_borrowed().filter(|&leaf| leaf != preemptor.leaf) {
            let shared = state.queues().shared_depth(leaf, preemptor.leaf);
            let devices = preemptor.devices_below(state, shared);
            tree.add(
                state,
                leaves,
                leaf,
                Terms { reclaimed: i64::MAX, devices, ..Terms::at(shared) },
            );
        }
        tree
    }

    pub fn position(&self, leaf: QueueKey) -> Option<u32> {
        *self.positions.get(leaf)?
    }

    /// Who competes for it, if it would go by rank.
    pub fn rival_of(&self, victim: &Victim) -> Option<Member> {
        Some(self[victim.borrower].terms.exposure.as_ref()?.rival_of(victim.job))
    }

    /// From its leaf up.
    pub fn floors_of<'a>(&'a self, borrower: &'a Borrower) -> impl Iterator<Item = &'a Floor> {
        borrower.floors.iter().map(|&floor| &self.floors[floor as usize])
    }

    /// Whether a victim could be lawful in some contest.
    pub fn might_give(&self, borrower: &Borrower, charge: &Amounts, priority: i32) -> bool {
        let Terms { reclaimed, outranked, ref devices, .. } = borrower.terms;
        i64::from(priority) <= outranked
            || i64::from(priority) <= reclaimed
                && self.floors_of(borrower).all(|floor| floor.might_lend(charge, devices))
    }

    /// An upper bound on how many of its leaf's victims can go, if none were smaller than this one.
    pub fn most_victims_like(&self, victim: &Victim) -> Amount {
        let (borrower, charge) = (&self[victim.borrower], victim.core_charge());
        let nearest = self.floors_of(borrower).next().filter(|_| !victim.is_outranked);
        nearest
            .and_then(|floor| floor.most_victims_like(charge, &borrower.terms.devices))
            .unwrap_or(Amount::MAX)
    }

    /// The same for any victims of the leaf.
    pub fn most_victims_of(
        &self,
        state: &State,
        leaves: &impl Leaves,
        borrower: &Borrower,
    ) -> Amount {
        let Terms { outranked, ref devices, .. } = borrower.terms;
        let Some(floor) = self.floors_of(borrower).next().filter(|_| outranked == NOBODY) else {
            return Amount::MAX;
        };
        let might_go = leaves
            .holdings(state, borrower.leaf)
            .iter()
            .filter(|it| self.might_give(borrower, &it.charge, it.priority));
        might_go
            .map(|it| floor.most_victims_like(&it.charge, devices).unwrap_or(Amount::MAX))
            .max()
            .unwrap_or(0)
    }

    fn add(&mut self, state: &State, leaves: &impl Leaves, leaf: QueueKey, mut terms: Terms) {
        let judged = state.queues().path_from(leaf).take_while(|it| it.depth > terms.shared);
        let mut floors = SmallVec::new();
        for queue in judged.filter(|queue| !queue.guaranteed.is_empty()) {
            terms.devices.extend(devices_of(state, queue));
            floors.push(self.floor(queue, |it| Floor::of(it, state.resources())));
        }
        let borrower = Borrower { leaf, terms, floors };
        let might_go = |it: &Holding| self.might_give(&borrower, &it.charge, it.priority);
        if borrower.floors.is_empty() || leaves.holdings(state, leaf).iter().any(might_go) {
            self.push(borrower);
        }
    }

    fn add_own_leaf(&mut self, state: &State, preemptor: &Preemptor) {
        let terms = Terms {
            outranked: i64::from(preemptor.priority) - 1,
            spared_job: preemptor.job.filter(|&job| !state[job].placed.is_empty()),
            loses_residents: preemptor.rights.is_critical,
            ..Terms::at(state[preemptor.leaf].depth)
        };
        let judged = (state.queues().path_from(preemptor.leaf))
            .filter(|it| preemptor.rights.is_marked && it.depth > 0 && !it.guaranteed.is_empty());
        let floors = judged
            .map(|it| self.floor(it, |it| Floor::gaining(it, state.resources(), &preemptor.gain)));
        let floors = floors.collect();
        self.push(Borrower { leaf: preemptor.leaf, terms, floors });
    }

    fn push(&mut self, borrower: Borrower) {
        self.positions[borrower.leaf] = Some(self.borrowers.len() as u32);
        self.borrowers.push(borrower);
    }

    fn floor(&mut self, queue: &Queue, make: impl FnOnce(&Queue) -> Floor) -> u32 {
        *self.floor_positions[queue.id.key].get_or_insert_with(|| {
            self.floors.push(make(queue));
            self.floors.len() as u32 - 1
        })
    }

    /// Tells each floor of the victims below it, the deepest floors first.
    fn find_covers(&mut self, state: &State, leaves: &impl Leaves) {
        let reclaimable =
            self.borrowers.iter().filter(|it| !it.floors.is_empty() && it.terms.reclaimed > NOBODY);
        let holdings = reclaimable.flat_map(|borrower| {
            leaves.holdings(state, borrower.leaf).iter().map(move |holding| (borrower, holding))
        });
        if holdings.clone().map(|(_, holding)| &holding.charge).all_equal() {
            return;
        }
        let mut sizes = FxHashMap::<(u32, Resource), Vec<(Amount, Amount)>>::default();
        for (borrower, holding) in
            holdings.filter(|(of, it)| self.might_give(of, &it.charge, it.priority))
        {
            for (resource, size) in holding.charge.nonzero() {
                if let Some(floor) = self.nearest_naming(state, borrower.leaf, resource) {
                    sizes.entry((floor, resource)).or_default().push((size, size * holding.count));
                }
            }
        }

        let mut order: Vec<u32> = (0..self.floors.len() as u32).collect();
        order.sort_by_key(|&floor| Reverse(state[self.floors[floor as usize].queue].depth));
        for floor in order {
            let parent = state[self.floors[floor as usize].queue].parent;
            for position in 0..self.floors[floor as usize].lines.len() {
                let line = &mut self.floors[floor as usize].lines[position];
                let resource = line.resource;
                let counted = line.set_covers(sizes.remove(&(floor, resource)).unwrap_or_default());
                if let Some(above) = parent.and_then(|it| self.nearest_naming(state, it, resource))
                {
                    sizes.entry((above, resource)).or_default().extend(counted);
                }
            }
        }
    }

    fn nearest_naming(&self, state: &State, from: QueueKey, resource: Resource) -> Option<u32> {
        let mut path = state.queues().path_from(from);
        let queue = path.find(|queue| queue.guaranteed.get(resource).is_some())?;
        *self.floor_positions.get(queue.id.key)?
    }
}

impl std::ops::Index<u32> for PrunedTree {
    type Output = Borrower;

    fn index(&self, position: u32) -> &Borrower {
        &self.borrowers[position as usize]
    }
}

impl Terms {
    fn at(shared: usize) -> Self {
        Self {
            shared,
            reclaimed: NOBODY,
            outranked: NOBODY,
            spared_job: None,
            loses_residents: false,
            devices: Resources::new(),
            exposure: None,
        }
    }
}

/// The preemptor's queues from the root down.
struct Path<'a> {
    preemptor: &'a Preemptor,
    steps: SmallVec<[Step; 4]>,
}

struct Step {
    queue: QueueKey,
    /// The preemptor's, as seen from there.
    priority: i64,
    /// Set if a guarantee might let it reclaim from the other children: the devices named below.
    devices: Option<Resources>,
}

impl<'a> Path<'a> {
    fn of(state: &State, preemptor: &'a Preemptor) -> Self {
        let (mut steps, mut priority) = (SmallVec::new(), i64::from(preemptor.priority));
        for &Queue { id, depth, ref spec, .. } in state.queues().path_from(preemptor.leaf) {
            let rights = &preemptor.rights;
            let reclaims = rights.might_reach(depth) || rights.is_by_rank && depth >= rights.fence;
            let devices = reclaims.then(|| preemptor.devices_below(state, depth));
            steps.insert(0, Step { queue: id.key, priority, devices });
            priority = if spec.priority_fence { 0 } else { priority };
            priority += i64::from(spec.priority_offset);
        }
        Self { preemptor, steps }
    }

    fn reaches_any(&self) -> bool {
        self.steps.iter().any(|step| step.devices.is_some())
    }

    /// `None` for a leaf that is out of reach, or on the path itself.
    fn terms_of(&self, state: &State, leaf: QueueKey) -> Option<Terms> {
        let (rights, mut offset, mut is_fenced) = (&self.preemptor.rights, 0, false);
        for &Queue { id, depth, ref spec, .. } in state.queues().path_from(leaf) {
            if let Some(step) = self.steps.get(depth).filter(|step| step.queue == id.key) {
                let highest_up_to = |most: i64| match is_fenced {
                    true => {
                        if offset <= most {
                            i64::MAX
                        } else {
                            NOBODY
                        }
                    }
                    false => most - offset,
                };
                let mut terms = Terms { loses_residents: rights.is_critical, ..Terms::at(depth) };
                if let Some(devices) = &step.devices {
                    (terms.reclaimed, terms.devices) =
                        (highest_up_to(step.priority), devices.clone());
                }
                if rights.is_critical && depth >= rights.fence {
                    terms.outranked = highest_up_to(step.priority - 1);
                }
                let is_open = id.key != leaf && terms.reclaimed.max(terms.outranked) > NOBODY;
                return is_open.then_some(terms);
            }
            offset = if spec.priority_fence { 0 } else { offset } + i64::from(spec.priority_offset);
            is_fenced |= spec.priority_fence;
        }
        None
    }
}
