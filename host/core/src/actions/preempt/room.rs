//! Makes room for a whole gang by evictions, or for none of it.

use std::borrow::Cow;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::layouts::Layouts;
use super::plan::{Plan, Scope};
use super::{bounds, search};
use crate::actions::{Context, Pass};

use crate::laws::{Gangs, Guarantees, Need, Preemptor, PrunedTree, Victim};
use crate::model::*;
use crate::outcome::{Decision, EvictionCause, Nomination, Preemption};
use crate::placement::filter::in_admitted_order;
use crate::placement::{Pace, Room, devices, place};
use crate::policy::Fault;
use crate::state::{Node, State, nominations};

pub fn draft(
    cx: &mut Context<'_>,
    preemptor: &Preemptor,
    (job, sets): (JobKey, &[PodSet]),
) -> Result<Option<Plan>, Fault> {
    if preemptor.exceeds_a_maximum(&cx.tx) && !might_get_under_maximums(cx, preemptor, sets) {
        return Ok(None);
    }
    let is_lone = matches!(sets, [PodSet { count: 1, .. }]);
    let layout = if is_lone {
        let Some(plan) = search::best_node(cx, (preemptor, &preemptor.within), sets[0].template)?
        else {
            // Under a maximum more is contested, and so more may be borrowed.
            let may_help = preemptor.exceeds_a_maximum(&cx.tx);
            return if may_help { improve(cx, preemptor, sets, None) } else { Ok(None) };
        };
        if !(preemptor.exceeds_a_maximum(&cx.tx) || plan.victims.iter().any(Victim::has_spares)) {
            return Ok(Some(plan));
        }
        Some(plan.layout)
    } else {
        task_by_task(cx, preemptor, (job, sets))?
    };
    improve(cx, preemptor, sets, layout)
}

fn might_get_under_maximums(cx: &Context<'_>, preemptor: &Preemptor, sets: &[PodSet]) -> bool {
    let tree = PrunedTree::open_to(&cx.tx, &*cx.index.borrowers.get(&cx.tx), preemptor);
    let (least, mut offers) =
        (Need::under_maximums(&cx.tx, preemptor, &cx.tx.least_charge(sets)), Vec::new());
    least.gather(&cx.tx, (&tree, &mut Gangs::default()), &mut offers);
    least.is_within_reach(&offers)
}

/// Chooses the victims for a layout, and looks further if there are none, if they break a
/// guarantee, or if some of them might do.
fn improve(
    cx: &mut Context<'_>,
    preemptor: &Preemptor,
    sets: &[PodSet],
    layout: Option<Assignments>,
) -> Result<Option<Plan>, Fault> {
    let tree = PrunedTree::open_to(&cx.tx, &*cx.index.borrowers.get(&cx.tx), preemptor);
    let scope =
        Scope { preemptor, tree: &tree, guarantees: preemptor.rights.guarantees(), only: None };
    let mut plan = layout.map(|it| Plan::for_layout(cx, scope, it, &mut 0)).transpose()?.flatten();
    // Laid out otherwise, a gang may need no victim at all.
    let fewest = usize::from(matches!(sets, [PodSet { count: 1, .. }]));
    let could_be_less =
        |it: &Plan| it.victims.len() > fewest || it.victims.iter().any(Victim::has_spares);

    if plan.as_ref().is_some_and(|plan| !plan.breaks_a_guarantee && !could_be_less(plan)) {
        return Ok(plan);
    }
    if plan.as_ref().is_none_or(|plan| plan.breaks_a_guarantee) {
        let nodes = hopeful_nodes(sets, |class| search::hopeful_nodes(cx, preemptor, class));
        if plan.is_none() && !bounds::might_hold(&cx.tx, (preemptor, &tree), sets, &nodes) {
            return Ok(None);
        }
        let guarantees = if plan.is_some() { Guarantees::StayWhole } else { scope.guarantees };
        plan = Layouts::search(cx, Scope { guarantees, ..scope }, (sets, &nodes), Plan::score)?
            .or(plan);
    }
    while let Some(known) = plan.as_ref().filter(|plan| could_be_less(plan)) {
        let tasks: FxHashSet<TaskKey> = known.tasks().collect();
        let theirs = tasks
            .iter()
            .map(|&it| cx.tx[it].assignment().node)
            .sorted_unstable()
            .dedup()
            .collect_vec();
        let nodes =
            hopeful_nodes(sets, |class| search::hopeful_among(cx, preemptor, class, &theirs));
        let guarantees =
            if known.breaks_a_guarantee { scope.guarantees } else { Guarantees::StayWhole };
        let scope = Scope { guarantees, only: Some(&tasks), ..scope };
        let less = Layouts::search(cx, scope, (sets, &nodes), |it| (it.score().tasks, it.score()))?;
        match less.filter(|less| less.score().tasks < tasks.len()) {
            None => break,
            less => plan = less,
        }
    }
    Ok(plan)
}

