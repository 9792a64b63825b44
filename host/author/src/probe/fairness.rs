//! The calls that a fairness policy gets.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use apportion_core::Scheduler;
use apportion_core::policy::*;
use fastrand::Rng;

use super::answers::Answers;
use super::call::{Call, Input, Optional, needs_to_see};
use super::instance::{Failure, Reply};
use super::scenes::Scene;
use super::slot::{Load, Probe, Traits};
use super::stand_in::{StandIn, consult};
use super::witness::{Witness, listed, number, optional};

pub const PROBE: Probe = Probe { traits, take_down, load: Load::Plain };

fn traits(policy: &Policy) -> Traits {
    let divides = matches!(policy, Policy::Fairness(policy) if policy.divides());
    Traits { scope: Some(policy.manifest().scope), divides, ..Traits::default() }
}

/// A policy to serve while a scene is played.
pub(super) fn needing_everything() -> Box<dyn Fairness> {
    Box::new(Ranker { stand_in: StandIn::new(Scope::Tree).0, divides: false })
}

fn take_down(
    scheduler: &mut Scheduler,
    traits: Traits,
    _: &Scene,
    _: &mut Rng,
) -> Result<Vec<Call>> {
    let ranker = |divides| {
        let (stand_in, calls) = StandIn::new(traits.scope.unwrap_or_default());
        (Box::new(Ranker { stand_in, divides }), calls)
    };
    let ((plain, ranked), (dividing, divided)) = (ranker(false), ranker(true));
    consult(Policy::Fairness(plain), scheduler)?;
    if traits.divides {
        // Only a refresh works out which queues are blocked.
        scheduler.set_policy(Policy::Fairness(dividing));
        scheduler.refresh_if_due()?;
        scheduler.set_policy(Policy::Fairness(needing_everything()));
    }
    Ok(ranked.try_iter().chain(divided.try_iter()).map(Call::new).collect())
}

struct Ranker {
    stand_in: StandIn<Arguments>,
    divides: bool,
}

impl Fairness for Ranker {
    fn manifest(&self) -> &Manifest {
        &self.stand_in.manifest
    }

    fn rank(
        &mut self,
        view: &Arc<View>,
        claimants: &Claimants,
        places: &mut Vec<Place>,
    ) -> Result<(), CallError> {
        self.stand_in
            .keep(view, Arguments { function: Function::Rank, claimants: claimants.clone() });
        let keys = claimants.iter().map(|(_, accounts)| accounts[0].allocated);
        places.extend(keys.map(|key| Place { key, ..Place::default() }));
        Ok(())
    }

    fn divides(&self) -> bool {
        self.divides
    }

    fn divide(&mut self, view: &Arc<View>, queues: &Claimants) -> Result<Vec<Vec<f64>>, CallError> {
        self.stand_in
            .keep(view, Arguments { function: Function::Divide, claimants: queues.clone() });
        let unchanged = |account: &Account| account.share.min(account.capacity);
        Ok(queues.iter().map(|(_, accounts)| accounts.iter().map(unchanged).collect()).collect())
    }
}

struct Arguments {
    function: Function,
    claimants: Claimants,
}

#[derive(Clone, Copy, PartialEq)]
enum Function {
    Rank,
    Divide,
}

impl Input for Arguments {
    fn function(&self) -> &'static str {
        match self.function {
            Function::Rank => "rank",
            Function::Divide => "divide",
        }
    }

    fn items(&self) -> usize {
        self.claimants.len()
    }

    fn has_independent_items(&self) -> bool {
        self.function == Function::Rank
    }

    fn only(&self, positions: &[usize]) -> Rc<dyn Input> {
        let mut claimants = Claimants::default();
        for (claimant, accounts) in positions.iter().filter_map(|&at| self.claimants.get(at)) {
            claimants.push(*claimant, accounts.iter().copied());
        }
        Rc::new(Self { claimants, ..*self })
    }

    fn showing(&self, shown: &[Optional]) -> Rc<dyn Input> {
        let claimants = self.claimants.as_seen_with(needs_to_see(shown), |_| true);
        Rc::new(Self { claimants, ..*self })
    }

    fn subjects_of(&self, position: usize) -> Vec<Id> {
        self.claimants.get(position).into_iter().flat_map(|(it, _)| [it.id, it.parent]).collect()
    }

    fn put_to(&self, policy: &mut Policy, view: &Arc<View>) -> Reply {
        let Policy::Fairness(policy) = policy else { return Err(Failure::of_another_slot()) };
        if self.function == Function::Divide {
            let shares = policy.divide(view, &self.claimants)?;
            check_division(&shares, &self.claimants, view).map_err(Failure::BadAnswer)?;
            return Ok(Answers::new(shares, |shares| format!("shares {shares:?}")));
        }
        let mut places = Vec::new();
        policy.rank(view, &self.claimants, &mut places)?;
        let name_at = |at| view.name(self.subjects_of(at)[0]).to_string();
        let check = |needs| check_places(&places, self.claimants.len(), needs, name_at);
        check(Needs { hold: true, ..Needs::default() }).map_err(Failure::BadAnswer)?;
        check(policy.manifest().needs).map_err(Failure::UndeclaredHold)?;
        Ok(Answers::new(places, place))
    }

    fn describe(&self, item: Option<usize>, view: &View, witness: Witness) -> Witness {
        let Some((it, accounts)) = item.and_then(|at| self.claimants.get(at)) else {
            return witness;
        };
        let each = view.directory.resources.iter().zip(accounts);
        let witness = witness.line("claimant", claimant(it, view));
        each.fold(witness, |witness, (name, it)| witness.line(name, account(it)))
    }
}

fn place(&Place { tier, key, tie, hold }: &Place) -> String {
    format!("tier {tier}, key {key:?}, tie {tie:?}{}", if hold { ", hold" } else { "" })
}

fn claimant(it: &Claimant, view: &View) -> String {
    let name = view.name(it.id);
    let who = match it.kind {
        Kind::Queue => format!("queue {name}"),
        Kind::Job => format!("{name} in {}", view.name(it.parent)),
    };
    let [weight, submitted, age] = [it.weight, it.submitted, it.age].map(number);
    let (priority, estimate) = (it.priority, optional(it.estimate));
    let blocked = if it.blocked { ", blocked" } else { "" };
    format!(
        "{who}: weight {weight}, priority {priority}, submitted {submitted}, age {age}, \
         estimate {estimate}{blocked}"
    )
}

/// The fields that must be declared are left out where they are 0.
fn account(it: &Account) -> String {
    let always = [
        ("capacity", it.capacity),
        ("allocated", it.allocated),
        ("pending", it.pending),
        ("guaranteed", it.guaranteed),
        ("limit", it.limit),
    ];
    let declared = [
        ("share", it.share),
        ("consumed", it.consumed),
        ("entitled", it.entitled),
        ("recent", it.recent),
        ("period", it.period),
    ];
    let fields = always.into_iter().chain(declared.into_iter().filter(|&(_, value)| value != 0.0));
    listed(fields.map(|(name, value)| format!("{name} {}", number(value))), ", ")
}
