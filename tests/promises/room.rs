//! What is free for one job, and every arrangement of tasks in it.

use crate::amounts::*;
use crate::books::{Books, Quota, Reservation, Task, When};
use crate::devices::{self, Fraction, Lies};
use crate::rules::Rule;
use crate::topology::REQUIRED;
use crate::victims::Reading;

/// A node for each task.
pub type Arrangement = Vec<usize>;

#[derive(Clone)]
pub struct Room<'a> {
    books: &'a Books,
    job: usize,
    /// `None` for a node that takes nothing. The GPUs that fractions share count as free here.
    pub nodes: Vec<Option<Vector>>,
    fractions: Vec<Fraction>,
    pub quotas: Vec<(Quota, Vector)>,
    /// The rule and node of each task that has a rule.
    placed: Vec<(Rule, usize)>,
    heeds_rules: bool,
    /// For the devices that are held, and the domain of tasks that are being evicted.
    reading: Reading,
}

fn fraction(task: &Task, node: usize) -> Option<Fraction> {
    let (amount, lies) = (task.fraction(), task.device.map_or(Lies::WhereItFits, Lies::On));
    (amount > 0).then_some(Fraction { node, amount, lies })
}

impl<'a> Room<'a> {
    pub fn at(books: &'a Books, job: usize, when: When) -> Self {
        Self::beside(books, job, |task| task.node(when))
    }

    /// What a task that starts now may take. Nominations have first call on what is coming free.
    pub fn free(books: &'a Books, job: usize) -> Self {
        let [now, settled, mut room] =
            [When::Now, When::Settled, When::Ever].map(|when| Self::at(books, job, when));
        let least = |(a, b): (Vector, Vector)| std::array::from_fn(|it| a[it].min(b[it]));
        for node in 0..books.nodes.len() {
            let (ever, is_shared) = (room.nodes[node], room.has_fractions(node));
            room.nodes[node] = now.nodes[node].zip(settled.nodes[node]).map(least);
            // Nothing says how what comes free is pooled among shared devices.
            if let Some((free, ever)) = room.nodes[node].as_mut().zip(ever).filter(|_| is_shared) {
                free[GPU] = ever[GPU];
            }
        }
        room
    }

    /// With only the tasks that `stay`, and of foreign use only what never leaves.
    pub fn at_best(books: &'a Books, job: usize, stays: impl Fn(&Task) -> bool) -> Self {
        let mut room = Self::beside(books, job, |it| it.node(When::Ever).filter(|_| stays(it)));
        for (free, node) in room.nodes.iter_mut().zip(&books.nodes) {
            *free = free.map(|free| plus(free, minus(node.foreign, node.foreign_residents)));
        }
        room
    }

    /// With all foreign use, and the tasks for which this gives a node.
    pub fn beside(books: &'a Books, job: usize, node_of: impl Fn(&Task) -> Option<usize>) -> Self {
        let nodes = books.nodes.iter().map(|it| (!it.is_down).then(|| minus(it.size, it.foreign)));
        let quotas = books.quotas(job).map(|it| (it, ceiling(books.bound(it)))).collect();
        let mut room = Self {
            books,
            job,
            nodes: nodes.collect(),
            fractions: vec![],
            quotas,
            placed: vec![],
            heeds_rules: true,
            reading: Reading::Strict,
        };
        for task in &books.tasks {
            let Some(node) = node_of(task) else { continue };
            room.change(task, node, minus);
            room.fractions.extend(fraction(task, node));
            if task.pod.shape.rule != Rule::None {
                room.placed.push((task.pod.shape.rule, node));
            }
        }
        room
    }

    fn change(&mut self, task: &Task, node: usize, by: fn(Vector, Vector) -> Vector) {
        self.nodes[node] = self.nodes[node].map(|free| by(free, without_fraction(task.need())));
        for (quota, free) in &mut self.quotas {
            if self.books.binds(*quota, task.job) {
                *free = by(*free, self.books.nodes[node].charge(task.need()));
            }
        }
    }

