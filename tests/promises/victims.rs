//! What may go together, and whether it is borrowed.

use crate::amounts::*;
use crate::books::{Books, State, When};

/// Tasks, by their serial numbers.
pub type Set = u128;

pub fn set_of(tasks: impl IntoIterator<Item = usize>) -> Set {
    tasks.into_iter().fold(0, |set, it| set | 1 << it)
}

pub fn members(set: Set) -> impl Iterator<Item = usize> + Clone {
    let rest = std::iter::successors(Some(set), |it| Some(it & it.wrapping_sub(1)));
    rest.take_while(|&it| it != 0).map(|it| it.trailing_zeros() as usize)
}

pub fn listed(set: Set) -> Vec<usize> {
    members(set).collect()
}

/// Where the documentation leaves a choice, the core gets the benefit of the doubt.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// For what it must do: lawful however one reads it.
    Strict,
    /// For what it has done: lawful by some reading.
    Lenient,
}

impl Reading {
    pub fn other(self) -> Self {
        if self == Self::Strict { Self::Lenient } else { Self::Strict }
    }

    /// Whether something holds, given whether it does for each way of reading it.
    pub fn accepts(self, mut ways: impl Iterator<Item = bool>) -> bool {
        if self == Self::Strict { ways.all(|it| it) } else { ways.any(|it| it) }
    }
}

/// One task, or a whole gang.
#[derive(Clone, Copy)]
pub struct Victim {
    pub job: usize,
    pub tasks: Set,
    /// What it holds without its spare tasks.
    pub size: Vector,
    pub is_gang: bool,
}

/// A job's running tasks.
struct Running {
    job: usize,
    tasks: Set,
    /// Each pod set, with how many of it the job cannot spare.
    sets: Vec<(Set, usize)>,
    is_gang: bool,
    /// What a gang may hold without its spare tasks. Flavors make it matter which those are.
    sizes: Vec<Vector>,
    /// A gang loses nothing while a task of it is nominated.
    is_immune: bool,
}

/// What a victim is judged against.
#[derive(Clone, Copy)]
pub struct Contest<'a> {
    /// The judged queues on each side.
    pub preemptors: &'a [usize],
    pub victims: &'a [usize],
    pub contested: Which,
    /// Whether the bounds on priority let a task go.
    pub is_outranked: &'a dyn Fn(usize) -> bool,
}

/// What the queues will hold once evictions under way are done.
pub struct Holdings<'a> {
    books: &'a Books,
    reading: Reading,
    jobs: Vec<Running>,
    held: Vec<Vector>,
    /// The running tasks under each queue.
    under: Vec<Set>,
}

/// What any so many of these tasks are charged.
fn sums_of(books: &Books, tasks: &[usize], count: usize) -> Vec<Vector> {
    match tasks {
        _ if count == 0 => vec![NOTHING],
        [] => Vec::new(),
        [first, rest @ ..] => {
            let with = sums_of(books, rest, count - 1).into_iter();
            let with = with.map(|it| plus(it, books.charge_of(*first)));
            distinct(with.chain(sums_of(books, rest, count)))
        }
    }
}

impl Running {
    fn of(books: &Books, job: usize) -> Option<Self> {
        let running = books.tasks_where(|it| it.job == job && it.runs());
        if running.is_empty() {
            return None;
        }
        let (tasks, gang) = (set_of(running.iter().copied()), books.jobs[job].owner.gang);
        let pod = |task: usize| &books.tasks[task].pod;
        let mut sets: Vec<(Set, usize)> = Vec::new();
        for &task in &running {
            let is_mate = |&it: &usize| {
                pod(it).set == pod(task).set
                    && (pod(it).set > 0 || pod(it).shape == pod(task).shape)
            };
            let set = set_of(running.iter().copied().filter(is_mate));
            if members(set).next() == Some(task) {
                let least = if gang > 1 { pod(task).set_minimum.max(1) } else { 0 };
                sets.push((set, least.min(set.count_ones()) as usize));
            }
        }
        sets.sort_by_key(|it| members(it.0).next().map(|it| pod(it).set));
        let counted = books.count(job, |it| it.state == State::Finished)
            + sets.iter().map(|it| it.1).sum::<usize>();
        let mut lacking = gang.saturating_sub(counted);
        for (set, needed) in &mut sets {
            let more = lacking.min(set.count_ones() as usize - *needed);
            (*needed, lacking) = (*needed + more, lacking - more);
        }
        let is_immune = gang > 1 && books.count(job, |it| it.is_nominated()) > 0;
        let sizes = sets.iter().fold(vec![NOTHING], |sums, &(set, needed)| {
            let parts = sums_of(books, &listed(set), needed);
            distinct(parts.iter().flat_map(|&it| sums.iter().map(move |&sum| plus(sum, it))))
        });
        Some(Self { job, tasks, sets, is_gang: gang > 1, sizes, is_immune })
    }

