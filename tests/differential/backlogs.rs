//! Long backlogs of plain jobs, for which the core takes short cuts that random clusters seldom need.

use std::sync::Arc;

use apportion_core::policy::{Distinctions, Manifest};
use apportion_core::*;
use apportion_tests::seeds;
use rand::prelude::*;

use crate::pair::Pair;
use crate::policies::{Rule, TestFairness};

const ALL_SEEDS: u64 = 12;
const NODES: usize = 40;
const PASSES: usize = 80;

fn cores(count: Amount) -> Quantities {
    [(VCORE.to_owned(), count * 1000)].into()
}

fn labels_of(node: usize) -> [(String, String); 2] {
    [("host", node), ("rack", node / 4)].map(|(key, value)| (key.to_owned(), value.to_string()))
}

fn cluster(backfill: Backfill) -> Pair {
    let manifest = Manifest { arrival_order: Some(Distinctions::default()), ..Manifest::default() };
    let policy = TestFairness {
        rule: Rule::DominantShare,
        manifest,
        divides: false,
        shown: Default::default(),
    };
    let settings = Settings { backfill, reserve_after: MINUTE, ..Settings::default() };
    let mut pair = Pair::new(settings, policy, 0);
    pair.set_queues(QueueSpec::root(vec![QueueSpec::named("a")]));
    for node in 0..NODES {
        let plain = NodeSpec::new(format!("node-{node}"), cores(4));
        pair.add_node(NodeSpec { labels: Arc::new(labels_of(node).into()), ..plain });
    }
    pair
}

fn submit(pair: &mut Pair, request: Request, tasks: u32, estimate: Millis) {
    let (submitted, gang) = (pair.core.now(), if tasks > 1 { tasks } else { 0 });
    let job =
        pair.submit(JobSpec { queue: "root.a".into(), submitted, gang, ..JobSpec::default() });
    let task = TaskSpec { estimate: Some(estimate), ..TaskSpec::new(Arc::new(request)) };
    pair.add_tasks(job, &task, tasks);
}

/// Returns how many tasks started after the first pass.
fn play(mut pair: Pair, random: &mut StdRng, arrive: impl Fn(&mut Pair, &mut StdRng)) -> usize {
    pair.pass();
    let step = |_| {
        pair.advance_to(pair.core.now() + 10 * SECOND);
        let running = pair.tasks_where(|task| task.start.is_some());
        running.sample(random, 2).for_each(|&task| pair.finish(task));
        arrive(&mut pair, random);
        pair.pass().len()
    };
    (0..PASSES).map(step).sum()
}

fn for_each_seed(scenario: impl Fn(&mut StdRng) -> usize) {
    let (first, count) = seeds::chosen(ALL_SEEDS);
    for seed in first..first + count {
        println!("APPORTION_FIRST_SEED={seed}");
        assert!(scenario(&mut StdRng::seed_from_u64(seed)) > PASSES / 4, "too little started");
    }
}

#[test]
fn small_jobs_pass_a_wide_head_as_in_the_reference() {
    let small = |pair: &mut Pair, random: &mut StdRng| {
        let request =
            Request { resources: cores(random.random_range(1..=2)), ..Request::default() };
        submit(pair, request, 1, random.random_range(1..60) * MINUTE);
    };
    for_each_seed(|random| {
        let mut pair = cluster(Backfill::Easy);
        (0..3 * NODES).for_each(|_| small(&mut pair, random));
        pair.pass();
        let wide = Request { resources: cores(random.random_range(2..=4)), ..Request::default() };
        submit(&mut pair, wide, random.random_range(20..=NODES as u32), HOUR);
        play(pair, random, |pair, random| (0..2).for_each(|_| small(pair, random)))
    });
}

#[test]
fn jobs_that_select_a_few_nodes_start_and_reserve_as_in_the_reference() {
    let picky = |pair: &mut Pair, random: &mut StdRng| {
        let (key, value) =
            labels_of(random.random_range(0..NODES))[random.random_range(0..2)].clone();
        let (resources, selector) =
            (cores(random.random_range(2..=3)), [(key, [value].into())].into());
        submit(pair, Request { resources, selector, ..Request::default() }, 1, HOUR);
    };
    for_each_seed(|random| {
        let mut pair = cluster(Backfill::Greedy);
        (0..4 * NODES).for_each(|_| picky(&mut pair, random));
        play(pair, random, picky)
    });
}
