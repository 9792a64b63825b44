//! Work that has room and quota but that a policy keeps waiting, and whether another would start it.

use std::collections::hash_map::Entry;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::questions;
use crate::arrangement::Verdict;
use crate::index::claimants::standing_view;
use crate::index::scoring::Shown;
use crate::index::{Cluster, Scores};
use crate::model::*;
use crate::placement::feasibility::{
    fits, fits_in_time, has_place, has_room_for, headroom, is_within_quotas,
};
use crate::placement::{Reach, refusals};
use crate::policy::{Branch, Policy, Question, Scorer, Slot};
use crate::state::{Grants, Job, Node, State, reservations};

/// A job that would start now but for the policy in this slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Withheld {
    pub job: JobId,
    pub slot: Slot,
    /// Whether the policy said why. A placement policy cannot, but shows it by accepting busy nodes.
    pub is_explained: bool,
}

/// The jobs that free room could go to. Unless backfilling is greedy, those behind the head wait
/// for it, whatever the policies say of them.
pub fn contenders(state: &State, head: Option<JobId>) -> impl Iterator<Item = &Job> {
    let is_binding = |head: &JobId| {
        state.settings().backfill != Backfill::Greedy && state.job(*head).is_ok_and(Job::waits)
    };
    let head = head.filter(is_binding);
    state.jobs().values().filter(move |job| job.waits() && head.is_none_or(|it| it == job.id))
}

pub fn among<'a>(cluster: Cluster<'_>, jobs: impl Iterator<Item = &'a Job>) -> Vec<Withheld> {
    let scores = &cluster.index.scores;
    let (mut anywhere, mut accepted) = (Fit::new(cluster, None), Fit::new(cluster, Some(scores)));
    let mut futures = FxHashMap::<(QueueKey, Gang), bool>::default();
    let mut has_a_future = |job: &Job, gang: Gang| {
        let known = futures.entry((job.queue, gang.clone()));
        *known.or_insert_with(|| fits_in_time(cluster, job.id.key, &gang))
    };
    let judge = |job: &Job| {
        let hold = hold_on(cluster, job);
        if hold.is_none() && !scores.has_policy() || !anywhere.takes(job) {
            return None;
        }
        let (slot, is_explained) = match hold {
            Some(hold) => (Slot::Fairness, hold == Hold::Explained),
            None if accepted.takes(job) => return None,
            None => (Slot::Placement, job.gangs().any(|gang| has_a_future(job, gang))),
        };
        Some(Withheld { job: job.id, slot, is_explained })
    };
    jobs.filter_map(judge).collect()
}

/// Whether it waits, and no policy has said why.
pub fn waits_unexplained(cluster: Cluster<'_>, job: &Job) -> bool {
    job.waits() && hold_on(cluster, job) != Some(Hold::Explained)
}

