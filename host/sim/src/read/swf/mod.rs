//! The Standard Workload Format of the Parallel Workloads Archive.

mod parts;

use std::path::Path;

use apportion_config::limits::{MAX_NAME_BYTES, MAX_TIME};
use apportion_config::wording::{quoted, unknown};
use apportion_config::{InputError, Warning};
use apportion_core::{Millis, QueueSpec, SECOND};

use self::parts::{Part, Parts};
use super::Options;
use super::limits::check_rows;
use super::lines::lines;
use super::machine::{Demand, MAX_PROCESSORS, Machine};
use super::trace::{Naming, Row, Shape, Trace};
use crate::workload::Workload;

const FIELDS: usize = 18;

/// A field's number, counted from 1 as the format does, and its name.
#[derive(Clone, Copy)]
struct Field(usize, &'static str);

const JOB: Field = Field(1, "job number");
const SUBMIT: Field = Field(2, "submit time");
const RUN_TIME: Field = Field(4, "run time");
const ALLOCATED: Field = Field(5, "allocated processors");
const REQUESTED: Field = Field(8, "requested processors");
const REQUESTED_TIME: Field = Field(9, "requested time");
const STATUS: Field = Field(11, "status");
const USER: Field = Field(12, "user");
const GROUP: Field = Field(13, "group");
const EXECUTABLE: Field = Field(14, "executable");
const QUEUE: Field = Field(15, "queue");
const PARTITION: Field = Field(16, "partition");
/// Those by which jobs can be put into queues.
const COLUMNS: [Field; 6] = [USER, GROUP, STATUS, EXECUTABLE, QUEUE, PARTITION];
const LABELS: [Field; 4] = [GROUP, EXECUTABLE, QUEUE, PARTITION];

/// Whether text starts with an SWF header or with a row of numbers, as no scenario does.
pub(super) fn recognises(head: &str) -> bool {
    lines(head).next().is_some_and(|(_, line)| {
        let words = line.split_ascii_whitespace();
        line.starts_with(';') || words.take_while(|word| word.parse::<f64>().is_ok()).count() >= 2
    })
}

pub(super) fn read(
    file: &Path,
    text: &str,
    options: &Options,
    queues: Option<&QueueSpec>,
) -> Result<Workload, InputError> {
    let queue_field = queue_field(options).map_err(|cause| InputError::in_file(file, cause))?;
    let header = Header::read(file, text)?;
    check_rows(rows(text)).map_err(|cause| InputError::in_file(file, cause))?;
    let machine = match &options.cluster {
        Some(cluster) => Some(cluster_with_processors(cluster)?),
        None => header.pool(file, text),
    };
    let mut trace = Trace::new(file, Some(header.start), machine, queues, Naming::Owners)
        .with_labels(LABELS.map(|field| field.1.to_owned()).into());
    let (mut parts, mut cut, mut exact) = (None, 0_u64, 0_u64);
    for (number, record) in records(text) {
        let added = record.and_then(|record| {
            let mut extent = record.extent()?;
            if record.is_part() {
                match parts.get_or_insert_with(|| Parts::find(text)).next_of(record.text(JOB)) {
                    Part::Summarised => return trace.skip("part of a job that is listed whole"),
                    Part::First(whole) => extent = whole,
                    Part::Later => return Ok(()),
                }
            }
            cut += u64::from((1..extent.run_time).contains(&extent.requested_time));
            exact += u64::from(extent.requested_time <= 0 && extent.run_time > 0);
            // Only limits read a job's group, which costs a long log much memory.
            let group = if queues.is_some() { record.known_name(GROUP)? } else { None };
            let labels = LABELS.map(|it| record.known(it).unwrap_or(""));
            trace.add(Row { group, labels: &labels, ..record.row(extent, queue_field)? })
        });
        added.map_err(|cause| InputError::at(file, number, cause))?;
    }
    let mut workload = trace.finish()?;
    let counts = [
        (cut, "run times that are cut to the job's requested time"),
        (exact, "jobs with no requested time, whose estimate is their exact run time"),
    ];
    for (count, what) in counts.into_iter().filter(|it| it.0 > 0) {
        workload.warnings.push(Warning::in_file(file, format!("{what}: {count}")).to_string());
    }
    Ok(workload)
}

fn rows(text: &str) -> impl Iterator<Item = (usize, &str)> {
    lines(text).filter(|(_, line)| !line.starts_with(';'))
}

fn records(text: &str) -> impl Iterator<Item = (usize, Result<Record<'_>, String>)> {
    rows(text).map(|(number, line)| (number, Record::split(line)))
}

fn cluster_with_processors(file: &Path) -> Result<Machine, InputError> {
    let machine = Machine::read(file)?;
    if machine.processors.widest == 0 {
        return Err(InputError::in_file(file, "no node has a whole `cpu`, which the trace needs"));
    }
    Ok(machine)
}

fn queue_field(options: &Options) -> Result<Option<Field>, String> {
    let name = options.queue_by.as_deref().unwrap_or(USER.1).to_lowercase();
    match COLUMNS.into_iter().find(|field| field.1 == name) {
        None if name != "none" => {
            let known = [&["none"], &COLUMNS.map(|field| field.1)[..]].concat();
            Err(format!("--queue-by: {}", unknown("SWF column", &name, &known)))
        }
        field => Ok(field),
    }
}

#[derive(Default)]
struct Header {
    start: Millis,
    max_procs: Option<i64>,
    max_nodes: Option<i64>,
}

impl Header {
    fn read(file: &Path, text: &str) -> Result<Self, InputError> {
        let mut header = Self::default();
        for (number, line) in lines(text).take_while(|(_, line)| line.starts_with(';')) {
            let Some((key, value)) = line.trim_start_matches(';').split_once(':') else { continue };
            let key = key.trim();
            // Remarks may follow the number, and -1 or nothing means unknown.
            let word = value.split_whitespace().next().unwrap_or("-1");
            let known = |limit: i64| match word.parse() {
                Ok(value) if value <= limit => Ok(Some(value).filter(|&value| value > 0)),
                _ => {
                    let found = quoted(word);
                    let cause = format!("{key}: {found} is not a whole number up to {limit}");
                    Err(InputError::at(file, number, cause))
                }
            };
            match key.to_ascii_lowercase().as_str() {
                "maxprocs" => header.max_procs = known(MAX_PROCESSORS)?,
                // Only a stand-in for MaxProcs, so it need not be readable.
                "maxnodes" => header.max_nodes = known(MAX_PROCESSORS).unwrap_or(None),
                "unixstarttime" => header.start = known(MAX_TIME / SECOND)?.unwrap_or(0) * SECOND,
                _ => {}
            }
        }
        Ok(header)
    }

    fn pool(&self, file: &Path, text: &str) -> Option<Machine> {
        // A job that was given more processors than there are nodes shows that a node has several.
        let holds_every_job = |&nodes: &i64| {
            let mut widths =
                records(text).filter_map(|(_, it)| it.ok()?.processors(ALLOCATED).ok());
            widths.all(|width| width <= nodes)
        };
        let size = self.max_procs.or_else(|| self.max_nodes.filter(holds_every_job))?;
        let warning = self.max_procs.is_none().then(|| {
            let message = format!("no MaxProcs, so the pool has MaxNodes ({size}) processors");
            Warning::in_file(file, message)
        });
        Some(Machine::pool(Demand::processors(size).quantities(), warning))
    }
}

/// When and how large a job or a part of one was. What is unknown is negative.
#[derive(Clone, Copy)]
struct Extent {
    submitted: Millis,
    run_time: Millis,
    requested_time: Millis,
    processors: i64,
}

struct Record<'a>([&'a str; FIELDS]);

