//! A copy of the books as they will be once evictions under way, and those of a plan, are done.

use std::collections::BTreeSet;

use apportion_core::policy::Harm;

use super::Reference;
use super::rules::Sites;
use super::state::{Claim, Node};
use super::vector::Vector;
use super::victims::Victim;

#[derive(Clone, Default)]
pub struct Plan {
    /// In the order in which they were taken.
    pub victims: Vec<Victim>,
    pub claims: Vec<Claim>,
    /// It does not leave every guarantee whole.
    pub breaks: bool,
}

impl Plan {
    /// Lower is better.
    pub fn score(&self) -> (bool, bool, usize, i64, f64, usize) {
        let harm = self.victims.iter().fold(Harm::NOTHING, |sum, victim| sum + victim.harm());
        let sum = |of: fn(&Victim) -> usize| self.victims.iter().map(of).sum::<usize>();
        let tasks = sum(|it| it.tasks.len());
        (tasks > 0, self.breaks, sum(|it| it.opt_outs), harm.tier, harm.cost, tasks)
    }
}

pub struct Prospect {
    /// By node.
    pub rooms: Vec<Vector>,
    /// By queue.
    pub held: Vec<Vector>,
    pub sites: Sites,
    /// By the plan.
    pub evicted: BTreeSet<usize>,
}

impl Prospect {
    /// For claims that it already counts.
    pub fn has_room_for(&self, claims: &[Claim]) -> bool {
        claims.iter().all(|claim| {
            claim.grant.on_node.positive().all(|resource| self.rooms[claim.node].is_sound(resource))
        })
    }
}

impl Reference {
    pub(super) fn prospect(&self, plan: &Plan) -> Prospect {
        let mut rooms: Vec<Vector> = self.nodes.iter().map(Node::future_room).collect();
        let mut held: Vec<Vector> = self.queues.iter().map(|it| it.books.will_hold()).collect();
        let mut sites = self.sites.clone();
        for task in self.tasks.iter().filter(|task| task.is_leaving()) {
            sites.add(task.terms.on(task.seat().unwrap().node), -1);
        }
        for victim in &plan.victims {
            victim.residents.iter().for_each(|&resident| sites.add(resident, -1));
            victim.freed.iter().for_each(|(&node, freed)| rooms[node].add(freed, 1));
            self.path_from(victim.leaf).for_each(|queue| held[queue].add(&victim.charge, -1));
        }
        for Claim { job, terms, node, grant } in &plan.claims {
            sites.add(terms.on(*node), 1);
            rooms[*node].add(&grant.on_node, -1);
            self.path_from(self.jobs[*job].queue).for_each(|it| held[it].add(&grant.charge, 1));
        }
        let evicted = plan.victims.iter().flat_map(|victim| victim.tasks.clone()).collect();
        Prospect { rooms, held, sites, evicted }
    }

    /// By how much the queue will be over its maximum.
    pub(super) fn overrun(&self, queue: usize, prospect: &Prospect) -> Vector {
        let mut over = Vector::default();
        for (&resource, &max) in &self.queues[queue].max {
            over.set(resource, (prospect.held[queue].get(resource) - max).max(0));
        }
        over
    }

    /// Positive in the resources of the claims in which one of their queues will be over its maximum.
    pub(super) fn overdraft(&self, claims: &[Claim], prospect: &Prospect) -> Vector {
        let mut overdraft = Vector::default();
        for claim in claims {
            for queue in self.path_from(self.jobs[claim.job].queue) {
                let over = self.overrun(queue, prospect);
                for resource in over.positive().filter(|&it| claim.grant.charge.get(it) > 0) {
                    overdraft.set(resource, over.get(resource));
                }
            }
        }
        overdraft
    }
}
