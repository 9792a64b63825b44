//! A gang that wants evictions, and what entitles it to them.

use std::sync::Arc;

use smallvec::SmallVec;

use super::flavors::Bid;
use super::{Exposure, Guarantees, Resources};
use crate::model::*;
use crate::state::{Job, Node, Queue, Quota, Reservation, State, marks, reservations};

#[derive(Clone)]
pub struct Preemptor {
    pub leaf: QueueKey,
    /// `None` stands for any job of the leaf.
    pub job: Option<JobKey>,
    pub priority: i32,
    /// The most that it would be charged.
    pub charge: Amounts,
    /// The least, in each flavor.
    pub gain: Amounts,
    pub rights: Rights,
    /// In order. Their reserved room does not yield to it.
    pub firm_nodes: Vec<NodeKey>,
    pub within: Within,
    /// The leaves that it may take from by rank.
    pub exposures: Vec<(QueueKey, Arc<Exposure>)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Rights {
    /// The depth of the queue that its victims must be in.
    pub fence: usize,
    pub is_critical: bool,
    /// Its job was evicted, so that it must leave every guarantee whole.
    pub is_marked: bool,
    /// It has no other right, and must leave every guarantee whole too.
    pub is_by_rank: bool,
    /// From its leaf up.
    guarantees: SmallVec<[Guarantee; 2]>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Guarantee {
    depth: usize,
    /// The resources that it names and that are asked for, with whether the queue ends within it.
    asked: SmallVec<[(Resource, bool); 2]>,
    /// Set where what is contested makes no difference.
    verdict: Option<bool>,
}

impl Preemptor {
    /// One for each choice of flavors.
    pub fn each_of(state: &State, job: JobKey, gang: &[PodSet]) -> SmallVec<[Self; 1]> {
        let bids = Bid::all(state, (state[job].queue, Some(job)), gang);
        bids.into_iter().map(|bid| Self::of(state, job, gang, bid)).collect()
    }

    fn of(state: &State, job: JobKey, gang: &[PodSet], bid: Bid) -> Self {
        let leaf = state[job].queue;
        let is_critical = gang.iter().all(|set| set.template.is_critical);
        let is_marked = marks::is_marked(state, job);
        let mut rights = Rights::new(state, leaf, &bid, (is_critical, is_marked && !is_critical));
        // A critical task asks at once, but by its priority alone.
        if is_critical && (is_marked || delay_ends(state, &state[job], gang) > state.now()) {
            rights.guarantees.clear();
        }
        let priority = gang.iter().map(|set| set.template.priority).min().unwrap_or(0);
        let (within, gain, charge) = (bid.within(state), bid.gain(state), bid.charge);
        Self {
            leaf,
            job: Some(job),
            priority,
            charge,
            gain,
            rights,
            firm_nodes: vec![],
            within,
            exposures: Vec::new(),
        }
        .with_firm_nodes(state)
    }

    /// With the right to those, in place of its own.
    pub fn by_rank(mut self, state: &State, exposures: Vec<(QueueKey, Arc<Exposure>)>) -> Self {
        self.rights.guarantees.clear();
        self.rights =
            Rights { is_by_rank: true, is_critical: false, is_marked: false, ..self.rights };
        Self { exposures, ..self }.with_firm_nodes(state)
    }

    fn with_firm_nodes(mut self, state: &State) -> Self {
        let firm =
            state.reservations().iter().filter(|it| it.has_nodes() && self.respects(state, it));
        self.firm_nodes = firm.flat_map(|it| &it.assignments).map(|it| it.node()).collect();
        self.firm_nodes.sort_unstable();
        self
    }

    /// Between them they have every right that a gang with such a task could have.
    pub fn any_with(
        state: &State,
        leaf: QueueKey,
        task: Template,
        is_mixed: bool,
    ) -> SmallVec<[Self; 1]> {
        let with = |bid: Bid| {
            let mut rights = Rights::new(state, leaf, &bid, (task.is_critical, false));
            if is_mixed {
                // The gang's other tasks may ask for what a guarantee names.
                rights.guarantees.iter_mut().for_each(|it| it.asked.push((Resource::MAX, true)));
            }
            let (within, (firm_nodes, gain)) = (bid.within(state), Default::default());
            Self {
                leaf,
                job: None,
                priority: task.priority,
                charge: bid.charge,
                gain,
                rights,
                firm_nodes,
                within,
                exposures: Vec::new(),
            }
        };
        Bid::all(state, (leaf, None), &PodSet::alone(task)).into_iter().map(with).collect()
    }

    /// Whether it may evict lower priorities of its own leaf.
    pub fn outranks_its_own(&self, state: &State) -> bool {
        self.rights.is_critical
            || state[self.leaf].spec.preemption.within && !self.rights.is_by_rank
    }

    pub fn has_rights(&self, state: &State) -> bool {
        self.outranks_its_own(state) || self.might_reclaim(state)
    }

    pub fn might_reclaim(&self, state: &State) -> bool {
        self.depths(state).any(|shared| self.rights.might_reach(shared))
    }

    pub fn is_within_limits(&self, state: &State) -> bool {
        let mut limits = self.job.into_iter().flat_map(|job| state.limits_of(job));
        limits.all(|limit| self.lacks_under(state, limit, &self.charge).all(|it| it.1 <= 0))
    }

    pub fn exceeds_a_maximum(&self, state: &State) -> bool {
        let mut quotas = state[self.leaf].quotas.iter();
        quotas.any(|&quota| self.lacks_under(state, &state[quota], &self.charge).any(|it| it.1 > 0))
    }

    /// Whether it may take room that backfill keeps for another job.
    pub fn is_entitled(&self, state: &State) -> bool {
        self.rights.is_critical || self.depths(state).any(|it| self.rights.reach(it, &[]))
    }

    /// Whether another job's reservation, which yields to it, bears on the layout.
    pub fn overrides_a_reservation(&self, state: &State, layout: &[PodSetAssignment]) -> bool {
        let Some(job) = self.job else { return false };
        let is_in_the_way = |held: &Reservation| {
            layout.iter().any(|it| state[it.node()].holder == Some(held.job))
                || state.quotas_of(job).any(|it| it.holds.iter().any(|hold| hold.job == held.job))
        };
        state
            .reservations()
            .iter()
            .any(|it| it.job != job && !self.respects(state, it) && is_in_the_way(it))
    }

    /// What it may have of a node once evictions under way are done.
    pub fn room_on(&self, node: &Node, resource: Resource) -> Amount {
        let is_firm = node.is_reserved() && self.firm_nodes.binary_search(&node.id.key).is_ok();
        let firm = if is_firm { node.reserved.get(resource) } else { 0 };
        beside(node.prospect_of(resource), firm)
    }

    /// By how much a charge would exceed what it may have of a quota. Evictions make no room
    /// under a user's or a group's limit.
    pub fn lacks_under<'a>(
        &'a self,
        state: &'a State,
        quota: &'a Quota,
        charge: &'a Amounts,
    ) -> impl Iterator<Item = (Resource, Amount)> {
        quota.max.iter().filter(|&(it, _)| charge.get(it) > 0).map(move |(it, max)| {
            let holds = self.job.iter().flat_map(|&job| quota.holds_against(job, true));
            let firm = holds.filter(|hold| {
                reservations::of(state, hold.job).is_some_and(|held| self.respects(state, held))
            });
            let firm = firm.map(|hold| hold.amounts.get(it)).fold(0, Amount::saturating_add);
            (it, charge.get(it).saturating_sub(beside(max - quota.prospect(it), firm)))
        })
    }

    /// The devices that its queues below that depth name.
    pub fn devices_below(&self, state: &State, shared: usize) -> Resources {
        let judged = state.queues().path_from(self.leaf).take_while(|queue| queue.depth > shared);
        judged.flat_map(|queue| devices_of(state, queue)).collect()
    }

    fn depths(&self, state: &State) -> std::ops::Range<usize> {
        self.rights.fence..state[self.leaf].depth
    }

    fn respects(&self, state: &State, held: &Reservation) -> bool {
        let leaf = state[held.job].queue;
        let is_lower = |set: &PodSet| set.template.priority < self.priority;
        let outranks = self.outranks_its_own(state) && held.gang.iter().any(is_lower);
        !(Some(held.job) == self.job
            || self.rights.is_critical
            || leaf == self.leaf && outranks
            || self.rights.is_within(self.depth_against(state, held), &[]))
    }

    /// Below it, its guarantees count against a reservation. One that they share does so too, if
    /// the reserving gang could never fit in it.
    fn depth_against(&self, state: &State, held: &Reservation) -> usize {
        let shared = state.queues().shared_depth(state[held.job].queue, self.leaf);
        if self.rights.covers(shared) || !self.rights.covers(0) {
            return shared;
        }

        let mut common = state.queues().path_from(self.leaf).filter(|it| it.depth <= shared);
        let outgrown = common.find(|queue| queue.depth > 0 && outgrows(state, held, queue));
        outgrown.map_or(shared, |queue| queue.depth - 1)
    }
}

/// Whether the reserving gang alone exceeds the queue's guarantee. Devices come first.
fn outgrows(state: &State, held: &Reservation, queue: &Queue) -> bool {
    let (names, charge) = (state.resources(), held.charge(state));
    let asks_for_devices = devices_of(state, queue).any(|it| charge.get(it) > 0);
    let is_beyond_its_flavors = |device: Resource| {
        let flavors = queue.guaranteed.iter().filter(|&(it, _)| names.plain(it) == device);
        let covered = flavors
            .map(|(it, most)| if held.has_nodes() { most.min(charge.get(it)) } else { most });
        covered.fold(0, Amount::saturating_add) < charge.get(device)
    };
    queue
        .guaranteed
        .iter()
        .any(|(it, most)| charge.get(it) > most && (!asks_for_devices || names.is_device(it)))
        || devices_of(state, queue).any(is_beyond_its_flavors)
}

/// Nobody need evict for more than its own sake.
fn beside(room: Amount, reserved: Amount) -> Amount {
    room.saturating_sub(reserved).max(room.min(0))
}

/// Naming a flavor names its device.
pub(super) fn devices_of(state: &State, queue: &Queue) -> impl Iterator<Item = Resource> {
    queue
        .guaranteed
        .iter()
        .map(|(it, _)| state.resources().plain(it))
        .filter(|&it| state.resources().is_device(it))
}

impl Rights {
    fn new(
        state: &State,
        leaf: QueueKey,
        Bid { charge, flavors }: &Bid,
        (is_critical, is_marked): (bool, bool),
    ) -> Self {
        let (mut fence, mut guarantees) = (None, SmallVec::new());
        for queue in state.queues().path_from(leaf).filter(|queue| queue.parent.is_some()) {
            let is_within = |(it, most)| queue.prospect(it).saturating_add(charge.get(it)) <= most;
            let is_asked = |&(resource, _): &(Resource, Amount)| charge.get(resource) > 0;
            if queue.spec.preemption.fence || !queue.max.iter().filter(is_asked).all(is_within) {
                fence.get_or_insert(queue.depth);
            }
            let asked = || queue.guaranteed.iter().filter(is_asked);
            let devices = || asked().filter(|&(it, _)| state.resources().is_device(it));
            let is_uncovered = |&it: &Resource| {
                state.resources().is_device(it)
                    && queue.guarantee_left(state.resources(), it).is_some_and(|left| left <= 0)
            };
            let verdict = match is_marked {
                _ if flavors.iter().any(is_uncovered) => Some(false),
                true => Some(queue.guaranteed.iter().all(is_within)),
                false => devices().next().map(|_| devices().all(is_within)),
            };
            let asked = asked().map(|bound| (bound.0, is_within(bound))).collect();
            let guarantee = Guarantee { depth: queue.depth, asked, verdict };
            guarantees.extend((!queue.guaranteed.is_empty()).then_some(guarantee));
        }
        Self { fence: fence.unwrap_or(0), is_critical, is_marked, is_by_rank: false, guarantees }
    }

