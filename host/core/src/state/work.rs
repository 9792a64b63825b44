//! Brings, starts and ends jobs and tasks.

use std::sync::Arc;

use smallvec::SmallVec;

use super::asks::{self, End};
use super::{
    Job, Ledger, Phase, Stamp, State, Task, Transaction, accounts, allocations, estimates, marks,
    nominations, quotas, reservations, tenure, typical,
};
use crate::model::*;
use crate::policy::Subject;

pub fn submit(tx: &mut Transaction<'_>, spec: JobSpec) -> Result<JobId, Error> {
    let (state, path) = (tx.lasting(), || spec.queue.to_string());
    let queue = state.queues.find(&spec.queue).ok_or_else(|| Error::NoSuchQueue(path()))?;
    if state[queue].is_draining {
        return Err(Error::QueueDraining(path()));
    }
    if state[queue].spec.is_parent {
        return Err(Error::NotALeaf(path()));
    }
    let key = state.jobs.insert(|serial, key| Job {
        id: JobId { serial, key },
        subject: Arc::new(Subject { name: spec.name, user: spec.user, labels: spec.labels }),
        queue,
        submitted: spec.submitted,
        minimum: spec.gang,
        asks: SmallVec::new(),
        placed: SmallVec::new(),
        started: 0,
        leaving: 0,
        nominated: 0,
        is_admitted: false,
        is_as_it_came: true,
        has_reservation: false,
        stake: None,
        is_running: false,
        ledger: Ledger::new(state.clock.now.at),
        account_changed: Stamp::default(),
        limits: SmallVec::new(),
        details: None,
    });
    if !spec.groups.is_empty() || spec.application.is_some() || spec.lineage.is_some() {
        let details = state.jobs[key].details_mut();
        (details.groups, details.application, details.lineage) =
            (spec.groups, spec.application, spec.lineage);
    }
    tenure::inherit(state, key);
    quotas::join_limits(state, key);
    Ok(state.job_mut(key).id)
}

pub fn set_minimum(tx: &mut Transaction<'_>, job: JobKey, minimum: u32) {
    let state = tx.lasting();
    if state[job].minimum != minimum {
        accounts::note_gang_change(state, job);
        let was_gang = state[job].is_gang();
        state.job_mut(job).minimum = minimum;
        if was_gang != state[job].is_gang() {
            // Each of its tasks makes another victim than before.
            for task in state[job].placed.clone() {
                state.touch_node(state[task].assignment().node);
            }
        }
        accounts::note_gang_change(state, job);
        reservations::review(state, job);
    }
}

pub fn label_job(tx: &mut Transaction<'_>, key: JobKey, labels: &Arc<Labels>) {
    if tx[key].subject.labels != *labels {
        let state = tx.lasting();
        Arc::make_mut(&mut state.job_mut(key).subject).labels = labels.clone();
        // So that it is ranked again.
        state.jobs[key].account_changed = state.changes.now;
    }
}

/// The victims policy is asked anew in each pass, so no index need hear of this.
pub fn label_task(tx: &mut Transaction<'_>, key: TaskKey, labels: &Arc<Labels>) {
    if tx[key].subject.as_ref().is_none_or(|own| own.labels != *labels) {
        let own = Subject { labels: labels.clone(), ..Subject::clone(&tx[tx[key].job].subject) };
        tx.lasting().tasks[key].subject = Some(Arc::new(own));
    }
}

/// A task that is to be made.
#[derive(Clone, Copy)]
pub struct NewTask<'a> {
    pub job: JobKey,
    pub spec: &'a TaskSpec,
    pub class: ClassKey,
}

impl NewTask<'_> {
    fn template(self, state: &mut State) -> Template {
        let TaskSpec { priority, may_evict, critical: is_critical, pod_set, .. } = *self.spec;
        let estimate = estimates::of_new(state, self.job, self.spec.estimate);
        Template { class: self.class, priority, estimate, may_evict, is_critical, pod_set }
    }

    fn create(self, state: &mut State, template: Template) -> TaskId {
        let key = state.tasks.insert(|serial, key| Task {
            id: TaskId { serial, key },
            job: self.job,
            queue: state.jobs[self.job].queue,
            template,
            subject: None,
            preemptible: self.spec.preemptible,
            is_resident: self.spec.resident,
            is_protected: false,
            budget: None,
            grace: self.spec.grace,
            given_estimate: self.spec.estimate,
            evictions: 0,
            waiting_since: state.clock.now.at,
            phase: Phase::Waiting,
        });
        state.critical_tasks += u32::from(self.spec.critical);
        typical::count(state, self.class, (!self.spec.resident).into());
        state[key].id
    }
}

