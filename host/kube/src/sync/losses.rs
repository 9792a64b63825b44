//! Notes the pods that go with their nodes, before the cache forgets them.

use apportion_live::Loss;

use crate::cache::{Cache, Pod, PodState};
use crate::event::Key;
use crate::facts::{Phase, PodFacts};

pub(super) fn note_deleted_node(cache: &mut Cache, node: &Key) {
    let pods = cache.pods.on_node(node).map(|uid| &cache.pods[uid]);
    let losses: Vec<Loss> = pods.filter_map(|pod| loss(cache, pod, "was deleted")).collect();
    cache.news.losses.extend(losses);
}

/// A node that is down may come back, so its pod is lost only once that fails or is deleted.
pub(super) fn note_pod(cache: &mut Cache, uid: &Key, new: Option<&PodFacts>) {
    let is_cut_short = new.is_none_or(|facts| match facts.phase {
        Phase::Live => facts.deleted_by.is_some(),
        phase => phase == Phase::Failed,
    });
    let is_on_a_down_node = |pod: &&Pod| pod.node().is_some_and(|it| cache.nodes.is_down(it));
    let pod = cache.pods.get(uid).filter(|pod| is_cut_short && is_on_a_down_node(pod));
    let lost = pod.and_then(|pod| loss(cache, pod, "is offline"));
    cache.news.losses.extend(lost);
}

/// A DaemonSet's pod is meant to go with its node.
fn loss(cache: &Cache, pod: &Pod, fate: &str) -> Option<Loss> {
    let runs = matches!(pod.state, PodState::Running { .. }) && !pod.is_evicted() && pod.stays();
    (runs && !pod.is_daemon).then_some(())?;
    Some(Loss {
        job: pod.job()?.name.clone(),
        queue: cache.job_of(pod)?.queue()?.clone(),
        node: pod.node()?.to_string(),
        reason: format!("the node of its pod {} {fate}", pod.facts.id.name),
    })
}
