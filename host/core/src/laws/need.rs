//! What evictions must free, and the victims that would free some of it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::packing::Packing;
use super::{Gangs, Preemptor, PrunedTree, Resources, Victim};
use crate::model::*;
use crate::state::{Node, Queue, State};

#[derive(Default)]
pub struct Need {
    sites: SmallVec<[(Site, Range<usize>); 1]>,
    pub shortfalls: SmallVec<[(Resource, Amount); 2]>,
    pub(super) packings: Vec<Packing>,
}

#[derive(Clone, Copy)]
enum Site {
    Node(NodeKey),
    Maximum(QueueKey),
}

pub struct Offer {
    pub victim: Victim,
    /// How much it frees of which shortfall.
    pub relief: SmallVec<[(usize, Amount); 2]>,
    pub contested: Resources,
    /// It runs on a node that the preemptor takes, so a rule may object to it.
    pub is_near: bool,
}

impl Need {
    pub fn on_node(preemptor: &Preemptor, node: &Node, grant: &Arc<Grant>) -> Self {
        let mut need = Self::default();
        need.add_node(preemptor, node, &grant.on_node, &[(grant, 1)]);
        need
    }

    pub fn of_layout(state: &State, preemptor: &Preemptor, layout: &[PodSetAssignment]) -> Self {
        let (mut need, mut charge) = (Self::default(), Amounts::default());
        let mut on_nodes = BTreeMap::<NodeKey, (Amounts, SmallVec<[(&Arc<Grant>, u32); 1]>)>::new();
        for it in layout {
            let (wanted, tasks) = on_nodes.entry(it.node()).or_default();
            wanted.add_times(&it.grant().on_node, it.set.count.into());
            tasks.push((&it.assignment.grant, it.set.count));
            charge.add_times(&it.grant().charge, it.set.count.into());
        }
        for (&node, (wanted, tasks)) in &on_nodes {
            need.add_node(preemptor, &state[node], wanted, tasks);
        }
        need.add_maximums(state, preemptor, &charge);
        need
    }

    /// What any layout with that charge needs.
    pub fn under_maximums(state: &State, preemptor: &Preemptor, charge: &Amounts) -> Self {
        let mut need = Self::default();
        need.add_maximums(state, preemptor, charge);
        need
    }

    /// What the queue will be over its maximum once evictions under way are done.
    pub fn over_maximum(queue: &Queue) -> Self {
        let mut need = Self::default();
        let over = queue.max.iter().map(|(it, max)| (it, queue.prospect(it) - max));
        need.add(Site::Maximum(queue.id.key), over);
        need
    }

    pub fn has_maximum(&self) -> bool {
        self.sites.iter().any(|(site, _)| matches!(site, Site::Maximum(_)))
    }

    /// Appends the victims that might be lawful. Returns how many tasks it looked at.
    pub fn gather(
        &self,
        state: &State,
        (tree, gangs): (&PrunedTree, &mut Gangs),
        offers: &mut Vec<Offer>,
    ) -> usize {
        let (may_filter, may_repeat) = (state.constraints().may_filter(), self.has_maximum());
        let (mut positions, mut looks) = (FxHashMap::<(TaskKey, bool), usize>::default(), 0);
        for (site, range) in self.sites.iter().filter(|(_, it)| may_filter || !it.is_empty()) {
            site.for_each_task(state, tree, |task| {
                looks += 1;
                Victim::each_of(state, task, (tree, gangs), |victim| {
                    let (next, key) = (offers.len(), (victim.task, victim.gang().is_some()));
                    let may_be_known = may_repeat || key.1;
                    let at =
                        if may_be_known { *positions.entry(key).or_insert(next) } else { next };
                    if at == next {
                        let (relief, contested) = Default::default();
                        offers.push(Offer { victim, relief, contested, is_near: false });
                    }
                    self.credit(
                        state.resources(),
                        &mut offers[at],
                        (*site, range.clone()),
                        &state[task].assignment().grant,
                    );
                });
            });
        }
        looks
    }

