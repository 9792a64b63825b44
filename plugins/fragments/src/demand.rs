//! The typical requests for one device, arranged so that a node is quick to judge.

use apportion_policy::{Node, TypicalRequest, host};

pub struct Demand {
    /// Its position in every list of amounts.
    pub device: usize,
    /// The part of all tasks that ask for it.
    pub share: f64,
    /// How much of it the mean task asks for, over all tasks.
    pub amount: f64,
    /// What comes with one device, on average.
    pub mean: Shape,
    /// The labels that selectors name.
    labels: Vec<String>,
    selections: Vec<(Selector, Vec<Group>)>,
}

/// For each label, by its position, the values of which a node must have one.
type Selector = Vec<(usize, Vec<String>)>;

/// Requests with the same selector, for the same amount of the device.
pub struct Group {
    pub amount: f64,
    /// The sum of its shapes' shares.
    pub share: f64,
    pub shapes: Vec<Shape>,
}

/// What a request asks for beside the device.
pub struct Shape {
    pub share: f64,
    /// For each such resource, how many tasks one unit of it serves.
    pub(crate) tasks_per_unit: Vec<(usize, f64)>,
}

impl Demand {
    /// `None` if nothing asks for the device.
    pub(crate) fn of(device: usize, typical: &[TypicalRequest]) -> Option<Self> {
        let askers = || typical.iter().filter(|request| request.resources[device] > 0.0);
        let total =
            |resource: usize| askers().map(|it| it.share * it.resources[resource]).sum::<f64>();
        let (share, amount) = (askers().map(|request| request.share).sum(), total(device));
        // Cores and memory only: a node that lacks some other resource still serves most tasks.
        let resources = 0..askers().next()?.resources.len();
        let mean = resources.map(|it| if it < 2 { total(it) / amount } else { 0.0 });
        let mean = Shape::new(share, mean, device);
        let mut demand =
            Self { device, share, amount, mean, labels: Vec::new(), selections: Vec::new() };
        askers().for_each(|request| demand.add(request));
        Some(demand)
    }

    fn add(&mut self, request: &TypicalRequest) {
        let term = |(key, values): &(String, Vec<String>)| {
            (position_or_push(&mut self.labels, |it| it == key, || key.clone()), values.clone())
        };
        let selector: Selector = request.selector.iter().map(term).collect();
        let new = || (selector.clone(), Vec::new());
        let selection = position_or_push(&mut self.selections, |it| it.0 == selector, new);
        let (groups, amount) = (&mut self.selections[selection].1, request.resources[self.device]);
        let new = || Group { amount, share: 0.0, shapes: Vec::new() };
        let group = position_or_push(groups, |it| it.amount == amount, new);
        groups[group].share += request.share;
        groups[group].shapes.push(Shape::new(
            request.share,
            request.resources.iter().copied(),
            self.device,
        ));
    }

    /// It asks the host for each label once.
    pub(crate) fn admitted_to(&self, node: &Node) -> Vec<&Group> {
        let labels: Vec<_> = self.labels.iter().map(|key| host::label(node.id, key)).collect();
        let holds = |(label, values): &(usize, Vec<String>)| {
            labels[*label].as_ref().is_some_and(|value| values.contains(value))
        };
        let mut admitted = Vec::with_capacity(64);
        for (_, groups) in self.selections.iter().filter(|it| it.0.iter().all(holds)) {
            admitted.extend(groups);
        }
        admitted
    }
}

impl Shape {
    fn new(share: f64, amounts: impl Iterator<Item = f64>, device: usize) -> Self {
        let others = amounts.enumerate().filter(|&(resource, it)| resource != device && it > 0.0);
        Self { share, tasks_per_unit: others.map(|(resource, it)| (resource, 1.0 / it)).collect() }
    }
}

fn position_or_push<T>(
    list: &mut Vec<T>,
    is_it: impl Fn(&T) -> bool,
    new: impl FnOnce() -> T,
) -> usize {
    list.iter().position(is_it).unwrap_or_else(|| {
        list.push(new());
        list.len() - 1
    })
}
