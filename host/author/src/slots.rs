//! What `policy new`, `check` and `test` need to know of each slot.

use apportion_core::policy::Slot;

use crate::cases::{self, CaseKind};
use crate::probe::{self, Probe};

pub struct Tools {
    /// The WIT world of a new project. Its templates are in folders that bear the slot's name.
    pub world: &'static str,
    pub probe: Probe,
    pub cases: CaseKind,
}

pub fn tools(slot: Slot) -> &'static Tools {
    match slot {
        Slot::Fairness => &Tools {
            world: "apportion:policy/fairness-policy@0.1.0",
            probe: probe::fairness::PROBE,
            cases: cases::fairness::CASES,
        },
        Slot::Vcores => &Tools {
            world: "apportion:policy/vcores-policy@0.1.0",
            probe: probe::vcores::PROBE,
            cases: cases::vcores::CASES,
        },
        Slot::Victims => &Tools {
            world: "apportion:policy/victim-inputs-policy@0.1.0",
            probe: probe::victims::PROBE,
            cases: cases::victims::CASES,
        },
        Slot::Placement => &Tools {
            world: "apportion:placement/placement-policy@0.1.0",
            probe: probe::placement::PROBE,
            cases: cases::placement::CASES,
        },
    }
}
