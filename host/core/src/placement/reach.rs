//! Where a job's gang may go, by its topology, its quotas of flavors and the placement policy.

use std::sync::Arc;

use itertools::Itertools;

use super::topology::{Domains, Level, Slots};
use super::{Bins, Rules, Window, filter, flavors, hardest_first};
use crate::arrangement::Verdict;
use crate::index::scoring::Shown;
use crate::index::{Among, Case, Cluster, MOST_SLOTS, Scores};
use crate::model::*;
use crate::state::{Node, State};

/// Each may have cost a whole search.
const MOST_DOMAINS_GIVEN_UP: usize = 4;

/// The room on each node, or `None` for one that is left out.
pub type Rooms<'a> = &'a dyn Fn(&Node) -> Option<Space>;

pub struct Reach {
    /// The hardest first.
    pub sets: Gang,
    /// Whatever the domain.
    pub within: Within,
    pub domains: Option<Domains>,
}

impl Reach {
    /// For any job.
    pub fn of(cluster: Cluster<'_>, gang: &[PodSet]) -> Self {
        let sets = hardest_first(cluster.state, gang);
        Self { domains: Domains::of(cluster, &sets), sets, within: Within::default() }
    }

    /// Whatever else runs, on which it depends whether an affinity keeps the gang together.
    pub fn lasting(cluster: Cluster<'_>, gang: &[PodSet]) -> Self {
        let mut reach = Self::of(cluster, gang);
        reach.domains.take_if(|_| {
            gang.iter().all(|it| cluster.state[it.class()].request.topology.is_none())
        });
        reach
    }

    /// For starting now. The tasks that are `moving` do not tie it to their domain.
    pub fn now(cluster: Cluster<'_>, job: JobKey, gang: &[PodSet], moving: &[TaskKey]) -> Self {
        let flavors = flavors::left_now(cluster.state, job, gang);
        Self::of(cluster, gang).for_job(cluster, (job, moving), Shown::Now, flavors)
    }

    /// For room that is yet to be freed.
    pub fn later(cluster: Cluster<'_>, job: JobKey, gang: &[PodSet], flavors: Bounds) -> Self {
        Self::of(cluster, gang).for_job(cluster, (job, &[]), Shown::Empty, flavors)
    }

    /// The same, whatever its queues hold now.
    pub fn ever(cluster: Cluster<'_>, job: JobKey, gang: &[PodSet]) -> Self {
        Self::later(cluster, job, gang, flavors::left_at_most(cluster.state, job))
    }

    fn for_job(
        self,
        cluster: Cluster<'_>,
        (job, moving): (JobKey, &[TaskKey]),
        shown: Shown,
        flavors: Bounds,
    ) -> Self {
        let (state, classes) = (cluster.state, self.sets.iter().map(PodSet::class));
        let refused = refusals(cluster, &cluster.index.scores, (state[job].queue, classes), shown);
        let domains = self.domains.map(|domains| domains.for_job(state, job, moving));
        Self { sets: self.sets, within: Within { refused, flavors, ..self.within }, domains }
    }

    pub fn is_anywhere(&self) -> bool {
        self.domains.is_none() && self.within.is_anywhere()
    }

    /// `None` if it is for one job alone.
    pub fn case(&self, state: &State, among: Among, rules: Rules) -> Option<Case> {
        let is_anchored = self.domains.as_ref().is_some_and(Domains::is_anchored);
        (self.within.refused.is_empty() && !is_anchored).then(|| Case {
            sets: self.sets.iter().map(|set| (state[set.class()].serial, set.count)).collect(),
            keeps_to_domains: self.domains.is_some(),
            flavors: self.within.flavors.iter().collect(),
            among,
            is_filtered: rules == Rules::All,
        })
    }

    pub fn label(&self, level: Level) -> Option<&String> {
        self.domains.as_ref()?.labels(level).next()
    }

    /// The domains of that level that may hold it, the best first.
    pub fn holding(&self, cluster: Cluster<'_>, level: Level, rooms: Rooms<'_>) -> Vec<Within> {
        let on_node = &|class, node| self.slots(cluster.state, (class, node), rooms);
        self.with_slots(cluster, level, (Slots { on_node, is_all_free_room: false }, false))
    }

    /// The same in the room that is free now, as far as the window leaves it, and by its preferences.
    pub fn holding_now(
        &self,
        cluster: Cluster<'_>,
        level: Level,
        window: Option<&Window>,
    ) -> Vec<Within> {
        let rooms = |node: &Node| self.room_now(cluster.state, node, window);
        let on_node = &|class, node| self.slots(cluster.state, (class, node), &rooms);
        let is_all_free_room = window.is_none() && self.within.is_anywhere();
        self.with_slots(cluster, level, (Slots { on_node, is_all_free_room }, true))
    }

