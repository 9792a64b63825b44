use crate::support::{ONE_NODE, assert_refused, job, load};

#[test]
fn bad_nodes_are_refused() {
    let first = "- {name: a-1, resources: {memory: 1Ei}}";
    for (keys, cause) in [
        ("name: a, count: 2", "duplicate node `a-1`; the first is on line 4"),
        ("name: b, count: 0", "from 1 to 1000000"),
        ("name: b, count: 1000000", "limit of 1000000 nodes"),
        ("name: b, speed: 0", "a number from"),
        ("name: b, speed: .nan", "a number from"),
        ("name: b, threads-per-core: 0", "a whole number from 1"),
        ("name: b, bandwidth: 0", "above zero"),
        ("name: b, cached: [bsae]", "did you mean `base`?"),
        ("name: b, cached: [base], cache: 1Gi", "2Gi do not fit"),
        ("name: b, lables: {}", "did you mean `labels`?"),
        ("name: ''", "a name has"),
    ] {
        let node = format!("- {{resources: {{cpu: 1}}, {keys}}} # here");
        assert_refused(&format!("layers: {{base: 2Gi}}\njobs: []\nnodes:\n{first}\n{node}"), cause);
    }
    let too_much = "- {name: b, count: 2, resources: {memory: 1Ei}} # here";
    assert_refused(&format!("jobs: []\nnodes:\n{first}\n{too_much}"), "the cluster's memory");
    assert_refused("jobs: []\nnodes: [{name: a, resources: {cpu: 2G}}] # here", "cluster's vcore");
    assert_refused("jobs: []\nnodes: [] # here", "at least one node");
}

#[test]
fn bad_jobs_are_refused() {
    for (keys, cause) in [
        ("name: a", "duplicate job `a`; the first is on line 3"),
        ("name: b, tasks: 0", "a whole number from 1"),
        ("name: b, tasks: 1.5", "a whole number from 1"),
        ("name: b, count: 99999999999", "from 1 to 10000000"),
        ("name: b, count: 10000000, tasks: 10000000", "limit of 10000000 tasks"),
        ("name: b, count: 10000000", "limit of 10000000 tasks"),
        ("name: b, count: 1000000, every: 1d", "1,000 years"),
        ("name: b, submit: -1", "negative"),
        ("name: b, submit: 1e20", "1,000 years"),
        ("name: b, estimate: 0", "longer than zero"),
        ("name: b, tasks: 2, gang: 3", "from 1 to the 2 `tasks`"),
        ("name: b, threads: 0", "a whole number from 1"),
        ("name: b, selector: {zone: []}", "matches no node"),
        ("name: b, image: [base]", "not in `layers`"),
        ("name: b, priorty: 1", "did you mean `priority`?"),
        ("user: b", "`name` is missing"),
    ] {
        assert_refused(
            &format!("{ONE_NODE}jobs:\n{}\n{} # here", job("name: a"), job(keys)),
            cause,
        );
    }
}

#[test]
fn bad_amounts_and_durations_are_refused() {
    for (keys, cause) in [
        ("resources: {cpu: 1}", "`duration` is missing"),
        ("resources: {cpu: 1}, duration: 0", "longer than zero"),
        ("resources: {cpu: 1}, duration: .inf", "not a duration"),
        ("resources: {cpu: 1}, duration: 36500d, tasks: 1000000", "a million years"),
        ("resources: {cpu: 0}, duration: 1", "above zero"),
        ("resources: {cpu: -1}, duration: 1", "negative"),
        ("resources: {cpu: .nan}, duration: 1", "not a quantity"),
        ("resources: {cpu: 1, vcore: 1}, duration: 1", "one resource"),
        ("resources: {memory: 1Ei}, duration: 1, tasks: 3", "for all its tasks"),
    ] {
        assert_refused(&format!("{ONE_NODE}jobs:\n- {{name: j, {keys}}} # here"), cause);
    }
}

#[test]
fn bad_top_level_keys_are_refused() {
    for (line, cause) in [
        ("event: []", "did you mean `events`?"),
        ("events: [{at: 1, fail: m}]", "unknown node `m`; did you mean `n`?"),
        ("events: [{at: 1}]", "an event needs one of"),
        ("events: [{fail: n}]", "`at` is missing"),
        ("start: 01/02/2024", "not a date"),
        ("start: 1969-12-31", "after 1970"),
        ("nodesort: random", "expected one of: auto, fair, binpacking"),
        ("queues: [{name: a, resources: {guaranteed: {cpu: 2}, max: {vcore: 1}}}]", "own max"),
    ] {
        assert_refused(&format!("{ONE_NODE}jobs: []\n{line} # here"), cause);
    }
}

#[test]
fn other_files_are_not_workloads() {
    assert!(load("").unwrap_err().cause.contains("empty"));
    assert!(load(ONE_NODE).unwrap_err().cause.contains("`jobs` is missing"));
    assert!(load("Dear all,\nhere it is.\n").unwrap_err().cause.contains("not a workload"));
    assert!(load(b"\0asm\x01\0\0\0\xff\xfe").is_err());
}

#[test]
fn changes_of_policy_are_limited() {
    let event = "\n- {at: 1, fairness: drf}";
    let text = format!("{ONE_NODE}jobs: []\nevents:{}", event.repeat(1000));
    assert!(crate::support::load(&text).is_ok());
    assert_refused(&format!("{text}{event} # here"), "limit of 1000 changes of policy");
}
