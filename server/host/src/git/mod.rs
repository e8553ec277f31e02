//! Asks the user's own git what a repository ignores, tracks and has committed, and has it undo a turn or land a
//! draft's commits. Every call blocks.
//!
//! The repository may be hostile. So only plain commands are used, with the ways in which they could start a program
//! switched off: the file system monitor, fetching a missing object and, for those that write, hooks and filters.

mod config;
mod history;
mod locks;
mod object;
mod pack;
mod quarantine;
mod refs;
mod rewrite;
mod state;
mod survey;
mod tracked;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use countersign_core::limits::{GIT_OUTPUT_BYTES, READ_ONLY_RUN_TIME};

pub(crate) use self::history::Versions;
pub(crate) use self::object::Object;
pub(crate) use self::pack::Pack;
pub(crate) use self::quarantine::{Blob, Difference, Quarantine};
pub use self::refs::CheckedOut;
pub(crate) use self::refs::Refs;
pub use self::rewrite::UNDONE;
pub use self::state::State;
pub(crate) use self::survey::{Id, Survey};
pub(crate) use self::tracked::Tracked;
use crate::file_facts::{self, Stamp};
use crate::process::{self, Spec};
use crate::programs::Finder;
pub(crate) use locks::is_git;

/// Clones share their answers, which hold until a file behind them changes. The default finds no repository.
#[derive(Clone, Debug, Default)]
pub struct Git(Option<Arc<Shared>>);

#[derive(Debug)]
struct Shared {
    finder: Finder,
    env: Vec<(OsString, OsString)>,
    /// By the top folder of a checkout. `None` is a `.git` that git does not take for a repository.
    repositories: Answers<Option<Arc<Repository>>>,
    /// By index file.
    indexes: Answers<Arc<Tracked>>,
    /// By the top folder of a checkout.
    states: Answers<Arc<State>>,
}

#[derive(Debug)]
pub(crate) struct Repository {
    pub top: PathBuf,
    pub index: PathBuf,
    pub objects: PathBuf,
    /// `core.excludesFile` and `info/exclude`. The later one overrides the earlier.
    pub exclude_files: [PathBuf; 2],
    pub ignores_case: bool,
    uses_sha256: bool,
}

impl Repository {
    /// Git's own folder for this checkout, and the one that all its checkouts share.
    pub fn folders(&self) -> Option<[PathBuf; 2]> {
        let folder_of = |file: &Path| file.parent()?.canonicalize().ok();
        Some([folder_of(&self.index)?, folder_of(&self.objects)?])
    }
}

impl Git {
    /// `env` is the user's environment, from which only the whereabouts of their git config are taken.
    pub fn new(finder: Finder, env: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let is_wanted = |name: &OsStr| {
            name == "HOME"
                || name == "XDG_CONFIG_HOME"
                || name.as_bytes().starts_with(b"GIT_CONFIG_")
        };
        let mut env: Vec<_> = env.into_iter().filter(|(name, _)| is_wanted(name)).collect();
        env.push(("GIT_ALLOW_PROTOCOL".into(), "".into()));
        env.push(("GIT_NO_LAZY_FETCH".into(), "1".into()));
        let (repositories, indexes, states) = Default::default();
        Self(Some(Arc::new(Shared { finder, env, repositories, indexes, states })))
    }

    /// The repository whose checkout starts at `top`, if one does.
    pub(crate) fn repository(&self, top: &Path) -> Option<Arc<Repository>> {
        let shared = self.0.as_ref()?;
        top.join(".git").symlink_metadata().ok()?;
        shared.repositories.get(top, || shared.open(top))?
    }

    /// The innermost repository whose checkout holds `path`.
    pub(crate) fn repository_around(&self, path: &Path) -> Option<Arc<Repository>> {
        path.ancestors().find_map(|folder| self.repository(folder))
    }

    /// The files in `index`, which is the repository's own or a draft's version of it.
    pub(crate) fn tracked(&self, repository: &Repository, index: &Path) -> Arc<Tracked> {
        let Some(shared) = self.0.as_ref().filter(|_| index.is_file()) else {
            return Arc::default();
        };
        let list = || {
            let sources = vec![stamped(index.to_owned())];
            let mut spec = shared.spec(&repository.top, &["ls-files", "-z", "--cached"])?;
            spec.env.push(("GIT_INDEX_FILE".into(), index.into()));
            Some((Arc::new(Tracked::new(run(spec, &[])?.unwrap_or_default())), sources))
        };
        shared.indexes.get(index, list).unwrap_or_default()
    }

    /// Whether `path` is tracked, or is a folder with something tracked in it.
    pub(crate) fn tracks(&self, path: &Path) -> bool {
        path.parent().and_then(|folder| self.repository_around(folder)).is_some_and(|repository| {
            let tracked = self.tracked(&repository, &repository.index);
            path.strip_prefix(&repository.top).is_ok_and(|it| tracked.holds(it))
        })
    }

    /// The settings that git has in `folder`, in order. A key with no value has `true`.
    pub fn settings(&self, folder: &Path) -> Vec<(String, String)> {
        let top = self.repository_around(folder).map_or(folder.to_owned(), |it| it.top.clone());
        let list =
            |shared: &Arc<Shared>| run(shared.spec(&top, &["config", "-z", "--list"])?, &[])?;
        let listing = self.0.as_ref().filter(|_| top.is_dir()).and_then(list).unwrap_or_default();
        config::parse(&listing)
    }

