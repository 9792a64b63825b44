//! What other jobs may use without delaying the head.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::feasibility::is_plain;
use super::{Forecast, Purpose, Reach, endings, flavors};
use crate::index::{Claim, Cluster, PreFilter};
use crate::model::*;
use crate::state::{EquivalenceClass, Node, State};

pub struct HeadStart {
    /// The longest estimate that ends in time.
    short: Millis,
    /// For longer tasks, what is spare on the head's nodes. Elsewhere all that is free is.
    spare: RefCell<FxHashMap<NodeKey, Space>>,
    /// If set, what is spare on a node is worked out when it is first needed.
    claim: Option<Claim>,
    /// At least the most that a longer task may have of any node.
    room_for_long: Lanes,
}

impl HeadStart {
    pub fn of(
        cluster @ Cluster { state, index }: Cluster<'_>,
        job: JobKey,
        head: &[PodSet],
    ) -> Option<Self> {
        let may_be_kept = is_plain(state, head)
            && !state[job].is_broken()
            && Reach::later(cluster, job, head, flavors::left_now(state, job, head)).is_anywhere();
        if let Some(claim) = may_be_kept.then(|| index.vacancies.claim(state, head[0])).flatten() {
            let (short, spare) = (until(state, claim.start), RefCell::default());
            return Some(Self {
                short,
                spare,
                claim: Some(claim),
                room_for_long: Lanes::UNBOUNDED,
            });
        }
        let endings = (endings::by_estimate(state), Purpose::Window);
        let forecast = Forecast::of(cluster, (job, head), endings, |_| true)?;
        if may_be_kept {
            let cost = forecast.endings.len() + forecast.assignments.len();
            index.vacancies.note_forecast(state, &state[head[0].class()], cost);
        }
        Some(Self::after(state, job, &forecast))
    }

    fn after(state: &State, job: JobKey, forecast: &Forecast) -> Self {
        let start = forecast.endings.last().map_or(state.now(), |&(end, _)| end.max(state.now()));
        let mut spare = FxHashMap::<NodeKey, Space>::default();
        for it in &forecast.assignments {
            let node = &state[it.node()];
            spare.entry(it.node()).or_insert_with(|| node.unclaimed()).subtract(&it.on_node());
        }
        for (_, task) in endings::by_estimate(state).take_while(|(end, _)| *end <= start) {
            let (task, assignment) = (&state[task.key], state[task.key].assignment());
            if let Some(spare) = spare.get_mut(&assignment.node)
                && endings::can_end_before(state, task, job)
            {
                spare.add(&assignment.grant.on_node);
            }
        }
        let room_for_long = match spare.len() < state.nodes().online {
            true => Lanes::UNBOUNDED,
            false => spare.values().fold(Lanes::ZERO, |most, spare| most.max(spare.lanes())),
        };
        Self { short: until(state, start), spare: spare.into(), claim: None, room_for_long }
    }

    pub fn room_on(&self, state: &State, node: &Node, gang: &[PodSet]) -> Space {
        let mut room = node.free.clone();
        if !gang.iter().all(|set| self.ends_in_time(&set.template)) {
            self.with_spare(state, node, |spare| room.lower_to(spare));
        }
        room
    }

    pub fn narrow<'a>(&self, filter: PreFilter<'a>) -> PreFilter<'a> {
        PreFilter { short: self.short, room_for_long: self.room_for_long, ..filter }
    }

    /// Finds out how much longer tasks may have, so that no more are tried in vain.
    pub(super) fn tighten(&mut self, cluster @ Cluster { state, index }: Cluster<'_>) {
        let room_on = |node: &Node| {
            node.free
                .lanes()
                .min(self.with_spare(state, node, |it| it.lanes()).unwrap_or(Lanes::UNBOUNDED))
        };
        let sorted = cluster.sorted_nodes();
        self.room_for_long = match &self.claim {
            Some(claim) => index.vacancies.most_left((state, sorted.scales()), claim, room_on),
            None => sorted.most_of(state, room_on),
        };
    }

    /// The first accepted node in node order, where there is a way to pass by the head's.
    pub(super) fn first_left(
        &self,
        cluster @ Cluster { state, index }: Cluster<'_>,
        (class, template): (&EquivalenceClass, &Template),
        accepts: impl Fn(&Node) -> bool,
    ) -> Option<Option<NodeKey>> {
        let (claim, sorted) = (self.claim.as_ref()?, cluster.sorted_nodes());
        let applies = !self.ends_in_time(template)
            && class.image.is_empty()
            && sorted.scales().goes_by_load(state, class)
            && sorted.few_for(state, class).is_none();
        applies.then(|| {
            index.vacancies.first_leftover((state, sorted.scales()), (claim, &class.least), accepts)
        })
    }

    pub(super) fn admits(
        &self,
        state: &State,
        template: &Template,
        node: &Node,
        grant: &Grant,
    ) -> bool {
        let fits = |spare: &mut Space| match grant.on_node.has_fractions() {
            true => grant.on_node.on_devices_in(&node.free).fits_in(spare),
            false => grant.on_node.fits_in(spare),
        };
        self.ends_in_time(template) || self.with_spare(state, node, fits).unwrap_or(true)
    }

    /// Before the task takes its room.
    pub(super) fn spend(&mut self, state: &State, taken: &PodSetAssignment, sign: i64) {
        let times = if self.ends_in_time(&taken.set.template) { 0 } else { -sign };
        self.with_spare(state, &state[taken.node()], |it| {
            it.add_times(&taken.grant().on_node, times)
        });
    }

    /// `None` for a node that is not the head's.
    fn with_spare<T>(
        &self,
        state: &State,
        node: &Node,
        read: impl FnOnce(&mut Space) -> T,
    ) -> Option<T> {
        let Some(claim) = &self.claim else {
            return self.spare.borrow_mut().get_mut(&node.id.key).map(read);
        };
        let tasks = Some(claim.tasks_on(node.id.key)).filter(|&tasks| tasks > 0)?;
        let work_out = || {
            let (mut spare, start) = (node.unclaimed(), claim.start.max(state.now()));
            state[claim.class]
                .grant_on(node)
                .into_iter()
                .for_each(|it| spare.add_times(&it.on_node, -i64::from(tasks)));
            for task in node.tasks.iter().map(|&task| &state[task]) {
                if task.allocation().ends <= start && (task.is_leaving() || !task.is_resident) {
                    spare.add(&task.assignment().grant.on_node);
                }
            }
            spare
        };
        Some(read(self.spare.borrow_mut().entry(node.id.key).or_insert_with(work_out)))
    }

    fn ends_in_time(&self, template: &Template) -> bool {
        template.estimate.is_some_and(|estimate| estimate <= self.short)
    }
}

fn until(state: &State, start: Millis) -> Millis {
    start.saturating_sub(state.now()).clamp(0, Millis::MAX - 1)
}
