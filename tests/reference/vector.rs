//! Amounts by resource number, where a missing resource is zero.

use std::collections::BTreeMap;

use apportion_core::Amount;

pub const CORES: usize = 0;

#[derive(Clone, Debug, Default)]
pub struct Vector {
    amounts: Vec<Amount>,
    /// By resource and device, on a node. In a room, each is what the device lacks of being whole.
    pub parts: BTreeMap<(usize, u32), Amount>,
}

impl Vector {
    pub fn get(&self, resource: usize) -> Amount {
        self.amounts.get(resource).copied().unwrap_or(0)
    }

    pub fn set(&mut self, resource: usize, amount: Amount) {
        self.amounts.resize(self.amounts.len().max(resource + 1), 0);
        self.amounts[resource] = amount;
    }

    pub fn with_cores(&self, cores: Amount) -> Self {
        let mut changed = self.clone();
        changed.set(CORES, cores);
        changed
    }

    pub fn add(&mut self, other: &Self, times: i64) {
        for (resource, amount) in other.amounts.iter().enumerate() {
            self.set(resource, self.get(resource) + amount * times);
        }
        other
            .parts
            .iter()
            .for_each(|(&device, amount)| *self.parts.entry(device).or_default() += amount * times);
        self.parts.retain(|_, amount| *amount != 0);
    }

    pub fn plus(&self, other: &Self, times: i64) -> Self {
        let mut sum = self.clone();
        sum.add(other, times);
        sum
    }

    /// The resources of which it has some.
    pub fn positive(&self) -> impl Iterator<Item = usize> {
        (0..self.amounts.len()).filter(|&resource| self.amounts[resource] > 0)
    }

    pub fn is_zero(&self) -> bool {
        self.positive().next().is_none()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.positive().any(|resource| other.get(resource) > 0)
    }

    /// What `room` lacks of it.
    pub fn beyond(&self, room: &Self) -> Self {
        let mut lacking = Self::default();
        self.positive().for_each(|it| lacking.set(it, (self.get(it) - room.get(it)).max(0)));
        lacking
    }

    /// How many of it fit. A resource that it does not need may be overdrawn.
    pub fn times_in(&self, room: &Self) -> i64 {
        self.positive()
            .map(|it| room.times_on_devices(self, it))
            .fold(self.times_in_sum(room), i64::min)
    }

    pub fn times_in_sum(&self, room: &Self) -> i64 {
        let needs = self.amounts.iter().enumerate().filter(|(_, need)| **need > 0);
        let times = needs.map(|(resource, need)| room.get(resource).max(0) / need);
        times.min().unwrap_or(u32::MAX.into())
    }

    pub fn fits_in(&self, room: &Self) -> bool {
        self.times_in_sum(room) > 0
            && (self.parts.is_empty() && room.parts.is_empty()
                || self.on_devices_in(room).is_some())
    }
}
