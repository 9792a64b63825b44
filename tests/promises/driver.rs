//! Tells the core and the books of each event, and brings each decision before the judge.

use std::rc::Rc;

use apportion_core::*;

use crate::amounts::{Bound, GPU, Vector, quantities, step};
use crate::books::{Books, Job, Mark, Owner, Pod, Reservation, State, Task, When};
use crate::judge::plans::{self, Plan};
use crate::judge::{Reserved, choices, placements, reasons, reservations, waiting};
use crate::rules::{Rule, Rules};
use crate::verdict::{Promise, Verdict};
use crate::victims::{Set, set_of};
use crate::{specs, story};

/// Far more than any scenario that settles needs.
const MOST_PASSES: usize = 400;

pub struct Driver {
    core: Scheduler,
    pub books: Books,
    pub verdict: Verdict,
    /// A stream has too many tasks to try every set of them.
    pub judges_passes: bool,
    nodes: Vec<NodeId>,
    budgets: Vec<BudgetId>,
    wake_at: Option<Millis>,
}

/// Events.
impl Driver {
    /// `tells_ties` is `None` for a core with no constraint at all.
    pub fn new(
        books: Books,
        settings: Settings,
        tells_ties: Option<bool>,
        verdict: Verdict,
    ) -> Self {
        verdict.tell(|| {
            format!(
                "{}\nties {tells_ties:?}, {:?}, {} a pass",
                story::setting(&books),
                settings.node_sort.order,
                settings.placements_per_pass
            )
        });
        let settings = specs::settings(&books, settings);
        let mut core = Scheduler::new(settings, books.policies.fairness(), books.now).unwrap();
        core.set_victims(Some(books.policies.victims()));
        if let Some(placer) = books.policies.placer {
            core.set_placement(Some(placer.scorer()));
        }
        if let Some(tells_ties) = tells_ties {
            let zones = books.nodes.iter().map(|it| it.zone).collect();
            core.add_constraint(Box::new(Rules { zones, tells_ties, placed: Vec::new() }));
        }
        core.set_queues(&specs::tree(&books.queues, 0)).unwrap();
        let nodes = books.nodes.iter().enumerate();
        let nodes =
            nodes.map(|(number, it)| core.add_node(specs::node(number, it)).unwrap()).collect();
        let budgets = books.budgets.iter().map(|&it| core.add_budget(it as u32)).collect();
        Self { core, books, verdict, judges_passes: true, nodes, budgets, wake_at: None }
    }

    pub fn tell(&self, line: impl FnOnce() -> String) {
        self.verdict.tell(|| format!("{:>5} {}", seconds(self.books.now), line()));
    }

    fn announce(&mut self, line: impl FnOnce() -> String) {
        self.tell(line);
        self.wake_at = Some(self.books.now);
    }

    pub fn submit(&mut self, owner: Owner, pods: &[Pod]) -> usize {
        let (job, changed) = (self.books.jobs.len(), self.books.now);
        self.announce(|| format!("job {job}: {}", story::brief(&owner)));
        let id = self.core.submit(specs::job(&self.books, owner)).unwrap();
        let mark = self.kin(owner).next().map_or(Mark::No, |it| self.books.jobs[it].mark);
        self.books.jobs.push(Job { id, owner, mark, changed, was_disturbed: false });
        pods.iter().for_each(|pod| self.add_task(job, pod));
        job
    }

    pub fn add_task(&mut self, job: usize, pod: &Pod) {
        let id = self.core.add_tasks(self.books.jobs[job].id, &specs::task(pod), 1).unwrap()[0];
        self.enter(id, job, pod, State::Waiting);
    }

    pub fn adopt(&mut self, job: usize, pod: &Pod, node: usize, age: Millis) {
        let (id, since) = (self.books.jobs[job].id, self.books.now - age);
        let id = self.core.adopt(id, &specs::task(pod), self.nodes[node], since).unwrap();
        self.enter(id, job, pod, State::Running { node });
        self.read_assignment(id.serial() as usize, node);
    }

    fn enter(&mut self, id: TaskId, job: usize, &pod: &Pod, state: State) {
        self.announce(|| format!("  task {} {state:?}: {}", id.serial(), story::brief(&pod)));
        self.core.cover(id, pod.budget.map(|it| self.budgets[it])).unwrap();
        let waits_since = self.books.now;
        self.books.tasks.push(Task {
            id,
            job,
            pod,
            state,
            device: None,
            waits_since,
            stops_at: None,
        });
        self.books.jobs[job].changed = waits_since;
        self.verdict.tasks += 1;
    }

