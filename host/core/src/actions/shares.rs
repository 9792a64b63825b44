//! Divides the cluster into fair shares.

use smallvec::SmallVec;

use super::Context;
use crate::index::claimants::{accounts, claimant};
use crate::index::{Cluster, Demands, sharers_in};
use crate::model::{Amount, Amounts, JobKey, Member, QueueKey, ROOT};
use crate::placement::feasibility::has_room_for;
use crate::policy::checks::{bad_share, check_length, is_share_of};
use crate::policy::{Claimant, Claimants, Fault, Slot};
use crate::state::shares::{self, Sharer};
use crate::state::{Stamp, State, Transaction};
use crate::waterfill::{Claim, Waterfill};

pub fn divide_cluster(cx: &mut Context<'_>) {
    let mut division = Division::new(cx);
    let (demand, capacity) =
        (division.demands.sum(division.tx, ROOT), &division.tx.nodes().capacity);
    let shares =
        Amounts::from_fn(division.tx.resources().len(), |it| capacity.get(it).min(demand.get(it)));
    if division.set_shares(ROOT, &shares) {
        division.divide_subtree(ROOT);
    }
}

/// The policy sets the queues' shares, and the host divides each among its jobs.
pub fn divide_by_policy(cx: &mut Context<'_>) -> Result<(), Fault> {
    let cluster = Cluster { state: &cx.tx, index: cx.index };
    let (state, policy) = (cluster.state, cx.policies.fairness.as_mut());
    let queues: Vec<QueueKey> =
        state.queues().keys().filter(|&it| state[it].ledger.tasks > 0).collect();
    if queues.is_empty() {
        return Ok(());
    }
    let (mut batch, needs) = (Claimants::default(), policy.manifest().needs);
    for member in queues.iter().copied().map(Member::Queue) {
        let blocked = waits(cluster, member) && !something_fits(cluster, member);
        let claimant = Claimant { blocked, ..claimant(state, &cluster.pending(), member, needs) };
        batch.push(claimant, accounts(state, member, needs));
    }
    let answer = policy.divide(&cluster.index.published.get(state).view, &batch);
    let shares = (answer.map_err(|error| error.0))
        .and_then(|answer| check_shares(state, &queues, &answer))
        .map_err(|cause| Fault::of(Slot::Fairness, policy.manifest(), cause))?;
    let mut division = Division::new(cx);
    for (queue, shares) in queues.into_iter().zip(shares) {
        if division.set_shares(queue, &shares) {
            division.divide_among(queue, |child| matches!(child, Sharer::Band(_)));
        }
    }
    Ok(())
}

pub fn clear(cx: &mut Context<'_>) {
    shares::clear(&mut cx.tx);
    let demands = cx.index.demands.get_mut(&cx.tx);
    demands.undivide_all(&cx.tx);
    demands.grouped = Stamp::DAWN;
}

struct Division<'a, 't> {
    tx: &'a mut Transaction<'t>,
    demands: &'a mut Demands,
    /// Buffers.
    sharers: Vec<Sharer>,
    claims: Vec<Claim>,
    waterfill: Waterfill,
}

impl<'a, 't> Division<'a, 't> {
    /// It first puts each job that has changed in its band.
    fn new(cx: &'a mut Context<'t>) -> Self {
        let (demands, waterfill) = (cx.index.demands.get_mut(&cx.tx), Waterfill::default());
        let since = std::mem::replace(&mut demands.grouped, cx.tx.changes().now());
        let changed: SmallVec<[JobKey; 8]> = cx.tx.changes().jobs.since(since).collect();
        changed.into_iter().for_each(|job| shares::regroup(&mut cx.tx, job));
        Self { tx: &mut cx.tx, demands, sharers: Vec::new(), claims: Vec::new(), waterfill }
    }

    /// Returns whether the queue must be divided again.
    fn set_shares(&mut self, queue: QueueKey, shares: &Amounts) -> bool {
        (0..shares.len()).fold(self.demands.is_undivided(queue), |is_undivided, it| {
            is_undivided | shares::set(self.tx, Sharer::Queue(queue), it, shares.get(it))
        })
    }

    /// Goes down only where a share or a demand has changed.
    fn divide_subtree(&mut self, queue: QueueKey) {
        self.divide_among(queue, |_| true);
        let below = self.tx[queue].active_queues().filter(|&it| self.demands.is_undivided(it));
        below
            .collect::<SmallVec<[QueueKey; 8]>>()
            .into_iter()
            .for_each(|it| self.divide_subtree(it));
    }

    fn divide_among(&mut self, queue: QueueKey, takes_part: impl Fn(Sharer) -> bool) {
        let Self { tx, demands, sharers, claims, waterfill } = self;
        sharers.clear();
        sharers.extend(sharers_in(&tx[queue]).filter(|&it| takes_part(it)));
        for resource in 0..tx.resources().len() {
            claims.extend(sharers.iter().map(|&it| demands.claim(tx, it, resource)));
            let level = waterfill.level(shares::of(tx, Member::Queue(queue), resource), claims);
            for (&sharer, claim) in sharers.iter().zip(claims.drain(..)) {
                if shares::set(tx, sharer, resource, level.share(&claim))
                    && let Sharer::Queue(child) = sharer
                {
                    demands.set_undivided(child, true);
                }
            }
        }
        demands.set_undivided(queue, false);
    }
}

fn waits(cluster: Cluster<'_>, member: Member) -> bool {
    cluster.pending().entry(member).presence.is_some()
}

fn something_fits(cluster: Cluster<'_>, member: Member) -> bool {
    waits(cluster, member)
        && match member {
            Member::Job(job) => cluster.state[job].gangs().any(|gang| has_room_for(cluster, &gang)),
            Member::Queue(queue) => {
                let room = cluster.sorted_nodes().most_free(cluster.state);
                cluster
                    .pending()
                    .any_child_within(cluster.state, queue, &room, |it| something_fits(cluster, it))
            }
        }
}

fn check_shares(
    state: &State,
    queues: &[QueueKey],
    answer: &[Vec<f64>],
) -> Result<Vec<Amounts>, String> {
    let resources = state.resources();
    check_length(answer.len(), queues.len(), "queues")?;
    let check = |(&queue, shares): (&QueueKey, &Vec<f64>)| {
        check_length(shares.len(), resources.len(), "resources")?;
        let mut checked = Amounts::default();
        for (resource, &share) in shares.iter().enumerate() {
            let (amount, capacity) =
                (share * resources.per_unit(resource), state.nodes().capacity.get(resource));
            if !is_share_of(amount, capacity as f64) {
                return Err(bad_share(&state[queue].path, share, &resources.all()[resource]));
            }
            *checked.at(resource) = (amount.round() as Amount).min(capacity);
        }
        Ok(checked)
    };
    queues.iter().zip(answer).map(check).collect()
}
