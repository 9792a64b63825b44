//! What a replay makes of a recording, and what it says of itself.

mod recording;

use apportion_sim::read;
use apportion_sim::reshape::Blocks;
use apportion_tests::guests::Guest;
use apportion_tests::simulation::{Folder, Simulation};
use recording::{Recording, START, cores};
use serde_json::{Value, json};

/// Each attempt's node, and from when to when it was there.
fn stints<'a>(run: &'a Simulation, job: &'a str) -> Vec<(&'a str, f64, f64)> {
    run.of(job).filter_map(|it| Some((&*it.node, it.placed?, it.ended?))).collect()
}

#[track_caller]
fn assert_exact(run: &Simulation) {
    let (summary, trust) = (&run.summary, &run.summary["trust"]);
    assert_eq!(summary["observed"], summary["replayed"]);
    assert_eq!(summary["observed"]["wait"], summary["wait"]);
    assert_eq!([&trust["error"], &trust["same_node"]], [0.0, 1.0]);
}

#[test]
fn version_2_replays_as_its_cluster_ran() {
    // Never change this file: recordings like it are in users' hands.
    let text = include_str!("../../../../sim/tests/read/recording-v2.jsonl");
    let run = Folder::with("week", text).simulate("week", &[]);
    assert_eq!(run.summary["policies"]["fairness"], "least-attained");
    assert_eq!([&run.summary["jobs"]["read"], &run.summary["preemptions"]], [11, 1]);
    assert_eq!(stints(&run, "default/open"), [("full", 0.113, 1.206)]);
    for (job, nodes) in [
        ("choosy", &["far"][..]),
        ("mounter", &["far"]),
        ("a100-0", &["a100-0"]),
        ("gang-8", &["cpu-1", "cpu-2", "cpu-3"]),
        ("spark-34", &["cpu-2", "cpu-3", "cpu-1"]),
    ] {
        let job = format!("default/{job}");
        assert_eq!(Vec::from_iter(stints(&run, &job).iter().map(|it| it.0)), nodes);
    }
    assert_eq!(run.summary["trust"]["error"], 0.0);
}

#[test]
fn a_pod_waits_for_whatever_kept_it_off_a_node() {
    let taints = json!({"taints": [{"key": "k", "value": "", "effect": "NoSchedule"}]});
    let selects = json!({"constraints": {"nodes": {"labels": [{"key": "model", "operator": {"in": ["new"]}}]}}});
    let term = json!({"selector": {"all": [{"key": "app", "operator": "exists"}]}, "topology-key": "zone"});
    let foreign = |resources: Value| json!({"uid": "f", "pod": {"namespace": "", "node": "n", "resources": resources, "labels": {"app": "x"}}});
    let (plain, zoned) = (|| json!({}), json!({"labels": {"zone": "a"}}));
    let beside = |node, pod| {
        let recording = Recording::new().node(0, "n", 1, node).line(0, "foreign", foreign(pod));
        recording.line(20, "end", json!({"uid": "f"}))
    };
    let until = |first, then| Recording::new().node(0, "n", 1, first).node(20, "n", 1, then);
    for (recording, pod) in [
        (until(taints, plain()), plain()),
        (until(json!({"cordoned": true}), plain()), plain()),
        (until(json!({"resources": cores(0)}), plain()), plain()),
        (until(plain(), json!({"labels": {"model": "new"}})), selects),
        (beside(plain(), cores(1)), plain()),
        (beside(zoned, json!({})), json!({"constraints": {"anti-affinity": [term]}})),
        (
            (Recording::new().node(0, "far", 9, plain()).node(20, "n", 1, plain())).line(
                0,
                "node-set",
                json!({"set": {"id": "s", "nodes": ["far"]}}),
            ),
            json!({"barred": "s"}),
        ),
    ] {
        let run = recording.pod(5, "p", pod).ran("p", "n", 20, 30).replay(&[]);
        assert_eq!(stints(&run, "p"), [("n", 20.0, 30.0)]);
        assert_exact(&run);
    }
}

