//! Keeps a backlog that fits nowhere from being looked through at every pass.
//!
//! A line's summaries cannot rule out unlike requests that are mixed, since together they seem to
//! want little. So once backfilling has wasted enough time, each shape that fits nowhere falls
//! asleep and is left out of the summaries, until some node has room for it.

use super::Scheduler;
use crate::amounts::Lanes;
use crate::ids::Index;
use crate::tree::Sweep;

/// Putting a job to sleep costs about as much as looking at it this many times.
const LOOKS_FOR_EACH_JOB: u64 = 16;

/// Past this many kinds of room, the rest are merged into one.
const ROOMS_KEPT: usize = 16;

#[derive(Default)]
pub(super) struct Dormancy {
    /// At entries of lines, while backfilling, since shapes last fell asleep.
    looks: u64,
    asleep: Vec<Index>,
    /// They fitted nowhere in this sweep, and after so many changes to nodes.
    checked: (Sweep, u64),
}

impl Scheduler {
    pub(super) fn note_backfill_effort(&mut self, looks: u64) {
        self.dormancy.looks += looks;
        if self.dormancy.looks <= LOOKS_FOR_EACH_JOB * self.jobs.len() as u64 {
            return;
        }
        self.dormancy.looks = 0;
        self.wake_shapes_that_fit();
        let hopeless: Vec<Index> = (self.shapes.waited_for())
            .filter(|&shape| !self.shapes[shape].is_asleep() && !self.fits_somewhere(shape))
            .collect();
        if hopeless.is_empty() {
            return;
        }
        hopeless.iter().for_each(|&shape| self.shapes.put_to_sleep(shape));
        self.dormancy.asleep.extend(hopeless);
        for job in self.jobs.indices() {
            if self.jobs[job].asks.iter().any(|ask| self.shapes[ask.terms.shape].is_asleep()) {
                self.sync_job(job);
            }
        }
    }

    /// Must come before a gate that leaves sleepers out. Within a sweep, room only shrinks.
    pub(super) fn wake_shapes_that_fit(&mut self) {
        let (sweep, changes) = self.dormancy.checked;
        if sweep == self.pass.sweep {
            return;
        }
        self.dormancy.checked = (self.pass.sweep, self.nodes.changes());
        if self.dormancy.asleep.is_empty() {
            return;
        }
        let rooms = self.new_rooms(changes);
        let mut asleep = std::mem::take(&mut self.dormancy.asleep);
        asleep.retain(|&index| {
            // A shape that was dropped may have left its index to one that is awake.
            let Some(shape) = self.shapes.table.get(index).filter(|it| it.is_asleep()) else {
                return false;
            };
            let may_fit = rooms.iter().any(|room| shape.least.may_fit_in(room));
            let wakes = !shape.is_waited_for() || may_fit && self.fits_somewhere(index);
            if wakes {
                self.wake(index);
            }
            !wakes
        });
        self.dormancy.asleep = asleep;
    }

    fn wake(&mut self, shape: Index) {
        for job in self.shapes.wake(shape) {
            if self.jobs.get(job).is_some() {
                self.sync_job(job);
            }
        }
    }

    /// What has begun to fit since so many changes to nodes fits in one of these.
    fn new_rooms(&self, changes: u64) -> Vec<Lanes> {
        if self.nodes.has_voided_bookmarks_since(changes) {
            return vec![self.nodes.most_free()];
        }
        let mut rooms: Vec<Lanes> = Vec::new();
        self.nodes.changed_since(changes, |node| {
            let room = self.nodes[node].free.lanes();
            if rooms.iter().any(|larger| room.may_fit_in(larger)) {
                return;
            }
            rooms.retain(|smaller| !smaller.may_fit_in(&room));
            match rooms.get_mut(ROOMS_KEPT - 1) {
                Some(last) => *last = last.max(room),
                None => rooms.push(room),
            }
        });
        rooms
    }

    fn fits_somewhere(&self, shape: Index) -> bool {
        self.first_fit(&self.shapes[shape], |_, _| true).is_some()
    }
}
