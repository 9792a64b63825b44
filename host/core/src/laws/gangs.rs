//! Which tasks a running gang can spare.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::model::{Amounts, BudgetKey, ClassKey, JobKey, TaskKey};
use crate::state::{State, Task};

/// A pod set's number, or for one that has none, its class.
pub type SetKey = (u16, Option<ClassKey>);

pub fn set_of(task: &Task) -> SetKey {
    (
        task.template.pod_set.number,
        (task.template.pod_set.number == 0).then_some(task.template.class),
    )
}

#[derive(Default)]
pub struct RunningGang {
    /// Oldest first.
    pub tasks: Vec<TaskKey>,
    pub charge: Amounts,
    pub on_nodes: Amounts,
    /// Any of a set's tasks may go, but these are the ones that go first when the gang goes whole.
    pub spares: Vec<TaskKey>,
    pub spare_counts: FxHashMap<SetKey, u32>,
    /// Without the spares.
    pub core_charge: Amounts,
    pub highest_priority: i32,
    pub opt_outs: u32,
    pub has_protected: bool,
    pub has_residents: bool,
    pub budgets: SmallVec<[(BudgetKey, u32); 1]>,
}

impl RunningGang {
    pub fn of(state: &State, job: JobKey) -> Self {
        let mut gang = Self { highest_priority: i32::MIN, ..Self::default() };
        gang.tasks.extend(state[job].placed.iter().filter(|&&task| !state[task].is_leaving()));
        gang.tasks.sort_unstable_by_key(|&task| state[task].id);
        for task in gang.tasks.iter().map(|&task| &state[task]) {
            gang.charge.add(&task.assignment().grant.charge);
            gang.on_nodes.add(&task.assignment().grant.on_node);
            gang.highest_priority = gang.highest_priority.max(task.template.priority);
            gang.opt_outs += u32::from(!task.preemptible);
            gang.has_protected |= task.is_protected;
            gang.has_residents |= task.is_resident;
            match gang.budgets.iter_mut().find(|(budget, _)| Some(*budget) == task.budget) {
                Some((_, tasks)) => *tasks += 1,
                None => gang.budgets.extend(task.budget.map(|budget| (budget, 1))),
            }
        }
        gang.core_charge = gang.charge.clone();
        if state[job].started > state[job].minimum {
            gang.find_spares(state, job);
        }
        gang
    }

    pub fn can_spare(&self, task: &Task) -> bool {
        self.spare_counts.contains_key(&set_of(task))
    }

    fn find_spares(&mut self, state: &State, job: JobKey) {
        let mut by_set = FxHashMap::<SetKey, Vec<TaskKey>>::default();
        self.tasks.iter().for_each(|&it| by_set.entry(set_of(&state[it])).or_default().push(it));
        let mut sets: Vec<(SetKey, Vec<TaskKey>)> = by_set.into_iter().collect();
        sets.sort_unstable_by_key(|(key, tasks)| (key.0, state[tasks[0]].id));
        let least = |tasks: &[TaskKey]| {
            (state[tasks[0]].template.pod_set.minimum.max(1) as usize).min(tasks.len())
        };
        let finished = (state[job].started as usize).saturating_sub(self.tasks.len());
        let kept = finished + sets.iter().map(|(_, tasks)| least(tasks)).sum::<usize>();
        let mut lacking = (state[job].minimum as usize).saturating_sub(kept);
        for (key, tasks) in &sets {
            let more = lacking.min(tasks.len() - least(tasks));
            lacking -= more;
            let spares = &tasks[least(tasks) + more..];
            self.spare_counts.extend((!spares.is_empty()).then_some((*key, spares.len() as u32)));
            self.spares.extend(spares);
        }
        for &spare in &self.spares {
            self.core_charge.subtract(&state[spare].assignment().grant.charge);
        }
    }
}

/// Each gang that has been met: it is judged once, however many nodes it is on.
#[derive(Default)]
pub struct Gangs(FxHashMap<JobKey, Arc<RunningGang>>);

impl Gangs {
    pub fn of(&mut self, state: &State, job: JobKey) -> &Arc<RunningGang> {
        self.0.entry(job).or_insert_with(|| Arc::new(RunningGang::of(state, job)))
    }
}
