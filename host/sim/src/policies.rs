//! The policies of a run, all loaded before it starts so that a bad one stops it at once.

use std::collections::VecDeque;
use std::thread::{self, ScopedJoinHandle};

use apportion_config::{Origin, PolicyChoice};
use apportion_core::QueueSpec;
use apportion_core::policy::{Fairness, Slot, Vcores, Victims};

use crate::workload::{Change, Workload};

pub struct Policies {
    pub(crate) fairness: Box<dyn Fairness>,
    /// Without one, a requested core is a core, as under `physical`.
    pub(crate) vcores: Option<Box<dyn Vcores>>,
    /// `None` in a run that can evict nothing.
    pub(crate) victims: Option<Box<dyn Victims>>,
    pub(crate) later: Successors,
}

/// For the workload's events, in their order.
pub(crate) struct Successors {
    pub fairness: VecDeque<Box<dyn Fairness>>,
    pub vcores: VecDeque<Box<dyn Vcores>>,
    pub victims: VecDeque<Box<dyn Victims>>,
}

/// Turns a choice into a policy that is ready to answer. Each slot is loaded on a thread of its own.
pub trait Loader: Sync {
    type Error: Send;

    fn fairness(&self, choice: &PolicyChoice) -> Result<Box<dyn Fairness>, Self::Error>;
    fn vcores(&self, choice: &PolicyChoice) -> Result<Box<dyn Vcores>, Self::Error>;
    fn victims(&self, choice: &PolicyChoice) -> Result<Box<dyn Victims>, Self::Error>;
}

/// A loader's error, with where the policy was chosen.
#[derive(Debug)]
pub struct Unloadable<E> {
    pub origin: Origin,
    pub error: E,
}

impl Policies {
    /// Whatever the user chose is loaded. A default is loaded only if it could change the run.
    pub fn load<L: Loader + ?Sized>(
        workload: &Workload,
        loader: &L,
    ) -> Result<Self, Unloadable<L::Error>> {
        let first = |slot: Slot, is_needed: bool| {
            (is_needed || workload.policies.contains_key(&slot)).then(|| workload.policy(slot))
        };
        thread::scope(|scope| {
            let vcores = scope.spawn(|| {
                let load = |choice: &PolicyChoice| located(choice, loader.vcores(choice));
                let first = first(Slot::Vcores, false).as_ref().map(load).transpose()?;
                Ok((first, later(workload, Slot::Vcores).map(load).collect::<Result<_, _>>()?))
            });
            let victims = scope.spawn(|| {
                let load = |choice: &PolicyChoice| located(choice, loader.victims(choice));
                let first = first(Slot::Victims, may_evict(workload));
                let first = first.as_ref().map(load).transpose()?;
                Ok((first, later(workload, Slot::Victims).map(load).collect::<Result<_, _>>()?))
            });
            let load = |choice: &PolicyChoice| located(choice, loader.fairness(choice));
            let fairness = load(&workload.policy(Slot::Fairness))?;
            let later = later(workload, Slot::Fairness).map(load).collect::<Result<_, _>>()?;
            let (vcores, later_vcores) = joined(vcores)?;
            let (victims, later_victims) = joined(victims)?;
            let later =
                Successors { fairness: later, vcores: later_vcores, victims: later_victims };
            Ok(Self { fairness, vcores, victims, later })
        })
    }
}

fn later(workload: &Workload, slot: Slot) -> impl Iterator<Item = &PolicyChoice> {
    workload.events.iter().filter_map(move |event| match &event.change {
        Change::Policy(changed, choice) if *changed == slot => Some(choice),
        _ => None,
    })
}

/// Whether any queue ever has a ground for an eviction.
fn may_evict(workload: &Workload) -> bool {
    fn has_ground(queue: &QueueSpec) -> bool {
        !queue.guaranteed.is_empty()
            || queue.preemption.within
            || queue.preemption.quota_delay.is_some()
            || queue.children.iter().any(has_ground)
    }
    let mut changes = workload.events.iter().map(|event| &event.change);
    has_ground(&workload.queues)
        || changes.any(|change| matches!(change, Change::Queues(root) if has_ground(root)))
}

fn located<T, E>(choice: &PolicyChoice, loaded: Result<T, E>) -> Result<T, Unloadable<E>> {
    loaded.map_err(|error| Unloadable { origin: choice.origin.clone(), error })
}

fn joined<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
