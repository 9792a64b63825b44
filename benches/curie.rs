//! The built binary on the CEA-Curie log, from its start to its exit.

mod support;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;

use support::process::{self, Run};
use support::report::{Targets, number, print_table};

const LOG: &str = "traces/swf/CEA-Curie-2011-2.1-cln.swf.gz";
const JOBS: u64 = 295_540;
const SUM_OF_WAITS: u64 = 379_401_685;
const FLAGS: [&str; 5] = ["--fairness", "fifo", "--backfill", "easy", "--json"];
const ROUNDS: usize = 3;

fn main() -> anyhow::Result<ExitCode> {
    let Some(data) = std::env::var_os("APPORTION_DATA") else {
        println!("Skipped: set APPORTION_DATA to a folder that holds {LOG}.");
        return Ok(ExitCode::SUCCESS);
    };
    println!("CEA-Curie under fifo and easy, with reading the log and compiling the policy.");
    let log = PathBuf::from(data).join(LOG);
    let runs = (0..ROUNDS).map(|_| simulate(&log)).collect::<anyhow::Result<Vec<Run>>>()?;
    let figures: Vec<[f64; 3]> = runs
        .iter()
        .map(|run| [run.wall.as_secs_f64(), run.processor.as_secs_f64(), megabytes(run)])
        .collect();
    print_table(
        ["run", "wall s", "CPU s", "peak MB"],
        figures.iter().zip(1..).map(|(figures, run): (_, u32)| {
            let [wall, processor, peak] = figures.map(number);
            [run.to_string(), wall, processor, peak]
        }),
    );

    let wall = runs.iter().map(|run| run.wall.as_secs_f64()).fold(f64::INFINITY, f64::min);
    let peak = runs.iter().map(megabytes).fold(0.0, f64::max);
    let mut targets = Targets::default();
    targets.at_most(format!("wall seconds, best of {ROUNDS}"), wall, 3.0);
    targets.at_least("jobs a second in that run", JOBS as f64 / wall, 100_000.0);
    targets.at_most(format!("peak resident MB, worst of {ROUNDS}"), peak, 500.0);
    let on_nodes = simulate_on_nodes(&log)?;
    let (seconds, peak) = (on_nodes.wall.as_secs_f64(), megabytes(&on_nodes));
    println!("\nOn its 5,832 nodes of 16 cores: {} s and {} MB.", number(seconds), number(peak));
    targets.at_most("wall time on nodes, over that on one pool", seconds / wall, 10.0);
    Ok(targets.finish())
}

fn simulate_on_nodes(log: &Path) -> anyhow::Result<Run> {
    let cluster = tempfile::Builder::new().suffix(".yaml").tempfile()?;
    std::fs::write(&cluster, "nodes: [{name: node, count: 5832, resources: {cpu: 16}}]")?;
    let mut command = process::apportion();
    let run = process::run(
        command.arg("simulate").arg(log).args(FLAGS).arg("--cluster").arg(cluster.path()),
    )?;
    let finished = run.summary()?["jobs"]["finished"].take();
    ensure!(finished == JOBS, "on nodes, {finished} of {JOBS} jobs finished");
    Ok(run)
}

/// A run counts only if its result is right.
fn simulate(log: &Path) -> anyhow::Result<Run> {
    let run = process::run(process::apportion().arg("simulate").arg(log).args(FLAGS))?;
    let summary = run.summary()?;
    let (jobs, waits) = (&summary["jobs"]["finished"], &summary["wait"]["sum"]);
    ensure!(
        *jobs == JOBS && *waits == SUM_OF_WAITS,
        "{jobs} jobs waited {waits} s in all, where {JOBS} should wait {SUM_OF_WAITS} s"
    );
    Ok(run)
}

fn megabytes(run: &Run) -> f64 {
    run.peak_bytes as f64 / 1e6
}
