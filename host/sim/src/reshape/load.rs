//! Brings a workload to an offered load.

use std::collections::BTreeMap;

use apportion_config::duration;
use apportion_config::limits::MAX_TIME;
use apportion_core::Millis;

use super::Arrivals;
use super::offered::Work;
use crate::workload::{Change, Job, Node, Workload};

/// Jobs brought closer together make a steady load only if this much of their work is then still
/// done while they arrive.
const LEAST_OVERLAP: f64 = 0.8;

/// Where it would be less, arrivals keep a span of this many times all but the longest jobs.
const SPAN_IN_LONG_JOBS: f64 = 10.0;

/// Of all the work.
const MOST_BYGONE: f64 = 0.02;

/// Scales the times between arrivals. If the jobs are too long for that to load the cluster, it
/// takes nodes away as well, and says so in a warning.
pub fn scale_to_load(workload: &mut Workload, load: f64) -> Result<(), String> {
    close_up_strays(workload);
    let (given, work) = (Arrivals::of(workload).span() as f64, Work::of(workload));
    if given == 0.0 || work.all().1 == 0.0 {
        return Err(
            "--load needs jobs that arrive at different times and ask for some resource".to_owned()
        );
    }
    let mut durations: Vec<Millis> = workload.jobs.iter().map(|job| job.duration).collect();
    durations.sort_unstable();
    let least_span = (durations[durations.len() * 99 / 100] as f64 * SPAN_IN_LONG_JOBS).min(given);
    let overlap = |work: &Work<'_>, span: f64| work.within(span).1 / work.all().1;
    let (before, mut span) = (workload.nodes.len(), work.span_at(load));
    if span.is_none_or(|span| span < least_span && overlap(&work, span) < LEAST_OVERLAP)
        && !needs_every_node(workload)
    {
        let fraction = work.within(least_span).1 / least_span / load;
        thin_nodes(workload, fraction);
        span = Work::of(workload).span_at(load);
    }
    let work = Work::of(workload);
    let (is_reached, span) = (span.is_some(), span.unwrap_or(work.all().1 / load).max(1.0));
    if span > MAX_TIME as f64 {
        return Err(
            "at that load, the arrivals would be spread over more than 1000 years".to_owned()
        );
    }
    let (overlap, offered) = (overlap(&work, span), work.within(span).1 / span);
    let (first, begun) = (workload.submissions().0, Arrivals::of(workload).first);
    move_times(workload, |at| {
        let (lead, rest) = (at.clamp(first, begun) - first, (at - begun).max(0));
        at.min(first) as f64 + lead as f64 * (span / given).max(1.0) + rest as f64 * (span / given)
    });
    if workload.nodes.len() < before {
        workload.warnings.push(format!(
            "the jobs are too long for closer arrivals alone to reach that load, so they arrive over {} on {} of the {before} nodes",
            duration::format(span as Millis / 1000 * 1000),
            workload.nodes.len()
        ));
    }
    if !is_reached {
        workload.warnings.push(format!(
            "there are too few jobs for a load of {load}; while they arrive it is {offered:.2}"
        ));
    } else if overlap < LEAST_OVERLAP {
        workload.warnings.push(format!(
            "only {:.0}% of the work falls while jobs arrive, so the load rises through the run, and {load} is its mean",
            overlap * 100.0
        ));
    }
    Ok(())
}

/// Brings the strays to the pace of the other jobs, so that they do not stretch the run. They
/// stay where they are if that would put work in the way of the others that was long over.
fn close_up_strays(workload: &mut Workload) {
    let (arrivals, (first, last)) = (Arrivals::of(workload), workload.submissions());
    let (early, late) =
        (arrivals.jobs.start - arrivals.found, workload.jobs.len() - arrivals.jobs.end);
    if early + late == 0 {
        return;
    }
    let work = Work::of(workload);
    if work.bygone() > MOST_BYGONE * work.all().1 {
        return;
    }
    let pace = arrivals.span() as f64 / (arrivals.jobs.len() - 1) as f64;
    let scaled = |at: Millis, from: Millis, to: Millis, length: f64| {
        (at.clamp(from, to) - from) as f64 * (length / (to - from).max(1) as f64)
    };
    move_times(workload, |at| {
        (at.min(first) + at.clamp(arrivals.first, arrivals.last) - arrivals.first) as f64
            + scaled(at, first, arrivals.first, early as f64 * pace)
            + scaled(at, arrivals.last, last, late as f64 * pace)
            + (at - last).max(0) as f64
    });
    for (jobs, time, when) in
        [(early, arrivals.first - first, "before"), (late, last - arrivals.last, "after")]
    {
        let (time, all) = (duration::format(time / 1000 * 1000), workload.jobs.len());
        workload.warnings.extend((jobs > 0).then(|| format!(
            "--load brings {jobs} of the {all} jobs, submitted up to {time} {when} the rest, to their pace"
        )));
    }
}

fn move_times(workload: &mut Workload, to: impl Fn(Millis) -> f64) {
    let moved = |at: Millis| (to(at).round() as Millis).min(MAX_TIME);
    workload.jobs.iter_mut().for_each(|job| job.submitted = moved(job.submitted));
    workload.events.iter_mut().for_each(|event| event.at = moved(event.at));
}

/// Events and constraints may name a node, or need as many as a job has tasks, and a gang a whole rack.
fn needs_every_node(workload: &Workload) -> bool {
    workload.events.iter().any(|it| matches!(it.change, Change::Fail(_) | Change::Recover(_)))
        || !workload.classes.is_empty()
        || workload.jobs.iter().flat_map(Job::requests).any(|it| it.0.topology.is_some())
}

/// Keeps that fraction of each kind of node, but at least one, and enough for the widest gang.
fn thin_nodes(workload: &mut Workload, fraction: f64) {
    let kind =
        |node: &Node| (node.spec.resources.clone(), node.spec.labels.clone(), node.taints.clone());
    let mut counts: BTreeMap<_, f64> = BTreeMap::new();
    workload.nodes.iter().for_each(|node| *counts.entry(kind(node)).or_default() += 1.0);
    let needed_by = |job: &Job| {
        let of_set = job.requests().map(|(request, tasks)| {
            let places = counts.iter().map(|((resources, ..), nodes)| {
                let asked = request.resources.iter().filter(|it| *it.1 > 0);
                let places = asked.map(|(name, each)| resources.get(name).unwrap_or(&0) / each);
                places.min().map_or(f64::INFINITY, |places| places as f64 * nodes)
            });
            f64::from(tasks.min(job.gang)) / places.sum::<f64>()
        });
        of_set.sum::<f64>()
    };
    let gangs = workload.jobs.iter().filter(|job| job.gang > 1);
    let widest = gangs.map(needed_by).filter(|it| *it <= 1.0).fold(0.0, f64::max);
    for count in counts.values_mut() {
        *count = (*count * fraction).round().max((*count * widest).ceil()).max(1.0);
    }
    workload.nodes.retain(|node| {
        let left = counts.entry(kind(node)).or_default();
        *left -= 1.0;
        *left >= 0.0
    });
}
