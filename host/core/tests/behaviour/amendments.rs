//! Changes that a real cluster makes under the scheduler.

use crate::rig::*;

#[test]
fn a_node_that_shrinks_keeps_its_tasks_and_one_that_grows_takes_more() {
    let mut rig = Rig::new(&[2]);
    let node = rig.run(job("old", 2, 1)).nodes["n0"];
    rig.core.update_node(node, NodeSpec::new("n0", cores(1))).unwrap();
    assert_eq!(rig.add(job("new", 2, 1)).pass(), "");
    assert_eq!(rig.status("root.a").allocated, cores(2));
    rig.core.update_node(node, NodeSpec::new("n0", cores(3))).unwrap();
    assert_eq!(rig.pass(), "new");
    assert!(rig.core.update_node(node, NodeSpec::new("renamed", cores(3))).is_err());
}

#[test]
fn a_gang_starts_once_it_is_made_smaller_and_a_withdrawn_task_leaves_it_short() {
    let mut rig = Rig::new(&[4]);
    assert_eq!(rig.add(job("g", 2, 1).gang(3)).pass(), "");
    rig.core.set_gang(rig.jobs["g"], 2).unwrap();
    assert_eq!(rig.pass(), "g g");
    for placement in rig.placements.clone() {
        rig.core.withdraw(placement.task).unwrap();
    }
    assert_eq!(rig.add(job("g", 1, 1)).pass(), "");
    assert_eq!(rig.why("g"), Some(WaitReason::GangIncomplete { present: 1, needed: 2 }));
}

#[test]
fn a_task_that_is_expected_to_exit_keeps_its_room() {
    let mut rig = Rig::new(&[1]);
    let task = rig.run(job("old", 1, 1)).placements[0].task;
    assert_eq!(rig.core.refuse_eviction(task), Err(Error::NotEvicted));
    rig.core.expect_exit(task, MINUTE).unwrap();
    assert_eq!(rig.add(job("new", 1, 1)).pass(), "");
    assert_eq!(rig.core.refuse_eviction(task), Ok(()));
}

#[test]
fn a_replacement_may_grow_only_within_the_maximum() {
    let mut rig = Rig::new(&[8]);
    rig.queues(vec![capped("a", 3)]);
    let old = rig.run(job("j", 1, 2)).placements[0].task;
    assert_eq!(rig.core.replace(old, &job("j", 1, 4).task), Ok(None));
    assert_eq!(rig.core.replace(old, &job("j", 1, 3).task).unwrap().unwrap().cores, 3000);
    assert_eq!((rig.status("root.a").allocated, rig.core.audit()), (cores(3), Ok(())));
    assert_eq!(rig.core.finish(old), Err(Error::NoSuchTask));
}

#[test]
fn requested_cores_are_kept_while_the_policy_sets_the_charge() {
    let mut rig = Rig::new(&[8]);
    rig.core.set_vcores(scaled(2.0));
    rig.core.keep_requested_cores();
    let placement = rig.run(job("j", 1, 1)).placements[0];
    assert_eq!((placement.cores, placement.charge), (1000, 2000));
}

#[test]
fn each_task_of_a_job_has_its_own_reason() {
    let mut rig = Rig::new(&[4]);
    rig.queues(vec![capped("a", 3)]);
    let id = rig.run(job("j", 1, 2)).jobs["j"];
    let tasks =
        [2, 4, 5].map(|width| rig.core.add_tasks(id, &job("j", 1, width).task, 1).unwrap()[0]);
    assert_eq!(rig.pass(), "");
    let kinds = tasks.map(|task| rig.core.why_task_waits(task).unwrap().unwrap().kind());
    assert_eq!(kinds, ["queue-full", "over-maximum", "never-fits"]);
    assert_eq!(rig.core.quota_holding(tasks[2]).unwrap().unwrap().kind(), "over-maximum");
    assert_eq!(rig.core.why_task_waits(rig.placements[0].task), Ok(None));
}

#[test]
fn a_replacement_does_not_get_room_that_the_node_has_since_lost() {
    let mut rig = Rig::new(&[4]);
    let Placement { task, node, .. } = rig.run(job("j", 1, 3)).placements[0];
    rig.core.set_foreign_use(node, &cores(2)).unwrap();
    assert_eq!(rig.core.replace(task, &job("j", 1, 3).task), Ok(None));
    assert_eq!(rig.core.replace(task, &job("j", 1, 2).task).unwrap().unwrap().cores, 2000);
}
