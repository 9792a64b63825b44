//! The facade: it checks handles, and hands each event or question to the function for it.

use std::sync::Arc;

use crate::actions::{
    self, Context, Pass, Stage, arrivals, foresee, refresh, settle, standby, vcores,
};
use crate::explain::{
    AssignmentStatus, Explanation, JobStatus, Line, NodeStatus, NodeTally, QueueStatus,
    QuotaForecast, ReservationStatus, Starts, Withheld, audit, evictions as no_eviction,
    explanation, questions, reasons, status, tally, withheld,
};
use crate::index::{Cluster, Indexes, Lazy, Pending, Scores};
use crate::model::*;
use crate::outcome::{Decision, NoEviction, Outlook, Placement, WaitReason};
use crate::placement::filter;
use crate::policy::{
    ArrivalOrder, Fairness, Fault, Manifest, Needs, Policies, Policy, Question, Scorer,
    ShadowSettlement, ShadowStatement, Slot, Vcores, Victims,
};
use crate::state::{
    Quota, State, Transaction, books, cluster, configuration, evictions, grants, history, marks,
    reservations, work,
};

/// A driver sets the time with [`Self::advance_to`], reports all that happened at that instant,
/// runs one [`Self::pass`], and carries out its decisions.
pub struct Scheduler {
    state: State,
    index: Indexes,
    policies: Policies,
    /// The best job that did not fit in the last pass.
    head: Option<JobId>,
}

/// Set-up.
impl Scheduler {
    /// It starts with no nodes, and only the root queue.
    pub fn new(
        settings: Settings,
        fairness: Box<dyn Fairness>,
        now: Millis,
    ) -> Result<Self, Error> {
        settings.check()?;
        let mut scheduler = Self {
            state: State::new(settings, now),
            index: Indexes::new(fairness.manifest()),
            policies: Policies::new(fairness),
            head: None,
        };
        scheduler.set_queues(&QueueSpec::root(Vec::new()))?;
        settle::follow_policy(&mut scheduler.context());
        Ok(scheduler)
    }

    pub fn set_settings(&mut self, settings: Settings) -> Result<(), Error> {
        settings.check()?;
        configuration::set_settings(&mut self.tx(), settings);
        vcores::catch_up(&mut self.context());
        Ok(())
    }

    /// Replaces the queue tree. Queues keep their jobs and history by path; a removed one drains.
    pub fn set_queues(&mut self, root: &QueueSpec) -> Result<(), Error> {
        root.check()?;
        configuration::set_queues(&mut self.tx(), root);
        vcores::catch_up(&mut self.context());
        Ok(())
    }

    /// Forgets the removed queues that have no jobs, once their history has faded.
    pub fn forget_faded_queues(&mut self) {
        configuration::forget_faded_queues(&mut self.tx());
    }

    pub fn set_policy(&mut self, policy: Policy) {
        match policy {
            Policy::Fairness(policy) => drop(self.set_fairness(policy)),
            Policy::Vcores(policy) => self.set_vcores(policy),
            Policy::Victims(policy) => drop(self.set_victims(Some(policy))),
            Policy::Placement(policy) => self.set_placement(Some(policy)),
        }
    }

    /// Leaves the slot to its last resort.
    pub fn clear_policy(&mut self, slot: Slot) {
        match slot {
            Slot::Fairness => drop(self.set_fairness(Box::<ArrivalOrder>::default())),
            Slot::Vcores => self.clear_vcores(),
            Slot::Victims => drop(self.set_victims(None)),
            Slot::Placement => self.set_placement(None),
        }
    }

    /// Returns the policy that it replaces. History is the host's, so the new one finds it whole.
    pub fn set_fairness(&mut self, policy: Box<dyn Fairness>) -> Box<dyn Fairness> {
        configuration::note_new_policy(&mut self.tx());
        self.index.pending = Lazy::new(Pending::new(policy.manifest()));
        let old = std::mem::replace(&mut self.policies.fairness, policy);
        settle::follow_policy(&mut self.context());
        old
    }

