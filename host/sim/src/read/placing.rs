//! A queue tree with its placement rules and ACLs, which grows as jobs are given their leaves.

use std::sync::Arc;

use apportion_config::QueueConfig;
use apportion_config::queues::{ChildTemplate, NAMESPACE_TAG, Placer, Submission};
use apportion_core::{Labels, NOBODY};

use super::leaves::Leaves;
use crate::workload::Job;

pub(crate) struct Placing {
    pub leaves: Leaves,
    placer: Placer,
}

impl Placing {
    pub fn new(config: &QueueConfig) -> Self {
        Self { leaves: Leaves::new(config.root.clone()), placer: Placer::new(Some(config)) }
    }

    pub fn has_rules(&self) -> bool {
        self.placer.has_rules()
    }

    /// Whether the job's leaf is chosen for it. If not, it has the one that it names.
    pub fn chooses_for(&self, job: &Job) -> bool {
        self.has_rules() || job.origin.goes_by_namespace()
    }

    /// The job's leaf, or why it can have none.
    pub fn place(&mut self, job: &Job) -> Result<Arc<str>, String> {
        let namespace = job.origin.namespace.iter();
        let tags: Labels = namespace.map(|it| (NAMESPACE_TAG.to_owned(), it.to_string())).collect();
        let submission = Submission {
            queue: job.origin.queue.as_deref(),
            user: job.user.as_deref().unwrap_or(NOBODY),
            groups: &job.groups,
            tags: &tags,
            quota: &ChildTemplate::default(),
        };
        if !self.chooses_for(job) {
            let path = job.origin.named_leaf()?;
            return self.placer.check_access(&path, &submission).map(|()| path.into());
        }
        let path = self.placer.place(&submission)?;
        self.leaves.ensure_as(&path, self.placer.queue(&path))?;
        Ok(path.into())
    }
}
