//! Runs the whole loop under seeded faults: the core, the live engine and the Kubernetes driver,
//! against a model of the API server. Each turn is judged by the model's own record. Once the
//! faults stop, all work that can run must run.
//!
//! `APPORTION_SEEDS` sets how many run, and `APPORTION_FIRST_SEED` where they start; for thousands,
//! add `--release`. With `--nocapture`, a single seed prints its story.

mod autoscalers;
mod calm;
mod cluster;
mod diary;
mod gang_runs;
mod idling;
mod judge;
mod labels;
mod link;
mod objects;
mod policies;
mod queues;
mod regressions;
mod requests;
mod run;
mod scenes;
mod server;
mod storm;
mod workload;

use std::panic::catch_unwind;

use anyhow::{Result, anyhow};
use apportion_tests::seeds;

use self::diary::{Counts, Diary};
use self::run::Run;

const ALL_SEEDS: u64 = 2500;
const FAILURES_SHOWN: usize = 30;

/// All the seeds together must meet each of these, or the checks on it would be idle.
const CASES: &[&str] = &[
    "node deleted",
    "node returned",
    "node changed",
    "node registered anew",
    "pod deleted",
    "pod edited",
    "pod bound by another",
    "queues swapped",
    "settings swapped",
    "policies swapped",
    "fairness lie",
    "vcores lie",
    "victims lie",
    "placement lie",
    "canary lie",
    "absurd answer",
    "last resort",
    "watch broken",
    "lease lost",
    "fence closed",
    "killed",
    "stopped",
    "save lost",
    "history restored",
    "bind landed",
    "bind refused",
    "bind lost",
    "bind landed unanswered",
    "bind landed late",
    "bind landed on a deleted node",
    "bind found the pod taken",
    "eviction refused",
    "eviction landed unanswered",
    "eviction for a guarantee",
    "eviction for a priority",
    "eviction for a maximum",
    "eviction by rank",
    "eviction of a stuck gang",
    "eviction of a false daemon",
    "eviction for a daemon",
    "eviction under a budget",
    "eviction that a budget exempts",
    "gang started",
    "gang evicted",
    "task group started",
    "pod failed",
    "pod lingered",
    "pod that cannot run",
];

fn play(seed: u64, is_told: bool) -> Result<Diary> {
    let play = || {
        let mut run = Run::random(seed, Diary::new(is_told))?;
        run.storm()?;
        run.calm()?;
        Ok(run.into_diary())
    };
    catch_unwind(play).unwrap_or_else(|_| Err(anyhow!("it panicked")))
}

#[test]
fn a_victim_whose_node_registers_anew_no_longer_counts_for_its_gang() {
    for seed in [31_351, 31_856, 68_896] {
        play(seed, false).unwrap();
    }
}

#[test]
fn every_invariant_holds_under_faults_and_all_work_runs_after_them() {
    let (first, seeds) = seeds::chosen(ALL_SEEDS);
    let (mut counts, mut failures) = (Counts::new(), Vec::new());
    for seed in first..first + seeds {
        match play(seed, seeds == 1) {
            Ok(diary) => diary.add_to(&mut counts),
            Err(error) => failures.push(format!("APPORTION_FIRST_SEED={seed}: {error:#}")),
        }
    }
    println!("{counts:#?}");
    let failed = failures.len();
    failures.truncate(FAILURES_SHOWN);
    assert!(failed == 0, "{failed} of {seeds} seeds failed:\n{}", failures.join("\n"));
    let unmet: Vec<_> = CASES.iter().filter(|case| !counts.contains_key(*case)).collect();
    assert!(seeds < ALL_SEEDS || unmet.is_empty(), "no seed met {unmet:?}");
}

#[test]
fn a_seed_tells_the_same_story_every_time() {
    for seed in 0..50 {
        let story = || play(seed, false).map(|diary| diary.digest()).map_err(|it| it.to_string());
        assert_eq!(story(), story(), "seed {seed}");
    }
}
