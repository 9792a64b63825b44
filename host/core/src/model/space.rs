//! Amounts on one node, where it matters on which device each fraction lies.
//!
//! Whole devices are interchangeable, and are only counted. A device is told apart, by a number,
//! for as long as fractions share it.

use std::ops::Deref;

use itertools::Itertools;

use super::{Amount, Amounts, Resource, ResourceNames};

/// One device, as an amount.
pub const DEVICE: Amount = 1000;

/// The device of a fraction that has yet to be given one.
const ANY: u32 = u32::MAX;

/// Where a node has only a part of its last device.
const REMNANT: u32 = 0;

/// How many choices of device one packing may take back.
const MOST_RETRIES: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fraction {
    pub resource: Resource,
    pub device: u32,
    pub amount: Amount,
}

/// What tasks take, or the room that they leave. In a room, each fraction is less than nothing:
/// it is what the device lacks of being whole. So both kinds add up like vectors.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Space {
    amounts: Amounts,
    /// In order, and counted in `amounts` too.
    fractions: Vec<Fraction>,
}

impl Deref for Space {
    type Target = Amounts;

    fn deref(&self) -> &Amounts {
        &self.amounts
    }
}

impl From<Amounts> for Space {
    fn from(amounts: Amounts) -> Self {
        Self { amounts, fractions: Vec::new() }
    }
}

impl Space {
    /// What one task takes, on devices that have yet to be chosen.
    pub fn asked(amounts: Amounts, names: &ResourceNames) -> Self {
        Self::with_fractions(amounts, names, (ANY, 0))
    }

    /// The room on an empty node.
    pub fn installed(amounts: Amounts, names: &ResourceNames) -> Self {
        Self::with_fractions(amounts, names, (REMNANT, DEVICE))
    }

    pub fn fractions(&self) -> &[Fraction] {
        &self.fractions
    }

    pub fn has_fractions(&self) -> bool {
        !self.fractions.is_empty()
    }

    pub fn lacks_devices(&self) -> bool {
        self.fractions.iter().any(|it| it.device == ANY)
    }

    pub fn add(&mut self, other: &Self) {
        self.add_times(other, 1);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.add_times(other, -1);
    }

    pub fn add_times(&mut self, other: &Self, times: i64) {
        debug_assert!(!other.lacks_devices());
        self.amounts.add_times(&other.amounts, times);
        for fraction in &other.fractions {
            self.shift(Fraction { amount: fraction.amount * times, ..*fraction });
        }
    }

    /// For use that lies on no device in particular.
    pub fn add_amounts(&mut self, amounts: &Amounts, times: i64) {
        self.amounts.add_times(amounts, times);
    }

    /// The same with nothing overdrawn.
    pub fn clamped(self) -> Self {
        let amounts = Amounts::from_fn(self.len(), |it| self.get(it).max(0));
        Self { amounts, ..self }
    }

    /// Of a room: what is free on each shared device, and its number.
    pub fn shared(&self, resource: Resource) -> impl Iterator<Item = (Amount, u32)> {
        self.of(resource).map(|it| (DEVICE + it.amount, it.device))
    }

    /// Of a room: what is free apart from the shared devices.
    pub fn whole(&self, resource: Resource) -> Amount {
        self.get(resource) - self.shared(resource).map(|(free, _)| free).sum::<Amount>()
    }

    /// The shared device with the least room that holds the amount.
    pub fn tightest(&self, resource: Resource, amount: Amount) -> Option<(Amount, u32)> {
        self.shared(resource).filter(|&(free, _)| free >= amount).min()
    }

    pub fn is_overdrawn(&self, resource: Resource) -> bool {
        self.whole(resource) < 0 || self.shared(resource).any(|(free, _)| free < 0)
    }

    pub fn fits_in(&self, room: &Self) -> bool {
        self.amounts.fits_in(room)
            && (!(self.has_fractions() || room.has_fractions())
                || self.shared_with(room).all(|resource| self.fits_devices(room, resource)))
    }

    /// While fewer than no whole devices are free, some shared one has to drain. So none takes more.
    pub fn fits_devices(&self, room: &Self, resource: Resource) -> bool {
        let mut whole = self.get(resource);
        for it in self.of(resource) {
            let own = match it.device {
                ANY => room.tightest(resource, it.amount),
                device => room.shared(resource).find(|&(_, other)| other == device),
            };
            if own.map_or(DEVICE, |(free, _)| free) < it.amount {
                return false;
            }
            whole += if own.is_some() { 0 } else { DEVICE } - it.amount;
        }
        whole <= room.whole(resource)
    }

    /// For one task that has yet to be given devices.
    pub fn times_in(&self, room: &Self) -> u64 {
        let by_amounts = self.amounts.times_in(room);
        if by_amounts == 0 || !(self.has_fractions() || room.has_fractions()) {
            return by_amounts;
        }
        self.shared_with(room).map(|it| self.times_on_devices(room, it)).fold(by_amounts, u64::min)
    }

    /// Each fraction that has no device takes the tightest, or else a whole one.
    pub fn on_devices_in(&self, room: &Self) -> Self {
        let mut placed = self.clone();
        for it in placed.fractions.iter_mut().filter(|it| it.device == ANY) {
            let used = || room.shared(it.resource).map(|(_, device)| device).collect_vec();
            let tightest = room.tightest(it.resource, it.amount);
            it.device = tightest.map_or_else(|| unused_number(&used()), |(_, device)| device);
        }
        placed
    }

