//! Nodes and quota that are held for jobs that would otherwise starve.

use std::collections::{BTreeSet, HashSet};

use apportion_core::{Backfill, DAY, Millis, SECOND};

use super::arrangements::lay_out;
use super::forecast::{Forecast, Window};
use super::limits::CapId;
use super::reach::Within;
use super::state::{Reservation, Unit};
use super::vector::Vector;
use super::{Outcome, Reference};

/// Those that there are.
impl Reference {
    pub(super) fn serve_reservations(&mut self, outcome: &mut Outcome) {
        if self.reservations.is_empty() {
            return;
        }
        self.release_quota();
        let ranked = self.jobs_in_line().into_iter().map(|it| it.job);
        for job in ranked.filter(|&job| self.jobs[job].is_broken()).collect::<Vec<_>>() {
            if !self.is_spent(outcome) && !self.is_held(job) {
                self.start_any_unit(job, None, outcome);
            }
        }
        let mut position = 0;
        while position < self.reservations.len() {
            let old = self.reservations.remove(position);
            let kept = self.review(old.clone(), outcome);
            let nodes = |held: &Reservation| {
                let mut nodes: Vec<_> = held.parts.iter().map(|it| it.node).collect();
                nodes.dedup();
                nodes
            };
            let has_left_nodes =
                !old.claims.is_empty() && kept.as_ref().is_none_or(|it| nodes(it) != nodes(&old));
            if let Some(mut kept) = kept {
                kept.holds = self.wants(&kept).into_iter().take(kept.caps).collect();
                self.reservations.insert(position, kept);
                position += 1;
            }
            if has_left_nodes {
                self.release_quota();
                position = 0;
            }
        }
    }

    /// Each holder, with its nodes and how many quotas it holds.
    pub fn reserved(&self) -> Vec<(usize, BTreeSet<usize>, usize)> {
        let describe =
            |it: &Reservation| (it.job, it.claims.keys().copied().collect(), it.holds.len());
        self.reservations.iter().map(describe).collect()
    }

    fn release_quota(&mut self) {
        self.reservations
            .iter_mut()
            .for_each(|held| (held.holds, held.exempt) = Default::default());
    }

    fn is_held(&mut self, job: usize) -> bool {
        self.rank_jobs().iter().any(|it| it.job == job && it.is_held)
    }

    /// For one that is out of the list.
    fn review(&mut self, mut held: Reservation, outcome: &mut Outcome) -> Option<Reservation> {
        let job = held.job;
        if self.is_held(job)
            || !self.could_ever_start(&held)
            || held.review_at <= self.now && self.is_outlasted(&held)
        {
            self.count("reservations given up");
            return None;
        }
        if held.claims.is_empty() {
            let Some((nearer, _)) = self.blocker(&held) else {
                return Some(Reservation { caps: usize::MAX, ..held });
            };
            held.caps = held.caps.min(nearer + 1);
            if held.review_at > self.now {
                return Some(held);
            }
            held.review_at = self.now + held.patience;
            return Some(self.with_nodes_that_free_it(&held).unwrap_or(held));
        }
        if self.is_outranked(job) && self.has_room_for(&held.unit) {
            self.count("reservations that yielded to a rank");
            return None;
        }
        if !self.is_spent(outcome) && self.start_holder(&held, outcome) {
            self.count("reservations served");
            return None;
        }
        let kept = self.review_nodes(&held);
        self.without_nodes(kept.clone().unwrap_or(held)).or(kept)
    }

    /// For one that must first wait for quota.
    fn without_nodes(&mut self, held: Reservation) -> Option<Reservation> {
        let ((nearer, _), (claims, parts, awaited)) = (self.blocker(&held)?, Default::default());
        Some(Reservation { claims, parts, awaited, caps: nearer + 1, ..held })
    }

    fn start_holder(&mut self, held: &Reservation, outcome: &mut Outcome) -> bool {
        let (job, unit, open) = (held.job, &held.unit, &mut Window::default());
        self.start(job, unit, open, outcome)
            || (unit.len() > 1 || self.has_rules)
                && self.is_still_in_reach(held)
                && lay_out(held.parts.clone(), |node| self.free(node))
                    .and_then(|claims| self.place_claims((job, unit), claims, open))
                    .map(|it| outcome.starts.extend(it))
                    .is_some()
    }

    fn is_still_in_reach(&mut self, held: &Reservation) -> bool {
        let reach = self.reach(
            (held.job, &held.unit),
            &self.sites.clone(),
            true,
            self.flavors_left_at_most(held.job),
        );
        self.is_in_reach(&reach, &held.parts)
    }

