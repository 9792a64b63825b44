//! What the scheduler does, as functions over the state, the indexes and the policies.

mod admit;
mod allocate;
pub mod arrivals;
mod backfill;
pub mod foresee;
mod nominated;
mod preempt;
pub mod refresh;
mod reserve;
pub mod settle;
mod shares;
mod sleep;
pub mod standby;
mod start;
pub mod vcores;

use crate::index::{Cluster, Indexes, Pending, Ranking};
use crate::model::{Gang, JobId, Millis};
use crate::outcome::{Decision, Outlook};
use crate::policy::{Fault, Policies};
use crate::state::{State, Topic, Transaction, estimates, typical};

pub struct Context<'a> {
    pub tx: Transaction<'a>,
    pub index: &'a mut Indexes,
    pub policies: &'a mut Policies,
}

impl Context<'_> {
    fn cluster(&self) -> Cluster<'_> {
        Cluster { state: &self.tx, index: self.index }
    }

    fn pending(&mut self) -> &mut Pending {
        self.index.pending.get_mut(&self.tx)
    }

    pub fn ranking(&mut self) -> Ranking<'_> {
        Ranking::new(&self.tx, self.index, self.policies.fairness.as_mut())
    }

    /// Forgets who was passed over. Within an epoch room only shrinks, so a refusal stands.
    fn begin_epoch(&mut self) {
        self.pending().unschedulable.begin_epoch();
    }
}

/// The parts of a pass, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Allocation,
    Preemption,
    Admission,
}

/// What one pass has decided so far.
pub struct Pass<'a> {
    decisions: &'a mut Vec<Decision>,
    /// Nominations count too.
    placements: usize,
    wake_at: Option<Millis>,
    /// The best job that did not fit, and its gang.
    pub head: Option<JobId>,
    heads_gang: Gang,
    /// Some job waits beside tasks that it could evict by rank.
    has_rivals: bool,
}

impl<'a> Pass<'a> {
    pub fn new(decisions: &'a mut Vec<Decision>) -> Self {
        Self {
            decisions,
            placements: 0,
            wake_at: None,
            head: None,
            heads_gang: Gang::new(),
            has_rivals: false,
        }
    }

    fn wake_by(&mut self, time: Millis) {
        self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    fn is_spent(&self, state: &State) -> bool {
        self.placements >= state.settings().placements_per_pass
    }
}

pub fn run(
    cx: &mut Context<'_>,
    pass: &mut Pass<'_>,
    begin: &mut dyn FnMut(Stage),
) -> Result<Outlook, Fault> {
    begin(Stage::Allocation);
    cx.pending().walks.met_hold = false;
    vcores::catch_up(cx);
    typical::step_if_due(&mut cx.tx);
    estimates::raise_those_outrun(&mut cx.tx);
    cx.index.scores.take_fault()?;
    refresh::refresh_if_due(cx)?;
    let start = cx.tx.changes().now();
    nominated::serve(cx, pass);
    reserve::holders::serve(cx, pass)?;
    reserve::quota::claim(cx, pass)?;
    allocate::allocate(cx, pass)?;
    reserve::nodes::claim(cx, pass)?;
    reserve::wake_when_outlasted(&cx.tx, pass);
    // A resident that has started may have made a reservation vain, and any task may have opened a
    // node to its job, or tied it to another domain.
    let may_have_opened = pass.placements > 0
        && (cx.tx.constraints().may_filter() || cx.tx.reservations().any_has_a_topology());
    if (may_have_opened || cx.tx.changes().any_since(start, &[Topic::Layout]))
        && !cx.tx.reservations().is_empty()
    {
        pass.wake_by(cx.tx.now());
    }
    // The placement policy may take a node that it refused, now that other tasks are there.
    if cx.index.scores.take_refusal() && pass.placements > 0 {
        pass.wake_by(cx.tx.now());
    }
    cx.index.scores.take_fault()?;
    begin(Stage::Preemption);
    preempt::preempt(cx, pass)?;
    cx.index.scores.take_fault()?;
    begin(Stage::Admission);
    if pass.is_spent(&cx.tx) {
        pass.wake_by(cx.tx.now());
    } else {
        admit::admit(cx, pass);
    }
    let policy_holds = cx.pending().walks.met_hold;
    let order_matters = policy_holds || pass.head.is_some() || pass.has_rivals;
    let settles_at = cx.tx.books().next_settlement().filter(|_| order_matters);
    Ok(Outlook { wake_at: pass.wake_at, policy_holds, settles_at })
}
