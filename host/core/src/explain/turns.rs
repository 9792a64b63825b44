//! The order in which waiting work is likely to be served.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::line::unheld;
use crate::index::{Cluster, Pending};
use crate::model::*;
use crate::placement::endings;
use crate::state::{Job, State, UNFORESEEN};

/// What a task without an estimate weighs in the order.
const UNKNOWN_LENGTH: Millis = HOUR;

/// A gang, or one further task.
pub struct Turn<'a> {
    pub job: &'a Job,
    pub is_its_next: bool,
    pub gang: Gang,
    pub tasks: Vec<TaskKey>,
}

type Turns<'a> = Box<dyn Iterator<Item = Turn<'a>> + 'a>;

/// Where a start changes ranks, the members of a tier are served so that they use as much, by their
/// weights. Elsewhere each is served whole, in rank order.
pub struct Order<'a> {
    state: &'a State,
    shared_lines: &'a FxHashSet<QueueKey>,
    /// What each member's running tasks have yet to use.
    under_way: FxHashMap<Member, f64>,
    /// No line is looked at beyond so many members.
    depth: usize,
}

/// For each line with a choice: its owner, its first member, and what that would gain by a start.
pub fn probes(cluster: Cluster<'_>) -> Vec<(QueueKey, Member, Amounts)> {
    let (state, pending) = (cluster.state, cluster.pending());
    let first_in =
        |owner| pending.inside(owner).find(&|_, _| true, &mut |_, it| Some(Member::at(it)));
    let probe = |owner| {
        let mut way_down = std::iter::successors(first_in(owner), |member| match *member {
            Member::Queue(queue) => first_in(queue),
            Member::Job(_) => None,
        });
        let first = way_down.next()?;
        let Member::Job(job) = way_down.last().unwrap_or(first) else { return None };
        Some((owner, first, state.least_charge(&state[job].gang(0)?)))
    };
    state.queues().keys().filter(|&it| pending.inside(it).len() > 1).filter_map(probe).collect()
}

impl<'a> Order<'a> {
    pub fn new(state: &'a State, shared_lines: &'a FxHashSet<QueueKey>, depth: usize) -> Self {
        let mut under_way = FxHashMap::<Member, f64>::default();
        for (ends, task) in endings::by_estimate(state).map(|(at, it)| (at, &state[it.key])) {
            let left = if ends < UNFORESEEN { (ends - state.now()).max(0) } else { UNKNOWN_LENGTH };
            let work = work(state, &task.assignment().grant.charge, left);
            let queues = state.queues().path_from(state[task.job].queue);
            for member in queues.map(|it| Member::Queue(it.id.key)).chain([Member::Job(task.job)]) {
                *under_way.entry(member).or_default() += work;
            }
        }
        Self { state, shared_lines, under_way, depth }
    }

    /// All must have been ranked.
    pub fn within(&self, pending: &Pending, owner: QueueKey) -> Turns<'a> {
        let (state, is_shared) = (self.state, self.shared_lines.contains(&owner));
        let members = unheld(pending, owner).into_iter().take(self.depth).enumerate();
        let timed = members.map(|(position, member)| {
            let (turns, weight) = match member {
                Member::Queue(queue) => (self.within(pending, queue), state[queue].spec.weight),
                Member::Job(job) => (turns_of(&state[job]), UNIT_WEIGHT),
            };
            let tier = pending.entry(member).rank().place().tier;
            let mut used = self.under_way.get(&member).copied().unwrap_or_default();
            turns.map(move |turn| {
                let due = if is_shared { used / f64::from(weight) } else { 0.0 };
                let lengths =
                    turn.gang.iter().map(|it| it.template.estimate.unwrap_or(UNKNOWN_LENGTH));
                used += work(state, &state.least_charge(&turn.gang), lengths.max().unwrap_or(0));
                ((tier, due, position), turn)
            })
        });
        Box::new(timed.collect_vec().into_iter().kmerge_by(|a, b| a.0 < b.0).map(|(_, turn)| turn))
    }
}

/// The dominant share of the cluster, times the time.
fn work(state: &State, charge: &Amounts, length: Millis) -> f64 {
    let share = |(resource, amount): (Resource, Amount)| {
        amount as f64 / state.nodes().capacity.get(resource).max(amount) as f64
    };
    charge.nonzero().map(share).fold(0.0, f64::max) * length as f64
}

/// What must start together, and then each further task alone.
pub fn turns_of(job: &Job) -> Turns<'_> {
    let first = job.gang(0).unwrap_or_default();
    let share = |template: Template| {
        first.iter().find(|set| set.template == template).map_or(0, |set| set.count as usize)
    };
    let asks = job.asks.iter().map(|ask| (ask, share(ask.template))).collect_vec();
    let members = asks.iter().flat_map(|(ask, share)| ask.tasks.iter().take(*share).copied());
    let next = Turn { job, is_its_next: true, tasks: members.collect(), gang: first };
    let further = asks.into_iter().flat_map(move |(ask, share)| {
        ask.tasks.iter().skip(share).map(move |&task| Turn {
            job,
            is_its_next: false,
            gang: PodSet::alone(ask.template),
            tasks: vec![task],
        })
    });
    Box::new([next].into_iter().filter(|it| !it.gang.is_empty()).chain(further))
}
