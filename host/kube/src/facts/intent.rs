//! What a pod of ours says about itself in labels and annotations: its job, queue, user and gang.

use std::sync::Arc;

use apportion_config::duration;
use apportion_config::wording::quoted;
use apportion_core::{Labels, Millis, NOBODY, PodSetSpec, Quantities, SECOND, Topology};
use k8s_openapi::api::core::v1::{Affinity, Pod, PodSpec, Toleration, TopologySpreadConstraint};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use super::node::image_name;
use super::{annotation, items, json, label, resources, role, topology, yunikorn};
use crate::rules::PodRules;

const THREADS: &str = "apportion/threads";
const ESTIMATE: &str = "apportion/estimate";
const POD_GROUP: &str = "scheduling.x-k8s.io/pod-group";
const OLD_POD_GROUP: [&str; 2] =
    ["pod-group.scheduling.sigs.k8s.io", "pod-group.scheduling.sigs.k8s.io/name"];
const OLD_POD_GROUP_SIZE: &str = "pod-group.scheduling.sigs.k8s.io/min-available";

const USUAL_GANG_TIMEOUT: Millis = 900 * SECOND;
const MOST_GANG_MEMBERS: u32 = 50_000;

/// Longer annotations, such as a copy of the whole pod, are not kept for policies.
const LONGEST_ANNOTATION: usize = 512;

/// Pods with equal keys are the tasks of one job.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JobKey {
    /// With the namespace before it.
    pub name: Arc<str>,
    /// Keeps apart jobs that only happen to have one name.
    distinction: Arc<str>,
}

impl JobKey {
    /// `name` has the namespace before it.
    pub fn of_pod_group(name: Arc<str>) -> Self {
        Self { name, distinction: POD_GROUP.into() }
    }

    /// The name of its PodGroup, if it is a pod group.
    pub fn pod_group(&self) -> Option<&str> {
        (*self.distinction == *POD_GROUP).then_some(&self.name)
    }
}

pub struct Intent {
    pub terms: Terms,
    /// Its labels, over its annotations.
    pub labels: Arc<Labels>,
    pub is_gated: bool,
}

/// All that takes a new task in the core if it changes.
#[derive(PartialEq)]
pub struct Terms {
    pub job: JobKey,
    /// What `maxapplications` counts.
    pub application: Arc<str>,
    pub queue: Option<String>,
    pub user: User,
    pub gang: GangClaim,
    pub task_group: Option<String>,
    pub topology: Option<Arc<Topology>>,
    /// The number of its pod set in a pod group; 0 if no label names one.
    pub role: u16,
    pub priority: i32,
    pub priority_class: Option<String>,
    /// `None` leaves it to the priority class.
    pub preemptible: Option<bool>,
    pub may_evict: bool,
    pub grace: Millis,
    pub threads: Option<u32>,
    pub estimate: Option<Millis>,
    pub images: Vec<String>,
    pub controller: Option<Controller>,
    /// An annotation that cannot be read. The pod waits until it is mended.
    pub problem: Option<String>,
}

