//! A block bootstrap: the workload is cut into stretches of time, which are drawn with replacement.
//! Whole stretches keep the bursts, the daily cycle, and who was active together.

use apportion_core::{DAY, Millis};
use serde::Serialize;

use super::Arrivals;
use crate::workload::{Job, Workload};

/// With fewer, a resample says more about the cutting than about the workload.
const LEAST_JOBS: usize = 30;
pub(crate) const LEAST_FILLED_BLOCKS: usize = 4;
const LEAST_CALENDAR_BLOCKS: Millis = 8;
const USUAL_BLOCKS: Millis = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Blocks {
    /// In milliseconds. The last may be shorter.
    pub length: Millis,
    pub count: usize,
}

impl Blocks {
    /// Weeks or days where there are enough of them. The error says why it cannot be resampled.
    pub fn of(workload: &Workload) -> Result<Self, String> {
        if workload.jobs.len() < LEAST_JOBS {
            return Err(format!("it has fewer than {LEAST_JOBS} jobs"));
        }
        let span = Arrivals::of(workload).span() + 1;
        let calendar =
            [7 * DAY, DAY].into_iter().find(|length| span >= LEAST_CALENDAR_BLOCKS * length);
        let length = calendar.unwrap_or((span + USUAL_BLOCKS - 1) / USUAL_BLOCKS);
        let blocks = Self { length, count: ((span + length - 1) / length) as usize };
        if blocks.cut(workload).filter(|jobs| !jobs.is_empty()).count() < LEAST_FILLED_BLOCKS {
            return Err(format!("its jobs arrive in fewer than {LEAST_FILLED_BLOCKS} bursts"));
        }
        Ok(blocks)
    }

    /// For a variant whose arrivals are scaled to another load: the same jobs fall in each block.
    pub fn stretched(self, from: &Workload, to: &Workload) -> Self {
        let [from, to] = [from, to].map(|it| (Arrivals::of(it).span() + 1) as f64);
        Self { length: ((self.length as f64 * (to / from)).ceil() as Millis).max(1), ..self }
    }

    /// The jobs of each block. Strays are in none.
    pub(crate) fn cut(self, workload: &Workload) -> impl Iterator<Item = &[Job]> {
        let Arrivals { jobs, first, .. } = Arrivals::of(workload);
        let jobs = &workload.jobs[jobs];
        let start_of = move |block: usize| {
            jobs.partition_point(|job| job.submitted < first + block as Millis * self.length)
        };
        (0..self.count).map(move |block| &jobs[start_of(block)..start_of(block + 1)])
    }

    /// As long as the workload, with its strays where they were. The same seed and number give the
    /// same draws, whatever else differs between two workloads.
    pub fn resample(self, workload: &Workload, seed: u64, number: usize) -> Workload {
        let mut random = fastrand::Rng::with_seed(
            seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(number as u64),
        );
        let (arrivals, blocks) = (Arrivals::of(workload), Vec::from_iter(self.cut(workload)));
        let mut jobs = Vec::with_capacity(workload.jobs.len());
        jobs.extend_from_slice(&workload.jobs[..arrivals.jobs.start]);
        let mut now = arrivals.first;
        while now <= arrivals.last {
            let drawn = random.u64(..self.count as u64) as usize;
            let start = arrivals.first + drawn as Millis * self.length;
            let moved = blocks[drawn].iter().map(|job| {
                let mut moved = job.clone();
                moved.submitted += now - start;
                moved
            });
            jobs.extend(moved.take_while(|job| job.submitted <= arrivals.last));
            now += (arrivals.last + 1 - start).clamp(1, self.length);
        }
        jobs.extend_from_slice(&workload.jobs[arrivals.jobs.end..]);
        workload.with_jobs(jobs)
    }
}
