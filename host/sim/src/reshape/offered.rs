//! Offered load: the work that would be done while jobs arrive if none waited, over what the cluster
//! could do in that time.

use std::collections::BTreeMap;

use apportion_core::{Amount, VCORE};
use serde::Serialize;

use super::Arrivals;
use crate::workload::{Job, Workload};

/// A resource that only so few ask for, and no more than one job in so many, does not set the load.
/// One long job with the only GPU would keep it full, while nothing waits.
const FEW_JOBS: usize = 5;
const JOBS_FOR_EACH_RARE_ONE: usize = 20;

/// In the resource where it is highest.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OfferedLoad {
    pub resource: String,
    /// `None` if all jobs arrive at once.
    pub fraction: Option<f64>,
}

pub fn offered_load(workload: &Workload) -> OfferedLoad {
    let (work, span) = (Work::of(workload), Arrivals::of(workload).span() as f64);
    let (resource, busy_for) = if span > 0.0 { work.within(span) } else { work.all() };
    OfferedLoad { resource: resource.to_owned(), fraction: (span > 0.0).then(|| busy_for / span) }
}

/// What the jobs bring, by resource. Those too large to run bring nothing.
pub(super) struct Work<'a> {
    pieces: BTreeMap<&'a str, Vec<Piece>>,
    /// The span of the arrivals as they are.
    given: f64,
}

struct Piece {
    /// As a fraction of the cluster.
    size: f64,
    duration: f64,
    /// When it arrives, from 0 for the first to 1 for the last. Strays lie outside.
    at: f64,
}

impl<'a> Work<'a> {
    pub fn of(workload: &'a Workload) -> Self {
        let (arrivals, capacity) = (Arrivals::of(workload), workload.capacity());
        let mut largest: BTreeMap<&str, Amount> = BTreeMap::new();
        for (resource, &amount) in workload.nodes.iter().flat_map(|node| &node.spec.resources) {
            largest.entry(resource).and_modify(|it| *it = amount.max(*it)).or_insert(amount);
        }
        let can_run = |job: &&Job| {
            let fits = |(resource, amount): (&String, &Amount)| {
                let all = capacity.get(&**resource).copied().unwrap_or(0.0);
                amount <= largest.get(&**resource).unwrap_or(&0)
                    && (job.gang < job.tasks || job.asks_for(resource) <= all)
            };
            job.no_queue.is_none() && job.requests().flat_map(|it| &it.0.resources).all(fits)
        };
        let paces = paces(workload);
        let mut pieces: BTreeMap<&str, Vec<Piece>> = BTreeMap::new();
        for job in workload.jobs.iter().filter(can_run) {
            let at = (job.submitted - arrivals.first) as f64 / arrivals.span().max(1) as f64;
            for (request, tasks) in job.requests() {
                for (resource, &amount) in &request.resources {
                    let Some((resource, all)) = capacity.get_key_value(&**resource) else {
                        continue;
                    };
                    let size = amount as f64 * f64::from(tasks) / all;
                    let is_paced = request.resources.get(VCORE).is_some_and(|it| *it > 0);
                    let pace = paces.get(resource).filter(|_| is_paced).unwrap_or(&1.0);
                    let piece = Piece { size, duration: job.duration as f64 / pace, at };
                    pieces.entry(resource).or_default().push(piece);
                }
            }
        }
        let few = FEW_JOBS.min(workload.jobs.len() / JOBS_FOR_EACH_RARE_ONE);
        if pieces.values().any(|it| it.len() > few) {
            pieces.retain(|_, it| it.len() > few);
        }
        Self { pieces, given: arrivals.span() as f64 }
    }

    /// The resource that all of it would keep busy for longest, and for how long.
    pub fn all(&self) -> (&'a str, f64) {
        self.bottleneck(|piece| piece.duration)
    }

    /// The same for the part that falls while jobs arrive, if that took `span`. Early strays come no closer.
    pub fn within(&self, span: f64) -> (&'a str, f64) {
        self.bottleneck(|Piece { duration, at, .. }| {
            let start = at * if *at < 0.0 { span.max(self.given) } else { span };
            ((start + duration).min(span) - start.max(0.0)).max(0.0)
        })
    }

    /// The same for the strays that would be over before the rest arrive.
    pub fn bygone(&self) -> f64 {
        let is_over = |it: &Piece| it.at * self.given + it.duration <= 0.0;
        self.bottleneck(|it| if is_over(it) { it.duration } else { 0.0 }).1
    }

    /// That of the arrivals, in milliseconds, at this load. `None` if even the closest fall short.
    pub fn span_at(&self, load: f64) -> Option<f64> {
        let reaches = |span: f64| self.within(span).1 >= load * span;
        let (mut short, mut long) = (1.0, self.all().1 / load);
        if !reaches(short) {
            return None;
        }
        while long - short > (1e-9 * long).max(0.1) {
            let middle = (short * long).sqrt();
            *(if reaches(middle) { &mut short } else { &mut long }) = middle;
        }
        Some(long)
    }

    fn bottleneck(&self, time: impl Fn(&Piece) -> f64) -> (&'a str, f64) {
        let busy_for = |pieces: &[Piece]| pieces.iter().map(|it| it.size * time(it)).sum::<f64>();
        let times = self.pieces.iter().map(|(resource, pieces)| (*resource, busy_for(pieces)));
        times.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((VCORE, 0.0))
    }
}

/// For each resource, the mean speed of the nodes by how much of it they have.
fn paces(workload: &Workload) -> BTreeMap<&str, f64> {
    let mut sums: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
    for node in &workload.nodes {
        for (resource, &amount) in node.spec.resources.iter().filter(|it| *it.1 > 0) {
            let (rated, plain) = sums.entry(resource).or_default();
            (*rated, *plain) = (*rated + amount as f64 * node.spec.speed, *plain + amount as f64);
        }
    }
    sums.into_iter().map(|(resource, (rated, plain))| (resource, rated / plain)).collect()
}
