//! The core's policy traits, answered by components.

mod fairness;
mod placement;
mod vcores;
mod victims;

use apportion_core::policy::{CallError, Policy, Slot};

use crate::{Compiled, Limits, LoadError, SharedStats};

pub use fairness::WasmFairness;
pub use placement::WasmPlacement;
pub use vcores::WasmVcores;
pub use victims::WasmVictims;

/// A configured policy for any slot. After a fault, its next call starts afresh.
pub struct Instance {
    pub policy: Policy,
    pub stats: SharedStats,
}

impl Compiled {
    pub fn start(
        &self,
        slot: Slot,
        settings: &[(String, String)],
        limits: Limits,
    ) -> Result<Instance, LoadError> {
        match slot {
            Slot::Fairness => self.fairness(settings, limits).map(Instance::from),
            Slot::Vcores => self.vcores(settings, limits).map(Instance::from),
            Slot::Victims => self.victims(settings, limits).map(Instance::from),
            Slot::Placement => self.placement(settings, limits).map(Instance::from),
        }
    }

    pub fn fairness(
        &self,
        settings: &[(String, String)],
        limits: Limits,
    ) -> Result<WasmFairness, LoadError> {
        WasmFairness::start(self, settings, limits)
    }

    pub fn vcores(
        &self,
        settings: &[(String, String)],
        limits: Limits,
    ) -> Result<WasmVcores, LoadError> {
        WasmVcores::start(self, settings, limits)
    }

    pub fn victims(
        &self,
        settings: &[(String, String)],
        limits: Limits,
    ) -> Result<WasmVictims, LoadError> {
        WasmVictims::start(self, settings, limits)
    }

    pub fn placement(
        &self,
        settings: &[(String, String)],
        limits: Limits,
    ) -> Result<WasmPlacement, LoadError> {
        WasmPlacement::start(self, settings, limits)
    }
}

/// The core checks the length of a whole answer, in which a short and a long piece could cancel out.
fn check_piece(answered: usize, asked: usize, total: usize, items: &str) -> Result<(), CallError> {
    if asked == total || answered == asked {
        return Ok(());
    }
    Err(CallError(format!("its answer has the wrong length: {answered} for {asked} {items}")))
}