    pub fn finish(&mut self, task: usize) {
        self.announce(|| format!("task {task} ends"));
        self.core.finish(self.books.tasks[task].id).unwrap();
        self.set_state(task, State::Finished, None);
        self.lift_marks(self.books.leaf_of(task));
    }

    /// A running task stops short, and waits again.
    pub fn fail(&mut self, task: usize) {
        self.announce(|| format!("task {task} fails"));
        self.requeue(task);
    }

    /// A running task is deleted.
    pub fn withdraw(&mut self, task: usize) {
        self.announce(|| format!("task {task} is deleted"));
        self.core.withdraw(self.books.tasks[task].id).unwrap();
        self.set_state(task, State::Withdrawn, None);
    }

    /// Its running tasks fail with it.
    pub fn set_down(&mut self, node: usize, is_down: bool) {
        self.announce(|| format!("node {node} is {}", if is_down { "down" } else { "up" }));
        self.core.set_node_online(self.nodes[node], !is_down).unwrap();
        self.books.nodes[node].is_down = is_down;
        self.books
            .tasks_where(|it| it.state == State::Running { node })
            .into_iter()
            .for_each(|it| self.fail(it));
        let nominated = self.books.tasks_where(Task::is_nominated).into_iter();
        let void: Vec<usize> = nominated.filter(|&it| !self.awaits_victims(it)).collect();
        void.into_iter().for_each(|it| self.drop_nomination(it));
    }

    pub fn set_foreign_use(&mut self, node: usize, all: Vector, residents: Vector) {
        self.announce(|| format!("others use {all:?} of node {node}, {residents:?} for good"));
        self.core.set_foreign_use(self.nodes[node], &quantities(all)).unwrap();
        self.core.set_foreign_residents(self.nodes[node], &quantities(residents)).unwrap();
        (self.books.nodes[node].foreign, self.books.nodes[node].foreign_residents) =
            (all, residents);
    }

    pub fn set_maximum(&mut self, queue: usize, max: Bound) {
        self.announce(|| format!("q{queue} gets the maximum {max:?}"));
        Rc::make_mut(&mut self.books.queues)[queue].max = max;
        self.core.set_queues(&specs::tree(&self.books.queues, 0)).unwrap();
    }

    pub fn set_budget(&mut self, budget: usize, allowed: usize) {
        self.announce(|| format!("budget {budget} allows {allowed}"));
        self.core.set_budget(self.budgets[budget], allowed as u32).unwrap();
        self.books.budgets[budget] = allowed;
    }

    fn set_state(&mut self, task: usize, state: State, stops_in: Option<Millis>) {
        let (now, task) = (self.books.now, &mut self.books.tasks[task]);
        let job = &mut self.books.jobs[task.job];
        job.was_disturbed |= matches!(state, State::Waiting | State::Withdrawn);
        (job.changed, task.state, task.stops_at) = (now, state, stops_in.map(|it| now + it));
    }

    fn requeue(&mut self, task: usize) {
        self.core.requeue(self.books.tasks[task].id).unwrap();
        self.set_state(task, State::Waiting, None);
        (self.books.tasks[task].waits_since, self.books.tasks[task].device) =
            (self.books.now, None);
    }

    fn end_eviction(&mut self, task: usize) {
        let Task { id, job, pod, .. } = self.books.tasks[task];
        let owner = self.books.jobs[job].owner;
        self.announce(|| format!("task {task} has stopped"));
        if owner.lineage.is_none() || self.books.tasks.len() + 8 >= Set::BITS as usize {
            return self.requeue(task);
        }
        self.core.finish(id).unwrap();
        self.set_state(task, State::Withdrawn, None);
        if self.books.count(job, |it| it.waits() || it.node(When::Ever).is_some()) == 0 {
            self.core.remove_job(self.books.jobs[job].id).unwrap();
        }
        self.submit(owner, &[pod]);
    }

    /// The jobs of its lineage.
    fn kin(&self, owner: Owner) -> impl Iterator<Item = usize> {
        let lineage = |job: usize| self.books.jobs[job].owner.lineage;
        (0..self.books.jobs.len())
            .filter(move |&it| owner.lineage.is_some() && lineage(it) == owner.lineage)
    }

    fn set_mark(&mut self, job: usize, mark: Mark) {
        let kin: Vec<usize> = self.kin(self.books.jobs[job].owner).chain([job]).collect();
        kin.into_iter().for_each(|it| self.books.jobs[it].mark = mark);
    }

