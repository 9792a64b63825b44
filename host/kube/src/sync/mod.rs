//! Applies events to the cache.
//!
//! An event only changes facts, and takes out of the core what no longer agrees with them.
//! [`settle`](crate::settle) enters that again. So order of arrival does not matter, and a restart
//! is no special case.

mod budgets;
mod devices;
mod losses;
mod pods;
mod related;

use apportion_config::QueueConfig;

use crate::actions::{bind, evict, pre_bind};
use crate::cache::{Cache, Kind, Pod};
use crate::event::{Change, Event};
use crate::facts::JobKey;
use crate::tasks::{self, Core, Result};
pub use related::catch_up;

pub fn apply(cache: &mut Cache, core: &mut Core, event: Event) -> Result {
    match event {
        Event::Pods(term, change) => {
            let is_listed = matches!(change, Change::Listed(_));
            cache.listings.set_term(Kind::Pods, term);
            for (uid, pod) in cache.listings.unfold(Kind::Pods, change, cache.pods.uids()) {
                losses::note_pod(cache, &uid, pod.as_ref().map(|it| &it.0));
                pods::set(cache, core, &uid, pod.map(|it| *it), is_listed)?;
            }
        }
        Event::Nodes(change) => {
            for (name, node) in cache.listings.unfold(Kind::Nodes, change, cache.nodes.names()) {
                if node.is_none() {
                    losses::note_deleted_node(cache, &name);
                }
                let node = node.map(|node| related::label(cache, node));
                tasks::nodes::set(cache, core, &name, node)?;
            }
        }
        Event::Namespaces(change) => {
            let known = cache.namespaces.keys();
            for (name, namespace) in cache.listings.unfold(Kind::Namespaces, change, known) {
                if cache.set_namespace(&name, namespace) && cache.listings.have_synced() {
                    tasks::queues::remake(cache, core, Some(&name));
                }
            }
        }
        Event::PriorityClasses(change) => {
            let known = cache.priority_classes.keys();
            for (name, allows) in cache.listings.unfold(Kind::PriorityClasses, change, known) {
                if cache.set_priority_class(&name, allows) {
                    pods::reenter_priority_class(cache, core, &name)?;
                }
            }
        }
        Event::Budgets(change) => {
            let known = cache.budgets.keys();
            for (name, budget) in cache.listings.unfold(Kind::Budgets, change, known) {
                budgets::set(cache, core, name, budget)?;
            }
        }
        Event::Related(kind, change) => related::apply(cache, kind, change),
        Event::Forbidden(kind) => related::forbid(cache, kind),
        Event::LookedUp(key, answer) => cache.related.answer(key, answer),
        Event::DaemonSets(change) => {
            let known = cache.daemons.uids();
            for (uid, set) in cache.listings.unfold(Kind::DaemonSets, change, known) {
                cache.daemons.set(uid, set);
            }
        }
        Event::Storage(kind, change) => {
            let known = cache.volumes.keys(kind);
            for (key, facts) in cache.listings.unfold(Kind::Storage(kind), change, known) {
                cache.set_storage(kind, key, facts, core.now());
            }
        }
        Event::Devices { kind, term, change } => {
            cache.listings.set_term(Kind::Devices(kind), term);
            devices::apply(cache, kind, change);
        }
        Event::DevicesUnserved(kind, why) => devices::set_unserved(cache, kind, why),
        Event::ClaimNameDropped(uid) => pre_bind::name_dropped(cache, core, &uid)?,
        Event::Bound { ticket, .. } if ticket.is_void() => {}
        Event::Bound { uid, outcome, .. } => bind::answered(cache, core, &uid, outcome)?,
        Event::EvictionRefused { uid, cause } => evict::refused(cache, core, &uid, &cause)?,
        Event::Elected { .. } | Event::Deposed => {}
    }
    Ok(())
}

pub fn configure(cache: &mut Cache, core: &mut Core, queues: Option<&QueueConfig>) -> Result {
    if !cache.queues.is_configured() {
        core.change().add_constraint(cache.constraints.for_core());
        core.change().keep_requested_cores();
    }
    cache.queues.configure(queues);
    tasks::queues::remake(cache, core, None);
    tasks::queues::install(cache, core)
}

/// For a change of leader: what this replica decided and the cluster has not confirmed is void.
pub fn forget_decisions(cache: &mut Cache, core: &mut Core) -> Result {
    cache.begin_term();
    let unconfirmed = cache.pods.select(Pod::is_unconfirmed);
    tasks::pods::take_all_out(cache, core, &unconfirmed)?;
    for uid in cache.pods.select(|pod| pod.eviction_stands) {
        cache.pods.set_evicted(&uid, false);
    }
    let jobs: Vec<JobKey> = cache.jobs.iter().map(|(key, _)| key.clone()).collect();
    jobs.iter().try_for_each(|key| tasks::placeholders::start_over(cache, core, key))
}
