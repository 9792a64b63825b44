//! The queue tree, and the rules that tie a queue to its ancestors and children.

use std::collections::{BTreeMap, HashMap};

use apportion_core::{Labels, Quantities, QueueSpec};

use super::limit::{self, LimitScope};
use super::names::{ROOT, queue_name, too_deep};
use super::{ChildTemplate, QueueAccess, QueueConfig, inactive, placement, properties};
use crate::flavors::with_plain;
use crate::limits::{MAX_QUEUE_DEPTH, MAX_QUEUES};
use crate::resources::{ResourceReader, excess, is_unset};
use crate::yaml::{Fields, Node};
use crate::{InputError, SettingsLayer, Warning};

const KEYS: [&str; 10] = [
    "name",
    "parent",
    "queues",
    "resources",
    "maxapplications",
    "properties",
    "submitacl",
    "adminacl",
    "limits",
    "childtemplate",
];

/// Properties that only say how a queue stands to its siblings or its parent.
const POINTLESS_ON_ROOT: [&str; 3] = ["weight", "priority.offset", "priority.policy"];

/// Reads a list of queues written as in `queues.yaml`, with the `placementrules` of `rules_in`.
pub fn read_tree(
    list: Node<'_>,
    rules_in: Fields<'_>,
    settings: &SettingsLayer,
    resources: &mut ResourceReader,
    warnings: &mut Vec<Warning>,
) -> Result<QueueConfig, InputError> {
    let (root, access) = TreeReader::new(settings, resources, warnings).read(list, None)?;
    let placement_rules = placement::read_rules(rules_in, &root)?;
    Ok(QueueConfig { root, access, placement_rules, ..QueueConfig::default() })
}

pub(super) struct TreeReader<'a> {
    quota_preemption: bool,
    resources: &'a mut ResourceReader,
    warnings: &'a mut Vec<Warning>,
    access: BTreeMap<String, QueueAccess>,
}

/// A queue whose children are being read.
struct Parent<'a> {
    path: String,
    depth: usize,
    spec: QueueSpec,
    /// The lowest maximum on the way from the root.
    effective_max: Quantities,
    max_applications: Option<u64>,
    limits: LimitScope<'a>,
}

impl<'a> TreeReader<'a> {
    pub fn new(
        settings: &SettingsLayer,
        resources: &'a mut ResourceReader,
        warnings: &'a mut Vec<Warning>,
    ) -> Self {
        let quota_preemption = settings.quota_preemption == Some(true);
        Self { quota_preemption, resources, warnings, access: BTreeMap::new() }
    }

    pub fn read(
        mut self,
        list: Node<'_>,
        partition_limits: Option<Node<'_>>,
    ) -> Result<(QueueSpec, BTreeMap<String, QueueAccess>), InputError> {
        let top: Vec<_> = list.list()?.collect();
        let is_root =
            |name: Node<'_>| name.text().is_ok_and(|name| name.eq_ignore_ascii_case(ROOT));
        let (mut spec, mut access, children) = match top[..] {
            [only] if only.get("name").is_some_and(is_root) => {
                let fields = only.fields(&KEYS)?;
                let (spec, access) = self.declared_root(fields)?;
                (spec, access, fields.list("queues")?.collect())
            }
            _ => (QueueSpec::named(ROOT), QueueAccess::default(), top),
        };
        if let Some(node) = partition_limits {
            let limits = limit::read(node, self.resources)?;
            if access.limits.is_empty() {
                access.limits = limits;
            } else if !limits.is_empty() && !limit::same(&limits, &access.limits) {
                return Err(node.error("the partition's limits differ from the root queue's"));
            }
        }
        limit::enforce(&access, &mut spec);
        let mut root = Parent {
            path: ROOT.to_owned(),
            depth: 0,
            effective_max: Quantities::new(),
            max_applications: access.max_applications,
            limits: LimitScope::new(list.file(), &spec, &access, None)?,
            spec,
        };
        self.access.insert(ROOT.to_owned(), access);
        root.spec.children = self.children(children, &root)?.0;
        Ok((QueueSpec { is_parent: true, ..root.spec }, self.access))
    }

