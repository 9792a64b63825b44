//! What happened in one seed.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::hash::{Hash, Hasher};

use apportion_core::{Millis, seconds};
use rustc_hash::FxHasher;

use super::cluster::DAWN;

pub type Counts = BTreeMap<&'static str, u64>;

pub struct Diary {
    is_told: bool,
    counts: Counts,
    digest: FxHasher,
}

impl Diary {
    pub fn new(is_told: bool) -> Self {
        Self { is_told, counts: Counts::new(), digest: FxHasher::default() }
    }

    pub fn note(&mut self, at: Millis, case: &'static str, detail: impl Debug) {
        *self.counts.entry(case).or_default() += 1;
        (at, case).hash(&mut self.digest);
        self.tell(at, case, detail);
    }

    /// For what is only of use to a reader.
    pub fn tell(&self, at: Millis, what: &str, detail: impl Debug) {
        if self.is_told {
            println!("{:9.3} {what}: {detail:?}", seconds(at - DAWN));
        }
    }

    pub fn add_to(self, total: &mut Counts) {
        self.counts.into_iter().for_each(|(case, count)| *total.entry(case).or_default() += count);
    }

    pub fn digest(&self) -> u64 {
        self.digest.finish()
    }
}
