//! Who is served next.

use std::sync::Arc;

use super::{CallError, Distinctions, Id, Manifest, Needs, Scope, Statement, View, Words};
use crate::model::Millis;

pub trait Fairness: Send {
    fn manifest(&self) -> &Manifest;

    /// Appends one place for each claimant to `places`, which arrives empty.
    fn rank(
        &mut self,
        view: &Arc<View>,
        claimants: &Claimants,
        places: &mut Vec<Place>,
    ) -> Result<(), CallError>;

    /// Whether [`Self::divide`] replaces the host's fair shares.
    fn divides(&self) -> bool {
        false
    }

    /// Gets every active queue, parents first, and returns each one's share of each resource.
    fn divide(
        &mut self,
        _view: &Arc<View>,
        _queues: &Claimants,
    ) -> Result<Vec<Vec<f64>>, CallError> {
        Err(CallError("it has no `shares` interface".to_owned()))
    }

    /// What it said in the last call of [`Self::rank`].
    fn take_words(&mut self) -> Words {
        Words::default()
    }

    /// The time between settlements, if it keeps a ledger.
    fn interval(&self) -> Option<Millis> {
        None
    }

    /// Returns each queue's new balance.
    fn settle(
        &mut self,
        _view: &Arc<View>,
        _statement: &Statement,
    ) -> Result<Vec<Vec<f64>>, CallError> {
        Err(CallError("it has no `ledger` interface".to_owned()))
    }

    /// A second policy that answers some of its questions, and has a ledger of its own.
    fn canary(&mut self) -> Option<&mut dyn Fairness> {
        None
    }
}

/// Where a claimant stands in one resource.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Account {
    pub capacity: f64,
    pub allocated: f64,
    pub pending: f64,
    pub guaranteed: f64,
    pub limit: f64,
    pub share: f64,
    pub consumed: f64,
    pub entitled: f64,
    pub recent: f64,
    pub period: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Queue,
    Job,
}

/// A queue or a job that competes for resources. Its accounts are kept beside it in [`Claimants`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claimant {
    pub id: Id,
    /// The root is its own parent.
    pub parent: Id,
    pub kind: Kind,
    pub weight: f64,
    pub priority: i32,
    pub submitted: f64,
    pub age: f64,
    pub estimate: Option<f64>,
    pub blocked: bool,
}

/// A batch of claimants, each with one account for every resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claimants {
    rows: Vec<Claimant>,
    accounts: Vec<Account>,
}

impl Claimants {
    /// Every claimant of a batch must bring equally many accounts.
    pub fn push(&mut self, claimant: Claimant, accounts: impl IntoIterator<Item = Account>) {
        self.rows.push(claimant);
        self.accounts.extend(accounts);
    }

    /// Those that `keep` takes, with zero for what a policy of these needs does not declare.
    pub fn as_seen_with(&self, needs: Needs, keep: impl Fn(&Claimant) -> bool) -> Self {
        let shown = |is_needed: bool, value: f64| if is_needed { value } else { 0.0 };
        let mut seen = Self::default();
        for (claimant, accounts) in self.iter().filter(|(claimant, _)| keep(claimant)) {
            let accounts = accounts.iter().map(|account| Account {
                share: shown(needs.share, account.share),
                consumed: shown(needs.history, account.consumed),
                entitled: shown(needs.history && needs.share, account.entitled),
                recent: shown(needs.history, account.recent),
                period: shown(needs.history, account.period),
                ..*account
            });
            seen.push(Claimant { age: shown(needs.history, claimant.age), ..*claimant }, accounts);
        }
        seen
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.accounts.clear();
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn get(&self, index: usize) -> Option<(&Claimant, &[Account])> {
        self.iter().nth(index)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Claimant, &[Account])> {
        let width = self.accounts.len().checked_div(self.rows.len()).unwrap_or(0);
        self.rows.iter().zip(self.accounts.chunks_exact(width.max(1)))
    }
}

/// The lowest `tier` goes first, then `key`, then `tie`, then the earliest arrival.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Place {
    pub tier: i64,
    pub key: f64,
    pub tie: f64,
    pub hold: bool,
}

/// The last resort when no component can answer: it ranks everyone equal, so arrival decides.
pub struct ArrivalOrder(Manifest);

impl Default for ArrivalOrder {
    fn default() -> Self {
        Self(Manifest {
            name: "arrival-order".to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            description: "The host's last resort: jobs in order of arrival".to_owned(),
            scope: Scope::Flat,
            arrival_order: Some(Distinctions::default()),
            ..Manifest::default()
        })
    }
}

impl Fairness for ArrivalOrder {
    fn manifest(&self) -> &Manifest {
        &self.0
    }

    fn rank(
        &mut self,
        _: &Arc<View>,
        claimants: &Claimants,
        places: &mut Vec<Place>,
    ) -> Result<(), CallError> {
        places.resize(claimants.len(), Place::default());
        Ok(())
    }
}
