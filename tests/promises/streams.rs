//! A large job among small ones that never stop coming: promises 5 and 7.

use std::rc::Rc;

use apportion_core::policy::Scope;
use apportion_core::{Backfill, DAY, HOUR, Millis, NodeOrder, SECOND};

use crate::amounts::*;
use crate::books::{Books, Node, Owner, Pod, Queue, Selector, Shape};
use crate::driver::Driver;
use crate::features::Feature;
use crate::generate::Dice;
use crate::placer::Placer;
use crate::policies::{Order, Policies, Taste};
use crate::rules::Rule;
use crate::topology::{Level, Topology};
use crate::verdict::{Breach, Promise, Verdict};

/// No small job runs for longer.
const LONGEST: Millis = 100 * SECOND;
const NODE: i64 = 4;
/// How many jobs of each stream wait at all times, to take any room the moment that it is free.
const BACKLOG: usize = 2;

const PARENT: usize = 1;
const TEAM: usize = 2;
const SIBLING: usize = 3;
const STRANGER: usize = 4;
const SERVICES: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Obstacle {
    Nodes,
    Maximum,
    Limit,
}

struct Stream {
    dice: Dice,
    driver: Driver,
    resource: usize,
    feature: Option<Feature>,
    /// Whose small jobs keep coming.
    sources: Vec<Owner>,
    /// What all small jobs have in common.
    small: Pod,
    has_estimates: bool,
}

/// The large job is the best-ranked of those that want its nodes, maximum or limit.
pub fn starve(seed: u64, feature: Option<Feature>, verdict: Verdict) -> Verdict {
    let mut dice = Dice::new(seed);
    let obstacle =
        dice.pick(&[Obstacle::Nodes, Obstacle::Nodes, Obstacle::Maximum, Obstacle::Limit]);
    let sizes: &[i64] = dice.pick(&[&[NODE][..], &[NODE], &[NODE, NODE], &[2, NODE], &[3, 3]]);
    let (services, is_second, is_guaranteed) =
        (dice.maybe(0.4, &[1, 1, 2]), dice.chance(0.4), dice.chance(0.4));
    let (order, reserve_after) =
        (dice.pick(&[Order::Arrival, Order::Priority]), dice.pick(&[0, 10, 60]) * SECOND);
    let mut zones = vec![0; halves(feature) * (services + sizes.len() + 1 + dice.below(2))];
    zones.extend(is_second.then_some(1));

    let (resource, mut queues) = (resource(&mut dice, feature), queues());
    let (source, quota) =
        (dice.pick(&[TEAM, TEAM, SIBLING]), sizes.iter().sum::<i64>() + dice.pick(&[0, 1]));
    let shared = if source == TEAM { dice.pick(&[TEAM, PARENT]) } else { PARENT };
    match obstacle {
        Obstacle::Nodes => {}
        Obstacle::Maximum => queues[shared].max = bound(resource, quota),
        Obstacle::Limit => queues[shared].limit = bound(resource, quota),
    }
    if is_guaranteed {
        queues[shared].guaranteed =
            bound(resource, if obstacle == Obstacle::Nodes { 100 } else { quota });
    }
    // Neither flavor's quota alone then lets the gang in.
    let needs_a_mix = feature == Some(Feature::Flavors) && sizes.len() > 1 && dice.chance(0.5);
    for queue in queues.iter_mut().filter(|_| needs_a_mix) {
        for bound in [&mut queue.max, &mut queue.limit] {
            bound[GPU] = bound[GPU].map(|_| NODE * WHOLE);
        }
    }
    let mut stream = Stream::new(
        dice,
        books(queues, &zones, resource, order, reserve_after),
        resource,
        feature,
        verdict,
    );
    stream.sources.push(Owner { leaf: source, ..Owner::default() });
    // A borrower that is evicted again and again grows old, and would rank ahead by arrival.
    if stream.dice.chance(0.5) && !(is_guaranteed && order == Order::Arrival) {
        stream.sources.push(Owner { leaf: STRANGER, user: 1, ..Owner::default() });
    }
    let first = stream.dice.below(2);
    (first..first + services).for_each(|node| stream.serve_for_ever(node));
    if is_second {
        stream.block(zones.len() - 1);
    }
    let warm_up = stream.dice.pick(&[10, 70, 150]) * SECOND;
    stream.run(warm_up, |_| false);

    let rule = stream.dice.maybe(0.3, &[Rule::OneToANode(0), Rule::Together(0)]);
    let pods: Vec<Pod> =
        sizes.iter().map(|&it| Pod { priority: 1, ..stream.large(it, rule) }).collect();
    let large =
        stream.driver.submit(Owner { leaf: TEAM, gang: pods.len(), ..Owner::default() }, &pods);
    // It may wait for the backlog, then for quota, then for nodes, and move a few times. A service
    // stands out from small jobs only once it is twice as old as any, and reviews grow rarer.
    let patience = if services > 0 { 16 } else { 10 } * LONGEST;
    let breach = match obstacle {
        Obstacle::Nodes => "a large job starved for nodes",
        Obstacle::Maximum => "a large job starved under a maximum",
        Obstacle::Limit => "a large job starved under a limit",
    };
    let waited = stream.await_start(large, patience, (Promise::NobodyStarves, breach));
    let mut verdict = stream.driver.verdict;
    verdict
        .note("waits for a mix of flavors", waited && needs_a_mix && obstacle != Obstacle::Nodes);
    verdict.note("waits for nodes", waited && obstacle == Obstacle::Nodes);
    verdict.note("waits under a maximum", waited && obstacle == Obstacle::Maximum);
    verdict.note("waits under a limit", waited && obstacle == Obstacle::Limit);
    verdict.note("waits behind a job that wants other nodes", waited && is_second);
    verdict.note("waits beside a node that never drains", waited && services > 0);
    verdict.note("waits among guaranteed small jobs", waited && is_guaranteed);
    verdict
}

