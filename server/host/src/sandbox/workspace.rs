//! What may be read and written for one workspace: by its agent, its commands and its read-only commands.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::DirBuilder;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use countersign_core::limits::{FILE_BYTES, READ_ONLY_RUN_TIME, SECRET_WALK_TIME};

use super::draft::DraftPlace;
use super::git::{Repositories, nested_checkouts, projects};
use super::layout::{Access, Layout, Purpose};
use super::mount_view::MountView;
use super::{Error, Mechanism, Sandbox, entries, sockets};
use crate::logins::Whereabouts;
use crate::process::launch::Launch;
use crate::process::{self, Output, RunError, Spec};
use crate::programs::{self, Program};
use crate::secrets::{Mask, Role, Secrets, Unmasked};

/// Paths are absolute. Those that do not exist are passed over until they do.
#[derive(Clone, Debug)]
pub struct Options {
    pub workspace: PathBuf,
    pub home: PathBuf,
    /// Each workspace's tool caches get a folder in here. It may be inside a hidden folder.
    pub cache: PathBuf,
    /// Commands can neither read nor write these, and the agent cannot write them unless they are its own.
    pub hidden: Vec<PathBuf>,
    /// `sandbox_writable`.
    pub writable: Vec<PathBuf>,
    /// Readable although inside a hidden folder.
    pub readable: Vec<PathBuf>,
    pub secrets: Secrets,
    /// `unmasked_variables`.
    pub unmasked_variables: Vec<String>,
}

/// What is particular to one agent's confinement. Paths that do not exist are passed over.
#[derive(Clone, Debug, Default)]
pub struct AgentFiles {
    /// Files and folders that it may write.
    pub own: Vec<PathBuf>,
    /// Read-only although inside `own`.
    pub settings: Vec<PathBuf>,
    /// What it must not read. Landlock cannot do this inside the workspace.
    pub unseen: Vec<PathBuf>,
}

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct WorkspaceSandbox {
    pub(super) sandbox: Sandbox,
    pub(super) options: Arc<Options>,
    pub(super) draft: Option<Arc<DraftPlace>>,
    /// The other folders that commands may write.
    pub(super) included: Arc<Mutex<Vec<PathBuf>>>,
    /// The checkouts that were found below the workspace, and below each of those.
    nested: Arc<Mutex<BTreeMap<PathBuf, Vec<PathBuf>>>>,
}

