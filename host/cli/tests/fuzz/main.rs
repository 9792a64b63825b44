//! Feeds every reader with seeded mutations of good files. None may panic, hang or hoard memory, a
//! refusal must name its cause, and what is accepted must play. A failure prints its seed and input.
//!
//! `APPORTION_SEEDS` sets the number of inputs for each reader, and `APPORTION_FIRST_SEED` the
//! seed of the first. For a long run that still catches overflow:
//!
//! ```sh
//! APPORTION_SEEDS=100000 cargo test --release --test fuzz \
//!     --config profile.release.overflow-checks=true -- --nocapture
//! ```

mod campaign;
mod configuration;
mod kubernetes;
mod memory;
mod mutate;
mod play;
mod registries;
mod stored;
mod studies;
mod workloads;