    fn review_nodes(&mut self, held: &Reservation) -> Option<Reservation> {
        let awaited = self.still_awaited(held);
        let is_lost =
            |(&index, claim): (&usize, &Vector)| {
                let node = &self.nodes[index];
                let mut room = node.capacity.plus(&node.foreign, -1).plus(&node.resident, -1);
                for task in self.tasks.iter().filter(|it| {
                    it.stays() && !it.is_resident && !self.can_end_before(it, held.job)
                }) {
                    let seat = task.seat().unwrap();
                    room.add(&seat.grant.on_node, -i64::from(seat.node == index));
                }
                !claim.fits_in(&room)
            };

        if awaited.is_empty() || held.claims.iter().any(is_lost) || !self.is_still_in_reach(held) {
            self.count("reservations made anew");
            return self.with_nodes(held, Millis::MAX, &|_| false);
        }
        if held.review_at > self.now {
            return Some(held.clone());
        }
        let (wait, _) =
            self.by_likelihood().into_iter().rfind(|(_, task)| awaited.contains(task))?;
        let moved = (wait > 1).then(|| self.with_nodes(held, wait / 2, &|_| false)).flatten();
        let patience = held.patience * if moved.is_some() { 2 } else { 1 };
        if moved.is_some() {
            self.count("reservations moved");
        }
        Some(Reservation {
            review_at: self.now + patience,
            patience,
            ..moved.unwrap_or(held.clone())
        })
    }
}

/// New ones.
impl Reference {
    pub(super) fn reserve_quota(&mut self, outcome: &mut Outcome) {
        if self.is_spent(outcome) {
            return;
        }
        let mut stakes = self.stakes();
        let ranked = if stakes.is_empty() { Vec::new() } else { self.jobs_in_line() };
        outcome.met_hold |= ranked.iter().any(|it| it.is_held);
        let mut passed = Vec::new();
        for job in ranked.into_iter().filter(|it| !it.is_held).map(|it| it.job) {
            if let Some((cap, new)) =
                self.claims_of(job).into_iter().find(|it| stakes.contains(&it.0))
            {
                stakes.remove(&cap);
                let new = self.with_nodes_that_free_it(&new).unwrap_or(new);
                let is_under = |it: &&usize| self.caps_of(**it).iter().any(|it| it.id == cap);
                let exempt = passed.iter().filter(is_under).copied().collect();
                self.count("reservations of quota");
                self.reserve(Reservation { exempt, ..new }, outcome);
            }
            passed.push(job);
        }
    }

    /// The caps that stop a due job, and would let some job in.
    fn stakes(&mut self) -> BTreeSet<CapId> {
        let (mut stopping, mut admitting) = (BTreeSet::new(), BTreeSet::new());
        for job in 0..self.jobs.len() {
            for unit in self.jobs[job].units() {
                let (caps, charge) = (self.caps_of(job), self.least_charge(&unit));
                admitting.extend(
                    caps.into_iter()
                        .filter(|it| it.admits(&Vector::default(), &charge))
                        .map(|it| it.id),
                );
            }
            stopping.extend(self.claims_of(job).into_iter().map(|(cap, _)| cap));
        }
        &stopping & &admitting
    }

    fn claims_of(&mut self, job: usize) -> Vec<(CapId, Reservation)> {
        let own = self.reservations.iter().find(|it| it.job == job).cloned();
        let mut claims = Vec::new();
        for unit in self.jobs[job].units() {
            let new = self.blank(job, &unit);
            let may_yield =
                |held: &Reservation| !held.claims.is_empty() || held.precedence < new.precedence;
            if self.reserves_at(job, &unit) <= self.now
                && let Some((nearer, cap)) = self.blocker(&new)
                && own
                    .as_ref()
                    .is_none_or(|it| it.unit == unit && it.claims.is_empty() && it.caps <= nearer)
                && self
                    .reservations
                    .iter()
                    .all(|it| it.holds.iter().all(|it| it.0 != cap) || may_yield(it))
                && self.could_ever_start(&new)
                && !self.is_outlasted(&new)
            {
                claims.push((cap, Reservation { caps: nearer + 1, ..new }));
            }
        }
        claims
    }

    pub(super) fn reserve_for_head(&mut self, job: usize, unit: &Unit, outcome: &mut Outcome) {
        if !self.outranks_a_holder(job, unit) {
            self.reserve_nodes((job, unit), &BTreeSet::new(), outcome);
        }
    }

