//! Starts a conversation's agent, confined, with a broker for its commands.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use countersign_agents::{
    Adapter, Credentials, Environment, FOLLOW_UP, Footprint, Running, Setting,
};
use countersign_core::action::Mode;
use countersign_core::limits;
use countersign_core::scope::Scope;
use countersign_host::network::Network;
use countersign_host::process::{self, Kept, Spec, Wrapping};
use countersign_host::sandbox::{self, AgentFiles, Fence, Mechanism, Sandbox, WorkspaceSandbox};
use countersign_host::shell::{self, Broker};
use countersign_host::watch::{self, Tap, Watch, Watcher};
use countersign_host::{file_facts, folders};
use countersign_policy::blocked;
use countersign_policy::gate::Sandboxing;
use countersign_protocol::Problem;
use tokio::sync::mpsc;

use super::{Instructions, imports};
use crate::agents::Profile;
use crate::config::{Policy, Switch};
use crate::conversation::context::Context;
use crate::conversation::lending::Closing;
use crate::conversation::workplace::Workplace;
use crate::failure::{Failure, Result, fail};
use crate::mailbox::Mailbox;
use crate::project::Project;
use crate::script::Shell;

/// What a process was started with. When any of it changes, the next turn gets a new process.
#[derive(Clone, PartialEq)]
pub struct Recipe {
    pub model: Option<String>,
    mode: Mode,
    pub policy: Arc<Policy>,
    workplace: Workplace,
    /// A sandbox holds on to the folder that it was given, even once another has taken its place.
    folder: Option<(u64, Option<SystemTime>)>,
    /// For an agent that shares its commands' sandbox, which cannot take in a folder as it runs.
    included: Vec<PathBuf>,
}

impl Recipe {
    /// Why a process of the `earlier` recipe has to go, as the subject of a sentence.
    pub fn change_from(&self, earlier: &Self) -> &'static str {
        if self.mode != earlier.mode {
            "The change of mode"
        } else if self.model != earlier.model {
            "The change of model"
        } else if self.policy != earlier.policy {
            "The change to your config"
        } else {
            "The agent's restart"
        }
    }
}

/// A copy of what starting an agent depends on, so that it can be done off the loop. Its methods block.
pub struct Launcher {
    pub project: Arc<Project>,
    pub profile: Profile,
    pub recipe: Recipe,
    mode: Mode,
    scope: Scope,
    session: Option<String>,
    /// Where in that session to go on from, after a rewind or a fork.
    mark: Option<String>,
    was_planning: bool,
    watch_logs: PathBuf,
    offers_diagnostics: bool,
    may_delegate: bool,
}

/// What a running agent's calls are judged and run with.
pub struct Process {
    pub profile: Profile,
    pub recipe: Recipe,
    pub broker: Broker,
    pub shell: Arc<Shell>,
    pub sandbox: Option<WorkspaceSandbox>,
    pub sandboxing: Arc<Sandboxing>,
    /// Where writes to the real workspace are watched: what starts a command's watch, and the agent's own.
    pub watched: Option<(Watcher, Watch)>,
    /// Where the network can be closed to its commands.
    pub network: Option<Network>,
    /// Those that it is given with its first prompt, as it was kept from loading them.
    pub(super) instructions: Vec<Instructions>,
    /// Those outside the workspace that commands write.
    git_folders: Vec<PathBuf>,
}

pub(super) struct Started {
    pub process: Process,
    pub child: Kept,
    pub adapter: Box<dyn Adapter>,
    pub from_broker: mpsc::UnboundedReceiver<shell::Event>,
}

impl Process {
    /// What a command's watch records: the conversation's `scope`, and git's folders for it.
    pub fn watched_scope(&self, scope: Scope) -> Scope {
        Scope { included: [scope.included, self.git_folders.clone()].concat(), ..scope }
    }

    /// How far its commands can be kept from the network. `None` if they are not sandboxed.
    pub fn closing(&self) -> Option<Closing> {
        Some(match self.sandbox.as_ref()?.sandbox().mechanism() {
            _ if !self.profile.kind.wraps_commands => Closing::NotOurs,
            _ if self.network.is_some() => Closing::ByHost,
            Mechanism::SandboxExec => Closing::AllOrNothing,
            _ => Closing::Impossible,
        })
    }

    /// Whether a command would be sandboxed, and could instead run outside.
    pub fn can_leave_sandbox(&self) -> bool {
        self.sandbox.as_ref().is_some_and(|it| !it.is_draft()) && self.profile.kind.wraps_commands
    }
}

