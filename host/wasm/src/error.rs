//! Why a policy did not load.

use apportion_core::policy::{CallError, Slot};

use crate::{HOST_OUT_OF_MEMORY, INTERFACE_VERSION, Interfaces, MAX_COMPONENT_BYTES};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("policy `{policy}` {cause}")]
pub struct LoadError {
    /// The label that it was compiled under.
    pub policy: String,
    pub cause: LoadCause,
}

/// Worded to follow "policy NAME ".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadCause {
    #[error("is over the size limit of {} MiB", MAX_COMPONENT_BYTES >> 20)]
    TooLarge,
    #[error("is not a WebAssembly file")]
    NotWasm,
    #[error("is a core WebAssembly module, not a component; `wasm-tools component new` makes one")]
    CoreModule,
    #[error("is not a valid component: {0}")]
    Invalid(String),
    #[error("uses WebAssembly features that Apportion does not run: {}", .0.join(", "))]
    Unsupported(Vec<String>),
    #[error(
        "was built for interface version {0}, which is newer than this program's {INTERFACE_VERSION}; upgrade Apportion"
    )]
    NewerInterface(String),
    #[error(
        "was built for interface version {0}, but this program loads {INTERFACE_VERSION}; rebuild it"
    )]
    UnknownInterface(String),
    #[error(
        "imports `{0}`, but may import only `apportion:policy/host`, `apportion:placement/demand`, `apportion:ledger/balances`, `apportion:words/words`, `apportion:run/run`, `apportion:order/order` and WASI 0.2"
    )]
    ForbiddenImport(String),
    #[error("does not match the policy interface: {0}")]
    Mismatch(String),
    #[error("is not a {wanted} policy: it exports {exports}")]
    WrongSlot { wanted: Slot, exports: Interfaces },
    #[error("refused its settings: {0}")]
    SettingsRefused(String),
    #[error(
        "needs `{}`, but a placement policy may need nothing: the same question must always get the same answer",
        .0.join("`, `")
    )]
    Impure(Vec<&'static str>),
    #[error("asks for a ledger interval of {0} seconds, which is not from 1 second to a year")]
    BadInterval(String),
    /// It trapped or broke a limit while it started or was configured.
    #[error("failed: {0}")]
    Faulted(CallError),
    #[error("was not loaded: {HOST_OUT_OF_MEMORY}")]
    HostOutOfMemory,
    #[error(
        "was not loaded: the host cannot start a thread, for lack of memory or by a limit: {0}"
    )]
    HostOutOfThreads(String),
}

impl LoadError {
    /// Whether the policy misbehaved, rather than its user giving the wrong file or settings.
    pub fn is_fault(&self) -> bool {
        matches!(
            self.cause,
            LoadCause::Faulted(_) | LoadCause::ForbiddenImport(_) | LoadCause::BadInterval(_)
        )
    }
}

impl LoadCause {
    pub(crate) fn of(self, policy: &str) -> LoadError {
        LoadError { policy: policy.to_owned(), cause: self }
    }
}
