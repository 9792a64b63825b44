//! The online nodes in their order, and what searches for each equivalence class have learnt.

use std::cell::{Cell, Ref, RefCell};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::Index;
use super::labels::{LabelIndex, Selection};
use super::node_tree::{NodeTree, Room, most_in};
use super::order::{Order, Position, Scales};
use super::tree::SummaryTree;
use crate::model::{Amount, Bearing, ClassKey, Column, DEVICE, Key, Lanes, NodeKey};
use crate::state::{EquivalenceClass, Node, Stamp, State, Topic};

const SIEVES_KEPT: usize = 16;

/// Adding a node shifts the positions of names, so many additions share one later sort.
pub(super) const REORDERS: &[Topic] = &[Topic::NewNode, Topic::Settings, Topic::Resources];

/// What a search wants of a node, beyond that the class fits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sieve {
    /// Of the class's image.
    pub bytes: Amount,
    /// Kinds of node, of which several may share a bit.
    pub kinds: u64,
    /// It must have no free device.
    pub is_bare: bool,
}

impl Sieve {
    pub const OPEN: Self = Self { bytes: 0, kinds: u64::MAX, is_bare: false };

    pub fn bit_of(kind: usize) -> u64 {
        1 << (kind % u64::BITS as usize)
    }

    pub fn passes(self, state: &State, class: &EquivalenceClass, node: &Node) -> bool {
        self.kinds & Self::bit_of(node.kind) != 0
            && !(self.is_bare && node.has_free_devices(state.resources()))
            && (self.bytes == 0 || state.layers().bytes_on(&class.image, node.id.key) >= self.bytes)
    }
}

/// What a search learnt: no node before `position` fits, unless it has changed since.
///
/// This keeps searches short where the summaries cannot, as with selectors or fragmented room.
#[derive(Clone, Copy, Default)]
struct Cursor {
    order: Order,
    position: Position,
    as_of: Stamp,
    /// Noted where nothing fitted.
    bearing: Option<Bearing>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Found {
    Node(NodeKey),
    /// Some fit, but the caller accepted none.
    Refused,
    Nothing,
}

impl Found {
    pub fn node(self) -> Option<NodeKey> {
        if let Self::Node(node) = self { Some(node) } else { None }
    }

    pub fn of(accepted: Option<NodeKey>, any_fits: bool) -> Self {
        accepted.map_or(if any_fits { Self::Refused } else { Self::Nothing }, Self::Node)
    }
}

/// Which nodes count when asking whether something could ever fit.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Among {
    Online,
    All,
}

impl Among {
    pub fn includes(self, node: &Node) -> bool {
        node.online || self == Self::All
    }
}

#[derive(Default)]
struct Learnt {
    serial: Option<u64>,
    cursor: Cell<Cursor>,
    selection: Option<Box<Selection>>,
    sieved_cursors: RefCell<FxHashMap<Sieve, Cursor>>,
    /// How many fit in the empty cluster, for each [`Among`].
    slots: [Cell<SlotCount>; 2],
}

#[derive(Clone, Copy, Default)]
struct SlotCount {
    as_of: Stamp,
    at_least: u64,
    at_most: Option<u64>,
}

#[derive(Default)]
pub struct SortedNodes {
    scales: Scales,
    by_load: NodeTree,
    /// For each resource, in the whole and the shared order.
    by_device: Vec<[NodeTree; 2]>,
    labels: LabelIndex,
    classes: Column<ClassKey, Learnt>,
}

impl Index for SortedNodes {
    fn catch_up(&mut self, state: &State, since: Stamp) {
        let changes = state.changes();
        if since == Stamp::DAWN || changes.any_since(since, REORDERS) {
            (self.scales, self.by_load) = (Scales::new(state), NodeTree::default());
            self.by_device = state.resources().all().iter().map(|_| Default::default()).collect();
        }
        if changes.any_since(since, &[Topic::NodeLabels]) {
            self.labels.forget();
        }
        for class in changes.classes.since(since).filter_map(|it| state.classes().table.get(it)) {
            if self.classes[class.key].serial.replace(class.serial) != Some(class.serial) {
                let selection = Selection::new(class.labels.clone());
                self.classes[class.key] =
                    Learnt { serial: Some(class.serial), selection, ..Learnt::default() };
            }
        }
    }
}

impl SortedNodes {
    pub fn scales(&self) -> &Scales {
        &self.scales
    }

    /// The most that any one node has free, of each resource apart.
    pub fn most_free(&self, state: &State) -> Lanes {
        self.tree(state, Order::Load).summary().most_free
    }

    /// The same for some lesser `room_on` each.
    pub fn most_of(&self, state: &State, room_on: impl Fn(&Node) -> Lanes) -> Lanes {
        most_in(&self.tree(state, Order::Load), state, room_on)
    }

