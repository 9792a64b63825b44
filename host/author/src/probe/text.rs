//! A report as it is shown in a terminal.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use apportion_config::wording::quoted;
use apportion_wasm::builtins;

use super::{Budgets, Finding, Kind, Ledger, Rate, Report, SlotReport, Use};

const MOST_LABELS: usize = 12;

impl Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", plain(&self.policy))?;
        if let (Some(interface), Some(sha256)) = (self.interface, &self.sha256) {
            let rows = [
                ("interface", interface.to_owned()),
                ("sha256", sha256.clone()),
                ("imports", imports(self)),
            ];
            write_rows(out, &rows)?;
        }
        self.slots.iter().try_for_each(|slot| write!(out, "\n{slot}"))?;
        self.findings.iter().try_for_each(|finding| write!(out, "\n{finding}"))?;
        writeln!(out)?;
        self.warnings.iter().try_for_each(|warning| writeln!(out, "warning: {warning}"))?;
        if self.passed {
            writeln!(out, "passed, with seed {}", self.seed)?;
        }
        Ok(())
    }
}

impl Display for SlotReport {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let shares = if self.shares { ", with shares" } else { "" };
        let itself = plain(&format!("{} {}", self.name, self.version));
        writeln!(out, "{}{shares}: {}", self.slot, itself.trim())?;
        let Budgets { call_seconds, call_fuel, start_seconds, start_fuel, memory_bytes } =
            self.budgets;
        let mut labels: Vec<_> =
            self.labels.iter().take(MOST_LABELS).map(|it| quoted(it)).collect();
        labels.extend((self.labels.len() > MOST_LABELS).then(|| "and more".to_owned()));
        let per_item = duration(self.seconds_per_item);
        let rows = [
            ("description", Some(self.description.clone()).filter(|it| !it.is_empty())),
            ("needs", Some(listed(&self.needs))),
            ("scope", self.scope.map(str::to_owned)),
            ("inputs", self.inputs.as_deref().map(listed)),
            ("ledger", self.ledger.as_ref().map(ledger)),
            ("words", self.words.as_ref().map(|words| format!("such as: {words}"))),
            ("labels read", Some(listed(&labels))),
            ("probed", Some(format!("{} calls in {} scenes", self.calls, self.scenes))),
            ("call time", Some(format!("{}; {per_item} an item", peak(call_seconds, duration)))),
            ("call fuel", Some(peak(call_fuel, count))),
            ("start time", Some(peak(start_seconds, duration))),
            ("start fuel", Some(peak(start_fuel, count))),
            ("memory", Some(peak(memory_bytes, mebibytes))),
            ("rate", self.rate.as_ref().map(|it| rate(it, self.inputs.is_some()))),
        ];
        let rows = rows.into_iter().filter_map(|(topic, text)| Some((topic, text?)));
        write_rows(out, &rows.collect::<Vec<_>>())
    }
}

impl Display for Finding {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            Kind::ForbiddenImport => "forbidden import",
            Kind::Fault => "fault",
            Kind::BadAnswer => "bad answer",
            Kind::CallOrder => "call order",
            Kind::Batch => "batch",
            Kind::Undeclared => "undeclared",
            Kind::Impure => "impure",
            Kind::NodeId => "node id",
            Kind::RefusesAll => "refuses all",
        };
        let place: Vec<_> = [self.slot.as_deref(), self.function].into_iter().flatten().collect();
        let place =
            if place.is_empty() { String::new() } else { format!(" in {}", place.join(".")) };
        writeln!(out, "FAILED ({kind}){place}")?;
        let witness = self.witness.0.iter().map(|line| (line.topic.as_str(), line.text.clone()));
        let rows = [("problem", self.problem.clone())].into_iter().chain(witness);
        write_rows(out, &rows.chain([("to mend it", self.advice.clone())]).collect::<Vec<_>>())
    }
}

/// A fault's text has a line for each that the guest printed.
fn write_rows(out: &mut Formatter<'_>, rows: &[(&str, String)]) -> fmt::Result {
    let width = rows.iter().map(|(topic, _)| topic.len()).fold(11, usize::max);
    for (topic, text) in rows {
        for (number, line) in text.lines().enumerate() {
            writeln!(out, "  {:width$}  {}", if number == 0 { topic } else { "" }, plain(line))?;
        }
    }
    Ok(())
}

/// With nothing that could steer a terminal.
fn plain(text: &str) -> String {
    let shown =
        |it: char| if it.is_control() { it.escape_default().to_string() } else { it.into() };
    text.chars().map(shown).collect()
}

/// Language runtimes import dozens of WASI's interfaces, so those go by their packages.
fn imports(report: &Report) -> String {
    let (names, has) = (&report.imports, |interface| report.has_import(interface));
    let wasi = names.iter().filter_map(|name| Some(name.strip_prefix("wasi:")?.split_once('/')?.0));
    let packages: Vec<_> = wasi.collect::<BTreeSet<_>>().into_iter().collect();
    let wasi = format!("WASI {} (they grant no access)", packages.join(", "));
    let parts = [
        has("apportion:policy/host@").then_some("host"),
        has("apportion:placement/demand@").then_some("demand"),
        has("apportion:ledger/balances@").then_some("balances"),
        has("apportion:words/words@").then_some("words"),
        has("apportion:run/run@").then_some("run"),
        has("apportion:order/order@").then_some("order"),
        (!packages.is_empty()).then_some(&wasi),
    ];
    listed(&parts.into_iter().flatten().collect::<Vec<_>>())
}

fn listed(items: &[impl AsRef<str>]) -> String {
    let items: Vec<_> = items.iter().map(AsRef::as_ref).collect();
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

fn ledger(&Ledger { interval_seconds, longest_balance, most_queues }: &Ledger) -> String {
    let size = most_queues.map_or("it kept no numbers".to_owned(), |queues| {
        let queues = count(queues as f64);
        format!("its longest balance has {longest_balance}, which leaves room for {queues} queues")
    });
    format!("settled every {interval_seconds} s; {size}")
}

fn rate(rate: &Rate, evicts: bool) -> String {
    let [own, baseline] = [rate.allocations_per_second, rate.baseline_allocations_per_second];
    let how = if evicts { " by eviction" } else { "" };
    let own = match own {
        0.0 => "it let no job start on the made-up cluster".to_owned(),
        _ => format!("{} allocations a second{how}", count(own)),
    };
    match builtins::get(&rate.baseline) {
        Some(_) => format!("{own} (the built-in `{}`: {})", rate.baseline, count(baseline)),
        None => format!("{own} (with no policy: {})", count(baseline)),
    }
}

fn peak(it: Use, shown: fn(f64) -> String) -> String {
    format!("at most {} of {} ({:.1}%)", shown(it.peak), shown(it.limit), it.fraction() * 100.0)
}

fn count(value: f64) -> String {
    match value {
        1e9.. => format!("{:.1} billion", value / 1e9),
        1e6.. => format!("{:.1} million", value / 1e6),
        _ => match value.round() as u64 {
            whole @ 1000.. => format!("{},{:03}", whole / 1000, whole % 1000),
            whole => whole.to_string(),
        },
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.1} s"),
        1e-3.. => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{:.1} µs", seconds * 1e6),
    }
}

fn mebibytes(bytes: f64) -> String {
    format!("{:.1} MiB", bytes / f64::from(1 << 20))
}
