//! The simulated cluster: it brings a workload's jobs and events, and runs the tasks that a scheduler
//! places.

mod agenda;
mod arrivals;
mod cache;
mod checkpoints;
mod cluster;
mod constraints;
mod evictions;
mod exits;
mod failures;
mod families;
mod images;
mod ledger;
mod link;
mod live;
mod pods;
mod protections;
mod runner;
mod waits;

use std::collections::BTreeSet;
use std::mem::take;
use std::sync::Arc;

use apportion_config::{PolicyChoice, QueueConfig};
use apportion_core::policy::Slot;
use apportion_core::{
    Decision, Error, History, JobId, Millis, NodeId, Outlook, Placement, Scheduler, TaskId,
};

use crate::record::{Attempt, Placed, Record};
use crate::workload::{Change, Workload};
use agenda::Due;
use cluster::Cluster;
use ledger::Ledger;
use live::Live;
pub use live::{Lost, News, Refused};
use runner::Runner;
pub(crate) use runner::busy_cores;
use waits::Waits;

/// A driver sets the scheduler's time, calls [`Self::advance`], runs a pass, and hands the result to
/// [`Self::carry_out`].
///
/// It must be the only source of its scheduler's nodes, jobs and tasks, which it finds by serial.
pub struct World {
    nodes: Vec<NodeId>,
    runner: Runner,
    waits: Waits,
    played_events: usize,
    victims_policy: Arc<str>,
    live: Option<Live>,
    /// In a replay.
    cluster: Option<Cluster>,
    /// The recorded history, until it is restored.
    usage: Option<Arc<History>>,
}

impl World {
    /// Gives the scheduler the workload's queues and nodes.
    pub fn new(workload: Arc<Workload>, scheduler: &mut Scheduler) -> Result<Self, Error> {
        scheduler.set_queues(&workload.queues)?;
        let nodes = workload.nodes.iter().map(|node| scheduler.add_node(node.spec.clone()));
        let nodes: Vec<NodeId> = nodes.collect::<Result<_, _>>()?;
        let (replay, filter) =
            (workload.replay.as_ref(), || constraints::filter_of(&workload, &nodes));
        let cluster = replay.map(|replay| Cluster::new(replay, filter(), scheduler));
        if cluster.is_none() && constraints::has_any(&workload) {
            scheduler.add_constraint(Box::new(filter()));
        }
        let mut world = Self {
            cluster,
            usage: replay.and_then(|replay| replay.usage.clone()),
            nodes,
            victims_policy: workload.policy(Slot::Victims).to_string().into(),
            runner: Runner::new(Ledger::new(workload)),
            waits: Waits::default(),
            played_events: 0,
            live: None,
        };
        world.report_layers(scheduler)?;
        Ok(world)
    }

    /// A job whose queue takes none is rejected, where otherwise that would end the run.
    pub fn live(workload: Arc<Workload>, scheduler: &mut Scheduler) -> Result<Self, Error> {
        let mut world =
            Self { live: Some(Live::new(&workload)), ..Self::new(workload, scheduler)? };
        world.runner.started = Some(Vec::new());
        Ok(world)
    }

    /// Whether every task has finished or was rejected.
    pub fn is_settled(&self) -> bool {
        let ledger = &self.runner.ledger;
        ledger.next_job().is_none() && ledger.settled_tasks == ledger.workload.tasks()
    }

    pub fn take_news(&mut self) -> News {
        News {
            started: self.runner.started.as_mut().map(take).unwrap_or_default(),
            ..self.live.as_mut().map(|live| take(&mut live.news)).unwrap_or_default()
        }
    }

    /// Where its job is, or if that has ended, where it asked to be.
    pub fn queue_of(&self, attempt: &Attempt, scheduler: &Scheduler) -> Arc<str> {
        let (ledger, job) = (&self.runner.ledger, attempt.job as usize);
        let status = ledger.id_of(job).ok().and_then(|id| scheduler.job_status(id));
        status.map_or_else(|| ledger.workload.jobs[job].queue.clone(), |it| it.queue)
    }

