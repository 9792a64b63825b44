//! Admission control. It runs last in a pass, so that no job is turned away that could have started.

use super::{Context, Pass};
use crate::explain::reasons;
use crate::model::JobKey;
use crate::outcome::{Decision, Refusal, Rejection};
use crate::state::work;

pub fn admit(cx: &mut Context<'_>, pass: &mut Pass<'_>) {
    while let Some((deadline, job)) = cx.index.admission.get_mut(&cx.tx).next_deadline() {
        if deadline > cx.tx.now() {
            pass.wake_by(deadline);
            break;
        }
        let late = &cx.tx[job.key];
        let (queue, limit) = (cx.tx[late.queue].path.clone(), deadline - late.submitted);
        reject(cx, pass, job.key, Refusal::WaitedTooLong { queue, limit });
    }
    for bounded in cx.index.admission.get_mut(&cx.tx).bounded.clone() {
        while let Some(limit) = cx.tx[bounded].spec.admission.max_pending
            && let Some(newest) = cx.index.admission.get_mut(&cx.tx).newest_beyond(bounded, limit)
        {
            let queue = cx.tx[bounded].path.clone();
            reject(cx, pass, newest, Refusal::TooManyPending { queue, limit });
        }
    }
}

fn reject(cx: &mut Context<'_>, pass: &mut Pass<'_>, key: JobKey, refusal: Refusal) {
    let (job, name) = (cx.tx[key].id, cx.tx[key].subject.name.clone());
    let obstacle = reasons::of_job(cx.cluster(), pass.head, &cx.tx[key]).map(Box::new);
    work::remove_job(&mut cx.tx, key);
    pass.decisions.push(Decision::Reject(Rejection { job, name, refusal, obstacle }));
    // It may have been in another's way.
    pass.wake_by(cx.tx.now());
}
