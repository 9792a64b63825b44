//! A policy directory: `policies.yaml`, `queues.yaml` and `.wasm` files, all optional.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::wording::{quoted, suggestion};
use crate::{InputError, PolicyConfig, QueueConfig, Warning, queues};

#[derive(Clone, Debug, Default)]
pub struct PolicyDirectory {
    pub policies: PolicyConfig,
    pub queues: Option<QueueConfig>,
    /// About the directory as a whole; `queues` has its own.
    pub warnings: Vec<Warning>,
}

impl PolicyDirectory {
    pub const POLICIES_FILE: &str = "policies.yaml";
    pub const QUEUES_FILE: &str = "queues.yaml";

    /// Reads the two YAML files. The `.wasm` files that they name are not opened.
    pub fn read(folder: &Path) -> Result<Self, InputError> {
        fs::read_dir(folder).map_err(|error| {
            InputError::in_file(folder, format!("cannot be read as a policy directory: {error}"))
        })?;
        let policies_file = folder.join(Self::POLICIES_FILE);
        let policies = read_if_present(&policies_file, PolicyConfig::read)?.unwrap_or_default();
        let queues = read_if_present(&folder.join(Self::QUEUES_FILE), QueueConfig::read)?;
        Ok(Self { warnings: Self::warnings(folder, &policies, queues.as_ref()), policies, queues })
    }

    /// About files that are misnamed, or that disagree.
    pub fn warnings(
        folder: &Path,
        policies: &PolicyConfig,
        queues: Option<&QueueConfig>,
    ) -> Vec<Warning> {
        let files = [Self::POLICIES_FILE, Self::QUEUES_FILE].map(|name| folder.join(name));
        let misnamed =
            files.iter().filter(|file| !file.exists()).map(|file| file.with_extension("yml"));
        let mut warnings: Vec<Warning> = (misnamed.filter(|file| file.exists()))
            .map(|file| Warning::in_file(&file, "is not read: its name must end in `.yaml`"))
            .collect();
        // Where none is declared, queues come from the workload or are made as jobs ask for them.
        if let Some(queues) = queues.filter(|it| !it.root.children.is_empty()) {
            warnings.extend(undeclared_canary_queues(&files[0], policies, queues));
        }
        warnings
    }
}

/// A link that leads nowhere is an error, not an absent file.
fn read_if_present<T>(
    file: &Path,
    read: fn(&Path) -> Result<T, InputError>,
) -> Result<Option<T>, InputError> {
    if !fs::symlink_metadata(file).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return read(file).map(Some);
    }
    Ok(None)
}

fn undeclared_canary_queues(
    file: &Path,
    policies: &PolicyConfig,
    queues: &QueueConfig,
) -> Vec<Warning> {
    let declared = queues::walk(&queues.root);
    let paths = || declared.iter().map(|(path, _)| path.as_str());
    let first_undeclared = policies.canary.values().filter_map(|canary| {
        let queue = canary.queues.iter().find(|queue| !paths().any(|path| path == *queue))?;
        let advice = suggestion(queue, paths());
        let message = format!("the canary's queue {} is not in queues.yaml{advice}", quoted(queue));
        Some(Warning::at(file, canary.line, message))
    });
    first_undeclared.collect()
}