/// As the pod's owner reference has it.
#[derive(Clone, PartialEq)]
pub struct Controller {
    pub kind: String,
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct User {
    #[serde(rename = "user")]
    pub name: String,
    pub groups: Vec<String>,
}

#[derive(Clone, Default, PartialEq)]
pub enum GangClaim {
    #[default]
    None,
    /// Without a size, a PodGroup of that name in its namespace has it.
    PodGroup {
        name: String,
        size: Option<u32>,
    },
    TaskGroups(Arc<TaskGroups>),
}

#[derive(PartialEq)]
pub struct TaskGroups {
    pub groups: Vec<TaskGroup>,
    pub timeout: Millis,
    /// After the timeout the job fails, instead of going on ungrouped.
    pub is_hard: bool,
}

impl TaskGroups {
    /// For the group at that position.
    pub fn pod_set(&self, position: usize) -> PodSetSpec {
        let number = u16::try_from(position + 1).unwrap_or(u16::MAX);
        PodSetSpec { number, minimum: self.groups[position].members }
    }
}

#[derive(PartialEq)]
pub struct TaskGroup {
    pub name: String,
    pub members: u32,
    pub resources: Quantities,
    pub rules: PodRules,
    pub topology: Option<Arc<Topology>>,
}

impl Intent {
    pub fn of(pod: &Pod) -> Self {
        let blank = PodSpec::default();
        let (meta, spec) = (&pod.metadata, pod.spec.as_ref().unwrap_or(&blank));
        let mut problem = None;
        let mut reader = Reader { meta, problem: &mut problem };
        let user = reader.annotation(yunikorn!("user.info"), json::read::<User>);
        let mut user = user.unwrap_or_default();
        if user.name.is_empty() {
            NOBODY.clone_into(&mut user.name);
        }
        let gang = reader.gang();
        let threads = reader.annotation(THREADS, positive_number);
        let estimate = reader.annotation(ESTIMATE, duration::parse_positive);
        let topology = topology::of(pod).map_err(|why| problem.get_or_insert(why)).ok().flatten();

        let either = |key| label(meta, key).or_else(|| annotation(meta, key));
        let queue = either(yunikorn!("queue")).or_else(|| label(meta, "queue"));
        let application = either(yunikorn!("app-id"))
            .or_else(|| label(meta, "applicationId"))
            .or_else(|| label(meta, "spark-app-selector"));
        let namespace = meta.namespace.as_deref().unwrap_or_default();
        let owner =
            items(&meta.owner_references).iter().find(|owner| owner.controller == Some(true));
        let (name, distinction) = match (&gang, application, owner) {
            (GangClaim::PodGroup { name, .. }, ..) => (name.as_str(), POD_GROUP.to_owned()),
            (_, Some(application), _) => (application, "application".to_owned()),
            (_, _, Some(owner)) => {
                (owner.name.as_str(), format!("{} {queue:?} {}", owner.uid, user.name))
            }
            _ => (
                meta.name.as_deref().unwrap_or_default(),
                format!("{:?} {queue:?} {}", meta.uid, user.name),
            ),
        };
        let short = meta
            .annotations
            .iter()
            .flatten()
            .filter(|(_, value)| value.len() <= LONGEST_ANNOTATION);
        let labels = short
            .chain(meta.labels.iter().flatten())
            .map(|(key, value)| (key.clone(), value.clone()));
        let containers = items(&spec.init_containers).iter().chain(&spec.containers);
        let terms = Terms {
            job: JobKey {
                name: format!("{namespace}/{name}").into(),
                distinction: distinction.into(),
            },
            application: application
                .map_or_else(|| format!("yunikorn-{namespace}-autogen").into(), Arc::from),
            queue: queue.map(str::to_owned),
            task_group: annotation(meta, yunikorn!("task-group-name")).map(str::to_owned),
            role: if matches!(gang, GangClaim::PodGroup { .. }) { role::number(meta) } else { 0 },
            priority: spec.priority.unwrap_or(0),
            priority_class: spec.priority_class_name.clone(),
            preemptible: allows_preemption(meta),
            may_evict: spec.preemption_policy.as_deref() != Some("Never"),
            grace: spec.termination_grace_period_seconds.unwrap_or(30).clamp(0, i32::MAX.into())
                * SECOND,
            images: containers
                .filter_map(|container| container.image.as_deref().map(image_name))
                .collect(),
            controller: owner.map(|owner| Controller {
                kind: owner.kind.clone(),
                name: owner.name.clone(),
                uid: owner.uid.clone(),
            }),
            user,
            gang,
            topology,
            threads,
            estimate,
            problem,
        };
        Self {
            terms,
            labels: Arc::new(labels.collect()),
            is_gated: !items(&spec.scheduling_gates).is_empty(),
        }
    }
}

/// Of a pod or of a priority class.
pub fn allows_preemption(meta: &ObjectMeta) -> Option<bool> {
    annotation(meta, yunikorn!("allow-preemption"))
        .and_then(|text| text.to_ascii_lowercase().parse().ok())
}

struct Reader<'a> {
    meta: &'a ObjectMeta,
    problem: &'a mut Option<String>,
}

