//! Random settings, queues, nodes, jobs and policies.

use std::sync::Arc;

use apportion_core::policy::{Distinctions, Manifest, Needs, Scope, VictimInputs};
use apportion_core::*;
use rand::prelude::*;

use crate::policies::{Choice, Rule, TestFairness, TestVcores, TestVictims};
use crate::reference::rules::{Class, SSD};

/// With vcores and memory, more than the core's summaries have lanes for.
const DEVICES: [&str; 9] = ["gpu", "d1", "d2", "d3", "d4", "d5", "d6", "d7", "d8"];
const ZONES: [&str; 3] = ["east", "north", "west"];
const GIB: Amount = 1 << 30;

/// Classes that come together, since one needs the other.
const FAMILIES: [&[Class]; 8] = {
    use Class::*;
    [
        &[Tolerant, Ssd],
        &[Port],
        &[Port, Sidecar],
        &[Loner],
        &[Replica],
        &[Leader, Follower],
        &[Flock],
        &[Spread],
    ]
};

pub const LAYERS: [(&str, Amount); 5] =
    [("base", 40), ("runtime", 30), ("tools", 10), ("model", 40), ("app", 1)];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Theme {
    /// A little of everything.
    Mixed,
    /// Enough nodes, jobs and shapes to split pages and share mask bits.
    Large,
    /// Full nodes, deep trees of guarantees, and bursts of askers of few shapes.
    Contended,
    /// More holders of a layer than the core tries one by one.
    Warm,
}

pub struct Generator {
    pub random: StdRng,
    pub theme: Theme,
    devices: &'static [&'static str],
    requests: Vec<Arc<Request>>,
    names: usize,
    has_limits: bool,
    pub has_gpus: bool,
    /// Empty if the scenario has no constraint.
    pub classes: Vec<Class>,
}

impl Generator {
    pub fn new(seed: u64, has_gpus: bool) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let theme = match seed % 100 {
            99 => Theme::Large,
            49 => Theme::Warm,
            rest if rest % 2 == 0 => Theme::Contended,
            _ => Theme::Mixed,
        };
        let is_large = theme == Theme::Large;
        let devices = &DEVICES[..*[0, 0, 1, 2, DEVICES.len()].choose(&mut random).unwrap()];
        let devices = if is_large { &DEVICES } else { devices };
        let shapes = match theme {
            Theme::Large => 150,
            Theme::Contended => random.random_range(1..5),
            _ => random.random_range(1..8),
        };
        let has_limits = !is_large && random.random_bool(0.25);
        let mut generator = Self {
            random,
            theme,
            devices,
            requests: Vec::new(),
            names: 0,
            has_limits,
            has_gpus,
            classes: Vec::new(),
        };
        for _ in 0..generator.pick(&[0, 0, 1, 2, 4]) {
            let family = generator.pick(&FAMILIES);
            generator.classes.extend(family);
        }
        if generator.chance(0.3) {
            generator.classes.extend([Class::Fond, Class::Twin, Class::FondTwin]);
        }
        generator.requests = (0..shapes).map(|_| Arc::new(generator.request())).collect();
        for class in generator.classes.clone() {
            for _ in 0..1 + shapes / 4 {
                let mut request = Request { class: class as u64, ..generator.request() };
                // Only tasks without devices are spread by default.
                if matches!(class, Class::Twin | Class::FondTwin) && generator.chance(0.8) {
                    request.resources.retain(|name, _| name == VCORE || name == MEMORY);
                }
                generator.requests.push(Arc::new(request));
            }
        }
        generator
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    pub fn settings(&mut self) -> Settings {
        let order =
            self.pick(&[NodeOrder::Auto, NodeOrder::Auto, NodeOrder::Fair, NodeOrder::Binpacking]);
        let mut node_sort = NodeSort { order, ..NodeSort::default() };
        for name in [VCORE, MEMORY, "gpu", "d8"] {
            if self.chance(0.2) {
                node_sort.weights.insert(name.to_owned(), self.pick(&[0.0, 0.3, 1.0, 4.0]));
            }
        }
        Settings {
            backfill: self.pick(&[
                Backfill::None,
                Backfill::Easy,
                Backfill::Easy,
                Backfill::Greedy,
                Backfill::Greedy,
                if self.theme == Theme::Large { Backfill::Easy } else { Backfill::Conservative },
            ]),
            backfill_order: if self.chance(0.2) {
                BackfillOrder::Shortest
            } else {
                BackfillOrder::Rank
            },
            estimates: if self.chance(0.2) { Estimates::Recent } else { Estimates::Given },
            by_rank: self.tenure(0.15),
            reserve_after: self.pick(&[0, 10 * SECOND, MINUTE]),
            refresh: self.pick(&[0, 0, 15 * SECOND, 2 * MINUTE]),
            half_life: self.pick(&[MINUTE, HOUR, 7 * DAY]),
            period: self.pick(&[Period::Day, Period::Week, Period::Month]),
            node_sort,
            flavors: if self.has_gpus { self.flavors() } else { Flavors::new() },
            locality: self.chance(0.9),
            preemption: self.chance(0.95),
            quota_preemption: self.chance(0.6),
            always_share: self.chance(0.3),
            placements_per_pass: if self.chance(0.15) {
                self.pick(&[1, 3, 20])
            } else {
                usize::MAX
            },
            ..Settings::default()
        }
    }

