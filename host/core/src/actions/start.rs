//! Starts a gang in the room that is free now, or none of it.

use smallvec::SmallVec;

use super::{Context, Pass};
use crate::arrangement::Verdict;
use crate::model::*;
use crate::outcome::{Decision, Placement};
use crate::placement::feasibility::{free_places, headroom, may_be_within_quotas};
use crate::placement::{
    Allowance, Bins, Free, Level, Reach, Rules, Window, devices, flavors, place,
};
use crate::policy::Fault;
use crate::state::{Node, State, reservations, work};

/// What each task of a gang finds its node by.
#[derive(Clone, Copy)]
enum Guide<'a> {
    Preferences,
    NodeOrder,
    Layout(&'a [PodSetAssignment]),
}

enum Attempt {
    Started,
    Failed { has_preferred: bool },
}

/// The first of the job's gangs that fits. One that holds nodes has had its try.
pub fn any_gang(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    job: JobKey,
    mut window: Option<&mut Window>,
) -> bool {
    let mut choice = 0;
    while let Some(next) = cx.tx[job].gang(choice) {
        if reservations::of(&cx.tx, job).is_none_or(|held| held.gang != next || !held.has_nodes())
            && gang(cx, pass, job, &next, window.as_deref_mut())
        {
            return true;
        }
        choice += 1;
    }
    false
}

/// For a job that could not start. Nor could those like it, unless a placement policy has a say.
pub fn give_up_on(cx: &mut Context<'_>, job: JobKey) -> Result<(), Fault> {
    cx.index.scores.take_fault()?;
    let has_hope = cx.index.scores.has_refused_any() && {
        let gangs: SmallVec<[Gang; 1]> = cx.tx[job].gangs().collect();
        gangs.iter().any(|gang| is_worth_a_trial(cx, job, gang))
    };
    match has_hope {
        true => cx.ranking().pass_over(job),
        false => cx.ranking().pass_over_alike(job),
    }
    Ok(())
}

pub fn gang(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    job: JobKey,
    gang: &[PodSet],
    mut window: Option<&mut Window>,
) -> bool {
    if !is_worth_a_trial(cx, job, gang) {
        return false;
    }
    let mut reach = Reach::now(cx.cluster(), job, gang, &[]);
    let Some(is_anchored) = reach.domains.as_ref().map(|it| it.is_anchored()) else {
        return within(cx, pass, (job, gang), (&reach, &reach.within), window);
    };
    let mut has_hope = is_anchored || window.is_some() || !reach.within.is_anywhere();
    for flavors in flavors::by_preference(&cx.tx, (job, gang), &reach.within, &Amounts::default()) {
        reach.within = flavors;
        for level in [Level::Preferred, Level::Required] {
            let domains = match level {
                Level::Preferred => reach.holding_now(cx.cluster(), level, window.as_deref()),
                Level::Required => reach.spanning_now(cx.cluster(), window.as_deref()),
            };
            has_hope |= !domains.is_empty();
            for domain in &domains {
                if within(cx, pass, (job, gang), (&reach, domain), window.as_deref_mut()) {
                    return true;
                }
            }
        }
    }
    if let (&[set], false) = (gang, has_hope) {
        cx.pending().unschedulable.fail(set);
    }
    false
}

/// Preferences never keep a gang out: if it finds no room by them, it tries without.
fn within(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    (job, gang): (JobKey, &[PodSet]),
    (reach, within): (&Reach, &Within),
    mut window: Option<&mut Window>,
) -> bool {
    for guide in [Guide::Preferences, Guide::NodeOrder] {
        let (headroom, window_now) = (headroom(&cx.tx, job, gang), window.as_deref_mut());
        let allowance = Allowance { job, headroom, window: window_now, within };
        let Attempt::Failed { mut has_preferred } =
            attempt(cx, pass, allowance, &reach.sets, guide)
        else {
            return true;
        };
        if matches!(gang, [set] if set.count == 1 || !cx.tx.constraints().may_filter()) {
            return false;
        }
        // Node order may scatter the tasks, or start them in a place that has no room for the rest.
        let verdict = {
            let rooms = |node: &Node| reach.room_now(&cx.tx, node, window.as_deref());
            let mut bins = Bins::by_name(&cx.tx, &reach.sets, within.clone(), &rooms);
            has_preferred |= matches!(guide, Guide::Preferences) && bins.sort_by_preference();
            bins.arrange(Rules::All)
        };
        if matches!(verdict, Verdict::Impossible) && window.is_none() {
            if let (&[set], true) = (gang, within.is_anywhere()) {
                cx.pending().unschedulable.fail(set);
            }
            return false;
        }
        if verdict
            .found()
            .is_some_and(|it| follow(cx, pass, (job, gang), &it, window.as_deref_mut()))
        {
            return true;
        }
        if !has_preferred {
            break;
        }
    }
    false
}

