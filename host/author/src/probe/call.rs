//! One call into a policy, whichever its slot, and the ways in which the probe varies it.

use std::sync::Arc;

use apportion_core::policy::{
    Claimants, CoreGrant, CoreRequest, Harm, Id, Needs, Place, Processor, Subject, TaskFacts,
    VictimInputs, View,
};

#[derive(Clone)]
pub struct Call {
    pub view: Arc<View>,
    pub input: Input,
}

#[derive(Clone)]
pub enum Input {
    Rank(Claimants),
    Divide(Claimants),
    Capacity(Processor),
    Fit(CoreRequest, Vec<Processor>),
    Assess(TaskFacts, Vec<TaskFacts>),
}

/// For one item of a call.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Place(Place),
    Shares(Vec<f64>),
    Capacity(f64),
    Grant(Option<CoreGrant>),
    Harm(Option<Harm>),
}

/// What a policy sees only if it says that it reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Optional {
    Share,
    History,
    Clock,
    Asking,
    QueueExcess,
}

impl Optional {
    pub const ALL: [Self; 5] =
        [Self::Share, Self::History, Self::Clock, Self::Asking, Self::QueueExcess];

    pub fn name(self) -> &'static str {
        match self {
            Self::Share => "share",
            Self::History => "history",
            Self::Clock => "clock",
            Self::Asking => "asking",
            Self::QueueExcess => "queue-excess",
        }
    }
}

impl Call {
    pub fn function(&self) -> &'static str {
        match self.input {
            Input::Rank(_) => "rank",
            Input::Divide(_) => "divide",
            Input::Capacity(_) => "capacity",
            Input::Fit(..) => "fit",
            Input::Assess(..) => "assess",
        }
    }

    pub fn items(&self) -> usize {
        match &self.input {
            Input::Rank(claimants) | Input::Divide(claimants) => claimants.len(),
            Input::Capacity(_) => 1,
            Input::Fit(_, processors) => processors.len(),
            Input::Assess(_, candidates) => candidates.len(),
        }
    }

    /// Whether each answer must depend on its own item alone, and there are several.
    pub fn is_divisible(&self) -> bool {
        self.items() > 1 && !matches!(self.input, Input::Divide(_))
    }

    /// A divisible call with just the items at these positions, in this order.
    pub fn only(&self, positions: &[usize]) -> Self {
        let input = match &self.input {
            Input::Rank(claimants) => {
                let mut kept = Claimants::default();
                for (claimant, accounts) in positions.iter().filter_map(|&at| claimants.get(at)) {
                    kept.push(*claimant, accounts.iter().copied());
                }
                Input::Rank(kept)
            }
            Input::Fit(request, processors) => {
                Input::Fit(*request, positions.iter().map(|&at| processors[at]).collect())
            }
            Input::Assess(asking, tasks) => Input::Assess(
                asking.clone(),
                positions.iter().map(|&at| tasks[at].clone()).collect(),
            ),
            whole @ (Input::Divide(_) | Input::Capacity(_)) => whole.clone(),
        };
        Self { view: self.view.clone(), input }
    }

    /// With zero for all that is optional and not `shown`. The sandbox itself hides the clock.
    pub fn showing(&self, shown: &[Optional]) -> Self {
        let shows = |optional| shown.contains(&optional);
        let (share, history) = (shows(Optional::Share), shows(Optional::History));
        let needs = Needs { share, history, ..Needs::default() };
        let inputs = VictimInputs {
            asking: shows(Optional::Asking),
            queue_excess: shows(Optional::QueueExcess),
        };
        let input = match &self.input {
            Input::Rank(claimants) => Input::Rank(claimants.as_seen_with(needs, |_| true)),
            Input::Divide(queues) => Input::Divide(queues.as_seen_with(needs, |_| true)),
            Input::Assess(asking, tasks) => Input::Assess(
                asking.as_asker_with(inputs),
                tasks.iter().map(|task| task.as_seen_with(inputs)).collect(),
            ),
            plain @ (Input::Capacity(_) | Input::Fit(..)) => plain.clone(),
        };
        let mut queues = Claimants::default();
        for (queue, accounts) in self.view.standings.values() {
            queues.push(*queue, accounts.iter().copied());
        }
        let queues = queues.as_seen_with(needs, |_| true);
        let standings = queues.iter().map(|(it, accounts)| (it.id, (*it, accounts.to_vec())));
        let mut view = View::clone(&self.view);
        view.standings = Arc::new(standings.collect());
        Self { view: Arc::new(view), input }
    }

    /// The same, had nobody set this label.
    pub fn without_label(&self, key: &str) -> Self {
        let stripped = |subject: &Subject| {
            let mut subject = subject.clone();
            Arc::make_mut(&mut subject.labels).remove(key);
            Arc::new(subject)
        };
        let mut view = View::clone(&self.view);
        Arc::make_mut(&mut view.directory).subjects.values_mut().for_each(|it| *it = stripped(it));
        view.forget_batch();
        for id in (0..self.items()).flat_map(|at| self.subjects_of(at)) {
            if let Some(subject) = self.view.subject(id) {
                view.introduce(id, stripped(subject));
            }
        }
        Self { view: Arc::new(view), input: self.input.clone() }
    }

    /// The ids that come with an item, its own first.
    pub fn subjects_of(&self, position: usize) -> Vec<Id> {
        match &self.input {
            Input::Rank(claimants) | Input::Divide(claimants) => {
                claimants.get(position).into_iter().flat_map(|(it, _)| [it.id, it.parent]).collect()
            }
            Input::Capacity(processor) => vec![processor.node],
            Input::Fit(_, processors) => vec![processors[position].node],
            Input::Assess(asking, tasks) => [&tasks[position], asking]
                .into_iter()
                .flat_map(|task| [task.id, task.job, task.queue].into_iter().chain(task.node))
                .collect(),
        }
    }
}
