//! Runs the user's own commands inside a draft that is under review: one that they typed, its tests, or a shell.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use countersign_core::change::Digest;
use countersign_core::draft::Ran;
use countersign_core::limits;
use countersign_core::version::Version;
use countersign_host::draft::Draft;
use countersign_host::network;
use countersign_host::shell::{self, Broker, Grant, Terminal};
use countersign_host::watch::Tap;
use countersign_policy::shell::quoted;
use countersign_protocol::CommandResult;
use tokio::task::spawn_blocking;

use super::repeats::Repeats;
use super::unusable;
use crate::conversation::agent::Launcher;
use crate::conversation::commands::for_broker;
use crate::conversation::entry::Entry;
use crate::conversation::test_runs;
use crate::conversation::workplace::Workplace;
use crate::failure::{Failure, Result, fail};
use crate::script::{Script, Shell};

const GREETING: &str = "This shell is inside the draft, with no network. Your own files do not change. Exit it to review what you changed.";

pub enum Trial {
    Command(String),
    /// The last test run among `commands`, on the files as they would land.
    Tests {
        commands: Vec<Ran>,
        rehearsal: Rehearsal,
    },
}

/// The files as they would land, for the tests to run on.
pub struct Rehearsal {
    /// `None` stands for a file as the user has it.
    files: BTreeMap<PathBuf, Option<Version>>,
    name: Digest,
}

/// What runs a line in the draft.
pub struct Runner {
    broker: Broker,
    draft: Arc<Draft>,
    script: Script,
    environment: Vec<(OsString, OsString)>,
}

impl Rehearsal {
    pub fn of(entries: &[Entry], held: &[PathBuf]) -> Self {
        let mut files = BTreeMap::from_iter(held.iter().map(|path| (path.clone(), None)));
        for Entry { file, view, .. } in entries.iter().filter(|it| !it.file.is_withheld) {
            let is_kept = !file.is_dropped();
            files.insert(file.path.clone(), is_kept.then(Version::default));
            files.insert(file.new_path().into(), is_kept.then(|| file.result(view)));
        }
        Self { files, name: test_runs::of_landing(entries) }
    }
}

/// Dropping it stops the command.
pub async fn run(
    launcher: Launcher,
    draft: Arc<Draft>,
    trial: Trial,
) -> Result<(Ran, CommandResult)> {
    let prepare = move || {
        let (line, rehearsal) = match trial {
            Trial::Command(line) => (line, None),
            Trial::Tests { commands, rehearsal } => {
                let repeats =
                    Repeats { project: &launcher.project, draft: &draft, held: Vec::new() };
                let Some(line) = repeats.tests(&commands, &draft.changes().map_err(unusable)?)
                else {
                    fail!(
                        "The last test command cannot be run apart from the rest of its line. Run the tests in the draft once yourself."
                    )
                };
                (line, Some(rehearsal))
            }
        };
        let runner = Runner::new(&launcher, draft, &line)?;
        let rehearse = |Rehearsal { files, name }| runner.draft.rehearse(files).map(|()| name);
        Ok((rehearsal.map(rehearse).transpose().map_err(unusable)?, runner, line))
    };
    let (rehearsal, Runner { broker, draft, script, environment }, line) =
        spawn_blocking(prepare).await??;
    let confinement = for_broker(Workplace::Draft(draft.clone()).confinement(&line, true));
    let (text, began) = (script.with_users_path(), SystemTime::now());
    let ran = broker
        .run(&text, confinement, draft.root().into(), environment, limits::DRAFT_OUTPUT_BYTES)
        .await;
    let ran = ran.map_err(|error| Failure::new(format!("The command cannot run: {error}.")))?;
    let cut = if ran.is_cut { "(earlier output was cut)\n" } else { "" };
    let output = format!("{cut}{}", String::from_utf8_lossy(&ran.output));

    let ended = test_runs::Ended {
        line,
        folder: Some(PathBuf::new()),
        began,
        status: ran.code,
        tests: script.tests,
    };
    let record = move || {
        let tested = rehearsal
            .filter(|_| draft.end_rehearsal().is_ok_and(|was_undisturbed| was_undisturbed));
        let record = Ran { by_user: true, ..test_runs::ran(&draft, ended) };
        match rehearsal {
            Some(_) => Ran {
                is_of_landing: true,
                tested: tested.or(Some(Digest::of(b"unknown"))),
                during: None,
                ..record
            },
            None => record,
        }
    };
    // The broker outlives this, as its scratch folder holds the tests' statuses.
    Ok((spawn_blocking(record).await?, CommandResult { status: ran.code, output }))
}

