//! `apportion policy new` and `policy build`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use apportion_author::project::{self, Language};
use apportion_config::policies::any_slot;
use apportion_config::wording;
use apportion_core::policy::Slot;

use super::{directory, parse_slot};
use crate::terminal;

#[derive(clap::Args)]
pub struct New {
    /// The folder to make, whose name becomes the policy's
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// rust, python, js, go or c
    #[arg(long, default_value = "rust", value_parser = parse_language)]
    lang: Language,
    #[arg(long, visible_alias = "slot", help = any_slot(""))]
    #[arg(default_value = "fairness", value_parser = parse_slot)]
    kind: Slot,
}

#[derive(clap::Args)]
pub struct Build {
    /// The project's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Where to write the component [default: DIR/NAME.wasm, by the folder's name]
    #[arg(short, long, value_name = "FILE.wasm")]
    output: Option<PathBuf>,
}

pub fn new(&New { ref folder, lang, kind }: &New) -> Result<()> {
    let name = project::create(folder, lang, kind)?;
    let (folder, component) = (typed(folder), typed(&folder.join(format!("{name}.wasm"))));
    terminal::print(format_args!(
        "Made a {kind} policy in {folder}. Its README says what to edit. To build and test it:\n\n    \
         apportion policy build {folder}\n    apportion policy check {component}\n    \
         apportion policy test {folder}/cases.yaml"
    ))
}

pub fn build(Build { folder, output }: &Build) -> Result<()> {
    let built = project::build(folder)?;
    let path = output.clone().unwrap_or_else(|| folder.join(format!("{}.wasm", built.name)));
    // In one step, since a scheduler may be watching it.
    directory::replace(&path, &built.component)?;
    let size = indicatif::HumanBytes(built.component.len() as u64);
    terminal::print(format_args!("Built {} ({size})", typed(&path)))
}

fn parse_language(text: &str) -> Result<Language, String> {
    wording::one_of(text, &Language::NAMED)
}

/// As it would be typed in a shell.
fn typed(path: &Path) -> String {
    let text = path.components().as_path().to_string_lossy();
    shlex::try_quote(&text).map_or_else(|_| text.to_string(), String::from)
}
