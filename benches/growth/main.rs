//! How the CPU time of `simulate` grows with ten times the work, in shapes that invite a square.
//!
//! An argument keeps only the shapes whose names contain it.

mod shapes;
#[path = "../support/mod.rs"]
mod support;

use std::process::ExitCode;

use anyhow::{Result, ensure};

use shapes::{SHAPES, Shape};
use support::measure::best_of;
use support::process;
use support::report::{Targets, number, print_table};

const ROUNDS: usize = 2;
const MOST_GROWTH: f64 = 15.0;

fn main() -> Result<ExitCode> {
    let wanted = std::env::args().skip(1).find(|it| !it.starts_with('-')).unwrap_or_default();
    println!("The whole of `simulate`, with its policies compiled. CPU time, best of {ROUNDS}.");
    let (mut targets, mut rows) = (Targets::default(), Vec::new());
    for shape in SHAPES.iter().filter(|shape| shape.name.contains(&wanted)) {
        let [small, large] =
            best_of(ROUNDS, &[1, 10], |times| simulate(shape, times * shape.size))?;
        targets.at_most(
            format!("{}: growth", shape.name),
            large.div_duration_f64(small),
            MOST_GROWTH,
        );
        let [small, large] = [small, large].map(|time| number(time.as_secs_f64()));
        rows.push([shape.name.to_owned(), small, large]);
    }
    print_table(["shape", "CPU s", "ten times the work"], rows);
    Ok(targets.finish())
}

/// A run counts only if all its jobs finish.
fn simulate(shape: &Shape, size: u32) -> Result<std::time::Duration> {
    let scenario = tempfile::Builder::new().suffix(".yaml").tempfile()?;
    std::fs::write(&scenario, (shape.scenario)(size).to_string())?;
    let mut command = process::apportion();
    command.env("APPORTION_CACHE", env!("CARGO_TARGET_TMPDIR"));
    let run = process::run(command.arg("simulate").arg(scenario.path()).arg("--json"))?;
    let jobs = run.summary()?["jobs"].take();
    ensure!(jobs["finished"] == jobs["read"], "{}: {jobs}", shape.name);
    Ok(run.processor)
}