/// For any of the pod sets. Empty if one of them has none.
fn hopeful_nodes(
    sets: &[PodSet],
    mut for_class: impl FnMut(ClassKey) -> Vec<NodeKey>,
) -> Vec<NodeKey> {
    let mut all = Vec::new();
    for set in sets {
        let nodes = for_class(set.class());
        if nodes.is_empty() {
            return nodes;
        }
        all.extend(nodes);
    }
    all.sort_unstable();
    all.dedup();
    all
}

/// Each task takes the node that is cheapest once those before it have had their victims.
fn task_by_task(
    cx: &mut Context<'_>,
    preemptor: &Preemptor,
    (job, sets): (JobKey, &[PodSet]),
) -> Result<Option<Assignments>, Fault> {
    let start = cx.tx.savepoint();
    let mut room =
        AfterEvictions { cx, preemptor, within: preemptor.within.clone(), job, fault: None };
    let (layout, fault) = (place(sets, &mut room), room.fault);
    cx.tx.roll_back(start);
    fault.map_or(Ok(layout), Err)
}

/// The room that lawful evictions would leave. What is taken of it is nominated.
struct AfterEvictions<'a, 't> {
    cx: &'a mut Context<'t>,
    preemptor: &'a Preemptor,
    /// With what is left of its flavors.
    within: Within,
    job: JobKey,
    fault: Option<Fault>,
}

impl Room for AfterEvictions<'_, '_> {
    fn state(&self) -> &State {
        &self.cx.tx
    }

    fn pace(&self) -> Pace {
        Pace::OneTask
    }

    fn candidate(&mut self, first: PodSet) -> Option<NodeKey> {
        let plan = search::best_node(self.cx, (self.preemptor, &self.within), first.template);
        let plan = plan.map_err(|fault| self.fault = Some(fault)).ok()??;
        plan.tasks().for_each(|task| self.cx.tx.set_leaving(task, true));
        Some(plan.layout[0].node())
    }

    fn left_on<'n>(&'n self, node: &'n Node) -> Cow<'n, Space> {
        Cow::Owned(node.prospect())
    }

    fn take(&mut self, taken: &PodSetAssignment) {
        self.within.flavors.spend(&taken.grant().charge, 1);
        self.cx.tx.nominate(self.job, taken.set.class(), &taken.assignment, 1);
    }
}

pub fn carry_out(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    job: JobKey,
    plan: &Plan,
    is_by_rank: bool,
) {
    cx.index.harms.note_plan();
    let (preemptor, name) = (cx.tx[job].id, cx.tx[job].subject.name.clone());
    let queue = cx.tx[cx.tx[job].queue].path.clone();
    let evictions = plan.evict(cx, |victim| match victim.is_outranked {
        _ if is_by_rank => EvictionCause::Rank { preemptor, name: name.clone() },
        true => EvictionCause::Priority { preemptor, name: name.clone() },
        false => EvictionCause::Guarantee { preemptor, name: name.clone(), queue: queue.clone() },
    });
    let tx = &mut cx.tx;
    let layout = devices::lay_out(tx, &plan.layout, &Node::prospect);
    let mut layout = in_admitted_order(tx, layout.as_ref().unwrap_or(&plan.layout))
        .expect("the rules admit a plan's layout");
    for PodSetAssignment { set, assignment } in &mut layout {
        assignment.grant = assignment.grant.on_devices_in(&tx[assignment.node].prospect());
        tx.nominate(job, set.class(), assignment, 1);
    }
    let gang = nominations::confirm(tx, job, layout, evictions.iter().map(|it| it.task).collect());
    let nominations: Vec<Nomination> = (gang.tasks.iter().zip(&gang.assignments))
        .map(|(&task, it)| Nomination { task: tx[task].id, job: preemptor, node: tx[it.node()].id })
        .collect();
    pass.placements += nominations.len();
    pass.decisions.push(Decision::Preempt(Preemption { evictions, nominations }));
    // The best job may now be another, and this one may have nobody to wait for.
    pass.wake_by(tx.now());
}
