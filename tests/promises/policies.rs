//! Native policies, sensible and senseless.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use apportion_core::policy::*;

use crate::placer::Placer;

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[derive(Clone, Copy, Debug)]
pub struct Policies {
    pub order: Order,
    pub scope: Scope,
    pub holds_some: bool,
    pub taste: Taste,
    pub placer: Option<Placer>,
}

impl Policies {
    pub fn holds(self, job: Id) -> bool {
        self.holds_some && hash(job) >> 62 == 0
    }

    pub fn fairness(self) -> Box<dyn Fairness> {
        let needs = Needs { hold: self.holds_some, ..Needs::default() };
        let arrival_order = (self.order != Order::Hash).then(Distinctions::default);
        let manifest = Manifest { scope: self.scope, needs, arrival_order, ..Manifest::default() };
        Box::new(Ranker(self, manifest))
    }

    pub fn victims(self) -> Box<dyn Victims> {
        Box::new(Chooser(self.taste, Manifest::default()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Arrival,
    Priority,
    DominantShare,
    /// The opposite of fair: it hands freed room to whoever has most.
    Richest,
    Hash,
}

struct Ranker(Policies, Manifest);

impl Fairness for Ranker {
    fn manifest(&self) -> &Manifest {
        &self.1
    }

    fn rank(
        &mut self,
        _: &Arc<View>,
        claimants: &Claimants,
        places: &mut Vec<Place>,
    ) -> Result<(), CallError> {
        places.extend(claimants.iter().map(|(claimant, accounts)| {
            let shares = accounts.iter().map(|it| it.allocated / it.capacity.max(1.0));
            let share = shares.fold(0.0, f64::max);
            let is_short = accounts.iter().any(|it| it.allocated < it.guaranteed);
            let (tier, key) = match self.0.order {
                Order::Arrival => (0, 0.0),
                Order::Priority => (-i64::from(claimant.priority), 0.0),
                Order::DominantShare => {
                    (-100 * i64::from(is_short) - i64::from(claimant.priority), share)
                }
                Order::Richest => (0, -share),
                Order::Hash => (0, (hash((claimant.id, share.to_bits())) % 100) as f64),
            };
            let hold = claimant.kind == Kind::Job && self.0.holds(claimant.id);
            Place { tier, key, hold, ..Place::default() }
        }));
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Taste {
    Priority,
    LeastWork,
    MostExcess,
    /// A hash of the task's id, which also protects some.
    Hash,
    /// A new answer for each preemptor, and after each eviction.
    Fickle,
}

impl Taste {
    pub fn protects(self, task: Id) -> bool {
        self == Self::Hash && hash(task) >> 61 == 0
    }
}

struct Chooser(Taste, Manifest);

impl Victims for Chooser {
    fn manifest(&self) -> &Manifest {
        &self.1
    }

    fn inputs(&self) -> VictimInputs {
        VictimInputs { asking: self.0 == Taste::Fickle, queue_excess: self.0 == Taste::MostExcess }
    }

    fn assess(
        &mut self,
        _: &Arc<View>,
        asking: &TaskFacts,
        candidates: &[TaskFacts],
    ) -> Result<Vec<Option<Harm>>, CallError> {
        let scattered = |hash: u64| ((hash % 3) as i64, (hash / 3 % 100) as f64);
        let harm = |task: &TaskFacts| {
            let (tier, cost) = match self.0 {
                Taste::Priority => (task.priority.into(), task.age),
                Taste::LeastWork => (0, task.age * task.resources[0]),
                Taste::MostExcess => (0, 1.0 / (1.0 + task.queue_excess)),
                Taste::Hash => scattered(hash(task.id)),
                Taste::Fickle => scattered(hash((task.id, task.evictions, asking.job))),
            };
            (!self.0.protects(task.id)).then_some(Harm { tier, cost })
        };
        Ok(candidates.iter().map(harm).collect())
    }
}
