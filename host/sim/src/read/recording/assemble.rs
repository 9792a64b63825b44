//! Puts a recording's nodes, rule and pods together as a workload.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use apportion_config::{InputError, Warning};
use apportion_core::{Millis, QueueSpec, Settings};

use super::chains::{self, Chain};
use super::gangs::{self, Gang, Party};
use super::history::History;
use super::jobs::JobMaker;
use super::queues::Queues;
use super::requests::Requests;
use super::{doubts, tasks::Tasks};
use crate::DisplayNames;
use crate::read::cluster::ClusterSize;
use crate::replay::{Happening, Replay};
use crate::workload::{Change, Event, Node, Workload};

/// What takes the place of the recorded.
#[derive(Default)]
pub(super) struct Given<'a> {
    pub nodes: Option<Vec<Node>>,
    pub queues: Option<&'a QueueSpec>,
}

pub(super) fn workload(
    file: &Path,
    history: &History,
    given: Given<'_>,
    default_settings: &Settings,
) -> Result<Workload, InputError> {
    let in_file = |cause: String| InputError::in_file(file, cause);
    let start = history.start.ok_or_else(|| in_file("nothing is recorded yet".into()))?;
    let is_own_cluster = given.nodes.is_none();
    let (nodes, mut events) =
        given.nodes.map_or_else(|| history.nodes.played_from(start), |it| (it, Vec::new()));
    if nodes.is_empty() {
        return Err(in_file("no node was recorded; give some with --cluster".into()));
    }
    let mut size = ClusterSize::default();
    nodes.iter().try_for_each(|node| size.add(1, &node.spec.resources)).map_err(in_file)?;
    let names = nodes.iter().filter(|_| is_own_cluster).map(|node| node.spec.name.as_str());
    let positions: HashMap<&str, usize> = names.zip(0..).collect();

    let chains = chains::of(history, start);
    let named = chains.iter().filter_map(|chain| chain.pod().queue.as_deref());
    let with_history = history.rule.usage.iter().flat_map(|usage| &usage.jobs);
    let mut maker = JobMaker {
        start,
        queues: Queues::new(&history.rule.queues, start, given.queues, named).map_err(in_file)?,
        requests: Requests::new(history, &nodes),
        tasks: Tasks::new(history, start, &chains, &positions),
        submissions: with_history
            .filter_map(|it| it.job.as_ref().map(|(name, at)| ((&*it.queue, &**name), *at)))
            .collect(),
        names: HashMap::new(),
        totals: Default::default(),
        bound: Default::default(),
    };
    let shapes = BTreeSet::from_iter(nodes.iter().map(|node| &node.spec.resources));
    let could_start = |chain: &&Chain<'_>| {
        let (pod, first) = (chain.pod(), chain.first());
        let asked = || maker.requests.counted(&pod.resources).into_iter();
        let fits = || shapes.iter().any(|it| asked().all(|(name, n)| it.get(&name) >= Some(&n)));
        first.started.is_some() || first.life.is_complete && !pod.held && fits()
    };
    let mut parties = gangs::parties(chains.iter().filter(could_start));
    parties.retain(|party| !is_short(party));
    let never_started = chains.len() - parties.iter().map(|it| it.members.len()).sum::<usize>();
    parties.sort_by_key(|party| std::ptr::from_ref(party.members[0]));
    let mut jobs = Vec::new();
    for party in &parties {
        let line = party.members[0].first().life.line;
        jobs.push(maker.job(party).map_err(|cause| InputError::at(file, line, cause))?);
    }
    jobs.sort_by_key(|job| job.submitted);

    let JobMaker { queues, mut requests, tasks, .. } = maker;
    let about_queues = queues.warning();
    let (queues, of_queues) = queues.into_trees().map_err(in_file)?;
    let (settings, of_settings) = history.rule.settings_from(start);
    let (policies, of_policies) = history.rule.policies_from(start);
    events.extend([of_settings, of_queues, of_policies].into_iter().flatten());
    events.extend(surroundings(history, start, &positions, &mut requests));
    events.sort_by_key(|event| event.at);
    let replay = Replay {
        as_recorded: None,
        components: history.rule.components.clone(),
        usage: history
            .rule
            .usage
            .clone()
            .map(|usage| Arc::new(apportion_core::History { at: start, ..usage }.moved_by(-start))),
        namespaces: history.namespaces.clone(),
        budgets: history.budgets.len(),
        is_complete: !history.has_version_1,
        doubts: doubts::of(history, tasks.guesses, jobs.iter().map(|it| u64::from(it.tasks)).sum()),
    };
    let warnings =
        doubts::warnings(history, &chains).chain(about_queues).map(|it| Warning::in_file(file, it));
    Ok(Workload {
        classes: requests.classes,
        domain_label: None,
        seed: None,
        cut: None,
        start,
        queues,
        finds_queues_by_name: false,
        trusted_keys: Vec::new(),
        display_names: DisplayNames::of_placed(&jobs).into(),
        settings: settings.unwrap_or_else(|| default_settings.clone()),
        policies,
        jobs,
        events,
        skipped: [("never started", never_started as u64)]
            .into_iter()
            .filter(|it| it.1 > 0)
            .collect(),
        warnings: warnings.map(|warning| warning.to_string()).collect(),
        replay: Some(Arc::new(replay)),
        nodes,
    })
}

/// A gang that never had pods enough could start under no rule.
fn is_short(party: &Party<'_>) -> bool {
    matches!(party.gang, Gang::PodGroup(size) if party.members.len() < size as usize)
        && party.members.iter().all(|chain| chain.first().started.is_none())
}

/// The budgets, and other schedulers' pods on the nodes that the workload has.
fn surroundings(
    history: &History,
    start: Millis,
    nodes: &HashMap<&str, usize>,
    requests: &mut Requests<'_>,
) -> Vec<Event> {
    let mut all = Vec::new();
    for (budget, states) in history.budgets.values().enumerate() {
        all.extend(states.iter().map(|&(at, allowed)| (at, Happening::Budget { budget, allowed })));
    }
    for life in &history.pods.foreign {
        let (pod, Some(&node)) = (&life.pod, nodes.get(&*life.pod.node)) else { continue };
        let class = requests.class(&pod.namespace, &pod.labels, pod.constraints.clone());
        let (resources, is_daemon) = (Arc::new(requests.counted(&pod.resources)), pod.daemon);
        let turn = |change| Happening::Foreign {
            node,
            class,
            resources: resources.clone(),
            is_daemon,
            change,
        };
        all.push((life.came, turn(1)));
        all.extend(life.end.time().map(|end| (end.max(life.came), turn(-1))));
    }
    let event = |(at, it): (Millis, _)| Event {
        at: (at - start).max(0),
        change: Change::Recorded(Box::new(it)),
    };
    all.into_iter().map(event).collect()
}
