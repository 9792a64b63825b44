//! Sums that show a search for victims to be hopeless.

use smallvec::SmallVec;

use super::search::with_search;
use crate::actions::Context;
use crate::index::{Clearance, Clearances, Search};
use crate::laws::{Borrower, Gangs, Leaves, Preemptor, PrunedTree, Victim};
use crate::model::{Amount, Amounts, NodeKey, PodSet, Resource, TaskKey};
use crate::placement::filter;
use crate::state::State;

/// An upper bound on what any lawful choice of some victims frees of one resource.
#[derive(Default)]
pub struct ReliefBound(SmallVec<[Sums; 8]>);

/// Of a borrower: all that its victims free, the most that one does, and how many may go.
struct Sums {
    borrower: u32,
    all: Amount,
    largest: Amount,
    most_victims: Amount,
}

impl ReliefBound {
    pub fn add(&mut self, tree: &PrunedTree, victim: &Victim, freed: Amount) {
        let (borrower, most_victims) = (victim.borrower, tree.most_victims_like(victim));
        match self.0.iter_mut().find(|sums| sums.borrower == borrower) {
            Some(sums) => {
                sums.all = sums.all.saturating_add(freed);
                sums.largest = sums.largest.max(freed);
                sums.most_victims = sums.most_victims.max(most_victims);
            }
            None => self.0.push(Sums { borrower, all: freed, largest: freed, most_victims }),
        }
    }

    pub fn total(&self) -> Amount {
        let bounds = self.0.iter().map(|it| it.all.min(it.largest.saturating_mul(it.most_victims)));
        bounds.fold(0, Amount::saturating_add)
    }
}

/// Whether the nodes, taken as one, might have room for the gang after lawful evictions.
pub fn might_hold(
    state: &State,
    (preemptor, tree): (&Preemptor, &PrunedTree),
    sets: &[PodSet],
    nodes: &[NodeKey],
) -> bool {
    let (wanted, mut gangs) = (state.least_on_nodes(sets), Gangs::default());
    wanted.nonzero().all(|(resource, wanted): (Resource, Amount)| {
        let rooms = nodes.iter().map(|&node| preemptor.room_on(&state[node], resource).max(0));
        let lacking = wanted - rooms.fold(0, Amount::saturating_add);
        let mut bound = ReliefBound::default();
        let holds = |&task: &TaskKey| state[task].assignment().grant.on_node.get(resource);
        nodes.iter().any(|&node| {
            for &task in state[node].tasks.iter().filter(|it| holds(it) > 0) {
                Victim::each_of(state, task, (tree, &mut gangs), |victim| {
                    bound.add(
                        tree,
                        &victim,
                        victim.tasks().iter().map(holds).fold(0, Amount::saturating_add),
                    );
                });
            }
            bound.total() >= lacking
        })
    })
}

/// For a gang that has no plan, so that the next search for one may be spared.
pub fn keep_count(cx: &mut Context<'_>, preemptor: &Preemptor, sets: &[PodSet]) {
    for set in sets {
        with_search(cx, preemptor, set.class(), |_, search| search.keep_clearances());
    }
}

/// Whether the counts that are kept show that some pod set cannot be given room.
pub fn rule_out(cx: &mut Context<'_>, preemptor: &Preemptor, sets: &[PodSet]) -> bool {
    sets.iter().any(|set| {
        with_search(cx, preemptor, set.class(), |cx, search| {
            recount(&cx.tx, preemptor, search);
            let (state, Search { tree, clearances: Some(all), .. }) = (&*cx.tx, &*search) else {
                return false;
            };
            let leaves = cx.index.borrowers.get(state);
            let lacks = |(resource, wanted): (Resource, Amount)| {
                let freed = tree
                    .borrowers
                    .iter()
                    .map(|it| most_freed(state, (tree, &*leaves, all), it, resource));
                freed.fold(all.room.get(resource), Amount::saturating_add) < wanted
            };
            all.places < set.count.into() || state.least_on_nodes(&[*set]).nonzero().any(lacks)
        })
    })
}

fn most_freed(
    state: &State,
    (tree, leaves, all): (&PrunedTree, &impl Leaves, &Clearances),
    borrower: &Borrower,
    resource: Resource,
) -> Amount {
    let largest = all.largest.get(&borrower.leaf).map_or(0, |it| it.get(resource));
    largest.saturating_mul(tree.most_victims_of(state, leaves, borrower))
}

fn recount(
    state: &State,
    preemptor: &Preemptor,
    Search { class, tree, clearances, .. }: &mut Search,
) {
    let (Some(all), mut gangs) = (clearances, Gangs::default()) else { return };
    for key in all.take_uncounted() {
        let node = state.nodes().get(key).filter(|node| node.online);
        let Some((node, grant)) =
            node.and_then(|it| Some((it, filter::suitable(state, &state[*class], it)?)))
        else {
            all.set(key, Clearance::default());
            continue;
        };
        let room =
            Amounts::from_fn(state.resources().len(), |it| preemptor.room_on(node, it).max(0));
        let mut cleared = room.clone();
        for task in node.tasks.iter().map(|&task| &state[task]) {
            let (own, mut might_go) = (&*task.assignment().grant.on_node, false);
            Victim::each_of(state, task.id.key, (tree, &mut gangs), |victim| {
                might_go = true;
                all.largest
                    .entry(task.queue)
                    .or_default()
                    .raise_to(victim.gang().map_or(own, |it| &it.on_nodes));
            });
            cleared.add_times(own, might_go.into());
        }
        let places = Amounts::times_in(&grant.on_node, &cleared).min(u32::MAX.into()) as u32;
        all.set(key, if places > 0 { Clearance { places, room } } else { Clearance::default() });
    }
}
