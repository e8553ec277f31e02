//! Starts a conversation's agent, confined, with a broker for its commands.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use countersign_agents::{Credentials, Footprint, Running, Setting};
use countersign_core::action::Mode;
use countersign_core::limits;
use countersign_host::process::{self, Spec};
use countersign_host::sandbox::{self, AgentFiles, Mechanism, WorkspaceSandbox};
use countersign_host::shell::{self, Broker};
use countersign_host::{file_facts, folders};
use countersign_policy::blocked;
use countersign_policy::gate::Sandboxing;
use countersign_protocol::Problem;

use super::process::{AgentProcess, Pipes, from_launch};
use super::{Conversation, imports};
use crate::agents::Agent;
use crate::config::{Policy, Switch};
use crate::failure::{Failure, Result, fail};
use crate::script::Shell;

/// What a process was started with. When any of it changes, the next turn gets a new process.
#[derive(PartialEq)]
pub struct Recipe {
    model: Option<String>,
    mode: Mode,
    policy: Arc<Policy>,
    /// A sandbox holds on to the folder that it was given, even once another has taken its place.
    workspace: Option<(u64, Option<SystemTime>)>,
}

impl Conversation {
    /// Leaves an agent running that fits the conversation's present settings.
    pub(super) fn ensure_agent(&mut self, agent: Agent) -> Result<()> {
        let recipe = self.recipe(&agent, self.policy.clone());
        let lacks_sandbox =
            |process: &AgentProcess| matches!(*process.sandboxing, Sandboxing::Unavailable { .. });
        if self
            .process
            .as_ref()
            .is_some_and(|process| process.recipe == recipe && !lacks_sandbox(process))
        {
            return Ok(());
        }
        self.end_agent();
        self.launches += 1;
        self.process = Some(self.launch(agent, recipe)?);
        self.drive_adapter(|adapter, output| adapter.start(output));
        self.mailbox.after(
            limits::AGENT_START_TIME,
            from_launch(self.launches, |conversation| {
                if conversation.process.as_ref().is_some_and(|process| !process.is_ready) {
                    let seconds = limits::AGENT_START_TIME.as_secs();
                    conversation.agent_failed(&format!(
                        "did not answer within {seconds} seconds. Check `countersign doctor`."
                    ));
                }
            }),
        );
        Ok(())
    }

    /// Whether the running agent is still the one that the settings and the config, as it is now, would start.
    pub(super) fn agent_is_current(&self) -> bool {
        let now = self.process.as_ref().zip(self.project.policy().ok());
        now.is_some_and(|(process, policy)| {
            process.recipe == self.recipe(&process.agent, Arc::new(policy))
        })
    }

    fn recipe(&self, agent: &Agent, policy: Arc<Policy>) -> Recipe {
        let model = self.state().model.clone().or(agent.config.model.clone());
        let workspace = file_facts::identity(self.project.root());
        // An agent can go in and out of planning as it runs.
        Recipe { model, mode: self.state().mode.max(Mode::Confirm), policy, workspace }
    }

    pub(super) fn end_agent(&mut self) {
        if self.process.take().is_some() {
            self.close_all_windows();
        }
    }