    fn declared_root(
        &mut self,
        fields: Fields<'_>,
    ) -> Result<(QueueSpec, QueueAccess), InputError> {
        let (spec, access) = self.declaration(fields, ROOT, Labels::new())?;
        if let Some(node) = fields.get("resources")
            && node.entries()?.any(|map| map.entries().is_ok_and(|mut map| map.next().is_some()))
        {
            return Err(node.error("the root queue takes none: it has the whole cluster"));
        }
        for property in fields.entries("properties")? {
            if POINTLESS_ON_ROOT.contains(&property.key()) {
                self.warnings.push(property.warning("has no effect on the root queue"));
            }
        }
        Ok((spec, access))
    }

    /// The queues, and the sum of what they are guaranteed.
    fn children(
        &mut self,
        nodes: Vec<Node<'_>>,
        parent: &Parent<'_>,
    ) -> Result<(Vec<QueueSpec>, Quantities), InputError> {
        let mut queues = Vec::new();
        let mut lines = HashMap::new();
        let mut sum = Quantities::new();
        let mut of_parent = with_plain(&parent.spec.guaranteed);
        of_parent.retain(|name, _| parent.spec.guaranteed.contains_key(name));
        for node in nodes {
            let fields = node.fields(&KEYS)?;
            let name_node = fields.require("name")?;
            let name = name_node.parse(queue_name)?;
            if let Some(first) = lines.insert(name.clone(), name_node.line()) {
                let path = &parent.path;
                let cause =
                    format!("duplicate queue `{path}.{name}`; the first is on line {first}");
                return Err(name_node.error(cause));
            }
            let (queue, guaranteed) = self.child(fields, &name, parent)?;
            queues.push(queue);

            for (resource, amount) in with_plain(&guaranteed) {
                let total = sum.entry(resource).or_default();
                *total = total.saturating_add(amount);
            }
            for (bound, kind) in [(&of_parent, "guarantee"), (&parent.effective_max, "max")] {
                if let Some(excess) = excess(&sum, bound) {
                    return Err(resource_node(fields, "guaranteed").error(format!(
                        "with `{name}`, the children of `{}` are guaranteed more than its \
                         {kind}: {excess}",
                        parent.path
                    )));
                }
            }
        }
        Ok((queues, sum))
    }

    /// The queue, and its guarantee or else the sum of its children's.
    fn child(
        &mut self,
        fields: Fields<'_>,
        name: &str,
        parent: &Parent<'_>,
    ) -> Result<(QueueSpec, Quantities), InputError> {
        if parent.depth == MAX_QUEUE_DEPTH {
            return Err(fields.node().error(too_deep()));
        }
        if self.access.len() == MAX_QUEUES {
            return Err(fields.node().error(format!("over the limit of {MAX_QUEUES} queues")));
        }
        let path = format!("{}.{name}", parent.path);
        let (spec, access) = self.declaration(fields, name, properties::inherited(&parent.spec))?;
        if let Some(excess) = excess(&spec.max, &parent.effective_max) {
            let cause = format!("`{path}` has a higher max than an ancestor: {excess}");
            return Err(resource_node(fields, "max").error(cause));
        }
        if let Some(cap) = parent.max_applications
            && access.max_applications.is_none_or(|own| own > cap)
        {
            let cause = format!("`{path}` needs a `maxapplications` from 1 to its parent's {cap}");
            return Err(fields.get("maxapplications").unwrap_or(fields.node()).error(cause));
        }

        let mut effective_max = parent.effective_max.clone();
        effective_max.extend(spec.max.clone());
        let mut queue = Parent {
            path,
            depth: parent.depth + 1,
            effective_max,
            max_applications: access.max_applications,
            limits: LimitScope::new(fields.node().file(), &spec, &access, Some(&parent.limits))?,
            spec,
        };
        self.access.insert(queue.path.clone(), access);
        let (children, sum) = self.children(fields.list("queues")?.collect(), &queue)?;
        queue.spec.is_parent |= !children.is_empty();
        queue.spec.children = children;
        let guaranteed =
            if queue.spec.guaranteed.is_empty() { sum } else { queue.spec.guaranteed.clone() };
        Ok((queue.spec, guaranteed))
    }

