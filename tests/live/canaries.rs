//! Candidates that decide in chosen subtrees only.

use std::time::Duration;

use apportion_core::policy::Slot;
use apportion_live::report::{CanaryReport, ServingState};

use crate::books::{Books, job};
use crate::rig::Rig;
use crate::rogues::*;

const SLOTS: [Slot; 3] = [Slot::Fairness, Slot::Victims, Slot::Placement];

fn canary_in(slot: Slot, queues: &str) -> String {
    format!("canary: {{{slot}: {{use: next.wasm, queues: [{queues}]}}}}\n")
}

fn canary(rig: &Rig, slot: Slot) -> CanaryReport {
    rig.slot(slot).canary.unwrap()
}

/// In `root.b`, `root.dev.x` and `root.dev.y`.
fn is_canarys(rig: &Rig, slot: Slot) -> [bool; 3] {
    ["b", "dev.x", "dev.y"].map(|queue| rig.decide_in(slot, queue, false) == Decider::Contrary)
}

#[test]
fn a_canary_decides_in_its_subtrees_only() {
    for slot in SLOTS {
        let rig = Rig::new(&canary_in(slot, "root.dev"), &[("next.wasm", contrary(slot, "next"))]);
        assert_eq!(is_canarys(&rig, slot), [false, true, true], "{slot}");
        assert_eq!(rig.slot(slot).answering.name, default_name(slot));
        assert_eq!(canary(&rig, slot).state, ServingState::Active);

        // `root.de` only begins like `root.dev`.
        rig.write("policies.yaml", canary_in(slot, "root.b, root.dev.y, root.de"));
        rig.until(|| (canary(&rig, slot).queues.len() == 3).then_some(()));
        assert_eq!(is_canarys(&rig, slot), [true, false, true], "{slot}");

        rig.write("policies.yaml", "locality: true");
        rig.await_slot(slot, |report| report.canary.is_none());
        assert_eq!(is_canarys(&rig, slot), [false; 3], "{slot}");
    }
}

#[test]
fn the_main_policy_ranks_the_top_of_the_subtree_among_its_siblings() {
    let slot = Slot::Fairness;
    let rig = Rig::new(&canary_in(slot, "root.dev"), &[("next.wasm", contrary(slot, "next"))]);
    for (queues, first) in [(["b", "dev.x"], "early"), (["dev.y", "dev.x"], "late")] {
        rig.act(Books::clear);
        let entries = rig.submit([job("early", queues[0], 8), job("late", queues[1], 8)]);
        assert_eq!(entries[0].job, first, "{queues:?}");
    }
}

#[test]
fn an_eviction_names_the_policy_that_judged_the_victim() {
    let slot = Slot::Victims;
    let rig = Rig::new(&canary_in(slot, "root.dev"), &[("next.wasm", contrary(slot, "next"))]);
    for (queue, policy) in [("b", "priority"), ("dev.x", "next")] {
        rig.decide_in(slot, queue, false);
        assert_eq!(rig.board.removals()[0].eviction.as_ref().unwrap().policy, policy);
    }
}

#[test]
fn a_faulty_canary_is_dropped_alone() {
    for (slot, vice) in SLOTS.into_iter().flat_map(|slot| Vice::FAULTS.map(|vice| (slot, vice))) {
        let files = [("next.wasm", rogue(slot, "next", vice, Cue::Poison))];
        let rig = Rig::new(&canary_in(slot, "root.dev"), &files);
        assert_eq!(rig.decide_in(slot, "b", true), Decider::Default);
        assert_eq!(canary(&rig, slot).error, None, "it is not shown what is outside");

        assert_eq!(rig.decide_in(slot, "dev.x", true), Decider::Default, "{slot} {vice:?}");
        let (report, canary) = (rig.slot(slot), canary(&rig, slot));
        assert_eq!((report.state, report.error), (ServingState::Active, None));
        assert_eq!(canary.state, ServingState::Fallback);
        assert_says(&canary.error, &["`next`", vice.symptom()]);
    }
}

#[test]
fn a_dropped_canary_is_retried() {
    let slot = Slot::Fairness;
    let files = [("next.wasm", rogue(slot, "next", Vice::Traps, Cue::Poison))];
    let rig = Rig::new(&canary_in(slot, "root.dev"), &files);
    assert_eq!(rig.decide_in(slot, "dev.x", true), Decider::Default);
    rig.act(Books::clear);
    let pause = Duration::from_secs(2);
    rig.await_pause(pause);
    rig.advance(pause);
    rig.until(|| (canary(&rig, slot).state == ServingState::Active).then_some(()));
    assert_eq!(is_canarys(&rig, slot), [false, true, true]);
}

#[test]
fn a_canary_outlives_a_fault_of_the_main_policy() {
    for slot in SLOTS {
        let files = [
            ("mine.wasm", rogue(slot, "mine", Vice::Lies, Cue::Poison)),
            ("next.wasm", contrary(slot, "next")),
        ];
        let yaml = canary_in(slot, "root.dev") + &format!("{slot}: {{use: mine.wasm}}");
        let rig = Rig::new(&yaml, &files);
        assert_eq!(rig.decide_poisoned(slot), Decider::Default);
        assert_says(&rig.slot(slot).error, &["`mine`", "NaN"]);
        assert_eq!(rig.decide_in(slot, "dev.x", true), Decider::Contrary);
        assert_eq!(canary(&rig, slot).error, None);
    }
}

#[test]
fn a_canary_stands_aside_under_a_flat_policy() {
    let slot = Slot::Fairness;
    let yaml = canary_in(slot, "root.dev") + "fairness: {use: fifo}";
    let rig = Rig::new(&yaml, &[("next.wasm", contrary(slot, "next"))]);
    assert_eq!(is_canarys(&rig, slot), [false; 3]);
    assert_says(&canary(&rig, slot).error, &["`tree` scope"]);
}

#[test]
fn the_vcores_slot_takes_no_canary() {
    let slot = Slot::Vcores;
    let rig = Rig::new(&canary_in(slot, "root.dev"), &[("next.wasm", contrary(slot, "next"))]);
    assert_eq!(is_canarys(&rig, slot), [false; 3]);
    assert_says(&canary(&rig, slot).error, &["try it as a shadow"]);
}
