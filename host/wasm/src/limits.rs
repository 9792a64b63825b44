//! What a policy may use.

use std::time::Duration;

use wasmtime::{Error, ResourceLimiter, Result, bail, ensure};

pub const MAX_COMPONENT_BYTES: usize = 64 << 20;

/// Longer lists for `rank`, `assess` and `score` take several calls, which bounds the memory that a guest needs.
pub const MAX_BATCH: usize = 256;

/// Comes out of the calling thread's stack, of which Rust gives a new thread 2 MiB.
pub(crate) const MAX_STACK_BYTES: usize = 512 << 10;
pub(crate) const MAX_HANDLES: usize = 10_000;
const MAX_INSTANCES: usize = 256;
const MAX_MEMORIES: usize = 8;
const MAX_TABLES: usize = 64;
const MAX_TABLE_ELEMENTS: usize = 1_000_000;

/// The budgets of one instance. A unit of fuel is about one WebAssembly instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// For the start functions together, and again for `configure`.
    pub setup_fuel: u64,
    /// For each call. The default leaves an interpreter room for a garbage collection.
    pub call_fuel: u64,
    /// Added for each claimant, processor, candidate or node in a call.
    pub item_fuel: u64,
    /// All linear memories and the heap of garbage-collected objects together.
    pub memory_bytes: usize,
    /// The wall time of one call. Only a backstop: unlike fuel, it depends on the machine.
    pub timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            setup_fuel: 2_000_000_000,
            call_fuel: 250_000_000,
            item_fuel: 2_000_000,
            memory_bytes: 256 << 20,
            timeout: Duration::from_secs(5),
        }
    }
}

/// What one call may spend.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub fuel: u64,
    /// The size of its answer, and of the arguments of each import that it calls.
    pub copy_bytes: usize,
}

impl Limits {
    const CALL_COPY_BYTES: usize = 1 << 20;
    const ITEM_COPY_BYTES: usize = 4 << 10;

    pub(crate) fn for_setup(&self) -> Budget {
        Budget { fuel: self.setup_fuel, copy_bytes: Self::CALL_COPY_BYTES }
    }

    pub(crate) fn for_call(&self, items: usize) -> Budget {
        Budget {
            fuel: self.item_fuel.saturating_mul(items as u64).saturating_add(self.call_fuel),
            copy_bytes: Self::CALL_COPY_BYTES + Self::ITEM_COPY_BYTES * items,
        }
    }
}

pub(crate) fn over_memory_limit(limit_bytes: usize) -> String {
    format!("it went over its memory limit of {} MiB", limit_bytes as f64 / f64::from(1 << 20))
}

/// Caps the sums of a store's memories and tables. Going over is a fault rather than a failed
/// `memory.grow`, which guests turn into traps that no longer say why.
pub(crate) struct Footprint {
    memory_limit: usize,
    pub memory_bytes: usize,
    table_elements: usize,
    /// What the latest growth added to `memory_bytes`.
    last_growth: usize,
    /// Whether the system refused that growth. The garbage collector drops such errors.
    pub was_refused: bool,
}

impl Footprint {
    pub fn new(memory_limit: usize) -> Self {
        Self {
            memory_limit,
            memory_bytes: 0,
            table_elements: 0,
            last_growth: 0,
            was_refused: false,
        }
    }
}

impl ResourceLimiter for Footprint {
    fn memory_growing(&mut self, from: usize, to: usize, maximum: Option<usize>) -> Result<bool> {
        (self.last_growth, self.was_refused) = (0, false);
        if maximum.is_some_and(|maximum| to > maximum) {
            return Ok(false);
        }
        let total = self.memory_bytes.saturating_add(to.saturating_sub(from));
        if total > self.memory_limit {
            bail!(over_memory_limit(self.memory_limit));
        }
        (self.last_growth, self.memory_bytes) = (total - self.memory_bytes, total);
        Ok(true)
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        self.memory_bytes -= std::mem::take(&mut self.last_growth);
        self.was_refused = true;
        Err(error)
    }

    fn table_growing(&mut self, from: usize, to: usize, maximum: Option<usize>) -> Result<bool> {
        if maximum.is_some_and(|maximum| to > maximum) {
            return Ok(false);
        }
        let total = self.table_elements.saturating_add(to.saturating_sub(from));
        ensure!(
            total <= MAX_TABLE_ELEMENTS,
            "it went over its limit of {MAX_TABLE_ELEMENTS} table elements"
        );
        self.table_elements = total;
        Ok(true)
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}
