//! The resources that a scheduler has met, numbered in that order.

use smallvec::SmallVec;

use super::{
    Amount, Amounts, Bounds, Flavors, MEMORY, Quantities, VCORE, amounts_per_unit, is_device,
    split_flavor,
};

pub(crate) type Resource = usize;
pub(crate) type Resources = SmallVec<[Resource; 2]>;

pub(crate) const CORES: Resource = 0;
pub(crate) const BYTES: Resource = 1;

pub(crate) struct ResourceNames {
    names: Vec<String>,
    traits: Vec<Traits>,
    flavors: Flavors,
}

struct Traits {
    per_unit: f64,
    is_device: bool,
    /// Itself, unless it is a flavor.
    plain: Resource,
}

impl ResourceNames {
    pub fn new(flavors: &Flavors) -> Self {
        let mut table = Self { names: Vec::new(), traits: Vec::new(), flavors: flavors.clone() };
        table.intern(VCORE);
        table.intern(MEMORY);
        table
    }

    pub fn set_flavors(&mut self, flavors: &Flavors) {
        self.flavors = flavors.clone();
        for resource in 0..self.len() {
            let plain = self.intern_plain(&self.names[resource].clone());
            self.traits[resource].plain = plain.unwrap_or(resource);
        }
    }

    pub fn intern(&mut self, name: &str) -> Resource {
        self.find(name).unwrap_or_else(|| {
            let plain = self.intern_plain(name).unwrap_or(self.len());
            let per_unit = amounts_per_unit(name) as f64;
            self.names.push(name.to_owned());
            self.traits.push(Traits { per_unit, is_device: is_device(name), plain });
            self.len() - 1
        })
    }

    pub fn find(&self, name: &str) -> Option<Resource> {
        self.names.iter().position(|known| known == name)
    }

    pub fn all(&self) -> &[String] {
        &self.names
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// How many amounts make one of the natural units that policies see.
    pub fn per_unit(&self, resource: Resource) -> f64 {
        self.traits[resource].per_unit
    }

    pub fn in_units(&self, amounts: &Amounts) -> SmallVec<[f64; 4]> {
        (0..self.len()).map(|it| amounts.get(it) as f64 / self.per_unit(it)).collect()
    }

    pub fn is_device(&self, resource: Resource) -> bool {
        self.traits[resource].is_device
    }

    /// `gpu` for both `gpu` and `gpu@H100`.
    pub fn plain(&self, resource: Resource) -> Resource {
        self.traits[resource].plain
    }

    pub fn is_flavor(&self, resource: Resource) -> bool {
        self.plain(resource) != resource
    }

    pub fn only_flavors(&self, amounts: &Amounts) -> Amounts {
        Amounts::from_fn(amounts.len(), |it| if self.is_flavor(it) { amounts.get(it) } else { 0 })
    }

    pub fn flavors_in(&self, bounds: &Bounds) -> Bounds {
        bounds.iter().filter(|&(it, _)| self.is_flavor(it)).collect()
    }

    pub fn amounts(&mut self, quantities: &Quantities) -> Amounts {
        let mut amounts = Amounts::default();
        for (name, &amount) in quantities {
            *amounts.at(self.intern(name)) = amount;
        }
        amounts
    }

    pub fn bounds(&mut self, quantities: &Quantities) -> Bounds {
        quantities.iter().map(|(name, &amount)| (self.intern(name), amount)).collect()
    }

    pub fn named(&self, amounts: impl Iterator<Item = (Resource, Amount)>) -> Quantities {
        amounts.map(|(resource, amount)| (self.names[resource].clone(), amount)).collect()
    }

    fn intern_plain(&mut self, name: &str) -> Option<Resource> {
        let (plain, _) = split_flavor(name).filter(|it| self.flavors.contains_key(it.0))?;
        Some(self.intern(plain))
    }
}