    /// What is left of each pod set, with how many of it are spare.
    fn spare(&self, gone: Set) -> impl Iterator<Item = (Set, usize)> {
        self.sets.iter().map(move |&(set, needed)| {
            (set & !gone, ((set & !gone).count_ones() as usize).saturating_sub(needed))
        })
    }

    fn whole(&self, gone: Set) -> Option<Victim> {
        let (tasks, size) = (self.tasks & !gone, self.sizes[0]);
        (self.is_gang && tasks != 0).then_some(Victim { job: self.job, tasks, size, is_gang: true })
    }
}

impl<'a> Holdings<'a> {
    pub fn new(books: &'a Books, reading: Reading) -> Self {
        let (mut held, mut under) =
            (vec![NOTHING; books.queues.len()], vec![0; books.queues.len()]);
        for (number, task) in books.tasks.iter().enumerate() {
            for queue in books.path(books.leaf(task.job)) {
                if task.node(When::Settled).is_some() {
                    held[queue] = plus(held[queue], books.charge_of(number));
                    under[queue] |= Set::from(task.runs()) << number;
                }
            }
        }
        let jobs = (0..books.jobs.len()).filter_map(|job| Running::of(books, job)).collect();
        Self { books, reading, jobs, held, under }
    }

    pub fn total(&self, tasks: Set) -> Vector {
        members(tasks).fold(NOTHING, |sum, it| plus(sum, self.books.charge_of(it)))
    }

    pub fn under(&self, queue: usize) -> Set {
        self.under[queue]
    }

    pub fn held(&self, queue: usize, gone: Set) -> Vector {
        minus(self.held[queue], self.total(gone & self.under[queue]))
    }

    /// All that could go next.
    pub fn victims(&self, gone: Set) -> Vec<Victim> {
        let mut victims = Vec::new();
        for running in self.jobs.iter().filter(|it| !it.is_immune) {
            let spare = running.spare(gone).filter(|it| it.1 > 0).flat_map(|it| members(it.0));
            victims.extend(spare.map(|task| self.single(task)));
            // Losing its spare tasks first could change which resources are contested.
            if self.reading == Reading::Lenient || running.tasks & gone == 0 {
                victims.extend(running.whole(gone));
            }
        }
        victims
    }

    /// Whether the tasks could all leave, beside those that are leaving.
    pub fn is_within_budgets(&self, tasks: Set) -> bool {
        let books = self.books;
        members(tasks).filter_map(|it| books.tasks[it].pod.budget).all(|budget| {
            let going = books.tasks.iter().enumerate().filter(|&(number, task)| {
                task.pod.budget == Some(budget) && (task.leaves() || tasks >> number & 1 == 1)
            });
            going.count() <= books.budgets[budget]
        })
    }

    pub fn is_borrowed(&self, victim: &Victim, gone: Set, contest: &Contest) -> bool {
        self.is_borrowed_by(self.reading, victim, gone, contest)
    }

