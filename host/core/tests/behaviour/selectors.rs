//! Selectors that match few nodes.

use std::sync::Arc;

use crate::rig::*;

fn in_pool(name: &str, pool: &str) -> NodeSpec {
    NodeSpec { labels: Arc::new(labels(&[("pool", pool)])), ..NodeSpec::new(name, cores(2)) }
}

fn wanting(name: &str, tasks: u32, pools: &[&str]) -> Job {
    job(name, tasks, 1).select("pool", pools)
}

#[test]
fn the_matches_of_all_values_are_taken_in_node_order() {
    let mut rig = Rig::new(&[2; 20]);
    for (name, pool) in [("c", "red"), ("b", "blue"), ("a", "red"), ("d", "green")] {
        rig.node(in_pool(name, pool));
    }
    assert_eq!(rig.add(wanting("job", 7, &["red", "blue"])).pass_nodes(), "a b c a b c");
}

#[test]
fn they_follow_nodes_that_come_go_and_change_labels() {
    let mut rig = Rig::new(&[2; 20]);
    rig.node(in_pool("a", "red"));
    assert_eq!(rig.add(wanting("job", 9, &["red"])).pass_nodes(), "a a");

    rig.node(in_pool("b", "red"));
    assert_eq!(rig.pass_nodes(), "b b");

    rig.core.update_node(rig.nodes["n7"], in_pool("n7", "red")).unwrap();
    assert_eq!(rig.pass_nodes(), "n7 n7");

    rig.core.update_node(rig.nodes["a"], in_pool("a", "blue")).unwrap();
    rig.finish(0).finish(2).finish(3);
    rig.core.remove_node(rig.nodes["b"]).unwrap();
    assert_eq!(rig.pass_nodes(), "");
}
