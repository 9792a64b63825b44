//! Why a job waits. `head` is the best job that did not fit in the last pass.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;

use crate::arrangement::Verdict;
use crate::index::{Among, Cluster};
use crate::model::*;
use crate::outcome::WaitReason;
use crate::placement::feasibility::{
    fits, fits_drained_cluster, fits_empty_cluster, free_places, has_room_for, holds_for, is_plain,
};
use crate::placement::flavors::{charge_of, lasting_charge_of, left_at_most};
use crate::placement::{Level, Reach, Rules, filter};
use crate::state::{Job, Node, Phase, Quota, State, Task, reservations};

pub fn of_job(cluster: Cluster<'_>, head: Option<JobId>, job: &Job) -> Option<WaitReason> {
    if job.nominated > 0 {
        return Some(awaited_victims(cluster.state, job));
    }
    let Some(gang) = job.gang(0) else {
        let (present, needed) = (job.started + job.waiting_tasks() as u32, job.minimum);
        return (!job.asks.is_empty()).then_some(WaitReason::GangIncomplete { present, needed });
    };
    Some(obstacle(cluster, head, job, &gang))
}

pub fn of_task(cluster: Cluster<'_>, head: Option<JobId>, task: &Task) -> Option<WaitReason> {
    let job = &cluster.state[task.job];
    match task.phase {
        Phase::Running(_) | Phase::Leaving(_) => None,
        Phase::Nominated => Some(awaited_victims(cluster.state, job)),
        Phase::Waiting if job.next_gang_size() > 1 || !job.waits() => of_job(cluster, head, job),
        Phase::Waiting => Some(obstacle(cluster, head, job, &PodSet::alone(task.template))),
    }
}

pub fn impossibility(cluster: Cluster<'_>, job: &Job) -> Option<WaitReason> {
    job.gangs().find_map(|gang| lasting_obstacle(cluster, job, &gang))
}

/// The one with which a waiting task would start next.
pub fn gang_of(state: &State, task: &Task) -> Option<Gang> {
    let job = &state[task.job];
    match (&task.phase, job.next_gang_size()) {
        (Phase::Waiting, 1) => Some(PodSet::alone(task.template)),
        (Phase::Waiting, _) => job.gang(0),
        _ => None,
    }
}

pub fn quota_holding(cluster: Cluster<'_>, task: &Task) -> Option<WaitReason> {
    let (job, gang) = (&cluster.state[task.job], gang_of(cluster.state, task)?);
    quota_too_small(cluster, job, &gang).or_else(|| quota_used_up(cluster, job, &gang))
}

/// Whether the gang fits in the room that is free or reserved for it, and how many of its tasks do.
pub fn room_for(cluster: Cluster<'_>, job: &Job, gang: &[PodSet]) -> (Verdict<()>, u32) {
    let (state, answers) = (cluster.state, cluster.index.answers.get(cluster.state));
    let (own, reach) =
        (reservations::nodes_of(state, job.id.key), Reach::now(cluster, job.id.key, gang, &[]));
    let is_singular = !(own.is_empty() && reach.within.is_anywhere())
        || reach.domains.as_ref().is_some_and(|it| it.is_anchored());
    if !is_singular && is_plain(state, gang) {
        let room = free_places(cluster, gang[0].class(), None).min(gang[0].count.into()) as u32;
        return (
            if room == gang[0].count { Verdict::Found(()) } else { Verdict::Impossible },
            room,
        );
    }
    let work_out = || {
        let rooms = |node: &Node| node.online.then(|| node.free_to(&own));
        match fits(cluster, &reach, &rooms) {
            Verdict::Found(()) => (Verdict::Found(()), size_of(gang)),
            verdict => (verdict, reach.most_placed(cluster, &rooms)),
        }
    };
    let mut known = answers.room.borrow_mut();
    known.entry((is_singular.then_some(job.id.key), gang.into())).or_insert_with(work_out).clone()
}

fn size_of(gang: &[PodSet]) -> u32 {
    gang.iter().map(|set| set.count).sum()
}

fn awaited_victims(state: &State, job: &Job) -> WaitReason {
    let own = || state.nominations().iter().filter(|gang| gang.job == job.id.key);
    let victims = own().flat_map(|gang| &gang.victims).filter(|it| state.leaving().contains(it));
    let mut victims: Vec<&Task> = victims.map(|victim| &state[victim.key]).collect();
    // A driver may have entered them anew as they began to leave.
    if victims.is_empty() {
        let nodes = own().flat_map(|gang| &gang.assignments).map(|it| it.node()).unique();
        let neighbours = nodes.flat_map(|node| &state[node].tasks).map(|&task| &state[task]);
        victims.extend(neighbours.filter(|task| task.is_leaving()));
    }
    let until = victims.iter().map(|it| it.allocation().ends).max();

    WaitReason::AwaitsVictims {
        tasks: victims.len(),
        jobs: victims
            .iter()
            .map(|it| it.job)
            .unique()
            .map(|it| state[it].subject.name.clone())
            .collect(),
        until: until.unwrap_or(state.now()),
    }
}