    /// Running tasks keep their grants, and a job keeps its reservation unless its grants change.
    /// A fault of the policy is reported by the next pass.
    pub fn set_vcores(&mut self, policy: Box<dyn Vcores>) {
        vcores::replace_policy(&mut self.context(), Some(policy));
    }

    /// From now on a requested core is a core, as before any policy was set.
    pub fn clear_vcores(&mut self) {
        vcores::replace_policy(&mut self.context(), None);
    }

    /// For a cluster that enforces each task's own request: from now on the vcores policy sets the
    /// charge and the eligible nodes, but not the cores that are set aside.
    pub fn keep_requested_cores(&mut self) {
        grants::keep_requested_cores(&mut self.tx());
        vcores::regrant_all(&mut self.context());
    }

    /// With `None`, nothing more is evicted. Returns the policy that it replaces.
    pub fn set_victims(&mut self, policy: Option<Box<dyn Victims>>) -> Option<Box<dyn Victims>> {
        configuration::note_new_policy(&mut self.tx());
        std::mem::replace(&mut self.policies.victims, policy)
    }

    /// With `None`, tasks take nodes in the host's order.
    pub fn set_placement(&mut self, policy: Option<Box<dyn Scorer>>) {
        configuration::note_new_policy(&mut self.tx());
        self.index.scores = Scores::new(policy);
    }

    /// A fault that a policy made between passes, as it settled its ledger or a wait was explained.
    /// The next pass would report it.
    pub fn take_fault(&mut self) -> Result<(), Fault> {
        self.policies.ledger_fault.take().map_or(Ok(()), Err)?;
        self.index.scores.take_fault()
    }

    /// Add constraints before any task is placed: one is not told of earlier placements.
    pub fn add_constraint(&mut self, constraint: Box<dyn Constraint>) {
        configuration::add_constraint(&mut self.tx(), constraint);
    }

    /// A constraint may now answer [`Constraint::suits`] otherwise.
    pub fn constraints_changed(&mut self) {
        configuration::note_new_suitability(&mut self.tx());
        reservations::cancel_each(&mut self.tx(), filter::is_unsuited);
    }

    /// The same for one node, which may be gone. Its labels may bear on how others are filtered.
    pub fn constraints_changed_on(&mut self, id: NodeId) {
        let Ok(node) = self.state.node(id) else { return self.filters_changed() };
        let held = node.holder.and_then(|job| reservations::of(&self.state, job));
        let void = held.filter(|held| filter::is_unsuited(&self.state, held)).map(|held| held.job);
        void.into_iter().for_each(|job| reservations::cancel(&mut self.tx(), job));
        cluster::note_new_suitability(&mut self.tx(), id.key);
    }

    /// A constraint's `filter` may now consent where it did not, through no placement of ours.
    pub fn filters_changed(&mut self) {
        configuration::note_openings(&mut self.tx());
    }

    /// Replaces the history of those that it names. Adopt running tasks first: what they hold now
    /// is taken to have been held since, and a job that is not there is forgotten.
    pub fn restore_history(&mut self, history: &History) {
        history::restore(&mut self.tx(), history);
        self.advance_to(self.now());
    }

    fn tx(&mut self) -> Transaction<'_> {
        Transaction::begin(&mut self.state)
    }

    fn context(&mut self) -> Context<'_> {
        let tx = Transaction::begin(&mut self.state);
        Context { tx, index: &mut self.index, policies: &mut self.policies }
    }

    fn cluster(&self) -> Cluster<'_> {
        Cluster { state: &self.state, index: &self.index }
    }
}

/// Nodes.
impl Scheduler {
    pub fn add_node(&mut self, spec: NodeSpec) -> Result<NodeId, Error> {
        arrivals::add_node(&mut self.context(), spec)
    }

