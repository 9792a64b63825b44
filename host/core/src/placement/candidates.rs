//! Which node a task prefers, of those that have room for it now.

use super::filter::{self, Rules};
use crate::index::{Cluster, Found, Sieve};
use crate::model::{Grant, NodeKey};
use crate::policy::Branch;
use crate::state::{EquivalenceClass, Node};

/// Up to this many holders of a layer are tried directly. More are quicker met in node order.
const FEW_HOLDERS: usize = 96;

/// The one that the placement policy scores best. With none, and among equals, the one with the
/// most of its image, if any has over half, or else the first in node order. Only the `kinds` of
/// node may be accepted.
pub fn best(
    cluster: Cluster<'_>,
    (class, branch): (&EquivalenceClass, Option<Branch>),
    kinds: u64,
    accepts: impl Fn(&Node, &Grant) -> bool,
) -> Found {
    let accepts = |node: &Node| class.grant_on(node).is_some_and(|grant| accepts(node, grant));
    if let Some(branch) = branch {
        let is_admitted = |node: &Node| cluster.state.constraints().filter(&class.request, node.id);
        return cluster
            .index
            .scores
            .first(cluster, (class, branch), |it| accepts(it) && is_admitted(it));
    }
    let (state, sieve) = (cluster.state, Sieve { kinds, ..Sieve::OPEN });
    let Some(warm) = warmest(cluster, class, sieve, &accepts) else {
        return first_through(cluster, class, sieve, accepts);
    };
    let is_bare = |node: &NodeKey| !state[*node].has_free_devices(state.resources());
    // An image is not worth stranding a GPU for. Node order has the bare nodes first.
    let cold = (class.spares_devices(state) && !is_bare(&warm))
        .then(|| first_through(cluster, class, sieve, accepts));
    Found::Node(match cold.and_then(Found::node).filter(is_bare) {
        Some(cold) => {
            warmest(cluster, class, Sieve { is_bare: true, ..sieve }, &accepts).unwrap_or(cold)
        }
        None => warm,
    })
}

/// In the host's order.
pub fn first(
    cluster: Cluster<'_>,
    class: &EquivalenceClass,
    mut accepts: impl FnMut(&Node, &Grant) -> bool,
) -> Found {
    first_through(cluster, class, Sieve::OPEN, |node| {
        class.grant_on(node).is_some_and(|grant| accepts(node, grant))
    })
}

fn first_through(
    cluster: Cluster<'_>,
    class: &EquivalenceClass,
    sieve: Sieve,
    accepts: impl FnMut(&Node) -> bool,
) -> Found {
    let fits = |node: &Node| fits_now(cluster, class, node);
    cluster.sorted_nodes().first_fit(cluster.state, (class, sieve), fits, accepts)
}

fn fits_now(cluster: Cluster<'_>, class: &EquivalenceClass, node: &Node) -> bool {
    filter::fitting(cluster.state, class, node, &node.free, Rules::All).is_some()
}

/// Among equals, the first in node order.
fn warmest(
    cluster: Cluster<'_>,
    class: &EquivalenceClass,
    sieve: Sieve,
    accepts: &impl Fn(&Node) -> bool,
) -> Option<NodeKey> {
    let whole = class.image_bytes();
    if whole == 0 || !cluster.state.settings().locality {
        return None;
    }
    let first_holding = |bytes| first_holding(cluster, class, Sieve { bytes, ..sieve }, accepts);
    first_holding(whole).or_else(|| {
        let mut best = first_holding(whole / 2 + 1)?;
        while let Some(more) = cluster.state.layers().bytes_on(&class.image, best).checked_add(1)
            && let Some(better) = first_holding(more)
        {
            best = better;
        }
        Some(best)
    })
}

fn first_holding(
    cluster: Cluster<'_>,
    class: &EquivalenceClass,
    sieve: Sieve,
    accepts: &impl Fn(&Node) -> bool,
) -> Option<NodeKey> {
    let (state, layers, sorted) = (cluster.state, cluster.state.layers(), cluster.sorted_nodes());
    let needed = layers.one_needed_of(&class.image, sieve.bytes);
    if needed.iter().map(|&layer| layers.holders(layer).len()).sum::<usize>() > FEW_HOLDERS {
        return first_through(cluster, class, sieve, accepts).node();
    }
    let holders = needed.iter().flat_map(|&layer| layers.holders(layer)).map(|&it| &state[it]);
    let fitting = holders.filter(|node| {
        node.online
            && class.grants.least_on_node.fits_in(&node.free)
            && sieve.passes(state, class, node)
            && fits_now(cluster, class, node)
            && accepts(node)
    });
    let order = sorted.scales().order_of(state, class);
    fitting.min_by_key(|node| sorted.scales().position(order, class, node)).map(|node| node.id.key)
}
