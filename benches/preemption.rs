//! What preemption costs under the Wasm `drf` and victims policies: for one asker beside the
//! unpruned reference, for a burst, and for askers that have no plan.

mod support;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use apportion_core::{
    Decision, Millis, NodeId, PreemptionRules, SECOND, Scheduler, Settings, TaskId,
};
use apportion_tests::reference::{Act, Reference};

use support::cluster::BuiltIn;
use support::crowd::{ARRIVAL, Askers, Crowd, TASKS_PER_NODE};
use support::measure::{best_of, thread_time};
use support::report::{Targets, number, print_table};

const ROUNDS: usize = 10;
const BURST_ROUNDS: usize = 3;
const LATER_PASSES: u32 = 100;

const ONE: Askers = Askers { jobs: 1, tasks_per_job: 1, size: 1, requests: 1 };
const ONE_JOB: Askers = Askers { tasks_per_job: 1000, ..ONE };
const MANY_JOBS: Askers = Askers { jobs: 1000, ..ONE };

/// No node holds only donors' tasks.
const PLANLESS: Askers = Askers { size: TASKS_PER_NODE, ..MANY_JOBS };

const BASE: Crowd = Crowd { nodes: 5000, parents: 20, leaves_per_parent: 20, askers: ONE };

const SIZES: [usize; 3] = [500, 2000, BASE.nodes];

/// The reference would need minutes for a whole burst.
const CHECKED_BURST: Crowd = Crowd { nodes: 500, askers: Askers { jobs: 20, ..ONE }, ..BASE };

/// A tenth of what 1,000 searches from scratch would cost.
const BURST_SEARCHES: f64 = 100.0;

fn main() -> anyhow::Result<ExitCode> {
    println!("Preemption under the Wasm drf: the whole pass in which the askers' delay is up.");
    println!("Thread CPU time, best of {ROUNDS} runs for one asker, {BURST_ROUNDS} for many.");
    let (priority, most_excess) = (Policies::new("priority")?, Policies::new("most-excess")?);
    let mut targets = Targets::default();
    let search = one_asker(&priority, &mut targets)?;
    bursts(&priority, &mut targets)?;
    bursts(&most_excess, &mut targets)?;
    planless(&priority, search, &mut targets)?;
    Ok(targets.finish())
}

/// Returns the seconds that it takes in the base case.
fn one_asker(policies: &Policies, targets: &mut Targets) -> anyhow::Result<f64> {
    let [small, medium, large] = SIZES.map(|nodes| Crowd { nodes, ..BASE });
    let (wide, many) = (Crowd { leaves_per_parent: 200, ..BASE }, Crowd { parents: 200, ..BASE });
    let crowds = [small, medium, large, wide, many];
    let references = best_of(1, &crowds, |crowd| compare(crowd, policies))?;
    let times = best_of(ROUNDS, &crowds, |crowd| serve_all(crowd, policies))?;
    let times = times.map(|time| time.as_secs_f64());
    let name = |crowd: &Crowd| {
        let nodes = number(crowd.nodes as f64);
        format!("{nodes} nodes, {} x {} queues", crowd.parents, crowd.leaves_per_parent)
    };
    print_table(
        ["one asker; the plans are equal", "ms", "reference ms", "speed over it"],
        crowds.iter().zip(times).zip(references).map(|((crowd, time), reference)| {
            let reference = reference.as_secs_f64();
            [name(crowd), number(time * 1e3), number(reference * 1e3), number(reference / time)]
        }),
    );
    let base = times[SIZES.len() - 1];
    for (crowd, time) in crowds.iter().zip(times).skip(SIZES.len()) {
        targets.at_most(format!("{}: cost over 20 x 20", name(crowd)), time / base, 1.2);
    }
    Ok(base)
}

