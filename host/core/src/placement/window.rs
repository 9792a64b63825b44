//! What a job may use of the free room, without delaying those ahead of it.

use super::Profile;
use super::head_start::HeadStart;
use crate::index::{Cluster, PreFilter};
use crate::model::*;
use crate::state::{Node, State};

pub enum Window {
    Head(HeadStart),
    /// For all the jobs that have been planned.
    Line(Profile),
}

impl Window {
    /// `None` if the head's start cannot be foreseen, so that nothing need wait for it.
    pub fn before(cluster: Cluster<'_>, job: JobKey, head: &[PodSet]) -> Option<Self> {
        HeadStart::of(cluster, job, head).map(Self::Head)
    }

    /// What all of the gang's tasks may have of a node.
    pub fn room_on(&self, state: &State, node: &Node, gang: &[PodSet]) -> Space {
        match self {
            Self::Head(it) => it.room_on(state, node, gang),
            Self::Line(it) => it.room_on(node, gang),
        }
    }

    /// A quick test, which passes all that could start.
    pub fn might_admit(&self, state: &State, gang: &[PodSet]) -> bool {
        if let Self::Line(it) = self { it.might_admit(state, gang) } else { true }
    }

    pub fn narrow<'a>(&self, filter: PreFilter<'a>) -> PreFilter<'a> {
        if let Self::Head(it) = self { it.narrow(filter) } else { filter }
    }

    /// For a job that passed the pre-filter, and could not start.
    pub fn note_failure(&mut self, cluster: Cluster<'_>) {
        if let Self::Head(it) = self {
            it.tighten(cluster);
        }
    }

    pub(super) fn admits(
        &self,
        state: &State,
        template: &Template,
        node: &Node,
        grant: &Grant,
    ) -> bool {
        match self {
            Self::Head(it) => it.admits(state, template, node, grant),
            Self::Line(it) => it.admits(template, node, grant),
        }
    }

    /// For one task. With a `sign` of -1, gives back.
    pub(super) fn spend(&mut self, state: &State, taken: &PodSetAssignment, sign: i64) {
        match self {
            Self::Head(it) => it.spend(state, taken, sign),
            Self::Line(it) => it.spend(taken, sign),
        }
    }
}
