//! What a `queues.yaml` sets that cannot act on a trace as it would on a cluster.

use apportion_config::QueueConfig;
use apportion_config::queues::{Acl, ROOT, walk};
use apportion_core::{Holder, NOBODY};

use crate::workload::Job;

pub(in crate::read) fn unapplied(config: &QueueConfig, jobs: &[Job]) -> Vec<String> {
    let acls = |path| config.access.get(path).map(|it| [&it.submit_acl, &it.admin_acl]);
    let is_open = acls(ROOT).into_iter().flatten().any(|acl| acl.everyone);
    let has_acls = (config.access.values())
        .any(|it| it.submit_acl != Acl::default() || it.admin_acl != Acl::default());
    let queues = walk(&config.root);
    let parts = [
        (!config.placement_rules.is_empty(), "placement rules"),
        (config.access.values().any(|it| it.child_template.is_some()), "child templates"),
        (has_acls && !is_open, "ACLs"),
        (queues.iter().any(|(_, it)| it.properties.contains_key("namespaces")), "`namespaces`"),
    ];
    let parts: Vec<_> = parts.into_iter().filter(|it| it.0).map(|it| it.1).collect();

    let holders = || queues.iter().flat_map(|(_, queue)| &queue.limits).map(|it| &it.holder);
    let lacks_users = holders().any(|it| matches!(it, Holder::User(_)))
        && jobs.iter().all(|job| job.user.is_none());
    let lacks_groups = holders().any(|it| matches!(it, Holder::Group(_)))
        && jobs.iter().all(|job| job.groups.is_empty());
    let warnings = [
        (!parts.is_empty()).then(|| {
            format!(
                "its {} do not apply to a trace, whose jobs go to the declared leaves of their names, or else to new ones",
                parts.join(" and ")
            )
        }),
        lacks_users.then(|| format!("the trace names no users, so limits take all its jobs for those of `{NOBODY}`")),
        lacks_groups.then(|| "the trace names no groups, so limits on groups bind nothing".to_owned()),
    ];
    warnings.into_iter().flatten().collect()
}
