//! Rules that read time or history beside `drf`, on a real trace with a long backlog.

mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use support::measure::best_of;
use support::process;
use support::report::{Targets, number, print_table};

const TRACE: &str = "traces/philly/philly.csv.gz";
const JOBS: u64 = 82_247;
const RULES: [&str; 4] = ["drf", "deficit", "multifactor", "hdrf"];
const ROUNDS: usize = 3;

fn main() -> Result<ExitCode> {
    let Some(data) = std::env::var_os("APPORTION_DATA") else {
        println!("Skipped: set APPORTION_DATA to a folder that holds {TRACE}.");
        return Ok(ExitCode::SUCCESS);
    };
    println!("Philly at --load 0.95, with the default refresh. CPU time, best of {ROUNDS}.");
    let trace = PathBuf::from(data).join(TRACE);
    let times = best_of(ROUNDS, &RULES, |rule| {
        let flags = ["--load", "0.95", "--fairness", rule, "--json"];
        let run = process::run(process::apportion().arg("simulate").arg(&trace).args(flags))?;
        let jobs = run.summary()?["jobs"].take();
        ensure!(jobs["finished"] == JOBS, "under {rule}: {jobs}");
        Ok(run.processor)
    })?;
    let rows =
        RULES.iter().zip(times).map(|(rule, it)| [rule.to_string(), number(it.as_secs_f64())]);
    print_table(["rule", "CPU s"], rows);
    let mut targets = Targets::default();
    for (rule, time) in RULES.iter().zip(times).skip(1) {
        targets.at_most(
            format!("{rule}: CPU time, over drf"),
            time.div_duration_f64(times[0]),
            10.0,
        );
    }
    Ok(targets.finish())
}
