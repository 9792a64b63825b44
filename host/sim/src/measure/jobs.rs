//! The measures that are taken job by job.

use std::collections::BTreeMap;

use apportion_core::{Millis, Request, SECOND, seconds};

use super::shares::held;
use super::{Measures, Yardstick, jain, ratio, spans};
use crate::record::{Outcome, Record};
use crate::workload::{Job, Workload};

/// Keeps very short jobs from swamping ratios to their run time.
const SHORTEST_RUN: Millis = 10 * SECOND;

/// A job that had not started or ended when the run did counts as if it had then. Leaving it out
/// would flatter a rule that starves it.
#[derive(Clone, Default)]
struct Fate {
    is_measured: bool,
    is_rejected: bool,
    is_unfinished: bool,
    ended: Millis,
    wait: f64,
    slowdown: f64,
    finish_time_fairness: f64,
    evictions: u64,
    lost_work: f64,
    domains: Option<u64>,
    /// Its attempts' start-up times, as a stretch of [`Fates::start_ups`].
    start_ups: std::ops::Range<usize>,
}

pub(super) struct Fates {
    by_job: Vec<Fate>,
    start_ups: Vec<f64>,
}

impl Fates {
    pub fn of(workload: &Workload, record: &Record, yardstick: &Yardstick) -> Self {
        let (mut by_job, mut start_ups) = (vec![Fate::default(); workload.jobs.len()], Vec::new());
        for attempts in record.attempts_by_task().chunk_by(|a, b| a.job == b.job) {
            let (index, first) = (attempts[0].job as usize, start_ups.len());
            let (job, outcome, fate) =
                (&workload.jobs[index], &record.jobs[index], &mut by_job[index]);
            start_ups.extend(attempts.iter().filter_map(|it| {
                let at_the_end = (it.outcome == Outcome::Unfinished).then_some(record.end);
                Some(seconds((it.started.or(at_the_end)? - it.submitted).max(0)))
            }));
            let cut_short = attempts
                .iter()
                .filter(|it| matches!(it.outcome, Outcome::Preempted | Outcome::Lost));
            let lost = cut_short.filter_map(|it| {
                let held = held(job.request_of(it.task), &it.placement?, yardstick);
                Some(held as f64 * seconds(it.ended? - it.started?))
            });
            let (submitted, end) = (job.spec.submitted, record.end.max(job.spec.submitted));
            let is_unfinished = !outcome.rejected && outcome.unfinished_tasks > 0;
            let ended = attempts
                .iter()
                .filter_map(|attempt| attempt.ended)
                .max()
                .filter(|_| !is_unfinished);
            *fate = Fate {
                is_measured: submitted >= yardstick.from,
                is_rejected: outcome.rejected,
                is_unfinished,
                ended: if outcome.rejected { submitted } else { ended.unwrap_or(end) },
                wait: seconds(outcome.first_placed.unwrap_or(end) - submitted),
                evictions: attempts
                    .iter()
                    .filter(|attempt| attempt.outcome == Outcome::Preempted)
                    .count() as u64,
                lost_work: lost.fold(0.0, |sum, work| sum + work) / yardstick.per_unit(),
                start_ups: first..start_ups.len(),
                ..Fate::default()
            };
        }
        for span in spans(workload, record) {
            by_job[span.job].domains = Some(span.domains);
        }
        let (crowd, capacity) =
            (Crowd::of(workload, &by_job[..record.jobs.len()]), capacity(workload));
        for (job, fate) in
            workload.jobs.iter().zip(&mut by_job).filter(|(_, fate)| fate.is_measured)
        {
            let (submitted, width) = (job.spec.submitted, width(job, &capacity));
            // A job that is wider than its part of the cluster would take that much longer.
            let took_over = |parts: f64| {
                (fate.ended - submitted) as f64
                    / (job.duration as f64 * (width * parts).max(1.0)).max(SHORTEST_RUN as f64)
            };
            (fate.slowdown, fate.finish_time_fairness) =
                (took_over(1.0).max(1.0), took_over(crowd.mean(submitted, fate.ended)));
        }
        Self { by_job, start_ups }
    }