    /// Finds devices in this room for all the tasks at once, whichever they had.
    pub fn pack(&self, tasks: &[&Self]) -> Option<Vec<Self>> {
        let mut placed: Vec<Self> = tasks.iter().map(|&task| task.clone()).collect();
        let mut all = Amounts::default();
        tasks.iter().for_each(|task| all.add(task));
        for (resource, _) in all.nonzero() {
            for (task, device) in self.devices_for(resource, tasks)? {
                let mut fractions = placed[task].fractions.iter_mut();
                fractions.find(|it| it.resource == resource)?.device = device;
            }
        }
        all.fits_in(self).then_some(placed)
    }

    /// The same in one resource: the position and the device of each task that has a fraction.
    pub fn devices_for(&self, resource: Resource, tasks: &[&Self]) -> Option<Vec<(usize, u32)>> {
        let mut wanted: Vec<(usize, Amount)> = (tasks.iter().enumerate())
            .flat_map(|(position, task)| task.of(resource).map(move |it| (position, it.amount)))
            .collect();
        wanted.sort_by_key(|&(_, amount)| -amount);
        let all = tasks.iter().map(|task| task.get(resource)).fold(0, Amount::saturating_add);
        let whole = all - wanted.iter().map(|it| it.1).sum::<Amount>();
        let spare = self.whole(resource).checked_sub(whole).filter(|&it| it >= 0)? / DEVICE;
        let mut devices = self.shared(resource).collect_vec();
        for _ in 0..spare.min(wanted.len() as Amount) {
            devices.push((DEVICE, unused_number(&devices.iter().map(|it| it.1).collect_vec())));
        }
        let chosen = choose_devices(&wanted.iter().map(|it| it.1).collect_vec(), devices)?;
        Some(wanted.iter().map(|it| it.0).zip(chosen).collect())
    }

    /// Of two rooms, keeps what is free in both.
    pub fn lower_to(&mut self, other: &Self) {
        (0..self.len()).for_each(|resource| self.lower_in(resource, other));
    }

    pub fn lower_in(&mut self, resource: Resource, other: &Self) {
        let mut least = self.whole(resource).min(other.whole(resource));
        let both = self.shared(resource).chain(other.shared(resource));
        let both = both.map(|(free, device)| (device, free)).into_group_map();
        self.fractions.retain(|it| it.resource != resource);
        for (device, frees) in both {
            // Where it is whole, it may be all that is left for a task that needs a whole one.
            let free = if let [a, b] = frees[..] { a.min(b) } else { frees[0].min(0) };
            self.shift(Fraction { resource, device, amount: free - DEVICE });
            least += free;
        }
        *self.amounts.at(resource) = least;
    }

    fn with_fractions(
        amounts: Amounts,
        names: &ResourceNames,
        (device, less): (u32, Amount),
    ) -> Self {
        let parts = amounts.nonzero().filter(|&(it, all)| all % DEVICE > 0 && names.is_device(it));
        let fraction = |(resource, all)| Fraction { resource, device, amount: all % DEVICE - less };
        Self { fractions: parts.map(fraction).collect(), amounts }
    }

    fn of(&self, resource: Resource) -> impl Iterator<Item = &Fraction> {
        self.fractions.iter().filter(move |it| it.resource == resource)
    }

    /// What it asks for, of which it or the room has fractions.
    fn shared_with<'a>(&'a self, room: &'a Self) -> impl Iterator<Item = Resource> {
        let resources = self.fractions.iter().chain(&room.fractions).map(|it| it.resource);
        resources.dedup().filter(|&it| self.get(it) > 0)
    }

    fn times_on_devices(&self, room: &Self, resource: Resource) -> u64 {
        let (each, part) = (self.get(resource) / DEVICE, self.get(resource) % DEVICE);
        let whole @ 0.. = room.whole(resource).div_euclid(DEVICE) else { return 0 };
        if part == 0 {
            return (whole / each) as u64;
        }
        let on_shared: Amount = room.shared(resource).map(|(free, _)| free.max(0) / part).sum();
        let (left, on_one) = (whole.saturating_sub(on_shared.saturating_mul(each)), DEVICE / part);
        (if left < 0 { whole / each } else { on_shared + left * on_one / (each * on_one + 1) })
            as u64
    }

    fn shift(&mut self, by: Fraction) {
        let place = |it: &Fraction| (it.resource, it.device);
        match self.fractions.binary_search_by_key(&place(&by), place) {
            Ok(at) if self.fractions[at].amount == -by.amount => _ = self.fractions.remove(at),
            Ok(at) => self.fractions[at].amount += by.amount,
            Err(at) if by.amount != 0 => self.fractions.insert(at, by),
            Err(_) => {}
        }
    }
}

fn unused_number(used: &[u32]) -> u32 {
    let after = used.iter().sorted_unstable().filter(|&&it| it != REMNANT);
    after.fold(REMNANT + 1, |next, &it| next + u32::from(it == next))
}

/// Each amount in turn takes the tightest device, and a looser one if the rest then find none.
fn choose_devices(amounts: &[Amount], mut devices: Vec<(Amount, u32)>) -> Option<Vec<u32>> {
    let (mut chosen, mut least, mut retries) = (Vec::<usize>::new(), 0, 0);
    while let Some(&amount) = amounts.get(chosen.len()) {
        let holders = (0..devices.len()).filter(|&it| devices[it].0 >= amount.max(least));
        if let Some(tightest) = holders.min_by_key(|&it| devices[it]) {
            devices[tightest].0 -= amount;
            chosen.push(tightest);
            least = 0;
        } else {
            retries += 1;
            let last = chosen.pop().filter(|_| retries <= MOST_RETRIES)?;
            devices[last].0 += amounts[chosen.len()];
            least = devices[last].0 + 1;
        }
    }
    Some(chosen.into_iter().map(|it| devices[it].1).collect())
}
