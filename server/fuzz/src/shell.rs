//! The shell analyser: what it cannot follow is never ordinary. The input is only ever text, and is never run.

use std::panic::Location;

use countersign_core::action::{Action, Mode};
use countersign_core::verdict::{Risk, Verdict};
use countersign_policy::gate::{self, Context, Sandboxing};
use countersign_policy::rules;
use countersign_policy::shell::{self, Place};

/// The analyser turns a panic in brush-parser into a warning, so that alone is not a finding.
pub fn is_in_parser(panic: &Location) -> bool {
    panic.file().contains("/brush-parser-")
}

pub fn run(input: &[u8]) {
    let Ok(command) = str::from_utf8(input) else { return };
    let place = Place {
        workspace: "/home/dev/w".into(),
        cwd: "/home/dev/w".into(),
        home: "/home/dev".into(),
    };
    let analysis = shell::analyse(command, &place);
    assert!(analysis.complete || analysis.risk >= Risk::Warn && !analysis.literal);
    assert_eq!(analysis.risk == Risk::Ok, analysis.reasons.is_empty());
    assert!(analysis.reads.iter().all(|path| path.is_absolute()));

    let action =
        Action::Command { line: command.into(), cwd: place.cwd.clone(), description: None };
    let context = Context {
        included: &[],
        temporary: &[],
        installed: &[],
        is_confined: true,
        workspace: &place.workspace,
        home: &place.home,
        mode: Mode::Confirm,
        rules: &[],
        hidden: &[],
        public: &[],
        contentless: &[],
        sandbox: &Sandboxing::Full,
    };
    match gate::judge(&action, Some(&analysis), &context) {
        Verdict::Allow { .. } => assert!(analysis.only_reads() && analysis.risk == Risk::Ok),
        Verdict::Ask { .. } => assert_ne!(analysis.risk, Risk::Deny),
        Verdict::Refuse { .. } => {}
    }
    let suggested = rules::suggest(&action, Some(&analysis), &context);
    assert!(suggested.is_empty() || analysis.literal && analysis.risk == Risk::Ok);
}