/// A shell that waits for the user's terminal.
pub struct WaitingShell {
    runner: Runner,
    terminal: Terminal,
    grant: Grant,
}

impl WaitingShell {
    /// Blocks. `on_server` is given the port at which a server in it can be reached.
    pub fn new(
        launcher: &Launcher,
        draft: Arc<Draft>,
        on_server: impl Fn(u16) + Send + Sync + 'static,
    ) -> Result<Self> {
        let setup = &launcher.project.setup;
        let runner = Runner::new(launcher, draft, "exec")?;
        let terminal = Terminal::new(&runner.broker)?;
        let shell = setup.environment.get(std::ffi::OsStr::new("SHELL")).cloned();
        let shell = shell.map_or_else(|| setup.bash().map(|it| it.program.path().into()), Ok)?;
        let words =
            terminal.inner_command.iter().chain([&shell]).map(|it| quoted(&it.to_string_lossy()));
        let line = format!(
            "echo {}; {} {}",
            quoted(GREETING),
            runner.script.with_users_path(),
            Vec::from_iter(words).join(" ")
        );
        let grant = runner.broker.grant(&line, shell::Confinement::Offline)?;
        // The gate refuses whatever it is asked, and gives a server its address.
        if let Some(network) = runner.broker.network(runner.environment.clone()) {
            let tell = move |event| {
                if let network::Event::Listens(port) = event {
                    on_server(port)
                }
            };
            runner
                .broker
                .grants()
                .watch(grant.id, Tap::new(None, Some(network.gate(Vec::new(), tell)))?);
        }
        Ok(Self { runner, terminal, grant })
    }

    pub fn command(&self) -> Vec<String> {
        self.terminal.command.iter().map(|it| it.to_string_lossy().into()).collect()
    }

    /// Ends when the shell does. Dropping it ends the shell.
    pub async fn run(self) -> Result<()> {
        let Runner { broker, draft, mut environment, .. } = self.runner;
        environment.push(("COUNTERSIGN_DRAFT".into(), "1".into()));
        Ok(broker.run_in(self.terminal, &self.grant, draft.root().into(), environment).await?)
    }
}

impl Runner {
    /// Blocks.
    fn new(launcher: &Launcher, draft: Arc<Draft>, line: &str) -> Result<Self> {
        let (project, bash) = (&launcher.project, launcher.project.setup.bash()?);
        let secret = Vec::from_iter(launcher.credentials().variables);
        let (broker, _) = Broker::start(shell::Options {
            bash: bash.program.clone(),
            sandbox: Some(draft.sandbox().clone()),
            environment: shell::Environment { secret, ..Default::default() },
            private_variables: countersign_agents::PRIVATE_VARIABLES,
            split_cwd_file: |_| None,
            is_hook_input: None,
        })?;
        let (finder, scratch) = (project.setup.finder(), Some(broker.scratch()));
        let shell = Shell::new(bash, "", &finder, project.root(), draft.root(), scratch);
        draft.catch_up().map_err(unusable)?;
        let analysis = Workplace::Draft(draft.clone()).analyse(project, line, project.root());
        // The script turns this PATH into the user's, as it does an agent's.
        let mut environment = project.setup.environment.clone();
        environment.insert("PATH".into(), finder.search_path());
        Ok(Self {
            broker,
            draft,
            script: shell.script(line, &analysis, true)?,
            environment: environment.into_iter().collect(),
        })
    }
}
