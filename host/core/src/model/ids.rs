//! Names for what a scheduler holds. A key is its place in a table, which passes to another once it
//! is free. A handle adds a serial number, so that one to something that is gone stays invalid.

use super::Key;

/// Names a queue, job, task or node to policies. No two subjects ever share one.
pub type Id = u64;

macro_rules! keys {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(u32);

        impl Key for $name {
            fn at(position: u32) -> Self {
                Self(position)
            }

            fn position(self) -> u32 {
                self.0
            }
        }
    )*};
}

keys!(
    QueueKey, JobKey, TaskKey, NodeKey, ClassKey, QuotaKey, BudgetKey, LayerKey, BandKey, CohortKey
);

pub(crate) const ROOT: QueueKey = QueueKey(0);

macro_rules! handle {
    ($name:ident, $key:ident $(, $tag:literal)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name {
            pub(crate) serial: u64,
            pub(crate) key: $key,
        }

        impl $name {
            /// How many of its kind the scheduler made before it.
            pub fn serial(self) -> u64 {
                self.serial
            }

            $(
                /// Its name to policies.
                pub fn id(self) -> Id {
                    self.serial << 2 | $tag
                }
            )?
        }
    };
}

handle!(QueueId, QueueKey, 0);
handle!(JobId, JobKey, 1);
handle!(TaskId, TaskKey, 2);
handle!(NodeId, NodeKey, 3);
handle!(BudgetId, BudgetKey);

impl NodeId {
    /// A small number to index by, which passes to another node once this one is gone.
    pub fn position(self) -> usize {
        self.key.0 as usize
    }
}

impl TaskId {
    /// No task sorts before it.
    pub(crate) const FIRST: Self = Self { serial: 0, key: TaskKey(0) };
}

/// A claimant: a child of some queue, or the root.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Member {
    Queue(QueueKey),
    Job(JobKey),
}

impl Key for Member {
    fn at(position: u32) -> Self {
        match position & 1 {
            0 => Self::Queue(QueueKey(position >> 1)),
            _ => Self::Job(JobKey(position >> 1)),
        }
    }

    fn position(self) -> u32 {
        match self {
            Self::Queue(queue) => queue.0 << 1,
            Self::Job(job) => job.0 << 1 | 1,
        }
    }
}
