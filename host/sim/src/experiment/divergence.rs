//! The first decision at which two variants part. Both are played again up to it, and asked there
//! how they rank the two jobs in question.

use std::collections::HashMap;
use std::hash::Hash;
use std::mem::{Discriminant, discriminant};

use apportion_core::{Explanation, seconds};
use serde::Serialize;

use super::{Failure, Variant, play};
use crate::Loader;
use crate::run::{Act, Step, Watch};
use crate::workload::Workload;

#[derive(Clone, Debug, Serialize)]
pub struct Divergence {
    /// In seconds from the start.
    pub at: f64,
    /// At earlier instants.
    pub decisions_before: usize,
    /// The baseline's, then the variant's.
    pub choices: [Choice; 2],
}

#[derive(Clone, Debug, Serialize)]
pub struct Choice {
    pub variant: String,
    /// What it does then and the other does not, in words.
    pub decision: String,
    /// How it sees the jobs that either variant chooses.
    pub jobs: Vec<Standing>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Standing {
    pub job: String,
    pub queue: String,
    pub queue_display_name: String,
    /// From the root down, wherever the job or a queue above it has rivals.
    pub keys: Vec<Key>,
    /// What other than its rank keeps it waiting.
    pub obstacle: Option<String>,
}

/// The lowest tier goes first, then key, then tie, then the earliest arrival.
#[derive(Clone, Debug, Serialize)]
pub struct Key {
    pub claimant: String,
    pub display_name: String,
    pub tier: i64,
    pub key: f64,
    pub tie: f64,
    pub hold: bool,
    pub ahead: usize,
}

pub(super) fn find<L: Loader>(
    variants: [&Variant; 2],
    steps: [&[Step]; 2],
    loader: &L,
) -> Result<Option<Divergence>, Failure<L::Error>> {
    let [one, other] = variants.map(|variant| &variant.workload);
    let arrivals =
        |workload: &'_ Workload| workload.jobs.iter().map(|job| job.submitted).collect::<Vec<_>>();
    let agreed = agreement(steps);
    let at = steps.iter().filter_map(|steps| Some(steps.get(agreed)?.at)).min();
    let Some(at) =
        at.filter(|_| one.nodes.len() == other.nodes.len() && arrivals(one) == arrivals(other))
    else {
        return Ok(None);
    };
    let instants = steps.map(|it| &it[agreed..it.partition_point(|step| step.at <= at)]);
    let own = own_steps(instants);
    let mut jobs = [0, 1].map(|side| Some(instants[side][own[side]?].job));
    jobs[1] = jobs[1].filter(|job| Some(*job) != jobs[0]);
    let choice = |side: usize| {
        let Variant { name, workload, .. } = variants[side];
        let stopped = Variant {
            name: name.clone(),
            workload: workload.clone(),
            until: Some(at),
            baseline: None,
        };
        let before = &steps[side][..agreed + own[side].unwrap_or(instants[side].len())];
        let after = before.iter().filter(|step| step.takes_room()).count();
        let run = play(&stopped, workload, loader, false, Watch::Jobs { after, jobs }, None)?;
        // Until it is placed, the scheduler still has the reason from the pass before.
        let started =
            own[side].map(|it| instants[side][it]).filter(|it| matches!(it.act, Act::Place { .. }));
        let explained = jobs.into_iter().zip(run.explanations).filter_map(|(job, it)| {
            let mut standing = standing(workload, job?, it?);
            standing.obstacle.take_if(|_| started.map(|step| step.job) == job);
            Some(standing)
        });
        let decision = match own[side] {
            Some(own) => {
                describe(&instants[side][own], instants[side], instants[1 - side], workload)
            }
            None => "starts nothing more".to_owned(),
        };
        Ok(Choice { variant: name.clone(), decision, jobs: explained.collect() })
    };
    Ok(Some(Divergence {
        at: seconds(at),
        decisions_before: agreed,
        choices: [choice(0)?, choice(1)?],
    }))
}

/// How many steps the instants have in which they decide alike, in whatever order.
fn agreement(steps: [&[Step]; 2]) -> usize {
    let [ones, others] = steps.map(|steps| steps.chunk_by(|a, b| a.at == b.at));
    let alike = ones.zip(others).take_while(|&(a, b)| {
        a == b
            || a.len() == b.len() && a[0].at == b[0].at && surplus(a, b, exactly).next().is_none()
    });
    alike.map(|(instant, _)| instant.len()).sum()
}

/// For each side of an instant, the position of a step that the other lacks. Which jobs get room
/// matters more than where, since one other start moves all that follow it to other nodes.
fn own_steps([one, other]: [&[Step]; 2]) -> [Option<usize>; 2] {
    let in_kind = [surplus(one, other, kind).next(), surplus(other, one, kind).next()];
    if in_kind != [None; 2] {
        return in_kind;
    }
    let own = surplus(one, other, exactly).next();
    let is_rival = |rival: &usize| own.is_some_and(|own| kind(&one[own]) == kind(&other[*rival]));
    [own, surplus(other, one, exactly).find(is_rival)]
}

/// The positions of the steps that are left once each of the others has cancelled one like it.
fn surplus<K: Eq + Hash>(
    steps: &[Step],
    others: &[Step],
    key: fn(&Step) -> K,
) -> impl Iterator<Item = usize> {
    let mut unmatched: HashMap<K, isize> = HashMap::new();
    others.iter().for_each(|step| *unmatched.entry(key(step)).or_default() += 1);
    (0..steps.len()).filter(move |&position| {
        let left = unmatched.entry(key(&steps[position])).or_default();
        *left -= 1;
        *left < 0
    })
}

fn kind(step: &Step) -> (u32, Discriminant<Act>) {
    (step.job, discriminant(&step.act))
}

fn exactly(step: &Step) -> (u32, Act) {
    (step.job, step.act)
}

fn standing(workload: &Workload, job: u32, explanation: Explanation) -> Standing {
    let (spec, names) = (&workload.jobs[job as usize], &workload.display_names);
    let keys = explanation.contests.into_iter().map(|contest| Key {
        claimant: contest.claimant.to_string(),
        display_name: names.of(&contest.claimant).to_owned(),
        tier: contest.place.tier,
        key: contest.place.key,
        tie: contest.place.tie,
        hold: contest.place.hold,
        ahead: contest.ahead,
    });
    let obstacle = Some(explanation.reason).filter(|reason| reason.kind() != "not-reached");
    Standing {
        job: spec.name.to_string(),
        queue: spec.queue.to_string(),
        queue_display_name: names.of(&spec.queue).to_owned(),
        keys: keys.collect(),
        obstacle: obstacle.map(|it| names.reword(it)),
    }
}

/// In words that are not true of the other side's instant too.
fn describe(step: &Step, instant: &[Step], others: &[Step], workload: &Workload) -> String {
    let job = &workload.jobs[step.job as usize].name;
    let count = |is_like: &dyn Fn(&Step) -> bool| {
        [instant, others].map(|steps| steps.iter().filter(|it| is_like(it)).count())
    };
    let of_job = count(&|it| kind(it) == kind(step));
    let [own, theirs] = if of_job[0] == of_job[1] { count(&|it| it == step) } else { of_job };
    let (tasks, rather) = match theirs {
        0 => (job.to_string(), String::new()),
        _ => (format!("{own} tasks of {job}"), format!(" rather than {theirs}")),
    };
    let on = |node: u32| match workload.nodes.get(node as usize) {
        Some(node) if theirs == 0 || of_job[0] == of_job[1] => format!(" on {}", node.spec.name),
        _ => String::new(),
    };
    let what = match step.act {
        Act::Place { node, cores, charge } if cores != charge && theirs == 0 => {
            let [cores, charge] = [cores, charge].map(|it| it as f64 / 1000.0);
            format!("starts {tasks}{} with {cores} cores, charged {charge}", on(node))
        }
        Act::Place { node, .. } => format!("starts {tasks}{}", on(node)),
        Act::Promise { node } => format!("makes room for {tasks}{}", on(node)),
        Act::Evict { task } if theirs == 0 => format!("evicts task {task} of {job}"),
        Act::Evict { .. } => format!("evicts {tasks}"),
        Act::Reject => format!("rejects {job}"),
    };
    what + &rather
}
