use std::fs;
use std::path::Path;

use apportion_config::policies::OnFault;
use apportion_config::{
    InputError, PolicyChoice, PolicyConfig, PolicyDirectory, PolicySource, SettingsLayer,
};
use apportion_core::policy::Slot;
use apportion_core::{Backfill, DAY, MINUTE, Period, Settings};

use crate::support::{assert_error, paths};

fn parse(text: &str) -> Result<PolicyConfig, InputError> {
    PolicyConfig::parse(Path::new("dir/policies.yaml"), text)
}

#[test]
fn slots_shadows_and_canaries_are_read() {
    let hash = "AB".repeat(32);
    let config = parse(&format!(
        "fairness: {{use: mine.wasm, settings: {{boost: 2.50}}, sha256: {hash}, on-fault: fifo}}
vcores: threaded:strict=true
victims: {{use: least-work, on-fault: no-evictions}}
shadow:
  fairness: {{use: deficit}}
canary:
  fairness: {{use: next.wasm, queues: [Root.Dev, test]}}"
    ))
    .unwrap();
    let mine = PolicyChoice {
        origin: Default::default(),
        source: PolicySource::File("dir/mine.wasm".into()),
        settings: vec![("boost".into(), "2.50".into())],
        sha256: Some("ab".repeat(32)),
    };
    assert_eq!(config.slots[&Slot::Fairness], mine);
    assert_eq!(config.slots[&Slot::Vcores].to_string(), "threaded:strict=true");
    assert_eq!(config.on_fault[&Slot::Fairness], OnFault::Use(PolicyChoice::built_in("fifo")));
    assert_eq!(config.on_fault[&Slot::Victims], OnFault::LastResort);
    assert_eq!(config.shadow, [(Slot::Fairness, PolicyChoice::built_in("deficit"))].into());
    assert_eq!(config.canary[&Slot::Fairness].queues, ["root.dev", "root.test"]);
    assert_eq!(config.settings, SettingsLayer::default());
}

#[test]
fn a_layer_changes_only_what_it_sets() {
    let lower = "backfill: none\nreserve-after: 1m\nrefresh: 2\nhalf-life: 1d\nperiod: week";
    let mut settings = Settings::default();
    for text in [lower, "backfill: easy\nlocality: false", "# Nothing.\n"] {
        parse(text).unwrap().settings.apply(&mut settings);
    }
    let expected = Settings {
        backfill: Backfill::Easy,
        reserve_after: MINUTE,
        refresh: 2000,
        half_life: DAY,
        period: Period::Week,
        locality: false,
        ..Settings::default()
    };
    assert_eq!(settings, expected);
}

#[test]
fn mistakes_are_refused_with_their_line() {
    for (line, cause) in [
        ("half_life: 1d", "did you mean `half-life`?"),
        ("half-life: 0", "longer than zero"),
        ("refresh: -1", "negative"),
        ("backfill: eazy", "did you mean `easy`?"),
        ("fairness: {settings: {a: 1}}", "`use` is missing"),
        ("fairness: {use: 'drf:a=1', settings: {a: 2}}", "given twice"),
        ("fairness: {use: a.wasm, sha256: abc}", "64 hexadecimal digits"),
        ("fairness: {use: drf, on-fault: no-evictions}", "victims slot only"),
        ("shadow: {fairness: {use: drf, on-fault: fifo}}", "unknown key `on-fault`"),
        ("canary: {fairness: drf}", "needs `queues`"),
        ("---\nperiod: day", "a second YAML document"),
    ] {
        let text = format!("locality: true\n{line} # here");
        assert_error(&parse(&text).unwrap_err(), &text, cause);
    }
}

#[test]
fn both_files_of_a_directory_are_optional() {
    let folder = tempfile::tempdir().unwrap();
    let read = || PolicyDirectory::read(folder.path()).unwrap();
    let write = |name, text| fs::write(folder.path().join(name), text).unwrap();
    assert_eq!(read().policies, PolicyConfig::default());
    assert!(read().queues.is_none());

    write("queues.yaml", "partitions: [{queues: [{name: dev}]}]");
    write("policies.yaml", "fairness: mine.wasm\ncanary: {fairness: {use: drf, queues: [deb]}}");
    let directory = read();
    let source = &directory.policies.slots[&Slot::Fairness].source;
    assert_eq!(source, &PolicySource::File(folder.path().join("mine.wasm")));
    assert!(directory.warnings[0].message.ends_with("did you mean `root.dev`?"));

    assert!(PolicyDirectory::read(&folder.path().join("absent")).is_err());
}

#[test]
fn a_file_under_another_name_is_read_or_refused_but_never_passed_over() {
    let read = |names: &[&str]| {
        let folder = tempfile::tempdir().unwrap();
        for name in names {
            fs::write(folder.path().join(name), "partitions: [{queues: [{name: a}]}]").unwrap();
        }
        PolicyDirectory::read(folder.path()).map(|it| paths(&it.queues.unwrap()))
    };
    for names in [&["queues.yaml.gz"][..], &["queues.yaml", "queues.yml"]] {
        assert_eq!(read(names).unwrap(), ["root", "root.a"]);
    }
    for (names, cause) in [
        (&["queues.yml"][..], "name it queues.yaml"),
        (&["policies.yaml.gz"], "name it policies.yaml"),
        (&["queues.yaml", "queues.yaml.gz"], "keep only one"),
    ] {
        assert!(read(names).unwrap_err().cause.contains(cause), "{names:?}");
    }
}

#[test]
fn a_canary_may_name_any_queue_where_none_is_declared() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text| fs::write(folder.path().join(name), text).unwrap();
    write("queues.yaml", "partitions: [{queues: [{name: root}]}]");
    write("policies.yaml", "canary: {fairness: {use: drf, queues: [root.dev]}}");
    assert_eq!(PolicyDirectory::read(folder.path()).unwrap().warnings, []);
}

#[test]
fn the_ready_directory_reads_without_warnings() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../policies");
    let directory = PolicyDirectory::read(&folder).unwrap();
    let queues = directory.queues.unwrap();
    assert_eq!(directory.policies.slots.len(), 4);
    assert_eq!(paths(&queues), ["root"]);
    assert_eq!([directory.warnings, queues.warnings].concat(), []);
}
