//! One workspace root, and what is stored for it.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use countersign_host::checkpoint::{Exclude, Store};
use countersign_host::folders::ProjectFolder;
use countersign_host::journal::{self, Stored};
use countersign_host::mentions::Index;
use countersign_host::paths::Workspace;
use countersign_policy::files::is_secret;

use crate::config::Policy;
use crate::failure::{Failure, Result, fail};
use crate::rule_book::RuleBook;
use crate::setup::{Setup, lock};

/// How often, in turns, the checkpoint store is trimmed. No checkpoint can be taken meanwhile.
const TRIM_EVERY: u32 = 10;

pub struct Project {
    pub setup: Arc<Setup>,
    pub workspace: Workspace,
    pub folder: ProjectFolder,
    pub rules: RuleBook,
    pub mentions: Index,
    store: Mutex<Option<Arc<Store>>>,
    ended_turns: AtomicU32,
}

impl Project {
    pub fn open(setup: &Arc<Setup>, root: &Path) -> Result<Arc<Self>> {
        let workspace = Workspace::new(root).map_err(|error| unusable(root, error))?;
        let folder = setup.folders.project(&workspace);
        Ok(Arc::new(Self {
            setup: setup.clone(),
            rules: RuleBook::new(folder.rules()),
            mentions: Index::new(workspace.clone()),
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
        self.root().metadata().map_err(|error| unusable(self.root(), error))?;
        Policy::load(&self.setup.folders, self.root())
    }

    pub fn store(&self) -> Result<Arc<Store>> {
        let mut opened = lock(&self.store);
        if let Some(store) = &*opened {
            return Ok(store.clone());
        }
        let setup = self.setup.clone();
        let exclude = Exclude {
            path: Box::new(is_secret),
            content: Box::new(move |bytes| setup.redactor().finds(bytes)),
        };
        let store = Store::open(self.folder.checkpoints(), self.workspace.clone(), exclude)?;
        Ok(opened.insert(Arc::new(store)).clone())
    }

    /// To be asked once at the end of each turn, of any conversation.
    pub fn is_due_a_trim(&self) -> bool {
        self.ended_turns.fetch_add(1, Ordering::Relaxed).is_multiple_of(TRIM_EVERY)
    }

    /// Newest first.
    pub fn conversations(&self) -> Result<Vec<Stored>> {
        journal::list(&self.folder).map_err(|error| {
            Failure::new(format!("{} cannot be read: {error}.", self.folder.journals().display()))
        })
    }

    /// The conversation with this id, or the latest.
    pub fn conversation(&self, id: Option<&str>) -> Result<Stored> {
        match (
            self.conversations()?.into_iter().find(|stored| id.is_none_or(|id| stored.id == id)),
            id,
        ) {
            (Some(stored), _) => Ok(stored),
            (None, Some(id)) => {
                fail!("There is no conversation `{id}` in {}.", self.root().display())
            }
            (None, None) => fail!("There is no conversation in {} yet.", self.root().display()),
        }
    }
}

fn unusable(root: &Path, error: std::io::Error) -> Failure {
    Failure::new(format!(
        "The workspace {} cannot be used: {error}. Open another folder.",
        root.display()
    ))
}
