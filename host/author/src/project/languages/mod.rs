//! What differs between languages.

mod bindings;
mod c;
mod go;
mod js;
mod package;
mod python;
mod rust;

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};

use super::Project;

pub trait Toolchain {
    /// The part of a new project's README that says what to edit and what to install.
    fn guide(&self) -> &'static str;

    /// Whether `wit/world.wit` says which interfaces the policy exports.
    fn reads_world(&self) -> bool {
        true
    }

    /// Writes the bindings and the SDK, without running any tool.
    fn support(&self, project: &Project) -> Result<()>;

    /// Returns a component. `scratch` is an empty folder.
    fn compile(&self, project: &Project, scratch: &Path) -> Result<Vec<u8>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    Js,
    Go,
    C,
}

impl Language {
    pub const NAMED: [(&str, Self); 5] = [
        ("rust", Self::Rust),
        ("python", Self::Python),
        ("js", Self::Js),
        ("go", Self::Go),
        ("c", Self::C),
    ];

    pub(super) fn of(project: &Project) -> Result<Self> {
        let all = Self::NAMED.map(|(_, language)| language);
        all.into_iter().find(|it| project.path(it.marker()).is_file()).with_context(|| {
            format!(
                "{} is not a policy project: it has none of {}. `apportion policy new` makes one",
                project.folder.display(),
                all.map(Self::marker).join(", ")
            )
        })
    }

    /// The file that a project is known by.
    fn marker(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "policy.py",
            Self::Js => "policy.js",
            Self::Go => "go.mod",
            Self::C => "policy.c",
        }
    }

    pub(super) fn toolchain(self) -> &'static dyn Toolchain {
        match self {
            Self::Rust => &rust::Rust,
            Self::Python => &python::Python,
            Self::Js => &js::Js,
            Self::Go => &go::Go,
            Self::C => &c::C,
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = Self::NAMED.iter().find(|(_, language)| language == self);
        formatter.write_str(named.ok_or(fmt::Error)?.0)
    }
}
