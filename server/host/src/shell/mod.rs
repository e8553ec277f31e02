//! The broker, which runs an agent's commands for it.
//!
//! The agent starts the wrapper in place of each command, and the wrapper passes the request here. So Countersign is the
//! command's parent and picks its sandbox, whatever confines the agent, and what runs is the text that was granted.

mod connection;
mod direct;
mod enclosed;
mod environment;
pub(crate) mod front;
mod grants;
mod hook;
mod output;
mod own_shells;
mod run_folder;
mod script;
mod standby;
mod tee;
pub(crate) mod terminal;
pub(crate) mod wrapper;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

pub use connection::exit_code;
use countersign_core::hook::{Outcome, StartedHook};
pub use direct::Ran;
pub use environment::Environment;
pub use grants::{Confinement, Grant, GrantError, GrantId, Grants, Loan};
pub use hook::{HookRun, HookScript};
pub use output::Output;
pub use run_folder::wait_for_removals;
pub(crate) use run_folder::{RunFolder, remove_tree};
pub use script::SplitCwdFile;
use standby::Standby;
pub use terminal::Terminal;
use tokio::net::UnixListener;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{JoinHandle, JoinSet};

use crate::network::Network;
use crate::process::Spec;
use crate::programs::Program;
use crate::sandbox::{self, Fence, Session, Shadows, Tmp, WorkspaceSandbox};

const STOPPED: &str = "it was stopped";

pub struct Options {
    pub bash: Program,
    /// Without a sandbox, only [`Confinement::Unconfined`] can be granted.
    pub sandbox: Option<WorkspaceSandbox>,
    pub environment: Environment,
    /// Kept from commands, and from an agent that is confined with its commands. A final `*` stands for any ending.
    pub private_variables: &'static [&'static str],
    pub split_cwd_file: SplitCwdFile,
    /// Tells a hook that the agent starts by the start of its input.
    pub is_hook_input: Option<fn(&[u8]) -> bool>,
}

#[derive(Debug)]
pub enum Event {
    /// This event is sent once for each grant redeemed, even if the command could not start or was stopped.
    Exited {
        grant: GrantId,
        status: ExitStatus,
        /// Something that the command started still runs; [`Event::LingeringEnded`] follows.
        lingering: bool,
        /// The agent learns that the command is over when this is dropped.
        release: Release,
    },
    LingeringEnded {
        grant: GrantId,
    },
    /// The agent wants to run a script that has no grant, as it does to start a stdio MCP server.
    Ungranted {
        script: String,
        cwd: PathBuf,
        reply: Reply,
    },
    /// The agent waits for the outcome of a hook that it has started.
    Hook {
        hook: StartedHook,
        reply: oneshot::Sender<Outcome>,
    },
}

#[derive(Debug)]
pub struct Release(oneshot::Sender<String>);

impl Release {
    /// A remark is added to the command's errors, as a line of Countersign's own.
    pub fn with_remark(self, remark: Option<String>) {
        if let Some(remark) = remark {
            let _ = self.0.send(remark);
        }
    }
}

/// Says what to do with a script that has no grant. Dropping the reply refuses the script.
#[derive(Debug)]
pub struct Reply(oneshot::Sender<Handling>);

#[derive(Debug)]
enum Handling {
    RunAsServer { folder: Option<PathBuf>, named: Vec<String> },
    RunInstead(String),
    Refuse(String),
}

impl Reply {
    /// Runs the script unconfined, in `folder` or else the agent's. It sends no further events.
    ///
    /// It has the agent's environment, with only the secret variables that are in `named` or that the script names.
    pub fn run_as_server(self, folder: Option<PathBuf>, named: Vec<String>) {
        let _ = self.0.send(Handling::RunAsServer { folder, named });
    }

    /// Runs a grant's placeholder in place of the script, for an agent that cannot be handed one.
    pub fn run_instead(self, placeholder: String) {
        let _ = self.0.send(Handling::RunInstead(placeholder));
    }

    /// The wrapper prints `message` and exits with 126.
    pub fn refuse(self, message: impl Into<String>) {
        let _ = self.0.send(Handling::Refuse(message.into()));
    }
}

/// What the connections share.
struct Shared {
    bash: Program,
    environment: Environment,
    private_variables: &'static [&'static str],
    split_cwd_file: SplitCwdFile,
    grants: Grants,
    is_hook_input: Option<fn(&[u8]) -> bool>,
    session: Option<Session>,
    standby: Standby,
    agent_tmp: PathBuf,
    events: mpsc::UnboundedSender<Event>,
    stop: watch::Sender<()>,
}

impl Shared {
    fn bash_running(&self, script: OsString) -> Vec<OsString> {
        // With a socket for its input, bash would take itself for a remote shell and read ~/.bashrc.
        vec![self.bash.path().into(), "--norc".into(), "-c".into(), script]
    }

    fn redeem(&self, grant: &Grant) -> io::Result<grants::Granted> {
        self.grants.redeem(&grant.placeholder).ok_or(io::Error::other(STOPPED))
    }
}

/// Each agent process has one broker. Dropping the broker ends everything it started and removes its folder.
pub struct Broker {
    shared: Arc<Shared>,
    listener: JoinHandle<()>,
    folder: RunFolder,
}

