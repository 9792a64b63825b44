//! Compiles, configures and tries a policy, away from the scheduling thread.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};

use apportion_config::PolicyChoice;
use apportion_core::policy::Slot;
use apportion_wasm::{Compiled, Runtime};

use super::Notice;
use super::slot_state::SlotRole;
use crate::engine::Command;
use crate::handle::Handle;
use crate::report::Role;
use crate::{Source, Status, background, lock, trial};

/// A larger component takes long enough to compile that it must give way to scheduling.
const SMALL_COMPONENT_BYTES: usize = 1 << 20;

pub(super) struct Loader {
    runtime: Runtime,
    status: Arc<Status>,
    commands: Sender<Command>,
    notices: Sender<Notice>,
    /// Each slot's latest main policy, and the one before.
    recent: Mutex<BTreeMap<Slot, [Recent; 2]>>,
}

/// So that a rollback compiles nothing. The runtime shares code for as long as anyone holds it.
#[derive(Default)]
struct Recent {
    sha256: String,
    /// Only if the compile cache cannot give it back, since Python's takes tens of megabytes.
    _held: Option<Compiled>,
}

impl Loader {
    pub fn new(
        runtime: Runtime,
        status: Arc<Status>,
        commands: Sender<Command>,
        notices: Sender<Notice>,
    ) -> Self {
        background::keep_little_free_memory();
        Self { runtime, status, commands, notices, recent: Mutex::default() }
    }

    /// The outcome arrives as a notice.
    pub fn prepare(self: &Arc<Self>, key: SlotRole, attempt: u64, source: Source) {
        let loader = self.clone();
        let spawned = background::spawn("prepare", move || {
            let label = source.label.clone();
            let outcome = catch_unwind(AssertUnwindSafe(|| loader.start_and_try(key, source)));
            let outcome =
                outcome.unwrap_or_else(|_| Err(format!("policy `{label}` crashed the compiler")));
            _ = loader.notices.send(Notice::Prepared { key, attempt, outcome });
            background::return_free_memory();
        });
        if let Err(error) = spawned {
            let outcome = Err(format!("cannot start a thread: {error}"));
            _ = self.notices.send(Notice::Prepared { key, attempt, outcome });
        }
    }

    pub fn default_for(&self, slot: Slot) -> Option<Handle> {
        let source = Source::read(&PolicyChoice::default_for(slot)).ok()?;
        if let Some(handle) = Handle::host_order(&source, slot) {
            return handle.ok();
        }
        let compiled = self.compile(&source).ok()?;
        self.start((slot, Role::Fallback), source, compiled).ok()
    }

    fn start_and_try(
        &self,
        key @ (slot, role): SlotRole,
        source: Source,
    ) -> Result<Handle, String> {
        if let Some(handle) = Handle::host_order(&source, slot) {
            return handle;
        }
        let compiled = self.compile(&source)?;
        let handle = self.start(key, source, compiled.clone())?;
        let failed = |on: &str, cause: String| {
            format!("policy `{}` failed its trial on {on}: {cause}", handle.source().label)
        };
        trial::try_out(&mut handle.as_policy())
            .map_err(|cause| failed("a sample cluster", cause))?;
        let (reply, answer) = channel();
        _ = self.commands.send(Command::Question(slot, handle.describes_itself().needs, reply));
        let question = answer.recv().map_err(|_| "the scheduler has stopped")?;
        question
            .put_to(&mut handle.as_policy())
            .map_err(|cause| failed("the live state", cause))?;
        // Nothing that a built-in could fall back on would be quicker.
        if role != Role::Shadow && !handle.source().is_built_in {
            handle.keep_pace();
        }
        if role == Role::Main {
            self.remember(slot, compiled);
        }
        Ok(handle)
    }

    fn start(
        &self,
        (slot, role): SlotRole,
        source: Source,
        compiled: Compiled,
    ) -> Result<Handle, String> {
        let meter = self.status.metrics.meter(slot, role);
        Handle::start(source, compiled, slot, meter).map_err(|error| error.to_string())
    }

    fn remember(&self, slot: Slot, compiled: Compiled) {
        let mut recent = lock(&self.recent);
        let [latest, before] = recent.entry(slot).or_default();
        let sha256 = compiled.sha256().to_owned();
        if latest.sha256 != sha256 {
            let _held = (!compiled.is_on_disk()).then_some(compiled);
            *before = std::mem::replace(latest, Recent { sha256, _held });
        }
    }

    fn compile(&self, source: &Source) -> Result<Compiled, String> {
        let compile = || {
            self.runtime.compile(&source.label, &source.bytes).map_err(|error| error.to_string())
        };
        if source.bytes.len() <= SMALL_COMPONENT_BYTES {
            return compile();
        }
        // In a pool of its own, it does not keep a small one waiting either.
        let pool =
            rayon::ThreadPoolBuilder::new().start_handler(|_| background::lower_priority()).build();
        pool.map_err(|error| format!("cannot start a thread: {error}"))?.install(compile)
    }
}
