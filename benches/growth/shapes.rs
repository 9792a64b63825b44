//! Each shape makes a scenario from a size, with which its jobs grow, and mostly its nodes too.

use serde_json::{Value, json};

pub struct Shape {
    pub name: &'static str,
    pub size: u32,
    pub scenario: fn(u32) -> Value,
}

const fn shape(name: &'static str, size: u32, scenario: fn(u32) -> Value) -> Shape {
    Shape { name, size, scenario }
}

pub const SHAPES: [Shape; 17] = [
    shape("a limit for each of 10 users", 2000, |n| user_limits(n, 10)),
    shape("a limit for each of many users", 2000, |n| user_limits(n, n / 20)),
    shape("maxapplications", 2000, max_applications),
    shape("easy on nodes", 50, easy),
    shape("large gangs that reserve", 400, large_gangs),
    shape("gangs that evict gangs", 500, gangs_that_evict),
    shape("a gang with no plan", 100, planless_gang),
    shape("every node fails", 500, failures),
    shape("many selectors", 500, selectors),
    shape("fractions of GPUs", 200, fractions),
    shape("required anti-affinity", 200, |n| anti_affinity(n, true)),
    shape("preferred anti-affinity", 200, |n| anti_affinity(n, false)),
    shape("quotas of flavors", 40, flavors),
    shape("gangs that wait for a rack", 100, racks_in_demand),
    shape("gangs that evict in a rack", 200, racks_by_eviction),
    shape("one eviction at a time", 100, trickle),
    shape("preemption by rank", 50, by_rank),
];

fn nodes(count: u32) -> Value {
    json!([{"name": "node", "count": count, "resources": {"cpu": 16, "memory": "256Gi"}}])
}

/// Of 20 nodes each, and four models of GPU.
fn racks(nodes: u32) -> Value {
    let rack = |rack: u32| {
        let labels = json!({"rack": format!("r{rack}"), "model": format!("m{}", rack % 4)});
        let resources = json!({"cpu": 16, "gpu": 8});
        json!({"name": format!("r{rack}"), "count": 20, "resources": resources, "labels": labels})
    };
    (0..nodes / 20).map(rack).collect()
}

/// They run for between ten minutes and two hours, unless `terms` says otherwise.
fn jobs(name: &str, count: u32, resources: Value, mut terms: Value) -> Value {
    (terms["name"], terms["count"], terms["resources"]) = (name.into(), count.into(), resources);
    if terms["duration"].is_null() {
        terms["duration"] = json!({"uniform": ["10m", "2h"]});
    }
    terms
}

fn cores(count: u32) -> Value {
    json!({"cpu": count})
}

fn gpus(count: f64) -> Value {
    json!({"cpu": 1, "gpu": count})
}

fn hourly(count: u32) -> String {
    format!("{count}/h")
}

fn batch_and_prod(guaranteed: Value) -> Value {
    json!([{"name": "batch"}, {"name": "prod", "resources": {"guaranteed": guaranteed}}])
}

fn user_limits(n: u32, users: u32) -> Value {
    let limit = json!({"limit": "each", "users": ["*"], "maxresources": {"vcore": 10}});
    let users: Value = (0..users).map(|user| format!("user-{user}")).collect();
    json!({
        "nodes": nodes(100),
        "queues": [{"name": "team", "limits": [limit]}],
        "jobs": [jobs("job", n, cores(1), json!({"queue": "team", "user": {"choice": users}}))],
    })
}

fn max_applications(n: u32) -> Value {
    json!({
        "nodes": nodes(100),
        "queues": [{"name": "team", "maxapplications": 100}],
        "jobs": [jobs("job", n, cores(1), json!({"queue": "team"}))],
    })
}

fn easy(n: u32) -> Value {
    let small = json!({"rate": hourly(4 * n), "size": {"choice": [1, 2, 4, 8]}, "estimate": "2x"});
    let wide =
        json!({"duration": "20m", "every": "30m", "tasks": n / 2, "gang": true, "estimate": "1h"});
    let jobs = [jobs("small", 20 * n, cores(1), small), jobs("wide", 10, cores(16), wide)];
    json!({"backfill": "easy", "nodes": nodes(n), "jobs": jobs})
}

fn large_gangs(n: u32) -> Value {
    let gang =
        json!({"duration": "30m", "every": "10m", "tasks": n, "gang": true, "estimate": "1h"});
    let small = json!({"rate": hourly(2 * n), "estimate": "2x"});
    let jobs = [jobs("gang", 20, cores(4), gang), jobs("small", 10 * n, cores(2), small)];
    json!({"nodes": nodes(n / 2), "jobs": jobs})
}

fn gangs_that_evict(n: u32) -> Value {
    let batch =
        json!({"queue": "batch", "duration": "4h", "tasks": 8, "gang": true, "grace": "30s"});
    let prod =
        json!({"queue": "prod", "duration": "1h", "tasks": 64, "gang": true, "submit": "10m"});
    let jobs = [jobs("batch", n / 2, cores(4), batch), jobs("prod", n / 32, cores(4), prod)];
    json!({"nodes": nodes(n), "queues": batch_and_prod(cores(8 * n)), "jobs": jobs})
}

