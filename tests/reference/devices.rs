//! On which device each fraction lies.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use apportion_core::{Amount, DEVICE};

use super::Reference;
use super::vector::Vector;

/// The device of a fraction that has none yet.
const ANY: u32 = u32::MAX;

impl Reference {
    /// Where a running task's fractions lie: the resource and the number of each device.
    pub fn devices_of(&self, task: usize) -> Vec<(&str, u32)> {
        let parts = self.tasks[task].seat().unwrap().grant.on_node.parts.keys();
        parts.map(|&(resource, device)| (self.resources[resource].as_str(), device)).collect()
    }
}

/// The scenarios have no resources but cores, memory and devices.
pub fn is_device(resource: usize) -> bool {
    resource > 1
}

impl Vector {
    pub fn as_asked(&self) -> Self {
        self.with_parts(ANY, 0)
    }

    pub fn as_installed(&self) -> Self {
        self.with_parts(0, DEVICE)
    }

    /// Of a room: each shared device's free amount and number, the fullest first.
    pub fn shared(&self, resource: usize) -> Vec<(Amount, u32)> {
        let own = self.parts.iter().filter(|((it, _), _)| *it == resource);
        let mut all = Vec::from_iter(own.map(|(&(_, device), used)| (DEVICE + used, device)));
        all.sort_unstable();
        all
    }

    pub fn whole(&self, resource: usize) -> Amount {
        self.get(resource) - self.shared(resource).iter().map(|it| it.0).sum::<Amount>()
    }

    /// Of a room: how many such tasks its devices take, one after another.
    pub fn times_on_devices(&self, task: &Self, resource: usize) -> i64 {
        if !self.parts.keys().chain(task.parts.keys()).any(|it| it.0 == resource) {
            return i64::MAX;
        }
        let (part, mut whole) = (task.get(resource) % DEVICE, self.whole(resource));
        let mut frees = Vec::from_iter(self.shared(resource).into_iter().map(|it| it.0));
        let take_one = |_: &i64| {
            whole -= task.get(resource) - part;
            match frees.iter_mut().find(|free| **free >= part) {
                Some(free) => *free -= part,
                None if part > 0 => {
                    whole -= DEVICE;
                    frees.push(DEVICE - part);
                }
                None => {}
            }
            whole >= 0
        };
        (0..).take_while(take_one).count() as i64
    }

    pub fn is_sound(&self, resource: usize) -> bool {
        self.whole(resource) >= 0 && self.shared(resource).iter().all(|it| it.0 >= 0)
    }

    /// Each fraction that has no device takes the tightest, or the first unused number.
    pub fn forced_into(&self, room: &Self) -> Self {
        let mut placed = self.clone();
        for (&(resource, _), &amount) in self.parts.iter().filter(|it| it.0.1 == ANY) {
            placed.parts.remove(&(resource, ANY));
            placed.parts.insert((resource, room.devices_holding(resource, amount)[0]), amount);
        }
        placed
    }

    /// The same, if it then fits.
    pub fn on_devices_in(&self, room: &Self) -> Option<Self> {
        let placed = (self.times_in_sum(room) > 0).then(|| self.forced_into(room))?;
        if self.parts.is_empty() && room.parts.is_empty() {
            return Some(placed);
        }
        let left = room.plus(&placed, -1);
        let holds = |device| left.parts.get(device).is_none_or(|used| DEVICE + used >= 0);
        (self.positive().all(|it| left.whole(it) >= 0) && placed.parts.keys().all(holds))
            .then_some(placed)
    }

    /// Finds devices in this room for all of the tasks, whichever they had.
    pub fn pack(&self, tasks: &[Self]) -> Option<Vec<Self>> {
        let all = tasks.iter().fold(Self::default(), |all, task| all.plus(task, 1));
        let mut placed = tasks.to_vec();
        for resource in all.positive() {
            placed = self.pack_one(resource, &placed)?;
        }
        (all.times_in_sum(self) > 0).then_some(placed)
    }

    pub fn pack_one(&self, resource: usize, tasks: &[Self]) -> Option<Vec<Self>> {
        let part_of =
            |task: &Self| task.parts.iter().find(|it| it.0.0 == resource).map_or(0, |it| *it.1);
        let mut room = self.clone();
        room.set(
            resource,
            self.get(resource)
                - tasks.iter().map(|it| it.get(resource) - part_of(it)).sum::<Amount>(),
        );
        let mut order: Vec<usize> =
            (0..tasks.len()).filter(|&it| part_of(&tasks[it]) > 0).collect();
        order.sort_by_key(|&it| Reverse(part_of(&tasks[it])));
        let amounts: Vec<Amount> = order.iter().map(|&it| part_of(&tasks[it])).collect();
        let mut placed = tasks.to_vec();
        for ((task, amount), device) in
            order.into_iter().zip(&amounts).zip(room.devices_for(resource, &amounts)?)
        {
            placed[task].parts.retain(|it, _| it.0 != resource);
            placed[task].parts.insert((resource, device), *amount);
        }
        Some(placed)
    }

    /// Keeps what is free in both rooms. A device that only one of them shares has nothing left.
    pub fn lower_in(&mut self, resource: usize, other: &Self) {
        let (mut all, both) =
            (self.whole(resource).min(other.whole(resource)), [self.clone(), other.clone()]);
        for device in
            BTreeSet::from_iter(both.iter().flat_map(|it| it.shared(resource)).map(|it| it.1))
        {
            let free = both
                .iter()
                .map(|it| it.parts.get(&(resource, device)).map_or(0, |used| DEVICE + used))
                .min()
                .unwrap();
            self.parts.insert((resource, device), free - DEVICE);
            all += free;
        }
        self.set(resource, all);
    }

    fn devices_for(&self, resource: usize, amounts: &[Amount]) -> Option<Vec<u32>> {
        let (&amount, rest) = match amounts.split_first() {
            _ if self.whole(resource) < 0 => return None,
            None => return Some(Vec::new()),
            Some(split) => split,
        };
        self.devices_holding(resource, amount).into_iter().find_map(|device| {
            let mut part = Self::default();
            part.set(resource, amount);
            part.parts.insert((resource, device), amount);
            Some([vec![device], self.plus(&part, -1).devices_for(resource, rest)?].concat())
        })
    }

    /// One of each fill, the fullest first, and last a new one.
    fn devices_holding(&self, resource: usize, amount: Amount) -> Vec<u32> {
        let mut holders: Vec<_> =
            self.shared(resource).into_iter().filter(|it| it.0 >= amount).collect();
        holders.dedup_by_key(|it| it.0);
        let new = (1..).find(|&device| !self.parts.contains_key(&(resource, device)));
        holders.into_iter().map(|it| it.1).chain(new).collect()
    }

    fn with_parts(&self, device: u32, less: Amount) -> Self {
        let mut with = self.clone();
        let resources = self.positive().filter(|&it| is_device(it) && self.get(it) % DEVICE > 0);
        with.parts = resources.map(|it| ((it, device), self.get(it) % DEVICE - less)).collect();
        with
    }
}