fn obstacle(cluster: Cluster<'_>, head: Option<JobId>, job: &Job, gang: &[PodSet]) -> WaitReason {
    let reach = Reach::lasting(cluster, gang);
    if fits_empty_cluster(cluster, &reach, Among::Online) == Verdict::Impossible {
        return too_large(cluster, reach).unwrap_or(WaitReason::NodesDown);
    }
    quota_too_small(cluster, job, gang)
        .or_else(|| flavors_out_of_reach(cluster, job, gang))
        .or_else(|| hold_on(cluster, job))
        .or_else(|| quota_used_up(cluster, job, gang))
        .or_else(|| rules_against(cluster, gang))
        .or_else(|| is_refused(cluster, job, gang).then_some(WaitReason::Refused))
        .unwrap_or_else(|| lack_of_room(cluster, head, job, gang))
}

fn lasting_obstacle(cluster: Cluster<'_>, job: &Job, gang: &[PodSet]) -> Option<WaitReason> {
    too_large(cluster, Reach::lasting(cluster, gang))
        .or_else(|| quota_too_small(cluster, job, gang))
}

fn too_large(cluster: Cluster<'_>, reach: Reach) -> Option<WaitReason> {
    let is_too_large =
        |reach: &Reach| fits_empty_cluster(cluster, reach, Among::All) == Verdict::Impossible;
    is_too_large(&reach).then(|| match reach.label(Level::Required).cloned() {
        Some(label) if !is_too_large(&Reach { domains: None, ..reach }) => {
            WaitReason::NoDomainFits { label }
        }
        _ => WaitReason::NeverFits,
    })
}

fn rules_against(cluster: Cluster<'_>, gang: &[PodSet]) -> Option<WaitReason> {
    let is_plain = gang.len() == 1 && !cluster.state.constraints().may_filter();

    match (!is_plain).then(|| fits_drained_cluster(cluster, &Reach::of(cluster, gang)))? {
        Verdict::Found(()) => None,
        Verdict::Impossible => Some(WaitReason::Constrained),
        Verdict::GaveUp => Some(WaitReason::SearchGaveUp),
    }
}

/// Whether it could fit but for the placement policy, and cannot with it.
fn is_refused(cluster: Cluster<'_>, job: &Job, gang: &[PodSet]) -> bool {
    let mut reach = Reach::ever(cluster, job.id.key, gang);
    let fits = |reach: &Reach| fits_drained_cluster(cluster, reach) == Verdict::Found(());
    !reach.within.refused.is_empty() && !fits(&reach) && {
        reach.within.refused.clear();
        fits(&reach)
    }
}

fn quota_too_small(cluster: Cluster<'_>, job: &Job, gang: &[PodSet]) -> Option<WaitReason> {
    let (state, job) = (cluster.state, job.id.key);
    over_quota(state, state.quotas_of(job), &lasting_charge_of(cluster, job, gang))
}

/// The flavors that its quotas could ever allow are on nodes that it cannot use at present.
fn flavors_out_of_reach(cluster: Cluster<'_>, job: &Job, gang: &[PodSet]) -> Option<WaitReason> {
    let (state, key) = (cluster.state, job.id.key);
    let over = over_quota(
        state,
        state.quotas_of(key),
        &state.caps_flavors_of(key).then(|| charge_of(cluster, key, gang))?,
    )?;
    let mut reach = Reach::lasting(cluster, gang);
    reach.within.flavors = left_at_most(state, key);
    let is_down = fits_empty_cluster(cluster, &reach, Among::Online) == Verdict::Impossible;
    Some(if is_down { WaitReason::NodesDown } else { over })
}

fn quota_used_up(cluster: Cluster<'_>, job: &Job, gang: &[PodSet]) -> Option<WaitReason> {
    let (state, key) = (cluster.state, job.id.key);
    full_quota(state, job, || state.quotas_of(key), &charge_of(cluster, key, gang))
}

/// The first of the quotas that could never take the charge.
pub(super) fn over_quota<'a>(
    state: &State,
    quotas: impl Iterator<Item = &'a Quota>,
    charge: &Amounts,
) -> Option<WaitReason> {
    let (quota, resource) = binding_quota(quotas, charge, |quota| quota.max.clone())?;
    let (queue, resource) = names(state, quota, resource);
    Some(match quota.holder.clone() {
        None => WaitReason::OverMaximum { queue, resource },
        Some(holder) => WaitReason::OverLimit { queue, holder, resource },
    })
}

