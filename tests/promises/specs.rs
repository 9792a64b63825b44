//! The books' entries as the core takes them.

use std::sync::Arc;

use apportion_core::*;

use crate::amounts::{UNBOUNDED, model, named, quantities, vector};
use crate::books::{Books, Node, Owner, Pod, Queue, Quota, Reservation, Selector};
use crate::placer::SPOT;
use crate::rules::ZONE;
use crate::topology::Level;

const HOST: &str = "host";
const RACK: &str = "rack";
const MODEL: &str = "model";

pub fn settings(books: &Books, mut settings: Settings) -> Settings {
    if books.has_flavors() {
        settings.flavors.insert("gpu".into(), MODEL.into());
    }
    Settings { backfill: books.backfill, reserve_after: books.reserve_after, ..settings }
}

fn label(level: Level) -> String {
    if level == Level::Zone { ZONE } else { RACK }.into()
}

fn user(number: usize) -> Arc<str> {
    format!("u{number}").into()
}

pub fn tree(queues: &[Queue], top: usize) -> QueueSpec {
    let queue = &queues[top];
    let children = (0..queues.len()).filter(|&it| queues[it].parent == Some(top));
    let limit = (queue.limit != UNBOUNDED).then(|| LimitSpec {
        holder: Holder::User(queue.limited.map_or(WILDCARD.into(), user)),
        max: named(queue.limit),
        max_applications: None,
    });
    QueueSpec {
        guaranteed: named(queue.guaranteed),
        max: named(queue.max),
        limits: limit.into_iter().collect(),
        priority_offset: queue.offset,
        priority_fence: queue.priority_fence,
        preemption: queue.rules,
        children: children.map(|child| tree(queues, child)).collect(),
        ..QueueSpec::named(queue.path.rsplit('.').next().unwrap())
    }
}

pub fn node(number: usize, node: &Node) -> NodeSpec {
    let labels = [
        (HOST, Some(number.to_string())),
        (ZONE, Some(node.zone.to_string())),
        (RACK, node.rack.map(|it| it.to_string())),
        (MODEL, node.flavor.map(|it| model(it).into())),
        (SPOT, node.is_spot.then(|| "yes".into())),
    ];
    NodeSpec {
        labels: Arc::new(labels.into_iter().filter_map(|it| Some((it.0.into(), it.1?))).collect()),
        ..NodeSpec::new(format!("n{number}"), quantities(node.size))
    }
}

pub fn job(books: &Books, owner: Owner) -> JobSpec {
    JobSpec {
        name: format!("j{}", books.jobs.len()).into(),
        queue: books.queues[owner.leaf].path.as_str().into(),
        user: Some(user(owner.user)),
        gang: owner.gang as u32,
        lineage: owner.lineage.map(|it| it.to_string().into()),
        submitted: books.now,
        ..JobSpec::default()
    }
}

pub fn task(pod: &Pod) -> TaskSpec {
    let term = match pod.shape.selector {
        Selector::Any => None,
        Selector::Zone(zone) => Some((ZONE, zone.to_string())),
        Selector::Node(node) => Some((HOST, node.to_string())),
        Selector::Flavor(flavor) => Some((MODEL, model(flavor).into())),
    };
    let wish = pod.shape.topology;
    let topology =
        Topology { required: wish.required.map(label), preferred: wish.preferred.map(label) };
    let request = Request {
        resources: quantities(pod.shape.need),
        selector: term.into_iter().map(|it| (it.0.into(), [it.1].into())).collect(),
        topology: (topology != Topology::default()).then(|| topology.into()),
        class: pod.shape.rule.class(),
        ..Request::default()
    };
    TaskSpec {
        priority: pod.priority,
        estimate: pod.estimate,
        preemptible: !pod.opts_out,
        may_evict: !pod.declines,
        grace: pod.grace,
        pod_set: PodSetSpec { number: pod.set, minimum: pod.set_minimum },
        critical: pod.critical,
        resident: pod.resident,
        ..TaskSpec::new(request.into())
    }
}

pub fn queue_at(books: &Books, path: &str) -> usize {
    books.queues.iter().position(|it| it.path == path).expect("the queue exists")
}

pub fn reservation(books: &Books, status: ReservationStatus) -> Reservation {
    let job = status.job.serial() as usize;
    let quotas = status.quotas.iter().map(|(path, holder, amounts)| {
        let user = holder.as_ref().map(|_| books.jobs[job].owner.user);
        (Quota { queue: queue_at(books, path), user }, vector(amounts))
    });
    let nodes =
        status.nodes.iter().map(|(node, amounts)| (node.serial() as usize, vector(amounts)));
    Reservation { job, nodes: nodes.collect(), quotas: quotas.collect() }
}