#[test]
fn a_pod_that_was_held_arrives_when_it_is_free() {
    let held = Recording::new().node(0, "n", 1, json!({})).pod(1, "p", json!({"held": true}));
    let run = held.pod(9, "p", json!({})).ran("p", "n", 9, 12).replay(&[]);
    assert_eq!((run.tasks[0].submitted, stints(&run, "p")), (Some(9.0), vec![("n", 9.0, 12.0)]));
}

/// The victim has run for 15 s when it is evicted, and takes 2 s to go. The asker runs until 27 s.
fn eviction() -> Recording {
    (Recording::new().node(0, "n", 1, json!({})))
        .pod(0, "victim", json!({"controlled": true}))
        .ran("victim", "n", 0, 17)
        .evicted(15, "victim")
        .pod(10, "asker", json!({"queue": "root.high"}))
        .ran("asker", "n", 17, 27)
}

fn replaced_until(end: i64) -> Recording {
    eviction().pod(30, "next", json!({"job": "victim"})).ran("next", "n", 30, end)
}

#[test]
fn a_replacement_comes_only_under_a_rule_that_evicts() {
    // One that took less time than the first had run has kept its work.
    for (end, whole) in [(70, 40.0), (35, 20.0)] {
        let run = replaced_until(end).replay(&[]);
        assert_eq!(stints(&run, "victim"), [("n", 0.0, 17.0), ("n", 30.0, end as f64)]);
        assert_eq!(
            [&run.summary["jobs"]["finished"], &run.summary["observed"]["preemptions"]],
            [2, 1]
        );
        assert_exact(&run);

        let other = replaced_until(end).replay(&["--set=preemption=false"]);
        assert_eq!(stints(&other, "victim"), [("n", 0.0, whole)]);
        assert_eq!([other.tasks.len() as f64, other.first_placed("asker")], [2.0, whole]);
        assert_eq!(other.summary["replayed"], run.summary["replayed"]);
    }
}

#[test]
fn a_replacement_that_comes_before_its_victim_has_gone_keeps_its_place_in_line() {
    for (came, first) in [(15, "next"), (17, "next"), (18, "rival")] {
        let (early, late) = (("n", 27, 57), ("n", 57, 87));
        let [next, rival] = if first == "next" { [early, late] } else { [late, early] };
        let run = (eviction().pod(12, "rival", json!({})))
            .pod(came, "next", json!({"job": "victim"}))
            .ran("next", next.0, next.1, next.2)
            .ran("rival", rival.0, rival.1, rival.2)
            .replay(&[]);
        assert_eq!(stints(&run, "victim"), [("n", 0.0, 17.0), ("n", next.1 as f64, next.2 as f64)]);
        assert_exact(&run);
    }
}

#[test]
fn a_replacement_may_run_while_its_victim_stops() {
    let recording = || {
        (Recording::new().node(0, "n", 2, json!({})).node(0, "small", 1, json!({})))
            .pod(0, "victim", json!({"controlled": true}))
            .ran("victim", "n", 0, 40)
            .evicted(15, "victim")
            .pod(10, "asker", json!({"queue": "root.high", "resources": cores(2)}))
            .pod(15, "next", json!({"job": "victim"}))
            .ran("next", "small", 15, 35)
            .ran("asker", "n", 40, 50)
    };
    let run = recording().replay(&[]);
    assert_eq!(stints(&run, "victim"), [("n", 0.0, 40.0), ("small", 15.0, 35.0)]);
    assert_exact(&run);
    let run = recording().line(45, "node-gone", json!({"name": "small"})).replay(&[]);
    assert_eq!(run.outcomes("victim"), ["preempted", "finished"]);
}

#[test]
fn another_tree_keeps_no_recorded_guarantee() {
    let tree = "partitions: [{name: default, queues: [{name: root, queues: [{name: low}]}]}]";
    let folder = replaced_until(70).saved().and("q.yaml", tree);
    let output = folder.run(&["simulate", "week", "--queues=q.yaml", "--json"]);
    assert!(output.stderr.contains("such as root.high, that the given tree lacks"));
    assert_eq!(serde_json::from_str::<Value>(&output.text()).unwrap()["preemptions"], 0);
}