    fn launch(&self, agent: Agent, recipe: Recipe) -> Result<AgentProcess> {
        let setup = &self.project.setup;
        let (program, mut environment, footprint) =
            (agent.program(setup)?, agent.environment(setup)?, agent.footprint(setup));
        let (sandbox, sandboxing) = self.choose_sandbox(&agent, recipe.mode, &footprint);
        let sandbox =
            if recipe.mode == Mode::Draft { Some(self.draft_sandbox()?) } else { sandbox };
        let root = sandbox.as_ref().map_or(self.project.root(), WorkspaceSandbox::root);
        if let (Sandboxing::Unavailable { why }, false) = (&sandboxing, agent.kind.wraps_commands) {
            return Err(Failure::of(
                Problem::Sandbox,
                format!(
                    "{} cannot start, as its commands could not be confined: {why}",
                    agent.name
                ),
            ));
        }

        let bash = setup.bash()?;
        let mut for_commands = shell::Environment {
            secret: Vec::from_iter(self.credentials(&agent).variables),
            unset: vec!["TMPDIR".into()],
            set: environment
                .get_key_value(std::ffi::OsStr::new("TMPDIR"))
                .map(|(name, value)| (name.clone(), value.clone()))
                .into_iter()
                .collect(),
        };
        let distrusts_git = agent.kind.runs_git_unguarded && !self.policy.is_trusted;
        if (recipe.mode == Mode::Draft || distrusts_git) && agent.kind.wraps_commands {
            super::draft::hide_repository(&mut environment, &mut for_commands);
        }
        let (broker, from_broker) = Broker::start(shell::Options {
            bash: bash.program.clone(),
            sandbox: sandbox.clone(),
            environment: for_commands,
            private_variables: countersign_agents::PRIVATE_VARIABLES,
            split_cwd_file: agent.kind.split_cwd_file,
        })
        .map_err(|error| {
            Failure::new(format!(
                "A temporary folder for {} cannot be made: {error}. Check TMPDIR.",
                agent.name
            ))
        })?;
        // In a draft, the project's settings are the agent's to write.
        let trusted = self.policy.is_trusted && recipe.mode != Mode::Draft;
        if let Some(protocol) = agent.kind.hooks {
            // A hook may run the project's code, as with `npm run lint`.
            let confinement = match recipe.mode {
                Mode::Draft => shell::Confinement::Offline,
                _ if trusted || sandboxing == Sandboxing::Off => shell::Confinement::Unconfined,
                _ => shell::Confinement::Workspace,
            };
            let explain = match recipe.mode {
                Mode::Draft => blocked::explain_blocked_hook_in_draft,
                _ => blocked::explain_blocked_hook,
            };
            broker.serve_hooks(protocol, confinement, explain);
        }
        environment.insert("TMPDIR".into(), broker.agent_tmp().into());

        let launch = (agent.kind.launch)(Setting {
            workspace: root.into(),
            home: setup.folders.home.clone(),
            environment,
            model: recipe.model.clone(),
            resume: self.state().agent_session.clone(),
            trusted,
            unreadable: imports::forbidden(&self.project, agent.kind, root)?,
            offers_diagnostics: self.editor().is_extension && recipe.mode != Mode::Draft,
            delegates: self.delegates(),
            mode: self.state().mode,
            arguments: agent.config.args.clone(),
            shell: bash.program.path().into(),
            shell_wrapper: broker.wrapper(),
            scratch: broker.agent_tmp(),
            read: file_facts::contents,
            explain_output: match &sandbox {
                Some(sandbox) if sandbox.is_draft() => blocked::explain_blocked_in_draft,
                Some(_) => blocked::explain_blocked,
                None => |_| None,
            },
        });
        if let Some(why) = launch.adapter.refusal() {
            fail!("{} {why}.", agent.name);
        }
        for (path, content) in &launch.files {
            folders::create_with(path, content)?;
        }
        let mut spec = Spec {
            program: program.clone(),
            args: launch.arguments.iter().map(Into::into).collect(),
            env: launch.environment.into_iter().collect(),
            cwd: root.into(),
            confinement: None,
        };
        let unseen = self.files_to_hide(&agent, sandbox.as_ref())?;
        if let Some(sandbox) = &sandbox {
            confine(&mut spec, &agent, footprint, unseen, sandbox, &broker)?;
        }
        let child = process::spawn(spec)
            .map_err(|error| Failure::new(format!("{program} could not be started: {error}.")))?;
        tracing::info!(conversation = self.id, %program, "started the agent");
        let scratch = (recipe.mode == Mode::Draft).then(|| broker.scratch());
        let shell =
            Shell::new(bash, launch.prelude, &setup.finder(), self.project.root(), root, scratch);
        Ok(AgentProcess {
            shell: Arc::new(shell),
            pipes: Pipes::connect(child, launch.adapter, from_broker, &self.mailbox, self.launches),
            launch: self.launches,
            agent,
            recipe,
            broker,
            sandbox,
            sandboxing: Arc::new(sandboxing),
            is_ready: false,
            prompts: Vec::new(),
            instructions_sent: Default::default(),
            scripts: Default::default(),
        })
    }

