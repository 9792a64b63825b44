//! The same gangs with another topology, or with none.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use apportion_config::wording::{quoted, suggestion};
use apportion_core::{Request, Topology};

use crate::measure::usual_label;
use crate::workload::{TaskSet, Workload};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TopologyChoice {
    /// Each job keeps its own.
    Given,
    None,
    /// For every gang.
    Required(String),
    Preferred(String),
}

impl TopologyChoice {
    fn label(&self) -> Option<&str> {
        match self {
            Self::Given | Self::None => None,
            Self::Required(label) | Self::Preferred(label) => Some(label),
        }
    }
}

impl std::str::FromStr for TopologyChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':').filter(|(_, label)| !label.is_empty()) {
            None if text == "given" => Ok(Self::Given),
            None if text == "none" => Ok(Self::None),
            Some(("required", label)) => Ok(Self::Required(label.to_owned())),
            Some(("preferred", label)) => Ok(Self::Preferred(label.to_owned())),
            _ => Err("expected given, none, required:LABEL or preferred:LABEL".to_owned()),
        }
    }
}

impl fmt::Display for TopologyChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Given => f.write_str("given"),
            Self::None => f.write_str("none"),
            Self::Required(label) => write!(f, "required:{label}"),
            Self::Preferred(label) => write!(f, "preferred:{label}"),
        }
    }
}

/// `compared` has the choices of all variants, whose domains must be counted by one label.
pub fn set_topology(
    workload: &mut Workload,
    choice: &TopologyChoice,
    compared: &[TopologyChoice],
) -> Result<(), String> {
    let named = compared.iter().find_map(TopologyChoice::label);
    workload.domain_label = named.or_else(|| usual_label(workload)).map(str::to_owned);
    if let Some(label) = choice.label() {
        let labels = workload.nodes.iter().flat_map(|node| node.spec.labels.keys());
        let known: BTreeSet<&str> = labels.map(String::as_str).collect();
        if !known.contains(label) {
            let advice = suggestion(label, known);
            return Err(format!("--topology: no node has the label {}{advice}", quoted(label)));
        }
    }
    let label = choice.label().map(str::to_owned);
    let topology = match choice {
        TopologyChoice::Given => return Ok(()),
        TopologyChoice::None => None,
        TopologyChoice::Required(_) => {
            Some(Arc::new(Topology { required: label, preferred: None }))
        }
        TopologyChoice::Preferred(_) => {
            Some(Arc::new(Topology { required: None, preferred: label }))
        }
    };
    let mut made = HashMap::new();
    let mut changed = |request: &Arc<Request>| {
        let make = || Arc::new(Request { topology: topology.clone(), ..Request::clone(request) });
        Arc::clone(made.entry(Arc::clone(request)).or_insert_with(make))
    };
    for job in workload.jobs.iter_mut().filter(|job| job.gang > 1 || topology.is_none()) {
        job.task.request = changed(&job.task.request);
        let set = |set: &TaskSet| TaskSet { request: changed(&set.request), tasks: set.tasks };
        job.sets = job.sets.as_ref().map(|sets| sets.iter().map(set).collect());
    }
    Ok(())
}
