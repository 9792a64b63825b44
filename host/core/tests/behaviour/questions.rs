//! Questions for policies that are not installed.

use std::sync::Arc;

use crate::rig::*;

/// Each verdict as `topic: choice`.
fn ask(rig: &Rig, slot: Slot, mut policy: Policy) -> Result<Vec<String>, String> {
    let verdicts = rig.core.question(slot, EVERYTHING).put_to(&mut policy)?;
    Ok(verdicts.iter().map(|it| format!("{}: {}", it.topic, it.choice)).collect())
}

fn next_job(rig: &Rig, probe: Probe) -> Result<Vec<String>, String> {
    ask(rig, Slot::Fairness, Policy::Fairness(Box::new(probe)))
}

/// `root.a` has the only node. `early` and `urgent` wait there, and `other` in `root.b`.
fn contested() -> Rig {
    let mut rig = Rig::new(&[4]);
    rig.run(job("running", 1, 4)).add(job("early", 1, 4)).add(job("urgent", 1, 4).priority(5));
    rig.add(job("other", 1, 4).queue("b")).pass();
    rig
}

#[test]
fn the_next_job_is_the_one_that_the_policy_would_start() {
    let cases = [
        (Probe::equal as fn() -> Probe, "early"),
        (Probe::by_priority, "urgent"),
        (Probe::least_allocated, "other"),
        (|| Probe::least_allocated().flat(), "early"),
        (|| Probe::holding("early"), "urgent"),
        (|| Probe::holding("root.a"), "other"),
    ];
    for (probe, expected) in cases {
        let mut rig = contested();
        assert_eq!(next_job(&rig, probe()).unwrap(), [format!("next job: {expected}")]);
        rig.policy(probe());
        // New room, so that `root.a` still holds what it held.
        rig.node(NodeSpec::new("new", cores(4)));
        assert_eq!(rig.pass(), expected);
    }
}

#[test]
fn there_is_no_verdict_if_nobody_waits_and_none_is_chosen_if_all_are_held() {
    let mut rig = Rig::new(&[4]);
    assert_eq!(next_job(&rig, Probe::equal()), Ok(vec![]));
    rig.add(job("j", 1, 1));
    assert_eq!(next_job(&rig, Probe::holding("j")).unwrap(), ["next job: none"]);
}

#[test]
fn a_policy_sees_only_what_it_declares() {
    let mut rig = contested();
    rig.at(10).pass();
    let least_consumed = || Probe::new(|_, _, it| Place { key: it.consumed, ..Place::default() });
    assert_eq!(next_job(&rig, least_consumed()).unwrap(), ["next job: early"]);
    assert_eq!(next_job(&rig, least_consumed().needs(EVERYTHING)).unwrap(), ["next job: other"]);
}

#[test]
fn a_question_outlives_the_state_that_it_was_taken_from() {
    let mut rig = contested();
    let question = rig.core.question(Slot::Fairness, NOTHING);
    rig.remove("early").remove("running").pass();
    let verdicts = question.put_to(&mut Policy::Fairness(Box::new(Probe::equal()))).unwrap();
    assert_eq!((&*verdicts[0].choice, verdicts[0].queue.as_deref()), ("early", Some("root.a")));
}