/// A gang loses a task, and its room to small jobs that the policy ranks ahead of it.
pub fn mend(seed: u64, feature: Option<Feature>, verdict: Verdict) -> Verdict {
    let mut dice = Dice::new(seed);
    let (members, resource, mut queues) =
        (dice.pick(&[2, 3]), resource(&mut dice, feature), queues());
    let (size, is_capped) = (dice.pick(&[3, NODE]), dice.chance(0.3));
    if is_capped {
        queues[PARENT].max = bound(resource, size * members as i64 + dice.pick(&[0, 1]));
    }
    let (zones, reserve_after) =
        (vec![0; halves(feature) * (members + 1)], dice.pick(&[10 * SECOND, HOUR]));
    let books = books(queues, &zones, resource, Order::Priority, reserve_after);
    let mut stream = Stream::new(dice, books, resource, feature, verdict);
    let pod = stream.large(size, Rule::None);
    let gang = stream.driver.submit(Owner { leaf: TEAM, gang: members, ..Owner::default() }, &[]);
    (0..members).for_each(|node| stream.driver.adopt(gang, &pod, node, 0));
    stream.small.priority = 1;
    stream.sources.push(Owner { leaf: stream.dice.pick(&[TEAM, SIBLING]), ..Owner::default() });
    stream.run(LONGEST / 2, |_| false);

    let (lost, loses_its_node) = (stream.dice.below(members), stream.dice.chance(0.5));
    if loses_its_node {
        stream.driver.set_down(lost, true);
    } else {
        stream.driver.withdraw(lost);
        stream.run(20 * SECOND, |_| false);
        stream.driver.add_task(gang, &pod);
    }
    // Its reservation may move a few times while the reviews are still frequent.
    let patience = if reserve_after == HOUR { 2 } else { 5 } * LONGEST;
    let waited = stream.await_start(gang, patience, (Promise::Mended, "a broken gang starved"));
    let mut verdict = stream.driver.verdict;
    verdict.note("gangs that lost a node", waited && loses_its_node);
    verdict.note("gangs whose task was replaced", waited && !loses_its_node);
    verdict.note("gangs mended under a maximum", waited && is_capped);
    verdict
}

