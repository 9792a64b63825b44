//! What each queue could use, and where that has changed since shares were divided.

use super::Index;
use crate::model::*;
use crate::state::shares::Sharer;
use crate::state::{Queue, Stamp, State, Topic};
use crate::waterfill::Claim;

#[derive(Default)]
struct Demand {
    /// Of its subtree, within the maximums in it.
    amounts: Amounts,
    /// A demand in its subtree, or its own share, has changed since it was last divided.
    is_undivided: bool,
}

#[derive(Default)]
pub struct Demands {
    queues: Column<QueueKey, Demand>,
    /// Whether the next pass may wait out the refresh interval.
    pub is_fresh: bool,
    /// Whether the last refresh divided the cluster.
    pub is_kept: bool,
    /// Jobs that have changed since may be in the wrong bands.
    pub grouped: Stamp,
}

impl Index for Demands {
    fn catch_up(&mut self, state: &State, since: Stamp) {
        use Topic::{Balances, Policies, Queues, Resources, RestoredHistory, Settings};
        let changes = state.changes();
        self.is_fresh &= !changes
            .any_since(since, &[Settings, Policies, Queues, Resources, RestoredHistory, Balances]);
        if changes.any_since(since, &[Policies, Queues]) {
            self.undivide_all(state);
        }
        changes.accounts.since(since).for_each(|queue| self.queues[queue].is_undivided = true);
    }
}

impl Demands {
    pub fn is_undivided(&self, queue: QueueKey) -> bool {
        self.queues[queue].is_undivided
    }

    pub fn set_undivided(&mut self, queue: QueueKey, is_undivided: bool) {
        self.queues[queue].is_undivided = is_undivided;
    }

    pub fn undivide_all(&mut self, state: &State) {
        state.queues().keys().for_each(|queue| self.queues[queue].is_undivided = true);
    }

    /// Brings the demands in a subtree up to date, and returns its own.
    pub fn sum(&mut self, state: &State, key: QueueKey) -> &Amounts {
        let queue = &state[key];
        if self.is_undivided(key) {
            queue.active_queues().for_each(|child| _ = self.sum(state, child));
            self.queues[key].amounts = Amounts::from_fn(state.resources().len(), |resource| {
                let sum = if queue.children.is_empty() {
                    queue.ledger.get(resource).demand()
                } else {
                    let claims = sharers_in(queue).map(|it| self.claim(state, it, resource));
                    claims
                        .map(|it| it.demand.saturating_mul(it.count.into()))
                        .fold(0, Amount::saturating_add)
                };
                sum.min(queue.max.get(resource).unwrap_or(MAX_AMOUNT))
            });
        }
        &self.queues[key].amounts
    }

    /// A queue's is as of the last [`Self::sum`].
    pub fn claim(&self, state: &State, sharer: Sharer, resource: Resource) -> Claim {
        match sharer {
            Sharer::Band(band) => Claim {
                floor: 0,
                demand: state[band].demand.get(resource),
                weight: UNIT_WEIGHT,
                count: state[band].jobs,
            },
            Sharer::Queue(key) => {
                let (queue, demand) = (&state[key], self.queues[key].amounts.get(resource));
                let floor = queue.guaranteed.get(resource).unwrap_or(0).min(demand);
                Claim { floor, demand, weight: queue.spec.weight, count: 1 }
            }
        }
    }
}

/// In no set order.
pub fn sharers_in(queue: &Queue) -> impl Iterator<Item = Sharer> {
    queue.active_queues().map(Sharer::Queue).chain(queue.bands.values().copied().map(Sharer::Band))
}
