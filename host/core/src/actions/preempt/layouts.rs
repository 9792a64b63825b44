//! Tries other layouts than the one that comes of giving each task its cheapest node in turn.

use rustc_hash::FxHashMap;

use super::plan::{Plan, Scope};
use crate::actions::Context;
use crate::arrangement::Verdict;
use crate::laws::{Gangs, Victim};
use crate::model::*;
use crate::placement::{Bins, Rules, filter};
use crate::policy::Fault;
use crate::state::{Node, State};

/// How many tasks and nodes one search may look at.
const MOST_LOOKS: usize = 50_000;

/// Trying every layout is hopeless beyond this.
const FEW_TASKS: u32 = 12;

pub struct Layouts<'a, K> {
    scope: Scope<'a>,
    sets: &'a [PodSet],
    /// Those with the fewest possible victims first, then by name.
    nodes: Vec<NodeKey>,
    /// If all of those went.
    rooms: FxHashMap<NodeKey, Space>,
    rate: fn(&Plan) -> K,
    best: Option<Plan>,
    looks: usize,
}

impl<'a, K: Ord> Layouts<'a, K> {
    /// The plan on those nodes that it finds to `rate` lowest.
    pub fn search(
        cx: &mut Context<'_>,
        scope: Scope<'a>,
        (sets, nodes): (&'a [PodSet], &[NodeKey]),
        rate: fn(&Plan) -> K,
    ) -> Result<Option<Plan>, Fault> {
        let (mut rooms, mut order, mut gangs) =
            (FxHashMap::default(), Vec::new(), Gangs::default());
        for node in nodes.iter().map(|&node| &cx.tx[node]) {
            let (room, victims) = most_room(&cx.tx, scope, node, &mut gangs);
            rooms.insert(node.id.key, room);
            order.push((victims, &node.spec.name, node.id.key));
        }
        order.sort_unstable();
        let nodes = order.into_iter().map(|(.., node)| node).collect();
        let mut search = Self { scope, sets, nodes, rooms, rate, best: None, looks: 0 };

        let verdict = search.pack(&cx.tx);
        let is_possible = !matches!(verdict, Verdict::Impossible);
        if let Some(layout) = verdict.found() {
            search.try_layout(cx, layout)?;
        }
        if is_possible && sets.iter().map(|set| set.count).sum::<u32>() <= FEW_TASKS {
            search.try_every(cx, &mut Assignments::new(), (0, 0, 0))?;
        }
        Ok(search.best)
    }

    /// Under the rules about other tasks if it can, though evictions may change what they say.
    fn pack(&self, state: &State) -> Verdict<Assignments> {
        let room_on = |node: &Node| self.rooms.get(&node.id.key).cloned();
        let mut bins = Bins::new(
            state,
            self.sets,
            self.scope.preemptor.within.clone(),
            (&self.nodes, &room_on),
        );
        bins.arrange(Rules::Lasting).map(|layout| {
            let may_filter = state.constraints().may_filter();
            may_filter.then(|| bins.arrange(Rules::All).found()).flatten().unwrap_or(layout)
        })
    }

    /// Goes on from a layout that has `placed` tasks of one set, the last on the `first` node.
    fn try_every(
        &mut self,
        cx: &mut Context<'_>,
        layout: &mut Assignments,
        (set, placed, first): (usize, u32, usize),
    ) -> Result<(), Fault> {
        let Some(&PodSet { template, count }) = self.sets.get(set) else {
            return self.try_layout(cx, layout.clone());
        };
        if placed == count {
            return self.try_every(cx, layout, (set + 1, 0, 0));
        }
        for position in first..self.nodes.len() {
            self.looks += 1;
            if self.looks >= MOST_LOOKS {
                break;
            }
            let (state, node) = (&*cx.tx, self.nodes[position]);
            let mut room = self.rooms[&node].clone();
            layout
                .iter()
                .filter(|it| it.node() == node)
                .for_each(|it| room.subtract(&it.on_node()));
            let grant =
                filter::fitting(state, &state[template.class], &state[node], &room, Rules::Lasting);
            let grant =
                grant.filter(|it| self.scope.preemptor.within.slots(template.class, node, it) > 0);
            if let Some(assignment) =
                grant.map(|it| Assignment { node, grant: it.on_devices_in(&room) })
            {
                layout.push(PodSetAssignment { set: PodSet { template, count: 1 }, assignment });
                self.try_every(cx, layout, (set, placed + 1, position))?;
                layout.pop();
            }
        }
        Ok(())
    }

    fn try_layout(&mut self, cx: &mut Context<'_>, layout: Assignments) -> Result<(), Fault> {
        self.looks += layout.len();
        let plan = Plan::for_layout(cx, self.scope, layout, &mut self.looks)?;
        self.best = self.best.take().into_iter().chain(plan).min_by_key(self.rate);
        Ok(())
    }
}

/// With how many tasks would go.
fn most_room(state: &State, scope: Scope<'_>, node: &Node, gangs: &mut Gangs) -> (Space, usize) {
    let (mut room, mut victims) = (node.prospect(), 0);
    let firm = |it| room.get(it) - scope.preemptor.room_on(node, it);
    room.add_amounts(&Amounts::from_fn(state.resources().len(), firm), -1);
    for &task in node.tasks.iter().filter(|it| scope.only.is_none_or(|only| only.contains(it))) {
        let mut might_go = false;
        Victim::each_of(state, task, (scope.tree, gangs), |_| might_go = true);
        if might_go {
            room.add(&state[task].assignment().grant.on_node);
            victims += 1;
        }
    }
    (room, victims)
}
