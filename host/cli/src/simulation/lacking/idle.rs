//! Settings that can do nothing in a run.

use apportion_config::settings::backfill_name;
use apportion_core::policy::{Scope, Slot};
use apportion_core::{Backfill, BackfillOrder, NEVER, ProbationTerms};
use apportion_sim::Loader;
use apportion_sim::workload::{Job, Workload};

use crate::loader::WasmLoader;

/// A sentence for each.
pub fn settings(workload: &Workload, loader: &WasmLoader) -> impl Iterator<Item = String> {
    let settings = &workload.settings;
    let keeps_rank = matches!(settings.backfill, Backfill::None | Backfill::Conservative);
    let order = (keeps_rank && settings.backfill_order == BackfillOrder::Shortest).then(|| {
        format!(
            "The backfill order has no effect under backfill {}.",
            backfill_name(settings.backfill)
        )
    });
    let is_tree = || {
        let policy = loader.load(Slot::Fairness, &workload.policy(Slot::Fairness));
        policy.is_ok_and(|it| it.manifest().scope == Scope::Tree)
    };
    let is_alone = settings.by_rank.is_some_and(|it| it != NEVER)
        && workload.jobs.iter().all(|job| child_of_root(job) == child_of_root(&workload.jobs[0]));
    let by_rank = (is_alone && is_tree()).then(|| {
        "by-rank has no effect, since all jobs are under one child of the root. Give that queue the property preemption.by-rank, or use a flat policy.".to_owned()
    });
    let probation = (settings.probation != ProbationTerms::default()).then(|| {
        "probation and stall-after have no effect, since only `serve` rolls a policy back."
            .to_owned()
    });
    order.into_iter().chain(by_rank).chain(probation)
}

fn child_of_root(job: &Job) -> Option<&str> {
    job.queue.split('.').nth(1)
}
