//! Where the pods of each class are, and so where another may go, and would rather go.

use std::sync::Arc;

use apportion_core::{Bearing, Labels, NodeId, Preferences, QueueingHint, Selector, Ties};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::census::{Census, Nodes};
use crate::class_terms::ClassTerms;
use crate::matching::Matching;
use crate::preferences::{NodeWeights, Scorecard};
use crate::term::Term;
use crate::topology::scramble;
use crate::{Class, NodeInfo, NodeSelector, Toleration};

static NO_LABELS: Labels = Labels::new();

struct ClassState {
    class: Arc<Class>,
    placed: FxHashMap<NodeId, i64>,
    terms: ClassTerms,
    kinship: u64,
}

/// The classes that have pods on a node.
#[derive(Default)]
struct Residents {
    all: FxHashSet<u64>,
    port_holders: Vec<u64>,
}

/// Classes go by the numbers that the driver gives them, as in `Request::class`.
#[derive(Default)]
pub struct Filter {
    nodes: Nodes,
    residents: FxHashMap<NodeId, Residents>,
    namespaces: FxHashMap<String, Labels>,
    classes: FxHashMap<u64, ClassState>,
    census: Census,
    matching: Matching,
    /// The number of the first class that says this about nodes.
    kinships: FxHashMap<(NodeSelector, Vec<Toleration>), u64>,
    node_weights: NodeWeights,
    /// Whether some term selects namespaces by their labels.
    reads_namespaces: bool,
    by_namespace: FxHashMap<String, Vec<u64>>,
    /// How often the terms and their domains were numbered anew.
    generation: u64,
}

impl Filter {
    /// `None` removes it.
    pub fn set_node(&mut self, id: NodeId, info: Option<NodeInfo>) {
        self.count_residents(id, -1);
        let old = self.nodes.remove(&id);
        old.iter().for_each(|old| self.census.remove_node(id, old));
        info.iter().for_each(|new| self.census.add_node(id, new));
        self.node_weights.replace_node(old.as_ref(), info.as_ref());
        self.nodes.extend(info.map(|info| (id, info)));
        self.count_residents(id, 1);
    }

    /// The namespace's own pods are counted again, if some term selects namespaces by their labels.
    pub fn set_namespace(&mut self, name: &str, labels: Option<Labels>) {
        self.namespaces.remove(name);
        self.namespaces.extend(labels.map(|labels| (name.to_owned(), labels)));
        let concerned = self.by_namespace.get(name).filter(|_| self.reads_namespaces);
        for number in concerned.cloned().unwrap_or_default() {
            let Some(mut state) = self.classes.remove(&number) else { continue };
            self.count_class(&state, -1);
            state.terms.forget_selecting();
            self.find_selecting(&state.class, &mut state.terms);
            self.count_class(&state, 1);
            self.classes.insert(number, state);
        }
    }

    /// The number must be new.
    pub fn add_class(&mut self, number: u64, class: Arc<Class>) {
        let mut terms = ClassTerms::of(&class, |term| self.position_of(term));
        self.matching.add_class(number, &class);
        self.find_selecting(&class, &mut terms);
        self.by_namespace.entry(class.namespace.clone()).or_default().push(number);
        let about_nodes = (class.constraints.nodes.clone(), class.constraints.tolerations.clone());
        let kinship = *self.kinships.entry(about_nodes).or_insert(number);
        let placed = FxHashMap::default();
        self.classes.insert(number, ClassState { class, placed, terms, kinship });
    }

    /// Forgets the classes that are neither wanted nor placed, and the terms that only they had.
    pub fn retain_classes(&mut self, mut is_wanted: impl FnMut(u64) -> bool) {
        (self.census, self.matching, self.residents, self.kinships) = Default::default();
        self.node_weights.forget();
        self.by_namespace.clear();
        (self.reads_namespaces, self.generation) = (false, self.generation + 1);
        let mut kept = std::mem::take(&mut self.classes);
        kept.retain(|number, state| !state.placed.is_empty() || is_wanted(*number));
        kept.iter().for_each(|(number, state)| self.add_class(*number, state.class.clone()));
        for (number, state) in kept {
            state.placed.into_iter().for_each(|(node, pods)| _ = self.count(number, node, pods));
        }
    }

    pub fn class(&self, number: u64) -> Option<&Class> {
        self.classes.get(&number).map(|state| &*state.class)
    }

    pub fn node(&self, id: NodeId) -> Option<&NodeInfo> {
        self.nodes.get(&id)
    }

    /// Labels that every node has which suits the class.
    pub fn required_labels(&self, number: u64) -> Selector {
        self.class(number).map(|it| it.constraints.nodes.required_labels()).unwrap_or_default()
    }

    /// The same for classes that have the same lasting objections.
    pub fn kinship(&self, number: u64) -> Option<u64> {
        self.classes.get(&number).map(|state| state.kinship)
    }

    /// How pods of these classes bear on each other, if they are to start together.
    pub fn ties(&self, numbers: impl Iterator<Item = u64>) -> Ties {
        let gang: Vec<&ClassTerms> =
            numbers.filter_map(|it| Some(&self.classes.get(&it)?.terms)).collect();
        let may_open = gang.iter().any(|one| gang.iter().any(|other| one.may_open_for(other)));
        let flock = gang.first().filter(|first| gang.iter().all(|it| it.flocks_with(first)));
        let terms = || flock.iter().flat_map(|it| it.affinity()).map(|&it| &self.census[it]);
        // Once some are placed, the others may join any of those.
        let is_first = terms().all(|counts| counts.has_nobody());
        let together = terms().filter(|_| is_first).map(|it| it.term.topology_key.clone());
        Ties { together: together.collect(), may_open }
    }

