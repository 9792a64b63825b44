use std::sync::Arc;

use apportion_core::policy::{
    Branch, CallError, Manifest, Needs, NodeFacts, Policy, RequestFacts, Scorer, Slot, View,
};
use wasmtime::component::TypedFunc;

use super::check_piece;
use crate::records::Records;
use crate::sandbox::{Binder, Exports, Sandbox};
use crate::{CallStats, Compiled, Instance, Limits, LoadCause, LoadError, MAX_BATCH, wit};

/// A configured instance of a placement policy. After a fault, the next call starts a fresh one.
pub struct WasmPlacement {
    sandbox: Sandbox<Functions>,
    request: wit::PlacementRequest,
    nodes: Records<wit::Node>,
}

impl WasmPlacement {
    pub(super) fn start(
        compiled: &Compiled,
        settings: &[(String, String)],
        limits: Limits,
    ) -> Result<Self, LoadError> {
        Ok(Self {
            sandbox: Sandbox::start(compiled, settings, limits)?,
            request: wit::PlacementRequest { resources: Vec::new(), edition: 0 },
            nodes: Records::default(),
        })
    }

    pub fn stats(&self) -> CallStats {
        self.sandbox.stats.get()
    }
}

impl From<WasmPlacement> for Instance {
    fn from(policy: WasmPlacement) -> Self {
        Self { stats: policy.sandbox.stats.clone(), policy: Policy::Placement(Box::new(policy)) }
    }
}

type Question<'a> = (&'a wit::PlacementRequest, &'a [wit::Node]);

struct Functions {
    score: TypedFunc<Question<'static>, (Vec<Option<f64>>,)>,
}

impl Exports for Functions {
    const SLOT: Slot = Slot::Placement;

    fn bind(binder: &mut Binder<'_>) -> Result<Self, LoadCause> {
        Ok(Self { score: binder.function("placement", "score")? })
    }

    /// The host keeps scores for as long as their nodes do not change, so nothing else may count.
    fn complete(&mut self, sandbox: &mut Sandbox<Self>) -> Result<(), LoadCause> {
        let Needs { share, history, clock, hold } = sandbox.manifest.needs;
        let needs = [("share", share), ("history", history), ("clock", clock), ("hold", hold)];
        let needed: Vec<_> =
            needs.into_iter().filter_map(|(name, is)| is.then_some(name)).collect();
        if needed.is_empty() { Ok(()) } else { Err(LoadCause::Impure(needed)) }
    }
}

impl Scorer for WasmPlacement {
    fn manifest(&self) -> &Manifest {
        &self.sandbox.manifest
    }

    fn score(
        &mut self,
        view: &Arc<View>,
        _: Branch,
        request: &RequestFacts,
        nodes: &[NodeFacts],
    ) -> Result<Vec<Option<f64>>, CallError> {
        request.resources[..].clone_into(&mut self.request.resources);
        self.request.edition = view.typical.as_ref().map_or(0, |typical| typical.edition);
        let mut scores = Vec::new();
        for piece in nodes.chunks(MAX_BATCH) {
            let question = (&self.request, self.nodes.of(piece));
            let (answer,) =
                self.sandbox.call("in `score`", view, piece.len(), |store, functions| {
                    functions.score.call(store, question)
                })?;
            check_piece(answer.len(), piece.len(), nodes.len(), "nodes")?;
            if scores.is_empty() {
                scores = answer;
            } else {
                scores.extend(answer);
            }
        }
        Ok(scores)
    }
}
