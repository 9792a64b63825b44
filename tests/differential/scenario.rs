//! One scenario: a random cluster, then rounds of random events, each followed by a pass.

use std::collections::BTreeSet;
use std::collections::HashSet;

use apportion_core::{DAY, HOUR, Layer, MINUTE, Millis, SECOND, VCORE};
use rand::prelude::*;

use crate::generate::{Generator, LAYERS, Theme};
use crate::pair::Pair;
use crate::reference::rules::Resident;
use crate::reference::{Counts, Start};

/// The first of June 2020, which begins a day, a week and a month.
const NEW_PERIOD: Millis = 18_414 * DAY;

/// Up to this many holders of a layer, the core tries them one by one.
const FEW_HOLDERS: usize = 96;

pub const CUT_SHORT: &str = "scenarios that were too much for the reference";

struct Scenario {
    make: Generator,
    pair: Pair,
    /// Tasks of another scheduler, which the rules count.
    strangers: Vec<Resident>,
}

pub fn run(seed: u64, has_gpus: bool) -> Counts {
    let mut make = Generator::new(seed, has_gpus);
    let start = NEW_PERIOD - make.pick(&[MINUTE, 3 * MINUTE, DAY + MINUTE]);
    let pair = Pair::new(make.settings(), make.fairness(), start);
    let mut scenario = Scenario { make, pair, strangers: Vec::new() };
    scenario.set_up();
    let (rounds, most_events) = match scenario.make.theme {
        Theme::Large | Theme::Warm => (12, 30),
        Theme::Contended => (20, 4),
        Theme::Mixed => (25, 5),
    };
    for _ in 0..rounds {
        if scenario.pair.reference.is_out_of_its_depth {
            scenario.note(CUT_SHORT);
            break;
        }
        scenario.let_time_pass();
        for _ in 0..scenario.make.random.random_range(0..=most_events) {
            scenario.random_event();
        }
        let starts = scenario.pair.pass();
        scenario.count(&starts);
    }
    scenario.pair.reference.counts
}

impl Scenario {
    fn set_up(&mut self) {
        if !self.make.classes.is_empty() {
            self.pair.add_constraint();
        }
        self.pair.set_queues(self.make.queues());
        if self.make.chance(0.3) {
            self.pair.set_vcores(self.make.vcores());
        }
        self.pair.set_victims(self.make.victims());
        if self.make.has_gpus {
            self.pair.set_placement(self.make.placement());
        }
        let (nodes, jobs) = match self.make.theme {
            Theme::Mixed => (self.make.pick(&[1, 1, 2, 3, 6, 14]), self.make.pick(&[0, 3, 15])),
            Theme::Large => (self.make.pick(&[20, 130]), 200),
            Theme::Contended => (self.make.pick(&[1, 2, 4, 8, 14]), 0),
            Theme::Warm => (self.make.pick(&[110, 200]), 20),
        };
        (0..nodes).for_each(|_| self.pair.add_node(self.make.node()));
        for node in 0..nodes {
            self.pair.set_tainted(node, self.make.chance(0.1));
        }
        for (layer, _) in LAYERS {
            let share = self.make.pick(&[0.1, 0.5, 0.95]);
            let holders: Vec<usize> = (0..nodes).filter(|_| self.make.chance(share)).collect();
            holders.into_iter().for_each(|node| self.pair.set_layer_cached(node, layer, true));
        }
        (0..jobs).for_each(|_| self.submit());
        if self.make.theme == Theme::Contended {
            (0..2).for_each(|_| self.burst(2 * nodes));
            self.pair.pass();
        }
    }

    /// Many jobs of one kind, in two leaves at most.
    fn burst(&mut self, jobs: usize) {
        let leaves = [(); 2].map(|()| self.make.pick(&self.pair.witness.leaves));
        let task = self.make.task();
        for _ in 0..jobs {
            let job = self.pair.submit(self.make.job(&leaves, self.pair.core.now()));
            self.pair.add_tasks(job, &task, self.make.pick(&[1, 2, 3, 5]));
        }
    }