    /// Counts pods of a class onto a node or off it.
    pub fn count(&mut self, number: u64, id: NodeId, change: i64) -> QueueingHint {
        let Some(state) = self.classes.get_mut(&number) else { return QueueingHint::Nothing };
        let placed = state.placed.remove(&id).unwrap_or(0) + change;
        state.placed.extend((placed != 0).then_some((id, placed)));
        let residents = self.residents.entry(id).or_default();
        _ = if placed == 0 { residents.all.remove(&number) } else { residents.all.insert(number) };
        if !state.class.constraints.ports.is_empty() {
            residents.port_holders.retain(|holder| *holder != number);
            residents.port_holders.extend((placed > 0).then_some(number));
        }
        if residents.all.is_empty() {
            self.residents.remove(&id);
        }
        let Some(node) = self.nodes.get(&id) else { return QueueingHint::Nothing };
        self.census.count_pods(&state.terms, (id, node), change);
        match (change > 0, state.terms.counted_in.is_empty()) {
            (true, true) => QueueingHint::Nothing,
            (false, true) if !state.terms.repels() => QueueingHint::ThisNode,
            _ => QueueingHint::AnyNode,
        }
    }

    /// What keeps the class off the node, whatever else runs.
    pub fn lasting_objection(&self, number: u64, node: NodeId) -> Option<&'static str> {
        match self.class(number).zip(self.node(node)) {
            Some((class, node)) => class.constraints.objection_to(node),
            None => Some("is gone"),
        }
    }

    /// What keeps the class off the node because of the pods that are placed now.
    pub fn present_objection(&self, number: u64, node: NodeId) -> Option<&'static str> {
        let ClassState { class, terms, .. } = self.classes.get(&number)?;
        let mut wanted = class.constraints.ports.iter();
        let is_taken = wanted.any(|own| {
            let holders = self.residents.get(&node).into_iter().flat_map(|it| &it.port_holders);
            let mut taken = holders.flat_map(|it| &self.classes[it].class.constraints.ports);
            taken.any(|port| own.clashes_with(port))
        });
        if is_taken {
            return Some("has a host port in use");
        }
        terms.objection(class, node, &self.census)
    }

    /// What [`Self::present_objection`] goes by.
    pub fn bearing(&self, number: u64) -> Bearing {
        let state = self.classes.get(&number).filter(|it| it.class.constraints.ports.is_empty());
        match state.map_or(Bearing::Unknown, |it| it.terms.bearing(&self.census)) {
            Bearing::Digest(digest) => Bearing::Digest(digest ^ scramble(!self.generation)),
            other => other,
        }
    }

    /// Which nodes the class would rather have now. Its replicas keep apart only `with_defaults`.
    pub fn preferences(&self, number: u64, with_defaults: bool) -> Option<Box<dyn Preferences>> {
        let ClassState { class, terms, .. } = self.classes.get(&number)?;
        let sources = (&self.census, &self.node_weights, &self.nodes);
        Some(Box::new(Scorecard::of((class, terms), with_defaults, sources)?))
    }

    fn find_selecting(&self, class: &Class, terms: &mut ClassTerms) {
        let namespace = self.namespaces.get(&class.namespace).unwrap_or(&NO_LABELS);
        for position in self.matching.terms_for(class) {
            let term = &self.census[position].term;
            if term.counts(class, namespace) {
                terms.add_selecting(position, term);
            }
        }
    }

    fn count_class(&mut self, ClassState { placed, terms, .. }: &ClassState, sign: i64) {
        for (&id, pods) in placed {
            self.nodes
                .get(&id)
                .into_iter()
                .for_each(|it| self.census.count_pods(terms, (id, it), sign * pods));
        }
    }

    fn count_residents(&mut self, id: NodeId, sign: i64) {
        let Some((node, residents)) = self.nodes.get(&id).zip(self.residents.get(&id)) else {
            return;
        };
        for ClassState { placed, terms, .. } in residents.all.iter().map(|it| &self.classes[it]) {
            self.census.count_pods(terms, (id, node), sign * placed[&id]);
        }
    }

    /// A term that is new counts the pods that are placed already.
    fn position_of(&mut self, term: Term) -> usize {
        if let Some(known) = self.census.position_of(&term) {
            return known;
        }
        self.reads_namespaces |= term.reads_namespaces();
        let position = self.census.add_term(term.clone(), &self.nodes);
        for number in self.matching.add_term(position, term.words()) {
            let Some(ClassState { class, placed, terms, .. }) = self.classes.get_mut(&number)
            else {
                continue;
            };
            if term.counts(class, self.namespaces.get(&class.namespace).unwrap_or(&NO_LABELS)) {
                terms.add_selecting(position, &term);
                for (&id, &pods) in placed.iter() {
                    let node = self.nodes.get(&id);
                    node.iter().for_each(|it| self.census.count_selected(position, (id, it), pods));
                }
            }
        }
        position
    }
}
