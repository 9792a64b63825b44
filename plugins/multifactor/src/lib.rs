//! Slurm's multifactor job priority.

mod associations;
mod fairshare;

use std::sync::Mutex;

use apportion_policy::{
    Account, Claimant, Fairness, Id, Needs, Place, Policy, Scope, Settings, host,
};
use tres::{Billing, Weights};

use crate::associations::Tree;

const WEEK: u32 = 7 * 24 * 3600;

pub struct Multifactor {
    age: u32,
    max_age: u32,
    fairshare: u32,
    classic: bool,
    billing: Billing,
    size: u32,
    favor_small: bool,
    tres: Weights,
    /// The weight of each factor that a queue property gives.
    properties: Vec<(String, u32)>,
    /// Only a memo: reading every queue for every job would be too slow.
    points: Mutex<QueuePoints>,
}

/// What each queue adds to its jobs' priority, as of one refresh.
#[derive(Default)]
struct QueuePoints {
    at: f64,
    by_id: Vec<(Id, f64)>,
}

impl QueuePoints {
    fn get(&self, queue: Id, now: f64) -> Option<f64> {
        let found = self.by_id.binary_search_by_key(&queue, |&(id, _)| id);
        found.ok().filter(|_| self.at == now).map(|position| self.by_id[position].1)
    }
}

impl Policy for Multifactor {
    fn configure(settings: &mut Settings) -> Result<Self, String> {
        host::by_arrival(false, false, false);
        let mut policy = Self {
            age: settings.take_or("age", 1000)?,
            max_age: settings.take_or("max-age", WEEK)?,
            fairshare: settings.take_or("fairshare", 10_000)?,
            classic: settings.take_or("classic", false)?,
            billing: Billing::configure(settings)?,
            size: settings.take_or("size", 1000)?,
            favor_small: settings.take_or("favor-small", false)?,
            tres: settings.take_or("tres", Weights::default())?,
            properties: Vec::new(),
            points: Mutex::default(),
        };
        for factor in ["association", "partition", "qos"] {
            let weight = settings.take(factor)?.filter(|&weight| weight > 0);
            policy.properties.extend(weight.map(|it| (format!("multifactor.{factor}"), it)));
        }
        if policy.max_age == 0 {
            return Err("setting `max-age` must be at least 1 second".to_owned());
        }
        Ok(policy)
    }

    fn needs(&self) -> Needs {
        Needs::HISTORY | Needs::CLOCK
    }

    fn scope(&self) -> Scope {
        Scope::Flat
    }
}

impl Fairness for Multifactor {
    fn rank(&self, job: &Claimant) -> Place {
        let now = host::now();
        let age = ((now - job.submitted) / f64::from(self.max_age)).clamp(0.0, 1.0);
        let size = self.size_of(job);
        let priority = f64::from(self.age) * age
            + f64::from(self.size) * if self.favor_small { 1.0 - size } else { size }
            + self.tres.sum(job, requested)
            + self.points_of(job.parent, now)
            + f64::from(job.priority);
        // Slurm's priorities are whole numbers, and equal ones go by submission.
        Place::highest(priority.clamp(0.0, u32::MAX.into()).floor())
    }
}

impl Multifactor {
    /// With a `billing` of its own the policy is Slurm's, whose size counts only processors.
    fn size_of(&self, job: &Claimant) -> f64 {
        let cores = job.accounts.first().map_or(0.0, requested);
        match &self.billing {
            Billing::Given(_) => cores,
            Billing::CoresAndDevices(devices) => {
                devices.fold(&job.accounts, cores, |size, it| size.max(requested(it)))
            }
        }
    }

    fn points_of(&self, queue: Id, now: f64) -> f64 {
        let mut points = self.points.lock().expect("a panic ends the instance");
        points.get(queue, now).unwrap_or_else(|| {
            let Some(tree) = Tree::around(queue, &self.billing) else { return 0.0 };
            *points = QueuePoints { at: now, by_id: self.score(&tree) };
            points.get(queue, now).unwrap_or(0.0)
        })
    }

    fn score(&self, tree: &Tree) -> Vec<(Id, f64)> {
        let factors =
            if self.classic { fairshare::classic(tree) } else { fairshare::fair_tree(tree) };
        let weighted = factors.into_iter().map(|factor| f64::from(self.fairshare) * factor);
        let mut points: Vec<_> = tree.0.iter().map(|it| it.id).zip(weighted).collect();
        for (property, weight) in &self.properties {
            let read = |id| host::label(id, property)?.trim().parse::<u32>().ok();
            let values: Vec<_> = points.iter().map(|&(id, _)| read(id).unwrap_or(0)).collect();
            let highest = values.iter().copied().fold(1, u32::max);
            for ((_, points), value) in points.iter_mut().zip(values) {
                *points += f64::from(*weight) * f64::from(value) / f64::from(highest);
            }
        }
        points.sort_unstable_by_key(|&(id, _)| id);
        points
    }
}

/// The fraction of the cluster that a job holds or waits for.
fn requested(account: &Account) -> f64 {
    let asked = account.allocated + account.pending;
    if account.capacity > 0.0 { (asked / account.capacity).min(1.0) } else { 0.0 }
}

apportion_policy::export!(Multifactor: fairness);
