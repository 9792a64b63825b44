//! The sandbox and the bindings, through the public interface of `apportion-wasm`.

mod cache;
mod host_imports;
mod limits;
mod loading;
mod placement;
mod proposals;
mod recovery;
mod rig;
mod slots;
mod wasi;

use apportion_tests::guests;
