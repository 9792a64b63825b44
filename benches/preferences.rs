//! What each kind of preference costs a pod, beside pods that have none.

mod support;

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use apportion_constraints::*;
use apportion_core::policy::*;
use apportion_core::*;
use support::cluster::resources;
use support::measure::{best_of, thread_time};
use support::native::NativeDrf;
use support::report::{Targets, number, print_table};

const ROUNDS: usize = 3;
const ZONE: &str = "topology.kubernetes.io/zone";
const REPLICAS: u32 = 10;

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    /// Adds to what the pods of the service of that name say.
    pod: fn(&str, &mut PodConstraints),
    /// Every tenth node says `PreferNoSchedule`.
    has_taints: bool,
    /// Beside each service runs one that has every preference, and does not select it.
    has_neighbours: bool,
    has_policy: bool,
    /// The core is never told of any preference.
    is_unheard: bool,
}

const PLAIN: Case = Case {
    name: "no preference",
    pod: |_, _| {},
    has_taints: false,
    has_neighbours: false,
    has_policy: false,
    is_unheard: false,
};

const CASES: [Case; 15] = [
    Case { name: "preferences are never looked for", is_unheard: true, ..PLAIN },
    PLAIN,
    Case { name: "none, beside pods that have all", has_neighbours: true, ..PLAIN },
    Case { name: "PreferNoSchedule", has_taints: true, ..PLAIN },
    Case { name: "node affinity", pod: node_affinity, ..PLAIN },
    Case { name: "pod affinity, by zone", pod: |app, pod| near(app, (ZONE, 1), pod), ..PLAIN },
    Case {
        name: "anti-affinity, by host",
        pod: |app, pod| near(app, (HOSTNAME, -1), pod),
        ..PLAIN
    },
    Case { name: "ScheduleAnyway, by zone", pod: spread, ..PLAIN },
    Case { name: "replicas", pod: replicas, ..PLAIN },
    Case { name: "all that agree", pod: all, has_taints: true, ..PLAIN },
    Case { name: "two that no node meets", pod: at_odds, ..PLAIN },
    Case { name: "a policy, no preference", has_policy: true, ..PLAIN },
    Case { name: "a policy, replicas", pod: replicas, has_policy: true, ..PLAIN },
    Case { name: "a policy, PreferNoSchedule", has_taints: true, has_policy: true, ..PLAIN },
    Case { name: "a policy, node affinity", pod: node_affinity, has_policy: true, ..PLAIN },
];

fn main() -> anyhow::Result<ExitCode> {
    println!(
        "Services of {REPLICAS} pods, 1,000 on 5,000 nodes and 100 on 50,000, under native \
         policies: one pass. Thread CPU time, best of {ROUNDS} and of 1."
    );
    let small = best_of(ROUNDS, &CASES, |case| cost(case, 5000, 1000))?;
    let large = best_of(1, &CASES, |case| cost(case, 50_000, 100))?;
    let micros = |time: Duration| number(time.as_secs_f64() * 1e6);
    let row = |at: usize| [CASES[at].name.to_owned(), micros(small[at]), micros(large[at])];
    print_table(["case", "µs a pod, 5,000 nodes", "50,000 nodes"], (0..CASES.len()).map(row));

    let [few, many] = best_of(ROUNDS, &[2000, 20_000], |&services| upkeep(services))?;
    let rows = [["2,000".to_owned(), micros(few)], ["20,000".to_owned(), micros(many)]];
    print_table(["services", "µs each to enter, sweep, and change a node"], rows);

    // These are short, and the differences small.
    let plain = [CASES[0], CASES[1], CASES[2]];
    let [unheard, alone, beside] = best_of(10 * ROUNDS, &plain, |case| cost(case, 5000, 1000))?;
    let mut targets = Targets::default();
    for (what, ratio, most) in [
        ("no preference, over never looking", alone.div_duration_f64(unheard), 1.1),
        ("the same beside pods that have all", beside.div_duration_f64(unheard), 1.1),
        ("upkeep of a service among ten times as many", many.div_duration_f64(few), 3.0),
    ] {
        targets.at_most(what, ratio, most);
    }
    Ok(targets.finish())
}

fn selector(app: &str) -> LabelSelector {
    LabelSelector::All(vec![Requirement::equals("app", app)])
}

fn node_affinity(_: &str, pod: &mut PodConstraints) {
    let term =
        NodeSelectorTerm { labels: vec![Requirement::equals("disk", "1")], name: Vec::new() };
    pod.preferred_nodes.push(Weighted { weight: 1, term });
}

fn near(app: &str, (key, weight): (&str, i64), pod: &mut PodConstraints) {
    let (selector, topology_key) = (selector(app), key.to_owned());
    let term = AffinityTerm { selector, topology_key, ..AffinityTerm::default() };
    pod.preferred_pods.push(Weighted { weight, term });
}

fn spread(app: &str, pod: &mut PodConstraints) {
    pod.preferred_spreads.push(Spread {
        selector: selector(app),
        topology_key: ZONE.to_owned(),
        max_skew: 1,
        min_domains: 1,
        honours_node_affinity: true,
        honours_taints: false,
    });
}

fn replicas(app: &str, pod: &mut PodConstraints) {
    pod.replica_of = Some(app.to_owned());
}

fn all(app: &str, pod: &mut PodConstraints) {
    node_affinity(app, pod);
    near(app, (HOSTNAME, -1), pod);
    spread(app, pod);
}

/// With no ideal node, every node is scored for every pod.
fn at_odds(app: &str, pod: &mut PodConstraints) {
    near(app, (ZONE, 1), pod);
    spread(app, pod);
}

