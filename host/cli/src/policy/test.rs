//! `apportion policy test`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use apportion_author::cases::Suite;
use apportion_config::{PolicyChoice, PolicySource};
use apportion_wasm::Interfaces;

use crate::failure::PolicyFailed;
use crate::loader::WasmLoader;
use crate::{runtime, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// Files of cases
    #[arg(required = true, value_name = "CASES.yaml")]
    files: Vec<PathBuf>,
    /// Test this built-in or .wasm file instead of the one that each file names
    #[arg(long, value_name = "POLICY")]
    policy: Option<PolicyChoice>,
}

pub fn run(Arguments { files, policy }: &Arguments) -> Result<()> {
    // Bad input anywhere is reported before a slow compilation, and before any case runs.
    let suites = files.iter().map(|file| Suite::read(file, policy.as_ref()));
    let suites: Vec<_> = suites.collect::<Result<_, _>>()?;
    let loader = WasmLoader::new(runtime::start(None, None)?);
    let exports = suites.iter().map(|suite| prepare(suite, &loader));
    let exports: Vec<_> = exports.collect::<Result<_>>()?;

    let (mut passed, mut failed) = (0, 0);
    for ((file, suite), interfaces) in files.iter().zip(&suites).zip(exports) {
        terminal::print(format_args!("{}: {}", file.display(), suite.policy))?;
        for case in &suite.cases {
            let outcome = case.run(interfaces, &loader);
            *if outcome.passed() { &mut passed } else { &mut failed } += 1;
            terminal::print(outcome)?;
        }
    }
    terminal::print(format_args!("{passed} passed, {failed} failed"))?;
    match failed {
        0 => Ok(()),
        1 => Err(PolicyFailed("a case failed".to_owned()).into()),
        _ => Err(PolicyFailed(format!("{failed} cases failed")).into()),
    }
}

/// Compiles all that the suite needs, and gives the exports of its own policy.
fn prepare(suite: &Suite, loader: &WasmLoader) -> Result<Interfaces> {
    let interfaces = compile(&suite.policy, loader)?;
    for case in &suite.cases {
        case.check_fits(interfaces)?;
        for other in case.other_policies(interfaces) {
            compile(other, loader)?;
        }
    }
    Ok(interfaces)
}

fn compile(choice: &PolicyChoice, loader: &WasmLoader) -> Result<Interfaces> {
    let compiled = match &choice.source {
        PolicySource::File(path) if matches!(path.try_exists(), Ok(false)) => {
            let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
            let (path, folder) = (path.display(), folder.unwrap_or(".".as_ref()).display());
            Err(anyhow!("{path} does not exist; `apportion policy build {folder}` makes it"))
        }
        _ => loader.find(choice).map(|compiled| compiled.interfaces()),
    };
    match &choice.origin.0 {
        Some((file, line)) => compiled.with_context(|| format!("{}:{line}", file.display())),
        None => compiled,
    }
}