fn resource(dice: &mut Dice, feature: Option<Feature>) -> usize {
    match feature {
        Some(Feature::Fractions | Feature::Flavors) => GPU,
        _ => dice.pick(&[0, GPU]),
    }
}

/// Some features split the nodes in two halves, of which each would do.
fn halves(feature: Option<Feature>) -> usize {
    if feature.is_none_or(|it| it == Feature::Fractions) { 1 } else { 2 }
}

/// Tells the halves apart, and has all that bounds GPUs bound each flavor instead.
fn split(books: &mut Books, feature: Feature) {
    let count = books.nodes.iter().filter(|it| it.zone == 0).count();
    for (number, node) in books.nodes.iter_mut().take(count).enumerate() {
        let half = 2 * number / count;
        match feature {
            Feature::Fractions => {}
            Feature::Flavors => node.flavor = Some(FLAVORS.start + half),
            Feature::Topology => node.rack = Some(half),
            Feature::Refusals => node.is_spot = half == 1,
        }
    }
    books.policies.placer =
        (feature == Feature::Refusals).then_some(Placer { refuses_from: 0, salt: count });
    for queue in Rc::make_mut(&mut books.queues).iter_mut().filter(|_| feature == Feature::Flavors)
    {
        for bound in [&mut queue.guaranteed, &mut queue.max, &mut queue.limit] {
            let gpus = bound[GPU].take();
            bound[FLAVORS].fill(gpus);
        }
    }
}

fn amount(resource: usize, amount: i64) -> Vector {
    std::array::from_fn(|it| if it == resource { amount * unit(it) } else { 0 })
}

fn bound(resource: usize, amount: i64) -> Bound {
    std::array::from_fn(|it| (it == resource).then_some(amount * unit(it)))
}

fn queues() -> Vec<Queue> {
    let paths = [
        "root",
        "root.parent",
        "root.parent.team",
        "root.parent.sibling",
        "root.stranger",
        "root.services",
    ];
    let parent =
        |path: &str| paths.iter().position(|it| Some(*it) == path.rsplit_once('.').map(|it| it.0));
    let mut queues =
        paths.map(|path| Queue { path: path.into(), parent: parent(path), ..Queue::default() });
    queues[SERVICES].rules.shielded = true;
    queues.into()
}

fn books(
    queues: Vec<Queue>,
    zones: &[usize],
    resource: usize,
    order: Order,
    reserve_after: Millis,
) -> Books {
    let size = amount(resource, NODE);
    Books {
        now: DAY,
        backfill: Backfill::Greedy,
        reserve_after,
        policies: Policies {
            order,
            scope: Scope::Tree,
            holds_some: false,
            taste: Taste::Priority,
            placer: None,
        },
        queues: Rc::new(queues),
        nodes: zones.iter().map(|&zone| Node { size, zone, ..Node::default() }).collect(),
        jobs: Vec::new(),
        tasks: Vec::new(),
        budgets: Vec::new(),
    }
}

impl Stream {
    fn new(
        mut dice: Dice,
        mut books: Books,
        resource: usize,
        feature: Option<Feature>,
        verdict: Verdict,
    ) -> Self {
        books.policies.scope = dice.pick(&[Scope::Tree, Scope::Flat]);
        let mut settings = dice.settings();
        if let Some(feature) = feature {
            split(&mut books, feature);
            settings.node_sort.order = dice.pick(&[settings.node_sort.order, NodeOrder::Auto]);
        }
        let mut driver = Driver::new(books, settings, Some(dice.chance(0.5)), verdict);
        driver.judges_passes = false;
        let has_estimates = dice.chance(0.5);
        Self {
            dice,
            driver,
            resource,
            feature,
            sources: Vec::new(),
            small: Pod::default(),
            has_estimates,
        }
    }

