//! A fault costs one call.

use apportion_wasm::{Limits, WasmFairness};

use crate::guests::{Guest, spin};
use crate::rig::{ID, assert_fails, compile, guest, rank, reporting, start};

const UNLUCKY: u64 = 13;

/// Counts the claimants that it ranks, from 100 for each setting, and does `misdeed` on one.
fn counter(misdeed: &str) -> Guest {
    let guest = guest()
        .define("(global $seen (mut i64) (i64.const 0)) (func $deeper (call $deeper))")
        .on_configure(
            "(global.set $seen (i64.mul (i64.extend_i32_u (local.get $count)) (i64.const 100)))",
        );
    let code = format!(
        "(if (i64.eq {ID} (i64.const {UNLUCKY})) (then {misdeed}))
        (global.set $seen (i64.add (global.get $seen) (i64.const 1)))
        (global.get $seen)"
    );
    reporting(guest, &code)
}

fn count(policy: &mut WasmFairness) -> i64 {
    rank(policy, [1]).unwrap()[0].tier
}

#[test]
fn after_any_fault_a_fresh_instance_answers_with_the_same_settings() {
    let misdeeds = [
        "unreachable",
        &spin(),
        "(call $deeper)",
        "(drop (memory.grow (i32.const 10000)))",
        "(return (call $places (i32.const 100000)))",
        "(return (i32.const -8))",
    ];
    for misdeed in misdeeds {
        let settings = [("key".to_owned(), "value".to_owned())];
        let mut policy = compile(&counter(misdeed)).fairness(&settings, Limits::default()).unwrap();
        for _ in 0..2 {
            assert_eq!([count(&mut policy), count(&mut policy)], [101, 102], "{misdeed}");
            assert_fails(rank(&mut policy, [UNLUCKY]), "in `rank`, ");
        }
        assert_eq!((policy.stats().calls, policy.stats().faults), (6, 2));
    }
}

#[test]
fn instances_of_one_component_share_nothing() {
    let compiled = compile(&counter("unreachable"));
    let [mut first, mut second] =
        [(); 2].map(|()| compiled.fairness(&[], Limits::default()).unwrap());
    assert_eq!([count(&mut first), count(&mut second)], [1, 1]);
    assert_fails(rank(&mut first, [UNLUCKY]), "trapped");
    assert_eq!(std::thread::spawn(move || count(&mut second)).join().unwrap(), 2);
}

#[test]
fn a_fault_quotes_the_last_words_of_that_call_only() {
    let code = format!(
        r#"(if (i64.ne {ID} (i64.const {UNLUCKY}))
            (then (call $print "all is well"))
            (else (call $print "no such ") (call $print "tenant") unreachable))"#
    );
    let mut policy = start(&guest().with_print("stderr").rank_each(&code));
    rank(&mut policy, [1]).unwrap();
    let error = rank(&mut policy, [UNLUCKY]).unwrap_err();
    assert_eq!(error, "in `rank`, it trapped (`unreachable`): no such tenant");
}

#[test]
fn a_logged_panic_is_quoted() {
    let panicking = guest().rank(r#"(call $log "panicked at src/lib.rs:3: oh") unreachable"#);
    assert_fails(rank(&mut start(&panicking), [1]), "): panicked at src/lib.rs:3: oh");
}

#[test]
fn a_crash_report_keeps_its_message_whichever_end_it_is_at() {
    let lines = |prefix: &str| (0..20).map(|it| format!("{prefix} {it}\n")).collect::<String>();
    let quoted = |report: String| {
        let code = format!(r#"(call $print "{}{report}") unreachable"#, lines("chatter"));
        rank(&mut start(&guest().with_print("stderr").rank(&code)), [1]).unwrap_err()
    };
    let frames = lines("frame");
    for report in [
        format!("panic: no tenant\n{frames}"),
        format!("Traceback :\n{frames}no tenant"),
        format!("no tenant\nStack:\n{frames}"),
    ] {
        let error = quoted(report);
        assert!(error.contains("no tenant") && !error.contains("chatter"), "{error}");
        assert!(error.lines().count() <= 10, "{error}");
    }
}
