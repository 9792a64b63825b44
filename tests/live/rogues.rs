//! Policies that decide unlike the defaults and misbehave on cue, and a case that tells who decided.

use apportion_core::NodeSpec;
use apportion_core::policy::Slot;
use apportion_live::report::SlotReport;

use crate::books::{Act, Books, Job, cores, job};
use crate::guests::{Guest, spin};
use crate::rig::Rig;

/// A job with this priority and so many threads or cores is the cue. No trial's sample has one.
const POISON: i32 = 13;

pub fn poisoned(job: Job) -> Job {
    Job { priority: POISON, threads: Some(POISON as u32), ..job }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vice {
    Traps,
    Loops,
    Hoards,
    Lies,
    /// It answers soundly, after a long time but within its budget.
    Dawdles,
}

impl Vice {
    pub const FAULTS: [Self; 4] = [Self::Traps, Self::Loops, Self::Hoards, Self::Lies];

    pub fn symptom(self) -> &'static str {
        match self {
            Self::Traps => "it trapped",
            Self::Loops => "it used up its budget",
            Self::Hoards => "its memory limit",
            Self::Lies => "NaN",
            Self::Dawdles => "too slow to keep up",
        }
    }

    fn code(self, slot: Slot) -> String {
        match self {
            Self::Traps => "unreachable".to_owned(),
            Self::Loops => spin(),
            Self::Hoards => "(drop (memory.grow (i32.const 10000)))".to_owned(),
            Self::Lies => {
                let offset = if slot == Slot::Placement { 8 } else { 16 };
                format!("(f64.store offset={offset} (local.get $answer) (f64.const nan))")
            }
            Self::Dawdles => "(local.set $scratch (i32.const 4000000))
                (loop $more
                    (global.set $toil (f64.sqrt (f64.div (f64.const 7) (f64.sqrt (f64.div
                        (f64.const 3) (f64.add (global.get $toil) (f64.const 1.1)))))))
                    (br_if $more (local.tee $scratch (i32.sub (local.get $scratch) (i32.const 1)))))"
                .to_owned(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Cue {
    Always,
    Poison,
    /// Once an instance has been asked about so many things.
    After(u32),
}

/// It starts the latest first, charges double, evicts the oldest, or takes the largest node.
pub fn contrary(slot: Slot, name: &str) -> Vec<u8> {
    guest(slot, name, "").build()
}

/// The same, but for its vice.
pub fn rogue(slot: Slot, name: &str, vice: Vice, cue: Cue) -> Vec<u8> {
    let marker = match slot {
        Slot::Fairness => "(i32.load offset=32 (local.get $item))",
        Slot::Vcores => "(local.get $threads)",
        Slot::Victims => "(i32.load offset=40 (local.get $item))",
        Slot::Placement => "(i32.trunc_f64_u (f64.load (local.get $amounts)))",
    };
    let is_cued = match cue {
        Cue::Always => "(i32.const 1)".to_owned(),
        Cue::Poison => format!("(i32.eq {marker} (i32.const {POISON}))"),
        Cue::After(items) => format!("(i32.gt_u (global.get $asked) (i32.const {items}))"),
    };
    let lapse = format!(
        "(global.set $asked (i32.add (global.get $asked) (i32.const 1)))
        (if {is_cued} (then {}))",
        vice.code(slot)
    );
    let globals = "(global $asked (mut i32) (i32.const 0)) (global $toil (mut f64) (f64.const 0))";
    guest(slot, name, &lapse).define(globals).build()
}

/// `lapse` follows each answer.
pub fn guest(slot: Slot, name: &str, lapse: &str) -> Guest {
    let store = |offset, value| format!("(f64.store offset={offset} (local.get $answer) {value})");
    let (guest, some) = (Guest::named(name), "(i32.store8 (local.get $answer) (i32.const 1))");
    match slot {
        Slot::Fairness => {
            let key = store(8, "(f64.neg (f64.load offset=40 (local.get $item)))");
            guest.rank_each(&format!("{key} {lapse}"))
        }
        Slot::Vcores => {
            let cores = store(8, "(local.get $vcores)");
            let charge = store(16, "(f64.mul (local.get $vcores) (f64.const 2))");
            guest.vcores("(local.get $cores)", &format!("{some} {cores} {charge} {lapse}"))
        }
        Slot::Victims => {
            let cost =
                store(16, "(f64.sub (f64.const 1e6) (f64.load offset=48 (local.get $item)))");
            guest.assess_each(&format!("{some} {cost} {lapse}"))
        }
        Slot::Placement => {
            let score = store(8, "(f64.neg (f64.load (i32.load offset=8 (local.get $item))))");
            guest.score_each(&format!("{some} {score} {lapse}"))
        }
    }
}

/// The same policy with another hash: a custom section is added.
pub fn copy_of(component: &[u8], number: u32) -> Vec<u8> {
    [component, b"\0\x09\x04copy", &number.to_le_bytes()].concat()
}

pub fn default_name(slot: Slot) -> &'static str {
    match slot {
        Slot::Fairness => "drf",
        Slot::Vcores => "physical",
        Slot::Victims => "priority",
        Slot::Placement => "none",
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decider {
    Contrary,
    Default,
    Nobody,
}

impl Rig {
    /// Replaces all jobs by a case in `root.b` that the slot's policy decides.
    pub fn decide(&self, slot: Slot) -> Decider {
        self.decide_in(slot, "b", false)
    }

    pub fn decide_poisoned(&self, slot: Slot) -> Decider {
        self.decide_in(slot, "b", true)
    }

    pub fn decide_in(&self, slot: Slot, queue: &'static str, is_poisoned: bool) -> Decider {
        self.act(Books::clear);
        self.put_case(slot, queue, is_poisoned)
    }

    /// The cluster must be empty.
    pub fn put_case(&self, slot: Slot, queue: &'static str, is_poisoned: bool) -> Decider {
        let mark = if is_poisoned { poisoned } else { std::convert::identity };
        let marked = |name, cores| mark(job(name, queue, cores));
        let entries = match slot {
            Slot::Fairness => self.submit([marked("early", 8), marked("late", 8)]),
            Slot::Vcores => self.submit([marked("only", 1)]),
            Slot::Victims => {
                self.submit([marked("old", 4)]);
                self.submit([marked("young", 4)]);
                self.submit([Job { priority: POISON + 1, ..job("asker", "a", 4) }])
            }
            Slot::Placement => return self.put_placement_case(queue, is_poisoned),
        };
        match entries.first().map(|entry| (entry.job.as_str(), entry.act)) {
            None => Decider::Nobody,
            Some(("late", _) | ("only", Act::Placed { charge: 2000 }) | ("old", Act::Evicted)) => {
                Decider::Contrary
            }
            Some(
                ("early", _) | ("only", Act::Placed { charge: 1000 }) | ("young", Act::Evicted),
            ) => Decider::Default,
            Some(_) => panic!("no policy here decides so: {entries:?}"),
        }
    }

    /// Its nodes have room to spare, so that a trial has the same question to ask. They are of a new
    /// size each time, since the host keeps scores.
    fn put_placement_case(&self, queue: &'static str, is_poisoned: bool) -> Decider {
        let entries = self.act(move |books, core| {
            books.tick(core);
            for (name, size) in [("first", 100), ("larger", 200)] {
                books.remove_node(core, name);
                books.add_node(core, NodeSpec::new(name, cores(size + books.now / 1000)));
            }
            books.submit(core, job("only", queue, i64::from(POISON) + i64::from(!is_poisoned)));
        });
        match entries.first().map(|entry| entry.node.as_str()) {
            None => Decider::Nobody,
            Some("larger") => Decider::Contrary,
            Some(_) => Decider::Default,
        }
    }
}

#[track_caller]
pub fn assert_says(text: &Option<String>, parts: &[&str]) {
    let says = |text: &str| parts.iter().all(|part| text.contains(part));
    assert!(text.as_deref().is_some_and(says), "{text:?} lacks one of {parts:?}");
}

pub fn is_named(name: &str) -> impl Fn(&SlotReport) -> bool {
    move |report| report.answering.name == name
}
