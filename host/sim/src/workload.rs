//! What every reader produces: a cluster, its queues, and what happens to it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use apportion_config::{PolicyChoice, SettingsLayer};
use apportion_constraints::{Class, Taint};
use apportion_core::policy::Slot;
use apportion_core::{Amount, Layer, Millis, NodeSpec, QueueSpec, Settings, flavor_name};

use crate::DisplayNames;
pub(crate) use crate::job::NO_QUEUE;
pub use crate::job::{Checkpoints, Job, JobKind, Origin, TaskSet};
use crate::replay::{Happening, Replay};

/// Times inside count from `start`.
#[derive(Clone, Debug)]
pub struct Workload {
    /// The Unix time at which the run begins.
    pub start: Millis,
    pub nodes: Vec<Node>,
    /// The root. Unless it is read for a server, every job's queue is a leaf under it, now or after
    /// an event.
    pub queues: QueueSpec,
    /// A job goes to the leaf that has the last part of its queue's name, in whatever tree.
    pub finds_queues_by_name: bool,
    pub display_names: Arc<DisplayNames>,
    pub settings: Settings,
    /// Slots that are left out take their default policy.
    pub policies: BTreeMap<Slot, PolicyChoice>,
    /// What the policies from registries are subject to, those chosen later too.
    pub trusted_keys: Vec<PathBuf>,
    /// Sorted by submission; equal times keep the file's order.
    pub jobs: Vec<Job>,
    /// Sorted likewise.
    pub events: Vec<Event>,
    /// What `Request::class` numbers, from 1. Class 0 has no constraints, and no term selects it.
    pub classes: Vec<Arc<Class>>,
    /// The node label by which the domains of all gangs are counted, in place of their own.
    pub domain_label: Option<String>,
    /// What chose the jobs, if anything about them is drawn at random.
    pub seed: Option<u64>,
    /// If the jobs are only those of a window.
    pub cut: Option<crate::reshape::Cut>,
    /// How many rows of a trace were left out, for each reason.
    pub skipped: BTreeMap<&'static str, u64>,
    pub warnings: Vec<String>,
    /// If it is a recording.
    pub replay: Option<Arc<Replay>>,
}

impl Workload {
    pub fn tasks(&self) -> u64 {
        self.jobs.iter().map(|job| u64::from(job.tasks)).sum()
    }

    /// Of each resource that a node has.
    pub(crate) fn capacity(&self) -> BTreeMap<&str, f64> {
        let mut capacity: BTreeMap<&str, f64> = BTreeMap::new();
        let amounts = self.nodes.iter().flat_map(|node| &node.spec.resources);
        for (resource, &amount) in amounts.filter(|it| *it.1 > 0) {
            *capacity.entry(resource).or_default() += amount as f64;
        }
        capacity
    }

    /// The first and the last.
    pub fn submissions(&self) -> (Millis, Millis) {
        let submitted = |job: Option<&Job>| job.map_or(0, |job| job.submitted);
        (submitted(self.jobs.first()), submitted(self.jobs.last()))
    }

    pub(crate) fn with_jobs(&self, jobs: Vec<Job>) -> Self {
        Self { jobs, ..self.clone() }
    }

    /// The first tree of queues, and those that events bring.
    pub fn trees(&self) -> impl Iterator<Item = &QueueSpec> {
        let later = self.events.iter().filter_map(|event| match &event.change {
            Change::Queues(root) => Some(root),
            _ => None,
        });
        std::iter::once(&self.queues).chain(later)
    }

    /// Each of the node's resources that has a flavor, with that: `gpu` and `gpu@H100`.
    pub(crate) fn flavors_of<'a>(
        &'a self,
        node: &'a Node,
    ) -> impl Iterator<Item = (&'a str, String)> {
        self.settings.flavors.iter().filter_map(|(resource, label)| {
            node.spec.resources.get(resource).filter(|&&amount| amount > 0)?;
            let value = node.spec.labels.get(label).filter(|value| !value.is_empty())?;
            Some((resource.as_str(), flavor_name(resource, value)))
        })
    }

    /// The policy that the run starts with.
    pub fn policy(&self, slot: Slot) -> PolicyChoice {
        self.policies.get(&slot).cloned().unwrap_or_else(|| PolicyChoice::default_for(slot))
    }

    /// Has a recording remember how it is now, before it is changed for the first time.
    pub fn keep_as_recorded(&mut self) {
        let own = self.replay.as_ref().filter(|it| it.as_recorded.is_none()).map(|_| self.clone());
        if let Some((replay, own)) = self.replay.as_mut().zip(own) {
            Arc::make_mut(replay).as_recorded = Some(Arc::new(own));
        }
    }

    /// It takes the place of the swaps that a recording has too.
    pub fn set_policy(&mut self, slot: Slot, mut choice: PolicyChoice) {
        choice.trust(&self.trusted_keys);
        self.policies.insert(slot, choice);
        if self.replay.is_some() {
            self.events
                .retain(|it| !matches!(it.change, Change::Policy(other, _) if other == slot));
        }
    }

    /// Overwrites what the layer sets.
    pub fn lay_over(&mut self, layer: &SettingsLayer) {
        self.change_settings(|settings| layer.apply(settings));
        layer.trusted_keys.iter().for_each(|keys| self.trust(keys));
    }

    pub(crate) fn trust(&mut self, keys: &[PathBuf]) {
        self.trusted_keys = keys.to_vec();
        let later = self.events.iter_mut().filter_map(|event| match &mut event.change {
            Change::Policy(_, choice) => Some(choice),
            _ => None,
        });
        self.policies.values_mut().chain(later).for_each(|choice| choice.trust(keys));
    }

    /// Those of the start, and those that a recording brings later.
    pub fn change_settings(&mut self, change: impl Fn(&mut Settings)) {
        change(&mut self.settings);
        for event in &mut self.events {
            if let Change::Recorded(happening) = &mut event.change
                && let Happening::Settings(settings) = &mut **happening
            {
                change(settings);
            }
        }
    }

    /// The same, to read.
    pub(crate) fn all_settings(&self) -> impl Iterator<Item = &Settings> {
        let later = self.events.iter().filter_map(|event| match &event.change {
            Change::Recorded(it) => {
                if let Happening::Settings(it) = &**it {
                    Some(it)
                } else {
                    None
                }
            }
            _ => None,
        });
        std::iter::once(&self.settings).chain(later)
    }

    /// Those chosen for the start, then those that events bring.
    pub fn all_policies(&self) -> impl Iterator<Item = &PolicyChoice> {
        let later = self.events.iter().filter_map(|event| match &event.change {
            Change::Policy(_, choice) => Some(choice),
            _ => None,
        });
        self.policies.values().chain(later)
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub spec: NodeSpec,
    pub taints: Vec<Taint>,
    /// Bytes a second for image layers; with `None` they load at once.
    pub bandwidth: Option<Amount>,
    /// How many bytes of layers it keeps; `None` is no limit.
    pub cache_size: Option<Amount>,
    pub cached: Vec<Layer>,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub at: Millis,
    pub change: Change,
}

#[derive(Clone, Debug)]
pub enum Change {
    Policy(Slot, PolicyChoice),
    /// The new root.
    Queues(QueueSpec),
    /// An index into [`Workload::nodes`].
    Fail(usize),
    Recover(usize),
    Recorded(Box<Happening>),
}
