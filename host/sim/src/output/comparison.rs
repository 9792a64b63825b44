//! An experiment as people read it, and as a table.

use std::fmt::{self, Display, Formatter};
use std::io::Write;

use super::tasks::as_text;
use super::terminal::plain;
use super::{Seconds, span};
use crate::experiment::{Comparison, Difference, Divergence, Experiment, GroupDifference, Verdict};
use crate::measure::{METRICS, Measures, Metric, Unit, metrics_of};

const GROUPS_SHOWN: usize = 3;

/// A value of that unit, rounded for the eye.
pub fn amount(value: f64, unit: Unit) -> String {
    let size = value.abs();
    let shown = match unit {
        Unit::Seconds if size >= 10.0 => span(Seconds(size.round() as i128 * 1000)),
        Unit::Seconds => span(Seconds((size * 1000.0).round() as i128)),
        Unit::Fraction => format!("{:.1}%", size * 100.0),
        Unit::Number if size < 10.0 => format!("{size:.3}"),
        Unit::Number if size < 1000.0 => format!("{size:.1}"),
        Unit::Number | Unit::Count | Unit::ResourceSeconds => format!("{size:.0}"),
    };
    if value < 0.0 { format!("-{shown}") } else { shown }
}

/// With its sign, and its interval if it has one.
pub fn change(difference: &Difference, unit: Unit) -> String {
    let signed =
        |value: f64| format!("{}{}", if value < 0.0 { "" } else { "+" }, amount(value, unit));
    let interval =
        difference.interval.map(|[low, high]| format!(" [{}, {}]", signed(low), signed(high)));
    signed(difference.difference) + &interval.unwrap_or_default()
}

impl Experiment {
    /// Those that are not zero throughout, with their positions among a comparison's differences.
    pub(crate) fn telling_metrics(&self) -> impl Iterator<Item = (usize, &'static Metric)> {
        metrics_of(self.variants.iter().map(|it| &it.measures.overall)).enumerate().filter(
            |(_, metric)| {
                let is_tally = matches!(metric.unit, Unit::Count | Unit::ResourceSeconds);
                !is_tally
                    || self
                        .variants
                        .iter()
                        .any(|variant| (metric.of)(&variant.measures.overall) != 0.0)
            },
        )
    }
}

impl Comparison {
    /// In a sentence or two.
    pub fn verdict(&self) -> String {
        let Self { variant, baseline, differences, .. } = self;
        let with = |verdict: Verdict| {
            let is_so = |metric: &&Metric| {
                differences.iter().any(|it| it.measure == metric.key && it.verdict == verdict)
            };
            METRICS.iter().filter(is_so).map(|metric| metric.label).collect::<Vec<_>>().join("; ")
        };
        let has = |verdict: Verdict| differences.iter().any(|it| it.verdict == verdict);
        if differences.iter().all(|it| it.verdict == Verdict::Same) {
            return format!("{variant} and {baseline} do not differ in any measure.");
        }
        if has(Verdict::Untested) {
            return format!(
                "{variant} differs from {baseline} on this workload. Without resamples, nothing says whether that would hold on another."
            );
        }
        if !has(Verdict::Better) && !has(Verdict::Worse) {
            return format!("All differences between {variant} and {baseline} are within noise.");
        }
        let sides = [Verdict::Better, Verdict::Worse].into_iter().filter(|verdict| has(*verdict));
        let sides: Vec<String> =
            sides.map(|verdict| format!("{} in: {}.", verdict.word(), with(verdict))).collect();
        let rest =
            if has(Verdict::WithinNoise) { " The other differences are within noise." } else { "" };
        format!("Beside {baseline}, {variant} is {}{rest}", sides.join(" It is "))
    }
}

impl Display for Experiment {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut rows = vec![vec![String::new()]];
        for (position, variant) in self.variants.iter().enumerate() {
            rows[0].push(plain(&variant.name));
            rows[0].extend((position > 0).then(String::new));
        }
        for (position, metric) in self.telling_metrics() {
            let mut row = vec![
                metric.label.to_owned(),
                amount((metric.of)(&self.variants[0].measures.overall), metric.unit),
            ];
            for difference in
                self.comparisons.iter().map(|comparison| &comparison.differences[position])
            {
                row.push(amount(difference.value, metric.unit));
                row.push(match difference.verdict {
                    Verdict::Same => "same".to_owned(),
                    Verdict::Untested => change(difference, metric.unit),
                    verdict if self.comparisons.len() > 1 => verdict.word().to_owned(),
                    verdict => {
                        format!("{:12}  {}", verdict.word(), change(difference, metric.unit))
                    }
                });
            }
            rows.push(row);
        }
        table(f, &rows)?;
        // Beside groups with intervals, one that is too rare for any is no finding.
        let is_finding = |it: &&GroupDifference| match it.wait.verdict {
            Verdict::Untested => self.resampling.is_none(),
            verdict => verdict != Verdict::WithinNoise,
        };
        for comparison in &self.comparisons {
            let findings = || comparison.groups.iter().filter(is_finding);
            writeln!(f, "\n{}", plain(&comparison.verdict()))?;
            groups(f, "gain", findings().filter(|it| it.wait.difference < 0.0))?;
            groups(f, "lose", findings().rev().filter(|it| it.wait.difference > 0.0))?;
            comparison.first_divergence.iter().try_for_each(|it| divergence(f, it))?;
        }
        let measures = &self.variants[0].measures;
        let among = format!("{:?}", measures.fair_among).to_lowercase();
        write!(
            f,
            "\n{} jobs. Fairness is measured among {among}, in {}",
            measures.overall.jobs,
            plain(&measures.resource)
        )?;
        self.offered_load
            .fraction
            .iter()
            .try_for_each(|load| write!(f, ", whose offered load is {load:.2}"))?;
        writeln!(f, ".")?;
        if let Some(it) = &self.resampling {
            let length = span(Seconds(it.blocks.length.into()));
            writeln!(
                f,
                "Verdicts are at 95%, from {} resamples in blocks of {length} with seed {}.",
                it.resamples, it.seed
            )?;
        }
        self.plain_notes().try_for_each(|note| writeln!(f, "{note}"))
    }
}

