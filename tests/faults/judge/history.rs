//! The queues' history is never less than the model has seen them use, but for what a crash may
//! lose: the use since the newest save.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use apportion_core::{History, Millis, Scheduler};
use apportion_live::state;

use super::super::cluster::MEMORY;
use super::super::server::Server;
use super::Judge;

const GIB: f64 = (1u64 << 30) as f64;

/// Of memory, for each leaf.
type Amounts = BTreeMap<&'static str, i64>;

#[derive(Default)]
pub(super) struct Usage {
    /// In GiB.
    held: Amounts,
    /// In GiB times milliseconds.
    used: Amounts,
    /// What the next pass must begin from.
    stored: Option<Saved>,
    inherited: Option<Saved>,
}

/// A history that was saved, and what the model had counted by then.
#[derive(Clone)]
pub struct Saved {
    history: History,
    used: Amounts,
}

impl Saved {
    /// By way of its stored form.
    pub fn history(&self) -> Result<History> {
        state::decode(&state::encode(&self.history)?)
    }
}

impl Judge {
    /// For a process that starts with this in its state directory.
    pub fn after(stored: Option<Saved>) -> Self {
        Self { usage: Usage { stored, ..Usage::default() }, ..Self::default() }
    }

    pub fn inherit(&mut self, inherited: Option<Saved>) {
        self.usage.inherited = inherited;
    }

    pub fn let_pass(&mut self, time: Millis) {
        let Usage { held, used, .. } = &mut self.usage;
        held.iter().for_each(|(queue, held)| *used.entry(queue).or_default() += held * time);
    }

    pub fn save(&self, history: History) -> Result<Saved> {
        ensure!(self.usage.stored.is_none(), "it saves history before it has read the stored one");
        self.judge_sums(&history)?;
        Ok(Saved { history, used: self.usage.used.clone() })
    }

    pub(super) fn judge_history(
        &mut self,
        scheduler: &Scheduler,
        has_passed: bool,
        server: &mut Server,
    ) -> Result<()> {
        let leaves = self.queues.0.iter().filter(|queue| queue.is_leaf);
        let held = |path| self.seen.sum(|pod| self.is_charged_to(pod, path))[MEMORY];
        self.usage.held = leaves.map(|leaf| (leaf.path, held(leaf.path))).collect();
        let Usage { stored, inherited, used, .. } = &mut self.usage;
        let offered = [stored, inherited].map(|saved| saved.take_if(|_| has_passed));
        if let Some(newest) = offered.into_iter().flatten().max_by_key(|saved| saved.history.at) {
            server.note("history restored", &newest.used);
            *used = newest.used;
            self.judge_sums(&scheduler.history(server.now))?;
        }
        Ok(())
    }

    fn judge_sums(&self, history: &History) -> Result<()> {
        let column = history.resources.iter().position(|name| name == apportion_core::MEMORY);
        for (queue, &used) in &self.usage.used {
            let record = history.queues.iter().find(|record| *record.queue == **queue);
            let sums = record.zip(column).and_then(|(record, column)| record.sums.get(column));
            let kept = sums.map_or(0.0, |sums| sums.period / GIB);
            ensure!(
                kept >= used as f64 - 0.001,
                "{queue} has used {used}, but has {kept} on record"
            );
        }
        Ok(())
    }
}
