//! Every eviction has the cause that it states. The model cannot know which promises still stand,
//! so it holds the laws against the least and the most that a queue can be counted as holding.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use apportion_core::policy::Slot;
use apportion_kube::by_hand::Phase;

use super::super::cluster::{Amounts, Kind, Pod, Uid};
use super::super::server::Server;
use super::Judge;

const GPU: usize = 2;

const STUCK_GANG: &str = "eviction of a stuck gang";

/// Those of one turn, each with its case.
type Evicted = Vec<(Uid, &'static str)>;

impl Judge {
    pub(super) fn judge_eviction(
        &mut self,
        uid: Uid,
        why: &str,
        evicted: &mut Evicted,
    ) -> Result<&'static str> {
        let is_repeated = self.victims.insert(uid, true) == Some(true);
        let pod = self.seen.pods.get(&uid).with_context(|| format!("victim {uid} is gone"))?;
        let judged = match is_repeated && pod.deleted_by.is_some() {
            true => Err(anyhow::anyhow!("it is already leaving")),
            false => self.judge_cause(pod, why, evicted),
        };
        let case = judged.with_context(|| format!("{pod:?} is evicted, as {why}"))?;
        evicted.push((uid, case));
        Ok(case)
    }

    fn judge_cause(&self, pod: &Pod, why: &str, earlier: &Evicted) -> Result<&'static str> {
        let job = &pod.job;
        ensure!(pod.runs_on().is_some() && pod.deleted_by.is_none(), "it is not running");
        ensure!(job.kind != Kind::Foreign, "it is never a victim");
        let is_outranked = why.ends_with("at a higher priority");
        let named = why.split_once(' ').and_then(|(subject, _)| self.job_named(subject));
        let is_for_a_daemon = why.ends_with("within its guarantee")
            && named.is_some_and(|job| self.seen.pods_of(job).any(|it| self.seen.is_daemon(it)));
        ensure!(is_outranked || is_for_a_daemon || !self.seen.is_daemon(pod), "it is a daemon");
        if why.starts_with("the rest of its gang") {
            let Kind::PodGroup { size, .. } = job.kind else { bail!("it has no gang") };
            let bound = self.seen.pods_of(job).filter(|it| it.runs_on().is_some());
            let members = bound.filter(|it| it.deleted_by.is_none()).count();
            ensure!(members + self.least_succeeded(job, size) < size, "its gang is whole");
            return Ok(STUCK_GANG);
        }
        let leaf = self.queues.leaf_of(job);
        ensure!(!leaf.is_some_and(|it| it.has("preemption.policy", "disabled")), "it is shielded");
        ensure!(self.teams[&Slot::Victims].may_have_answered(), "no victims policy serves");
        let (subject, _) = why.split_once(' ').context("that names nobody")?;
        if why.ends_with("was over its maximum") {
            ensure!(self.settings.quota_preemption && job.is_under(subject), "it may stay");
            let held = self.most_held(subject, earlier);
            let queue = self.queues.0.iter().find(|queue| queue.path == subject);
            let is_over = |max: &[Option<i64>; 3]| {
                self.are_charges_bent || (0..3).any(|it| max[it].is_some_and(|max| held[it] > max))
            };
            let is_first_of_job = !earlier.iter().any(|(it, _)| self.seen.pods[it].is_of(job));
            ensure!(!is_first_of_job || queue.is_none_or(|it| is_over(&it.max)), "it has {held:?}");
            return Ok("eviction for a maximum");
        }
        let asker = self.job_named(subject).context("there is no such job")?;
        ensure!(self.settings.preemption && asker.may_evict, "that job may not evict");
        ensure!(job.priority <= asker.priority, "its priority is higher");
        if why.ends_with("ranks ahead") {
            ensure!(self.settings.by_rank.is_some(), "preemption by rank is off");
            ensure!(!pod.is_of(asker), "it is the asker's own");
            return Ok("eviction by rank");
        }
        if is_outranked {
            ensure!(job.priority < asker.priority, "it is not below");
            if self.seen.pods_of(asker).any(|pod| self.seen.is_daemon(pod)) {
                return Ok("eviction for a daemon");
            }
            ensure!(asker.queue == job.queue && !self.seen.is_daemon(pod), "it is out of reach");
            ensure!(leaf.is_none_or(|it| it.has("preemption.within", "priority")), "that is off");
            return Ok("eviction for a priority");
        }

        ensure!(asker.queue != job.queue, "they share a queue");
        if let Some(own) = self.queues.leaf_of(asker) {
            ensure!(!own.has("preemption.policy", "fence"), "it is outside the asker's fence");
            let held = self.least_held(own.path);
            let after = |it: usize| held[it] + asker.asks[it];
            let asked = || (0..3).filter(|&it| asker.asks[it] > 0 && own.guaranteed[it].is_some());
            let is_within = |it: usize| self.is_bent(it) || own.guaranteed[it] >= Some(after(it));
            let is_backed =
                if asked().any(|it| it == GPU) { is_within(GPU) } else { asked().any(is_within) };
            ensure!(is_backed, "the asker's queue has {held:?}");
        }
        if let Some(leaf) = leaf {
            // A gang is borrowed if its queue is over before any of it goes. Victims may go in any
            // order, and the smaller first is the most lenient.
            let held: Amounts = std::array::from_fn(|resource| {
                let went_first = earlier.iter().filter(|(it, _)| {
                    let other = &self.seen.pods[it];
                    let mates =
                        earlier.iter().filter(|(it, _)| self.seen.pods[it].is_of(&other.job));
                    let together =
                        if other.job.kind == Kind::Plain { 1 } else { mates.count() as i64 };
                    (job.kind == Kind::Plain || !other.is_of(job))
                        && together * other.job.asks[resource] <= job.asks[resource]
                });
                self.most_held(leaf.path, &went_first.copied().collect())[resource]
            });
            let named = || (0..3).filter(|&it| job.asks[it] > 0 && leaf.guaranteed[it].is_some());
            let is_over = |it: usize| self.is_bent(it) || leaf.guaranteed[it] < Some(held[it]);
            let is_borrowed = match job.asks[GPU] > 0 {
                true => is_over(GPU),
                false => named().count() == 0 || named().any(is_over),
            };
            ensure!(is_borrowed, "its queue has only {held:?}");
        }

        Ok("eviction for a guarantee")
    }

    /// A vcores policy has charged other amounts than the model knows.
    fn is_bent(&self, resource: usize) -> bool {
        self.charged_resources().all(|it| it != resource)
    }

    fn least_held(&self, queue: &str) -> Amounts {
        self.seen.sum(|pod| {
            let stays = pod.deleted_by.is_none() && !self.victims.contains_key(&pod.uid);
            stays && self.is_charged_to(pod, queue)
        })
    }

    fn most_held(&self, queue: &str, evicted: &Evicted) -> Amounts {
        let is_in = |pod: &Pod| pod.job.is_under(queue) && pod.phase == Phase::Live;
        let mut held = self.seen.sum(|pod| {
            let has_room = self.seat_of(pod).is_some() || self.promised.contains(&pod.job.name);
            is_in(pod) && has_room && !evicted.iter().any(|(uid, _)| *uid == pod.uid)
        });
        let mut counted = BTreeSet::new();
        for job in self.seen.pods.values().filter(|pod| is_in(pod)).map(|pod| &pod.job) {
            if let Kind::TaskGroup { members, .. } = job.kind
                && counted.insert(&job.name)
            {
                held = std::array::from_fn(|it| held[it] + members as i64 * job.asks[it]);
            }
        }
        held
    }

    /// A gang keeps its minimum or goes whole, and the budget is not overdrawn.
    pub(super) fn judge_victims_together(
        &self,
        evicted: &Evicted,
        server: &mut Server,
    ) -> Result<()> {
        let mut budgeted = 0;
        for (uid, case) in evicted {
            let job = &self.seen.pods[uid].job;
            if job.owner == "DaemonSet" {
                server.note("eviction of a false daemon", uid);
            }
            let is_charged = self.seen.charges_for(&self.seen.pods[uid]);
            budgeted += i32::from(is_charged);
            if job.is_budgeted && !is_charged {
                server.note("eviction that a budget exempts", uid);
            }
            if let Kind::PodGroup { size, .. } = job.kind
                && size > self.most_succeeded(job) + 1
            {
                let left = self.seen.pods_of(job).filter(|pod| {
                    let is_evicted = self.victims.get(&pod.uid) == Some(&true);
                    let counts = *case != STUCK_GANG || pod.node.is_some();
                    counts && self.seat_of(pod).is_some() && pod.deleted_by.is_none() && !is_evicted
                });
                let left: Vec<&Pod> = left.collect();
                let is_spare = *case != STUCK_GANG && left.len() + self.most_succeeded(job) >= size;
                ensure!(left.is_empty() || is_spare, "pod {uid} is evicted without {left:?}");
                server.note(
                    if left.is_empty() { "gang evicted" } else { "spare pod evicted" },
                    &job.name,
                );
            }
        }
        let allowed = self.seen.disruptions_allowed;
        ensure!(budgeted <= allowed, "{budgeted} are evicted, but their budget allows {allowed}");
        if budgeted > 0 {
            server.note("eviction under a budget", budgeted);
        }
        Ok(())
    }
}
