//! The labels of a trace's jobs.

use std::collections::HashMap;
use std::sync::Arc;

use apportion_core::Labels;

/// Ends each value, even one that has it sooner.
const END: char = '\0';
/// In all shared maps together, which then take some tens of megabytes at most.
const MOST_SHARED_LABELS: usize = 30_000;

/// A job's labels in about a tenth of the memory of a map.
#[derive(Debug)]
pub struct PackedLabels {
    keys: Arc<[String]>,
    /// One for each key. An empty one is no label.
    values: Box<str>,
}

impl PackedLabels {
    pub(crate) fn unpack(&self) -> Labels {
        let pairs = self.keys.iter().zip(self.values.split(END));
        pairs.filter(|it| !it.1.is_empty()).map(|it| (it.0.clone(), it.1.to_owned())).collect()
    }
}

/// Jobs with equal labels share one map, until there are too many maps.
#[derive(Default)]
pub(super) struct Labeller {
    keys: Arc<[String]>,
    shared: HashMap<Box<str>, Arc<Labels>>,
    none: Arc<Labels>,
    values: String,
}

impl Labeller {
    pub fn new(keys: Vec<String>) -> Self {
        Self { keys: keys.into(), ..Self::default() }
    }

    /// Takes a value for each key, and gives a job's `labels` and `packed_labels`.
    pub fn labels(&mut self, values: &[&str]) -> (Arc<Labels>, Option<Arc<PackedLabels>>) {
        self.values.clear();
        for value in values {
            let length = value.bytes().position(|byte| byte == END as u8).unwrap_or(value.len());
            self.values.push_str(&value[..length]);
            self.values.push(END);
        }
        if let Some(known) = self.shared.get(&*self.values) {
            return (Arc::clone(known), None);
        }
        let packed = PackedLabels { keys: Arc::clone(&self.keys), values: (*self.values).into() };
        if self.shared.len() * self.keys.len() >= MOST_SHARED_LABELS {
            return (Arc::clone(&self.none), Some(Arc::new(packed)));
        }
        let labels = Arc::new(packed.unpack());
        self.shared.insert(packed.values, Arc::clone(&labels));
        (labels, None)
    }
}
