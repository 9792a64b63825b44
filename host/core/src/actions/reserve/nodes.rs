//! Under `greedy`, reserves nodes for each job that is the best-ranked of those that want them.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{blank, blocker, due, is_outlasted, lacks_a_flavor, make, with_nodes, without_nodes};
use crate::actions::{Context, Pass};
use crate::index::{Among, Case, PreFilter, Unschedulable};
use crate::model::*;
use crate::placement::feasibility::lacks_only_room;
use crate::placement::{Level, Reach, Rules, flavors};
use crate::policy::Fault;
use crate::state::{Node, Reservation, State, reservations};

/// Trying so many classes costs about as much as meeting one job.
const CLASSES_FOR_EACH_LOOK: usize = 4;

/// Before others are let past it. To take over a reservation it waits for [`claim`], since room
/// must only shrink while jobs are being started.
pub fn claim_for_head(cx: &mut Context<'_>, pass: &mut Pass<'_>, job: JobKey, gang: &[PodSet]) {
    if !outranks_a_holder(cx, job, gang) {
        claim_for(cx, pass, (job, gang), &NodeSet::new());
    }
}

/// Under `easy`, which reserves no nodes: for a head that would start sooner on a flavor of which
/// it lacks quota.
pub fn claim_flavor_for_head(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    job: JobKey,
    gang: &[PodSet],
) {
    if lacks_a_flavor(&cx.tx, job, gang)
        && !cx.tx[job].has_reservation
        && due(&cx.tx, job, gang) <= cx.tx.now()
    {
        let new = with_nodes(cx.cluster(), &blank(cx.cluster(), job, gang), Millis::MAX, |_| true);
        let quota =
            new.and_then(|new| without_nodes(&cx.tx, &Reservation { awaited: Vec::new(), ..new }));
        quota.into_iter().for_each(|quota| claim_quota(cx, pass, quota));
    }
}

fn claim_quota(cx: &mut Context<'_>, pass: &mut Pass<'_>, new: Reservation) {
    if !is_outlasted(&cx.tx, &new) {
        make(&mut cx.tx, pass, new, FxHashSet::default());
    }
}

/// After allocation.
pub fn claim(cx: &mut Context<'_>, pass: &mut Pass<'_>) -> Result<(), Fault> {
    let may_reserve = cx.tx.settings().backfill == Backfill::Greedy && !pass.is_spent(&cx.tx);
    let Some(head) = pass.head.filter(|_| may_reserve) else { return Ok(()) };
    let (head, gang) = (head.key, std::mem::take(&mut pass.heads_gang));
    if outranks_a_holder(cx, head, &gang)
        && cx.tx[head].gangs().any(|it| it == gang)
        && lacks_only_room(cx.cluster(), head, &gang)
    {
        claim_for(cx, pass, (head, &gang), &NodeSet::new());
    }
    let Some(mut wanted) = pool_of_head(cx, pass, head, &gang) else { return Ok(()) };
    let mut others: Vec<ClassKey> = cx.index.pools.get(&cx.tx).waited_for().collect();
    let (mut classes, mut looks, mut kinds) = (0, usize::MAX, FxHashSet::default());
    cx.begin_epoch();
    loop {
        // As often as the walk pays for it.
        if looks.saturating_mul(CLASSES_FOR_EACH_LOOK) >= others.len() {
            others.retain(|&class| !is_within(cx, class, &wanted));
            (classes, looks) =
                (others.iter().fold(0, |mask, &it| mask | Unschedulable::any_mask_of(it)), 0);
        }
        let filter = PreFilter { classes, ..PreFilter::OPEN };
        let next = if others.is_empty() { None } else { cx.ranking().next_job(&filter)? };
        let Some(job) = next else { return Ok(()) };
        cx.ranking().pass_over_alike(job);
        looks += 1;
        let gangs: SmallVec<[Gang; 1]> = cx.tx[job].gangs().collect();
        let gang = gangs.into_iter().find(|gang| {
            gang.iter().any(|set| !is_within(cx, set.class(), &wanted))
                && lacks_only_room(cx.cluster(), job, gang)
        });
        let Some(gang) = gang else { continue };
        // Of jobs that are alike, only the first waits for quota of a flavor.
        let sets: SmallVec<[_; 1]> = gang.iter().map(|set| (set.class(), set.count)).collect();
        if kinds.insert((
            cx.tx.caps_of(job).collect::<SmallVec<[QuotaKey; 4]>>(),
            cx.tx[job].queue,
            sets,
        )) || !pool_of(cx, job, &gang).is_subset(&wanted)
        {
            claim_for(cx, pass, (job, &gang), &wanted);
        }
        wanted.union_with(&pool_of(cx, job, &gang));
        // The next of its cohort may have other nodes to reserve, for another of its gangs.
        if cx.tx[job].gang(1).is_some() {
            cx.ranking().look_past(job);
        }
    }
}

