//! A scratch folder to run the binary in, and what a simulation leaves there.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

use crate::output::Output;
use crate::paths::{binary, repository};

pub struct Folder(tempfile::TempDir);

#[derive(Debug, Deserialize)]
pub struct TaskRow {
    pub job: String,
    pub node: String,
    pub submitted: Option<f64>,
    pub placed: Option<f64>,
    pub started: Option<f64>,
    pub ended: Option<f64>,
    pub outcome: String,
    pub cores: Option<f64>,
    pub charge: Option<f64>,
}

pub struct Simulation {
    pub summary: Value,
    pub tasks: Vec<TaskRow>,
}

/// Simulates a scenario given as text.
pub fn scenario(text: &str, flags: &[&str]) -> Simulation {
    Folder::with("scenario.yaml", text).simulate("scenario.yaml", flags)
}

pub fn example(name: &str, flags: &[&str]) -> Simulation {
    Folder::new().simulate(&repository(&format!("examples/{name}.yaml")), flags)
}

impl Default for Folder {
    fn default() -> Self {
        Self::new()
    }
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        Self::new().and(name, content)
    }

    pub fn and(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        Output::of(&mut self.command(arguments))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments).current_dir(&self.0);
        command
    }

    pub fn simulate(&self, workload: &str, flags: &[&str]) -> Simulation {
        let summary = self
            .run(&[&["simulate", workload, "--json", "--tasks", "tasks.csv"], flags].concat())
            .json();
        let rows = csv::Reader::from_path(self.path("tasks.csv")).unwrap().into_deserialize();
        Simulation { summary, tasks: rows.map(Result::unwrap).collect() }
    }
}

impl Simulation {
    /// The rows of every job whose name starts so.
    pub fn of<'a>(&'a self, job: &'a str) -> impl Iterator<Item = &'a TaskRow> {
        self.tasks.iter().filter(move |row| row.job.starts_with(job))
    }

    pub fn first_placed(&self, job: &str) -> f64 {
        self.of(job).filter_map(|row| row.placed).reduce(f64::min).expect("it was placed")
    }

    /// Where its tasks finished, sorted.
    pub fn nodes<'a>(&'a self, job: &'a str) -> Vec<&'a str> {
        let finished = self.of(job).filter(|row| row.outcome == "finished");
        let mut nodes: Vec<&str> = finished.map(|row| row.node.as_str()).collect();
        nodes.sort_unstable();
        nodes
    }

    pub fn outcomes(&self, job: &str) -> Vec<&str> {
        self.tasks
            .iter()
            .filter(|row| row.job.starts_with(job))
            .map(|row| row.outcome.as_str())
            .collect()
    }
}
