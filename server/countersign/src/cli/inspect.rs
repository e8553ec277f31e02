//! The commands that only look: `doctor`, `config`, `check`, `log` and `export`.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use countersign_core::verdict::Verdict;
use countersign_core::visible;
use countersign_host::journal;
use countersign_policy::shell::Analysis;
use countersign_protocol::Level;
use serde_json::json;

use super::{exit_code, print, say};
use crate::audit::Audit;
use crate::conversation::{self, Checked};
use crate::failure::Result;
use crate::project::Project;
use crate::{doctor, export};

pub fn doctor(all: bool) -> Result<ExitCode> {
    let checks = doctor::check(&*Project::here()?);
    for check in checks.iter().filter(|it| all || !it.detail) {
        let level = format!("{:?}", check.level).to_lowercase();
        say!("{level:<8}{}: {}", check.subject, check.message);
    }
    if !all {
        say!("`countersign doctor --all` has the details, and the other agents.");
    }
    Ok(exit_code(checks.iter().all(|check| check.level != Level::Error)))
}

pub fn config() -> Result<()> {
    let project = Project::here()?;
    let (folders, policy) = (&project.setup.folders, project.policy()?);
    say!("# From {}", folders.config_file().display());
    say!("# State is kept in {}\n", folders.state.display());
    print(&project.setup.redactor().redact(&toml::to_string(&policy.config)?));
    Ok(())
}

pub fn check(words: &[String], as_json: bool) -> Result<()> {
    let project = Project::here()?;
    let command = match words {
        [line] => line.clone(),
        words => shlex::try_join(words.iter().map(String::as_str))?,
    };
    let checked = conversation::check(&project, &command)?;
    if as_json {
        let outcome = match checked.verdict {
            Verdict::Allow { .. } => "allow",
            Verdict::Ask { .. } => "ask",
            Verdict::Refuse { .. } => "refuse",
        };
        let typed = checked.rules.iter().filter_map(|rule| rule.pattern.typed());
        let rules =
            Vec::from_iter(typed.map(|(kind, text)| json!({ "kind": kind, "pattern": text })));
        let Analysis { risk, reasons, .. } = &checked.analysis;
        println!(
            "{}",
            json!({ "risk": risk, "reasons": reasons, "outcome": outcome, "rules": rules })
        );
    } else {
        explain(&checked, project.root());
    }
    Ok(())
}

fn explain(checked: &Checked, root: &Path) {
    match &checked.verdict {
        Verdict::Allow { by } => say!("allow: it runs with no prompt, by {by}."),
        Verdict::Refuse { by, reason } => {
            return say!("refuse: it is refused by {by}.\n- {reason}");
        }
        Verdict::Ask { warnings } if warnings.is_empty() => say!("ask: no rule covers it."),
        Verdict::Ask { warnings } => {
            say!("ask: it has a warning, so no rule can cover it.");
            warnings.iter().for_each(|warning| say!("- {warning}"));
        }
    }
    checked.access.iter().for_each(|sentence| say!("- {sentence}"));
    let rules = checked.rules.iter().map(|rule| rule.pattern.describe(root));
    if let Some(rules) = visible::joined(rules, " and ") {
        say!("\"Always allow\" would allow {rules}.");
    }
    if checked.wide.is_some() {
        say!("`countersign rules allow confined` would cover it.");
    }
}

pub fn log(conversation: Option<&str>, as_json: bool) -> Result<()> {
    let (stored, mut audit) = (Project::here()?.conversation(conversation)?, Audit::default());
    Ok(journal::read(&stored.path, |record| {
        if as_json {
            let _ = writeln!(io::stdout(), "{}", json!(record));
        } else if let Some(line) = audit.line(&record) {
            say!("{}", line.trim_end());
        }
    })?)
}

pub fn export(conversation: Option<&str>, output: Option<&Path>) -> Result<()> {
    let project = Project::here()?;
    let id = project.conversation(conversation)?.id;
    match output {
        Some(file) => export::save_as(&project, &id, file, false)?,
        None => print(&export::markdown(&project, &id)?),
    }
    Ok(())
}
