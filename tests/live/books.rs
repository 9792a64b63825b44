//! The cluster's own account of every task, against which each decision is checked.

use std::collections::BTreeMap;
use std::sync::Arc;

use apportion_core::*;

#[derive(Clone)]
pub struct Job {
    pub name: String,
    /// Below the root.
    pub queue: &'static str,
    pub tasks: u32,
    pub is_gang: bool,
    pub cores: Amount,
    pub threads: Option<u32>,
    pub priority: i32,
    pub duration: Millis,
    pub grace: Millis,
}

/// One task that runs for longer than any test.
pub fn job(name: &str, queue: &'static str, cores: Amount) -> Job {
    Job {
        name: name.to_owned(),
        queue,
        tasks: 1,
        is_gang: false,
        cores,
        threads: None,
        priority: 0,
        duration: 10 * DAY,
        grace: 0,
    }
}

pub fn cores(count: Amount) -> Quantities {
    [(VCORE.to_owned(), count * 1000)].into()
}

/// A decision, by names.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub at: Millis,
    pub act: Act,
    pub job: String,
    pub node: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    Placed { charge: Amount },
    Evicted,
    Promised,
}

#[derive(Clone, Copy)]
struct Run {
    placement: Placement,
    until: Millis,
    is_evicted: bool,
}

#[derive(Default)]
pub struct Books {
    pub now: Millis,
    pub entries: Vec<Entry>,
    pub submitted: usize,
    pub finished: usize,
    /// Charge times time, by the path of the leaf.
    pub used: BTreeMap<String, Amount>,
    /// Each one's name and free cores.
    nodes: BTreeMap<NodeId, (String, Amount)>,
    jobs: BTreeMap<JobId, Job>,
    waiting: BTreeMap<TaskId, JobId>,
    running: BTreeMap<TaskId, Run>,
}

impl Books {
    pub fn add_node(&mut self, core: &mut Scheduler, spec: NodeSpec) {
        let entry = (spec.name.clone(), spec.resources[VCORE]);
        self.nodes.insert(core.add_node(spec).unwrap(), entry);
    }

    /// It must be empty.
    pub fn remove_node(&mut self, core: &mut Scheduler, name: &str) {
        for (id, _) in self.nodes.extract_if(.., |_, node| node.0 == name) {
            core.remove_node(id).unwrap();
        }
    }

    pub fn submit(&mut self, core: &mut Scheduler, job: Job) {
        let spec = JobSpec {
            name: job.name.as_str().into(),
            queue: format!("root.{}", job.queue).into(),
            submitted: self.now,
            gang: if job.is_gang { job.tasks } else { 0 },
            ..JobSpec::default()
        };
        let id = core.submit(spec).unwrap();
        let request =
            Request { resources: cores(job.cores), threads: job.threads, ..Request::default() };
        let task = TaskSpec {
            priority: job.priority,
            grace: job.grace,
            ..TaskSpec::new(Arc::new(request))
        };
        let tasks = core.add_tasks(id, &task, job.tasks).unwrap();
        self.submitted += tasks.len();
        self.waiting.extend(tasks.into_iter().map(|task| (task, id)));
        self.jobs.insert(id, job);
    }

    /// Tasks that wait or run.
    pub fn unfinished(&self) -> usize {
        self.waiting.len() + self.running.len()
    }

    /// A second passes, and the tasks whose time is up stop.
    pub fn tick(&mut self, core: &mut Scheduler) {
        for Run { placement, .. } in self.running.values() {
            let queue = format!("root.{}", self.jobs[&placement.job].queue);
            *self.used.entry(queue).or_default() += placement.charge * SECOND;
        }
        self.now += SECOND;
        core.advance_to(self.now);
        let now = self.now;
        let stopped: Vec<_> = self.running.extract_if(.., |_, run| run.until <= now).collect();
        for (task, Run { placement, is_evicted, .. }) in stopped {
            self.nodes.get_mut(&placement.node).unwrap().1 += placement.cores;
            if is_evicted {
                core.requeue(task).unwrap();
                self.waiting.insert(task, placement.job);
            } else {
                core.finish(task).unwrap();
                self.finished += 1;
            }
        }
        let is_done = |id: &JobId| {
            !self.waiting.values().any(|job| job == id)
                && !self.running.values().any(|run| run.placement.job == *id)
        };
        for (id, _) in self.jobs.extract_if(.., |id, _| is_done(id)) {
            core.remove_job(id).unwrap();
        }
    }

    /// Withdraws every job.
    pub fn clear(&mut self, core: &mut Scheduler) {
        std::mem::take(&mut self.jobs).into_keys().for_each(|id| core.remove_job(id).unwrap());
        for Run { placement, .. } in std::mem::take(&mut self.running).into_values() {
            self.nodes.get_mut(&placement.node).unwrap().1 += placement.cores;
        }
        self.waiting.clear();
    }

    pub fn enter(&mut self, decision: &Decision) {
        match *decision {
            Decision::Place(placement @ Placement { task, job, node, cores, charge }) => {
                assert_eq!(self.waiting.remove(&task), Some(job), "only a waiting task is placed");
                let (name, free) = self.nodes.get_mut(&node).unwrap();
                *free -= cores;
                assert!(*free >= 0, "{name} is overfilled");
                let until = self.now + self.jobs[&job].duration;
                self.running.insert(task, Run { placement, until, is_evicted: false });
                self.note(Act::Placed { charge }, job, node);
            }
            Decision::Preempt(ref plan) => {
                for &Eviction { task, job, node, grace, .. } in &plan.evictions {
                    let run = self.running.get_mut(&task).expect("only a running task is evicted");
                    assert!(!run.is_evicted, "a task is evicted twice");
                    (run.until, run.is_evicted) = (self.now + grace, true);
                    self.note(Act::Evicted, job, node);
                }
                for &Nomination { task, job, node } in &plan.nominations {
                    assert!(self.waiting.contains_key(&task), "only a waiting task is nominated");
                    self.note(Act::Promised, job, node);
                }
            }
            Decision::Reject(ref rejection) => panic!("no queue has a limit: {rejection:?}"),
        }
    }

    fn note(&mut self, act: Act, job: JobId, node: NodeId) {
        let (job, node) = (self.jobs[&job].name.clone(), self.nodes[&node].0.clone());
        self.entries.push(Entry { at: self.now, act, job, node });
    }

    /// The scheduler's books add up, and count the same tasks as these.
    pub fn reconcile(&self, core: &Scheduler) {
        assert_eq!(core.audit(), Ok(()));
        let (waiting, placed) = core.jobs().fold((0, 0), |(waiting, placed), job| {
            (waiting + job.waiting_tasks, placed + job.placed_tasks)
        });
        assert_eq!((waiting, placed), (self.waiting.len(), self.running.len()));
    }
}
