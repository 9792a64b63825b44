//! Holds each turn against the model's own record of what the scheduler was told and has ordered.
//! A watch may lag, so a call is judged by what had reached the scheduler, and not by the truth.

mod binds;
mod evictions;
mod history;
mod lineups;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use apportion_core::policy::Slot;
use apportion_core::{Backfill, DAY, Decision, Scheduler, Settings};
use apportion_kube::by_hand::{ApiCall, Event, Note, Ticket};
use apportion_live::by_hand::ByHand;

pub use self::history::Saved;
pub use self::lineups::Team;
use super::cluster::{CORES, Cluster, Job, Kind, NodeName, Pod, RESOURCES, Uid};
use super::objects::NAMESPACE;
use super::queues::{Queue, Queues};
use super::requests::{node_named, uid_of};
use super::server::{Server, Update, WATCHED, Watched};

/// It lasts as long as one process.
#[derive(Default)]
pub struct Judge {
    pub queues: Queues,
    pub settings: Settings,
    teams: BTreeMap<Slot, Team>,
    seen: Cluster,
    /// For each watch that has listed, whether it is still whole.
    watches: [Option<bool>; WATCHED.len()],
    /// The binds that were ordered. Each stands until its ticket is void.
    claims: BTreeMap<Uid, (NodeName, Ticket)>,
    /// The pods of each job that were seen to succeed, deleted ones too.
    successes: BTreeMap<String, BTreeSet<Uid>>,
    /// Pods whose eviction was ordered, and whether that still stands.
    victims: BTreeMap<Uid, bool>,
    /// The jobs that have ever been given room that no bind shows.
    promised: BTreeSet<String>,
    /// An absurd vcores policy has served, so the queues' charges are not the pods' cores.
    are_charges_bent: bool,
    may_have_kept_room: bool,
    may_have_rejected: bool,
    usage: history::Usage,
}

impl Judge {
    pub fn set_queues(&mut self, queues: Queues) {
        self.may_have_rejected |= queues.0.iter().any(Queue::controls_admission);
        self.queues = queues;
    }

    pub fn set_settings(&mut self, settings: Settings) {
        self.may_have_kept_room |=
            settings.backfill != Backfill::Greedy || settings.reserve_after < DAY;
        self.settings = settings;
    }

    pub fn starts_whatever_fits(&self) -> bool {
        !self.may_have_kept_room && !self.are_charges_bent
    }

    pub fn see(&mut self, update: Update, server: &Server) {
        let seen = &mut self.seen;
        match update {
            Update::Pod(uid, pod) => {
                server.diary.tell(server.now, "  sees", (uid, &pod));
                seen.pods.remove(&uid);
                seen.pods.extend(pod.map(|pod| (uid, pod)));
            }
            Update::Node(name, node) => {
                server.diary.tell(server.now, "  sees node", (name, node));
                seen.nodes.remove(&name);
                seen.nodes.extend(node.map(|node| (name, node)));
            }
            Update::Broken(watched) => self.note_broken(watched),
            Update::Listed(watched, all) => {
                server.diary.tell(server.now, "  lists", (watched, &all.nodes));
                self.watches[watched as usize] = Some(true);
                match watched {
                    Watched::Pods => seen.pods = all.pods,
                    Watched::Nodes => seen.nodes = all.nodes,
                    Watched::PodGroups => seen.pod_groups = all.pod_groups,
                    Watched::DaemonSets => seen.daemon_sets = all.daemon_sets,
                    Watched::Budgets => {
                        seen.disruptions_allowed = all.disruptions_allowed;
                        seen.exempts_unready = all.exempts_unready;
                    }
                }
            }
        }
        for pod in self.seen.pods.values().filter(|pod| pod.has_succeeded()) {
            self.successes.entry(pod.job.name.clone()).or_default().insert(pod.uid);
        }
    }

    /// How many successes may count towards a gang.
    fn most_succeeded(&self, job: &Job) -> usize {
        self.successes.get(&job.name).map_or(0, BTreeSet::len)
    }

    /// How many must. Once `size` have succeeded, another run may have begun.
    pub fn least_succeeded(&self, job: &Arc<Job>, size: usize) -> usize {
        if self.most_succeeded(job) < size { self.seen.succeeded(job) } else { 0 }
    }

    pub fn hear(&mut self, event: &Event) {
        match event {
            Event::EvictionRefused { uid, .. } => {
                let refused = self.victims.iter_mut().filter(|(it, _)| it.to_string() == **uid);
                refused.for_each(|(_, stands)| *stands = false);
            }
            Event::Elected { .. } => {
                self.victims.values_mut().for_each(|stands| *stands = false);
                self.note_broken(Watched::Pods);
            }
            _ => {}
        }
    }

    fn note_broken(&mut self, watched: Watched) {
        self.watches[watched as usize].iter_mut().for_each(|is_whole| *is_whole = false);
    }

