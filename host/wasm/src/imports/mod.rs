//! Decides what each of a component's imports gets, and refuses those that get nothing.

mod balances;
mod demand;
mod host;
mod order;
mod run;
mod wasi;
mod words;

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, InstancePre, Linker, LinkerInstance};

pub use self::wasi::Wasi;
use crate::explain::one_line;
use crate::state::State;
use crate::text::printable;
use crate::{LoadCause, wit};

const MAX_IMPORT_NAME_BYTES: usize = 200;

type Define = fn(&mut LinkerInstance<'_, State>) -> wasmtime::Result<()>;

const OURS: [(&str, Define); 6] = [
    ("host", host::define),
    ("demand", demand::define),
    ("balances", balances::define),
    ("words", words::define),
    ("run", run::define),
    ("order", order::define),
];

pub fn link(component: &Component) -> Result<InstancePre<State>, LoadCause> {
    let mismatch = |error| LoadCause::Mismatch(one_line(&error));
    let engine = component.engine();
    let mut linker = Linker::new(engine);
    for (name, import) in component.component_type().imports(engine) {
        let defined = match (&import.ty, wasi::interface_of(name)) {
            (ComponentItem::ComponentInstance(items), Some(interface)) => linker
                .instance(name)
                .and_then(|mut instance| wasi::define(&mut instance, interface, items, engine)),
            _ if let Some((_, define)) = OURS.iter().find(|it| name == wit::qualified(it.0)) => {
                linker.instance(name).and_then(|mut instance| define(&mut instance))
            }
            // Types grant nothing.
            _ if name == wit::qualified("types") => Ok(()),
            (ComponentItem::Type(_), _) => Ok(()),
            _ => return Err(LoadCause::ForbiddenImport(printable(name, MAX_IMPORT_NAME_BYTES))),
        };
        defined.map_err(mismatch)?;
    }
    linker.instantiate_pre(component).map_err(mismatch)
}
