//! A filter that has lived through seeded changes answers as a new one does, and its quick test for
//! an ideal node never misleads.

use std::collections::BTreeMap;
use std::sync::Arc;

use apportion_constraints::*;
use apportion_core::policy::{CallError, Claimants, Fairness, Manifest, Place, View};
use apportion_core::{Labels, NodeId, NodeSpec, Points, Quantities, Scheduler, Settings};
use rand::prelude::*;

const SEEDS: u64 = 300;
const KEYS: [&str; 3] = [HOSTNAME, "topology.kubernetes.io/zone", "rack"];
const NAMESPACES: [&str; 2] = ["a", "b"];

#[test]
fn changes_leave_no_trace_and_ideal_nodes_score_highest() {
    let (ids, mut ideals) = (node_ids(), 0);
    for seed in 0..SEEDS {
        let (mut world, mut filter) = (World::new(seed), Filter::default());
        for _ in 0..10 {
            (0..8).for_each(|_| world.change(&ids, &mut filter));
            let fresh = world.filter();
            for class in 0..world.classes.len() as u64 {
                let objections = |filter: &Filter| {
                    Vec::from_iter(
                        world.nodes.keys().map(|&it| filter.present_objection(class, it)),
                    )
                };
                assert_eq!(objections(&filter), objections(&fresh), "seed {seed}");
                let mut nodes = Vec::from_iter(world.nodes.keys().copied());
                nodes.retain(|&it| {
                    filter.lasting_objection(class, it).is_none() && world.random.random_bool(0.8)
                });
                let [lived, fresh] = [&filter, &fresh].map(|it| it.preferences(class, true));
                let points = lived.as_ref().map(|it| it.score(&nodes));
                assert_eq!(points, fresh.map(|it| it.score(&nodes)), "seed {seed}");
                let Some((preferences, points)) = lived.zip(points) else { continue };
                let are_ideal = Vec::from_iter(nodes.iter().map(|&it| preferences.is_ideal(it)));
                if are_ideal.contains(&true) {
                    let most = |of: fn(Points) -> u32| points.iter().copied().map(of).max();
                    for (&it, is_ideal) in points.iter().zip(are_ideal) {
                        assert_eq!(
                            Some(it.total()) == most(Points::total),
                            is_ideal,
                            "seed {seed}"
                        );
                        assert!(!is_ideal || Some(it.own) == most(|it| it.own), "seed {seed}");
                    }
                    ideals += 1;
                }
            }
        }
    }
    assert!(ideals > 5 * SEEDS, "only {ideals} questions had an ideal node");
}

struct World {
    random: StdRng,
    nodes: BTreeMap<NodeId, NodeInfo>,
    namespaces: BTreeMap<&'static str, Labels>,
    classes: Vec<Arc<Class>>,
    pods: Vec<(u64, NodeId)>,
}

impl World {
    fn new(seed: u64) -> Self {
        let (nodes, namespaces, classes, pods) = Default::default();
        Self { random: StdRng::seed_from_u64(seed), nodes, namespaces, classes, pods }
    }

    /// With the classes in the other order, so that other terms come before the pods that they count.
    fn filter(&self) -> Filter {
        let mut filter = Filter::default();
        self.nodes.iter().for_each(|(&id, node)| filter.set_node(id, Some(node.clone())));
        self.namespaces.iter().for_each(|(name, it)| filter.set_namespace(name, Some(it.clone())));
        for (number, class) in self.classes.iter().enumerate().rev() {
            filter.add_class(number as u64, class.clone());
        }
        self.pods.iter().for_each(|&(class, node)| _ = filter.count(class, node, 1));
        filter
    }

