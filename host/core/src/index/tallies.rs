//! A leaf's victims, counted by size and priority.

use rustc_hash::FxHashMap;

use crate::laws::Holding;
use crate::model::Amounts;

#[derive(Default)]
pub(super) struct Tally {
    /// Of the kinds that have members, in no set order.
    pub holdings: Vec<Holding>,
    /// For each of those, its kind.
    kinds_held: Vec<u32>,
    kinds: Vec<Kind>,
    by_size: FxHashMap<(Amounts, i32), u32>,
    /// Like tends to follow like.
    last: u32,
}

struct Kind {
    charge: Amounts,
    priority: i32,
    /// Whether or not they count.
    members: u32,
    position: usize,
}

impl Tally {
    /// Returns the victim's kind.
    pub fn add(&mut self, charge: &Amounts, priority: i32, counts: bool) -> u32 {
        let is_alike = |it: &Kind| it.priority == priority && it.charge == *charge;
        if !self.kinds.get(self.last as usize).is_some_and(is_alike) {
            self.last = *self.by_size.entry((charge.clone(), priority)).or_insert_with(|| {
                self.kinds.push(Kind { charge: charge.clone(), priority, members: 0, position: 0 });
                self.kinds.len() as u32 - 1
            });
        }
        let kind = &mut self.kinds[self.last as usize];
        if kind.members == 0 {
            kind.position = self.holdings.len();
            self.holdings.push(Holding { charge: charge.clone(), priority, count: 0 });
            self.kinds_held.push(self.last);
        }
        kind.members += 1;
        self.holdings[kind.position].count += i64::from(counts);
        self.last
    }

    pub fn remove(&mut self, kind: u32, counts: bool) {
        let Kind { ref mut members, position, .. } = self.kinds[kind as usize];
        *members -= 1;
        self.holdings[position].count -= i64::from(counts);
        if *members == 0 {
            self.holdings.swap_remove(position);
            self.kinds_held.swap_remove(position);
            self.kinds_held
                .get(position)
                .into_iter()
                .for_each(|&moved| self.kinds[moved as usize].position = position);
        }
    }

    /// Whether most of the kinds that it knows are gone.
    pub fn is_cluttered(&self) -> bool {
        self.kinds.len() > 2 * self.holdings.len() + 1024
    }
}
