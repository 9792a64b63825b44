//! Quotas by the model of a GPU.

use apportion_tests::simulation::Folder;

const FLAVORS: &str = "flavors: {gpu: model}";

const TWO_MODELS: &str = "
nodes:
  - {name: a100, count: 2, resources: {gpu: 8}, labels: {model: A100}}
  - {name: h100, count: 2, resources: {gpu: 8}, labels: {model: H100}}
queues:
  - {name: vision, resources: {max: {gpu@H100: 8}}}
  - {name: speech, resources: {guaranteed: {gpu@A100: 8}}}
jobs:
  - {name: train, queue: vision, tasks: 3, resources: {gpu: 8}, duration: 1d}
  - {name: owner, queue: speech, submit: 1h, resources: {gpu: 8}, selector: {model: A100}, duration: 1h}";

fn queues(list: &str) -> String {
    format!("partitions: [{{queues: [{list}]}}]")
}

#[test]
fn a_queue_keeps_to_its_models_wherever_the_setting_is_made() {
    let folder = Folder::with("w.yaml", TWO_MODELS)
        .and("own.yaml", format!("{FLAVORS}{TWO_MODELS}"))
        .and("p/policies.yaml", FLAVORS);
    for (workload, flags) in [
        ("own.yaml", &[][..]),
        ("w.yaml", &["--set", "flavors=gpu:model"]),
        ("w.yaml", &["--policies", "p"]),
    ] {
        let run = folder.simulate(workload, flags);
        assert_eq!(run.nodes("train").iter().filter(|it| it.starts_with("h100")).count(), 1);
        assert_eq!((run.first_placed("owner"), &run.summary["preemptions"]), (3630.0, &1.into()));
        let used = |name: &str| run.summary["utilisation"][name].as_f64().unwrap();
        assert!((used("gpu@A100") + used("gpu@H100") - 2.0 * used("gpu")).abs() < 1e-9);
        assert!(used("gpu@H100") < 0.5 && used("gpu@A100") > 0.9);
    }
}

#[test]
fn several_resources_have_flavors_under_their_real_names() {
    let folder = Folder::with(
        "w.yaml",
        "
nodes:
  - {name: n, resources: {cpu: 8, nvidia.com/gpu: 8}, labels: {arch: Arm, nvidia.com/gpu.product: NVIDIA-L4}}
jobs:
  - {name: cores, queue: a, count: 2, resources: {cpu: 1}, duration: 10}
  - {name: gpus, queue: b, user: ann, count: 2, resources: {nvidia.com/gpu: 1}, duration: 20}",
    );
    let limit = "{users: [ann], maxresources: {nvidia.com/gpu@NVIDIA-L4: 1}}";
    let tree = format!(
        "{{name: a, resources: {{max: {{cpu@Arm: 1500m}}}}}}, {{name: b, limits: [{limit}]}}"
    );
    let flavors = "flavors=cpu:arch,nvidia.com/gpu:nvidia.com/gpu.product";
    let run = folder
        .and("q.yaml", queues(&tree))
        .simulate("w.yaml", &["--queues", "q.yaml", "--set", flavors]);
    assert_eq!(["cores-1", "gpus-1"].map(|job| run.first_placed(job)), [10.0, 20.0]);
}

#[test]
fn a_cap_on_a_flavor_without_its_label_is_an_error() {
    let template =
        queues("{name: a, parent: true, childtemplate: {resources: {max: {gpu@H100: 1}}}}");
    let folder = Folder::with("w.yaml", TWO_MODELS).and("p/queues.yaml", template);
    let advice = ["`root.vision` names `gpu@H100`", "add `flavors: {gpu: LABEL}`"];
    folder.run(&["simulate", "w.yaml"]).fails(2, &advice);
    folder.run(&["simulate", "w.yaml", "--set", "flavors=none"]).fails(2, &advice);
    folder.run(&["check", "p"]).fails(2, &["queues.yaml", "child template of `root.a`"]);
    assert!(
        folder.and("p/policies.yaml", FLAVORS).run(&["check", "p"]).text().contains("no problems")
    );
}

#[test]
fn slips_are_named() {
    let whole = format!("{FLAVORS}{TWO_MODELS}");
    for (right, wrong, mention) in [
        ("{gpu: 8}, labels", "{gpu@A100: 8}, labels", "`A100` under `labels`"),
        ("{gpu: 8}, duration", "{gpu@H100: 8}, duration", "`H100` under `selector`"),
        ("gpu@H100", "gpu@", "RESOURCE@VALUE"),
        ("{gpu: model}", "{gpu@H100: model}", "no flavors of its own"),
        ("{gpu: model}", "{gpu: }", "`gpu`: expected a single value"),
        ("{gpu: model}", "gpu", "RESOURCE:LABEL"),
        ("{gpu: model}", "gpu:a,gpu:b", "two labels"),
        ("{gpu@A100: 8}", "{gpu@A100: 8, gpu@H100: 8}, max: {gpu: 12}", "gpu 16 > 12"),
        ("8}}}", "8}}, queues: [{name: x, resources: {max: {gpu@H100: 9}}}]}", "gpu@H100 9 > 8"),
    ] {
        let folder = Folder::with("w.yaml", whole.replacen(right, wrong, 1));
        folder.run(&["simulate", "w.yaml"]).fails(2, &[mention]);
    }
    let folder = Folder::with("w.yaml", whole.replace("gpu@H100", "gpu@h100"));
    let said = folder.run(&["simulate", "w.yaml"]).stderr;
    assert!(said.contains("`gpu@h100` that a queue names; did you mean `gpu@H100`?"), "{said}");
}

#[test]
fn a_share_is_bounded_by_the_flavors_that_are_open() {
    let text = format!("{FLAVORS}{TWO_MODELS}").replace("tasks: 3", "tasks: 6");
    // Vision has 24 of the 32 GPUs for two days, and then speech has 8 for two more.
    let text = text.replace("1h", "2d");
    let compare = ["compare", "w.yaml", "--backfill", "none", "--backfill", "easy", "--json"];
    let result = Folder::with("w.yaml", text).run(&compare).json();
    let overall = &result["variants"][0]["measures"]["overall"];
    assert_eq!((&overall["share_distance"], &overall["utilisation"]), (&0.0.into(), &0.5.into()));
}