    /// Most victims wait again when their grace is up. Some end for good, and some are late.
    fn stop_victims(&mut self) {
        let now = self.pair.core.now();
        for task in self.pair.tasks_where(|task| task.leaves_by.is_some_and(|end| end <= now)) {
            match self.make.random.random_range(0..20) {
                0..15 => self.pair.requeue(task),
                15..18 => self.pair.finish(task),
                _ => {}
            }
        }
    }

    fn let_time_pass(&mut self) {
        let step = match self.make.chance(0.02) {
            true => 9 * HOUR,
            false => self.make.pick(&[0, 1, 10 * SECOND, 10 * SECOND, 20 * SECOND, 30 * SECOND]),
        };
        self.pair.advance_to(self.pair.core.now() + step);
        self.stop_victims();
        let most = if self.make.theme == Theme::Contended { 0.05 } else { 0.3 };
        let share = self.make.pick(&[0.0, most / 3.0, most]);
        for task in self.pair.tasks_where(|task| task.start.is_some()) {
            if self.make.chance(share) {
                self.pair.finish(task);
            }
        }
    }

    /// `None` if there is nothing for the event to happen to.
    fn random_event(&mut self) -> Option<()> {
        match self.make.random.random_range(0..150) {
            0..40 => self.submit(),
            40..52 => self.any_job().map(|job| self.add_tasks(job))?,
            52..58 => self.any_task(false).map(|task| self.pair.finish(task))?,
            58..63 => self.any_task(true).map(|task| self.pair.undo_placement(task))?,
            63..67 => self.any_task(true).map(|task| self.pair.requeue(task))?,
            67..73 => self.any_job().map(|job| self.pair.remove_job(job))?,
            73..78 => {
                let (job, node) = (self.any_job()?, self.any_node()?);
                let since = self.pair.core.now() - self.make.pick(&[0, 10 * SECOND, HOUR]);
                self.pair.adopt(job, &self.make.task(), node, since);
            }
            78..81 => self.any_node().map(|node| self.fail_node(node))?,
            81..86 => self.any_node().map(|node| self.pair.set_node_online(node, true))?,
            86..88 => self.pair.add_node(self.make.node()),
            88..92 => {
                let node = self.any_node()?;
                self.pair.set_foreign_use(node, self.make.foreign_use());
            }
            92..94 => self.pair.set_queues(self.make.queues()),
            94..97 => self.pair.set_fairness(self.make.fairness()),
            97..98 => self.pair.set_vcores(self.make.vcores()),
            98 if self.make.has_gpus => self.pair.set_placement(self.make.placement()),
            100..102 => self.pair.set_victims(self.make.victims()),
            102..108 => {
                let tasks = self.pair.tasks_where(|task| task.leaves_by.is_some());
                self.pair.refuse_eviction(*tasks.choose(&mut self.make.random)?);
                self.note("evictions refused");
            }
            108..113 => {
                let task = self.any_task(true)?;
                self.pair.set_protected(task, self.make.chance(0.7));
                self.note("changes of protection");
            }
            113..119 => {
                let (node, (layer, _)) = (self.any_node()?, self.make.pick(&LAYERS));
                self.pair.set_layer_cached(node, layer, self.make.chance(0.6));
            }
            119..125 if self.make.theme == Theme::Contended => self.burst(8),
            119..125 => self.submit(),
            125..131 => self.any_node().map(|node| self.change_node(node))?,
            131..137 => self.any_job().map(|job| self.change_gang(job))?,
            137..141 => {
                let node = self.any_node()?;
                self.pair.set_tainted(node, self.make.chance(0.4))?;
                self.note("changes of a taint");
            }
            141..145 => self.move_stranger()?,
            145..147 => {
                let is_running = self.make.chance(0.7);
                self.any_task(is_running).map(|task| self.pair.withdraw(task))?;
                self.note("tasks withdrawn");
            }
            147..150 => {
                let by = self.pair.core.now() + self.make.pick(&[0, 30 * SECOND, 5 * MINUTE]);
                self.any_task(true).map(|task| self.pair.expect_exit(task, by))?;
                self.note("exits that others began");
            }
            _ => self.pair.set_settings(self.make.settings()),
        }
        Some(())
    }

