//! The plain workload, and the unkind ones.

use std::sync::Arc;

use apportion_core::{Amount, MEMORY, NodeSpec, QueueSpec, Request, VCORE};
use rand::prelude::*;

use crate::support::cluster::{queue_tree, resources};

const NODES: usize = 5000;
const GPU: &str = "gpu";

#[derive(Clone)]
pub struct Shape {
    pub name: String,
    pub policy: &'static str,
    pub queues: QueueSpec,
    pub nodes: Vec<NodeSpec>,
    /// Tasks that run throughout, each with its node's position.
    pub residents: Vec<(Arc<Request>, usize)>,
    /// Jobs of one task that wait throughout, ahead of all others.
    pub backlog: Vec<Arc<Request>>,
    /// What jobs ask for, in turn.
    pub requests: Vec<Arc<Request>>,
    /// How many jobs arrive at first, and how many tasks each has.
    pub burst: (usize, u32),
}

/// The plain one comes first.
pub fn all() -> Vec<Shape> {
    let unkind = [
        nearly_full(),
        many_requests(),
        mixed_nodes(),
        rare_gpus(),
        selectors(50),
        selectors(5),
        backlog(),
        deep_tree(),
    ];
    let histories =
        ["deficit", "accrued-deficit", "least-attained", "fair-tree", "multifactor", "hdrf"];
    let shapes = [plain("plain")].into_iter().chain(unkind).chain(histories.map(history));
    shapes.chain([unlike_leaves(), history_and_backlog()]).collect()
}

fn plain(name: &str) -> Shape {
    Shape {
        name: name.to_owned(),
        policy: "drf",
        queues: queue_tree(&[1]),
        nodes: (0..NODES)
            .map(|at| NodeSpec::new(format!("node-{at}"), resources(16, 64)))
            .collect(),
        residents: Vec::new(),
        backlog: Vec::new(),
        requests: vec![request(4000, 8 << 10)],
        burst: (100, 100),
    }
}

/// The residents differ in memory, so many nodes that look empty have no core free.
fn nearly_full() -> Shape {
    let random = &mut StdRng::seed_from_u64(1);
    let mut slots: Vec<usize> = (0..NODES * 4).map(|slot| slot / 4).collect();
    slots.shuffle(random);
    slots.truncate(slots.len() * 95 / 100);
    let resident = |node| (request(4000, random.random_range(1..=15) << 10), node);
    Shape {
        residents: slots.into_iter().map(resident).collect(),
        requests: vec![request(250, 256)],
        ..plain("95% full")
    }
}

fn many_requests() -> Shape {
    let mut requests: Vec<_> =
        (0..1000).map(|at| request(200 + at % 40 * 200, (1 + at / 40) << 10)).collect();
    requests.shuffle(&mut StdRng::seed_from_u64(2));
    Shape { requests, burst: (1000, 10), ..plain("1,000 requests") }
}

/// Any few nodes together seem to have room for every request.
fn mixed_nodes() -> Shape {
    let mut shape = plain("CPU and memory nodes");
    for (at, node) in shape.nodes.iter_mut().enumerate() {
        node.resources = if at % 2 == 0 { resources(32, 24) } else { resources(6, 256) };
    }
    let requests = vec![request(8000, 2 << 10), request(1000, 48 << 10), request(5000, 18 << 10)];
    Shape { requests, ..shape }
}

/// Every other job wants GPUs, far more than there are.
fn rare_gpus() -> Shape {
    let mut shape = plain("GPUs on 1% of nodes");
    for node in shape.nodes.iter_mut().step_by(100) {
        node.resources.insert(GPU.to_owned(), 8000);
    }
    let mut with_gpu = Request::clone(&request(1000, 4 << 10));
    with_gpu.resources.insert(GPU.to_owned(), 1000);
    shape.requests.push(Arc::new(with_gpu));
    shape
}

/// Each job selects a pool, whose nodes are scattered over the cluster.
fn selectors(pool_size: usize) -> Shape {
    let (mut shape, pools) =
        (plain(&format!("selectors for {pool_size} nodes")), NODES / pool_size);
    for (at, node) in shape.nodes.iter_mut().enumerate() {
        let labels = [("os", "linux".to_owned()), ("pool", format!("pool-{}", at % pools))];
        node.labels = Arc::new(labels.map(|(key, value)| (key.to_owned(), value)).into());
    }
    let selecting = |pool| {
        let selector = [("os", "linux".to_owned()), ("pool", format!("pool-{pool}"))];
        let selector = selector.map(|(key, value)| (key.to_owned(), [value].into())).into();
        Arc::new(Request { selector, ..Request::clone(&shape.requests[0]) })
    };
    let requests = (0..pools).map(selecting).collect();
    Shape { requests, burst: (pools, (10_000 / pools) as u32), ..shape }
}

/// Each would fit an empty node, so it ranks first, is tried and reserves room. They want nearly
/// all cores, nearly all memory, or more of both than any one node has, so together they seem to
/// want little.
fn backlog() -> Shape {
    let too_large = |at: Amount| match at % 3 {
        0 => request(15_001 + at, 1 << 10),
        1 => request(500, (63 << 10) + 1 + at),
        _ => request(12_001 + at, (48 << 10) + 1 + at),
    };
    let requests: Vec<_> = (0..1000).map(too_large).collect();
    let residents = [request(4000, 1 << 10), request(1000, 16 << 10)];
    Shape {
        residents: residents.into_iter().cycle().zip(0..NODES).collect(),
        backlog: requests.iter().cycle().take(100_000).cloned().collect(),
        ..plain("100,000 jobs that do not fit")
    }
}

fn deep_tree() -> Shape {
    Shape { queues: queue_tree(&[2; 10]), burst: (1000, 10), ..plain("a tree ten deep") }
}

/// More arrives than fits, so that there are always jobs to rank again at a refresh.
fn history(policy: &'static str) -> Shape {
    let shape = plain(&format!("history: {policy}"));
    Shape { policy, queues: queue_tree(&[20, 20]), burst: (2400, 10), ..shape }
}

/// With no dominant resource in common, `hdrf` must fill the cluster from event to event.
fn unlike_leaves() -> Shape {
    let requests = vec![request(4000, 8 << 10), request(2000, 16 << 10)];
    Shape { name: "hdrf, unlike leaves".to_owned(), requests, burst: (3000, 10), ..history("hdrf") }
}

/// Every refresh outdates the share and the rank of each waiting job.
fn history_and_backlog() -> Shape {
    let name = "deficit, 10,000 waiting in a queue";
    Shape { policy: "deficit", burst: (12_000, 10), ..plain(name) }
}

fn request(millicores: Amount, mebibytes: Amount) -> Arc<Request> {
    let resources = [(VCORE.to_owned(), millicores), (MEMORY.to_owned(), mebibytes << 20)].into();
    Arc::new(Request { resources, ..Request::default() })
}