    fn change(&mut self, ids: &[NodeId], filter: &mut Filter) {
        let id = self.pick(ids);
        match self.random.random_range(0..20) {
            0..5 => {
                let node = self.node(id);
                self.nodes.insert(id, node.clone());
                filter.set_node(id, Some(node));
            }
            5 => {
                self.nodes.remove(&id);
                filter.set_node(id, None);
            }
            6 => {
                let (name, labels) = (self.pick(&NAMESPACES), self.labels(&["x"]));
                self.namespaces.insert(name, labels.clone());
                filter.set_namespace(name, Some(labels));
            }
            7..10 => {
                let class = Arc::new(self.class());
                filter.add_class(self.classes.len() as u64, class.clone());
                self.classes.push(class);
            }
            10..12 if !self.pods.is_empty() => {
                let at = self.random.random_range(0..self.pods.len());
                let (class, node) = self.pods.swap_remove(at);
                filter.count(class, node, -1);
            }
            _ if !self.classes.is_empty() => {
                let class = self.random.random_range(0..self.classes.len() as u64);
                self.pods.push((class, id));
                filter.count(class, id, 1);
            }
            _ => {}
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    /// Mostly none.
    fn some<T>(&mut self, make: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.pick(&[0, 0, 0, 0, 1, 2])).map(|_| make(self)).collect()
    }

    fn labels(&mut self, keys: &[&str]) -> Labels {
        let value = |key: &&str| {
            let value =
                self.pick(&[Some("0"), Some("0"), Some("1"), Some("1"), Some("2"), None])?;
            Some((key.to_string(), value.to_owned()))
        };
        keys.iter().filter_map(value).collect()
    }

    fn node(&mut self, id: NodeId) -> NodeInfo {
        let (name, mut labels) =
            (id.serial().to_string(), self.labels(&[KEYS[1], KEYS[2], "x", "y"]));
        labels.insert(HOSTNAME.to_owned(), name.clone());
        let taints = self.some(|it| Taint {
            key: it.pick(&["k", "l"]).to_owned(),
            value: String::new(),
            effect: it.pick(&[Effect::PreferNoSchedule, Effect::NoSchedule]),
        });
        NodeInfo { name, labels: labels.into(), taints, is_cordoned: false }
    }

    fn requirement(&mut self) -> Requirement {
        let values = vec!["0".to_owned(), self.pick(&["0", "1"]).to_owned()];
        let operator = match self.random.random_range(0..4) {
            0 => Operator::NotIn(values),
            _ => Operator::In(values),
        };
        Requirement { key: self.pick(&["x", "y"]).to_owned(), operator }
    }

    fn selector(&mut self) -> LabelSelector {
        LabelSelector::All((0..self.pick(&[1, 1, 2])).map(|_| self.requirement()).collect())
    }

    fn term(&mut self) -> AffinityTerm {
        AffinityTerm {
            selector: self.selector(),
            namespaces: Vec::new(),
            namespace_selector: self.some(Self::selector).pop().unwrap_or_default(),
            topology_key: self.pick(&KEYS).to_owned(),
        }
    }

    fn spread(&mut self) -> Spread {
        Spread {
            selector: self.selector(),
            topology_key: self.pick(&KEYS).to_owned(),
            max_skew: self.pick(&[1, 1, 4]),
            min_domains: self.pick(&[1, 1, 3]),
            honours_node_affinity: self.random.random(),
            honours_taints: self.random.random(),
        }
    }

    fn class(&mut self) -> Class {
        let constraints = PodConstraints {
            nodes: NodeSelector { labels: self.some(Self::requirement), affinities: Vec::new() },
            tolerations: self
                .some(|_| Toleration { key: Some("k".into()), ..Toleration::default() }),
            ports: self.some(|_| HostPort { number: 80, protocol: "TCP".into(), address: None }),
            affinity: self.some(Self::term),
            anti_affinity: self.some(Self::term),
            spreads: self.some(Self::spread),
            preferred_nodes: self.some(|it| Weighted {
                weight: it.pick(&[1, 100]),
                term: NodeSelectorTerm { labels: vec![it.requirement()], name: Vec::new() },
            }),
            preferred_pods: self
                .some(|it| Weighted { weight: it.pick(&[-100, -1, 1, 100]), term: it.term() }),
            preferred_spreads: self.some(Self::spread),
            replica_of: self.pick(&[None, Some("r"), Some("s")]).map(String::from),
        };
        Class {
            namespace: self.pick(&NAMESPACES).to_owned(),
            labels: VisibleLabels::all(&self.labels(&["x", "y"])),
            is_terminating: self.random.random_bool(0.1),
            constraints: constraints.into(),
        }
    }
}

/// Only a scheduler gives them out.
fn node_ids() -> Vec<NodeId> {
    let mut scheduler = Scheduler::new(Settings::default(), Box::<Idle>::default(), 0).unwrap();
    let add = |node: u32| scheduler.add_node(NodeSpec::new(node.to_string(), Quantities::new()));
    (0..8).map(add).collect::<Result<_, _>>().unwrap()
}

#[derive(Default)]
struct Idle(Manifest);

impl Fairness for Idle {
    fn manifest(&self) -> &Manifest {
        &self.0
    }

    fn rank(&mut self, _: &Arc<View>, _: &Claimants, _: &mut Vec<Place>) -> Result<(), CallError> {
        Ok(())
    }
}
