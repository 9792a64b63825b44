//! Evictions: promises 3 and 4.

use apportion_core::Backfill;

use super::{Reserved, coverage, placements};
use crate::amounts::*;
use crate::books::{Books, Reservation, Task, When};
use crate::preemptor::Preemptor;
use crate::room::Room;
use crate::topology::PREFERRED;
use crate::verdict::{Breach, Promise::*, Verdict};
use crate::victims::*;

const IN_PART: Breach = (Least, "a gang lost a task that it could not spare");

pub struct Plan<'a> {
    /// From before the plan.
    pub books: &'a Books,
    pub victims: Set,
    pub tasks: &'a [usize],
    pub nodes: &'a [usize],
    pub reserved: &'a Reserved<'a>,
    pub is_last_of_its_pass: bool,
}

impl Plan<'_> {
    pub fn judge(&self, verdict: &mut Verdict) {
        let Self { books, tasks, nodes, victims, .. } = *self;
        let (job, evidence) = (books.tasks[tasks[0]].job, (tasks, listed(victims)));
        let preemptor = self.preemptor(&self.reserved.throughout, Reading::Lenient);
        let settled = Room::at(books, job, When::Settled).read(Reading::Lenient);
        placements::judge_nodes(books, tasks, nodes, verdict);
        let may_ask = !books.is_held(job)
            && (preemptor.has_waited || preemptor.is_critical)
            && !preemptor.is_stopped_by_a_limit(&settled)
            && tasks.iter().all(|&it| !books.tasks[it].pod.declines);
        verdict.require(may_ask, (Safe, "the preemptor had no right to ask"), &evidence);
        verdict.require(
            tasks.len() == books.shortfall(job).max(1),
            (Sound, "part of a gang was nominated"),
            &evidence,
        );
        if !settled.without(members(victims)).takes(tasks, nodes) {
            return verdict.breach((Least, "the preemptor does not fit after all"), &evidence);
        }
        let room = preemptor.room.clone().ignoring_quotas();
        let is_outside = room.without(members(victims)).takes(tasks, nodes);
        verdict.require(
            is_outside,
            (NobodyStarves, "a preemptor took reserved room without the right"),
            &evidence,
        );
        verdict.require(
            preemptor.mark_allows(victims),
            (Stops, "a job that was evicted cost a queue guaranteed use"),
            &evidence,
        );
        if let Err(breach) = self.lawfulness() {
            return verdict.breach(breach, &evidence);
        }
        self.note_cases(&preemptor, verdict);
        coverage::note_plan(self, &preemptor, verdict);
        let quota = Room::at(books, job, When::Ever).outside(self.reserved.after);
        let mut mixes = Preemptor::each(books, tasks, self.reserved.after, Reading::Strict);
        mixes.retain(|it| {
            it.is_unhindered() && self.knows_reservations(it) && !it.is_stopped_by_a_limit(&quota)
        });
        if victims != 0 && !mixes.is_empty() {
            self.compare_with_others(&mixes, verdict);
        }
    }

    fn preemptor(&self, reservations: &[Reservation], reading: Reading) -> Preemptor<'_> {
        let charge = self.books.charge(self.tasks, self.nodes);
        Preemptor::new(self.books, self.tasks, charge, reservations, reading)
    }

    /// What is contested depends on the reservations, which may have changed during the pass.
    fn lawfulness(&self) -> Result<(), Breach> {
        let (books, Reserved { before, after, .. }) = (self.books, self.reserved);
        let by = |reservations: &[Reservation], more: Option<&Reservation>| {
            let mut preemptor = self.preemptor(reservations, Reading::Lenient);
            preemptor.room = preemptor.room.less(more);
            let may_go =
                |it: &Victim, gone| preemptor.may_evict(self.nodes, it, gone, self.victims);
            preemptor
                .holdings
                .in_some_order(self.victims, may_go)
                .map_err(|it| it.unwrap_or(IN_PART))
        };
        // All of some resources, on every node.
        let unseen = |resources: u8| {
            let amounts = std::array::from_fn(|it| i64::from(resources >> it & 1) * 100 * unit(it));
            let nodes = (0..books.nodes.len()).map(|it| (it, amounts)).collect();
            Reservation { job: 0, nodes, quotas: Vec::new() }
        };
        by(after, None).or_else(|breach| {
            let is_lawful = [*before, after, &[]].into_iter().any(|it| {
                by(it, None).is_ok() || by(it, books.reserved_for_mates(self.tasks, it)).is_ok()
            }) || self.unseen_holders().next().is_some()
                && (1..16).any(|it| by(after, Some(&unseen(it))).is_ok());
            is_lawful.then_some(()).ok_or(breach)
        })
    }

    /// Jobs that may have reserved in this very pass, only for this plan or a later one to end that.
    fn unseen_holders(&self) -> impl Iterator<Item = usize> {
        let books = self.books;
        books.contenders().into_iter().filter(move |&job| {
            let is_due =
                |it: &Task| it.waits() && it.waits_since + books.reserve_after <= books.now;
            let loses_a_task = members(self.victims).any(|it| books.tasks[it].job == job);
            books.backfill == Backfill::Greedy
                && job != books.tasks[self.tasks[0]].job
                && (books.is_broken(job) || books.count(job, is_due) > 0)
                && (!self.is_last_of_its_pass || loses_a_task)
        })
    }

    fn knows_reservations(&self, preemptor: &Preemptor) -> bool {
        self.books.reserved_for_mates(self.tasks, &self.reserved.at_either_end()).is_none()
            && preemptor.firm(self.reserved.before) == preemptor.firm(self.reserved.after)
            && self.unseen_holders().all(|it| preemptor.displaces(it))
    }

    fn compare_with_others(&self, mixes: &[Preemptor], verdict: &mut Verdict) {
        let (books, victims, preemptor) = (self.books, self.victims, &mixes[0]);
        let find_plan = |among: Set, test: &dyn Fn(&[usize], Set) -> bool| {
            mixes.iter().find_map(|it| it.find_plan(among, test))
        };
        let is_preferred =
            |nodes: &[usize]| books.keeps(PREFERRED, self.tasks, nodes, Reading::Strict);
        let has_its_wish = books.keeps(PREFERRED, self.tasks, self.nodes, Reading::Lenient);
        // A job that spans domains already should span no more.
        let joins = |nodes: &[usize]| {
            self.tasks.iter().zip(nodes).all(|it| books.joins_a_mate(*it.0, *it.1))
        };
        let is_placed_as_well = |nodes: &[usize]| {
            if has_its_wish { is_preferred(nodes) } else { joins(nodes) || !joins(self.nodes) }
        };
        let mut forbid = |breach, better: Option<(Vec<usize>, Set)>| {
            let better = better.map(|(nodes, plan)| (nodes, listed(plan)));
            verdict.require(
                better.is_none(),
                (Least, breach),
                (self.tasks, listed(victims), "rather", &better),
            );
        };
        let gangs = preemptor
            .holdings
            .victims(0)
            .into_iter()
            .filter(|it| it.is_gang && it.tasks & !victims == 0);
        let gangs: Vec<Set> = gangs.map(|it| it.tasks).collect();
        let spares_a_gang =
            |plan: Set| gangs.iter().any(|gang| ![0, *gang].contains(&(gang & plan)));
        let here = find_plan(victims, &|nodes, plan| plan != victims && self.is_arranged_as(nodes));
        let is_less =
            |nodes: &[usize], plan| plan == 0 || plan != victims && is_placed_as_well(nodes);
        match here.clone().or_else(|| find_plan(victims, &is_less)) {
            Some(it) if spares_a_gang(it.1) => {
                forbid("a gang went where its spare tasks would have done", Some(it))
            }
            better if here.is_some() => forbid("a victim is needless", better),
            better => forbid("a victim is needless in another arrangement", better),
        }
        let is_whole = |plan| preemptor.leaves_guarantees_whole(plan);
        if !is_whole(victims) {
            let whole = find_plan(Set::MAX, &|_, plan| is_whole(plan));
            forbid("a guarantee was broken, though a plan left all whole", whole);
        }
        let is_as_whole = |plan| is_whole(plan) || !is_whole(victims);
        if !has_its_wish {
            let plan = find_plan(Set::MAX, &|nodes, plan| is_preferred(nodes) && is_as_whole(plan));
            forbid("a plan in a preferred domain was passed over", plan);
        }
        let willing = set_of(books.tasks_where(|it| !it.pod.opts_out));
        if self.tasks.len() == 1 && victims & !willing != 0 {
            let plan =
                find_plan(willing, &|nodes, plan| is_as_whole(plan) && is_placed_as_well(nodes));
            forbid("a task that opted out went, though others would have done", plan);
        }
        verdict.note("plans compared with all others", true);
        verdict.note(
            "whole plans where another broke a guarantee",
            is_whole(victims) && find_plan(Set::MAX, &|_, plan| !is_whole(plan)).is_some(),
        );
    }

    /// Whether it is the plan's arrangement, but for swapping tasks of one shape.
    fn is_arranged_as(&self, nodes: &[usize]) -> bool {
        let count = |nodes: &[usize], like: usize, node: usize| {
            let shape = |it: usize| self.books.tasks[it].pod.shape;
            self.tasks
                .iter()
                .zip(nodes)
                .filter(|it| shape(*it.0) == shape(like) && *it.1 == node)
                .count()
        };
        self.tasks
            .iter()
            .zip(nodes)
            .all(|(&task, &node)| count(nodes, task, node) == count(self.nodes, task, node))
    }

    fn note_cases(&self, preemptor: &Preemptor, verdict: &mut Verdict) {
        let Self { books, tasks, nodes, victims, .. } = *self;
        let leaf = books.leaf_of(tasks[0]);
        let displaced =
            self.reserved.before.iter().filter(|it| it.job != books.tasks[tasks[0]].job);
        let around = Room::at(books, books.tasks[tasks[0]].job, When::Settled).outside(displaced);
        verdict.note(
            "reservations that yielded",
            !around.without(members(victims)).takes(tasks, nodes),
        );
        if victims == 0 {
            return;
        }
        let is_covered =
            preemptor.holdings.victims(0).iter().any(|it| preemptor.is_covered(nodes, it));
        verdict.note("plans beside a victim that smaller ones cover", is_covered);
        verdict.note("gangs that evicted", tasks.len() > 1);
        verdict.note("critical tasks that evicted", preemptor.is_critical);
        verdict.note("marked jobs that evicted", preemptor.is_marked);
        verdict.note("preemptors held back by a maximum", preemptor.exceeded().next().is_some());
        verdict.note("preemptors kept off by a rule", !preemptor.room.rules_allow(tasks, nodes));
        verdict.note(
            "preemptors inside a fence",
            books.path(leaf).any(|it| books.queues[it].rules.fence),
        );
        verdict.note("plans that broke a guarantee", !preemptor.leaves_guarantees_whole(victims));
        for gang in
            preemptor.holdings.victims(0).iter().filter(|it| it.is_gang && it.tasks & victims != 0)
        {
            verdict.note("gangs evicted whole", gang.tasks & !victims == 0);
            verdict.note("gangs that lost only spare tasks", gang.tasks & !victims != 0);
        }
        for victim in members(victims) {
            let (pod, theirs) = (&books.tasks[victim].pod, books.leaf_of(victim));
            let judged = books.judged(theirs, leaf).count();
            verdict.note("victims in the preemptor's leaf", theirs == leaf);
            verdict.note("victims under one guarantee", judged == 1);
            verdict.note("victims under several guarantees", judged > 1);
            verdict.note(
                "victims with a device",
                judged > 0 && DEVICES.into_iter().any(|it| pod.shape.need[it] > 0),
            );
            verdict.note("victims under a budget", pod.budget.is_some());
            verdict.note("victims that opted out", pod.opts_out);
            verdict.note(
                "victims of a higher priority before offsets",
                pod.priority > books.tasks[tasks[0]].pod.priority,
            );
        }
    }
}