#[test]
fn no_job_is_lost_where_times_run_backwards() {
    let newer = rivals(Recording::new()).saved().read("week");
    let older = newer.replace(":19000000", ":18000000").replace("first", "a");
    let folder = Folder::with("week", newer + &older.replace("second", "b").replace("holder", "c"));
    let run = folder.simulate("week", &[]);
    assert_eq!([run.first_placed("first"), run.first_placed("a")], [10.0, 40.0]);
    assert_eq!(run.summary["jobs"]["finished"], 6);
    assert!(run.summary["trust"]["doubts"][0].as_str().unwrap().contains("run backwards"));
}

#[test]
fn a_pod_that_was_evicted_for_good_runs_as_long_as_its_peers_and_does_not_return() {
    let recording = eviction().pod(30, "peer", json!({})).ran("peer", "n", 30, 80);
    let run = recording.replay(&[]);
    assert_eq!(run.outcomes("victim"), ["preempted"]);
    assert_exact(&run);
    assert!(run.summary["trust"]["doubts"][0].as_str().unwrap().starts_with("1 of 3 tasks"));
    assert_eq!(
        stints(&recording.replay(&["--set=preemption=false"]), "victim"),
        [("n", 0.0, 50.0)]
    );
}

#[test]
fn a_pod_whose_node_went_is_replaced_once() {
    let run = (Recording::new().node(0, "a", 1, json!({})).node(12, "b", 1, json!({})))
        .pod(0, "p", json!({}))
        .ran("p", "a", 0, 14)
        .line(10, "node-gone", json!({"name": "a"}))
        .pod(15, "next", json!({"job": "p"}))
        .ran("next", "b", 15, 45)
        .replay(&[]);
    assert_eq!(stints(&run, ""), [("a", 0.0, 10.0), ("b", 15.0, 45.0)]);
    assert_eq!([&run.summary["lost"], &run.summary["observed"]["preemptions"]], [1, 0]);
}

#[test]
fn a_pod_that_never_started_holds_up_the_line_until_it_is_deleted() {
    let run = (Recording::new().node(0, "n", 2, json!({})))
        .pod(0, "service", json!({}))
        .line(0, "run", json!({"uid": "service", "node": "n"}))
        .pod(1, "big", json!({"resources": cores(2)}))
        .line(20, "end", json!({"uid": "big"}))
        .pod(2, "small", json!({}))
        .ran("small", "n", 20, 30)
        .pod(25, "late", json!({"resources": cores(2)}))
        .line(40, "alive", json!({}))
        .replay(&[]);
    assert_eq!([run.outcomes("big"), run.outcomes("late")], [["withdrawn"]; 2]);
    assert_eq!(
        (run.first_placed("small"), stints(&run, "service")),
        (20.0, vec![("n", 0.0, 40.0)])
    );
    assert_exact(&run);
}

#[test]
fn a_gang_of_several_shapes_starts_together_and_each_pod_ends_by_itself() {
    let member = |count| json!({"job": "gang", "gang": 2, "resources": cores(count)});
    let run = (Recording::new().node(0, "n", 3, json!({})))
        .pod(0, "first", json!({}))
        .ran("first", "n", 0, 10)
        .pod(1, "a", member(1))
        .pod(2, "b", member(2))
        .ran("a", "n", 10, 15)
        .ran("b", "n", 10, 40)
        .replay(&[]);
    assert_eq!(stints(&run, "gang"), [("n", 10.0, 15.0), ("n", 10.0, 40.0)]);
    assert_exact(&run);
}

#[test]
fn task_groups_hold_room_for_members_that_come_late_or_never() {
    let group = |name, members| json!({"name": name, "members": members, "pod-set": {}, "resources": cores(1)});
    let groups = json!({"groups": [group("driver", 1), group("executor", 2)], "timeout": 20000, "soft": true});
    let run = (Recording::new().node(0, "n", 3, json!({})))
        .pod(0, "driver", json!({"job": "app", "task-group": "driver", "task-groups": groups}))
        .ran("driver", "n", 0, 60)
        .pod(8, "executor", json!({"job": "app", "task-group": "executor"}))
        .ran("executor", "n", 8, 50)
        .pod(1, "rival", json!({}))
        .ran("rival", "n", 20, 25)
        .replay(&[]);
    assert_eq!(stints(&run, "app"), [("n", 0.0, 60.0), ("n", 0.0, 50.0), ("n", 0.0, 20.0)]);
    assert_exact(&run);
}

