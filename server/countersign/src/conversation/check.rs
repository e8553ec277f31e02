//! What the gate would make of a command in a new conversation in `confirm` mode, with a working sandbox.

use std::path::{Path, PathBuf};

use countersign_core::action::{Action, Fate, Mode};
use countersign_core::verdict::{Decider, Verdict};
use countersign_policy::gate::Sandboxing;
use countersign_policy::normalise;
use countersign_policy::rules::Rule;
use countersign_policy::shell::{Analysis, HereDocument};

use super::judge::Judge;
use super::lending::{Closing, Lending};
use super::scope;
use super::workplace::Workplace;
use crate::analyser;
use crate::config::Policy;
use crate::failure::Result;
use crate::project::Project;

pub struct Checked {
    pub analysis: Analysis,
    pub verdict: Verdict,
    /// What "Always allow" would store.
    pub rules: Vec<Rule>,
    /// `confined`, if that would cover it.
    pub wide: Option<Rule>,
    /// What its approval would say that it can use.
    pub access: Vec<String>,
}

/// Blocks. The command is not run.
pub fn check(project: &Project, line: &str) -> Result<Checked> {
    let (root, policy) = (project.root(), project.policy()?);
    let stored = project.rules.in_force(None)?.into_iter().map(|entry| entry.rule);
    let rules = Vec::from_iter(stored.chain(policy.deny.clone()));
    let (mut edits, mut rest) = (Vec::new(), line.to_owned());
    while let Some(document) = HereDocument::opening(&rest, root)
        && let Some(edit) = check_edit(project, &rules, document.path)
    {
        edits.push(edit);
        rest = document.rest;
    }
    let mut checked = check_command(project, &policy, rules, &rest);
    if rest.trim().is_empty()
        && let Some(last) = edits.pop()
    {
        (checked.verdict, checked.rules) = last;
        checked.wide = None;
    }
    Ok(edits.into_iter().rev().fold(checked, Checked::after))
}

impl Checked {
    /// With an edit that comes first. The stricter verdict stands, and rules are only given if they cover both.
    fn after(self, (verdict, rules): (Verdict, Vec<Rule>)) -> Self {
        let (verdict, rules) = match (verdict, self.verdict.clone()) {
            (Verdict::Allow { .. }, _) | (Verdict::Ask { .. }, Verdict::Refuse { .. }) => {
                return self;
            }
            (Verdict::Ask { warnings }, Verdict::Ask { warnings: later }) => {
                let are_enough = !rules.is_empty() && !self.rules.is_empty();
                let more = self.rules.iter().filter(|it| !rules.contains(it));
                let both = rules.iter().chain(more).filter(|_| are_enough).cloned().collect();
                (Verdict::Ask { warnings: [warnings, later].concat() }, both)
            }
            (verdict, _) => (verdict, rules),
        };
        Self { verdict, rules, wide: None, ..self }
    }
}

/// For the file of a here-document. `None` if writing it is left to the command.
fn check_edit(project: &Project, rules: &[Rule], given: PathBuf) -> Option<(Verdict, Vec<Rule>)> {
    let (path, named) = Workplace::Real.locate(project, given);
    path.strip_prefix(project.root()).ok()?;
    let action = Action::Edit { path, named, fate: Fate::Stays, is_held: false };
    let judge = Judge {
        project,
        hidden: &project.setup.hidden(),
        rules: rules.into(),
        included: &[],
        temporary: Vec::new(),
        mode: Mode::Confirm,
        sandbox: &Sandboxing::Full,
    };
    match judge.judge(&action, None, &Lending::default()) {
        (Verdict::Refuse { by, .. }, _) if !matches!(by, Decider::Rule { .. }) => None,
        judged => Some(judged),
    }
}

fn check_command(project: &Project, policy: &Policy, rules: Vec<Rule>, line: &str) -> Checked {
    let root = project.root();
    let analysis = analyser::analyse(root, line, root, project);
    let action = Action::Command { line: line.into(), cwd: root.into(), description: None };
    let sandbox = (Closing::ByHost, true);
    let lending = match Lending::under(project, policy, (line, root), &analysis, sandbox) {
        Ok(lending) => lending,
        Err(why) => {
            let verdict = Verdict::Refuse { by: Decider::Failure, reason: why.message };
            return Checked {
                analysis,
                verdict,
                rules: Vec::new(),
                wide: None,
                access: Vec::new(),
            };
        }
    };
    let is_open = |path: &Path| {
        path.starts_with(root)
            || policy.config.sandbox_writable.iter().any(|it| path.starts_with(it))
    };
    let includes = scope::wanted(project, is_open, is_temporary, &action, Some(&analysis));
    let named = analysis.reads.iter().chain(&analysis.temporary_outputs);
    let judge = Judge {
        project,
        hidden: &project.setup.hidden(),
        rules,
        included: &includes,
        temporary: named.filter(|it| is_temporary(it)).cloned().collect(),
        mode: Mode::Confirm,
        sandbox: &Sandboxing::Full,
    };
    let (mut verdict, mut rules) = judge.judge(&action, Some(&analysis), &lending);
    for folder in &includes {
        (verdict, rules) = (verdict.asking(scope::warning(project, folder)), Vec::new());
    }
    let is_plain = verdict == Verdict::Ask { warnings: Vec::new() };
    let wide = is_plain.then(|| judge.wide_rule(&action, Some(&analysis), &lending)).flatten();
    let access = match verdict {
        Verdict::Ask { .. } => lending.sentences(),
        _ => Vec::new(),
    };
    Checked { analysis, verdict, rules, wide, access }
}

/// An agent's `/tmp` is its own, apart from the names that the user's real one has.
fn is_temporary(path: &Path) -> bool {
    let path = normalise(path);
    let top = PathBuf::from_iter(path.iter().take(3));
    path.starts_with("/tmp") && (top == Path::new("/tmp") || top.symlink_metadata().is_err())
}
