//! Runs variants on a workload and on resamples of it, and says how they differ from the first.

mod difference;
mod divergence;
mod notes;
mod parallel;

use std::sync::Arc;

use apportion_core::Millis;
use serde::Serialize;

pub use difference::{Difference, GroupDifference, Verdict};
pub use divergence::{Choice, Divergence, Key, Standing};

use crate::measure::{Grouping, Measurement, Named, Yardstick, metrics_of};
use crate::output::Summary;
use crate::record::Record;
use crate::reshape::{Blocks, OfferedLoad, offered_load};
use crate::run::{Step, Watch};
use crate::workload::Workload;
use crate::{Loader, Policies, Run, RunError, RunOptions, Unloadable};

/// Unless told how many, a comparison plays about this many tasks for each variant in resamples.
const TASKS_IN_RESAMPLES: u64 = 1_500_000;
const USUAL_RESAMPLES: std::ops::RangeInclusive<u64> = 5..=20;

pub struct Variant {
    pub name: String,
    pub workload: Arc<Workload>,
    pub until: Option<Millis>,
}

#[derive(Clone, Copy, Debug)]
pub struct Design {
    /// `None` chooses by the size of the workload.
    pub resamples: Option<usize>,
    pub seed: u64,
    pub warm_up: Millis,
    pub threads: usize,
    pub timing: bool,
}