fn class(app: &str, pod: fn(&str, &mut PodConstraints)) -> Arc<Class> {
    let mut constraints = PodConstraints::default();
    pod(app, &mut constraints);
    let mut vocabulary = Vocabulary::default();
    vocabulary.learn("", &constraints, &mut Vocabulary::default());
    let labels = vocabulary.visible("", &[("app".to_owned(), app.to_owned())].into());
    Arc::new(Class { labels, constraints: constraints.into(), ..Class::default() })
}

/// In three zones, and every other one with a disk.
fn cluster(nodes: usize, has_taints: bool) -> anyhow::Result<(Scheduler, Filter, Vec<NodeId>)> {
    let mut scheduler = Scheduler::new(Settings::default(), Box::<NativeDrf>::default(), 0)?;
    scheduler.set_queues(&QueueSpec::root(vec![QueueSpec::named("q")]))?;
    let (mut filter, mut ids) = (Filter::default(), Vec::new());
    for node in 0..nodes {
        let name = format!("node-{node}");
        let labels = [(HOSTNAME, node), (ZONE, node % 3), ("disk", node % 2)];
        let labels = Arc::new(labels.map(|(key, it)| (key.to_owned(), it.to_string())).into());
        let taint = Taint { key: "k".into(), value: "".into(), effect: Effect::PreferNoSchedule };
        let taints = Vec::from_iter((has_taints && node % 10 == 0).then_some(taint));
        let id = scheduler.add_node(NodeSpec::new(&name, resources(16, 64)))?;
        filter.set_node(id, Some(NodeInfo { name, labels, taints, is_cordoned: false }));
        ids.push(id);
    }
    Ok((scheduler, filter, ids))
}

/// Of one pod. As in a cluster, services that say nothing about themselves share a class.
fn cost(case: &Case, nodes: usize, services: u64) -> anyhow::Result<Duration> {
    let (mut scheduler, mut filter, ids) = cluster(nodes, case.has_taints)?;
    let (mut numbers, mut classes) = (HashMap::new(), Vec::new());
    for service in 0..services {
        let number = numbers.entry(class(&format!("app-{service}"), case.pod));
        classes.push(*number.or_insert_with_key(|class| {
            filter.add_class(service, class.clone());
            service
        }));
        let pod = if case.has_neighbours { all } else { PLAIN.pod };
        filter.add_class(services + service, class(&format!("neighbour-{service}"), pod));
        filter.count(services + service, ids[service as usize], 1);
    }
    match case.is_unheard {
        true => scheduler.add_constraint(Box::new(Unheard(filter))),
        false => scheduler.add_constraint(Box::new(filter)),
    }
    if case.has_policy {
        scheduler.set_placement(Some(Box::<Tightest>::default()));
    }
    for (service, class) in classes.into_iter().enumerate() {
        let (name, queue) = (format!("app-{service}").into(), "root.q".into());
        let job = scheduler.submit(JobSpec { name, queue, ..JobSpec::default() })?;
        let request = Request { resources: resources(1, 2), class, ..Request::default() };
        scheduler.add_tasks(job, &TaskSpec::new(Arc::new(request)), REPLICAS)?;
    }
    let mut decisions = Vec::new();
    let (time, outcome) = thread_time(|| scheduler.pass(&mut decisions));
    outcome?;
    let pods = services as u32 * REPLICAS;
    ensure!(decisions.len() == pods as usize, "{}: not all pods were placed", case.name);
    Ok(time / pods)
}

/// For each service, which has an anti-affinity and is spread by default.
fn upkeep(services: u64) -> anyhow::Result<Duration> {
    let (_, mut filter, ids) = cluster(5000, false)?;
    let mut nodes = ids.iter().copied().cycle();
    let (time, ()) = thread_time(|| {
        for service in 0..services {
            let pod = |app: &str, pod: &mut PodConstraints| {
                near(app, (HOSTNAME, -1), pod);
                replicas(app, pod);
            };
            filter.add_class(service, class(&format!("app-{service}"), pod));
            nodes.by_ref().take(3).for_each(|node| _ = filter.count(service, node, 1));
        }
        filter.retain_classes(|_| true);
        for node in nodes.take(services as usize / 10) {
            filter.set_node(node, filter.node(node).cloned());
        }
    });
    Ok(time / services as u32)
}

/// The filter's hard rules alone.
struct Unheard(Filter);

impl Constraint for Unheard {
    fn suits(&self, request: &Request, node: NodeId, spec: &NodeSpec) -> bool {
        self.0.suits(request, node, spec)
    }

    fn filter(&self, request: &Request, node: NodeId) -> bool {
        self.0.filter(request, node)
    }

    fn placed(&mut self, request: &Request, node: NodeId) -> QueueingHint {
        self.0.placed(request, node)
    }

    fn removed(&mut self, request: &Request, node: NodeId) -> QueueingHint {
        self.0.removed(request, node)
    }
}

/// Packs cores, after the task's preferences.
#[derive(Default)]
struct Tightest(Manifest);

impl Scorer for Tightest {
    fn manifest(&self) -> &Manifest {
        &self.0
    }

    fn score(
        &mut self,
        _: &Arc<View>,
        _: Branch,
        _: &RequestFacts,
        nodes: &[NodeFacts],
    ) -> Result<Vec<Option<f64>>, CallError> {
        Ok(nodes.iter().map(|it| Some(it.free[0] / it.capacity[0] - it.preference)).collect())
    }
}
