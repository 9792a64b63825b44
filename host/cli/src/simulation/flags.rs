//! The flags that say what to play, and the variants that repeating them makes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow, ensure};
use apportion_config::settings::{BACKFILLS, backfill_name, command_line_keys, parse_backfill};
use apportion_config::{PolicyChoice, SettingsLayer, duration};
use apportion_core::policy::Slot;
use apportion_core::{Backfill, Millis};
use apportion_sim::experiment::Variant;
use apportion_sim::read;
use apportion_sim::reshape::{TopologyChoice, Window, cut_to_window, scale_to_load, set_topology};
use apportion_sim::workload::Workload;

use super::slot_flags::SlotFlags;
use crate::loader::WasmLoader;
use crate::runtime;

const MOST_VARIANTS: usize = 64;
/// A load from here up is more likely a percentage without its sign.
const SUSPECT_LOAD: f64 = 10.0;

pub const ABOUT_POLICIES: &str = "A POLICY is a built-in's name, the path of a .wasm file or oci://HOST/REPOSITORY:TAG, with optional settings: mine.wasm:boost=2,other=1 or oci://...?boost=2,other=1";

static BACKFILL_NAMES: LazyLock<String> =
    LazyLock::new(|| Vec::from_iter(BACKFILLS.iter().copied().map(backfill_name)).join("|"));

#[derive(clap::Args)]
pub struct Flags {
    /// A scenario or a trace, gzipped or not
    pub workload: PathBuf,
    #[command(flatten)]
    slots: SlotFlags,
    /// What may pass a job that does not fit [default: easy for a trace with estimates, else greedy]
    #[arg(long, value_name = BACKFILL_NAMES.as_str(), value_parser = parse_backfill)]
    backfill: Vec<Backfill>,
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting, help = about_settings())]
    set: Vec<Setting>,
    /// Nodes to use instead of the workload's own
    #[arg(long, value_name = "FILE")]
    pub cluster: Vec<PathBuf>,
    /// A queues.yaml to use instead of the workload's own queues
    #[arg(long, value_name = "FILE")]
    pub queues: Vec<PathBuf>,
    /// What names the queue of a trace's job [default: user]
    #[arg(long, value_name = "user|group|none|COLUMN")]
    queue_by: Vec<String>,
    /// The names of a trace's columns, in order, if it has no header
    #[arg(long, value_name = "NAME,...")]
    columns: Option<String>,
    /// A folder with policies.yaml, queues.yaml and .wasm files
    #[arg(long, value_name = "DIR")]
    pub policies: Vec<PathBuf>,
    /// Scale the arrivals to this offered load, such as 0.9 or 90%
    #[arg(long, value_name = "FRACTION", value_parser = parse_load)]
    load: Vec<f64>,
    /// Keep every gang to one value of a node label, or none [default: given, each job's own]
    #[arg(long, value_name = "given|none|required:LABEL|preferred:LABEL")]
    topology: Vec<TopologyChoice>,
    /// Play only the jobs submitted in this time after the first, such as 30d..60d; a bare number is seconds
    #[arg(long, value_name = "FROM..TO")]
    window: Option<Window>,
    /// Stop this long after the start, such as 90m or 7d
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    until: Option<Millis>,
    /// Leave the jobs of this first stretch out of the measures
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, default_value = "0s", alias = "warmup")]
    pub warm_up: Millis,
    /// Print JSON instead of a table
    #[arg(long)]
    pub json: bool,
    /// Write a row for each attempt of each task
    #[arg(long, value_name = "FILE.csv")]
    pub tasks: Option<PathBuf>,
    /// Write why each attempt waited, was evicted or was rejected, and the parts of its start-up
    #[arg(long, value_name = "FILE.csv")]
    pub reasons: Option<PathBuf>,
    /// Write every measure, overall and for each queue and user
    #[arg(long, value_name = "FILE.csv")]
    pub csv: Option<PathBuf>,
    /// Write a report with charts, as one file that needs nothing else
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Add wall times, which differ from run to run
    #[arg(long)]
    pub timing: bool,
}

#[derive(Clone)]
struct Setting {
    key: String,
    text: String,
    effect: Effect,
}

#[derive(Clone)]
enum Effect {
    Layer(SettingsLayer),
    /// The same as the slot's own flag.
    Policy(Slot, PolicyChoice),
}

