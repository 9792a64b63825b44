//! Finds and runs a toolchain's programs.

use std::env;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Error, Result, anyhow, ensure};

use super::Project;

/// Looks in the project's `folders`, such as `.venv/bin`, and then on `PATH`. The command runs in
/// the project's folder.
pub fn find(program: &str, project: &Project, folders: &[&str]) -> Option<Command> {
    let on_path = env::var_os("PATH").unwrap_or_default();
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let found = (folders.iter().map(|folder| project.path(folder)))
        .chain(env::split_paths(&on_path))
        .filter_map(|folder| path::absolute(folder.join(program)).ok())
        .find(is_program)?;
    let mut command = Command::new(found);
    command.current_dir(&project.folder).stdin(Stdio::null());
    Some(command)
}

/// `what` is worded to follow "this project needs ". `install` is a shell command.
pub fn missing(what: &str, install: &str) -> Error {
    anyhow!("this project needs {what}. Install it with:\n\n    {install}\n")
}

/// All that it prints goes to standard error.
pub fn run(command: &mut Command) -> Result<()> {
    output(command.stdout(io::stderr())).map(drop)
}

/// The standard output of a command that must succeed.
pub fn output(command: &mut Command) -> Result<String> {
    let program = PathBuf::from(command.get_program());
    let output = (command.stderr(Stdio::inherit()).output())
        .with_context(|| format!("cannot run {}", program.display()))?;
    let name = program.file_name().unwrap_or_default().display();
    ensure!(output.status.success(), "the build failed: `{name}` ended with {}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
