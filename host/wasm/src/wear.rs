//! When to replace an instance that has done nothing wrong.
//!
//! Linear memory never shrinks, JavaScript's engine collects its garbage late and at great cost,
//! and a runtime may leak a little with each call. Policies keep no state, so a fresh instance cures
//! all three before any becomes a fault.

/// So that a policy whose every call needs much memory is not set up again for each.
const MIN_CALLS: u64 = 100;

#[derive(Default)]
pub struct Wear {
    calls: u64,
    worn_at_bytes: usize,
}

impl Wear {
    /// An instance is worn once it has taken a quarter of the memory that set-up left it.
    pub fn new(memory_bytes: usize, limit_bytes: usize) -> Self {
        let worn_at_bytes = memory_bytes + limit_bytes.saturating_sub(memory_bytes) / 4;
        Self { calls: 0, worn_at_bytes }
    }

    #[inline]
    pub fn is_worn_after_call(&mut self, memory_bytes: usize) -> bool {
        self.calls += 1;
        memory_bytes > self.worn_at_bytes && self.calls >= MIN_CALLS
    }
}
