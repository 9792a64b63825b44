//! Which terms may select which classes, without trying every pair.
//!
//! Most terms want some label to have one of a few values, or a pod to be one controller's. Such a
//! term is filed under those words, and meets only the classes that have one of them.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Class;

/// The hash of a key and a value. Words that collide only make more pairs to try.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Word(u64);

impl Word {
    pub fn label(key: &str, value: &str) -> Self {
        Self(FxBuildHasher.hash_one((key, value)))
    }

    pub fn controller(name: &str) -> Self {
        Self(FxBuildHasher.hash_one(name))
    }

    fn all_of(class: &Class) -> impl Iterator<Item = Self> {
        let labels = class.labels.0.iter();
        let labels = labels.filter_map(|(key, value)| Some(Self::label(key, value.as_ref()?)));
        labels.chain(class.constraints.replica_of.as_deref().map(Self::controller))
    }
}

#[derive(Default)]
pub(crate) struct Matching {
    classes: Vec<u64>,
    classes_by_word: FxHashMap<Word, Vec<u64>>,
    terms_by_word: FxHashMap<Word, Vec<usize>>,
    wordless_terms: Vec<usize>,
}

impl Matching {
    pub fn add_class(&mut self, number: u64, class: &Class) {
        self.classes.push(number);
        Word::all_of(class)
            .for_each(|word| self.classes_by_word.entry(word).or_default().push(number));
    }

    /// Those that may select it.
    pub fn terms_for(&self, class: &Class) -> Vec<usize> {
        let worded = Word::all_of(class).filter_map(|word| self.terms_by_word.get(&word)).flatten();
        distinct(worded.chain(&self.wordless_terms).copied().collect())
    }

    /// A class must have a word of each of the `choices`. Returns those that the term may select.
    pub fn add_term(&mut self, term: usize, choices: Vec<Vec<Word>>) -> Vec<u64> {
        let company = |word: &Word| {
            self.classes_by_word.get(word).map_or(0, Vec::len)
                + self.terms_by_word.get(word).map_or(0, Vec::len)
        };
        let rarest = choices.into_iter().min_by_key(|it| it.iter().map(company).sum::<usize>());
        let Some(words) = rarest else {
            self.wordless_terms.push(term);
            return self.classes.clone();
        };
        words.iter().for_each(|&word| self.terms_by_word.entry(word).or_default().push(term));
        distinct(
            words.iter().flat_map(|it| self.classes_by_word.get(it)).flatten().copied().collect(),
        )
    }
}

fn distinct<T: Ord>(mut all: Vec<T>) -> Vec<T> {
    all.sort_unstable();
    all.dedup();
    all
}
