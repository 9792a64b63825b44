//! What the host keeps for one instance, and shows to its imports.

use std::sync::{Arc, LazyLock};

use apportion_core::policy::{Directory, Distinctions, View, Words};
use wasmtime::{Result, StoreContextMut, Trap};

use crate::imports::Wasi;
use crate::limits::Footprint;
use crate::output::Output;
use crate::ticker::Ticker;
use crate::{Compiled, Limits, Observations, Observer};

/// Fuel for each call of an import, which runs outside the guest's meter.
const IMPORT_FUEL: u64 = 200;

/// An instance may be made at any time, so its set-up sees only what is always true.
static SETUP_VIEW: LazyLock<View> = LazyLock::new(|| {
    let resources = vec!["vcore".to_owned(), "memory".to_owned()];
    let mut view = View::default();
    view.directory = Arc::new(Directory { resources, ..Directory::default() });
    view
});

pub struct State {
    /// Held only during a call, so that the core can change its view in place between calls.
    pub view: Option<Arc<View>>,
    pub needs_clock: bool,
    /// The balances in the view are its own.
    pub keeps_ledger: bool,
    pub words: Words,
    /// It counts as it stands when `configure` returns.
    pub arrival_order: Option<Distinctions>,
    pub footprint: Footprint,
    pub output: Output,
    pub wasi: Wasi,
    pub ticker: Ticker,
    /// The tick at which the present call times out.
    pub deadline: u64,
    observer: Option<Observer>,
}

impl State {
    pub fn new(compiled: &Compiled, limits: &Limits) -> Self {
        Self {
            view: None,
            needs_clock: false,
            keeps_ledger: false,
            words: Words::default(),
            arrival_order: None,
            footprint: Footprint::new(limits.memory_bytes),
            output: Output::new(compiled.label.clone(), compiled.runtime.ticker.clone()),
            wasi: Wasi::default(),
            ticker: compiled.runtime.ticker.clone(),
            deadline: 0,
            observer: compiled.observer.clone(),
        }
    }

    pub fn view(&self) -> &View {
        self.view.as_deref().unwrap_or_else(|| &SETUP_VIEW)
    }

    /// Unix seconds, for a policy that declared the need.
    pub fn now(&self) -> f64 {
        let is_lent = || self.observer.as_ref().is_some_and(|it| it.lock().lends_clock);
        if self.needs_clock || is_lent() { self.view().now } else { 0.0 }
    }

    #[inline]
    pub fn check_deadline(&self) -> Result<()> {
        if self.ticker.now() >= self.deadline { Err(Trap::Interrupt.into()) } else { Ok(()) }
    }

    #[inline]
    pub fn observe(&self, note: impl FnOnce(&mut Observations)) {
        if let Some(observer) = &self.observer {
            note(&mut observer.lock());
        }
    }

    /// Set-up sees no clock whatever a policy declares, so a call then is not noted.
    #[inline]
    pub fn observe_clock_call(&self, function: &'static str) {
        self.observe(|seen| seen.clock_calls.extend(self.view.as_ref().map(|_| function)));
    }
}

/// Bills the guest for an import that handles `bytes`. Compiled code checks its budgets only at
/// loops and function entries, which a long row of import calls never reaches.
pub fn charge(store: &mut StoreContextMut<'_, State>, bytes: usize) -> Result<()> {
    store.data().check_deadline()?;
    let left = store.get_fuel()?.checked_sub(IMPORT_FUEL.saturating_add(bytes as u64));
    store.set_fuel(left.unwrap_or(0))?;
    left.map(drop).ok_or_else(|| Trap::OutOfFuel.into())
}
