//! `cargo xtask try` on a machine with no terminal, from the build onwards.

use std::fs;
use std::process::Command;

#[test]
fn with_no_terminal_the_demo_turn_prints_each_approval_and_finishes() {
    let scratch = tempfile::tempdir().unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_xtask"))
        .arg("try")
        .env("TMPDIR", scratch.path())
        .env("XDG_CONFIG_HOME", scratch.path().join("config"))
        .env("XDG_STATE_HOME", scratch.path().join("state"))
        .output()
        .unwrap();
    let [printed, said] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{printed}{said}");

    let proposed = r#"    return f"Hello, {name}!""#;
    for part in ["scripted", &format!("+{proposed}"), "python3 greet.py", "a tip on?"] {
        assert!(printed.contains(part), "{part:?} is not in:\n{printed}");
    }
    assert_eq!(printed.matches("Approve?").count(), 2, "{printed}");
    let project = said.lines().find_map(|line| line.strip_prefix("The sample project is in "));
    assert!(
        fs::read_to_string(format!("{}/greet.py", project.unwrap())).unwrap().contains(proposed)
    );
}
