//! What people see of a queue that stands for a user, an account or the like: `root.josé`, where
//! the path can only be `root.jos_e9`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Display;

use apportion_config::queues::{self, ROOT, queue_name_for};

use crate::workload::{Job, Origin};

/// By path, for the queues whose paths do not say it all. The text is the users' own.
#[derive(Clone, Debug, Default)]
pub struct DisplayNames(BTreeMap<String, String>);

impl DisplayNames {
    /// Takes leaves, each with whom the parts of its path stand for, from the last part up.
    pub(crate) fn new<'a>(leaves: impl Iterator<Item = (&'a str, Vec<Option<&'a str>>)>) -> Self {
        let mut owners: BTreeMap<&str, BTreeSet<Option<&str>>> = BTreeMap::new();
        for (leaf, names) in leaves {
            for (height, (path, _)) in ancestry(leaf).enumerate() {
                owners.entry(path).or_default().insert(names.get(height).copied().flatten());
            }
        }
        let show = |path| {
            // A queue that also holds the work of others keeps its own name.
            let parts = ancestry(path).map(|(path, part)| {
                let names: Option<Vec<&str>> = owners[path].iter().copied().collect();
                names.map_or_else(|| part.to_owned(), |names| names.join(" and "))
            });
            let mut parts: Vec<String> = parts.chain([ROOT.to_owned()]).collect();
            parts.reverse();
            parts.join(".")
        };
        let all: Vec<(&str, String)> = owners.keys().map(|&path| (path, show(path))).collect();
        let mut uses: HashMap<&str, usize> = HashMap::new();
        all.iter().for_each(|(_, name)| *uses.entry(name).or_default() += 1);
        let unlike = all.iter().filter(|(path, name)| path != name).map(|(path, name)| {
            let name = if uses[&**name] > 1 { format!("{name} ({path})") } else { name.clone() };
            ((*path).to_owned(), name)
        });
        Self(unlike.collect())
    }

    /// For jobs whose queues placement rules may have named.
    pub(crate) fn of_placed(jobs: &[Job]) -> Self {
        let kinds: HashSet<_> = (jobs.iter())
            .map(|job| {
                let Origin { namespace, queue } = &job.origin;
                (&*job.queue, [&job.user, namespace, queue].map(Option::as_deref))
            })
            .collect();
        Self::new(kinds.into_iter().map(|(leaf, names)| {
            let owner = |part| names.into_iter().flatten().find(|it| queue_name_for(it) == part);
            (leaf, ancestry(leaf).map(|(_, part)| owner(part)).collect())
        }))
    }

    pub fn of<'a>(&'a self, path: &'a str) -> &'a str {
        self.0.get(path).map_or(path, String::as_str)
    }

    /// The scheduler's sentences know only paths.
    pub(crate) fn reword(&self, sentence: impl Display) -> String {
        let sentence = sentence.to_string();
        if self.0.is_empty() {
            return sentence;
        }
        let words = sentence.split_inclusive([' ', ',', ';', '`']).flat_map(|word| {
            let path = word.trim_end_matches([' ', ',', ';', '`']);
            [self.of(path), &word[path.len()..]]
        });
        words.collect()
    }
}

/// Each queue from this one up to just below the root, with its last part.
fn ancestry(path: &str) -> impl Iterator<Item = (&str, &str)> {
    queues::ancestry(path).filter_map(|path| Some((path, path.rsplit_once('.')?.1)))
}
