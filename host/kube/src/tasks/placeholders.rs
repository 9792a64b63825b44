//! Placeholders: into the core, and out again.

use std::sync::Arc;

use apportion_core::{JobId, Request, TaskId, TaskSpec};

use super::{Core, Result};
use crate::cache::{Cache, Pod};
use crate::facts::{JobKey, TaskGroups};

/// As many in each group as `counts` says. But for what they ask of a node, they are like `model`.
/// A group that declares no topology has its first member's, or while it has no member, the model's.
pub fn add(
    cache: &mut Cache,
    core: &mut Core,
    (key, id): (&JobKey, JobId),
    declared: &TaskGroups,
    counts: &[u32],
    model: &TaskSpec,
) -> Result {
    for (position, (group, &count)) in declared.groups.iter().zip(counts).enumerate() {
        let class = cache.constraints.classify_by_all_labels(group.rules.clone());
        let topology = group.topology.clone().or_else(|| {
            let members = cache.members_of(&cache.jobs[key]);
            let members = members.filter(|pod| pod.task_group() == Some(&group.name));
            match members.min_by_key(|pod| pod.arrival).and_then(Pod::intent) {
                Some(member) => member.terms.topology.clone(),
                None => model.request.topology.clone(),
            }
        });
        let request = Request {
            resources: group.resources.clone(),
            topology: topology.clone(),
            class: class.number,
            ..Request::default()
        };
        let spec = TaskSpec {
            request: Arc::new(request),
            grace: 0,
            pod_set: declared.pod_set(position),
            resident: false,
            ..model.clone()
        };
        for task in core.change().add_tasks(id, &spec, count)? {
            cache.placeholders.add(key, task, position, topology.clone(), class.clone());
        }
    }
    Ok(())
}

/// The gang has no more use for them, and its job goes on.
pub fn finish(cache: &mut Cache, core: &mut Core, key: &JobKey) -> Result {
    cache.placeholders.remove_all(key).into_iter().try_for_each(|task| core.change().finish(task))
}

/// It is as if the gang had never asked.
pub fn withdraw(cache: &mut Cache, core: &mut Core, key: &JobKey) -> Result {
    detach(cache, key).into_iter().try_for_each(|task| core.change().withdraw(task))
}

/// The cache's half of [`withdraw`], which is all if the core has dropped the job by itself.
pub fn detach(cache: &mut Cache, key: &JobKey) -> Vec<TaskId> {
    cache.jobs.task_groups_mut(key).into_iter().for_each(|gang| gang.reset());
    cache.placeholders.remove_all(key)
}

/// A gang of task groups gives up all its room, and asks again.
pub fn start_over(cache: &mut Cache, core: &mut Core, key: &JobKey) -> Result {
    if cache.jobs[key].task_groups().is_some() {
        cache.jobs.mark(key);
    }
    withdraw(cache, core, key)
}

/// For a task that is evicted, or whose node is gone. It need not be a placeholder.
pub fn lose(cache: &mut Cache, core: &mut Core, task: TaskId) -> Result {
    cache.placeholders.job_of(task).map_or(Ok(()), |key| start_over(cache, core, &key))
}
