//! Storage that only the right kind of key opens.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

pub(crate) trait Key: Copy {
    fn at(position: u32) -> Self;

    fn position(self) -> u32;
}

/// Gives out keys, and numbers what it is given.
pub(crate) struct Table<K, T> {
    rows: slab::Slab<T>,
    inserted: u64,
    key: PhantomData<K>,
}

impl<K, T> Default for Table<K, T> {
    fn default() -> Self {
        Self { rows: slab::Slab::new(), inserted: 0, key: PhantomData }
    }
}

impl<K: Key, T> Table<K, T> {
    /// `make` gets the new row's serial and key.
    pub fn insert(&mut self, make: impl FnOnce(u64, K) -> T) -> K {
        let entry = self.rows.vacant_entry();
        let key = K::at(entry.key() as u32);
        entry.insert(make(self.inserted, key));
        self.inserted += 1;
        key
    }

    pub fn remove(&mut self, key: K) -> T {
        self.rows.remove(key.position() as usize)
    }

    pub fn get(&self, key: K) -> Option<&T> {
        self.rows.get(key.position() as usize)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.rows.iter().map(|(_, row)| row)
    }

    pub fn keys(&self) -> Vec<K> {
        self.rows.iter().map(|(position, _)| K::at(position as u32)).collect()
    }
}

impl<K: Key, T> Index<K> for Table<K, T> {
    type Output = T;

    fn index(&self, key: K) -> &T {
        &self.rows[key.position() as usize]
    }
}

impl<K: Key, T> IndexMut<K> for Table<K, T> {
    fn index_mut(&mut self, key: K) -> &mut T {
        &mut self.rows[key.position() as usize]
    }
}

/// Something more about each row of a table. It grows when it is written to.
#[derive(Clone)]
pub(crate) struct Column<K, T>(Vec<T>, PhantomData<K>);

impl<K, T> Default for Column<K, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<K: Key, T> Column<K, T> {
    pub fn get(&self, key: K) -> Option<&T> {
        self.0.get(key.position() as usize)
    }
}

impl<K: Key, T> Index<K> for Column<K, T> {
    type Output = T;

    fn index(&self, key: K) -> &T {
        &self.0[key.position() as usize]
    }
}

impl<K: Key, T: Default> IndexMut<K> for Column<K, T> {
    fn index_mut(&mut self, key: K) -> &mut T {
        let position = key.position() as usize;
        if self.0.len() <= position {
            self.0.resize_with(position + 1, T::default);
        }
        &mut self.0[position]
    }
}