    /// With the percentiles of their waits.
    pub fn measure(&self, jobs: impl Iterator<Item = usize>) -> (Measures, Vec<f64>) {
        let all: Vec<&Fate> =
            jobs.map(|job| &self.by_job[job]).filter(|fate| fate.is_measured).collect();
        let admitted = || all.iter().filter(|fate| !fate.is_rejected);
        let waits = Sorted::of(admitted().map(|fate| fate.wait));
        let slowdowns = Sorted::of(admitted().map(|fate| fate.slowdown));
        let finish_times = Sorted::of(admitted().map(|fate| fate.finish_time_fairness));
        let start_ups = Sorted::of(
            admitted().flat_map(|fate| &self.start_ups[fate.start_ups.clone()]).copied(),
        );
        let domains = Sorted::of(admitted().filter_map(|fate| Some(fate.domains? as f64)));
        let measures = Measures {
            jobs: all.len() as u64,
            rejected: (all.len() - waits.0.len()) as u64,
            unfinished: admitted().filter(|fate| fate.is_unfinished).count() as u64,
            waited: admitted()
                .filter(|fate| {
                    self.start_ups[fate.start_ups.clone()]
                        .iter()
                        .chain([&fate.wait])
                        .any(|it| *it > 0.0)
                })
                .count() as u64,
            wait_mean: waits.mean(),
            wait_p50: waits.percentile(50),
            wait_p95: waits.percentile(95),
            wait_p99: waits.percentile(99),
            wait_max: waits.percentile(100),
            slowdown_mean: slowdowns.mean(),
            slowdown_p95: slowdowns.percentile(95),
            jain_of_jobs: jain(slowdowns.0.iter().map(|slowdown| 1.0 / slowdown)),
            finish_time_fairness_p50: finish_times.percentile(50),
            finish_time_fairness_p95: finish_times.percentile(95),
            finish_time_fairness_max: finish_times.percentile(100),
            evictions: admitted().map(|fate| fate.evictions).sum(),
            lost_work: admitted().fold(0.0, |sum, fate| sum + fate.lost_work),
            startup_mean: start_ups.mean(),
            startup_p95: start_ups.percentile(95),
            domains_mean: (!domains.0.is_empty()).then(|| domains.mean()),
            domains_max: domains.0.last().copied(),
            ..Measures::default()
        };
        (measures, (0..=100).map(|percent| waits.percentile(percent)).collect())
    }
}

struct Sorted(Vec<f64>);

impl Sorted {
    fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.collect();
        values.sort_unstable_by(f64::total_cmp);
        Self(values)
    }

    fn mean(&self) -> f64 {
        ratio(self.0.iter().sum(), self.0.len() as f64, 0.0)
    }

    /// By nearest rank.
    fn percentile(&self, percent: usize) -> f64 {
        self.0.get((self.0.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(0.0)
    }
}

/// How many jobs were in the system, summed over time up to each change.
struct Crowd(Vec<(Millis, f64)>);

impl Crowd {
    fn of(workload: &Workload, fates: &[Fate]) -> Self {
        let stays = workload
            .jobs
            .iter()
            .zip(fates)
            .flat_map(|(job, fate)| [(job.spec.submitted, 1), (fate.ended, -1)]);
        let mut changes: Vec<(Millis, i64)> = stays.collect();
        changes.sort_unstable();
        let (mut last, mut present, mut sum) = (0, 0, 0.0);
        let sums = changes.into_iter().map(|(at, change)| {
            sum += present as f64 * (at - last) as f64;
            (last, present) = (at, present + change);
            (at, sum)
        });
        Self(sums.collect())
    }

    /// Both times must be those of changes.
    fn mean(&self, from: Millis, to: Millis) -> f64 {
        let sum = |until: Millis| self.0[self.0.partition_point(|&(at, _)| at < until)].1;
        ratio(sum(to) - sum(from), (to - from) as f64, 1.0)
    }
}

fn capacity(workload: &Workload) -> BTreeMap<&str, f64> {
    let mut capacity: BTreeMap<&str, f64> = BTreeMap::new();
    for (resource, &amount) in workload.nodes.iter().flat_map(|node| &node.spec.resources) {
        *capacity.entry(resource).or_default() += amount as f64;
    }
    capacity
}

/// The fraction of the cluster that all its tasks ask for, in the resource where that is largest.
fn width(job: &Job, capacity: &BTreeMap<&str, f64>) -> f64 {
    let fraction = |resource: &String| {
        let all = capacity.get(&**resource).copied().unwrap_or(0.0);
        let of_one = |request: &Request| request.resources.get(resource).copied().unwrap_or(0);
        job.requests()
            .map(|(it, tasks)| ratio(of_one(it) as f64, all, 0.0) * f64::from(tasks))
            .sum()
    };
    let resources = job.requests().flat_map(|(request, _)| request.resources.keys());
    resources.map(fraction).fold(0.0, f64::max)
}
