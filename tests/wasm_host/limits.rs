//! Budgets of fuel, time, memory and handles.

use std::sync::Arc;
use std::time::Duration;

use apportion_core::policy::Fairness;
use apportion_wasm::Limits;

use crate::guests::Guest;
use crate::rig::{assert_fails, compile, evaluate, guest, jobs, rank, start, start_within};

const PAGE: usize = 64 << 10;

#[test]
fn fuel_grows_with_the_batch_and_is_renewed_for_each_call() {
    let costly = guest().rank_each(&"(drop (i32.const 0))".repeat(1000));
    let limits = |item_fuel| Limits { call_fuel: 5000, item_fuel, ..Limits::default() };
    let mut policy = start_within(&costly, limits(2000));
    for _ in 0..3 {
        assert_eq!(rank(&mut policy, 0..100).unwrap().len(), 100);
    }
    assert_fails(rank(&mut start_within(&costly, limits(10)), 0..100), "budget of 6000 fuel");
}

#[test]
fn the_time_limit_stops_what_fuel_does_not() {
    let timeout = Duration::from_millis(200);
    let limits = Limits { call_fuel: u64::MAX, timeout, ..Limits::default() };
    for body in ["", "(drop (call $now))"] {
        let endless = guest().rank_each(&format!("(loop $spin {body} (br $spin))"));
        assert_fails(rank(&mut start_within(&endless, limits), [1]), "time limit of 200ms");
    }
}

#[test]
fn memories_count_together() {
    let limits = Limits { memory_bytes: 10 * PAGE, ..Limits::default() };
    let growing_by = |pages: usize| {
        let grow = format!("(drop (memory.grow $second (i32.const {pages})))");
        start_within(&guest().define("(memory $second 4)").rank_each(&grow), limits)
    };
    let mut within = growing_by(4);
    rank(&mut within, [1]).unwrap();
    assert_eq!(within.stats().peak_memory_bytes, 10 * PAGE);
    assert_fails(rank(&mut growing_by(5), [1]), "memory limit");
}

#[test]
fn a_slow_leak_gets_a_fresh_instance_and_a_fast_one_is_a_fault() {
    let limits = Limits { memory_bytes: 1000 * PAGE, ..Limits::default() };
    let leaking = |pages: usize| {
        let grow = format!("(drop (memory.grow (i32.const {pages})))");
        start_within(&guest().rank_each(&grow), limits)
    };
    let call_often = |policy: &mut _| (0..2000).try_for_each(|_| rank(policy, [1]).map(drop));
    let mut slow = leaking(1);
    call_often(&mut slow).unwrap();
    assert!((250 * PAGE..260 * PAGE).contains(&slow.stats().peak_memory_bytes));
    assert_fails(call_often(&mut leaking(20)), "memory limit");
}

#[test]
fn tables_are_capped() {
    let grow = "(drop (table.grow $table (ref.null func) (i32.const 2000000)))";
    let guest = guest().define("(table $table 1 funcref)").rank_each(grow);
    assert_fails(rank(&mut start(&guest), [1]), "table elements");
}

#[test]
fn handles_are_capped() {
    let hoarding =
        guest().with_sleep().rank_each("(loop $more (call $timer (i64.const 1)) (br $more))");
    assert_fails(rank(&mut start(&hoarding), [1]), "handles");
}

#[test]
fn lists_that_share_their_bytes_count_each_time() {
    let guest = guest().divide_each("(i32.store offset=4 (local.get $answer) (i32.const 8000))");
    let mut policy = start(&guest);
    assert_eq!(policy.divide(&Arc::default(), &jobs(0..2)).unwrap()[1].len(), 8000);
    assert_fails(policy.divide(&Arc::default(), &jobs(0..100)), "handed over more than its limit");
}

#[test]
fn a_manifests_name_is_one_short_line() {
    let name = |given: &str| start(&Guest::named(given)).manifest().name.clone();
    assert_eq!(name("two\nlines\x1b"), "two lines ");
    assert_eq!(name(&"é".repeat(1000)), "é".repeat(32) + "…");
    assert_eq!(name(""), "probe.wasm");
}

#[test]
fn a_huge_refusal_is_not_copied() {
    let huge = "(return (call $refusal (call $alloc (i32.const 9000000)) (i32.const 9000000)))";
    let loaded = compile(&guest().on_configure(huge)).fairness(&[], Limits::default());
    assert_fails(loaded, "in `configure`, it handed over more than its limit");
}

#[test]
fn a_computed_nan_has_the_same_bits_on_every_machine() {
    let nan = "(i64.reinterpret_f64 (f64.div (call $now) (call $now)))";
    assert_eq!(evaluate(guest(), nan), 0x7ff8 << 48);
}