    pub(super) fn credentials(&self, agent: &Agent) -> Credentials {
        self.project.setup.credentials(Some(Running {
            kind: agent.kind,
            model: self.state().model.as_deref().or(agent.config.model.as_deref()),
            arguments: &agent.config.args,
            trusted_project: self.policy.is_trusted.then(|| self.project.root()),
        }))
    }

    /// The files that the agent would run an untrusted project's code from. It fails if they cannot be hidden.
    fn files_to_hide(
        &self,
        agent: &Agent,
        sandbox: Option<&WorkspaceSandbox>,
    ) -> Result<Vec<PathBuf>> {
        let (root, home) = (self.project.root(), &self.project.setup.folders.home);
        let (names, draft) = (agent.kind.unsafe_project_files, self.draft.open.as_deref());
        if let Some(name) =
            names.iter().find(|name| draft.is_some_and(|it| it.has_its_own(name.as_ref())))
        {
            fail!(
                "{} was not started: it could run code from `{name}`, which is new in the draft. Land or discard the draft first.",
                agent.name
            );
        }
        let is_trusted = self.policy.is_trusted && draft.is_none();
        let folders = (root.ancestors().chain(draft.map(|it| it.root()).filter(|it| *it != root)))
            .filter(|folder| !is_trusted && !home.starts_with(folder));
        let named = folders.flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let files: Vec<PathBuf> = named.filter(|file| file.exists()).collect();
        let can_hide = sandbox.is_some_and(|it| it.sandbox().mechanism() != Mechanism::Landlock);
        match files.first().filter(|_| !can_hide) {
            None => Ok(files),
            Some(file) => Err(Failure::of(
                Problem::Config,
                format!(
                    "{} was not started: it could run the project's code from `{}`, and hiding that takes a sandbox other than Landlock. \
                If you trust this project, add it to `trusted_projects` in your config.toml, and do not use draft mode.",
                    agent.name,
                    file.display()
                ),
            )),
        }
    }

    pub(super) fn choose_sandbox(
        &self,
        agent: &Agent,
        mode: Mode,
        footprint: &Footprint,
    ) -> (Option<WorkspaceSandbox>, Sandboxing) {
        let (setup, config) = (&self.project.setup, &self.policy.config);
        if config.sandbox == Switch::Off || mode == Mode::Dangerous {
            return (None, Sandboxing::Off);
        }
        let mechanism = match setup.sandbox() {
            Ok(mechanism) => mechanism,
            Err(unavailable) => {
                return (None, Sandboxing::Unavailable { why: unavailable.causes_and_fix() });
            }
        };
        let sandbox = mechanism.for_workspace(sandbox::Options {
            workspace: self.project.root().into(),
            home: setup.folders.home.clone(),
            cache: self.project.folder.caches(),
            hidden: setup.hidden().into_iter().chain(self.credentials(agent).files).collect(),
            writable: config.sandbox_writable.clone(),
            readable: footprint.for_commands.clone(),
            secrets: self.project.secrets.clone(),
        });
        let is_full = mechanism.guarantees_read_only() && agent.kind.wraps_commands;
        (Some(sandbox), if is_full { Sandboxing::Full } else { Sandboxing::WritesOnly })
    }
}

fn confine(
    spec: &mut Spec,
    agent: &Agent,
    footprint: Footprint,
    unseen: Vec<PathBuf>,
    sandbox: &WorkspaceSandbox,
    broker: &Broker,
) -> Result<()> {
    // Only what exists can be made writable.
    footprint.folders.iter().try_for_each(|folder| folders::create_private(folder))?;
    footprint
        .files
        .iter()
        .filter(|file| !file.exists())
        .try_for_each(|file| folders::create_with(file, "{}"))?;
    footprint
        .expected
        .iter()
        .filter(|(file, _)| !file.exists())
        .try_for_each(|(file, text)| folders::create_with(file, text))?;
    let own = [footprint.folders, footprint.files, vec![broker.agent_tmp()]].concat();
    let files = AgentFiles { own, settings: footprint.settings, unseen };
    let confined = if agent.kind.wraps_commands {
        sandbox.confine_agent(&files).map(|it| spec.confinement = Some(it))
    } else {
        broker.confine_with_commands(spec, &files)
    };
    confined.map_err(|error| {
        Failure::of(Problem::Sandbox, format!("The agent cannot be confined: {error}."))
    })
}