/// `None` if this pass is to look for no other job.
fn pool_of_head(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    head: JobKey,
    gang: &[PodSet],
) -> Option<NodeSet> {
    let wanted =
        Some(pool_of(cx, head, gang)).filter(|it| it.count_ones(..) < cx.tx.nodes().online)?;
    let (classes, longest) =
        (cx.index.pools.get(&cx.tx).waited_for().len(), cx.tx.settings().reserve_after.max(SECOND));
    let next_look = cx.index.claim_pace.next_look(cx.tx.now(), classes, longest);
    next_look.into_iter().for_each(|at| pass.wake_by(at));
    next_look.is_none().then_some(wanted)
}

fn is_within(cx: &mut Context<'_>, class: ClassKey, wanted: &NodeSet) -> bool {
    let state = &*cx.tx;
    cx.index.pools.get_mut(state).is_within((state, &cx.index.nodes.get(state)), class, wanted)
}

/// `wanted` are the nodes that better-ranked jobs could use.
fn claim_for(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    (job, gang): (JobKey, &[PodSet]),
    wanted: &NodeSet,
) {
    let is_busy = |held: &Reservation| {
        held.has_nodes() || *held.gang != *gang || blocker(&cx.tx, held).is_some()
    };
    if reservations::of(&cx.tx, job).is_some_and(is_busy) {
        return;
    }
    let due = due(&cx.tx, job, gang);
    if due > cx.tx.now() {
        return pass.wake_by(due);
    }
    let (new, pool, holding) =
        (blank(cx.cluster(), job, gang), pool_of(cx, job, gang), cx.tx.savepoint());
    let lower = cx.tx.reservations().below(new.precedence).filter(|held| held.has_nodes());
    lower
        .map(|held| held.job)
        .collect::<Vec<JobKey>>()
        .into_iter()
        .for_each(|it| cx.tx.release(it));
    let is_open = |node: &Node| !wanted.contains(node.id.key.position() as usize);
    let has_hope = lacks_a_flavor(&cx.tx, job, gang)
        || pool.difference(wanted).any(|it| !cx.tx[NodeKey::at(it as u32)].is_reserved());
    let new = has_hope.then(|| with_nodes(cx.cluster(), &new, Millis::MAX, is_open)).flatten();
    cx.tx.roll_back(holding);
    let Some(new) = new else { return };
    if let Some(quota) = without_nodes(&cx.tx, &new) {
        return claim_quota(cx, pass, quota);
    }
    for it in &new.assignments {
        if let Some(holder) = cx.tx[it.node()].holder {
            reservations::cancel(&mut cx.tx, holder);
            pass.wake_by(cx.tx.now());
        }
    }
    make(&mut cx.tx, pass, new, FxHashSet::default());
}

fn outranks_a_holder(cx: &Context<'_>, job: JobKey, gang: &[PodSet]) -> bool {
    let precedence = cx.tx[job].precedence(gang);
    cx.tx.reservations().below(precedence).any(Reservation::has_nodes)
}

/// The nodes that the gang could use.
fn pool_of(cx: &mut Context<'_>, job: JobKey, gang: &[PodSet]) -> NodeSet {
    let reach = Reach::later(cx.cluster(), job, gang, flavors::left_now(&cx.tx, job, gang));
    let case = (!reach.is_anywhere()).then(|| case_of_pool(&cx.tx, &reach)).flatten();
    if let Some(known) =
        case.as_ref().and_then(|it| cx.index.pools.get(&cx.tx).of_gang(it).cloned())
    {
        return known;
    }
    let domains = (!reach.is_anywhere()).then(|| {
        reach.holding(cx.cluster(), Level::Required, &|it| it.online.then(|| it.ceiling()))
    });
    let (state, pools, mut all) = (&*cx.tx, cx.index.pools.get_mut(&cx.tx), NodeSet::new());
    for class in gang.iter().map(PodSet::class) {
        let pool = pools.of((state, &cx.index.nodes.get(state)), class);
        let Some(domains) = &domains else {
            all.union_with(pool);
            continue;
        };
        for within in domains {
            let nodes = within.domain_of(class).map_or_else(
                || pool.ones().map(|it| NodeKey::at(it as u32)).collect(),
                Clone::clone,
            );
            let is_open = |&&node: &&NodeKey| {
                state[class]
                    .grant_on(&state[node])
                    .is_some_and(|it| within.slots(class, node, it) > 0)
            };
            all.extend(
                nodes
                    .iter()
                    .filter(is_open)
                    .map(|it| it.position() as usize)
                    .filter(|&it| pool.contains(it)),
            );
        }
    }
    case.into_iter().for_each(|case| pools.keep(case, all.clone()));
    all
}

/// `None` where the pool depends on more than the nodes' layouts.
fn case_of_pool(state: &State, reach: &Reach) -> Option<Case> {
    let mut case = reach.case(state, Among::Online, Rules::Lasting)?;
    // Quota beyond what the gang asks for makes no difference.
    let charge = state.least_charge(&reach.sets);
    for (flavor, left) in &mut case.flavors {
        let plain = state.resources().plain(*flavor);
        *left = (*left).min(if plain == CORES { Amount::MAX } else { charge.get(plain) }).max(0);
    }
    (state.bearing_on(&reach.sets) == Bearing::None).then_some(case)
}