    /// Where it goes if no preferred domain holds it: on as few of those as it can, or else anyhow.
    pub fn spanning_now(&self, cluster: Cluster<'_>, window: Option<&Window>) -> Vec<Within> {
        let required = self.holding_now(cluster, Level::Required, window);
        let Some(domains) =
            self.domains.as_ref().filter(|_| self.label(Level::Preferred).is_some())
        else {
            return required;
        };
        let rooms = |node: &Node| self.room_now(cluster.state, node, window);
        let on_node = &|class, node| self.slots(cluster.state, (class, node), &rooms);
        let fewest = required.iter().filter_map(|it| {
            domains.fewest(cluster.state, it.clone(), Slots { on_node, is_all_free_room: false })
        });
        let fewest = fewest.sorted_by_key(|&(spanned, _)| spanned).map(|(_, within)| within);
        fewest.chain(required.iter().cloned()).collect()
    }

    /// `None` for a node on which none of its tasks has room now.
    pub fn room_now(&self, state: &State, node: &Node, window: Option<&Window>) -> Option<Space> {
        let has_room =
            self.sets.iter().any(|it| state[it.class()].grants.least_on_node.fits_in(&node.free));
        (node.online && has_room).then(|| {
            window.map_or_else(|| node.free.clone(), |it| it.room_on(state, node, &self.sets))
        })
    }

    /// Whether the domain could never hold all of the job's tasks that wait.
    pub fn is_cramped_in(&self, state: &State, within: &Within) -> bool {
        let on_node =
            &|class, node| self.slots(state, (class, node), &|it| it.online.then(|| it.ceiling()));
        self.domains.as_ref().is_some_and(|it| {
            !it.holds_all(state, within, Slots { on_node, is_all_free_room: false })
        })
    }

    /// Whether the layout keeps to one required domain, and to all else.
    pub fn holds(&self, cluster: Cluster<'_>, layout: &[PodSetAssignment]) -> bool {
        self.each_domain(cluster).iter().any(|within| within.holds(layout))
    }

    pub fn each_domain(&self, cluster: Cluster<'_>) -> Vec<Within> {
        self.domains
            .as_ref()
            .map_or_else(|| vec![self.within.clone()], |it| it.all(cluster, &self.within))
    }

    /// In the first domain of that level that takes it.
    pub fn arrange(
        &self,
        cluster: Cluster<'_>,
        level: Level,
        rooms: Rooms<'_>,
        rules: Rules,
    ) -> Verdict<Assignments> {
        self.arrange_in(cluster.state, self.holding(cluster, level, rooms), rooms, rules)
    }

    pub fn arrange_in(
        &self,
        state: &State,
        domains: Vec<Within>,
        rooms: Rooms<'_>,
        rules: Rules,
    ) -> Verdict<Assignments> {
        let mut given_up = 0;
        for within in domains {
            match Bins::by_name(state, &self.sets, within, rooms).arrange(rules) {
                Verdict::Impossible => {}
                Verdict::GaveUp if given_up < MOST_DOMAINS_GIVEN_UP => given_up += 1,
                verdict => return verdict,
            }
        }
        if given_up > 0 { Verdict::GaveUp } else { Verdict::Impossible }
    }

    /// In the best required domain.
    pub fn most_placed(&self, cluster: Cluster<'_>, rooms: Rooms<'_>) -> u32 {
        let placed_in =
            |within| Bins::by_name(cluster.state, &self.sets, within, rooms).most_placed();
        self.each_domain(cluster).into_iter().map(placed_in).max().unwrap_or(0)
    }

    fn with_slots(
        &self,
        cluster: Cluster<'_>,
        level: Level,
        slots: (Slots<'_>, bool),
    ) -> Vec<Within> {
        match &self.domains {
            _ if level == Level::Preferred && self.label(level).is_none() => Vec::new(),
            Some(domains) => domains.holding(cluster, level, &self.within, slots),
            None => vec![self.within.clone()],
        }
    }

    fn slots(&self, state: &State, (class, key): (ClassKey, NodeKey), rooms: Rooms<'_>) -> u64 {
        let Some(room) = rooms(&state[key]) else { return 0 };
        let grant = filter::fitting(state, &state[class], &state[key], &room, Rules::Lasting);
        let grant = grant.filter(|grant| self.within.slots(class, key, grant) > 0);

        grant.map_or(0, |grant| grant.on_node.times_in(&room).min(MOST_SLOTS))
    }
}

/// The nodes that a placement policy refuses to each of a leaf's classes.
pub fn refusals(
    cluster: Cluster<'_>,
    scores: &Scores,
    (leaf, classes): (QueueKey, impl Iterator<Item = ClassKey>),
    shown: Shown,
) -> Vec<(ClassKey, Arc<NodeSet>)> {
    let Some(branch) = scores.branch_for(cluster, leaf) else { return Vec::new() };
    let refused = |it| Some((it, scores.refused(cluster, (&cluster.state[it], branch), shown)?));
    classes.filter_map(refused).collect()
}
