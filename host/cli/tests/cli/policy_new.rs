//! `policy new` and `policy build`, as far as they go without a toolchain.

use apportion_tests::output::Output;
use apportion_tests::simulation::Folder;

/// Each with its policy's source, and a part of the command that installs it.
const LANGUAGES: [(&str, &str, &str); 5] = [
    ("rust", "src/lib.rs", "https://sh.rustup.rs"),
    ("python", "policy.py", "pip install"),
    ("js", "policy.js", "install"),
    ("go", "policy.go", "https://go.dev/dl/go"),
    ("c", "policy.c", "install"),
];

fn without_tools(folder: &Folder, arguments: &[&str]) -> Output {
    Output::of(folder.command(arguments).env("PATH", "").env_remove("WASI_SDK_PATH"))
}

#[test]
fn a_project_is_made_without_its_toolchain_and_the_build_says_what_to_install() {
    for (language, source, install) in LANGUAGES {
        for kind in ["fairness", "vcores", "victims", "placement"] {
            let folder = Folder::new();
            let new = ["policy", "new", "teams/my-rule", "--lang", language, "--kind", kind];
            assert!(without_tools(&folder, &new).text().contains("policy build teams/my-rule"));
            for file in [source, "README.md", "cases.yaml", ".gitignore"] {
                let text = folder.read(&format!("teams/my-rule/{file}"));
                assert!(!text.is_empty() && !text.contains("{{"), "{language} {kind} {file}");
            }
            assert!(folder.read("teams/my-rule/cases.yaml").contains("my-rule.wasm"));
            without_tools(&folder, &["policy", "build", "teams/my-rule"])
                .fails(2, &["Install it with", install]);
        }
    }
}

#[test]
fn the_kind_may_be_called_a_slot() {
    let folder = Folder::new();
    folder.run(&["policy", "new", "mine", "--slot", "placement"]).text();
    assert!(folder.read("mine/src/lib.rs").contains("impl Placement for"));
}

#[test]
fn a_folder_with_files_is_left_alone() {
    let folder = Folder::with("mine/README.md", "precious");
    folder.run(&["policy", "new", "mine"]).fails(2, &["mine already has files"]);
    assert_eq!(folder.read("mine/README.md"), "precious");
    folder.run(&["policy", "new", "mine/README.md/x"]).fails(2, &["cannot make the folder"]);
}

#[test]
fn a_fresh_git_repository_may_become_the_project() {
    let folder = Folder::with("mine/.git/HEAD", "ref: refs/heads/main");
    Output::of(folder.command(&["policy", "new", "."]).current_dir(folder.path("mine"))).text();
    assert!(folder.read("mine/Cargo.toml").contains(r#"name = "mine""#));
}

#[test]
fn a_name_that_would_not_stay_text_is_refused() {
    let folder = Folder::new();
    for name in ["a b", "a\"b", "$(x)", "1st", "größe", "a.wasm", "a-", &"x".repeat(65)] {
        folder.run(&["policy", "new", name]).fails(2, &["cannot name a policy"]);
        assert!(!folder.path(name).exists());
    }
    folder.run(&["policy", "new", "mine", "--lang", "pyton"]).fails(2, &["python"]);
}

#[test]
fn a_build_replaces_no_file_of_the_sdk_and_restores_a_missing_one() {
    let folder = Folder::new();
    folder.run(&["policy", "new", "mine"]).text();
    let folder = folder.and("mine/sdk/src/place.rs", "// changed");
    std::fs::remove_file(folder.path("mine/sdk/src/slots.rs")).unwrap();
    without_tools(&folder, &["policy", "build", "mine"]).fails(2, &["needs Rust"]);
    assert_eq!(folder.read("mine/sdk/src/place.rs"), "// changed");
    assert!(folder.read("mine/sdk/src/slots.rs").contains("pub trait Fairness"));
}

#[test]
fn what_is_no_project_is_refused() {
    let folder = Folder::with("notes/todo.txt", "");
    folder.run(&["policy", "build", "notes"]).fails(2, &["not a policy project", "policy.py"]);
    folder.run(&["policy", "build", "notes/todo.txt"]).fails(2, &["name the project's folder"]);
    folder.run(&["policy", "build", "absent"]).fails(2, &["cannot open absent"]);
}