pub fn add_tasks(tx: &mut Transaction<'_>, new: NewTask<'_>, count: u32) -> Vec<TaskId> {
    let state = tx.lasting();
    let template = new.template(state);
    let tasks: Vec<TaskId> = (0..count).map(|_| new.create(state, template)).collect();
    accounts::count_tasks(state, new.job, new.class, count.into());
    asks::join(state, new.job, template, tasks.iter().map(|task| task.key), End::Back);
    reservations::review(state, new.job);
    tasks
}

/// Makes a task that has run `since` then. One that it `replaces` ends, and leaves it its place in
/// the job's minimum.
pub fn add_running(
    tx: &mut Transaction<'_>,
    new: NewTask<'_>,
    assignment: Assignment,
    since: Millis,
    replaces: Option<TaskKey>,
) -> TaskId {
    let state = tx.lasting();
    let template = new.template(state);
    let task = new.create(state, template);
    accounts::count_tasks(state, new.job, new.class, 1);
    state.job_mut(new.job).count_started(&template, 1);
    if let Some(old) = replaces {
        let template = state[old].template;
        state.job_mut(new.job).count_started(&template, -1);
        end_task(state, old);
    }
    allocations::occupy(state, new.class, &assignment, 1);
    allocations::allocate(state, task.key, assignment, since);
    reservations::review(state, new.job);
    task
}

/// Gives room that is already occupied, a task at a time, to the job's longest-waiting tasks.
pub fn start(
    tx: &mut Transaction<'_>,
    job: JobKey,
    assignments: Assignments,
) -> SmallVec<[TaskKey; 2]> {
    let state = tx.lasting();
    let tasks = assignments.into_iter().map(|PodSetAssignment { set, assignment }| {
        let task = asks::serve(state, job, &set.template);
        allocations::allocate(state, task, assignment, state.now());
        task
    });
    let tasks = tasks.collect();
    reservations::review(state, job);
    tasks
}

pub fn finish(tx: &mut Transaction<'_>, task: TaskKey) {
    if let Task { job, phase: Phase::Running(_), .. } = tx[task] {
        marks::lift(tx, job);
        tenure::note_progress(tx.lasting(), job);
        estimates::learn(tx.lasting(), task);
    }
    end_task(tx.lasting(), task);
}

/// It waits again, behind its job's other tasks.
pub fn requeue(tx: &mut Transaction<'_>, task: TaskKey) {
    let state = tx.lasting();
    state.tasks[task].waiting_since = state.now();
    return_to_ask(state, task, End::Back);
}

/// It waits as if it had never been placed.
pub fn undo_placement(tx: &mut Transaction<'_>, task: TaskKey) {
    return_to_ask(tx.lasting(), task, End::Front);
}

pub fn remove_job(tx: &mut Transaction<'_>, key: JobKey) {
    if tx[key].nominated > 0 {
        nominations::withdraw(tx, |_, nominated| nominated.job == key);
    }
    if tx[key].placed.len() > tx[key].leaving as usize {
        marks::lift(tx, key);
    }
    let state = tx.lasting();
    let waiting = state[key].asks.iter().flat_map(|ask| &ask.tasks);
    for task in waiting.chain(&state[key].placed).copied().collect::<Vec<TaskKey>>() {
        end_task(state, task);
    }
    reservations::cancel(tx, key);
    let state = tx.lasting();
    marks::forget_job(state, key);
    tenure::bequeath(state, key);
    quotas::leave_limits(state, key);
    state.job_mut(key);
    state.jobs.remove(key);
}

fn end_task(state: &mut State, key: TaskKey) {
    let Task { job, template, .. } = state[key];
    if matches!(state[key].phase, Phase::Nominated) {
        nominations::withdraw_where(state, |_, nominated| nominated.tasks.contains(&key));
    }
    match state[key].placed() {
        Some(_) => allocations::release(state, key),
        None => asks::withdraw(state, key),
    }
    state.tasks.remove(key);
    state.critical_tasks -= u32::from(template.is_critical);
    accounts::count_tasks(state, job, template.class, -1);
    if state[job].ledger.tasks == 0 {
        quotas::set_running(state, job, false);
    }
    reservations::review(state, job);
}

fn return_to_ask(state: &mut State, task: TaskKey, end: End) {
    allocations::release(state, task);
    asks::rejoin(state, task, end);
    reservations::review(state, state[task].job);
}
