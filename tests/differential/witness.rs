//! Follows events and decisions with books of its own, and checks that every placement is lawful.

use std::collections::BTreeMap;
use std::sync::Arc;

use apportion_core::{JobSpec, Millis, NodeSpec, Quantities, QueueSpec, Request, Scheduler, VCORE};

use crate::reference::Start;

#[derive(Default)]
pub struct Witness {
    pub nodes: BTreeMap<usize, NodeRecord>,
    pub jobs: BTreeMap<usize, JobRecord>,
    pub tasks: BTreeMap<usize, TaskRecord>,
    /// Those that take jobs now.
    pub leaves: Vec<String>,
    maximums: BTreeMap<String, Quantities>,
    allocated: BTreeMap<String, Quantities>,
}

pub struct NodeRecord {
    pub spec: NodeSpec,
    pub online: bool,
    pub foreign: Quantities,
    pub used: Quantities,
}

pub struct JobRecord {
    pub spec: JobSpec,
    pub started: u32,
}

pub struct TaskRecord {
    pub job: usize,
    pub request: Arc<Request>,
    pub start: Option<Start>,
    /// The end of its grace, once it is evicted.
    pub leaves_by: Option<Millis>,
}

impl Witness {
    pub fn set_queues(&mut self, root: &QueueSpec) {
        self.leaves.clear();
        let mut rest = vec![(root.name.clone(), root)];
        while let Some((path, spec)) = rest.pop() {
            rest.extend(
                spec.children.iter().map(|child| (format!("{path}.{}", child.name), child)),
            );
            if spec.children.is_empty() {
                self.leaves.push(path.clone());
            }
            self.maximums.insert(path, spec.max.clone());
        }
    }

    pub fn seat(&mut self, start: Start) {
        let task = self.tasks.get_mut(&start.task).unwrap();
        assert_eq!((task.job, task.start.replace(start)), (start.job, None), "{start:?}");
        self.jobs.get_mut(&start.job).unwrap().started += 1;
        self.book(start, 1);
    }

    pub fn unseat(&mut self, task: usize) {
        self.tasks.get_mut(&task).unwrap().leaves_by = None;
        if let Some(start) = self.tasks.get_mut(&task).unwrap().start.take() {
            self.book(start, -1);
        }
    }

    pub fn check_pass(&mut self, starts: &[Start]) {
        for &start in starts {
            self.seat(start);
            self.check_placement(start);
        }
        for start in starts {
            let job = &self.jobs[&start.job];
            assert!(job.started >= job.spec.gang, "{start:?} split a gang");
        }
    }

    pub fn check_books(&self, core: &Scheduler) {
        for mut queue in core.queues() {
            queue.allocated.retain(|name, _| !name.contains('@'));
            let allocated = self.allocated.get(&*queue.path).cloned().unwrap_or_default();
            assert_eq!(queue.allocated, allocated, "the books of {}", queue.path);
        }
    }

    /// Only in resources that the task takes: adoption and foreign use may overfill the others.
    fn check_placement(&self, start: Start) {
        let (node, request) = (&self.nodes[&start.node], &self.tasks[&start.task].request);
        assert!(node.online, "{start:?} is on an offline node");
        for (key, values) in &request.selector {
            assert!(values.contains(&node.spec.labels[key]), "{start:?} breaks its selector");
        }
        for (name, _) in request.resources.iter().filter(|(_, amount)| **amount > 0) {
            let of = |quantities: &Quantities| quantities.get(name).copied().unwrap_or(0);
            let fits = of(&node.used) + of(&node.foreign) <= of(&node.spec.resources);
            assert!(fits, "{start:?} overfills its node's {name}");
            for path in ancestry(&self.jobs[&start.job].spec.queue) {
                let max = self.maximums[path].get(name);
                let fits = max.is_none_or(|&max| of(&self.allocated[path]) <= max);
                assert!(fits, "{start:?} takes {path} over its maximum of {name}");
            }
        }
    }

    fn book(&mut self, start: Start, sign: i64) {
        let asked = &self.tasks[&start.task].request.resources;
        let add = |books: &mut Quantities, cores: i64| {
            for (name, &amount) in asked {
                let amount = if name == VCORE { cores } else { amount };
                *books.entry(name.clone()).or_default() += sign * amount;
            }
            books.retain(|_, amount| *amount != 0);
        };
        add(&mut self.nodes.get_mut(&start.node).unwrap().used, start.cores);
        for path in ancestry(&self.jobs[&start.job].spec.queue) {
            add(self.allocated.entry(path.to_owned()).or_default(), start.charge);
        }
    }
}

fn ancestry(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0))
}