    fn submit(&mut self) {
        let job = self.pair.submit(self.make.job(&self.pair.witness.leaves, self.pair.core.now()));
        (0..self.make.pick(&[1, 1, 2, 3])).for_each(|_| self.add_tasks(job));
    }

    fn add_tasks(&mut self, job: usize) {
        self.pair.add_tasks(job, &self.make.task(), self.make.pick(&[1, 1, 2, 3, 6]));
    }

    fn change_node(&mut self, node: usize) {
        let record = &self.pair.witness.nodes[&node];
        let (spec, is_busy) =
            (self.make.changed_node(record.spec.clone()), !record.used.is_empty());
        if is_busy && spec != record.spec {
            self.note("changes of a busy node");
        }
        self.pair.update_node(node, spec);
    }

    fn change_gang(&mut self, job: usize) {
        let (record, size) = (&self.pair.witness.jobs[&job], self.make.gang());
        if size.max(1) != record.spec.gang.max(1) {
            self.note(match record.started {
                0 => "changes of a waiting gang",
                _ => "changes of a running gang",
            });
        }
        self.pair.set_gang(job, size);
    }

    fn move_stranger(&mut self) -> Option<()> {
        if self.make.chance(0.5)
            && let Some(stranger) = self.strangers.pop()
        {
            self.pair.count_stranger(stranger, -1);
        } else {
            let stranger = (*self.make.classes.choose(&mut self.make.random)?, self.any_node()?);
            self.strangers.push(stranger);
            self.pair.count_stranger(stranger, 1);
        }
        self.note("strangers that came or went");
        Some(())
    }

    /// Its tasks either stay in the books or wait again, and then the node may go for good.
    fn fail_node(&mut self, node: usize) {
        self.pair.set_node_online(node, false);
        if self.make.chance(0.6) {
            for task in self.pair.tasks_where(|task| task.start.is_some_and(|it| it.node == node)) {
                self.pair.requeue(task);
            }
            if self.make.chance(0.3) {
                self.pair.remove_node(node);
            }
        }
    }

    fn any_node(&mut self) -> Option<usize> {
        self.pair.witness.nodes.keys().copied().choose(&mut self.make.random)
    }

    fn any_job(&mut self) -> Option<usize> {
        self.pair.witness.jobs.keys().copied().choose(&mut self.make.random)
    }

    fn any_task(&mut self, is_running: bool) -> Option<usize> {
        let tasks = self.pair.tasks_where(|task| task.start.is_some() == is_running);
        tasks.choose(&mut self.make.random).copied()
    }

    fn note(&mut self, mechanism: &'static str) {
        *self.pair.reference.counts.entry(mechanism).or_default() += 1;
    }

    /// Adds what the reference does not count itself.
    fn count(&mut self, starts: &[Start]) {
        let Pair { core, reference, witness, .. } = &mut self.pair;
        let is_unlike =
            |start: &&Start| start.cores != witness.tasks[&start.task].request.resources[VCORE];
        let unlike = starts.iter().filter(is_unlike).count();
        *reference.counts.entry("grants unlike the request").or_default() += unlike as u64;
        let is_common = |layer: &Layer| reference.holders_of(&layer.name) > FEW_HOLDERS;
        let images = starts.iter().map(|start| &witness.tasks[&start.task].request.image);
        let common =
            images.filter(|image| !image.is_empty() && image.iter().all(is_common)).count();
        *reference.counts.entry("placements among many holders of their layers").or_default() +=
            common as u64;
        if self.make.theme == Theme::Large {
            let waiting = || witness.tasks.values().filter(|task| task.start.is_none());
            let shapes: HashSet<_> = waiting().map(|task| &task.request).collect();
            let jobs: BTreeSet<_> = waiting().map(|task| task.job).collect();
            let at_scale = shapes.len() > 64 && jobs.len() > 64 && core.resources().len() > 8;
            *reference.counts.entry("passes at scale").or_default() += u64::from(at_scale);
        }
    }
}
