//! A backlog that has fitted nowhere for many passes starts as soon as there is room.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::rig::*;

/// Neither node has both the cores and the GPUs free that `stuck` wants, and `head` needs both nodes.
fn long_stuck() -> Rig {
    let mut rig = Rig::backfilling(Backfill::Greedy, &[]);
    for name in ["n0", "n1"] {
        rig.node(NodeSpec::new(name, amounts(&[(VCORE, 4), ("gpu", 4)])));
    }
    rig.run(job("cores", 1, 3).with("gpu", 1)).run(job("gpus", 1, 2).with("gpu", 3));
    rig.add(job("head", 2, 4).with("gpu", 4).gang(2));
    rig.add(job("stuck", 1, 2).with("gpu", 2)).add(job("also-stuck", 1, 2).with("gpu", 3));
    for _ in 0..200 {
        assert_eq!(rig.pass(), "");
    }
    rig
}

#[test]
fn when_a_task_ends() {
    assert_eq!(long_stuck().finish(0).pass(), "stuck");
}

#[test]
fn when_a_node_comes() {
    let mut rig = long_stuck();
    rig.node(NodeSpec::new("n2", amounts(&[(VCORE, 2), ("gpu", 3)])));
    assert_eq!(rig.pass(), "stuck");
}

#[test]
fn when_its_grant_shrinks() {
    let mut rig = long_stuck();
    rig.core.set_vcores(scaled(0.5));
    assert_eq!(rig.pass(), "stuck");
}

#[test]
fn with_those_that_joined_it_meanwhile() {
    let mut rig = long_stuck();
    assert_eq!(rig.add(job("late", 1, 2).with("gpu", 2)).pass(), "");
    assert_eq!(rig.finish(0).pass(), "stuck late");
}

struct Switch(Arc<AtomicBool>);

impl Constraint for Switch {
    fn suits(&self, _: &Request, _: NodeId, _: &NodeSpec) -> bool {
        true
    }

    fn filter(&self, request: &Request, _: NodeId) -> bool {
        request.class == 0 || self.0.load(Ordering::Relaxed)
    }
}

#[test]
fn when_a_filter_relents() {
    let (mut rig, is_open) = (long_stuck(), Arc::<AtomicBool>::default());
    rig.core.add_constraint(Box::new(Switch(is_open.clone())));
    rig.add(job("filtered", 1, 1).request(|request| request.class = 1));
    for _ in 0..200 {
        assert_eq!(rig.pass(), "");
    }
    is_open.store(true, Ordering::Relaxed);
    rig.core.filters_changed();
    assert_eq!(rig.pass(), "filtered");
}
