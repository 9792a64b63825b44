//! The lines of a recording, as `serve --record` writes them. Files of version 1 must load for
//! ever, so a new field needs a default.

use std::sync::Arc;

use apportion_core::{Labels, Millis, Quantities};
use serde::{Deserialize, Serialize};

/// The first line.
pub const HEADER: &str = r#"{"apportion-recording":1}"#;

/// Times are Unix times. Amounts are bytes for memory and storage, and thousandths otherwise.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Line {
    /// Nothing was recorded for a while. All that exists is stated again, up to `Listed`.
    Begin {
        at: Millis,
    },
    /// What has not been stated since `Begin` has vanished.
    Listed {
        at: Millis,
    },
    /// All that has not ended was still there.
    Alive {
        at: Millis,
    },
    Node {
        at: Millis,
        node: Node,
    },
    NodeGone {
        at: Millis,
        name: String,
    },
    /// Until the pod runs, a later line replaces its terms.
    Pod {
        at: Millis,
        uid: Arc<str>,
        pod: Box<Pod>,
    },
    Run {
        at: Millis,
        uid: Arc<str>,
        node: Arc<str>,
    },
    End {
        at: Millis,
        uid: Arc<str>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Node {
    pub name: String,
    pub resources: Quantities,
    pub speed: f64,
    pub threads_per_core: u32,
    pub labels: Arc<Labels>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Pod {
    pub name: String,
    pub job: Arc<str>,
    /// `None` if no queue took it.
    pub queue: Option<Arc<str>>,
    pub user: Arc<str>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// What `maxapplications` counts; without it, the job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<Arc<str>>,
    pub resources: Quantities,
    pub priority: i32,
    pub preemptible: bool,
    pub may_evict: bool,
    pub grace: Millis,
    /// How many pods of its job, or of its task group, must start together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gang: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_group: Option<String>,
    /// The node label, to one value of which its job must keep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required_topology: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preferred_topology: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Millis>,
    pub labels: Arc<Labels>,
}
