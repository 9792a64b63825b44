//! One configured instance: every call runs under a budget, and a fault costs only that call.

use std::sync::Arc;

use apportion_core::policy::{CallError, Manifest, Slot, View, Words};
use wasmtime::component::{ComponentNamedList, Instance, Lift, Lower, TypedFunc};
use wasmtime::{CallHook, GcHeapOutOfMemory, Store};

use crate::explain::{self, one_line};
use crate::limits::{Budget, MAX_HANDLES};
use crate::shortage::{HOST_OUT_OF_MEMORY, is_shortage};
use crate::state::State;
use crate::text::printable;
use crate::ticker::ticks_covering;
use crate::wear::Wear;
use crate::{Compiled, Fuel, Limits, LoadCause, LoadError, SharedStats, convert, wit};

const MAX_REFUSAL_BYTES: usize = 1024;

/// The functions of one slot.
pub trait Exports: Sized {
    const SLOT: Slot;

    fn bind(binder: &mut Binder<'_>) -> Result<Self, LoadCause>;

    /// Asks what else a configured instance says of itself, on the budget for set-up.
    fn complete(&mut self, _: &mut Sandbox<Self>) -> Result<(), LoadCause> {
        Ok(())
    }
}

/// Looks up an instance's functions and checks their types.
pub struct Binder<'a> {
    pub compiled: &'a Compiled,
    store: &'a mut Store<State>,
    instance: Instance,
}

impl Binder<'_> {
    pub fn function<P: ComponentNamedList + Lower, R: ComponentNamedList + Lift>(
        &mut self,
        interface: &str,
        name: &str,
    ) -> Result<TypedFunc<P, R>, LoadCause> {
        let component = self.compiled.linked.component();
        let index = component
            .get_export_index(None, &*wit::qualified(interface))
            .and_then(|parent| component.get_export_index(Some(&parent), name))
            .ok_or_else(|| LoadCause::Mismatch(format!("it lacks `{interface}.{name}`")))?;
        self.instance.get_typed_func(&mut *self.store, index).map_err(|error| {
            LoadCause::Mismatch(format!("in `{interface}.{name}`: {}", one_line(&error)))
        })
    }
}

pub struct Sandbox<E> {
    pub compiled: Compiled,
    settings: Vec<(String, String)>,
    limits: Limits,
    timeout_ticks: u64,
    store: Store<State>,
    /// `None` while the store is empty: at first, after a fault, and once an instance is worn.
    exports: Option<E>,
    wear: Wear,
    pub manifest: Manifest,
    pub stats: SharedStats,
}

impl<E: Exports> Sandbox<E> {
    pub fn start(
        compiled: &Compiled,
        settings: &[(String, String)],
        limits: Limits,
    ) -> Result<Self, LoadError> {
        let exports = compiled.interfaces();
        if !exports.fills(E::SLOT) {
            return Err(LoadCause::WrongSlot { wanted: E::SLOT, exports }.of(compiled.label()));
        }
        let mut sandbox = Self {
            compiled: compiled.clone(),
            settings: settings.to_vec(),
            limits,
            timeout_ticks: ticks_covering(limits.timeout),
            store: empty_store(compiled, &limits),
            exports: None,
            wear: Wear::default(),
            manifest: Manifest::default(),
            stats: SharedStats::default(),
        };
        sandbox.exports = Some(sandbox.instantiate().map_err(|cause| cause.of(compiled.label()))?);
        Ok(sandbox)
    }

    /// `None` from the end of one instance to the next call.
    pub fn exports(&self) -> Option<&E> {
        self.exports.as_ref()
    }

    /// What the policy has said since these were last cleared or taken.
    pub fn words(&mut self) -> &mut Words {
        &mut self.store.data_mut().words
    }

    /// Runs `body`, a call about `items` things. `step` says where it failed, as in "in `rank`".
    #[inline]
    pub fn call<R>(
        &mut self,
        step: &str,
        view: &Arc<View>,
        items: usize,
        body: impl FnOnce(&mut Store<State>, &E) -> wasmtime::Result<R>,
    ) -> Result<R, CallError> {
        let exports = match self.exports.take() {
            Some(exports) => exports,
            None => self.restart()?,
        };
        let budget = self.limits.for_call(items);
        self.store.data_mut().view = Some(Arc::clone(view));
        let result = self.grant(budget).and_then(|()| body(&mut self.store, &exports));
        self.store.data_mut().view = None;
        let fuel = budget.fuel.saturating_sub(self.store.get_fuel().unwrap_or(0));
        self.stats.update(|stats| {
            stats.calls += 1;
            stats.items += items as u64;
            stats.fuel = stats.fuel.saturating_add(fuel);
            stats.faults += u64::from(result.is_err());
        });
        let spent = Fuel { used: fuel, budget: budget.fuel };
        self.store.data().observe(|seen| seen.call_fuel.raise_to(spent));
        let answer = self.settle(result, step, budget)?;
        if self.wear.is_worn_after_call(self.store.data().footprint.memory_bytes) {
            self.discard_instance();
        } else {
            self.exports = Some(exports);
        }
        Ok(answer)
    }