    /// How to run a plain command in the checkout at `top`.
    pub(crate) fn spec(&self, top: &Path, args: &[&str]) -> Option<Spec> {
        self.0.as_ref()?.spec(top, args)
    }

    /// What a command prints, if it succeeds.
    fn ask(&self, repository: &Repository, args: &[&str], input: &[u8]) -> Option<Vec<u8>> {
        run(self.0.as_ref()?.spec(&repository.top, args)?, input)?
    }
}

impl Shared {
    fn spec(&self, top: &Path, args: &[&str]) -> Option<Spec> {
        let common = ["--git-dir=.git", "--work-tree=.", "--no-pager", "-c", "core.fsmonitor="];
        let program = self.finder.find("git").ok()?;
        let path = ("PATH".into(), self.finder.search_path());
        Some(Spec {
            program,
            args: common.iter().chain(args).map(Into::into).collect(),
            env: self.env.iter().cloned().chain([path]).collect(),
            cwd: top.to_owned(),
            confinement: None,
        })
    }

    fn open(&self, top: &Path) -> Option<(Option<Arc<Repository>>, Sources)> {
        let names = ["index", "objects", "info/exclude", "config", "HEAD"];
        let args: Vec<_> = ["rev-parse"]
            .into_iter()
            .chain(names.iter().flat_map(|it| ["--git-path", it]))
            .collect();
        let printed = run(self.spec(top, &args)?, &[])?.unwrap_or_default();
        let paths = printed.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        let paths: Vec<_> = paths.map(|line| top.join(OsStr::from_bytes(line))).collect();
        let Ok([index, objects, info_exclude, config, head]) = <[PathBuf; 5]>::try_from(paths)
        else {
            return Some((None, [".git", ".git/config"].map(|it| stamped(top.join(it))).into()));
        };

        let variable = |name: &str| {
            let set = self.env.iter().find(|(set, value)| set == name && !value.is_empty());
            set.map(|(_, value)| PathBuf::from(value))
        };
        let home = variable("HOME").unwrap_or_default();
        let users = variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("git");
        // A conditional include may depend on the branch.
        let mut files = vec![config, head, home.join(".gitconfig"), users.join("config")];
        let mut repository = Repository {
            top: top.to_owned(),
            index,
            objects,
            exclude_files: [users.join("ignore"), info_exclude],
            ignores_case: false,
            uses_sha256: false,
        };
        let listing = run(self.spec(top, &["config", "-z", "--show-origin", "--list"])?, &[])?;
        let mut fields = listing.as_deref().unwrap_or_default().split(|byte| *byte == 0);
        while let Some((origin, setting)) = fields.next().zip(fields.next()) {
            files.extend(origin.strip_prefix(b"file:").map(|it| top.join(OsStr::from_bytes(it))));
            let mut parts = setting.splitn(2, |byte| *byte == b'\n');
            match (parts.next().unwrap_or_default(), parts.next()) {
                (b"core.excludesfile", Some(value)) => {
                    let path = Path::new(OsStr::from_bytes(value));
                    repository.exclude_files[0] =
                        path.strip_prefix("~").map_or_else(|_| top.join(path), |it| home.join(it));
                }
                (b"core.ignorecase", value) => {
                    let no: [&[u8]; 5] = [b"", b"0", b"false", b"no", b"off"];
                    repository.ignores_case = value
                        .is_none_or(|value| !no.iter().any(|it| it.eq_ignore_ascii_case(value)));
                }
                (b"extensions.objectformat", Some(b"sha256")) => repository.uses_sha256 = true,
                _ => {}
            }
        }
        files.sort();
        files.dedup();
        Some((Some(Arc::new(repository)), files.into_iter().map(stamped).collect()))
    }
}

/// `None` if git gave no answer, and `Some(None)` if its answer was a failure.
fn run(spec: Spec, input: &[u8]) -> Option<Option<Vec<u8>>> {
    let output = process::run_with_input(spec, input, READ_ONLY_RUN_TIME, GIT_OUTPUT_BYTES);
    let output = output.inspect_err(|error| tracing::warn!(%error, "git gave no answer")).ok()?;
    Some(output.status.success().then_some(output.stdout))
}

/// The files that an answer rests on, as they were.
type Sources = Vec<(PathBuf, Option<Stamp>)>;

fn stamped(path: PathBuf) -> (PathBuf, Option<Stamp>) {
    let stamp = file_facts::stamp(&path);
    (path, stamp)
}

#[derive(Debug)]
struct Answers<T>(Mutex<HashMap<PathBuf, (T, Sources)>>);

impl<T> Default for Answers<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Answers<T> {
    fn get(&self, about: &Path, ask: impl FnOnce() -> Option<(T, Sources)>) -> Option<T> {
        let mut answers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((answer, sources)) = answers.get(about)
            && sources.iter().all(|(path, stamp)| file_facts::stamp(path) == *stamp)
        {
            return Some(answer.clone());
        }
        let (answer, sources) = ask()?;
        answers.retain(|about, _| about.exists());
        answers.insert(about.to_owned(), (answer.clone(), sources));
        Some(answer)
    }
}