    pub fn fairness(&mut self) -> TestFairness {
        use Rule::*;
        let rule = self.pick(&[DominantShare, Shortest, Deficit, Budget, Hash, Hash, Hash]);
        let needs = match rule {
            DominantShare | Shortest => Needs::default(),
            Deficit => Needs { share: true, history: true, ..Needs::default() },
            Budget => Needs { share: true, history: true, clock: false, hold: true },
            Hash => {
                let [share, history, clock, hold] = [0.5, 0.5, 0.3, 0.3].map(|it| self.chance(it));
                Needs { share, history, clock, hold }
            }
        };
        let is_flat = matches!(rule, Shortest) || self.chance(0.25);
        let scope = if is_flat { Scope::Flat } else { Scope::Tree };
        let by_arrival = Distinctions { estimate: matches!(rule, Shortest), ..Default::default() };
        let arrival_order =
            matches!(rule, DominantShare | Shortest | Deficit).then_some(by_arrival);
        let manifest = Manifest { needs, scope, arrival_order, ..Manifest::default() };
        let divides = needs.share && self.chance(0.15);
        TestFairness { rule, manifest, divides, shown: Default::default() }
    }

    pub fn vcores(&mut self) -> TestVcores {
        TestVcores { threaded: self.chance(0.7), strict: self.chance(0.3), ..Default::default() }
    }

    pub fn victims(&mut self) -> Option<TestVictims> {
        use Choice::*;
        let choice = self.pick(&[Priority, MostExcess, HashOfId, HashOfId, HashOfAll, HashOfAll]);
        let inputs = match choice {
            Priority | HashOfId => VictimInputs::default(),
            MostExcess => VictimInputs { asking: false, queue_excess: true },
            HashOfAll => VictimInputs { asking: self.chance(0.6), queue_excess: self.chance(0.6) },
        };
        let policy = TestVictims {
            manifest: Manifest::default(),
            choice,
            inputs,
            protects: self.chance(0.25),
        };
        self.chance(if self.theme == Theme::Contended { 0.98 } else { 0.6 }).then_some(policy)
    }

    /// Names recur from tree to tree, so queues are changed, drained and revived.
    pub fn queues(&mut self) -> QueueSpec {
        let (width, levels) = match self.theme {
            Theme::Large => (self.pick(&[1, 20]), 2),
            Theme::Contended => (self.pick(&[2, 3, 4]), self.pick(&[0, 1, 2, 4])),
            _ => (self.pick(&[1, 2, 4]), 2),
        };
        let children = (0..width).map(|position| self.queue(position, levels)).collect();
        QueueSpec { limits: self.limits(), ..QueueSpec::root(children) }
    }

