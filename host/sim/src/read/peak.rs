//! The most that a trace's jobs hold at once, if none of them waits.

use std::collections::BTreeSet;

use apportion_core::Amount;

use super::machine::{GPU, WHOLE};
use crate::workload::Job;

pub(super) fn peak_demand(jobs: &[Job], resource: &str) -> Amount {
    let mut changes = Vec::new();
    for job in jobs {
        for (request, tasks) in job.requests() {
            let Some(&amount) = request.resources.get(resource) else { continue };
            let (at, amount) = (job.submitted, i128::from(amount) * i128::from(tasks));
            changes.extend([(at, amount), (at + job.duration, -amount)]);
        }
    }
    // At one instant, ends sort before starts.
    changes.sort_unstable();
    let levels = changes.into_iter().scan(0, |level, (_, change)| {
        *level += change;
        Some(*level)
    });
    levels.max().unwrap_or(0).try_into().unwrap_or(Amount::MAX)
}

/// Whole devices. Each fraction takes the tightest that holds it, as it will in the run.
pub(super) fn peak_gpus(jobs: &[Job]) -> Amount {
    let (mut sets, mut changes) = (Vec::new(), Vec::new());
    for job in jobs {
        for (request, tasks) in job.requests() {
            let Some(&each) = request.resources.get(GPU) else { continue };
            let at = job.submitted;
            changes.extend([(at, true, sets.len()), (at + job.duration, false, sets.len())]);
            sets.push((each, tasks));
        }
    }
    changes.sort_unstable();
    let (mut shared, mut whole, mut peak) = (SharedDevices::default(), 0, 0);
    let mut held = vec![Vec::new(); sets.len()];
    for (_, starts, index) in changes {
        let (each, tasks) = sets[index];
        whole += i128::from(each / WHOLE) * i128::from(tasks) * if starts { 1 } else { -1 };
        let fraction = each % WHOLE;
        if starts && fraction > 0 {
            held[index] = (0..tasks).map(|_| shared.take(fraction)).collect();
        } else {
            std::mem::take(&mut held[index]).into_iter().for_each(|it| shared.add(it, fraction));
        }
        peak = peak.max(whole + shared.by_room.len() as i128);
    }
    (peak * i128::from(WHOLE)).try_into().unwrap_or(Amount::MAX)
}

#[derive(Default)]
struct SharedDevices {
    /// By number.
    room: Vec<Amount>,
    by_room: BTreeSet<(Amount, usize)>,
    unused: BTreeSet<usize>,
}

impl SharedDevices {
    /// Returns the device's number.
    fn take(&mut self, fraction: Amount) -> usize {
        let tightest = self.by_room.range((fraction, 0)..).next().map(|it| it.1);
        let device = tightest.or_else(|| self.unused.pop_first()).unwrap_or_else(|| {
            self.room.push(WHOLE);
            self.room.len() - 1
        });
        self.add(device, -fraction);
        device
    }

    fn add(&mut self, device: usize, room: Amount) {
        self.by_room.remove(&(self.room[device], device));
        self.room[device] += room;
        match self.room[device] {
            WHOLE => self.unused.insert(device),
            room => self.by_room.insert((room, device)),
        };
    }
}
