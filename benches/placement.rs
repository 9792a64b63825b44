//! What the order `auto`, a placement policy and a topology cost, each beside doing without.

mod support;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use apportion_core::*;
use support::cluster::{BuiltIn, Cluster, resources};
use support::measure::{best_of, thread_time};
use support::report::{Targets, number, print_table};

const ROUNDS: usize = 10;
const NODES_IN_A_RACK: usize = 100;
const GANG: u32 = 512;
/// The first pays for dividing the nodes into racks, and for counting the places in each.
const GANGS: u32 = 10;

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    order: NodeOrder,
    /// In thousandths. Jobs take turns; with none, the nodes have no GPUs.
    gpus: &'static [Amount],
    has_policy: bool,
    /// Gangs arrive one by one at a cluster that the jobs have filled in part, and alone are timed.
    gang: Option<Level>,
    /// With its position, the case that it may cost so many times as much as.
    target: Option<(usize, f64)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Anywhere,
    Required,
    Preferred,
}

const FAIR: Case = Case {
    name: "no GPUs, fair",
    order: NodeOrder::Fair,
    gpus: &[],
    has_policy: false,
    gang: None,
    target: None,
};
const AUTO: Case = Case { order: NodeOrder::Auto, ..FAIR };
const WHOLE: &[Amount] = &[1000, 2000, 1000, 4000];
const MIXED: &[Amount] = &[1000, 300, 0, 2000, 500];

const CASES: [Case; 11] = [
    FAIR,
    // The same, but for the noise of timing.
    Case { name: "no GPUs, auto", target: Some((0, 1.1)), ..AUTO },
    Case { name: "whole GPUs, fair", gpus: WHOLE, ..FAIR },
    Case { name: "whole GPUs, auto", gpus: WHOLE, target: Some((2, 2.0)), ..AUTO },
    Case {
        name: "whole GPUs, best-fit",
        gpus: WHOLE,
        has_policy: true,
        target: Some((3, 5.0)),
        ..AUTO
    },
    Case { name: "with fractions, fair", gpus: MIXED, ..FAIR },
    Case { name: "with fractions, auto", gpus: MIXED, target: Some((5, 2.0)), ..AUTO },
    Case {
        name: "with fractions, best-fit",
        gpus: MIXED,
        has_policy: true,
        target: Some((6, 5.0)),
        ..AUTO
    },
    Case { name: "a gang, anywhere", gpus: WHOLE, gang: Some(Level::Anywhere), ..AUTO },
    Case {
        name: "a gang, rack required",
        gpus: WHOLE,
        gang: Some(Level::Required),
        target: Some((8, 3.0)),
        ..AUTO
    },
    Case {
        name: "a gang, rack preferred",
        gpus: WHOLE,
        gang: Some(Level::Preferred),
        target: Some((8, 3.0)),
        ..AUTO
    },
];

fn main() -> anyhow::Result<ExitCode> {
    println!(
        "Placement under the Wasm drf: submitting, and one pass. Thread CPU time, best of {ROUNDS}."
    );
    let drf = BuiltIn::compile("drf")?;
    let best_fit = BuiltIn::compile("best-fit")?;
    let costs_on =
        |nodes, rounds| best_of(rounds, &CASES, |case| cost(case, nodes, &drf, &best_fit));
    let (small, large) = (costs_on(5000, ROUNDS)?, costs_on(50_000, 2)?);
    let micros = |time: Duration| time.as_secs_f64() * 1e6;
    let row = |at: usize| {
        [CASES[at].name.to_owned(), number(micros(small[at])), number(micros(large[at]))]
    };
    print_table(["case", "µs a task, 5,000 nodes", "50,000 nodes"], (0..CASES.len()).map(row));
    let mut targets = Targets::default();
    for (case, time) in CASES.iter().zip(small) {
        if let Some((base, most)) = case.target {
            targets.at_most(
                format!("{} over {}", case.name, CASES[base].name),
                micros(time) / micros(small[base]),
                most,
            );
        }
    }
    Ok(targets.finish())
}

/// For each task.
fn cost(case: &Case, nodes: usize, drf: &BuiltIn, placement: &BuiltIn) -> anyhow::Result<Duration> {
    let cluster = Cluster {
        nodes: 0,
        order: case.order,
        branching: &[1],
        jobs: nodes / 50,
        tasks_per_job: 100,
    };
    let mut core = cluster.scheduler(drf.fairness()?)?;
    (0..nodes).try_for_each(|number| core.add_node(node(case, number)).map(drop))?;
    core.set_placement(case.has_policy.then(|| placement.placement()).transpose()?);
    let mut jobs = cluster.job_specs();
    for ((_, task), &gpus) in jobs.iter_mut().zip(case.gpus.iter().cycle()) {
        Arc::make_mut(&mut task.request).resources.insert("gpu".to_owned(), gpus);
    }
    let (mut job, mut task) = jobs[0].clone();
    let (time, _) = place(&mut core, jobs, cluster.tasks_per_job)?;
    let Some(level) = case.gang else { return Ok(time / cluster.tasks() as u32) };
    let rack = |of: Level| (level == of).then(|| "rack".to_owned());
    let topology = Topology { required: rack(Level::Required), preferred: rack(Level::Preferred) };
    Arc::make_mut(&mut task.request).topology =
        (level != Level::Anywhere).then(|| Arc::new(topology));
    job.gang = GANG;
    let mut all = Duration::ZERO;
    for _ in 0..GANGS {
        let (time, nodes) = place(&mut core, vec![(job.clone(), task.clone())], GANG)?;
        let racks = nodes.iter().map(|node| node.serial() as usize / NODES_IN_A_RACK);
        ensure!(
            level == Level::Anywhere || racks.clone().min() == racks.max(),
            "a gang left its rack"
        );
        all += time;
    }
    Ok(all / (GANGS * GANG))
}

fn node(case: &Case, number: usize) -> NodeSpec {
    let mut spec = NodeSpec::new(format!("node-{number}"), resources(64, 256));
    spec.resources.extend((!case.gpus.is_empty()).then(|| ("gpu".to_owned(), 8 * DEVICE)));
    spec.labels = Arc::new([("rack".to_owned(), (number / NODES_IN_A_RACK).to_string())].into());
    spec
}

/// All of the tasks must start.
fn place(
    core: &mut Scheduler,
    jobs: Vec<(JobSpec, TaskSpec)>,
    tasks: u32,
) -> anyhow::Result<(Duration, Vec<NodeId>)> {
    let (all, mut decisions) = (jobs.len() * tasks as usize, Vec::new());
    let (time, outcome) = thread_time(|| {
        for (job, task) in jobs {
            let job = core.submit(job)?;
            core.add_tasks(job, &task, tasks)?;
        }
        anyhow::Ok(core.pass(&mut decisions)?)
    });
    outcome?;
    let nodes: Vec<NodeId> =
        decisions.iter().filter_map(Decision::placement).map(|it| it.node).collect();
    ensure!(nodes.len() == all, "only {} of {all} tasks were placed", nodes.len());
    core.audit().map_err(|fault| anyhow!("the books do not add up: {fault}"))?;
    Ok((time, nodes))
}
