//! Room that is held for an asker until its victims are gone.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Scheduler;
use super::books::End;
use super::placement::{Claim, Part};
use crate::amounts::{Amounts, Resource};
use crate::ids::Index;
use crate::jobs::Unit;
use crate::{Amount, Constraint, Decision, Promise, TaskId};

pub(super) struct HeldRoom {
    pub job: Index,
    /// One for each claim. They are out of their asks, but still pending.
    pub tasks: Vec<Index>,
    pub claims: Vec<Claim>,
    victims: Vec<TaskId>,
}

impl HeldRoom {
    fn unit(&self) -> Unit {
        let parts = self.claims.chunk_by(|a, b| a.terms == b.terms);
        parts.map(|part| (part[0].terms, part.len() as u32)).collect()
    }
}

impl Scheduler {
    /// Enters a claim in the books of its node and queues, or with a `sign` of -1 takes it out.
    pub(super) fn book_promise(&mut self, leaf: Index, claim: &Claim, sign: Amount) {
        let Claim { terms, node, grant } = claim;
        self.nodes.change(*node, |node| node.books.promised.add_times(&grant.on_node, sign));
        self.post_prospect(leaf, &grant.charge, |balance, amount| {
            balance.promised += sign * amount
        });
        let (request, node) = (&self.shapes[terms.shape].request, self.nodes[*node].id);
        let opens = match sign {
            1 => self.constraints.placed(request, node),
            _ => self.constraints.removed(request, node),
        };
        self.note_opening(opens);
    }

    /// Gives booked claims to the job's longest-waiting tasks.
    pub(super) fn promise(&mut self, job: Index, claims: Vec<Claim>, victims: Vec<TaskId>) {
        let mut tasks = Vec::with_capacity(claims.len());
        for claim in &claims {
            let task = self.serve_ask(job, &claim.terms);
            self.post_pending(job, claim.terms.shape, 1);
            self.charge_pools(job, &claim.grant.charge, 1);
            self.tasks[task].is_promised = true;
            self.pass.decisions.push(Decision::Promise(Promise {
                task: self.tasks[task].id,
                job: self.jobs[job].id,
                node: self.nodes[claim.node].id,
            }));
            tasks.push(task);
        }
        self.pass.placements += tasks.len();
        self.jobs[job].promised += tasks.len() as u32;
        self.note_gang_change(job);
        self.promises.push(HeldRoom { job, tasks, claims, victims });
        self.admit(job);
        self.set_running(job, true);
        self.sync_job(job);
        // The next in line may now be another, and this one may have nobody to wait for.
        self.pass.wake_by(self.now());
    }

    pub(super) fn serve_promises(&mut self) {
        if self.promises.is_empty() {
            return;
        }
        self.break_promises(|scheduler, held| {
            let job = &scheduler.jobs[held.job];
            // Promises are kept one by one, so each must complete its gang alone.
            job.started - job.promised + (held.tasks.len() as u32) < job.gang
                || !held.claims.iter().all(|claim| scheduler.is_still_suitable(claim))
                || scheduler.is_over_a_limit(held.job, &total_charge(&held.claims))
        });
        // Room goes first to those for whom it was freed.
        for own_victims_gone in [true, false] {
            for held in std::mem::take(&mut self.promises) {
                let is_its_turn =
                    !own_victims_gone || !held.victims.iter().any(|it| self.leaving.contains(it));
                let is_kept = is_its_turn
                    && (self.start_as_promised(&held)
                        || !own_victims_gone && self.start_elsewhere(&held));
                if !is_kept {
                    self.promises.push(held);
                }
            }
        }
        self.break_promises(|scheduler, held| {
            let (leaf, charge) = (scheduler.jobs[held.job].queue, total_charge(&held.claims));
            scheduler.leaving.is_empty()
                || !scheduler.will_have_room(&held.claims)
                || !scheduler.overdrawn(leaf, &charge).is_empty()
        });
    }

    fn is_still_suitable(&self, claim: &Claim) -> bool {
        let (request, node) = (&self.shapes[claim.terms.shape].request, &self.nodes[claim.node]);
        node.online && self.constraints.suits(request, node.id, &node.spec)
    }

    /// Newest first, so that what one gives up may save an older one. Its tasks wait as before.
    pub(super) fn break_promises(&mut self, is_broken: impl Fn(&Self, &HeldRoom) -> bool) {
        for position in (0..self.promises.len()).rev() {
            if !is_broken(self, &self.promises[position]) {
                continue;
            }
            let held = self.promises.remove(position);
            self.book_all(&held, -1);
            for &task in held.tasks.iter().rev() {
                self.release_task(task);
                self.jobs[held.job].started -= 1;
                self.rejoin_ask(task, End::Front);
            }
            self.sync_job(held.job);
        }
    }

