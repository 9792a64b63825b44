//! GPUs left unused on Alibaba's cluster, beside the figures published with FGD (Weng et al., ATC 2023).
//!
//! Pods are drawn until they ask for 130% of the GPUs. They come one by one, and none ends or waits.

use std::collections::HashMap;

use apportion_tests::paths::real_data;
use apportion_tests::simulation::Folder;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::{Value, json};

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

/// In percent, under the host's order, `fgd` and `least-stranded`.
fn unused(pod_list: &str) -> [f64; 3] {
    let (mut nodes, listed) = (rows("node_list_all_node"), rows(&format!("pod_list_{pod_list}")));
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
    let folder = Folder::with("inflated.yaml", scenario.to_string());
    ["none", "fgd", "least-stranded"].map(|policy| {
        let run = folder.simulate("inflated.yaml", &["--placement", policy]);
        let placed = run.tasks.iter().filter(|row| row.placed.is_some());
        let used: u64 =
            placed.map(|row| thousandths(pods[row.job.parse::<usize>().unwrap()])).sum();
        100.0 * (1.0 - used as f64 / total as f64)
    })
}

fn check(pod_list: &str, most_by_default: f64, published_fgd: f64) {
    let all @ [by_default, fgd, least_stranded] = unused(pod_list);
    println!("{pod_list}: {all:.2?}");
    assert!(by_default < most_by_default, "{all:?}");
    assert!((fgd - published_fgd).abs() <= 0.5, "{all:?}");
    assert!(least_stranded < fgd.min(published_fgd), "{all:?}");
}

#[test]
#[ignore = "needs Alibaba's lists in APPORTION_DATA"]
fn the_default_list() {
    check("default", 6.0, 4.61);
}

#[test]
#[ignore = "needs Alibaba's lists in APPORTION_DATA"]
fn a_third_of_the_gpu_pods_name_models() {
    check("gpuspec33", 6.78, 5.45);
}