/// Whether a fairness policy leaves any of the jobs unheld.
pub fn releases_any(
    cluster: Cluster<'_>,
    jobs: &[JobId],
    policy: &mut Policy,
) -> Result<bool, String> {
    let needs = policy.manifest().needs;
    if !needs.hold {
        return Ok(!jobs.is_empty());
    }
    for some in jobs.chunks(questions::MOST_JOBS) {
        let jobs = some.iter().map(|job| &cluster.state[job.key]);
        let question = questions::ranking(cluster, standing_view(cluster, needs), needs, jobs);
        if Question::Ranking(question).put_to(policy)?.iter().any(|it| it.queue.is_some()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a placement policy accepts nodes enough for any of the jobs.
pub fn accepts_any(
    cluster: Cluster<'_>,
    jobs: &[JobId],
    policy: Box<dyn Scorer>,
) -> Result<bool, String> {
    let mut scores = Scores::new(Some(policy));
    let mut fit = Fit::new(cluster, Some(&scores));
    let accepts = jobs.iter().any(|job| fit.takes(&cluster.state[job.key]));
    scores.take_fault().map(|()| accepts).map_err(|fault| fault.cause)
}

/// Whether any of the jobs would have room and quota now with other grants, and never with its own.
pub fn would_be_granted<'a>(
    cluster: Cluster<'_>,
    jobs: impl Iterator<Item = &'a Job>,
    mut grants_for: impl FnMut(ClassKey) -> Result<Grants, String>,
) -> Result<bool, String> {
    let (state, mut others) = (cluster.state, FxHashMap::<ClassKey, Grants>::default());
    let mut rooms = FxHashMap::<Gang, [bool; 2]>::default();
    for job in jobs.filter(|job| waits_unexplained(cluster, job) && has_place(state, job.id.key)) {
        for gang in job.gangs() {
            for class in gang.iter().map(PodSet::class) {
                if let Entry::Vacant(entry) = others.entry(class) {
                    entry.insert(grants_for(class)?);
                }
            }
            let (own, other) = (|it: ClassKey| &state[it].grants, |it: ClassKey| &others[&it]);
            let [may_have_room, would_have_room] =
                *rooms.entry(gang.clone()).or_insert_with(|| {
                    let would = has_slots_with(state, &gang, other, |node| node.free.clone());
                    [!would || has_slots_with(state, &gang, own, Node::ceiling), would]
                });
            let (left, charge) = (headroom(state, job.id.key, &gang), charge_with(&gang, own));
            let may_start =
                may_have_room && state.quotas_of(job.id.key).all(|it| it.could_take(&charge));
            if !may_start && would_have_room && left.admit(&charge_with(&gang, other)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn has_slots_with<'a>(
    state: &State,
    gang: &[PodSet],
    grants: impl Fn(ClassKey) -> &'a Grants,
    room_on: impl Fn(&Node) -> Space,
) -> bool {
    gang.iter().all(|set| {
        let (request, grants) = (&state[set.class()].request, grants(set.class()));
        let is_open = |node: &&Node| {
            let constraints = state.constraints();
            node.online
                && constraints.suits(request, node.id, &node.spec)
                && constraints.filter(request, node.id)
        };
        let slots_on = |node: &Node| {
            Some(grants.by_kind.get(node.kind)?.as_ref()?.on_node.times_in(&room_on(node)))
        };
        let slots = state.nodes().iter().filter(is_open).filter_map(slots_on);
        slots.fold(0, u64::saturating_add) >= set.count.into()
    })
}

fn charge_with<'a>(gang: &[PodSet], grants: impl Fn(ClassKey) -> &'a Grants) -> Amounts {
    let mut sum = Amounts::default();
    gang.iter().for_each(|it| sum.add_times(&grants(it.class()).least_charge, it.count.into()));
    sum
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hold {
    Silent,
    Explained,
}

/// As of the last pass, which has met every job that fits or a held queue above it.
fn hold_on(cluster: Cluster<'_>, job: &Job) -> Option<Hold> {
    let pending = cluster.pending();
    let entries = pending.ranked_path(cluster.state, job.id.key).map(|it| pending.entry(it.0));
    let held = entries.filter(|entry| entry.is_held());
    held.map(|entry| if entry.words().is_some() { Hold::Explained } else { Hold::Silent }).max()
}

/// The job is named only where others would get another answer.
type Asker = (Option<JobKey>, Option<Branch>, Gang);

/// Whether jobs fit now, on the nodes that a placement policy accepts. Like jobs share an answer.
struct Fit<'a> {
    cluster: Cluster<'a>,
    scores: Option<&'a Scores>,
    has_room: FxHashMap<Gang, bool>,
    known: FxHashMap<Asker, bool>,
}

impl<'a> Fit<'a> {
    fn new(cluster: Cluster<'a>, scores: Option<&'a Scores>) -> Self {
        Self { cluster, scores, has_room: FxHashMap::default(), known: FxHashMap::default() }
    }

    fn takes(&mut self, job: &Job) -> bool {
        job.gangs().any(|gang| self.takes_gang(job, gang))
    }

    fn takes_gang(&mut self, job: &Job, gang: Gang) -> bool {
        let (cluster @ Cluster { state, .. }, key) = (self.cluster, job.id.key);
        let own = reservations::nodes_of(state, key);
        let has_room =
            *self.has_room.entry(gang.clone()).or_insert_with(|| has_room_for(cluster, &gang));
        if !has_room && own.is_empty() || !is_within_quotas(cluster, key, &gang) {
            return false;
        }
        let mut reach = Reach::now(cluster, key, &gang, &[]);
        let is_singular = !(own.is_empty() && reach.within.flavors.is_empty())
            || reach.domains.as_ref().is_some_and(|it| it.is_anchored());
        let branch = self.scores.and_then(|scores| scores.branch_for(cluster, job.queue));
        let classes = gang.iter().map(PodSet::class).collect_vec();
        *self.known.entry((is_singular.then_some(key), branch, gang)).or_insert_with(|| {
            let refused = |it| refusals(cluster, it, (job.queue, classes.into_iter()), Shown::Now);
            reach.within.refused = self.scores.map(refused).unwrap_or_default();
            fits(cluster, &reach, &|it| it.online.then(|| it.free_to(&own))) == Verdict::Found(())
        })
    }
}