fn bursts(policies: &Policies, targets: &mut Targets) -> anyhow::Result<()> {
    compare(&CHECKED_BURST, policies)?;
    let cases = [
        ("one asker", ONE),
        ("1,000 in one job", ONE_JOB),
        ("1,000 jobs", MANY_JOBS),
        ("1,000 jobs, 10 requests", Askers { requests: 10, ..MANY_JOBS }),
    ];
    let times = best_of(BURST_ROUNDS, &cases, |&(_, askers)| {
        serve_all(&Crowd { askers, ..BASE }, policies)
    })?;
    let searches = times.map(|time| time.div_duration_f64(times[0]));
    print_table(
        [&format!("a burst under {}", policies.name), "ms", "in single searches"],
        cases.iter().zip(times).zip(searches).map(|(((name, _), time), searches)| {
            [name.to_string(), number(time.as_secs_f64() * 1e3), number(searches)]
        }),
    );
    for ((name, _), searches) in cases.iter().zip(searches).skip(1) {
        let figure = format!("{}, {name}: cost in searches", policies.name);
        targets.at_most(figure, searches, BURST_SEARCHES);
    }
    Ok(())
}

fn planless(policies: &Policies, search: f64, targets: &mut Targets) -> anyhow::Result<()> {
    let mut rows = Vec::new();
    let varied = Askers { requests: 10, ..PLANLESS };
    for (name, askers) in [("1,000 jobs", PLANLESS), ("1,000 jobs, 10 requests", varied)] {
        let (mut first, mut later) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..BURST_ROUNDS {
            let times = keep_waiting(&Crowd { askers, ..BASE }, policies)?;
            (first, later) = (first.min(times.0.as_secs_f64()), later.min(times.1.as_secs_f64()));
        }
        rows.push([name.to_owned(), number(first * 1e3), number(later * 1e3)]);
        let figure = |pass| format!("no plan, {name}: {pass} in searches");
        targets.at_most(figure("first pass"), first / search, BURST_SEARCHES);
        targets.at_most(figure("a later pass"), later / search, 1.0);
    }
    print_table(["askers with no plan", "first pass ms", "each later pass ms"], rows);
    Ok(())
}

struct Policies {
    name: &'static str,
    fairness: BuiltIn,
    victims: BuiltIn,
}

impl Policies {
    fn new(name: &'static str) -> anyhow::Result<Self> {
        Ok(Self { name, fairness: BuiltIn::compile("drf")?, victims: BuiltIn::compile(name)? })
    }
}

/// Tasks with their nodes, by serial number and in the order of the decisions.
#[derive(Debug, Default, PartialEq)]
struct Plans {
    evicted: Vec<(usize, usize)>,
    promised: Vec<(usize, usize)>,
}

fn due() -> Millis {
    ARRIVAL + PreemptionRules::default().delay
}

/// Checks the core's plans against the reference's, and returns the reference's time.
fn compare(crowd: &Crowd, policies: &Policies) -> anyhow::Result<Duration> {
    let (_, plans) = timed_pass(&mut prepare(crowd, policies)?.0, due())?;
    let (time, expected) = run_reference(crowd, policies)?;
    ensure!(!expected.evicted.is_empty(), "the reference evicted nothing");
    ensure!(plans == expected, "the core planned {plans:?}, the reference {expected:?}");
    Ok(time)
}

fn serve_all(crowd: &Crowd, policies: &Policies) -> anyhow::Result<Duration> {
    let (mut core, _) = prepare(crowd, policies)?;
    let (time, plans) = timed_pass(&mut core, due())?;
    let (evicted, promised) = (plans.evicted.len(), plans.promised.len());
    let asked = crowd.asking_tasks();
    ensure!(
        evicted == asked && promised == asked,
        "{asked} askers got {evicted} evictions and {promised} promises"
    );
    audit(&core)?;
    Ok(time)
}

