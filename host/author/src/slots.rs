//! What `policy new`, `check` and `test` need to know of each slot.

use apportion_core::policy::Slot;

use crate::cases::{self, CaseKind};
use crate::probe::{self, Probe};

/// What a line of `wit/world.wit` is for, and the line.
pub type Extra = (&'static str, &'static str);

const LEDGER: Extra =
    ("keep numbers for each queue", "include apportion:ledger/ledger-policy@0.1.0;");
const WORDS: Extra =
    ("say why it holds a job or protects a task", "import apportion:words/words@0.1.0;");
const RUN: Extra = ("ask when the run began", "import apportion:run/run@0.1.0;");
const ORDER: Extra =
    ("promise that like jobs go by arrival", "import apportion:order/order@0.1.0;");

pub struct Tools {
    /// The WIT world of a new project. Its templates are in folders that bear the slot's name.
    pub world: &'static str,
    /// Offered as comments, since some toolchains import all that a world has.
    pub extras: &'static [Extra],
    pub probe: Probe,
    pub cases: CaseKind,
}

pub fn tools(slot: Slot) -> &'static Tools {
    match slot {
        Slot::Fairness => &Tools {
            world: "apportion:policy/fairness-policy@0.1.0",
            extras: &[LEDGER, WORDS, RUN, ORDER],
            probe: probe::fairness::PROBE,
            cases: cases::fairness::CASES,
        },
        Slot::Vcores => &Tools {
            world: "apportion:policy/vcores-policy@0.1.0",
            extras: &[],
            probe: probe::vcores::PROBE,
            cases: cases::vcores::CASES,
        },
        Slot::Victims => &Tools {
            world: "apportion:policy/victim-inputs-policy@0.1.0",
            extras: &[WORDS, RUN],
            probe: probe::victims::PROBE,
            cases: cases::victims::CASES,
        },
        Slot::Placement => &Tools {
            world: "apportion:placement/placement-policy@0.1.0",
            extras: &[],
            probe: probe::placement::PROBE,
            cases: cases::placement::CASES,
        },
    }
}
