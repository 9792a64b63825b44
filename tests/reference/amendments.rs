//! Events in which a node, a gang or a rule changes under the scheduler.

use apportion_core::{Millis, NodeSpec};

use super::Reference;
use super::rules::Resident;
use super::state::Claim;

impl Reference {
    /// Its tasks and promises stay, and its reservation goes.
    pub fn update_node(&mut self, node: usize, spec: NodeSpec) {
        self.reservations.retain(|held| !held.claims.contains_key(&node));
        self.former_processors.push(self.processor(node));
        self.break_promises("promises that lost their node or gang", |this, promise| {
            let topologies = promise
                .claims
                .iter()
                .filter(|it| it.node == node)
                .flat_map(|it| &it.terms.request.topology);
            topologies
                .flat_map(|it| &it.required)
                .any(|label| this.nodes[node].spec.labels.get(label) != spec.labels.get(label))
        });
        self.nodes[node].capacity = self.intern(&spec.resources).as_installed();
        self.nodes[node].spec = spec;
        self.describe_node(node);
    }

    pub fn set_tainted(&mut self, node: usize, is_tainted: bool) {
        self.sites.set_tainted(node, is_tainted);
        self.constraints_changed();
    }

    /// Room is held only where its tasks could go.
    pub fn constraints_changed(&mut self) {
        for held in std::mem::take(&mut self.reservations) {
            let suits = held.parts.iter().all(|&Claim { ref terms, node, .. }| {
                self.suits(&terms.request, node) && self.grants(&terms.request).on(node).is_some()
            });
            if suits {
                self.reservations.push(held);
            } else {
                self.count("reservations on a node that no longer suits");
            }
        }
    }

    /// For a task of another scheduler.
    pub fn count_stranger(&mut self, stranger: Resident, change: i64) {
        self.sites.add(stranger, change);
    }

    pub fn set_gang(&mut self, job: usize, size: u32) {
        self.jobs[job].gang = size;
        self.review_reservation(job);
    }

    pub fn withdraw(&mut self, task: usize) {
        if self.tasks[task].seat().is_some() {
            self.requeue(task);
        }
        self.finish(task);
    }

    pub fn expect_exit(&mut self, task: usize, by: Millis) {
        if self.tasks[task].stays() {
            self.begin_leaving(task, by);
        }
    }
}