    /// Once these running tasks are gone.
    pub fn without(&self, tasks: impl Iterator<Item = usize>) -> Self {
        let mut room = self.clone();
        for task in tasks.map(|it| &self.books.tasks[it]) {
            let node = task.node(When::Now).expect("a victim has a node");
            room.change(task, node, plus);
            let position = room.placed.iter().position(|&it| it == (task.pod.shape.rule, node));
            position.map(|it| room.placed.swap_remove(it));
            let position = room.fractions.iter().position(|&it| Some(it) == fraction(task, node));
            position.map(|it| room.fractions.swap_remove(it));
        }
        room
    }

    /// Less what other jobs have reserved.
    pub fn outside<'r>(self, reservations: impl IntoIterator<Item = &'r Reservation>) -> Self {
        let job = self.job;
        self.less(reservations.into_iter().filter(|it| it.job != job))
    }

    pub fn less<'r>(mut self, reservations: impl IntoIterator<Item = &'r Reservation>) -> Self {
        for reservation in reservations {
            for &(node, amounts) in &reservation.nodes {
                self.nodes[node] =
                    self.nodes[node].map(|free| minus(free, without_fraction(amounts)));
                let (amount, lies) = (amounts[GPU] % WHOLE, Lies::Reserved);
                self.fractions.extend((amount > 0).then_some(Fraction { node, amount, lies }));
            }
            for (quota, free) in &mut self.quotas {
                let reserved = reservation.quotas.iter().filter(|it| it.0 == *quota);
                *free = reserved.fold(*free, |free, it| minus(free, it.1));
            }
        }
        self
    }

    /// With nothing overdrawn, so that all that a victim frees can be taken. Nothing says whether
    /// that holds for a shared device too.
    pub fn forgiving_debts(mut self) -> Self {
        let is_lenient = self.reading == Reading::Lenient;
        for node in 0..self.nodes.len() {
            let Some(owed) = self.nodes[node] else { continue };
            let (mut free, is_shared) = (owed.map(|it| it.max(0)), self.has_fractions(node));
            if is_shared && is_lenient {
                self.fractions.retain(|it| it.node != node || it.lies != Lies::Reserved);
                while !self.admits(node, free[GPU], &[]) {
                    free[GPU] += WHOLE;
                }
            } else if is_shared {
                free[GPU] = owed[GPU];
            }
            self.nodes[node] = Some(free);
        }
        self
    }

    pub fn read(self, reading: Reading) -> Self {
        Self { reading, ..self }
    }

    pub fn ignoring_rules(self) -> Self {
        Self { heeds_rules: false, ..self }
    }

    pub fn ignoring_quotas(self) -> Self {
        Self { quotas: Vec::new(), ..self }
    }

    pub fn has_quota(&self, charge: Vector) -> bool {
        self.quotas.iter().all(|&(_, free)| fits(charge, free))
    }

    /// What the tasks that are arranged on the node need of it.
    pub fn share(&self, tasks: &[usize], nodes: &[usize], node: usize) -> Vector {
        let there = tasks.iter().zip(nodes).filter(|it| *it.1 == node);
        there.fold(NOTHING, |sum, (&task, _)| plus(sum, self.books.tasks[task].need()))
    }

    pub fn lacks(&self, tasks: &[usize], nodes: &[usize], node: usize) -> Which {
        let (need, free) = (self.share(tasks, nodes, node), self.nodes[node].unwrap_or(NOTHING));
        let mut lacks = lacking(need, free);
        if need[GPU] > 0 && !lacks[GPU] {
            let there = tasks.iter().zip(nodes).filter(|it| *it.1 == node);
            let coming: Vec<Fraction> =
                there.filter_map(|it| fraction(&self.books.tasks[*it.0], node)).collect();
            let wholes = need[GPU] - coming.iter().map(|it| it.amount).sum::<i64>();
            lacks[GPU] = !self.admits(node, free[GPU] - wholes, &coming);
        }
        lacks
    }

    fn admits(&self, node: usize, gpus: i64, coming: &[Fraction]) -> bool {
        let there: Vec<Fraction> =
            self.fractions.iter().copied().filter(|it| it.node == node).collect();
        devices::admit(gpus / WHOLE, &there, coming, self.reading)
    }

    pub fn has_fractions(&self, node: usize) -> bool {
        self.fractions.iter().any(|it| it.node == node)
    }

    pub fn takes(&self, tasks: &[usize], nodes: &[usize]) -> bool {
        self.has_quota(self.books.charge(tasks, nodes))
            && self.keeps_topology(tasks, nodes)
            && (0..tasks.len()).all(|it| self.takes_one(tasks, nodes, it))
            && self.rules_allow(tasks, nodes)
    }

    fn takes_one(&self, tasks: &[usize], nodes: &[usize], position: usize) -> bool {
        let node = nodes[position];
        self.books.suits(tasks[position], node)
            && self.nodes[node].is_some()
            && self.lacks(tasks, nodes, node) == NONE
    }

    fn keeps_topology(&self, tasks: &[usize], nodes: &[usize]) -> bool {
        self.books.keeps(REQUIRED, tasks, nodes, self.reading)
    }

    /// How many tasks like this one, which must need something, the node could take.
    pub fn slots(&self, task: usize, node: usize) -> usize {
        let takes = |&count: &usize| self.takes_one(&vec![task; count], &vec![node; count], 0);
        (1..).take_while(takes).count()
    }

    /// Whether the tasks could be placed one after another, in any order.
    pub fn rules_allow(&self, tasks: &[usize], nodes: &[usize]) -> bool {
        fn in_some_order(
            coming: &[(Rule, usize)],
            zones: &[usize],
            placed: &[(Rule, usize)],
        ) -> bool {
            coming.is_empty()
                || coming.iter().enumerate().any(|(position, &(rule, node))| {
                    rule.allows(node, zones, placed) && {
                        let rest = [&coming[..position], &coming[position + 1..]].concat();
                        in_some_order(&rest, zones, &[placed, &[(rule, node)]].concat())
                    }
                })
        }
        let rules = tasks.iter().map(|&it| self.books.tasks[it].pod.shape.rule);
        let coming: Vec<_> =
            rules.zip(nodes.iter().copied()).filter(|it| it.0 != Rule::None).collect();
        !self.heeds_rules || coming.is_empty() || {
            let zones: Vec<usize> = self.books.nodes.iter().map(|it| it.zone).collect();
            in_some_order(&coming, &zones, &self.placed)
        }
    }

    pub fn holds(&self, tasks: &[usize]) -> bool {
        self.any_arrangement(tasks, &mut |_| true)
    }

    /// Whether some arrangement that fits passes the test.
    pub fn any_arrangement(&self, tasks: &[usize], test: &mut dyn FnMut(&[usize]) -> bool) -> bool {
        self.has_quota(self.books.need(tasks)) && self.extend(tasks, &mut Arrangement::new(), test)
    }

    fn extend(
        &self,
        tasks: &[usize],
        nodes: &mut Arrangement,
        test: &mut dyn FnMut(&[usize]) -> bool,
    ) -> bool {
        let next = nodes.len();
        if next == tasks.len() {
            return self.has_quota(self.books.charge(tasks, nodes))
                && self.keeps_topology(tasks, nodes)
                && self.rules_allow(tasks, nodes)
                && test(nodes);
        }
        // Swapping two tasks of one shape gives nothing new.
        let shape = |position: usize| self.books.tasks[tasks[position]].pod.shape;
        let twin = (0..next).rev().find(|&it| shape(it) == shape(next));
        (twin.map_or(0, |it| nodes[it])..self.nodes.len()).any(|node| {
            nodes.push(node);
            let is_found = self.takes_one(tasks, nodes, next) && self.extend(tasks, nodes, test);
            nodes.pop();
            is_found
        })
    }
}
