//! Counts the cases of fractions, flavors, topology and refusals, to show that they came up.

use super::plans::Plan;
use crate::amounts::*;
use crate::books::{Books, Quota, Reservation, Task, When};
use crate::preemptor::Preemptor;
use crate::room::Room;
use crate::topology::{PREFERRED, REQUIRED};
use crate::verdict::Verdict;
use crate::victims::{Reading, members};

pub fn note_start(books: &Books, tasks: &[usize], nodes: &[usize], verdict: &mut Verdict) {
    let (first, charge) = (&books.tasks[tasks[0]], books.charge(tasks, nodes));
    let (job, is_gang) = (first.job, books.shortfall(first.job) > 1);
    let is_beside = |it: &Task| it.node(When::Now) == Some(nodes[0]) && it.device == first.device;
    let shares = first.device.is_some() && books.tasks.iter().any(is_beside);
    verdict.note("fractions that joined others on a device", shares);
    verdict.note(
        "tasks of a whole device and a fraction",
        first.fraction() > 0 && first.need()[GPU] > WHOLE,
    );
    verdict.note("gangs of fractions that started", is_gang && first.fraction() > 0);
    verdict.note(
        "gangs that started on mixed flavors",
        is_gang && FLAVORS.into_iter().all(|it| charge[it] > 0),
    );
    if charge != books.need(tasks) {
        let room = Room::at(books, job, When::Now);
        let is_capped = books.charges(tasks).into_iter().any(|it| !room.has_quota(it));
        verdict.note("starts beside a flavor at its quota", is_capped);
    }
    let bound = tasks.iter().filter(|&&it| books.level(it, REQUIRED).is_some()).count();
    let has_begun =
        books.count(job, |it| it.runs() && it.pod.shape.topology.required.is_some()) > 0;
    verdict.note("gangs that started in a required domain", is_gang && bound > 1);
    verdict
        .note("gangs with a task that goes anywhere", is_gang && 0 < bound && bound < tasks.len());
    verdict.note("tasks that joined their job's domain", bound > 0 && has_begun);
    verdict.note("gangs mended in their domain", bound > 0 && has_begun && books.is_broken(job));
    verdict.note("starts beside a refused node", books.is_refused_somewhere(tasks));
}

pub fn note_reservation(books: &Books, reservation: &Reservation, verdict: &mut Verdict) {
    let Reservation { job, nodes, quotas } = reservation;
    let waiting = books.tasks_where(|it| it.job == *job && it.waits());
    let caps_a_flavor = |it: &(Quota, Vector)| {
        FLAVORS.into_iter().any(|flavor| it.1[flavor] > 0 && books.bound(it.0)[flavor].is_some())
    };
    verdict.note("reservations of a flavor's quota", quotas.iter().any(caps_a_flavor));
    verdict.note("reservations of a fraction", nodes.iter().any(|it| it.1[GPU] % WHOLE > 0));
    verdict.note(
        "reservations in a domain",
        nodes.len() > 1 && waiting.iter().all(|&it| books.level(it, REQUIRED).is_some()),
    );
    verdict.note(
        "reservations beside a refused node",
        !nodes.is_empty() && books.is_refused_somewhere(&waiting),
    );
}

pub fn note_plan(plan: &Plan, preemptor: &Preemptor, verdict: &mut Verdict) {
    let Plan { books, tasks, nodes, victims, .. } = *plan;
    if victims == 0 {
        return;
    }
    let (first, charge) = (&books.tasks[tasks[0]], books.charge(tasks, nodes));
    let has_flavors = |task: usize| {
        books.path(books.leaf_of(task)).any(|it| names_a_flavor(books.queues[it].guaranteed))
    };
    let evicts_fractions = members(victims).any(|it| books.tasks[it].fraction() > 0);
    let is_capped = preemptor.exceeded().any(|it| FLAVORS.into_iter().any(|flavor| it.1[flavor]));
    let names = |wish| tasks.len() > 1 && tasks.iter().any(|&it| books.level(it, wish).is_some());
    let has_its_wish = books.keeps(PREFERRED, tasks, nodes, Reading::Lenient);
    let cases = [
        ("fractions cleared off a device", evicts_fractions && first.need()[GPU] >= WHOLE),
        ("fractions that evicted fractions", evicts_fractions && first.fraction() > 0),
        ("preemptors with a guarantee of a flavor", charge[GPU] > 0 && has_flavors(tasks[0])),
        ("preemptors on mixed flavors", FLAVORS.into_iter().all(|it| charge[it] > 0)),
        ("preemptors held back by a flavor's maximum", is_capped),
        ("victims with a guarantee of a flavor", members(victims).any(has_flavors)),
        ("gangs that evicted in a required domain", names(REQUIRED)),
        ("gangs that evicted in a preferred domain", names(PREFERRED) && has_its_wish),
        ("gangs that evicted beyond a preferred domain", names(PREFERRED) && !has_its_wish),
        ("evictions beside a refused node", books.is_refused_somewhere(tasks)),
    ];
    cases.into_iter().for_each(|(case, is_at_hand)| verdict.note(case, is_at_hand));
}
