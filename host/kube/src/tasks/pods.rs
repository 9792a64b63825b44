//! Pods: into the core as tasks or as foreign use, and out again.

use apportion_core::{JobId, Millis, NodeId, SECOND, TaskId};

use super::{Core, Result, labels, protection, spec};
use crate::cache::{Blocker, Cache, PodState, Timer};
use crate::event::Key;

/// How long other nodes have to take a pod, before those that refused it are tried again.
const SHUNNED_FOR: Millis = 5 * SECOND;

/// Makes a pending pod a waiting task, unless it is in the core or something keeps it out.
pub fn enter_pending(cache: &mut Cache, core: &mut Core, uid: &Key) -> Result {
    let now = core.now();
    if !cache.pods[uid].is_outside() {
        return Ok(());
    }
    let Some((job, spec)) = spec::admit(cache, uid, now) else { return Ok(()) };
    let tasks = match core.change().add_tasks(job, &spec, 1) {
        Ok(tasks) => tasks,
        Err(error) => {
            cache.pods.set_blocker(uid, Some(Blocker::Invalid(error.to_string())));
            return Ok(());
        }
    };
    for task in tasks {
        cache.pods.set_waiting(uid, task, now);
        let pod = &cache.pods[uid];
        if !pod.class.rules.refused_by.is_empty() {
            cache.timers.set(now + SHUNNED_FOR, Timer::Pardon(uid.clone(), pod.failed_binds));
        }
        labels::update(cache, core, uid)?;
        protection::set_up(cache, core, uid, task)?;
    }
    Ok(())
}

/// One of ours that has no queue still takes its room.
pub fn enter_bound(
    cache: &mut Cache,
    core: &mut Core,
    uid: &Key,
    job: Option<JobId>,
    node: NodeId,
) -> Result {
    let pod = &cache.pods[uid];
    let since = pod.facts.bound_at.unwrap_or(pod.facts.created);
    let adopted = job.and_then(|job| {
        let spec = spec::of(cache, pod)?;
        let is_partly_counted = spec.request.resources.len() < pod.resources().len();
        Some((core.change().adopt(job, &spec, node, since).ok()?, is_partly_counted, spec.grace))
    });
    let Some((task, is_partly_counted, grace)) = adopted else {
        cache.constraints.count_foreign(&pod.class, node, 1);
        cache.pods.set_foreign(uid, node);
        return Ok(());
    };
    cache.pods.set_running(uid, task, is_partly_counted);
    labels::update(cache, core, uid)?;
    protection::set_up(cache, core, uid, task)?;
    if cache.pods[uid].is_evicted() && cache.pods[uid].stays() {
        let by = core.now() + grace;
        core.change().expect_exit(task, by)?;
    }
    Ok(())
}

/// It is entered again when the cache next settles, as it is then.
pub fn take_out(cache: &mut Cache, core: &mut Core, uid: &Key) -> Result {
    let Some(task) = detach(cache, uid) else { return Ok(()) };
    // The job of a task group goes on however many of its members have come and gone.
    match cache.job_of(&cache.pods[uid]).and_then(|job| job.task_groups()) {
        Some(_) => core.change().finish(task),
        None => core.change().withdraw(task),
    }
}

/// For a pod that would now be another task, though its own facts are the same.
pub fn renew(cache: &mut Cache, core: &mut Core, uid: &Key) -> Result {
    match cache.pods[uid].state {
        PodState::Assumed { .. } => cache.pods.set_outdated(uid),
        _ if cache.pods[uid].is_evicted() => {}
        _ => take_out(cache, core, uid)?,
    }
    Ok(())
}

pub fn take_all_out(cache: &mut Cache, core: &mut Core, uids: &[Key]) -> Result {
    uids.iter().try_for_each(|uid| take_out(cache, core, uid))
}

/// The cache's half of [`take_out`], which is all if the core has dropped the task by itself.
pub fn detach(cache: &mut Cache, uid: &Key) -> Option<TaskId> {
    if let Some((entered_as, node)) = cache.pods.take_entered_class(uid) {
        cache.constraints.recount(&cache.pods[uid].class, &entered_as, node);
    }
    let old = cache.pods.take_out(uid)?;
    if let PodState::Foreign(node) = old {
        cache.constraints.count_foreign(&cache.pods[uid].class, node, -1);
    }
    old.task()
}

/// Keeps pending pods out for their gang's sake, but for those that have been placed.
pub fn keep_out(cache: &mut Cache, core: &mut Core, pending: &[Key], blocker: &Blocker) -> Result {
    for uid in pending {
        if matches!(cache.pods[uid].state, PodState::Waiting { .. }) {
            take_out(cache, core, uid)?;
        }
        // A reason of its own says more.
        if cache.pods[uid].is_outside() && spec::admit(cache, uid, core.now()).is_some() {
            cache.pods.set_blocker(uid, Some(blocker.clone()));
        }
    }
    Ok(())
}
