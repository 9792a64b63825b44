//! Fractions of devices, and the order `auto`.

use crate::guarantees::{guaranteed, victims};
use crate::preemption::Youngest;
use crate::rig::*;

/// Nodes `n0`, `n1`, ... of 64 cores, with so many GPUs and such labels.
pub fn gpu_nodes(nodes: &[(i64, &[(&str, &str)])]) -> Rig {
    let mut rig = Rig::new(&[]);
    for (number, &(gpus, pairs)) in nodes.iter().enumerate() {
        let spec = NodeSpec::new(format!("n{number}"), amounts(&[(VCORE, 64), ("gpu", gpus)]));
        rig.node(NodeSpec { labels: labels(pairs).into(), ..spec });
    }
    rig.core.set_victims(Some(Box::<Youngest>::default()));
    rig
}

pub fn gpus(name: &str, count: u32, each: f64) -> Job {
    job(name, count, 1)
        .request(|it| it.resources.extend([("gpu".into(), (each * 1000.0).round() as i64)]))
}

fn plain(gpus: &[i64]) -> Rig {
    gpu_nodes(&gpus.iter().map(|&gpus| (gpus, &[][..])).collect::<Vec<_>>())
}

fn shared(rig: &Rig) -> Vec<Amount> {
    rig.core.nodes().flat_map(|node| node.shared_devices).map(|device| device.used).collect()
}

#[test]
fn a_fraction_lies_on_one_device() {
    let mut rig = plain(&[2]);
    assert_eq!(rig.add(gpus("p", 3, 0.6)).pass(), "p p");
    assert_eq!(
        rig.explain("p").nodes.failing,
        [("free only in parts of devices: gpu".into(), 1)].into()
    );
    assert_eq!(rig.add(gpus("small", 3, 0.4)).pass(), "small small");
    assert_eq!(shared(&rig), [1000, 1000]);
}

#[test]
fn a_whole_device_is_not_made_of_parts() {
    let mut rig = plain(&[2]);
    rig.run(gpus("a", 2, 0.6)).run(gpus("b", 2, 0.3)).remove("a");
    assert_eq!(rig.add(gpus("whole", 1, 1.0)).pass(), "");
    assert_eq!(rig.finish(2).pass(), "whole");
}

#[test]
fn one_and_a_half_is_a_whole_device_and_half_of_a_shared_one() {
    let mut rig = plain(&[3]);
    assert_eq!((rig.add(gpus("p", 3, 1.5)).pass(), shared(&rig)), ("p p".into(), vec![1000]));
}

#[test]
fn a_node_may_have_a_part_of_a_device() {
    let mut rig = Rig::new(&[]);
    rig.node(NodeSpec::new("n", [(VCORE.into(), 8000), ("gpu".into(), 1500)].into()));
    assert_eq!(rig.add(gpus("large", 2, 0.6)).add(gpus("half", 2, 0.5)).pass(), "large half");
}

#[test]
fn a_gang_finds_devices_that_the_tightest_fit_misses() {
    let mut rig = plain(&[2]);
    // Only 0.5 + 0.3 + 0.2 and 0.4 + 0.3 + 0.3 fit.
    for (count, each) in [(1, 0.5), (1, 0.4), (3, 0.3), (1, 0.2)] {
        rig.add(gpus("gang", count, each).gang(6));
    }
    assert_eq!((rig.pass().split(' ').count(), shared(&rig)), (6, vec![1000, 1000]));
}

#[test]
fn tasks_with_devices_fill_one_node_after_another() {
    let mut rig = plain(&[8, 8, 4]);
    assert_eq!(rig.add(gpus("small", 6, 1.0)).pass_nodes(), "n2 n2 n2 n2 n0 n0");
    assert_eq!(rig.add(gpus("big", 1, 8.0)).pass_nodes(), "n1");
}

#[test]
fn a_fraction_takes_the_tightest_device_in_the_cluster() {
    let mut rig = plain(&[1, 8]);
    assert_eq!(rig.add(gpus("a", 1, 0.5)).add(gpus("b", 1, 0.7)).pass_nodes(), "n0 n1");
    assert_eq!(rig.add(gpus("c", 2, 0.3)).pass_nodes(), "n1 n0");
}

#[test]
fn other_tasks_spread_and_keep_off_free_devices_while_they_can() {
    let mut rig = plain(&[8, 0, 0, 8]);
    assert_eq!(rig.add(gpus("half", 1, 4.0)).pass_nodes(), "n0");
    assert_eq!(rig.add(job("cpu", 5, 32)).pass_nodes(), "n1 n2 n1 n2 n0");
}

#[test]
fn the_other_orders_count_devices_unless_weights_are_given() {
    let cores_only = [(VCORE.to_owned(), 1.0)];
    for (weights, expected) in [(&[][..], "n0 n1"), (&cores_only, "n0 n0")] {
        let mut rig = plain(&[8, 8]);
        rig.set(|it| {
            it.node_sort =
                NodeSort { order: NodeOrder::Fair, weights: weights.iter().cloned().collect() }
        });
        assert_eq!(rig.add(job("j", 2, 0).with("gpu", 1)).pass_nodes(), expected);
    }
}

#[test]
fn small_fractions_do_not_starve_a_whole_device() {
    let mut rig = plain(&[2]);
    rig.run(gpus("a", 2, 0.6)).run(gpus("b", 2, 0.3)).remove("a").add(gpus("whole", 1, 1.0));
    assert_eq!(rig.at(300).add(gpus("late", 1, 0.2)).pass(), "");
    assert_eq!(rig.finish(3).pass(), "whole late");
}

#[test]
fn a_guarantee_clears_one_device_and_no_more() {
    let mut rig = plain(&[8]);
    rig.queues(vec![guaranteed("a", &[("gpu", 7)]), guaranteed("b", &[("gpu", 1)])]);
    // Each device gets one task of the first two rounds, and the queue may lose only a device's worth.
    rig.run(gpus("wide", 8, 0.75)).run(gpus("first", 8, 0.25)).remove("wide").at(1);
    rig.run(gpus("half", 8, 0.5)).run(gpus("second", 8, 0.25)).remove("half").at(2);
    rig.run(gpus("third", 16, 0.25));
    rig.add(gpus("owner", 1, 1.0).queue("b"));
    assert_eq!(
        (victims(&mut rig), rig.pass()),
        ("third third second first".into(), "owner".into())
    );
}

#[test]
fn a_cached_image_does_not_draw_other_tasks_to_free_devices() {
    let mut rig = plain(&[8, 0, 0]);
    ["n0", "n2"]
        .iter()
        .for_each(|it| rig.core.set_layer_cached(rig.nodes[*it], "base", true).unwrap());
    let etl =
        job("etl", 3, 64).request(|it| it.image = vec![Layer { name: "base".into(), bytes: 1 }]);
    assert_eq!(rig.add(etl).pass_nodes(), "n2 n1 n0");
}

#[test]
fn among_equals_a_task_leaves_the_node_that_has_other_devices() {
    let mut rig = plain(&[8]);
    rig.node(NodeSpec::new("fast", amounts(&[(VCORE, 64), ("gpu", 8), ("rdma", 1)])));
    assert_eq!(rig.add(gpus("j", 2, 8.0)).pass_nodes(), "n0 fast");
}
