//! Single-use permissions to run one exact command.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use countersign_core::limits::COMMAND_BYTES;
use countersign_core::logins::Logins;
use tokio::sync::watch;

use super::Output;
use crate::gpg::Gpg;
use crate::keyring::Lookup;
use crate::sandbox::{self, Fence, ToolStore, Unguarded, WorkspaceSandbox};
use crate::secrets::Mask;
use crate::watch::Tap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confinement {
    /// Nothing writable, no network, secret files masked.
    ReadOnly,
    /// The workspace, the scratch folder and the tool caches are writable. In a draft, secret files are masked.
    Workspace,
    /// Like `Workspace`, with no network.
    Offline,
    Unconfined,
}

/// Unique within its broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GrantId(pub u64);

#[derive(Clone, Debug)]
pub struct Grant {
    pub id: GrantId,
    /// What the agent is told to run. Anywhere but through the wrapper, it fails.
    pub placeholder: String,
    stop: watch::Sender<Option<String>>,
}

impl Grant {
    /// Ends its command and what lingers from that. The `remark` goes with the command's errors, unless it is empty.
    pub fn stop(&self, remark: &str) {
        self.stop.send_replace(Some(remark.into()));
    }

    pub(super) async fn stopped(&self) {
        let _ = self.stop.subscribe().wait_for(Option::is_some).await;
    }
}

/// What a command in the real workspace gets of the user's.
#[derive(Clone, Default)]
pub struct Loan {
    pub logins: Logins,
    pub lookups: Vec<Lookup>,
    /// With this, the `gpg` login is lent without its keys.
    pub gpg: Option<Gpg>,
    pub stores: Vec<ToolStore>,
    pub unguarded: Unguarded,
    /// It is told what the command's sandbox has come to be.
    pub fence: Fence,
    /// It has more than every command has, so the others must not look into it.
    pub is_private: bool,
    /// It reaches only this machine. This is for the sandbox of macOS, which has no gate.
    pub stays_local: bool,
    /// It is the user's own hook, so it keeps their secret variables even in a draft.
    pub is_hook: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum GrantError {
    #[error("the command is longer than {COMMAND_BYTES} bytes")]
    TooLong,
    #[error("the command holds a NUL character, which no shell can run")]
    Nul,
    #[error("there is no sandbox to run the command in")]
    NoSandbox,
    #[error("a command cannot leave the sandbox in a draft, as it would change the real files")]
    InDraft,
    #[error(transparent)]
    Sandbox(#[from] sandbox::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Clone)]
pub(super) struct Granted {
    pub id: GrantId,
    /// Carries the command's text to the shell. Its name cannot be guessed.
    pub variable: String,
    pub command: String,
    pub confinement: Confinement,
    pub secret_files: Vec<Mask>,
    pub tap: Option<Tap>,
    pub loan: Loan,
    pub output: Option<Arc<Output>>,
    pub stop: watch::Sender<Option<String>>,
}

impl Granted {
    pub fn placeholder(&self) -> String {
        format!("eval \"${{{}?}}\"", self.variable)
    }
}

#[derive(Default)]
struct Table {
    issued: u64,
    unused: Vec<Granted>,
}

/// A handle on a broker's grants that can be sent to another thread.
#[derive(Clone)]
pub struct Grants {
    table: Arc<Mutex<Table>>,
    sandbox: Option<WorkspaceSandbox>,
}

impl Grants {
    pub(super) fn new(sandbox: Option<WorkspaceSandbox>) -> Self {
        Self { table: Arc::default(), sandbox }
    }

    /// For [`Confinement::ReadOnly`] this blocks while it looks for the workspace's secret files.
    pub fn grant(&self, command: &str, confinement: Confinement) -> Result<Grant, GrantError> {
        if command.len() > COMMAND_BYTES {
            return Err(GrantError::TooLong);
        }
        if command.contains('\0') {
            return Err(GrantError::Nul);
        }
        let sandbox = self.sandbox.as_ref().ok_or(GrantError::NoSandbox);
        let confinement = match (confinement, sandbox.as_ref().is_ok_and(|it| it.is_draft())) {
            (Confinement::Unconfined, true) => return Err(GrantError::InDraft),
            (Confinement::ReadOnly, true) => Confinement::Offline,
            (confinement, _) => confinement,
        };
        let secret_files = match confinement {
            Confinement::ReadOnly => sandbox?.secret_files()?,
            Confinement::Workspace | Confinement::Offline => {
                sandbox?.check_width().map(|()| Vec::new())?
            }
            Confinement::Unconfined => Vec::new(),
        };
        let variable = format!("COUNTERSIGN_GRANT_{}", super::random_hex()?);

        let mut table = self.table();
        table.issued += 1;
        let granted = Granted {
            id: GrantId(table.issued),
            variable,
            command: command.into(),
            confinement,
            secret_files,
            tap: None,
            loan: Loan::default(),
            output: None,
            stop: watch::Sender::new(None),
        };
        let grant = Grant {
            id: granted.id,
            placeholder: granted.placeholder(),
            stop: granted.stop.clone(),
        };
        table.unused.push(granted);
        Ok(grant)
    }

    /// Has the calls of an unused grant's command listened to.
    pub fn watch(&self, id: GrantId, tap: Tap) {
        if let Some(granted) = self.table().unused.iter_mut().find(|granted| granted.id == id) {
            granted.tap = Some(tap);
        }
    }

    /// Has what an unused grant's command prints copied to `output`.
    pub fn copy_output(&self, id: GrantId, output: Arc<Output>) {
        if let Some(granted) = self.table().unused.iter_mut().find(|granted| granted.id == id) {
            granted.output = Some(output);
        }
    }

    /// For an unused grant's command.
    pub fn lend(&self, id: GrantId, loan: Loan) {
        if let Some(granted) = self.table().unused.iter_mut().find(|granted| granted.id == id) {
            granted.loan = loan;
        }
    }

    /// Says whether the grant was still unused, in which case its command has not run and never will.
    pub fn revoke(&self, id: GrantId) -> bool {
        self.take(|granted| granted.id == id).is_some()
    }

    /// Returns the grants that were still unused, apart from those that are `kept`.
    pub fn revoke_all(&self, kept: &[GrantId]) -> Vec<GrantId> {
        self.table().unused.extract_if(.., |it| !kept.contains(&it.id)).map(|it| it.id).collect()
    }

    pub(super) fn peek(&self, id: GrantId) -> Option<Granted> {
        self.table().unused.iter().find(|granted| granted.id == id).cloned()
    }

    pub(super) fn redeem(&self, script: &str) -> Option<Granted> {
        self.take(|granted| script.contains(&granted.variable))
    }

    fn take(&self, wanted: impl Fn(&Granted) -> bool) -> Option<Granted> {
        let mut table = self.table();
        let position = table.unused.iter().position(wanted)?;
        Some(table.unused.remove(position))
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
