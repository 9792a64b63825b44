//! One instance of a policy, shared between the scheduler that calls it and those who report on it.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use apportion_core::Millis;
use apportion_core::policy::{CallError, Fault, Manifest, Policy, Slot};
use apportion_wasm::{CallStats, Compiled, Instance, Limits, LoadError, SharedStats};

use crate::metrics::Meter;
use crate::report::PolicyReport;
use crate::{Source, host_order, lock, unix_now};

/// A policy may take this fraction of the scheduling thread's time for good, and [`MOST_OVERDRAFT`]
/// beyond it: so all of the time for four seconds.
const SUSTAINABLE_LOAD: f64 = 0.75;
const MOST_OVERDRAFT: Duration = Duration::from_secs(1);

/// Clones are the same instance.
#[derive(Clone)]
pub struct Handle(Arc<Shared>);

struct Shared {
    source: Source,
    code_hash: [u8; 32],
    /// `None` for a native stand-in.
    compiled: Option<Compiled>,
    slot: Slot,
    manifest: Manifest,
    loaded_at: Millis,
    meter: Meter,
    /// Once set, the instance is not asked again. A retry makes a new one.
    fault: OnceLock<String>,
    running: Mutex<Running>,
}

struct Running {
    policy: Policy,
    stats: SharedStats,
    /// `None` for one that cannot hold up scheduling, or that has nothing better to fall back on.
    pace: Option<Pace>,
}

struct Pace {
    overdraft: Duration,
    last_call_ended: Instant,
}

impl Pace {
    fn keeps_up(&mut self, began: Instant, ended: Instant) -> bool {
        let rest = (began - self.last_call_ended).mul_f64(SUSTAINABLE_LOAD);
        self.overdraft =
            self.overdraft.saturating_sub(rest) + (ended - began).mul_f64(1.0 - SUSTAINABLE_LOAD);
        self.last_call_ended = ended;
        self.overdraft <= MOST_OVERDRAFT
    }
}

impl Handle {
    pub fn start(
        source: Source,
        compiled: Compiled,
        slot: Slot,
        meter: Meter,
    ) -> Result<Self, LoadError> {
        let instance = compiled.start(slot, &source.settings, Limits::default())?;
        Ok(Self::new(source, Some(compiled), instance, meter))
    }

    /// Only native policies of one name are copies of each other.
    pub fn native(name: &str, policy: Policy) -> Self {
        let settings = vec![("name".to_owned(), name.to_owned())];
        let source = Source::new(name.to_owned(), true, settings, Arc::default());
        Self::without_component(source, policy)
    }

    /// `None` unless the source is `none`.
    pub fn host_order(source: &Source, slot: Slot) -> Option<Result<Self, String>> {
        let policy = host_order::start(source, slot)?;
        Some(policy.map(|policy| Self::without_component(source.clone(), policy)))
    }

    fn without_component(source: Source, policy: Policy) -> Self {
        Self::new(
            source,
            None,
            Instance { policy, stats: SharedStats::default() },
            Meter::default(),
        )
    }

    fn new(
        source: Source,
        compiled: Option<Compiled>,
        Instance { policy, stats }: Instance,
        meter: Meter,
    ) -> Self {
        Self(Arc::new(Shared {
            slot: policy.slot(),
            manifest: policy.manifest().clone(),
            running: Mutex::new(Running { policy, stats, pace: None }),
            loaded_at: unix_now(),
            fault: OnceLock::new(),
            code_hash: source.code_hash(),
            source,
            compiled,
            meter,
        }))
    }

    /// Another instance of the same policy, if one will start.
    pub fn twin(&self, meter: Meter) -> Option<Self> {
        if let Some(twin) = Self::host_order(self.source(), self.0.slot) {
            return twin.ok();
        }
        Self::start(self.0.source.clone(), self.0.compiled.clone()?, self.0.slot, meter).ok()
    }

    /// From now on it is a fault for it to be too slow to keep up.
    pub fn keep_pace(&self) {
        lock(&self.0.running).pace =
            Some(Pace { overdraft: Duration::ZERO, last_call_ended: Instant::now() });
    }

    pub fn source(&self) -> &Source {
        &self.0.source
    }

    /// The same code under the same settings, whatever its file is called or says about itself.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        self.0.code_hash == other.0.code_hash && self.source().settings == other.source().settings
    }

    pub fn describes_itself(&self) -> &Manifest {
        &self.0.manifest
    }

    pub fn fault(&self) -> Option<&str> {
        self.0.fault.get().map(String::as_str)
    }

    pub fn mark_faulty(&self, cause: &str) {
        let Shared { slot, manifest, .. } = &*self.0;
        let fault = Fault { slot: *slot, policy: manifest.name.clone(), cause: cause.to_owned() };
        if self.0.fault.set(fault.to_string()).is_ok() {
            self.0.meter.faults.inc();
        }
    }

    pub fn meter(&self) -> &Meter {
        &self.0.meter
    }

    /// It waits for a call that is under way.
    pub fn stats(&self) -> CallStats {
        lock(&self.0.running).stats.get()
    }

    pub fn is_last_clone(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub fn as_policy(&self) -> Policy {
        Policy::of(self.0.slot, self.clone())
    }

    pub fn report(&self) -> PolicyReport {
        let Shared { source, manifest, loaded_at, .. } = &*self.0;
        if source.is_host_order() {
            let (name, description) = (manifest.name.clone(), manifest.description.clone());
            return PolicyReport { name, description, ..PolicyReport::default() };
        }
        PolicyReport {
            name: manifest.name.clone(),
            sha256: Some(source.sha256.clone()),
            version: manifest.version.clone(),
            description: manifest.description.clone(),
            source: Some(source.label.clone()),
            settings: source.settings.iter().cloned().collect(),
            loaded_at: Some(apportion_core::seconds(*loaded_at)),
        }
    }

    /// For what the policy says of itself, which is no call into it.
    pub fn inspect<T>(&self, look: impl FnOnce(&mut Policy) -> T) -> T {
        look(&mut lock(&self.0.running).policy)
    }

    /// `call` returns `None` for a policy of another slot.
    pub fn call<T>(
        &self,
        call: impl FnOnce(&mut Policy) -> Option<Result<T, CallError>>,
    ) -> Result<T, CallError> {
        let Running { policy, stats, pace } = &mut *lock(&self.0.running);
        let (before, began) = (stats.get(), Instant::now());
        let answer =
            call(policy).unwrap_or_else(|| Err(CallError("it is for another slot".to_owned())));
        let ended = Instant::now();
        self.0.meter.record(&before, &stats.get(), ended - began);
        if answer.is_ok() && pace.as_mut().is_some_and(|pace| !pace.keeps_up(began, ended)) {
            let percent = SUSTAINABLE_LOAD * 100.0;
            return Err(CallError(format!(
                "it is too slow to keep up: for seconds on end it took over {percent}% of the scheduler's time"
            )));
        }
        answer
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
