//! Two policies as one: the canary answers inside its subtrees, and the main one elsewhere.

use apportion_core::policy::{CallError, Id, Manifest, View, Words};

use crate::handle::Handle;

#[derive(Clone, PartialEq)]
pub struct Canary {
    pub policy: Handle,
    /// Full paths.
    pub queues: Vec<String>,
}

impl Canary {
    pub fn covers(&self, queue: Id, view: &View) -> bool {
        view.subject(queue).is_some_and(|queue| self.covers_path(&queue.name))
    }

    pub fn covers_path(&self, path: &str) -> bool {
        let is_under = |top: &String| {
            path.strip_prefix(top).is_some_and(|it| it.is_empty() || it.starts_with('.'))
        };
        self.queues.iter().any(is_under)
    }
}

/// It checks each policy's answers itself, since the core could not tell whose a bad one was. The
/// canary's fault is marked on its handle.
pub struct Split {
    pub main: Handle,
    pub canary: Canary,
    pub manifest: Manifest,
    /// Of the last call.
    pub words: Words,
}

impl Split {
    pub fn new(main: Handle, canary: Canary) -> Self {
        let needs = main.describes_itself().needs | canary.policy.describes_itself().needs;
        let orders = main
            .describes_itself()
            .arrival_order
            .zip(canary.policy.describes_itself().arrival_order);
        let arrival_order = orders.map(|(main, canary)| main | canary);
        let manifest = Manifest { needs, arrival_order, ..main.describes_itself().clone() };
        Self { manifest, main, canary, words: Words::default() }
    }

    /// Keeps what each said of its own subjects, which come with whether they are the canary's.
    pub fn gather_words(&mut self, subjects: Vec<(Id, bool)>, take: impl Fn(&mut Handle) -> Words) {
        let mut said = [take(&mut self.main), take(&mut self.canary.policy)];
        let own = |(id, is_canarys): (Id, bool)| said[usize::from(is_canarys)].remove_entry(&id);
        self.words = subjects.into_iter().filter_map(own).collect();
    }

    /// Asks one of the two.
    pub fn ask<T>(
        &self,
        is_canary: bool,
        ask: impl FnOnce(Handle) -> Result<T, String>,
    ) -> Result<T, CallError> {
        let answer = match is_canary {
            true => {
                ask(self.canary.policy.clone()).inspect_err(|it| self.canary.policy.mark_faulty(it))
            }
            false => ask(self.main.clone()),
        };
        answer.map_err(CallError)
    }

    /// `ask` gets a policy, and whether it is the canary. Its answers are put back in order.
    pub fn merge<T>(
        &self,
        is_canarys: impl Iterator<Item = bool>,
        ask: impl Fn(Handle, bool) -> Result<Vec<T>, String>,
    ) -> Result<Vec<T>, CallError> {
        let main = self.ask(false, |policy| ask(policy, false))?;
        let canary = self.ask(true, |policy| ask(policy, true))?;
        let mut answers = [main.into_iter(), canary.into_iter()];
        Ok(is_canarys.filter_map(|is_canarys| answers[usize::from(is_canarys)].next()).collect())
    }
}
