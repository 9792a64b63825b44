//! Bounds on input, far above real use. `docs/limits.md` lists them.

use apportion_core::{DAY, Millis};

/// After decompression.
pub const MAX_YAML_BYTES: usize = 64 << 20;
/// Leaves room for the deepest queue tree, at two levels for each queue.
pub(crate) const MAX_YAML_DEPTH: usize = 2 * MAX_QUEUE_DEPTH + 16;
/// Keys, values, lists and mappings, with aliases expanded.
pub(crate) const MAX_YAML_NODES: usize = 20_000_000;
pub(crate) const MAX_YAML_DOCUMENTS: usize = 1000;
/// Aliases may repeat this many nodes, and one more for each byte of the file.
pub(crate) const ALIAS_ALLOWANCE: usize = 250_000;

pub const MAX_QUEUES: usize = 100_000;
/// Levels below the root.
pub const MAX_QUEUE_DEPTH: usize = 32;
/// The keys and values in force in one queue, inherited ones included.
pub(crate) const MAX_PROPERTY_BYTES: usize = 16 << 10;
pub(crate) const MAX_PLACEMENT_RULES: usize = 1000;
pub const MAX_POLICY_SETTINGS: usize = 1000;
pub(crate) const MAX_RESOURCES: usize = 64;
pub const MAX_NAME_BYTES: usize = 253;

pub const YEAR: Millis = 365 * DAY + DAY / 4;
/// Of any one duration or instant.
pub const MAX_TIME: Millis = 1000 * YEAR;
