//! For each kin of equivalence classes, the nodes with room for it, in the placement policy's order.
//!
//! The policy is pure, so a class catches up by scoring the nodes that changed since it last asked.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::kin::Kin;
use super::nodes::REORDERS;
use super::order::{Order, Position, Scales};
use super::scoring::{Answer, Scoring, Shown};
use super::{Cluster, Found};
use crate::model::{Amount, Key, NodeKey, NodeSet, QueueKey, Space};
use crate::policy::{Branch, Fault, Scorer};
use crate::state::{EquivalenceClass, Node, Stamp, State, Topic};

/// Over all classes. Past it, they start afresh.
const PLACES_KEPT: usize = 1 << 21;

/// Where a node stands for one task. Lower is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeRank {
    score: i64,
    strands_devices: bool,
    /// The bytes that it has of the image, if that is over half.
    warmth: Reverse<Amount>,
    position: Position,
}

impl NodeRank {
    /// With no policy.
    pub fn of(state: &State, scales: &Scales, class: &EquivalenceClass, node: &Node) -> Self {
        let bytes = state.layers().bytes_on(&class.image, node.id.key);
        let is_warm = bytes > 0 && state.settings().locality && bytes > class.image_bytes() / 2;
        let position = scales.position(scales.order_of(state, class), class, node);
        let strands_devices =
            class.spares_devices(state) && node.has_free_devices(state.resources());
        Self {
            score: 0,
            strands_devices,
            warmth: Reverse(if is_warm { bytes } else { 0 }),
            position,
        }
    }

    /// Under the policy, if there is one. `None` if that has no score for it.
    pub fn under(
        cluster @ Cluster { state, index }: Cluster<'_>,
        (class, branch): (&EquivalenceClass, Option<Branch>),
        node: NodeKey,
    ) -> Option<Self> {
        match branch {
            Some(branch) => index.scores.rank_of(cluster, (class, branch), node),
            None => Some(Self::of(state, cluster.sorted_nodes().scales(), class, &state[node])),
        }
    }

    /// Whether they differ only in what points by default outweigh.
    pub fn is_level_with(self, other: Self) -> bool {
        (self.score, self.strands_devices) == (other.score, other.strands_devices)
    }
}

#[derive(Default)]
struct Table {
    as_of: Stamp,
    order: Order,
    sorted: BTreeSet<(NodeRank, NodeKey)>,
    ranks: FxHashMap<NodeKey, NodeRank>,
    /// Of those that have room.
    refused: Arc<NodeSet>,
    refusals: usize,
    refused_empty: Option<(Stamp, NodeSet)>,
}

struct Installed {
    scoring: Scoring,
    as_of: Stamp,
    tables: FxHashMap<(Kin, Branch), Table>,
    places: usize,
    /// It is not asked again until this has been reported.
    fault: Option<Fault>,
    has_refused: bool,
}

#[derive(Default)]
pub struct Scores(Option<RefCell<Installed>>);

impl Scores {
    pub fn new(policy: Option<Box<dyn Scorer>>) -> Self {
        Self(policy.map(|policy| {
            let (as_of, tables, places, fault, has_refused) = Default::default();
            RefCell::new(Installed {
                scoring: Scoring::new(policy),
                as_of,
                tables,
                places,
                fault,
                has_refused,
            })
        }))
    }

    pub fn has_policy(&self) -> bool {
        self.0.is_some()
    }

    pub fn take_fault(&mut self) -> Result<(), Fault> {
        self.0.as_mut().and_then(|it| it.get_mut().fault.take()).map_or(Ok(()), Err)
    }

    /// Whether it has refused a node with room to some class, since this was last asked.
    pub fn take_refusal(&mut self) -> bool {
        self.0.as_mut().is_some_and(|it| std::mem::take(&mut it.get_mut().has_refused))
    }

    /// Whether it has ever refused a node, as it was or as it would be.
    pub fn has_refused_any(&self) -> bool {
        self.0.as_ref().is_some_and(|it| it.borrow().scoring.has_refused)
    }

    pub fn branch_for(
        &self,
        Cluster { state, index }: Cluster<'_>,
        leaf: QueueKey,
    ) -> Option<Branch> {
        let installed = self.0.as_ref()?.borrow();
        installed.scoring.policy.branch_for(&index.published.get(state).view, state[leaf].id.id())
    }

    /// The best node that the caller `accepts`. After a fault there is none.
    pub fn first(
        &self,
        cluster: Cluster<'_>,
        asker: (&EquivalenceClass, Branch),
        mut accepts: impl FnMut(&Node) -> bool,
    ) -> Found {
        let first = |table: &mut Table, _: &mut Scoring| {
            let accepted =
                table.sorted.iter().map(|it| it.1).find(|&it| accepts(&cluster.state[it]));
            Ok(Found::of(accepted, table.refusals > 0 || !table.sorted.is_empty()))
        };
        self.with_table(cluster, asker, first).unwrap_or(Found::Refused)
    }

    /// `None` if it has no room, or is refused.
    pub fn rank_of(
        &self,
        cluster: Cluster<'_>,
        asker: (&EquivalenceClass, Branch),
        node: NodeKey,
    ) -> Option<NodeRank> {
        self.with_table(cluster, asker, |table, _| Ok(table.ranks.get(&node).copied()))?
    }

    /// The scores of nodes that it accepts at a preference of 0, given theirs. `None` after a fault.
    pub fn given_preferences(
        &self,
        cluster: Cluster<'_>,
        asker: (&EquivalenceClass, Branch),
        nodes: &[(NodeKey, u32)],
    ) -> Option<Vec<Answer>> {
        self.with_table(cluster, asker, |_, scoring| {
            scoring.answers_given(cluster, asker, (nodes, Shown::Now))
        })
    }

