//! Write scheduling policies for Apportion.
//!
//! A policy is a `cdylib` crate with a type that implements [`Policy`] and the trait of a slot
//! ([`Fairness`], [`Vcores`], [`Victims`] or [`Placement`]), and one call of [`export!`].
//!
//! ```
//! use apportion_policy::{Claimant, Fairness, Place, Policy, Settings, host};
//!
//! pub struct UrgentFirst {
//!     label: String,
//! }
//!
//! impl Policy for UrgentFirst {
//!     fn configure(settings: &mut Settings) -> Result<Self, String> {
//!         Ok(Self { label: settings.take_or("label", "urgent".to_owned())? })
//!     }
//! }
//!
//! impl Fairness for UrgentFirst {
//!     fn rank(&self, claimant: &Claimant) -> Place {
//!         let urgent = host::label(claimant.id, &self.label).is_some();
//!         Place::lowest(claimant.weighted_share()).in_tier(if urgent { 0 } else { 1 })
//!     }
//! }
//!
//! apportion_policy::export!(UrgentFirst: fairness);
//! ```

#[cfg(all(feature = "allocator", any(test, target_arch = "wasm32")))]
mod allocator;
#[doc(hidden)]
pub mod bindings;
mod claimant;
#[doc(hidden)]
pub mod export;
mod node;
mod place;
mod print;
mod settings;
mod slots;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod typical;

pub use bindings::fairness::exports::apportion::policy::fairness::Place;
pub use bindings::ledger::exports::apportion::ledger::ledger::Entry;
pub use bindings::placement::apportion::placement::demand::TypicalRequest;
pub use bindings::placement::exports::apportion::placement::placement::{
    Device, Node, Request as PlacementRequest,
};
pub use bindings::plugin::apportion::policy::types::{Account, Claimant, Id, Kind};
pub use bindings::plugin::exports::apportion::policy::plugin::{Needs, Scope};
pub use bindings::vcores::exports::apportion::policy::vcores::{Grant, Processor, Request};
pub use bindings::victim_inputs::exports::apportion::policy::victim_inputs::Inputs;
pub use bindings::victims::exports::apportion::policy::victims::{Harm, Task};
pub use settings::Settings;
pub use slots::{Fairness, Ledger, Placement, Policy, Shares, Vcores, Victims};
pub use typical::PerEdition;

/// All that a policy can ask of the scheduler. In native tests, `testing::Host` answers.
pub mod host {
    #[cfg(target_arch = "wasm32")]
    pub use crate::bindings::extras::apportion::{
        ledger::balances::balance, order::order::by_arrival, run::run::began, words::words::say_why,
    };
    #[cfg(target_arch = "wasm32")]
    pub use crate::bindings::placement::apportion::placement::demand::{
        device_resources, typical_requests,
    };
    #[cfg(target_arch = "wasm32")]
    pub use crate::bindings::plugin::apportion::policy::host::{
        children, guaranteed, label, log, lookup, name, now, parent, resource_index, resources,
        user,
    };
    #[cfg(not(target_arch = "wasm32"))]
    pub use crate::testing::imports::*;
}
