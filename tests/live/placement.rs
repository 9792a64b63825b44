//! The placement slot, which alone may be empty.

use apportion_core::policy::Slot;
use apportion_live::report::ServingState;

use crate::books::job;
use crate::guests::{Guest, NEEDS_CLOCK};
use crate::rig::Rig;
use crate::rogues::*;

const SLOT: Slot = Slot::Placement;

fn mine() -> [(&'static str, Vec<u8>); 1] {
    [("mine.wasm", contrary(SLOT, "mine"))]
}

#[test]
fn the_slot_is_empty_at_first_and_can_be_emptied_again() {
    let rig = Rig::new("", &mine());
    for emptying in ["placement: none", "locality: true"] {
        let report = rig.await_slot(SLOT, is_named("none"));
        assert_eq!((report.state, report.error), (ServingState::Active, None));
        assert_eq!((report.answering.sha256, rig.decide(SLOT)), (None, Decider::Default));
        rig.write("policies.yaml", "placement: mine.wasm");
        rig.await_slot(SLOT, is_named("mine"));
        assert_eq!(rig.decide(SLOT), Decider::Contrary);
        rig.write("policies.yaml", emptying);
    }
    rig.await_slot(SLOT, is_named("none"));
    assert_eq!(rig.decide(SLOT), Decider::Default);
}

#[test]
fn a_job_that_was_refused_everywhere_starts_once_the_slot_is_emptied() {
    let files = [("mine.wasm", Guest::named("mine").score_each("").build())];
    let rig = Rig::new("placement: mine.wasm", &files);
    assert_eq!(rig.submit([job("waits", "b", 1)]), []);
    rig.write("policies.yaml", "placement: none");
    rig.await_slot(SLOT, is_named("none"));
    assert_eq!(rig.take_entries().len(), 1);
}

#[test]
fn the_hosts_order_may_be_a_canary() {
    let yaml = "placement: mine.wasm\ncanary: {placement: {use: none, queues: [root.dev]}}";
    let rig = Rig::new(yaml, &mine());
    assert_eq!(rig.decide_in(SLOT, "b", false), Decider::Contrary);
    assert_eq!(rig.decide_in(SLOT, "dev.x", false), Decider::Default);
}

#[test]
fn a_canary_goes_on_after_a_fall_back_to_none() {
    let yaml = "placement: {use: bad.wasm, on-fault: none}
canary: {placement: {use: mine.wasm, queues: [root.dev]}}";
    let [mine] = mine();
    let rig = Rig::new(yaml, &[mine, ("bad.wasm", rogue(SLOT, "bad", Vice::Traps, Cue::Poison))]);
    assert_eq!(rig.decide_poisoned(SLOT), Decider::Default);
    let report = rig.slot(SLOT);
    assert_eq!((&*report.answering.name, report.state), ("none", ServingState::Fallback));
    assert_eq!(rig.decide_in(SLOT, "dev.x", false), Decider::Contrary);
}

#[test]
fn a_shadow_beside_none_is_compared_with_the_hosts_order() {
    let indifferent = Guest::named("next").score_by("(f64.const 7)").build();
    for (shadow, differs) in [(indifferent, false), (contrary(SLOT, "next"), true)] {
        let rig = Rig::new("shadow: {placement: next.wasm}", &[("next.wasm", shadow)]);
        let tally = rig.until(|| {
            rig.timer.advance(std::time::Duration::from_secs(1));
            assert_eq!(rig.decide(SLOT), Decider::Default);
            Some(rig.slot(SLOT).shadow?.tally).filter(|tally| tally.compared >= 3)
        });
        assert_eq!(tally.differed > 0, differs, "{tally:?}");
        for last in &tally.recent {
            let expected = ["root.b", "node for only", "first in root.b", "larger in root.b"];
            assert_eq!([&last.place, &last.topic, &last.active, &last.shadow], expected);
        }
    }
}

#[test]
fn an_answer_of_the_wrong_length_is_a_fault() {
    // One answer for a request of 13 cores, however many nodes there are.
    let short = Guest::named("short").score(
        "(call $places (select (i32.const 1) (local.get $count)
            (f64.eq (f64.load (local.get $amounts)) (f64.const 13))))",
    );
    let rig = Rig::new("placement: mine.wasm", &[("mine.wasm", short.build())]);
    assert_eq!(rig.decide_poisoned(SLOT), Decider::Default);
    assert_says(&rig.slot(SLOT).error, &["`short`", "wrong length"]);
}

#[test]
fn what_is_no_placement_policy_is_refused_with_its_cause() {
    let files = [("mine.wasm", guest(SLOT, "mine", "").needs(NEEDS_CLOCK).build())];
    for (slot, choice, cause) in [
        (SLOT, "mine.wasm", "needs `clock`"),
        (SLOT, "none:a=1", "no settings"),
        (Slot::Fairness, "none", "for the placement slot only"),
    ] {
        let rig = Rig::new(&format!("{slot}: '{choice}'"), &files);
        assert_eq!(rig.decide(slot), Decider::Default);
        assert_says(&rig.slot(slot).error, &[cause]);
    }
}
