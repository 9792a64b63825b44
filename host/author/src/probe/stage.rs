//! Plays scenes in the real scheduler and takes down its calls, so that a policy is never blamed
//! for a state that cannot arise.

use anyhow::Result;
use apportion_core::*;
use fastrand::Rng;

use super::call::Call;
use super::fairness;
use super::props::{CORE, Props, flavors};
use super::scenes::{Scene, Twist};
use super::slot::{Probe, Traits};

pub struct Stage {
    scheduler: Scheduler,
    jobs: Vec<JobId>,
    nodes: Vec<NodeId>,
    has_devices: bool,
    random: Rng,
}

impl Stage {
    pub fn new(start: Millis, has_devices: bool, random: Rng) -> Result<Self> {
        let flavors = if has_devices { flavors() } else { Flavors::new() };
        let settings =
            Settings { always_share: true, preemption: false, flavors, ..Settings::default() };
        let scheduler = Scheduler::new(settings, fairness::needing_everything(), start)?;
        Ok(Self { scheduler, jobs: Vec::new(), nodes: Vec::new(), has_devices, random })
    }

    /// Replaces all jobs and nodes, and reconfigures the queues. The calls show all that is optional.
    pub fn play(&mut self, scene: &Scene, probe: &Probe, traits: Traits) -> Result<Vec<Call>> {
        self.clear()?;
        let mut props = Props { scene, has_devices: self.has_devices, random: self.random.fork() };
        let scheduler = &mut self.scheduler;
        let mut queues = props.queues();
        scheduler.set_queues(&queues)?;
        for node in props.nodes() {
            self.nodes.push(scheduler.add_node(node)?);
        }
        // The first wave runs and gathers history. Then it asks for more, beside a second one.
        let mut veterans = Vec::new();
        for number in 0..props.jobs_in_wave() {
            let job = scheduler.submit(props.job(number, scheduler.now()))?;
            let task = props.task(number);
            scheduler.add_tasks(job, &task, 2 + props.random.u32(..2))?;
            veterans.push((job, task));
        }
        scheduler.pass(&mut Vec::new())?;
        scheduler.advance_to(scheduler.now() + props.pause());
        for (number, (job, task)) in (veterans.len()..).zip(veterans) {
            scheduler.add_tasks(job, &task, 1 + props.random.u32(..20))?;
            let newcomer = scheduler.submit(props.job(number, scheduler.now()))?;
            scheduler.add_tasks(newcomer, &props.task(number), 2 + props.random.u32(..4))?;
            self.jobs.extend([job, newcomer]);
        }
        scheduler.refresh_if_due()?;
        scheduler.advance_to(scheduler.now() + props.pause() / 4);
        if scene.twist == Twist::Offline {
            self.nodes.iter().try_for_each(|&node| scheduler.set_node_online(node, false))?;
        } else if scene.twist == Twist::OverMaximum {
            let research = &mut queues.children[0];
            research.max = [(VCORE.to_owned(), CORE)].into();
            research.guaranteed.clear();
            research.children.iter_mut().for_each(|leaf| leaf.guaranteed.clear());
            scheduler.set_queues(&queues)?;
        }
        scheduler.refresh_if_due()?;
        (probe.take_down)(scheduler, traits, scene, &mut self.random)
    }

    fn clear(&mut self) -> Result<()> {
        if !self.jobs.is_empty() {
            // A policy may keep what it has worked out for as long as `now` stays the same.
            self.scheduler.advance_to(self.scheduler.now() + MINUTE);
        }
        self.jobs.drain(..).try_for_each(|job| self.scheduler.remove_job(job))?;
        Ok(self.nodes.drain(..).try_for_each(|node| self.scheduler.remove_node(node))?)
    }
}
