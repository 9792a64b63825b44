//! One crowded cluster: things happen for a while, then demand stays as it is, then all work ends.

use apportion_core::{Millis, SECOND};

use crate::amounts::{NOTHING, plus};
use crate::books::{Owner, Pod, Shape, State, Task, When};
use crate::driver::Driver;
use crate::features::{Feature, Features};
use crate::generate::{Generator, Theme, leaves};
use crate::judge::reservations;
use crate::verdict::Verdict;

/// Keeps the sets of victims few enough to try them all.
const MOST_TASKS: usize = 32;

struct Scenario {
    make: Generator,
    features: Features,
    driver: Driver,
}

pub fn run(seed: u64, theme: Theme, verdict: Verdict) -> Verdict {
    run_with(seed, theme, Features::none(), verdict)
}

pub fn run_around(seed: u64, main: &[Feature], verdict: Verdict) -> Verdict {
    let mut features = Features::around(main, seed);
    run_with(seed, features.theme(), features, verdict)
}

fn run_with(seed: u64, theme: Theme, mut features: Features, verdict: Verdict) -> Verdict {
    let mut make = Generator::new(seed, theme);
    make.resources = features.resources().unwrap_or(make.resources);
    let tells_ties = (make.odds.rules > 0.0).then(|| make.dice.chance(0.6));
    let (books, settings) = (features.books(make.books()), features.settings(make.dice.settings()));
    let driver = Driver::new(books, settings, tells_ties, verdict);
    let mut scenario = Scenario { make, features, driver };
    scenario.play();
    scenario.driver.verdict
}

impl Scenario {
    fn play(&mut self) {
        self.settle_residents();
        if self.make.theme == Theme::Tight && self.make.dice.chance(0.5) {
            self.fill_guarantees();
        }
        if self.make.latecomer.is_some() {
            self.borrow();
        }
        for _ in 0..self.make.dice.pick(&[4, 6, 9, 14]) {
            self.random_event();
            let until = self.driver.books.now + self.make.dice.pick(&[0, 1, 5, 40]) * SECOND;
            if !self.driver.run_until(until) {
                return;
            }
            self.driver.advance_to(until);
        }
        self.driver.tell(|| "demand is steady".into());
        let steady_from = self.driver.books.now;
        if !self.driver.run_until(Millis::MAX) {
            return;
        }
        let evicted =
            self.driver.books.tasks_where(|it| it.waits() && it.waits_since > steady_from);
        self.driver.verdict.note("evictions that stopped under steady demand", !evicted.is_empty());
        if self.make.dice.chance(0.3) {
            self.drain();
        }
    }

    fn settle_residents(&mut self) {
        for node in 0..self.driver.books.nodes.len() {
            if self.make.dice.chance(self.make.odds.daemons * 2.0) {
                let job = self.driver.submit(self.make.owner(&self.driver.books), &[]);
                self.driver.adopt(job, &self.make.daemon(node), node, 0);
            } else if self.make.dice.chance(self.make.odds.daemons * 2.0) {
                let [residents, others] = [(); 2].map(|()| self.make.vector(&[0, 1]));
                self.driver.set_foreign_use(node, plus(residents, others), residents);
            }
        }
    }

    /// Brings each leaf just to its guarantee of cores, with a task that outranks most others.
    fn fill_guarantees(&mut self) {
        for leaf in leaves(&self.driver.books.queues) {
            let mut need = NOTHING;
            need[0] = self.driver.books.queues[leaf].guaranteed[0].unwrap_or(0);
            let pod =
                Pod { shape: Shape { need, ..Shape::default() }, priority: 9, ..Pod::default() };
            self.driver.submit(Owner { leaf, ..Owner::default() }, &[pod]);
        }
        self.driver.pass();
    }

    /// Fills the cluster, until a few jobs wait.
    fn borrow(&mut self) {
        self.make.is_early = true;
        while self.driver.books.tasks.len() < MOST_TASKS / 2
            && self.driver.books.contenders().len() < 2
        {
            let (owner, pods) = self.make.job(&self.driver.books);
            self.driver.submit(owner, &self.features.pods(pods));
            self.driver.run_until(self.driver.books.now);
        }
        self.make.is_early = false;
    }

    fn random_event(&mut self) {
        let Self { make, features, driver } = self;
        let (books, failures) = (&driver.books, make.odds.failures);
        let running = books.tasks_where(|it| it.runs() && !it.pod.resident);
        let task = (!running.is_empty()).then(|| make.dice.pick(&running));
        let node = make.dice.below(books.nodes.len());
        match task {
            Some(task) if make.dice.chance(0.15) => driver.finish(task),
            Some(task) if make.dice.chance(failures) => driver.fail(task),
            // A lower maximum may void a nomination, and no decision says so.
            Some(task) if make.dice.chance(0.04) && !books.tasks.iter().any(Task::is_nominated) => {
                let path: Vec<usize> = books.path(books.leaf_of(task)).collect();
                let queue = make.dice.pick(&path[..path.len() - 1]);
                driver.set_maximum(queue, features.bound(make.bound(1.0, &[2, 4])));
            }
            Some(task) if books.tasks[task].pod.budget.is_some() && make.dice.chance(0.1) => {
                driver.set_budget(make.dice.below(2), make.dice.below(4));
            }
            _ if books.nodes[node].is_down && make.dice.chance(0.3) => driver.set_down(node, false),
            Some(_)
                if make.dice.chance(failures / 2.0)
                    && books.tasks.iter().all(|it| it.state != State::Leaving { node }) =>
            {
                driver.set_down(node, true);
            }
            _ if books.tasks.len() < MOST_TASKS => {
                let (owner, pods) = make.job(books);
                driver.submit(owner, &features.pods(pods));
            }
            _ => {}
        }
    }

    /// Ends all that runs, again and again, until nothing more starts.
    fn drain(&mut self) {
        for (number, node) in self.driver.books.nodes.clone().into_iter().enumerate() {
            if node.foreign != NOTHING {
                self.driver.set_foreign_use(number, node.foreign_residents, node.foreign_residents);
            }
        }
        while self.driver.run_until(Millis::MAX) {
            let running = self
                .driver
                .books
                .tasks_where(|it| it.node(When::Now).is_some() && !it.pod.resident);
            if running.is_empty() {
                return reservations::judge_idle_cluster(
                    &self.driver.books,
                    &mut self.driver.verdict,
                );
            }
            running.into_iter().for_each(|task| self.driver.finish(task));
        }
    }
}
