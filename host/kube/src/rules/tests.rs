//! Which pods share a class, and so the core's work of searching for them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::*;

const INDEX: &str = "batch.kubernetes.io/job-completion-index";

fn pod(labels: Value, spec: Value) -> PodRules {
    let pod = json!({"metadata": {"namespace": "work", "labels": labels}, "spec": spec});
    PodRules::of(&serde_json::from_value(pod).unwrap())
}

fn avoiding(labels: Value) -> Value {
    let term = json!({"topologyKey": "zone", "labelSelector": {"matchLabels": labels}});
    let terms = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
    json!({"containers": [], "affinity": {"podAntiAffinity": terms}})
}

fn classes_of_an_indexed_job(rules: &Rules, spec: &Value) -> usize {
    let member = |index: u32| pod(json!({"job": "j", INDEX: index.to_string()}), spec.clone());
    let classes: Vec<_> = (0..4000).map(|index| rules.classify(member(index))).collect();
    BTreeSet::from_iter(classes.iter().map(|class| class.number)).len()
}

#[test]
fn the_pods_of_an_indexed_job_share_one_class() {
    for spec in [json!({"containers": []}), avoiding(json!({"job": "j"}))] {
        assert_eq!(classes_of_an_indexed_job(&Rules::default(), &spec), 1);
    }
}

#[test]
fn a_term_that_names_one_index_sets_only_that_pod_apart() {
    let rules = Rules::default();
    let _owner = rules.classify(pod(json!({}), avoiding(json!({INDEX: "0"}))));
    assert_eq!(classes_of_an_indexed_job(&rules, &json!({"containers": []})), 2);
}

#[test]
fn a_label_stops_splitting_classes_once_its_terms_are_gone() {
    let rules = Rules::default();
    // Just enough classes for a sweep.
    for index in 0..1100 {
        rules.classify(pod(json!({}), avoiding(json!({INDEX: index.to_string()}))));
    }
    rules.sweep();
    assert_eq!(classes_of_an_indexed_job(&rules, &json!({"containers": []})), 1);
}
