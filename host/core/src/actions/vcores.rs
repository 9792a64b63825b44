//! Asks the vcores policy what processors and requests are worth, and checks its answers.

use std::sync::Arc;

use super::Context;
use crate::index::Cluster;
use crate::model::{Amount, Amounts, CORES, ClassKey, Grant, JobKey, Request, Space};
use crate::policy::checks::{check_capacity, check_grants, thousandths};
use crate::policy::{CoreRequest, Fault, Policies, Slot, Vcores, View};
use crate::state::{Grants, Reservation, State, configuration, flavors, grants, reservations};

pub fn replace_policy(cx: &mut Context<'_>, policy: Option<Box<dyn Vcores>>) {
    // After a fault, the grants in force need not be those that room was reserved for.
    if cx.policies.vcores_fault.take().is_some() {
        reservations::cancel_each(&mut cx.tx, |_, _| true);
    }
    cx.policies.vcores = policy;
    configuration::note_new_policy(&mut cx.tx);
    // A request that is long gone must not cost the new policy time, or make it fail.
    grants::drop_idle_classes(&mut cx.tx);
    let reserved: Vec<(JobKey, Cores)> =
        cx.tx.reservations().iter().map(|it| (it.job, reserved_cores(&cx.tx, it))).collect();
    rate_from(cx, 0);
    reservations::cancel_each(&mut cx.tx, |state, it| {
        !reserved.contains(&(it.job, reserved_cores(state, it)))
    });
}

/// For whatever may have brought a new processor, kind of node or flavor.
pub fn catch_up(cx: &mut Context<'_>) {
    let rated = cx.tx.processors().vcores.len();
    if rated < cx.tx.processors().all.len() {
        rate_from(cx, rated);
    } else if cx.tx.processors().lacks_grants {
        regrant_all(cx);
    }
}

pub fn regrant_all(cx: &mut Context<'_>) {
    let classes = cx.tx.classes().table.keys().into_iter();
    let all = classes.map(|class| (class, grants_for(cx, class))).collect();
    grants::regrant(&mut cx.tx, all);
}

pub fn class_of(cx: &mut Context<'_>, request: &Arc<Request>) -> ClassKey {
    cx.tx.classes().find(request).unwrap_or_else(|| {
        let class = grants::add_class(&mut cx.tx, request);
        let granted = grants_for(cx, class);
        grants::grant(&mut cx.tx, class, granted);
        class
    })
}

/// Those set aside and those charged, on each kind of node.
type Cores = Vec<Option<(Amount, Amount)>>;

fn reserved_cores(state: &State, reservation: &Reservation) -> Cores {
    let all = reservation.gang.iter().flat_map(|set| &state[set.class()].grants.by_kind);
    all.map(|grant| grant.as_ref().map(|it| (it.on_node.get(CORES), it.charge.get(CORES))))
        .collect()
}

fn rate_from(cx: &mut Context<'_>, first: usize) {
    let mut vcores = Vec::new();
    for position in first..cx.tx.processors().all.len() {
        let processor = cx.tx.processors().all[position];
        let rated = ask(cx, |policy, view, _| {
            check_capacity(policy.capacity(view, &processor).map_err(|error| error.0)?, &processor)
        });
        vcores.push(rated.unwrap_or(thousandths(processor.cores)));
    }
    grants::rate(&mut cx.tx, first, vcores);
    regrant_all(cx);
}

fn grants_for(cx: &mut Context<'_>, class: ClassKey) -> Grants {
    let asks_for_cores = cx.tx[class].asked.get(CORES) > 0;
    let answers = asks_for_cores.then(|| ask(cx, |it, view, state| fit(it, view, state, class)));
    grants_with(&cx.tx, class, answers.flatten())
}

/// What a policy that is not installed would grant.
pub fn grants_under(
    Cluster { state, index }: Cluster<'_>,
    class: ClassKey,
    policy: &mut Option<Box<dyn Vcores>>,
) -> Result<Grants, String> {
    let policy = policy.as_mut().filter(|_| state[class].asked.get(CORES) > 0);
    let answers = policy.map(|it| fit(it.as_mut(), &index.published.get(state).view, state, class));
    Ok(grants_with(state, class, answers.transpose()?))
}

fn fit(
    policy: &mut dyn Vcores,
    view: &Arc<View>,
    state: &State,
    class: ClassKey,
) -> Result<Cores, String> {
    let (class, processors) = (&state[class], &state.processors().all);
    let vcores = class.asked.get(CORES) as f64 / 1000.0;
    let request = CoreRequest { vcores, threads: class.request.threads };
    check_grants(policy.fit(view, &request, processors).map_err(|it| it.0)?, processors.len())
}

/// Without a policy's answers, a requested core is a core.
fn grants_with(state: &State, class: ClassKey, answers: Option<Cores>) -> Grants {
    let (asked, processors) = (state[class].asked.get(CORES), state.processors());
    let mut by_processor =
        answers.unwrap_or_else(|| vec![Some((asked, asked)); processors.all.len()]);
    if processors.keeps_requested_cores {
        by_processor.iter_mut().flatten().for_each(|(cores, _)| *cores = asked);
    }
    let with_cores = |cores: Option<Amount>| {
        let mut amounts: Amounts = state[class].asked.clone();
        cores.into_iter().for_each(|cores| *amounts.at(CORES) = cores);
        amounts
    };
    let charged = |cores: Option<Amount>| state[class].charge_for(with_cores(cores));
    let required = flavors::required_by(state, class);
    let with_flavors = |mut amounts: Amounts| {
        required.iter().for_each(|&(plain, flavor)| *amounts.at(flavor) = amounts.get(plain));
        amounts
    };
    let grant = |kind: &flavors::NodeKind| {
        let (cores, charge) = by_processor[kind.processor]?;
        let on_node = Space::asked(with_cores(Some(cores)), state.resources());
        Some(Arc::new(Grant::new(on_node, charged(Some(charge)), &kind.flavors)))
    };
    let granted = || by_processor.iter().flatten();
    Grants {
        by_kind: state.processors().kinds.iter().map(grant).collect(),
        least_on_node: with_cores(granted().map(|it| it.0).min()),
        least_charge: with_flavors(charged(granted().map(|it| it.1).min())),
        pending: with_flavors(charged(None)),
        most_charge: charged(granted().map(|it| it.1).max()),
    }
}

/// A policy that has faulted is not asked again.
fn ask<T>(
    cx: &mut Context<'_>,
    call: impl FnOnce(&mut dyn Vcores, &Arc<View>, &State) -> Result<T, String>,
) -> Option<T> {
    let Policies { vcores, vcores_fault: fault, .. } = cx.policies;
    let policy = vcores.as_mut().filter(|_| fault.is_none())?;
    let answer = call(policy.as_mut(), &cx.index.published.get(&cx.tx).view, &cx.tx);
    answer.map_err(|cause| *fault = Some(Fault::of(Slot::Vcores, policy.manifest(), cause))).ok()
}