/// The first that holds too much to take it, or has no place for the job's application.
pub(super) fn full_quota<'a, Quotas: Iterator<Item = &'a Quota>>(
    state: &State,
    job: &Job,
    quotas: impl Fn() -> Quotas,
    charge: &Amounts,
) -> Option<WaitReason> {
    Some(match binding_quota(quotas(), charge, |quota| Quota::headroom([quota])) {
        Some((quota, binding)) => {
            let (queue, resource) = names(state, quota, binding);
            let (limit, held) = (quota.max.get(binding)?, quota.held(binding));
            match quota.holder.clone() {
                None => WaitReason::QueueFull { queue, resource },
                Some(holder) => WaitReason::LimitReached { queue, holder, resource, limit, held },
            }
        }

        None => {
            let crowded = quotas().filter(|quota| !quota.has_place_for(job));
            let nearest = crowded.min_by_key(|quota| Reverse(state[quota.queue].depth))?;
            WaitReason::TooManyApplications {
                queue: state[nearest.queue].path.clone(),
                holder: nearest.holder.clone(),
                limit: nearest.max_applications?,
            }
        }
    })
}

/// The first quota whose `room` the charge exceeds, and in which resource.
fn binding_quota<'a>(
    mut quotas: impl Iterator<Item = &'a Quota>,
    charge: &Amounts,
    room: impl Fn(&Quota) -> Bounds,
) -> Option<(&'a Quota, Resource)> {
    quotas.find_map(|quota| Some((quota, room(quota).exceeded_by(charge)?)))
}

fn names(state: &State, quota: &Quota, resource: Resource) -> (Arc<str>, String) {
    (state[quota.queue].path.clone(), state.resources().all()[resource].clone())
}

fn hold_on(cluster: Cluster<'_>, job: &Job) -> Option<WaitReason> {
    let pending = cluster.pending();
    let mut path = pending.ranked_path(cluster.state, job.id.key);
    let (held, _) = path.find(|&(member, _)| pending.entry(member).is_held())?;
    let words = pending.entry(held).words().cloned();
    Some(WaitReason::Held { claimant: cluster.state.name_of(held).clone(), words })
}

fn lack_of_room(
    cluster: Cluster<'_>,
    head: Option<JobId>,
    job: &Job,
    gang: &[PodSet],
) -> WaitReason {
    let state = cluster.state;
    let behind = |other: &Job| WaitReason::Behind { job: other.subject.name.clone() };
    if reservations::of(state, job.id.key).is_some_and(|held| held.has_nodes()) {
        return WaitReason::HoldsRoom;
    }
    if let Some(holder) = holder_of_its_quota(cluster, job, gang) {
        return behind(holder);
    }
    let (reach, needed) = (Reach::now(cluster, job.id.key, gang, &[]), size_of(gang));
    let no_room =
        || holder_in_the_way(cluster, gang, &reach.within).map_or(WaitReason::NoRoom, behind);
    if needed == 1 && !has_room_for(cluster, gang) {
        return no_room();
    }
    match (needed > 1 || !reach.is_anywhere()).then(|| room_for(cluster, job, gang)) {
        Some((Verdict::Impossible, room)) => {
            return match reach.label(Level::Required).cloned() {
                Some(label) => WaitReason::NoRoomInDomain { label, needed, room },
                None if needed == 1 => no_room(),
                None => WaitReason::NoRoomForGang { needed, room },
            };
        }
        Some((Verdict::GaveUp, _)) => return WaitReason::SearchGaveUp,
        _ => {}
    }
    match head.and_then(|head| state.job(head).ok()) {
        Some(head) if head.id == job.id => WaitReason::NoRoom,

        Some(head) if state.settings().backfill != Backfill::Greedy => behind(head),
        _ => WaitReason::NotReached,
    }
}

fn holder_of_its_quota<'a>(cluster: Cluster<'a>, job: &Job, gang: &[PodSet]) -> Option<&'a Job> {
    let state = cluster.state;
    let (job, is_holder) = (job.id.key, holds_for(state, job.id.key, gang));
    let unreserved = |quota: &Quota| {
        let mut room = Bounds::default();
        quota.narrow(&mut room, &quota.holds_against(job, is_holder));
        room
    };
    let (quota, _) =
        binding_quota(state.quotas_of(job), &charge_of(cluster, job, gang), unreserved)?;
    Some(&state[quota.holds_against(job, is_holder).first()?.job])
}

/// A job that holds room in which a lone task would fit.
fn holder_in_the_way<'a>(
    cluster: Cluster<'a>,
    gang: &[PodSet],
    within: &Within,
) -> Option<&'a Job> {
    let (state, [PodSet { template, count: 1 }]) = (cluster.state, gang) else { return None };
    let (class, all) = (&state[template.class], state.reservations());
    let would_fit = |node: &Node| {
        let grant = filter::fitting(state, class, node, &node.unused(), Rules::All);
        grant.is_some_and(|grant| within.slots(class.key, node.id.key, grant) > 0)
    };
    let in_the_way = match cluster.sorted_nodes().few_for(state, class) {
        Some(few) => {
            let reserved =
                few.iter().map(|&it| &state[it]).filter(|it| it.is_reserved() && would_fit(it));
            reserved.filter_map(|node| node.holder).min_by_key(|&job| all.turn_of(job))
        }
        None => all
            .iter()
            .find(|held| held.assignments.iter().any(|it| would_fit(&state[it.node()])))
            .map(|held| held.job),
    };
    Some(&state[in_the_way?])
}
