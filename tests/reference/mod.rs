//! A plain scheduler that says what the core must decide.
//!
//! For every allocation it ranks all claimants, and scores and sorts all nodes. For every asker it
//! judges all running tasks and tries all nodes, on a copy of the books. Nodes, queues, jobs and
//! tasks are named by their serial numbers, and events must be valid.
//!
//! Two searches are too long to repeat plainly, and the judge of the promises checks those. For a
//! gang's arrangement it calls the core's, which is a pure function. Where the core looks for a
//! better layout to evict for, it checks the core's plan and adopts it.

mod admission;
mod amendments;
mod arrangements;
mod askers;
mod bids;
mod by_rank;
mod devices;
mod estimates;
mod events;
mod flavors;
mod forecast;
mod grants;
mod harms;
mod history;
mod laws;
mod limits;
mod order;
mod outcome;
mod pass;
mod placement;
mod plans;
mod preemption;
pub mod preferences;
mod profile;
mod promises;
mod prospect;
mod ranking;
mod reach;
mod reservations;
pub mod rules;
mod selection;
mod shares;
mod state;
mod typical;
mod vector;
mod victims;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use apportion_core::policy::{Fairness, Processor, Scorer, Vcores, Victims, View};
use apportion_core::{MEMORY, Millis, QueueSpec, Settings, VCORE};

pub use outcome::{Act, Cause, Hint, Outcome, Start};
use rules::Sites;
use state::{Job, Node, Promise, Queue, Reservation, Task};

pub struct Reference {
    settings: Settings,
    fairness: Box<dyn Fairness>,
    vcores: Option<Box<dyn Vcores>>,
    victims: Option<Box<dyn Victims>>,
    placement: Option<Box<dyn Scorer>>,
    /// How many tasks the typical requests count.
    typical_tasks: usize,
    kinds: BTreeSet<Kind>,
    view: Arc<View>,
    now: Millis,
    refreshed_at: Millis,
    /// When it last looked for jobs to reserve for behind the head, and the passes since.
    last_look: Option<(Millis, usize)>,
    must_refresh: bool,
    resources: Vec<String>,
    nodes: Vec<Node>,
    /// Those that nodes had before they changed.
    former_processors: Vec<Processor>,
    /// Counts the tasks that run, are leaving or are promised room.
    pub sites: Sites,
    pub has_rules: bool,
    /// The plans that the core has made in this pass, and the reference has yet to.
    pub hints: VecDeque<Hint>,
    /// Parents come before their children.
    queues: Vec<Queue>,
    jobs: Vec<Job>,
    tasks: Vec<Task>,
    /// By precedence, then oldest first.
    reservations: Vec<Reservation>,
    /// Oldest first.
    promises: Vec<Promise>,
    /// Those that are out of that list while a pass goes through it.
    unserved_promises: VecDeque<Promise>,
    /// With each job, the latest last.
    run_times: Vec<(estimates::Owner, usize, Millis)>,
    /// By queue and lineage, those of jobs that have gone, and when they did.
    bequests: BTreeMap<(usize, Arc<str>), (Millis, Vec<Millis>)>,
    /// It has cut a search short, so that its decisions no longer bind the core.
    pub is_out_of_its_depth: bool,
    /// Whether the last search for an arrangement gave up in some domain.
    has_given_up: bool,
    pub counts: Counts,
}

/// A node, how many former processors there were then, and the flavors that it had.
type Kind = (usize, usize, Vec<(usize, usize)>);

/// How often each mechanism has acted.
pub type Counts = BTreeMap<&'static str, u64>;

impl Reference {
    pub fn new(settings: Settings, fairness: Box<dyn Fairness>, now: Millis) -> Self {
        let mut reference = Self {
            settings,
            fairness,
            vcores: None,
            victims: None,
            placement: None,
            typical_tasks: 0,
            kinds: BTreeSet::new(),
            unserved_promises: VecDeque::new(),
            view: Arc::default(),
            now,
            refreshed_at: now,
            last_look: None,
            must_refresh: true,
            resources: vec![VCORE.to_owned(), MEMORY.to_owned()],
            nodes: Vec::new(),
            former_processors: Vec::new(),
            sites: Sites::default(),
            has_rules: false,
            hints: VecDeque::new(),
            queues: Vec::new(),
            jobs: Vec::new(),
            tasks: Vec::new(),
            reservations: Vec::new(),
            promises: Vec::new(),
            run_times: Vec::new(),
            bequests: BTreeMap::new(),
            is_out_of_its_depth: false,
            has_given_up: false,
            counts: Counts::new(),
        };
        reference.directory().resources = reference.resources.clone();
        reference.set_queues(&QueueSpec::root(Vec::new()));
        reference
    }

    fn count(&mut self, mechanism: &'static str) {
        *self.counts.entry(mechanism).or_default() += 1;
    }
}
