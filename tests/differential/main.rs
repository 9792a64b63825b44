//! Drives the core and the reference scheduler through the same seeded random scenarios.
//!
//! `APPORTION_SEEDS` sets how many run, and `APPORTION_FIRST_SEED` where they start.

mod backlogs;
mod constraint;
mod generate;
mod gpus;
mod pair;
mod policies;
mod scenario;
mod witness;

use apportion_tests::{reference, seeds};
use reference::Counts;

const ALL_SEEDS: u64 = 1500;
const GPU_SEEDS: u64 = 1000;
const FAILURES_SHOWN: usize = 10;

/// Each must act once in 20 scenarios, on average.
const MECHANISMS: &[&str] = &[
    "lone tasks",
    "gangs",
    "gangs of several shapes",
    "easy backfills",
    "greedy backfills",
    "conservative backfills",
    "backfills behind several planned jobs",
    "backfills of a shorter job first",
    "estimates from recent jobs",
    "estimates raised",
    "plans by rank",
    "passes stopped by the head",
    "reservations made",
    "reservations served",
    "reservations given up",
    "holds",
    "jobs over a limit",
    "jobs over a limit on applications, users or groups",
    "askers stopped by a limit",
    "passes cut short",
    "passes between refreshes",
    "grants unlike the request",
    "passes at scale",
    "queues that the laws leave over their maximum",
    "plans behind ten jobs that have none",
    "askers with no plan",
    "plans with no victim",
    "plans for a lone task",
    "plans for a gang",
    "plans inside a fence",
    "victims of a guarantee",
    "victims of a priority",
    "victims of a lowered maximum",
    "victims under a priority offset",
    "victims behind a priority fence",
    "gangs evicted",
    "victims that had opted out",
    "victims under several guarantees",
    "plans that evict for an ancestor's maximum",
    "spare tasks evicted",
    "plans that break a guarantee",
    "plans for a job that was evicted",
    "plans for a critical task",
    "plans that were checked and adopted",
    "broken gangs mended",
    "reservations of quota",
    "reservations moved",
    "reservations made anew",
    "reservations taken over",
    "jobs that want other nodes than the head",
    "choices in which the policy protects",
    "promises that could not be kept",
    "promises kept",
    "promised tasks that started elsewhere",
    "jobs that waited too long",
    "jobs beyond the pending limit",
    "nodes chosen for their layers",
    "nodes chosen by preference",
    "plans on a preferred node",
    "evictions refused",
    "changes of protection",
    "placements among many holders of their layers",
    "tasks turned aside by a taint or a label",
    "tasks turned aside by affinity to a node",
    "tasks turned aside by affinity to a zone",
    "tasks turned aside by affinity to their kind",
    "tasks turned aside by anti-affinity to a node",
    "tasks turned aside by anti-affinity to a zone",
    "tasks turned aside by a spread",
    "jobs that only the rules keep out",
    "second tries after a placement opened a node",
    "nodes that evictions open under the rules",
    "changes of a busy node",
    "changes of a running gang",
    "changes of a waiting gang",
    "changes of a taint",
    "strangers that came or went",
    "tasks withdrawn",
    "exits that others began",
];

/// Once in 200.
const RARE_MECHANISMS: &[&str] = &[
    "bursts of five plans or more",
    "plans by rank for a gang",
    "tenures doubled again",
    "reservations that yielded to a rank",
    "victims three levels down or more",
    "gangs that had to be arranged",
    "forecasts that had to be arranged",
    "promises that lost their node or gang",
    "promises withdrawn",
    "promises that the rules hold up",
    "reservations on a node that no longer suits",
];

/// Once in 20 scenarios for a GPU cluster.
const GPU_MECHANISMS: &[&str] = &[
    "fractions that share a device",
    "plans that clear shared devices",
    "flavors taken for being guaranteed",
    "jobs stopped on every flavor",
    "tasks charged anew for another flavor",
    "plans on chosen flavors",
    "reservations of a flavor that comes sooner than nodes",
    "starts in a required domain",
    "starts with a preferred domain",
    "forecasts within a domain",
    "plans within a domain",
    "nodes chosen by the placement policy",
    "refusals of the placement policy",
    "nodes chosen by preference",
    "domains chosen by preference",
    "defaults that would strand devices",
];

#[test]
fn the_core_decides_as_the_reference_does() {
    let common = MECHANISMS.iter().map(|&it| (it, 20));
    compare(ALL_SEEDS, false, common.chain(RARE_MECHANISMS.iter().map(|&it| (it, 200))));
}

#[test]
fn it_does_so_with_fractions_flavors_topology_and_placement_policies() {
    compare(GPU_SEEDS, true, GPU_MECHANISMS.iter().map(|&it| (it, 20)));
}

/// Each mechanism comes with in how many scenarios it must act once.
fn compare(all_seeds: u64, has_gpus: bool, mechanisms: impl Iterator<Item = (&'static str, u64)>) {
    let (first, seeds) = seeds::chosen(all_seeds);
    let mut totals = Counts::new();
    let mut failed = Vec::new();
    for seed in first..first + seeds {
        let counts =
            std::panic::catch_unwind(|| scenario::run(seed, has_gpus)).unwrap_or_else(|_| {
                eprintln!("that was APPORTION_FIRST_SEED={seed} APPORTION_SEEDS=1");
                failed.push(seed);
                Counts::new()
            });
        assert!(failed.len() < FAILURES_SHOWN, "seeds {failed:?} failed, and perhaps more");
        for (mechanism, count) in counts {
            *totals.entry(mechanism).or_default() += count;
        }
    }
    assert!(failed.is_empty(), "seeds {failed:?} failed");
    println!("{totals:#?}");
    if seeds >= all_seeds {
        assert!(totals.get(scenario::CUT_SHORT).is_none_or(|&count| count <= seeds / 20));
        for (mechanism, one_in) in mechanisms {
            let count = totals.get(mechanism).copied().unwrap_or(0);
            assert!(count >= seeds / one_in, "{seeds} scenarios had only {count} {mechanism}");
        }
    }
}
