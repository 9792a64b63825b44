//! The policy interface's names and generated types.

pub use generated::apportion::placement::demand::TypicalRequest;
pub use generated::apportion::policy::types::{Account, Claimant, Kind};
pub use generated::exports::apportion::ledger::ledger::Entry;
pub use generated::exports::apportion::placement::placement::{
    Device, Node, Request as PlacementRequest,
};
pub use generated::exports::apportion::policy::fairness::Place;
pub use generated::exports::apportion::policy::plugin::{Manifest, Needs, Scope};
pub use generated::exports::apportion::policy::vcores::{Grant, Processor, Request};
pub use generated::exports::apportion::policy::victim_inputs::Inputs;
pub use generated::exports::apportion::policy::victims::{Harm, Task};

/// The version of `apportion:policy`, and of the packages beside it, that this host loads.
pub const INTERFACE_VERSION: &str = "0.1.0";
const POLICY: &str = "apportion:policy/";
const PLACEMENT: &str = "apportion:placement/";
const LEDGER: &str = "apportion:ledger/";
const WORDS: &str = "apportion:words/";
const RUN: &str = "apportion:run/";
const ORDER: &str = "apportion:order/";
pub const PACKAGE_PREFIXES: [&str; 6] = [POLICY, PLACEMENT, LEDGER, WORDS, RUN, ORDER];

/// The name under which a component imports or exports one of our interfaces.
pub fn qualified(interface: &str) -> String {
    let package = match interface {
        "demand" | "placement" => PLACEMENT,
        "balances" | "ledger" => LEDGER,
        "words" => WORDS,
        "run" => RUN,
        "order" => ORDER,
        _ => POLICY,
    };
    format!("{package}{interface}@{INTERFACE_VERSION}")
}

// Only the types are used: generated worlds can have no optional exports.
mod generated {
    wasmtime::component::bindgen!({
        path: ["wit/0.1.0", "wit/placement-0.1.0", "wit/ledger-0.1.0"],
        inline: "package apportion:host;
            world everything {
                export apportion:policy/plugin@0.1.0;
                export apportion:policy/fairness@0.1.0;
                export apportion:policy/vcores@0.1.0;
                export apportion:policy/victims@0.1.0;
                export apportion:policy/victim-inputs@0.1.0;
                import apportion:placement/demand@0.1.0;
                export apportion:placement/placement@0.1.0;
                export apportion:ledger/ledger@0.1.0;
            }",
        world: "apportion:host/everything",
    });
}
