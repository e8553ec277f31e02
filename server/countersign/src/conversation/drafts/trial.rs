//! Runs a command of the user's own inside a draft that is under review.

use std::sync::Arc;

use countersign_core::draft::Ran;
use countersign_core::limits;
use countersign_host::draft::Draft;
use countersign_host::shell::{self, Broker};
use countersign_protocol::CommandResult;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::unusable;
use crate::conversation::agent::Launcher;
use crate::conversation::commands::for_broker;
use crate::conversation::test_runs;
use crate::conversation::workplace::Workplace;
use crate::failure::{Failure, Result, fail};
use crate::script::{Script, Shell};

/// Dropping the sender of `stopped` stops the command.
pub async fn run(
    launcher: Launcher,
    draft: Arc<Draft>,
    line: String,
    stopped: oneshot::Receiver<()>,
) -> Result<(Ran, CommandResult)> {
    let setup = launcher.project.setup.clone();
    let (for_script, command) = (draft.clone(), line.clone());
    let (broker, script) =
        spawn_blocking(move || prepare(&launcher, for_script, &command)).await??;
    // The script turns this PATH into the user's, as it does an agent's.
    let mut environment = setup.environment.clone();
    environment.insert("PATH".into(), setup.finder().search_path());
    let confinement = for_broker(Workplace::Draft(draft.clone()).confinement(&line, true));
    let (text, environment) = (script.with_users_path(), environment.into_iter().collect());
    let ran = tokio::select! {
        ran = broker.run(&text, confinement, draft.root().into(), environment, limits::DRAFT_OUTPUT_BYTES) => ran,
        _ = stopped => fail!("The command was stopped."),
    };
    let ran = ran.map_err(|error| Failure::new(format!("The command cannot run: {error}.")))?;
    let cut = if ran.is_cut { "(earlier output was cut)\n" } else { "" };
    let output = format!("{cut}{}", String::from_utf8_lossy(&ran.output));
    // The broker outlives this, as its scratch folder holds the tests' statuses.
    let record =
        spawn_blocking(move || test_runs::ran(&draft, &line, ran.code, script.tests)).await?;
    Ok((Ran { by_user: true, ..record }, CommandResult { status: ran.code, output }))
}

/// Blocks.
fn prepare(launcher: &Launcher, draft: Arc<Draft>, line: &str) -> Result<(Broker, Script)> {
    let (project, bash) = (&launcher.project, launcher.project.setup.bash()?);
    let secret = Vec::from_iter(launcher.credentials().variables);
    let (broker, _) = Broker::start(shell::Options {
        bash: bash.program.clone(),
        sandbox: Some(draft.sandbox().clone()),
        environment: shell::Environment { secret, ..Default::default() },
        private_variables: countersign_agents::PRIVATE_VARIABLES,
        split_cwd_file: |_| None,
    })?;
    let (finder, scratch) = (project.setup.finder(), Some(broker.scratch()));
    let shell = Shell::new(bash, "", &finder, project.root(), draft.root(), scratch);
    draft.catch_up().map_err(unusable)?;
    let analysis = Workplace::Draft(draft).analyse(project, line, project.root());
    Ok((broker, shell.script(line, &analysis, true)?))
}
