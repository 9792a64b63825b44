//! The room that there will be, if running tasks end as they are expected to.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::filter::{self, Rules};
use super::{Level, Pace, Reach, Room, candidates, endings, flavors, place};
use crate::index::Cluster;
use crate::model::*;
use crate::state::{Node, State};

type Ending = (Millis, TaskId);

/// A small gang seldom needs more, and then the rest are not looked at.
const FEW_ENDINGS: usize = 3;

/// When and where a gang that is blocked will fit.
pub struct Forecast {
    pub assignments: Assignments,
    /// All that end by then and could be of use to it, in order.
    pub endings: Vec<Ending>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Endings are times. It takes the soonest start within the quota that is left now.
    Window,
    /// Endings are waits. It may wait twice as long for a preferred domain.
    Nodes,
    /// The same, and it may wait for quota of a flavor too.
    NodesOrQuota,
}

/// What a search for the fewest endings goes by.
struct Bisection<'a> {
    cluster: Cluster<'a>,
    reach: Reach,
    is_open: &'a dyn Fn(&Node) -> bool,
    /// Set if ending tasks bring quota of flavors.
    quotas_of: Option<(JobKey, &'a [PodSet])>,
}

impl Forecast {
    /// The gang may have the online nodes that hold no reservation and are `open`.
    pub fn of(
        cluster: Cluster<'_>,
        gang: (JobKey, &[PodSet]),
        endings: (impl Iterator<Item = Ending>, Purpose),
        is_open: impl Fn(&Node) -> bool,
    ) -> Option<Self> {
        cluster.state.constraints().looking_ahead(|| Self::search(cluster, gang, endings, is_open))
    }

    fn search(
        cluster: Cluster<'_>,
        (job, gang): (JobKey, &[PodSet]),
        (endings, purpose): (impl Iterator<Item = Ending>, Purpose),
        is_open: impl Fn(&Node) -> bool,
    ) -> Option<Self> {
        let state = cluster.state;
        let reach = Reach::later(cluster, job, gang, flavors::left_now(state, job, gang));
        let awaits_quota = purpose == Purpose::NodesOrQuota
            && flavors::may_bind(state, gang, &reach.within.flavors);
        let is_open = &|node: &Node| node.online && !node.is_reserved() && is_open(node);
        let endings = endings.filter(|(_, task)| {
            let task = &state[task.key];
            (awaits_quota || is_open(&state[task.assignment().node]))
                && endings::can_end_before(state, task, job)
        });
        let mut search =
            Bisection { cluster, reach, is_open, quotas_of: awaits_quota.then_some((job, gang)) };
        if awaits_quota || search.reach.domains.is_some() {
            return search.with_preference(endings, purpose);
        }
        let (sets, within) = (&search.reach.sets, search.reach.within.clone());
        let mut room = InTime {
            cluster,
            within,
            is_open,
            unsought: sets.clone().into_iter(),
            with_room_now: Vec::new().into_iter(),
            endings,
            ended: Vec::new(),
            left: FxHashMap::default(),
        };
        let (filled, may_filter) = (place(sets, &mut room), state.constraints().may_filter());
        // A fraction that has joined a device keeps it from ever coming free whole.
        let is_whole = |it: &PodSet| {
            !state[it.class()].grants.by_kind.iter().flatten().any(|it| it.on_node.has_fractions())
        };
        let is_simple = matches!(**sets, [set] if set.count == 1 || !may_filter && is_whole(&set));
        let is_admitted =
            |it: &Assignments| !may_filter || filter::in_admitted_order(state, it).is_some();
        match filled.filter(|it| is_simple || is_admitted(it)) {
            Some(assignments) => Some(Self { assignments, endings: room.ended }),
            None if is_simple => None,
            None => search
                .soonest(Level::Required, room.ended.into_iter().chain(room.endings).collect()),
        }
    }

    /// The tasks that must end first, with their nodes.
    pub fn awaited(&self, state: &State) -> Vec<(TaskId, NodeKey)> {
        let mut nodes: Vec<NodeKey> = self.assignments.iter().map(|it| it.node()).collect();
        nodes.sort_unstable();
        let all = self.endings.iter().map(|&(_, task)| (task, state[task.key].assignment().node));
        all.filter(|(_, node)| nodes.binary_search(node).is_ok()).collect()
    }
}

