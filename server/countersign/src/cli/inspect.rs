//! The commands that only look: `doctor`, `config`, `check`, `log` and `export`.

use std::path::Path;
use std::process::ExitCode;

use countersign_core::verdict::Risk;
use countersign_host::journal;
use countersign_protocol::Level;
use serde_json::json;

use super::{print, say};
use crate::audit::Audit;
use crate::failure::Result;
use crate::project::Project;
use crate::{analyser, doctor, export};

pub fn doctor() -> Result<ExitCode> {
    let checks = doctor::check(&*Project::here()?);
    for check in &checks {
        let level = match check.level {
            Level::Info => "info",
            Level::Warning => "warning",
            Level::Error => "error",
        };
        say!("{level:<8}{}: {}", check.subject, check.message);
    }
    Ok(if checks.iter().any(|check| check.level == Level::Error) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

pub fn config() -> Result<()> {
    let project = Project::here()?;
    let (folders, policy) = (&project.setup.folders, project.policy()?);
    say!(
        "# From {}\n# State is kept in {}\n",
        folders.config_file().display(),
        folders.state.display()
    );
    print(&project.setup.redactor().redact(&toml::to_string(&policy.config)?));
    Ok(())
}

pub fn check(words: &[String], as_json: bool) -> Result<()> {
    let project = Project::here()?;
    let command = match words {
        [line] => line.clone(),
        words => shlex::try_join(words.iter().map(String::as_str))?,
    };
    let analysis = analyser::analyse(&command, project.root(), &project);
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
    let mut audit = Audit::default();
    Ok(journal::read(&Project::here()?.conversation(conversation)?.path, |record| match as_json {
        true => drop(std::io::Write::write_all(
            &mut std::io::stdout(),
            format!("{}\n", json!(record)).as_bytes(),
        )),
        false => audit.line(&record).into_iter().for_each(|line| say!("{}", line.trim_end())),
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
