//! What a placement policy is asked, and what its answers can do.

use std::sync::{Arc, Mutex};

use crate::devices::{gpu_nodes, gpus};
use crate::guarantees::{guaranteed, victims};
use crate::rig::*;

type Rule = fn(&View, &NodeFacts) -> Option<f64>;

struct Counting {
    manifest: Manifest,
    rule: Rule,
    shown: Arc<Mutex<usize>>,
}

impl Scorer for Counting {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn score(
        &mut self,
        view: &Arc<View>,
        _: Branch,
        _: &RequestFacts,
        nodes: &[NodeFacts],
    ) -> Result<Vec<Option<f64>>, CallError> {
        *self.shown.lock().unwrap() += nodes.len();
        Ok(nodes.iter().map(|node| (self.rule)(view, node)).collect())
    }
}

/// Returns a reader of how many nodes the policy has been shown since it was last read.
fn install(rig: &mut Rig, rule: Rule) -> impl Fn() -> usize + use<> {
    let shown = Arc::<Mutex<usize>>::default();
    rig.core.set_placement(Some(Box::new(Counting {
        manifest: Manifest::default(),
        rule,
        shown: shown.clone(),
    })));
    move || std::mem::take(&mut *shown.lock().unwrap())
}

fn priced() -> Rig {
    gpu_nodes(&[(8, &[("price", "3")]), (8, &[("price", "1")]), (8, &[("price", "2")]), (8, &[])])
}

const BY_PRICE: Rule = |view, node| view.read_label(node.id, "price")?.parse().ok();

#[test]
fn the_lowest_score_wins_and_a_refusal_binds() {
    let mut rig = priced();
    let _ = install(&mut rig, BY_PRICE);
    assert_eq!(rig.add(gpus("j", 4, 8.0)).pass_nodes(), "n1 n2 n0");
    assert_eq!(rig.why("j"), Some(WaitReason::NoRoom));
    assert_eq!(rig.explain("j").nodes.failing["refused by the placement policy"], 1);
    assert_eq!(rig.add(gpus("wide", 4, 8.0).gang(4)).why("wide"), Some(WaitReason::Refused));
    rig.core.clear_policy(Slot::Placement);
    assert_eq!(rig.pass_nodes(), "n3");
}

#[test]
fn equal_nodes_are_asked_about_once_and_then_only_those_that_changed() {
    let mut rig = Rig::new(&[4; 1000]);
    let shown = install(&mut rig, |_, node| Some(node.free[0]));
    rig.run(job("first", 400, 1));
    assert_eq!(shown(), 4, "nodes with four, three, two and one free cores");
    rig.core.set_foreign_use(rig.nodes["n999"], &[(VCORE.into(), 500)].into()).unwrap();
    assert_eq!((rig.add(job("next", 1, 1)).pass_nodes(), shown()), ("n999".into(), 1));
}

#[test]
fn typical_requests_change_only_when_the_tasks_have_doubled() {
    let mut rig = Rig::new(&[100, 100]);
    rig.run(job("left", 1, 2));
    // It packs while tasks of two cores are the most common, and else spreads.
    let _ = install(&mut rig, |view, node| {
        let common = view.typical.as_ref()?.requests[0].resources[0];
        Some(if common == 2.0 { node.free[0] } else { -node.free[0] })
    });
    assert_eq!(rig.add(job("a", 3, 2)).pass_nodes(), "n0 n0 n0");
    assert_eq!(rig.add(job("b", 3, 1)).pass_nodes(), "n0 n0 n0");
    assert_eq!(rig.add(job("c", 2, 1)).pass_nodes(), "n1 n1");
}

#[test]
fn nothing_is_reserved_or_evicted_on_a_refused_node() {
    let mut rig = priced();
    rig.queues(vec![queue("a"), guaranteed("b", &[("gpu", 8)])]);
    rig.run(gpus("old", 3, 8.0)).at(9).run(gpus("young", 1, 8.0).estimate(400));
    let _ = install(&mut rig, BY_PRICE);
    rig.add(gpus("waiter", 1, 8.0)).at(309).pass();
    let reserved: Vec<_> =
        rig.core.reservations().flat_map(|held| held.nodes).map(|it| it.0).collect();
    assert!(reserved.len() == 1 && reserved[0] != rig.nodes["n3"]);
    assert_eq!(victims(rig.add(gpus("owner", 1, 8.0).queue("b"))), "old");
}

#[test]
fn a_refused_job_is_tried_again_once_others_have_changed_the_nodes() {
    let mut rig = Rig::new(&[4]);
    let _ = install(&mut rig, |_, node| (node.free[0] < 4.0).then_some(0.0));
    assert_eq!(rig.add(job("j", 1, 1)).pass(), "");
    rig.core.set_foreign_use(rig.nodes["n0"], &cores(1)).unwrap();
    assert_eq!((rig.pass(), rig.outlook.wake_at), ("j".into(), None));
}

#[test]
fn a_bad_score_ends_the_pass_and_lets_nobody_past() {
    let mut rig = Rig::new(&[4]);
    let _ = install(&mut rig, |_, node| Some(if node.free[0] == 4.0 { 0.0 } else { f64::NAN }));
    let fault =
        rig.add(job("a", 1, 1)).add(job("b", 1, 3)).add(job("c", 1, 1)).try_pass().unwrap_err();
    assert_eq!(
        (fault.slot, fault.cause.as_str()),
        (Slot::Placement, "it gave a node a score of NaN, which is not a finite number")
    );
    rig.core.clear_policy(Slot::Placement);
    assert_eq!(rig.pass(), "a b");
}
