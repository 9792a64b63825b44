//! What each variant plays and is measured by. A baseline and its variants have that in common.

use std::sync::Arc;

use super::{Design, Variant};
use crate::measure::{Grouping, Yardstick};
use crate::reshape::Blocks;
use crate::workload::{Job, Workload};

pub(super) struct Plan {
    pub yardstick: Yardstick,
    /// The workload without the jobs that come too late, which resamples must not draw.
    pub source: Arc<Workload>,
    /// Or why it cannot be resampled.
    pub blocks: Result<Blocks, String>,
    /// A queue of one name is not the same queue in all of them.
    pub is_regrouped: bool,
}

/// One for each variant.
pub(super) fn plans(variants: &[Variant], design: &Design) -> Vec<Plan> {
    let mut plans: Vec<Plan> = Vec::new();
    for (position, variant) in variants.iter().enumerate() {
        let head = variant.baseline.unwrap_or(position);
        let others = variants.iter().filter(|it| it.baseline == Some(head));
        let (family, workload) = (others.chain([&variants[head]]), &variant.workload);
        let source = first_jobs(workload, family.clone().map(arrived).max().unwrap_or(0));
        plans.push(match plans.get(head) {
            Some(head) => Plan {
                yardstick: Yardstick {
                    from: workload.submissions().0 + design.warm_up,
                    ..head.yardstick.clone()
                },
                blocks: head.blocks.clone().map(|it| it.stretched(&head.source, &source)),
                is_regrouped: head.is_regrouped,
                source,
            },
            None => {
                let is_regrouped = family.clone().any(|it| regroups(workload, &it.workload));
                let among = [Grouping::Queues, Grouping::Users];
                let among = &among[usize::from(is_regrouped)..];
                let yardstick = Yardstick::among(workload, design.warm_up, among);
                Plan { yardstick, blocks: Blocks::of(&source), is_regrouped, source }
            }
        });
    }
    plans
}

fn arrived(Variant { workload, until, .. }: &Variant) -> usize {
    workload.jobs.partition_point(|job| until.is_none_or(|until| job.submitted <= until))
}

fn first_jobs(workload: &Arc<Workload>, count: usize) -> Arc<Workload> {
    if count < workload.jobs.len() {
        Arc::new(workload.with_jobs(workload.jobs[..count].to_vec()))
    } else {
        Arc::clone(workload)
    }
}

/// Whether some job goes to a leaf of another name.
fn regroups(one: &Workload, other: &Workload) -> bool {
    fn leaf(job: &Job) -> Option<&str> {
        job.queue.rsplit('.').next().filter(|_| job.no_queue.is_none())
    }
    let jobs = one.jobs.iter().zip(&other.jobs).filter(|(a, b)| a.name == b.name);
    jobs.filter_map(|(a, b)| leaf(a).zip(leaf(b))).any(|(a, b)| a != b)
}
