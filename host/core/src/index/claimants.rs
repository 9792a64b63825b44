//! Describes queues, jobs and tasks to policies.

use std::sync::Arc;

use super::{Cluster, Pending};
use crate::laws::Gangs;
use crate::model::{Amount, Amounts, Member, Millis, SECOND, UNIT_WEIGHT, seconds};
use crate::policy::{
    Account, Activity, Claimant, Kind, Needs, Standings, Statement, TaskFacts, View,
};
use crate::state::books::Unsettled;
use crate::state::{Queue, State, Task, shares};

pub fn claimant(state: &State, pending: &Pending, member: Member, needs: Needs) -> Claimant {
    let (id, kind, weight, estimate) = match member {
        Member::Queue(queue) => (state[queue].id.id(), Kind::Queue, state[queue].spec.weight, None),
        Member::Job(job) => {
            let estimate = state[job].asks.first().and_then(|ask| ask.template.estimate);
            (state[job].id.id(), Kind::Job, UNIT_WEIGHT, estimate)
        }
    };
    let presence = pending.entry(member).presence;
    Claimant {
        id,
        parent: state.parent_of(member).map_or(id, |parent| state[parent].id.id()),
        kind,
        weight: f64::from(weight) / f64::from(UNIT_WEIGHT),
        priority: presence.map_or(0, |presence| presence.priority),
        submitted: presence.map_or(0.0, |presence| seconds(presence.arrival.submitted)),
        age: if needs.history { seconds(state.ledger(member).age(state.clock())) } else { 0.0 },
        estimate: estimate.map(seconds),
        blocked: false,
    }
}

pub fn accounts(state: &State, member: Member, needs: Needs) -> impl Iterator<Item = Account> {
    let (queue, is_queue) = match member {
        Member::Queue(queue) => (&state[queue], true),
        Member::Job(job) => (&state[state[job].queue], false),
    };
    let ledger = state.ledger(member);
    let usage = needs.history.then(|| ledger.usage(state.clock()));
    (0..state.resources().len()).map(move |resource| {
        let per_unit = state.resources().per_unit(resource);
        let per_unit_second = per_unit * SECOND as f64;
        let balance = ledger.get(resource);
        let capacity = state.nodes().capacity.get(resource);
        let guaranteed = queue.guaranteed.get(resource).filter(|_| is_queue);
        let limit = queue.limit.get(resource).map_or(capacity, |limit| limit.min(capacity));

        let mut account = Account {
            capacity: capacity as f64 / per_unit,
            allocated: balance.allocated as f64 / per_unit,
            pending: float(balance.pending) / per_unit,
            guaranteed: guaranteed.map_or(0.0, |guaranteed| guaranteed as f64 / per_unit),
            limit: limit as f64 / per_unit,
            ..Account::default()
        };
        if needs.share {
            account.share = shares::of(state, member, resource) as f64 / per_unit;
        }
        if let Some(usage) = &usage {
            let usage = usage(resource);
            account.consumed = usage.consumed / per_unit_second;
            account.recent = usage.recent / per_unit_second;
            account.period = usage.period / per_unit_second;
            if needs.share {
                account.entitled =
                    float(shares::entitled(state, member, resource, state.clock().seen.at))
                        / per_unit_second;
            }
        }
        account
    })
}

/// A claimant as it might be. With nothing set, it is as it waits in line.
pub struct Supposed {
    pub member: Member,
    /// What it holds beyond its prospect, and no longer waits for.
    pub gain: Option<Amounts>,
    /// Of work that would wait beside what does.
    pub priority: Option<i32>,
    pub submitted: Option<Millis>,
}

impl Supposed {
    pub fn of(member: Member) -> Self {
        Self { member, gain: None, priority: None, submitted: None }
    }

    pub fn gaining(member: Member, charge: Amounts) -> Self {
        Self { gain: Some(charge), ..Self::of(member) }
    }

    pub fn claimant(&self, state: &State, pending: &Pending, needs: Needs) -> Claimant {
        let (plain, presence) =
            (claimant(state, pending, self.member, needs), pending.entry(self.member).presence);
        let submitted = presence.map(|it| it.arrival.submitted).into_iter().chain(self.submitted);
        let running = || {
            let Member::Job(job) = self.member else { return None };
            state[job].placed.iter().filter_map(|&task| state[task].template.estimate).max()
        };
        Claimant {
            priority: presence.map(|it| it.priority).max(self.priority).unwrap_or(0),
            submitted: submitted.min().map_or(0.0, seconds),
            estimate: if presence.is_some() { plain.estimate } else { running().map(seconds) },
            ..plain
        }
    }

