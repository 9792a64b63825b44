//! When a workload's jobs arrive, apart from a few strays. An export often has a job that was
//! submitted weeks before the rest, which must not set the pace of all.

use std::ops::Range;

use apportion_core::Millis;

use crate::workload::{Job, Workload};

/// At either end, at most one job in so many is a stray, or else a handful.
const JOBS_FOR_EACH_STRAY: usize = 20;
const HANDFUL: usize = 3;

/// Strays arrive this many times further apart than the others, and take this much of the time.
const STRAY_GAP: f64 = 20.0;
const STRAY_TIME: f64 = 0.02;

pub(crate) struct Arrivals {
    /// The positions of the jobs that are no strays.
    pub jobs: Range<usize>,
    /// How many of those before them were there from the start.
    pub found: usize,
    pub first: Millis,
    pub last: Millis,
}

impl Arrivals {
    pub fn of(workload: &Workload) -> Self {
        // What a recording finds on its cluster did not arrive.
        let found = workload.jobs.partition_point(|it| it.recorded.is_some() && it.submitted == 0);
        let found = if found + 1 < workload.jobs.len() { found } else { 0 };
        let Self { jobs, first, last, .. } = Self::without_strays(&workload.jobs[found..]);
        Self { jobs: found + jobs.start..found + jobs.end, found, first, last }
    }

    fn without_strays(all: &[Job]) -> Self {
        let at = |position: usize| all.get(position).map_or(0, |job| job.submitted);
        let (count, first, last) = (all.len(), at(0), at(all.len().saturating_sub(1)));
        let most = (count / JOBS_FOR_EACH_STRAY).max(HANDFUL.min(count / 5));
        let middle = if most > 0 { at(count - 1 - most) - at(most) } else { 0 };
        if middle == 0 {
            return Self { jobs: 0..count, found: 0, first, last };
        }
        let pace = middle as f64 / (count - 1 - 2 * most) as f64;
        let strays = |taken_by: &dyn Fn(usize) -> Millis| {
            let excess = |jobs: usize| taken_by(jobs) as f64 - STRAY_GAP * pace * jobs as f64;
            let jobs = (0..=most).max_by(|&a, &b| excess(a).total_cmp(&excess(b))).unwrap_or(0);
            if taken_by(jobs) as f64 > STRAY_TIME * middle as f64 { jobs } else { 0 }
        };
        let jobs =
            strays(&|jobs| at(jobs) - first)..count - strays(&|it| last - at(count - 1 - it));
        Self { first: at(jobs.start), last: at(jobs.end - 1), jobs, found: 0 }
    }

    pub fn span(&self) -> Millis {
        self.last - self.first
    }

    /// Whether most jobs run for longer than all take to arrive.
    pub fn is_batch(&self, workload: &Workload) -> bool {
        let long = workload.jobs.iter().filter(|job| job.duration >= self.span());
        2 * long.count() >= workload.jobs.len()
    }
}
