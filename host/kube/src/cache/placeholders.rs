//! Tasks of the core that hold room for the members of task groups. None of them is a pod.

use std::collections::BTreeSet;
use std::sync::Arc;

use apportion_core::{TaskId, Topology};
use rustc_hash::FxHashMap;

use crate::facts::JobKey;
use crate::rules::Class;

pub struct Placeholder {
    pub task: TaskId,
    /// Its position among the declared groups.
    pub group: usize,
    pub topology: Option<Arc<Topology>>,
    pub has_room: bool,
    /// A class is forgotten once nobody holds it.
    _class: Class,
}

#[derive(Default)]
pub struct Placeholders {
    /// In order of task.
    by_job: FxHashMap<JobKey, Vec<Placeholder>>,
    by_task: FxHashMap<TaskId, JobKey>,
    dirty_jobs: BTreeSet<JobKey>,
}

impl Placeholders {
    pub fn of(&self, job: &JobKey) -> &[Placeholder] {
        self.by_job.get(job).map_or(&[], Vec::as_slice)
    }

    pub fn job_of(&self, task: TaskId) -> Option<JobKey> {
        self.by_task.get(&task).cloned()
    }

    pub fn add(
        &mut self,
        job: &JobKey,
        task: TaskId,
        group: usize,
        topology: Option<Arc<Topology>>,
        class: Class,
    ) {
        self.by_task.insert(task, job.clone());
        let placeholder = Placeholder { task, group, topology, has_room: false, _class: class };
        self.by_job.entry(job.clone()).or_default().push(placeholder);
    }

    /// They come one by one if a member was bound by someone else while they waited.
    pub fn set_placed(&mut self, task: TaskId) {
        if let Some(job) = self.by_task.get(&task)
            && let Some(all) = self.by_job.get_mut(job)
            && let Ok(position) = all.binary_search_by_key(&task, |it| it.task)
        {
            all[position].has_room = true;
            self.dirty_jobs.insert(job.clone());
        }
    }

    pub fn remove(&mut self, task: TaskId) {
        if let Some(job) = self.by_task.remove(&task)
            && let Some(all) = self.by_job.get_mut(&job)
        {
            all.retain(|it| it.task != task);
        }
    }

    pub fn remove_all(&mut self, job: &JobKey) -> Vec<TaskId> {
        let tasks = self.by_job.remove(job).into_iter().flatten().map(|it| it.task);
        tasks.inspect(|task| _ = self.by_task.remove(task)).collect()
    }

    pub(super) fn take_dirty_jobs(&mut self) -> BTreeSet<JobKey> {
        std::mem::take(&mut self.dirty_jobs)
    }
}
