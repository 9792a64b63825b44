//! Karma (Vuppalapati and others, OSDI 2023), among the children of each queue.
//!
//! A credit is a second of the queue's own fair share, so weights need no further rule.

mod lending;

use std::collections::BTreeMap;

use apportion_policy::{
    Claimant, Entry, Fairness, Id, Kind, Ledger, Needs, Place, Policy, Settings, host,
};

use crate::lending::Donor;

/// Sums of fractions that are equal on paper may differ by so much.
const ROUNDING: f64 = 1e-9;

pub struct Karma {
    /// The part of its fair share that a queue may use for nothing.
    alpha: f64,
    quantum: f64,
    /// What the first queues start with. Without it, credits never run out.
    credits: Option<f64>,
}

/// A queue's balance.
#[derive(Clone, Copy)]
struct Purse {
    credits: f64,
    /// As a fraction of the cluster.
    fair_share: f64,
    /// All the time that had been settled when the queue last took part.
    clock: f64,
}

impl Purse {
    const ROOT: Self = Self { credits: 0.0, fair_share: 1.0, clock: 0.0 };

    fn of(balance: &[f64]) -> Option<Self> {
        let &[credits, fair_share, clock] = balance else { return None };
        (fair_share > 0.0).then_some(Self { credits, fair_share, clock })
    }
}

impl Policy for Karma {
    fn configure(settings: &mut Settings) -> Result<Self, String> {
        host::by_arrival(false, false, false);
        let alpha = settings.take_or("alpha", 0.5)?;
        let quantum = settings.take_or("quantum", 60.0)?;
        let credits = settings.take("credits")?;
        if !(0.0..=1.0).contains(&alpha) {
            return Err("setting `alpha` must be from 0 to 1".to_owned());
        }
        if !(1.0..=31_536_000.0).contains(&quantum) {
            return Err("setting `quantum` must be from 1 to 31536000 seconds".to_owned());
        }
        if credits.is_some_and(|credits| !(0.0..=1e12).contains(&credits)) {
            return Err("setting `credits` must be from 0 to 1e12 seconds".to_owned());
        }
        Ok(Self { alpha, quantum, credits })
    }

    fn needs(&self) -> Needs {
        if self.credits.is_some() { Needs::HOLD } else { Needs::empty() }
    }
}

impl Fairness for Karma {
    fn rank(&self, claimant: &Claimant) -> Place {
        if claimant.kind == Kind::Job {
            return Place::lowest(0.0).in_tier(-i64::from(claimant.priority));
        }
        let purse = Purse::of(&host::balance(claimant.id)).unwrap_or(Purse::ROOT);
        let usage = claimant.dominant_share() / purse.fair_share;
        if claimant.is_under_guarantee() {
            return Place::lowest(usage).in_tier(-2);
        }
        if usage < self.alpha - ROUNDING {
            return Place::lowest(usage).in_tier(-1);
        }
        // Each task that starts lowers this, as each slice that Karma hands out costs a credit.
        let left = self.after(purse.credits, usage, self.quantum);
        let is_spent = self.credits.is_some() && left <= ROUNDING * self.quantum;
        if is_spent {
            host::say_why(claimant.id, "it has no credits left to borrow with");
        }
        Place::highest(left).held_if(is_spent)
    }
}

impl Ledger for Karma {
    fn interval(&self) -> f64 {
        self.quantum
    }

    fn settle(&self, elapsed: f64, queues: &[Entry]) -> Vec<Vec<f64>> {
        let mut families = BTreeMap::<Id, Vec<&Entry>>::new();
        for entry in queues.iter().filter(|entry| entry.queue.parent != entry.queue.id) {
            families.entry(entry.queue.parent).or_default().push(entry);
        }
        let mut purses = BTreeMap::<Id, Purse>::new();
        let settle_family = |entry: &Entry| {
            let own = purses.remove(&entry.queue.id).unwrap_or_else(|| {
                let root = Purse::of(&entry.balance).unwrap_or(Purse::ROOT);
                Purse { clock: root.clock + elapsed, ..Purse::ROOT }
            });
            if let Some(family) = families.get(&entry.queue.id) {
                let ids = family.iter().map(|child| child.queue.id);
                purses.extend(ids.zip(self.trade(family, own, elapsed)));
            }
            vec![own.credits, own.fair_share, own.clock]
        };
        queues.iter().map(settle_family).collect()
    }
}

impl Karma {
    /// With the free credits of that time, and less the price of what it borrowed. `usage` is in
    /// fair shares.
    fn after(&self, credits: f64, usage: f64, elapsed: f64) -> f64 {
        credits + elapsed * (1.0 - usage.max(self.alpha))
    }

    /// Settles siblings, who have their parent's fair share between them.
    fn trade(&self, family: &[&Entry], parent: Purse, elapsed: f64) -> Vec<Purse> {
        let weights: f64 = family.iter().map(|entry| entry.queue.weight).sum();
        // A queue that a rule made is left out while it is idle, but its free credits go on.
        let opening = |entry: &&Entry| {
            let purse = Purse::of(&entry.balance)?;
            Some(self.after(purse.credits, 0.0, (parent.clock - elapsed - purse.clock).max(0.0)))
        };
        let newcomers = mean(family.iter().filter_map(opening)).or(self.credits).unwrap_or(0.0);
        let (mut purses, mut donors, mut borrowed) = (Vec::new(), Vec::new(), 0.0);
        for entry in family {
            // However deep the tree, it stays a number to divide by.
            let fair_share = (parent.fair_share * entry.queue.weight / weights).max(1e-100);
            let usage = mean_dominant_share(entry, elapsed) / fair_share;
            let credits = self.after(opening(entry).unwrap_or(newcomers), usage, elapsed);
            borrowed += (usage - self.alpha).max(0.0) * elapsed * fair_share;
            let most_earned = (self.alpha - usage).max(0.0) * elapsed;
            donors.push(Donor { credits, most_earned, fair_share });
            purses.push(Purse { credits, fair_share, clock: parent.clock });
        }
        let earnings = lending::earnings(&donors, borrowed);
        purses.iter_mut().zip(earnings).for_each(|(purse, earned)| purse.credits += earned);
        purses
    }
}

fn mean(numbers: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = numbers.fold((0.0, 0.0), |(sum, count), it| (sum + it, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

fn mean_dominant_share(entry: &Entry, elapsed: f64) -> f64 {
    let each = entry.used.iter().zip(&entry.queue.accounts);
    let fractions = each.map(|(used, account)| used / (account.capacity * elapsed));
    fractions.filter(|fraction| fraction.is_finite()).fold(0.0, f64::max)
}

apportion_policy::export!(Karma: fairness, ledger);

#[cfg(test)]
mod tests;
