//! Files that change under a running server.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;

use apportion_tests::guests::Guest;
use apportion_tests::server::{BUSY, Folder, Server, built_in, wait_for};
use serde_json::{Value, json};

const FILES: [&str; 3] = ["mine.wasm", "policies.yaml", "queues.yaml"];
const MINE: &str = "fairness: {use: mine.wasm}";

pub fn queues_yaml(children: &str) -> String {
    format!("partitions: [{{name: default, queues: [{{name: root, queues: [{children}]}}]}}]")
}

pub fn queue(queues: &Value, name: &str) -> Value {
    let mut all = queues["items"].as_array().unwrap().iter();
    all.find(|queue| queue["name"] == name).cloned().unwrap_or_default()
}

fn events(server: &Server, kind: &str) -> Vec<Value> {
    let all = server.json("/v1/events")["items"].as_array().unwrap().clone();
    all.into_iter().filter(|event| event["kind"] == kind).collect()
}

/// The three files, each marked with a digit. All editions have the same lengths.
fn edition(number: u8) -> [(&'static str, Vec<u8>); 3] {
    let wasm = Guest::named(&format!("v{number}")).build();
    let policies = format!("fairness: {{use: mine.wasm, settings: {{edition: '{number}'}}}}");
    let queues = queues_yaml(&format!("{{name: a}}, {{name: b}}, {{name: v{number}}}"));
    [(FILES[0], wasm), (FILES[1], policies.into()), (FILES[2], queues.into())]
}

fn write_edition(folder: &Folder, place: &str, number: u8) {
    for (name, content) in edition(number) {
        folder.put(&format!("{place}/{name}"), content);
    }
}

#[track_caller]
fn until_in_force(server: &Server, number: u8) {
    server.until("/v1/policies", |policies| {
        let slot = &policies["fairness"];
        slot["name"] == format!("v{number}")
            && slot["settings"]["edition"] == number.to_string().as_str()
            && slot["error"].is_null()
    });
    server.until("/v1/queues", |queues| !queue(queues, &format!("root.v{number}")).is_null());
}

/// Takes a step that leaves `mine.wasm` unusable, and returns once a running server has read that.
type Midway<'a> = &'a dyn Fn(&dyn Fn());

fn follows(deliver: impl Fn(&Folder, u8)) {
    follows_in_steps(|folder, number, _| deliver(folder, number));
}

/// `deliver` brings an edition to `policies/`. No default may come into force between two.
fn follows_in_steps(deliver: impl Fn(&Folder, u8, Midway)) {
    let folder = Folder::new(BUSY);
    deliver(&folder, 0, &|step| step());
    let server = folder.serve(&["--speed", "20"]);
    let refusals =
        || events(&server, "refused").iter().filter(|it| it["subject"] == "fairness").count();
    for number in 1..=2 {
        until_in_force(&server, number - 1);
        deliver(&folder, number, &|step| {
            let before = refusals();
            step();
            wait_for("the step to be read", refusals, |now| *now > before);
        });
    }
    until_in_force(&server, 2);
    let log = server.stop();
    assert!(!log.contains("`drf` now answers") && !log.contains("is gone"), "{log}");
}

#[test]
fn files_renamed_over() {
    follows(|folder, number| write_edition(folder, "policies", number));
}

#[test]
fn files_overwritten_with_the_same_length_and_time() {
    follows(|folder, number| {
        for (name, content) in edition(number) {
            let mut file = File::create(folder.path("policies").join(name)).unwrap();
            file.write_all(&content).unwrap();
            file.set_modified(std::time::UNIX_EPOCH).unwrap();
        }
    });
}

#[test]
fn files_appended_to_piece_by_piece() {
    follows_in_steps(|folder, number, midway| {
        let append = |piece| {
            for (name, content) in edition(number) {
                let mut options = File::options();
                options.create(true).write(true).truncate(piece == 0).append(piece > 0);
                let mut file = options.open(folder.path("policies").join(name)).unwrap();
                let mut pieces = content.chunks(content.len().div_ceil(3));
                file.write_all(pieces.nth(piece).unwrap()).unwrap();
            }
        };
        midway(&|| append(0));
        midway(&|| append(1));
        append(2);
    });
}

#[test]
fn files_deleted_and_made_again() {
    follows_in_steps(|folder, number, midway| {
        let policies = folder.path("policies");
        midway(&|| FILES.iter().for_each(|name| _ = fs::remove_file(policies.join(name))));
        write_edition(folder, "policies", number);
    });
}

#[test]
fn files_behind_a_config_maps_symlink() {
    follows(|folder, number| {
        let (policies, version) = (folder.path("policies"), format!("..{number}"));
        write_edition(folder, &format!("policies/{version}"), number);
        symlink(&version, policies.join("..data_tmp")).unwrap();
        fs::rename(policies.join("..data_tmp"), policies.join("..data")).unwrap();
        match number.checked_sub(1) {
            Some(old) => fs::remove_dir_all(policies.join(format!("..{old}"))).unwrap(),
            None => FILES
                .iter()
                .for_each(|name| symlink(format!("..data/{name}"), policies.join(name)).unwrap()),
        }
    });
}

#[test]
fn the_directory_moved_away_and_replaced() {
    follows_in_steps(|folder, number, midway| {
        write_edition(folder, "next", number);
        let aside = folder.path(format!("before-{number}"));
        midway(&|| fs::rename(folder.path("policies"), &aside).unwrap());
        fs::rename(folder.path("next"), folder.path("policies")).unwrap();
    });
}

#[test]
fn the_directory_as_a_symlink_that_is_turned() {
    follows(|folder, number| {
        _ = fs::remove_dir(folder.path("policies"));
        write_edition(folder, &format!("release-{number}"), number);
        symlink(format!("release-{number}"), folder.path("link")).unwrap();
        fs::rename(folder.path("link"), folder.path("policies")).unwrap();
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_valid_first_half_of_a_slow_copy_never_comes_into_force() {
    let folder = Folder::new(BUSY).and("policies/policies.yaml", "fairness: fifo");
    let server = folder.serve(&[]);
    let mut file = File::create(folder.path("policies/policies.yaml")).unwrap();
    file.write_all(b"vcores: rated\n").unwrap();
    // Other files are not held up, and reading them must not bring this one along.
    folder.put("policies/queues.yaml", queues_yaml("{name: a}, {name: b}, {name: c}"));
    server.until("/v1/queues", |queues| !queue(queues, "root.c").is_null());
    file.write_all(b"fairness: deficit\n").unwrap();
    drop(file);
    server.until_answering("fairness", "deficit");
    server.until_answering("vcores", "rated");
    let loads = events(&server, "loaded");
    assert_eq!(loads.iter().filter(|it| it["subject"] == "policies.yaml").count(), 1, "{loads:#?}");
}

#[test]
fn files_that_are_gone_stay_in_force_until_the_defaults_are_written() {
    let folder = Folder::new(&format!("{BUSY}fairness: fifo"));
    write_edition(&folder, "policies", 1);
    let server = folder.serve(&["--state", "state"]);
    until_in_force(&server, 1);
    let last_good = folder.read("state/last-good.json");
    let yaml_files = &FILES[1..];
    yaml_files.iter().for_each(|it| fs::remove_file(folder.path("policies").join(it)).unwrap());
    let keeps_them = |server: &Server| {
        wait_for("both errors", || server.metric("apportion_file_error{"), |it| *it == 2.0);
        until_in_force(server, 1);
        assert_eq!(events(server, "refused").len(), 2);
        assert_eq!(folder.read("state/last-good.json"), last_good);
    };
    keeps_them(&server);
    server.stop();
    let server = folder.serve(&["--state", "state"]);
    keeps_them(&server);

    for name in yaml_files {
        let error = server.json("/v1/status")["files"][name]["error"].take();
        let advice = error.as_str().unwrap().split('`').nth(1).unwrap();
        folder.put(&format!("policies/{name}"), advice);
    }
    assert_eq!(server.until_answering("fairness", "fifo")["error"], Value::Null);
    server.until("/v1/queues", |queues| queue(queues, "root.v1").is_null());
    assert_eq!(server.metric("apportion_file_error{"), 0.0);
}

#[test]
fn a_queue_file_that_is_empty_or_misnamed_stops_the_start() {
    for (name, content, mention) in
        [("queues.yaml", "", "no queues found"), ("queues.yml", "{}", "name it queues.yaml")]
    {
        let folder = Folder::new(BUSY).and(&format!("policies/{name}"), content);
        folder.launch(&[]).end().fails(2, &[mention]);
    }
}

#[test]
fn one_slip_in_the_policies_is_reported_once_and_as_check_reports_it() {
    let folder = Folder::new(BUSY).and("policies/policies.yaml", "fairness: fifo");
    let server = folder.serve(&[]);
    let gauges = ["apportion_file_error{", "apportion_policy_error{", "apportion_trial_error{"];
    let alerts = || gauges.iter().map(|gauge| server.metric(gauge)).sum::<f64>();
    for (number, slip) in [
        "vcores: physical\nfairness: {use: defict}",
        "fairness: {use: fifo",
        "fairness: fifo\nshadow: {victims: absent.wasm}",
        "fairness: {use: drf, settings: {typo: 1}}",
    ]
    .into_iter()
    .enumerate()
    {
        folder.put("policies/policies.yaml", slip);
        let refused = wait_for(slip, || events(&server, "refused"), |all| all.len() > number);
        let checked = folder.run(&["check", "policies"]).stderr;
        let complaint = checked.lines().next().unwrap().strip_prefix("error: ").unwrap();
        assert!(complaint.starts_with("policies/policies.yaml:"), "{complaint}");
        assert!(refused[0]["message"].as_str().unwrap().starts_with(complaint), "{refused:#?}");
        wait_for("one alert", alerts, |alerts| *alerts == 1.0);
        assert_eq!(events(&server, "refused").len(), number + 1);
        let in_force = || server.log().matches("policies.yaml is in force").count();
        assert_eq!(in_force(), number);
        folder.put("policies/policies.yaml", format!("fairness: fifo # mended {number}"));
        wait_for("the mended file", in_force, |times| *times == number + 1);
        wait_for("no alert", alerts, |alerts| *alerts == 0.0);
    }
}

#[test]
fn a_canary_does_not_decide_until_its_queue_exists() {
    let canary = "canary: {fairness: {use: fifo, queues: [root.c]}}";
    let folder = Folder::new(BUSY).and("policies/policies.yaml", canary);
    let server = folder.serve(&[]);
    let report = server.json("/v1/policies")["fairness"]["canary"].take();
    assert_eq!(report["state"], "fallback");
    let error = report["error"].as_str().unwrap();
    assert!(error.contains("policies.yaml:1: fairness canary: there is no queue `root.c`"));
    assert_eq!(server.metric("apportion_trial_error{"), 1.0);

    folder.put("policies/queues.yaml", queues_yaml("{name: a}, {name: b}, {name: c}"));
    server.until("/v1/policies", |it| it["fairness"]["canary"]["state"] == "active");
    assert_eq!(server.metric("apportion_trial_error{"), 0.0);
}

#[test]
fn a_bad_yaml_file_changes_nothing_and_is_reported() {
    let folder = Folder::new(BUSY);
    write_edition(&folder, "policies", 1);
    let server = folder.serve(&["--speed", "20"]);
    let cases: [(&str, Vec<u8>, &str); 7] = [
        ("queues.yaml", Vec::new(), "is empty"),
        ("policies.yaml", "fairness: {use: fifo".into(), "policies.yaml:"),
        ("policies.yaml", "fairness: fifo\nbakfill: none".into(), "policies.yaml:2"),
        ("policies.yaml", "fairness: fifo\nhalf-life: 0s".into(), "half-life"),
        ("queues.yaml", queues_yaml("{name: a}, {name: a}").into(), "queues.yaml:1"),
        ("queues.yaml", queues_yaml("{name: a, resources: {max: {cpu: lots}}}").into(), "lots"),
        ("queues.yaml", Guest::named("misplaced").build(), "queues.yaml"),
    ];
    for (name, content, mention) in cases {
        let good = folder.read(&format!("policies/{name}"));
        let error_of = |status: &Value| status["files"][name]["error"].clone();
        folder.put(&format!("policies/{name}"), content);
        let error = error_of(&server.until("/v1/status", |status| error_of(status).is_string()));
        assert!(error.as_str().unwrap().contains(mention), "{error}");
        server.until_logged(error.as_str().unwrap());
        folder.put(&format!("policies/{name}"), good);
        server.until("/v1/status", |status| error_of(status).is_null());
    }
    until_in_force(&server, 1);
    assert_eq!(events(&server, "refused").len(), 7);
    assert_eq!((events(&server, "swapped").len(), events(&server, "loaded").len()), (4, 4));
}

#[test]
fn a_bad_component_changes_nothing_and_is_reported() {
    let good = Guest::named("good").build();
    let folder =
        Folder::new(BUSY).and("policies/policies.yaml", MINE).and("policies/mine.wasm", &good);
    let server = folder.serve(&[]);
    let before = server.until_answering("fairness", "good");
    for bad in [
        Vec::new(),
        good[..good.len() / 2].to_vec(),
        b"not a component".to_vec(),
        Guest::named("traps").rank("unreachable").build(),
        built_in("rated"),
    ] {
        folder.put("policies/mine.wasm", bad);
        let mut slot = server.until_error("fairness", "mine.wasm");
        slot["error"] = Value::Null;
        assert_eq!(slot, before);
        folder.put("policies/mine.wasm", &good);
        server.until("/v1/policies", |policies| policies["fairness"] == before);
    }
}

#[test]
fn a_component_must_match_its_sha256() {
    let [old, new] = ["old", "new"].map(|name| Guest::named(name).build());
    let folder =
        Folder::new(BUSY).and("policies/policies.yaml", MINE).and("policies/mine.wasm", &new);
    let server = folder.serve(&[]);
    let pin = |slot: &Value| format!("fairness: {{use: mine.wasm, sha256: {}}}", slot["sha256"]);
    let new_pin = pin(&server.until_answering("fairness", "new"));
    folder.put("policies/mine.wasm", &old);
    let old_pin = pin(&server.until_answering("fairness", "old"));

    folder.put("policies/policies.yaml", &new_pin);
    assert_eq!(server.until_error("fairness", "sha256")["name"], "old");
    folder.put("policies/mine.wasm", &new);
    assert_eq!(server.until_answering("fairness", "new")["error"], Value::Null);
    folder.put("policies/mine.wasm", &old);
    assert_eq!(server.until_error("fairness", "sha256")["name"], "new");
    folder.put("policies/policies.yaml", &old_pin);
    assert_eq!(server.until_answering("fairness", "old")["error"], Value::Null);
}

#[test]
fn a_canary_that_does_not_load_leaves_the_old_one_in_its_own_queues() {
    let canary =
        |policy, queue| format!("canary: {{fairness: {{use: {policy}, queues: [{queue}]}}}}");
    let shown = |server: &Server| {
        let canary = server.json("/v1/policies")["fairness"]["canary"].take();
        json!([canary["policy"]["name"], canary["queues"][0], canary["error"].is_string()])
    };
    let folder = Folder::new(BUSY).and("policies/policies.yaml", canary("fifo", "a"));
    let server = folder.serve(&["--state", "state"]);
    folder.put("policies/policies.yaml", canary("absent.wasm", "b"));
    let refused = wait_for("the refusal", || shown(&server), |it| it[2] == true);
    assert_eq!(refused, json!(["fifo", "root.a", true]));
    drop(server);

    let server = folder.serve(&["--state", "state"]);
    assert_eq!(shown(&server), refused);
    for (policy, queue) in [("fifo", "root.b"), ("deficit", "root.a")] {
        folder.put("policies/policies.yaml", canary(policy, queue));
        wait_for("the canary", || shown(&server), |it| *it == json!([policy, queue, false]));
    }
}

#[test]
fn a_removed_queue_drains_and_turns_new_jobs_away() {
    let folder = Folder::new(
        "
nodes: [{name: node, resources: {cpu: 8}}]
queues: [{name: a}, {name: b}, {name: c}]
jobs:
  - {name: long, queue: a, tasks: 16, resources: {cpu: 1}, duration: 10m}
  - {name: late, queue: a, count: 9000, every: 20s, resources: {cpu: 1}, duration: 1s}
  - {name: split, queue: b, count: 9000, every: 20s, resources: {cpu: 1}, duration: 1s}
  - {name: steady, queue: c, count: 9000, every: 20s, resources: {cpu: 1}, duration: 20s}
",
    );
    let server = folder.serve(&["--speed", "400"]);
    folder.put("policies/queues.yaml", queues_yaml("{name: b, queues: [{name: x}]}, {name: c}"));
    server.until("/v1/queues", |queues| {
        let a = queue(queues, "root.a");
        a["draining"] == true && a["allocated"]["vcore"].as_f64() > Some(0.0)
    });
    server.until("/v1/queues", |queues| queue(queues, "root.a").is_null());
    let removals = server.json("/v1/evictions?limit=500").to_string();
    for reason in ["`root.a` was removed", "`root.b` is a parent"] {
        assert!(removals.contains(reason), "{removals}");
    }
    assert!(!removals.contains("long") && !removals.contains("steady"), "{removals}");
    server.until_logged("their queue is no leaf: root.a, root.b");

    folder.put("policies/queues.yaml", queues_yaml("{name: a}, {name: b}, {name: c}"));
    // It comes back with its history, which shows that all 16 tasks ran to their end.
    server.until("/v1/queues", |queues| {
        let a = queue(queues, "root.a");
        a["draining"] == false && a["period"]["vcore"].as_f64() >= Some(16.0 * 600.0)
    });
}
