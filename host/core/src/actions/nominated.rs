//! Starts nominated gangs once they have room, and withdraws nominations that cannot be kept.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Context, Pass, start};
use crate::model::*;
use crate::placement::feasibility::has_room_for;
use crate::placement::{Allowance, Free, Level, Reach, place};
use crate::state::{NominatedGang, Quota, State, Transaction, evictions, nominations};

pub fn serve(cx: &mut Context<'_>, pass: &mut Pass<'_>) {
    if cx.tx.nominations().is_empty() {
        return;
    }
    nominations::withdraw(&mut cx.tx, |state, gang| !is_still_lawful(state, gang));
    // Room goes first to those for whom it was freed.
    start_each(cx, pass, |cx, gang| {
        let waits = gang.victims.iter().any(|victim| cx.tx.leaving().contains(victim));
        if waits { None } else { occupy_as_nominated(&mut cx.tx, gang) }
    });
    start_each(cx, pass, |cx, gang| {
        occupy_as_nominated(&mut cx.tx, gang).or_else(|| occupy_elsewhere(cx, gang))
    });
    let are_left = !cx.tx.nominations().is_empty();
    evictions::overlook_leavers(&mut cx.tx, are_left);
    nominations::withdraw(&mut cx.tx, |state, gang| {
        state.leaving().is_empty()
            || !will_have_room(state, &gang.assignments)
            || !overdrawn(state, gang.job, &gang.charge()).is_empty()
            || !filters_agree(state, &gang.assignments)
    });
    evictions::overlook_leavers(&mut cx.tx, false);
}

/// Whether nominated room will be there once evictions under way are done.
fn will_have_room(state: &State, nominated: &[PodSetAssignment]) -> bool {
    nominated.iter().all(|it| {
        let prospect = state[it.node()].prospect();
        it.grant().on_node.nonzero().all(|(resource, _)| !prospect.is_overdrawn(resource))
    })
}

/// Whether the constraints would let each of these nominations be made now.
fn filters_agree(state: &State, nominated: &[PodSetAssignment]) -> bool {
    let each = || nominated.iter().map(|it| (&*state[it.set.class()].request, state[it.node()].id));
    let mut supposition = state.constraints().suppose();
    each().rev().for_each(|(request, node)| supposition.set(request, node, false));
    each().all(|(request, node)| {
        let agrees = state.constraints().filter(request, node);
        supposition.set(request, node, true);
        agrees
    })
}

/// The resources of a nominated `charge` in which one of the job's queues will be over its maximum.
fn overdrawn(state: &State, job: JobKey, charge: &Amounts) -> SmallVec<[Resource; 2]> {
    let is_overdrawn = |&resource: &Resource| {
        let mut maximums = state.maximums_of(job);
        maximums.any(|it| it.max.get(resource).is_some_and(|max| it.prospect(resource) > max))
    };
    charge.nonzero().map(|(resource, _)| resource).filter(is_overdrawn).collect()
}

fn is_still_lawful(state: &State, gang: &NominatedGang) -> bool {
    let (job, charge) = (&state[gang.job], gang.charge());
    let suits = |it: &PodSetAssignment| {
        let node = &state[it.node()];
        node.online
            && state.constraints().suits(&state[it.set.class()].request, node.id, &node.spec)
    };
    // Nominations are kept one by one, so each must complete its job's minimum alone.
    job.started - job.nominated + gang.tasks.len() as u32 >= job.minimum
        && gang.assignments.iter().all(suits)
        && state.limits_of(gang.job).all(|limit| {
            limit.max.iter().all(|(it, max)| charge.get(it) == 0 || limit.held(it) <= max)
        })
}

fn start_each(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    occupy: impl Fn(&mut Context<'_>, &NominatedGang) -> Option<Assignments>,
) {
    let mut position = 0;
    while let Some(gang) = cx.tx.nominations().get(position).cloned() {
        let Some(assignments) = occupy(cx, &gang) else {
            position += 1;
            continue;
        };
        nominations::fulfil(&mut cx.tx, position, assignments);
        gang.tasks.iter().for_each(|&task| start::announce(&cx.tx, pass, task));
    }
}

/// A nomination outranks a reservation, so only what is used counts against it.
fn occupy_as_nominated(tx: &mut Transaction<'_>, gang: &NominatedGang) -> Option<Assignments> {
    let mut needs = FxHashMap::<NodeKey, Space>::default();
    let fits = gang.assignments.iter().all(|it| {
        let (need, node) = (needs.entry(it.node()).or_default(), &tx[it.node()]);
        need.add(&it.grant().on_node);
        need.fits_in(&node.unused())
    });
    if !(fits
        && maximums_allow(tx, gang.job, &gang.charge())
        && filters_agree(tx, &gang.assignments))
    {
        return None;
    }
    give_up_room(tx, gang);
    gang.assignments.iter().for_each(|it| _ = tx.occupy(it.set.class(), &it.assignment, 1));
    Some(gang.assignments.clone())
}

/// A preemptor need not wait out a long grace beside room that has come free.
fn occupy_elsewhere(cx: &mut Context<'_>, gang: &NominatedGang) -> Option<Assignments> {
    let (sets, nominated) = (gang.gang(), cx.tx.savepoint());
    if !(has_room_for(cx.cluster(), &sets)
        && maximums_allow(&cx.tx, gang.job, &cx.tx.least_charge(&sets)))
    {
        return None;
    }
    give_up_room(&mut cx.tx, gang);
    // Its quota was its own already, whatever has been reserved since.
    let headroom = Quota::headroom(cx.tx.quotas_of(gang.job));
    let reach = Reach::now(cx.cluster(), gang.job, &sets, &gang.tasks);

    // It was promised a preferred domain if it could have one.
    let level =
        if reach.label(Level::Preferred).is_some() { Level::Preferred } else { Level::Required };
    let assignments = reach.holding_now(cx.cluster(), level, None).iter().find_map(|within| {
        let allowance =
            Allowance { job: gang.job, headroom: headroom.clone(), window: None, within };
        place(&sets, &mut Free::new(&mut cx.tx, cx.index, allowance))
    });
    if assignments.is_none() {
        cx.tx.roll_back(nominated);
    }
    assignments
}

fn give_up_room(tx: &mut Transaction<'_>, gang: &NominatedGang) {
    gang.assignments
        .iter()
        .for_each(|it| tx.nominate(gang.job, it.set.class(), &it.assignment, -1));
}

/// Counts only what the job's queues hold now.
fn maximums_allow(state: &State, job: JobKey, charge: &Amounts) -> bool {
    state.maximums_of(job).all(|quota| {
        quota
            .max
            .iter()
            .all(|(it, max)| charge.get(it) == 0 || quota.allocated.get(it) + charge.get(it) <= max)
    })
}
