//! Which flavor and which domain a task or gang takes, of those that have room.

use apportion_core::Backfill;

use super::Reserved;
use crate::amounts::*;
use crate::books::{Books, Task, When};
use crate::room::Room;
use crate::rules::Rule;
use crate::topology::{Level, PREFERRED, REQUIRED, Topology};
use crate::verdict::{Promise::*, Verdict};
use crate::victims::Reading;

struct Choice<'a> {
    books: &'a Books,
    job: usize,
    tasks: &'a [usize],
    nodes: &'a [usize],
    /// What was surely open to them.
    room: Room<'a>,
    /// The nearest queue whose guarantee names flavors, if they ask for GPUs.
    guarantor: Option<usize>,
}

/// For one task, or a gang's minimum, by the books from before it started.
pub fn judge(
    books: &Books,
    tasks: &[usize],
    nodes: &[usize],
    reserved: &Reserved,
    verdict: &mut Verdict,
) {
    let job = books.tasks[tasks[0]].job;
    let names_flavors = |&it: &usize| names_a_flavor(books.queues[it].guaranteed);
    let guarantor =
        books.path(books.leaf(job)).find(names_flavors).filter(|_| books.need(tasks)[GPU] > 0);
    let has_topology = |&it: &usize| books.tasks[it].pod.shape.topology != Topology::default();
    if guarantor.is_none() && !tasks.iter().any(has_topology) {
        return;
    }
    let reserved = reserved.at_either_end();
    let is_unhindered = books.backfill == Backfill::Greedy
        || books.contenders().into_iter().all(|it| !books.may_rank_ahead(it, job));
    // Its nodes were chosen earlier.
    let is_bound = books.tasks[tasks[0]].is_nominated() || reserved.iter().any(|it| it.job == job);
    if is_bound || !is_unhindered {
        return;
    }
    // Any device was open to them, not only the one that they took.
    let mut books = books.clone();
    tasks.iter().for_each(|&it| books.tasks[it].device = None);
    let books = &books;
    let room = Room::free(books, job).outside(&reserved);
    let choice = Choice { books, job, tasks, nodes, room, guarantor };
    choice.judge_flavor(verdict);
    choice.judge_preference(verdict);
    if reserved.is_empty() && !books.tasks.iter().any(|it| it.is_nominated() || it.leaves()) {
        choice.judge_size(verdict);
    }
}