    /// Under `easy`.
    pub(super) fn reserve_flavor_for_head(
        &mut self,
        job: usize,
        unit: &Unit,
        outcome: &mut Outcome,
    ) {
        if self.lacks_a_flavor(job, unit)
            && self.reservations.iter().all(|it| it.job != job)
            && self.reserves_at(job, unit) <= self.now
        {
            let new = self.blank(job, unit);
            let new = self.with_nodes(&new, Millis::MAX, &|_| false);
            let quota =
                new.and_then(|new| self.without_nodes(Reservation { awaited: Vec::new(), ..new }));
            quota.into_iter().for_each(|quota| self.reserve_flavor(quota, outcome));
        }
    }

    fn reserve_flavor(&mut self, new: Reservation, outcome: &mut Outcome) {
        if !self.is_outlasted(&new) {
            self.count("reservations of a flavor that comes sooner than nodes");
            self.reserve(new, outcome);
        }
    }

    /// For each job that wants nodes which no better-ranked one does.
    pub(super) fn reserve_behind(&mut self, head: usize, unit: &Unit, outcome: &mut Outcome) {
        if self.settings.backfill != Backfill::Greedy || self.is_spent(outcome) {
            return;
        }
        if self.outranks_a_holder(head, unit)
            && self.jobs[head].units().contains(unit)
            && self.lacks_only_room(head, unit, self.sites.clone())
        {
            self.reserve_nodes((head, unit), &BTreeSet::new(), outcome);
        }
        let (mut wanted, ranked) = (self.pool_of(head, unit), self.jobs_in_line());
        let online = self.nodes.iter().filter(|node| node.online).count();
        if wanted.len() < online && !self.is_time_to_look(outcome) {
            return;
        }
        let mut kinds = Vec::new();
        outcome.met_hold |= ranked.iter().any(|it| it.is_held);
        for job in ranked.into_iter().filter(|it| !it.is_held).map(|it| it.job) {
            if let Some(unit) = self.jobs[job].units().into_iter().find(|unit| {
                !self.usable_by(unit, &Within::default()).is_subset(&wanted)
                    && self.lacks_only_room(job, unit, self.sites.clone())
            }) {
                self.count("jobs that want other nodes than the head");
                let caps = Vec::from_iter(self.caps_of(job).into_iter().map(|it| it.id));
                let sets = Vec::from_iter(
                    unit.iter().map(|(terms, count)| (terms.request.clone(), *count)),
                );
                let kind = (self.jobs[job].queue, caps, sets);
                if !kinds.contains(&kind) || !self.pool_of(job, &unit).is_subset(&wanted) {
                    self.reserve_nodes((job, &unit), &wanted, outcome);
                }
                kinds.push(kind);
                wanted.extend(self.pool_of(job, &unit));
            }
        }
    }

    /// Past 64 different requests, one pass looks for every two of them, and one in each `reserve-after`.
    fn is_time_to_look(&mut self, outcome: &mut Outcome) -> bool {
        let asks = self.jobs.iter().flat_map(|job| &job.asks);
        let requests = HashSet::<_>::from_iter(asks.map(|ask| &ask.terms.request)).len();
        if let Some((at, passes)) = &mut self.last_look {
            *passes += 1;
            let due = at.saturating_add(self.settings.reserve_after.max(SECOND));
            if requests > 64 && 2 * *passes < requests && self.now < due {
                outcome.wake_by(due);
                return false;
            }
        }
        self.last_look = Some((self.now, 0));
        true
    }

    fn reserve_nodes(
        &mut self,
        (job, unit): (usize, &Unit),
        wanted: &BTreeSet<usize>,
        outcome: &mut Outcome,
    ) {
        let own = self.reservations.iter().find(|it| it.job == job).cloned();
        if own.is_some_and(|it| {
            !it.claims.is_empty() || it.unit != *unit || self.blocker(&it).is_some()
        }) {
            return;
        }
        if self.reserves_at(job, unit) > self.now {
            return outcome.wake_by(self.reserves_at(job, unit));
        }
        let (new, all) = (self.blank(job, unit), self.reservations.clone());
        let pool = self.pool_of(job, unit);
        self.reservations
            .iter_mut()
            .filter(|it| it.precedence < new.precedence)
            .for_each(|it| it.claims.clear());
        let has_hope = self.lacks_a_flavor(job, unit)
            || pool.difference(wanted).any(|&node| !self.is_reserved(node));
        let new =
            self.with_nodes(&new, Millis::MAX, &|node| wanted.contains(&node)).filter(|_| has_hope);
        self.reservations = all;
        let Some(new) = new else { return };
        if let Some(quota) = self.without_nodes(new.clone()) {
            return self.reserve_flavor(quota, outcome);
        }
        let overlaps =
            |held: &mut Reservation| held.claims.keys().any(|it| new.claims.contains_key(it));
        if self.reservations.extract_if(.., overlaps).count() > 0 {
            self.count("reservations taken over");
            outcome.wake_by(self.now);
        }
        self.count("reservations made");
        self.reserve(new, outcome);
    }

