//! Test a policy natively, with plain `cargo test`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use crate::{
    Account, Claimant, Fairness, Id, Kind, Policy, Processor, Task, TypicalRequest, Victims,
};

mod ledger;
mod placement;

pub use ledger::{entry, settle};
pub use placement::{best_node, node, request, score, typical};

/// Configures a policy as the host would.
pub fn configure<P: Policy>(settings: &[(&str, &str)]) -> Result<P, String> {
    let owned = settings.iter().map(|&(key, value)| (key.to_owned(), value.to_owned()));
    crate::export::from_settings(owned.collect())
}

/// An untouched account. Change it with `Account { allocated: 2.0, ..account(10.0) }`.
pub fn account(capacity: f64) -> Account {
    Account {
        capacity,
        allocated: 0.0,
        pending: 0.0,
        guaranteed: 0.0,
        limit: capacity,
        share: 0.0,
        consumed: 0.0,
        entitled: 0.0,
        recent: 0.0,
        period: 0.0,
    }
}

/// A new job of weight 1.
pub fn job(accounts: impl Into<Vec<Account>>) -> Claimant {
    Claimant {
        id: 1,
        parent: 0,
        kind: Kind::Job,
        weight: 1.0,
        priority: 0,
        submitted: 0.0,
        age: 0.0,
        estimate: None,
        blocked: false,
        accounts: accounts.into(),
    }
}

/// A new queue of weight 1.
pub fn queue(accounts: impl Into<Vec<Account>>) -> Claimant {
    Claimant { kind: Kind::Queue, ..job(accounts) }
}

/// The claimants' positions in the order of service, without those that are held. Equal places
/// keep the given order.
///
/// # Panics
///
/// If a place is not finite, which the host would refuse.
pub fn order(policy: &impl Fairness, claimants: &[Claimant]) -> Vec<usize> {
    let places: Vec<_> = claimants.iter().map(|claimant| policy.rank(claimant)).collect();
    for place in &places {
        assert!(place.key.is_finite() && place.tie.is_finite(), "{place:?} is not finite");
    }
    let keys = |index: usize| (places[index].tier, places[index].key, places[index].tie);
    let mut order: Vec<_> = (0..places.len()).filter(|&index| !places[index].hold).collect();
    order.sort_by(|&a, &b| keys(a).partial_cmp(&keys(b)).expect("the keys are finite"));
    order
}

/// A processor with one thread on each core.
pub fn processor(cores: f64, speed: f64) -> Processor {
    Processor { node: 1, cores, threads_per_core: 1, speed }
}

/// A task of priority 0 that has just started. Its vcores come first in `resources`.
pub fn task(resources: impl Into<Vec<f64>>) -> Task {
    Task {
        id: 1,
        job: 2,
        queue: 3,
        node: Some(4),
        priority: 0,
        age: 0.0,
        estimate: None,
        grace: 0.0,
        evictions: 0,
        gang_size: 1,
        queue_excess: 0.0,
        resources: resources.into(),
    }
}

/// The highest tier and the summed cost of a plan, by which the host picks the lowest. The asker is
/// a task of one vcore.
///
/// # Panics
///
/// If a victim is protected, or has a cost that the host would refuse.
pub fn harm_of(policy: &impl Victims, plan: &[Task]) -> (i64, f64) {
    let asking = Task { node: None, ..task([1.0]) };
    plan.iter().fold((i64::MIN, 0.0), |(tier, cost), victim| {
        let harm = policy.assess(&asking, victim).expect("the victim is not protected");
        assert!((0.0..=f64::MAX).contains(&harm.cost), "{harm:?} is out of range");
        (tier.max(harm.tier), cost + harm.cost)
    })
}

/// What the functions of [`crate::host`] answer.
#[derive(Clone, Debug, Default)]
pub struct Host {
    pub resources: Vec<String>,
    pub now: f64,
    pub began: f64,
    pub names: BTreeMap<Id, String>,
    pub users: BTreeMap<Id, String>,
    pub labels: BTreeMap<(Id, String), String>,
    /// For `lookup`, `parent`, `children` and `guaranteed`.
    pub queues: Vec<Claimant>,
    /// For `typical_requests`.
    pub typical: Vec<TypicalRequest>,
    /// For `device_resources`.
    pub devices: Vec<u32>,
    /// For `balance`. [`settle`] writes them.
    pub balances: BTreeMap<Id, Vec<f64>>,
}

