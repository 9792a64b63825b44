//! The typical requests of late, from which a placement policy learns what to keep room for.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::{EquivalenceClass, State, Topic, Transaction};
use crate::model::{ClassKey, Quantities, Selector, sortable};
use crate::policy::{TypicalRequest, TypicalRequests};

/// A step comes once as many tasks have arrived as all before, or so many.
const LONGEST_STEP: u64 = 4096;
const MOST_PUBLISHED: usize = 128;
const MOST_KEPT: usize = 1024;

#[derive(Default)]
pub struct Typical {
    /// As of the last step.
    weights: BTreeMap<Shape, f64>,
    /// Since then, of classes that have been dropped.
    arrivals: BTreeMap<Shape, u64>,
    before_step: u64,
    since_step: u64,
    pub published: Arc<TypicalRequests>,
}

type Shape = (Quantities, Selector);

impl Typical {
    pub(super) fn collect(&mut self, class: &mut EquivalenceClass) {
        let arrivals @ 1.. = std::mem::take(&mut class.arrivals) else { return };
        let mut resources = class.request.resources.clone();
        resources.retain(|_, amount| *amount > 0);
        *self.arrivals.entry((resources, class.labels.clone())).or_default() += arrivals;
    }
}

pub(super) fn count(state: &mut State, class: ClassKey, tasks: u64) {
    state.classes.table[class].arrivals += tasks;
    state.typical.since_step += tasks;
}

/// Before a pass. A new resource lengthens every list of amounts.
pub fn step_if_due(tx: &mut Transaction<'_>) {
    let Typical { before_step, since_step, ref published, .. } = tx.typical;
    let is_due = since_step >= before_step.clamp(1, LONGEST_STEP);
    if is_due {
        step(tx.lasting());
    } else if published.requests.iter().take(1).all(|it| it.resources.len() == tx.resources.len()) {
        return;
    }
    publish(tx.lasting());
}

/// What came before a step of the full length counts half after it.
fn step(State { typical, classes, .. }: &mut State) {
    classes.table.keys().into_iter().for_each(|class| typical.collect(&mut classes.table[class]));
    let kept = if typical.before_step >= LONGEST_STEP { 0.5 } else { 1.0 };
    typical.weights.values_mut().for_each(|weight| *weight *= kept);
    for (shape, arrivals) in std::mem::take(&mut typical.arrivals) {
        *typical.weights.entry(shape).or_default() += arrivals as f64;
    }
    let all = std::mem::take(&mut typical.weights).into_iter();
    typical.weights = all.sorted_by_key(|it| Reverse(sortable(it.1))).take(MOST_KEPT).collect();
    typical.before_step += std::mem::take(&mut typical.since_step);
}

fn publish(State { typical, resources, changes, .. }: &mut State) {
    let by_weight = typical.weights.iter().sorted_by_key(|it| Reverse(sortable(*it.1)));
    let common = by_weight.take(MOST_PUBLISHED).collect_vec();
    let all: f64 = common.iter().map(|it| it.1).sum();
    let request = |((quantities, selector), weight): (&Shape, &f64)| {
        let amounts = resources.amounts(quantities);
        TypicalRequest {
            share: weight / all,
            resources: resources.in_units(&amounts),
            selector: selector.clone(),
        }
    };
    typical.published = Arc::new(TypicalRequests::new(common.into_iter().map(request).collect()));
    changes.mark(Topic::Typical);
}
