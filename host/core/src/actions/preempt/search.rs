//! Finds the node where one task costs the least harm.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::appraisal::appraise;
use super::bounds::ReliefBound;
use super::plan::Plan;
use crate::actions::Context;
use crate::index::{Score, Search};
use crate::laws::{Gangs, Need, Offer, Preemptor, PrunedTree, Selection};
use crate::model::*;
use crate::placement::filter;
use crate::placement::preferred::Survey;
use crate::policy::Fault;
use crate::state::State;

/// Whether a task of the class might have a plan, alone or in a gang. It does not ask the policy.
pub fn has_hope(cx: &mut Context<'_>, preemptor: &Preemptor, class: ClassKey) -> bool {
    with_search(cx, preemptor, class, |cx, search| {
        let (mut gangs, mut offers) = (Gangs::default(), Vec::new());
        let is_open = |&node: &NodeKey| is_open(&cx.tx, &preemptor.within, class, node);
        search.planned.keys().chain(&search.barren).any(is_open)
            || unchecked(&cx.tx, &preemptor.within, search).into_iter().any(|node| {
                let has_hope =
                    gather(&cx.tx, (preemptor, search), node, &mut gangs, &mut offers).is_some();
                search.unchecked.set(node.position() as usize, has_hope);
                has_hope
            })
    })
}

/// All on which it might.
pub fn hopeful_nodes(cx: &mut Context<'_>, preemptor: &Preemptor, class: ClassKey) -> Vec<NodeKey> {
    with_search(cx, preemptor, class, |cx, search| {
        let mut nodes = check(&cx.tx, preemptor, search);
        let is_open = |&node: &NodeKey| is_open(&cx.tx, &preemptor.within, class, node);
        match preemptor.within.domain_of(class) {
            Some(domain) => nodes.extend(
                domain
                    .iter()
                    .copied()
                    .filter(|it| search.planned.contains_key(it) || search.barren.contains(it))
                    .filter(is_open),
            ),
            None => {
                nodes.extend(search.planned.keys().chain(&search.barren).copied().filter(is_open))
            }
        }
        nodes
    })
}

/// Those of them that have room with no further eviction, or are among the others.
pub fn hopeful_among(
    cx: &mut Context<'_>,
    preemptor: &Preemptor,
    class: ClassKey,
    others: &[NodeKey],
) -> Vec<NodeKey> {
    with_search(cx, preemptor, class, |cx, search| {
        let mut nodes = check(&cx.tx, preemptor, search);
        nodes.retain(|node| search.roomy.contains(node) || others.binary_search(node).is_ok());
        let is_known = |it: &NodeKey| search.planned.contains_key(it) || search.barren.contains(it);
        let known = search.roomy.iter().chain(others).copied().filter(is_known);
        nodes.extend(known.filter(|&node| is_open(&cx.tx, &preemptor.within, class, node)));
        nodes
    })
}

/// Of the open nodes that are unchecked, returns those that have hope, and rules out the others.
fn check(state: &State, preemptor: &Preemptor, search: &mut Search) -> Vec<NodeKey> {
    let (mut gangs, mut offers) = (Gangs::default(), Vec::new());
    let mut nodes = unchecked(state, &preemptor.within, search);
    nodes.retain(|&node| {
        offers.clear();
        let has_hope = gather(state, (preemptor, search), node, &mut gangs, &mut offers).is_some();
        search.unchecked.set(node.position() as usize, has_hope);
        has_hope
    });
    nodes
}

/// What one task would cost on each node where it has a plan.
pub fn scores(
    cx: &mut Context<'_>,
    preemptor: &Preemptor,
    template: Template,
) -> Result<FxHashMap<NodeKey, Score>, Fault> {
    with_search(cx, preemptor, template.class, |cx, search| {
        plan_unchecked(cx, (preemptor, template), &preemptor.within, search)?;
        Ok(search.planned.iter().filter_map(|(&node, score)| Some((node, (*score)?.0))).collect())
    })
}

