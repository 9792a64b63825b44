//! The equivalence classes that are known to fit nowhere: for this epoch, or until they are woken.

use rustc_hash::FxHashSet;

use super::pre_filter::{ASLEEP, ClassMask, OVER_QUOTA};
use super::tree::Epoch;
use crate::model::{ClassKey, Column, JobKey, Key, PodSet};
use crate::state::{Stamp, State};

const AWAKE: ClassMask = !(ASLEEP | OVER_QUOTA);
const MASK_BITS: usize = AWAKE.count_ones() as usize;

fn bit_of(class: ClassKey) -> usize {
    class.position() as usize % MASK_BITS
}

#[derive(Default)]
struct Entry {
    serial: Option<u64>,
    is_waited_for: bool,
    is_scarce: bool,
    /// The epoch in which this many of it last failed to fit together.
    failed: (Epoch, u32),
    /// While it is asleep, the jobs that have waited for it meanwhile.
    sleepers: Option<FxHashSet<JobKey>>,
}

pub struct Unschedulable {
    classes: Column<ClassKey, Entry>,
    asleep: FxHashSet<ClassKey>,
    /// Within one, room only shrinks, so a refusal stands.
    epoch: Epoch,
    /// For each bit, how many waking classes are waited for, and how many of those fit nowhere.
    waiting: [u32; MASK_BITS],
    blocked: [u32; MASK_BITS],
    open: ClassMask,
    /// Those asleep fitted nowhere in this epoch, and as of this change.
    checked: (Epoch, Stamp),
}

impl Default for Unschedulable {
    fn default() -> Self {
        Self {
            classes: Column::default(),
            asleep: FxHashSet::default(),
            epoch: 1,
            waiting: [0; MASK_BITS],
            blocked: [0; MASK_BITS],
            open: AWAKE,
            checked: Default::default(),
        }
    }
}

impl Unschedulable {
    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub fn begin_epoch(&mut self) {
        (self.epoch, self.blocked, self.open) = (self.epoch + 1, [0; MASK_BITS], AWAKE);
    }

    /// The classes that may still fit somewhere in this epoch.
    pub fn open(&self) -> ClassMask {
        self.open
    }

    /// For a walk that must meet every job that waits for the class.
    pub fn any_mask_of(class: ClassKey) -> ClassMask {
        ASLEEP | 1 << bit_of(class)
    }

    pub(super) fn mask_of(&self, class: ClassKey) -> ClassMask {
        if self.is_asleep(class) { ASLEEP } else { 1 << bit_of(class) }
    }

    pub fn is_asleep(&self, class: ClassKey) -> bool {
        self.classes[class].sleepers.is_some()
    }

    pub fn asleep(&self) -> impl Iterator<Item = ClassKey> {
        self.asleep.iter().copied()
    }

    /// When those asleep were last looked at, unless that was in this epoch or there are none.
    pub fn take_check(&mut self, now: Stamp) -> Option<Stamp> {
        let (epoch, as_of) = self.checked;
        if epoch == self.epoch {
            return None;
        }
        self.checked = (self.epoch, now);
        (!self.asleep.is_empty()).then_some(as_of)
    }

    pub fn has_failed(&self, set: PodSet) -> bool {
        let (epoch, count) = self.classes[set.class()].failed;
        epoch == self.epoch && count <= set.count
    }

    pub fn fits_nowhere(&self, class: ClassKey) -> bool {
        self.classes[class].failed == (self.epoch, 1)
    }

    /// Whether a gang of it has failed, in any epoch, since one last started.
    pub fn is_scarce(&self, class: ClassKey) -> bool {
        self.classes[class].is_scarce
    }

    pub fn note_start(&mut self, class: ClassKey) {
        self.classes[class].is_scarce = false;
    }

    /// Notes that so many tasks of a waiting class do not fit together, whoever asks.
    pub fn fail(&mut self, set: PodSet) {
        if self.has_failed(set) {
            return;
        }
        self.classes[set.class()].failed = (self.epoch, set.count);
        self.classes[set.class()].is_scarce = true;
        if set.count == 1 && !self.is_asleep(set.class()) {
            let bit = bit_of(set.class());
            self.blocked[bit] += 1;
            if self.blocked[bit] == self.waiting[bit] {
                self.open &= !(1 << bit);
            }
        }
    }

    pub(super) fn follow(&mut self, state: &State, key: ClassKey) {
        let class = state.classes().table.get(key);
        let serial = class.map(|class| class.serial);
        self.change(key, |entry| {
            if entry.serial != serial {
                *entry = Entry { serial, ..Entry::default() };
            }
            entry.is_waited_for = class.is_some_and(|class| class.asks > 0);
        });
    }

    pub(super) fn put_to_sleep(&mut self, class: ClassKey) {
        self.change(class, |entry| entry.sleepers = Some(FxHashSet::default()));
    }

    pub(super) fn note_waiter(&mut self, class: ClassKey, job: JobKey) {
        if let Some(sleepers) = &mut self.classes[class].sleepers {
            sleepers.insert(job);
        }
    }

    /// Returns the jobs that have waited for it, some of which may be gone.
    pub(super) fn wake(&mut self, class: ClassKey) -> FxHashSet<JobKey> {
        self.open |= 1 << bit_of(class);
        self.change(class, |entry| entry.sleepers.take()).unwrap_or_default()
    }

    fn change<T>(&mut self, class: ClassKey, change: impl FnOnce(&mut Entry) -> T) -> T {
        let counts = |it: &Entry| u32::from(it.is_waited_for && it.sleepers.is_none());
        let (entry, waiting) = (&mut self.classes[class], &mut self.waiting[bit_of(class)]);
        let was_asleep = entry.sleepers.is_some();
        *waiting -= counts(entry);
        let outcome = change(entry);
        *waiting += counts(entry);
        match (was_asleep, entry.sleepers.is_some()) {
            (false, true) => _ = self.asleep.insert(class),
            (true, false) => _ = self.asleep.remove(&class),
            _ => {}
        }
        outcome
    }
}
