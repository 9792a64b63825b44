//! Whether a task or a gang could fit: now, once tasks end, or ever.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Scheduler;
use super::placement::Part;
use crate::Constraint;
use crate::amounts::{Amounts, BYTES, CORES};
use crate::ids::Index;
use crate::jobs::Unit;
use crate::nodes::Node;
use crate::shapes::{Grant, Shape, SlotCount};

/// Which nodes count when asking whether something could ever fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Among {
    Online,
    All,
}

impl Among {
    fn capacity_of(self, node: &Node) -> Option<&Amounts> {
        (node.online || self == Self::All).then_some(&node.books.capacity)
    }
}

impl Scheduler {
    /// Whether each part of the unit, taken alone, fits in the free room.
    pub(super) fn has_room_for(&self, unit: &Unit) -> bool {
        unit.iter().all(|&(terms, count)| {
            let mut slots: u64 = 0;
            let is_enough = |node: &Node, grant: &Grant| {
                slots = slots.saturating_add(grant.on_node.times_in(&node.free));
                slots >= count.into()
            };
            self.first_fit(&self.shapes[terms.shape], is_enough).is_some()
        })
    }

    /// Whether the unit is within all its limits, and would fit if enough tasks ended.
    pub(super) fn lacks_only_room(&self, job: Index, unit: &Unit) -> bool {
        self.may_run(job)
            && self.headroom_of(job).admit(&self.least_charge(unit))
            && self.fits_empty_cluster(unit, Among::Online)
            && !self.is_constrained(unit)
    }

    pub(super) fn fits_empty_cluster(&self, unit: &Unit, among: Among) -> bool {
        unit.iter()
            .all(|&(terms, count)| self.has_slots(&self.shapes[terms.shape], count.into(), among))
            && (unit.len() == 1 || self.pack(unit, |node| among.capacity_of(node)).is_some())
    }

    /// Whether a constraint's filter would keep the unit out, however much room were free.
    pub(super) fn is_constrained(&self, unit: &Unit) -> bool {
        if !self.constraints.may_filter() {
            return false;
        }
        let [(terms, 1)] = unit[..] else { return !self.filters_admit_gang(unit) };
        let (shape, mut online) =
            (&self.shapes[terms.shape], self.nodes.iter().filter(|node| node.online));
        online.all(|node| self.grant_within(shape, node, &node.books.capacity).is_none())
    }

    /// Packs it into empty nodes. Each task that it places may close nodes to the rest, or open them.
    fn filters_admit_gang(&self, unit: &Unit) -> bool {
        let (mut unplaced, mut rooms) = (self.hardest_first(unit), FxHashMap::default());
        self.constraints.suppose(|place| {
            loop {
                let mut is_stuck = true;
                for node in self.nodes.by_name().filter(|node| node.online) {
                    unplaced.retain(|(terms, lacking)| {
                        let (shape, capacity) = (&self.shapes[terms.shape], &node.books.capacity);
                        while *lacking > 0
                            && let Some(grant) = self.grant_within(
                                shape,
                                node,
                                rooms.get(&node.id).unwrap_or(capacity),
                            )
                        {
                            rooms
                                .entry(node.id)
                                .or_insert_with(|| capacity.clone())
                                .subtract(&grant.on_node);
                            place(&shape.request, node.id);
                            (*lacking, is_stuck) = (*lacking - 1, false);
                        }
                        *lacking > 0
                    });
                    if unplaced.is_empty() {
                        return true;
                    }
                }
                if is_stuck {
                    return false;
                }
            }
        })
    }

    /// Parts that need particular nodes come first, then the larger ones.
    pub(super) fn hardest_first(&self, unit: &Unit) -> Unit {
        let mut parts = unit.clone();
        parts.sort_by_key(|(terms, _)| {
            let Shape { request, asked, .. } = &self.shapes[terms.shape];
            let needs_devices = asked.nonzero().any(|(resource, _)| resource > BYTES);
            let is_picky = needs_devices || !request.selector.is_empty();
            Reverse((is_picky, asked.get(CORES), asked.get(BYTES)))
        });
        parts
    }

    /// Fills the nodes one by one in order of name, each with the hardest parts first.
    pub(super) fn pack(
        &self,
        unit: &Unit,
        room_of: impl Fn(&Node) -> Option<&Amounts>,
    ) -> Option<Vec<Part>> {
        let (mut unplaced, mut packed) = (self.hardest_first(unit), Vec::new());
        for node in self.nodes.by_name() {
            let Some(mut room) = room_of(node).cloned() else { continue };
            unplaced.retain(|(terms, lacking)| {
                let shape = &self.shapes[terms.shape];
                if let Some(grant) = self.suitable_grant(shape, node) {
                    let count = grant.on_node.times_in(&room).min((*lacking).into()) as u32;
                    room.add_times(&grant.on_node, -i64::from(count));
                    packed.push(Part { terms: *terms, count, node: Some(node.id.index) });
                    *lacking -= count;
                }
                *lacking > 0
            });
            if unplaced.is_empty() {
                return Some(packed);
            }
        }
        None
    }

    /// The shape's grant on a node that could take it if it had the room.
    pub(super) fn suitable_grant<'a>(
        &self,
        shape: &'a Shape,
        node: &Node,
    ) -> Option<&'a Arc<Grant>> {
        shape.grant_on(node).filter(|_| self.constraints.suits(&shape.request, node.id, &node.spec))
    }

    fn has_slots(&self, shape: &Shape, count: u64, among: Among) -> bool {
        let known = shape.capacity[among as usize].get();
        if known.layout == self.layout && (known.is_exact || known.at_least >= count) {
            return known.at_least >= count;
        }
        let mut slots: u64 = 0;
        let is_enough =
            self.nodes.iter().filter(|node| node.online || among == Among::All).any(|node| {
                let grant = self.suitable_grant(shape, node);
                slots = slots.saturating_add(
                    grant.map_or(0, |grant| grant.on_node.times_in(&node.books.capacity)),
                );
                slots >= count
            });
        shape.capacity[among as usize].set(SlotCount {
            layout: self.layout,
            at_least: slots,
            is_exact: !is_enough,
        });
        is_enough
    }

    pub(super) fn least_charge(&self, unit: &Unit) -> Amounts {
        self.sum_over(unit, |shape| &shape.grants.least_charge)
    }

    pub(super) fn sum_over(&self, unit: &Unit, of_one: impl Fn(&Shape) -> &Amounts) -> Amounts {
        let mut sum = Amounts::default();
        for &(terms, count) in unit {
            sum.add_times(of_one(&self.shapes[terms.shape]), count.into());
        }
        sum
    }
}
