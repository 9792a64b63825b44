//! Questions and answers of the placement interface cross the boundary whole.

use std::sync::Arc;

use apportion_core::policy::*;
use apportion_wasm::{Limits, LoadCause, MAX_BATCH, WasmPlacement, builtins};

use crate::guests::Guest;
use crate::rig::{ID, RUNTIME, assert_fails, compile, guest};

const DEMAND: &str = "apportion:placement/demand@0.1.0";

fn start(guest: &Guest) -> WasmPlacement {
    compile(guest).placement(&[], Limits::default()).unwrap()
}

fn node(id: Id) -> NodeFacts {
    let amounts = |cores, gpus| [cores, 1e9, 110.0, gpus, 0.0].into_iter().collect();
    NodeFacts {
        id,
        capacity: amounts(1e4, 8.0),
        free: amounts(4.0 + id as f64, 2.75),
        devices: vec![DeviceFacts { resource: 3, free: 0.75, taken: 0.5 }],
        preference: 9.0,
    }
}

/// With so many typical requests, each of its own size and selector.
fn view(typical: u32) -> Arc<View> {
    let request = |number: u32| TypicalRequest {
        share: 1.0 / f64::from(typical),
        resources: [1.0, 1e6, 1.0, f64::from(number + 1) / 50.0, 0.0].into_iter().collect(),
        selector: [("model".to_owned(), ["any".to_owned(), format!("m{number}")].into())].into(),
    };
    let resources = ["vcore", "memory", "pods", "nvidia.com/gpu", "nvidia.com/gpu@T4"];
    let subject = Arc::new(Subject {
        labels: Arc::new([("model".into(), "any".into())].into()),
        ..Subject::default()
    });
    let mut view = View::default();
    view.directory = Arc::new(Directory {
        resources: resources.map(String::from).into(),
        subjects: (0..5000).map(|id| (id, subject.clone())).collect(),
        ..Directory::default()
    });
    view.typical = Some(Arc::new(TypicalRequests::new((0..typical).map(request).collect())));
    Arc::new(view)
}

fn score(
    policy: &mut WasmPlacement,
    view: &Arc<View>,
    nodes: u64,
) -> Result<Vec<Option<f64>>, String> {
    let request = RequestFacts { resources: [2.0, 0.0, 1.0, 0.5, 0.0].into_iter().collect() };
    let nodes: Vec<_> = (0..nodes).map(node).collect();
    policy.score(view, Branch::Main, &request, &nodes).map_err(|error| error.0)
}

#[test]
fn every_field_of_a_request_and_a_node_arrives() {
    let list = |offset| format!("(i32.load offset={offset} (local.get $item))");
    for (code, expected) in [
        ("(f64.load offset=24 (local.get $amounts))".to_owned(), 0.5),
        (
            "(f64.convert_i64_u (local.get $edition))".to_owned(),
            view(1).typical.as_ref().unwrap().edition as f64,
        ),
        (format!("(f64.load offset=24 {})", list(8)), 8.0),
        (format!("(f64.load offset=24 {})", list(16)), 2.75),
        (format!("(f64.convert_i32_u (i32.load {}))", list(24)), 3.0),
        (format!("(f64.load offset=8 {})", list(24)), 0.75),
        (format!("(f64.load offset=16 {})", list(24)), 0.5),
        ("(f64.load offset=32 (local.get $item))".to_owned(), 9.0),
    ] {
        assert_eq!(
            score(&mut start(&guest().score_by(&code)), &view(1), 1),
            Ok(vec![Some(expected)]),
            "{code}"
        );
    }
    assert_eq!(score(&mut start(&guest().score_each("")), &view(1), 2), Ok(vec![None; 2]));
}

#[test]
fn the_demand_is_that_of_the_call() {
    let ask = |function, code: &str| {
        let guest = guest().import(DEMAND, function, "$ask (param i32)");
        let guest =
            guest.score_by(&format!("(block (result f64) (call $ask (i32.const 0)) {code})"));
        score(&mut start(&guest), &view(4), 1).unwrap()[0].unwrap()
    };
    let (items, count) =
        ("(i32.load (i32.const 0))", "(f64.convert_i32_u (i32.load (i32.const 4)))");
    assert_eq!(ask("typical-requests", count), 4.0);
    assert_eq!(ask("typical-requests", &format!("(f64.load {items})")), 0.25);
    assert_eq!(ask("device-resources", count), 1.0, "neither pods nor a flavor is a device");
    assert_eq!(ask("device-resources", &format!("(f64.convert_i32_u (i32.load {items}))")), 3.0);
}

#[test]
fn a_long_list_is_scored_in_pieces_and_in_order() {
    let mut policy = start(&guest().score_by(&format!("(f64.convert_i64_u {ID})")));
    let count = 2 * MAX_BATCH as u64 + 1;
    let scores = score(&mut policy, &view(0), count).unwrap();
    assert!(scores.into_iter().eq((0..count).map(|id| Some(id as f64))));
    assert_eq!((policy.stats().calls, policy.stats().items), (3, count));

    let mut short = start(&guest().score("(call $places (i32.const 200))"));
    assert_fails(score(&mut short, &view(0), 400), "wrong length: 200 for 256 nodes");
}

#[test]
fn a_policy_with_any_need_is_refused_in_this_slot_only() {
    for (bit, need) in ["share", "history", "clock", "hold"].into_iter().enumerate() {
        let compiled = compile(&guest().score_each("").needs(1 << bit));
        let error = compiled.placement(&[], Limits::default()).err().unwrap();
        assert_eq!(error.cause, LoadCause::Impure(vec![need]));
        assert!(compiled.fairness(&[], Limits::default()).is_ok());
    }
}

#[test]
fn the_built_ins_score_five_thousand_nodes_on_a_tenth_of_their_fuel_and_no_new_memory() {
    let limits = Limits::default();
    let limits =
        Limits { call_fuel: limits.call_fuel / 10, item_fuel: limits.item_fuel / 10, ..limits };
    for name in ["best-fit", "fgd", "least-stranded"] {
        let compiled = RUNTIME.compile(name, builtins::get(name).unwrap()).unwrap();
        let mut policy = compiled.placement(&[], limits).unwrap();
        let views = [0, 128].map(view);
        let mut round = || {
            let scores = views.each_ref().map(|view| score(&mut policy, view, 5000).unwrap());
            assert!(scores.iter().flatten().all(|it| it.is_some_and(f64::is_finite)), "{name}");
            (scores, policy.stats().peak_memory_bytes)
        };
        round();
        assert!(round() == round(), "{name}");
    }
}
