//! Resource vectors, indexed by the order in which the scheduler met each resource.

use smallvec::SmallVec;

use super::{Amount, MAX_AMOUNT, Resource};

/// A dense vector in which a missing resource is zero.
#[derive(Clone, Debug, Default)]
pub(crate) struct Amounts(SmallVec<[Amount; 4]>);

impl Amounts {
    pub fn from_fn(len: usize, amount: impl FnMut(Resource) -> Amount) -> Self {
        Self((0..len).map(amount).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, resource: Resource) -> Amount {
        self.0.get(resource).copied().unwrap_or(0)
    }

    pub fn at(&mut self, resource: Resource) -> &mut Amount {
        if self.0.len() <= resource {
            self.0.resize(resource + 1, 0);
        }
        &mut self.0[resource]
    }

    pub fn nonzero(&self) -> impl Iterator<Item = (Resource, Amount)> {
        self.0.iter().copied().enumerate().filter(|&(_, amount)| amount != 0)
    }

    pub fn add(&mut self, other: &Self) {
        self.add_times(other, 1);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.add_times(other, -1);
    }

    /// Saturates, which only a gang too large for any cluster can make it do.
    pub fn add_times(&mut self, other: &Self, times: i64) {
        if self.0.len() < other.0.len() {
            self.0.resize(other.0.len(), 0);
        }
        for (mine, theirs) in self.0.iter_mut().zip(&other.0) {
            *mine = mine.saturating_add(theirs.saturating_mul(times));
        }
    }

    pub fn raise_to(&mut self, other: &Self) {
        for (resource, amount) in other.nonzero() {
            *self.at(resource) = amount.max(self.get(resource));
        }
    }

    /// A resource that is not asked for does not matter, even where the room is overdrawn.
    pub fn fits_in(&self, room: &Self) -> bool {
        self.nonzero().all(|(resource, amount)| amount <= room.get(resource))
    }

    pub fn times_in(&self, room: &Self) -> u64 {
        let times = self.nonzero().map(|(resource, amount)| room.get(resource).max(0) / amount);
        times.min().map_or(u64::MAX, |times| times as u64)
    }

    pub fn lanes(&self) -> Lanes {
        let mut lanes = Lanes::ZERO;
        for (lane, &amount) in lanes.0.iter_mut().zip(&self.0) {
            *lane = amount.max(0) as f32;
        }
        lanes
    }
}

impl PartialEq for Amounts {
    fn eq(&self, other: &Self) -> bool {
        self.nonzero().eq(other.nonzero())
    }
}

impl Eq for Amounts {}

impl std::hash::Hash for Amounts {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.nonzero().for_each(|amount| amount.hash(hasher));
    }
}

/// A sum over nodes, which may be more than an [`Amount`] holds. It reads as at most [`MAX_AMOUNT`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Total(SmallVec<[i128; 4]>);

impl Total {
    pub fn get(&self, resource: Resource) -> Amount {
        self.0.get(resource).map_or(0, |&sum| sum.min(MAX_AMOUNT.into()) as Amount)
    }

    pub fn amounts(&self) -> Amounts {
        Amounts::from_fn(self.0.len(), |resource| self.get(resource))
    }

    pub fn add(&mut self, amounts: &Amounts, sign: Amount) {
        if self.0.len() < amounts.len() {
            self.0.resize(amounts.len(), 0);
        }
        for (sum, amount) in self.0.iter_mut().zip(&amounts.0) {
            *sum += i128::from(amount * sign);
        }
    }
}

/// A sparse vector in which a missing resource is unbounded.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Bounds(SmallVec<[(Resource, Amount); 2]>);

impl FromIterator<(Resource, Amount)> for Bounds {
    fn from_iter<I: IntoIterator<Item = (Resource, Amount)>>(bounds: I) -> Self {
        Self(bounds.into_iter().collect())
    }
}

impl Bounds {
    pub fn iter(&self) -> impl Iterator<Item = (Resource, Amount)> {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, resource: Resource) -> Option<Amount> {
        self.iter().find(|&(named, _)| named == resource).map(|(_, bound)| bound)
    }

    pub fn tighten(&mut self, resource: Resource, bound: Amount) {
        match self.0.iter_mut().find(|(named, _)| *named == resource) {
            Some((_, known)) => *known = bound.min(*known),
            None => self.0.push((resource, bound)),
        }
    }

    pub fn exceeded_by(&self, amounts: &Amounts) -> Option<Resource> {
        let exceeded =
            |&(resource, bound): &(Resource, Amount)| amounts.get(resource) > bound.max(0);
        self.iter().find(exceeded).map(|(resource, _)| resource)
    }

    pub fn admit(&self, amounts: &Amounts) -> bool {
        self.exceeded_by(amounts).is_none()
    }

    pub fn times(&self, amounts: &Amounts) -> u64 {
        let times = self.iter().filter_map(|(it, bound)| bound.max(0).checked_div(amounts.get(it)));
        times.min().map_or(u64::MAX, |times| times as u64)
    }

    pub fn spend(&mut self, amounts: &Amounts, times: i64) {
        for (resource, bound) in &mut self.0 {
            *bound = bound.saturating_sub(amounts.get(*resource).saturating_mul(times));
        }
    }

    pub fn lanes(&self) -> Lanes {
        let mut lanes = Lanes::UNBOUNDED;
        for (resource, bound) in self.iter() {
            if let Some(lane) = lanes.0.get_mut(resource) {
                *lane = bound.max(0) as f32;
            }
        }
        lanes
    }
}

/// A rounded copy of the first resources, for ruling out whole subtrees in a few instructions.
///
/// Rounding keeps order, so what fits always passes; what passes is then checked exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lanes([f32; 8]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; 8]);
    pub const UNBOUNDED: Self = Self([f32::INFINITY; 8]);

    pub fn min(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| if self.0[i] < other.0[i] { self.0[i] } else { other.0[i] }))
    }

    pub fn max(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| if self.0[i] > other.0[i] { self.0[i] } else { other.0[i] }))
    }

    pub fn may_fit_in(&self, room: &Self) -> bool {
        self.0.iter().zip(&room.0).fold(true, |fits, (need, room)| fits & (need <= room))
    }
}
