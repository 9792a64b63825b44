//! Nodes in three zones, and the rules by which pods keep together or apart.

use apportion_tests::objects::{self, Object};
use serde_json::{Value, json};

pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const ZONES: usize = 3;

pub fn is_runnable() -> bool {
    let is_runnable = std::env::var_os("APPORTION_KUBE_BIN").is_some() && cfg!(target_os = "linux");
    if !is_runnable {
        println!("Skipped: it needs Linux, and the Kubernetes programs in APPORTION_KUBE_BIN.");
    }
    is_runnable
}

pub fn node_name(index: usize) -> String {
    format!("node-{index}")
}

pub fn node(index: usize, cores: u32) -> Object {
    objects::node(&node_name(index), cores).label(ZONE, &format!("zone-{}", index % ZONES))
}

/// `kind` is `podAffinity` or `podAntiAffinity`, to the pods whose `app` is that.
pub fn affinity(kind: &str, (app, topology): (&str, &str), is_required: bool) -> Value {
    let term = json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": topology});
    let preferred = json!({"weight": 100, "podAffinityTerm": term});
    match is_required {
        true => json!({kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}),
        false => json!({kind: {"preferredDuringSchedulingIgnoredDuringExecution": [preferred]}}),
    }
}

pub fn spread_over_zones(app: &str, is_required: bool) -> Value {
    json!([{
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": if is_required { "DoNotSchedule" } else { "ScheduleAnyway" },
        "labelSelector": {"matchLabels": {"app": app}},
    }])
}
