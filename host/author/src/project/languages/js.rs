//! JavaScript, with jco and its StarlingMonkey engine.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::Toolchain;
use super::package::Package;
use crate::project::{Project, tool};

static SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/js/sdk");
/// jco's own types, for every interface.
static BINDINGS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/js/bindings");

const JCO: Package = Package {
    program: "jco",
    folder: "node_modules/.bin",
    oldest: [1, 42],
    runtime: "Node.js 20.19 or later",
    install: "npm install --save-dev --save-exact @bytecodealliance/jco@1.42.0",
};

/// Without it, the bundler warns that it cannot find the host.
const BUNDLING: &str = "export default { external: [/^apportion:/] };";

pub struct Js;

impl Toolchain for Js {
    fn guide(&self) -> &'static str {
        include_str!("../../../templates/js/guide.md")
    }

    fn support(&self, project: &Project) -> Result<()> {
        project.vendor_interface()?;
        project.vendor_all(&BINDINGS, "bindings")?;
        project.vendor_all(&SDK, "sdk")
    }

    fn compile(&self, project: &Project, scratch: &Path) -> Result<Vec<u8>> {
        let (mut command, component) = (JCO.command(project)?, scratch.join("policy.wasm"));
        let bundling = scratch.join("rolldown.config.mjs");
        fs::write(&bundling, BUNDLING).context("cannot write a temporary file")?;
        command.args(["componentize", "policy.js", "--wit", "wit"]);
        command.args(["--bundle", "--bundle-config"]).arg(bundling);
        command.args(["--disable", "http", "fetch-event", "--out"]).arg(&component);
        // Its standard output only names the temporary file.
        tool::output(&mut command)?;
        fs::read(component).context("jco made no component")
    }
}
