//! Gangs that keep to one domain.

use std::sync::Arc;

use crate::devices::{gpu_nodes, gpus};
use crate::guarantees::{guaranteed, victims};
use crate::rig::*;

/// A node of eight GPUs for each letter, which names its rack.
fn racks(letters: &str) -> Rig {
    let pairs: Vec<_> = (0..letters.len()).map(|at| [("rack", &letters[at..=at])]).collect();
    gpu_nodes(&pairs.iter().map(|pair| (8, &pair[..])).collect::<Vec<_>>())
}

fn gang(name: &str, size: u32, topology: Topology) -> Job {
    gpus(name, size, 8.0).gang(size).request(|it| it.topology = Some(Arc::new(topology)))
}

fn required() -> Topology {
    Topology { required: Some("rack".into()), preferred: None }
}

fn preferred() -> Topology {
    Topology { required: None, preferred: Some("rack".into()) }
}

#[test]
fn a_gang_takes_the_smallest_domain_that_holds_it() {
    let mut rig = racks("aaaabbc");
    assert_eq!(rig.add(gang("small", 2, required())).pass_nodes(), "n4 n5");
    assert_eq!(rig.add(gang("large", 4, required())).pass_nodes(), "n0 n1 n2 n3");
}

#[test]
fn an_elastic_gang_leaves_itself_room_and_grows_only_there() {
    let mut rig = racks("aaabbc");
    assert_eq!(rig.add(gang("elastic", 4, required()).gang(2)).pass_nodes(), "n0 n1 n2");
    assert_eq!(
        rig.why("elastic"),
        Some(WaitReason::NoRoomInDomain { label: "rack".into(), needed: 1, room: 0 })
    );
}

#[test]
fn a_gang_that_no_domain_could_hold_is_told_and_blocks_nobody() {
    let mut rig = racks("aabb");
    rig.set(|settings| settings.backfill = Backfill::None);
    assert_eq!(rig.add(gang("wide", 3, required())).add(gpus("next", 1, 1.0)).pass(), "next");
    assert_eq!(rig.why("wide"), Some(WaitReason::NoDomainFits { label: "rack".into() }));
}

#[test]
fn a_preference_that_cannot_be_met_spans_as_few_domains_as_it_can() {
    let mut rig = racks("abbcccdddd");
    assert_eq!(rig.add(gang("wide", 6, preferred())).pass_nodes(), "n1 n2 n6 n7 n8 n9");
}

#[test]
fn tasks_without_the_topology_go_anywhere() {
    let mut rig = racks("aa");
    rig.node(NodeSpec::new("cpu", cores(100)));
    assert_eq!(
        rig.add(job("j", 1, 100).gang(3)).add(gang("j", 2, required()).gang(3)).pass_nodes(),
        "n0 n1 cpu"
    );
}

#[test]
fn a_reservation_lies_in_the_domain_that_drains_first() {
    let mut rig = racks("aabb");
    for (name, seconds) in [("a0", 400), ("a1", 9000), ("b0", 500), ("b1", 600)] {
        rig.run(gpus(name, 1, 8.0).estimate(seconds));
    }
    rig.add(gang("gang", 2, required())).at(300).pass();
    assert_eq!(rig.remove("a0").remove("b0").add(gpus("small", 2, 8.0)).pass_nodes(), "n0");
    assert_eq!(rig.remove("b1").pass_nodes(), "n2 n3");
}

#[test]
fn a_guarantee_evicts_in_the_cheapest_domain() {
    for topology in [required(), preferred()] {
        let mut rig = racks("aabb");
        rig.queues(vec![queue("a"), guaranteed("b", &[("gpu", 16)])]);
        for (second, name, rack) in
            [(0, "oldest", "a"), (100, "b0", "b"), (110, "b1", "b"), (120, "youngest", "a")]
        {
            rig.at(second).run(gpus(name, 1, 8.0).select("rack", &[rack]));
        }
        assert_eq!(victims(rig.add(gang("gang", 2, topology).queue("b"))), "b1 b0");
        assert_eq!(rig.pass(), "gang gang");
    }
}

#[test]
fn a_broken_gang_is_mended_in_its_own_domain() {
    let mut rig = racks("aaabbb");
    assert_eq!(rig.add(gang("gang", 2, required())).pass_nodes(), "n0 n1");
    rig.run(gpus("other", 2, 8.0).select("rack", &["b"]));
    rig.core.set_node_online(rig.nodes["n1"], false).unwrap();
    rig.core.requeue(rig.placements[1].task).unwrap();
    assert_eq!(rig.pass_nodes(), "n2");
}

#[test]
fn a_gang_without_devices_takes_a_domain_without_free_ones() {
    let mut rig = gpu_nodes(&[(8, &[("rack", "a")]), (0, &[("rack", "b")]), (0, &[("rack", "b")])]);
    let etl = job("etl", 2, 32).gang(2).request(|it| it.topology = Some(Arc::new(required())));
    assert_eq!(rig.add(etl).pass_nodes(), "n1 n2");
}

#[test]
fn an_elastic_gang_evicts_in_a_domain_that_can_hold_all_of_it() {
    let mut rig = racks("aabbbb");
    rig.queues(vec![queue("a"), guaranteed("b", &[("gpu", 32)])]);
    rig.run(gpus("old", 6, 8.0)).add(gang("elastic", 4, required()).gang(2).queue("b"));
    assert_eq!((victims(&mut rig), rig.pass_nodes()), ("old old".into(), "n2 n3".into()));
}
