//! One workspace root, and what is stored for it.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use countersign_core::visible;
use countersign_host::checkpoint::{Exclude, Store};
use countersign_host::folders::ProjectFolder;
use countersign_host::git::Git;
use countersign_host::journal::{self, Stored};
use countersign_host::mentions::Index;
use countersign_host::paths::Workspace;
use countersign_host::secrets::{self, Secrets};
use countersign_policy::conceal::{conceal, is_concealed};
use countersign_policy::files::is_secret;

use crate::config::Policy;
use crate::failure::{Failure, Result, fail};
use crate::own_setup::trust;
use crate::rule_book::RuleBook;
use crate::setup::{Setup, cached};

/// How often, in turns, the checkpoint store is trimmed. No checkpoint can be taken meanwhile.
const TRIM_EVERY: u32 = 10;

pub struct Project {
    pub setup: Arc<Setup>,
    pub workspace: Workspace,
    pub folder: ProjectFolder,
    pub rules: RuleBook,
    pub mentions: Index,
    pub secrets: Secrets,
    pub git: Git,
    store: Mutex<Option<Arc<Store>>>,
    ended_turns: AtomicU32,
}

impl Project {
    pub fn open(setup: &Arc<Setup>, root: &Path) -> Result<Arc<Self>> {
        let workspace = Workspace::new(root).map_err(|error| unusable(root, error))?;
        if workspace.root().to_str().is_none() {
            fail!(
                "The workspace {} cannot be used: its path is not UTF-8, and agents name files in text. Rename the folder, or move the project.",
                visible::path(workspace.root())
            );
        }
        let folder = setup.folders.project(&workspace);
        let git = Git::new(setup.finder(), setup.environment.clone());
        let policy = secrets::Policy { is_named: is_secret, conceal, is_concealed };
        Ok(Arc::new(Self {
            setup: setup.clone(),
            rules: RuleBook::new(folder.rules()),
            mentions: Index::new(workspace.clone(), git.clone()),
            secrets: Secrets::new(workspace.root(), git.clone(), policy),
            git,
            workspace,
            folder,
            store: Mutex::default(),
            ended_turns: AtomicU32::new(0),
        }))
    }

    /// The project of the current folder, for the command line.
    pub fn here() -> Result<Arc<Self>> {
        let root = std::env::current_dir()?;
        Self::open(&Setup::new(std::slice::from_ref(&root))?, &root)
    }

    pub fn root(&self) -> &Path {
        self.workspace.root()
    }

    /// Read afresh, so that a change to the config needs no restart.
    pub fn policy(&self) -> Result<Policy> {
        let configured = self.configured()?;
        Ok(Policy { trusted_setups: trust::holding(self)?, ..configured })
    }

    /// What the config files say. Unlike [`Self::policy`], it reads no trusted set-up, and so lists none.
    pub fn configured(&self) -> Result<Policy> {
        self.root().metadata().map_err(|error| unusable(self.root(), error))?;
        Policy::load(&self.setup.folders, self.root())
    }

    pub fn store(&self) -> Result<Arc<Store>> {
        cached(&self.store, || self.open_store().map(Arc::new))
    }

    fn open_store(&self) -> Result<Store> {
        let (setup, by_name, by_bytes) =
            (self.setup.clone(), self.secrets.clone(), self.secrets.clone());
        let exclude = Exclude {
            git: self.git.clone(),
            path: Box::new(move |path| by_name.is_secret(path)),
            is_harmless: Box::new(move |path, bytes| by_bytes.is_public(path, bytes)),
            content: Box::new(move |bytes| setup.redactor().finds(bytes)),
        };
        Ok(Store::open(self.folder.checkpoints(), self.workspace.clone(), exclude)?)
    }

    /// To be called once at the end of each turn, of any conversation.
    pub fn trim_checkpoints_if_due(self: &Arc<Self>) {
        let is_due = self.ended_turns.fetch_add(1, Ordering::Relaxed).is_multiple_of(TRIM_EVERY);
        let project = self.clone();
        tokio::task::spawn_blocking(move || {
            let trimmed = project.store().and_then(|store| {
                if is_due || store.has_grown() {
                    store.collect_garbage()?;
                    store.collect_garbage_in(
                        project.setup.folders.projects().map(|it| it.checkpoints()),
                    )?;
                }
                Ok(())
            });
            if let Err(failure) = trimmed {
                tracing::warn!(%failure, "the checkpoints were not trimmed");
            }
        });
    }

    /// Newest first.
    pub fn conversations(&self) -> Result<Vec<Stored>> {
        journal::list(&self.folder).map_err(|error| {
            Failure::new(format!("{} cannot be read: {error}.", self.folder.journals().display()))
        })
    }

    /// The conversation with this id, or the latest.
    pub fn conversation(&self, id: Option<&str>) -> Result<Stored> {
        let found = self.conversations()?.into_iter().find(|it| id.is_none_or(|id| it.id == id));
        let root = self.root().display();
        match (found, id) {
            (Some(stored), _) => Ok(stored),
            (None, Some(id)) => fail!("There is no conversation `{id}` in {root}."),
            (None, None) => fail!("There is no conversation in {root} yet."),
        }
    }
}

fn unusable(root: &Path, error: std::io::Error) -> Failure {
    let root = visible::path(root);
    Failure::new(format!("The workspace {root} cannot be used: {error}. Open another folder."))
}
