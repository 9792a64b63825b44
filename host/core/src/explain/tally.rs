//! Counts the nodes by what keeps a task off them.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::index::Cluster;
use crate::model::{ClassKey, Grant, NodeKey, PodSet, Space, Template, Within};
use crate::placement::{Reach, hardest_first};
use crate::state::{Job, Node, State, Task, reservations};

/// How the nodes stand towards a job's next task.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeTally {
    pub total: usize,
    pub fitting: usize,
    /// How many fail on what. One that is short of several resources counts under each.
    pub failing: BTreeMap<String, usize>,
}

/// For its hardest task.
pub fn of_job(cluster: Cluster<'_>, job: &Job) -> NodeTally {
    let hardest = job.gang(0).map(|gang| hardest_first(cluster.state, &gang)[0].template);
    let template = hardest.or(job.asks.first().map(|ask| ask.template));
    let own = reservations::nodes_of(cluster.state, job.id.key);
    template.map(|template| count(cluster, (job, template), &own)).unwrap_or_default()
}

pub fn of_task(cluster: Cluster<'_>, task: &Task) -> NodeTally {
    count(cluster, (&cluster.state[task.job], task.template), &FxHashSet::default())
}

/// What is reserved on its `own` nodes is free to it.
fn count(
    cluster: Cluster<'_>,
    (job, template): (&Job, Template),
    own: &FxHashSet<NodeKey>,
) -> NodeTally {
    let (state, reach) =
        (cluster.state, Reach::now(cluster, job.id.key, &PodSet::alone(template), &[]));
    let anchors =
        reach.domains.as_ref().filter(|it| it.is_anchored()).map(|_| reach.each_domain(cluster));
    let (mut tally, mut failing) = (NodeTally::default(), BTreeMap::<(&str, &str), usize>::new());
    for node in state.nodes().iter() {
        let suitability = suitability(state, template.class, node);
        let mut faults = match suitability {
            Err(objection) => vec![(objection, "")],
            Ok(grant) => lack_of_room(state, grant, (node, &node.free_to(own))),
        };
        if let (true, Ok(grant)) = (faults.is_empty(), suitability) {
            let is_in = |within: &Within| within.slots(template.class, node.id.key, grant) > 0;
            faults.extend(match reach.within.flavors.exceeded_by(&grant.charge) {
                Some(flavor) => Some(("no quota left of ", &*state.resources().all()[flavor])),
                None if !is_in(&reach.within) => Some(("refused by the placement policy", "")),
                None if anchors.as_ref().is_some_and(|all| !all.iter().any(is_in)) => {
                    Some(("outside the domain of its job's other tasks", ""))
                }
                None => None,
            });
        }
        tally.total += 1;
        tally.fitting += usize::from(faults.is_empty());
        faults.into_iter().for_each(|fault| *failing.entry(fault).or_default() += 1);
    }
    tally.failing =
        failing.into_iter().map(|((what, it), count)| (format!("{what}{it}"), count)).collect();
    tally
}

fn suitability<'a>(
    state: &'a State,
    class: ClassKey,
    node: &Node,
) -> Result<&'a Grant, &'static str> {
    match state.constraints().objection(&state[class].request, node.id, &node.spec) {
        _ if !node.online => Err("offline"),
        Some(objection) => Err(objection),
        None => Ok(state[class].grant_on(node).ok_or("refused by the vcores policy")?),
    }
}

fn lack_of_room<'a>(
    state: &'a State,
    grant: &Grant,
    (node, free): (&Node, &Space),
) -> Vec<(&'a str, &'a str)> {
    let (wanted, unused) = (&grant.on_node, node.unused());
    let fault = |(resource, need)| {
        let what = if need > node.capacity.get(resource) {
            "too small in "
        } else if need > node.ceiling().get(resource) {
            "too small beside its DaemonSet pods in "
        } else if need > unused.get(resource) {
            "too little free "
        } else if !wanted.fits_devices(&unused, resource) {
            "free only in parts of devices: "
        } else if need > free.get(resource) || !wanted.fits_devices(free, resource) {
            "held for another job: "
        } else {
            return None;
        };
        Some((what, &*state.resources().all()[resource]))
    };
    wanted.nonzero().filter_map(fault).collect()
}
