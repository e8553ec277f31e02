//! A private version of a workspace for an agent to work in, and what it changed there. Every call blocks.
//!
//! A draft's folder holds an overlay's layers or a copy of the tree, and the ledger, which says what each changed file
//! started from. It needs nothing else to be reopened, however long after.

mod base;
mod collect;
mod commits;
mod copy;
mod history;
mod ledger;
mod outputs;
mod overlay;
mod rehearsal;
mod secrets;
mod stored;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use countersign_core::any_path::AnyPath;
use countersign_core::change::{Content, LeftOut};
use countersign_core::limits;
use countersign_core::version::Version;

pub use self::commits::{Commit, Commits, Steps, branch_name};
pub use self::copy::Progress;
pub use self::history::History;
use self::ledger::{Backend, Ledger};
pub use self::outputs::Output;
pub use self::secrets::SecretChange;
use crate::checkpoint::{Store, StoreError};
use crate::disk::{self, Cause, DiskError, Manner};
use crate::file_facts;
use crate::folders::{create_private, if_present, new_id, replace_durably};
use crate::paths::{self, Workspace};
use crate::sandbox::{self, Files, Mechanism, Overlay, WorkspaceSandbox};
use crate::shell::remove_tree;

/// Starts the name of a folder that is only waiting to be removed.
const DISCARDED: &str = ".discarded-";

