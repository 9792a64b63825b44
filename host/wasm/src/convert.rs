//! Between the core's records and those of the interface.

use apportion_core::policy::{
    Account, Claimant, CoreGrant, CoreRequest, DeviceFacts, Harm, Kind, Manifest, Needs, NodeFacts,
    Place, Processor, Scope, Statement, TaskFacts, TypicalRequest, VictimInputs, View,
};

use crate::text::printable;
use crate::wit;

const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 512;

/// The text ends up in logs, tables and metrics, so it is cleaned. `label` stands in for no name.
pub fn manifest(manifest: &wit::Manifest, label: &str) -> Manifest {
    let needs = |need| manifest.needs.contains(need);
    Manifest {
        name: match manifest.name.trim() {
            "" => label.to_owned(),
            name => printable(name, MAX_NAME_BYTES),
        },
        version: printable(&manifest.version, MAX_NAME_BYTES),
        description: printable(&manifest.description, MAX_DESCRIPTION_BYTES),
        needs: Needs {
            share: needs(wit::Needs::SHARE),
            history: needs(wit::Needs::HISTORY),
            clock: needs(wit::Needs::CLOCK),
            hold: needs(wit::Needs::HOLD),
        },
        scope: match manifest.scope {
            wit::Scope::Tree => Scope::Tree,
            wit::Scope::Flat => Scope::Flat,
        },
        arrival_order: None,
    }
}

pub fn claimant(claimant: &Claimant, accounts: &[Account]) -> wit::Claimant {
    claimant_in(Vec::new(), claimant, accounts)
}

/// The accounts replace what `room` holds.
pub fn claimant_in(
    mut room: Vec<wit::Account>,
    claimant: &Claimant,
    accounts: &[Account],
) -> wit::Claimant {
    let Claimant { id, parent, kind, weight, priority, submitted, age, estimate, blocked } =
        *claimant;
    let kind = match kind {
        Kind::Queue => wit::Kind::Queue,
        Kind::Job => wit::Kind::Job,
    };
    room.clear();
    room.extend(accounts.iter().map(account));
    wit::Claimant {
        id,
        parent,
        kind,
        weight,
        priority,
        submitted,
        age,
        estimate,
        blocked,
        accounts: room,
    }
}

fn account(account: &Account) -> wit::Account {
    wit::Account {
        capacity: account.capacity,
        allocated: account.allocated,
        pending: account.pending,
        guaranteed: account.guaranteed,
        limit: account.limit,
        share: account.share,
        consumed: account.consumed,
        entitled: account.entitled,
        recent: account.recent,
        period: account.period,
    }
}

pub fn entries(statement: &Statement, view: &View) -> Vec<wit::Entry> {
    let each = statement.queues.iter().zip(&statement.activity);
    each.map(|((queue, accounts), activity)| wit::Entry {
        queue: claimant(queue, accounts),
        balance: view.balance(queue.id).to_vec(),
        used: activity.used.clone(),
        wanted: activity.wanted.clone(),
    })
    .collect()
}

pub fn place(&wit::Place { tier, key, tie, hold }: &wit::Place) -> Place {
    Place { tier, key, tie, hold }
}

pub fn processor(processor: &Processor) -> wit::Processor {
    let Processor { node, cores, threads_per_core, speed } = *processor;
    wit::Processor { node, cores, threads_per_core, speed }
}

pub fn request(&CoreRequest { vcores, threads }: &CoreRequest) -> wit::Request {
    wit::Request { vcores, threads }
}

pub fn grant(wit::Grant { cores, charge }: wit::Grant) -> CoreGrant {
    CoreGrant { cores, charge }
}

pub fn task(task: &TaskFacts) -> wit::Task {
    task_in(Vec::new(), task)
}

/// The resources replace what `room` holds.
pub fn task_in(mut room: Vec<f64>, task: &TaskFacts) -> wit::Task {
    room.clear();
    room.extend_from_slice(&task.resources);
    wit::Task {
        id: task.id,
        job: task.job,
        queue: task.queue,
        node: task.node,
        priority: task.priority,
        age: task.age,
        estimate: task.estimate,
        grace: task.grace,
        evictions: task.evictions,
        gang_size: task.gang_size,
        queue_excess: task.queue_excess,
        resources: room,
    }
}

pub fn harm(wit::Harm { tier, cost }: wit::Harm) -> Harm {
    Harm { tier, cost }
}

pub fn victim_inputs(inputs: wit::Inputs) -> VictimInputs {
    VictimInputs {
        asking: inputs.contains(wit::Inputs::ASKING),
        queue_excess: inputs.contains(wit::Inputs::QUEUE_EXCESS),
    }
}

/// It replaces what `node` holds, and keeps the room of its lists.
pub fn node_in(node: &mut wit::Node, facts: &NodeFacts) {
    let device = |&DeviceFacts { resource, free, taken }| wit::Device { resource, free, taken };
    (node.id, node.preference) = (facts.id, facts.preference);
    facts.capacity[..].clone_into(&mut node.capacity);
    facts.free[..].clone_into(&mut node.free);
    node.devices.clear();
    node.devices.extend(facts.devices.iter().map(device));
}

pub fn typical_request(request: &TypicalRequest) -> wit::TypicalRequest {
    let terms = request.selector.iter();
    wit::TypicalRequest {
        share: request.share,
        resources: request.resources.to_vec(),
        selector: terms
            .map(|(key, values)| (key.clone(), values.iter().cloned().collect()))
            .collect(),
    }
}
