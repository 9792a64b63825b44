//! What pods that wait, and changes to nodes and namespaces, cost on a large Kubernetes cluster.

mod support;

use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use apportion_tests::control_plane::ControlPlane;
use apportion_tests::objects::{Object, pod};
use serde_json::json;

use support::pods::{self, HOST, ZONE, ZONES, affinity, node_name, spread_over_zones};
use support::process::usage;
use support::report::{Targets, number, print_table};

const NODES: usize = 2000;
const RUNNING: usize = 20_000;
/// Each has this many pods, which keep off each other's nodes.
const SERVICE: usize = 20;
const WAITERS: usize = 5000;
const CHANGES: usize = 20;
const WATCH: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(100);

/// Makes a pod one that has to wait.
type Hindrance = fn(Object) -> Object;

struct Bench {
    cluster: ControlPlane,
    scheduler: u32,
}

fn main() -> Result<ExitCode> {
    if !pods::is_runnable() {
        return Ok(ExitCode::SUCCESS);
    }
    println!("{NODES} nodes and {RUNNING} running pods. Each row adds {WAITERS} that wait.");
    let cluster = loaded_cluster();
    let server = cluster.schedule(&[]);
    let bench = Bench { cluster, scheduler: server.id() };
    let mut targets = Targets::default();
    sleep(WATCH);
    bench.changes(&mut targets)?;
    let kinds: [(&str, Hindrance); 3] = [
        ("plain", |pod| pod.resource("cpu", 1000)),
        ("affinity", |pod| pod.spec("affinity", affinity("podAffinity", ("absent", ZONE), true))),
        ("spread", |pod| pod.spec("topologySpreadConstraints", spread_over_zones("spread", true))),
    ];
    let mut rows = Vec::new();
    for (kind, waits) in kinds {
        let waiter = |index| waits(pod(&format!("{kind}-{index}"), 1).label("app", kind));
        bench.cluster.create_all((0..WAITERS).map(waiter));
        sleep(WATCH);
        let idle = bench.cost(|| sleep(WATCH))? / WATCH.as_secs_f64();
        rows.push((kind, idle * 100.0, bench.time_to_bind(kind)));
    }
    print_table(
        ["waiters", "% of a core when nothing happens", "ms to bind another pod"],
        rows.iter().map(|&(kind, idle, bind)| [kind.to_owned(), number(idle), number(bind)]),
    );
    let (_, plain_idle, plain_bind) = rows[0];
    for &(kind, idle, bind) in &rows[1..] {
        targets.at_most(format!("{kind}: idle cost, over plain"), idle / plain_idle, 2.0);
        targets.at_most(format!("{kind}: time to bind, over plain"), bind / plain_bind, 2.0);
    }
    println!("\nPeak memory: {} MiB.", number(usage(bench.scheduler)?.1));
    Ok(targets.finish())
}

/// The last zone is down: its nodes have no cores to give.
fn loaded_cluster() -> ControlPlane {
    let cluster = ControlPlane::start();
    let is_up = |node: &usize| node % ZONES < ZONES - 1;
    cluster.create_all((0..NODES).map(|it| pods::node(it, if is_up(&it) { 64 } else { 0 })));
    cluster.create_all((0..RUNNING).zip((0..NODES).filter(is_up).cycle()).map(|(index, node)| {
        let app = format!("service-{}", index / SERVICE);
        let pod = pod(&format!("running-{index}"), 1).label("app", &app);
        let pod = pod.spec("affinity", affinity("podAntiAffinity", (&app, HOST), true));
        pod.spec("nodeName", node_name(node))
    }));
    cluster
}

impl Bench {
    /// The scheduler's CPU seconds meanwhile.
    fn cost(&self, work: impl FnOnce()) -> Result<f64> {
        let before = usage(self.scheduler)?.0;
        work();
        Ok(usage(self.scheduler)?.0 - before)
    }

    /// The median, in milliseconds.
    fn time_to_bind(&self, kind: &str) -> f64 {
        let time = |index: usize| {
            let (name, began) = (format!("after-{kind}-{index}"), Instant::now());
            self.cluster.create(pod(&name, 1));
            while self.cluster.pod(&name)["spec"]["nodeName"].is_null()
                && began.elapsed() < 12 * WATCH
            {
                sleep(Duration::from_millis(1));
            }
            let time = began.elapsed();
            sleep(PAUSE);
            time
        };
        let mut times: Vec<Duration> = (0..CHANGES).map(time).collect();
        times.sort_unstable();
        times[CHANGES / 2].as_secs_f64() * 1e3
    }

    fn changes(&self, targets: &mut Targets) -> Result<()> {
        let patch = |index, patch| {
            _ = self.cluster.patch(&format!("/api/v1/nodes/{}", node_name(index)), patch)
        };
        let namespace = |index: usize| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": format!("new-{index}")}});
        let changes: [(&str, &dyn Fn(usize)); 4] = [
            ("a new pod", &|it| _ = self.cluster.create(pod(&format!("new-{it}"), 1))),
            ("a node's label", &|it| patch(it, json!({"metadata": {"labels": {"disk": "ssd"}}}))),
            ("a cordon", &|it| patch(it, json!({"spec": {"unschedulable": true}}))),
            ("a new namespace", &|it| _ = self.cluster.create(namespace(it))),
        ];
        let mut costs = Vec::new();
        for (name, change) in changes {
            let all = || (0..CHANGES).map(change).for_each(|()| sleep(2 * PAUSE));
            costs.push((name, self.cost(all)? * 1e3 / CHANGES as f64));
        }
        print_table(["change", "CPU ms"], costs.iter().map(|it| [it.0.to_owned(), number(it.1)]));
        for (name, cost) in &costs[1..] {
            targets.at_most(format!("{name}: cost over a new pod's"), cost / costs[0].1, 5.0);
        }
        Ok(())
    }
}
