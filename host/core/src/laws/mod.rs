//! Who may evict whom, and which victims make room. All of it is read off the state.

mod exposure;
mod flavors;
mod floor;
mod gangs;
mod holdings;
mod lawful;
mod need;
mod packing;
mod preemptor;
mod selection;
mod tree;
mod victim;

pub use exposure::{Exposure, Lot};
pub use floor::Floor;
pub use gangs::Gangs;
pub use holdings::{Allowance, Holding, Source, each_holding};
pub use need::{Need, Offer};
pub use preemptor::{Preemptor, Rights, delay_ends, due};
pub use selection::{Choice, Guarantees, Selection};
pub use tree::{Borrower, Leaves, PrunedTree};
pub use victim::Victim;

use crate::model::Resources;