/// One value of one flag.
#[derive(Clone, Copy)]
enum Value<'a> {
    Policy(Slot, &'a PolicyChoice),
    Backfill(Backfill),
    /// With the text that gave it.
    Setting(&'a str, &'a SettingsLayer),
    Cluster(&'a Path),
    Queues(&'a Path),
    QueueBy(&'a str),
    Policies(&'a Path),
    Load(f64),
    Topology(&'a TopologyChoice),
}

impl Value<'_> {
    fn name(self) -> String {
        match self {
            Self::Policy(_, choice) => choice.to_string(),
            Self::Backfill(mode) => backfill_name(mode).to_owned(),
            Self::Setting(text, _) => text.to_owned(),
            Self::Cluster(path) | Self::Queues(path) | Self::Policies(path) => {
                path.display().to_string()
            }
            Self::QueueBy(column) => format!("queue-by={column}"),
            Self::Load(load) => format!("load={load}"),
            Self::Topology(choice) => format!("topology={choice}"),
        }
    }
}

impl Flags {
    pub fn loader(&self, variants: &[Variant]) -> Result<WasmLoader> {
        let runtime = runtime::start(self.policies.first().map(|it| it.as_path()), None)?;
        Ok(WasmLoader::new(runtime).with_components(super::replay::components(variants)))
    }

    /// That of the workload, if it draws anything at random. No flag may be repeated.
    pub fn own_seed(&self) -> Result<Option<u64>> {
        let values: Vec<Value<'_>> = self.dimensions().into_iter().flat_map(|it| it.1).collect();
        Ok(read::workload(&self.workload, &self.read_options(&values, None))?.seed)
    }

    fn read_options(&self, values: &[Value<'_>], seed: Option<u64>) -> read::Options {
        let (columns, will_be_cut) = (self.columns.clone(), self.window.is_some());
        read::Options { columns, seed, will_be_cut, ..read_options(values) }
    }

    /// The first flag that is given more than once.
    pub fn repeated(&self) -> Option<String> {
        self.dimensions().into_iter().find(|(_, values)| values.len() > 1).map(|(flag, _)| flag)
    }

    /// One for each combination, with the later flags of the help varying fastest. `seed`
    /// chooses a scenario's generated jobs. Each warning is given once.
    pub fn variants(&self, seed: Option<u64>, mut warn: impl FnMut(&str)) -> Result<Vec<Variant>> {
        let dimensions: Vec<Vec<Value<'_>>> =
            self.dimensions().into_iter().map(|(_, values)| values).collect();
        let count =
            dimensions.iter().fold(1, |count, values| usize::saturating_mul(count, values.len()));
        ensure!(
            count <= MOST_VARIANTS,
            "the flags make {count} variants, over the limit of {MOST_VARIANTS}"
        );
        for load in self.load.iter().filter(|load| **load >= SUSPECT_LOAD) {
            let warning = format!(
                "--load {load} is {load} times what the cluster can do; for a percentage, write {load}%"
            );
            warn(&warning);
        }
        let (mut read, mut warned) = (Vec::<(read::Options, Workload)>::new(), BTreeSet::new());
        let compared = compared(&dimensions);
        let variant = |number: usize| {
            let (mut values, mut baseline, mut stride) = (Vec::new(), 0, 1);
            for (position, dimension) in dimensions.iter().enumerate().rev() {
                let choice = number / stride % dimension.len();
                values.insert(0, dimension[choice]);
                baseline += if compared.contains(&position) { 0 } else { choice * stride };
                stride *= dimension.len();
            }
            let options = self.read_options(&values, seed);
            let mut workload = match read.iter().find(|(known, _)| *known == options) {
                Some((_, workload)) => workload.clone(),
                None => read::workload(&self.workload, &options)?,
            };
            if count > 1 && read.iter().all(|(known, _)| *known != options) {
                read.push((options, workload.clone()));
            }
            self.adjust(&mut workload, &values)
                .map_err(|cause| anyhow!("{}: {cause}", self.workload.display()))?;
            workload
                .warnings
                .iter()
                .filter(|it| warned.insert(it.to_string()))
                .for_each(|it| warn(it));
            let varied = values
                .iter()
                .zip(&dimensions)
                .filter(|(_, all)| all.len() > 1)
                .map(|(value, _)| value.name());
            let name = match count {
                1 => workload.policy(Slot::Fairness).to_string(),
                _ => varied.collect::<Vec<_>>().join(" "),
            };
            let baseline = (baseline != number).then_some(baseline);
            Ok(Variant { name, workload: Arc::new(workload), until: self.until, baseline })
        };
        (0..count).map(variant).collect()
    }

    fn adjust(&self, workload: &mut Workload, values: &[Value<'_>]) -> Result<(), String> {
        if !values.is_empty() || self.window.is_some() || self.until.is_some() {
            workload.keep_as_recorded();
        }
        self.window.map_or(Ok(()), |window| cut_to_window(workload, window))?;
        for value in values {
            match *value {
                Value::Policy(slot, choice) => workload.set_policy(slot, choice.clone()),
                Value::Backfill(mode) => workload.change_settings(|it| it.backfill = mode),
                Value::Setting(_, layer) => workload.lay_over(layer),
                Value::Load(load) => scale_to_load(workload, load)?,
                Value::Topology(choice) => set_topology(workload, choice, &self.topology)?,
                Value::Cluster(_) | Value::Queues(_) | Value::QueueBy(_) | Value::Policies(_) => {}
            }
        }
        let first = workload.jobs.first().map_or(0, |job| job.submitted);
        if self.until.is_some_and(|until| until < first) {
            workload.warnings.push(format!(
                "--until ends the run before its first job, which comes at {}. It counts from the workload's start, also under --window",
                duration::format(first)
            ));
        }
        Ok(())
    }

    /// Each flag that is given, with its values. Every key of `--set` is a flag of its own.
    fn dimensions(&self) -> Vec<(String, Vec<Value<'_>>)> {
        let policies =
            self.slots.iter().map(|(slot, it)| (slot.to_string(), Value::Policy(slot, it)));
        let values = policies
            .chain(self.backfill.iter().map(|it| ("backfill".into(), Value::Backfill(*it))))
            .chain(self.set.iter().map(|it| match &it.effect {
                Effect::Layer(layer) => {
                    (format!("set {}", it.key), Value::Setting(&it.text, layer))
                }
                Effect::Policy(slot, choice) => (slot.to_string(), Value::Policy(*slot, choice)),
            }))
            .chain(self.cluster.iter().map(|it| ("cluster".into(), Value::Cluster(it))))
            .chain(self.queues.iter().map(|it| ("queues".into(), Value::Queues(it))))
            .chain(self.queue_by.iter().map(|it| ("queue-by".into(), Value::QueueBy(it))))
            .chain(self.policies.iter().map(|it| ("policies".into(), Value::Policies(it))))
            .chain(self.load.iter().map(|it| ("load".into(), Value::Load(*it))))
            .chain(self.topology.iter().map(|it| ("topology".into(), Value::Topology(it))));
        let mut dimensions: Vec<(String, Vec<Value<'_>>)> = Vec::new();
        for (flag, value) in values {
            match dimensions.iter_mut().find(|(known, _)| *known == flag) {
                Some((_, values)) => values.push(value),
                None => dimensions.push((flag, vec![value])),
            }
        }
        dimensions
    }
}

/// The dimensions in which a variant may differ from its baseline. Rules are compared under the same
/// load, cluster and grouping. Only where no rule varies is the first of those itself the question.
fn compared(dimensions: &[Vec<Value<'_>>]) -> Vec<usize> {
    let is_condition = |position: &usize| {
        matches!(dimensions[*position][0], Value::Cluster(_) | Value::QueueBy(_) | Value::Load(_))
    };
    let varied = (0..dimensions.len()).filter(|&position| dimensions[position].len() > 1);
    let (conditions, rules): (Vec<usize>, Vec<usize>) = varied.partition(is_condition);
    if rules.is_empty() { conditions.into_iter().take(1).collect() } else { rules }
}

fn read_options(values: &[Value<'_>]) -> read::Options {
    let mut options = read::Options::default();
    for value in values {
        match *value {
            Value::Cluster(path) => options.cluster = Some(path.to_owned()),
            Value::Queues(path) => options.queues = Some(path.to_owned()),
            Value::QueueBy(column) => options.queue_by = Some(column.to_owned()),
            Value::Policies(path) => options.policies = Some(path.to_owned()),
            Value::Setting(_, layer) if layer.flavors.is_some() => {
                options.flavors.clone_from(&layer.flavors);
            }
            _ => {}
        }
    }
    options
}

fn about_settings() -> String {
    format!("A setting of the scheduler, as in refresh=5m: {}", command_line_keys().join(", "))
}

fn parse_setting(text: &str) -> Result<Setting, String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    let (key, value) = (key.trim(), value.trim());
    let effect = match Slot::ALL.into_iter().find(|slot| slot.spec().name == key) {
        Some(slot) => Effect::Policy(slot, value.parse()?),
        None => Effect::Layer(SettingsLayer::of(key, value)?),
    };
    Ok(Setting { key: key.to_owned(), text: text.to_owned(), effect })
}

fn parse_load(text: &str) -> Result<f64, String> {
    let load = match text.strip_suffix('%') {
        Some(percent) => percent.parse().map(|percent: f64| percent / 100.0),
        None => text.parse(),
    };
    load.ok()
        .filter(|load| (0.001..=100.0).contains(load))
        .ok_or_else(|| "expected a fraction from 0.001 to 100, such as 0.9".to_owned())
}
