//! Where each waiting job stands among those that it competes with directly.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::index::{Cluster, Pending};
use crate::model::{JobId, JobKey, Key, Member, QueueKey, ROOT};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlaceInLine {
    /// The job's own, or the root under a flat policy.
    pub queue: Arc<str>,
    /// From 1.
    pub position: usize,
    pub of: usize,
}

/// The jobs that wait and are not held, by their present ranks.
#[derive(Default)]
pub struct Line(FxHashMap<JobId, PlaceInLine>);

impl Line {
    /// All must have been ranked.
    pub(crate) fn of(cluster: Cluster<'_>) -> Self {
        let (state, pending, mut line) = (cluster.state, cluster.pending(), Self::default());
        let mut owners = vec![ROOT];
        while let Some(owner) = owners.pop() {
            let members = unheld(&pending, owner);
            for (member, position) in members.iter().zip(1..) {
                let (queue, of) = (state[owner].path.clone(), members.len());
                match *member {
                    Member::Queue(below) => owners.push(below),
                    Member::Job(job) => {
                        _ = line.0.insert(state[job].id, PlaceInLine { queue, position, of })
                    }
                }
            }
        }
        line
    }

    pub fn place_of(&self, job: JobId) -> Option<&PlaceInLine> {
        self.0.get(&job)
    }
}

/// For one job that is not held, whose rivals have been ranked.
pub(super) fn place_of(cluster: Cluster<'_>, job: JobKey) -> Option<PlaceInLine> {
    let pending = cluster.pending();
    let (member, owner) = pending.ranked_path(cluster.state, job).next()?;
    let members = unheld(&pending, owner);
    let position = members.iter().position(|it| *it == member)? + 1;
    Some(PlaceInLine { queue: cluster.state[owner].path.clone(), position, of: members.len() })
}

/// In rank order.
pub(super) fn unheld(pending: &Pending, owner: QueueKey) -> Vec<Member> {
    let mut members = Vec::new();
    pending.inside(owner).for_each(|member| members.push(Member::at(member)));
    members.retain(|&member| !pending.entry(member).is_held());
    members
}