impl Broker {
    /// Must be called inside a Tokio runtime. Only descendants of a [`crate::process::spawn`] may use the wrapper.
    pub fn start(options: Options) -> io::Result<(Self, mpsc::UnboundedReceiver<Event>)> {
        let folder = RunFolder::for_broker(options.bash.path())?;
        let socket = UnixListener::bind(folder.socket())?;
        let (events, receiver) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared {
            bash: options.bash,
            environment: options.environment.without(options.private_variables),
            private_variables: options.private_variables,
            split_cwd_file: options.split_cwd_file,
            grants: Grants::new(options.sandbox.clone()),
            is_hook_input: options.is_hook_input,
            session: options.sandbox.map(|sandbox| Session::new(sandbox, folder.for_sandbox())),
            standby: Standby::default(),
            agent_tmp: folder.agent_tmp(),
            events,
            stop: watch::Sender::new(()),
        });
        let listener = tokio::spawn(listen(socket, shared.clone()));
        Ok((Self { shared, listener, folder }, receiver))
    }

    /// The program that the agent starts in place of a command. It takes one argument, a bash script, and its path needs no quoting.
    pub fn wrapper(&self) -> PathBuf {
        self.folder.wrapper()
    }

    /// The program for an agent to take for bash, if it starts the wrapper through that.
    pub fn front(&self) -> PathBuf {
        self.folder.front()
    }

    /// The agent's `TMPDIR`. Confined commands cannot see it.
    pub fn agent_tmp(&self) -> PathBuf {
        self.folder.agent_tmp()
    }

    /// The `TMPDIR` of commands confined to the workspace.
    pub fn scratch(&self) -> PathBuf {
        self.folder.scratch()
    }

    /// The agent's and its commands' `/tmp`, if they are sandboxed.
    pub fn tmp(&self) -> Option<&Tmp> {
        self.shared.session.as_ref().map(|it| &it.tmp)
    }

    pub fn shadows(&self) -> Option<&Shadows> {
        self.shared.session.as_ref().map(|it| &it.shadows)
    }

    /// Where a command finds a `gpg` login that is lent without its keys.
    pub fn gpg_home(&self) -> Option<&Path> {
        self.shared.session.as_ref().map(Session::gpg_home)
    }

    /// Confines an agent that has its commands run here. It may write the workspace, apart from `.git`, and its own files. Blocking.
    pub fn confine(
        &self,
        agent: &mut Spec,
        files: &sandbox::AgentFiles,
        fence: &Fence,
    ) -> Result<(), sandbox::Error> {
        let confined = self.shared.session.as_ref().map(|it| it.confine_agent(agent, files, fence));
        confined.transpose().map(|wrapping| agent.confinement = wrapping)
    }

    /// Keeps the wrapper working when an upgrade has replaced or removed this program's file.
    pub fn mend_wrapper(&self) {
        if let Err(error) = self.folder.link_wrapper() {
            tracing::warn!(%error, "the wrapper may lead nowhere");
        }
    }

    /// Confines an agent that runs its commands itself as a command would be, and hides the editor from it. It may also
    /// write its own files. Blocking.
    pub fn confine_with_commands(
        &self,
        agent: &mut Spec,
        files: &sandbox::AgentFiles,
        fence: &Fence,
    ) -> Result<(), sandbox::Error> {
        let environment = Environment::default().without(self.shared.private_variables);
        agent.env = environment.apply(std::mem::take(&mut agent.env));
        let Some(session) = &self.shared.session else { return Ok(()) };
        let enclosure = session.enclose_agent(files, &agent.env, fence)?;
        environment::overlay(&mut agent.env, enclosure.variables);
        agent.confinement = Some(enclosure.wrapping);
        Ok(())
    }

    /// What closes the network to its commands, if it can be closed. `env` is the user's. Blocking.
    pub fn network(&self, env: Vec<(OsString, OsString)>) -> Option<Network> {
        Network::new(self.shared.session.as_ref()?.network_options(env))
    }

    /// The grants can be cloned, to grant off the main loop.
    pub fn grants(&self) -> &Grants {
        &self.shared.grants
    }

    /// See [`Grants::grant`].
    pub fn grant(&self, command: &str, confinement: Confinement) -> Result<Grant, GrantError> {
        self.grants().grant(command, confinement)
    }

    /// The agent is about to be given this grant. What it returns begins to build the sandbox meanwhile.
    pub fn expect(&self, grant: GrantId) -> impl FnOnce() + Send + use<> {
        self.mend_wrapper();
        let shared = Arc::downgrade(&self.shared);
        move || {
            if let Some(shared) = shared.upgrade() {
                Standby::begin(&shared, grant);
            }
        }
    }

    /// Ends every granted command and what lingers from it. Their events still come; MCP servers go on.
    pub fn stop_commands(&self) {
        self.shared.stop.send_replace(());
        self.shared.standby.discard();
        if let Some(session) = &self.shared.session {
            session.end_processes();
        }
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.grants().revoke_all(&[]);
        self.stop_commands();
        self.listener.abort();
        if let Some(shadows) = self.shadows() {
            shadows.close();
        }
        self.folder.also_removes = self.tmp().map(Tmp::made).unwrap_or_default();
    }
}

async fn listen(socket: UnixListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = socket.accept() => match accepted {
                Ok((wrapper, _)) => _ = connections.spawn(connection::serve(wrapper, shared.clone())),
                Err(error) => {
                    tracing::warn!(%error, "the broker could not accept a connection");
                    // Such errors, like running out of descriptors, would repeat at once.
                    tokio::time::sleep(countersign_core::limits::STOP_GRACE_TIME).await;
                }
            },
            Some(served) = connections.join_next() => if let Ok(Err(error)) = served {
                tracing::warn!(%error, "the broker dropped a connection");
            },
        }
    }
}

fn random_hex() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}
