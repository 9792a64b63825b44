//! The figures of a run. The field names are those of its JSON.

use std::collections::BTreeMap;
use std::sync::Arc;

use apportion_config::settings::backfill_name;
use apportion_core::policy::Slot;
use apportion_core::{Millis, SECOND};
use serde::Serialize;

use super::Seconds;
use crate::measure::{Sorted, Stranded, Times, spans, utilisation};
use crate::record::{Attempt, Outcome, Record};
use crate::reshape::{OfferedLoad, offered_load};
use crate::timing::Timing;
use crate::workload::{Change, Workload};
use crate::world::busy_cores;

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub jobs: JobCounts,
    /// From submission to the end, of the jobs that were not rejected. An unfinished one ends with the run.
    pub completion: Spread,
    /// All that each of their tasks waited for room, over its attempts.
    pub task_wait: Spread,
    pub slowdown: Slowdown,
    /// From submission to first placement, of the jobs that had one.
    pub wait: Spread,
    pub allocations: u64,
    pub preemptions: u64,
    /// Attempts that ended because a node failed.
    pub lost: u64,
    pub makespan: Seconds,
    /// The fraction of each resource that was set aside, while jobs arrived. A
    /// flavor has an entry of its own, and counts in its resource's too.
    pub utilisation: BTreeMap<String, f64>,
    pub offered_load: OfferedLoad,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stranded: Option<Stranded>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domains: Option<Domains>,
    pub startup: StartUp,
    pub core_seconds: CoreTime,
    pub reasons: ReasonCounts,
    /// Those in force at the start.
    pub policies: BTreeMap<String, String>,
    pub backfill: &'static str,
    /// How often an event puts in another policy.
    #[serde(skip)]
    pub swaps: usize,
    /// How many rows or jobs met each reason.
    pub skipped: BTreeMap<&'static str, u64>,
    pub rejected: BTreeMap<String, u64>,
    pub still_waiting: BTreeMap<String, u64>,
    /// The leaves that had jobs, by name.
    pub queues: Vec<QueueSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
}

/// `read` is the sum of the others.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct JobCounts {
    pub read: u64,
    pub skipped: u64,
    pub rejected: u64,
    pub finished: u64,
    pub unfinished: u64,
    /// Those of the unfinished that were due after the run was stopped.
    #[serde(skip)]
    pub never_submitted: u64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Slowdown {
    pub mean: f64,
    pub p95: f64,
}

/// Percentiles are by nearest rank. All is zero where there are no values.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Spread {
    pub sum: Seconds,
    pub mean: f64,
    pub p50: Seconds,
    pub p95: Seconds,
    pub max: Seconds,
}

impl Spread {
    pub(crate) fn of(mut times: Vec<Millis>) -> Self {
        if times.is_empty() {
            return Self::default();
        }
        times.sort_unstable();
        let sum: i128 = times.iter().map(|&time| i128::from(time)).sum();
        let percentile =
            |percent: usize| Seconds(times[(times.len() * percent).div_ceil(100) - 1].into());
        Self {
            sum: Seconds(sum),
            mean: sum as f64 / (times.len() as f64 * SECOND as f64),
            p50: percentile(50),
            p95: percentile(95),
            max: percentile(100),
        }
    }
}

/// Of the attempts that began to run. `total` is the sum of the three parts.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct StartUp {
    pub total: Spread,
    pub room: Spread,
    pub grace: Spread,
    pub load: Spread,
}

impl StartUp {
    fn of(record: &Record) -> Self {
        let spread = |part: fn(&Attempt) -> Option<Millis>| {
            let started = record.attempts.iter().filter(|attempt| attempt.started.is_some());
            Spread::of(started.filter_map(part).collect())
        };
        Self {
            total: spread(|attempt| Some(attempt.started? - attempt.submitted)),
            room: spread(Attempt::room),
            grace: spread(|attempt| Some(attempt.awaited_victims)),
            load: spread(Attempt::load),
        }
    }
}

/// The nodes' own cores, times the seconds for which tasks held them.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CoreTime {
    pub set_aside: f64,
    /// The part that was beyond the tasks' threads.
    pub unusable: f64,
}

impl CoreTime {
    fn of(workload: &Workload, record: &Record) -> Self {
        let (mut set_aside, mut unusable) = (0, 0);
        for attempt in &record.attempts {
            let Some(placed) = attempt.placement else { continue };
            let held_for = i128::from(attempt.held_for(record.end));
            let busy =
                busy_cores(workload.jobs[attempt.job as usize].request_of(attempt.task), &placed);
            set_aside += i128::from(placed.cores) * held_for;
            unusable += i128::from(placed.cores - busy) * held_for;
        }
        // Both factors are in thousandths.
        Self { set_aside: set_aside as f64 / 1e6, unusable: unusable as f64 / 1e6 }
    }
}

/// How many domains the gangs that were placed span.
#[derive(Clone, Debug, Serialize)]
pub struct Domains {
    pub mean: f64,
    pub max: u64,
    /// In the workload's order.
    pub gangs: Vec<GangSpan>,
}

#[derive(Clone, Debug, Serialize)]
pub struct GangSpan {
    pub job: Arc<str>,
    pub label: String,
    pub domains: u64,
}

