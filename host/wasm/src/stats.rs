//! What a policy's calls have cost.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// Totals since a policy was loaded, across restarts. Set-up counts only towards memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallStats {
    /// Calls into the component; a long list of claimants or candidates takes several.
    pub calls: u64,
    /// Claimants, processors, candidates or nodes passed.
    pub items: u64,
    pub fuel: u64,
    /// Calls that trapped or broke a limit.
    pub faults: u64,
    pub peak_memory_bytes: usize,
}

/// Reads an instance's totals after the instance has been given away. Between its calls they agree
/// with each other.
#[derive(Clone, Default)]
pub struct SharedStats(Arc<Counters>);

#[derive(Default)]
struct Counters {
    calls: AtomicU64,
    items: AtomicU64,
    fuel: AtomicU64,
    faults: AtomicU64,
    peak_memory_bytes: AtomicUsize,
}

impl SharedStats {
    pub fn get(&self) -> CallStats {
        CallStats {
            calls: self.0.calls.load(Relaxed),
            items: self.0.items.load(Relaxed),
            fuel: self.0.fuel.load(Relaxed),
            faults: self.0.faults.load(Relaxed),
            peak_memory_bytes: self.0.peak_memory_bytes.load(Relaxed),
        }
    }

    /// Only the instance writes, so the hot path needs no locked instruction.
    #[inline]
    pub(crate) fn update(&self, change: impl FnOnce(&mut CallStats)) {
        let mut stats = self.get();
        change(&mut stats);
        self.0.calls.store(stats.calls, Relaxed);
        self.0.items.store(stats.items, Relaxed);
        self.0.fuel.store(stats.fuel, Relaxed);
        self.0.faults.store(stats.faults, Relaxed);
        self.0.peak_memory_bytes.store(stats.peak_memory_bytes, Relaxed);
    }
}
