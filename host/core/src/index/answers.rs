//! Answers about waiting gangs that are costly to work out, and that many jobs share.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::Index;
use crate::arrangement::Verdict;
use crate::model::{Gang, JobKey, QueueKey};
use crate::outcome::NoEviction;
use crate::state::{Stamp, State};

/// The job is named only where others of its leaf would get another answer.
pub type Asker = (QueueKey, Option<JobKey>, Gang);

/// Whether a gang fits now, and how many of its tasks do.
type Room = (Verdict<()>, u32);

/// They hold until anything changes.
#[derive(Default)]
pub struct Answers {
    /// By gang, and its job if others would get another answer.
    pub room: RefCell<FxHashMap<(Option<JobKey>, Gang), Room>>,
    pub evictions: RefCell<FxHashMap<Asker, NoEviction>>,
}

impl Index for Answers {
    fn catch_up(&mut self, _: &State, _: Stamp) {
        *self = Self::default();
    }
}