    fn lift_marks(&mut self, leaf: usize) {
        let jobs = self.books.jobs.iter_mut().filter(|it| it.owner.leaf == leaf);
        jobs.for_each(|job| job.mark = Mark::No);
        // A victim that has yet to stop may be marked only once it does.
        for task in self.books.tasks_where(|it| it.leaves() && self.books.leaf(it.job) == leaf) {
            self.set_mark(self.books.tasks[task].job, Mark::Perhaps);
        }
    }

    /// Learns where the fraction of a task that has started lies.
    fn read_assignment(&mut self, task: usize, node: usize) {
        let entry = self.books.tasks[task];
        let told = self.core.assignment(entry.id).expect("a task that has started has a node");
        let charge = self.books.charge(&[task], &[node]);
        self.verdict.require(
            told.charge == quantities(charge),
            (Promise::Sound, "a task is charged wrongly"),
            &told,
        );
        let parts = told.shared_devices.iter().map(|it| it.used);
        self.verdict.require(
            parts.eq((entry.fraction() > 0).then(|| entry.fraction() * step(GPU))),
            (Promise::Sound, "a fraction does not lie on one device"),
            &told,
        );
        self.books.tasks[task].device = told.shared_devices.first().map(|it| it.number);
        if let Some(device) = self.books.tasks[task].device {
            self.tell(|| format!("  task {task} shares device {device}"));
        }
    }

    fn awaits_victims(&self, task: usize) -> bool {
        let reason = self.core.why_task_waits(self.books.tasks[task].id).unwrap();
        reason.is_some_and(|it| it.kind() == "awaits-victims")
    }

    /// No decision says that a nomination has ended. A gang's minimum loses it as one.
    fn drop_nomination(&mut self, task: usize) {
        let job = self.books.tasks[task].job;
        self.tell(|| format!("task {task} is no longer nominated"));
        self.set_state(task, State::Waiting, None);
        if self.books.count(job, |it| it.runs() || it.state == State::Finished)
            < self.books.jobs[job].owner.gang
        {
            let mates = self.books.tasks_where(|it| it.job == job && it.is_nominated());
            mates.into_iter().for_each(|it| self.set_state(it, State::Waiting, None));
        }
    }
}

/// Time and passes.
impl Driver {
    /// When the core has asked to be woken, or a task stops.
    pub fn next_instant(&self) -> Option<Millis> {
        self.books.tasks.iter().filter_map(|it| it.stops_at).chain(self.wake_at).min()
    }

    pub fn advance_to(&mut self, now: Millis) {
        assert!(now >= self.books.now, "it asks to be woken in the past");
        self.books.now = now;
        self.core.advance_to(now);
        for task in self.books.tasks_where(|it| it.stops_at == Some(now)) {
            if self.books.tasks[task].leaves() {
                self.end_eviction(task)
            } else {
                self.finish(task)
            }
        }
    }

    /// Returns whether all that was to happen by then has.
    pub fn run_until(&mut self, end: Millis) -> bool {
        for _ in 0..MOST_PASSES {
            let next = self.next_instant().filter(|&it| it <= end);
            self.judge_sleep_until(next.unwrap_or(end.min(self.books.now + DAY)));
            let Some(now) = next else { return true };
            self.advance_to(now);
            self.pass();
        }
        self.verdict.breach((Promise::Stops, "the scheduler never comes to rest"), ());
        false
    }

    /// The core has not asked to be woken before then, so no delay that ends sooner may matter.
    fn judge_sleep_until(&mut self, end: Millis) {
        let books = &self.books;
        let ends_sooner = |it: &Task| {
            let due = it.waits_since + books.queues[books.leaf(it.job)].rules.delay;
            it.waits() && books.now < due && due < end
        };
        if self.judges_passes && books.tasks.iter().any(ends_sooner) {
            let later = Books { now: end - 1, ..books.clone() };
            waiting::judge(&later, &self.reservations(), &mut self.verdict);
        }
    }

    fn reservations(&self) -> Vec<Reservation> {
        self.core.reservations().map(|it| specs::reservation(&self.books, it)).collect()
    }

    pub fn pass(&mut self) {
        let (before, mut decisions) = (self.reservations(), Vec::new());
        self.wake_at = self.core.pass(&mut decisions).unwrap().wake_at;
        let after = self.reservations();
        let reserved = Reserved::new(&self.books, &before, &after, &decisions);
        self.drop_lost_nominations(&decisions);
        let job = |decision: &Decision| decision.placement().map(|it| it.job);
        let mut steps = decisions.chunk_by(|a, b| job(a).is_some() && job(a) == job(b)).peekable();
        while let Some(step) = steps.next() {
            match step[0].preemption() {
                Some(plan) => self.follow_plan(plan, &reserved, steps.peek().is_none()),
                None => self.place(step.iter().filter_map(Decision::placement), &reserved),
            }
        }
        if before != after {
            self.tell(|| format!("reserved: {after:?}"));
        }
        if self.judges_passes && self.wake_at != Some(self.books.now) {
            assert_eq!(self.core.audit(), Ok(()));
            waiting::judge(&self.books, &after, &mut self.verdict);
            reasons::judge(&self.books, &self.core, &mut self.verdict);
            reservations::judge(&self.books, &after, &mut self.verdict);
        }
    }

