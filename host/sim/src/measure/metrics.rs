//! The measures that are compared, in the order in which they are shown.

use serde::Serialize;

use super::Measures;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    Seconds,
    Fraction,
    Number,
    Count,
    ResourceSeconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    Lower,
    Higher,
}

pub struct Metric {
    /// The field of [`Measures`].
    pub key: &'static str,
    pub label: &'static str,
    pub unit: Unit,
    pub better: Better,
    pub of: fn(&Measures) -> f64,
    is_taken: fn(&Measures) -> bool,
}

/// Those that all these runs have.
pub fn metrics_of<'a>(
    runs: impl Iterator<Item = &'a Measures> + Clone,
) -> impl Iterator<Item = &'static Metric> {
    METRICS.iter().filter(move |metric| runs.clone().all(metric.is_taken))
}

trait Figure: Copy {
    fn value(self) -> Option<f64>;
}

impl Figure for f64 {
    fn value(self) -> Option<f64> {
        Some(self)
    }
}

impl Figure for u64 {
    fn value(self) -> Option<f64> {
        Some(self as f64)
    }
}

impl Figure for Option<f64> {
    fn value(self) -> Option<f64> {
        self
    }
}

macro_rules! metrics {
    ($($field:ident: $label:literal, $unit:ident, $better:ident;)*) => {
        &[$(Metric {
            key: stringify!($field),
            label: $label,
            unit: Unit::$unit,
            better: Better::$better,
            of: |measures| measures.$field.value().unwrap_or(0.0),
            is_taken: |measures| measures.$field.value().is_some(),
        },)*]
    };
}

pub const MEAN_WAIT: &Metric = &METRICS[0];

/// Those that a run may lack come last, so that the others keep their positions.
pub const METRICS: &[Metric] = metrics! {
    wait_mean: "Mean wait", Seconds, Lower;
    wait_p50: "Median wait", Seconds, Lower;
    wait_p95: "Wait, p95", Seconds, Lower;
    wait_p99: "Wait, p99", Seconds, Lower;
    wait_max: "Longest wait", Seconds, Lower;
    slowdown_mean: "Mean bounded slowdown", Number, Lower;
    slowdown_p95: "Bounded slowdown, p95", Number, Lower;
    utilisation: "Utilisation", Fraction, Higher;
    jain: "Jain's index", Number, Higher;
    share_distance: "Distance from fair share", Fraction, Lower;
    longest_starvation: "Longest starvation", Seconds, Lower;
    finish_time_fairness_p95: "Finish-time fairness, p95", Number, Lower;
    finish_time_fairness_max: "Finish-time fairness, worst", Number, Lower;
    startup_mean: "Mean start-up", Seconds, Lower;
    evictions: "Evictions", Count, Lower;
    lost_work: "Lost work", ResourceSeconds, Lower;
    rejected: "Rejected jobs", Count, Lower;
    unfinished: "Unfinished jobs", Count, Lower;
    stranded: "Stranded GPUs", Fraction, Lower;
    domains_mean: "Domains of a gang, mean", Number, Lower;
    domains_max: "Domains of a gang, most", Count, Lower;
};