/// Two pods wait for the one core, which comes free at 10 s. `first` came first, and is of `low`.
fn rivals(recording: Recording) -> Recording {
    (recording.node(0, "n", 1, json!({})).pod(0, "holder", json!({"queue": "root.other"})))
        .ran("holder", "n", 0, 10)
        .pod(1, "first", json!({"estimate": 9000}))
        .pod(2, "second", json!({"queue": "root.idle", "estimate": 1000}))
        .ran("second", "n", 10, 20)
        .ran("first", "n", 20, 30)
}

#[test]
fn the_ledger_at_the_start_counts() {
    let debt = json!({"queue": "root.low", "balance": [-1000, 0.25, 0]});
    let wealth = json!({"queue": "root.idle", "balance": [1000, 0.25, 0]});
    let ledger = json!({"policy": "karma", "role": "serving", "is_open": true, "unsettled": 0, "queues": [debt, wealth]});
    let history =
        json!({"at": START, "resources": [], "queues": [], "jobs": [], "ledgers": [ledger]});
    // With nothing guaranteed, credits alone decide.
    let flags = ["--fairness", "karma:alpha=0"];
    assert_eq!(rivals(Recording::new()).replay(&flags).first_placed("first"), 10.0);
    let recording = rivals(Recording::new()).line(0, "history", json!({"history": history}));
    assert_eq!(recording.replay(&flags).first_placed("first"), 20.0);
}

#[test]
fn the_history_at_the_start_counts() {
    let sums = json!({"consumed": 1e9, "entitled": 0, "recent": 1e9, "period": 1e9});
    let history = json!({"at": START, "resources": ["vcore"], "queues": [{"queue": "root.low", "sums": [sums]}], "jobs": []});
    let recording = || rivals(Recording::new().policy(0, "fair-tree"));
    assert_eq!(recording().replay(&[]).first_placed("first"), 10.0);
    assert_exact(&recording().line(0, "history", json!({"history": history})).replay(&[]));
}

#[test]
fn policies_see_a_label_from_when_it_was_set() {
    let has_it = r#"(call $label (i64.load (local.get $item)) "vip" (i32.const 0))
        (i32.load8_u (i32.const 0))"#;
    let guest = Guest::named("vip").rank_by(&format!("(f64.neg (f64.convert_i32_u {has_it}))"));
    let guest = guest.assess_each(&format!("(i32.store8 (local.get $answer) (i32.eqz {has_it}))"));
    let replay = |recording: Recording, flag| {
        recording.saved().and("vip.wasm", guest.build()).simulate("week", &[flag])
    };
    let vip = || json!({"vip": "yes"});
    for (labelled, start) in [(5, 10.0), (15, 20.0)] {
        let line = (Recording::new().node(0, "n", 1, json!({})).pod(0, "holder", json!({})))
            .ran("holder", "n", 0, 10)
            .pod(1, "first", json!({}))
            .pod(2, "second", json!({}))
            .pod(labelled, "second", json!({"labels": vip()}))
            .ran("first", "n", 10, 20)
            .ran("second", "n", 20, 30);
        assert_eq!(replay(line, "--fairness=vip.wasm").first_placed("second"), start);
    }
    for (labelled, evictions) in [(1, 0), (30, 1)] {
        let held = (Recording::new().node(0, "n", 1, json!({})).pod(0, "holder", json!({})))
            .ran("holder", "n", 0, 100)
            .line(labelled, "labels", json!({"uid": "holder", "labels": vip()}))
            .pod(10, "asker", json!({"queue": "root.high"}))
            .ran("asker", "n", 100, 110);
        assert_eq!(replay(held, "--victims=vip.wasm").summary["preemptions"], evictions);
    }
}

#[test]
fn a_swap_is_replayed_unless_the_slot_is_chosen() {
    let recording = rivals(Recording::new()).policy(5, "shortest");
    assert_exact(&recording.replay(&[]));
    assert_eq!(recording.replay(&["--fairness=fifo"]).first_placed("first"), 10.0);
}

