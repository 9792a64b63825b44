//! Lets a trace's jobs that ask for the same share one record of it.

use std::collections::HashMap;
use std::sync::Arc;

use apportion_core::Millis;

use crate::workload::JobKind;

/// A trace with more kinds than this forgets them and starts again, which bounds the table.
const MOST_KINDS: usize = 1 << 16;

/// All in which rows can differ. Requests, labels and users are shared already, so each has one address.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    addresses: [usize; 3],
    groups: Vec<String>,
    estimate: Option<Millis>,
    priority: i32,
    tasks: u32,
    gang: u32,
}

#[derive(Default)]
pub(super) struct Kinds(HashMap<Key, Arc<JobKind>>);

impl Kinds {
    pub fn share(&mut self, kind: JobKind) -> Arc<JobKind> {
        if kind.sets.is_some() || kind.packed_labels.is_some() {
            return Arc::new(kind);
        }
        if self.0.len() == MOST_KINDS {
            self.0.clear();
        }
        let key = Key {
            addresses: [
                Arc::as_ptr(&kind.task.request).addr(),
                Arc::as_ptr(&kind.labels).addr(),
                kind.user.as_ref().map_or(0, |user| Arc::as_ptr(user).addr()),
            ],
            groups: kind.groups.clone(),
            estimate: kind.task.estimate,
            priority: kind.task.priority,
            tasks: kind.tasks,
            gang: kind.gang,
        };
        Arc::clone(self.0.entry(key).or_insert_with(|| Arc::new(kind)))
    }
}