impl Launcher {
    /// This one does not block.
    pub fn new(cx: &Context) -> Result<Self> {
        let (state, is_real) = (cx.state(), cx.workplace.is_real());
        let profile = match cx.is_following_up {
            true => {
                Profile { name: FOLLOW_UP.name.into(), kind: FOLLOW_UP, config: Default::default() }
            }
            false => Profile::named(&state.agent, &cx.policy.config)?,
        };
        let recipe = Recipe {
            model: state.model.clone().or(profile.config.model.clone()),
            // An agent can go in and out of planning as it runs.
            mode: cx.mode().max(Mode::Confirm),
            policy: cx.policy.clone(),
            workplace: cx.workplace.clone(),
            folder: file_facts::identity(cx.project.root()),
            included: if profile.kind.wraps_commands { Vec::new() } else { state.included.clone() },
        };
        let recall = state.timeline.recall.as_ref().filter(|_| state.agent_session.is_none());
        let (recalled, mark) =
            recall.map(|it| (it.point.session.clone(), it.point.mark.clone())).unzip();
        Ok(Self {
            project: cx.project.clone(),
            profile,
            recipe,
            mode: cx.mode(),
            scope: cx.scope(),
            watch_logs: cx.project.folder.watched(&cx.id),
            session: state.agent_session.clone().or(recalled),
            mark,
            was_planning: state.was_planning,
            offers_diagnostics: cx.editor.shares_diagnostics() && is_real,
            may_delegate: cx.delegators.len() < limits::DELEGATION_DEPTH && is_real,
        })
    }

    /// An agent takes longer to start than its sandbox takes to try out, so both go on at once. Until this returns, nothing
    /// is said to the agent and nothing is run for it.
    pub(super) fn start(self, writes: Mailbox<watch::Event>) -> Result<Started> {
        let setup = &self.project.setup;
        let Some(likely) = self.wants_sandbox().then(|| setup.likely_sandbox()).flatten() else {
            return self.start_in(self.sandbox(), writes);
        };
        let started = self.start_in(self.sandbox_of(Ok(likely.clone())), writes.clone());
        match setup.sandbox() {
            Ok(found) if found == likely => started,
            found => {
                drop(started);
                self.start_in(self.sandbox_of(found), writes)
            }
        }
    }

