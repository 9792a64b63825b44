//! Puts a policy through what it must pass before it may run live.

use anyhow::{Result, anyhow};
use apportion_config::{PolicyChoice, PolicySource};
use apportion_core::policy::{Manifest, Slot};
use apportion_live::{Source, host_order, trial};
use apportion_wasm::{Compiled, Limits, LoadCause, LoadError, Runtime};

use crate::failure::PolicyFailed;

pub fn read(choice: &PolicyChoice) -> Result<Source> {
    Source::read(choice).map_err(anyhow::Error::msg)
}

/// Compiles, configures and tries it.
pub fn for_slot(runtime: &Runtime, source: &Source, slot: Slot) -> Result<Manifest> {
    if let Some(policy) = host_order::start(source, slot) {
        return Ok(policy.map_err(anyhow::Error::msg)?.manifest().clone());
    }
    start_and_try(&runtime.compile(&source.label, &source.bytes)?, &source.settings, slot)
}

/// What a policy is, as far as that shows without settings.
#[derive(Default)]
pub struct Survey {
    pub sha256: Option<String>,
    pub slots: Vec<Slot>,
    /// `None` also for a policy that cannot start without settings, which is no error.
    pub manifest: Option<Manifest>,
    pub error: Option<anyhow::Error>,
}

/// Tries it in each slot that it can fill.
pub fn survey(runtime: &Runtime, source: PolicySource) -> Survey {
    let mut survey = Survey::default();
    let mut fill_in = |source| -> Result<()> {
        let source = read(&PolicyChoice::of(source))?;
        survey.sha256 = Some(source.sha256.clone());
        let compiled = runtime.compile(&source.label, &source.bytes)?;
        survey.slots.extend(compiled.interfaces().slots());
        for &slot in &survey.slots {
            match start_and_try(&compiled, &[], slot) {
                Err(error) if wants_settings(&error) => {}
                manifest => survey.manifest = Some(manifest?),
            }
        }
        let fills_none = || anyhow!("policy `{}` fills no slot", source.label);
        survey.slots.first().map(drop).ok_or_else(fills_none)
    };
    survey.error = fill_in(source).err();
    survey
}

fn wants_settings(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(LoadError { cause: LoadCause::SettingsRefused(_), .. }))
}

fn start_and_try(
    compiled: &Compiled,
    settings: &[(String, String)],
    slot: Slot,
) -> Result<Manifest> {
    let mut policy = compiled.start(slot, settings, Limits::default())?.policy;
    trial::try_out(&mut policy).map_err(|cause| {
        let label = compiled.label();
        PolicyFailed(format!("policy `{label}` failed its trial on a sample cluster: {cause}"))
    })?;
    Ok(policy.manifest().clone())
}
