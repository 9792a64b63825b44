//! The measures that are taken job by job.

use apportion_core::{Millis, seconds};

use super::times::departures;
use super::utilisation::Stretch;
use super::{Measures, Sorted, Times, Yardstick, held, jain, ratio, spans};
use crate::record::{Outcome, Record};
use crate::workload::Workload;

#[derive(Clone, Default)]
struct Fate {
    is_measured: bool,
    is_rejected: bool,
    is_unfinished: bool,
    ended: Millis,
    wait: f64,
    finish_time_fairness: f64,
    evictions: u64,
    lost_work: f64,
    /// The amount times the milliseconds, while jobs arrive.
    held_time: f64,
    domains: Option<u64>,
    /// Its attempts' start-up times, as a stretch of [`Fates::start_ups`].
    start_ups: std::ops::Range<usize>,
}

pub(super) struct Fates {
    by_job: Vec<Fate>,
    start_ups: Vec<f64>,
    times: Times,
    capacity_time: f64,
}

impl Fates {
    pub fn of(workload: &Workload, record: &Record, yardstick: &Yardstick) -> Self {
        let (mut by_job, mut start_ups) = (vec![Fate::default(); workload.jobs.len()], Vec::new());
        let (times, resource) = (Times::of(workload, record), yardstick.resource.as_str());
        let arriving = Stretch::of_arrivals(workload, record, yardstick.from);
        let departures = departures(workload, record);
        for attempts in record.attempts_by_task().chunk_by(|a, b| a.job == b.job) {
            let (index, first) = (attempts[0].job as usize, start_ups.len());
            let (job, outcome, fate) =
                (&workload.jobs[index], &record.jobs[index], &mut by_job[index]);
            start_ups.extend(attempts.iter().filter_map(|it| {
                let at_the_end = (it.outcome == Outcome::Unfinished).then_some(record.horizon());
                Some(seconds((it.started.or(at_the_end)? - it.submitted).max(0)))
            }));
            let cut_short = attempts
                .iter()
                .filter(|it| matches!(it.outcome, Outcome::Preempted | Outcome::Lost));
            let lost = cut_short.filter_map(|it| {
                let held = held(job.request_of(it.task), &it.placement?, resource);
                Some(held * seconds(it.ended? - it.started? - it.kept))
            });
            let submitted = job.submitted;
            let end = departures.get(&index).map_or(record.horizon(), |left| *left).max(submitted);
            let is_unfinished = !outcome.rejected && outcome.unfinished_tasks > 0;
            let held_time = attempts.iter().filter_map(|it| {
                let held = held(job.request_of(it.task), &it.placement?, resource);
                Some(held * arriving.held_for(it))
            });
            *fate = Fate {
                is_measured: submitted >= yardstick.from,
                is_rejected: outcome.rejected,
                is_unfinished,
                ended: submitted + times.jobs[index].completion,
                wait: seconds(outcome.first_placed.unwrap_or(end) - submitted),
                evictions: attempts
                    .iter()
                    .filter(|attempt| attempt.outcome == Outcome::Preempted)
                    .count() as u64,
                lost_work: lost.fold(0.0, |sum, work| sum + work) / yardstick.per_unit(),
                held_time: held_time.sum(),
                start_ups: first..start_ups.len(),
                ..Fate::default()
            };
        }
        for span in spans(workload, record) {
            by_job[span.job].domains = Some(span.domains);
        }
        let crowd = Crowd::of(workload, &by_job[..record.jobs.len()]);
        for ((job, times), fate) in workload.jobs.iter().zip(&times.jobs).zip(&mut by_job) {
            fate.finish_time_fairness =
                times.over_private_run(crowd.mean(job.submitted, fate.ended));
        }
        let capacity_time = arriving.capacity_time(workload, resource);
        Self { by_job, start_ups, times, capacity_time }
    }

    /// With their completion times and their waits.
    pub fn measure(&self, jobs: &[usize]) -> (Measures, [Sorted; 2]) {
        let fates = || jobs.iter().map(|&job| &self.by_job[job]);
        let all: Vec<&Fate> = fates().filter(|fate| fate.is_measured).collect();
        let timed = || {
            jobs.iter()
                .filter(|&&job| self.by_job[job].is_measured && !self.by_job[job].is_rejected)
        };
        let completions = Sorted::of(timed().map(|&job| seconds(self.times.jobs[job].completion)));
        let task_waits =
            Sorted::of(timed().flat_map(|&job| self.times.task_waits(job)).map(|it| seconds(*it)));
        let admitted = || all.iter().filter(|fate| !fate.is_rejected);
        let waits = Sorted::of(admitted().map(|fate| fate.wait));
        let slowdowns = Sorted::of(timed().map(|&job| self.times.jobs[job].slowdown()));
        let finish_times = Sorted::of(admitted().map(|fate| fate.finish_time_fairness));
        let start_ups = Sorted::of(
            admitted().flat_map(|fate| &self.start_ups[fate.start_ups.clone()]).copied(),
        );
        let domains = Sorted::of(admitted().filter_map(|fate| Some(fate.domains? as f64)));
        let measures = Measures {
            jobs: all.len() as u64,
            rejected: (all.len() - waits.values().len()) as u64,
            unfinished: admitted().filter(|fate| fate.is_unfinished).count() as u64,
            waited: admitted()
                .filter(|fate| {
                    self.start_ups[fate.start_ups.clone()]
                        .iter()
                        .chain([&fate.wait])
                        .any(|it| *it > 0.0)
                })
                .count() as u64,
            completion_mean: completions.mean(),
            completion_p50: completions.percentile(50),
            completion_p95: completions.percentile(95),
            task_wait_mean: task_waits.mean(),
            task_wait_p95: task_waits.percentile(95),
            wait_mean: waits.mean(),
            wait_p50: waits.percentile(50),
            wait_p95: waits.percentile(95),
            wait_p99: waits.percentile(99),
            wait_max: waits.percentile(100),
            slowdown_mean: slowdowns.mean(),
            slowdown_p95: slowdowns.percentile(95),
            utilisation: ratio(
                fates().fold(0.0, |sum, it| sum + it.held_time),
                self.capacity_time,
                0.0,
            ),
            jain_of_jobs: jain(slowdowns.values().iter().map(|slowdown| 1.0 / slowdown)),
            finish_time_fairness_p50: finish_times.percentile(50),
            finish_time_fairness_p95: finish_times.percentile(95),
            finish_time_fairness_max: finish_times.percentile(100),
            evictions: admitted().map(|fate| fate.evictions).sum(),
            lost_work: admitted().fold(0.0, |sum, fate| sum + fate.lost_work),
            startup_mean: start_ups.mean(),
            startup_p95: start_ups.percentile(95),
            domains_mean: (!domains.values().is_empty()).then(|| domains.mean()),
            domains_max: domains.values().last().copied(),
            ..Measures::default()
        };
        (measures, [completions, waits])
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
            .flat_map(|(job, fate)| [(job.submitted, 1), (fate.ended, -1)]);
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