impl WorkspaceSandbox {
    pub(super) fn new(sandbox: Sandbox, mut options: Options) -> Self {
        for path in [&mut options.workspace, &mut options.home] {
            *path = path.canonicalize().unwrap_or_else(|_| path.clone());
        }
        options.cache.push(&blake3::hash(options.workspace.as_os_str().as_bytes()).to_hex()[..16]);
        Self {
            sandbox,
            options: Arc::new(options),
            draft: None,
            included: Arc::default(),
            nested: Arc::default(),
        }
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// From the next command on, these are the folders that commands may write besides the workspace.
    pub fn include(&self, folders: &[PathBuf]) {
        *self.included.lock().unwrap_or_else(PoisonError::into_inner) = folders.into();
    }

    fn included(&self) -> Vec<PathBuf> {
        self.included.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The git folders outside the workspace that its commands write. Blocking.
    pub fn outside_git_folders(&self) -> Vec<PathBuf> {
        Repositories::find(&self.options.workspace, &[], &self.options.home).outside
    }

    /// The agent may write the workspace, apart from `.git`, and its own files.
    pub(super) fn agent_layout(&self, files: &AgentFiles) -> Result<Layout, Error> {
        let mut layout = Layout::new(Purpose::Agent);
        layout.view = self.view().cloned();
        self.open_workspace(&mut layout)?;
        let repositories = self.repositories();
        let guarded = self
            .options
            .hidden
            .iter()
            .filter(|hidden| !files.own.iter().any(|own| hidden.starts_with(own)));
        guarded.chain(&repositories.markers).for_each(|path| layout.protect(path));
        self.open_agents_files(&mut layout, files);
        Ok(layout)
    }

    pub(super) fn open_agents_files(&self, layout: &mut Layout, files: &AgentFiles) {
        files.own.iter().for_each(|path| layout.allow(path, Access::Write));
        files.settings.iter().for_each(|path| layout.protect(path));
        files.unseen.iter().for_each(|path| layout.hide(path));
        if self.sandbox.mechanism() == Mechanism::SandboxExec {
            layout.allow(&self.options.home.join(KEYCHAINS), Access::Write);
        }
    }

    /// Runs a program of our own choosing in the workspace, with nothing writable and no network, so that whatever a
    /// hostile git config makes it run does no harm. Secret files are not masked, as `git status` must see them. Blocking.
    pub fn run_read_only(
        &self,
        program: &Program,
        args: &[impl AsRef<OsStr>],
    ) -> Result<Output, RunError> {
        if !self.sandbox.guarantees_read_only() {
            return Err(
                io::Error::other(Error::NoReadOnlyGuarantee(self.sandbox.mechanism())).into()
            );
        }
        let mut layout = self.read_only_layout(&[]);
        layout.allow(program.path(), Access::Read);
        let path = std::env::join_paths(
            program.path().parent().into_iter().chain(["/usr/bin", "/bin"].map(Path::new)),
        );
        let env = [
            ("HOME", self.options.home.clone().into()),
            ("PATH", path.unwrap_or_default()),
            ("GIT_OPTIONAL_LOCKS", OsString::from("0")),
        ];
        let spec = Spec {
            program: program.clone(),
            args: args.iter().map(Into::into).collect(),
            env: env.map(|(name, value)| (name.into(), value)).into(),
            cwd: self.options.workspace.clone(),
            confinement: Some(self.sandbox.backend.wrap(&layout, None)?),
        };
        process::capture(Launch::from(spec), &[], READ_ONLY_RUN_TIME, FILE_BYTES)
    }

    /// The files to mask for a read-only command. Blocking.
    pub(crate) fn secret_files(&self) -> Result<Vec<Mask>, Error> {
        if !self.sandbox.guarantees_read_only() {
            return Err(Error::NoReadOnlyGuarantee(self.sandbox.mechanism()));
        }
        let masks = self.options.secrets.masks(SECRET_WALK_TIME)?;
        // This mechanism can only refuse a read, which would make git fail.
        let is_refused = self.sandbox.mechanism() == Mechanism::SandboxExec;
        if is_refused && masks.iter().any(|mask| mask.role != Role::Untracked) {
            return Err(Unmasked("git tracks one that has uncommitted changes".into()).into());
        }
        Ok(masks)
    }

    pub(super) fn read_only_layout(&self, env: &[(OsString, OsString)]) -> Layout {
        let mut layout = Layout::new(Purpose::ReadOnlyCommand);
        layout.allow(&self.options.workspace, Access::Read);
        let around = [self.repositories().outside, self.included()].concat();
        around.iter().for_each(|folder| layout.allow(folder, Access::Read));
        layout.hide_credentials(self.whereabouts(env));
        self.hide_private(&mut layout);
        layout
    }

    /// Git's files are yet to be guarded. Blocking.
    pub(super) fn command_layout(
        &self,
        view: Option<&Arc<MountView>>,
        repositories: &Repositories,
    ) -> Result<Layout, Error> {
        if let Some(file) = &repositories.unread {
            return Err(Error::GitConfigUnread(file.clone()));
        }
        let mut layout = Layout::new(Purpose::Command);
        DirBuilder::new().recursive(true).mode(0o700).create(self.cache())?;
        layout.allow(self.cache(), Access::Write);
        match &self.draft {
            Some(_) => repositories.outside.iter().for_each(|it| layout.allow(it, Access::Read)),
            None => (self.extra_writable().chain(&repositories.outside).chain(&self.included()))
                .for_each(|path| layout.allow(path, Access::Write)),
        }
        if let Some(view) = view {
            layout.open_view(view);
        }
        self.open_workspace(&mut layout)?;
        self.hide_private(&mut layout);
        Ok(layout)
    }

    pub(super) fn whereabouts<'a>(&'a self, env: &'a [(OsString, OsString)]) -> Whereabouts<'a> {
        Whereabouts { home: &self.options.home, workspace: &self.options.workspace, env }
    }

    /// Where tools keep what cannot go to their real caches.
    pub(super) fn cache(&self) -> &Path {
        self.draft.as_ref().map_or(&self.options.cache, |draft| &draft.cache)
    }

    /// A command could redirect a path that passes through the workspace.
    pub(super) fn extra_writable(&self) -> impl Iterator<Item = &PathBuf> {
        let workspace = std::slice::from_ref(&self.options.workspace);
        self.options.writable.iter().filter(|path| !programs::touches(path, workspace))
    }

    /// Fails if the workspace holds something that this mechanism could then not keep from being written.
    pub(crate) fn check_width(&self) -> Result<(), Error> {
        let Options { workspace, home, hidden, .. } = &*self.options;
        let inside =
            |path: &&PathBuf| path.canonicalize().as_ref().unwrap_or(path).starts_with(workspace);
        let holds = if workspace.parent().is_none() {
            Some(home)
        } else if self.sandbox.mechanism() == Mechanism::Landlock {
            [home].into_iter().chain(hidden).find(inside)
        } else {
            None
        };
        holds.map_or(Ok(()), |holds| {
            Err(Error::TooWide { workspace: workspace.clone(), holds: holds.clone() })
        })
    }

    fn open_workspace(&self, layout: &mut Layout) -> Result<(), Error> {
        let Options { workspace, home, .. } = &*self.options;
        self.check_width()?;
        layout.allow(self.root(), Access::Write);
        if self.root() != workspace {
            layout.allow(workspace, Access::Read);
        }
        if home.starts_with(workspace) {
            // Shell start-up files, and the programs and settings of other tools.
            let settings =
                entries(home).filter(|entry| entry.file_name().as_bytes().starts_with(b"."));
            settings
                .filter(|entry| entry.file_name() != ".git")
                .for_each(|entry| layout.protect(&entry.path()));
        }
        // The agent runs this file for each command.
        layout.protect(&crate::helper::executable()?);
        Ok(())
    }

    fn hide_private(&self, layout: &mut Layout) {
        let Options { home, hidden, readable, .. } = &*self.options;
        hidden.iter().chain([&home.join(KEYCHAINS)]).for_each(|path| layout.hide(path));
        sockets::of_editor()
            .iter()
            .filter(|path| sockets::is_socket(path))
            .for_each(|path| layout.hide(path));
        readable.iter().for_each(|path| layout.allow(path, Access::Read));
    }

    /// With those at any depth, and in the included folders. The first call for a folder searches all of it.
    pub(super) fn all_repositories(&self) -> Repositories {
        let mut found = self.repositories();
        let mut nested = self.nested.lock().unwrap_or_else(PoisonError::into_inner);
        for folder in [self.options.workspace.clone()].into_iter().chain(self.included()) {
            found.add(
                &folder,
                nested.entry(folder.clone()).or_insert_with(|| nested_checkouts(&folder)),
            );
        }
        found.outside.sort();
        found.outside.dedup();
        found
    }

    pub(super) fn repositories(&self) -> Repositories {
        Repositories::find(
            &self.options.workspace,
            &projects(&self.options.workspace),
            &self.options.home,
        )
    }
}

/// Where macOS keeps logins, relative to the home folder.
const KEYCHAINS: &str = "Library/Keychains";
