//! One instance of a policy, shared between the scheduler that calls it and those who report on it.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use apportion_core::Millis;
use apportion_core::policy::*;
use apportion_wasm::{CallStats, Compiled, Limits, LoadError};

use crate::code::Code;
use crate::metrics::Meter;
use crate::report::PolicyReport;
use crate::{Source, lock, unix_now};

/// A policy may take this fraction of the scheduling thread's time for good, and [`MOST_OVERDRAFT`]
/// beyond it: so all of the time for four seconds.
const SUSTAINABLE_LOAD: f64 = 0.75;
const MOST_OVERDRAFT: Duration = Duration::from_secs(1);

/// Clones are the same instance.
#[derive(Clone)]
pub struct Handle(Arc<Instance>);

struct Instance {
    source: Source,
    code_hash: [u8; 32],
    /// `None` for a native stand-in.
    compiled: Option<Compiled>,
    slot: Slot,
    manifest: Manifest,
    divides: bool,
    inputs: VictimInputs,
    loaded_at: Millis,
    meter: Meter,
    /// Once set, the instance is not asked again. A retry makes a new one.
    fault: OnceLock<String>,
    running: Mutex<Running>,
}

struct Running {
    code: Code,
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
        let (settings, limits) = (&source.settings, Limits::default());
        let code = match slot {
            Slot::Fairness => Code::Fairness(compiled.fairness(settings, limits)?),
            Slot::Vcores => Code::Vcores(compiled.vcores(settings, limits)?),
            Slot::Victims => Code::Victims(compiled.victims(settings, limits)?),
        };
        Ok(Self::new(source, Some(compiled), slot, code, meter))
    }

    /// Only native policies of one name are copies of each other.
    pub fn native(name: &str, policy: Policy) -> Self {
        let slot = match policy {
            Policy::Fairness(_) => Slot::Fairness,
            Policy::Vcores(_) => Slot::Vcores,
            Policy::Victims(_) => Slot::Victims,
        };
        let settings = vec![("name".to_owned(), name.to_owned())];
        let source = Source::new(name.to_owned(), true, settings, Arc::default());
        Self::new(source, None, slot, Code::Native(policy), Meter::default())
    }

    fn new(
        source: Source,
        compiled: Option<Compiled>,
        slot: Slot,
        mut code: Code,
        meter: Meter,
    ) -> Self {
        let manifest = match slot {
            Slot::Fairness => code.fairness().map(|it| it.manifest().clone()),
            Slot::Vcores => code.vcores().map(|it| it.manifest().clone()),
            Slot::Victims => code.victims().map(|it| it.manifest().clone()),
        };
        Self(Arc::new(Instance {
            manifest: manifest.unwrap_or_default(),
            divides: code.fairness().is_some_and(|it| it.divides()),
            inputs: code.victims().map(|it| it.inputs()).unwrap_or_default(),
            running: Mutex::new(Running { code, pace: None }),
            loaded_at: unix_now(),
            fault: OnceLock::new(),
            code_hash: source.code_hash(),
            source,
            compiled,
            slot,
            meter,
        }))
    }

    /// Another instance of the same policy, if one will start.
    pub fn twin(&self, meter: Meter) -> Option<Self> {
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
        let Instance { slot, manifest, .. } = &*self.0;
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
        lock(&self.0.running).code.stats()
    }

    pub fn is_last_clone(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub fn as_policy(&self) -> Policy {
        match self.0.slot {
            Slot::Fairness => Policy::Fairness(Box::new(self.clone())),
            Slot::Vcores => Policy::Vcores(Box::new(self.clone())),
            Slot::Victims => Policy::Victims(Box::new(self.clone())),
        }
    }

    pub fn report(&self) -> PolicyReport {
        let Instance { source, manifest, loaded_at, .. } = &*self.0;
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

    /// `call` returns `None` for a policy of another slot.
    fn call<T>(
        &self,
        call: impl FnOnce(&mut Code) -> Option<Result<T, CallError>>,
    ) -> Result<T, CallError> {
        let Running { code, pace } = &mut *lock(&self.0.running);
        let (before, began) = (code.stats(), Instant::now());
        let answer =
            call(code).unwrap_or_else(|| Err(CallError("it is for another slot".to_owned())));
        let ended = Instant::now();
        self.0.meter.record(&before, &code.stats(), ended - began);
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

impl Fairness for Handle {
    fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    fn rank(
        &mut self,
        view: &Arc<View>,
        claimants: &Claimants,
        places: &mut Vec<Place>,
    ) -> Result<(), CallError> {
        self.call(|code| Some(code.fairness()?.rank(view, claimants, places)))
    }

    fn divides(&self) -> bool {
        self.0.divides
    }

    fn divide(&mut self, view: &Arc<View>, queues: &Claimants) -> Result<Vec<Vec<f64>>, CallError> {
        self.call(|code| Some(code.fairness()?.divide(view, queues)))
    }
}

impl Vcores for Handle {
    fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    fn capacity(&mut self, view: &Arc<View>, processor: &Processor) -> Result<f64, CallError> {
        self.call(|code| Some(code.vcores()?.capacity(view, processor)))
    }

    fn fit(
        &mut self,
        view: &Arc<View>,
        request: &CoreRequest,
        processors: &[Processor],
    ) -> Result<Vec<Option<CoreGrant>>, CallError> {
        self.call(|code| Some(code.vcores()?.fit(view, request, processors)))
    }
}

impl Victims for Handle {
    fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    fn inputs(&self) -> VictimInputs {
        self.0.inputs
    }

    fn assess(
        &mut self,
        view: &Arc<View>,
        asking: &TaskFacts,
        candidates: &[TaskFacts],
    ) -> Result<Vec<Option<Harm>>, CallError> {
        self.call(|code| Some(code.victims()?.assess(view, asking, candidates)))
    }
}
