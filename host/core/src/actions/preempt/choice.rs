//! Drafts a gang's plan on each choice of flavors and in each domain, and chooses the best.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::plan::Plan;
use super::{bounds, domains, room};
use crate::actions::Context;
use crate::index::Behalf;
use crate::laws::Preemptor;
use crate::model::{Bounds, ClassKey, JobKey, PodSet, PodSetAssignment, Within};
use crate::placement::preferred::Survey;
use crate::placement::{Level, Reach};
use crate::policy::Fault;
use crate::state::{State, evictions};

/// Of a level's domains, so many that have a plan are compared.
const MOST_DOMAINS: usize = 8;
/// Once there are so many drafts, each further choice of flavors has its most promising one alone.
const MOST_DRAFTS: usize = 2 * MOST_DOMAINS;

struct Draft {
    plan: Plan,
    /// Its guarantees give it no right to that room.
    borrows: bool,
    /// The domain could never hold the rest of its tasks.
    is_cramped: bool,
    level: Level,
    is_lawful: bool,
}

/// Of those for any of the gang's preemptors.
pub fn best_plan(
    cx: &mut Context<'_>,
    preemptors: &[Preemptor],
    (job, gang): (JobKey, &[PodSet]),
) -> Result<Option<Plan>, Fault> {
    evictions::overlook_leavers(&mut cx.tx, true);
    let mut reach = Reach::later(cx.cluster(), job, gang, Bounds::default());
    cx.index.scores.take_fault()?;
    cx.index.harms.ask_on_behalf_of(&cx.tx, Behalf::Ask(job, reach.sets[0].template));
    let might_reclaim = preemptors.iter().any(|it| it.might_reclaim(&cx.tx));
    let (mut drafts, is_gang) = (Vec::new(), !matches!(gang, [PodSet { count: 1, .. }]));
    for preemptor in preemptors {
        reach.within = Within { refused: reach.within.refused, ..preemptor.within.clone() };
        let preemptor = Preemptor { within: reach.within.clone(), ..preemptor.clone() };
        if is_gang && bounds::rule_out(cx, &preemptor, &reach.sets) {
            continue;
        }
        let drafted = drafts.len();
        let preferred = drafts_at(
            cx,
            (&preemptor, might_reclaim),
            (job, &reach),
            (Level::Preferred, false),
            drafts.len(),
        )?;
        let is_content =
            preferred.iter().any(|it| !(it.plan.breaks_a_guarantee || it.plan.victims.is_empty()));
        drafts.extend(preferred);
        let required = drafts_at(
            cx,
            (&preemptor, might_reclaim),
            (job, &reach),
            (Level::Required, is_content),
            drafts.len(),
        )?;
        drafts.extend(required);
        if is_gang && drafts.len() == drafted {
            bounds::keep_count(cx, &preemptor, &reach.sets);
        }
    }
    // Only a guarantee evicts beside room that it may not have yet.
    let has_room = drafts.iter().any(|it| !it.is_lawful);
    drafts.retain(|it| it.is_lawful && (!(has_room && it.borrows) || it.plan.victims.is_empty()));
    let standing = |Draft { plan, borrows, is_cramped, level, .. }: &Draft| {
        (plan.score().gravity(), *borrows, *level, plan.score().opt_outs > 0, *is_cramped)
    };
    drafts.sort_by_cached_key(|it| {
        let names = it.plan.layout.iter().map(|it| cx.tx[it.node()].spec.name.as_str());
        (standing(it), it.plan.score(), names.min())
    });
    let Some(cheapest) = drafts.first() else { return Ok(None) };
    let is_as_mild = |it: &&Draft| {
        standing(it) == standing(cheapest) && it.plan.score().is_as_mild_as(cheapest.plan.score())
    };
    let plans = drafts.iter().filter(is_as_mild).map(|it| &it.plan).collect_vec();
    Ok(most_preferred(&cx.tx, &plans).cloned())
}

/// The first of those in which the tasks get the most of their own points.
fn most_preferred<'a>(state: &State, plans: &[&'a Plan]) -> Option<&'a Plan> {
    let classes = plans.iter().skip(1).flat_map(|plan| &plan.layout).map(|it| it.set.class());
    let surveys: FxHashMap<ClassKey, Survey> =
        classes.unique().filter_map(|it| Some((it, Survey::of_own(state, &state[it])?))).collect();
    let points = |it: &PodSetAssignment| {
        Some(
            u64::from(surveys.get(&it.set.class())?.points(it.node()).own)
                * u64::from(it.set.count),
        )
    };
    plans
        .iter()
        .copied()
        .min_by_key(|plan| Reverse(plan.layout.iter().filter_map(points).sum::<u64>()))
}

/// One that `is_content` has a plan that only one with no victim could beat.
fn drafts_at(
    cx: &mut Context<'_>,
    (preemptor, might_reclaim): (&Preemptor, bool),
    (job, reach): (JobKey, &Reach),
    (level, is_content): (Level, bool),
    drafted: usize,
) -> Result<Vec<Draft>, Fault> {
    let domains = match reach.label(level) {
        _ if is_content => {
            reach.holding(cx.cluster(), level, &|it| it.online.then(|| it.prospect()))
        }
        Some(_) => domains::by_promise(cx, preemptor, reach, level)?,
        None if level == Level::Required => vec![reach.within.clone()],
        None => Vec::new(),
    };
    let mut drafts = Vec::new();
    for within in domains {
        let preemptor = Preemptor { within, ..preemptor.clone() };
        let Some(plan) = room::draft(cx, &preemptor, (job, &reach.sets))? else { continue };
        let (borrows, is_cramped) =
            (!preemptor.is_entitled(&cx.tx), reach.is_cramped_in(&cx.tx, &preemptor.within));
        let is_lawful = !borrows || may_take(&cx.tx, (&preemptor, might_reclaim), &plan);
        drafts.push(Draft { plan, borrows, is_cramped, level, is_lawful });
        if drafts.len() == MOST_DOMAINS || drafted + drafts.len() >= MOST_DRAFTS {
            break;
        }
    }
    Ok(drafts)
}

/// Priority alone does not let a task take room that backfill keeps for another job.
fn may_take(state: &State, (preemptor, might_reclaim): (&Preemptor, bool), plan: &Plan) -> bool {
    let is_coming = |it: &PodSetAssignment| state[it.node()].leaving.nonzero().next().is_some();
    !plan.victims.is_empty()
        || preemptor.overrides_a_reservation(state, &plan.layout)
        || might_reclaim && plan.layout.iter().any(is_coming)
}
