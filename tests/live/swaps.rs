//! What swaps must leave as it was.

use std::collections::BTreeMap;

use apportion_core::policy::Slot;
use apportion_core::{Amount, History, WaitReason};
use apportion_live::report::EventKind;
use apportion_wasm::builtins;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::books::{Act, Entry, job};
use crate::rig::Rig;
use crate::rogues::*;

const SLOTS: usize = Slot::ALL.len();
const FILES: [&str; SLOTS] = ["fairness.wasm", "vcores.wasm", "victims.wasm", "placement.wasm"];

const POLICIES_YAML: &str = "
fairness: {use: fairness.wasm}
vcores: {use: vcores.wasm}
victims: {use: victims.wasm}
placement: {use: placement.wasm}
refresh: 0
reserve-after: 3s
";

fn named(policies: [Vec<u8>; SLOTS]) -> Vec<(&'static str, Vec<u8>)> {
    FILES.into_iter().zip(policies).collect()
}

/// Every decision, the history, and in how many seconds room was reserved.
fn run_with_copies(names: [&str; SLOTS], swapped: &[Slot]) -> (Vec<Entry>, History, usize) {
    let files = named(names.map(|name| builtins::get(name).unwrap().to_vec()));
    let rig = Rig::under_load(POLICIES_YAML, &files);
    let (mut entries, mut reserving) = (Vec::new(), 0);
    for second in 0..200 {
        entries.extend(rig.tick());
        reserving += usize::from(rig.visit(|_, core| {
            core.jobs().any(|job| core.why_waiting(job.id) == Ok(Some(WaitReason::HoldsRoom)))
        }));
        let old = rig.board.policies();
        for (name, bytes) in swapped.iter().map(|&slot| &files[slot as usize]) {
            // Two copies take turns, so each is compiled once.
            rig.write(name, copy_of(bytes, second % 2));
        }
        for slot in swapped {
            rig.await_slot(*slot, |report| report.answering.sha256 != old[slot].answering.sha256);
        }
        entries.extend(rig.take_entries());
    }
    assert!(rig.board.policies().values().all(|report| report.error.is_none()));
    (entries, rig.visit(|world, core| core.history(world.books.now)), reserving)
}

#[test]
fn swapping_a_policy_for_a_copy_of_itself_changes_no_decision() {
    for names in [
        ["drf", "rated", "priority", "best-fit"],
        ["deficit", "threaded", "most-excess", "least-stranded"],
    ] {
        let (expected, history, reserving) = run_with_copies(names, &[]);
        let evictions = expected.iter().filter(|entry| entry.act == Act::Evicted).count();
        assert!(evictions >= 5 && reserving >= 20, "too easy: {evictions} and {reserving}");
        let (entries, swapped_history, _) = run_with_copies(names, &Slot::ALL);
        assert_eq!(entries.iter().zip(&expected).find(|(one, other)| one != other), None);
        assert_eq!((entries.len(), swapped_history), (expected.len(), history), "{names:?}");
    }
}

#[test]
fn new_code_under_the_old_name_decides_without_waiting_for_an_event() {
    let slot = Slot::Vcores;
    let refuses = guest(slot, "mine", "(i32.store8 (local.get $answer) (i32.const 0))").build();
    let rig = Rig::new("vcores: {use: mine.wasm}", &[("mine.wasm", refuses)]);
    assert_eq!(rig.submit([job("waits", "b", 1)]), []);
    let old = rig.slot(slot).answering.sha256;
    rig.write("mine.wasm", contrary(slot, "mine"));
    rig.await_slot(slot, |report| report.answering.sha256 != old);
    assert_eq!(rig.take_entries().len(), 1);
}

/// Sound policies, those that fail after a while, and those that fail at once.
fn mixed_bag(slot: Slot) -> Vec<Vec<u8>> {
    let sound = contrary(slot, "sound");
    let mut bag = vec![sound; 4];
    for vice in [Vice::Traps, Vice::Loops, Vice::Lies] {
        // More than a trial asks about, as a rule.
        let patience = if matches!(slot, Slot::Victims | Slot::Placement) { 12 } else { 45 };
        bag.extend([0, 10].map(|more| rogue(slot, "lapsing", vice, Cue::After(patience + more))));
        bag.push(rogue(slot, "bad", vice, Cue::Always));
    }
    bag
}

