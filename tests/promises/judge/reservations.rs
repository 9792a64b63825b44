//! What is reserved after a pass: promise 6, and the first step of promises 5 and 7.

use apportion_core::Backfill;

use super::coverage;
use crate::amounts::*;
use crate::books::{Books, Reservation, Task, When};
use crate::room::Room;
use crate::rules::Rule;
use crate::verdict::{Promise::*, Verdict};
use crate::victims::Reading;

pub fn judge(books: &Books, reservations: &[Reservation], verdict: &mut Verdict) {
    for reservation in reservations {
        verdict.require(
            could_be_used(books, reservation),
            (NotInVain, "a job can never use what it reserved"),
            reservation,
        );
        verdict.note("reservations of nodes", !reservation.nodes.is_empty());
        verdict.note(
            "reservations of a maximum",
            reservation.quotas.iter().any(|it| it.0.user.is_none()),
        );
        coverage::note_reservation(books, reservation, verdict);
        verdict.note(
            "reservations of a limit",
            reservation.quotas.iter().any(|it| it.0.user.is_some()),
        );
    }
    verdict.note("several reservations at once", reservations.len() > 1);
    let contenders = books.contenders();
    for &job in contenders.iter().filter(|&&job| reservations.iter().all(|it| it.job != job)) {
        if books.backfill == Backfill::Greedy
            && is_owed_nodes(books, job, &contenders, reservations)
        {
            let promise = if books.is_broken(job) { Mended } else { NobodyStarves };
            verdict.breach(
                (promise, "a due job reserved none of the nodes that nobody else wants"),
                job,
            );
        }
    }
}

/// With nothing left to wait for, whatever fits must have started, whoever had reserved.
pub fn judge_idle_cluster(books: &Books, verdict: &mut Verdict) {
    for ask in books.contenders().into_iter().flat_map(|it| books.asks(it)) {
        let room = Room::free(books, ask.job);
        let fits = ask.choices.iter().all(|it| room.holds(it));
        verdict.require(
            !fits,
            (NotInVain, "a job fits, and waits, in an idle cluster"),
            &ask.choices,
        );
    }
    verdict.note("clusters that were drained", true);
}

/// What never drains for this job.
fn at_best(books: &Books, job: usize) -> Room<'_> {
    let is_broken = books.is_broken(job);
    Room::at_best(books, job, move |it| {
        it.runs() && (it.pod.resident || is_broken && it.job == job)
    })
}

fn could_be_used(books: &Books, reservation: &Reservation) -> bool {
    let job = reservation.job;
    let room = at_best(books, job).read(Reading::Lenient).ignoring_rules();
    let reserved = |node: usize| {
        reservation.nodes.iter().filter(|it| it.0 == node).fold(NOTHING, |sum, it| plus(sum, it.1))
    };
    let is_for = |tasks: &Vec<usize>| {
        let covers = |charge: Vector| reservation.quotas.iter().all(|it| fits(it.1, charge));
        // Until it has nodes, it may hold any mix of flavors that its quotas could ever let in.
        if reservation.nodes.is_empty() {
            let mut charges = books.charges(tasks).into_iter();
            return room.holds(tasks) && charges.any(|it| covers(it) && room.has_quota(it));
        }
        room.any_arrangement(tasks, &mut |nodes| {
            covers(books.charge(tasks, nodes))
                && (0..books.nodes.len()).all(|it| room.share(tasks, nodes, it) == reserved(it))
        })
    };
    !books.is_held(job) && books.asks(job).iter().flat_map(|it| &it.choices).any(is_for)
}

/// Whether it is due, lacks only room, and could use nodes that no better job could, nor has any.
fn is_owed_nodes(
    books: &Books,
    job: usize,
    contenders: &[usize],
    reservations: &[Reservation],
) -> bool {
    let is_due = books.is_broken(job) || books.jobs[job].changed + books.reserve_after <= books.now;
    if !is_due || books.count(job, |it| it.is_nominated() || it.pod.shape.rule != Rule::None) > 0 {
        return false;
    }
    let is_ahead = |rival: usize| {
        contenders.contains(&rival)
            && books.may_rank_ahead(rival, job)
            && (books.is_broken(rival) || !books.is_broken(job))
    };
    let wanted = books.tasks_where(|it| it.waits() && is_ahead(it.job));
    let stays = |it: &Task| it.pod.resident || it.is_nominated() || it.job == job;
    let mut room = Room::beside(books, job, |it| it.node(When::Ever).filter(|_| stays(it)));
    for node in 0..books.nodes.len() {
        let is_reserved = reservations.iter().flat_map(|it| &it.nodes).any(|it| it.0 == node);
        if is_reserved || wanted.iter().any(|&it| books.suits(it, node)) {
            room.nodes[node] = None;
        }
    }
    let quota = Room::at(books, job, When::Ever).outside(reservations);
    let asks = books.asks(job);
    let mut choices = asks.iter().flat_map(|it| &it.choices);
    let has_nodes = |tasks: &Vec<usize>| {
        room.any_arrangement(tasks, &mut |nodes| quota.has_quota(books.charge(tasks, nodes)))
    };
    !asks.is_empty() && choices.all(has_nodes)
}
