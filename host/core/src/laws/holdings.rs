//! The sizes of the victims that a leaf could lose.

use rustc_hash::{FxHashMap, FxHashSet};

use super::gangs::RunningGang;
use crate::model::{Amounts, Assignment, BudgetKey, JobKey, Member, NodeKey, QueueKey, TaskKey};
use crate::state::{Job, State, Task};

/// So many victims that are alike.
pub struct Holding {
    pub charge: Amounts,
    pub priority: i32,
    /// Zero for those that could go, but not as well as the others, or not at present.
    pub count: i64,
}

/// Shows `count` each victim of the leaf: its charge, its priority, and whether it counts.
pub fn each_holding(
    state: &State,
    leaf: QueueKey,
    mut count: impl FnMut(Source, &Amounts, i32, bool),
) {
    let mut allowance = Allowance::default();
    let jobs = state[leaf].active.iter().filter_map(|member| match *member {
        Member::Job(job) => Some(&state[job]),
        Member::Queue(_) => None,
    });
    for job in jobs.filter(|job| job.placed.len() > job.leaving as usize) {
        if job.is_gang() {
            let source = Source::Gang(job.id.key);
            allowance.each_of_gang(state, job, |charge, priority, counts| {
                count(source, charge, priority, counts)
            });
            continue;
        }
        for task in job.placed.iter().map(|&task| &state[task]).filter(|it| !it.is_leaving()) {
            let (Assignment { node, grant }, counts) =
                (task.assignment(), allowance.covers(state, &[task.id.key]));
            count(Source::Node(*node), &grant.charge, task.template.priority, counts);
        }
    }
}

/// What has been spent of each disruption budget.
#[derive(Default)]
pub struct Allowance(FxHashMap<BudgetKey, u32>);

impl Allowance {
    /// Its spares, and the rest as one.
    pub fn each_of_gang(
        &mut self,
        state: &State,
        job: &Job,
        mut count: impl FnMut(&Amounts, i32, bool),
    ) {
        if job.nominated > 0 || job.placed.len() == job.leaving as usize {
            return;
        }
        let gang = RunningGang::of(state, job.id.key);
        let (spares, core): (Vec<TaskKey>, Vec<TaskKey>) = {
            let spares: FxHashSet<TaskKey> = gang.spares.iter().copied().collect();
            gang.tasks.iter().partition(|task| spares.contains(task))
        };
        let mut count_task = |task: &Task, counts| {
            count(&task.assignment().grant.charge, task.template.priority, counts)
        };
        let mut spares_go = true;
        for task in spares {
            let goes = self.covers(state, &[task]);
            count_task(&state[task], goes);
            spares_go &= goes;
        }
        let alike = core.iter().map(|&task| &state[task]).filter(|task| gang.can_spare(task));
        alike.for_each(|task| count_task(task, false));
        let goes = spares_go && self.covers(state, &core);
        count(&gang.core_charge, gang.highest_priority, goes);
    }

    /// Whether the tasks could go too.
    pub fn covers(&mut self, state: &State, tasks: &[TaskKey]) -> bool {
        let budgets = || tasks.iter().filter_map(|&task| state[task].budget);
        budgets().for_each(|budget| *self.0.entry(budget).or_default() += 1);
        let may_go =
            tasks.iter().all(|&task| !(state[task].is_protected || state[task].is_resident))
                && budgets().all(|budget| self.0[&budget] <= state[budget].left());
        budgets().filter(|_| !may_go).for_each(|budget| *self.0.entry(budget).or_default() -= 1);
        may_go
    }
}

/// Where a change to a victim shows: on a lone task's node, or in its gang.
#[derive(Clone, Copy)]
pub enum Source {
    Node(NodeKey),
    Gang(JobKey),
}
