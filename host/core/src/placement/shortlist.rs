//! The nodes of one domain in the order that a class prefers, while a gang is being placed.

use std::collections::BTreeSet;

use super::filter::{self, Rules};
use crate::index::{Cluster, NodeRank};
use crate::model::{ClassKey, Grant, NodeKey};
use crate::policy::Branch;
use crate::state::Node;

pub struct Shortlist {
    pub class: ClassKey,
    branch: Option<Branch>,
    sorted: BTreeSet<(NodeRank, NodeKey)>,
    /// It has changed since, and is not among the sorted.
    last: Option<NodeKey>,
}

impl Shortlist {
    pub fn new(
        cluster: Cluster<'_>,
        (class, branch): (ClassKey, Option<Branch>),
        nodes: &[NodeKey],
    ) -> Self {
        let mut new = Self { class, branch, sorted: BTreeSet::new(), last: None };
        new.sorted = nodes.iter().filter_map(|&node| new.entry(cluster, node)).collect();
        new
    }

    /// Between two calls, no other node may change than the one that it gave.
    pub fn next(
        &mut self,
        cluster: Cluster<'_>,
        accepts: impl Fn(&Node, &Grant) -> bool,
    ) -> Option<NodeKey> {
        let changed = self.last.take().and_then(|node| self.entry(cluster, node));
        self.sorted.extend(changed);
        let (state, class) = (cluster.state, &cluster.state[self.class]);
        let best = *self.sorted.iter().find(|&&(_, node)| {
            class.grant_on(&state[node]).is_some_and(|grant| accepts(&state[node], grant))
                && state.constraints().filter(&class.request, state[node].id)
        })?;
        self.sorted.remove(&best);
        self.last = Some(best.1);
        self.last
    }

    fn entry(&self, cluster: Cluster<'_>, key: NodeKey) -> Option<(NodeRank, NodeKey)> {
        let (state, class, node) = (cluster.state, &cluster.state[self.class], &cluster.state[key]);
        filter::fitting(state, class, node, &node.free, Rules::Lasting).filter(|_| node.online)?;
        let rank = match self.branch {
            Some(branch) => cluster.index.scores.rank_of(cluster, (class, branch), key)?,
            None => NodeRank::of(state, cluster.sorted_nodes().scales(), class, node),
        };
        Some((rank, key))
    }
}
