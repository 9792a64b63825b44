//! Runs the scheduler live, against any [`Cluster`]. Start at [`Server`].
//!
//! One thread schedules, and waits for no other. A supervisor thread follows the policy directory,
//! has new policies compiled and tried elsewhere, and hands over only those that passed. Everyone
//! else reads the [`Board`].

mod background;
mod board;
mod canary;
mod cluster;
mod code;
mod engine;
mod handle;
mod lineup;
mod metrics;
pub mod report;
mod server;
mod shadow;
mod source;
pub mod state;
mod supervisor;
pub mod trial;

pub use board::{Board, Busy};
pub use cluster::{Cluster, StartUp, Step, Waker};
#[doc(hidden)]
pub use engine::by_hand;
pub use lineup::{CANARY_NEEDS_TREE, NO_VCORES_CANARY};
pub use metrics::Metrics;
pub use server::{Options, Reporter, Server, Stopper};
pub use source::Source;

/// Wall time, for what is shown to people. No decision depends on it.
pub fn unix_now() -> apportion_core::Millis {
    jiff::Timestamp::now().as_millisecond()
}

/// A panic on another thread must not take this one down too.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
