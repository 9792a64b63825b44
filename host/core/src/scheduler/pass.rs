//! One pass: serve those who hold room, place jobs in rank order until one does not fit, let others
//! past it as the backfill mode allows, preempt, and turn away what may not wait.

use super::Scheduler;
use super::forecast::Window;
use crate::ids::Index;
use crate::jobs::Unit;
use crate::line::{Gate, Member};
use crate::policy::Fault;
use crate::queues::ROOT;
use crate::tree::Sweep;
use crate::{Backfill, Decision, JobId, Millis, Outlook};

/// The parts of a pass, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Allocation,
    Preemption,
    Admission,
}

#[derive(Default)]
pub(super) struct PassState {
    pub sweep: Sweep,
    pub decisions: Vec<Decision>,
    pub placements: usize,
    /// How many entries of lines it has looked at.
    pub looks: u64,
    pub outlook: Outlook,
    /// The best job that did not fit.
    pub head: Option<JobId>,
}

impl PassState {
    pub fn wake_by(&mut self, time: Millis) {
        self.outlook.wake_at = Some(self.outlook.wake_at.map_or(time, |earlier| earlier.min(time)));
    }
}

impl Scheduler {
    /// Appends what it decides to `decisions`.
    ///
    /// Decisions made before a fault stand. The driver may then replace the policy and pass again.
    pub fn pass(&mut self, decisions: &mut Vec<Decision>) -> Result<Outlook, Fault> {
        self.pass_in_stages(decisions, &mut |_| ())
    }

    /// The same, for a driver that times it: `begin` hears of each stage as it starts.
    pub fn pass_in_stages(
        &mut self,
        decisions: &mut Vec<Decision>,
        begin: &mut dyn FnMut(Stage),
    ) -> Result<Outlook, Fault> {
        if let Some(fault) = &self.grants.fault {
            return Err(fault.clone());
        }
        self.pass = PassState {
            sweep: self.pass.sweep,
            decisions: std::mem::take(decisions),
            ..PassState::default()
        };
        let result = self.run_pass(begin);
        *decisions = std::mem::take(&mut self.pass.decisions);
        result.map(|()| self.pass.outlook)
    }

    /// Has passes stop after so many placements and promises, even none, to be looked at there.
    pub fn stop_passes_after(&mut self, placements: usize) {
        self.settings.placements_per_pass = placements;
    }

    fn run_pass(&mut self, begin: &mut dyn FnMut(Stage)) -> Result<(), Fault> {
        begin(Stage::Allocation);
        self.refresh_if_due()?;
        self.serve_promises();
        self.serve_reservations()?;
        self.allocate()?;
        begin(Stage::Preemption);
        self.preempt()?;
        begin(Stage::Admission);
        if self.is_spent() {
            self.pass.wake_by(self.now());
        } else {
            self.control_admission();
        }
        Ok(())
    }

    fn allocate(&mut self) -> Result<(), Fault> {
        self.begin_sweep();
        let mut gate = Gate::OPEN;
        // Under `easy` the head matters only to those who could pass it. If none could, rank nobody.
        if self.settings.backfill == Backfill::Easy
            && !self.gate(None).admits(&self.queues[ROOT].line.members.summary())
        {
            gate.shapes = 0;
        }
        let Some((head, unit)) = self.place_until_blocked(&gate)? else { return Ok(()) };
        self.pass.head = Some(self.jobs[head].id);
        let looks = self.pass.looks;
        let outcome = match self.settings.backfill {
            Backfill::None => Ok(()),
            Backfill::Easy => match self.next_to_backfill(None)? {
                Some(_) => self.backfill(self.window_before(&unit)),
                None => Ok(()),
            },
            Backfill::Greedy => {
                self.reserve_if_due(head, unit);
                self.backfill(None)
            }
        };
        self.note_backfill_effort(self.pass.looks - looks);
        outcome
    }

    /// Returns the first job that is within its limits and could fit, but does not now.
    fn place_until_blocked(&mut self, gate: &Gate) -> Result<Option<(Index, Unit)>, Fault> {
        while !self.is_spent() {
            let Some(job) = self.next_job(gate)? else { break };
            if self.place_job(job, None) {
                continue;
            }
            self.pass_over(Member::Job(job));
            if let Some(unit) = self.jobs[job].units().find(|unit| self.lacks_only_room(job, unit))
            {
                return Ok(Some((job, unit)));
            }
        }
        Ok(None)
    }

    fn backfill(&mut self, mut window: Option<Window>) -> Result<(), Fault> {
        while !self.is_spent() {
            let Some(job) = self.next_to_backfill(window.as_ref())? else { break };
            if !self.place_job(job, window.as_mut()) {
                self.pass_over(Member::Job(job));
            }
        }
        Ok(())
    }

    fn next_to_backfill(&mut self, window: Option<&Window>) -> Result<Option<Index>, Fault> {
        let gate = self.gate(window);
        self.next_job(&gate)
    }

    fn gate(&mut self, window: Option<&Window>) -> Gate {
        self.wake_shapes_that_fit();
        let gate = Gate { room: self.nodes.most_free(), shapes: self.shapes.open(), ..Gate::OPEN };
        window.map_or(gate, |window| window.narrow(gate, self.nodes.online()))
    }

    /// Forgets who was passed over. Within a sweep room only shrinks, so a refusal stands.
    pub(super) fn begin_sweep(&mut self) {
        self.pass.sweep += 1;
        self.shapes.begin_sweep();
    }

    pub(super) fn is_spent(&self) -> bool {
        self.pass.placements >= self.settings.placements_per_pass
    }
}
