//! The `order` interface, which takes down what a policy promises while it is configured.

use apportion_core::policy::Distinctions;
use wasmtime::Result;
use wasmtime::component::LinkerInstance;

use crate::state::{State, charge};

pub fn define(order: &mut LinkerInstance<'_, State>) -> Result<()> {
    order.func_wrap("by-arrival", |mut store, (estimate, user, labels): (bool, bool, bool)| {
        store.data_mut().arrival_order = Some(Distinctions { estimate, user, labels });
        charge(&mut store, 0)
    })
}