    fn reserve(&mut self, mut new: Reservation, outcome: &mut Outcome) {
        let (job, held_more) = (new.job, self.reservations.iter().any(|it| it.job == new.job));
        new.charge = self.least_charge(&new.unit);
        new.holds = self.wants(&new).into_iter().take(new.caps).collect();
        match self.reservations.iter_mut().find(|held| held.job == new.job) {
            Some(own) => *own = new,
            None => {
                let lower = self.reservations.iter().position(|it| it.precedence < new.precedence);
                self.reservations.insert(lower.unwrap_or(self.reservations.len()), new);
            }
        }
        if (held_more || self.reservations.last().is_some_and(|it| it.job != job))
            && !self.caps_of(job).is_empty()
        {
            outcome.wake_by(self.now);
        }
    }

    fn outranks_a_holder(&self, job: usize, unit: &Unit) -> bool {
        let precedence = self.jobs[job].precedence(unit);
        self.reservations.iter().any(|it| !it.claims.is_empty() && it.precedence < precedence)
    }

    fn pool_of(&mut self, job: usize, unit: &Unit) -> BTreeSet<usize> {
        let left = self.flavors_left(&self.caps_against(job, unit));
        let reach = self.reach((job, unit), &self.sites.clone(), true, left);
        let domains = self.domains(&reach, false, &self.rooms(|it| Some(self.nodes[it].ceiling())));
        domains.iter().flat_map(|within| self.usable_by(unit, within)).collect()
    }

    fn usable_by(&mut self, unit: &Unit, within: &Within) -> BTreeSet<usize> {
        let mut pool = BTreeSet::new();
        for (terms, _) in unit {
            let grants = self.grants(&terms.request);
            pool.extend((0..self.nodes.len()).filter(|&node| {
                self.nodes[node].online
                    && self.suits(&terms.request, node)
                    && grants.on(node).is_some_and(|it| {
                        it.on_node.fits_in(&self.nodes[node].ceiling())
                            && within.slots(&terms.request, node, it) > 0
                    })
            }));
        }
        pool
    }

    fn reserves_at(&self, job: usize, unit: &Unit) -> Millis {
        let job = &self.jobs[job];
        let asks = unit.iter().map(|(terms, _)| &job.asks[job.ask(terms).unwrap()]);
        let due = asks.map(|ask| ask.unserved_since).max().unwrap() + self.settings.reserve_after;
        if job.is_broken() { self.now } else { due }
    }
}

/// What one holds.
impl Reference {
    fn blank(&mut self, job: usize, unit: &Unit) -> Reservation {
        let charge = self.charge_of(job, unit);
        let (patience, precedence) =
            (self.settings.reserve_after.max(SECOND), self.jobs[job].precedence(unit));
        Reservation {
            job,
            unit: unit.clone(),
            flavors: self.only_flavors(&charge),
            precedence,
            patience,
            review_at: self.now + patience,
            ..Reservation::default()
        }
    }

    fn with_nodes(
        &mut self,
        held: &Reservation,
        within: Millis,
        is_wanted: &dyn Fn(usize) -> bool,
    ) -> Option<Reservation> {
        let new = self.soonest(held, (within, true), is_wanted)?;
        let is_in_vain = self.lacks_a_flavor(held.job, &held.unit)
            && self.without_nodes(new.clone()).is_some_and(|it| self.is_outlasted(&it));
        if is_in_vain { self.soonest(held, (within, false), is_wanted) } else { Some(new) }
    }

