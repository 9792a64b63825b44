//! Random queue trees and settings. Between two trees, a leaf may vanish or become a parent.

use std::path::Path;

use anyhow::Result;
use apportion_config::QueueConfig;
use apportion_core::{Backfill, DAY, NodeOrder, NodeSort, SECOND, Settings};
use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::cluster::{Job, Kind, RESOURCES};
use super::workload::{one_in, pick};

pub const ASKED_FOR: [&str; 9] = [
    "root.a", "root.a", "root.b", "root.b", "root.t.c", "root.t.c", "root.t.d", "root.t.d",
    "root.t",
];

type Limits = [Option<i64>; 3];

#[derive(Clone, Debug)]
pub struct Queue {
    pub path: &'static str,
    pub is_leaf: bool,
    pub guaranteed: Limits,
    pub max: Limits,
    pub properties: Vec<(&'static str, &'static str)>,
}

#[derive(Clone, Debug, Default)]
pub struct Queues(pub Vec<Queue>);

impl Queue {
    fn leaf(rng: &mut Rng, path: &'static str) -> Self {
        let mut guaranteed = [None; 3];
        if !one_in(rng, 4) {
            guaranteed[rng.usize(..2)] = Some(rng.i64(1..=6));
        }
        let max = std::array::from_fn(|it| {
            one_in(rng, 5).then(|| guaranteed[it].unwrap_or(1) + rng.i64(0..=4))
        });
        let optional = [
            (2, "preemption.within", "priority"),
            (10, "preemption.policy", pick(rng, &["disabled", "fence"])),
            (2, "quota.preemption.delay", "2s"),
            (12, "admission.max-pending", "1"),
            (12, "admission.max-wait", "15s"),
        ];
        let mut properties = vec![("preemption.delay", pick(rng, &["1s", "3s"]))];
        properties.extend(optional.iter().filter(|it| one_in(rng, it.0)).map(|it| (it.1, it.2)));
        Self { path, is_leaf: true, guaranteed, max, properties }
    }

    fn parent_of(rng: &mut Rng, path: &'static str, children: &[Self]) -> Self {
        let max = std::array::from_fn(|it| {
            let guaranteed: i64 = children.iter().filter_map(|child| child.guaranteed[it]).sum();
            let largest = children.iter().filter_map(|child| child.max[it]).max().unwrap_or(1);
            one_in(rng, 4).then(|| guaranteed.max(largest) + rng.i64(0..=3))
        });
        Self { path, is_leaf: false, guaranteed: [None; 3], max, properties: Vec::new() }
    }

    pub fn controls_admission(&self) -> bool {
        self.properties.iter().any(|(key, _)| key.starts_with("admission."))
    }

    pub fn has(&self, key: &str, value: &str) -> bool {
        self.properties.contains(&(key, value))
    }
}

impl Queues {
    pub fn random(rng: &mut Rng) -> Self {
        let mut leaves = |paths: [&'static str; 2]| -> Vec<Queue> {
            let leaf = |path| (!one_in(rng, 10)).then(|| Queue::leaf(rng, path));
            paths.into_iter().filter_map(leaf).collect()
        };
        let (mut all, team) = (leaves(["root.a", "root.b"]), leaves(["root.t.c", "root.t.d"]));
        if team.is_empty() || one_in(rng, 8) {
            all.push(Queue::leaf(rng, "root.t"));
        } else {
            all.push(Queue::parent_of(rng, "root.t", &team));
            all.extend(team);
        }
        Self(all)
    }

    pub fn leaf_of(&self, job: &Job) -> Option<&Queue> {
        self.0.iter().find(|it| it.is_leaf && it.path == job.queue && job.kind != Kind::Foreign)
    }

    pub fn above(&self, job: &Job) -> impl Iterator<Item = &Queue> {
        self.0.iter().filter(|queue| job.is_under(queue.path))
    }

    pub fn config(&self) -> Result<QueueConfig> {
        let file = json!({"partitions": [{"name": "default", "queues": self.children("root")}]});
        Ok(QueueConfig::parse(Path::new("queues.yaml"), &file.to_string())?)
    }

    fn children(&self, parent: &str) -> Vec<Value> {
        let amounts = |limits: &Limits| -> Map<_, _> {
            let spellings = [("vcore", ""), ("memory", "Gi"), ("example.com/gpu", "")];
            let amount = |it: usize| {
                let (name, unit) = spellings[it];
                Some((name.to_owned(), format!("{}{unit}", limits[it]?).into()))
            };
            RESOURCES.filter_map(amount).collect()
        };
        let child = |queue: &Queue| {
            let (_, name) = queue.path.rsplit_once('.').filter(|(above, _)| *above == parent)?;
            let properties: Map<_, _> =
                queue.properties.iter().map(|&(key, value)| (key.into(), value.into())).collect();
            Some(json!({
                "name": name,
                "resources": {"guaranteed": amounts(&queue.guaranteed), "max": amounts(&queue.max)},
                "properties": properties,
                "queues": self.children(queue.path),
            }))
        };
        self.0.iter().filter_map(child).collect()
    }
}

pub fn random_settings(rng: &mut Rng) -> Settings {
    let order = pick(rng, &[NodeOrder::Fair, NodeOrder::Binpacking]);
    Settings {
        backfill: pick(rng, &[Backfill::Greedy, Backfill::Greedy, Backfill::Easy, Backfill::None]),
        reserve_after: pick(rng, &[3 * SECOND, DAY]),
        refresh: SECOND,
        node_sort: NodeSort { order, ..NodeSort::default() },
        preemption: !one_in(rng, 10),
        quota_preemption: rng.bool(),
        by_rank: one_in(rng, 5).then_some(2 * SECOND),
        ..Settings::default()
    }
}