    /// Whether booked claims will fit their nodes once evictions under way are done.
    pub(super) fn will_have_room(&self, claims: &[Claim]) -> bool {
        claims.iter().all(|claim| {
            let books = &self.nodes[claim.node].books;
            claim.grant.on_node.nonzero().all(|(resource, _)| books.prospect_of(resource) >= 0)
        })
    }

    /// Whether the constraints would let each booked claim be made now.
    pub(super) fn filters_agree(&mut self, claims: &[Claim]) -> bool {
        if !self.constraints.may_filter() {
            return true;
        }
        let ask =
            |claim: &Claim| (&self.shapes[claim.terms.shape].request, self.nodes[claim.node].id);
        for (request, node) in claims.iter().rev().map(ask) {
            self.constraints.removed(request, node);
        }
        let mut agree = true;
        for (request, node) in claims.iter().map(ask) {
            agree &= self.constraints.filter(request, node);
            self.constraints.placed(request, node);
        }
        agree
    }

    /// The resources of a booked `charge` in which a queue on the path will be over its maximum.
    pub(super) fn overdrawn(&self, leaf: Index, charge: &Amounts) -> SmallVec<[Resource; 2]> {
        let is_overdrawn = |resource: &Resource| {
            let mut path = self.queues.path_from(leaf).map(|queue| &self.queues[queue]);
            path.any(|queue| {
                queue.max.get(*resource).is_some_and(|max| queue.prospect(*resource) > max)
            })
        };
        charge.nonzero().map(|(resource, _)| resource).filter(is_overdrawn).collect()
    }

    /// A promise outranks a reservation, so only what is used counts against it.
    fn start_as_promised(&mut self, held: &HeldRoom) -> bool {
        let mut needs = FxHashMap::<Index, Amounts>::default();
        let fits = held.claims.iter().all(|claim| {
            let (need, books) =
                (needs.entry(claim.node).or_default(), &self.nodes[claim.node].books);
            need.add(&claim.grant.on_node);
            need.nonzero().all(|(it, need)| books.used.get(it) + need <= books.capacity.get(it))
        });
        if !(fits
            && self.maximums_allow(held.job, &total_charge(&held.claims))
            && self.filters_agree(&held.claims))
        {
            return false;
        }
        self.book_all(held, -1);
        for claim in &held.claims {
            self.occupy(claim.terms.shape, claim.node, &claim.grant);
        }
        self.start_promised(held, held.claims.iter().cloned());
        true
    }

    /// An asker need not wait out a long grace beside room that has come free.
    fn start_elsewhere(&mut self, held: &HeldRoom) -> bool {
        let unit = held.unit();
        if !(self.has_room_for(&unit) && self.maximums_allow(held.job, &self.least_charge(&unit))) {
            return false;
        }
        self.book_all(held, -1);
        self.begin_sweep();
        let parts: Vec<Part> = unit.iter().map(Part::anywhere).collect();
        let Some((claims, _)) = self.claim_parts(held.job, &parts, None) else {
            self.book_all(held, 1);
            return false;
        };
        self.start_promised(held, claims.into_iter());
        true
    }

    fn start_promised(&mut self, held: &HeldRoom, claims: impl Iterator<Item = Claim>) {
        for (&task, claim) in held.tasks.iter().zip(claims) {
            self.release_task(task);
            self.start(task, claim.node, claim.grant);
        }
        self.sync_job(held.job);
    }

    /// Counts only what the job's queues hold now.
    fn maximums_allow(&self, job: Index, charge: &Amounts) -> bool {
        self.queues.path_from(self.jobs[job].queue).map(|queue| &self.queues[queue]).all(|queue| {
            queue.max.iter().all(|(resource, max)| {
                let more = charge.get(resource);
                more == 0 || queue.standing.ledger.get(resource).allocated + more <= max
            })
        })
    }

    fn book_all(&mut self, held: &HeldRoom, sign: Amount) {
        let leaf = self.jobs[held.job].queue;
        held.claims.iter().for_each(|claim| self.book_promise(leaf, claim, sign));
        self.charge_pools(held.job, &total_charge(&held.claims), sign);
    }

    fn release_task(&mut self, index: Index) {
        let task = &mut self.tasks[index];
        task.is_promised = false;
        let (job, shape) = (task.job, task.terms.shape);
        self.jobs[job].promised -= 1;
        self.note_gang_change(job);
        self.post_pending(job, shape, -1);
    }
}

fn total_charge(claims: &[Claim]) -> Amounts {
    let mut total = Amounts::default();
    claims.iter().for_each(|claim| total.add(&claim.grant.charge));
    total
}
