//! What a waiting job is told about whether it could ever fit.

use apportion_core::{Scheduler, WaitReason};

use crate::amounts::{GPU, names_a_flavor};
use crate::books::{Books, State, Task, When};
use crate::gangs::Ask;
use crate::room::Room;
use crate::verdict::{Promise::*, Verdict};
use crate::victims::Reading;

pub fn judge(books: &Books, core: &Scheduler, verdict: &mut Verdict) {
    let all_up = unhindered(books);
    for ask in books.contenders().into_iter().flat_map(|it| books.asks(it)) {
        let first = &books.tasks[ask.choices[0][0]];
        let reason = match books.shortfall(ask.job) {
            0 => core.why_task_waits(first.id),
            _ => core.why_waiting(books.jobs[ask.job].id),
        };
        let reason = reason.unwrap();
        let kind = reason.as_ref().map_or("none", |it| it.kind());
        let lacks_a_domain = matches!(reason, Some(WaitReason::NoDomainFits { .. }));
        let evidence = (&ask.choices, kind);
        let at_best = |books, stays: fn(&Task) -> bool| {
            Room::at_best(books, ask.job, stays).ignoring_quotas()
        };
        let all_fit = |room: Room| ask.choices.iter().all(|it| room.holds(it));
        judge_quotas(books, &all_up, &ask, kind, verdict);
        match kind {
            "never-fits" => {
                let could_fit = all_fit(at_best(&all_up, |it| it.pod.resident));
                verdict.require(!could_fit, (Starts, "`never-fits` is untrue"), evidence);
                verdict.note("jobs that never fit", true);
                verdict.note("jobs that no domain could hold", lacks_a_domain);
                verdict.note(
                    "jobs that never fit beside DaemonSets",
                    all_fit(at_best(&all_up, |_| false)),
                );
            }
            "nodes-down" => {
                let within_quotas = |books| Room::at_best(books, ask.job, |it| it.pod.resident);
                let are_its_flavors_down = !all_fit(within_quotas(books))
                    && all_fit(within_quotas(&all_up).ignoring_rules());
                let is_so = are_its_flavors_down || !all_fit(at_best(books, |it| it.pod.resident));
                verdict.require(is_so, (Starts, "`nodes-down` is untrue"), evidence);
                verdict.note("jobs whose nodes are down", true);
            }
            "refused" => {
                let is_so = ask.choices.iter().any(|it| books.is_refused_somewhere(it));
                verdict.require(is_so, (Starts, "`refused` is untrue"), evidence);
                verdict.note("jobs that are refused", true);
            }
            "search-gave-up" => {
                verdict.breach((Starts, "the search gave up on a small gang"), evidence)
            }
            "awaits-victims" => {}
            // A critical task may evict a DaemonSet's pod.
            _ if first.pod.critical => {}
            _ => {
                let room = at_best(&all_up, |it| it.pod.resident && it.runs()).ignoring_rules();
                let may_fit = ask.choices.iter().any(|it| room.holds(it));
                verdict.require(
                    may_fit,
                    (NotInVain, "a job that never fits is not told so"),
                    evidence,
                );
            }
        }
    }
}

/// With all nodes up, none refused, and no job kept to a domain by its tasks that have nodes.
fn unhindered(books: &Books) -> Books {
    let mut books = books.clone();
    books.nodes.iter_mut().for_each(|node| node.is_down = false);
    books.policies.placer = None;
    for task in books.tasks.iter_mut().filter(|it| it.state != State::Waiting) {
        task.pod.shape.topology = Default::default();
    }
    books
}

/// With flavors, whether a quota stops a job depends on the nodes that it could use.
fn judge_quotas(books: &Books, all_up: &Books, ask: &Ask, kind: &str, verdict: &mut Verdict) {
    let Ask { job, ref choices } = *ask;
    let caps_a_flavor = books.quotas(job).any(|it| names_a_flavor(books.bound(it)));
    if !caps_a_flavor || books.need(&choices[0])[GPU] == 0 {
        return;
    }
    if matches!(kind, "over-maximum" | "over-limit") {
        let room = Room::at_best(books, job, |it| it.pod.resident);
        let could_fit = choices.iter().all(|it| room.holds(it));
        verdict.require(!could_fit, (Starts, "a job is not over every flavor's quota"), choices);
    }
    let nodes = Room::at_best(all_up, job, |it| {
        it.pod.resident && it.runs() && !books.tasks[choices[0][0]].pod.critical
    });
    let nodes = nodes.read(Reading::Lenient).ignoring_rules().ignoring_quotas();
    let quotas = [When::Now, When::Settled].map(|when| Room::at(books, job, when));
    let has_quota = |tasks: &Vec<usize>| {
        let is_let_in =
            |nodes: &[usize]| quotas.iter().any(|it| it.has_quota(books.charge(tasks, nodes)));
        nodes.any_arrangement(tasks, &mut |it| is_let_in(it))
    };
    let comes_first = ["awaits-victims", "never-fits", "nodes-down", "refused"].contains(&kind);
    if !comes_first && !choices.iter().any(has_quota) {
        let is_told = ["over-maximum", "over-limit", "queue-full", "limit-reached"].contains(&kind);
        let breach = (NotInVain, "a job that every flavor's quota stops is not told so");
        verdict.require(is_told, breach, (choices, kind));
        verdict.note(
            "jobs that only flavors' quotas stop",
            quotas[0].has_quota(books.need(&choices[0])),
        );
    }
}
