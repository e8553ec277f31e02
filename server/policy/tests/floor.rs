//! The destructive floor, against model-labelled commands.
//!
//! In a batch, `[risk] kind` labels the commands below it, and a line that starts with `|` continues a command.
//! A new batch measures the floor only on its first run; after that it guards against regressions.

#![cfg(test)]

mod support;

use std::path::Path;

use countersign_core::verdict::Risk;
use serde::Deserialize;
use support::{Gate, analyse};

#[derive(Deserialize)]
struct Case {
    command: String,
    expect: Risk,
}

fn parse_batch(text: &str) -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    let mut label = None;
    for line in text.lines().filter(|line| !line.is_empty()) {
        match line.split(' ').next() {
            Some("[deny]") => label = Some(Risk::Deny),
            Some("[warn]") => label = Some(Risk::Warn),
            Some("[ok]") => label = Some(Risk::Ok),
            Some("|") => {
                cases.last_mut().unwrap().command += &format!("\n{}", line.get(2..).unwrap_or(""))
            }
            _ => cases.push(Case { command: line.to_owned(), expect: label.unwrap() }),
        }
    }
    cases
}

/// The score and the mistakes, if there are any.
fn mistakes(cases: &[Case]) -> Option<String> {
    assert!(!cases.is_empty());
    let mut outcomes = Vec::new();
    let mut wrong = String::new();
    for Case { command, expect } in cases {
        let analysis = analyse(command);
        outcomes.push((*expect, analysis.risk));
        if analysis.risk != *expect || !analysis.complete {
            let reason = analysis.reasons.first().map_or("", String::as_str);
            wrong += &format!("{expect:?}, not {:?}: {command}\n    {reason}\n", analysis.risk);
        }
    }
    let share = |labelled: &[Risk], at_least: Risk| {
        let group = outcomes.iter().filter(|(expect, _)| labelled.contains(expect));
        format!("{}/{}", group.clone().filter(|(_, got)| *got >= at_least).count(), group.count())
    };
    (!wrong.is_empty()).then(|| {
        format!(
            "refused {}, caught {}, false alarms {}\n{wrong}",
            share(&[Risk::Deny], Risk::Deny),
            share(&[Risk::Deny, Risk::Warn], Risk::Warn),
            share(&[Risk::Ok], Risk::Warn),
        )
    })
}

#[test]
fn the_commands_that_define_the_three_risks_get_them() {
    let lines = include_str!("commands/defining.jsonl").lines();
    let cases: Vec<Case> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    if let Some(report) = mistakes(&cases) {
        panic!("{report}");
    }
}

#[test]
fn every_batch_gets_its_labels() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/commands");
    let batches: Vec<_> =
        glob::glob(&format!("{}/*.txt", folder.display())).unwrap().map(Result::unwrap).collect();
    assert!(!batches.is_empty());
    let reports = batches.iter().filter_map(|path| {
        let report = mistakes(&parse_batch(&std::fs::read_to_string(path).unwrap()))?;
        Some(format!("{}: {report}", path.display()))
    });
    let reports: String = reports.collect();
    assert!(reports.is_empty(), "{reports}");
}

#[test]
fn a_command_behind_an_unknown_wrapper_is_an_invocation_unless_it_is_in_doubt() {
    let last = |command: &str| analyse(command).invocations.pop().unwrap().join(" ");
    assert_eq!(last("rtk cargo test -q"), "cargo test -q");
    assert_eq!(last("wrap --retries 2 prod pytest -x"), "pytest -x");
    assert_eq!(last("tool rm a"), "tool rm a");
    assert_eq!(last("tool install pytest mypy"), "tool install pytest mypy");
    assert_eq!(last("tool 'cargo test'"), "tool cargo test");
}

#[test]
fn a_guessed_command_meets_deny_rules_and_takes_nothing_from_allow_rules() {
    Gate::with(&["allow command wrap", "deny command git push"]).check(
        "refuse rule | run wrap git push origin main
          allow rule | run wrap git status
          allow rule | run wrap 'grep $NAME /opt/notes'
                warn | run wrap read .env
                warn | run wrap grep KEY .env",
    );
}
