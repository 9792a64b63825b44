//! Keeps the core's tree of queues as the cache has it.

use std::collections::BTreeSet;

use super::{Core, Result};
use crate::cache::Cache;
use crate::event::Key;

pub fn install(cache: &mut Cache, core: &mut Core) -> Result {
    let Some(tree) = cache.queues.take_tree() else { return Ok(()) };
    core.change().set_queues(cache.queues.installed.insert(tree))
}

/// After a change of configuration, or of a namespace's quota. Jobs stay where they are.
pub fn remake(cache: &mut Cache, core: &Core, only_namespace: Option<&str>) {
    let Cache { jobs, pods, .. } = cache;
    let (open, homeless): (Vec<_>, Vec<_>) =
        jobs.iter().map(|(_, job)| job).partition(|job| job.id().is_some());
    homeless.iter().flat_map(|job| job.pods()).for_each(|uid| pods.retry(uid));
    let is_concerned =
        |uid: &Key| only_namespace.is_none_or(|it| *pods[uid].facts.id.namespace == *it);
    let concerned = open.iter().filter(|job| job.pods().next().is_some_and(is_concerned));
    let concerned = concerned.filter_map(|job| job.pods().min_by_key(|uid| pods[uid].arrival));
    let flavors = &core.settings().flavors;
    pods.oldest_first(concerned).iter().for_each(|uid| _ = cache.place_in_queue(uid, flavors));
}

pub fn forget_idle(cache: &mut Cache, core: &mut Core) -> Result {
    cache.queues.sweep(core.now(), || {
        let mut in_use = BTreeSet::new();
        for job in core.jobs() {
            in_use.extend(job.queue.match_indices('.').map(|(end, _)| job.queue[..end].to_owned()));
            in_use.insert(job.queue.to_string());
        }
        in_use
    });
    install(cache, core)
}
