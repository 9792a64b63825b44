//! `drf` in each language, beside the built-in: what it costs to load, and to ask.

mod support;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use apportion_core::policy::{Account, Claimant, Claimants, Fairness, Kind};
use apportion_core::{Decision, NodeOrder};
use apportion_wasm::{CallStats, Compiled, Limits, Runtime, builtins};

use support::cluster::Cluster;
use support::measure::{best_of, thread_time};
use support::process;
use support::report::{Targets, number, print_table};

const LANGUAGES: [&str; 5] = ["rust", "c", "go", "python", "js"];
const ROUNDS: usize = 3;

/// All jobs wait at first, and each is ranked again after the first of its two tasks.
const CROWD: Cluster = Cluster {
    nodes: 5000,
    order: NodeOrder::Fair,
    branching: &[1],
    jobs: 10_000,
    tasks_per_job: 2,
};

struct Figures {
    bytes: usize,
    compiling: Duration,
    cached_load: Duration,
    ranking: Duration,
    stats: CallStats,
    allocating: Duration,
    decisions: Vec<Decision>,
}

fn main() -> Result<ExitCode> {
    println!("drf in each language, with {} waiting jobs.", number(CROWD.jobs as f64));
    println!("Loading is wall time; the rest is thread CPU time, best of {ROUNDS} runs.");
    let scratch = tempfile::tempdir()?;
    let cache = scratch.path().join("cache");
    let mut all = vec![("built-in", measure(builtins::get("drf").context("no drf")?, &cache)?)];
    for language in LANGUAGES {
        match build(language, scratch.path()) {
            Ok(component) => all.push((language, measure(&component, &cache)?)),
            Err(error) => println!("Skipped {language}: {error}"),
        }
    }

    let (baseline, mut targets) = (&all[0].1, Targets::default());
    let mut rows = Vec::new();
    for (name, it) in &all {
        ensure!(it.decisions == baseline.decisions, "{name} decides otherwise than the built-in");
        let figures = [
            it.bytes as f64 / 1e3,
            it.compiling.as_secs_f64(),
            it.cached_load.as_secs_f64() * 1e3,
            it.ranking.as_secs_f64() * 1e6 / CROWD.jobs as f64,
            (it.stats.fuel / it.stats.items) as f64,
            it.stats.peak_memory_bytes as f64 / f64::from(1 << 20),
            CROWD.tasks() as f64 / it.allocating.as_secs_f64(),
            it.allocating.div_duration_f64(baseline.allocating),
        ];
        rows.push(std::array::from_fn(|at| match at {
            0 => (*name).to_owned(),
            at => number(figures[at - 1]),
        }));
        targets.at_most(format!("{name}: seconds to load"), it.cached_load.as_secs_f64(), 1.0);
    }
    print_table(
        [
            "language",
            "kB",
            "compile, s",
            "cached load, ms",
            "µs a claimant",
            "fuel a claimant",
            "MiB",
            "allocations/s",
            "cost over built-in",
        ],
        rows,
    );
    Ok(targets.finish())
}

fn build(language: &str, scratch: &Path) -> Result<Vec<u8>> {
    let project = format!("{}/../../examples/drf/{language}", env!("CARGO_MANIFEST_DIR"));
    let component = scratch.join(format!("{language}.wasm"));
    let guest_rust = env::var_os("APPORTION_GUEST_RUST").map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(guest_rust.into_iter().chain(env::split_paths(&path)))?;
    let mut command = process::apportion();
    process::run(
        command.args(["policy", "build", &project, "-o"]).arg(&component).env("PATH", path),
    )?;
    Ok(fs::read(component)?)
}

fn measure(component: &[u8], cache: &Path) -> Result<Figures> {
    let load = || -> Result<(Duration, Compiled)> {
        let start = Instant::now();
        let compiled = Runtime::with_cache(cache)?.compile("drf", component)?;
        compiled.fairness(&[], Limits::default())?;
        Ok((start.elapsed(), compiled))
    };
    let ((compiling, _), (cached_load, compiled)) = (load()?, load()?);

    let (mut policy, claimants) = (compiled.fairness(&[], Limits::default())?, waiting_jobs());
    let [ranking] = best_of(ROUNDS, &[()], |()| {
        let (time, ranked) =
            thread_time(|| policy.rank(&Default::default(), &claimants, &mut Vec::new()));
        Ok(ranked.map(|()| time)?)
    })?;

    let mut decisions = Vec::new();
    let [allocating] = best_of(ROUNDS, &[()], |()| {
        let mut core = CROWD.scheduler(Box::new(compiled.fairness(&[], Limits::default())?))?;
        let jobs = CROWD.job_specs();
        decisions.clear();
        let (time, passed) = thread_time(|| {
            for (job, task) in jobs {
                let job = core.submit(job)?;
                core.add_tasks(job, &task, CROWD.tasks_per_job)?;
            }
            anyhow::Ok(core.pass(&mut decisions)?)
        });
        passed.map(|_| time)
    })?;
    ensure!(decisions.len() == CROWD.tasks(), "only {} tasks were placed", decisions.len());
    let (bytes, stats) = (component.len(), policy.stats());
    Ok(Figures { bytes, compiling, cached_load, ranking, stats, allocating, decisions })
}

fn waiting_jobs() -> Claimants {
    let mut claimants = Claimants::default();
    for id in 1..=CROWD.jobs as u64 {
        let job = Claimant {
            id,
            parent: 0,
            kind: Kind::Job,
            weight: 1.0,
            priority: 0,
            submitted: 0.0,
            age: 0.0,
            estimate: None,
            blocked: false,
        };
        let account = Account { capacity: 1e5, allocated: id as f64, ..Account::default() };
        claimants.push(job, [account; 2]);
    }
    claimants
}