#[derive(Clone)]
pub struct Options {
    /// The draft's own, in a folder that holds nothing but drafts.
    pub folder: PathBuf,
    pub sandbox: WorkspaceSandbox,
    pub store: Arc<Store>,
    /// Copy even where an overlay would work.
    pub always_copy: bool,
    /// The most that a copy may hold.
    pub copy_bytes: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} cannot cut commands off from the network on this system; use confirm mode")]
    NoOffline(Mechanism),
    #[error("the workspace holds Countersign's state folder; open a project folder instead")]
    HoldsState,
    #[error(
        "the workspace must be copied, because {cause}, and even without its ignored files it is past the limit of \
         {} MiB and {} files; ignore large generated files, or use confirm mode",
        bytes >> 20,
        limits::DRAFT_COPY_ENTRIES
    )]
    TooLarge { cause: String, bytes: u64 },
    #[error(
        "the draft changes more than {} files, most of them in {}; have the agent remove or ignore what is generated",
        limits::DRAFT_FILES,
        .0.display()
    )]
    TooManyChanges(PathBuf),
    #[error("the draft was stopped before it was ready")]
    Stopped,
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error(transparent)]
    Secrets(#[from] crate::secrets::Unmasked),
    #[error(transparent)]
    Path(#[from] paths::PathError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot use the draft's folder: {0}")]
    Io(#[from] io::Error),
}

/// What landing the whole draft would do, were the workspace as the draft found it.
#[derive(Debug, Default)]
pub struct Changes {
    /// Sorted by path.
    pub files: Vec<Changed>,
    /// The secret files whose stand-ins were moved or copied.
    pub secrets: Vec<SecretChange>,
    /// Changed in the draft, and never to land.
    pub left_out: Vec<LeftOut>,
    /// Each `.git` whose history changed.
    pub git: Vec<PathBuf>,
    /// Some of what is left out is more than a cache.
    pub holds_other_work: bool,
}

/// What each of a draft's changed files holds.
pub type Contents = std::collections::BTreeMap<PathBuf, Option<Content>>;

impl Changes {
    pub fn contents(&self) -> Contents {
        self.files.iter().map(|it| (it.path.clone(), it.after.content.clone())).collect()
    }
}

#[derive(Debug)]
pub struct Changed {
    pub path: PathBuf,
    pub before: Version,
    pub after: Version,
}

/// Share it between threads in an `Arc`.
pub struct Draft {
    folder: PathBuf,
    workspace: Workspace,
    /// The draft's files, as this process reaches them.
    files: Workspace,
    sandbox: WorkspaceSandbox,
    store: Arc<Store>,
    ledger: Mutex<Ledger>,
}

impl Draft {
    /// Replaces whatever is in the folder. While a copy is made, `progress` hears of it, and says whether to go on.
    pub fn create(
        options: Options,
        progress: &mut dyn FnMut(Progress) -> bool,
    ) -> Result<Self, Error> {
        let mechanism = options.sandbox.sandbox().mechanism();
        if mechanism == Mechanism::Landlock && !options.sandbox.sandbox().guarantees_read_only() {
            return Err(Error::NoOffline(mechanism));
        }
        if options.folder.starts_with(options.sandbox.root()) {
            return Err(Error::HoldsState);
        }
        discard(&options.folder)?;
        let created = Self::fill(&options, progress);
        if created.is_err() {
            discard(&options.folder)?;
        }
        created
    }

    fn fill(options: &Options, progress: &mut dyn FnMut(Progress) -> bool) -> Result<Self, Error> {
        create_private(&options.folder)?;
        let (snapshot, git) = (options.store.snapshot()?, options.store.git());
        let refs = git.repository_around(options.sandbox.root()).and_then(|it| git.refs(&it));
        let overlaid = if options.always_copy {
            Err(io::Error::other("the config asks for copies"))
        } else {
            stage(options, &Backend::Overlay)
        };
        let (backend, sandbox) = match overlaid {
            Ok(sandbox) => (Backend::Overlay, sandbox),
            Err(cause) => {
                let backend = copy::make(options, cause.to_string(), progress)?;
                (backend.clone(), stage(options, &backend)?)
            }
        };
        let ledger = Ledger::new(backend, snapshot, refs);
        ledger.save(&options.folder)?;
        Self::new(options, sandbox, ledger)
    }

    /// The draft that an earlier process left, if it finished making one.
    pub fn reopen(options: Options) -> Result<Option<Self>, Error> {
        let Some(ledger) = if_present(Ledger::load(&options.folder))? else { return Ok(None) };
        Self::new(&options, stage(&options, &ledger.backend)?, ledger).map(Some)
    }

    fn new(options: &Options, sandbox: WorkspaceSandbox, ledger: Ledger) -> Result<Self, Error> {
        Ok(Self {
            folder: options.folder.clone(),
            workspace: Workspace::new(options.sandbox.root())?,
            files: Workspace::unresolved(&sandbox.reach_root()),
            sandbox,
            store: options.store.clone(),
            ledger: Mutex::new(ledger),
        })
    }

    /// Confines the agent, and its broker's commands, to the draft.
    pub fn sandbox(&self) -> &WorkspaceSandbox {
        &self.sandbox
    }

    /// Where the agent finds the draft: at the workspace's own path, if there are mounts to put it there.
    pub fn root(&self) -> &Path {
        self.sandbox.root()
    }

    /// How a copy falls short of an overlay, as sentences. An overlay has none.
    pub fn caveats(&self) -> Vec<String> {
        let Backend::Copy { cause, has_ignored, .. } = &self.ledger().backend else {
            return Vec::new();
        };
        let mut caveats = vec![format!("This draft is a copy of the workspace, because {cause}.")];
        caveats.extend((!has_ignored).then(|| "Ignored files were too large to copy.".to_owned()));
        caveats
    }

    /// Where a path of the agent's leads in the draft, as a path of the real workspace if it stays inside.
    pub fn resolve(&self, absolute: &Path) -> io::Result<PathBuf> {
        let moved = |path: &Path, from: &Path, to: &Path| match path.strip_prefix(from) {
            Ok(relative) => to.components().chain(relative.components()).collect(),
            Err(_) => path.to_owned(),
        };
        let real = self.workspace.root();
        let resolved = paths::resolve_through(absolute, &|path| {
            moved(&moved(path, self.root(), real), real, self.files.root())
        })?;
        Ok(moved(&resolved, self.root(), real))
    }

    /// Whether a path leads to something in the draft, and not to where it leads in the workspace.
    pub fn has_its_own(&self, relative: &Path) -> bool {
        let real = self.workspace.root();
        let Ok(target) = self.resolve(&self.root().join(relative)) else { return true };
        let reached = target.strip_prefix(real).map(|inside| self.files.root().join(inside));
        reached.as_ref().unwrap_or(&target).exists()
            && real.join(relative).canonicalize().ok() != Some(target)
    }

    /// Whether the draft has nothing at all at this path.
    pub fn lacks(&self, relative: &Path) -> bool {
        let found = self.files.root().join(relative).symlink_metadata();
        found.is_err_and(|it| it.kind() == io::ErrorKind::NotFound)
    }

    /// The bytes of an ordinary file in the draft, or `None` when it is missing.
    pub fn read(&self, relative: &Path) -> Result<Option<Vec<u8>>, DiskError> {
        disk::read_in(&self.files, relative)
    }

    /// What the draft was given in place of a secret file, if it was.
    pub fn stand_in(&self, relative: &Path) -> Option<Vec<u8>> {
        file_facts::contents(&sandbox::stand_ins_of_draft(&self.folder).join(relative))
    }

    /// Makes an agent's edit, if the file still holds `old`. `to` moves it.
    pub fn edit(
        &self,
        relative: &Path,
        old: &Version,
        new: &Version,
        to: Option<&Path>,
    ) -> Result<(), Error> {
        let _one_at_a_time = self.ledger();
        let path = self.files.root().join(relative);
        if disk::is_read_only(&path) {
            return Err(Cause::ReadOnly.at(relative).into());
        }
        let Some(to) = to else { return self.replace(relative, &old.content, new, Manner::EDIT) };
        let moved = Version::file(
            new.bytes.clone(),
            file_facts::mode(&path).unwrap_or(Version::USUAL_MODE),
        );
        self.replace(to, &None, &moved, Manner { sets_mode: true, ..Manner::EDIT })?;
        self.replace(relative, &old.content, &Version::default(), Manner::EDIT)
    }

    /// Notes for later rounds that the user has rejected or amended something in these files.
    pub fn overrule(&self, paths: Vec<PathBuf>, has_commits: bool) -> Result<(), Error> {
        let mut ledger = self.ledger();
        ledger.overruled.extend(paths.into_iter().map(AnyPath));
        ledger.has_overruled_commits |= has_commits;
        Ok(ledger.save(&self.folder)?)
    }

    pub fn is_overruled(&self, relative: &Path) -> bool {
        self.ledger().overruled.contains(&AnyPath(relative.into()))
    }

    /// Makes a changed file hold `new`, as the user wants it, and start from `base`, the version of theirs that they made it from.
    pub fn rewrite(&self, relative: &Path, base: &Version, new: &Version) -> Result<(), Error> {
        let mut ledger = self.ledger();
        self.restore(&mut ledger)?;
        let found = disk::version(&self.files, relative).map_err(|cause| cause.at(relative))?;
        self.replace(relative, &found.content, new, Manner::IN_DRAFT)?;
        if ledger.bases.get(&AnyPath(relative.into())) != Some(&base.content) {
            if let Some(digest) = base.digest() {
                replace_durably(&Ledger::blob(&self.folder, digest), &base.bytes)?;
            }
            ledger.bases.insert(AnyPath(relative.into()), base.content.clone());
            ledger.save(&self.folder)?;
        }
        Ok(())
    }

    fn replace(
        &self,
        relative: &Path,
        expected: &Option<Content>,
        new: &Version,
        manner: Manner,
    ) -> Result<(), Error> {
        let replaced = disk::replace(&self.files, relative, expected, new, manner);
        Ok(replaced.map(drop).map_err(|cause| cause.at(relative))?)
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn workspace_overlay(folder: &Path, workspace: &Path) -> Overlay {
    Overlay {
        cover: Some(sandbox::stand_ins_of_draft(folder)),
        real: workspace.to_owned(),
        folder: folder.join("overlay"),
    }
}

fn stage(options: &Options, backend: &Backend) -> io::Result<WorkspaceSandbox> {
    let Options { folder, sandbox, .. } = options;
    let folder = folder.canonicalize()?;
    let files = match backend {
        Backend::Overlay => Files::Overlay(workspace_overlay(&folder, sandbox.root())),
        Backend::Copy { .. } => Files::Copy(copy::tree(&folder, sandbox.root())),
    };
    sandbox.staged(files, &folder)
}

/// Ends the draft in `folder`, if there is one, in a single step. Its files are removed in the background, along with any
/// that an earlier process did not get to.
pub fn discard(folder: &Path) -> io::Result<()> {
    if_present(fs::rename(folder, folder.with_file_name(format!("{DISCARDED}{}", new_id()?))))?;
    let entries = folder.parent().and_then(|parent| parent.read_dir().ok());
    let discarded: Vec<_> = (entries.into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(DISCARDED.as_bytes()))
        .map(|entry| entry.path())
        .collect();
    if !discarded.is_empty() {
        std::thread::Builder::new().spawn(move || {
            for error in discarded.iter().filter_map(|folder| remove_tree(folder).err()) {
                tracing::debug!(%error, "a discarded draft is left for later");
            }
        })?;
    }
    Ok(())
}