/// Resident bytes, and memory mappings, of which each component and instance has several.
#[cfg(target_os = "linux")]
fn footprint() -> [usize; 2] {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmRSS:").nth(1);
    let mappings = std::fs::read_to_string("/proc/self/maps").unwrap().lines().count();
    [kibibytes.unwrap().parse::<usize>().unwrap() << 10, mappings]
}

#[derive(Debug, Default)]
struct Storm {
    files: u32,
    swaps: usize,
    /// By slot.
    refusals: [usize; SLOTS],
    faults: [usize; SLOTS],
    next_event: u64,
}

impl Storm {
    /// Drops a new file into each slot, and waits until each is taken or refused.
    fn gust(&mut self, rig: &Rig, bags: &[Vec<Vec<u8>>; SLOTS], random: &mut Xoshiro256PlusPlus) {
        let chosen = || rig.board.policies().into_values().map(|it| it.chosen.unwrap().sha256);
        let (before, refusals): (Vec<_>, _) = (chosen().collect(), self.refusals);
        for (name, bag) in FILES.into_iter().zip(bags) {
            self.files += 1;
            let mut file = copy_of(&bag[random.random_range(0..bag.len())], self.files);
            if random.random_bool(0.1) {
                file.truncate(random.random_range(100..file.len()));
            }
            rig.write(name, file);
        }
        self.swaps += rig.until(|| {
            // The load goes on while policies are tried, and the books check every pass.
            rig.tick();
            self.count_events(rig);
            let swapped: Vec<bool> = chosen().zip(&before).map(|(new, old)| new != *old).collect();
            let is_settled = |slot: usize| swapped[slot] || self.refusals[slot] > refusals[slot];
            (0..SLOTS).all(is_settled).then(|| swapped.iter().filter(|&&it| it).count())
        });
        rig.take_entries();
    }

    fn count_events(&mut self, rig: &Rig) {
        let (events, first) = (rig.board.events(), self.next_event);
        self.next_event = events[0].serial + 1;
        for event in events.iter().take_while(|event| event.serial >= first) {
            let slot = Slot::ALL.iter().position(|slot| slot.to_string() == event.subject);
            match (event.kind, slot) {
                (EventKind::Refused, Some(slot)) => self.refusals[slot] += 1,
                (EventKind::Fault, Some(slot)) => self.faults[slot] += 1,
                _ => {}
            }
        }
    }
}

#[test]
#[ignore = "takes a minute of processor time"]
fn a_thousand_swaps_among_bad_policies_lose_nothing() {
    let files = named(Slot::ALL.map(|slot| contrary(slot, "first")));
    let rig = Rig::alone_under_load(POLICIES_YAML, &files);
    let (bags, mut random) = (Slot::ALL.map(mixed_bag), Xoshiro256PlusPlus::seed_from_u64(2));
    let mut storm = Storm::default();
    let mut blow_until = |swaps| {
        while storm.swaps < swaps {
            storm.gust(&rig, &bags, &mut random);
        }
    };
    blow_until(300);
    #[cfg(target_os = "linux")]
    let early = footprint();
    blow_until(1000);
    #[cfg(target_os = "linux")]
    {
        let late = footprint();
        println!("resident bytes and mappings: {early:?} after 300 swaps, {late:?} after 1,000");
        assert!(late[0] < early[0] + (10 << 20) && late[1] < early[1] + 100, "{early:?} {late:?}");
    }
    // How often a policy lapses before it is replaced depends on the machine's speed.
    while storm.refusals.iter().chain(&storm.faults).any(|&it| it < 10) {
        assert!(storm.swaps < 5000, "too easy: {storm:?}");
        storm.gust(&rig, &bags, &mut random);
    }
    println!("{storm:?}");

    rig.visit(|world, _| world.load = None);
    rig.until(|| {
        rig.tick();
        rig.visit(|world, _| world.books.unfinished() == 0).then_some(())
    });
    let (counts, used, history) = rig.visit(|world, core| {
        let books = &world.books;
        ([books.submitted, books.finished], books.used.clone(), core.history(books.now))
    });
    println!("tasks submitted and finished: {counts:?}");
    assert!(counts[0] == counts[1] && counts[0] >= 200, "{counts:?}");
    let leaves = history.queues.iter().filter(|it| !["root", "root.dev"].contains(&&*it.queue));
    let remembered: BTreeMap<String, Amount> =
        leaves.map(|it| (it.queue.to_string(), it.sums[0].period as Amount)).collect();
    assert_eq!(remembered, used);
}
