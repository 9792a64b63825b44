//! GPUs left unused on Alibaba's cluster, beside the figures published with FGD (Weng et al., ATC 2023).

use apportion_tests::inflation::Inflation;
use apportion_tests::simulation::Folder;

/// In percent, under the host's order, `fgd` and `least-stranded`.
fn unused(pod_list: &str) -> [f64; 3] {
    let Inflation { scenario, asked, total } = Inflation::of(pod_list);
    let folder = Folder::with("inflated.yaml", scenario);
    ["none", "fgd", "least-stranded"].map(|policy| {
        let run = folder.simulate("inflated.yaml", &["--placement", policy]);
        let placed = run.tasks.iter().filter(|row| row.placed.is_some());
        let used: u64 = placed.map(|row| asked[row.job.parse::<usize>().unwrap()]).sum();
        100.0 * (1.0 - used as f64 / total as f64)
    })
}

fn check(pod_list: &str, most_by_default: f64, published_fgd: f64) {
    let all @ [by_default, fgd, least_stranded] = unused(pod_list);
    println!("{pod_list}: {all:.2?}");
    assert!(by_default < most_by_default, "{all:?}");
    assert!((fgd - published_fgd).abs() <= 0.5, "{all:?}");
    assert!(least_stranded < fgd.min(published_fgd), "{all:?}");
}

#[test]
#[ignore = "needs Alibaba's lists in APPORTION_DATA"]
fn the_default_list() {
    check("default", 6.0, 4.61);
}

#[test]
#[ignore = "needs Alibaba's lists in APPORTION_DATA"]
fn a_third_of_the_gpu_pods_name_models() {
    check("gpuspec33", 6.78, 5.45);
}
