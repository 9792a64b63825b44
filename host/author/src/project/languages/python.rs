//! Python, with componentize-py.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::Toolchain;
use super::package::Package;
use crate::project::{Project, tool};

static SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/python/sdk");
/// componentize-py's own, for every interface. They serve editors; a build makes its own.
static BINDINGS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/python/bindings");

const COMPONENTIZE_PY: Package = Package {
    program: "componentize-py",
    folder: ".venv/bin",
    oldest: [0, 25],
    runtime: "Python 3",
    install: "python3 -m venv .venv && .venv/bin/pip install 'componentize-py==0.25.*'",
};

pub struct Python;

impl Toolchain for Python {
    fn guide(&self) -> &'static str {
        include_str!("../../../templates/python/guide.md")
    }

    fn support(&self, project: &Project) -> Result<()> {
        project.vendor_interface()?;
        project.vendor_all(&BINDINGS, "")?;
        project.vendor_all(&SDK, "apportion_policy")
    }

    fn compile(&self, project: &Project, scratch: &Path) -> Result<Vec<u8>> {
        let (mut command, component) =
            (COMPONENTIZE_PY.command(project)?, scratch.join("policy.wasm"));
        // The policy may import what is installed there, whether or not it is active.
        let environment = project.path(".venv");
        if environment.is_dir() {
            command.env("VIRTUAL_ENV", environment);
        }
        command.args([
            "--quiet",
            "--wit-path",
            "wit",
            "componentize",
            "apportion_policy.component",
        ]);
        tool::run(command.arg("--output").arg(&component))?;
        fs::read(component).context("componentize-py made no component")
    }
}