    /// Nothing says which tasks of a gang are spare, or whether a GPU of one flavor is contested
    /// because another flavor is.
    fn is_borrowed_by(
        &self,
        reading: Reading,
        victim: &Victim,
        gone: Set,
        contest: &Contest,
    ) -> bool {
        let gang = self.jobs.iter().find(|it| victim.is_gang && it.job == victim.job);
        let sizes = gang.map_or(std::slice::from_ref(&victim.size), |it| &it.sizes);
        reading.accepts(sizes.iter().map(|&size| {
            let is_borrowed = |is_gpu_contested: bool| {
                let mut contest = *contest;
                contest.contested[GPU] |= is_gpu_contested;
                self.is_borrowed_as_it_is(reading, &Victim { size, ..*victim }, gone, &contest)
            };
            let flavors = || FLAVORS.filter(|&it| contest.contested[it]);
            match (flavors().any(|it| size[it] > 0), flavors().next()) {
                (false, Some(_)) => reading.accepts([false, true].into_iter().map(is_borrowed)),
                (is_its_own, _) => is_borrowed(is_its_own),
            }
        }))
    }

    fn is_borrowed_as_it_is(
        &self,
        reading: Reading,
        victim: &Victim,
        gone: Set,
        contest: &Contest,
    ) -> bool {
        let guarantee = |queue: usize| self.books.queues[queue].guaranteed;
        let names = |queue: usize, it: usize| {
            guarantee(queue)[it].is_some() || it == GPU && names_a_flavor(guarantee(queue))
        };
        let (holds, contested) = (victim.size.map(|it| it > 0), contest.contested);
        let either_side = || contest.preemptors.iter().chain(contest.victims);
        let devices = || {
            [GPU, FPGA].into_iter().filter(|&it| holds[it] && either_side().any(|&q| names(q, it)))
        };
        contest.victims.iter().all(|&queue| {
            let is_over_in = |resource| self.is_over(queue, resource, victim, gone, contest);
            // Nothing says which flavor counts for a gang that has several.
            let is_over = |resource: usize| {
                let flavors = FLAVORS.filter(|&it| holds[it] && names(queue, it));
                let plain = has_other_gpus(victim.size, guarantee(queue)).then_some(GPU);
                match resource {
                    GPU => reading.accepts(flavors.chain(plain).map(is_over_in)),
                    _ => is_over_in(resource),
                }
            };
            if devices().any(|it| contested[it]) {
                return devices().filter(|&it| contested[it]).any(is_over);
            } else if devices().next().is_some() {
                return devices().any(is_over);
            }
            let at_stake = || RESOURCES.filter(|&it| holds[it] && contested[it]);
            let guaranteed = || RESOURCES.filter(|&it| holds[it] && names(queue, it));
            at_stake().any(|it| names(queue, it) && is_over(it))
                || (at_stake().next().is_none() || at_stake().any(|it| !names(queue, it)))
                    && (guaranteed().next().is_none() || guaranteed().any(is_over))
        })
    }

    fn is_over(
        &self,
        queue: usize,
        resource: usize,
        victim: &Victim,
        gone: Set,
        contest: &Contest,
    ) -> bool {
        let guarantee = self.books.queues[queue].guaranteed[resource].unwrap_or(0);
        let (size, others) = (victim.size[resource], gone | victim.tasks);
        let excess = self.held(queue, others)[resource] + size - guarantee;
        excess > 0
            && (size > guarantee || self.cover(queue, resource, victim, gone, contest) < excess)
    }

