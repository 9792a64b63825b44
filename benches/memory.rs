//! The peak memory of the built binary, with a million tasks running on 100,000 nodes.

mod support;

use std::process::ExitCode;

use anyhow::ensure;

use support::process::{self, Run};
use support::report::{Targets, number, print_table};

const NODES: u32 = 100_000;
const TASKS: u32 = 1_000_000;
const TASKS_IN_A_JOB: [u32; 3] = [100, 10, 1];

fn main() -> anyhow::Result<ExitCode> {
    println!("The simulator with a million tasks running at once on 100,000 nodes.");
    let idle = simulate(1, 1)?.peak_bytes as f64;
    let (mut targets, mut rows) = (Targets::default(), Vec::new());
    for size in TASKS_IN_A_JOB {
        let run = simulate(TASKS / size, size)?;
        let (name, peak) = (format!("jobs of {size}"), run.peak_bytes as f64);
        targets.at_most(format!("{name}: peak resident MB"), peak / 1e6, 1000.0);
        let figures = [peak / 1e6, peak / idle, (peak - idle) / f64::from(TASKS)];
        let [peak, ratio, each] = figures.map(number);
        rows.push([name, peak, ratio, each, number(run.wall.as_secs_f64())]);
    }
    print_table(["case", "peak MB", "over the nodes alone", "bytes a task", "wall s"], rows);
    Ok(targets.finish())
}

/// A run counts only if all tasks ran at the same time.
fn simulate(jobs: u32, size: u32) -> anyhow::Result<Run> {
    let scenario = tempfile::Builder::new().suffix(".yaml").tempfile()?;
    let text = format!(
        "nodes: [{{name: node, count: {NODES}, resources: {{cpu: 40, memory: 160Gi}}}}]\n\
         jobs: [{{name: job, count: {jobs}, tasks: {size}, duration: 1h, \
                  resources: {{cpu: 4, memory: 8Gi}}}}]\n"
    );
    std::fs::write(&scenario, text)?;
    let run =
        process::run(process::apportion().arg("simulate").arg(scenario.path()).arg("--json"))?;
    let summary = run.summary()?;
    let (placed, end) = (&summary["allocations"], &summary["makespan"]);
    ensure!(*placed == jobs * size && *end == 3600, "{placed} tasks were placed, ending at {end}");
    Ok(run)
}
