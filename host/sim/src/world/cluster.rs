//! A recorded cluster changes under the scheduler: its nodes, budgets and other schedulers' pods.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use apportion_constraints::{Filter, NodeInfo};
use apportion_core::{
    Bearing, BudgetId, Constraint, Error, MAX_AMOUNT, NodeId, NodeSpec, Preferences, Quantities,
    QueueingHint, Request, Scheduler, Selector, Settings, Ties,
};

use crate::replay::{Happening, Replay};

pub(super) struct Cluster {
    filter: SharedFilter,
    /// Those that are away. No spread counts their domains.
    absent: HashMap<NodeId, NodeInfo>,
    /// What other schedulers' pods use, and the part of that which is daemons'.
    foreign: HashMap<NodeId, [HashMap<String, i128>; 2]>,
    pub budgets: Vec<BudgetId>,
}

impl Cluster {
    pub fn new(replay: &Replay, mut filter: Filter, scheduler: &mut Scheduler) -> Self {
        for (name, labels) in &replay.namespaces {
            filter.set_namespace(name, Some(labels.clone()));
        }

        let filter = SharedFilter(Arc::new(Mutex::new(filter)));
        scheduler.add_constraint(Box::new(filter.clone()));
        scheduler.keep_requested_cores();
        let budgets = (0..replay.budgets).map(|_| scheduler.add_budget(0)).collect();
        Self { filter, absent: HashMap::new(), foreign: HashMap::new(), budgets }
    }

    pub fn play(
        &mut self,
        happening: &Happening,
        nodes: &[NodeId],
        scheduler: &mut Scheduler,
    ) -> Result<(), Error> {
        match *happening {
            Happening::Settings(ref new) => {
                let &Settings { always_share, placements_per_pass, .. } = scheduler.settings();
                scheduler.set_settings(Settings {
                    always_share,
                    placements_per_pass,
                    ..new.clone()
                })
            }
            Happening::Node(node, ref spec, ref info) => {
                match self.absent.get_mut(&nodes[node]) {
                    Some(kept) => kept.clone_from(info),
                    None => self.set_info(nodes[node], Some(info.clone()), scheduler),
                }
                scheduler.update_node(nodes[node], spec.clone())
            }
            Happening::Foreign { node, class, ref resources, is_daemon, change } => {
                let sums = self.foreign.entry(nodes[node]).or_default();
                for sum in sums.iter_mut().take(1 + usize::from(is_daemon)) {
                    for (name, &amount) in resources.iter() {
                        *sum.entry(name.clone()).or_default() += i128::from(amount * change);
                    }
                }
                let [all, daemons] = sums.each_ref().map(capped);
                self.filter.lock().count(class, nodes[node], change);
                scheduler.filters_changed();
                scheduler.set_foreign_use(nodes[node], &all)?;
                scheduler.set_foreign_residents(nodes[node], &daemons)
            }
            Happening::Budget { budget, allowed } => {
                scheduler.set_budget(self.budgets[budget], allowed)
            }
        }
    }

    pub fn set_present(&mut self, node: NodeId, is_present: bool, scheduler: &mut Scheduler) {
        let info = self.absent.remove(&node).or_else(|| self.filter.lock().node(node).cloned());
        self.absent.extend(info.clone().filter(|_| !is_present).map(|info| (node, info)));
        self.set_info(node, info.filter(|_| is_present), scheduler);
    }

    fn set_info(&self, node: NodeId, info: Option<NodeInfo>, scheduler: &mut Scheduler) {
        if self.filter.lock().node(node) != info.as_ref() {
            self.filter.lock().set_node(node, info);
            scheduler.constraints_changed_on(node);
        }
    }
}

fn capped(sums: &HashMap<String, i128>) -> Quantities {
    sums.iter().map(|(name, &sum)| (name.clone(), sum.min(MAX_AMOUNT.into()) as i64)).collect()
}

/// The scheduler has one clone, and the cluster another.
#[derive(Clone)]
struct SharedFilter(Arc<Mutex<Filter>>);

impl SharedFilter {
    fn lock(&self) -> MutexGuard<'_, Filter> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Constraint for SharedFilter {
    fn suits(&self, request: &Request, node: NodeId, spec: &NodeSpec) -> bool {
        self.lock().suits(request, node, spec)
    }

    fn required_labels(&self, request: &Request) -> Selector {
        Constraint::required_labels(&*self.lock(), request)
    }

    fn kinship(&self, request: &Request) -> Option<u64> {
        self.lock().kinship(request.class)
    }

    fn filter(&self, request: &Request, node: NodeId) -> bool {
        self.lock().filter(request, node)
    }

    fn bearing(&self, request: &Request) -> Bearing {
        self.lock().bearing(request.class)
    }

    fn objection(&self, request: &Request, node: NodeId, spec: &NodeSpec) -> Option<&'static str> {
        self.lock().objection(request, node, spec)
    }

    fn ties(&self, gang: &[&Request]) -> Ties {
        Constraint::ties(&*self.lock(), gang)
    }

    fn preferences(&self, request: &Request, with_defaults: bool) -> Option<Box<dyn Preferences>> {
        self.lock().preferences(request.class, with_defaults)
    }

    fn placed(&mut self, request: &Request, node: NodeId) -> QueueingHint {
        self.lock().placed(request, node)
    }

    fn removed(&mut self, request: &Request, node: NodeId) -> QueueingHint {
        self.lock().removed(request, node)
    }
}
