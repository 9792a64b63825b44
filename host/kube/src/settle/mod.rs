//! Brings the core up to date with all that is dirty in the cache. [`run`] has the order.

mod devices;
mod jobs;
mod narrowing;
mod pod_groups;
mod pods;
mod task_groups;

use crate::actions::{bind, pre_bind, release};
use crate::cache::{Cache, Timer};
use crate::call::{ApiCall, Outbox};
use crate::report::Recording;
use crate::tasks::{self, Core, Result};

/// Unless it `may_decide`, it makes no API call, and leaves for later what would take one.
pub fn run(
    cache: &mut Cache,
    core: &mut Core,
    outbox: &mut Outbox,
    mut recording: Option<&mut Recording>,
    may_decide: bool,
) -> Result {
    while may_decide && let Some(timer) = cache.timers.pop_due(core.now()) {
        answer(cache, core, outbox, timer)?;
    }
    if may_decide {
        cache.related.take_sought().into_iter().for_each(|it| outbox.send(ApiCall::LookUp(it)));
    }
    cache.constraints.sweep();
    jobs::end_runs(cache, core)?;
    pods::review_daemons(cache, core)?;
    if cache.volumes.tidy(core.now(), &mut cache.constraints) {
        pods::review_claimants(cache, core)?;
    }
    devices::review(cache, core)?;
    for uid in cache.pre_binds.waiting().iter().filter(|_| may_decide) {
        pre_bind::prepare(cache, core, outbox, uid)?;
    }
    devices::review(cache, core)?;
    // In the first pass, a gang that is partly bound may yet use the claims that it was given.
    if may_decide && cache.has_passed() {
        release::abandoned_claims(cache, outbox, core.now());
    }
    // A gang's placeholders may bring terms of their own.
    loop {
        tasks::classes::split(cache, core)?;
        jobs::submit(cache, core)?;
        let mut changed = cache.take_changed();
        pods::update_tasks(cache, core, &mut changed.pods)?;
        if let Some(recording) = &mut recording {
            recording.record(cache, changed, core.now());
        }
        pods::enter(cache, core)?;
        pods::sum_foreign_use(cache, core)?;
        jobs::settle(cache, core, outbox, may_decide)?;
        if !cache.constraints.has_new_terms() {
            break;
        }
    }
    tasks::queues::forget_idle(cache, core)?;
    let changes = cache.constraints.take_changes();
    if changes.lasting {
        core.change().constraints_changed();
    }
    changes.nodes.into_iter().for_each(|node| core.change().constraints_changed_on(node));
    if changes.claims {
        core.ask_for_pass();
    }
    if changes.filters {
        core.change_quietly().filters_changed();
    }
    Ok(())
}

fn answer(cache: &mut Cache, core: &mut Core, outbox: &mut Outbox, timer: Timer) -> Result {
    match timer {
        Timer::BackOff(uid) => cache.pods.retry(&uid),
        Timer::Rebind(uid) => bind::send(cache, outbox, &uid),
        Timer::Pardon(uid, failed_binds) => bind::pardon(cache, core, &uid, failed_binds)?,
        Timer::Unban(uid) => bind::unban(cache, core, &uid)?,
        Timer::Choosers => narrowing::review(cache, core),
        Timer::LateBinds(node) => cache.late_binds.expire(node, core.now()),
        Timer::Unprotect(uid) => tasks::protection::update(cache, core, &uid)?,
        Timer::Overdue(uid) => tasks::pods::take_out(cache, core, &uid)?,
        Timer::Gang(job) => cache.jobs.mark(&job),
        Timer::Claim(claim) => cache.claimants.mark(&claim),
        Timer::Volumes => cache.volumes.mark(),
    }
    Ok(())
}