    /// Changes all of a node but its name. Its tasks stay, even if they no longer fit.
    pub fn update_node(&mut self, id: NodeId, spec: NodeSpec) -> Result<(), Error> {
        arrivals::update_node(&mut self.context(), id, spec)
    }

    /// An offline node takes no tasks and adds no capacity. Those that it has stay until the
    /// driver reports what became of them.
    pub fn set_node_online(&mut self, id: NodeId, online: bool) -> Result<(), Error> {
        self.state.node(id)?;
        cluster::set_online(&mut self.tx(), id.key, online);
        Ok(())
    }

    pub fn remove_node(&mut self, id: NodeId) -> Result<(), Error> {
        self.state.node(id)?;
        cluster::remove_node(&mut self.tx(), id.key)
    }

    /// Reports all that others, such as another scheduler, use of a node. It may overfill the node.
    pub fn set_foreign_use(&mut self, id: NodeId, used: &Quantities) -> Result<(), Error> {
        self.state.node(id)?;
        check_quantities(used).map(|()| cluster::set_foreign_use(&mut self.tx(), id.key, used))
    }

    /// Reports the part of that use which never leaves, such as DaemonSets' pods.
    pub fn set_foreign_residents(&mut self, id: NodeId, used: &Quantities) -> Result<(), Error> {
        self.state.node(id)?;
        check_quantities(used)
            .map(|()| cluster::set_foreign_residents(&mut self.tx(), id.key, used))
    }

    /// Reports that a node has gained or dropped an image layer.
    pub fn set_layer_cached(
        &mut self,
        id: NodeId,
        layer: &str,
        is_cached: bool,
    ) -> Result<(), Error> {
        self.state.node(id)?;
        cluster::set_layer_cached(&mut self.tx(), id.key, layer, is_cached);
        Ok(())
    }
}

/// Jobs and tasks.
impl Scheduler {
    /// The job starts with no tasks, and stays until [`Self::remove_job`].
    pub fn submit(&mut self, spec: JobSpec) -> Result<JobId, Error> {
        work::submit(&mut self.tx(), spec)
    }

    /// Changes how many of a job's tasks must have started.
    pub fn set_gang(&mut self, id: JobId, size: u32) -> Result<(), Error> {
        self.state.job(id)?;
        work::set_minimum(&mut self.tx(), id.key, size);
        Ok(())
    }

    /// Changes what policies read of a job, and of its tasks that have no labels of their own.
    pub fn set_job_labels(&mut self, id: JobId, labels: &Arc<Labels>) -> Result<(), Error> {
        self.state.job(id)?;
        work::label_job(&mut self.tx(), id.key, labels);
        Ok(())
    }

    /// Policies read these of the task, in place of its job's.
    pub fn set_task_labels(&mut self, id: TaskId, labels: &Arc<Labels>) -> Result<(), Error> {
        self.state.task(id)?;
        work::label_task(&mut self.tx(), id.key, labels);
        Ok(())
    }

    /// Ends all of the job's tasks too.
    pub fn remove_job(&mut self, id: JobId) -> Result<(), Error> {
        self.state.job(id)?;
        work::remove_job(&mut self.tx(), id.key);
        Ok(())
    }

    /// Adds waiting tasks, at any time in a job's life and with any request.
    pub fn add_tasks(
        &mut self,
        job: JobId,
        spec: &TaskSpec,
        count: u32,
    ) -> Result<Vec<TaskId>, Error> {
        arrivals::add_tasks(&mut self.context(), job, spec, count)
    }

    /// Takes on a task that has been running `since`, as after a restart. No limit applies to it.
    pub fn adopt(
        &mut self,
        job: JobId,
        spec: &TaskSpec,
        node: NodeId,
        since: Millis,
    ) -> Result<TaskId, Error> {
        arrivals::adopt(&mut self.context(), job, spec, node, since)
    }

    /// Starts a new task in the room of a placed one of its job, which ends. `None`, and nothing
    /// changes, unless the node, the constraints and the maximums then all allow the new one.
    pub fn replace(&mut self, old: TaskId, spec: &TaskSpec) -> Result<Option<Placement>, Error> {
        arrivals::replace(&mut self.context(), old, spec)
    }

