//! `apportion serve`, tested through the real binary.

mod api;
mod clients;
mod devices;
mod explain;
mod metrics;
mod process;
mod reload;
mod simulated;
mod state;
