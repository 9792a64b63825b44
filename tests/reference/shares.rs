//! The refresh, with fair shares worked out from scratch.

use std::sync::Arc;

use apportion_core::policy::{Claimant, Claimants, Standings};
use apportion_core::{Amount, Quantities, UNIT_WEIGHT, amounts_per_unit, seconds};

use super::Reference;
use super::state::{Member, ROOT};

struct Claim {
    floor: i128,
    demand: i128,
    weight: i128,
}

impl Reference {
    /// Amounts that are zero are left out.
    /// What it holds, and what it waits for.
    pub fn books_of(&self, queue: usize) -> [Quantities; 2] {
        let books = &self.queues[queue].books;
        [&books.allocated, &books.pending]
            .map(|it| it.positive().map(|r| (self.resources[r].clone(), it.get(r))).collect())
    }

    pub fn share_of(&self, queue: usize) -> Quantities {
        let shares = (0..).map(|resource| self.queues[queue].books.share.get(resource));
        self.resources.iter().cloned().zip(shares).filter(|(_, share)| *share > 0).collect()
    }

    pub(super) fn refresh_if_due(&mut self) {
        if !self.must_refresh && self.now - self.refreshed_at < self.settings.refresh {
            return self.count("passes between refreshes");
        }
        (self.must_refresh, self.refreshed_at) = (false, self.now);
        self.all_books().for_each(|books| books.history.refresh());
        if self.fairness.divides() {
            self.publish();
            self.divide_by_policy();
        } else if self.fairness.manifest().needs.share || self.settings.always_share {
            for resource in 0..self.resources.len() {
                let demand = self.demand(Member::Queue(ROOT), resource);
                self.divide(Member::Queue(ROOT), resource, self.capacity(resource).min(demand));
            }
        } else {
            self.all_books().for_each(|books| books.share = Default::default());
        }
        self.publish();
    }

    /// Shows the time and the queues to a policy that needs the clock.
    fn publish(&mut self) {
        let (mut now, mut standings) = (0.0, Standings::default());
        if self.fairness.manifest().needs.clock {
            let queues = self.describe((0..self.queues.len()).map(Member::Queue), &self.waiting());
            now = seconds(self.now);
            standings
                .extend(queues.iter().map(|(row, accounts)| (row.id, (*row, accounts.into()))));
        }
        let view = Arc::make_mut(&mut self.view);
        (view.now, view.standings) = (now, Arc::new(standings));
    }

    fn active_children(&self, parent: Member) -> Vec<Member> {
        let Member::Queue(parent) = parent else { return Vec::new() };
        let queues = (0..self.queues.len()).map(Member::Queue);
        let members = queues.chain((0..self.jobs.len()).map(Member::Job));
        members.filter(|&m| self.parent_of(m) == Some(parent) && self.books(m).tasks > 0).collect()
    }

    /// What it could use, within the maximums in its subtree.
    fn demand(&self, member: Member, resource: usize) -> Amount {
        let books = self.books(member);
        let Member::Queue(queue) = member else {
            return books.allocated.get(resource) + books.pending.get(resource);
        };
        let children = self.active_children(member).into_iter();
        let sum: Amount = children.map(|child| self.demand(child, resource)).sum();
        self.queues[queue].max.get(&resource).map_or(sum, |&max| sum.min(max))
    }

    fn divide(&mut self, member: Member, resource: usize, share: Amount) {
        self.books_mut(member).share.set(resource, share);
        self.divide_among(&self.active_children(member), resource, share);
    }

    fn divide_among(&mut self, children: &[Member], resource: usize, total: Amount) {
        let claim = |&child: &Member| {
            let (guaranteed, weight) = match child {
                Member::Job(_) => (0, UNIT_WEIGHT),
                Member::Queue(queue) => {
                    (self.queues[queue].guaranteed.get(resource), self.queues[queue].spec.weight)
                }
            };
            let demand = self.demand(child, resource).into();
            Claim { floor: i128::from(guaranteed).min(demand), demand, weight: weight.into() }
        };
        let claims: Vec<Claim> = children.iter().map(claim).collect();
        for (&child, share) in children.iter().zip(max_min(total.into(), &claims)) {
            self.divide(child, resource, share as Amount);
        }
    }

    /// The policy sets the queues' shares, and each is divided among the queue's own jobs.
    fn divide_by_policy(&mut self) {
        let active: Vec<usize> =
            (0..self.queues.len()).filter(|&queue| self.queues[queue].books.tasks > 0).collect();
        let waiting = self.waiting();
        let mut with_room = Vec::new();
        for job in 0..self.jobs.len() {
            if self.jobs[job].units().iter().any(|unit| self.has_room_for(unit)) {
                with_room.extend(self.path_from(self.jobs[job].queue));
            }
        }
        let described = self.describe(active.iter().copied().map(Member::Queue), &waiting);
        let mut batch = Claimants::default();
        for (queue, (row, accounts)) in active.iter().zip(described.iter()) {
            let blocked =
                waiting.contains_key(&Member::Queue(*queue)) && !with_room.contains(queue);
            batch.push(Claimant { blocked, ..*row }, accounts.iter().copied());
        }
        let answer = self.fairness.divide(&self.view, &batch).unwrap();
        for (queue, shares) in active.into_iter().zip(answer) {
            let mut jobs = self.active_children(Member::Queue(queue));
            jobs.retain(|child| matches!(child, Member::Job(_)));
            for (resource, share) in shares.into_iter().enumerate() {
                let per_unit = amounts_per_unit(&self.resources[resource]) as f64;
                let share = (share * per_unit).round() as Amount;
                self.queues[queue].books.share.set(resource, share);
                self.divide_among(&jobs, resource, share);
            }
        }
    }
}

/// Weighted max-min shares, rounded down, by pegging: divide by weight alone, fix the claims on
/// whichever side is further out of bounds, and divide the rest again.
fn max_min(total: i128, claims: &[Claim]) -> Vec<i128> {
    let floors: i128 = claims.iter().map(|claim| claim.floor).sum();
    if floors > total {
        return claims.iter().map(|claim| claim.floor * total / floors).collect();
    }
    let mut pegged: Vec<Option<i128>> = vec![None; claims.len()];
    loop {
        let open: Vec<usize> = (0..claims.len()).filter(|&i| pegged[i].is_none()).collect();
        let left = total - pegged.iter().flatten().sum::<i128>();
        let weights: i128 = open.iter().map(|&i| claims[i].weight).sum();
        // Both are scaled by `weights`, to stay whole.
        let over = |i: usize| (left * claims[i].weight - claims[i].demand * weights).max(0);
        let under = |i: usize| (claims[i].floor * weights - left * claims[i].weight).max(0);
        let excess: i128 = open.iter().map(|&i| over(i)).sum();
        let shortfall: i128 = open.iter().map(|&i| under(i)).sum();
        if excess == 0 && shortfall == 0 {
            let share = |i: usize| pegged[i].unwrap_or_else(|| left * claims[i].weight / weights);
            return (0..claims.len()).map(share).collect();
        }
        for i in open {
            if excess >= shortfall && over(i) > 0 {
                pegged[i] = Some(claims[i].demand);
            } else if excess < shortfall && under(i) > 0 {
                pegged[i] = Some(claims[i].floor);
            }
        }
    }
}
