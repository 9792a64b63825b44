//! What answers for a policy: a component, or a native stand-in in the fault simulation.

use apportion_core::policy::{Fairness, Policy, Vcores, Victims};
use apportion_wasm::{CallStats, WasmFairness, WasmVcores, WasmVictims};

pub enum Code {
    Fairness(WasmFairness),
    Vcores(WasmVcores),
    Victims(WasmVictims),
    Native(Policy),
}

impl Code {
    pub fn stats(&self) -> CallStats {
        match self {
            Self::Fairness(policy) => policy.stats(),
            Self::Vcores(policy) => policy.stats(),
            Self::Victims(policy) => policy.stats(),
            Self::Native(_) => CallStats::default(),
        }
    }

    pub fn fairness(&mut self) -> Option<&mut dyn Fairness> {
        match self {
            Self::Fairness(policy) => Some(policy),
            Self::Native(Policy::Fairness(policy)) => Some(policy.as_mut()),
            _ => None,
        }
    }

    pub fn vcores(&mut self) -> Option<&mut dyn Vcores> {
        match self {
            Self::Vcores(policy) => Some(policy),
            Self::Native(Policy::Vcores(policy)) => Some(policy.as_mut()),
            _ => None,
        }
    }

    pub fn victims(&mut self) -> Option<&mut dyn Victims> {
        match self {
            Self::Victims(policy) => Some(policy),
            Self::Native(Policy::Victims(policy)) => Some(policy.as_mut()),
            _ => None,
        }
    }
}
