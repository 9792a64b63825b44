//! Turns a scenario, a trace or a recording into a [`Workload`].

mod cluster;
mod flavors;
mod foreign;
mod labels;
pub(crate) mod leaves;
pub mod limits;
mod lines;
mod machine;
mod overrides;
mod peak;
pub(crate) mod placing;
mod recording;
mod scenario;
mod swf;
mod table;
pub(crate) mod trace;

use std::path::{Path, PathBuf};

use apportion_config::InputError;
use apportion_config::limits::MAX_YAML_BYTES;
use apportion_config::text::TextFile;
use apportion_config::yaml::{Node, Yaml};
use apportion_core::{Flavors, Millis};

use crate::workload::Workload;
pub use labels::PackedLabels;
use limits::MAX_TRACE_BYTES;
use overrides::Overrides;
pub(crate) use overrides::sets_a_tree;
pub use scenario::{parse_start, read_selector};

/// What the command line adds to a workload.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// A file of nodes, which replace the workload's.
    pub cluster: Option<PathBuf>,
    /// A `queues.yaml`, which replaces the workload's queues and the policy directory's.
    pub queues: Option<PathBuf>,
    /// `none`, or the column of a trace that names a job's queue; `user` if not given.
    pub queue_by: Option<String>,
    /// The names of a table's columns, apart by `,` or `|`, in place of its header.
    pub columns: Option<String>,
    /// A policy directory, which overrides the workload wherever it sets something.
    pub policies: Option<PathBuf>,
    /// The setting, over all files. Unlike the others it decides which queues are valid.
    pub flavors: Option<Flavors>,
    /// In place of a scenario's own, for its generated jobs.
    pub seed: Option<u64>,
    /// The caller will cut it to a window, and the limit on tasks is for what is left.
    pub will_be_cut: bool,
}

/// Reads a workload in any format, gzipped or not. Its content tells which.
pub fn workload(path: &Path, options: &Options) -> Result<Workload, InputError> {
    read(TextFile::open(path)?, path, options, Overrides::read(options)?)
}

/// Reads a scenario that is a part of another YAML file.
pub fn inline_scenario(scenario: Node<'_>, options: &Options) -> Result<Workload, InputError> {
    let overrides = Overrides::read(options)?;
    let mut workload = scenario::read(scenario, options, &overrides)?;
    overrides.apply(&mut workload, scenario.file())?;
    Ok(workload)
}

/// For a server, whose queues may change: a job may name any queue. `refresh` applies unless the
/// workload sets its own.
pub fn live_workload(
    path: &Path,
    options: &Options,
    refresh: Millis,
) -> Result<Workload, InputError> {
    read(TextFile::open(path)?, path, options, Overrides::read(options)?.for_a_server(refresh))
}

fn read(
    file: TextFile,
    path: &Path,
    options: &Options,
    overrides: Overrides,
) -> Result<Workload, InputError> {
    let head = file.head().into_owned();
    let refuse = |cause| Err(InputError::in_file(path, cause));
    if let Some(cause) = foreign::container(&head) {
        return refuse(cause);
    }
    let layout = match options.columns.as_deref() {
        // Its first line is proof enough, and the search for a header costs more than a short read.
        None if recording::recognises(&head) => None,
        None if let Some(cause) = foreign::log(&head) => return refuse(cause),
        columns => table::Layout::detect(path, &head, columns)?,
    };
    let mut workload = if let Some(layout) = layout {
        let text = file.read_all(MAX_TRACE_BYTES)?;
        let mut trace = table::read(path, &text, &layout, options, overrides.tree())?;
        trace.settings.refresh = overrides.default_refresh;
        trace
    } else if swf::recognises(&head) {
        let mut trace =
            swf::read(path, &file.read_all(MAX_TRACE_BYTES)?, options, overrides.tree())?;
        trace.settings.refresh = overrides.default_refresh;
        trace
    } else if recording::recognises(&head) {
        recording::read(path, &file.read_all(MAX_TRACE_BYTES)?, options, &overrides)?
    } else {
        let yaml = Yaml::parse(path, file.read_all(MAX_YAML_BYTES)?)?;
        scenario::read(scenario::top_level(&yaml)?, options, &overrides)?
    };
    if !options.will_be_cut {
        limits::check_trace_tasks(workload.tasks()).map_err(|it| InputError::in_file(path, it))?;
    }
    overrides.apply(&mut workload, path)?;
    Ok(workload)
}