#[test]
fn later_queues_and_settings_are_replayed_but_yield_to_flags() {
    let (stricter, pair) = (json!({"max": cores(1)}), |it: Recording| {
        it.pod(10, "a", json!({})).pod(10, "b", json!({}))
    });
    let capped = pair(Recording::new().node(0, "n", 2, json!({})))
        .line(5, "queue", json!({"path": "root.low", "queue": stricter}))
        .ran("a", "n", 10, 20)
        .ran("b", "n", 20, 30);
    assert_exact(&capped.replay(&[]));

    let spared = replaced_until(70).line(5, "settings", json!({"settings": {"preemption": false}}));
    assert_eq!(spared.replay(&[]).summary["preemptions"], 0);
    assert_eq!(spared.replay(&["--set=preemption=true"]).summary["preemptions"], 1);
}

#[test]
fn it_always_says_how_far_it_can_be_trusted() {
    let faithful = replaced_until(70).saved();
    // The cluster served the second first, which the recorded `fifo` does not.
    let unfaithful =
        rivals(Recording::new()).pod(40, "slow", json!({})).ran("slow", "n", 90, 99).saved();
    let quiet = Recording::new()
        .node(0, "n", 1, json!({}))
        .pod(0, "p", json!({}))
        .ran("p", "n", 0, 9)
        .saved();
    for (folder, verdict, words) in [
        (faithful, "close", "repeats these figures exactly"),
        (unfaithful, "poor", "says little about the real cluster"),
        (quiet, "untested", "too little to test"),
    ] {
        for command in [
            &["simulate", "week"][..],
            &["simulate", "week", "--fairness=drf", "--until=1s"],
            &["compare", "week", "--backfill=easy", "--backfill=greedy"],
        ] {
            let text = folder.run(&[command, &["--report=page.html"]].concat()).text();
            assert!(text.contains(words) && text.contains("p95 wait"), "{text}");
            assert!(folder.read("page.html").contains(words));
            assert_eq!(
                folder.run(&[command, &["--json"]].concat()).json()["trust"]["verdict"],
                verdict
            );
        }
    }
}

#[test]
fn what_ran_at_the_start_stays_on_its_node_and_in_every_resample() {
    let mut recording =
        (Recording::new().node(0, "big", 2, json!({})).node(0, "small", 1, json!({})))
            .pod(-50, "service", json!({"resources": cores(2)}))
            .line(-50, "run", json!({"uid": "service", "node": "big"}));
    // Each pair has the one free core, so its second waits 1 s.
    for (number, name) in (0..240).map(|it| (it, format!("p{it}"))) {
        let (came, from) = (1 + number / 2 * 10, 1 + number / 2 * 10 + number % 2);
        recording = recording.pod(came, &name, json!({})).ran(&name, "small", from, from + 1);
    }
    assert_exact(&recording.replay(&[]));
    let workload = read::workload(&recording.saved().path("week"), &Default::default()).unwrap();
    for number in 0..20 {
        let jobs = Blocks::of(&workload).unwrap().resample(&workload, 1, number).jobs;
        let services = jobs.iter().filter(|job| &*job.name == "service");
        assert_eq!(Vec::from_iter(services.map(|job| job.submitted)), [0]);
    }
}

#[test]
fn a_policy_is_taken_from_the_recording_only_if_it_has_its_hash() {
    let policy = |sha256: Value| json!({"policy": {"slot": "fairness", "name": "/etc/mine.wasm", "built-in": false, "sha256": sha256}});
    let component = json!({"component": {"sha256": "00", "base64": "AGFzbQ=="}});
    let recording = || rivals(Recording::new());
    for (recording, cause) in [
        (
            recording().line(0, "component", component).line(0, "policy", policy(json!("00"))),
            "not 00",
        ),
        (recording().line(0, "policy", policy(json!("00"))), "no `component` has"),
        (recording().line(0, "policy", policy(Value::Null)), "needs a `sha256`"),
    ] {
        recording.saved().run(&["simulate", "week"]).fails(2, &[cause]);
    }
}
