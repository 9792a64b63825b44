//! Every built-in fairness rule on the CEA-Curie log, and one of them on a log ten times as long.

mod support;

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use apportion_wasm::{Runtime, builtins};
use flate2::read::GzDecoder;

use support::process::{self, Run};
use support::report::{Targets, number, print_table};

const LOG: &str = "traces/swf/CEA-Curie-2011-2.1-cln.swf.gz";
const JOBS: u64 = 295_540;
const MOST_SECONDS: f64 = 20.0;
const REPEATS: u64 = 10;

/// Rules that read every queue at each refresh. They refresh as often as Slurm does by default.
const DEAR_TO_REFRESH: &[&str] = &["multifactor", "karma"];

/// Longer than the log lasts, so that each repeat meets an empty machine.
const SECONDS_BETWEEN_REPEATS: u64 = 700 * 86_400;

fn main() -> Result<ExitCode> {
    let Some(data) = std::env::var_os("APPORTION_DATA") else {
        println!("Skipped: set APPORTION_DATA to a folder that holds {LOG}.");
        return Ok(ExitCode::SUCCESS);
    };
    println!("CEA-Curie under easy, with reading the log and compiling the policy. One run each.");
    let (log, runtime) = (PathBuf::from(data).join(LOG), Runtime::new()?);
    let (mut targets, mut runs) = (Targets::default(), Vec::new());
    for rule in builtins::names() {
        if runtime.compile(rule, builtins::get(rule).context(rule)?)?.interfaces().has("fairness") {
            let run = simulate(&log, rule, JOBS)?;
            targets.at_most(format!("{rule}: wall seconds"), run.wall.as_secs_f64(), MOST_SECONDS);
            runs.push((rule.to_owned(), run));
        }
    }

    let long = simulate(repeated(&log)?.path(), "drf", JOBS * REPEATS)?;
    let (_, short) = runs.iter().find(|(rule, _)| rule == "drf").context("drf was not run")?;
    let (time, memory) = (
        long.processor.div_duration_f64(short.processor),
        long.peak_bytes as f64 / short.peak_bytes as f64,
    );
    targets.at_most("ten times as long: CPU time, over once", time, 1.25 * REPEATS as f64);
    targets.at_most("ten times as long: memory, over once", memory, 1.25 * REPEATS as f64);
    let baseline = short.processor;
    runs.push(("drf, ten times as long".to_owned(), long));
    let row = |(rule, run): (String, Run)| {
        let [wall, processor, peak] =
            [run.wall.as_secs_f64(), run.processor.as_secs_f64(), run.peak_bytes as f64 / 1e6]
                .map(number);
        [rule, wall, processor, number(run.processor.div_duration_f64(baseline)), peak]
    };
    print_table(["rule", "wall s", "CPU s", "over drf", "peak MB"], runs.into_iter().map(row));
    Ok(targets.finish())
}

fn simulate(log: &Path, rule: &str, jobs: u64) -> Result<Run> {
    let mut command = process::apportion();
    command.arg("simulate").arg(log).args(["--fairness", rule, "--json"]);
    if DEAR_TO_REFRESH.contains(&rule) {
        command.args(["--set", "refresh=5m"]);
    }
    let run = process::run(&mut command)?;
    let finished = run.summary()?["jobs"]["finished"].take();
    ensure!(finished == jobs, "under {rule}, {finished} of {jobs} jobs finished");
    Ok(run)
}

fn repeated(log: &Path) -> Result<tempfile::NamedTempFile> {
    let mut out = BufWriter::new(tempfile::NamedTempFile::new()?);
    for repeat in 0..REPEATS {
        // The header is not all UTF-8.
        for line in BufReader::new(GzDecoder::new(File::open(log)?)).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [job, submitted, ref rest @ ..] if !job.starts_with(';') => {
                    let submitted = submitted.parse::<u64>()? + repeat * SECONDS_BETWEEN_REPEATS;
                    writeln!(out, "{}{job:0>7} {submitted} {}", repeat + 1, rest.join(" "))?;
                }
                _ if repeat == 0 => writeln!(out, "{line}")?,
                _ => {}
            }
        }
    }
    out.into_inner().map_err(|error| error.into_error().into())
}
