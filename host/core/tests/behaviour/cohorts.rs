//! A policy that promises to rank like jobs by arrival is asked about few of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use apportion_core::policy::*;
use apportion_core::*;

const JOBS: usize = 200;

/// Goes by estimate, then by age, which makes every rank move with time.
struct Shortest {
    manifest: Manifest,
    ranked: Arc<AtomicUsize>,
}

impl Fairness for Shortest {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn rank(
        &mut self,
        _: &Arc<View>,
        all: &Claimants,
        places: &mut Vec<Place>,
    ) -> Result<(), CallError> {
        self.ranked.fetch_add(all.len(), Relaxed);
        let place =
            |it: &Claimant| Place { key: it.estimate.unwrap(), tie: -it.age, ..Place::default() };
        places.extend(all.iter().map(|(claimant, _)| place(claimant)));
        Ok(())
    }
}

/// Every other job is short, and one runs at a time. Returns their order, and how many ranks it took.
fn drain(arrival_order: Option<Distinctions>) -> (Vec<u64>, usize) {
    let (needs, ranked) =
        (Needs { history: true, ..Needs::default() }, Arc::<AtomicUsize>::default());
    let manifest = Manifest { needs, scope: Scope::Flat, arrival_order, ..Manifest::default() };
    let policy = Box::new(Shortest { manifest, ranked: ranked.clone() });
    let mut core = Scheduler::new(Settings::default(), policy, 0).unwrap();
    let resources = Quantities::from([(VCORE.to_owned(), 1000)]);
    core.set_queues(&QueueSpec::root(vec![QueueSpec::named("a")])).unwrap();
    core.add_node(NodeSpec::new("node", resources.clone())).unwrap();
    let task = TaskSpec::new(Arc::new(Request { resources, ..Request::default() }));
    for estimate in [HOUR, MINUTE].repeat(JOBS / 2) {
        let job = core.submit(JobSpec { queue: "root.a".into(), ..JobSpec::default() }).unwrap();
        core.add_tasks(job, &TaskSpec { estimate: Some(estimate), ..task.clone() }, 1).unwrap();
    }
    let run_next = |second: usize| {
        let mut decisions = Vec::new();
        core.advance_to(second as Millis * SECOND / 10);
        core.pass(&mut decisions).unwrap();
        let [Decision::Place(placed)] = &decisions[..] else { panic!("{decisions:?}") };
        core.finish(placed.task).unwrap();
        placed.job.serial()
    };
    ((0..JOBS).map(run_next).collect(), ranked.load(Relaxed))
}

#[test]
fn the_promise_saves_ranks_and_changes_no_decision() {
    let (order, ranks) = drain(Some(Distinctions { estimate: true, ..Distinctions::default() }));
    let [short, long] = [1, 0].map(|first| (first..JOBS as u64).step_by(2));
    assert_eq!(order, Vec::from_iter(short.chain(long)));
    assert!(ranks <= 5 * JOBS, "{ranks}");
    let (plain_order, plain_ranks) = drain(None);
    assert_eq!(plain_order, order);
    assert!(plain_ranks >= JOBS * JOBS / 3, "{plain_ranks}");
}