/// Each task goes to the node that it has in `layout`, on whichever devices are free now.
pub fn on_nodes_of(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    asker: (JobKey, &[PodSet]),
    layout: &[PodSetAssignment],
) -> bool {
    let layout = devices::lay_out(&cx.tx, layout, &|node| node.free.clone());
    layout.is_some_and(|layout| follow(cx, pass, asker, &layout, None))
}

fn follow(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    (job, gang): (JobKey, &[PodSet]),
    layout: &[PodSetAssignment],
    window: Option<&mut Window>,
) -> bool {
    let (sets, headroom): (Gang, _) =
        (layout.iter().map(|it| it.set).collect(), headroom(&cx.tx, job, gang));
    let allowance = Allowance { job, headroom, window, within: &Within::default() };
    matches!(attempt(cx, pass, allowance, &sets, Guide::Layout(layout)), Attempt::Started)
}

/// Tells the driver of a task that has started.
pub fn announce(state: &State, pass: &mut Pass<'_>, task: TaskKey) {
    pass.placements += 1;
    pass.decisions.push(Decision::Place(placement_of(state, task)));
}

pub fn placement_of(state: &State, task: TaskKey) -> Placement {
    let (task, assignment) = (&state[task], state[task].assignment());
    Placement {
        task: task.id,
        job: state[task.job].id,
        node: state[assignment.node].id,
        cores: assignment.grant.on_node.get(CORES),
        charge: assignment.grant.charge.get(CORES),
    }
}

fn is_worth_a_trial(cx: &mut Context<'_>, job: JobKey, gang: &[PodSet]) -> bool {
    let fits_in_sum =
        |state: &State| state.least_on_nodes(gang).fits_in(&state.nodes().free.amounts());
    // One pod set may open nodes to another.
    let may_be_helped = gang.len() > 1 && cx.tx.constraints().may_filter();
    (may_be_helped || !cx.pending().unschedulable.has_failed(gang[0]))
        && may_be_within_quotas(cx.cluster(), job, gang)
        && (matches!(gang, [PodSet { count: 1, .. }])
            || fits_in_sum(&cx.tx) && gang.iter().all(|&set| may_have_places(cx, set)))
}

/// A failed attempt costs as much as the room that it found, so after one the places are counted.
fn may_have_places(cx: &mut Context<'_>, set: PodSet) -> bool {
    let is_in_doubt = set.count > 1 && cx.pending().unschedulable.is_scarce(set.class());
    !is_in_doubt || free_places(cx.cluster(), set.class(), None) >= set.count.into()
}

fn attempt(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    allowance: Allowance<'_>,
    sets: &[PodSet],
    guide: Guide<'_>,
) -> Attempt {
    let job = allowance.job;
    let room = Free::new(&mut cx.tx, cx.index, allowance);
    let mut room = match guide {
        Guide::Preferences => room,
        Guide::NodeOrder => room.ignoring_preferences(),
        Guide::Layout(layout) => room.following(layout),
    };
    let assignments = place(sets, &mut room);
    let Free { hint, shortfall, has_preferred, .. } = room;
    let Some(assignments) = assignments else {
        // What a later pod set lacks, the earlier ones may have taken, or have closed by a rule.
        let telling = if cx.tx.constraints().may_filter() { 1 } else { sets[0].count };
        if let Some(set) = shortfall.filter(|it| it.count <= telling) {
            cx.pending().unschedulable.fail(set);
        }
        return Attempt::Failed { has_preferred };
    };
    if !matches!(sets, [PodSet { count: 1, .. }]) {
        sets.iter().for_each(|set| cx.pending().unschedulable.note_start(set.class()));
    }
    for task in work::start(&mut cx.tx, job, assignments) {
        announce(&cx.tx, pass, task);
    }
    if hint != QueueingHint::Nothing {
        cx.begin_epoch();
    }
    Attempt::Started
}