/// The field names are those of its JSON. It depends on the design's seed, but not on its threads.
#[derive(Serialize)]
pub struct Experiment {
    pub variants: Vec<Outcome>,
    /// Of each variant after the first, with the first.
    pub comparisons: Vec<Comparison>,
    pub offered_load: OfferedLoad,
    /// In seconds.
    pub warm_up: f64,
    pub resampling: Option<Resampling>,
    /// What a reader must know before trusting the figures.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Outcome {
    pub name: String,
    #[serde(flatten)]
    pub summary: Summary,
    pub measures: Measurement,
    #[serde(skip)]
    pub record: Record,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Resampling {
    pub resamples: usize,
    pub seed: u64,
    pub blocks: Blocks,
}

#[derive(Serialize)]
pub struct Comparison {
    pub variant: String,
    pub baseline: String,
    /// One for each measure that all variants have.
    pub differences: Vec<Difference>,
    /// The mean waits of the queues, or else the users, from the largest gain to the largest loss.
    pub groups: Vec<GroupDifference>,
    /// `None` if they decide alike throughout, or play different jobs or nodes.
    pub first_divergence: Option<Divergence>,
}

#[derive(Debug)]
pub enum Failure<E> {
    Unloadable(Unloadable<E>),
    /// With the variant's name, and the number of the resample if it was in one.
    Run(RunError, String, Option<usize>),
}

struct Played {
    measures: Measurement,
    /// Only for the workload itself.
    run: Option<Run>,
}

/// There must be at least one variant. `progress` is told how many runs are done, and of how many.
pub fn run<L: Loader>(
    variants: &[Variant],
    design: Design,
    loader: &L,
    progress: impl Fn(usize, usize) + Sync,
) -> Result<Experiment, Failure<L::Error>> {
    let baseline = &variants[0].workload;
    let yardstick = Yardstick::new(baseline, design.warm_up);
    let usual = (TASKS_IN_RESAMPLES / baseline.tasks().max(1))
        .clamp(*USUAL_RESAMPLES.start(), *USUAL_RESAMPLES.end());
    let wanted = if variants.len() > 1 { design.resamples.unwrap_or(usual as usize) } else { 0 };
    let sources = played_parts(variants);
    let blocks = Blocks::of(&sources[0]);
    let resampling = (blocks.as_ref().ok().filter(|_| wanted > 0)).map(|&blocks| Resampling {
        resamples: wanted,
        seed: design.seed,
        blocks,
    });

    let play = |position: usize| {
        let (variant, resample) =
            (&variants[position % variants.len()], (position / variants.len()).checked_sub(1));
        let yardstick = Yardstick {
            from: variant.workload.submissions().0 + design.warm_up,
            ..yardstick.clone()
        };
        let Some((number, Resampling { seed, blocks, .. })) = resample.zip(resampling) else {
            let run = play(variant, &variant.workload, loader, design.timing, Watch::Steps, None)?;
            return Ok(Played {
                measures: yardstick.measure(&variant.workload, &run.record, true),
                run: Some(run),
            });
        };
        let source = &sources[position % variants.len()];
        let workload =
            Arc::new(blocks.stretched(&sources[0], source).resample(source, seed, number));
        let run = play(variant, &workload, loader, false, Watch::Nothing, resample)?;
        Ok(Played { measures: yardstick.measure(&workload, &run.record, false), run: None })
    };
    let runs = variants.len() * (1 + resampling.map_or(0, |it| it.resamples));
    let mut played = parallel::in_order(runs, design.threads, play, |done| progress(done, runs))?;
    let resampled = played.split_off(variants.len());

    let (mut outcomes, mut steps) = (Vec::new(), Vec::<Vec<Step>>::new());
    for (variant, Played { measures, run }) in variants.iter().zip(played) {
        let Some(run) = run else { continue };
        let summary = Summary::new(&variant.workload, &run.record, run.timing);
        outcomes.push(Outcome {
            name: variant.name.clone(),
            summary,
            measures,
            record: run.record,
        });
        steps.push(run.steps);
    }
    let blocks_drawn = resampling.map_or(0, |it| it.blocks.count);
    let compare = |other: usize| {
        let position = other + 1;
        let resampled = resampled
            .chunks(variants.len())
            .map(|round| [&round[0].measures, &round[position].measures]);
        let (observed, resampled): (_, Vec<_>) =
            ([&outcomes[0].measures, &outcomes[position].measures], resampled.collect());
        Ok(Comparison {
            variant: variants[position].name.clone(),
            baseline: variants[0].name.clone(),
            differences: metrics_of(outcomes.iter().map(|it| &it.measures.overall))
                .map(|metric| Difference::overall(metric, observed, &resampled, blocks_drawn))
                .collect(),
            groups: GroupDifference::all(observed, &resampled, blocks_drawn),
            first_divergence: divergence::find(
                [&variants[0], &variants[position]],
                [&steps[0], &steps[position]],
                loader,
            )?,
        })
    };
    let comparisons = parallel::in_order(variants.len() - 1, design.threads, compare, |_| ())?;
    let mut experiment = Experiment {
        variants: outcomes,
        comparisons,
        offered_load: offered_load(baseline),
        warm_up: apportion_core::seconds(design.warm_up),
        resampling,
        notes: Vec::new(),
    };
    experiment.notes = notes::about(&experiment, variants, blocks.err().filter(|_| wanted > 0));
    Ok(experiment)
}

/// The workloads without the jobs that come too late for every variant, which resamples must not draw.
fn played_parts(variants: &[Variant]) -> Vec<Arc<Workload>> {
    let arrived = |Variant { workload, until, .. }: &Variant| {
        workload.jobs.partition_point(|job| until.is_none_or(|until| job.spec.submitted <= until))
    };
    let count = variants.iter().map(arrived).max().unwrap_or(0);
    let part = |Variant { workload, .. }: &Variant| {
        if count < workload.jobs.len() {
            Arc::new(workload.with_jobs(workload.jobs[..count].to_vec()))
        } else {
            Arc::clone(workload)
        }
    };
    variants.iter().map(part).collect()
}

fn play<L: Loader>(
    variant: &Variant,
    workload: &Arc<Workload>,
    loader: &L,
    timing: bool,
    watch: Watch,
    resample: Option<usize>,
) -> Result<Run, Failure<L::Error>> {
    let policies = Policies::load(workload, loader).map_err(Failure::Unloadable)?;
    let options = RunOptions { until: variant.until, timing };
    crate::run::run_watching(workload, policies, options, watch, |_| ())
        .map_err(|error| Failure::Run(error, variant.name.clone(), resample))
}

impl Measurement {
    /// The queues, unless there is only one and fairness is taken among users.
    pub fn groups(&self) -> &[Named] {
        if self.fair_among == Grouping::Users { &self.users } else { &self.queues }
    }
}
