//! What the benchmarks share.

// Each benchmark is a crate of its own, and uses only a part of this.
#![allow(dead_code)]

pub mod cluster;
pub mod crowd;
pub mod measure;
pub mod native;
pub mod pods;
pub mod process;
pub mod report;