    /// Lays a tree over the workload's own, or with `None` goes back to that. Returns the queues
    /// that jobs yet to come will not find.
    pub fn replace_queues(
        &mut self,
        config: Option<&QueueConfig>,
        scheduler: &mut Scheduler,
    ) -> Result<BTreeSet<Arc<str>>, Error> {
        let live = self.live.as_mut().ok_or(Error::Invalid("it is not live"))?;
        live.replace_queues(config, &self.runner.ledger, self.played_events, scheduler)
    }

    /// How many tasks have finished or were rejected.
    pub(crate) fn settled_tasks(&self) -> u64 {
        self.runner.ledger.settled_tasks
    }

    /// When something next happens by itself, counted from the start. That may be the present.
    pub fn next_change(&mut self) -> Option<Millis> {
        let arrival = self.runner.ledger.next_job().map(|job| job.submitted);
        let event =
            self.runner.ledger.workload.events.get(self.played_events).map(|event| event.at);
        let end = self.runner.next_end().map(|(at, _)| at);
        let recorded = self.usage.as_ref().map(|_| 0).or(self.runner.agenda.next());
        [arrival, event, end, self.runner.images.next_loaded(), recorded]
            .into_iter()
            .flatten()
            .min()
    }

    /// Reports all that is due by the scheduler's time. Policies are the driver's, so `swap` is
    /// called for each event that changes one.
    pub fn advance(
        &mut self,
        scheduler: &mut Scheduler,
        swap: impl FnMut(&mut Scheduler, Slot, &PolicyChoice),
    ) -> Result<(), Error> {
        self.runner.finish_loads(self.runner.ledger.now(scheduler));
        self.runner.end_attempts(scheduler)?;
        self.play_events(scheduler, swap)?;
        if let Some(cluster) = &self.cluster {
            pods::play_due(&mut self.runner, &cluster.budgets, scheduler)?;
        }
        arrivals::submit_due(&mut self.runner, self.live.as_mut(), &self.nodes, scheduler)?;
        if let Some(cluster) = &self.cluster {
            // What is due at once to those that have just come.
            pods::play_due(&mut self.runner, &cluster.budgets, scheduler)?;
        }
        if let Some(usage) = self.usage.take() {
            scheduler.restore_history(
                &History::clone(&usage).moved_by(self.runner.ledger.workload.start),
            );
        }
        self.report_layers(scheduler)
    }

    /// Takes all the decisions of one pass, and its outlook.
    pub fn carry_out(
        &mut self,
        decisions: &[Decision],
        outlook: Outlook,
        scheduler: &mut Scheduler,
    ) -> Result<(), Error> {
        self.apply(decisions, scheduler)?;
        let now = self.runner.ledger.now(scheduler);
        let is_last_pass = outlook.wake_at.is_none_or(|at| at > scheduler.now())
            && self.next_change().is_none_or(|at| at > now);
        if is_last_pass {
            self.waits.explain(&mut self.runner.ledger, scheduler)?;
        }
        Ok(())
    }

    /// The same, but it does not record why tasks wait.
    pub fn apply(
        &mut self,
        decisions: &[Decision],
        scheduler: &mut Scheduler,
    ) -> Result<(), Error> {
        let now = self.runner.ledger.now(scheduler);
        let mut evictions = Vec::new();
        // A cluster binds no pod that is a victim of the pass which placed it.
        let plans =
            decisions.iter().filter_map(Decision::preemption).filter(|_| self.cluster.is_some());
        let victims: BTreeSet<TaskId> =
            plans.flat_map(|it| &it.evictions).map(|it| it.task).collect();
        for decision in decisions {
            match decision {
                Decision::Place(placement) if victims.contains(&placement.task) => {
                    scheduler.undo_placement(placement.task)?;
                    self.runner.agenda.add(now, Due::Pass);
                }
                &Decision::Place(Placement { task, node, cores, charge, .. }) => {
                    let (task, node) = (self.runner.ledger.position_of(task), node.serial() as u32);
                    self.waits.close_nomination(&mut self.runner.ledger, task, now);
                    self.runner.place(task, Placed { node, at: now, cores, charge });
                    self.runner.ledger.note_devices(task, scheduler);
                }
                Decision::Preempt(plan) => {
                    let ledger = &self.runner.ledger;
                    evictions.extend(
                        plan.evictions
                            .iter()
                            .filter(|it| !ledger.waits(ledger.position_of(it.task))),
                    );
                    for nomination in &plan.nominations {
                        self.waits.open_nomination(&mut self.runner.ledger, nomination, now);
                    }
                }
                Decision::Reject(rejection) => {
                    arrivals::turn_away(&mut self.runner, rejection, now)
                }
            }
        }
        evictions::evict(&mut self.runner, evictions, &self.victims_policy, now);
        self.report_layers(scheduler)?;
        self.waits.close_broken_nominations(&mut self.runner.ledger, scheduler);
        Ok(())
    }