    #[cold]
    fn restart(&mut self) -> Result<E, CallError> {
        self.instantiate().map_err(|cause| {
            self.discard_instance();
            self.stats.update(|stats| stats.faults += 1);
            CallError(match cause {
                LoadCause::HostOutOfMemory => HOST_OUT_OF_MEMORY.to_owned(),
                cause => format!("on a restart, it {cause}"),
            })
        })
    }

    fn instantiate(&mut self) -> Result<E, LoadCause> {
        let linked = self.compiled.linked.clone();
        let instance = self.set_up("while starting", |store| linked.instantiate(store))?;
        let mut binder = Binder { compiled: &self.compiled, store: &mut self.store, instance };
        let configure: TypedFunc<_, (Result<wit::Manifest, String>,)> =
            binder.function("plugin", "configure")?;
        let mut exports = E::bind(&mut binder)?;
        let settings = (self.settings.clone(),);
        let (answer,) = self.set_up("in `configure`", |store| configure.call(store, settings))?;
        let manifest =
            answer.map_err(|why| LoadCause::SettingsRefused(printable(&why, MAX_REFUSAL_BYTES)))?;
        // Set-up is deterministic, so a restart gives the same manifest again.
        self.manifest = convert::manifest(&manifest, self.compiled.label());
        self.manifest.arrival_order = self.store.data().arrival_order;
        self.store.data_mut().needs_clock = self.manifest.needs.clock;
        self.store.data_mut().keeps_ledger =
            E::SLOT == Slot::Fairness && self.compiled.interfaces().has("ledger");
        exports.complete(self)?;
        self.wear = Wear::new(self.store.data().footprint.memory_bytes, self.limits.memory_bytes);
        Ok(exports)
    }

    pub fn set_up<R>(
        &mut self,
        step: &str,
        body: impl FnOnce(&mut Store<State>) -> wasmtime::Result<R>,
    ) -> Result<R, LoadCause> {
        let budget = self.limits.for_setup();
        let result = self.grant(budget).and_then(|()| body(&mut self.store));
        let used = budget.fuel.saturating_sub(self.store.get_fuel().unwrap_or(0));
        let spent = Fuel { used, budget: budget.fuel };
        self.store.data().observe(|seen| seen.setup_fuel.raise_to(spent));
        self.settle(result, step, budget).map_err(|error| match error.0.as_str() {
            HOST_OUT_OF_MEMORY => LoadCause::HostOutOfMemory,
            _ => LoadCause::Faulted(error),
        })
    }

    #[inline]
    fn grant(&mut self, budget: Budget) -> wasmtime::Result<()> {
        let state = self.store.data_mut();
        state.deadline = state.ticker.now() + self.timeout_ticks;
        self.store.set_epoch_deadline(self.timeout_ticks);
        self.store.set_hostcall_fuel(budget.copy_bytes);
        self.store.set_fuel(budget.fuel)
    }

    #[inline]
    fn settle<R>(
        &mut self,
        result: wasmtime::Result<R>,
        step: &str,
        budget: Budget,
    ) -> Result<R, CallError> {
        let memory = self.store.data().footprint.memory_bytes;
        self.stats.update(|stats| stats.peak_memory_bytes = stats.peak_memory_bytes.max(memory));
        let state = self.store.data();
        state.observe(|seen| seen.peak_memory_bytes = seen.peak_memory_bytes.max(memory));
        let answer = result.map_err(|error| self.fault(&error, step, budget))?;
        self.store.data_mut().output.end_call();
        Ok(answer)
    }

    #[cold]
    fn fault(&mut self, error: &wasmtime::Error, step: &str, budget: Budget) -> CallError {
        let last_words = self.store.data_mut().output.take_last_words();
        let is_the_hosts = is_shortage(error)
            || error.is::<GcHeapOutOfMemory<()>>() && self.store.data().footprint.was_refused;
        self.discard_instance();
        if is_the_hosts {
            return CallError(HOST_OUT_OF_MEMORY.to_owned());
        }
        explain::fault(error, step, budget, &self.limits, &last_words)
    }

    /// A store is unusable after a trap. This frees its memory now; the next call starts afresh.
    #[cold]
    fn discard_instance(&mut self) {
        let fresh = empty_store(&self.compiled, &self.limits);
        let State { output, words, .. } = std::mem::replace(&mut self.store, fresh).into_data();
        (self.store.data_mut().output, self.store.data_mut().words) = (output, words);
    }
}

fn empty_store(compiled: &Compiled, limits: &Limits) -> Store<State> {
    let mut store = Store::new(&compiled.runtime.engine, State::new(compiled, limits));
    store.limiter(|state| &mut state.footprint);
    // A collection costs no fuel, and a long row of allocations may cause one each without reaching
    // a check of the time. The hook slows every call, so others go without.
    if compiled.makes_garbage {
        store.call_hook(|store, transition| match transition {
            CallHook::CallingHost => store.data().check_deadline(),
            _ => Ok(()),
        });
    }
    store.set_max_component_handles(MAX_HANDLES);
    store
}
