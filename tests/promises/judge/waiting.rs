//! What still waits after a pass: promises 1 and 2.

use apportion_core::Backfill;

use crate::books::{Books, Reservation, State, Task, When};
use crate::gangs::Ask;
use crate::preemptor::Preemptor;
use crate::room::Room;
use crate::rules::Rule;
use crate::verdict::{Promise::*, Verdict};
use crate::victims::{Reading, Set, listed};

pub fn judge(books: &Books, reservations: &[Reservation], verdict: &mut Verdict) {
    let asks: Vec<Ask> = books.contenders().into_iter().flat_map(|it| books.asks(it)).collect();
    let fits = |ask: &Ask| {
        let own = books.reserved_for_mates(&ask.choices[0], reservations);
        let room = Room::free(books, ask.job).outside(reservations).less(own);
        ask.choices.iter().all(|it| room.holds(it))
    };
    let (fitting, stuck): (Vec<&Ask>, Vec<&Ask>) = asks.iter().partition(|it| fits(it));
    for ask in fitting {
        let is_behind = books.backfill != Backfill::Greedy
            && stuck.iter().any(|head| books.may_rank_ahead(head.job, ask.job));
        let what = if ask.choices[0].len() > 1 {
            "a gang fits, and waits"
        } else {
            "a task fits, and waits"
        };
        verdict.require(is_behind, (Starts, what), &ask.choices);
    }
    for ask in stuck {
        verdict.note("gangs that did not fit", ask.choices[0].len() > 1);
        let plans: Option<Vec<_>> =
            ask.choices.iter().map(|it| plan_owed(books, it, reservations, verdict)).collect();
        if let Some(plans) = plans {
            let what = match (ask.choices[0].len(), plans[0].1) {
                (_, 0) => "a reservation did not yield",
                (1, _) => "a task has a lawful plan, and waits",
                _ => "a gang has a lawful plan, and waits",
            };
            verdict.breach(
                (CanBeHad, what),
                (&ask.choices[0], "on", &plans[0].0, "evicting", listed(plans[0].1)),
            );
        }
    }
    for task in books.tasks_where(Task::is_nominated) {
        verdict.require(
            has_cause_to_wait(books, task),
            (CanBeHad, "a nominated task waits for nobody"),
            task,
        );
    }
}

fn plan_owed(
    books: &Books,
    tasks: &[usize],
    reservations: &[Reservation],
    verdict: &mut Verdict,
) -> Option<(Vec<usize>, Set)> {
    let (first, job) = (&books.tasks[tasks[0]], books.tasks[tasks[0]].job);
    let delay = books.queues[books.leaf(job)].rules.delay;
    let has_waited = tasks.iter().all(|&it| books.tasks[it].waits_since + delay <= books.now);
    // What fits once the evictions under way are done needs no plan.
    if first.pod.declines
        || books.reserved_for_mates(tasks, reservations).is_some()
        || !(has_waited || first.pod.critical)
        || Room::at(books, job, When::Settled)
            .read(Reading::Lenient)
            .outside(reservations)
            .holds(tasks)
    {
        return None;
    }
    let room = Room::at(books, job, When::Ever).outside(reservations);
    Preemptor::each(books, tasks, reservations, Reading::Strict).iter().find_map(|preemptor| {
        if preemptor.is_stopped_by_a_limit(&room) {
            verdict.note("preemptors stopped by a limit", true);
            return None;
        }
        let is_unhindered = preemptor.is_unhindered();
        verdict.note("preemptors whose every plan was tried", is_unhindered);
        is_unhindered.then(|| preemptor.find_plan(Set::MAX, |_, _| true))?
    })
}

/// A victim on one of its job's nominated nodes, under a quota that they share, or of its kind.
fn has_cause_to_wait(books: &Books, task: usize) -> bool {
    let job = books.tasks[task].job;
    let mates = || books.tasks.iter().filter(|it| it.job == job && it.is_nominated());
    books.tasks.iter().any(|victim| {
        let (State::Leaving { node }, rule) = (victim.state, victim.pod.shape.rule) else {
            return false;
        };
        mates().any(|it| {
            it.state == State::Nominated { node } || rule != Rule::None && it.pod.shape.rule == rule
        }) || books.quotas(job).any(|it| books.binds(it, victim.job))
    })
}