    /// `decisions` is `None` for a turn without a pass.
    pub fn judge_turn(
        &mut self,
        engine: &ByHand,
        decisions: Option<Vec<Decision>>,
        calls: &[ApiCall],
        may_write: bool,
        server: &mut Server,
    ) -> Result<()> {
        let scheduler = engine.scheduler();
        // A vcores policy is also asked between passes, and its fault is held for the next.
        if decisions.is_some() {
            self.judge_lineups(engine, server)?;
        }
        self.claims.retain(|_, (_, ticket)| !ticket.is_void());
        for decision in decisions.iter().flatten() {
            server.diary.tell(server.now, "  decides", decision);
            for nomination in decision.preemption().into_iter().flat_map(|it| &it.nominations) {
                let job = scheduler.job_status(nomination.job);
                self.promised.extend(job.map(|job| own_name(&job.name).to_owned()));
            }
            // A task that is placed and evicted in one pass held room, though it is never bound.
            for eviction in decision.preemption().into_iter().flat_map(|it| &it.evictions) {
                let is_its_start =
                    |it: &Decision| matches!(it, Decision::Place(it) if it.task == eviction.task);
                if decisions.iter().flatten().any(is_its_start) {
                    let job = scheduler.job_status(eviction.job);
                    self.promised.extend(job.map(|job| own_name(&job.name).to_owned()));
                }
            }
        }
        let is_current = self.watches.iter().all(|is_whole| *is_whole == Some(true));
        ensure!(
            may_write && is_current || calls.is_empty() && decisions.is_none(),
            "it decided without the lease, or on a broken watch"
        );
        self.judge_calls(calls, server)?;
        if self.watches.iter().all(Option::is_some) {
            self.judge_state(scheduler)?;
            self.judge_history(scheduler, decisions.is_some(), server)?;
        }
        Ok(())
    }

    fn judge_calls(&mut self, calls: &[ApiCall], server: &mut Server) -> Result<()> {
        let (mut started, mut evicted) = (Vec::new(), Vec::new());
        for call in calls {
            match call {
                ApiCall::Bind { pod, node, ticket } if !ticket.is_void() => {
                    server.diary.tell(server.now, "  binds", (uid_of(pod), node));
                    started.extend(self.judge_bind(uid_of(pod), node_named(node), ticket)?);
                }
                ApiCall::Evict { pod, why } => {
                    let case = self.judge_eviction(uid_of(pod), why, &mut evicted)?;
                    server.note(case, (uid_of(pod), why));
                }
                ApiCall::Note(pod, Note::Failed { .. }) => {
                    let pod = &self.seen.pods[&uid_of(pod)];
                    let is_hard = matches!(pod.job.kind, Kind::TaskGroup { is_hard: true, .. });
                    let may_fail = is_hard || self.may_have_rejected && pod.job.owner == "Job";
                    ensure!(pod.is_pending() && may_fail, "{pod:?} is failed without cause");
                }
                _ => {}
            }
        }
        self.judge_gangs_started(&started, server)?;
        self.judge_victims_together(&evicted, server)
    }

    /// No pod is lost to the core, or counted twice.
    fn judge_state(&self, scheduler: &Scheduler) -> Result<()> {
        let mut expected = BTreeMap::<&str, (&Job, usize, usize)>::new();
        for pod in self.seen.pods.values() {
            let (_, placed, waiting) = expected.entry(&pod.job.name).or_insert((&pod.job, 0, 0));
            *placed += usize::from(self.seat_of(pod).is_some());
            *waiting += usize::from(self.seat_of(pod).is_none() && pod.is_pending());
        }
        for status in scheduler.jobs() {
            let Some((job, placed, waiting)) = expected.remove(own_name(&status.name)) else {
                anyhow::bail!("the core has a job without pods: {status:?}");
            };
            let agrees = match job.kind {
                Kind::TaskGroup { members, .. } => {
                    (placed..=placed + members).contains(&status.placed_tasks)
                }
                _ => status.placed_tasks == placed && status.waiting_tasks <= waiting,
            };
            ensure!(agrees, "{placed} pods have room and {waiting} wait, but it has {status:?}");
        }
        for (job, placed, _) in expected.into_values() {
            ensure!(placed == 0 || self.queues.leaf_of(job).is_none(), "the core has lost {job:?}");
        }
        Ok(())
    }

    /// The node whose room it takes. A pod on a deleted node takes none.
    fn seat_of(&self, pod: &Pod) -> Option<NodeName> {
        let claimed = || self.claims.get(&pod.uid).map(|(node, _)| *node);
        pod.runs_on().or_else(claimed).filter(|node| self.seen.nodes.contains_key(node))
    }

    /// The resources in which a queue's charge is known to be what its pods ask.
    fn charged_resources(&self) -> impl Iterator<Item = usize> {
        RESOURCES.filter(|&it| it != CORES || !self.are_charges_bent)
    }

    fn job_named(&self, name: &str) -> Option<&Arc<Job>> {
        self.seen.pods.values().map(|pod| &pod.job).find(|job| job.name == own_name(name))
    }
}

fn own_name(job: &str) -> &str {
    job.trim_start_matches(NAMESPACE).trim_start_matches('/')
}
