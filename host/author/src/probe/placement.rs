//! The calls that a placement policy gets.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use apportion_core::Scheduler;
use apportion_core::policy::*;
use fastrand::Rng;

use super::answers::Answers;
use super::call::{Call, Input, Optional};
use super::instance::{Failure, Reply};
use super::scenes::{Scene, Twist};
use super::slot::{Load, Probe, Traits};
use super::stand_in::{StandIn, consult};
use super::witness::{Witness, listed, number};

pub const PROBE: Probe = Probe {
    traits: |_| Traits { is_pure: true, ..Traits::default() },
    take_down,
    load: Load::Devices,
};

fn take_down(
    scheduler: &mut Scheduler,
    _: Traits,
    scene: &Scene,
    _: &mut Rng,
) -> Result<Vec<Call>> {
    let (stand_in, calls) = StandIn::<Arguments>::new(Scope::default());
    consult(Policy::Placement(Box::new(stand_in)), scheduler)?;
    if scene.twist == Twist::Crowd {
        // It is there for the cost of the longest call.
        let longest = calls.try_iter().max_by_key(|(_, it)| it.nodes.len()).map(|(view, it)| {
            let nodes = it.nodes.iter().cycle().take(apportion_wasm::MAX_BATCH).cloned();
            Call { view, input: it.about(nodes) }
        });
        return Ok(longest.into_iter().collect());
    }
    let mut calls: Vec<_> = calls.try_iter().map(Call::new).collect();
    if let Some(last) = calls.last().filter(|_| scene.is_thorough).cloned() {
        // As for a trial before the first pass. Not last, where a stale answer would be right.
        let mut view = View::clone(&last.view);
        view.typical = Some(Arc::default());
        calls.insert(calls.len() - 1, Call { view: Arc::new(view), ..last });
    }
    Ok(calls)
}

impl Scorer for StandIn<Arguments> {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn score(
        &mut self,
        view: &Arc<View>,
        _: Branch,
        request: &RequestFacts,
        nodes: &[NodeFacts],
    ) -> Result<Vec<Option<f64>>, CallError> {
        self.keep(view, Arguments { request: request.clone(), nodes: nodes.to_vec() });
        Ok(vec![None; nodes.len()])
    }
}

#[derive(Clone)]
struct Arguments {
    request: RequestFacts,
    nodes: Vec<NodeFacts>,
}

impl Arguments {
    fn about(&self, nodes: impl Iterator<Item = NodeFacts>) -> Rc<dyn Input> {
        Rc::new(Self { request: self.request.clone(), nodes: nodes.collect() })
    }
}

impl Input for Arguments {
    fn function(&self) -> &'static str {
        "score"
    }

    fn items(&self) -> usize {
        self.nodes.len()
    }

    fn only(&self, positions: &[usize]) -> Rc<dyn Input> {
        self.about(positions.iter().map(|&at| self.nodes[at].clone()))
    }

    fn showing(&self, _: &[Optional]) -> Rc<dyn Input> {
        Rc::new(self.clone())
    }

    fn subjects_of(&self, position: usize) -> Vec<Id> {
        vec![self.nodes[position].id]
    }

    fn renumbered(&self, ids: &[Id]) -> Option<Rc<dyn Input>> {
        let nodes = self.nodes.iter().zip(ids);
        Some(self.about(nodes.map(|(node, &id)| NodeFacts { id, ..node.clone() })))
    }

    fn put_to(&self, policy: &mut Policy, view: &Arc<View>) -> Reply {
        let Policy::Placement(policy) = policy else { return Err(Failure::of_another_slot()) };
        let scores = policy.score(view, Branch::Main, &self.request, &self.nodes)?;
        check_scores(&scores, self.nodes.len()).map_err(Failure::BadAnswer)?;
        let refuse_all = scores.iter().all(Option::is_none);
        Ok(Answers::new(scores, score).refusing_all_if(refuse_all))
    }

    fn describe(&self, item: Option<usize>, view: &View, witness: Witness) -> Witness {
        let typical = match view.typical.as_ref().map_or(0, |it| it.requests.len()) {
            0 => "none yet".to_owned(),
            count => format!("a list of {count}"),
        };
        let witness = witness
            .line("resources", view.directory.resources.join(", "))
            .line("request", amounts(&self.request.resources))
            .line("typical", typical);
        let Some(at) = item else { return witness };
        witness.line("node", node(&self.nodes[at], view))
    }
}

fn score(score: &Option<f64>) -> String {
    score.map_or_else(|| "refused".to_owned(), |score| format!("score {score:?}"))
}

fn amounts(amounts: &[f64]) -> String {
    format!("[{}]", listed(amounts.iter().copied().map(number), ", "))
}

fn node(it: &NodeFacts, view: &View) -> String {
    let device = |it: &DeviceFacts| {
        let resource = &view.directory.resources[it.resource as usize];
        format!("{resource} with free {}, taken {}", number(it.free), number(it.taken))
    };
    format!(
        "{}: capacity {}, free {}, devices [{}]",
        view.name(it.id),
        amounts(&it.capacity),
        amounts(&it.free),
        listed(it.devices.iter().map(device), "; "),
    )
}
