//! What really happened, beside what a run under the recorded rule got. The field names are JSON's.

use std::fmt;

use apportion_config::duration;
use apportion_core::{Millis, SECOND};
use serde::Serialize;

use crate::output::Spread;
use crate::record::{Outcome, Record};
use crate::workload::Workload;

/// The largest errors of a close replay and of a rough one.
const CLOSE: f64 = 0.1;
const ROUGH: f64 = 0.3;

/// An error in a wait is taken as a part of at least this, since binds alone take milliseconds.
const LEAST_WAIT: f64 = 1.0;

#[derive(Clone, Debug, Serialize)]
pub struct Fidelity {
    pub observed: Figures,
    pub replayed: Figures,
    pub trust: Trust,
}

#[derive(Clone, Debug, Serialize)]
pub struct Figures {
    /// The jobs that had a task placed, and so count in `wait`.
    pub placed: u64,
    pub wait: Spread,
    /// `None` if the recording does not say.
    pub preemptions: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Trust {
    pub verdict: Verdict,
    /// The largest of the relative errors in jobs placed, mean and p95 wait, and preemptions.
    pub error: f64,
    /// Of the tasks that were placed in both, the part that took the same node first.
    pub same_node: Option<f64>,
    /// What the recording lacks.
    pub doubts: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Close,
    Rough,
    Poor,
    /// No job waited or was evicted, or the recording has no rule, so agreement proves nothing.
    Untested,
}

impl Fidelity {
    /// `None` for a workload that is no recording. The run must be of the workload as it was read.
    pub fn of(workload: &Workload, record: &Record) -> Option<Self> {
        let replay = workload.replay.as_ref()?;
        let recorded = || workload.jobs.iter().filter_map(|job| job.recorded.as_deref());
        let evictions = recorded().flat_map(|job| &job.tasks).map(|it| u64::from(it.evictions));
        let observed = Figures::of(
            recorded().filter_map(|job| job.waited).collect(),
            replay.is_complete.then(|| evictions.sum()),
        );
        let waits = (workload.jobs.iter().zip(&record.jobs))
            .filter_map(|(job, outcome)| Some(outcome.first_placed? - job.submitted));
        let evicted = record.attempts.iter().filter(|it| it.outcome == Outcome::Preempted);
        let replayed = Figures::of(waits.collect(), Some(evicted.count() as u64));
        let error = replayed.error_against(&observed);
        let verdict = match error {
            _ if error > ROUGH => Verdict::Poor,
            _ if error > CLOSE => Verdict::Rough,
            _ if !replay.is_complete || !observed.shows_contention() => Verdict::Untested,
            _ => Verdict::Close,
        };
        let (same_node, doubts) = (same_node(workload, record), replay.doubts.clone());
        Some(Self { observed, replayed, trust: Trust { verdict, error, same_node, doubts } })
    }

    /// Each figure's name, as it really was, and as it was replayed.
    pub fn rows(&self) -> [[String; 3]; 4] {
        let row = |name: &str, show: fn(&Figures) -> String| {
            [name.to_owned(), show(&self.observed), show(&self.replayed)]
        };
        [
            row("jobs placed", |it| it.placed.to_string()),
            row("mean wait", |it| seconds(it.wait.mean)),
            row("p95 wait", |it| seconds(it.p95())),
            row("evictions", |it| {
                it.preemptions.map_or("not recorded".into(), |it| it.to_string())
            }),
        ]
    }
}

impl Figures {
    fn of(waits: Vec<Millis>, preemptions: Option<u64>) -> Self {
        Self { placed: waits.len() as u64, wait: Spread::of(waits), preemptions }
    }

    fn p95(&self) -> f64 {
        self.wait.p95.0 as f64 / SECOND as f64
    }

    fn shows_contention(&self) -> bool {
        self.p95().max(self.wait.mean) >= LEAST_WAIT || self.preemptions.is_some_and(|it| it > 0)
    }

    fn error_against(&self, real: &Self) -> f64 {
        let evictions = self.preemptions.zip(real.preemptions).unwrap_or_default();
        let pairs = [
            (self.placed as f64, real.placed as f64, 1.0),
            (self.wait.mean, real.wait.mean, LEAST_WAIT),
            (self.p95(), real.p95(), LEAST_WAIT),
            (evictions.0 as f64, evictions.1 as f64, 1.0),
        ];
        let errors = pairs.map(|(got, real, least)| (got - real).abs() / real.max(least));
        errors.into_iter().fold(0.0, f64::max)
    }
}

/// How far a comparison can be trusted.
impl fmt::Display for Trust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let error = format!("{:.0}%", (self.error * 100.0).ceil());
        match self.verdict {
            Verdict::Close if self.error == 0.0 => {
                write!(
                    f,
                    "The replay repeats these figures exactly, so rules can be compared on it."
                )
            }
            Verdict::Close => write!(
                f,
                "The replay is within {error} of what happened, so rules can be compared on it, but not by differences smaller than that."
            ),
            Verdict::Rough => write!(
                f,
                "The replay is off by up to {error}, so trust only differences between rules that are well above that."
            ),
            Verdict::Poor => write!(
                f,
                "The replay is off by up to {error}, so a comparison on it says little about the real cluster."
            ),
            Verdict::Untested => write!(
                f,
                "The replay agrees, but the recording has too little to test it on, so trust a comparison only as one on a made-up workload."
            ),
        }
    }
}

fn seconds(seconds: f64) -> String {
    match seconds < 60.0 {
        true => format!("{seconds:.2}s"),
        false => duration::format(seconds.round() as Millis * SECOND),
    }
}

fn same_node(workload: &Workload, record: &Record) -> Option<f64> {
    let mut firsts = record.attempts_by_task();
    firsts.dedup_by_key(|attempt| (attempt.job, attempt.task));
    let agreements = firsts.into_iter().filter_map(|attempt| {
        let job = workload.jobs[attempt.job as usize].recorded.as_ref()?;
        let task = Some(&job.tasks[attempt.task as usize]).filter(|it| it.bound.is_none())?;
        Some(task.ran_on? == attempt.placement?.node as usize)
    });
    let (same, all) = agreements.fold((0, 0), |(same, all), it| (same + u32::from(it), all + 1));
    (all > 0).then(|| f64::from(same) / f64::from(all))
}
