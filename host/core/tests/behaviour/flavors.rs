//! Flavors in charges, quotas and guarantees.

use crate::devices::{gpu_nodes, gpus};
use crate::guarantees::{guaranteed, victims};
use crate::rig::*;

const A: &[(&str, &str)] = &[("model", "A")];
const H: &[(&str, &str)] = &[("model", "H")];

/// `n0` has model `A` and `n1` model `H`, with eight GPUs each.
fn two_models(queues: Vec<QueueSpec>) -> Rig {
    let mut rig = gpu_nodes(&[(8, A), (8, H)]);
    rig.set(|settings| settings.flavors = [("gpu".into(), "model".into())].into());
    rig.queues(queues);
    rig
}

fn at_most(name: &str, units: &[(&str, i64)]) -> QueueSpec {
    QueueSpec { max: amounts(units), ..queue(name) }
}

#[test]
fn a_task_is_charged_its_nodes_flavor_and_waits_for_the_one_it_selects() {
    let mut rig = two_models(vec![queue("a")]);
    rig.add(gpus("any", 1, 2.0)).add(gpus("picky", 2, 8.0).select("model", &["H"])).pass();
    let status = rig.status("root.a");
    assert_eq!(status.allocated, amounts(&[(VCORE, 2), ("gpu", 10), ("gpu@A", 2), ("gpu@H", 8)]));
    assert_eq!(status.pending, amounts(&[(VCORE, 1), ("gpu", 8), ("gpu@H", 8)]));
    assert_eq!(rig.core.capacity()["gpu@H"], 8000);
}

#[test]
fn cores_come_in_flavors_too() {
    let mut rig = two_models(vec![at_most("a", &[("vcore@A", 2)])]);
    rig.set(|settings| settings.flavors = [(VCORE.into(), "model".into())].into());
    assert_eq!(rig.add(job("j", 4, 2)).pass_nodes(), "n0 n1 n1 n1");
}

#[test]
fn running_tasks_are_charged_anew_when_a_label_or_the_setting_changes() {
    let mut rig = two_models(vec![queue("a")]);
    rig.run(gpus("j", 1, 2.0));
    let spec = NodeSpec {
        labels: labels(H).into(),
        ..NodeSpec::new("n0", amounts(&[(VCORE, 64), ("gpu", 8)]))
    };
    rig.core.update_node(rig.nodes["n0"], spec).unwrap();
    assert_eq!(rig.status("root").allocated, amounts(&[(VCORE, 1), ("gpu", 2), ("gpu@H", 2)]));
    rig.set(|settings| settings.flavors.clear());
    assert_eq!(
        (rig.status("root").allocated, rig.pass()),
        (amounts(&[(VCORE, 1), ("gpu", 2)]), String::new())
    );
}

#[test]
fn a_job_that_every_flavors_maximum_stops_says_so_and_reserves_no_node() {
    let mut rig = two_models(vec![at_most("a", &[("gpu@A", 0), ("gpu@H", 4)])]);
    rig.run(gpus("first", 1, 4.0)).add(gpus("next", 1, 1.0)).add(gpus("huge", 1, 5.0));
    assert_eq!(rig.at(600).pass(), "");
    let full = WaitReason::QueueFull { queue: "root.a".into(), resource: "gpu@H".into() };
    assert_eq!((rig.why("next"), rig.why("huge").unwrap().kind()), (Some(full), "over-maximum"));
    assert!(rig.why("huge").unwrap().to_string().contains("gpu@H"));
    assert!(rig.core.reservations().all(|held| held.nodes.is_empty()));
}

#[test]
fn small_jobs_do_not_starve_a_large_one_under_a_flavors_maximum() {
    let mut rig = two_models(vec![at_most("a", &[("gpu@A", 0), ("gpu@H", 4)])]);
    rig.run(gpus("first", 2, 2.0)).add(gpus("large", 1, 4.0)).at(300).add(gpus("late", 1, 2.0));
    assert_eq!(rig.finish(0).pass(), "");
    assert_eq!(rig.finish(1).pass(), "large");
}