    /// The first node in order that passes the sieve, that `fits` the class and that the caller
    /// `accepts`. `fits` must always be the same test, and need room for the class's least grant.
    pub fn first_fit(
        &self,
        state: &State,
        (class, sieve): (&EquivalenceClass, Sieve),
        fits: impl Fn(&Node) -> bool,
        mut accepts: impl FnMut(&Node) -> bool,
    ) -> Found {
        let (learnt, order) = (&self.classes[class.key], self.scales.order_of(state, class));
        let has_room = |node: &Node| class.grants.least_on_node.fits_in(&node.free);
        let passes = |node: &Node| has_room(node) && sieve.passes(state, class, node) && fits(node);
        if let Some(few) = self.few_for(state, class) {
            let with_room = few.iter().map(|&it| &state[it]).filter(|it| it.online && has_room(it));
            let mut unseen: BinaryHeap<_> = with_room
                .map(|it| Reverse((self.scales.position(order, class, it), it.id.key)))
                .collect();
            let in_order = std::iter::from_fn(|| unseen.pop()).map(|Reverse((_, it))| &state[it]);
            let mut fitting = in_order.filter(|node| passes(node)).peekable();
            let any_fits = fitting.peek().is_some();
            return Found::of(fitting.find(|node| accepts(node)).map(|node| node.id.key), any_fits);
        }
        if sieve == Sieve::OPEN {
            return self.search(state, (class, order), &learnt.cursor, fits, accepts);
        }
        let mut cursors = learnt.sieved_cursors.borrow_mut();
        if cursors.len() > SIEVES_KEPT {
            cursors.clear();
        }
        let cursor = Cell::from_mut(cursors.entry(sieve).or_default());
        self.search(state, (class, order), cursor, passes, accepts)
    }

    /// Some nodes among which are all that suit the class, if they are few.
    pub fn few_for(&self, state: &State, class: &EquivalenceClass) -> Option<Ref<'_, [NodeKey]>> {
        self.labels.few(self.classes[class.key].selection.as_ref()?, state.nodes())
    }

    /// Some nodes among which are all that suit the class.
    pub fn nodes_for(&self, state: &State, class: &EquivalenceClass) -> Vec<NodeKey> {
        self.few_for(state, class).map_or_else(|| state.nodes().keys(), |few| few.to_vec())
    }

    /// Whether `slots_on` the nodes add up to `count`. It must depend on the layout alone.
    pub fn has_slots(
        &self,
        state: &State,
        (class, count, among): (ClassKey, u64, Among),
        slots_on: impl Fn(&Node) -> u64,
    ) -> bool {
        let (memo, changes) = (&self.classes[class].slots[among as usize], state.changes());
        let slots_on = |node: &Node| if among.includes(node) { slots_on(node) } else { 0 };
        let mut known = memo.get();
        if changes.any_since(known.as_of, &[Topic::Suitability]) {
            known = SlotCount::default();
        } else if changes.layouts.latest() > known.as_of {
            let changed =
                || changes.layouts.since(known.as_of).filter_map(|it| state.nodes().get(it));
            let at_most =
                known.at_most.map(|it| changed().map(slots_on).fold(it, u64::saturating_add));
            known = SlotCount { as_of: changes.now(), at_least: 0, at_most };
        }
        if known.at_least < count && known.at_most.is_none_or(|it| it >= count) {
            let mut slots: u64 = 0;
            let mut suffices = |node: &Node| {
                slots = slots.saturating_add(slots_on(node));
                slots >= count
            };
            let is_enough = match self.few_for(state, &state[class]) {
                Some(few) => few.iter().any(|&it| suffices(&state[it])),
                None => state.nodes().iter().any(suffices),
            };
            let at_most = (!is_enough).then_some(slots);
            known = SlotCount { as_of: changes.now(), at_least: slots, at_most };
        }
        memo.set(known);
        known.at_least >= count
    }

    fn search(
        &self,
        state: &State,
        (class, order): (&EquivalenceClass, Order),
        cursor: &Cell<Cursor>,
        fits: impl Fn(&Node) -> bool,
        mut accepts: impl FnMut(&Node) -> bool,
    ) -> Found {
        let changes = state.changes();
        let bearing = || {
            Some(state.constraints().bearing(&class.request)).filter(|it| *it != Bearing::Unknown)
        };
        let is_void = |it: &Cursor| {
            it.order != order
                || changes.any_since(it.as_of, REORDERS)
                || changes.any_since(it.as_of, &[Topic::Suitability])
                || changes.any_since(it.as_of, &[Topic::Openings])
                    && it.bearing.is_none_or(|it| Some(it) != bearing())
        };
        let known = Some(cursor.get()).filter(|known| !is_void(known)).unwrap_or_default();
        let mut first_fitting = Position::PAST_ALL;
        let mut search_in = |tree: Order, start: Position| {
            self.tree(state, tree).find(
                &|position, room| {
                    class.least.may_fit_in(&room.most_free)
                        && *position >= start
                        && (room.last_change > known.as_of || *position >= known.position)
                },
                &mut |position, node| {
                    let node = &state[NodeKey::at(node)];
                    // A fraction meets each node once, at the device that it would take.
                    let is_its_place = || {
                        !matches!(order, Order::Shared(_))
                            || self.scales.position(order, class, node) == *position
                    };
                    if !(fits(node) && is_its_place()) {
                        return None;
                    }
                    first_fitting = first_fitting.min(*position);
                    accepts(node).then_some(node.id.key)
                },
            )
        };
        let found = match order {
            Order::Shared(it) => {
                search_in(order, Position::first_holding(class.asked.get(it) % DEVICE))
                    .or_else(|| search_in(Order::Whole(it), Position::default()))
            }
            _ => search_in(order, Position::default()),
        };
        // A fit before the cursor leaves it true, and it rules out more than a new one would.
        if first_fitting >= known.position {
            let bearing = (first_fitting == Position::PAST_ALL).then(bearing).flatten();
            cursor.set(Cursor { order, position: first_fitting, as_of: changes.now(), bearing });
        }
        Found::of(found, first_fitting != Position::PAST_ALL)
    }

    fn tree(&self, state: &State, order: Order) -> Ref<'_, SummaryTree<Position, Room>> {
        let tree = match order {
            Order::Load => &self.by_load,
            Order::Whole(device) => &self.by_device[device][0],
            Order::Shared(device) => &self.by_device[device][1],
        };
        tree.get(state, &self.scales, order)
    }
}
