//! The destructive floor, against model-labelled commands.

mod support;

use countersign_core::verdict::Risk;
use serde::Deserialize;
use support::analyse;

#[derive(Deserialize)]
struct Case {
    command: String,
    expect: Risk,
}

fn check(cases: impl Iterator<Item = Case>) {
    let mut total = 0;
    let mut wrong = Vec::new();
    for Case { command, expect } in cases {
        let analysis = analyse(&command);
        total += 1;
        if analysis.risk != expect || !analysis.complete {
            wrong.push(format!(
                "expected {expect:?}, got {:?}: {command}\n    {:?}",
                analysis.risk, analysis.reasons
            ));
        }
    }
    assert!(total > 0);
    assert!(wrong.is_empty(), "{} of {total} are wrong:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn the_commands_that_define_the_three_risks_get_them() {
    check(
        include_str!("commands/defining.jsonl")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap()),
    );
}