    pub fn node(&mut self) -> NodeSpec {
        let cores = self.pick(&[2, 4, 4, 8, 16]);
        let mut resources = self.some_devices(0.6, &[1000, 2000, 4000]);
        resources.insert(VCORE.to_owned(), cores * 1000);
        resources.insert(MEMORY.to_owned(), self.pick(&[4, 8, 16]) * GIB);
        let name = format!("{}{}", self.pick(&["a", "m", "z"]), self.name());
        let mut labels = Labels::from([("zone".to_owned(), self.pick(&ZONES).to_owned())]);
        labels.extend(self.chance(0.4).then(|| (SSD.0.to_owned(), SSD.1.to_owned())));
        if self.has_gpus {
            self.add_gpus(&mut resources, &mut labels);
        }
        NodeSpec {
            speed: self.pick(&[1.0, 1.0, 0.5, 1.5]),
            labels: Arc::new(labels),
            ..NodeSpec::new(name, resources)
        }
    }

    /// In its resources, its speed, its labels, or all of them.
    pub fn changed_node(&mut self, old: NodeSpec) -> NodeSpec {
        let new = self.node();
        match self.random.random_range(0..4) {
            0 => NodeSpec { resources: new.resources, ..old },
            1 => NodeSpec { speed: new.speed, ..old },
            2 => NodeSpec { labels: new.labels, ..old },
            _ => NodeSpec { name: old.name, ..new },
        }
    }

    pub fn gang(&mut self) -> u32 {
        self.pick(&[0, 0, 0, 0, 1, 2, 3, 5])
    }

    pub fn foreign_use(&mut self) -> Quantities {
        let mut used = self.some_devices(0.1, &[1000]);
        used.insert(VCORE.to_owned(), self.pick(&[0, 0, 1000, 5000]));
        used.insert(MEMORY.to_owned(), self.pick(&[0, 0, 1, 6 * GIB]));
        used
    }

    pub fn job(&mut self, leaves: &[String], now: Millis) -> JobSpec {
        JobSpec {
            name: self.name().into(),
            queue: self.pick(leaves).into(),
            submitted: now - self.pick(&[0, 0, 0, MINUTE]),
            gang: self.gang(),
            user: self.pick(&[None, Some("ann"), Some("bob"), Some("cy")]).map(Arc::from),
            groups: ["dev", "ops", "guests"]
                .into_iter()
                .filter(|_| self.chance(0.4))
                .map(String::from)
                .collect(),
            application: self.pick(&[None, None, Some("x"), Some("y")]).map(Arc::from),
            lineage: self.pick(&[None, None, None, Some("web")]).map(Arc::from),
            ..JobSpec::default()
        }
    }

    /// Estimates share a grid with the clock's steps, so that ends often tie.
    pub fn task(&mut self) -> TaskSpec {
        let request = self.requests.choose(&mut self.random).unwrap().clone();
        TaskSpec {
            may_evict: self.chance(0.92),
            priority: self.pick(&[0, 0, 0, 0, -1, 1, 5]),
            estimate: self.chance(0.85).then(|| self.pick(&[10, 20, 30, 60, 600]) * SECOND),
            preemptible: self.chance(0.85),
            grace: self.pick(&[0, 0, 10 * SECOND, 30 * SECOND, 5 * MINUTE]),
            pod_set: self.pick(
                &[(0, 0), (0, 0), (1, 0), (2, 2)]
                    .map(|(number, minimum)| PodSetSpec { number, minimum }),
            ),
            critical: self.chance(0.03),
            resident: self.chance(0.03),
            request,
        }
    }

    fn name(&mut self) -> String {
        self.names += 1;
        self.names.to_string()
    }