    fn soonest(
        &mut self,
        held: &Reservation,
        (within, may_await_quota): (Millis, bool),
        is_wanted: &dyn Fn(usize) -> bool,
    ) -> Option<Reservation> {
        let endings = self.by_likelihood().into_iter().filter(|&(wait, _)| wait < within).collect();
        let Forecast { endings, claims, parts } =
            self.forecast((held.job, &held.unit), (endings, true, may_await_quota), is_wanted)?;
        let flavors = self.only_flavors(
            &parts.iter().fold(Vector::default(), |all, it| all.plus(&it.grant.charge, 1)),
        );
        let ending = endings.into_iter().map(|(_, task)| (task, self.node_of(task)));
        let awaited = ending.filter(|(_, node)| claims.contains_key(node)).collect();
        Some(Reservation { claims, parts, awaited, flavors, caps: usize::MAX, ..held.clone() })
    }

    fn with_nodes_that_free_it(&mut self, held: &Reservation) -> Option<Reservation> {
        if self.settings.backfill != Backfill::Greedy
            || self.has_room_in_reach(held.job, &held.unit)
        {
            return None;
        }
        self.with_nodes(held, Millis::MAX, &|_| false).filter(|it| self.blocker(it).is_none())
    }

    fn charge_for(&mut self, held: &Reservation) -> Vector {
        let least = self.least_charge(&held.unit);
        least.plus(&held.flavors.beyond(&least), 1)
    }

    fn could_ever_start(
        &mut self,
        held @ &Reservation { job, ref unit, .. }: &Reservation,
    ) -> bool {
        let mut charge = self.charge_for(held);
        for task in self
            .tasks
            .iter()
            .filter(|it| it.stays() && !it.is_resident && !self.can_end_before(it, job))
        {
            charge.add(&task.seat().unwrap().grant.charge, 1);
        }
        self.has_place(job)
            && self
                .caps_of(job)
                .into_iter()
                .all(|cap| self.with_only_residents(cap).admits(&Vector::default(), &charge))
            && self.fits_in_time(job, unit, &self.sites.clone())
    }

    fn is_outlasted(&mut self, held @ &Reservation { job, ref unit, .. }: &Reservation) -> bool {
        let (charge, due) = (self.charge_for(held), self.reserves_at(job, unit));
        let lasting = self.by_likelihood().into_iter().filter(|&(wait, _)| wait >= DAY);
        let lasting: Vec<_> = lasting.map(|(_, task)| &self.tasks[task]).collect();
        !self.jobs[job].is_broken()
            && self.caps_of(job).into_iter().any(|cap| {
                let mut cap = self.with_only_residents(cap);
                for (task, seat) in lasting.iter().map(|it| (it, it.seat().unwrap())) {
                    let is_under = self.caps_of(task.job).iter().any(|it| it.id == cap.id);
                    cap.held.add(
                        &seat.grant.charge,
                        (is_under && seat.since < due && !task.is_resident).into(),
                    );
                }
                !cap.admits(&Vector::default(), &charge)
            })
    }

    pub(super) fn wake_when_outlasted(&self, outcome: &mut Outcome) {
        for held in &self.reservations {
            let lasting = self.reserves_at(held.job, &held.unit) + DAY;
            if !self.caps_of(held.job).is_empty()
                && !self.jobs[held.job].is_broken()
                && held.review_at - held.patience < lasting
                && lasting.max(held.review_at) > self.now
            {
                outcome.wake_by(lasting.max(held.review_at));
            }
        }
    }

    fn still_awaited(&self, held: &Reservation) -> Vec<usize> {
        let is_there = |&&(task, node): &&(usize, usize)| {
            self.tasks[task].seat().is_some_and(|it| it.node == node)
        };
        held.awaited.iter().filter(is_there).map(|&(task, _)| task).collect()
    }

    fn wants(&mut self, held: &Reservation) -> Vec<(CapId, Vector)> {
        let (charge, awaited) = (self.charge_for(held), self.still_awaited(held));
        let want = |id: CapId| {
            let mut brought = Vector::default();
            for task in awaited.iter().map(|&task| &self.tasks[task]) {
                let is_under = self.caps_of(task.job).iter().any(|cap| cap.id == id);
                brought.add(&task.seat().unwrap().grant.charge, is_under.into());
            }
            (id, charge.beyond(&brought))
        };
        self.caps_of(held.job).into_iter().map(|cap| want(cap.id)).collect()
    }

    fn blocker(&mut self, held: &Reservation) -> Option<(usize, CapId)> {
        let all = self.wants(held).into_iter().zip(self.caps_against(held.job, &held.unit));
        let mut all = all.enumerate();
        all.find(|(_, ((_, wanted), cap))| !cap.admits(&Vector::default(), wanted))
            .map(|(nearer, (_, cap))| (nearer, cap.id))
    }
}
