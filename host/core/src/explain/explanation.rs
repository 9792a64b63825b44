//! The whole story of why a job waits. It takes time in proportion to the nodes and the job's rivals.

use std::sync::Arc;

use super::starts::reserved_start;
use super::{NodeTally, PlaceInLine, evictions, line, reasons, tally};
use crate::index::Cluster;
use crate::model::{Amount, Amounts, Holder, JobId, JobKey, Key, Member, Millis, Quantities};
use crate::outcome::{NoEviction, WaitReason};
use crate::placement::flavors::charge_of;
use crate::policy::Place;
use crate::state::{Job, State, UNFORESEEN};

const RIVALS_SHOWN: usize = 5;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    pub reason: WaitReason,
    /// What its next task or gang would be charged, at least.
    pub asks: Quantities,
    /// From the root down, wherever it or a queue above it has rivals.
    pub contests: Vec<Contest>,
    /// The maximums that it would exceed, nearest first, and then the limits.
    pub limits: Vec<BindingLimit>,
    /// For one task, the hardest.
    pub nodes: NodeTally,
    /// Set if several tasks must start together.
    pub gang: Option<GangRoom>,
    pub preemption: Option<NoEviction>,
    pub place_in_line: Option<PlaceInLine>,
    /// When its victims should be gone, or by their estimates the tasks on its reserved nodes.
    pub expected_start: Option<Millis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GangRoom {
    pub needed: u32,
    /// For so many of them now.
    pub room: u32,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Contest {
    /// The job, or the queue that competes for it.
    pub claimant: Arc<str>,
    pub place: Place,
    pub ahead: usize,
    /// The first few of those ahead.
    pub leaders: Vec<(Arc<str>, Place)>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BindingLimit {
    pub queue: Arc<str>,
    /// `None` for the queue's own maximum.
    pub holder: Option<Holder>,
    pub resource: String,
    pub max: Amount,
    pub held: Amount,
    pub asked: Amount,
}

/// The job's rivals must have been ranked.
pub fn of(
    cluster: Cluster<'_>,
    (head, has_victims_policy): (Option<JobId>, bool),
    job: &Job,
) -> Option<Explanation> {
    let (state, reason) = (cluster.state, reasons::of_job(cluster, head, job)?);
    let gang = job.gang(0).unwrap_or_default();
    let (charge, needed) =
        (charge_of(cluster, job.id.key, &gang), gang.iter().map(|set| set.count).sum());
    Some(Explanation {
        asks: state.resources().named(charge.nonzero()),
        contests: if job.waits() { contests(cluster, job.id.key) } else { Vec::new() },
        limits: binding_limits(state, job.id.key, &charge),
        nodes: tally::of_job(cluster, job),
        gang: (needed > 1)
            .then(|| GangRoom { needed, room: reasons::room_for(cluster, job, &gang).1 }),
        preemption: evictions::of_gang(cluster, has_victims_policy, (job, &gang), &reason),
        place_in_line: reason
            .awaits_its_turn()
            .then(|| line::place_of(cluster, job.id.key))
            .flatten(),
        expected_start: expected_start(state, job, &reason),
        reason,
    })
}

fn expected_start(state: &State, job: &Job, reason: &WaitReason) -> Option<Millis> {
    match reason {
        WaitReason::AwaitsVictims { until, .. } => {
            Some(*until).filter(|it| (state.now()..UNFORESEEN).contains(it))
        }
        _ => reserved_start(state, job),
    }
}

fn contests(cluster: Cluster<'_>, job: JobKey) -> Vec<Contest> {
    let (state, pending, mut contests) = (cluster.state, cluster.pending(), Vec::new());
    let describe = |member: Member| {
        let entry = pending.entry(member);
        (state.name_of(member).clone(), Place { hold: entry.is_held(), ..entry.rank().place() })
    };
    for (member, owner) in pending.ranked_path(state, job) {
        let ((claimant, place), rivals) = (describe(member), pending.inside(owner));
        let mut contest = Contest { claimant, place, ahead: 0, leaders: Vec::new() };
        rivals.find(&|_, _| true, &mut |_, rival| {
            let rival = Member::at(rival);
            if rival != member && !pending.entry(rival).is_held() {
                contest.leaders.extend((contest.ahead < RIVALS_SHOWN).then(|| describe(rival)));
                contest.ahead += 1;
            }
            (rival == member).then_some(())
        });
        if rivals.len() > 1 {
            contests.insert(0, contest);
        }
    }
    contests
}

fn binding_limits(state: &State, job: JobKey, charge: &Amounts) -> Vec<BindingLimit> {
    let mut limits = Vec::new();
    for quota in state.quotas_of(job) {
        for (resource, max) in quota.max.iter() {
            let (held, asked) = (quota.held(resource), charge.get(resource));
            if asked > 0 && asked > max - held {
                let queue = state[quota.queue].path.clone();
                let resource = state.resources().all()[resource].clone();
                limits.push(BindingLimit {
                    queue,
                    holder: quota.holder.clone(),
                    resource,
                    max,
                    held,
                    asked,
                });
            }
        }
    }
    limits
}