    pub fn guarantees(&self) -> Guarantees {
        if self.is_marked || self.is_by_rank { Guarantees::StayWhole } else { Guarantees::MayBreak }
    }

    /// Whether it may reclaim from a queue with which it shares the ancestor at that depth.
    pub fn reach(&self, shared: usize, contested: &[Resource]) -> bool {
        shared >= self.fence && self.is_within(shared, contested)
    }

    /// The same, for the most favourable contest.
    pub fn might_reach(&self, shared: usize) -> bool {
        shared >= self.fence && self.might_cover(shared)
    }

    /// The same if there were no fence.
    pub fn might_cover(&self, shared: usize) -> bool {
        let might_hold = |it: &Guarantee| {
            it.verdict.unwrap_or(it.asked.is_empty() || it.asked.iter().any(|&(_, within)| within))
        };
        self.covers(shared) && self.judged(shared).all(might_hold)
    }

    fn is_within(&self, shared: usize, contested: &[Resource]) -> bool {
        self.covers(shared) && self.judged(shared).all(|guarantee| guarantee.holds(contested))
    }

    fn covers(&self, shared: usize) -> bool {
        self.judged(shared).any(|guarantee| !guarantee.asked.is_empty())
    }

    fn judged(&self, shared: usize) -> impl Iterator<Item = &Guarantee> {
        self.guarantees.iter().take_while(move |guarantee| guarantee.depth > shared)
    }
}

impl Guarantee {
    fn holds(&self, contested: &[Resource]) -> bool {
        let names_any = self.asked.iter().any(|(resource, _)| contested.contains(resource));
        let mut judged = self.asked.iter().filter(|(it, _)| !names_any || contested.contains(it));
        self.verdict.unwrap_or_else(|| judged.all(|&(_, is_within)| is_within))
    }
}

/// When the gang may ask for evictions; `Millis::MAX` if never.
pub fn due(state: &State, job: &Job, gang: &[PodSet]) -> Millis {
    if !gang.iter().all(|set| set.template.may_evict) {
        Millis::MAX
    } else if gang.iter().all(|set| set.template.is_critical) {
        Millis::MIN
    } else if state[job.queue].may_evict {
        delay_ends(state, job, gang)
    } else {
        Millis::MAX
    }
}

/// From then on its guarantees count, even if it is critical.
pub fn delay_ends(state: &State, job: &Job, gang: &[PodSet]) -> Millis {
    let newest = |set: &PodSet| Some(job.ask(&set.template)?.tasks[set.count as usize - 1]);
    let since = gang.iter().filter_map(newest).map(|task| state[task].waiting_since).max();
    since.map_or(Millis::MAX, |it| it.saturating_add(state[job.queue].spec.preemption.delay))
}
