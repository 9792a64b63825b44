//! Plays the start of a workload under the built-in policies that it names.

use std::collections::BTreeMap;
use std::io::sink;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Context, Result, bail};
use apportion_config::{PolicyChoice, PolicySource};
use apportion_core::policy::{Policy, Slot};
use apportion_sim::measure::Yardstick;
use apportion_sim::output::{Summary, write_reasons, write_tasks};
use apportion_sim::record::Record;
use apportion_sim::workload::Workload;
use apportion_sim::{Loader, Policies, RunError, RunOptions, run};
use apportion_wasm::{Compiled, Limits, Runtime, builtins};

const PASSES: u32 = 60;
const MOST_NODES: usize = 2000;
const MOST_TASKS: u64 = 20_000;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub struct BuiltIns;

fn compiled(choice: &PolicyChoice) -> Result<Compiled> {
    static KNOWN: Mutex<BTreeMap<String, Compiled>> = Mutex::new(BTreeMap::new());
    let PolicySource::BuiltIn(name) = &choice.source else { bail!("not built in") };
    let bytes = builtins::get(name).context("not built in")?;
    let compile = || RUNTIME.compile(name, bytes).unwrap();
    Ok(KNOWN.lock().unwrap().entry(name.clone()).or_insert_with(compile).clone())
}

impl Loader for BuiltIns {
    type Error = anyhow::Error;

    fn load(&self, slot: Slot, choice: &PolicyChoice) -> Result<Policy> {
        Ok(compiled(choice)?.start(slot, &choice.settings, Limits::default())?.policy)
    }
}

/// Answers for any policy with a built-in that reads much.
pub struct StandIns;

impl Loader for StandIns {
    type Error = anyhow::Error;

    fn load(&self, slot: Slot, _: &PolicyChoice) -> Result<Policy> {
        let name = match slot {
            Slot::Fairness => "deficit",
            Slot::Vcores => "threaded",
            Slot::Victims => "most-excess",
            Slot::Placement => "least-stranded",
        };
        BuiltIns.load(slot, &PolicyChoice::built_in(name))
    }
}

/// Unwinds a run that has had its passes.
struct Enough;

/// Whether it was played: it may be too large for a test, or name a policy that does not load.
pub fn play(workload: Workload) -> bool {
    if workload.nodes.len() > MOST_NODES || workload.tasks() > MOST_TASKS {
        return false;
    }
    let Ok(policies) = Policies::load(&workload, &BuiltIns) else { return false };
    let (workload, mut passes) = (Arc::new(workload), 0);
    let count = |_| {
        passes += 1;
        if passes == PASSES {
            resume_unwind(Box::new(Enough));
        }
    };
    let play = || run(&workload, policies, RunOptions::default(), count);
    match catch_unwind(AssertUnwindSafe(play)) {
        Ok(Ok(run)) => report(&workload, &run.record),
        Ok(Err(RunError::Endless)) => {}
        Ok(Err(error)) => panic!("the reader let through what cannot be played: {error}"),
        Err(cause) if cause.is::<Enough>() => {}
        Err(cause) => resume_unwind(cause),
    }
    true
}

fn report(workload: &Workload, record: &Record) {
    Yardstick::new(workload, 0).measure(workload, record, true);
    write_tasks(workload, record, sink()).unwrap();
    write_reasons(workload, record, sink()).unwrap();
    let summary = Summary::new(workload, record, None).to_string();
    assert!(!summary.contains("NaN%"), "{summary}");
}
