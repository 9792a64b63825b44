//! Gives every event to the core, the reference and the witness, and compares them after a pass.

use apportion_core::policy::{Account, Scorer, Victims};
use apportion_core::*;

use crate::constraint::Rules;
use crate::gpus::{Refusal, TestScorer};
use crate::policies::{Shown, TestFairness, TestVcores, TestVictims};
use crate::reference::rules::Resident;
use crate::reference::{Act, Hint, Reference, Start};
use crate::witness::{JobRecord, NodeRecord, TaskRecord, Witness};

pub struct Pair {
    pub core: Scheduler,
    pub reference: Reference,
    pub witness: Witness,
    rules: Option<Rules>,
    may_refuse: bool,
    /// To the core's policy, and to the reference's.
    shown: [Shown; 2],
    /// The core's handles, by serial number.
    nodes: Vec<NodeId>,
    jobs: Vec<JobId>,
    tasks: Vec<TaskId>,
}

impl Pair {
    pub fn new(settings: Settings, policy: TestFairness, now: Millis) -> Self {
        let shown = <[Shown; 2]>::default();
        let [for_core, for_reference] = copies(&policy, &shown);
        Self {
            core: Scheduler::new(settings.clone(), for_core, now).unwrap(),
            reference: Reference::new(settings, for_reference, now),
            witness: Witness::default(),
            rules: None,
            may_refuse: false,
            shown,
            nodes: Vec::new(),
            jobs: Vec::new(),
            tasks: Vec::new(),
        }
    }

    /// Must come before the nodes.
    pub fn add_constraint(&mut self) {
        self.reference.has_rules = true;
        self.core.add_constraint(Box::new(self.rules.insert(Rules::default()).clone()));
    }

    pub fn advance_to(&mut self, now: Millis) {
        self.core.advance_to(now);
        self.reference.advance_to(now);
    }

    pub fn set_settings(&mut self, settings: Settings) {
        self.core.set_settings(settings.clone()).unwrap();
        self.reference.set_settings(settings);
    }

    pub fn set_fairness(&mut self, policy: TestFairness) {
        let [for_core, for_reference] = copies(&policy, &self.shown);
        self.core.set_fairness(for_core);
        self.reference.set_fairness(for_reference);
    }

    pub fn set_vcores(&mut self, policy: TestVcores) {
        self.core.set_vcores(Box::new(policy.clone()));
        self.reference.set_vcores(Box::new(policy));
    }

    pub fn set_victims(&mut self, policy: Option<TestVictims>) {
        let copy = || policy.clone().map(|policy| Box::new(policy) as Box<dyn Victims>);
        self.core.set_victims(copy());
        self.reference.set_victims(copy());
    }

    pub fn set_placement(&mut self, policy: Option<TestScorer>) {
        let copy = || policy.clone().map(|policy| Box::new(policy) as Box<dyn Scorer>);
        self.core.set_placement(copy());
        self.reference.set_placement(copy());
        self.may_refuse = policy.is_some_and(|policy| policy.refusal != Refusal::Never);
    }

    pub fn set_layer_cached(&mut self, node: usize, layer: &str, is_cached: bool) {
        self.core.set_layer_cached(self.nodes[node], layer, is_cached).unwrap();
        self.reference.set_layer_cached(node, layer, is_cached);
    }

    pub fn set_protected(&mut self, task: usize, is_protected: bool) {
        self.core.set_protected(self.tasks[task], is_protected).unwrap();
        self.reference.set_protected(task, is_protected);
    }

    pub fn refuse_eviction(&mut self, task: usize) {
        self.core.refuse_eviction(self.tasks[task]).unwrap();
        self.reference.refuse_eviction(task);
        self.witness.tasks.get_mut(&task).unwrap().leaves_by = None;
    }

    pub fn set_queues(&mut self, root: QueueSpec) {
        self.core.set_queues(&root).unwrap();
        self.reference.set_queues(&root);
        self.witness.set_queues(&root);
    }

    pub fn add_node(&mut self, spec: NodeSpec) {
        if let Some(rules) = &self.rules {
            rules.sites().describe(self.nodes.len(), &spec);
        }
        self.nodes.push(self.core.add_node(spec.clone()).unwrap());
        let node = self.reference.add_node(spec.clone());
        let (foreign, used) = Default::default();
        self.witness.nodes.insert(node, NodeRecord { spec, online: true, foreign, used });
    }

    pub fn update_node(&mut self, node: usize, spec: NodeSpec) {
        let old =
            std::mem::replace(&mut self.witness.nodes.get_mut(&node).unwrap().spec, spec.clone());
        self.core.update_node(self.nodes[node], spec.clone()).unwrap();
        self.reference.update_node(node, spec.clone());
        if let Some(rules) = self.rules.as_ref().filter(|_| old.labels != spec.labels) {
            rules.sites().describe(node, &spec);
            self.core.constraints_changed();
            self.reference.constraints_changed();
        }
    }