/// The first pass, and the mean of later ones. A donor's task ends before each of those.
fn keep_waiting(crowd: &Crowd, policies: &Policies) -> anyhow::Result<(Duration, Duration)> {
    let (mut core, running) = prepare(crowd, policies)?;
    let fruitless_pass = |core: &mut Scheduler, now| {
        let (time, plans) = timed_pass(core, now)?;
        ensure!(plans == Plans::default(), "there should be no plan, but there is {plans:?}");
        Ok(time)
    };
    let (first, mut later) = (fruitless_pass(&mut core, due())?, Duration::ZERO);
    for (pass, &task) in (1..=LATER_PASSES).zip(running.iter().step_by(100)) {
        core.finish(task)?;
        later += fruitless_pass(&mut core, due() + Millis::from(pass) * SECOND)?;
    }
    audit(&core)?;
    Ok((first, later / LATER_PASSES))
}

/// The askers have arrived and found no room, but none has searched for victims. Also returns the
/// running tasks.
fn prepare(crowd: &Crowd, policies: &Policies) -> anyhow::Result<(Scheduler, Vec<TaskId>)> {
    let mut core = Scheduler::new(Settings::default(), policies.fairness.fairness()?, ARRIVAL)?;
    core.set_victims(Some(policies.victims.victims()?));
    core.set_queues(&crowd.queue_tree())?;
    let nodes = crowd.node_specs().map(|it| core.add_node(it)).collect::<Result<Vec<_>, _>>()?;
    let mut running = Vec::new();
    for job in crowd.running_jobs() {
        let id = core.submit(job.spec)?;
        for (node, since) in job.seats {
            running.push(core.adopt(id, &job.task, nodes[node], since)?);
        }
    }
    for (job, task) in crowd.asking_jobs() {
        let job = core.submit(job)?;
        core.add_tasks(job, &task, crowd.askers.tasks_per_job)?;
    }
    let (_, plans) = timed_pass(&mut core, ARRIVAL)?;
    ensure!(plans == Plans::default(), "an asker did not wait for its delay");
    Ok((core, running))
}

fn timed_pass(core: &mut Scheduler, now: Millis) -> anyhow::Result<(Duration, Plans)> {
    let mut decisions = Vec::new();
    let (time, outlook) = thread_time(|| {
        core.advance_to(now);
        core.pass(&mut decisions)
    });
    outlook?;
    let mut plans = Plans::default();
    for decision in decisions {
        let Decision::Preempt(plan) = decision else {
            bail!("the cluster is full, yet the core decided {decision:?}");
        };
        let numbers = |task: TaskId, node: NodeId| (task.serial() as usize, node.serial() as usize);
        plans.evicted.extend(plan.evictions.iter().map(|it| numbers(it.task, it.node)));
        plans.promised.extend(plan.nominations.iter().map(|it| numbers(it.task, it.node)));
    }
    Ok((time, plans))
}

fn audit(core: &Scheduler) -> anyhow::Result<()> {
    core.audit().map_err(|fault| anyhow!("the books do not add up: {fault}"))
}

fn run_reference(crowd: &Crowd, policies: &Policies) -> anyhow::Result<(Duration, Plans)> {
    let mut reference = Reference::new(Settings::default(), policies.fairness.fairness()?, ARRIVAL);
    reference.set_victims(Some(policies.victims.victims()?));
    reference.set_queues(&crowd.queue_tree());
    let nodes: Vec<usize> = crowd.node_specs().map(|node| reference.add_node(node)).collect();
    for job in crowd.running_jobs() {
        let id = reference.submit(job.spec);
        for (node, since) in job.seats {
            reference.adopt(id, &job.task, nodes[node], since);
        }
    }
    for (job, task) in crowd.asking_jobs() {
        let job = reference.submit(job);
        reference.add_tasks(job, &task, crowd.askers.tasks_per_job);
    }
    reference.pass();
    reference.advance_to(due());
    let (time, outcome) = thread_time(|| reference.pass());
    let mut plans = Plans::default();
    for act in outcome.acts {
        match act {
            Act::Evict { task, node, .. } => plans.evicted.push((task, node)),
            Act::Promise { task, node } => plans.promised.push((task, node)),
            Act::Reject { job, .. } => bail!("the reference rejected job {job}"),
        }
    }
    Ok((time, plans))
}
