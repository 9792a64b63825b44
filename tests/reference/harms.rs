//! Describes victims to the policy, afresh for every choice, and sorts them by its answers.

use std::sync::Arc;

use apportion_core::policy::{TaskFacts, VictimInputs};
use apportion_core::{amounts_per_unit, seconds};

use super::Reference;
use super::laws::{Case, Claimer};
use super::prospect::Prospect;
use super::state::{Member, Terms, node_id, task_id};
use super::vector::Vector;
use super::victims::Victim;

impl Reference {
    /// The victims that the policy does not protect, the first to go first.
    pub(super) fn in_order(&mut self, case: &Case, asking: &TaskFacts) -> Vec<Victim> {
        let (claimer, prospect, mut victims) = (case.claimer, case.prospect, case.victims.clone());

        let tasks: Vec<usize> = victims.iter().flat_map(|victim| victim.tasks.clone()).collect();
        if tasks.is_empty() {
            return victims;
        }
        let excess = self.excess_fractions(prospect);
        let facts: Vec<TaskFacts> =
            tasks.iter().map(|&task| self.facts(task, &excess, prospect)).collect();

        let view = Arc::make_mut(&mut self.view);
        view.forget_batch();
        for (&task, facts) in tasks.iter().zip(&facts) {
            let subject = self.jobs[self.tasks[task].job].subject.clone();
            view.introduce_task(facts.id, facts.job, subject);
        }
        if let Claimer::Asker(asker) = claimer
            && asking.id != 0
        {
            view.introduce_task(asking.id, asking.job, self.jobs[asker.job].subject.clone());
        }
        let policy = self.victims.as_mut().unwrap();
        let mut answers = policy.assess(&self.view, asking, &facts).unwrap().into_iter();
        for victim in &mut victims {
            victim.harms = answers.by_ref().take(victim.tasks.len()).flatten().collect();
        }
        if victims.extract_if(.., |victim| victim.harms.len() < victim.tasks.len()).count() > 0 {
            self.count("choices in which the policy protects");
        }
        let order = |it: &Victim| {
            (it.opt_outs > 0, it.harm().tier, it.harm().cost, it.tasks.last().copied(), it.is_gang)
        };
        victims.sort_by(|a, b| order(a).partial_cmp(&order(b)).unwrap());
        victims
    }

    /// All of a job's equal tasks are described as the first was in this pass.
    pub(super) fn describe_asker(
        &self,
        job: usize,
        terms: &Terms,
        described: &mut Vec<(usize, Terms, TaskFacts)>,
    ) -> TaskFacts {
        if !self.inputs().asking {
            return self.nobody(self.jobs[job].queue);
        }
        if let Some((.., facts)) = described.iter().find(|it| it.0 == job && it.1 == *terms) {
            return facts.clone();
        }
        let prospect = self.prospect(&Default::default());
        let excess = self.excess_fractions(&prospect);
        let first = self.jobs[job].asks[self.jobs[job].ask(terms).unwrap()].tasks[0];
        let facts = self.facts(first, &excess, &prospect);
        described.push((job, terms.clone(), facts.clone()));
        facts
    }

    /// Stands for the asker where there is none, or the policy does not read it.
    pub(super) fn nobody(&self, queue: usize) -> TaskFacts {
        TaskFacts {
            queue: if self.inputs().asking { Member::Queue(queue).id() } else { 0 },
            resources: self.in_units(&Vector::default()).collect(),
            ..TaskFacts::default()
        }
    }

    fn inputs(&self) -> VictimInputs {
        self.victims.as_ref().unwrap().inputs()
    }

    fn facts(&self, index: usize, excess: &[f64], prospect: &Prospect) -> TaskFacts {
        let (task, job) = (&self.tasks[index], &self.jobs[self.tasks[index].job]);
        let (since, amounts) = match task.seat() {
            Some(seat) => (seat.since, seat.grant.charge.clone()),
            None => (task.waiting_since, self.pending(&task.terms.request)),
        };
        let gang_size = match task.seat() {
            _ if job.gang <= 1 => 1,
            Some(_) => {
                let stays = |&it: &usize| {
                    self.tasks[it].job == task.job
                        && self.tasks[it].stays()
                        && !prospect.evicted.contains(&it)
                };
                let mates: Vec<usize> = (0..self.tasks.len()).filter(stays).collect();
                let sets = self.pod_sets(task.job, &mates);
                let is_spare =
                    sets.iter().any(|(set, needed)| set.contains(&index) && *needed < set.len());
                if is_spare { 1 } else { mates.len() as u32 }
            }

            None => job.gang.saturating_sub(job.started).max(1),
        };
        TaskFacts {
            id: task_id(index),
            job: Member::Job(task.job).id(),
            queue: Member::Queue(job.queue).id(),
            node: task.seat().map(|seat| node_id(seat.node)),
            priority: task.terms.priority,
            age: seconds(self.now - since),
            estimate: task.terms.estimate.map(seconds),
            grace: seconds(task.grace),
            evictions: task.evictions,
            gang_size,
            queue_excess: if self.inputs().queue_excess { excess[job.queue] } else { 0.0 },
            resources: self.in_units(&amounts).collect(),
        }
    }

    pub(super) fn in_units(&self, amounts: &Vector) -> impl Iterator<Item = f64> {
        let names = self.resources.iter().enumerate();
        names.map(|(resource, name)| amounts.get(resource) as f64 / amounts_per_unit(name) as f64)
    }

    /// By queue: the largest part of the cluster that it will hold beyond its guarantee.
    fn excess_fractions(&self, prospect: &Prospect) -> Vec<f64> {
        let mut fractions = vec![0.0_f64; self.queues.len()];
        for resource in 0..self.resources.len() {
            let capacity = self.capacity(resource);
            for (index, queue) in self.queues.iter().enumerate() {
                let guaranteed = queue.guaranteed.get(resource);
                if capacity > 0 && (guaranteed > 0 || queue.guaranteed.is_zero()) {
                    let excess = prospect.held[index].get(resource) - guaranteed;
                    fractions[index] = fractions[index].max(excess as f64 / capacity as f64);
                }
            }
        }
        fractions
    }
}