    /// `None` if there is no constraint.
    pub fn set_tainted(&mut self, node: usize, is_tainted: bool) -> Option<()> {
        self.rules.as_ref()?.sites().set_tainted(node, is_tainted);
        self.core.constraints_changed();
        self.reference.set_tainted(node, is_tainted);
        Some(())
    }

    pub fn count_stranger(&mut self, stranger: Resident, change: i64) {
        self.rules.as_ref().unwrap().sites().add(stranger, change);
        self.core.filters_changed();
        self.reference.count_stranger(stranger, change);
    }

    pub fn set_gang(&mut self, job: usize, size: u32) {
        self.core.set_gang(self.jobs[job], size).unwrap();
        self.reference.set_gang(job, size);
        self.witness.jobs.get_mut(&job).unwrap().spec.gang = size;
    }

    pub fn withdraw(&mut self, task: usize) {
        self.core.withdraw(self.tasks[task]).unwrap();
        self.reference.withdraw(task);
        if self.witness.tasks[&task].start.is_some() {
            self.take_back(task);
        }
        self.forget_task(task);
    }

    pub fn expect_exit(&mut self, task: usize, by: Millis) {
        self.core.expect_exit(self.tasks[task], by).unwrap();
        self.reference.expect_exit(task, by);
        self.witness.tasks.get_mut(&task).unwrap().leaves_by.get_or_insert(by);
    }

    pub fn set_node_online(&mut self, node: usize, online: bool) {
        self.core.set_node_online(self.nodes[node], online).unwrap();
        self.reference.set_node_online(node, online);
        self.witness.nodes.get_mut(&node).unwrap().online = online;
    }

    pub fn remove_node(&mut self, node: usize) {
        self.core.remove_node(self.nodes[node]).unwrap();
        self.reference.remove_node(node);
        self.witness.nodes.remove(&node);
    }

    pub fn set_foreign_use(&mut self, node: usize, used: Quantities) {
        self.core.set_foreign_use(self.nodes[node], &used).unwrap();
        self.reference.set_foreign_use(node, &used);
        // On every other node, it never leaves.
        if node.is_multiple_of(2) {
            self.core.set_foreign_residents(self.nodes[node], &used).unwrap();
            self.reference.set_foreign_residents(node, &used);
        }
        self.witness.nodes.get_mut(&node).unwrap().foreign = used;
    }

    pub fn submit(&mut self, spec: JobSpec) -> usize {
        self.jobs.push(self.core.submit(spec.clone()).unwrap());
        let job = self.reference.submit(spec.clone());
        self.witness.jobs.insert(job, JobRecord { spec, started: 0 });
        job
    }

    pub fn add_tasks(&mut self, job: usize, spec: &TaskSpec, count: u32) {
        for task in self.core.add_tasks(self.jobs[job], spec, count).unwrap() {
            self.record_task(task, job, spec);
        }
        self.reference.add_tasks(job, spec, count);
    }

    pub fn adopt(&mut self, job: usize, spec: &TaskSpec, node: usize, since: Millis) {
        let task = self.core.adopt(self.jobs[job], spec, self.nodes[node], since).unwrap();
        self.record_task(task, job, spec);
        self.witness.seat(self.reference.adopt(job, spec, node, since));
    }

    pub fn finish(&mut self, task: usize) {
        self.core.finish(self.tasks[task]).unwrap();
        self.reference.finish(task);
        self.forget_task(task);
    }

    pub fn requeue(&mut self, task: usize) {
        self.core.requeue(self.tasks[task]).unwrap();
        self.reference.requeue(task);
        self.take_back(task);
    }

    pub fn undo_placement(&mut self, task: usize) {
        self.core.undo_placement(self.tasks[task]).unwrap();
        self.reference.undo_placement(task);
        self.take_back(task);
    }

    pub fn remove_job(&mut self, job: usize) {
        self.core.remove_job(self.jobs[job]).unwrap();
        self.reference.remove_job(job);
        self.forget_job(job);
    }

    fn forget_job(&mut self, job: usize) {
        self.tasks_where(|task| task.job == job).into_iter().for_each(|it| self.forget_task(it));
        self.witness.jobs.remove(&job);
    }

    pub fn tasks_where(&self, test: impl Fn(&TaskRecord) -> bool) -> Vec<usize> {
        self.witness.tasks.iter().filter(|(_, task)| test(task)).map(|(&task, _)| task).collect()
    }