impl Experiment {
    /// Fit for a terminal.
    pub fn plain_notes(&self) -> impl Iterator<Item = String> {
        self.notes.iter().map(|note| plain(note))
    }
}

/// Values are set to the right, and labels and verdicts to the left.
fn table(f: &mut Formatter<'_>, rows: &[Vec<String>]) -> fmt::Result {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in rows {
        let cells = row.iter().enumerate().map(|(column, cell)| match (column, width(column)) {
            (column, width) if column == 1 || column > 0 && column % 2 == 0 => {
                format!("{cell:>width$}")
            }
            (_, width) => format!("{cell:width$}"),
        });
        writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

fn groups<'a>(
    f: &mut Formatter<'_>,
    fate: &str,
    groups: impl Iterator<Item = &'a GroupDifference>,
) -> fmt::Result {
    let clear: Vec<_> = groups.collect();
    let shown = clear
        .iter()
        .take(GROUPS_SHOWN)
        .map(|it| format!("{} {}", plain(&it.display_name), change(&it.wait, Unit::Seconds)));
    let more = clear.len().checked_sub(GROUPS_SHOWN + 1).map(|more| format!("{} more", more + 1));
    match shown.chain(more).collect::<Vec<_>>().join("; ") {
        list if list.is_empty() => Ok(()),
        list => writeln!(f, "  In mean wait, these {fate}: {list}"),
    }
}

fn divergence(
    f: &mut Formatter<'_>,
    Divergence { at, choices: [one, other], .. }: &Divergence,
) -> fmt::Result {
    let at = amount(*at, Unit::Seconds);
    let text = format!(
        "They first part at {at}: {} {}, and {} {}.",
        one.variant, one.decision, other.variant, other.decision
    );
    writeln!(f, "  {}", plain(&text))
}

/// A row for each measure of each variant: overall, then for each queue and user. The four columns
/// from `difference` on compare with the first variant, where that is done.
pub fn write_measures(experiment: &Experiment, out: impl Write) -> csv::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record([
        "variant",
        "scope",
        "name",
        "measure",
        "value",
        "difference",
        "low",
        "high",
        "verdict",
        "display_name",
    ])?;
    for (position, variant) in experiment.variants.iter().enumerate() {
        let (measures, comparison) =
            (&variant.measures, position.checked_sub(1).map(|it| &experiment.comparisons[it]));
        let mut write = |scope: &str,
                         [name, display_name]: [&str; 2],
                         values: &Measures,
                         differences: &[&Difference]| {
            let serde_json::Value::Object(values) = serde_json::json!(values) else {
                return Ok(());
            };
            values.iter().try_for_each(|(measure, value)| {
                let difference = differences.iter().find(|it| it.measure == measure);
                let number = |read: fn(&Difference) -> Option<f64>| {
                    difference.and_then(|it| read(it)).map_or_else(String::new, |it| it.to_string())
                };
                csv.write_record([
                    &*as_text(&variant.name),
                    scope,
                    &as_text(name),
                    measure,
                    &value.to_string(),
                    &number(|it| Some(it.difference)),
                    &number(|it| Some(it.interval?[0])),
                    &number(|it| Some(it.interval?[1])),
                    difference.map_or("", |it| it.verdict.word()),
                    &as_text(display_name),
                ])
            })
        };
        write(
            "overall",
            [""; 2],
            &measures.overall,
            &comparison.iter().flat_map(|it| &it.differences).collect::<Vec<_>>(),
        )?;
        let compared: std::collections::BTreeMap<&str, &Difference> = comparison
            .iter()
            .flat_map(|it| &it.groups)
            .map(|it| (it.name.as_str(), &it.wait))
            .collect();
        for (scope, groups) in [("queue", &measures.queues), ("user", &measures.users)] {
            let is_compared = std::ptr::eq(groups.as_slice(), measures.groups());
            for group in groups {
                let wait = compared.get(group.name.as_str()).copied().filter(|_| is_compared);
                write(scope, [&group.name, &group.display_name], &group.measures, wait.as_slice())?;
            }
        }
    }
    Ok(csv.flush()?)
}
