//! What is particular to the placement slot.

use super::*;

const FREE_CORES: &str = "(f64.load (i32.load offset=16 (local.get $item)))";
const RESOURCES: &str = "(i32.load offset=12 (local.get $item))";
const DEVICES: &str = "(i32.load offset=28 (local.get $item))";
/// Leaves the list at address 0.
const ASK_TYPICAL: &str = "(call $typical (i32.const 0))";
const TYPICAL: &str = "(i32.load (i32.const 4))";
const ACCEPT: &str = "(i32.store8 (local.get $answer) (i32.const 1))";

fn placement() -> Guest {
    let demand = "apportion:placement/demand@0.1.0";
    guest().without("fairness").import(demand, "typical-requests", "$typical (param i32)")
}

fn accepting_after(body: &str) -> Guest {
    placement().score_each(&format!("{body} {ACCEPT}"))
}

#[test]
fn the_report_compares_it_with_the_hosts_order() {
    let text = check(&placement().score_by(&format!("{ASK_TYPICAL} {FREE_CORES}")), &[]).text();
    for row in ["placement: mine", "demand", "call fuel", "a second (with no policy: "] {
        assert!(text.contains(row), "`{row}` is not in: {text}");
    }
}

#[test]
fn scores_must_be_finite_and_one_for_each_node() {
    let last = format!("(i32.shl (i32.sub {RESOURCES} (i32.const 1)) (i32.const 3))");
    let capacity = format!("(f64.load (i32.add (i32.load offset=8 (local.get $item)) {last}))");
    let per_capacity = placement().score_by(&format!("(f64.div (f64.const 1) {capacity})"));
    finds(
        &per_capacity,
        "bad-answer",
        &["score of inf", "a resource that no node has", ", 0], free ["],
    );
    let one = placement().score("(call $list (call $alloc (i32.const 16)) (i32.const 1))");
    finds(&one, "bad-answer", &["wrong length: 1 for 2 nodes"]);
}

#[test]
fn it_must_do_with_and_without_devices_and_typical_requests() {
    let lacks_gpus = format!("(i32.le_u {RESOURCES} (i32.const 2))");
    let taken = "(f64.load offset=16 (i32.load offset=24 (local.get $item)))";
    let takes_shared =
        format!("(if {DEVICES} (then {}))", trap_if(&format!("(f64.gt {taken} (f64.const 0))")));
    let if_typical = |test: &str| format!("{ASK_TYPICAL} {}", trap_if(test));
    let has_selector = trap_if("(i32.load offset=20 (i32.load (i32.const 0)))");
    for (body, witness) in [
        (trap_if(&lacks_gpus), r#""vcore, memory""#),
        (trap_if(&format!("(i32.eqz {DEVICES})")), "devices []"),
        (takes_shared, "gpu with free 0."),
        (if_typical(&format!("(i32.eqz {TYPICAL})")), "none yet"),
        (format!("{ASK_TYPICAL} (if {TYPICAL} (then {has_selector}))"), "a list of"),
    ] {
        finds(&accepting_after(&body), "fault", &["score", witness]);
    }
}

#[test]
fn the_longest_list_of_typical_requests_is_held_to_the_budget() {
    let is_full = format!("(i32.eq {TYPICAL} (i32.const 128))");
    let slow = accepting_after(&format!("{ASK_TYPICAL} (if {is_full} (then {}))", spin()));
    finds(&slow, "fault", &["fuel", "a list of 128"]);
}

#[test]
fn a_label_may_be_missing_or_malformed() {
    let missing = ask_label("price") + &trap_if(&format!("(i32.eqz {HAS_LABEL})"));
    finds(&accepting_after(&missing), "fault", &["`price` is missing"]);
    let is_nan = format!("(i32.eq {LABEL_INITIAL} (i32.const {}))", b'N');
    let believes =
        if_label("price", &is_nan, "(f64.store offset=8 (local.get $answer) (f64.const nan))");
    finds(&accepting_after(&believes), "bad-answer", &["`price` is `NaN` on node-"]);
}

#[test]
fn a_score_may_depend_on_the_nodes_name_but_not_on_its_id_or_the_others() {
    finds(&placement().score_by(COUNT), "batch", &["score", "alone"]);
    let by_id = placement().score_by(&format!("(f64.convert_i64_u {ID})"));
    finds(&by_id, "node-id", &["with its id", "with another"]);
    let last_letter = "(i32.load8_u offset=5 (i32.load (i32.const 4)))";
    let by_name = format!("(call $name {ID} (i32.const 0)) (f64.convert_i32_u {last_letter})");
    passes(&placement().score_by(&by_name));
}

#[test]
fn typical_requests_may_be_kept_only_until_the_edition_changes() {
    let keeping_unless = |is_stale: &str| {
        placement()
            .define("(global $kept (mut i32) (i32.const 0)) (global $of (mut i64) (i64.const -1))")
            .score_by(&format!(
                "(if {is_stale} (then {ASK_TYPICAL}
                    (global.set $kept {TYPICAL}) (global.set $of (local.get $edition))))
                (f64.convert_i32_u (global.get $kept))"
            ))
    };
    passes(&keeping_unless("(i64.ne (global.get $of) (local.get $edition))"));
    finds(&keeping_unless("(i32.eqz (global.get $kept))"), "call-order", &["a fresh instance"]);
}

#[test]
fn it_has_no_clock_and_may_need_nothing() {
    finds(&placement().score_by("(call $now)"), "impure", &["calls `now`"]);
    finds(&placement().score_by(FREE_CORES).needs(NEEDS_CLOCK), "impure", &["needs `clock`"]);
}

#[test]
fn it_must_accept_some_node() {
    finds(&placement().score_each(""), "refuses-all", &["no task would start"]);
    let is_gold = format!("(i32.eq {LABEL_INITIAL} (i32.const {}))", b'g');
    let choosy = placement().score_each(&if_label("class", &is_gold, ACCEPT));
    finds(&choosy, "refuses-all", &["`class` is missing", "--label-value"]);
    check(&choosy, &["--label-value", "gold"]).text();
}