    fn credit(
        &self,
        names: &ResourceNames,
        offer: &mut Offer,
        (site, range): (Site, Range<usize>),
        grant: &Grant,
    ) {
        let is_node = matches!(site, Site::Node(_));
        offer.is_near |= is_node;
        for position in range {
            let resource = self.shortfalls[position].0;
            let freed = if is_node { &grant.on_node } else { &grant.charge }.get(resource);
            match offer.relief.iter_mut().rev().take_while(|it| it.0 >= position).last() {
                Some((known, sum)) if *known == position => *sum += freed,
                _ if freed > 0 => {
                    let at = offer.relief.partition_point(|it| it.0 < position);
                    offer.relief.insert(at, (position, freed));
                }
                _ => {}
            }
            for resource in [resource, names.plain(resource)] {
                if !offer.contested.contains(&resource) {
                    offer.contested.push(resource);
                }
            }
        }
    }

    /// Whether all of the offers together would be enough.
    pub fn is_within_reach(&self, offers: &[Offer]) -> bool {
        let mut lacking: SmallVec<[Amount; 2]> = self.shortfalls.iter().map(|it| it.1).collect();
        for &(position, freed) in offers.iter().flat_map(|offer| &offer.relief) {
            lacking[position] = lacking[position].saturating_sub(freed);
        }
        lacking.iter().all(|&lacking| lacking <= 0)
    }

    fn add_node(
        &mut self,
        preemptor: &Preemptor,
        node: &Node,
        wanted: &Amounts,
        tasks: &[(&Arc<Grant>, u32)],
    ) {
        let has_fractions =
            node.shares_devices() || tasks.iter().any(|it| it.0.on_node.has_fractions());
        let mut shortfalls = SmallVec::<[(Resource, Amount); 2]>::new();
        for (resource, wanted) in wanted.nonzero() {
            let mut lacking = wanted.saturating_sub(preemptor.room_on(node, resource));
            if has_fractions {
                let tasks = tasks
                    .iter()
                    .flat_map(|&(it, count)| std::iter::repeat_n(it.clone(), count as usize));
                let shortfall = self.shortfalls.len() + shortfalls.len();
                let packing = Packing {
                    node: node.id.key,
                    resource,
                    shortfall,
                    room: node.prospect(),
                    tasks: tasks.collect(),
                };
                if packing.is_needed() {
                    lacking = lacking.max(1);
                    self.packings.push(packing);
                }
            }
            shortfalls.extend((lacking > 0).then_some((resource, lacking)));
        }
        self.add(Site::Node(node.id.key), shortfalls.into_iter());
    }

    fn add_maximums(&mut self, state: &State, preemptor: &Preemptor, charge: &Amounts) {
        for quota in state[preemptor.leaf].quotas.iter().map(|&quota| &state[quota]) {
            self.add(Site::Maximum(quota.queue), preemptor.lacks_under(state, quota, charge));
        }
    }

    fn add(&mut self, site: Site, lacking: impl Iterator<Item = (Resource, Amount)>) {
        let start = self.shortfalls.len();
        self.shortfalls.extend(lacking.filter(|&(_, lacking)| lacking > 0));
        if self.shortfalls.len() > start || matches!(site, Site::Node(_)) {
            self.sites.push((site, start..self.shortfalls.len()));
        }
    }
}

impl Site {
    fn for_each_task(self, state: &State, tree: &PrunedTree, visit: impl FnMut(TaskKey)) {
        match self {
            Self::Node(node) => state[node].tasks.iter().copied().for_each(visit),
            Self::Maximum(top) => {
                let is_under =
                    |&leaf: &_| state.queues().path_from(leaf).any(|it| it.id.key == top);
                let leaves = tree.borrowers.iter().map(|borrower| borrower.leaf).filter(is_under);
                leaves.flat_map(|leaf| state.tasks_in(leaf)).for_each(visit);
            }
        }
    }
}