    /// Once the reference is out of its depth, this does nothing.
    pub fn pass(&mut self) -> Vec<Start> {
        if self.reference.is_out_of_its_depth {
            return Vec::new();
        }
        let mut decisions = Vec::new();
        let outlook = self.core.pass(&mut decisions).unwrap();
        let starts: Vec<Start> =
            decisions.iter().map_while(Decision::placement).map(Start::from).collect();
        let acts: Vec<Act> = decisions[starts.len()..].iter().flat_map(Act::all_of).collect();
        self.core.audit().unwrap();
        self.witness.check_pass(&starts);
        acts.iter().for_each(|act| self.follow(act));
        self.witness.check_books(&self.core);

        self.reference.hints = decisions.iter().filter_map(Hint::of).collect();
        let expected = self.reference.pass();

        if self.reference.is_out_of_its_depth {
            return Vec::new();
        }
        for queue in self.core.queues() {
            let share = self.reference.share_of(queue.id.serial() as usize);
            assert_eq!(queue.share, share, "the share of {}", queue.path);
        }
        self.compare_history();
        let agreed = starts.iter().zip(&expected.starts).take_while(|(a, b)| a == b).count();
        assert_eq!(
            starts.get(agreed),
            expected.starts.get(agreed),
            "the core's decision, then the reference's, after {:?} under {:?}",
            &starts[..agreed],
            self.core.settings().backfill
        );
        let agreed = acts.iter().zip(&expected.acts).take_while(|(a, b)| a == b).count();
        assert_eq!(
            acts[agreed..],
            expected.acts[agreed..],
            "the core's decisions, then the reference's, after {:?}",
            &acts[..agreed]
        );
        let reserved = self.core.reservations().map(|held| {
            let nodes = held.nodes.iter().map(|(node, _)| node.serial() as usize).collect();
            (held.job.serial() as usize, nodes, held.quotas.len())
        });
        assert_eq!(
            reserved.collect::<Vec<_>>(),
            self.reference.reserved(),
            "jobs, nodes and how many quotas"
        );
        if let Some(rules) = &self.rules {
            assert_eq!(*rules.sites(), self.reference.sites, "what the constraint was told");
        }
        self.compare_charges();
        // Whether the core has met a refusal depends on how little it had to ask.
        let tries_again =
            self.may_refuse && !starts.is_empty() && outlook.wake_at == Some(self.core.now());
        assert!(
            tries_again || outlook.wake_at == expected.wake_at,
            "{outlook:?}, not {:?}",
            expected.wake_at
        );
        // The core may never look at a held job that could not have started anyway.
        assert!(expected.met_hold || !outlook.policy_holds, "the core reports a hold too many");
        starts
    }

    fn follow(&mut self, act: &Act) {
        match *act {
            Act::Evict { task, grace, .. } => {
                self.witness.tasks.get_mut(&task).unwrap().leaves_by =
                    Some(self.core.now() + grace);
            }
            Act::Reject { job, .. } => self.forget_job(job),
            Act::Promise { .. } => {}
        }
    }

    fn compare_charges(&self) {
        for queue in self.core.queues() {
            let expected = self.reference.books_of(queue.id.serial() as usize);
            assert_eq!([queue.allocated, queue.pending], expected, "the books of {}", queue.path);
        }
        for task in self.tasks_where(|task| task.start.is_some()) {
            let devices = self.core.assignment(self.tasks[task]).unwrap().shared_devices;
            let devices: Vec<_> =
                devices.iter().map(|it| (it.resource.as_str(), it.number)).collect();
            assert_eq!(devices, self.reference.devices_of(task), "the devices of task {task}");
        }
    }

    /// Fading sums differ by rounding, so they are compared here and kept out of the ranks.
    fn compare_history(&self) {
        let [core, reference] =
            self.shown.each_ref().map(|shown| std::mem::take(&mut *shown.lock().unwrap()));
        let sums = |it: &Account| [it.consumed, it.entitled, it.recent, it.period];
        for (id, accounts) in core {
            let Some(expected) = reference.get(&id) else { continue };
            let both = accounts.iter().flat_map(sums).zip(expected.iter().flat_map(sums));
            for (sum, expected_sum) in both {
                let is_close = (sum - expected_sum).abs() <= 1e-6 * expected_sum.max(1.0);
                assert!(is_close, "the history of {id}: {accounts:?}, not {expected:?}");
            }
        }
    }

    fn record_task(&mut self, task: TaskId, job: usize, spec: &TaskSpec) {
        let record =
            TaskRecord { job, request: spec.request.clone(), start: None, leaves_by: None };
        self.witness.tasks.insert(self.tasks.len(), record);
        self.tasks.push(task);
    }

    fn forget_task(&mut self, task: usize) {
        self.witness.unseat(task);
        self.witness.tasks.remove(&task);
    }

    fn take_back(&mut self, task: usize) {
        self.witness.unseat(task);
        self.witness.jobs.get_mut(&self.witness.tasks[&task].job).unwrap().started -= 1;
    }
}

fn copies(policy: &TestFairness, shown: &[Shown; 2]) -> [Box<TestFairness>; 2] {
    shown.clone().map(|shown| Box::new(TestFairness { shown, ..policy.clone() }))
}
