//! A toolchain that a package manager installs into the project's own folder.

use std::process::Command;

use anyhow::Result;

use crate::project::{Project, tool};

pub struct Package {
    pub program: &'static str,
    /// Where in the project `install` puts the program.
    pub folder: &'static str,
    /// The major and minor version of the oldest release that works.
    pub oldest: [u32; 2],
    /// What must be there before `install` can run.
    pub runtime: &'static str,
    /// A shell command for the project's folder.
    pub install: &'static str,
}

impl Package {
    pub fn command(&self, project: &Project) -> Result<Command> {
        let missing = |remark: &str| {
            let Self { program, oldest: [major, minor], runtime, install, .. } = self;
            let folder = project.folder.to_string_lossy().replace('\'', r"'\''");
            tool::missing(
                &format!("{program} {major}.{minor} or later, on {runtime}{remark}"),
                &format!("cd '{folder}' && {install}"),
            )
        };
        let find = || tool::find(self.program, project, &[self.folder]).ok_or_else(|| missing(""));
        let Ok(answer) = tool::output(find()?.arg("--version")) else {
            return Err(missing("; the one that is installed does not run"));
        };
        let version = answer.split_whitespace().last().unwrap_or_default();
        let numbers = version.split('.').map_while(|part| part.parse::<u32>().ok());
        if numbers.lt(self.oldest) {
            return Err(missing(&format!("; it found version {version}")));
        }
        find()
    }
}
