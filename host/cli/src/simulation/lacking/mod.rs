//! Finds what a rule goes by that the workload lacks. Such a rule quietly becomes another, most
//! often the order of arrival.

mod idle;
mod probe;

use std::collections::BTreeSet;

use apportion_config::queues::walk;
use apportion_config::{PolicyChoice, PolicySource};
use apportion_core::policy::Slot;
use apportion_core::{Backfill, BackfillOrder, Estimates, MEMORY, Settings, VCORE};
use apportion_sim::experiment::Variant;
use apportion_sim::may_evict;
use apportion_sim::workload::{Change, Job, Workload};
use tracing::subscriber::{NoSubscriber, with_default};

use crate::loader::WasmLoader;
use probe::{Input, Probe, Tense};

/// No rule names it, so one that reads it reads whatever there is.
const ANY_RESOURCE: &str = "example.com/any";

/// A sentence for each. Default policies suit every workload, and are not asked.
pub fn inputs(variants: &[Variant], loader: &WasmLoader) -> Vec<String> {
    let mut sentences = Vec::new();
    let mut say = |sentence| super::add_once(&mut sentences, sentence);
    for Variant { workload, .. } in variants.iter().filter(|it| !it.workload.jobs.is_empty()) {
        if let Some(reader) =
            reader_of_estimates(&workload.settings).filter(|_| !has_estimates(workload))
        {
            say(format!("{reader} reads estimates, which no job has."));
        }
        idle::settings(workload, loader).for_each(&mut say);
        for (slot, choice) in chosen(workload) {
            // What a policy logs about made-up jobs would only confuse.
            let lacked =
                with_default(NoSubscriber::new(), || lacked_by(slot, choice, workload, loader));
            for what in lacked.unwrap_or_default() {
                say(format!("The {slot} policy {choice} reads {what}."));
            }
        }
    }
    sentences
}

/// Those that rank jobs or tasks, and that the run may ask.
fn chosen(workload: &Workload) -> Vec<(Slot, &PolicyChoice)> {
    let later = workload.events.iter().filter_map(|event| match &event.change {
        Change::Policy(slot, choice) => Some((slot, choice)),
        _ => None,
    });
    let mut chosen = Vec::new();
    for (&slot, choice) in workload.policies.iter().chain(later) {
        let is_asked = slot == Slot::Fairness || slot == Slot::Victims && may_evict(workload);
        let unpinned = PolicyChoice { sha256: None, ..choice.clone() };
        if is_asked && unpinned != PolicyChoice::default_for(slot) {
            super::add_once(&mut chosen, (slot, choice));
        }
    }
    chosen
}

/// `None` if the policy fails, which is the run's to report.
fn lacked_by(
    slot: Slot,
    choice: &PolicyChoice,
    workload: &Workload,
    loader: &WasmLoader,
) -> Option<Vec<String>> {
    let requests = workload.jobs.iter().flat_map(Job::requests);
    let mut asked = BTreeSet::new();
    asked.extend(requests.flat_map(|it| it.0.resources.keys()).map(String::as_str));
    let named = words_of(choice);
    let mut resources = vec![VCORE, MEMORY, ANY_RESOURCE];
    asked.iter().chain(&named).for_each(|name| super::add_once(&mut resources, name));
    let probe = Probe::new(loader.find(choice).ok()?, slot, choice, &resources)?;

    let (mut lacked, mut has_a_guide) = (Vec::new(), false);
    for tense in [Tense::Past, Tense::Present] {
        let reads = |name: &&str| probe.reads(Input::Use(name, tense));
        let reads_asked = asked.iter().any(reads);
        has_a_guide |= reads_asked;
        let mut suspects = if reads(&ANY_RESOURCE) { Vec::new() } else { named.clone() };
        suspects.extend([VCORE, MEMORY].into_iter().filter(|_| !reads_asked));
        for name in suspects.into_iter().filter(|it| !asked.contains(it) && reads(it)) {
            super::add_once(&mut lacked, format!("the use of {name}, which no job asks for"));
        }
    }
    let mut need = |is_there: bool, what: String| {
        has_a_guide |= is_there;
        lacked.extend((!is_there).then_some(what));
    };
    if probe.reads(Input::Estimate) {
        need(has_estimates(workload), "estimates, which no job has".to_owned());
    }
    let (reads_users, labels) = probe.look_ups();
    if reads_users {
        let has_users = workload.jobs.iter().any(|job| job.user.is_some());
        need(has_users, "users, which no job has".to_owned());
    }
    // The labels of a built-in are options, until a setting gives them weight.
    let is_plain = matches!(choice.source, PolicySource::BuiltIn(_)) && choice.settings.is_empty();
    for key in labels.into_iter().filter(|_| !is_plain) {
        need(
            has_label(workload, &key),
            format!("the label {key}, which no job, queue or node has"),
        );
    }
    // Many rules heed priorities before what they are about, and lose nothing without them.
    if !has_a_guide && !has_priorities(workload) && probe.reads(Input::Priority) {
        lacked.push("priorities, in which no jobs differ".to_owned());
    }
    Some(lacked)
}

/// What in its settings could name a resource, as in `billing=cpu:1+gpu:10`.
fn words_of(choice: &PolicyChoice) -> Vec<&str> {
    let words = choice.settings.iter().flat_map(|(_, value)| value.split([':', '+', ',', ' ']));
    let words = words.filter(|word| word.starts_with(char::is_alphabetic));
    words.map(|word| if word == "cpu" { VCORE } else { word }).take(16).collect()
}

fn reader_of_estimates(settings: &Settings) -> Option<&'static str> {
    match (settings.backfill, settings.backfill_order) {
        (Backfill::Easy, _) => Some("Backfill easy"),
        (Backfill::Conservative, _) => Some("Backfill conservative"),
        (Backfill::Greedy, BackfillOrder::Shortest) => Some("The backfill order shortest"),
        _ => None,
    }
}

fn has_estimates(workload: &Workload) -> bool {
    workload.settings.estimates != Estimates::Given
        || workload.jobs.iter().any(|job| job.task.estimate.is_some())
}

fn has_priorities(workload: &Workload) -> bool {
    workload.jobs.iter().any(|job| job.task.priority != workload.jobs[0].task.priority)
        || workload.trees().flat_map(walk).any(|(_, queue)| queue.priority_offset != 0)
}

fn has_label(workload: &Workload, key: &str) -> bool {
    workload.trees().flat_map(walk).any(|(_, queue)| queue.properties.contains_key(key))
        || workload.nodes.iter().any(|node| node.spec.labels.contains_key(key))
        || workload.jobs.iter().any(|job| job.labels().contains_key(key))
}