    pub fn accounts(&self, state: &State, needs: Needs) -> impl Iterator<Item = Account> {
        accounts(state, self.member, needs).enumerate().map(move |(resource, account)| {
            let Some(gain) = &self.gain else { return account };
            let balance = state.ledger(self.member).get(resource);
            let held = balance.prospect().saturating_add(gain.get(resource));
            let per_unit = state.resources().per_unit(resource);
            let pending = (balance.demand() - held).max(0) as f64 / per_unit;
            Account { allocated: held as f64 / per_unit, pending, ..account }
        })
    }
}

/// Reuses the entries that are there.
pub fn write_standings(state: &State, pending: &Pending, needs: Needs, standings: &mut Standings) {
    for member in state.queues().keys().map(Member::Queue) {
        let claimant = claimant(state, pending, member, needs);
        let entry = standings.entry(claimant.id).or_insert_with(|| (claimant, Vec::new()));
        entry.0 = claimant;
        entry.1.clear();
        entry.1.extend(accounts(state, member, needs));
    }
}

/// A view of its own, as of the last refresh, that knows of no job.
pub fn standing_view(cluster: Cluster<'_>, needs: Needs) -> View {
    let state = cluster.state;
    let mut view = View::with_directory(cluster.index.published.get(state).view.directory.clone());
    if needs.clock {
        view.now = seconds(state.clock().seen.at);
        write_standings(state, &cluster.pending(), needs, Arc::make_mut(&mut view.standings));
    }
    view
}

/// A removed queue is in it only if it has something to settle.
pub fn statement(cluster: Cluster<'_>, unsettled: &Unsettled, needs: Needs) -> Statement {
    let (state, pending) = (cluster.state, cluster.pending());
    let mut statement = Statement { elapsed: seconds(unsettled.elapsed), ..Statement::default() };
    for queue in state.queues().iter() {
        let (member, sums) = (Member::Queue(queue.id.key), unsettled.queues.get(&queue.id.id()));
        if !queue.is_visible() && sums.is_none() {
            continue;
        }
        let in_units = |resource| {
            let sum = sums.and_then(|it| it.get(resource)).copied().unwrap_or_default();
            let per_unit_second = state.resources().per_unit(resource) * SECOND as f64;
            (sum.used as f64 / per_unit_second, sum.wanted as f64 / per_unit_second)
        };
        let (used, wanted) = (0..state.resources().len()).map(in_units).unzip();
        statement.activity.push(Activity { used, wanted });
        let claimant = claimant(state, &pending, member, needs);
        statement.queues.push(claimant, accounts(state, member, needs));
    }
    statement
}

/// The wide conversion is a library call, and seldom needed.
fn float(amount: i128) -> f64 {
    #[cold]
    fn wide(amount: i128) -> f64 {
        amount as f64
    }
    i64::try_from(amount).map_or_else(|_| wide(amount), |it| it as f64)
}

/// Lets the policy read the text of the task and of its job.
pub fn introduce_task(view: &mut View, state: &State, task: &Task) {
    let job = &state[task.job];
    view.introduce_task(task.id.id(), job.id.id(), job.subject.clone());
    task.subject.iter().for_each(|own| view.introduce(task.id.id(), own.clone()));
}

pub fn task_facts(state: &State, task: &Task, with_excess: bool, gangs: &mut Gangs) -> TaskFacts {
    let (job, queue, resources) = (&state[task.job], &state[task.queue], state.resources());
    let (since, amounts, gang_size) = match task.placed() {
        Some(it) if job.is_gang() && gangs.of(state, task.job).can_spare(task) => {
            (it.since, &it.assignment.grant.charge, 1)
        }
        Some(it) => (it.since, &it.assignment.grant.charge, job.placed.len() as u32 - job.leaving),
        None => {
            (task.waiting_since, &state[task.template.class].grants.pending, job.next_gang_size())
        }
    };

    TaskFacts {
        id: task.id.id(),
        job: job.id.id(),
        queue: queue.id.id(),
        node: task.placed().map(|allocation| state[allocation.assignment.node].id.id()),
        priority: task.template.priority,
        age: seconds(state.now() - since),
        estimate: task.template.estimate.map(seconds),
        grace: seconds(task.grace),
        evictions: task.evictions,
        gang_size: if job.is_gang() { gang_size } else { 1 },
        queue_excess: if with_excess { excess_fraction(state, queue) } else { 0.0 },
        resources: resources.in_units(amounts),
    }
}

/// In the resources that the queue's guarantee names, or in all if it has none.
fn excess_fraction(state: &State, queue: &Queue) -> f64 {
    let fraction = |(resource, capacity): (usize, Amount)| {
        let unnamed = queue.guaranteed.is_empty().then_some(0);
        let guaranteed = queue.guaranteed.get(resource).or(unnamed)?;
        Some((queue.prospect(resource) - guaranteed) as f64 / capacity as f64)
    };
    state.nodes().capacity.amounts().nonzero().filter_map(fraction).fold(0.0, f64::max)
}
