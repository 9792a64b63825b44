//! How many domains, such as racks, each gang spans.

use std::collections::{BTreeMap, BTreeSet};

use apportion_config::names_racks;

use crate::record::{Attempt, Record};
use crate::workload::{Job, Workload};

pub(crate) struct Span<'a> {
    /// An index into the workload's jobs.
    pub job: usize,
    pub label: &'a str,
    pub domains: u64,
}

/// For each gang that was placed, by the node of each task's last placement. A node without the
/// label is a domain of its own.
pub(crate) fn spans<'a>(workload: &'a Workload, record: &Record) -> Vec<Span<'a>> {
    let usual = workload.domain_label.as_deref().or_else(|| usual_label(workload));
    let Some(usual) = usual else { return Vec::new() };
    let of_job = |attempts: &[&Attempt]| {
        let job = &workload.jobs[attempts[0].job as usize];
        let own = own_label(job).filter(|_| workload.domain_label.is_none());
        if job.gang <= 1 && (own.is_none() || job.tasks == 1) {
            return None;
        }
        let label = own.unwrap_or(usual);
        let tasks = attempts.chunk_by(|a, b| a.task == b.task);
        let counted =
            tasks.filter(|it| own.is_none() || job.request_of(it[0].task).topology.is_some());
        let last = counted.filter_map(|it| it.iter().rev().find_map(|attempt| attempt.placement));
        let domain = |node: u32| workload.nodes[node as usize].spec.labels.get(label).ok_or(node);
        let domains = last.map(|placed| domain(placed.node)).collect::<BTreeSet<_>>().len() as u64;
        (domains > 0).then_some(Span { job: attempts[0].job as usize, label, domains })
    };
    record.attempts_by_task().chunk_by(|a, b| a.job == b.job).filter_map(of_job).collect()
}

/// The preferred label, which is the finer of the two.
fn own_label(job: &Job) -> Option<&str> {
    let topologies = || job.requests().filter_map(|(request, _)| request.topology.as_deref());
    let preferred = topologies().find_map(|it| it.preferred.as_deref());
    preferred.or_else(|| topologies().find_map(|it| it.required.as_deref()))
}

/// For gangs that name none: the label that most others name, or else the nodes' label of a rack.
pub(crate) fn usual_label(workload: &Workload) -> Option<&str> {
    let mut counts = BTreeMap::<&str, u64>::new();
    workload.jobs.iter().filter_map(own_label).for_each(|it| *counts.entry(it).or_default() += 1);
    let commonest = counts.into_iter().max_by_key(|&(_, jobs)| jobs).map(|(label, _)| label);
    commonest.or_else(|| {
        let labels = workload.nodes.iter().flat_map(|node| node.spec.labels.keys());
        labels.map(String::as_str).find(|label| names_racks(label))
    })
}