    /// How much of the queue's excess smaller victims could give up in this one's stead.
    fn cover(
        &self,
        queue: usize,
        resource: usize,
        victim: &Victim,
        gone: Set,
        contest: &Contest,
    ) -> i64 {
        let (books, size) = (self.books, victim.size[resource]);
        let children = (0..books.queues.len()).filter(|&it| books.queues[it].parent == Some(queue));
        let from_children = children.map(|child| {
            let cover = self.cover(child, resource, victim, gone, contest);
            let own = if victim.tasks & self.under[child] == 0 { 0 } else { size };
            let held = self.held(child, gone | victim.tasks)[resource] + own;
            books.queues[child].guaranteed[resource].map_or(cover, |it| cover.min(held - it).max(0))
        });
        let is_strict = self.reading == Reading::Strict;
        let could_go = |smaller: &Victim| {
            let tasks = smaller.tasks;
            // Each within its budget, or all at once.
            let with = if is_strict { 0 } else { gone | self.under[0] & self.budget_mates(tasks) };
            members(tasks).all(contest.is_outranked)
                && self.is_within_budgets(tasks | with)
                && self.is_borrowed_as_well(smaller, if is_strict { 0 } else { gone }, contest)
        };
        let jobs = self.jobs.iter().filter(|it| {
            books.leaf(it.job) == queue
                && !books.queues[queue].rules.shielded
                && (is_strict || !it.is_immune)
                && !(victim.is_gang && it.job == victim.job)
        });
        let from_jobs = jobs.map(|running| {
            // Which tasks are spare is open, so they cover as much or as little as they can.
            let spare = running.spare(gone).flat_map(|(set, spare)| {
                let going = members(set).filter(|&it| could_go(&self.single(it)));
                let mut sizes: Vec<i64> = going.map(|it| books.charge_of(it)[resource]).collect();
                sizes.sort_by_key(|&it| if is_strict { -it } else { it });
                sizes.into_iter().take(spare)
            });
            let sizes = running.sizes.iter().map(|it| it[resource]);
            let needed = if is_strict { sizes.min() } else { sizes.max() }.unwrap_or(0);
            let rest = running.whole(gone).filter(|gang| {
                let holds = if is_strict { needed } else { self.total(gang.tasks)[resource] };
                holds < size && could_go(gang)
            });
            spare.filter(|&it| it < size).sum::<i64>() + rest.map_or(0, |_| needed)
        });
        from_children.sum::<i64>() + from_jobs.sum::<i64>()
    }

    /// Whether a smaller victim is borrowed too, were there none smaller still.
    fn is_borrowed_as_well(&self, smaller: &Victim, gone: Set, contest: &Contest) -> bool {
        let books = self.books;
        let is_judged = |&queue: &usize| {
            books.queues[queue].guaranteed != UNBOUNDED
                && contest.victims.iter().any(|&top| books.is_under(queue, top))
        };
        let victims: &Vec<usize> = &books.path(books.leaf(smaller.job)).filter(is_judged).collect();
        let with = |contested| {
            self.is_borrowed_by(
                self.reading.other(),
                smaller,
                gone,
                &Contest { victims, contested, is_outranked: &|_| false, ..*contest },
            )
        };
        // On its own node, something else may be contested.
        let mut elsewhere = (0..=RESOURCES.end).map(|only| std::array::from_fn(|it| it == only));
        with(contest.contested) || self.reading == Reading::Strict && elsewhere.any(with)
    }

    fn single(&self, task: usize) -> Victim {
        let entry = &self.books.tasks[task];
        Victim {
            job: entry.job,
            tasks: 1 << task,
            size: self.books.charge_of(task),
            is_gang: false,
        }
    }

    fn budget_mates(&self, tasks: Set) -> Set {
        let budget = |task: usize| self.books.tasks[task].pod.budget;
        let is_mate = |&it: &usize| {
            budget(it).is_some() && members(tasks).any(|task| budget(task) == budget(it))
        };
        set_of((0..self.books.tasks.len()).filter(is_mate))
    }

    /// Looks for an order in which exactly these tasks could go. Failing that, it gives the
    /// objection at the furthest point reached, or none if the rest is only part of a gang.
    pub fn in_some_order<E>(
        &self,
        tasks: Set,
        may_go: impl Fn(&Victim, Set) -> Result<(), E>,
    ) -> Result<(), Option<E>> {
        let (mut reached, mut next, mut objection) = (vec![0], 0, None);
        while let Some(&gone) = reached.get(next) {
            if gone == tasks {
                return Ok(());
            }
            objection = None;
            for victim in self.victims(gone).iter().filter(|it| it.tasks & !tasks == 0) {
                match may_go(victim, gone) {
                    Ok(()) if reached.contains(&(gone | victim.tasks)) => {}
                    Ok(()) => reached.push(gone | victim.tasks),
                    Err(error) => objection = Some(error),
                }
            }
            next += 1;
        }
        Err(objection)
    }
}
