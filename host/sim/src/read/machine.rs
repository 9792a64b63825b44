//! The nodes that a trace runs on.

use std::collections::HashMap;
use std::path::Path;

use apportion_config::quantity::{self, Syntax};
use apportion_config::resources::ResourceReader;
use apportion_config::{InputError, Warning};
use apportion_core::{Amount, MAX_CORES, MEMORY, NodeSpec, Quantities, VCORE};

use super::cluster::{self, ClusterSize, Layers};
use super::peak::{peak_demand, peak_gpus};
use crate::workload::{Job, Node};

/// One processor or GPU.
pub(super) const WHOLE: Amount = 1000;
pub(super) const MAX_PROCESSORS: i64 = MAX_CORES / WHOLE;
pub(super) const GPU: &str = "gpu";
/// The node label that names the model of its GPUs.
pub(super) const MODEL_LABEL: &str = "model";

/// The resources that traces record.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Demand {
    pub cpu: Amount,
    pub memory: Amount,
    pub gpu: Amount,
}

impl Demand {
    pub fn processors(count: i64) -> Self {
        Self { cpu: count.saturating_mul(WHOLE), ..Self::default() }
    }

    pub fn quantities(self) -> Quantities {
        let all = [(VCORE, self.cpu), (MEMORY, self.memory), (GPU, self.gpu)].into_iter();
        all.filter(|it| it.1 > 0).map(|(name, amount)| (name.to_owned(), amount)).collect()
    }

    /// Whether the parts of its GPUs, of which each lies on one device, fit on as many devices.
    pub fn shares_gpus_among(self, parts: i64) -> bool {
        let (whole, fraction) = (self.gpu / parts / WHOLE, self.gpu / parts % WHOLE);
        let devices = |amount: i64, on_one: i64| (amount + on_one - 1) / on_one;
        fraction == 0
            || whole * parts + devices(parts, WHOLE / fraction) <= devices(self.gpu, WHOLE)
    }

    /// How many times.
    fn fits_in(self, room: Self) -> i64 {
        let pairs = [(room.cpu, self.cpu), (room.memory, self.memory), (room.gpu, self.gpu)];
        pairs.into_iter().filter_map(|(room, asked)| room.checked_div(asked)).min().unwrap_or(0)
    }

    /// Rounds down, so that the parts fit wherever the whole would.
    pub fn divided(self, parts: i64) -> Self {
        Self { cpu: self.cpu / parts, memory: self.memory / parts, gpu: self.gpu / parts }
    }
}

/// Whole processors or GPUs: on the largest node, and on all.
#[derive(Clone, Copy)]
pub(super) struct Width {
    pub widest: i64,
    pub total: i64,
}

pub(super) struct Machine {
    pub nodes: Vec<Node>,
    pub processors: Width,
    pub gpus: Width,
    pub has_memory: bool,
    /// Each size of node, with how many there are.
    sizes: Vec<(Demand, i64)>,
    pub warnings: Vec<Warning>,
}

impl Machine {
    fn new(nodes: Vec<Node>, warnings: Vec<Warning>) -> Self {
        let amounts =
            |name: &'static str| nodes.iter().filter_map(move |node| node.spec.resources.get(name));
        let width = |name| Width {
            widest: amounts(name).max().map_or(0, |amount| amount / WHOLE),
            total: amounts(name).map(|amount| amount / WHOLE).sum(),
        };
        let has_memory = amounts(MEMORY).any(|&bytes| bytes > 0);
        let mut sizes = HashMap::<Demand, i64>::new();
        for node in &nodes {
            let [cpu, memory, gpu] =
                [VCORE, MEMORY, GPU].map(|name| node.spec.resources.get(name).map_or(0, |it| *it));
            *sizes.entry(Demand { cpu, memory, gpu }).or_default() += 1;
        }
        let sizes = sizes.into_iter().collect();
        Self { processors: width(VCORE), gpus: width(GPU), has_memory, sizes, nodes, warnings }
    }

    /// Into how many equal tasks a job falls that is too wide for its nodes: the fewest that most
    /// nodes can take and that the empty cluster has room for. `width` is its processors or GPUs.
    pub fn parts_of(&self, whole: Demand, width: i64) -> i64 {
        let whole = Demand { memory: if self.has_memory { whole.memory } else { 0 }, ..whole };
        let is_usable = |size: &Demand| if whole.gpu > 0 { size.gpu > 0 } else { size.cpu > 0 };
        let usable = || self.sizes.iter().filter(|(size, _)| is_usable(size));
        let nodes: i64 = usable().map(|(_, count)| count).sum();
        let will_do = |&parts: &i64| {
            let gpu = (whole.gpu + parts * WHOLE - 1) / (parts * WHOLE) * WHOLE;
            let each = Demand { gpu, ..whole.divided(parts) };
            let (mut takers, mut places) = (0, 0_i64);
            for &(size, count) in usable() {
                let on_one = each.fits_in(size).min(parts);
                takers += count * on_one.min(1);
                places = places.saturating_add(count * on_one);
            }
            2 * takers > nodes && places >= parts
        };
        let small = (1..=width.isqrt()).filter(|it| width % it == 0);
        small.clone().chain(small.rev().map(|it| width / it)).find(will_do).unwrap_or(width)
    }

    pub fn pool(resources: Quantities, warning: Option<Warning>) -> Self {
        Self::new(vec![bare_node(NodeSpec::new("pool", resources))], Vec::from_iter(warning))
    }

    pub fn read(file: &Path) -> Result<Self, InputError> {
        let mut warnings = Vec::new();
        let mut resources = ResourceReader::new(Syntax::Kubernetes);
        let nodes =
            cluster::read_file(file, &mut Layers::default(), &mut resources, &mut warnings)?;
        Ok(Self::new(nodes, warnings))
    }

    /// The smallest pool on which every job starts when it is submitted.
    pub fn for_peak_demand(trace: &Path, jobs: &[Job]) -> Result<Self, InputError> {
        let (cpu, memory) = (peak_demand(jobs, VCORE), peak_demand(jobs, MEMORY));
        let resources = Demand { cpu, memory, gpu: peak_gpus(jobs) }.quantities();
        ClusterSize::default().add(1, &resources).map_err(|it| InputError::in_file(trace, it))?;
        let sizes: Vec<_> = resources.iter().map(|(name, &it)| describe(name, it)).collect();
        let message = format!(
            "there is no cluster, so the jobs run on one pool the size of their peak demand ({}), where none waits without --load; --cluster gives other nodes",
            if sizes.is_empty() { "nothing".to_owned() } else { sizes.join(", ") }
        );
        Ok(Self::pool(resources, Some(Warning::in_file(trace, message))))
    }
}

pub(super) fn bare_node(spec: NodeSpec) -> Node {
    Node { spec, taints: Vec::new(), bandwidth: None, cache_size: None, cached: Vec::new() }
}

fn describe(resource: &str, amount: Amount) -> String {
    let shown = match resource {
        MEMORY if amount > 1 << 30 => format!("{:.1}Gi", amount as f64 / f64::from(1 << 30)),
        MEMORY => quantity::format(resource, amount),
        _ => (amount as f64 / WHOLE as f64).to_string(),
    };
    format!("{shown} {resource}")
}
