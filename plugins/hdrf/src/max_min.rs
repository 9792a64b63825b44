//! Where one resource decides, the rule is weighted max-min fairness at each level: only a sort.

use crate::tree::Tree;

pub fn divide(tree: &Tree, resource: usize) -> Vec<Vec<f64>> {
    let row =
        |amount| (0..tree.width).map(|it| if it == resource { amount } else { 0.0 }).collect();
    amounts(tree, resource).into_iter().map(row).collect()
}

/// Where every leaf has the same dominant resource the others only follow it, unless that takes
/// one of them past a maximum.
pub fn divide_by_dominant(tree: &Tree) -> Option<Vec<Vec<f64>>> {
    let leaves = || (0..tree.queues.len()).filter(|&at| tree.is_leaf[at]);
    let fraction = |at: usize, resource: usize| {
        (tree.demand(at, resource) / tree.queues[at].accounts[resource].capacity).max(0.0)
    };
    let dominates = |at: usize, own: usize| {
        (0..tree.width).all(|other| other == own || fraction(at, other) <= fraction(at, own))
    };
    let dominant = (0..tree.width).find(|&own| leaves().all(|at| dominates(at, own)))?;
    let amounts = amounts(tree, dominant);
    let mut shares = vec![vec![0.0; tree.width]; amounts.len()];
    for (at, queue) in tree.queues.iter().enumerate().rev() {
        let served = (amounts[at] / tree.demand(at, dominant)).max(0.0);
        for (resource, account) in queue.accounts.iter().enumerate() {
            if resource == dominant {
                shares[at][resource] = amounts[at];
            } else if tree.is_leaf[at] {
                shares[at][resource] = served * tree.demand(at, resource);
            }
            if shares[at][resource] > account.limit {
                return None;
            }
            if at > 0 {
                shares[tree.parents[at]][resource] += shares[at][resource];
            }
        }
    }
    Some(shares)
}

fn amounts(tree: &Tree, resource: usize) -> Vec<f64> {
    let Tree { queues, parents, .. } = tree;
    // Each starts as the demand within maximums, and is then cut to what the parent can give.
    let (mut amounts, mut weights) = (vec![0.0; queues.len()], vec![0.0; queues.len()]);
    let mut is_contested = false;
    for (at, queue) in queues.iter().enumerate().rev() {
        let demand = if tree.is_leaf[at] { tree.demand(at, resource) } else { amounts[at] };
        amounts[at] = demand.min(queue.accounts[resource].limit);
        is_contested |= amounts[at] < demand;
        if at > 0 {
            amounts[parents[at]] += amounts[at];
            weights[parents[at]] += queue.weight;
        }
    }
    if is_contested {
        let key = |at: usize| (parents[at], (amounts[at] / queues[at].weight).to_bits(), at);
        let mut order: Vec<_> = (1..queues.len()).map(key).collect();
        order.sort_unstable();
        for siblings in order.chunk_by(|a, b| a.0 == b.0) {
            let (mut left, mut weight) = (amounts[siblings[0].0], weights[siblings[0].0]);
            for &(.., at) in siblings {
                let own = queues[at].weight;
                amounts[at] = amounts[at].min(left * (own / weight.max(own)));
                left -= amounts[at];
                weight -= own;
            }
        }
    }
    amounts
}