#[test]
fn a_task_takes_its_guaranteed_flavor_first() {
    let mut rig = two_models(vec![guaranteed("a", &[("gpu@H", 2)])]);
    rig.set(|settings| settings.node_sort.order = NodeOrder::Fair);
    assert_eq!(rig.add(gpus("j", 3, 1.0)).pass_nodes(), "n1 n1 n0");
}

#[test]
fn a_guarantee_of_one_flavor_reclaims_that_one_only() {
    let mut rig = two_models(vec![queue("a"), guaranteed("b", &[("gpu@H", 8)])]);
    rig.run(gpus("old", 1, 8.0).select("model", &["H"])).at(9).run(gpus("young", 1, 8.0));
    assert_eq!(victims(rig.add(gpus("picky", 1, 8.0).select("model", &["A"]).queue("b"))), "");
    assert_eq!(victims(rig.add(gpus("owner", 1, 8.0).queue("b"))), "old");
}

#[test]
fn a_guarantee_of_one_flavor_protects_that_one_only() {
    for (guarantee, expected) in [(("gpu@H", 16), "on-a"), (("gpu", 16), "")] {
        let mut rig = two_models(vec![
            guaranteed("a", &[guarantee]),
            guaranteed("b", &[("gpu@A", 8), ("gpu@H", 8)]),
        ]);
        rig.run(gpus("on-a", 1, 8.0).select("model", &["A"])).at(9).run(gpus("on-h", 1, 8.0));
        assert_eq!(victims(rig.add(gpus("owner", 1, 8.0).queue("b"))), expected);
    }
}

#[test]
fn a_gang_reclaims_a_mix_of_guaranteed_flavors() {
    let mut rig = two_models(vec![queue("a"), guaranteed("b", &[("gpu@A", 4), ("gpu@H", 8)])]);
    rig.run(gpus("old", 4, 4.0)).add(gpus("gang", 3, 4.0).gang(3).queue("b"));
    assert_eq!(victims(&mut rig), "old old old");
    assert_eq!(
        (rig.pass(), rig.status("root.b").allocated["gpu@A"]),
        ("gang gang gang".into(), 4000)
    );
}

#[test]
fn a_job_waits_for_the_quota_of_one_flavor_if_that_comes_before_the_nodes_of_another() {
    for backfill in [Backfill::Greedy, Backfill::Easy] {
        let mut rig = two_models(vec![at_most("a", &[("gpu@A", 8)]), queue("b")]);
        rig.set(|settings| settings.backfill = backfill);
        rig.node(NodeSpec {
            labels: labels(A).into(),
            ..NodeSpec::new("n2", amounts(&[(VCORE, 64), ("gpu", 8)]))
        });
        rig.run(gpus("long", 1, 8.0).select("model", &["H"]).estimate(72_000).queue("b"));
        rig.run(gpus("early", 2, 4.0).estimate(400)).add(gpus("big", 1, 8.0)).at(300).pass();
        assert_eq!(rig.add(gpus("late", 1, 4.0).estimate(400)).finish(1).pass(), "");
        assert_eq!(rig.finish(2).pass(), "big");
    }
}

#[test]
fn an_outage_of_its_only_allowed_flavor_does_not_make_a_job_impossible() {
    let mut rig = two_models(vec![at_most("a", &[("gpu@A", 0), ("gpu@H", 4)])]);
    rig.core.set_node_online(rig.nodes["n1"], false).unwrap();
    rig.add(gpus("small", 1, 4.0)).add(gpus("huge", 1, 5.0)).pass();
    let impossible =
        |job: &str| rig.core.why_impossible(rig.jobs[job]).unwrap().map(|why| why.kind());
    assert_eq!((impossible("small"), impossible("huge")), (None, Some("over-maximum")));
    assert_eq!(rig.why("small"), Some(WaitReason::NodesDown));
}
