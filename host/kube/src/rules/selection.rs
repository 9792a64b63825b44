//! Selectors of labels and of nodes, and tolerations.

use std::sync::Arc;

use apportion_core::{Labels, Selector};
use k8s_openapi::api::core::v1::{self as api, Node, PodSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use crate::facts::items;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Requirement {
    key: String,
    operator: String,
    values: Vec<String>,
}

impl Requirement {
    fn new(key: &str, operator: &str, values: &[String]) -> Self {
        Self { key: key.to_owned(), operator: operator.to_owned(), values: values.to_vec() }
    }

    fn equals((key, value): (&String, &String)) -> Self {
        Self::new(key, "In", std::slice::from_ref(value))
    }

    fn holds_of(&self, value: Option<&String>) -> bool {
        let number = |text: Option<&String>| text?.parse::<i64>().ok();
        let numbers = || number(value).zip(number(self.values.first()));
        match self.operator.as_str() {
            "In" => value.is_some_and(|value| self.values.contains(value)),
            "NotIn" => value.is_none_or(|value| !self.values.contains(value)),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
            "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
            _ => false,
        }
    }

    fn holds_in(&self, labels: &Labels) -> bool {
        self.holds_of(labels.get(&self.key))
    }
}

/// One that is absent selects nothing, and one that is empty everything.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LabelSelection(Option<Vec<Requirement>>);

impl LabelSelection {
    pub fn of(selector: Option<&LabelSelector>) -> Self {
        Self(selector.map(|selector| {
            let expressions = items(&selector.match_expressions).iter();
            let expressions =
                expressions.map(|it| Requirement::new(&it.key, &it.operator, items(&it.values)));
            selector
                .match_labels
                .iter()
                .flatten()
                .map(Requirement::equals)
                .chain(expressions)
                .collect()
        }))
    }

    /// Also wants these keys to have the values that they have in `labels`.
    pub fn agreeing_on(mut self, keys: &[String], labels: &Labels) -> Self {
        if let Some(requirements) = &mut self.0 {
            requirements.extend(
                keys.iter().filter_map(|key| labels.get_key_value(key)).map(Requirement::equals),
            );
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_some_and(Vec::is_empty)
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        self.0
            .as_ref()
            .is_some_and(|all| all.iter().all(|requirement| requirement.holds_in(labels)))
    }
}

/// A node must meet all of `labels`, and one of the `alternatives` if there are any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeSelection {
    labels: Vec<Requirement>,
    /// Requirements of labels, and of the name.
    alternatives: Option<Vec<[Vec<Requirement>; 2]>>,
}

impl NodeSelection {
    pub fn of_pod(spec: &PodSpec) -> Self {
        let affinity = spec.affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref());
        Self {
            labels: spec.node_selector.iter().flatten().map(Requirement::equals).collect(),
            ..Self::of(
                affinity
                    .and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref()),
            )
        }
    }

    pub fn of(selector: Option<&api::NodeSelector>) -> Self {
        let read = |list: &Option<Vec<api::NodeSelectorRequirement>>| {
            items(list)
                .iter()
                .map(|it| Requirement::new(&it.key, &it.operator, items(&it.values)))
                .collect()
        };
        let term = |term: &api::NodeSelectorTerm| {
            [read(&term.match_expressions), read(&term.match_fields)]
        };
        Self {
            labels: Vec::new(),
            alternatives: selector.map(|it| it.node_selector_terms.iter().map(term).collect()),
        }
    }

    /// A storage class's allowed topologies. With none, all nodes are allowed.
    pub fn of_topologies(terms: &[api::TopologySelectorTerm]) -> Self {
        let term = |term: &api::TopologySelectorTerm| {
            let all = items(&term.match_label_expressions).iter();
            [all.map(|it| Requirement::new(&it.key, "In", &it.values)).collect(), Vec::new()]
        };
        let alternatives = (!terms.is_empty()).then(|| terms.iter().map(term).collect());
        Self { labels: Vec::new(), alternatives }
    }

    /// Labels that every selected node has. Of several alternatives, none is certain.
    pub fn required_labels(&self) -> Selector {
        let only_term = match self.alternatives.as_deref() {
            Some([[of_labels, _]]) => of_labels.as_slice(),
            _ => &[],
        };
        let listing = self.labels.iter().chain(only_term).filter(|it| it.operator == "In");
        listing.map(|it| (it.key.clone(), it.values.iter().cloned().collect())).collect()
    }

    pub fn selects(&self, node: &NodeRules) -> bool {
        let meets = |[of_labels, of_name]: &[Vec<Requirement>; 2]| {
            !(of_labels.is_empty() && of_name.is_empty())
                && of_labels.iter().all(|requirement| requirement.holds_in(&node.labels))
                && of_name.iter().all(|requirement| requirement.holds_of(Some(&node.name)))
        };
        self.labels.iter().all(|requirement| requirement.holds_in(&node.labels))
            && self.alternatives.as_ref().is_none_or(|terms| terms.iter().any(meets))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Taint {
    key: String,
    value: String,
    effect: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tolerations(Vec<(Taint, String)>);

impl Tolerations {
    pub fn of(spec: &PodSpec) -> Self {
        let text = |text: &Option<String>| text.clone().unwrap_or_default();
        let read = |it: &api::Toleration| {
            (
                Taint { key: text(&it.key), value: text(&it.value), effect: text(&it.effect) },
                text(&it.operator),
            )
        };
        Self(items(&spec.tolerations).iter().map(read).collect())
    }

    pub fn cover_taints(&self, node: &NodeRules) -> bool {
        node.taints.iter().all(|taint| self.cover(&taint.key, &taint.value, &taint.effect))
    }

    pub fn cover_cordon(&self, node: &NodeRules) -> bool {
        !node.is_cordoned || self.cover("node.kubernetes.io/unschedulable", "", "NoSchedule")
    }

    fn cover(&self, key: &str, value: &str, effect: &str) -> bool {
        self.0.iter().any(|(tolerated, operator)| {
            (tolerated.effect.is_empty() || tolerated.effect == effect)
                && (tolerated.key.is_empty() || tolerated.key == key)
                && (operator == "Exists"
                    || matches!(operator.as_str(), "" | "Equal") && tolerated.value == value)
        })
    }
}

#[derive(Clone, PartialEq)]
pub struct NodeRules {
    pub name: String,
    pub labels: Arc<Labels>,
    /// Only those that keep pods off.
    taints: Vec<Taint>,
    is_cordoned: bool,
}

impl NodeRules {
    pub fn of(node: &Node, labels: Arc<Labels>) -> Self {
        let taints = node
            .spec
            .iter()
            .flat_map(|spec| items(&spec.taints))
            .filter(|it| it.effect != "PreferNoSchedule");
        let read = |it: &api::Taint| Taint {
            key: it.key.clone(),
            value: it.value.clone().unwrap_or_default(),
            effect: it.effect.clone(),
        };
        Self {
            name: node.metadata.name.clone().unwrap_or_default(),
            labels,
            taints: taints.map(read).collect(),
            is_cordoned: node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true)),
        }
    }
}
