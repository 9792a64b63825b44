//! Cases for the placement slot.

use super::*;

const THREE: &str = "request: {cpu: 1}
    nodes: [{name: a, capacity: {cpu: 8}, free: {cpu: 6}}, {name: b, capacity: {cpu: 4}}, {name: c, capacity: {cpu: 9}}]";

fn placement() -> Guest {
    Guest::named("mine").without("fairness")
}

/// An `f64` in the list whose address is at this offset of the node.
fn in_list(list: usize, offset: usize) -> String {
    format!("(f64.load offset={offset} (i32.load offset={list} (local.get $item)))")
}

/// Refuses a node with more than 8.
fn by_free_cores() -> Guest {
    let free = in_list(16, 0);
    placement().score_each(&format!(
        "(i32.store8 (local.get $answer) (f64.le {free} (f64.const 8)))
        (f64.store offset=8 (local.get $answer) {free})"
    ))
}

#[test]
fn the_choice_the_order_the_scores_and_the_refusals_are_compared() {
    let run =
        |expect: &str| test_guest(&by_free_cores(), &format!("{THREE}\nexpect: {{{expect}}}"));
    passes(run("chosen: b, order: [b, a], refused: c, scores: {a: 6, b: {max: 4}}"));
    let differences = [
        "chosen expected: a actual: b",
        "order expected: [b, a, c] actual: [b, a]",
        "refused expected: [] actual: [c]",
        "score of a expected: 5 actual: 6",
        "score of c expected: 9 actual: refused",
        "lowest first: b 4 a 6 c refused",
    ];
    fails(run("chosen: a, order: [b, a, c], refused: [], scores: {a: 5, c: 9}"), &differences);
}

#[test]
fn a_tie_chooses_nothing() {
    let case = format!("{THREE}\nexpect: {{chosen: a, order: [a, b, c]}}");
    let indifferent = placement().score_by("(f64.const 0)");
    fails(test_guest(&indifferent, &case), &["actual: a = b = c", "actual: [a = b = c]"]);
    fails(test_guest(&placement().score_each(""), &case), &["it refuses them all"]);
    let broken = placement().score_by("(f64.const inf)");
    fails(test_guest(&broken, &case), &["the policy failed", "not a finite number"]);
}

/// A scenario brings about what the case describes, and the policy accepts nothing else.
#[test]
fn a_node_is_shown_as_the_scheduler_would_show_it() {
    let fields = [
        (in_list(8, 16), 4.0),
        (in_list(16, 0), 6.0),
        (in_list(16, 16), 2.625),
        ("(f64.convert_i32_u (i32.load (i32.load offset=24 (local.get $item))))".to_owned(), 2.0),
        (in_list(24, 8), 0.25),
        (in_list(24, 16), 0.0),
        (in_list(24, 32), 0.375),
        (in_list(24, 40), 0.3),
        ("(f64.load offset=16 (local.get $amounts))".to_owned(), 1.3),
    ];
    let agrees = fields.iter().fold("(i32.const 1)".to_owned(), |rest, (field, value)| {
        format!("(i32.and {rest} (f64.eq {field} (f64.const {value})))")
    });
    let is_early = "(f64.lt (f64.load offset=16 (local.get $amounts)) (f64.const 1))";
    let policy = placement()
        .score_each(&format!("(i32.store8 (local.get $answer) (i32.or {is_early} {agrees}))"));
    let described = |devices: &str| {
        format!(
            "nodes: [{{name: n, capacity: {{cpu: 8, gpu: 4}}, free: {{cpu: 6}}, devices: {{gpu: {devices}}}}}]
            request: {{gpu: 1.3}}\nexpect: {{chosen: n}}"
        )
    };
    passes(test_guest(&policy, &described("[0.375, 0.25]")));
    fails(test_guest(&policy, &described("[0.325, 0.3]")), &["it refuses them all"]);
    let played = "scenario: {nodes: [{name: n, resources: {cpu: 8, gpu: 4}}], jobs: [\
        {name: a, resources: {cpu: 1, gpu: 0.75}, duration: 1h}, \
        {name: b, resources: {cpu: 1, gpu: 0.625}, duration: 1h}, \
        {name: c, submit: 1s, resources: {gpu: 1.3}, duration: 1h}]}
        expect: {jobs: {c: {wait: 0s, node: n}}}";
    passes(test_guest(&policy, played));
}