impl Choice<'_> {
    fn waiting(&self) -> Vec<usize> {
        self.books.tasks_where(|it| it.job == self.job && it.waits())
    }

    fn is_within_guarantee(&self, tasks: &[usize], nodes: &[usize], reading: Reading) -> bool {
        let books = self.books;
        let charge = books.charge(tasks, nodes);
        let is_within = |queue: usize, when: When| {
            let guaranteed = books.queues[queue].guaranteed;
            let ends = plus(books.held(queue, when), charge);
            let is_over = |it: usize| charge[it] > 0 && ends[it] > ceiling(guaranteed)[it];
            match reading {
                Reading::Strict => {
                    !has_other_gpus(charge, guaranteed) && !DEVICES.into_iter().any(is_over)
                }
                Reading::Lenient => {
                    !is_outside_flavors(charge, guaranteed) && !FLAVORS.into_iter().any(is_over)
                }
            }
        };
        self.guarantor.is_none_or(|queue| match reading {
            Reading::Strict => is_within(queue, When::Ever),
            Reading::Lenient => is_within(queue, When::Now) || is_within(queue, When::Settled),
        })
    }

    /// A lone task, or a gang of one shape that must keep to a domain.
    fn judge_flavor(&self, verdict: &mut Verdict) {
        let Self { books, tasks, nodes, .. } = *self;
        let is_lone = tasks.len() == 1;
        if self.guarantor.is_none()
            || books.level(tasks[0], PREFERRED).is_some()
            || !is_lone && self.level_of_one_shape().is_none()
        {
            return;
        }
        let is_within = |nodes: &[usize]| self.is_within_guarantee(tasks, nodes, Reading::Strict);
        let is_beyond = |nodes: &[usize]| !self.is_within_guarantee(tasks, nodes, Reading::Lenient);
        if self.room.any_arrangement(tasks, &mut |it| is_within(it)) {
            let breach = (Starts, "a flavor within the guarantee was passed over");
            verdict.require(!is_beyond(nodes), breach, tasks);
            verdict.note(
                if is_lone { "tasks that chose a flavor" } else { "gangs that chose a flavor" },
                self.room.any_arrangement(tasks, &mut |it| is_beyond(it)),
            );
        }
    }

    fn judge_preference(&self, verdict: &mut Verdict) {
        let Self { books, tasks, nodes, .. } = *self;
        if tasks.iter().all(|&it| books.level(it, PREFERRED).is_none()) {
            return;
        }
        let is_kept = books.keeps(PREFERRED, tasks, nodes, Reading::Lenient);
        // A required domain is chosen for all that waits, and flavors come first.
        let requires = tasks.iter().any(|&it| books.level(it, REQUIRED).is_some());
        let gang = if requires && tasks.len() > 1 { self.waiting() } else { tasks.to_vec() };
        let could_be_kept = self.room.any_arrangement(&gang, &mut |nodes| {
            books.keeps(PREFERRED, &gang, nodes, Reading::Strict)
                && self.is_within_guarantee(&gang, nodes, Reading::Strict)
        });
        let breach = (Starts, "a preferred domain had room, and was passed over");
        verdict.require(is_kept || !could_be_kept, breach, tasks);
        verdict.note("gangs in a preferred domain", is_kept && tasks.len() > 1);
        verdict.note("gangs that no preferred domain held", !is_kept && tasks.len() > 1);
    }

    /// The one level that all of a job names, if it is alike, under no rule, and nowhere yet.
    fn level_of_one_shape(&self) -> Option<Level> {
        let shape = self.books.tasks[self.tasks[0]].pod.shape;
        let differs =
            |it: &Task| it.node(When::Ever).is_some() || it.waits() && it.pod.shape != shape;
        let Topology { required, preferred } = shape.topology;
        let is_plain = shape.rule == Rule::None && self.books.count(self.job, differs) == 0;
        required.xor(preferred).filter(|_| is_plain)
    }

    fn judge_size(&self, verdict: &mut Verdict) {
        let Self { books, tasks, nodes, .. } = *self;
        let Some(level) = self.level_of_one_shape() else { return };
        let caps_a_flavor = books.quotas(self.job).any(|it| names_a_flavor(books.bound(it)));
        if tasks.len() == 1
            || self.guarantor.is_some()
            || caps_a_flavor
            || books.need(tasks) == NOTHING
        {
            return;
        }
        // Under `auto` it would rather keep off free devices. The reference checks that.
        let asks = |need: Vector| DEVICES.into_iter().any(|it| need[it] > 0);
        if !asks(books.need(tasks)) && books.nodes.iter().any(|it| asks(it.size)) {
            return;
        }
        let slots = |domain: usize| -> usize {
            let inside =
                (0..books.nodes.len()).filter(|&it| books.domain(it, level) == Some(domain));
            inside.map(|node| self.room.slots(tasks[0], node)).sum()
        };
        let all = (0..books.nodes.len()).filter_map(|it| books.domain(it, level)).map(slots);
        let sizes: Vec<usize> = all.filter(|&it| it >= tasks.len()).collect();
        let Some(&largest) = sizes.iter().max() else { return };
        let waiting = self.waiting().len();
        let tightest = sizes.iter().copied().filter(|&it| it >= waiting).min();
        let (taken, due) = (books.domain(nodes[0], level).map(slots), tightest.unwrap_or(largest));
        let breach = (Starts, "a gang took a domain of the wrong size");
        verdict.require(taken == Some(due), breach, (tasks, taken, "slots, not", due));
        verdict.note("gangs that left a larger domain free", due < largest);
        verdict.note("gangs that no domain held in full", tightest.is_none());
    }
}