    /// The nodes that have room and are refused, and with `Empty` those that would be if they were.
    pub fn refused(
        &self,
        cluster: Cluster<'_>,
        asker @ (class, _): (&EquivalenceClass, Branch),
        shown: Shown,
    ) -> Option<Arc<NodeSet>> {
        let (state, changes) = (cluster.state, cluster.state.changes());
        let refused = self.with_table(cluster, asker, |table, scoring| {
            if shown == Shown::Now {
                return Ok(table.refused.clone());
            }
            if table
                .refused_empty
                .as_ref()
                .is_none_or(|it| changes.any_since(it.0, &[Topic::Layout]))
            {
                let nodes = state.nodes().iter().filter(|it| fits(state, class, it, &it.capacity));
                let nodes: Vec<NodeKey> = nodes.map(|node| node.id.key).collect();
                let answers = scoring.answers(cluster, asker, (&nodes, Shown::Empty))?;
                let refused = nodes.iter().zip(answers).filter(|it| it.1.is_none());
                table.refused_empty =
                    Some((changes.now(), refused.map(|it| it.0.position() as usize).collect()));
            }
            let mut all = NodeSet::clone(&table.refused);
            table.refused_empty.iter().for_each(|(_, nodes)| all.union_with(nodes));
            Ok(Arc::new(all))
        });
        refused.filter(|nodes| !nodes.is_clear())
    }

    fn with_table<T>(
        &self,
        cluster: Cluster<'_>,
        asker @ (class, branch): (&EquivalenceClass, Branch),
        read: impl FnOnce(&mut Table, &mut Scoring) -> Result<T, Fault>,
    ) -> Option<T> {
        let installed = &mut *self.0.as_ref()?.borrow_mut();
        if installed.fault.is_some() {
            return None;
        }
        installed.catch_up(cluster.state);
        let Installed { scoring, tables, places, has_refused, .. } = installed;
        let table = tables.entry((scoring.kindred.of(cluster.state, class), branch)).or_default();
        let before = table.ranks.len();
        let outcome = table.catch_up(cluster, asker, scoring).and_then(|()| read(table, scoring));
        (*places, *has_refused) =
            (*places + table.ranks.len() - before, *has_refused || table.refusals > 0);

        outcome.map_err(|fault| installed.fail(fault)).ok()
    }
}

impl Installed {
    fn catch_up(&mut self, state: &State) {
        let (changes, since) = (state.changes(), self.as_of);
        self.as_of = changes.now();
        if changes.any_since(since, &[Topic::Typical, Topic::Resources]) {
            self.scoring.forget();
        }
        if changes.any_since(since, &[Topic::Layout, Topic::NewNode]) {
            self.scoring.kindred.review();
        }
        if changes.any_since(since, REORDERS)
            || changes.any_since(since, &[Topic::Typical, Topic::Suitability])
            || self.places > PLACES_KEPT
            || self.tables.len() > 4 * state.classes().table.len()
        {
            (self.tables, self.places) = Default::default();
        }
    }

    fn fail(&mut self, fault: Fault) {
        self.scoring.forget();
        (self.tables, self.places, self.fault) = (FxHashMap::default(), 0, Some(fault));
    }
}

impl Table {
    fn catch_up(
        &mut self,
        cluster: Cluster<'_>,
        asker @ (class, _): (&EquivalenceClass, Branch),
        scoring: &mut Scoring,
    ) -> Result<(), Fault> {
        let (state, sorted) = (cluster.state, cluster.sorted_nodes());
        let order = sorted.scales().order_of(state, class);
        if self.order != order {
            *self = Self { order, ..Self::default() };
        }
        let mut nodes: Vec<NodeKey> =
            match std::mem::replace(&mut self.as_of, state.changes().now()) {
                Stamp::DAWN => sorted.nodes_for(state, class),
                since => {
                    state.changes().nodes.since(since).inspect(|&node| self.strike(node)).collect()
                }
            };
        nodes
            .retain(|&it| state.nodes().get(it).is_some_and(|it| fits(state, class, it, &it.free)));
        if nodes.is_empty() {
            return Ok(());
        }
        for (&node, answer) in
            nodes.iter().zip(scoring.answers(cluster, asker, (&nodes, Shown::Now))?)
        {
            if let Some(score) = answer {
                let rank =
                    NodeRank { score, ..NodeRank::of(state, sorted.scales(), class, &state[node]) };
                self.sorted.insert((rank, node));
                self.ranks.insert(node, rank);
            } else {
                Arc::make_mut(&mut self.refused).grow_and_insert(node.position() as usize);
                self.refusals += 1;
            }
        }
        Ok(())
    }

    fn strike(&mut self, node: NodeKey) {
        if let Some(rank) = self.ranks.remove(&node) {
            self.sorted.remove(&(rank, node));
        } else if self.refused.contains(node.position() as usize) {
            Arc::make_mut(&mut self.refused).remove(node.position() as usize);
            self.refusals -= 1;
        }
    }
}

/// The rules about other tasks may change their minds about a node that has not changed.
fn fits(state: &State, class: &EquivalenceClass, node: &Node, room: &Space) -> bool {
    node.online
        && class.grant_on(node).is_some_and(|grant| grant.on_node.fits_in(room))
        && state.constraints().suits(&class.request, node.id, &node.spec)
}