    fn queue(&mut self, position: usize, levels_below: usize) -> QueueSpec {
        let is_contended = self.theme == Theme::Contended;
        let widths = if is_contended { [0, 0, 1, 2, 2] } else { [0, 0, 0, 1, 3] };
        let width = if levels_below > 0 { self.pick(&widths) } else { 0 };
        QueueSpec {
            guaranteed: self.bound(if is_contended { 0.55 } else { 0.3 }),
            max: self.bound(if is_contended { 0.1 } else { 0.2 }),
            max_applications: (self.has_limits && self.chance(0.2)).then(|| self.pick(&[1, 2, 4])),
            limits: self.limits(),
            weight: self.pick(&[UNIT_WEIGHT, UNIT_WEIGHT, 1, 700, 3000]),
            priority_offset: self.pick(&[0, 0, 0, -2, 3, i32::MAX]),
            priority_fence: self.chance(0.15),
            preemption: PreemptionRules {
                fence: self.chance(0.08),
                shielded: self.chance(0.08),
                delay: self.pick(&[0, 0, 10 * SECOND, 30 * SECOND]),
                within: self.chance(0.2),
                quota_delay: self.pick(&[None, Some(0), Some(20 * SECOND)]),
                by_rank: self.tenure(0.04),
            },
            admission: AdmissionRules {
                max_pending: self.chance(0.05).then(|| self.pick(&[0, 2, 6])),
                max_wait: self.chance(0.05).then(|| self.pick(&[0, 30 * SECOND, 2 * MINUTE])),
            },
            children: (0..width).map(|position| self.queue(position, levels_below - 1)).collect(),
            ..QueueSpec::named(format!("q{position}"))
        }
    }

    /// The reference asks about every victim for every asker, which takes too long in a large cluster.
    fn tenure(&mut self, probability: f64) -> Option<Millis> {
        let is_small = matches!(self.theme, Theme::Mixed | Theme::Contended);
        (is_small && self.chance(probability)).then(|| self.pick(&[0, 10 * SECOND, MINUTE, NEVER]))
    }

    fn limits(&mut self) -> Vec<LimitSpec> {
        let users = ["ann", NOBODY, WILDCARD].map(|name| Holder::User(name.into()));
        let groups = ["ops", "dev", WILDCARD].map(|name| Holder::Group(name.into()));
        let mut limits = Vec::new();
        for holder in users.into_iter().chain(groups) {
            if self.has_limits && self.chance(0.15) {
                let mut max = self.bound(0.5);
                max.retain(|name, _| name == VCORE || name == MEMORY || name.contains('@'));
                let max_applications = self.pick(&[None, None, Some(1), Some(3)]);
                limits.push(LimitSpec { holder, max, max_applications });
            }
        }
        limits
    }

    fn bound(&mut self, probability: f64) -> Quantities {
        let scale = if matches!(self.theme, Theme::Large | Theme::Warm) { 10 } else { 1 };
        let mut bound = self.some_devices(probability / 2.0, &[0, 1000, 3000]);
        for (name, unit) in [(VCORE, 1000), (MEMORY, GIB)] {
            if self.chance(probability) {
                bound.insert(name.to_owned(), self.pick(&[2, 5, 8, 20]) * unit * scale);
            }
        }
        if self.has_gpus {
            self.bound_flavors(&mut bound, probability);
        }
        bound
    }

    fn request(&mut self) -> Request {
        let mut resources = self.some_devices(0.4 / (1 + self.devices.len()) as f64, &[1000, 2000]);
        let cores = self.pick(&[0, 500, 1000, 1000, 2000, 2500, 4000, 8000]);
        resources.insert(VCORE.to_owned(), cores);
        // A byte too many is lost in the summaries' rounding, and must still count.
        let memory = self.pick(&[0, 1, 1, 2, 4]) * GIB + self.pick(&[0, 0, 1]);
        resources.insert(MEMORY.to_owned(), memory);
        let mut selector = Selector::new();
        if self.chance(0.2) {
            let zones = [self.pick(&ZONES).to_owned(), self.pick(&ZONES).to_owned()];
            selector.insert("zone".to_owned(), zones.into());
        }
        let threads = self.pick(&[None, Some(1), Some(2)]);
        let share = if self.theme == Theme::Warm { 0.6 } else { self.pick(&[0.0, 0.6]) };
        let layers = LAYERS.into_iter().filter(|_| self.chance(share));
        let image = layers.map(|(name, bytes)| Layer { name: name.into(), bytes }).collect();
        let mut request = Request { resources, threads, selector, image, ..Request::default() };
        if self.has_gpus {
            self.ask_for_gpus(&mut request);
        }
        request
    }

    fn some_devices(&mut self, probability: f64, amounts: &[Amount]) -> Quantities {
        let mut quantities = Quantities::new();
        for &name in self.devices {
            if self.chance(probability) {
                quantities.insert(name.to_owned(), self.pick(amounts));
            }
        }
        quantities
    }
}
