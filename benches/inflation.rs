//! The built binary filling Alibaba's GPU cluster, under each built-in placement policy and none.

mod support;

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use apportion_tests::inflation::Inflation;
use support::measure::best_of;
use support::process;
use support::report::{Targets, number, print_table};

const ROUNDS: usize = 3;
const POLICIES: [&str; 4] = ["none", "best-fit", "fgd", "least-stranded"];

fn main() -> anyhow::Result<ExitCode> {
    if std::env::var_os("APPORTION_DATA").is_none() {
        println!("Skipped: set APPORTION_DATA to a folder that holds traces/alibaba.");
        return Ok(ExitCode::SUCCESS);
    }
    println!("Whole runs, with reading and compiling. CPU seconds, best of {ROUNDS}.");
    let (folder, mut targets, mut rows) = (tempfile::tempdir()?, Targets::default(), Vec::new());
    let file = folder.path().join("inflated.yaml");
    for list in ["default", "gpuspec33"] {
        let inflation = Inflation::of(list);
        std::fs::write(&file, &inflation.scenario)?;
        let times =
            best_of(ROUNDS, &POLICIES, |policy| simulate(&file, policy, inflation.asked.len()))?;
        let [none, best_fit, fgd, least_stranded] = times.map(|time| time.as_secs_f64());
        targets.at_most(format!("{list}: fgd over the host's order"), fgd / none, 10.0);
        rows.push([
            list.to_owned(),
            number(none),
            number(best_fit),
            number(fgd),
            number(least_stranded),
        ]);
    }
    print_table(["pod list", POLICIES[0], POLICIES[1], POLICIES[2], POLICIES[3]], rows);
    Ok(targets.finish())
}

fn simulate(file: &Path, policy: &str, pods: usize) -> anyhow::Result<Duration> {
    let run = process::run(process::apportion().arg("simulate").arg(file).args([
        "--placement",
        policy,
        "--json",
    ]))?;
    let summary: serde_json::Value = serde_json::from_str(&run.stdout)?;
    let finished = summary["jobs"]["finished"].as_u64().unwrap_or(0) as usize;
    ensure!(finished > pods / 2, "only {finished} of {pods} pods ran");
    Ok(run.processor)
}
