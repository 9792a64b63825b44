//! The one way to write the state, and to try something and take it back.

use std::ops::Deref;
use std::sync::Arc;

use super::reservations::{self, Reservation, Turn};
use super::{State, allocations, evictions, nominations};
use crate::model::{Amount, Assignment, ClassKey, JobKey, QueueingHint, TaskKey};

/// Its own methods are tentative: they are taken back when it is dropped. A lasting change, which
/// is a function of it, keeps all that was tentative before.
pub struct Transaction<'a> {
    state: &'a mut State,
    undo_log: Vec<Step>,
}

#[derive(Clone, Copy)]
pub struct Savepoint(usize);

enum Step {
    Occupy { class: ClassKey, assignment: Assignment, sign: Amount },
    Nominate { job: JobKey, class: ClassKey, assignment: Assignment, sign: Amount },
    Leave { task: TaskKey, is_leaving: bool },
    Release { turn: Turn, reservation: Arc<Reservation> },
}

impl<'a> Transaction<'a> {
    pub fn begin(state: &'a mut State) -> Self {
        Self { state, undo_log: Vec::new() }
    }

    /// Takes room on a node for a task, or with a `sign` of -1 gives it back.
    pub fn occupy(
        &mut self,
        class: ClassKey,
        assignment: &Assignment,
        sign: Amount,
    ) -> QueueingHint {
        self.undo_log.push(Step::Occupy { class, assignment: assignment.clone(), sign });
        allocations::occupy(self.state, class, assignment, sign)
    }

    /// The same for room that evictions are to free, which counts against the job's queues too.
    pub fn nominate(
        &mut self,
        job: JobKey,
        class: ClassKey,
        assignment: &Assignment,
        sign: Amount,
    ) {
        self.undo_log.push(Step::Nominate { job, class, assignment: assignment.clone(), sign });
        nominations::book(self.state, job, class, assignment, sign);
    }

    pub fn set_leaving(&mut self, task: TaskKey, is_leaving: bool) {
        self.undo_log.push(Step::Leave { task, is_leaving });
        evictions::set_leaving(self.state, task, is_leaving);
    }

    /// Frees the nodes of the job's reservation.
    pub fn release(&mut self, job: JobKey) {
        let taken = reservations::take(self.state, job);
        self.undo_log.extend(taken.map(|(turn, reservation)| Step::Release { turn, reservation }));
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint(self.undo_log.len())
    }

    pub fn roll_back(&mut self, Savepoint(steps): Savepoint) {
        let state = &mut *self.state;
        for step in self.undo_log.drain(steps..).rev() {
            match step {
                Step::Occupy { class, assignment, sign } => {
                    allocations::occupy(state, class, &assignment, -sign);
                }
                Step::Nominate { job, class, assignment, sign } => {
                    nominations::book(state, job, class, &assignment, -sign);
                }
                Step::Leave { task, is_leaving } => {
                    evictions::set_leaving(state, task, !is_leaving)
                }
                Step::Release { turn, reservation } => reservations::put(state, turn, reservation),
            }
        }
    }

    pub fn roll_back_all(&mut self) {
        self.roll_back(Savepoint(0));
    }

    pub fn commit(&mut self) {
        self.undo_log.clear();
    }

    pub(super) fn lasting(&mut self) -> &mut State {
        self.commit();
        self.state
    }
}

impl Deref for Transaction<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.roll_back_all();
    }
}