impl<'a> Record<'a> {
    fn split(line: &'a str) -> Result<Self, String> {
        let before_comment = line.split_once(';').map_or(line, |(fields, _)| fields);
        let mut fields = [""; FIELDS];
        let mut count = 0;
        for word in before_comment.split_ascii_whitespace() {
            if let Some(field) = fields.get_mut(count) {
                *field = word;
            }
            count += 1;
        }
        if count != FIELDS {
            return Err(format!("expected {FIELDS} fields apart by spaces or tabs, found {count}"));
        }
        Ok(Self(fields))
    }

    fn is_part(&self) -> bool {
        matches!(self.text(STATUS).as_bytes(), [b'2'..=b'4'] | [b'2'..=b'4', b'.', ..])
    }

    fn extent(&self) -> Result<Extent, String> {
        let requested = self.processors(REQUESTED)?;
        Ok(Extent {
            submitted: self.time(SUBMIT)?,
            run_time: self.time(RUN_TIME)?,
            requested_time: self.time(REQUESTED_TIME)?,
            processors: if requested > 0 { requested } else { self.processors(ALLOCATED)? },
        })
    }

    fn row(&self, extent: Extent, queue_field: Option<Field>) -> Result<Row<'a>, String> {
        let Extent { submitted, run_time, requested_time, processors } = extent;
        let estimate = if requested_time > 0 { requested_time } else { run_time };
        Ok(Row {
            name: self.name(JOB)?,
            submitted,
            run_time: run_time.min(estimate),
            estimate: Some(estimate),
            demand: Demand::processors(processors),
            shape: Shape::Spread { nodes: 1 },
            user: self.known_name(USER)?,
            queue: queue_field.map(|field| self.known_name(field)).transpose()?.flatten(),
            ..Row::default()
        })
    }

    fn text(&self, field: Field) -> &'a str {
        self.0[field.0 - 1]
    }

    fn complaint(&self, field: Field, problem: &str) -> String {
        format!("field {} ({}): {} {problem}", field.0, field.1, quoted(self.text(field)))
    }

    fn name(&self, field: Field) -> Result<&'a str, String> {
        let text = self.text(field);
        let is_garbled = |c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER;
        if text.len() > MAX_NAME_BYTES || text.contains(is_garbled) {
            return Err(self.complaint(field, "is too long or not text"));
        }
        Ok(text)
    }

    /// A negative number means unknown.
    fn known(&self, field: Field) -> Option<&'a str> {
        let is_negative =
            |text: &str| text.starts_with('-') && (text == "-1" || self.number(field).is_ok());
        Some(self.text(field)).filter(|text| !is_negative(text))
    }

    fn known_name(&self, field: Field) -> Result<Option<&'a str>, String> {
        self.name(field).map(|_| self.known(field))
    }

    fn number(&self, field: Field) -> Result<f64, String> {
        let number = self.text(field).parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| self.complaint(field, "is not a number"))
    }

    fn time(&self, field: Field) -> Result<Millis, String> {
        match (self.number(field)? * SECOND as f64).round() as Millis {
            millis if millis <= MAX_TIME => Ok(millis),
            _ => Err(self.complaint(field, "is over the limit of 1,000 years")),
        }
    }

    fn processors(&self, field: Field) -> Result<i64, String> {
        match self.number(field)? {
            number if number.fract() == 0.0 => Ok(number as i64),
            _ => Err(self.complaint(field, "is not a whole number")),
        }
    }
}
