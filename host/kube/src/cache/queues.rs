//! The configured queues, and those that placement rules have made.

use std::collections::BTreeSet;

use apportion_config::QueueConfig;
use apportion_config::flavors::check_named;
use apportion_config::queues::{Placer, Submission};
use apportion_core::{Flavors, MINUTE, Millis, QueueSpec};

use crate::facts::{Intent, NamespaceFacts};

const SWEEP_EVERY: Millis = 10 * MINUTE;

#[derive(Default)]
pub struct Queues {
    /// `None` until the first configuration.
    placer: Option<Placer>,
    swept_at: Millis,
}

impl Queues {
    pub fn is_configured(&self) -> bool {
        self.placer.is_some()
    }

    /// Forgets the queues that rules have made.
    pub fn configure(&mut self, config: Option<&QueueConfig>) {
        self.placer = Some(Placer::new(config));
    }

    /// The pod's queue, which is made if a rule says so.
    pub fn place(
        &mut self,
        pod: &Intent,
        namespace: &NamespaceFacts,
        flavors: &Flavors,
    ) -> Result<String, String> {
        let quota = namespace.quota.as_ref()?;
        for name in quota.max.keys().chain(quota.guaranteed.keys()) {
            check_named(name, flavors).map_err(|why| format!("its namespace's quota {why}"))?;
        }
        self.placer.as_mut().ok_or("there are no queues yet")?.place(&Submission {
            queue: pod.terms.queue.as_deref(),
            user: &pod.terms.user.name,
            groups: &pod.terms.user.groups,
            tags: &namespace.tags,
            quota,
        })
    }

    /// Now and then, forgets the queues that rules have made and that are not in use.
    pub fn sweep(&mut self, now: Millis, in_use: impl FnOnce() -> BTreeSet<String>) {
        if let Some(placer) = self.placer.as_mut().filter(|_| now >= self.swept_at + SWEEP_EVERY) {
            self.swept_at = now;
            let in_use = in_use();
            placer.forget_idle(|path| in_use.contains(path));
        }
    }

    /// `None` if it has not changed since the last call.
    pub fn take_tree(&mut self) -> Option<QueueSpec> {
        self.placer.as_mut()?.take_tree()
    }
}