#[test]
fn a_fraction_that_is_free_lies_on_a_shared_device() {
    let case = "nodes: [{name: n, capacity: {gpu: 4}, free: {gpu: 2.5}}]
        request: {gpu: 0.2}\nexpect: {scores: {n: 0.7}}";
    let free_and_taken = format!("(f64.add {} {})", in_list(24, 8), in_list(24, 16));
    passes(test_guest(&placement().score_by(&free_and_taken), case));
}

#[test]
fn typical_requests_come_with_the_most_common_first() {
    let reading = |field: &str| {
        placement()
            .import("apportion:placement/demand@0.1.0", "typical-requests", "$typical (param i32)")
            .score_by(&format!("(call $typical (i32.const 0)) {field}"))
    };
    let typical = "typical: [{resources: {cpu: 1}}, {share: 3, resources: {gpu: 8}, selector: {a: x, b: [y, z]}}]";
    for (field, value) in [
        ("(f64.load (i32.load (i32.const 0)))", 0.75),
        ("(f64.load offset=16 (i32.load offset=8 (i32.load (i32.const 0))))", 8.0),
        ("(f64.convert_i32_u (i32.load offset=20 (i32.load (i32.const 0))))", 2.0),
    ] {
        let case = format!("{THREE}\n{typical}\nexpect: {{scores: {{a: {value}}}}}");
        passes(test_guest(&reading(field), &case));
    }
}

#[test]
fn a_scenario_is_played_with_its_scores_and_refusals() {
    let case = "scenario: {nodes: [{name: huge, resources: {cpu: 16}}, {name: large, resources: {cpu: 8}}, \
        {name: small, resources: {cpu: 4}}], jobs: [{name: job, count: 4, resources: {cpu: 4}, duration: 1h}]}
        expect: {jobs: {job-0: {node: small}, job-2: {node: large}, job-3: {placed: 1h}}}";
    passes(test_guest(&by_free_cores(), case));
    fails(test("drf", case), &["`placed` of job-3 expected: 1h actual: 0s"]);
}

#[test]
fn a_case_that_could_not_arise_is_refused() {
    let asking = |node: &str, rest: &str| {
        format!("nodes: [{{name: n, {node}}}]\nexpect: {{chosen: n}}\n{rest}")
    };
    let on = |node: &str| asking(node, "request: {gpu: 0.5}");
    let four = "capacity: {gpu: 4}";
    let typical = |list: &str| asking(four, &format!("request: {{}}\ntypical: [{list}]"));
    for (case, line, cause) in [
        (asking(four, ""), 3, "`request` is missing"),
        (on("labels: {a: b}"), 4, "`capacity` is missing"),
        (on("capacity: {cpu: 4}"), 4, "no room for the request's `gpu`"),
        (on("capacity: {gpu: 2}, devices: {gpu: [0.3, 0.4]}"), 4, "`n` has no room"),
        (on("capacity: {gpu: 4}, free: {gpu: 5}"), 4, "5 of `gpu` is over the capacity of 4"),
        (on("capacity: {gpu: 4}, devices: {gpu: [1]}"), 4, "between 0 and 1"),
        (on("capacity: {gpu: 1}, devices: {gpu: [0.5, 0.5]}"), 4, "more than its capacity of 1"),
        (on("capacity: {gpu: 4}, devices: {cpu: [0.5]}"), 4, "only devices"),
        (on("capacity: {gpu: 4}, free: {gpu: 2}, devices: {gpu: [0.5]}"), 4, "the 0.5 on these"),
        (on("capacity: {gpu: 2}, free: {gpu: 2}, devices: {gpu: [0.5, 0.5]}"), 4, "up to 0 whole"),
        (asking(four, "request: {gpu@H100: 1}"), 6, "sees no flavors"),
        (typical("{share: 1}"), 7, "`resources` is missing"),
        (typical("{share: 0, resources: {}}"), 7, "`share`"),
        (typical(&"{resources: {}}, ".repeat(129)), 7, "over the limit of 128"),
        (format!("{THREE}\nexpect: {{chosen: z}}"), 6, "unknown node `z`"),
        (format!("{THREE}\nexpect: {{chosn: a}}"), 6, "did you mean `chosen`"),
        (on(four), 3, "a case for `placement`"),
    ] {
        test("drf", &case).fails(2, &[&format!("cases.yaml:{line}: "), cause]);
    }
}
