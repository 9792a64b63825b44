//! Recomputes the sums from the tasks, for tests and fault hunts.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::index::Cluster;
use crate::model::{Amounts, Key, Member, NodeKey, QueueKey, Space, Total};
use crate::state::State;

#[derive(Default)]
struct Totals {
    tasks: u32,
    allocated: Amounts,
    pending: Amounts,
}

fn ensure(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint()) }
}

pub fn check(cluster: Cluster<'_>) -> Result<(), String> {
    check_nodes(cluster.state)?;
    check_ledgers(cluster.state)?;
    check_evictions(cluster.state)?;
    check_maximums(cluster.state)?;
    check_pending(cluster)
}

fn check_nodes(state: &State) -> Result<(), String> {
    let (mut capacity, mut free, mut placed) = (Total::default(), Total::default(), 0);
    for node in state.nodes().iter() {
        let (name, mut used) = (&node.spec.name, Space::from(node.foreign.clone()));
        for (position, &task) in (0..).zip(&node.tasks) {
            let allocation = state[task].allocation();
            ensure(
                (allocation.assignment.node, allocation.on_node) == (node.id.key, position),
                || format!("{name} lists a task that is elsewhere"),
            )?;
            used.add(&allocation.assignment.grant.on_node);
        }
        ensure(used == node.used, || {
            format!("{name} counts {:?} as used, not {used:?}", node.used)
        })?;

        let mut reserved = Space::default();
        let held = state.reservations().iter().flat_map(|reservation| &reservation.assignments);
        held.filter(|it| it.node() == node.id.key).for_each(|it| reserved.add(&it.on_node()));
        ensure(reserved == node.reserved, || format!("{name} holds room for nobody"))?;

        if node.online {
            capacity.add(&state.processors().capacity_of(node), 1);
        }
        free.add(&node.free, 1);
        placed += node.tasks.len();
    }
    let totals = (state.nodes().capacity.amounts(), state.nodes().free.amounts());
    ensure((capacity.amounts(), free.amounts()) == totals, || {
        "the cluster's totals are off".to_owned()
    })?;
    ensure(placed == state.timeline().len(), || "the timeline is not the running tasks".to_owned())
}

fn check_ledgers(state: &State) -> Result<(), String> {
    let mut totals: FxHashMap<Member, Totals> = FxHashMap::default();
    for task in state.tasks().values() {
        let queues = state.queues().path_from(task.queue).map(|queue| Member::Queue(queue.id.key));
        for member in queues.chain([Member::Job(task.job)]) {
            let totals = totals.entry(member).or_default();
            totals.tasks += 1;
            match task.placed() {
                Some(allocation) => totals.allocated.add(&allocation.assignment.grant.charge),
                None => totals.pending.add(&state[task.template.class].grants.pending),
            }
        }
    }
    for member in state.members() {
        let (expected, ledger) = (totals.remove(&member).unwrap_or_default(), state.ledger(member));
        let agrees = (0..state.resources().len()).all(|resource| {
            let balance = ledger.get(resource);
            balance.allocated == expected.allocated.get(resource)
                && balance.pending.min(i64::MAX.into()) == expected.pending.get(resource).into()
        });
        ensure(agrees && ledger.tasks == expected.tasks, || {
            format!("the ledger of {} is off", state.name_of(member))
        })?;
    }
    Ok(())
}

fn check_evictions(state: &State) -> Result<(), String> {
    let leaving = state.leaving().iter().map(|task| &state[task.key]);
    let leaving = leaving.map(|task| (0, task.queue, task.assignment()));
    let nominated = state.nominations().iter().flat_map(|gang| {
        gang.assignments.iter().map(|it| (1, state[gang.job].queue, &it.assignment))
    });
    let mut on_nodes = FxHashMap::<NodeKey, [Space; 2]>::default();
    let mut in_queues = FxHashMap::<QueueKey, [Amounts; 2]>::default();
    for (column, leaf, assignment) in leaving.chain(nominated) {
        on_nodes.entry(assignment.node).or_default()[column].add(&assignment.grant.on_node);
        for queue in state.queues().path_from(leaf) {
            in_queues.entry(queue.id.key).or_default()[column].add(&assignment.grant.charge);
        }
    }
    for node in state.nodes().iter() {
        let [leaving, nominated] = on_nodes.remove(&node.id.key).unwrap_or_default();
        ensure(leaving == node.leaving && nominated == node.nominated, || {
            format!("{} miscounts evictions", node.spec.name)
        })?;
    }
    for queue in state.queues().iter() {
        let [leaving, nominated] = in_queues.remove(&queue.id.key).unwrap_or_default();
        let agrees = (0..state.resources().len()).all(|it| {
            let balance = queue.ledger.get(it);
            (balance.leaving, balance.nominated) == (leaving.get(it), nominated.get(it))
        });
        ensure(agrees && queue.own_tasks as usize == state.tasks_in(queue.id.key).count(), || {
            format!("{} miscounts evictions", queue.path)
        })?;
    }
    for budget in state.budgets().values() {
        let spent = state.leaving().iter().filter(|it| state[it.key].budget == Some(budget.id.key));
        ensure(spent.count() == budget.leaving as usize, || "a budget miscounts".to_owned())?;
    }
    Ok(())
}

fn check_maximums(state: &State) -> Result<(), String> {
    for quota in state.queues().iter().flat_map(|queue| queue.quotas.first()).map(|&it| &state[it])
    {
        let queue = &state[quota.queue];
        let agrees = (0..state.resources().len()).all(|it| {
            (quota.allocated.get(it), quota.prospect(it))
                == (queue.ledger.get(it).allocated, queue.prospect(it))
        });
        ensure(agrees, || format!("the quota of {} is off", queue.path))?;
    }
    Ok(())
}

fn check_pending(cluster: Cluster<'_>) -> Result<(), String> {
    let (state, pending, mut queued) = (cluster.state, cluster.pending(), FxHashSet::default());
    for owner in state.queues().keys() {
        pending.inside(owner).for_each(|member| _ = queued.insert((Member::at(member), owner)));
    }
    for job in state.jobs().values() {
        let name = &job.subject.name;
        let listed = job.waiting_tasks() + job.placed.len() + job.nominated as usize;
        ensure(listed as u32 == job.ledger.tasks, || format!("{name} has lost track of a task"))?;
        let first = pending.first_alike(job.id.key);
        let is_queued = pending.ranked_path(state, first).all(|it| queued.contains(&it));
        ensure(is_queued == job.waits(), || {
            format!("{name} waits but is not queued, or the reverse")
        })?;
    }
    Ok(())
}