impl Domains {
    fn of(workload: &Workload, record: &Record) -> Option<Self> {
        let gangs = spans(workload, record).into_iter().map(|span| GangSpan {
            job: workload.jobs[span.job].name.clone(),
            label: span.label.to_owned(),
            domains: span.domains,
        });
        let gangs: Vec<GangSpan> = gangs.collect();
        let counts = || gangs.iter().map(|gang| gang.domains);
        let (max, sum) = (counts().max()?, counts().sum::<u64>());
        Some(Self { mean: sum as f64 / gangs.len() as f64, max, gangs })
    }
}

/// By the stable name of each kind of reason.
#[derive(Clone, Debug, Serialize)]
pub struct ReasonCounts {
    /// Attempts.
    pub waited: BTreeMap<&'static str, u64>,
    /// Attempts, even those that then finished within their grace.
    pub evicted: BTreeMap<&'static str, u64>,
    /// Jobs.
    pub rejected: BTreeMap<&'static str, u64>,
}

impl ReasonCounts {
    fn of(record: &Record) -> Self {
        let waits = record.attempts.iter().filter_map(|attempt| record.wait_of(attempt));
        Self {
            waited: tally(waits.map(|reason| reason.kind())),
            evicted: tally(record.evictions.iter().map(|eviction| eviction.cause.kind())),
            rejected: tally(record.jobs.iter().filter_map(|job| Some(job.rejection()?.0))),
        }
    }
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, u64> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

#[derive(Clone, Debug, Serialize)]
pub struct QueueSummary {
    pub name: String,
    pub display_name: String,
    pub jobs: u64,
    /// How many of them had a task placed, and so count in `wait`.
    pub placed: u64,
    pub completion: Spread,
    pub wait: Spread,
}

#[derive(Default)]
struct QueueTimes {
    jobs: u64,
    completions: Vec<Millis>,
    waits: Vec<Millis>,
}

impl Summary {
    pub fn new(workload: &Workload, record: &Record, timing: Option<Timing>) -> Self {
        let names = &workload.display_names;
        let skipped: u64 = workload.skipped.values().sum();
        let mut jobs = JobCounts {
            read: workload.jobs.len() as u64 + skipped,
            skipped,
            never_submitted: (workload.jobs.len() - record.jobs.len()) as u64,
            ..JobCounts::default()
        };
        let admitted = record.jobs.iter().filter(|job| !job.rejected);
        let mut by_queue: BTreeMap<&str, QueueTimes> = BTreeMap::new();
        // Before the times, since each takes much memory for a long log.
        let offered_load = offered_load(workload);
        let times = Times::of(workload, record);
        let timed = || (0..record.jobs.len()).filter(|&job| !record.jobs[job].rejected);
        let slowdowns = Sorted::of(timed().map(|job| times.jobs[job].slowdown()));
        for ((job, outcome), times) in workload.jobs.iter().zip(&record.jobs).zip(&times.jobs) {
            jobs.rejected += u64::from(outcome.rejected);
            jobs.finished += u64::from(outcome.unfinished_tasks == 0);
            let queue = by_queue.entry(&job.queue).or_default();
            queue.jobs += 1;
            queue.completions.extend((!outcome.rejected).then_some(times.completion));
            queue.waits.extend(outcome.first_placed.map(|placed| placed - job.submitted));
        }
        jobs.unfinished = jobs.read - jobs.skipped - jobs.rejected - jobs.finished;
        let ended_as = |outcome| {
            record.attempts.iter().filter(|attempt| attempt.outcome == outcome).count() as u64
        };
        Self {
            jobs,
            completion: Spread::of(timed().map(|job| times.jobs[job].completion).collect()),
            task_wait: Spread::of(timed().flat_map(|job| times.task_waits(job)).copied().collect()),
            slowdown: Slowdown { mean: slowdowns.mean(), p95: slowdowns.percentile(95) },
            wait: Spread::of(by_queue.values().flat_map(|queue| &queue.waits).copied().collect()),
            allocations: record
                .attempts
                .iter()
                .filter(|attempt| attempt.placement.is_some())
                .count() as u64,
            preemptions: ended_as(Outcome::Preempted),
            lost: ended_as(Outcome::Lost),
            makespan: Seconds(record.end.into()),
            utilisation: utilisation(workload, record),
            offered_load,
            stranded: Stranded::of(workload, record, workload.submissions().0),
            domains: Domains::of(workload, record),
            startup: StartUp::of(record),
            core_seconds: CoreTime::of(workload, record),
            reasons: ReasonCounts::of(record),
            policies: Slot::ALL
                .map(|slot| (slot.to_string(), workload.policy(slot).to_string()))
                .into(),
            backfill: backfill_name(workload.settings.backfill),
            swaps: workload
                .events
                .iter()
                .filter(|it| matches!(it.change, Change::Policy(..)))
                .count(),
            skipped: workload.skipped.clone(),
            rejected: tally(
                record.jobs.iter().filter_map(|job| Some(names.reword(job.rejection()?.1))),
            ),
            still_waiting: tally(
                admitted.filter_map(|job| Some(names.reword(job.obstacle.as_ref()?))),
            ),
            queues: by_queue
                .into_iter()
                .map(|(name, QueueTimes { jobs, completions, waits })| QueueSummary {
                    name: name.to_owned(),
                    display_name: names.of(name).to_owned(),
                    jobs,
                    placed: waits.len() as u64,
                    completion: Spread::of(completions),
                    wait: Spread::of(waits),
                })
                .collect(),
            timing,
        }
    }
}
