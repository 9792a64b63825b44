//! Offered load: the work that jobs bring, over what the cluster could do while they arrive.

use std::collections::BTreeMap;

use apportion_config::duration;
use apportion_config::limits::MAX_TIME;
use apportion_core::{Millis, VCORE};
use serde::Serialize;

use crate::workload::{Change, Job, Node, Workload};

/// Jobs brought closer together make a queue only if this much of their work is then still done
/// while they arrive.
const LEAST_OVERLAP: f64 = 0.8;

/// Where it would be less, arrivals keep a span of this many times all but the longest jobs.
const SPAN_IN_LONG_JOBS: f64 = 10.0;

/// In the resource where it is highest, which is the one that fairness is measured in.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OfferedLoad {
    pub resource: String,
    /// `None` if all jobs arrive at once.
    pub fraction: Option<f64>,
}

pub fn offered_load(workload: &Workload) -> OfferedLoad {
    let (first, last) = workload.submissions();
    let (resource, busy_for) = bottleneck(workload, |job| job.duration);
    OfferedLoad { resource, fraction: (last > first).then(|| busy_for / (last - first) as f64) }
}

/// Scales the times between arrivals. If the jobs are too long for that to load the cluster, it
/// takes nodes away as well, and says so in a warning.
pub fn scale_to_load(workload: &mut Workload, load: f64) -> Result<(), String> {
    close_up_lead(workload);
    let (first, last) = workload.submissions();
    let busy_for = bottleneck(workload, |job| job.duration).1;
    if last == first || busy_for == 0.0 {
        return Err(
            "--load needs jobs that arrive at different times and ask for some resource".to_owned()
        );
    }
    let span = busy_for / load;
    if span > MAX_TIME as f64 {
        return Err(
            "at that load, the arrivals would be spread over more than 1000 years".to_owned()
        );
    }
    let mut durations: Vec<Millis> = workload.jobs.iter().map(|job| job.duration).collect();
    durations.sort_unstable();
    let long = durations[durations.len() * 99 / 100] as f64;
    let least_span = (long * SPAN_IN_LONG_JOBS).min((last - first) as f64);
    let overlap = busy_while_arriving(workload, span) / busy_for;
    let has_node_events =
        workload.events.iter().any(|it| matches!(it.change, Change::Fail(_) | Change::Recover(_)));
    let before = workload.nodes.len();
    // Constraints may name a node, or need as many as a job has tasks, and a gang a whole rack.
    let needs_every_node = has_node_events
        || !workload.classes.is_empty()
        || workload
            .jobs
            .iter()
            .flat_map(Job::requests)
            .any(|(request, _)| request.topology.is_some());
    if overlap < LEAST_OVERLAP && span < least_span && !needs_every_node {
        let fraction = busy_while_arriving(workload, least_span) / least_span / load;
        thin_nodes(workload, fraction);
    }
    if workload.nodes.len() == before {
        stretch(workload, span);
        if overlap < LEAST_OVERLAP {
            let percent = overlap * 100.0;
            workload.warnings.push(format!(
                "at that load only {percent:.0}% of the work falls while jobs arrive, so the cluster is less busy than --load suggests"
            ));
        }
        return Ok(());
    }
    // Some nodes of each kind stay, so the cluster may still be too large.
    let mut span = least_span;
    for _ in 0..8 {
        span = (busy_while_arriving(workload, span) / load).max(1.0);
    }
    stretch(workload, span);
    workload.warnings.push(format!(
        "the jobs are too long for closer arrivals alone to reach that load, so they arrive over {} on {} of the {before} nodes",
        duration::format(span as Millis / 1000 * 1000),
        workload.nodes.len()
    ));
    Ok(())
}

/// Where the first hundredth of the jobs take most of the span, the rest would arrive at many times
/// the load that was asked for. Those few are then brought to the pace of the others.
fn close_up_lead(workload: &mut Workload) {
    let (first, last) = workload.submissions();
    let few = workload.jobs.len() / 100;
    let Some(bulk) = workload.jobs.get(few).map(|job| job.spec.submitted) else { return };
    let (lead, rest) = (bulk - first, last - bulk);
    if lead <= rest || rest == 0 || !workload.events.is_empty() {
        return;
    }
    let short_lead = rest / 99;
    let factor = short_lead as f64 / lead as f64;
    for at in workload.jobs.iter_mut().map(|job| &mut job.spec.submitted) {
        let in_lead = ((*at).min(bulk) - first) as f64 * factor;
        *at = first + in_lead.round() as Millis + (*at - bulk).max(0);
    }
    workload.warnings.push(format!(
        "the first {few} jobs arrive over {:.0}% of the time, so --load brings them to the pace of the rest",
        lead as f64 / (last - first) as f64 * 100.0
    ));
}

/// The resource that the work would keep busy for longest, and for how long.
fn bottleneck(workload: &Workload, duration: impl Fn(&Job) -> Millis) -> (String, f64) {
    let mut totals: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
    for (resource, &amount) in workload.nodes.iter().flat_map(|node| &node.spec.resources) {
        totals.entry(resource).or_default().1 += amount as f64;
    }
    for job in &workload.jobs {
        for (request, tasks) in job.requests() {
            let task_time = f64::from(tasks) * duration(job) as f64;
            for (resource, &amount) in &request.resources {
                totals.entry(resource).or_default().0 += amount as f64 * task_time;
            }
        }
    }
    let times = totals
        .into_iter()
        .filter(|(_, (_, all))| *all > 0.0)
        .map(|(name, (work, all))| (name, work / all));
    let (resource, time) = times.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((VCORE, 0.0));
    (resource.to_owned(), time)
}

/// The same for the work done until the last arrival, if arrivals took `span` and nothing waited.
fn busy_while_arriving(workload: &Workload, span: f64) -> f64 {
    let (first, last) = workload.submissions();
    let left =
        |job: &Job| (span * (last - job.spec.submitted) as f64 / (last - first) as f64) as Millis;
    bottleneck(workload, |job| job.duration.min(left(job))).1
}

fn stretch(workload: &mut Workload, span: f64) {
    let (first, last) = workload.submissions();
    let factor = span / (last - first) as f64;
    let moved = |at: Millis| {
        at.min(first) + (((at - first).max(0) as f64 * factor).round() as Millis).min(MAX_TIME)
    };
    workload.jobs.iter_mut().for_each(|job| job.spec.submitted = moved(job.spec.submitted));
    workload.events.iter_mut().for_each(|event| event.at = moved(event.at));
}

/// Keeps that fraction of each kind of node, and at least one, so that every job that could run still can.
fn thin_nodes(workload: &mut Workload, fraction: f64) {
    let kind =
        |node: &Node| (node.spec.resources.clone(), node.spec.labels.clone(), node.taints.clone());
    let mut to_keep: BTreeMap<_, f64> = BTreeMap::new();
    workload.nodes.iter().for_each(|node| *to_keep.entry(kind(node)).or_default() += fraction);
    to_keep.values_mut().for_each(|count| *count = count.round().max(1.0));
    workload.nodes.retain(|node| {
        let left = to_keep.entry(kind(node)).or_default();
        *left -= 1.0;
        *left >= 0.0
    });
}