    /// The task is over: it has run to its end, or was withdrawn while it waited.
    pub fn finish(&mut self, id: TaskId) -> Result<(), Error> {
        self.state.task(id)?;
        work::finish(&mut self.tx(), id.key);
        Ok(())
    }

    /// A task of the job has ended, though not by eviction, and was withdrawn. Like
    /// [`Self::finish`], this gives evicted jobs of its queue their full rights again.
    pub fn note_end(&mut self, id: JobId) -> Result<(), Error> {
        self.state.job(id)?;
        marks::lift(&mut self.tx(), id.key);
        Ok(())
    }

    /// Like [`Self::finish`], but the task no longer counts towards its gang, and may come back.
    pub fn withdraw(&mut self, id: TaskId) -> Result<(), Error> {
        if self.state.task(id)?.placed().is_some() {
            self.requeue(id)?;
        }
        self.finish(id)
    }

    /// A placed task was evicted or has stopped short, and waits again behind the job's other tasks.
    pub fn requeue(&mut self, id: TaskId) -> Result<(), Error> {
        self.state.task(id)?.placed().ok_or(Error::NotPlaced)?;
        work::requeue(&mut self.tx(), id.key);
        Ok(())
    }

    /// A placement could not be carried out. The task waits as if it had never been made.
    pub fn undo_placement(&mut self, id: TaskId) -> Result<(), Error> {
        self.state.task(id)?.placed().ok_or(Error::NotPlaced)?;
        work::undo_placement(&mut self.tx(), id.key);
        Ok(())
    }
}

/// Evictions, and what keeps a task from them.
impl Scheduler {
    /// Someone else is stopping a placed task. It counts as an eviction under way, and
    /// [`Self::refuse_eviction`] takes that back.
    pub fn expect_exit(&mut self, id: TaskId, by: Millis) -> Result<(), Error> {
        self.state.task(id)?.placed().ok_or(Error::NotPlaced)?;
        let tx = &mut self.tx();
        if !tx[id.key].is_leaving() {
            tx.set_leaving(id.key, true);
            evictions::confirm(tx, id.key, by);
        }
        Ok(())
    }

    /// An eviction could not be carried out. The task runs on, protected until
    /// [`Self::set_protected`] says otherwise, and the next pass looks for another plan.
    pub fn refuse_eviction(&mut self, id: TaskId) -> Result<(), Error> {
        if !self.state.task(id)?.is_leaving() {
            return Err(Error::NotEvicted);
        }
        evictions::cancel(&mut self.tx(), id.key);
        self.set_protected(id, true)
    }

    /// A protected task is never a victim, and nor is its gang.
    pub fn set_protected(&mut self, id: TaskId, is_protected: bool) -> Result<(), Error> {
        self.state.task(id)?;
        evictions::set_protected(&mut self.tx(), id.key, is_protected);
        Ok(())
    }

    /// A disruption budget: no plan leaves more than `allowed` of its tasks leaving at once.
    pub fn add_budget(&mut self, allowed: u32) -> BudgetId {
        evictions::add_budget(&mut self.tx(), allowed)
    }

    pub fn set_budget(&mut self, id: BudgetId, allowed: u32) -> Result<(), Error> {
        self.state.budget(id)?;
        evictions::set_budget(&mut self.tx(), id.key, allowed);
        Ok(())
    }

    pub fn remove_budget(&mut self, id: BudgetId) -> Result<(), Error> {
        self.state.budget(id)?;
        evictions::remove_budget(&mut self.tx(), id.key);
        Ok(())
    }

    /// Puts a task under one budget, or none.
    pub fn cover(&mut self, id: TaskId, budget: Option<BudgetId>) -> Result<(), Error> {
        self.state.task(id)?;
        budget.map(|budget| self.state.budget(budget)).transpose()?;
        evictions::cover(&mut self.tx(), id.key, budget.map(|budget| budget.key));
        Ok(())
    }
}