/// For evictions that bring a queue down to its maximum.
pub fn judge_for_maximum(books: &Books, top: usize, victims: Set, verdict: &mut Verdict) {
    let holdings = Holdings::new(books, Reading::Lenient);
    let max = ceiling(books.queues[top].max);
    let overrun = |gone: Set| minus(holdings.held(top, gone), max).map(|it| it.max(0));
    let may_go = |victim: &Victim, gone: Set| {
        let leaf = books.leaf(victim.job);
        let is_judged =
            |&it: &usize| books.is_under(it, top) && books.queues[it].guaranteed != UNBOUNDED;
        let judged: Vec<usize> = books.path(leaf).filter(is_judged).collect();
        let is_outranked = &|it: usize| !books.tasks[it].pod.resident;
        let contested = overrun(0).map(|it| it > 0);
        let contest = Contest { preemptors: &[], victims: &judged, contested, is_outranked };
        let is_lawful = books.is_under(leaf, top)
            && books.queues[top].rules.quota_delay.is_some()
            && !books.queues[leaf].rules.shielded
            && members(victim.tasks).all(|it| {
                is_outranked(it) && !books.policies.taste.protects(books.tasks[it].id.id())
            })
            && holdings.is_within_budgets(gone | victim.tasks)
            && holdings.is_borrowed(victim, gone, &contest);
        is_lawful
            .then_some(())
            .ok_or((Safe, "a victim of a maximum was protected, or not borrowed"))
    };
    if let Err(breach) = holdings.in_some_order(victims, may_go) {
        verdict.breach(breach.unwrap_or(IN_PART), listed(victims));
    }
    let all = holdings.victims(0);
    let is_in_a_whole_gang = |it: &Victim| {
        !it.is_gang
            && all
                .iter()
                .any(|gang| gang.is_gang && gang.job == it.job && gang.tasks & !victims == 0)
    };
    for victim in all.iter().filter(|it| it.tasks & !victims == 0 && !is_in_a_whole_gang(it)) {
        let is_needed = overrun(victims & !victim.tasks) != overrun(victims);
        verdict.require(
            is_needed,
            (Least, "a victim of a maximum is needless"),
            listed(victim.tasks),
        );
    }
    verdict.note("plans for a lowered maximum", true);
}