impl Bisection<'_> {
    fn with_preference(
        &mut self,
        mut later: impl Iterator<Item = Ending>,
        purpose: Purpose,
    ) -> Option<Forecast> {
        let mut endings: Vec<Ending> = later.by_ref().take(FEW_ENDINGS).collect();
        if self.reach.label(Level::Preferred).is_none() {
            return self.soonest(Level::Required, endings.clone()).or_else(|| {
                endings.extend(later);
                (endings.len() > FEW_ENDINGS).then(|| self.soonest(Level::Required, endings))?
            });
        }
        endings.extend(later);
        let soonest = self.soonest(Level::Required, endings.clone())?;
        let stretch = if purpose == Purpose::Window { 1 } else { 2 };
        let latest = soonest.endings.last().map(|&(at, _)| at.saturating_mul(stretch));
        endings.retain(|&(at, _)| Some(at) <= latest);
        self.soonest(Level::Preferred, endings).or(Some(soonest))
    }

    /// Finds how many must end before some arrangement fits.
    fn soonest(&mut self, level: Level, mut endings: Vec<Ending>) -> Option<Forecast> {
        let Self { cluster, is_open, quotas_of, ref mut reach } = *self;
        let state = cluster.state;
        let mut arrange_after = |ended: &[Ending]| {
            if let Some((job, gang)) = quotas_of {
                reach.within.flavors =
                    flavors::left_after(state, job, gang, ended.iter().map(|it| it.1.key));
            }
            let mut freed = FxHashMap::<NodeKey, Space>::default();
            for it in ended.iter().map(|(_, task)| state[task.key].assignment()) {
                freed.entry(it.node).or_default().add(&it.grant.on_node);
            }
            let room_on = |node: &Node| {
                let mut room = is_open(node).then(|| node.unclaimed())?;
                freed.get(&node.id.key).into_iter().for_each(|freed| room.add(freed));
                Some(room)
            };
            reach.arrange(cluster, level, &room_on, Rules::All).found()
        };
        let (mut least, mut assignments) = (0, arrange_after(&endings)?);
        while least < endings.len() {
            let middle = usize::midpoint(least, endings.len());
            match arrange_after(&endings[..middle]) {
                Some(sooner) => (assignments, ()) = (sooner, endings.truncate(middle)),
                None => least = middle + 1,
            }
        }
        Some(Forecast { assignments, endings })
    }
}

/// First the nodes that have room now for each pod set, then the node of each task as it ends.
struct InTime<'a, E> {
    cluster: Cluster<'a>,
    /// With what is left of its flavors.
    within: Within,
    is_open: &'a dyn Fn(&Node) -> bool,
    unsought: <Gang as IntoIterator>::IntoIter,
    with_room_now: std::vec::IntoIter<NodeKey>,
    endings: E,
    ended: Vec<Ending>,
    left: FxHashMap<NodeKey, Space>,
}

impl<E> InTime<'_, E> {
    fn next_with_room_now(&mut self) -> Option<NodeKey> {
        while self.with_room_now.len() == 0 {
            let (set, mut nodes) = (self.unsought.next()?, Vec::new());
            candidates::first(self.cluster, &self.cluster.state[set.class()], |node, _| {
                nodes.extend((self.is_open)(node).then_some(node.id.key));
                false
            });
            self.with_room_now = nodes.into_iter();
        }
        self.with_room_now.next()
    }
}

impl<E: Iterator<Item = Ending>> Room for InTime<'_, E> {
    fn state(&self) -> &State {
        self.cluster.state
    }

    fn pace(&self) -> Pace {
        Pace::Fill
    }

    fn candidate(&mut self, _: PodSet) -> Option<NodeKey> {
        let state = self.cluster.state;
        let (node, freed) = match self.next_with_room_now() {
            Some(node) => (node, None),
            None => {
                let ending @ (_, task) = self.endings.next()?;
                self.ended.push(ending);
                let assignment = state[task.key].assignment();
                (assignment.node, Some(&assignment.grant.on_node))
            }
        };
        let left = self.left.entry(node).or_insert_with(|| state[node].unclaimed());
        freed.into_iter().for_each(|freed| left.add(freed));
        Some(node)
    }

    fn left_on<'n>(&'n self, node: &'n Node) -> Cow<'n, Space> {
        Cow::Borrowed(&self.left[&node.id.key])
    }

    fn slots(&self, class: ClassKey, node: NodeKey, grant: &Grant) -> u64 {
        self.within.slots(class, node, grant)
    }

    fn take(&mut self, taken: &PodSetAssignment) {
        self.within.flavors.spend(&taken.grant().charge, taken.set.count.into());
        self.left.entry(taken.node()).and_modify(|left| left.subtract(&taken.on_node()));
    }
}
