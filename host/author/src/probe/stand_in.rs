//! A policy for any slot that gives plain answers, and keeps the calls that the scheduler makes.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use apportion_core::policy::*;

use super::call::{Call, Input};

pub const EVERYTHING: Needs = Needs { share: true, history: true, clock: true, hold: false };

pub struct StandIn {
    manifest: Manifest,
    divides: bool,
    calls: Option<Sender<Call>>,
}

impl StandIn {
    /// Makes the scheduler keep up all that a policy can need.
    pub fn silent() -> Self {
        let manifest = Manifest { needs: EVERYTHING, ..Manifest::default() };
        Self { manifest, divides: false, calls: None }
    }

    pub fn reporting_to(calls: &Sender<Call>, scope: Scope) -> Self {
        let manifest = Manifest { needs: EVERYTHING, scope, ..Manifest::default() };
        Self { manifest, divides: false, calls: Some(calls.clone()) }
    }

    pub fn dividing(self) -> Self {
        Self { divides: true, ..self }
    }

    fn keep(&self, view: &Arc<View>, input: impl FnOnce() -> Input) {
        if let Some(calls) = &self.calls {
            _ = calls.send(Call { view: view.clone(), input: input() });
        }
    }
}

impl Fairness for StandIn {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn rank(
        &mut self,
        view: &Arc<View>,
        claimants: &Claimants,
        places: &mut Vec<Place>,
    ) -> Result<(), CallError> {
        self.keep(view, || Input::Rank(claimants.clone()));
        let keys = claimants.iter().map(|(_, accounts)| accounts[0].allocated);
        places.extend(keys.map(|key| Place { key, ..Place::default() }));
        Ok(())
    }

    fn divides(&self) -> bool {
        self.divides
    }

    fn divide(&mut self, view: &Arc<View>, queues: &Claimants) -> Result<Vec<Vec<f64>>, CallError> {
        self.keep(view, || Input::Divide(queues.clone()));
        let unchanged = |account: &Account| account.share.min(account.capacity);
        Ok(queues.iter().map(|(_, accounts)| accounts.iter().map(unchanged).collect()).collect())
    }
}

impl Vcores for StandIn {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn capacity(&mut self, view: &Arc<View>, processor: &Processor) -> Result<f64, CallError> {
        self.keep(view, || Input::Capacity(*processor));
        Ok(processor.cores)
    }

    fn fit(
        &mut self,
        view: &Arc<View>,
        request: &CoreRequest,
        processors: &[Processor],
    ) -> Result<Vec<Option<CoreGrant>>, CallError> {
        self.keep(view, || Input::Fit(*request, processors.to_vec()));
        Ok(vec![None; processors.len()])
    }
}

impl Victims for StandIn {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn assess(
        &mut self,
        view: &Arc<View>,
        asking: &TaskFacts,
        candidates: &[TaskFacts],
    ) -> Result<Vec<Option<Harm>>, CallError> {
        self.keep(view, || Input::Assess(asking.clone(), candidates.to_vec()));
        Ok(vec![None; candidates.len()])
    }
}
