//! The setting `flavors`, and the queues that name a flavor such as `gpu@H100`.

use apportion_core::{Flavors, Quantities, QueueSpec, split_flavor};

use crate::limits::{MAX_NAME_BYTES, MAX_RESOURCES};
use crate::queues::walk;
use crate::resources::{canonical_name, check_name, check_spelling};
use crate::wording::{quoted, suggestion};
use crate::yaml::Node;
use crate::{InputError, QueueConfig};

const NONE: &str = "none";

/// Reads `{RESOURCE: LABEL}`, `RESOURCE:LABEL,...` or `none`.
pub(crate) fn read(node: Node<'_>) -> Result<Flavors, InputError> {
    if !node.is_mapping() {
        return node.parse(parse);
    }
    let mut flavors = Flavors::new();
    for entry in node.all_entries()? {
        entry.parse(|label| add(&mut flavors, entry.key(), label))?;
    }
    Ok(flavors)
}

fn parse(text: &str) -> Result<Flavors, String> {
    let mut flavors = Flavors::new();
    for pair in text.split(',').filter(|_| text.trim() != NONE) {
        let (resource, label) = pair.split_once(':').ok_or_else(|| {
            format!(
                "expected RESOURCE:LABEL, such as gpu:model, or `{NONE}`; found {}",
                quoted(pair)
            )
        })?;
        add(&mut flavors, resource, label)?;
    }
    Ok(flavors)
}

fn add(flavors: &mut Flavors, resource: &str, label: &str) -> Result<(), String> {
    let (resource, label) = (canonical_name(resource.trim()), label.trim());
    if let Some((plain, _)) = split_flavor(&resource) {
        return Err(format!("a flavor has no flavors of its own; write {}", quoted(plain)));
    }
    check_name(&resource)?;
    check_spelling(&resource)?;
    if label.is_empty() || label.len() > 2 * MAX_NAME_BYTES || label.contains(char::is_control) {
        return Err(format!("{} needs the node label that names its flavor", quoted(&resource)));
    }
    if flavors.len() == MAX_RESOURCES {
        return Err(format!("over the limit of {MAX_RESOURCES} different resources"));
    }
    match flavors.insert(resource.to_string(), label.to_owned()) {
        Some(_) => Err(format!("{} is given two labels", quoted(&resource))),
        None => Ok(()),
    }
}

/// Each flavor in a guarantee, maximum or limit, after the path of its queue.
pub fn named_by(root: &QueueSpec) -> Vec<(String, &str)> {
    let mut named = Vec::new();
    for (path, queue) in walk(root) {
        let limits = queue.limits.iter().map(|limit| &limit.max);
        let names = limits.chain([&queue.guaranteed, &queue.max]).flat_map(Quantities::keys);
        let flavors = names.filter(|name| split_flavor(name).is_some());
        named.extend(flavors.map(|name| (path.clone(), name.as_str())));
    }
    named
}

/// Refuses a flavor that no task would be charged, since a cap on it would cap nothing.
pub fn check_named(name: &str, flavors: &Flavors) -> Result<(), String> {
    match split_flavor(name) {
        Some((plain, _)) if !flavors.contains_key(plain) => Err(format!(
            "names {}, but the setting `flavors` has no node label for {}{}",
            quoted(name),
            quoted(plain),
            match suggestion(plain, flavors.keys().map(String::as_str)) {
                advice if advice.is_empty() => format!("; add `flavors: {{{plain}: LABEL}}`"),
                advice => advice,
            }
        )),
        _ => Ok(()),
    }
}

/// [`check_named`] for a whole tree.
pub fn check_tree(root: &QueueSpec, flavors: &Flavors) -> Result<(), String> {
    named_by(root).into_iter().try_for_each(|(path, name)| {
        check_named(name, flavors).map_err(|cause| format!("the queue `{path}` {cause}"))
    })
}

/// The same, and for the queues that rules are yet to make.
pub fn check_config(config: &QueueConfig, flavors: &Flavors) -> Result<(), String> {
    check_tree(&config.root, flavors)?;
    for (path, access) in &config.access {
        let templates = access.child_template.iter();
        for name in templates.flat_map(|it| it.guaranteed.keys().chain(it.max.keys())) {
            check_named(name, flavors)
                .map_err(|cause| format!("the child template of `{path}` {cause}"))?;
        }
    }
    Ok(())
}

/// A guarantee of flavors is one of their resource too: at least of their sum.
pub fn with_plain(guaranteed: &Quantities) -> Quantities {
    let mut implied = Quantities::new();
    for (name, &amount) in guaranteed {
        if let Some((plain, _)) = split_flavor(name) {
            let sum = implied.entry(plain.to_owned()).or_default();
            *sum = sum.saturating_add(amount);
        }
    }
    for (name, &amount) in guaranteed {
        let least = implied.entry(name.clone()).or_default();
        *least = amount.max(*least);
    }
    implied
}