/// The cheapest, unless the task prefers another on which no more tasks of no higher tier go.
pub fn best_node(
    cx: &mut Context<'_>,
    (preemptor, within): (&Preemptor, &Within),
    template: Template,
) -> Result<Option<Plan>, Fault> {
    with_search(cx, preemptor, template.class, |cx, search| {
        plan_unchecked(cx, (preemptor, template), within, search)?;
        let asker = (preemptor, template);
        let Some(cheapest) =
            first_by(cx, asker, search, |state, search| cheapest(state, within, search))?
        else {
            return Ok(None);
        };
        let Some(survey) = Survey::of(&cx.tx, &cx.tx[template.class]) else {
            return Ok(Some(cheapest));
        };
        let least = cheapest.score();
        let key = |node, score: Score, name| {
            let points = survey.points(node);
            let key = (Reverse(points.own), score, Reverse(points.total()), name);
            score.is_as_mild_as(least).then_some(key)
        };
        let preferred =
            first_by(cx, asker, search, |state, search| lowest(state, within, search, key))?;
        Ok(preferred.or(Some(cheapest)))
    })
}

/// Of the open nodes, the one with the lowest key, which comes of its score and the rank of its name.
fn lowest<K: Ord>(
    state: &State,
    within: &Within,
    search: &Search,
    key: impl Fn(NodeKey, Score, u32) -> Option<K>,
) -> Option<NodeKey> {
    let mut best: Option<(K, NodeKey)> = None;
    let consider = |(&node, planned): (&NodeKey, &Option<(Score, u32)>)| {
        if let Some(key) = planned.and_then(|(score, name)| key(node, score, name))
            && best.as_ref().is_none_or(|(least, _)| key < *least)
            && is_open(state, within, search.class, node)
        {
            best = Some((key, node));
        }
    };
    match within.domain_of(search.class) {
        Some(nodes) => {
            nodes.iter().filter_map(|it| search.planned.get_key_value(it)).for_each(consider)
        }
        None => search.planned.iter().for_each(consider),
    }
    best.map(|(_, node)| node)
}

fn cheapest(state: &State, within: &Within, search: &mut Search) -> Option<NodeKey> {
    let of_all =
        Some(search.cheapest()?).filter(|&node| is_open(state, within, search.class, node));
    of_all.or_else(|| lowest(state, within, search, |_, score, name| Some((score, name))))
}

/// The plan on the node that is chosen.
fn first_by(
    cx: &mut Context<'_>,
    (preemptor, template): (&Preemptor, Template),
    search: &mut Search,
    choose: impl Fn(&State, &mut Search) -> Option<NodeKey>,
) -> Result<Option<Plan>, Fault> {
    // A constraint or a budget may have changed its mind about a node that did not change.
    loop {
        let Some(node) = choose(&cx.tx, search) else { return Ok(None) };
        let known = search.planned.remove(&node);
        let plan = plan_nodes(cx, (preemptor, template), &[node], search)?;
        if search.planned.get(&node) == known.as_ref() {
            return Ok(plan);
        }
    }
}

fn is_open(state: &State, within: &Within, class: ClassKey, node: NodeKey) -> bool {
    let grant = || state[class].grant_on(state.nodes().get(node)?);
    within.is_anywhere() || grant().is_some_and(|grant| within.slots(class, node, grant) > 0)
}

fn plan_unchecked(
    cx: &mut Context<'_>,
    asker: (&Preemptor, Template),
    within: &Within,
    search: &mut Search,
) -> Result<(), Fault> {
    let nodes = unchecked(&cx.tx, within, search);
    plan_nodes(cx, asker, &nodes, search)?;
    nodes.iter().for_each(|node| search.unchecked.remove(node.position() as usize));
    Ok(())
}

/// Those that are open. The others stay unchecked until some preemptor may take them.
fn unchecked(state: &State, within: &Within, search: &Search) -> Vec<NodeKey> {
    let is_open = |&node: &NodeKey| is_open(state, within, search.class, node);
    match within.domain_of(search.class) {
        Some(nodes) => nodes
            .iter()
            .copied()
            .filter(|it| search.unchecked.contains(it.position() as usize))
            .filter(is_open)
            .collect(),
        None => search.unchecked.ones().map(|it| NodeKey::at(it as u32)).filter(is_open).collect(),
    }
}