    fn start_in(
        &self,
        (sandbox, sandboxing): (Option<WorkspaceSandbox>, Sandboxing),
        writes: Mailbox<watch::Event>,
    ) -> Result<Started> {
        let Self { project, profile: agent, recipe, .. } = self;
        let (setup, policy, draft) = (&project.setup, &recipe.policy, recipe.workplace.draft());
        if (recipe.mode == Mode::Draft) != draft.is_some() {
            fail!("The agent was not started, as its mode and its draft do not agree.");
        }
        let (program, mut environment, footprint) =
            (agent.program(setup)?, agent.environment(setup)?, agent.footprint(setup));
        let sandbox = draft.map(|draft| draft.sandbox().clone()).or(sandbox);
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
        let Credentials { variables, values, .. } = self.credentials();
        let credentials = Vec::from_iter(variables);
        let inherited =
            environment.iter().filter(|(name, _)| credentials.iter().any(|it| *name == &**it));
        let tokens = inherited.map(|(_, value)| value.clone()).chain(values.iter().map(Into::into));
        let mut for_commands = shell::Environment {
            secret: credentials.clone(),
            tokens: tokens.collect(),
            unset: vec!["TMPDIR".into()],
            set: environment
                .get_key_value(std::ffi::OsStr::new("TMPDIR"))
                .map(|(name, value)| (name.clone(), value.clone()))
                .into_iter()
                .collect(),
        };
        let distrusts_git = agent.kind.runs_git_unguarded && !policy.trusts(agent.kind);
        if (recipe.mode == Mode::Draft || distrusts_git) && agent.kind.wraps_commands {
            hide_repository(&mut environment, &mut for_commands);
        }
        let (broker, from_broker) = Broker::start(shell::Options {
            bash: bash.program.clone(),
            sandbox: sandbox.clone(),
            environment: for_commands,
            private_variables: countersign_agents::PRIVATE_VARIABLES,
            split_cwd_file: agent.kind.split_cwd_file,
            is_hook_input: agent.kind.is_hook_input,
        })
        .map_err(|error| {
            Failure::new(format!(
                "A temporary folder for {} cannot be made: {error}. Check TMPDIR.",
                agent.name
            ))
        })?;
        // In a draft, the project's settings are the agent's to write.
        let trusted = policy.trusts(agent.kind) && recipe.mode != Mode::Draft;
        environment.insert("TMPDIR".into(), broker.agent_tmp().into());

        // The instructions that count are the user's, and not those that the agent has written in its draft.
        let rewritten =
            draft.map(|it| Instructions::rewritten_in(it, agent.kind)).unwrap_or_default();
        let mut unreadable = imports::forbidden(&self.project, agent.kind, root)?;
        for glob in rewritten.iter().map(|it| imports::glob_of(&root.join(it))) {
            unreadable.extend([format!("{glob}/**"), glob]);
        }
        let originals =
            rewritten.iter().flat_map(|it| file_facts::files_under(&project.root().join(it)));
        let instructions = originals.filter_map(|file| Instructions::read(project, file)).collect();
        let launch = (agent.kind.launch)(Setting {
            workspace: root.into(),
            home: setup.folders.home.clone(),
            environment,
            credentials,
            model: recipe.model.clone(),
            resume: self.session.clone(),
            resume_at: self.mark.clone(),
            trusted,
            origin: project.root().into(),
            trusts_origin: policy.trusts(agent.kind),
            was_planning: self.was_planning,
            unreadable,
            offers_diagnostics: self.offers_diagnostics,
            delegates: match self.may_delegate {
                true => Profile::delegates(&agent.name, &policy.config, setup),
                false => Vec::new(),
            },
            mode: self.mode,
            arguments: agent.config.args.clone(),
            shell: bash.program.path().into(),
            shell_wrapper: broker.wrapper(),
            shell_front: broker.front(),
            scratch: broker.agent_tmp(),
            read: file_facts::contents,
            list: file_facts::paths_in,
            resolve: |path| path.canonicalize().ok(),
            explain_output: match &sandbox {
                Some(sandbox) if sandbox.is_draft() => blocked::explain_blocked_in_draft,
                Some(_) if !agent.kind.wraps_commands => blocked::explain_blocked_write,
                Some(it) if it.sandbox().mechanism() == Mechanism::SandboxExec => {
                    blocked::explain_blocked_offline
                }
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
        if !agent.kind.wraps_commands {
            broker.prepare_own_shells(&mut spec.env)?;
        }
        let unseen = self.files_to_hide(sandbox.as_ref())?;
        let (fence, mut git_folders) = (Fence::default(), Vec::new());
        if let Some(sandbox) = &sandbox {
            confine(&mut spec, agent, footprint, unseen, &broker, &fence)?;
            git_folders = sandbox.outside_git_folders();
        }
        let watched = match &mut spec.confinement {
            Some(wrapping) if draft.is_none() && policy.config.watch_writes == Switch::On => {
                self.watch(wrapping, fence, writes)?
            }
            _ => None,
        };
        let child = process::spawn(spec)
            .map_err(|error| Failure::new(format!("{program} could not be started: {error}.")))?;
        tracing::info!(%program, "started the agent");
        // The first edit needs this, and git can answer while the agent starts up.
        project.git.checked_out(project.root());
        let scratch = (recipe.mode == Mode::Draft).then(|| broker.scratch());
        let shell =
            Shell::new(bash, launch.prelude, &setup.finder(), self.project.root(), root, scratch);
        let env = || Vec::from_iter(setup.environment.clone());
        let network = agent.kind.wraps_commands.then(|| broker.network(env())).flatten();
        let process = Process {
            network,
            instructions,
            profile: agent.clone(),
            recipe: recipe.clone(),
            broker,
            shell: Arc::new(shell),
            sandbox,
            sandboxing: Arc::new(sandboxing),
            watched,
            git_folders,
        };
        Ok(Started { process, child, adapter: launch.adapter, from_broker })
    }

    fn watch(
        &self,
        agent: &mut Wrapping,
        fence: Fence,
        writes: Mailbox<watch::Event>,
    ) -> Result<Option<(Watcher, Watch)>> {
        let Some(watcher) = Watcher::new(self.project.store()?, self.watch_logs.clone()) else {
            return Ok(None);
        };
        let (watch, writes) =
            watcher.start(watch::Source::Agent, (self.scope.clone(), fence), move |event| {
                writes.send(event)
            })?;
        agent.tap = Some(match self.profile.kind.wraps_commands {
            true => Tap::without_commands(writes)?,
            false => Tap::new(Some(writes), None)?,
        });
        Ok(Some((watcher, watch)))
    }

    pub fn credentials(&self) -> Credentials {
        self.project.setup.credentials(Some(Running {
            kind: self.profile.kind,
            model: self.recipe.model.as_deref(),
            arguments: &self.profile.config.args,
            trusted_project: self
                .recipe
                .policy
                .trusts(self.profile.kind)
                .then(|| self.project.root()),
        }))
    }

    /// The files that the agent would run an untrusted project's code from. It fails if they cannot be hidden.
    fn files_to_hide(&self, sandbox: Option<&WorkspaceSandbox>) -> Result<Vec<PathBuf>> {
        let agent = &self.profile;
        let (root, home) = (self.project.root(), &self.project.setup.folders.home);
        let (names, draft) = (agent.kind.unsafe_project_files, self.recipe.workplace.draft());
        if let Some(name) =
            names.iter().find(|name| draft.is_some_and(|it| it.has_its_own(name.as_ref())))
        {
            fail!(
                "{} was not started: it could run code from `{name}`, which is new in the draft. Land or discard the draft first.",
                agent.name
            );
        }
        let is_trusted = self.recipe.policy.trusts(agent.kind) && draft.is_none();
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

    /// The sandbox of the real workspace.
    pub fn sandbox(&self) -> (Option<WorkspaceSandbox>, Sandboxing) {
        match self.wants_sandbox() {
            true => self.sandbox_of(self.project.setup.sandbox()),
            false => (None, Sandboxing::Off),
        }
    }

    fn wants_sandbox(&self) -> bool {
        self.recipe.policy.config.sandbox == Switch::On && self.mode != Mode::Dangerous
    }

    fn sandbox_of(
        &self,
        found: Result<Sandbox, sandbox::Unavailable>,
    ) -> (Option<WorkspaceSandbox>, Sandboxing) {
        let mechanism = match found {
            Ok(mechanism) => mechanism,
            Err(error) => return (None, Sandboxing::Unavailable { why: error.causes_and_fix() }),
        };
        let (setup, config) = (&self.project.setup, &self.recipe.policy.config);
        let sandbox = mechanism.for_workspace(sandbox::Options {
            workspace: self.project.root().into(),
            home: setup.folders.home.clone(),
            cache: self.project.folder.caches(),
            hidden: setup.hidden().into_iter().chain(self.credentials().files).collect(),
            writable: config.sandbox_writable.clone(),
            readable: self.profile.footprint(setup).for_commands,
            secrets: self.project.secrets.clone(),
            unmasked_variables: config.unmasked_variables.clone(),
        });
        sandbox.include(&self.scope.included);
        let is_full = mechanism.guarantees_read_only() && self.profile.kind.wraps_commands;
        (Some(sandbox), if is_full { Sandboxing::Full } else { Sandboxing::WritesOnly })
    }
}

/// An agent runs `git status` by itself, with its token and the network. A command could make that run anything, by way of a
/// repository's config, so only commands get to find one.
fn hide_repository(of_agent: &mut Environment, of_commands: &mut shell::Environment) {
    const NAME: &str = "GIT_DIR";
    let users = of_agent.insert(NAME.into(), "/dev/null".into());
    of_commands.unset.push(NAME.into());
    of_commands.set.extend(users.map(|value| (NAME.into(), value)));
}

fn confine(
    spec: &mut Spec,
    agent: &Profile,
    footprint: Footprint,
    unseen: Vec<PathBuf>,
    broker: &Broker,
    fence: &Fence,
) -> Result<()> {
    // Only what exists can be made writable.
    footprint.folders.iter().try_for_each(|folder| folders::create_private(folder))?;
    let files = footprint.files.iter().map(|file| (file, "{}"));
    for (file, text) in files.chain(footprint.expected.iter().map(|(file, text)| (file, &**text))) {
        // Another window may be making it too.
        match folders::create_with(file, text) {
            Err(error) if file.symlink_metadata().is_err() => return Err(error.into()),
            _ => {}
        }
    }
    let own = [footprint.folders, footprint.files, vec![broker.agent_tmp()]].concat();
    let files = AgentFiles { own, settings: footprint.settings, unseen };
    let confined = if agent.kind.wraps_commands {
        broker.confine(spec, &files, fence)
    } else {
        broker.confine_with_commands(spec, &files, fence)
    };
    confined.map_err(|error| {
        Failure::of(Problem::Sandbox, format!("The agent cannot be confined: {error}."))
    })
}
