//! Placement through a handle, and beside a canary.

use std::sync::Arc;

use apportion_core::policy::*;

use crate::canary::Split;
use crate::handle::Handle;

impl Scorer for Handle {
    fn manifest(&self) -> &Manifest {
        self.describes_itself()
    }

    fn branch_for(&self, _: &View, _: Id) -> Option<Branch> {
        (!self.source().is_host_order()).then_some(Branch::Main)
    }

    fn score(
        &mut self,
        view: &Arc<View>,
        _: Branch,
        request: &RequestFacts,
        nodes: &[NodeFacts],
    ) -> Result<Vec<Option<f64>>, CallError> {
        self.call(|policy| {
            let Policy::Placement(policy) = policy else { return None };
            Some(policy.score(view, Branch::Main, request, nodes))
        })
    }
}

impl Scorer for Split {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn branch_for(&self, view: &View, queue: Id) -> Option<Branch> {
        match self.canary.covers(queue, view) {
            true => self.canary.policy.branch_for(view, queue).map(|_| Branch::Canary),
            false => self.main.branch_for(view, queue),
        }
    }

    fn score(
        &mut self,
        view: &Arc<View>,
        branch: Branch,
        request: &RequestFacts,
        nodes: &[NodeFacts],
    ) -> Result<Vec<Option<f64>>, CallError> {
        self.ask(branch == Branch::Canary, |mut policy| {
            let scores = policy.score(view, branch, request, nodes).map_err(|error| error.0)?;
            check_scores(&scores, nodes.len()).map(|()| scores)
        })
    }
}