impl Reader<'_> {
    fn annotation<T>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<T> {
        self.checked(key, parse(annotation(self.meta, key)?))
    }

    fn checked<T>(&mut self, key: &str, value: Result<T, String>) -> Option<T> {
        value
            .map_err(|cause| {
                self.problem.get_or_insert(format!("its `{key}` cannot be read: {cause}"))
            })
            .ok()
    }

    fn gang(&mut self) -> GangClaim {
        let meta = self.meta;
        if let Some(name) =
            [POD_GROUP].iter().chain(&OLD_POD_GROUP).find_map(|key| label(meta, key))
        {
            let size = label(meta, OLD_POD_GROUP_SIZE)
                .and_then(|it| self.checked(OLD_POD_GROUP_SIZE, positive_number(it)));
            return GangClaim::PodGroup { name: name.to_owned(), size };
        }
        let groups = self.annotation(yunikorn!("task-groups"), |text| task_groups(text, meta));
        let Some(groups) = groups.filter(|groups| !groups.is_empty()) else {
            return GangClaim::None;
        };
        let parameters = self.annotation(yunikorn!("schedulingPolicyParameters"), gang_parameters);
        let (timeout, is_hard) = parameters.unwrap_or((USUAL_GANG_TIMEOUT, false));
        GangClaim::TaskGroups(Arc::new(TaskGroups { groups, timeout, is_hard }))
    }
}

fn positive_number(text: &str) -> Result<u32, String> {
    let number = text.trim().parse().ok().filter(|number| *number > 0);
    number.ok_or_else(|| format!("{} is not a positive whole number", quoted(text)))
}

fn gang_parameters(text: &str) -> Result<(Millis, bool), String> {
    let (mut timeout, mut is_hard) = (USUAL_GANG_TIMEOUT, false);
    for parameter in text.split_whitespace() {
        match parameter.split_once('=') {
            Some(("placeholderTimeoutInSeconds", "0")) => timeout = USUAL_GANG_TIMEOUT,
            Some(("placeholderTimeoutInSeconds", seconds)) => {
                timeout = Millis::from(positive_number(seconds)?) * SECOND
            }
            Some(("gangSchedulingStyle", style)) if style.eq_ignore_ascii_case("hard") => {
                is_hard = true
            }
            Some(("gangSchedulingStyle", style)) if style.eq_ignore_ascii_case("soft") => {
                is_hard = false
            }
            Some(("gangSchedulingStyle", style)) => {
                return Err(format!("{} is neither Soft nor Hard", quoted(style)));
            }
            // YuniKorn passes over what it does not know, so workloads may carry such things.
            _ => {}
        }
    }
    Ok((timeout, is_hard))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeclaredGroup {
    name: String,
    min_member: u32,
    min_resource: std::collections::BTreeMap<String, serde_json::Value>,
    labels: Option<Labels>,
    annotations: Option<Labels>,
    node_selector: Option<Labels>,
    tolerations: Option<Vec<Toleration>>,
    affinity: Option<Affinity>,
    topology_spread_constraints: Option<Vec<TopologySpreadConstraint>>,
}

fn task_groups(text: &str, meta: &ObjectMeta) -> Result<Vec<TaskGroup>, String> {
    let declared: Vec<DeclaredGroup> = json::read(text)?;
    if declared.iter().map(|group| u64::from(group.min_member)).sum::<u64>()
        > MOST_GANG_MEMBERS.into()
    {
        return Err(format!("it is over the limit of {MOST_GANG_MEMBERS} members"));
    }
    let group = |declared: DeclaredGroup| {
        let stand_in = Pod {
            metadata: ObjectMeta {
                namespace: meta.namespace.clone(),
                labels: declared.labels,
                annotations: declared.annotations,
                ..ObjectMeta::default()
            },
            spec: Some(PodSpec {
                node_selector: declared.node_selector,
                tolerations: declared.tolerations,
                affinity: declared.affinity,
                topology_spread_constraints: declared.topology_spread_constraints,
                ..PodSpec::default()
            }),
            status: None,
        };
        let resources = resources::as_request(resources::read_unchecked(declared.min_resource)?);
        Ok(TaskGroup {
            name: declared.name,
            members: declared.min_member,
            resources,
            rules: PodRules::of(&stand_in),
            topology: topology::of(&stand_in)?,
        })
    };
    declared.into_iter().map(group).collect()
}
