//! Checks that the settings, the queues and the nodes agree on flavors.

use std::collections::BTreeSet;

use apportion_config::flavors::{check_tree, named_by};
use apportion_config::wording::{quoted, suggestion};
use apportion_core::split_flavor;

use super::limits::MAX_FLAVORS;
use crate::workload::Workload;

const MOST_WARNINGS: usize = 10;

/// Returns warnings of flavors that no node has, which is most often a slip of spelling.
pub(super) fn check(workload: &Workload) -> Result<Vec<String>, String> {
    let flavors = &workload.settings.flavors;
    workload.trees().try_for_each(|root| check_tree(root, flavors))?;
    if flavors.is_empty() {
        return Ok(Vec::new());
    }
    let offered: BTreeSet<String> =
        workload.nodes.iter().flat_map(|node| workload.flavors_of(node)).map(|it| it.1).collect();
    if offered.len() > MAX_FLAVORS {
        let count = offered.len();
        return Err(format!("the nodes have {count} flavors, over the limit of {MAX_FLAVORS}"));
    }
    let mut warnings = Vec::new();
    for (resource, label) in flavors {
        if !offered.iter().any(|it| split_flavor(it).is_some_and(|(plain, _)| plain == resource)) {
            let labels = workload.nodes.iter().flat_map(|node| node.spec.labels.keys());
            let others: BTreeSet<&str> = labels.filter(|it| *it != label).map(|it| &**it).collect();
            let advice = suggestion(label, others);
            let (resource, label) = (quoted(resource), quoted(label));
            warnings
                .push(format!("`flavors`: no node with {resource} has the label {label}{advice}"));
        }
    }
    let named: BTreeSet<&str> = workload.trees().flat_map(named_by).map(|it| it.1).collect();
    for name in named.into_iter().filter(|name| !offered.contains(*name)).take(MOST_WARNINGS) {
        let advice = suggestion(name, offered.iter().map(String::as_str));
        warnings
            .push(format!("no node has the flavor {} that a queue names{advice}", quoted(name)));
    }
    Ok(warnings)
}
