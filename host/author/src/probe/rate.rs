//! Times the real scheduler under a policy, on a busy made-up cluster.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use apportion_core::policy::{ArrivalOrder, Fault, Policy, Slot};
use apportion_core::*;
use apportion_wasm::{Compiled, Limits};

use super::scenes::USUAL_START;
use super::slot::Load;
use crate::slots::tools;

const NODES: usize = 100;
const CORES_PER_NODE: usize = 10;
const GPU: &str = "gpu";
const GPUS_PER_NODE: Amount = 8;
const QUEUES: usize = 20;
const WAITING_JOBS: usize = 1000;
const JOBS_PER_ROUND: usize = 100;
const DURATION: Duration = Duration::from_millis(300);

/// Allocations a second of processor time, or the fault that stopped the run. With no policy and
/// its settings, the slot stays empty.
pub fn measure(
    slot: Slot,
    policy: Option<(&Compiled, &[(String, String)])>,
) -> Result<Result<f64, Fault>> {
    let started = policy.map(|(it, settings)| it.start(slot, settings, Limits::default()));
    let cluster = Cluster::new(started.transpose()?.map(|it| it.policy), tools(slot).probe.load);
    match cluster.and_then(Cluster::run) {
        Ok(rate) => Ok(Ok(rate)),
        Err(error) => error.downcast().map(Err),
    }
}

struct Cluster {
    scheduler: Scheduler,
    /// Whether new jobs get their room by eviction, rather than from jobs that end.
    evicts: bool,
    /// Each job has one, in turn.
    tasks: Vec<TaskSpec>,
    /// The jobs that end next come first.
    running: VecDeque<JobId>,
    urgent: Vec<JobId>,
    submitted: usize,
}

impl Cluster {
    /// Full, with jobs waiting.
    fn new(policy: Option<Policy>, load: Load) -> Result<Self> {
        let amounts = |cores: usize| -> Quantities {
            let cores = cores as Amount;
            [(VCORE.to_owned(), cores * 1000), (MEMORY.to_owned(), cores << 32)].into()
        };
        let settings = Settings { refresh: SECOND, ..Settings::default() };
        let mut scheduler = Scheduler::new(settings, Box::<ArrivalOrder>::default(), USUAL_START)?;
        let urgent = QueueSpec {
            guaranteed: amounts(JOBS_PER_ROUND),
            preemption: PreemptionRules { delay: 0, ..PreemptionRules::default() },
            ..QueueSpec::named("urgent")
        };
        let teams = (0..QUEUES).map(|number| QueueSpec::named(format!("team-{number}")));
        scheduler.set_queues(&QueueSpec::root(teams.chain([urgent]).collect()))?;
        let (mut capacity, mut shapes) = (amounts(CORES_PER_NODE), vec![amounts(1)]);
        if load == Load::Devices {
            capacity.insert(GPU.to_owned(), GPUS_PER_NODE * DEVICE);
            let shape = |number: Amount| {
                let (memory, gpu) = ((1 + number % 4) << 30, number % 5 * DEVICE / 4);
                let own = [(MEMORY.to_owned(), memory), (GPU.to_owned(), gpu)];
                amounts(1).into_iter().chain(own).collect()
            };
            shapes = (0..4 * 5).map(shape).collect();
        }
        for number in 0..NODES {
            scheduler.add_node(NodeSpec::new(format!("node-{number}"), capacity.clone()))?;
        }
        let task = |resources| {
            let request = Request { resources, threads: Some(1), ..Request::default() };
            TaskSpec { estimate: Some(HOUR), ..TaskSpec::new(Arc::new(request)) }
        };
        let (evicts, tasks) = (load == Load::Evictions, shapes.into_iter().map(task).collect());
        let (running, urgent) = Default::default();
        let mut cluster = Self { scheduler, evicts, tasks, running, urgent, submitted: 0 };
        for _ in 0..NODES * CORES_PER_NODE + WAITING_JOBS {
            cluster.submit(None)?;
        }
        cluster.pass()?;
        if let Some(policy) = policy {
            cluster.scheduler.set_policy(policy);
        }
        // The first ranking of all that waits is no part of the steady state.
        cluster.round()?;
        Ok(cluster)
    }

    fn run(mut self) -> Result<f64> {
        let (began, mut allocations) = (thread_clock(), 0);
        while thread_clock() - began < DURATION {
            allocations += self.round()?;
        }
        Ok(allocations as f64 / (thread_clock() - began).as_secs_f64())
    }

    /// One second of the cluster's time. Returns how many tasks were placed.
    fn round(&mut self) -> Result<usize> {
        self.scheduler.advance_to(self.scheduler.now() + SECOND);
        if !self.evicts {
            for _ in 0..JOBS_PER_ROUND {
                let Some(job) = self.running.pop_front() else { break };
                self.scheduler.remove_job(job)?;
                self.submit(None)?;
            }
            return self.pass();
        }
        for _ in 0..JOBS_PER_ROUND {
            let job = self.submit(Some("root.urgent"))?;
            self.urgent.push(job);
        }
        // One pass evicts, and the next places. Once those jobs end, a third fills the room again.
        let placed = self.pass()? + self.pass()?;
        self.urgent.drain(..).try_for_each(|job| self.scheduler.remove_job(job))?;
        self.pass()?;
        Ok(placed)
    }

    fn submit(&mut self, queue: Option<&str>) -> Result<JobId> {
        let number = self.submitted;
        self.submitted += 1;
        let job = self.scheduler.submit(JobSpec {
            name: format!("job-{number}").into(),
            queue: queue.map_or_else(|| format!("root.team-{}", number % QUEUES).into(), Arc::from),
            user: Some(format!("user-{}", number % QUEUES).into()),
            submitted: self.scheduler.now(),
            ..JobSpec::default()
        })?;
        self.scheduler.add_tasks(job, &self.tasks[number % self.tasks.len()], 1)?;
        Ok(job)
    }

    fn pass(&mut self) -> Result<usize> {
        let mut decisions = Vec::new();
        self.scheduler.pass(&mut decisions)?;
        for decision in &decisions {
            match decision {
                Decision::Place(placement) if !self.evicts => self.running.push_back(placement.job),
                Decision::Preempt(plan) => {
                    plan.evictions.iter().try_for_each(|it| self.scheduler.requeue(it.task))?;
                }
                _ => {}
            }
        }
        Ok(decisions.iter().filter_map(Decision::placement).count())
    }
}

/// Unlike wall time, it leaves out what other programs take of a busy machine.
fn thread_clock() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0, "this system has no clock for a thread's processor time");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