thread_local! {
    static HOST: RefCell<Host> = RefCell::default();
    static WORDS: RefCell<BTreeMap<Id, String>> = RefCell::default();
    static EDITION: Cell<u64> = const { Cell::new(0) };
}

impl Host {
    pub fn with_label(mut self, subject: Id, key: &str, value: &str) -> Self {
        self.labels.insert((subject, key.to_owned()), value.to_owned());
        self
    }

    /// Answers from now on, on this thread. Requests that are made after it are of a new edition.
    pub fn install(self) {
        HOST.set(self);
        WORDS.take();
        EDITION.set(EDITION.get() + 1);
    }
}

/// What the policy has said of a subject with `say_why`, since this was last asked.
pub fn words(subject: Id) -> Option<String> {
    WORDS.with_borrow_mut(|words| words.remove(&subject))
}

pub(crate) mod imports {
    use super::{HOST, WORDS};
    use crate::{Claimant, Id, TypicalRequest};

    /// Resource names, in the order of every list of amounts.
    pub fn resources() -> Vec<String> {
        HOST.with_borrow(|host| host.resources.clone())
    }

    /// A resource's position in every list of amounts.
    pub fn resource_index(name: &str) -> Option<u32> {
        resources().iter().zip(0..).find(|(known, _)| *known == name).map(|(_, position)| position)
    }

    /// The scheduler's time in Unix seconds. Needs [`crate::Needs::CLOCK`].
    pub fn now() -> f64 {
        HOST.with_borrow(|host| host.now)
    }

    pub fn name(subject: Id) -> Option<String> {
        HOST.with_borrow(|host| host.names.get(&subject).cloned())
    }

    pub fn user(job: Id) -> Option<String> {
        HOST.with_borrow(|host| host.users.get(&job).cloned())
    }

    /// A queue's property, or the label of a job, task or node.
    pub fn label(subject: Id, key: &str) -> Option<String> {
        HOST.with_borrow(|host| host.labels.get(&(subject, key.to_owned())).cloned())
    }

    /// Any queue as of the last refresh. Needs [`crate::Needs::CLOCK`].
    pub fn lookup(queue: Id) -> Option<Claimant> {
        HOST.with_borrow(|host| host.queues.iter().find(|known| known.id == queue).cloned())
    }

    /// The queue above a queue; none for the root.
    pub fn parent(queue: Id) -> Option<Id> {
        lookup(queue).map(|known| known.parent).filter(|&parent| parent != queue)
    }

    pub fn children(queue: Id) -> Vec<Id> {
        // The root is its own parent.
        let is_child = |known: &&Claimant| known.parent == queue && known.id != queue;
        HOST.with_borrow(|host| host.queues.iter().filter(is_child).map(|child| child.id).collect())
    }

    /// A queue's guarantee in each resource: 0, or past the list's end, where it has none.
    pub fn guaranteed(queue: Id) -> Vec<f64> {
        let accounts = lookup(queue).map(|queue| queue.accounts).unwrap_or_default();
        accounts.iter().map(|account| account.guaranteed).collect()
    }

    /// What has been asked for of late, the most common first. Only during `score`.
    pub fn typical_requests() -> Vec<TypicalRequest> {
        HOST.with_borrow(|host| host.typical.clone())
    }

    /// The positions of the resources that are devices, such as GPUs.
    pub fn device_resources() -> Vec<u32> {
        HOST.with_borrow(|host| host.devices.clone())
    }

    /// What `settle` last returned for a queue.
    pub fn balance(queue: Id) -> Vec<f64> {
        HOST.with_borrow(|host| host.balances.get(&queue).cloned().unwrap_or_default())
    }

    /// Says why `rank` holds a claimant, or why `assess` protects a task.
    pub fn say_why(subject: Id, text: &str) {
        WORDS.with_borrow_mut(|words| words.insert(subject, text.to_owned()));
    }

    /// In `configure`, promises that of two jobs that are alike and have not started, the one that
    /// came first never ranks behind. Each argument says whether `rank` reads that of a job.
    pub fn by_arrival(_estimate: bool, _user: bool, _labels: bool) {}

    /// When the simulation or the stored history began, in Unix seconds.
    pub fn began() -> f64 {
        HOST.with_borrow(|host| host.began)
    }

    /// Writes a line to the scheduler's log, which is rate-limited.
    pub fn log(message: &str) {
        eprintln!("{message}");
    }
}