/// Tasks that may not be evicted hold one node more than the gang can do without.
fn planless_gang(n: u32) -> Value {
    let queues = json!([
        {"name": "batch", "resources": {"guaranteed": cores(4 * n)}},
        {"name": "safe", "properties": {"preemption.policy": "disabled"}},
        {"name": "prod", "resources": {"guaranteed": cores(12 * n)}},
    ]);
    let gang =
        json!({"queue": "prod", "duration": "1h", "tasks": n / 2, "gang": true, "submit": "10m"});
    let jobs = [
        jobs("safe", n / 2 + 1, cores(9), json!({"queue": "safe", "duration": "3h"})),
        jobs("batch", 10 * n, cores(2), json!({"queue": "batch"})),
        jobs("gang", 1, cores(16), gang),
    ];
    json!({"nodes": nodes(n), "queues": queues, "jobs": jobs})
}

/// Each for five minutes, at some time in one hour.
fn failures(n: u32) -> Value {
    let outage = |node: u32| {
        let (name, at) = (format!("node-{node}"), 600 + node * 7919 % 3600);
        [json!({"at": at, "fail": name}), json!({"at": at + 300, "recover": name})]
    };
    let gang = json!({"duration": "1h", "tasks": 8, "gang": true});
    let jobs = [jobs("gang", n / 4, cores(4), gang), jobs("small", 4 * n, cores(4), json!({}))];
    json!({"nodes": nodes(n), "events": Value::from_iter((0..n).flat_map(outage)), "jobs": jobs})
}

/// Jobs take turns to want one rack and one node.
fn selectors(n: u32) -> Value {
    let labels = |node: u32| [("rack", format!("r{}", node / 20)), ("host", format!("h{node}"))];
    let node = |node: u32| json!({"name": format!("n{node}"), "resources": cores(16), "labels": Value::from_iter(labels(node))});
    let series = |node: u32| {
        let selector = Value::from_iter([labels(node)[node as usize % 2].clone()]);
        jobs(&format!("j{node}"), 10, cores(8), json!({"selector": selector}))
    };
    json!({"nodes": Value::from_iter((0..n).map(node)), "jobs": Value::from_iter((0..n).map(series))})
}

fn fractions(n: u32) -> Value {
    let series = |(name, share)| jobs(name, 13 * n, gpus(share), json!({}));
    let jobs = [("third", 0.3), ("whole", 1.0), ("half", 0.5)].map(series);
    json!({"nodes": racks(n), "jobs": jobs})
}

/// Five times as many jobs as nodes, which all keep apart.
fn anti_affinity(n: u32, is_required: bool) -> Value {
    let labels = json!({"app": "loner"});
    let term =
        json!({"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"});
    let rule = match is_required {
        true => json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]}),
        false => {
            json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]})
        }
    };
    let terms = json!({"labels": labels, "affinity": {"podAntiAffinity": rule}});
    json!({"nodes": nodes(n), "jobs": [jobs("loner", 5 * n, cores(1), terms)]})
}

fn flavors(n: u32) -> Value {
    let queue =
        |name| json!({"name": name, "resources": {"max": {"gpu@m0": n / 2, "gpu@m1": n / 2}}});
    let jobs = ["a", "b"].map(|name| jobs(name, 10 * n, gpus(2.0), json!({"queue": name})));
    let queues = ["a", "b"].map(queue);
    json!({"flavors": {"gpu": "model"}, "nodes": racks(2 * n), "queues": queues, "jobs": jobs})
}

fn racks_in_demand(n: u32) -> Value {
    let gang =
        json!({"tasks": 8, "gang": true, "topology": {"required": "rack"}, "rate": hourly(n / 2)});
    let small = json!({"rate": hourly(2 * n)});
    let jobs = [jobs("gang", 2 * n, gpus(4.0), gang), jobs("small", 10 * n, gpus(1.0), small)];
    json!({"nodes": racks(n), "jobs": jobs})
}

fn racks_by_eviction(n: u32) -> Value {
    let prod = json!({
        "queue": "prod", "duration": "1h", "submit": "10m", "every": "10s",
        "tasks": 8, "gang": true, "topology": {"required": "rack"},
    });
    let batch = json!({"queue": "batch", "duration": "4h"});
    let jobs = [jobs("batch", 4 * n, gpus(2.0), batch), jobs("prod", n / 8, gpus(4.0), prod)];
    json!({"nodes": racks(n), "queues": batch_and_prod(json!({"gpu": 4 * n})), "jobs": jobs})
}

fn trickle(n: u32) -> Value {
    let prod = json!({"queue": "prod", "duration": "1h", "submit": "10m", "rate": hourly(2 * n)});
    let batch = json!({"queue": "batch", "duration": "4h"});
    let jobs = [jobs("batch", 4 * n, cores(4), batch), jobs("prod", 2 * n, cores(4), prod)];
    json!({"nodes": nodes(n), "queues": batch_and_prod(cores(8 * n)), "jobs": jobs})
}

fn by_rank(n: u32) -> Value {
    let late = json!({"queue": "late", "submit": "20m", "rate": hourly(8 * n)});
    let jobs = [
        jobs("early", 8 * n, cores(4), json!({"queue": "early"})),
        jobs("late", 8 * n, cores(4), late),
    ];
    json!({"by-rank": "10m", "nodes": nodes(n), "queues": [{"name": "early"}, {"name": "late"}], "jobs": jobs})
}