/// Scores the nodes, and returns the plan for the last that has one.
fn plan_nodes(
    cx: &mut Context<'_>,
    (preemptor, template): (&Preemptor, Template),
    nodes: &[NodeKey],
    search: &mut Search,
) -> Result<Option<Plan>, Fault> {
    let (mut gangs, mut all, mut hopeful) = (Gangs::default(), Vec::<Offer>::new(), Vec::new());
    for &node in nodes {
        let start = all.len();
        let Some(need) = gather(&cx.tx, (preemptor, search), node, &mut gangs, &mut all) else {
            continue;
        };
        let is_lawful = |it: &Offer| it.is_lawful(&cx.tx, &search.tree, Some(&preemptor.rights));
        all.extract_if(start.., |offer| !is_lawful(offer)).for_each(drop);
        if need.is_within_reach(&all[start..]) {
            hopeful.push((node, need, start..all.len()));
        } else {
            all.truncate(start);
            search.barren.insert(node);
        }
    }
    appraise(cx, &mut all)?;
    search.planned.reserve(hopeful.len());
    let (state, order, mut last) = (&*cx.tx, cx.cluster().sorted_nodes(), None);
    for (node, need, range) in hopeful {
        all[range.clone()].sort_unstable_by_key(|offer| offer.victim.order());
        let (offers, tree) = (&all[range.clone()], &search.tree);
        let admits = |state: &State| {
            state.constraints().filter(&state[template.class].request, state[node].id)
        };
        let selection = Selection { state, tree, need: &need, offers, admits: &admits };
        let choice = selection.choose(preemptor.rights.guarantees());
        let score = choice.as_ref().map(|choice| {
            let victims = choice.taken.iter().map(|&position| &offers[position].victim);
            (Score::of(victims, choice.breaks_a_guarantee), order.scales().name_rank(node))
        });
        search.note_plan(node, score);
        last = choice.map(|choice| (node, range, choice)).or(last);
    }
    Ok(last.and_then(|(node, range, choice)| {
        let grant = state[template.class].grant_on(&state[node])?.clone();
        let (set, assignment) = (PodSet { template, count: 1 }, Assignment { node, grant });
        Some(Plan::new(smallvec![PodSetAssignment { set, assignment }], &all[range], &choice))
    }))
}

/// Appends the node's offers, and returns what they must free. `None`, and it appends nothing, if
/// no answer of the policy and no contest could make them enough.
fn gather(
    state: &State,
    (preemptor, search): (&Preemptor, &mut Search),
    node: NodeKey,
    gangs: &mut Gangs,
    offers: &mut Vec<Offer>,
) -> Option<Need> {
    let (node, start) = (state.nodes().get(node)?, offers.len());
    let grant = filter::suitable(state, &state[search.class], node);
    let grant = grant.filter(|it| node.online && it.on_node.fits_in(&node.capacity))?;
    let need = Need::on_node(preemptor, node, grant);
    if need.shortfalls.is_empty() {
        search.roomy.insert(node.id.key);
    } else if !search.roomy.is_empty() {
        search.roomy.remove(&node.id.key);
    }
    need.gather(state, (&search.tree, gangs), offers);
    let mut charged = Amounts::default();
    offers[start..].iter().for_each(|offer| charged.add(&offer.victim.charge));
    search.peak.raise_to(&charged);
    let might_meet = |(position, &(_, lacking)): (usize, &(Resource, Amount))| {
        most_freed(&offers[start..], &search.tree, position) >= lacking
    };
    if need.shortfalls.iter().enumerate().all(might_meet) {
        return Some(need);
    }
    offers.truncate(start);
    None
}

/// An upper bound on what any lawful choice of the offers frees of one shortfall.
fn most_freed(offers: &[Offer], tree: &PrunedTree, shortfall: usize) -> Amount {
    let mut bound = ReliefBound::default();
    for Offer { victim, relief, .. } in offers {
        relief
            .iter()
            .filter(|it| it.0 == shortfall)
            .take(1)
            .for_each(|it| bound.add(tree, victim, it.1));
    }
    bound.total()
}

pub fn with_search<T>(
    cx: &mut Context<'_>,
    preemptor: &Preemptor,
    class: ClassKey,
    work: impl FnOnce(&mut Context<'_>, &mut Search) -> T,
) -> T {
    let (state, index) = (&*cx.tx, &mut *cx.index);
    let tree = PrunedTree::open_to(state, &*index.borrowers.get(state), preemptor);
    let searches = index.searches.get_mut(state);
    let mut search = searches.take((state, &index.harms), preemptor, &state[class], tree);
    let outcome = work(cx, &mut search);
    cx.index.searches.get_mut(&cx.tx).give_back(search);
    outcome
}
