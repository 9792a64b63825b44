//! Nodes and pods in a few words.

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Object(pub Value);

pub fn node(name: &str, cores: u32) -> Object {
    let resources = json!({"cpu": cores.to_string(), "memory": "64Gi", "pods": "110"});
    Object(json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"capacity": resources, "allocatable": resources, "conditions": [{"type": "Ready", "status": "True"}]},
    }))
}

/// Of this scheduler, in the namespace `default`.
pub fn pod(name: &str, cores: impl ToString) -> Object {
    Object(json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "schedulerName": "apportion",
            "containers": [{"name": "main", "image": "work", "resources": {"requests": {"cpu": cores.to_string()}}}],
        },
    }))
}

impl Object {
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["labels"][key] = json!(value);
        self
    }

    pub fn annotation(mut self, key: &str, value: impl ToString) -> Self {
        self.0["metadata"]["annotations"][key] = json!(value.to_string());
        self
    }

    pub fn namespace(mut self, namespace: &str) -> Self {
        self.0["metadata"]["namespace"] = json!(namespace);
        self
    }

    /// What a node offers of a resource, or what a pod asks for.
    pub fn resource(mut self, name: &str, amount: u32) -> Self {
        let amount = json!(amount.to_string());
        if self.0["kind"] == "Node" {
            self.0["status"]["capacity"][name] = amount.clone();
            self.0["status"]["allocatable"][name] = amount;
        } else {
            let resources = &mut self.0["spec"]["containers"][0]["resources"];
            resources["requests"][name] = amount.clone();
            resources["limits"][name] = amount;
        }
        self
    }

    pub fn spec(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0["spec"][key] = value.into();
        self
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        object.0
    }
}
