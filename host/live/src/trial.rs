//! A made-up cluster to try policies on, since the live one may have nothing to ask just then.

use std::sync::Arc;

use apportion_core::policy::{ArrivalOrder, Needs, Policy, Question, Slot};
use apportion_core::*;

const GIB: Amount = 1 << 30;

/// Fails as the scheduler would, on a call that fails or an answer that it would refuse.
pub fn try_out(policy: &mut Policy) -> Result<(), String> {
    let (slot, needs) = (policy.slot(), policy.manifest().needs);
    let question = sample_question(slot, needs).map_err(|error| error.to_string())?;
    question.put_to(policy).map(drop)
}

/// Nothing in it is unusual: a policy that fails here would fail on any cluster.
fn sample_question(slot: Slot, needs: Needs) -> anyhow::Result<Question> {
    let resources = |cores: Amount| -> Quantities {
        [(VCORE.to_owned(), cores * 1000), (MEMORY.to_owned(), cores * GIB)].into()
    };
    let settings = Settings { always_share: true, ..Settings::default() };
    let mut scheduler =
        Scheduler::new(settings, Box::<ArrivalOrder>::default(), crate::unix_now() - HOUR)?;
    let guaranteed = QueueSpec { guaranteed: resources(4), ..QueueSpec::named("first") };
    scheduler.set_queues(&QueueSpec::root(vec![guaranteed, QueueSpec::named("second")]))?;
    scheduler.add_node(NodeSpec::new("node-0", resources(8)))?;
    scheduler.add_node(NodeSpec { speed: 1.5, ..NodeSpec::new("node-1", resources(8)) })?;
    for (number, (queue, cores)) in
        [("first", 1), ("second", 2)].into_iter().cycle().take(4).enumerate()
    {
        let job = scheduler.submit(JobSpec {
            name: format!("sample-{number}").into(),
            queue: format!("root.{queue}").into(),
            user: Some("sample".into()),
            submitted: scheduler.now(),
            ..JobSpec::default()
        })?;
        let request =
            Request { resources: resources(cores), threads: Some(2), ..Request::default() };
        scheduler.add_tasks(
            job,
            &TaskSpec { estimate: Some(2 * HOUR), ..TaskSpec::new(Arc::new(request)) },
            6,
        )?;
        scheduler.pass(&mut Vec::new())?;
        scheduler.advance_to(scheduler.now() + 10 * MINUTE);
    }
    if slot == Slot::Placement {
        // The others are full, and only nodes with room are scored.
        scheduler.add_node(NodeSpec::new("node-2", resources(8)))?;
        scheduler.add_node(NodeSpec::new("node-3", resources(16)))?;
    }
    scheduler.refresh_if_due()?;
    Ok(scheduler.question(slot, needs))
}