#[test]
fn answers_are_checked_as_the_scheduler_checks_them() {
    let rig = contested();
    let greedy = |queues: &Claimants| vec![vec![5.0, 0.0]; queues.len()];
    for (probe, cause) in [
        (Probe::answering(Ok(vec![])), "wrong length: 0 for 5 claimants"),
        (Probe::new(|_, _, _| Place { key: f64::NAN, ..Place::default() }), "`early` by NaN"),
        (Probe::holding("other").needs(NOTHING), "it held `other`"),
        (Probe::equal().dividing(greedy), "it gave `root` a share of 5 vcore"),
    ] {
        let error = next_job(&rig, probe).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    let error = ask(&rig, Slot::Vcores, Policy::Vcores(scaled(-1.0))).unwrap_err();
    assert!(error.contains("it granted -4 cores"), "{error}");
    let error = first_victim(&rig, |_, _| Some(-1.0)).unwrap_err();
    assert!(error.contains("a cost of -1"), "{error}");
    let error = ask(&rig, Slot::Victims, Policy::Vcores(scaled(1.0))).unwrap_err();
    assert_eq!(error, "it is for another slot");
}

#[test]
fn a_vcores_policy_rates_each_processor_and_each_request_in_use_once() {
    let mut rig = Rig::new(&[4, 4]);
    rig.run(job("gone", 1, 3)).remove("gone").run(job("j", 2, 1)).add(job("k", 1, 1));
    assert_eq!(
        ask(&rig, Slot::Vcores, Policy::Vcores(scaled(1.5))).unwrap(),
        [
            "4 cores of speed 1, 1 threads each: 4 vcores",
            "1 vcores on 4 cores of speed 1, 1 threads each: 1.5 cores, charged 1.5"
        ]
    );
}

/// Gets the asker and a candidate.
type Cost = fn(&TaskFacts, &TaskFacts) -> Option<f64>;

struct Costing(Manifest, Cost);

impl Victims for Costing {
    fn manifest(&self) -> &Manifest {
        &self.0
    }

    fn assess(
        &mut self,
        _: &Arc<View>,
        asking: &TaskFacts,
        candidates: &[TaskFacts],
    ) -> Result<Vec<Option<Harm>>, CallError> {
        let harm = |task| self.1(asking, task).map(|cost| Harm { tier: 0, cost });
        Ok(candidates.iter().map(harm).collect())
    }
}

fn first_victim(rig: &Rig, cost: Cost) -> Result<Vec<String>, String> {
    ask(rig, Slot::Victims, Policy::Victims(Box::new(Costing(Manifest::default(), cost))))
}

/// `old` and `young` fill the node from `root.a`, and `root.b` is guaranteed half of it.
fn crowded() -> Rig {
    let mut rig = Rig::new(&[4]);
    rig.queues(vec![queue("a"), QueueSpec { guaranteed: cores(2), ..queue("b") }]);
    rig.run(job("old", 1, 2)).at(10).run(job("young", 1, 2)).at(20);
    rig
}

#[test]
fn the_first_victim_is_chosen_among_those_who_leave_and_those_who_stay() {
    let (mut rig, youngest) = (crowded(), (|_, task| Some(task.age)) as Cost);
    rig.core.set_victims(Some(Box::new(Costing(Manifest::default(), youngest))));
    rig.add(job("asker", 1, 2).queue("b")).at(60).pass();
    assert_eq!(rig.why("asker").unwrap().kind(), "awaits-victims");
    assert_eq!(first_victim(&rig, youngest).unwrap(), ["first victim: young"]);
    assert_eq!(first_victim(&rig, |_, task| Some(1.0 / task.age)).unwrap(), ["first victim: old"]);
    assert_eq!(first_victim(&rig, |_, _| None).unwrap(), ["first victim: none"]);
}

#[test]
fn a_victims_policy_is_asked_only_on_behalf_of_a_real_task() {
    let (mut rig, for_each_core) = (crowded(), (|by, it| Some(it.age / by.resources[0])) as Cost);
    assert_eq!(first_victim(&rig, for_each_core), Ok(vec![]));
    rig.add(job("asker", 1, 2).queue("b"));
    assert_eq!(first_victim(&rig, for_each_core).unwrap(), ["first victim: young"]);
}

#[test]
fn a_question_is_empty_while_its_slot_has_nothing_to_decide() {
    let empty = |rig: &Rig| Slot::ALL.map(|it| rig.core.question(it, Needs::default()).is_empty());
    assert_eq!(empty(&Rig::new(&[])), [true; 4]);
    let mut rig = Rig::new(&[1]);
    assert_eq!(empty(rig.run(job("running", 1, 1))), [true, false, true, true]);
    assert_eq!(empty(rig.add(job("waiting", 1, 1))), [false, false, false, true]);
}
