//! The lists that go into a guest, kept between calls so that the hot path does not allocate.

use apportion_core::policy::{Account, Claimant, NodeFacts, TaskFacts};

use crate::{convert, wit};

/// Records of the interface. Each holds a list of its own, whose room the next call takes over.
pub struct Records<R>(Vec<R>);

impl<R> Default for Records<R> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl Records<wit::Claimant> {
    pub fn of<'a>(
        &mut self,
        claimants: impl Iterator<Item = (&'a Claimant, &'a [Account])>,
    ) -> &[wit::Claimant] {
        self.refill(
            claimants,
            |old| &mut old.accounts,
            |(claimant, accounts), room| convert::claimant_in(room, claimant, accounts),
        )
    }
}

impl Records<wit::Task> {
    pub fn of(&mut self, tasks: &[TaskFacts]) -> &[wit::Task] {
        self.refill(
            tasks.iter(),
            |old| &mut old.resources,
            |task, room| convert::task_in(room, task),
        )
    }
}

impl Records<wit::Node> {
    pub fn of(&mut self, nodes: &[NodeFacts]) -> &[wit::Node] {
        let blank = || wit::Node {
            id: 0,
            capacity: Vec::new(),
            free: Vec::new(),
            devices: Vec::new(),
            preference: 0.0,
        };
        self.0.resize_with(self.0.len().max(nodes.len()), blank);
        self.0.iter_mut().zip(nodes).for_each(|(record, node)| convert::node_in(record, node));
        &self.0[..nodes.len()]
    }
}

impl<R> Records<R> {
    fn refill<Item, Inner>(
        &mut self,
        items: impl Iterator<Item = Item>,
        list_of: impl Fn(&mut R) -> &mut Vec<Inner>,
        record: impl Fn(Item, Vec<Inner>) -> R,
    ) -> &[R] {
        let mut count = 0;
        for item in items {
            match self.0.get_mut(count) {
                Some(old) => *old = record(item, std::mem::take(list_of(old))),
                None => self.0.push(record(item, Vec::new())),
            }
            count += 1;
        }
        &self.0[..count]
    }
}