    /// All that a queue says of itself, without its children.
    fn declaration(
        &mut self,
        fields: Fields<'_>,
        name: &str,
        inherited: Labels,
    ) -> Result<(QueueSpec, QueueAccess), InputError> {
        inactive::warn(fields.node(), self.warnings);
        let mut spec = properties::with_properties(name, self.properties(fields, inherited)?);
        (spec.guaranteed, spec.max) = self.guaranteed_and_max(fields)?;
        if let Some(node) = fields.get("parent") {
            spec.is_parent = node.boolean()?;
            if !spec.is_parent && fields.list("queues")?.next().is_some() {
                self.warnings
                    .push(node.warning("has no effect: a queue with children is a parent"));
            }
        }
        let access = QueueAccess {
            submit_acl: fields.parse("submitacl", str::parse)?.unwrap_or_default(),
            admin_acl: fields.parse("adminacl", str::parse)?.unwrap_or_default(),
            max_applications: limit::max_applications(fields)?,
            limits: fields
                .read("limits", |node| limit::read(node, self.resources))?
                .unwrap_or_default(),
            child_template: fields.read("childtemplate", |node| self.template(node))?,
        };
        limit::enforce(&access, &mut spec);
        Ok((spec, access))
    }

    fn template(&mut self, node: Node<'_>) -> Result<ChildTemplate, InputError> {
        let fields = node.fields(&["maxapplications", "properties", "resources"])?;
        let (guaranteed, max) = self.guaranteed_and_max(fields)?;
        Ok(ChildTemplate {
            guaranteed,
            max,
            max_applications: limit::max_applications(fields)?,
            properties: self.properties(fields, Labels::new())?,
        })
    }

    fn properties(
        &mut self,
        fields: Fields<'_>,
        mut in_force: Labels,
    ) -> Result<Labels, InputError> {
        if let Some(mapping) = fields.get("properties") {
            properties::read(mapping, &mut in_force, self.warnings)?;
            if let Some(delay) = mapping.get("quota.preemption.delay")
                && !self.quota_preemption
            {
                self.warnings.push(delay.warning("has no effect without `quotapreemptionenabled`"));
            }
        }
        Ok(in_force)
    }

    fn guaranteed_and_max(
        &mut self,
        owner: Fields<'_>,
    ) -> Result<(Quantities, Quantities), InputError> {
        let Some(node) = owner.get("resources") else { return Ok(Default::default()) };
        let fields = node.fields(&["guaranteed", "max"])?;
        let is_nothing = |amounts: &Quantities| amounts.values().all(|&amount| amount == 0);
        let guaranteed = fields.read("guaranteed", |node| self.unless(is_nothing, node))?;
        let max = fields.read("max", |node| self.unless(is_unset, node))?;
        let (guaranteed, max) = (guaranteed.unwrap_or_default(), max.unwrap_or_default());
        match excess(&with_plain(&guaranteed), &max) {
            Some(excess) => Err(resource_node(owner, "guaranteed")
                .error(format!("more than the queue's own max: {excess}"))),
            None => Ok((guaranteed, max)),
        }
    }

    fn unless(
        &mut self,
        is_unset: fn(&Quantities) -> bool,
        node: Node<'_>,
    ) -> Result<Quantities, InputError> {
        let mut amounts = self.resources.quantities(node)?;
        if !amounts.is_empty() && is_unset(&amounts) {
            self.warnings.push(node.warning("has no effect: these zeros count as not set"));
            amounts.clear();
        }
        Ok(amounts)
    }
}

/// A queue's `guaranteed` or `max`, or else the queue, for the line of a message.
fn resource_node<'a>(queue: Fields<'a>, key: &str) -> Node<'a> {
    queue.get("resources").and_then(|resources| resources.get(key)).unwrap_or(queue.node())
}
