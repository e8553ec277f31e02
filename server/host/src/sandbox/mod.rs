//! Confines commands and the agent with what the system offers: bubblewrap, Landlock or `sandbox-exec`.

mod bubblewrap;
mod caches;
mod draft;
mod fence;
mod git;
mod git_guard;
#[cfg(target_os = "linux")]
mod landlock;
mod layout;
mod masks;
mod mount_view;
mod namespaces;
#[cfg(target_os = "linux")]
mod redirect;
#[cfg(target_os = "linux")]
pub(crate) mod reports;
mod restrictions;
mod reused;
mod seatbelt;
#[cfg(target_os = "linux")]
pub(crate) mod seccomp;
mod session;
mod shadows;
pub(crate) mod sockets;
mod steering;
mod tmp;
mod workspace;

use std::path::{Path, PathBuf};
use std::{fmt, io};

use bubblewrap::Bubblewrap;
pub use caches::ToolStore;
use countersign_core::limits::{AGENT_STDERR_BYTES, SANDBOX_PROBE_TIME};
pub(crate) use draft::{Files, stand_ins_of_draft};
pub use fence::Fence;
pub use git_guard::Unguarded;
use layout::{Layout, Purpose};
pub(crate) use mount_view::{MountView, Overlay, run_holder};
#[cfg(target_os = "linux")]
pub(crate) use namespaces::NamespaceHolder;
use namespaces::Namespaces;
pub(crate) use namespaces::run_init;
pub(crate) use restrictions::Restrictions;
pub(crate) use reused::run_forker;
pub(crate) use session::{Enclosure, Folders, Session};
pub use shadows::{Rewritten, Role, Shadows};
pub use steering::SteeringFiles;
pub use tmp::{Tmp, TmpEntry};
pub use workspace::{AgentFiles, Options, WorkspaceSandbox};

use crate::process::Wrapping;
use crate::process::job::Job;
use crate::process::launch::Launch;
use crate::process::processor::SameProcessor;
use crate::programs::Finder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    Bubblewrap,
    Landlock,
    SandboxExec,
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "Landlock",
            Self::SandboxExec => "sandbox-exec",
        })
    }
}

/// No mechanism works here.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "no sandbox is available: {causes}. {} To run commands unconfined instead, set `sandbox = \"off\"` in your \
     Countersign config.",
    fix()
)]
pub struct Unavailable {
    causes: String,
}

impl Unavailable {
    pub fn causes_and_fix(&self) -> String {
        format!("{}. {}", self.causes, fix())
    }
}

fn fix() -> &'static str {
    let is_container =
        ["/.dockerenv", "/run/.containerenv"].iter().any(|it| Path::new(it).exists())
            || std::env::var_os("container").is_some();
    match (cfg!(target_os = "linux"), is_container) {
        (true, false) => {
            "Install bubblewrap with your package manager; on Ubuntu 24.04, also load the `bwrap-userns-restrict` profile \
             from `apparmor-profiles`."
        }
        (true, true) => {
            "This is a container, where installing bubblewrap is not enough. Also start it with `--security-opt \
             seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined` (`runArgs` in \
             devcontainer.json), or leave the confining to the container."
        }
        (false, _) => "Start the editor outside any other sandbox.",
    }
}

/// Why one command cannot be confined as asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} cannot keep a command read-only on this system")]
    NoReadOnlyGuarantee(Mechanism),
    #[error(transparent)]
    SecretsUnmasked(#[from] crate::secrets::Unmasked),
    #[error(
        "the workspace {} is too wide to sandbox, as it holds {}; open a project folder instead, or run the command \
         outside the sandbox",
        workspace.display(),
        holds.display()
    )]
    TooWide { workspace: PathBuf, holds: PathBuf },
    #[error(
        "git's hooks cannot be guarded, as its config is too large or has too many includes at {}; shorten it, or run \
         the command outside the sandbox",
        .0.display()
    )]
    GitConfigUnread(PathBuf),
    #[error("the sandbox could not be set up: {0}")]
    Io(#[from] io::Error),
}

#[derive(Clone, Debug, PartialEq)]
enum Backend {
    Bubblewrap(Bubblewrap),
    #[cfg(target_os = "linux")]
    Landlock {
        abi: i32,
    },
    SandboxExec,
}

/// A mechanism, and how to use it here.
#[derive(Clone, Debug, PartialEq)]
pub struct Sandbox {
    backend: Backend,
    /// Why a stronger mechanism is not in use.
    passed_over: Vec<String>,
}

impl Sandbox {
    /// The strongest mechanism, if it is installed. Only [`Self::probe`] shows that it works. Blocking.
    pub fn strongest(finder: &Finder) -> Option<Self> {
        let backend = match cfg!(target_os = "macos") {
            true => Backend::SandboxExec,
            false => Backend::Bubblewrap(Bubblewrap::of(&finder.find("bwrap").ok()?)),
        };
        Some(Self { backend, passed_over: Vec::new() })
    }

    /// Tries each mechanism with a real run, beginning with the `strongest`. Blocks for some tens of milliseconds.
    pub fn probe(strongest: Option<Self>) -> Result<Self, Unavailable> {
        let next_best = |it: &Self| match &it.backend {
            Backend::Bubblewrap(way) => {
                Some(Self { backend: Backend::Bubblewrap(way.next_best()?), ..it.clone() })
            }
            _ => None,
        };
        let mut causes = vec!["bubblewrap (`bwrap`) is not installed".to_owned()];
        for sandbox in std::iter::successors(strongest, next_best) {
            match Self::trial(sandbox.backend.clone()) {
                Ok(_) => return Ok(sandbox),
                Err(cause) => causes = vec![format!("{} failed ({cause})", sandbox.mechanism())],
            }
        }
        #[cfg(target_os = "linux")]
        match landlock::abi().and_then(|abi| Self::trial(Backend::Landlock { abi })) {
            Ok(backend) => return Ok(Self { backend, passed_over: causes }),
            Err(cause) => causes.push(format!("Landlock cannot be used ({cause})")),
        }
        Err(Unavailable { causes: causes.join(", and ") })
    }