    fn pod(&self, size: i64, rule: Rule) -> Pod {
        let shape = Shape {
            need: amount(self.resource, size),
            selector: Selector::Zone(0),
            rule,
            ..Shape::default()
        };
        Pod { shape, ..Pod::default() }
    }

    /// A task of the job that must not starve.
    fn large(&mut self, size: i64, rule: Rule) -> Pod {
        let mut pod = self.pod(size, rule);
        match self.feature {
            Some(Feature::Fractions) => pod.shape.need[GPU] -= self.dice.pick(&[0, 0, 2]),
            Some(Feature::Topology) => {
                pod.shape.topology = Topology { required: Some(Level::Rack), preferred: None };
            }
            _ => {}
        }
        pod
    }

    /// Starts a task that never ends, whatever its age and estimate suggest.
    fn serve_for_ever(&mut self, node: usize) {
        let estimate = self.dice.pick(&[None, None, Some(10 * SECOND), Some(30 * DAY)]);
        let pod = Pod { estimate, resident: self.dice.chance(0.2), ..self.pod(1, Rule::None) };
        let job = self.driver.submit(Owner { leaf: SERVICES, user: 2, ..Owner::default() }, &[]);
        self.driver.adopt(job, &pod, node, self.dice.pick(&[0, HOUR]));
    }

    /// Fills the node for good, and has the best-ranked job of all wait for it.
    fn block(&mut self, node: usize) {
        let mut pod = Pod { priority: 2, ..self.pod(NODE, Rule::None) };
        pod.shape.selector = Selector::Node(node);
        let owner = Owner { leaf: SERVICES, user: 2, ..Owner::default() };
        let job = self.driver.submit(owner, &[]);
        self.driver.adopt(job, &pod, node, 0);
        self.driver.submit(owner, &[pod]);
    }

    fn top_up(&mut self) {
        for owner in self.sources.clone() {
            let books = &self.driver.books;
            let waiting = books.tasks_where(|it| {
                it.waits() && it.pod.lasts.is_some() && books.leaf(it.job) == owner.leaf
            });
            for _ in waiting.len()..BACKLOG {
                let lasts = Some(LONGEST - self.dice.below(60_000) as Millis);
                let size = self.dice.pick(&[1, 1, 2]);
                let Pod { mut shape, .. } = self.pod(size, Rule::None);
                if self.feature == Some(Feature::Fractions) {
                    shape.need[GPU] -= self.dice.pick(&[3, 4, 7]);
                }
                let pod = Pod {
                    shape,
                    lasts,
                    estimate: lasts.filter(|_| self.has_estimates),
                    ..self.small
                };
                self.driver.submit(owner, &[pod]);
            }
        }
    }

    /// For so long, or until it is done.
    fn run(&mut self, time: Millis, is_done: impl Fn(&Books) -> bool) {
        let end = self.driver.books.now + time;
        for _ in 0..5000 {
            self.top_up();
            let Some(now) = self.driver.next_instant().filter(|&it| it <= end) else {
                return self.driver.advance_to(end);
            };
            self.driver.advance_to(now);
            self.driver.pass();
            if is_done(&self.driver.books) {
                return;
            }
        }
        panic!("time stands still");
    }

    /// Returns whether it had to wait.
    fn await_start(&mut self, job: usize, patience: Millis, breach: Breach) -> bool {
        let from = self.driver.books.now;
        let has_started =
            |books: &Books| books.count(job, |it| it.runs()) >= books.jobs[job].owner.gang;
        self.run(patience, has_started);
        self.driver.verdict.require(has_started(&self.driver.books), breach, job);
        let waited = self.driver.books.now > from;
        self.driver.verdict.note("waits", waited);
        waited
    }
}
