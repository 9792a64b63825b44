//! Pictures of queues, nodes and jobs.

use std::sync::Arc;

use crate::model::*;
use crate::state::{Job, Node, Queue, Reservation, State, Task, shares};

/// Amounts that are zero are left out, except from `max`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct QueueStatus {
    pub id: QueueId,
    pub path: Arc<str>,
    pub is_draining: bool,
    pub guaranteed: Quantities,
    pub max: Quantities,
    pub allocated: Quantities,
    pub pending: Quantities,
    /// As of the last refresh, if shares are kept.
    pub share: Quantities,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodeStatus {
    pub id: NodeId,
    pub name: String,
    pub online: bool,
    pub capacity: Quantities,
    pub used: Quantities,
    pub tasks: usize,
    pub labels: Arc<Labels>,
    /// Those that fractions lie on. Each is counted in `used` by what is used of it.
    pub shared_devices: Vec<DeviceUse>,
}

/// A part of one device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceUse {
    pub resource: String,
    /// Tells it from the node's other shared devices, for as long as it is shared.
    pub number: u32,
    pub used: Amount,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AssignmentStatus {
    pub task: TaskId,
    pub node: NodeId,
    /// With its flavors.
    pub charge: Quantities,
    /// Where its fractions lie.
    pub shared_devices: Vec<DeviceUse>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JobStatus {
    pub id: JobId,
    pub name: Arc<str>,
    pub queue: Arc<str>,
    pub user: Option<Arc<str>>,
    pub submitted: Millis,
    /// Those that are nominated count as waiting, and those being evicted as placed.
    pub waiting_tasks: usize,
    pub placed_tasks: usize,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ReservationStatus {
    pub job: JobId,
    /// A node comes once for each pod set that it is to take, or each task that has a fraction.
    pub nodes: Vec<(NodeId, Quantities)>,
    /// By queue: under its maximum, or under the limit of a user or a group.
    pub quotas: Vec<(Arc<str>, Option<Holder>, Quantities)>,
}

pub fn of_reservation(state: &State, held: &Reservation) -> ReservationStatus {
    let nodes = held.assignments.iter();
    let quotas = state.caps_of(held.job).map(|quota| &state[quota]).filter_map(|quota| {
        let hold = quota.holds.iter().find(|hold| hold.job == held.job)?;
        let amounts = state.resources().named(hold.amounts.nonzero());
        Some((state[quota.queue].path.clone(), quota.holder.clone(), amounts))
    });
    ReservationStatus {
        job: state[held.job].id,
        nodes: nodes
            .map(|it| (state[it.node()].id, state.resources().named(it.on_node().nonzero())))
            .collect(),
        quotas: quotas.collect(),
    }
}

pub fn of_queue(state: &State, queue: &Queue) -> QueueStatus {
    let column = |read: &dyn Fn(Resource) -> Amount| {
        let amounts = (0..state.resources().len()).map(|it| (it, read(it)));
        state.resources().named(amounts.filter(|&(_, amount)| amount != 0))
    };
    QueueStatus {
        id: queue.id,
        path: queue.path.clone(),
        is_draining: queue.is_draining,
        guaranteed: queue.spec.guaranteed.clone(),
        max: queue.spec.max.clone(),
        allocated: column(&|it| queue.ledger.get(it).allocated),
        pending: column(&|it| queue.ledger.get(it).pending.min(MAX_AMOUNT.into()) as Amount),
        share: column(&|it| shares::of(state, Member::Queue(queue.id.key), it)),
    }
}

pub fn of_node(state: &State, node: &Node) -> NodeStatus {
    NodeStatus {
        id: node.id,
        name: node.spec.name.clone(),
        online: node.online,
        capacity: state.resources().named(node.capacity.nonzero()),
        used: state.resources().named(node.used.nonzero()),
        tasks: node.tasks.len(),
        labels: node.spec.labels.clone(),
        shared_devices: devices_in(state, &node.used),
    }
}

pub fn of_assignment(state: &State, task: &Task) -> Option<AssignmentStatus> {
    let Assignment { node, grant } = &task.placed()?.assignment;
    let (charge, shared_devices) =
        (state.resources().named(grant.charge.nonzero()), devices_in(state, &grant.on_node));
    Some(AssignmentStatus { task: task.id, node: state[*node].id, charge, shared_devices })
}

fn devices_in(state: &State, used: &Space) -> Vec<DeviceUse> {
    let names = state.resources().all();
    let each = used.fractions().iter();
    each.map(|it| DeviceUse {
        resource: names[it.resource].clone(),
        number: it.device,
        used: it.amount,
    })
    .collect()
}

pub fn of_job(state: &State, job: &Job) -> JobStatus {
    JobStatus {
        id: job.id,
        name: job.subject.name.clone(),
        queue: state[job.queue].path.clone(),
        user: job.subject.user.clone(),
        submitted: job.submitted,
        waiting_tasks: job.waiting_tasks() + job.nominated as usize,
        placed_tasks: job.placed.len(),
    }
}
