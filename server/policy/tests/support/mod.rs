//! The place in which every test's commands are analysed, and a notation for the gate's cases. Nothing is ever run.

#![allow(dead_code, reason = "each test file uses a part")]

use std::path::{Path, PathBuf};

use countersign_core::action::{Action, Fate, Mode, ReadExtent};
use countersign_core::verdict::{Decider, Verdict};
use countersign_policy::gate::{self, Context, Sandboxing};
use countersign_policy::rules::{self, Pattern, Rule};
use countersign_policy::shell::{self, Analysis, Place};

pub const HOME: &str = "/home/dev";
pub const WORKSPACE: &str = "/home/dev/project";
pub const HIDDEN: &str = "/home/dev/.config/countersign";

pub fn analyse(command: &str) -> Analysis {
    shell::analyse(
        command,
        &Place { workspace: WORKSPACE.into(), cwd: WORKSPACE.into(), home: HOME.into() },
    )
}

/// An action from its verb and object, such as `run ls`, `move a -> b` or `edit link -> target`.
pub fn action(text: &str) -> Action {
    let (verb, object) = text.split_once(' ').unwrap_or((text, ""));
    let absolute = |path: &str| Path::new(WORKSPACE).join(path);
    let (named, path) = match object.split_once(" -> ") {
        Some((first, second)) => (Some(absolute(first)), absolute(second)),
        None => (None, absolute(object)),
    };
    let object = object.to_owned();
    match verb {
        "run" => Action::Command { line: object, cwd: WORKSPACE.into(), description: None },
        "edit" => Action::Edit { path, named, fate: Fate::Stays, is_held: false },
        "delete" => Action::Edit { path, named, fate: Fate::Deleted, is_held: false },
        "move" => Action::Edit {
            path: named.unwrap(),
            named: None,
            fate: Fate::MovedTo(path),
            is_held: false,
        },
        "read" => Action::Read { path, named, extent: ReadExtent::File, pattern: None },
        "search" => Action::Read { path, named, extent: ReadExtent::Search, pattern: None },
        "fetch" => Action::Fetch { url: object },
        "tool" => Action::Tool { name: object, input: "{}".into() },
        "note" => Action::Bookkeeping { tool: object, summary: String::new(), has_own_item: false },
        "question" => Action::Question { questions: Vec::new() },
        "plan" => Action::Plan { text: object },
        "land" => Action::Draft { title: object, summary: String::new() },
        "delegate" => Action::Delegate {
            agent: "codex".into(),
            task: "Review this".into(),
            mode: serde_json::from_value(object.into()).unwrap(),
        },
        _ => panic!("`{verb}` is not a verb"),
    }
}

pub struct Gate {
    pub mode: Mode,
    pub sandbox: Sandboxing,
    pub rules: Vec<Rule>,
    hidden: Vec<PathBuf>,
    pub is_confined: bool,
    temporary: Vec<PathBuf>,
}

impl Gate {
    /// Confirm mode with a full sandbox. Each rule is written as for `countersign rules`.
    pub fn with(rules: &[&str]) -> Self {
        let parse = |rule: &&str| {
            let words: Vec<&str> = rule.splitn(3, ' ').collect();
            let pattern =
                Pattern::parse(words[1], words.get(2).unwrap_or(&""), Path::new(WORKSPACE))
                    .unwrap();
            if words[0] == "allow" { Rule::allow(pattern) } else { Rule::deny(pattern) }
        };
        let rules = rules.iter().map(parse).collect();
        Self {
            mode: Mode::Confirm,
            sandbox: Sandboxing::Full,
            rules,
            hidden: vec![HIDDEN.into()],
            is_confined: true,
            temporary: vec!["/tmp/own.log".into()],
        }
    }

    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    pub fn sandbox(self, sandbox: Sandboxing) -> Self {
        Self { sandbox, ..self }
    }

    pub fn judge(&self, text: &str) -> Verdict {
        gate::judge(&action(text), text.strip_prefix("run ").map(analyse).as_ref(), &self.context())
    }

    pub fn suggest(&self, text: &str) -> Vec<Rule> {
        let analysis = text.strip_prefix("run ").map(analyse);
        rules::suggest(&action(text), analysis.as_ref(), &self.context())
    }

    /// Each line is an outcome, a bar and an action. The outcome is `ask`, `warn`, or `allow` or `refuse` and who did.
    #[track_caller]
    pub fn check(&self, table: &str) {
        check_table(table, |text| {
            let who =
                |by: Decider| serde_json::to_value(by).unwrap()["who"].to_string().replace('"', "");
            match self.judge(text) {
                Verdict::Allow { by } => format!("allow {}", who(by)),
                Verdict::Refuse { by, .. } => format!("refuse {}", who(by)),
                Verdict::Ask { warnings } if warnings.is_empty() => "ask".to_owned(),
                Verdict::Ask { .. } => "warn".to_owned(),
            }
        });
    }

    pub fn context(&self) -> Context<'_> {
        Context {
            included: &[],
            temporary: &self.temporary,
            installed: &[],
            is_confined: self.is_confined,
            workspace: Path::new(WORKSPACE),
            home: Path::new(HOME),
            mode: self.mode,
            rules: &self.rules,
            hidden: &self.hidden,
            public: &[],
            contentless: &[],
            sandbox: &self.sandbox,
        }
    }
}

/// Each line is what `outcome` should give, a bar, and its input.
#[track_caller]
pub fn check_table(table: &str, outcome: impl Fn(&str) -> String) {
    let rows = table.lines().map(str::trim).filter(|line| !line.is_empty());
    let wrong = rows.filter_map(|row| {
        let (expected, input) = row.split_once(" | ").unwrap();
        let actual = outcome(&input.replace('⏎', "\n"));
        (actual != expected.trim()).then(|| format!("{row}\n    gave {actual}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "\n{wrong}");
}