/// Time and passes.
impl Scheduler {
    pub fn now(&self) -> Millis {
        self.state.now()
    }

    /// An earlier time than the present is taken as the present. Ledgers are settled on the way.
    pub fn advance_to(&mut self, now: Millis) {
        settle::advance_to(&mut self.context(), now);
    }

    /// A pass does this first. Called before it, it brings a [`Self::question`] up to date.
    pub fn refresh_if_due(&mut self) -> Result<(), Fault> {
        refresh::refresh_if_due(&mut self.context())
    }

    /// Appends what it decides to `decisions`.
    ///
    /// Decisions made before a fault stand. The driver may then replace the policy and pass again.
    pub fn pass(&mut self, decisions: &mut Vec<Decision>) -> Result<Outlook, Fault> {
        self.pass_in_stages(decisions, &mut |_| ())
    }

    /// The same, for a driver that times it: `begin` hears of each stage as it starts.
    pub fn pass_in_stages(
        &mut self,
        decisions: &mut Vec<Decision>,
        begin: &mut dyn FnMut(Stage),
    ) -> Result<Outlook, Fault> {
        if let Some(fault) = &self.policies.vcores_fault {
            return Err(fault.clone());
        }
        self.policies.ledger_fault.take().map_or(Ok(()), Err)?;
        let mut pass = Pass::new(decisions);
        let outlook = actions::run(&mut self.context(), &mut pass, begin);
        self.head = pass.head;
        outlook
    }

    /// Has passes stop after so many placements and nominations, even none, to be looked at there.
    pub fn stop_passes_after(&mut self, placements: usize) {
        configuration::stop_passes_after(&mut self.tx(), placements);
    }
}

/// The ledger of a fairness policy that runs elsewhere, and decides nothing.
impl Scheduler {
    /// From now on it is that of the policy with this name and interval, or there is none.
    pub fn set_shadow_ledger(&mut self, keeper: Option<(&str, Millis)>) {
        books::assign(&mut self.tx(), LedgerRole::Shadow, keeper);
    }

    /// All that happened since the last one, once an interval has ended.
    pub fn take_shadow_statement(&mut self, needs: Needs) -> Option<ShadowStatement> {
        settle::take_shadow_statement(&mut self.context(), needs)
    }

    pub fn post_shadow_settlement(&mut self, settlement: ShadowSettlement) {
        settle::post_shadow_settlement(&mut self.context(), settlement);
    }
}

/// Why work waits. Ask after a pass, which settles who is ahead and held.
impl Scheduler {
    /// `None` if none of its tasks waits.
    pub fn why_waiting(&self, id: JobId) -> Result<Option<WaitReason>, Error> {
        Ok(reasons::of_job(self.cluster(), self.head, self.state.job(id)?))
    }

    /// The same for one task, which need not be the job's next. `None` if it is placed.
    pub fn why_task_waits(&self, id: TaskId) -> Result<Option<WaitReason>, Error> {
        Ok(reasons::of_task(self.cluster(), self.head, self.state.task(id)?))
    }

    /// Why a task that waits for this `reason` evicts nobody. `None` if evictions would not help.
    pub fn why_no_eviction(
        &self,
        id: TaskId,
        reason: &WaitReason,
    ) -> Result<Option<NoEviction>, Error> {
        let (task, has_policy) = (self.state.task(id)?, self.policies.victims.is_some());
        let (job, gang) = (&self.state[task.job], reasons::gang_of(&self.state, task));
        Ok(gang.and_then(|gang| {
            no_eviction::of_gang(self.cluster(), has_policy, (job, &gang), reason)
        }))
    }

    /// Whether the victims policy said why it protects some task, when it was last asked.
    pub fn has_words_on_victims(&self) -> bool {
        self.index.harms.has_words
    }

