//! Which node a task gets.

use crate::rig::*;

#[test]
fn fair_order_takes_the_smallest_used_fraction() {
    // Used before each task: 0 and 0, 1/2 and 0, 1/2 and 1/4, 1/2 and 1/2, 1 and 1/2, 1 and 3/4.
    assert_eq!(Rig::new(&[2, 4]).add(job("j", 7, 1)).pass_nodes(), "n0 n1 n1 n0 n1 n1");
}

#[test]
fn binpacking_takes_the_fullest_node_that_fits() {
    let mut rig = Rig::new(&[4, 4, 4]);
    rig.set(|settings| settings.node_sort.order = NodeOrder::Binpacking);
    assert_eq!(rig.add(job("two", 1, 2)).add(job("three", 1, 3)).pass_nodes(), "n0 n1");
    assert_eq!(rig.add(job("ones", 4, 1)).pass_nodes(), "n1 n0 n0 n2");
}

#[test]
fn equal_nodes_go_by_name_in_either_order() {
    for order in [NodeOrder::Fair, NodeOrder::Binpacking] {
        let mut rig = Rig::new(&[]);
        rig.set(|settings| settings.node_sort.order = order);
        for name in ["x2", "y", "x10"] {
            rig.node(NodeSpec::new(name, cores(1)));
        }
        assert_eq!(rig.add(job("j", 3, 1)).pass_nodes(), "x10 x2 y");
    }
}

#[test]
fn resource_weights_decide_which_node_is_emptier() {
    // n0 has 0.6 of its cores used, n1 has 0.4 of its memory used.
    for (memory_weight, expected) in [(0.0, "n1"), (1.0, "n1"), (2.0, "n0")] {
        let mut rig = Rig::new(&[]);
        for (name, used) in [("n0", cores(6)), ("n1", amounts(&[(MEMORY, 4)]))] {
            rig.node(NodeSpec::new(name, amounts(&[(VCORE, 10), (MEMORY, 10)])));
            rig.core.set_foreign_use(rig.nodes[name], &used).unwrap();
        }
        rig.set(|it| {
            it.node_sort.weights = [(VCORE.into(), 1.0), (MEMORY.into(), memory_weight)].into()
        });
        assert_eq!(rig.add(job("j", 1, 1)).pass_nodes(), expected);
    }
}

#[test]
fn a_selector_needs_one_listed_value_of_every_label() {
    let mut rig = Rig::new(&[1]);
    for (name, zone, disk) in
        [("p", "x", "ssd"), ("q", "y", "hdd"), ("r", "y", "ssd"), ("s", "z", "ssd")]
    {
        let labels = labels(&[("zone", zone), ("disk", disk)]).into();
        rig.node(NodeSpec { labels, ..NodeSpec::new(name, cores(1)) });
    }
    rig.add(job("j", 5, 1).select("zone", &["x", "y"]).select("disk", &["ssd"]));
    assert_eq!(rig.pass_nodes(), "p r");
    assert_eq!(rig.finish(0).pass_nodes(), "p");
}

#[test]
fn a_rare_resource_is_found_behind_many_nodes() {
    let mut rig = Rig::new(&[4; 300]);
    rig.node(NodeSpec::new("z", amounts(&[(VCORE, 4), ("gpu", 2)])));
    assert_eq!(rig.add(job("j", 3, 1).with("gpu", 1)).pass_nodes(), "z z");
}

#[test]
fn fit_is_exact_to_the_byte() {
    let mut rig = Rig::new(&[]);
    rig.node(NodeSpec::new("n", amounts(&[(MEMORY, 1 << 40)])));
    rig.add(job("over", 1, 0).with(MEMORY, (1 << 40) + 1));
    assert_eq!(rig.add(job("exact", 1, 0).with(MEMORY, 1 << 40)).pass(), "exact");
}

#[test]
fn an_offline_node_takes_nothing_and_adds_no_capacity() {
    let mut rig = Rig::new(&[2, 1]);
    rig.core.set_node_online(rig.nodes["n0"], false).unwrap();
    assert_eq!(rig.add(job("j", 3, 1)).pass_nodes(), "n1");
    assert_eq!(rig.core.capacity(), cores(1));
    rig.core.set_node_online(rig.nodes["n0"], true).unwrap();
    assert_eq!(rig.pass_nodes(), "n0 n0");
}

#[test]
fn nodes_may_add_up_to_more_than_can_be_allocated() {
    const PEBIBYTE: i64 = 1 << 50;
    let mut rig = Rig::under(Probe::observer(), &[]);
    for number in 0..20 {
        rig.node(NodeSpec::new(format!("n{number}"), amounts(&[(VCORE, 4), ("disk", PEBIBYTE)])));
    }
    rig.queues(vec![queue("a")]);
    assert_eq!(rig.add(job("vast", 20, 1).with("disk", PEBIBYTE)).pass(), "vast vast");
    assert_eq!(rig.why("vast").unwrap().kind(), "queue-full");
    rig.remove("vast").run(job("many", 80, 1).with("disk", 1 << 40).gang(80));
    rig.remove("many");
    for number in 1..20 {
        rig.core.remove_node(rig.nodes[&format!("n{number}")]).unwrap();
    }
    assert_eq!(rig.core.capacity(), amounts(&[(VCORE, 4), ("disk", PEBIBYTE)]));
}
