//! From recorded pods to a workload's jobs.

use std::collections::HashMap;
use std::sync::Arc;

use apportion_core::Millis;

use super::chains::Chain;
use super::gangs::{Gang, Party};
use super::queues::Queues;
use super::requests::{Requests, namespace_of};
use super::task_groups::Groups;
use super::tasks::Tasks;
use crate::read::cluster::ClusterAmounts;
use crate::read::limits::Totals;
use crate::replay::{RecordedJob, RecordedTask};
use crate::workload::{Job, JobKind, Origin, TaskSet};

pub(super) struct JobMaker<'a> {
    pub start: Millis,
    pub queues: Queues<'a>,
    pub requests: Requests<'a>,
    pub tasks: Tasks<'a>,
    /// When the jobs that had a history at the start were submitted, by queue and name.
    pub submissions: HashMap<(&'a str, &'a str), Millis>,
    pub names: HashMap<Arc<str>, u32>,
    pub totals: Totals,
    /// Of the pods that take their nodes whatever room there is.
    pub bound: ClusterAmounts,
}

impl<'a> JobMaker<'a> {
    pub fn job(&mut self, party: &Party<'a>) -> Result<Job, String> {
        let (members, pod) = (&party.members, party.members[0].pod());
        let started = members.iter().filter_map(|chain| chain.first().started).min();
        // Task groups ask for room with their first pod, and a pod group once it has its last.
        let submitted = match party.gang {
            Gang::TaskGroups(..) => members[0].first().arrived,
            _ => members[members.len() - 1].first().arrived,
        };
        let waited = started.map(|started| (started - submitted).max(0));
        let (tasks, ungroups_after) = match party.gang {
            Gang::TaskGroups(declared, model) => {
                let timeout = declared.timeout.filter(|_| declared.soft);
                self.totals.add(declared.groups.iter().map(|it| u64::from(it.members)).sum(), 0)?;
                let groups = Groups { declared, model, members, submitted };
                let places = groups.places(&mut self.requests, &mut self.tasks)?;
                (places, timeout.map(|timeout| timeout.max(waited.unwrap_or(0))))
            }
            _ => {
                (members.iter().map(|it| self.task(it, submitted)).collect::<Result<_, _>>()?, None)
            }
        };
        tasks.iter().try_for_each(|task| self.totals.add(1, task.work))?;
        for task in tasks.iter().filter(|task| task.bound.is_some()) {
            self.bound.add(1, &task.spec.request.resources)?;
        }
        let (count, queue) = (tasks.len() as u32, self.queues.leaf_for(pod.queue.as_deref())?);
        let sets = tasks.chunk_by(|a, b| Arc::ptr_eq(&a.spec.request, &b.spec.request));
        let sets =
            sets.map(|it| TaskSet { request: it[0].spec.request.clone(), tasks: it.len() as u32 });
        let sets: Arc<[TaskSet]> = sets.collect();
        let name = self.unique(if count > 1 { pod.job.clone() } else { pod.name.as_str().into() });
        let duration = tasks.iter().map(|task| task.work).sum::<Millis>() / Millis::from(count);
        let plain = JobKind::new(tasks[0].spec.clone(), count, tasks[0].labels.clone());
        let kind = JobKind {
            groups: pod.groups.clone(),
            application: Some(pod.application.as_ref().unwrap_or(&pod.job).clone()),
            user: Some(pod.user.clone()),
            gang: if count > 1 { count } else { 0 },
            lineage: Some(pod.job.clone()),
            sets: Some(sets).filter(|sets| sets.len() > 1),
            origin: Origin {
                queue: Some(queue.clone()),
                namespace: Some(namespace_of(pod).into()),
            },
            recorded: Some(Arc::new(RecordedJob {
                family: party.family,
                age: (self.start + submitted - self.in_line_since(members[0])).max(0),
                ungroups_after,
                waited,
                tasks,
            })),
            ..plain
        };
        Ok(Job { name, queue, submitted, duration, kind: Arc::new(kind) })
    }

    fn task(&mut self, chain: &Chain<'a>, submitted: Millis) -> Result<RecordedTask, String> {
        Ok(self.tasks.of(chain, submitted, self.requests.of_pod(chain.pod())?))
    }

    fn in_line_since(&self, chain: &Chain<'a>) -> Millis {
        let (life, pod) = (chain.first().life, chain.pod());
        let key = (pod.queue.as_deref().unwrap_or_default(), &*pod.job);
        let of_job = self.submissions.get(&key).copied().filter(|_| chain.first().arrived == 0);
        of_job.or(pod.submitted).unwrap_or(life.arrived)
    }

    /// Kubernetes reuses names.
    fn unique(&mut self, name: Arc<str>) -> Arc<str> {
        let uses = self.names.entry(name.clone()).or_default();
        *uses += 1;
        if *uses == 1 { name } else { format!("{name}#{uses}").into() }
    }
}
