//! This scenario: this outcome.

mod figures;
mod jobs;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use apportion_config::settings::parse_backfill;
use apportion_config::yaml::{Fields, Node};
use apportion_config::{InputError, PolicyChoice, duration};
use apportion_core::Millis;
use apportion_sim::record::{self, Record};
use apportion_sim::workload::{Change, Workload};
use apportion_sim::{Policies, RunOptions, read};
use apportion_wasm::Interfaces;

use super::expect::{Listed, Names};
use super::outcome::number;
use super::{Examinee, Outcome, Question, lacks_every_slot};
use figures::ExpectedFigures;
use jobs::{ExpectedJob, Story};

pub const KEYS: &[&str] = &["scenario", "cluster", "backfill", "until"];

/// In a workload of so few jobs, a failure tells of them all.
const FEW_JOBS: usize = 12;

pub struct Scenario {
    workload: Workload,
    until: Option<Millis>,
    order: Option<Listed>,
    preempted: Option<Listed>,
    jobs: Vec<(usize, ExpectedJob)>,
    figures: Option<ExpectedFigures>,
}

impl Scenario {
    pub fn read(case: Fields<'_>, expect: Node<'_>) -> Result<Self, InputError> {
        let options =
            read::Options { cluster: case.read("cluster", read_path)?, ..Default::default() };
        let scenario = case.require("scenario")?;
        let mut workload = if scenario.is_mapping() {
            read::inline_scenario(scenario, &options)?
        } else {
            read::workload(&read_path(scenario)?, &options)?
        };
        if let Some(backfill) = case.parse("backfill", parse_backfill)? {
            workload.settings.backfill = backfill;
        }
        let expect = expect.fields(&["order", "preempted", "jobs", "summary"])?;
        let names = names(&workload);
        let order = expect.read("order", |it| names.list(it))?;
        if order.as_ref().is_some_and(|it| it.positions.is_empty()) {
            return Err(expect.require("order")?.error("expects nothing"));
        }
        Ok(Self {
            until: case.parse("until", duration::parse)?,
            order,
            preempted: expect.read("preempted", |it| names.list(it))?,
            jobs: names.each(expect.get("jobs"), |it| ExpectedJob::read(it, &workload))?,
            figures: expect.read("summary", |it| ExpectedFigures::read(it, &workload))?,
            workload,
        })
    }

    fn compare(&self, record: &Record, outcome: &mut Outcome) {
        let workload = &self.workload;
        let (names, stories) = (names(workload), Story::all(workload, record));
        let placed = || record.placement_order.iter().map(|&job| job as usize);
        let mut mentioned: BTreeSet<_> = self.jobs.iter().map(|&(job, _)| job).collect();
        if let Some(order) = &self.order {
            let listed: BTreeSet<_> = order.positions.iter().copied().collect();
            let actual: Vec<_> = placed().filter(|job| listed.contains(job)).collect();
            order.check_order(&actual, &names, outcome);
            mentioned.extend(listed);
        }
        if let Some(preempted) = &self.preempted {
            let actual: Vec<_> = placed().filter(|&job| stories[job].evictions > 0).collect();
            preempted.check_set(&actual, &names, outcome);
            mentioned.extend(&preempted.positions);
        }
        self.jobs.iter().for_each(|(job, expected)| expected.check(&stories[*job], outcome));
        self.figures.iter().for_each(|figures| figures.check(workload, record, outcome));
        if outcome.passed() {
            return;
        }
        let never_placed = (0..stories.len()).filter(|&job| stories[job].placed.is_none());
        let mut told: Vec<_> = placed().chain(never_placed).collect();
        told.retain(|job| stories.len() <= FEW_JOBS || mentioned.contains(job));
        outcome.table("the jobs, as they were placed", told.iter().map(|&job| stories[job].row()));
        let evicted = record.attempts.iter().filter(|it| it.outcome == record::Outcome::Preempted);
        let rows = evicted.filter_map(|attempt| {
            let eviction = &record.evictions[attempt.eviction? as usize];
            Some(vec![
                names.all[attempt.job as usize].to_owned(),
                format!("at {}", duration::format(eviction.at)),
                format!("tier {}", eviction.harm.tier),
                format!("cost {}", number(eviction.harm.cost)),
            ])
        });
        outcome.table("the evictions", rows);
    }
}

impl Question for Scenario {
    fn lacks(&self, interfaces: Interfaces) -> Option<String> {
        lacks_every_slot(interfaces)
    }

    fn other_policies(&self, interfaces: Interfaces) -> Vec<&PolicyChoice> {
        let first = self.workload.policies.iter().filter(|(slot, _)| !interfaces.fills(**slot));
        let later = self.workload.events.iter().filter_map(|event| match &event.change {
            Change::Policy(_, choice) => Some(choice),
            _ => None,
        });
        first.map(|(_, choice)| choice).chain(later).collect()
    }

    fn put_to(&self, policy: &Examinee<'_>, outcome: &mut Outcome) -> Result<()> {
        let mut workload = self.workload.clone();
        workload.warnings.iter().for_each(|warning| outcome.note(warning));
        for slot in policy.interfaces.slots() {
            workload.policies.insert(slot, policy.choice.clone());
        }
        let policies = Policies::load(&workload, policy.loader).map_err(|it| it.error)?;
        let options = RunOptions { until: self.until, timing: false };
        let run = apportion_sim::run(&Arc::new(workload), policies, options, |_| {})?;
        self.compare(&run.record, outcome);
        Ok(())
    }
}

/// From the folder of the file that names it.
fn read_path(node: Node<'_>) -> Result<PathBuf, InputError> {
    let path = node.file().parent().unwrap_or(Path::new("")).join(node.text()?.trim());
    match path.metadata() {
        Ok(_) => Ok(path),
        Err(error) => Err(node.error(format!("cannot read {}: {error}", path.display()))),
    }
}

fn names(workload: &Workload) -> Names<'_> {
    Names::new("job", workload.jobs.iter().map(|job| &*job.name))
}