    /// Within a pass, only a rule or a node that is down can void a nomination.
    fn drop_lost_nominations(&mut self, decisions: &[Decision]) {
        for task in self.books.tasks_where(Task::is_nominated) {
            let Task { id, job, .. } = self.books.tasks[task];
            let is_placed =
                decisions.iter().filter_map(Decision::placement).any(|it| it.task == id);
            let mut anew =
                decisions.iter().filter_map(Decision::preemption).flat_map(|it| &it.nominations);
            if !is_placed && (anew.any(|it| it.task == id) || !self.awaits_victims(task)) {
                let has_a_rule = self.books.count(job, |it| it.pod.shape.rule != Rule::None) > 0;
                let is_excused = has_a_rule || self.books.nodes.iter().any(|it| it.is_down);
                self.verdict.require(
                    is_excused,
                    (Promise::CanBeHad, "a nomination was lost"),
                    task,
                );
                self.drop_nomination(task);
            }
        }
    }

    fn place<'a>(&mut self, step: impl Iterator<Item = &'a Placement>, reserved: &Reserved) {
        let (tasks, nodes): (Vec<usize>, Vec<usize>) =
            step.map(|it| (it.task.serial() as usize, it.node.serial() as usize)).unzip();
        self.tell(|| format!("tasks {tasks:?} start on {nodes:?}"));
        tasks.iter().zip(&nodes).for_each(|(&task, &node)| self.read_assignment(task, node));
        placements::judge_fit(&self.books, &tasks, &nodes, &mut self.verdict);
        if self.judges_passes {
            placements::judge(&self.books, &tasks, &nodes, reserved, &mut self.verdict);
        }
        let minimum = self.books.shortfall(self.books.tasks[tasks[0]].job).clamp(1, tasks.len());
        for piece in std::iter::once(0..minimum).chain((minimum..tasks.len()).map(|it| it..it + 1))
        {
            let (tasks, nodes) = (&tasks[piece.clone()], &nodes[piece]);
            if self.judges_passes {
                choices::judge(&self.books, tasks, nodes, reserved, &mut self.verdict);
            }
            for (&task, &node) in tasks.iter().zip(nodes) {
                let was = self.books.tasks[task];
                assert!(was.waits() || was.is_nominated(), "task {task} was placed twice");
                self.set_state(task, State::Running { node }, was.pod.lasts);
            }
        }
    }

    fn follow_plan(&mut self, plan: &Preemption, reserved: &Reserved, is_last_of_its_pass: bool) {
        let Preemption { evictions, nominations } = plan;
        let (tasks, nodes): (Vec<usize>, Vec<usize>) = nominations
            .iter()
            .map(|it| (it.task.serial() as usize, it.node.serial() as usize))
            .unzip();
        let victims: Vec<usize> = evictions.iter().map(|it| it.task.serial() as usize).collect();
        self.tell(|| {
            format!("tasks {victims:?} are evicted, and {tasks:?} nominated for {nodes:?}")
        });
        let (books, verdict) = (&self.books, &mut self.verdict);
        assert!(tasks.iter().all(|&it| books.tasks[it].waits()), "a preemptor was not waiting");
        if self.judges_passes {
            let victims = set_of(victims.iter().copied());
            match evictions.first().map(|it| &it.cause) {
                Some(EvictionCause::Maximum { queue }) => {
                    plans::judge_for_maximum(
                        books,
                        specs::queue_at(books, queue),
                        victims,
                        verdict,
                    );
                }
                _ => Plan {
                    books,
                    victims,
                    tasks: &tasks,
                    nodes: &nodes,
                    reserved,
                    is_last_of_its_pass,
                }
                .judge(verdict),
            }
        }
        for (victim, eviction) in victims.into_iter().zip(evictions) {
            let (node, was) = (eviction.node.serial() as usize, self.books.tasks[victim]);
            assert_eq!((was.state, was.pod.grace), (State::Running { node }, eviction.grace));
            self.set_state(victim, State::Leaving { node }, Some(eviction.grace));
            self.set_mark(was.job, Mark::Yes);
        }
        for (task, node) in tasks.into_iter().zip(nodes) {
            self.set_state(task, State::Nominated { node }, None);
        }
    }
}
