//! Who may ask for evictions, when, and in which order.

use smallvec::SmallVec;

use super::laws::Asker;
use crate::ids::Index;
use crate::jobs::{Job, Terms, Unit};
use crate::line::{Gate, Member, QueueGate, Rank};
use crate::policy::Fault;
use crate::queues::ROOT;
use crate::scheduler::Scheduler;
use crate::{Backfill, Millis};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct AskKind {
    leaf: Index,
    shape: Index,
    priority: i32,
}

type RankPath = SmallVec<[Rank; 4]>;

impl Scheduler {
    pub(super) fn serve_askers(&mut self) -> Result<(), Fault> {
        if !self.settings.preemption {
            return Ok(());
        }
        while !self.is_spent()
            && self.queues[ROOT].line.members.summary().due <= self.now()
            && self.serve_best_asker()?
        {}
        if let Some(&(due, _)) = self.preemption.alarms.first() {
            self.pass.wake_by(due);
        }
        Ok(())
    }

    fn serve_best_asker(&mut self) -> Result<bool, Fault> {
        let head = self.strict_head()?;
        self.begin_sweep();
        self.preemption.planless.clear();
        let mut gate = Gate { due: self.now(), queues: QueueGate::Open, ..Gate::OPEN };
        // After this many failures it is cheaper to rule out whole kinds of asks than go on.
        let mut patience = 4 + self.preemption.asks.len() / 8;
        while let Some(job) = self.next_job(&gate)? {
            if head.as_ref().is_some_and(|head| self.rank_path(job) > *head) {
                break;
            }
            let mut choice = 0;
            while let Some(unit) = self.jobs[job].unit(choice) {
                if self.due(&self.jobs[job], &unit) <= self.now() && self.make_room(job, &unit)? {
                    return Ok(true);
                }
                choice += 1;
            }
            self.pass_over(Member::Job(job));
            if gate.queues == QueueGate::Open {
                patience -= 1;
                if patience == 0 {
                    self.mark_hopeful_shapes();
                    gate.queues = QueueGate::HopefulShapes;
                }
            }
        }
        Ok(false)
    }

    /// Under `none`, nobody who ranks behind this may start, by eviction or otherwise.
    fn strict_head(&mut self) -> Result<Option<RankPath>, Fault> {
        if self.settings.backfill != Backfill::None {
            return Ok(None);
        }
        self.begin_sweep();
        while let Some(job) = self.next_job(&Gate::OPEN)? {
            if self.jobs[job].units().any(|unit| self.lacks_only_room(job, &unit)) {
                return Ok(Some(self.rank_path(job)));
            }
            self.pass_over(Member::Job(job));
        }
        Ok(None)
    }

    /// From the root down.
    fn rank_path(&self, job: Index) -> RankPath {
        let mut path: RankPath =
            self.ranked_path(job).map(|(member, _)| self.standing(member).rank).collect();
        path.reverse();
        path
    }

    /// A gang can have a plan only if one of its tasks might have one alone.
    fn mark_hopeful_shapes(&mut self) {
        self.queues.indices().for_each(|queue| self.queues[queue].hopeful_shapes = 0);
        let kinds: Vec<AskKind> = self.preemption.asks.keys().copied().collect();
        for AskKind { leaf, shape, priority } in kinds {
            let reach = self.reach(leaf, &self.shapes[shape].grants.most_charge);
            let asker = Asker { leaf, job: None, priority, reach };
            let mask = self.shapes.mask_of(shape);
            if self.queues[leaf].hopeful_shapes & mask == 0
                && self.has_rights(&asker)
                && self.has_hope(&asker, shape)
            {
                for queue in self.queues.path_from(leaf).collect::<Vec<_>>() {
                    self.queues[queue].hopeful_shapes |= mask;
                }
            }
        }
    }

    /// When the unit will have waited its queue's delay.
    fn due(&self, job: &Job, unit: &Unit) -> Millis {
        let newest = job.asks_of(unit).map(|(ask, count)| ask.tasks[count as usize - 1]);
        let since = newest.map(|task| self.tasks[task].waiting_since).max();
        since
            .filter(|_| unit.iter().all(|(terms, _)| terms.may_evict))
            .map_or(Millis::MAX, |since| {
                since.saturating_add(self.queues[job.queue].spec.preemption.delay)
            })
    }

    /// Sets the job's alarm, and returns when it first may, or could, ask.
    pub(in crate::scheduler) fn set_alarm(&mut self, index: Index) -> Millis {
        let job = &self.jobs[index];
        let (mut first, mut alarm) = (Millis::MAX, Millis::MAX);
        if self.queues[job.queue].may_evict {
            for due in job.units().map(|unit| self.due(job, &unit)) {
                first = first.min(due);
                alarm = if due > self.now() { alarm.min(due) } else { alarm };
            }
        }
        let old = std::mem::replace(&mut self.jobs[index].alarm, alarm);
        if old != alarm {
            self.preemption.alarms.remove(&(old, index));
            if alarm != Millis::MAX {
                self.preemption.alarms.insert((alarm, index));
            }
        }
        first
    }

    pub(super) fn ring_alarms(&mut self) {
        while let Some(&(due, job)) = self.preemption.alarms.first()
            && due <= self.now()
        {
            self.set_alarm(job);
        }
    }

    pub(in crate::scheduler) fn count_ask(&mut self, leaf: Index, terms: &Terms, change: i32) {
        if !self.queues[leaf].may_evict {
            return;
        }
        let kind = AskKind { leaf, shape: terms.shape, priority: terms.priority };
        let count = self.preemption.asks.entry(kind).or_default();
        *count = count.strict_add_signed(change);
        if *count == 0 {
            self.preemption.asks.remove(&kind);
        }
    }

    pub(super) fn recount_asks(&mut self) {
        self.preemption.asks.clear();
        let jobs = self.jobs.iter().map(|(_, job)| job);
        let asks: Vec<(Index, Terms)> =
            jobs.flat_map(|job| job.asks.iter().map(|ask| (job.queue, ask.terms))).collect();
        asks.iter().for_each(|(leaf, terms)| self.count_ask(*leaf, terms, 1));
    }
}
