//! Sums that show a search for victims to be hopeless.

use smallvec::SmallVec;

use crate::laws::{Gangs, Preemptor, PrunedTree, Victim};
use crate::model::{Amount, NodeKey, PodSet, Resource, TaskKey};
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