    /// The task's job, by its place in the workload, and its number in that.
    pub(crate) fn locate(&self, task: TaskId) -> (u32, u32) {
        let attempt = self.runner.ledger.attempt(self.runner.ledger.position_of(task));
        (attempt.job, attempt.task)
    }

    /// The place in the workload of the first job that is this one to the scheduler.
    pub(crate) fn index_of(&self, job: JobId) -> u32 {
        self.runner.ledger.index_of(job) as u32
    }

    /// `None` if the job has not come, or has no queue.
    pub(crate) fn id_of(&self, job: u32) -> Option<JobId> {
        self.runner.ledger.jobs.get(job as usize)?.id
    }

    /// The name that later evictions are recorded under.
    pub(crate) fn name_victims_policy(&mut self, name: &str) {
        self.victims_policy = name.into();
    }

    /// `cut_off` is when the run was stopped, if it did not come to its own end.
    pub(crate) fn into_record(self, scheduler: &Scheduler, cut_off: Option<Millis>) -> Record {
        self.runner.ledger.into_record(scheduler, cut_off)
    }

    fn play_events(
        &mut self,
        scheduler: &mut Scheduler,
        mut swap: impl FnMut(&mut Scheduler, Slot, &PolicyChoice),
    ) -> Result<(), Error> {
        let now = self.runner.ledger.now(scheduler);
        while let Some(event) = self.runner.ledger.workload.events.get(self.played_events)
            && event.at <= now
        {
            self.played_events += 1;
            match &event.change {
                Change::Policy(slot, choice) => {
                    swap(scheduler, *slot, choice);
                    if *slot == Slot::Victims {
                        self.name_victims_policy(&choice.to_string());
                    }
                }
                Change::Queues(root) => {
                    scheduler.set_queues(root)?;
                    self.live.iter_mut().for_each(|live| live.overlay = None);
                }
                &Change::Fail(node) => {
                    scheduler.set_node_online(self.nodes[node], false)?;
                    self.waits.close_nominations_on(&mut self.runner.ledger, self.nodes[node], now);
                    let lost =
                        failures::lose_tasks_on(&mut self.runner, self.nodes[node], scheduler)?;
                    if let Some(live) = &mut self.live {
                        live.note_losses(&self.runner.ledger, node, lost);
                    }
                    self.cluster
                        .iter_mut()
                        .for_each(|it| it.set_present(self.nodes[node], false, scheduler));
                }
                &Change::Recover(node) => {
                    self.cluster
                        .iter_mut()
                        .for_each(|it| it.set_present(self.nodes[node], true, scheduler));
                    scheduler.set_node_online(self.nodes[node], true)?;
                }
                Change::Recorded(it) => {
                    self.cluster
                        .iter_mut()
                        .try_for_each(|cluster| cluster.play(it, &self.nodes, scheduler))?;
                }
            }
        }
        Ok(())
    }

    fn report_layers(&mut self, scheduler: &mut Scheduler) -> Result<(), Error> {
        self.runner.images.take_news().try_for_each(|news| {
            scheduler.set_layer_cached(self.nodes[news.node], &news.layer, news.is_cached)
        })
    }
}

// A server steps it on a thread of its own.
const _: () = {
    const fn can_move_to_a_thread<T: Send + 'static>() {}
    can_move_to_a_thread::<World>();
};
