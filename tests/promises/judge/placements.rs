//! Tasks that start.

use super::{Reserved, coverage};
use crate::books::{Books, When};
use crate::room::Room;
use crate::topology::REQUIRED;
use crate::verdict::{Promise::*, Verdict};
use crate::victims::Reading;

/// What binds tasks that start, and those that are nominated, however much room there is.
pub fn judge_nodes(books: &Books, tasks: &[usize], nodes: &[usize], verdict: &mut Verdict) {
    let is_refused = tasks.iter().zip(nodes).any(|(&task, &node)| books.is_refused(task, node));
    verdict.require(!is_refused, (Sound, "a task got a refused node"), tasks);
    let is_kept = books.keeps(REQUIRED, tasks, nodes, Reading::Lenient);
    verdict.require(is_kept, (Sound, "a job spans domains"), tasks);
}

/// The part that is cheap enough for a stream.
pub fn judge_fit(books: &Books, tasks: &[usize], nodes: &[usize], verdict: &mut Verdict) {
    judge_nodes(books, tasks, nodes, verdict);
    let now = Room::at(books, books.tasks[tasks[0]].job, When::Now).read(Reading::Lenient);
    verdict.require(
        now.ignoring_rules().takes(tasks, nodes),
        (Sound, "a placement overfills a node, a device or a quota"),
        tasks,
    );
}

/// For tasks of one job that start one after another, by the books from before.
pub fn judge(
    books: &Books,
    tasks: &[usize],
    nodes: &[usize],
    reserved: &Reserved,
    verdict: &mut Verdict,
) {
    let job = books.tasks[tasks[0]].job;
    verdict.require(
        tasks.len() >= books.shortfall(job) || books.tasks[tasks[0]].is_nominated(),
        (Sound, "a gang started in part"),
        tasks,
    );
    if tasks.iter().any(|&it| books.tasks[it].is_nominated()) {
        return;
    }
    let kept = &reserved.throughout;
    let settled = Room::at(books, job, When::Settled).read(Reading::Lenient).ignoring_rules();
    verdict.require(!books.is_held(job), (Sound, "a held job started"), tasks);
    verdict.require(
        Room::at(books, job, When::Ever).rules_allow(tasks, nodes),
        (Sound, "a placement breaks a rule"),
        tasks,
    );
    if !settled.takes(tasks, nodes) {
        verdict.breach((CanBeHad, "nominated room was given away"), tasks);
    } else if !settled.outside(kept).ignoring_quotas().takes(tasks, nodes) {
        verdict.breach((NobodyStarves, "reserved room was given away"), tasks);
    }
    let is_there = |node: Option<usize>| node.is_some_and(|it| nodes.contains(&it));
    let mut nominated = books.tasks.iter().filter(|it| it.is_nominated());
    verdict
        .note("starts beside nominated room", nominated.any(|it| is_there(it.node(When::Settled))));
    verdict.note(
        "starts beside reserved room",
        kept.iter().flat_map(|it| &it.nodes).any(|it| is_there(Some(it.0))),
    );
    coverage::note_start(books, tasks, nodes, verdict);
    verdict.note("broken gangs that were mended", books.is_broken(job));
    if books.shortfall(job) > 1 {
        let shape = |it: usize| books.tasks[it].pod.shape;
        verdict.note(
            "gangs of mixed shapes that started",
            tasks.iter().any(|&it| shape(it) != shape(tasks[0])),
        );
        verdict.note(shape(tasks[0]).rule.case(), true);
    }

    let reserved = reserved.at_either_end();
    if !books.is_broken(job) && reserved.iter().all(|it| it.job != job) {
        for broken in books.contenders().into_iter().filter(|&it| books.is_broken(it)) {
            let room = Room::free(books, broken).outside(&reserved);
            let fits =
                books.asks(broken).iter().any(|ask| ask.choices.iter().all(|it| room.holds(it)));
            // Behind another broken gang, `backfill` may keep the room from it.
            let is_first = books.backfill == apportion_core::Backfill::Greedy
                || books.contenders().into_iter().all(|it| it == broken || !books.is_broken(it));
            verdict.require(
                !(fits && is_first),
                (Mended, "a job started ahead of a broken gang that fits"),
                (tasks, broken),
            );
        }
    }
}