    fn trial(backend: Backend) -> Result<Backend, String> {
        let run = |purpose| -> Result<(), Box<dyn std::error::Error>> {
            let namespaces = if purpose == Purpose::Command {
                backend.start_namespaces(&Layout::new(purpose))?
            } else {
                None
            };
            let wrapping = backend.wrap(&Layout::new(purpose), namespaces.as_ref())?;
            let argv = ["/bin/sh", "-c", ":"].map(Into::into).into();
            let launch = Launch { job: Job::new(argv, Vec::new(), "/"), wrapping };
            let output =
                crate::process::capture(launch, &[], SANDBOX_PROBE_TIME, AGENT_STDERR_BYTES)?;
            match String::from_utf8_lossy(&output.stderr).trim() {
                _ if output.status.success() => Ok(()),
                "" => Err(output.status.to_string().into()),
                complaint => Err(complaint.into()),
            }
        };
        let run = |purpose| run(purpose).map_err(|error| error.to_string());
        // An agent is starting meanwhile, so these share one processor. Each waits for the kernel while the other runs.
        let _same_processor = SameProcessor::hold();
        std::thread::scope(|scope| {
            let read_only = scope.spawn(|| run(Purpose::ReadOnlyCommand));
            let writing = run(Purpose::Command);
            read_only.join().unwrap_or_else(|_| Err("its trial crashed".into())).and(writing)
        })?;
        Ok(backend)
    }

    pub fn mechanism(&self) -> Mechanism {
        match self.backend {
            Backend::Bubblewrap(_) => Mechanism::Bubblewrap,
            #[cfg(target_os = "linux")]
            Backend::Landlock { .. } => Mechanism::Landlock,
            Backend::SandboxExec => Mechanism::SandboxExec,
        }
    }

    /// Whether a read-only command really gets a read-only workspace, no network and no secret files.
    pub fn guarantees_read_only(&self) -> bool {
        self.mechanism() == Mechanism::SandboxExec || Restrictions::CAN_FILTER_CALLS
    }

    /// Whether other users' files, root's included, seem to be nobody's.
    fn hides_owners(&self) -> bool {
        matches!(&self.backend, Backend::Bubblewrap(it) if it.user_namespace)
    }

    /// What this mechanism does not protect, as sentences for `doctor`.
    pub fn limits(&self) -> Vec<String> {
        let mut limits: Vec<_> = self
            .passed_over
            .iter()
            .map(|cause| format!("A weaker sandbox is in use: {cause}. {}", fix()))
            .collect();
        let own = match self.backend {
            Backend::Bubblewrap(_) => Vec::new(),
            #[cfg(target_os = "linux")]
            Backend::Landlock { abi } => landlock::limits(abi),
            Backend::SandboxExec => seatbelt::LIMITS.to_vec(),
        };
        limits.extend(own.into_iter().map(str::to_owned));
        limits.push(
            "Approved commands can read most of your files, though not your logins.".to_owned(),
        );
        if self.mechanism() != Mechanism::SandboxExec && !crate::watch::is_possible() {
            limits.push(
                "Approved commands have the whole network. Closing it takes Linux 5.19, and no other listener to system calls.".to_owned(),
            );
        }
        if !self.guarantees_read_only() {
            limits.push(
                "Read-only commands ask, because they cannot be cut off from sockets here."
                    .to_owned(),
            );
        }
        limits
    }

    /// Applies the mechanism to one workspace.
    pub fn for_workspace(&self, options: Options) -> WorkspaceSandbox {
        WorkspaceSandbox::new(self.clone(), options)
    }
}

impl Backend {
    fn wrap(&self, layout: &Layout, shared: Option<&Namespaces>) -> io::Result<Wrapping> {
        let filter_calls =
            layout.purpose == Purpose::ReadOnlyCommand && Restrictions::CAN_FILTER_CALLS;
        match self {
            Self::Bubblewrap(bubblewrap) => Ok(Wrapping {
                restrictions: Restrictions { filter_calls, ..Restrictions::default() },
                ..bubblewrap.wrap(layout, shared)?
            }),
            #[cfg(target_os = "linux")]
            Self::Landlock { abi } => {
                let landlock = Some(landlock::rules(layout, *abi));
                let (offline, stand_ins) = (layout.offline, redirect::stand_ins(layout));
                Ok(Wrapping {
                    restrictions: Restrictions { filter_calls, offline, landlock, stand_ins },
                    ..Wrapping::default()
                })
            }
            Self::SandboxExec => Ok(Wrapping {
                around_program: seatbelt::command_line(layout),
                ..Wrapping::default()
            }),
        }
    }

    fn start_namespaces(&self, layout: &Layout) -> io::Result<Option<Namespaces>> {
        match self {
            Self::Bubblewrap(bubblewrap) => {
                let joined = layout.view.as_ref().map(|view| view.namespaces(layout.offline));
                Namespaces::start(
                    &bubblewrap.init_command_line(),
                    joined.transpose()?.unwrap_or_default(),
                )
                .map(Some)
            }
            _ => Ok(None),
        }
    }
}

/// The entries of a folder, or none if it cannot be listed.
fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}
