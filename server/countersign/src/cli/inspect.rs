//! The commands that only look: `doctor`, `config`, `check`, `log` and `export`.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use countersign_core::verdict::Risk;
use countersign_host::journal;
use countersign_protocol::Level;
use serde_json::json;

use super::{exit_code, print, say};
use crate::audit::Audit;
use crate::failure::Result;
use crate::project::Project;
use crate::{analyser, doctor, export};

pub fn doctor() -> Result<ExitCode> {
    let checks = doctor::check(&*Project::here()?);
    for check in &checks {
        let level = format!("{:?}", check.level).to_lowercase();
        say!("{level:<8}{}: {}", check.subject, check.message);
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
    let analysis = analyser::analyse(project.root(), &command, project.root(), &project);
    if as_json {
        println!("{}", json!({ "risk": analysis.risk, "reasons": analysis.reasons }));
        return Ok(());
    }
    say!(
        "{}",
        match analysis.risk {
            Risk::Deny => "deny: it is refused with no prompt.",
            Risk::Warn => "warn: it always asks, and no rule covers it.",
            Risk::Ok if analysis.only_reads() =>
                "ok: it only reads, so inside the workspace it can run unasked in the read-only sandbox.",
            Risk::Ok => "ok: it asks, unless a rule covers it.",
        }
    );
    analysis.reasons.iter().for_each(|reason| say!("- {reason}"));
    Ok(())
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
