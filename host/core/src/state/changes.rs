//! What has changed since any earlier moment, for any number of readers.

use crate::model::{ClassKey, Column, JobKey, Key, NodeKey, QueueKey, QuotaKey};

/// Counts changes. The default, [`Self::DAWN`], is before all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stamp(u64);

impl Stamp {
    pub const DAWN: Self = Self(0);

    fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

/// A change that is of no one job, queue or node.
#[derive(Clone, Copy)]
pub enum Topic {
    Settings,
    Policies,
    /// The tree, or what any queue is configured with.
    Queues,
    /// A resource is named for the first time.
    Resources,
    NewNode,
    NodeLabels,
    /// What the online nodes add up to.
    Capacity,
    /// What would fit in the empty cluster.
    Layout,
    /// A node that has not changed itself may have begun to fit.
    Openings,
    /// Whether a node that has not changed itself suits a request.
    Suitability,
    /// The typical requests.
    Typical,
    /// What any equivalence class is granted.
    Grants,
    /// What any disruption budget has left, or which running tasks it covers.
    Budgets,
    /// A plan may have become possible, or cheaper, on a node that has not changed itself: a
    /// disruption budget allows more, or a constraint would consent once victims are gone.
    Plans,
    /// Policies see a later clock, shares and history.
    Refresh,
    /// The ledger of a policy that decides.
    Balances,
    RestoredHistory,
}

#[derive(Default)]
pub struct Changes {
    pub(super) now: Stamp,
    topics: [Stamp; Topic::RestoredHistory as usize + 1],
    pub nodes: Log<NodeKey>,
    /// Those that came or went, or have a new spec.
    pub node_specs: Log<NodeKey>,
    /// Where [`Topic::Layout`] has changed, unless [`Topic::Suitability`] has too.
    pub layouts: Log<NodeKey>,
    pub jobs: Log<JobKey>,
    pub classes: Log<ClassKey>,
    /// Queues that hold or wait for another amount.
    pub accounts: Log<QueueKey>,
    /// Queues that will hold another amount once evictions under way are done.
    pub prospects: Log<QueueKey>,
    /// Queues whose own tasks may be evicted on other terms: a gang has changed, or a protection.
    pub terms: Log<QueueKey>,
    /// The gangs themselves.
    pub gangs: Log<JobKey>,
    /// Those whose use or holds have changed.
    pub quotas: Log<QuotaKey>,
    /// Jobs whose reservations came, went or may be in doubt.
    pub holders: Log<JobKey>,
    /// Queues of which a removed child has become empty.
    pub listings: Log<QueueKey>,
}

impl Changes {
    pub fn now(&self) -> Stamp {
        self.now
    }

    pub fn any_since(&self, stamp: Stamp, topics: &[Topic]) -> bool {
        topics.iter().any(|&topic| self.topics[topic as usize] > stamp)
    }

    pub fn last(&self, topic: Topic) -> Stamp {
        self.topics[topic as usize]
    }

    pub(super) fn mark(&mut self, topic: Topic) {
        self.topics[topic as usize] = self.now.advance();
    }
}

/// Keys in the order of their last change. Each is in it once, so it needs no trimming.
#[derive(Default)]
pub struct Log<K> {
    links: Column<K, Link>,
    newest: Option<K>,
}

/// One that has no older neighbour names itself, and so does one that has no newer.
#[derive(Clone, Copy, Default)]
struct Link {
    stamp: Stamp,
    older: u32,
    newer: u32,
}

impl<K: Key + PartialEq> Log<K> {
    /// Newest first. What a key stood for may be gone, or have left its key to another.
    pub fn since(&self, stamp: Stamp) -> impl Iterator<Item = K> {
        let older = |&key: &K| Some(K::at(self.links[key].older)).filter(|&older| older != key);
        std::iter::successors(self.newest, older)
            .take_while(move |&it| self.links[it].stamp > stamp)
    }

    pub fn latest(&self) -> Stamp {
        self.newest.map_or(Stamp::DAWN, |key| self.links[key].stamp)
    }

    pub fn last_change(&self, key: K) -> Stamp {
        self.links.get(key).map_or(Stamp::default(), |link| link.stamp)
    }

    pub(super) fn mark(&mut self, key: K, now: &mut Stamp) {
        let (old, own) = (self.links.get(key).copied().unwrap_or_default(), key.position());
        self.links[key].stamp = now.advance();
        let newest = self.newest.replace(key).unwrap_or(key);
        if newest == key && old.stamp != Stamp::default() {
            return;
        }
        if old.stamp != Stamp::default() {
            let is_oldest = old.older == own;
            self.links[K::at(old.newer)].older = if is_oldest { old.newer } else { old.older };
            if !is_oldest {
                self.links[K::at(old.older)].newer = old.newer;
            }
        }
        self.links[newest].newer = own;
        (self.links[key].older, self.links[key].newer) = (newest.position(), own);
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn every_reader_meets_each_changed_key_once() {
        let mut random = StdRng::seed_from_u64(1);
        let (mut log, mut now, mut marked) = (Log::<JobKey>::default(), Stamp::default(), vec![]);
        for _ in 0..2000 {
            let key = JobKey::at(random.random_range(0..12));
            log.mark(key, &mut now);
            marked.push(key);
            let since = random.random_range(marked.len().saturating_sub(60)..=marked.len());
            let mut expected = Vec::new();
            for key in marked[since..].iter().rev() {
                expected.extend((!expected.contains(key)).then_some(*key));
            }
            assert_eq!(log.since(Stamp(since as u64)).collect::<Vec<_>>(), expected);
        }
    }
}
