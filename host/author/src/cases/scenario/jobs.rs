//! What became of one job, and what was expected of it.

use apportion_config::wording::one_of;
use apportion_config::yaml::Node;
use apportion_config::{InputError, duration};
use apportion_core::{Amount, Millis, VCORE};
use apportion_sim::record::{Outcome as Ending, Placed, Record};
use apportion_sim::workload::Workload;

use crate::cases::Outcome;
use crate::cases::expect::{self, Bounds, Expected, Names};
use crate::cases::vcores::show_cores;

const NEVER: &str = "never";
const TIMES: [&str; 4] = ["placed", "started", "ended", "wait"];
const ENDINGS: [Ending; 3] = [Ending::Finished, Ending::Rejected, Ending::Unfinished];

pub struct Story<'a> {
    name: &'a str,
    submitted: Millis,
    /// Its first placement, with the node's name.
    pub placed: Option<(Placed, &'a str)>,
    started: Option<Millis>,
    ended: Option<Millis>,
    ending: Ending,
    pub evictions: i64,
    /// Why it was rejected, or still waits.
    obstacle: Option<String>,
}

impl<'a> Story<'a> {
    /// One for each of the workload's jobs.
    pub fn all(workload: &'a Workload, record: &Record) -> Vec<Self> {
        let begin = |(index, job): (usize, &'a apportion_sim::workload::Job)| {
            // A job that was due after the end of the run has no record.
            let recorded = record.jobs.get(index);
            let ending = match recorded {
                Some(it) if it.rejected => Ending::Rejected,
                Some(it) if it.unfinished_tasks == 0 => Ending::Finished,
                _ => Ending::Unfinished,
            };
            let obstacle = recorded.and_then(|it| {
                let rejection = it.rejection().map(|(_, why)| why);
                rejection.or_else(|| it.obstacle.as_ref().map(ToString::to_string))
            });
            Self {
                name: &job.name,
                submitted: job.submitted,
                placed: None,
                started: None,
                ended: None,
                ending,
                evictions: 0,
                obstacle,
            }
        };
        let mut stories: Vec<_> = workload.jobs.iter().enumerate().map(begin).collect();
        for attempt in &record.attempts {
            let story = &mut stories[attempt.job as usize];
            if let Some(placed) = attempt.placement
                && story.placed.is_none_or(|(first, _)| placed.at < first.at)
            {
                story.placed = Some((placed, &workload.nodes[placed.node as usize].spec.name));
            }
            story.started = story.started.into_iter().chain(attempt.started).min();
            if story.ending == Ending::Finished {
                story.ended = story.ended.max(attempt.ended);
            }
            story.evictions += i64::from(attempt.outcome == Ending::Preempted);
        }
        stories
    }

    /// In the order of [`TIMES`].
    fn times(&self) -> [Option<Millis>; 4] {
        let placed = self.placed.map(|(it, _)| it.at);
        [placed, self.started, self.ended, placed.map(|at| at - self.submitted)]
    }

    pub fn row(&self) -> Vec<String> {
        let (ending, [placed, _, ended, _]) = (self.ending.name(), self.times());
        vec![
            self.name.to_owned(),
            format!("submitted {}", duration::format(self.submitted)),
            format!("placed {}", show_time(placed)),
            self.placed.map_or_else(String::new, |(_, node)| format!("on {node}")),
            match (ended, &self.obstacle) {
                (Some(at), _) => format!("{ending} {}", duration::format(at)),
                (None, Some(why)) => format!("{ending}: {why}"),
                (None, None) => ending.to_owned(),
            },
        ]
    }
}

pub struct ExpectedJob {
    /// In the order of [`TIMES`]. A time without bounds must never come.
    times: Vec<Option<Expected<Option<Bounds<Millis>>>>>,
    ending: Option<Expected<Ending>>,
    node: Option<Expected<String>>,
    evictions: Option<Bounds<i64>>,
    cores: Option<Bounds<Amount>>,
    charge: Option<Bounds<Amount>>,
}

impl ExpectedJob {
    pub fn read(node: Node<'_>, workload: &Workload) -> Result<Self, InputError> {
        let others = ["outcome", "evictions", "node", "cores", "charge"];
        let fields = node.fields(&[&TIMES[..], &others].concat())?;
        let time = |node: Node<'_>| {
            let is_never = node.text().is_ok_and(|text| text.trim().eq_ignore_ascii_case(NEVER));
            Ok(Expected::at(node, (!is_never).then(|| expect::time(node)).transpose()?))
        };
        let endings = ENDINGS.map(|ending| (ending.name(), ending));
        let nodes = Names::new("node", workload.nodes.iter().map(|it| it.spec.name.as_str()));
        Ok(Self {
            times: TIMES.iter().map(|key| fields.read(key, time)).collect::<Result<_, _>>()?,
            ending: fields.read("outcome", |it| {
                Ok(Expected::at(it, it.parse(|text| one_of(text.trim(), &endings))?))
            })?,
            node: fields.read("node", |it| {
                Ok(Expected::at(it, nodes.all[nodes.find(it.text()?, it)?].to_owned()))
            })?,
            evictions: fields.read("evictions", expect::whole)?,
            cores: fields.read("cores", |it| expect::amount(VCORE, it))?,
            charge: fields.read("charge", |it| expect::amount(VCORE, it))?,
        })
    }

    pub fn check(&self, story: &Story<'_>, outcome: &mut Outcome) {
        let topic = |key: &str| format!("`{key}` of {}", story.name);
        for ((key, expected), actual) in TIMES.into_iter().zip(&self.times).zip(story.times()) {
            let Some(Expected { line, value }) = expected else { continue };
            match (value, actual) {
                (Some(bounds), Some(at)) => bounds.check(topic(key), at, duration::format, outcome),
                (Some(bounds), None) => bounds.missed(topic(key), NEVER, outcome),
                (None, Some(_)) => outcome.differs(*line, topic(key), NEVER, show_time(actual)),
                (None, None) => {}
            }
        }
        if let Some(ending) = self.ending.as_ref().filter(|it| it.value != story.ending) {
            outcome.differs(
                ending.line,
                topic("outcome"),
                ending.value.name(),
                story.ending.name(),
            );
        }
        if let Some(evictions) = &self.evictions {
            evictions.check(topic("evictions"), story.evictions, |it| it, outcome);
        }
        let (placed, node) = story.placed.unzip();
        let unplaced = "it was never placed";
        if let Some(expected) = self.node.as_ref().filter(|it| Some(&*it.value) != node) {
            outcome.differs(
                expected.line,
                topic("node"),
                &expected.value,
                node.unwrap_or(unplaced),
            );
        }
        let amounts = [
            ("cores", &self.cores, placed.map(|it| it.cores)),
            ("charge", &self.charge, placed.map(|it| it.charge)),
        ];
        for (key, bounds, actual) in amounts {
            match (bounds, actual) {
                (Some(bounds), Some(actual)) => {
                    bounds.check(topic(key), actual, show_cores, outcome)
                }
                (Some(bounds), None) => bounds.missed(topic(key), unplaced, outcome),
                (None, _) => {}
            }
        }
    }
}

fn show_time(time: Option<Millis>) -> String {
    time.map_or_else(|| NEVER.to_owned(), duration::format)
}
