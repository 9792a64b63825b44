//! Keeps each pod in the class that its labels and everyone's terms call for.

use super::{Core, Result, pods};
use crate::cache::{Cache, Pod, PodState};
use crate::event::Key;
use crate::rules::{Class, PodRules};

/// A new term may tell apart pods that have shared a class so far.
pub fn split(cache: &mut Cache, core: &mut Core) -> Result {
    let Some(terms) = cache.constraints.take_new_terms() else { return Ok(()) };
    let is_named = |pod: &Pod| terms.sees_any(&pod.class.rules.namespace, &pod.class.rules.labels);
    for uid in cache.pods.oldest_first(cache.pods.select(is_named).iter()) {
        let class = cache.constraints.classify(PodRules::clone(&cache.pods[&uid].class.rules));
        set(cache, core, &uid, class)?;
    }
    Ok(())
}

/// A task's class is fixed, so the pod is entered again. One whose bind or eviction is under way
/// must keep its task, and is only counted as the new class meanwhile.
pub fn set(cache: &mut Cache, core: &mut Core, uid: &Key, class: Class) -> Result {
    let pod = &cache.pods[uid];
    if pod.class.number != class.number {
        let busy_on = match &pod.state {
            PodState::Assumed { node, .. } => Some(node),
            PodState::Running { .. } if pod.is_evicted() => pod.facts.node.as_ref(),
            _ => None,
        };
        match busy_on.and_then(|name| cache.nodes.id_of(name)) {
            Some(node) => {
                cache.constraints.recount(&pod.class, &class, node);
                cache.pods.note_entered_class(uid, node);
                cache.pods.set_outdated(uid);
                core.ask_for_pass();
            }
            None => pods::take_out(cache, core, uid)?,
        }
    }
    cache.pods.reclassify(uid, class);
    Ok(())
}
