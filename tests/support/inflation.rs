//! Alibaba's GPU cluster, filled by the method of FGD (Weng et al., ATC 2023).
//!
//! Pods are drawn until they ask for 130% of the GPUs. They come one by one, and none ends or waits.

use std::collections::HashMap;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::{Value, json};

use crate::paths::real_data;

pub struct Inflation {
    /// Each job is named by its position.
    pub scenario: String,
    /// In thousandths of a GPU: what each job asks for, and what the nodes have.
    pub asked: Vec<u64>,
    pub total: u64,
}

impl Inflation {
    pub fn of(pod_list: &str) -> Self {
        let (mut nodes, listed) =
            (rows("node_list_all_node"), rows(&format!("pod_list_{pod_list}")));
        nodes.retain(|node| number(node, "gpu") > 0);
        let total: u64 = nodes.iter().map(|node| 1000 * number(node, "gpu")).sum();
        let (mut random, mut asked) = (Xoshiro256PlusPlus::seed_from_u64(0), 0);
        let mut pods: Vec<&Row> = listed.iter().collect();
        pods.shuffle(&mut random);
        let again = std::iter::repeat_with(|| listed.choose(&mut random).unwrap());
        let fits = |pod: &&Row| {
            asked += thousandths(pod);
            asked <= total * 13 / 10
        };
        let pods: Vec<&Row> = pods.into_iter().chain(again).take_while(fits).collect();

        let node = |node: &Row| {
            let resources = resources(node, 1000 * number(node, "gpu"));
            json!({"name": node["sn"], "labels": {"model": node["model"]}, "resources": resources})
        };
        let scenario = json!({
            "queues": [{"name": "q", "properties": {"admission.max-wait": "500ms"}}],
            "nodes": nodes.iter().map(node).collect::<Vec<_>>(),
            "jobs": pods.iter().enumerate().map(job).collect::<Vec<_>>(),
        });
        Self {
            scenario: scenario.to_string(),
            asked: pods.iter().map(|pod| thousandths(pod)).collect(),
            total,
        }
    }
}

type Row = HashMap<String, String>;

fn rows(name: &str) -> Vec<Row> {
    let reader = csv::Reader::from_path(real_data(&format!("traces/alibaba/openb_{name}.csv")));
    reader.unwrap().into_deserialize().map(Result::unwrap).collect()
}

fn number(row: &Row, column: &str) -> u64 {
    row[column].parse().unwrap()
}

fn thousandths(pod: &Row) -> u64 {
    number(pod, "num_gpu") * number(pod, "gpu_milli")
}

fn resources(row: &Row, thousandths: u64) -> Value {
    let (cpu, memory) = (format!("{}m", row["cpu_milli"]), format!("{}Mi", row["memory_mib"]));
    json!({"cpu": cpu, "memory": memory, "gpu": format!("{thousandths}m")})
}

fn job((place, pod): (usize, &&Row)) -> Value {
    let mut job = json!({"name": place.to_string(), "queue": "q", "submit": place, "duration": "30d",
        "resources": resources(pod, thousandths(pod))});
    if !pod["gpu_spec"].is_empty() {
        job["selector"] = json!({"model": pod["gpu_spec"].split('|').collect::<Vec<_>>()});
    }
    job
}
