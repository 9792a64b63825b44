//! The figures of a run's summary, by the dotted paths of its JSON.

use std::collections::BTreeMap;

use apportion_config::yaml::Node;
use apportion_config::{InputError, duration};
use apportion_core::{VCORE, seconds};
use apportion_sim::output::Summary;
use apportion_sim::record::{JobRecord, Record};
use apportion_sim::workload::Workload;
use serde_json::Value;

use crate::cases::Outcome;
use crate::cases::expect::{Bounds, Names, parse_real};
use crate::cases::outcome::number;

pub struct ExpectedFigures(Vec<(String, Bounds<f64>)>);

impl ExpectedFigures {
    pub fn read(node: Node<'_>, workload: &Workload) -> Result<Self, InputError> {
        // A run in which nothing happened has every figure that can be relied on to exist.
        let blank = Record {
            jobs: vec![JobRecord::default(); workload.jobs.len()],
            end: workload.submissions().1 + 1,
            ..Record::default()
        };
        let known = figures(workload, &blank);
        let names = Names {
            aliased: |path| path.replace("utilisation.cpu", &format!("utilisation.{VCORE}")),
            ..Names::new("figure", known.keys().map(String::as_str))
        };
        let each = names.each(Some(node), |figure| {
            let is_time = is_time(figure.key());
            let parse = |text: &str| match parse_real(text) {
                Err(_) if is_time => duration::parse(text).map(seconds),
                number => number,
            };
            Bounds::read(figure, |it| it.parse(parse))
        })?;
        Ok(Self(each.into_iter().map(|(at, bounds)| (names.all[at].to_owned(), bounds)).collect()))
    }

    pub fn check(&self, workload: &Workload, record: &Record, outcome: &mut Outcome) {
        let actual = figures(workload, record);
        for (path, bounds) in &self.0 {
            let unit = if is_time(path) { "s" } else { "" };
            match actual.get(path) {
                Some(&value) => bounds.check(path, value, |it| number(it) + unit, outcome),
                None => bounds.missed(path, "the run has no such figure", outcome),
            }
        }
    }
}

fn is_time(path: &str) -> bool {
    let in_wait = path.rsplit('.').nth(1) == Some("wait");
    let is_count = path.ends_with(".jobs") || path.ends_with(".placed");
    (in_wait && !is_count) || path.starts_with("startup.") || path == "makespan"
}

fn figures(workload: &Workload, record: &Record) -> BTreeMap<String, f64> {
    let mut figures = BTreeMap::new();
    let summary = serde_json::json!(Summary::new(workload, record, None));
    let mut rest = vec![(String::new(), &summary)];
    while let Some((path, value)) = rest.pop() {
        let below =
            |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
        match value {
            Value::Object(entries) => rest.extend(entries.iter().map(|(key, it)| (below(key), it))),
            Value::Array(items) => {
                rest.extend(items.iter().filter_map(|it| Some((below(it["name"].as_str()?), it))));
            }
            _ => figures.extend(value.as_f64().map(|number| (path, number))),
        }
    }
    figures
}
