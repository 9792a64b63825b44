//! Which waiting tasks the maximums and limits would let start, if there were nodes for all.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::reasons::{full_quota, over_quota};
use crate::index::{Cluster, Pending};
use crate::model::*;
use crate::outcome::WaitReason;

use crate::state::{Job, Quota, State};

/// Jobs take the room in rank order, and gangs whole. What is too large is passed over.
pub struct QuotaForecast<'a> {
    state: &'a State,
    /// Copies of those that have been charged.
    supposed: FxHashMap<QuotaKey, Quota>,
    left_out: FxHashMap<TaskKey, Rc<WaitReason>>,
}

impl<'a> QuotaForecast<'a> {
    /// Whether any job waits under a quota.
    fn has_work(state: &State) -> bool {
        state.jobs().values().any(|job| job.waits() && quotas_of(state, job).next().is_some())
    }

    pub(crate) fn new(cluster: Cluster<'a>) -> Self {
        let state = cluster.state;
        let mut forecast =
            Self { state, supposed: FxHashMap::default(), left_out: FxHashMap::default() };
        if Self::has_work(state) {
            forecast.serve_queue(&cluster.pending(), ROOT);
        }
        forecast
    }

    /// What would hold the task back, once those ahead of it had started.
    pub fn holding(&self, id: TaskId) -> Option<&WaitReason> {
        self.state.task(id).ok()?;
        self.left_out.get(&id.key).map(Rc::as_ref)
    }

    /// For work of the job that is no task yet. It takes its room behind all that came before, or
    /// is told what holds it back.
    pub fn add(&mut self, job: JobId, resources: &Quantities) -> Result<Option<WaitReason>, Error> {
        let (job, names) = (self.state.job(job)?, self.state.resources().all());
        check_quantities(resources)?;
        // No quota bounds a resource that has never been named.
        let charge =
            Amounts::from_fn(names.len(), |it| resources.get(&names[it]).map_or(0, |it| *it));
        Ok(self.charge(job, &charge).err())
    }

    fn serve_queue(&mut self, pending: &Pending, owner: QueueKey) {
        let state = self.state;
        pending.inside(owner).for_each(|member| match Member::at(member) {
            member if pending.entry(member).is_held() => {}
            Member::Queue(queue) => self.serve_queue(pending, queue),
            Member::Job(job) => self.serve_job(&state[job]),
        });
    }

    fn serve_job(&mut self, job: &Job) {
        let state = self.state;
        if quotas_of(state, job).next().is_none() {
            return;
        }
        let gang = job.gang(0).filter(|_| job.next_gang_size() > 1).unwrap_or_default();
        let of_gang = (!gang.is_empty()).then(|| self.charge(job, &state.least_charge(&gang)));
        let of_gang = of_gang.and_then(Result::err).map(Rc::new);
        for ask in &job.asks {
            let set = gang.iter().find(|set| set.template == ask.template);
            let served = set.filter(|_| of_gang.is_none()).map_or(0, |set| set.count);
            let (charge, mut why) =
                (&state[ask.template.class].grants.least_charge, of_gang.clone());
            for &task in ask.tasks.iter().skip(served as usize) {
                why = why.or_else(|| self.charge(job, charge).err().map(Rc::new));
                self.left_out.extend(why.clone().map(|why| (task, why)));
            }
        }
    }

    fn charge(&mut self, job: &Job, charge: &Amounts) -> Result<(), WaitReason> {
        let state = self.state;
        let quotas =
            || quotas_of(state, job).map(|key| self.supposed.get(&key).unwrap_or(&state[key]));
        if let Some(why) =
            over_quota(state, quotas(), charge).or_else(|| full_quota(state, job, quotas, charge))
        {
            return Err(why);
        }
        for key in quotas_of(state, job) {
            self.supposed
                .entry(key)
                .or_insert_with(|| state[key].clone())
                .suppose_started(job, charge);
        }
        Ok(())
    }
}

pub(super) fn quotas_of<'a>(state: &'a State, job: &'a Job) -> impl Iterator<Item = QuotaKey> {
    state[job.queue].quotas.iter().chain(&job.limits).copied()
}
