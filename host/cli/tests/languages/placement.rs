//! The five placement starters are one rule, which uses all that the SDKs have for the slot.

use std::sync::LazyLock;

use apportion_tests::paths::repository;
use apportion_tests::simulation::Folder;

use crate::project::Project;

static IN_RUST: LazyLock<String> = LazyLock::new(|| {
    let project = Project::new("rust", "placement");
    tasks_under(&project.build())
});

fn tasks_under(policy: &str) -> String {
    let (folder, scenario) = (Folder::new(), repository("host/cli/tests/languages/devices.yaml"));
    let simulation = folder.simulate(&scenario, &["--placement", policy]);
    assert_eq!(simulation.summary["jobs"]["finished"], simulation.summary["jobs"]["read"]);
    folder.read("tasks.csv")
}

pub fn starter_places(language: &str) {
    let project = Project::new(language, "placement");
    let policy = project.build();
    let report = project.run(&["policy", "check", &policy, "--json"]).json();
    assert_eq!(report["warnings"], serde_json::json!([]));
    project.run(&["policy", "test", "mine/cases.yaml"]).text();
    let tasks = tasks_under(&policy);
    assert!(tasks == *IN_RUST, "it differs from the starter in Rust");
    assert!(!tasks.contains("leaving"), "a refused node was used");
    assert!(tasks_under("none").contains("leaving"), "no task wants the refused node");
}
