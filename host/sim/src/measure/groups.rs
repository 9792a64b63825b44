//! Sorts jobs into those who share the cluster: queues in their tree, users, or the jobs themselves.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use apportion_config::queues::walk;
use apportion_core::QueueSpec;
use serde::Serialize;

use super::division::Claimant;
use super::stock::Stock;
use crate::workload::{Job, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grouping {
    Queues,
    Users,
    Jobs,
}

impl Grouping {
    pub(crate) fn name_of(self, job: &Job) -> &str {
        match self {
            Self::Queues => &job.queue,
            Self::Users => job.user.as_deref().unwrap_or("nobody"),
            Self::Jobs => &job.name,
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Queues => "queues",
            Self::Users => "users",
            Self::Jobs => "jobs",
        }
    }
}

pub(super) struct Groups {
    grouping: Grouping,
    /// Sorted, but for jobs, which keep their order.
    pub names: Vec<Arc<str>>,
    /// The group of each job.
    pub of_job: Vec<u32>,
}

impl Groups {
    pub fn of(workload: &Workload, grouping: Grouping) -> Self {
        let jobs = workload.jobs.iter();
        let name = |job| grouping.name_of(job);
        if grouping == Grouping::Jobs {
            return Self {
                grouping,
                of_job: (0..jobs.len() as u32).collect(),
                names: jobs.map(|job| job.name.clone()).collect(),
            };
        }
        let mut numbers: BTreeMap<&str, u32> = BTreeMap::new();
        jobs.clone().for_each(|job| _ = numbers.entry(name(job)).or_default());
        (0..).zip(numbers.values_mut()).for_each(|(number, slot)| *slot = number);
        Self {
            grouping,
            of_job: jobs.map(|job| numbers[name(job)]).collect(),
            names: numbers.into_keys().map(Arc::from).collect(),
        }
    }

    pub fn display_name(&self, group: usize, workload: &Workload) -> String {
        let name = &*self.names[group];
        let is_path = self.grouping == Grouping::Queues;
        if is_path { workload.display_names.of(name) } else { name }.to_owned()
    }

    pub fn members(&self) -> Vec<Vec<usize>> {
        let mut members = vec![Vec::new(); self.names.len()];
        self.of_job.iter().enumerate().for_each(|(job, &group)| members[group as usize].push(job));
        members
    }

    /// The groups, then the root, then the other queues above them. Only queues have any terms.
    pub fn tree(&self, root: &QueueSpec, stock: &Stock<'_>) -> Vec<Claimant> {
        let plain = Claimant { parent: self.names.len(), terms: None };
        let mut tree = vec![plain.clone(); self.names.len() + 1];
        if self.grouping != Grouping::Queues {
            return tree;
        }
        let specs: BTreeMap<String, &QueueSpec> = walk(root).into_iter().collect();
        let mut parents: BTreeMap<&str, usize> = [("root", plain.parent)].into();
        for (group, leaf) in self.names.iter().enumerate() {
            let (mut path, mut index) = (&**leaf, group);
            while let Some((above, _)) = path.rsplit_once('.') {
                let is_new = !parents.contains_key(above);
                let parent = *parents.entry(above).or_insert(tree.len());
                let terms = specs.get(path).map(|spec| Rc::new(stock.terms_of(spec)));
                tree[index] = Claimant { parent, terms };
                if !is_new {
                    break;
                }
                tree.push(plain.clone());
                (path, index) = (above, parent);
            }
        }
        tree
    }
}
