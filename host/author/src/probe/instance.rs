//! Starts instances of the policy under examination, calls them, and judges answers as the host does.

use std::time::{Duration, Instant};

use apportion_core::policy::{
    CallError, Manifest, Needs, Policy, Slot, check_capacity, check_division, check_grants,
    check_harms, check_places,
};
use apportion_wasm::{Compiled, Limits, LoadError, Observer};

use super::call::{Answer, Call, Input, Optional};

pub type Reply = Result<Vec<Answer>, Failure>;

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    Fault(String),
    BadAnswer(String),
    UndeclaredHold(String),
}

impl From<CallError> for Failure {
    fn from(CallError(cause): CallError) -> Self {
        Self::Fault(cause)
    }
}

/// A policy in one slot, with the costs of all its instances.
pub struct Candidate<'a> {
    compiled: Compiled,
    pub slot: Slot,
    settings: &'a [(String, String)],
    pub observer: Observer,
    pub times: Times,
}

#[derive(Default)]
pub struct Times {
    pub slowest_start: Duration,
    pub slowest_call: Duration,
    pub in_calls: Duration,
    pub calls: u64,
    pub items: u64,
}

impl<'a> Candidate<'a> {
    pub fn new(compiled: &Compiled, slot: Slot, settings: &'a [(String, String)]) -> Self {
        let observer = Observer::default();
        let compiled = compiled.observed_by(&observer);
        Self { compiled, slot, settings, observer, times: Times::default() }
    }

    pub fn start(&mut self) -> Result<Policy, LoadError> {
        let began = Instant::now();
        let policy = start(&self.compiled, self.slot, self.settings);
        self.times.slowest_start = self.times.slowest_start.max(began.elapsed());
        policy
    }

    /// Puts `call` to an instance, which sees of what is optional just what is `shown`.
    pub fn ask(&mut self, policy: &mut Policy, call: &Call, shown: &[Optional]) -> Reply {
        let call = call.showing(shown);
        self.observer.lock().lends_clock = shown.contains(&Optional::Clock);
        let began = Instant::now();
        let reply = put(&call, policy);
        let (time, times) = (began.elapsed(), &mut self.times);
        times.slowest_call = times.slowest_call.max(time);
        times.in_calls += time;
        times.calls += 1;
        times.items += call.items() as u64;
        reply
    }

    /// All instances start alike, so what two of these calls differ in is the cause of any
    /// difference in their answers.
    pub fn ask_fresh(&mut self, call: &Call, shown: &[Optional]) -> Result<Reply, LoadError> {
        let mut policy = self.start()?;
        Ok(self.ask(&mut policy, call, shown))
    }
}

pub fn start(
    compiled: &Compiled,
    slot: Slot,
    settings: &[(String, String)],
) -> Result<Policy, LoadError> {
    let limits = Limits::default();
    Ok(match slot {
        Slot::Fairness => Policy::Fairness(Box::new(compiled.fairness(settings, limits)?)),
        Slot::Vcores => Policy::Vcores(Box::new(compiled.vcores(settings, limits)?)),
        Slot::Victims => Policy::Victims(Box::new(compiled.victims(settings, limits)?)),
    })
}

pub fn manifest(policy: &Policy) -> &Manifest {
    match policy {
        Policy::Fairness(policy) => policy.manifest(),
        Policy::Vcores(policy) => policy.manifest(),
        Policy::Victims(policy) => policy.manifest(),
    }
}

/// What has no meaning in the policy's slot counts as declared.
pub fn declared(policy: &Policy) -> Vec<Optional> {
    let needs = manifest(policy).needs;
    let inputs = if let Policy::Victims(policy) = policy { Some(policy.inputs()) } else { None };
    let is_declared = |optional: &Optional| match optional {
        Optional::Share => needs.share,
        Optional::History => needs.history,
        Optional::Clock => needs.clock,
        Optional::Asking => inputs.is_none_or(|it| it.asking),
        Optional::QueueExcess => inputs.is_none_or(|it| it.queue_excess),
    };
    Optional::ALL.into_iter().filter(is_declared).collect()
}

fn put(call @ Call { view, input }: &Call, policy: &mut Policy) -> Reply {
    let bad = Failure::BadAnswer;
    match (input, policy) {
        (Input::Rank(claimants), Policy::Fairness(policy)) => {
            let mut places = Vec::new();
            policy.rank(view, claimants, &mut places)?;
            let name_at = |at| view.name(call.subjects_of(at)[0]).to_string();
            let check = |needs| check_places(&places, claimants.len(), needs, name_at);
            check(Needs { hold: true, ..Needs::default() }).map_err(bad)?;
            check(policy.manifest().needs).map_err(Failure::UndeclaredHold)?;
            Ok(places.into_iter().map(Answer::Place).collect())
        }
        (Input::Divide(queues), Policy::Fairness(policy)) => {
            let shares = policy.divide(view, queues)?;
            check_division(&shares, queues, view).map_err(bad)?;
            Ok(shares.into_iter().map(Answer::Shares).collect())
        }
        (Input::Capacity(processor), Policy::Vcores(policy)) => {
            let vcores = policy.capacity(view, processor)?;
            check_capacity(vcores, processor).map_err(bad)?;
            Ok(vec![Answer::Capacity(vcores)])
        }
        (Input::Fit(request, processors), Policy::Vcores(policy)) => {
            let grants = policy.fit(view, request, processors)?;
            check_grants(grants.clone(), processors.len()).map_err(bad)?;
            Ok(grants.into_iter().map(Answer::Grant).collect())
        }
        (Input::Assess(asking, candidates), Policy::Victims(policy)) => {
            let harms = policy.assess(view, asking, candidates)?;
            check_harms(&harms, candidates.len()).map_err(bad)?;
            Ok(harms.into_iter().map(Answer::Harm).collect())
        }
        _ => unreachable!("calls are made for the policy's own slot"),
    }
}