    /// Why the job could not start even if all nodes were up and nothing else ran.
    pub fn why_impossible(&self, id: JobId) -> Result<Option<WaitReason>, Error> {
        Ok(reasons::impossibility(self.cluster(), self.state.job(id)?))
    }

    /// The maximum or limit that would hold a waiting task back however many nodes there were.
    pub fn quota_holding(&self, id: TaskId) -> Result<Option<WaitReason>, Error> {
        Ok(reasons::quota_holding(self.cluster(), self.state.task(id)?))
    }

    /// What the job's maximums and limits leave now of each resource that they name.
    pub fn headroom(&self, id: JobId) -> Result<Quantities, Error> {
        let left = Quota::headroom(self.state.quotas_of(self.state.job(id)?.id.key));
        Ok(left.iter().map(|(it, left)| (self.resources()[it].clone(), left)).collect())
    }

    /// Has the fairness policy rank all that waits. A pass ranks only what might start.
    pub fn line(&mut self) -> Result<Line, Fault> {
        self.context().ranking().rank_all()?;
        Ok(Line::of(self.cluster()))
    }

    /// It takes time in proportion to all that runs and waits.
    pub fn forecast_starts(&mut self) -> Result<Starts, Fault> {
        foresee::starts(&mut self.context())
    }

    /// What the maximums and limits would leave room for, however many nodes there were. Call
    /// [`Self::line`] first.
    pub fn forecast_quotas(&self) -> QuotaForecast<'_> {
        QuotaForecast::new(self.cluster())
    }

    /// `None` if the job is gone or does not wait. It may have to ask the fairness policy.
    pub fn explain(&mut self, id: JobId) -> Result<Option<Explanation>, Fault> {
        let Ok(job) = self.state.job(id) else { return Ok(None) };
        if job.waits() {
            self.context().ranking().rank_rivals_of(id.key)?;
        }
        Ok(explanation::of(
            self.cluster(),
            (self.head, self.policies.victims.is_some()),
            &self.state[id.key],
        ))
    }

    /// The jobs that have room and quota, and that a policy holds or refuses the nodes for.
    pub fn withheld(&self) -> Vec<Withheld> {
        match self.fairness().needs.hold || self.index.scores.has_policy() {
            true => withheld::among(self.cluster(), withheld::contenders(&self.state, self.head)),
            false => Vec::new(),
        }
    }

    /// Whether a job waits, other than by a hold with words, in a leaf whose path it `covers`.
    pub fn has_unexplained_wait(&self, covers: &dyn Fn(&str) -> bool) -> bool {
        let mut jobs = self.state.jobs().values();
        jobs.any(|it| {
            withheld::waits_unexplained(self.cluster(), it) && covers(&self.state[it.queue].path)
        })
    }

    /// Whether another policy, or with `None` the last resort, would start a job that the slot's
    /// keeps waiting without saying why, in a leaf whose path it `covers`. An error is the other's.
    pub fn would_start(
        &self,
        slot: Slot,
        other: Option<Policy>,
        covers: &dyn Fn(&str) -> bool,
    ) -> Result<bool, String> {
        let jobs = withheld::contenders(&self.state, self.head);
        let jobs = jobs.filter(|job| covers(&self.state[job.queue].path));
        standby::would_start(self.cluster(), jobs, slot, other)
    }

    /// Empty if the job is gone or has no task that waits.
    pub fn tally_nodes(&self, id: JobId) -> NodeTally {
        self.state.job(id).map(|job| tally::of_job(self.cluster(), job)).unwrap_or_default()
    }

    /// Empty if the task is gone.
    pub fn tally_nodes_for_task(&self, id: TaskId) -> NodeTally {
        self.state.task(id).map(|task| tally::of_task(self.cluster(), task)).unwrap_or_default()
    }
}

/// How things stand.
impl Scheduler {
    pub fn settings(&self) -> &Settings {
        self.state.settings()
    }

    pub fn fairness(&self) -> &Manifest {
        self.policies.fairness.manifest()
    }

