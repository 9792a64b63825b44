//! Searches for a way to put a gang's tasks on nodes. Pod sets and nodes are known by position.
//!
//! It tries what is cheap first: filling the nodes in order, then exact packing, and for rules by
//! which one task opens a node to another, each place for the first task and every arrangement.

mod packing;
mod trial;

use rustc_hash::FxHashSet;

use trial::{GaveUp, Trial};

/// Trying every arrangement is hopeless beyond these.
const FEW_NODES: usize = 12;
const FEW_TASKS: u32 = 256;

pub trait Bins {
    /// How many more of the set the node has room for, under the rules that always hold.
    fn slots(&self, set: usize, node: usize) -> u32;

    /// Takes room for so many tasks, or gives it back.
    fn take(&mut self, set: usize, node: usize, count: i64);

    /// Whether the rules about other tasks let one more onto the node.
    fn admits(&self, set: usize, node: usize) -> bool;

    /// Tells those rules that a task has come, or gone again.
    fn announce(&mut self, set: usize, node: usize, is_there: bool);
}

/// What placing one task of the gang may do to the others' choice of nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interplay {
    /// Nothing: only room counts, and [`Bins::admits`] is not asked.
    None,
    Closes,
    Opens,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub set: usize,
    pub node: usize,
    pub count: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict<T> {
    Found(T),
    Impossible,
    GaveUp,
}

impl<T> Verdict<T> {
    pub fn found(self) -> Option<T> {
        if let Self::Found(found) = self { Some(found) } else { None }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Verdict<U> {
        match self {
            Self::Found(found) => Verdict::Found(change(found)),
            Self::Impossible => Verdict::Impossible,
            Self::GaveUp => Verdict::GaveUp,
        }
    }
}

/// Finds room for `counts` of each set on so many `nodes`, in an order that the rules admit. The
/// bins are left as they were.
pub fn arrange(
    bins: &mut impl Bins,
    counts: &[u32],
    nodes: usize,
    interplay: Interplay,
) -> Verdict<Vec<Part>> {
    let (mut trial, nodes) = (Trial::new(bins, counts, interplay), Vec::from_iter(0..nodes));
    let is_simple = counts.len() == 1 && interplay == Interplay::None;
    let is_found = match trial.keeps(|trial| trial.fill(&nodes)) {
        false if !is_simple => search(&mut trial, &nodes),
        is_found => Ok(is_found),
    };
    match is_found {
        Ok(true) => Verdict::Found(trial.parts()),
        Ok(false) => Verdict::Impossible,
        Err(GaveUp) => Verdict::GaveUp,
    }
}

/// How many tasks find room when the nodes are filled in order.
pub fn most_placed(
    bins: &mut impl Bins,
    counts: &[u32],
    nodes: usize,
    interplay: Interplay,
) -> u32 {
    let mut trial = Trial::new(bins, counts, interplay);
    trial.fill(&Vec::from_iter(0..nodes));
    trial.parts().iter().map(|part| part.count).sum()
}

fn search(trial: &mut Trial<'_, impl Bins>, nodes: &[usize]) -> Result<bool, GaveUp> {
    // Packing minds fewer rules than there are, so what it rules out is impossible.
    let minds_neighbours: &[bool] =
        if trial.interplay == Interplay::Closes { &[false, true] } else { &[false] };
    for &minds_neighbours in minds_neighbours {
        match packing::pack(trial, nodes, minds_neighbours) {
            Ok(None) => return Ok(false),
            Ok(Some(parts)) if trial.keeps(|trial| trial.follow(parts.clone())) => return Ok(true),
            Ok(Some(_)) | Err(GaveUp) => {}
        }
    }
    let has_room = |&node: &usize| trial.sets().any(|set| trial.slots(set, node) > 0);
    let nodes: Vec<usize> = nodes.iter().copied().filter(has_room).collect();
    if trial.sets().len() > 1 && from_each_start(trial, &nodes)? {
        return Ok(true);
    }
    if nodes.len() > FEW_NODES || trial.lacking.iter().sum::<u32>() > FEW_TASKS {
        return Err(GaveUp);
    }
    every_way(trial, &nodes, &mut FxHashSet::default())
}

/// For a leader that the rest must follow. A node that a failed try filled leads nowhere new.
fn from_each_start(trial: &mut Trial<'_, impl Bins>, nodes: &[usize]) -> Result<bool, GaveUp> {
    for set in trial.sets() {
        let mut filled = FxHashSet::default();
        for &node in nodes {
            if filled.contains(&node) || !trial.place_one(set, node) {
                continue;
            }
            if trial.fill(nodes) {
                return Ok(true);
            }
            filled.extend(trial.parts().iter().map(|part| part.node));
            trial.take_back_to(0);
            trial.spend(trial::QUESTION * (nodes.len() * trial.sets().len()) as u64)?;
        }
    }
    Ok(false)
}

/// The rules read only where tasks are, so no state that was `seen` needs a second look.
fn every_way(
    trial: &mut Trial<'_, impl Bins>,
    nodes: &[usize],
    seen: &mut FxHashSet<Vec<(usize, usize)>>,
) -> Result<bool, GaveUp> {
    if trial.is_complete() {
        return Ok(true);
    }
    let placed = trial.parts();
    let mut state: Vec<(usize, usize)> = placed.iter().map(|it| (it.set, it.node)).collect();
    state.sort_unstable();
    if !seen.insert(state) {
        return Ok(false);
    }
    for set in trial.sets() {
        for &node in nodes {
            trial.spend(trial::QUESTION)?;
            if trial.place_one(set, node) && every_way(trial, nodes, seen)? {
                return Ok(true);
            }
            trial.take_back_to(placed.len());
        }
    }
    Ok(false)
}
