//! The variables that choose the compile cache and the policy directory, and limits on memory.

use std::path::PathBuf;
use std::process::Command;

use apportion_tests::simulation::Folder;

/// Returns standard error. `HOME` is the folder's `home`.
fn run(folder: &Folder, variables: &[(&str, PathBuf)], arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_apportion"))
        .env_clear()
        .env("HOME", folder.path("home"))
        .envs(variables.iter().cloned())
        .current_dir(folder.path(""))
        .args(arguments)
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{stderr}");
    stderr
}

#[test]
fn the_cache_is_where_the_environment_says() {
    let folder = Folder::with("dir/policies.yaml", "fairness: drf");
    let entries = |name| folder.path(name).read_dir().map_or(0, Iterator::count);
    let check = |variables: &[_]| run(&folder, variables, &["check", "dir"]);
    check(&[("APPORTION_CACHE", "off".into())]);
    assert_eq!(entries(""), 1);
    check(&[("APPORTION_CACHE", folder.path("own")), ("XDG_CACHE_HOME", folder.path("xdg"))]);
    assert_eq!([entries("own"), entries("xdg")], [3, 0]);
    check(&[("XDG_CACHE_HOME", folder.path("xdg"))]);
    assert_eq!([entries("xdg/apportion/compiled"), entries("home")], [3, 0]);
    check(&[]);
    assert_eq!(entries("home/.cache/apportion/compiled"), 3);
}

#[test]
fn the_cache_is_never_inside_a_policy_directory() {
    let folder = Folder::with("bare/notes.txt", "").and("other/policies.yaml", "");
    std::os::unix::fs::symlink("bare", folder.path("link")).unwrap();
    for cache in ["bare/cache", "link/deep/cache", "other/cache", "new/../bare/cache"] {
        let stderr = run(&folder, &[("APPORTION_CACHE", cache.into())], &["check", "bare"]);
        assert!(stderr.contains("not used as a compile cache"), "{cache}: {stderr}");
        assert!(!folder.path(cache).exists());
    }
}

#[test]
fn the_policy_directory_is_the_flag_the_variable_here_or_policies() {
    let files = ["flag/policies.yaml", "variable/policies.yaml", "policies/policies.yaml"];
    let folder = files.iter().fold(Folder::new(), |folder, file| folder.and(file, "fairness: drf"));
    let variable = [("APPORTION_POLICIES", "variable".into())];
    run(&folder, &[], &["policy", "use", "fairness", "fifo"]);
    let folder = folder.and("policies.yaml", "fairness: drf");
    run(&folder, &[], &["policy", "use", "fairness", "accrued-deficit"]);
    run(&folder, &variable, &["policy", "use", "fairness", "deficit"]);
    run(&folder, &variable, &["policy", "use", "fairness", "shortest", "--policies", "flag"]);
    let texts = files.map(|file| folder.read(file));
    assert_eq!(texts, ["fairness: shortest", "fairness: deficit", "fairness: fifo"]);
    assert_eq!(folder.read("policies.yaml"), "fairness: accrued-deficit");
}

/// Only Linux is sure to enforce `ulimit -v`.
#[cfg(target_os = "linux")]
mod address_space {
    use apportion_tests::guests::Guest;
    use apportion_tests::output::Output;
    use apportion_tests::simulation::Folder;
    use apportion_tests::ulimit::{LOGIN_NODE_KIB, confine};

    const SCENARIO: &str = "
nodes: [{name: node, resources: {cpu: 1}}]
jobs: [{name: job, count: 3, resources: {cpu: 1}, duration: 10s}]
";

    fn with_policy(guest: &Guest) -> Folder {
        Folder::with("scenario.yaml", SCENARIO).and("mine.wasm", guest.build())
    }

    fn command(folder: &Folder, arguments: &str) -> std::process::Command {
        let mut command = folder.command(&arguments.split_whitespace().collect::<Vec<_>>());
        command.env("APPORTION_CACHE", folder.path("cache"));
        command
    }

    fn run_within(kib: libc::rlim_t, folder: &Folder, arguments: &str) -> Output {
        Output::of(confine(&mut command(folder, arguments), kib))
    }

    #[test]
    fn running_out_of_memory_is_an_error_that_says_so() {
        let folder = Folder::with("scenario.yaml", SCENARIO.replace("count: 3", "tasks: 10000000"));
        run_within(1_500_000, &folder, "simulate scenario.yaml")
            .fails(2, &["out of memory", "--window"]);
    }

    #[test]
    fn a_wide_comparison_of_greedy_policies_fits_a_login_node() {
        let greedy = Guest::named("greedy")
            .define(&"(memory 1)".repeat(7))
            .on_configure("(drop (memory.grow (i32.const 3900)))")
            // Long enough for the runs to overlap.
            .rank_each(
                "(local.set $scratch (i32.const 3000000))
                (loop $wait (br_if $wait
                    (local.tee $scratch (i32.sub (local.get $scratch) (i32.const 1)))))",
            )
            .assess_each("");
        let folder = with_policy(&greedy);
        let variants: String = (0..64).map(|it| format!(" --fairness mine.wasm:n={it}")).collect();
        let compare = format!(
            "compare scenario.yaml --json --threads 64 --resamples 0 --victims mine.wasm {variants}"
        );
        let confined = run_within(LOGIN_NODE_KIB, &folder, &compare).json();
        assert_eq!(confined, Output::of(&mut command(&folder, &compare)).json());
    }

    #[test]
    fn code_without_bounds_checks_is_not_taken_from_the_cache_under_a_limit() {
        let folder =
            with_policy(&Guest::named("stray").rank_by("(f64.load (i32.const 0x4000000))"));
        let simulate = "simulate scenario.yaml --fairness mine.wasm";
        let entries = || folder.path("cache").read_dir().unwrap().count();
        Output::of(&mut command(&folder, simulate)).fails(1, &["out of bounds"]);
        assert_eq!(entries(), 1);
        run_within(LOGIN_NODE_KIB, &folder, simulate).fails(1, &["out of bounds"]);
        assert_eq!(entries(), 2);
    }

    #[test]
    fn a_host_that_is_out_of_memory_does_not_blame_the_policy() {
        // Each is within the policy's budget, but over what is left of the process's.
        let grow = "(drop (memory.grow (i32.const 4000)))";
        let allocate = "(drop (array.new_default $bytes (i32.const 120000000)))";
        let guest = || Guest::named("modest").define("(type $bytes (array i8))");
        for guest in [
            guest().define("(memory 4000)"),
            guest().on_configure(grow),
            guest().rank_each(grow),
            guest().rank_each(allocate),
        ] {
            let folder = with_policy(&guest);
            for arguments in ["simulate scenario.yaml --fairness", "policy check"] {
                let mut command = command(&folder, &format!("{arguments} mine.wasm"));
                let output =
                    Output::of(confine(&mut command, 250_000).env("RAYON_NUM_THREADS", "1"));
                assert!(!output.stderr.contains("failed"), "{}", output.stderr);
                output.fails(2, &["the host is out of memory"]);
            }
        }
    }
}