    /// Resource names, in the order of policies' accounts.
    pub fn resources(&self) -> &[String] {
        self.state.resources().all()
    }

    /// What the online nodes add up to.
    pub fn capacity(&self) -> Quantities {
        self.state.resources().named(self.state.nodes().capacity.amounts().nonzero())
    }

    /// Parents come before their children.
    pub fn queues(&self) -> impl Iterator<Item = QueueStatus> {
        let visible = self.state.queues().iter().filter(|queue| queue.is_visible());
        visible.map(|queue| status::of_queue(&self.state, queue))
    }

    /// For each queue, by position in [`Self::resources`], all that it has held since it was made
    /// and up to a time from now on, in amounts times milliseconds. Zeros are left out.
    pub fn usage(
        &self,
        at: Millis,
    ) -> impl Iterator<Item = (QueueId, &Arc<str>, impl Iterator<Item = (usize, i128)>)> {
        let queues = self.state.queues().keys().map(|key| &self.state[key]);
        queues.map(move |queue| (queue.id, &queue.path, queue.usage(at)))
    }

    /// By name.
    pub fn nodes(&self) -> impl Iterator<Item = NodeStatus> {
        self.state.nodes().by_name().map(|&node| status::of_node(&self.state, &self.state[node]))
    }

    /// In the order in which they are served.
    pub fn reservations(&self) -> impl Iterator<Item = ReservationStatus> {
        self.state.reservations().iter().map(|held| status::of_reservation(&self.state, held))
    }

    pub fn node_status(&self, id: NodeId) -> Option<NodeStatus> {
        self.state.node(id).ok().map(|node| status::of_node(&self.state, node))
    }

    /// `None` if the task is gone, or on no node.
    pub fn assignment(&self, id: TaskId) -> Option<AssignmentStatus> {
        status::of_assignment(&self.state, self.state.task(id).ok()?)
    }

    pub fn node_name(&self, id: NodeId) -> Option<&str> {
        self.state.node(id).ok().map(|node| node.spec.name.as_str())
    }

    /// Oldest first.
    pub fn tasks_on(&self, id: NodeId) -> Result<Vec<TaskId>, Error> {
        let mut tasks: Vec<TaskId> =
            self.state.node(id)?.tasks.iter().map(|&it| self.state[it].id).collect();
        tasks.sort_unstable();
        Ok(tasks)
    }

    /// In no set order.
    pub fn jobs(&self) -> impl Iterator<Item = JobStatus> {
        self.state.jobs().values().map(|job| status::of_job(&self.state, job))
    }

    pub fn job_status(&self, id: JobId) -> Option<JobStatus> {
        self.state.job(id).ok().map(|job| status::of_job(&self.state, job))
    }

    /// Names need not be unique. It looks at every job.
    pub fn jobs_named(&self, name: &str) -> impl Iterator<Item = JobStatus> {
        let named = self.state.jobs().values().filter(move |job| *job.subject.name == *name);
        named.map(|job| status::of_job(&self.state, job))
    }

    /// Whether room is held for one of its tasks while victims stop.
    pub fn awaits_victims(&self, id: JobId) -> bool {
        self.state.job(id).is_ok_and(|job| job.nominated > 0)
    }

    /// How many of a job's tasks count towards its gang.
    pub fn started_tasks(&self, id: JobId) -> Result<u32, Error> {
        Ok(self.state.job(id)?.started)
    }

    /// As it will be `at` a time from now on, if nothing changes first.
    pub fn history(&self, at: Millis) -> History {
        history::export(&self.state, at)
    }

    /// For policies that are not installed, which have these `needs` between them. Shares and
    /// history are as of the last refresh.
    pub fn question(&self, slot: Slot, needs: Needs) -> Question {
        questions::for_slot(self.cluster(), slot, needs)
    }

    /// Says where the sums first fail to add up. It takes time in proportion to everything.
    pub fn audit(&self) -> Result<(), String> {
        audit::check(self.cluster())
    }
}
