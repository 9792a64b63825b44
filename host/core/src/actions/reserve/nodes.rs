//! Under `greedy`, reserves nodes for each job that is the best-ranked of those that want them.

use rustc_hash::FxHashSet;

use super::{blank, blocker, due, is_outlasted, lacks_a_flavor, make, with_nodes, without_nodes};
use crate::actions::{Context, Pass};
use crate::index::PreFilter;
use crate::model::*;
use crate::placement::feasibility::lacks_only_room;
use crate::placement::{Level, Reach, flavors};
use crate::policy::Fault;
use crate::state::{Node, Reservation, reservations};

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
    let mut wanted = pool_of(cx, head, &gang);
    let mut others = cx.index.pools.get(&cx.tx).waited_for();
    cx.begin_epoch();
    while wanted.count_ones(..) < cx.tx.nodes().online {
        let pools = cx.index.pools.get_mut(&cx.tx);
        others.retain(|&class| !pools.of(&cx.tx, class).is_subset(&wanted));
        let unschedulable = &cx.pending().unschedulable;
        let classes = others.iter().fold(0, |mask, &class| mask | unschedulable.mask_of(class));
        let Some((job, gang)) =
            next_in_line(cx, &others, &PreFilter { classes, ..PreFilter::OPEN })?
        else {
            break;
        };
        claim_for(cx, pass, (job, &gang), &wanted);
        wanted.union_with(&pool_of(cx, job, &gang));
    }
    Ok(())
}

/// The next job that lacks only room for a gang with one of the classes.
fn next_in_line(
    cx: &mut Context<'_>,
    classes: &[ClassKey],
    filter: &PreFilter<'_>,
) -> Result<Option<(JobKey, Gang)>, Fault> {
    let classes: FxHashSet<ClassKey> = classes.iter().copied().collect();
    while !classes.is_empty()
        && let Some(job) = cx.ranking().next_job(filter)?
    {
        cx.ranking().pass_over(job);
        let mut gangs =
            cx.tx[job].gangs().filter(|it| it.iter().any(|set| classes.contains(&set.class())));
        if let Some(gang) = gangs.find(|gang| lacks_only_room(cx.cluster(), job, gang)) {
            return Ok(Some((job, gang)));
        }
    }
    Ok(None)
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
    for position in (0..cx.tx.reservations().len()).rev() {
        let held = &cx.tx.reservations()[position];
        if held.has_nodes() && held.precedence < new.precedence {
            cx.tx.release(position);
        }
    }
    let is_open = |node: &Node| !wanted.contains(node.id.key.position() as usize);
    let has_hope = lacks_a_flavor(&cx.tx, job, gang)
        || pool.difference(wanted).any(|it| !cx.tx[NodeKey::at(it as u32)].is_reserved);
    let new = has_hope.then(|| with_nodes(cx.cluster(), &new, Millis::MAX, is_open)).flatten();
    cx.tx.roll_back(holding);
    let Some(new) = new else { return };
    if let Some(quota) = without_nodes(&cx.tx, &new) {
        return claim_quota(cx, pass, quota);
    }
    if new.assignments.iter().any(|it| cx.tx[it.node()].is_reserved) {
        reservations::cancel(&mut cx.tx, |_, held| {
            held.assignments.iter().any(|it| new.holds(it.node()))
        });
        pass.wake_by(cx.tx.now());
    }
    make(&mut cx.tx, pass, new, FxHashSet::default());
}

fn outranks_a_holder(cx: &Context<'_>, job: JobKey, gang: &[PodSet]) -> bool {
    let precedence = cx.tx[job].precedence(gang);
    cx.tx.reservations().iter().any(|held| held.has_nodes() && held.precedence < precedence)
}

/// The nodes that the gang could use.
fn pool_of(cx: &mut Context<'_>, job: JobKey, gang: &[PodSet]) -> NodeSet {
    let reach = Reach::later(cx.cluster(), job, gang, flavors::left_now(&cx.tx, job, gang));
    let domains = (!reach.is_anywhere()).then(|| {
        reach.holding(cx.cluster(), Level::Required, &|it| it.online.then(|| it.ceiling()))
    });
    let (state, pools, mut all) = (&*cx.tx, cx.index.pools.get_mut(&cx.tx), NodeSet::new());
    for class in gang.iter().map(PodSet::class) {
        let pool = pools.of(state, class);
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
    all
}
