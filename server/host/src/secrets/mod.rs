//! Which of a workspace's files are secret, and what a command that runs unasked is shown in their place.
//!
//! A file is secret if it has a secret's name and holds something that is not committed. Every call blocks.

mod dropped;
mod objects;
mod stand_in;
pub(crate) mod variables;
mod walk;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use countersign_core::limits::{MASKED_FILES, WALK_TIME};

use self::dropped::Dropped;
use self::objects::{Concealed, Copies, Origin};
pub(crate) use self::stand_in::StandIn;
use self::walk::Walk;
use crate::git::{Git, Object, Repository, Tracked, Versions};
use crate::ignores::Rules;
use crate::{file_facts, paths};

/// What the policy says about secret files.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// Whether a path is a secret's. One in the workspace is given relative to it.
    pub is_named: fn(&Path) -> bool,
    /// A file's bytes with whatever is secret written over, given the bytes that are committed.
    pub conceal: fn(&Path, bytes: &[u8], committed: &[u8]) -> Vec<u8>,
    /// Whether bytes that `conceal` leaves alone hold something that it wrote earlier.
    pub is_concealed: fn(&[u8]) -> bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the workspace's secret files could not all be masked: {0}")]
pub struct Unmasked(pub(crate) String);

/// A file that must not be read.
#[derive(Clone, Debug)]
pub struct Mask {
    /// With no symlink in it.
    pub path: PathBuf,
    /// A folder, a nameless object, or a file that cannot be read, has none.
    pub(crate) stand_in: Option<Arc<StandIn>>,
    pub(crate) role: Role,
}

/// What a masked file is to git.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Untracked,
    /// Git compares it with its index, or with what is committed.
    Tracked,
    Pack,
    /// A loose object that no commit has, so nothing tells whether it is a secret. It must seem absent, since git would
    /// take a stand-in for those bytes when it is given them again.
    Nameless,
    /// The index holds no secret. Its stand-in only keeps git from taking another for a change.
    Index,
}

/// Clones share what has been found.
#[derive(Clone, Debug)]
pub struct Secrets {
    workspace: PathBuf,
    git: Git,
    policy: Policy,
    walk: Arc<Mutex<Walk>>,
    /// By the top of each checkout.
    histories: Arc<Mutex<HashMap<PathBuf, Arc<History>>>>,
    copies: Arc<Mutex<Copies>>,
    /// By the top of each checkout.
    dropped: Arc<Mutex<HashMap<PathBuf, Dropped>>>,
}

/// What git holds of the files with a secret's name, by their paths from the top of the checkout.
#[derive(Debug)]
struct History {
    tracked: Arc<Tracked>,
    files: BTreeMap<PathBuf, Versions>,
    stashed: Vec<(PathBuf, Object)>,
}

impl History {
    fn has_committed(&self, bytes: &[u8]) -> bool {
        self.files.values().any(|versions| versions.committed == bytes)
    }
}

impl Secrets {
    /// `workspace` has no symlink in it.
    pub fn new(workspace: &Path, git: Git, policy: Policy) -> Self {
        let (walk, histories, copies, dropped) = Default::default();
        Self { workspace: workspace.to_owned(), git, policy, walk, histories, copies, dropped }
    }

    pub(crate) fn policy(&self) -> Policy {
        self.policy
    }

    /// Takes a path relative to the workspace. A file that does not exist yet goes by its name alone.
    pub fn is_secret(&self, relative: &Path) -> bool {
        let path = self.workspace.join(relative);
        let is_plain_file = || path.is_file() && path.canonicalize().is_ok_and(|it| it == path);
        (self.policy.is_named)(relative) && (!is_plain_file() || self.mask(&path, &path).is_some())
    }

    /// Whether a file with a secret's name would have nothing to hide if it held `bytes`, as when a committed one is moved.
    /// One that was made from a stand-in has nothing to hide either, and must not pass for the real file.
    pub fn is_public(&self, relative: &Path, bytes: &[u8]) -> bool {
        let history = self
            .git
            .repository_around(&self.workspace.join(relative))
            .and_then(|it| self.history(&it));
        history.is_some_and(|it| it.has_committed(bytes))
            || (self.policy.conceal)(relative, bytes, &[]) == bytes
                && !(self.policy.is_concealed)(bytes)
    }

    /// Every secret file, and the copies of those in git that a read-only command can name. See [`Self::expect`].
    pub fn masks(&self, time: Duration) -> Result<Vec<Mask>, Unmasked> {
        self.find_masks(time, false)
    }

    /// The secret files that `git diff` could print, and git's own copies of any. So is one that `is_added`, unless it is ignored.
    pub fn seen_by_git(
        &self,
        is_added: impl Fn(&Path) -> bool,
        time: Duration,
    ) -> Result<Vec<PathBuf>, Unmasked> {
        let is_ignored = |path: &Path| {
            let inside = path.ancestors().skip(1).take_while(|it| it.starts_with(&self.workspace));
            let enter = |rules: Rules, folder| rules.entering(folder).with_file_of(folder, folder);
            let above = Rules::above(&self.git, &self.workspace);
            Vec::from_iter(inside).into_iter().rfold(above, enter).ignores(path, false)
        };
        let is_seen = |Mask { path, role, .. }: &Mask| match role {
            Role::Nameless | Role::Index => false,
            _ if paths::is_in_git(path) => true,
            _ => *role == Role::Tracked || is_added(path) && !is_ignored(path),
        };
        Ok(self.masks(time)?.into_iter().filter(is_seen).map(|it| it.path).collect())
    }

    /// A command in a draft can read all of git's store, so whatever was dropped in it is masked as well.
    pub(crate) fn masks_for_draft(&self) -> Result<Vec<Mask>, Unmasked> {
        self.find_masks(WALK_TIME, true)
    }

    fn find_masks(&self, time: Duration, is_for_draft: bool) -> Result<Vec<Mask>, Unmasked> {
        let deadline = Deadline { started: Instant::now(), time };
        let mut walk = self.walk.lock().unwrap_or_else(PoisonError::into_inner);
        let mut named = walk.find(&self.workspace, self.policy.is_named, &deadline)?;
        drop(walk);
        named.extend(self.around_workspace());

        let mut masks = Vec::new();
        for name in &named {
            deadline.check()?;
            masks.extend(name.canonicalize().ok().and_then(|path| self.mask(name, &path)));
            if masks.len() > MASKED_FILES {
                return Err(Unmasked(format!("there are more than {MASKED_FILES}")));
            }
        }
        let files = masks.len();
        for repository in self.repositories_around(&named) {
            masks.extend(self.in_store(&repository, &masks[..files], is_for_draft)?);
        }
        Ok(masks)
    }

    /// With the workspace's own.
    fn repositories_around(&self, paths: &[PathBuf]) -> Vec<Arc<Repository>> {
        let paths = paths.iter().chain([&self.workspace]);
        let mut repositories: Vec<_> =
            paths.filter_map(|it| self.git.repository_around(it)).collect();
        repositories.sort_by(|a, b| a.top.cmp(&b.top));
        repositories.dedup_by(|a, b| a.top == b.top);
        repositories
    }

    /// The files with a secret's name in the rest of the checkout that `git diff` shows, or that tools look upwards for.
    fn around_workspace(&self) -> BTreeSet<PathBuf> {
        let Some(repository) = self.git.repository_around(&self.workspace) else {
            return BTreeSet::new();
        };
        let history = self.history(&repository);
        let tracked =
            history.iter().flat_map(|it| it.files.keys()).map(|name| repository.top.join(name));
        let above =
            self.workspace.ancestors().skip(1).take_while(|it| it.starts_with(&repository.top));
        let entries = above.flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
        let above = entries
            .filter(|it| (self.policy.is_named)(it.file_name().as_ref()))
            .map(|it| it.path());
        tracked
            .chain(above)
            .filter(|path| !path.starts_with(&self.workspace) && path.is_file())
            .collect()
    }

    /// For a file of the user's own, of which nothing counts as committed.
    pub(crate) fn mask_in_home(&self, name: &Path) -> Option<Mask> {
        let path = name.canonicalize().ok()?;
        let concealed = (self.policy.conceal)(name, &file_facts::contents(&path)?, &[]);
        Some(Mask { stand_in: StandIn::new(&path, concealed), path, role: Role::Untracked })
    }

    /// `None` if the file has nothing to hide. `name` is `path`, or a symlink to it.
    fn mask(&self, name: &Path, path: &Path) -> Option<Mask> {
        // What a link leads to may be committed in a private repository, such as one for dotfiles.
        let is_own = |it: &Arc<Repository>| {
            it.top.starts_with(&self.workspace)
                || self.workspace.starts_with(&it.top)
                    && (name == path || path.starts_with(&self.workspace))
        };
        let history = self.git.repository_around(path).filter(is_own);
        let history =
            history.and_then(|it| Some((path.strip_prefix(&it.top).ok()?, self.history(&it)?)));
        let versions = history.as_ref().and_then(|(path, history)| history.files.get(*path));
        let is_tracked =
            history.as_ref().is_some_and(|(path, history)| history.tracked.holds(path));
        let stand_in = match file_facts::contents(path) {
            None => StandIn::for_large(path),
            Some(bytes) => {
                let committed = versions.map_or(&[][..], |it| &it.committed);
                let concealed = (self.policy.conceal)(name, &bytes, committed);
                if concealed == bytes
                    || history.as_ref().is_some_and(|(_, it)| it.has_committed(&bytes))
                {
                    return None;
                }
                StandIn::new(path, concealed)
            }
        };
        let role = if is_tracked { Role::Tracked } else { Role::Untracked };
        Some(Mask { path: path.to_owned(), stand_in, role })
    }

    /// The masks for what `repository` holds of secret files, given the masks of the files themselves.
    fn in_store(
        &self,
        repository: &Repository,
        files: &[Mask],
        is_for_draft: bool,
    ) -> Result<Vec<Mask>, Unmasked> {
        let unanswered = || Unmasked("git did not say which of them are committed".into());
        let history = self.history(repository).ok_or_else(unanswered)?;
        let as_they_are: Vec<_> = files
            .iter()
            .filter_map(|Mask { path, .. }| {
                let name = path.strip_prefix(&repository.top).ok()?;
                Some((name, Object::new(repository, file_facts::contents(path)?)))
            })
            .collect();
        let staged = |name: &Path| history.files.get(name)?.only_staged.as_ref();

        let mut dropped = self.dropped.lock().unwrap_or_else(PoisonError::into_inner);
        let dropped = dropped.entry(repository.top.clone()).or_default();
        if is_for_draft {
            dropped.search(self, repository).ok_or_else(|| Unmasked::in_dropped("did not say"))?;
        }

        let names = history.files.keys();
        let all = (names.filter_map(|name| Some((&**name, staged(name)?, Origin::Staged))))
            .chain(history.stashed.iter().map(|(name, it)| (&**name, it, Origin::Stashed)))
            .chain(as_they_are.iter().map(|(name, it)| (*name, it, Origin::Dropped)))
            .chain(dropped.stashed.iter().map(|(name, it)| (&**name, it, Origin::Dropped)));
        let mut concealed: Vec<Concealed<'_>> = Vec::new();
        for (name, Object { id, bytes }, origin) in all {
            let committed = history.files.get(name).map_or(&[][..], |it| &it.committed);
            let object =
                Object { id: id.clone(), bytes: (self.policy.conceal)(name, bytes, committed) };
            if object.bytes != *bytes && concealed.iter().all(|it| it.object.id != *id) {
                concealed.push(Concealed { name, origin, object });
            }
        }
        let mut copies = self.copies.lock().unwrap_or_else(PoisonError::into_inner);
        let survey = is_for_draft.then_some(&dropped.survey);
        let mut masks = copies.masks(&self.git, repository, &concealed, survey)?;
        let unchanged = as_they_are.iter().filter(|(name, object)| staged(name) == Some(object));
        masks.extend(objects::mask_index(repository, unchanged));
        Ok(masks)
    }

    fn history(&self, repository: &Repository) -> Option<Arc<History>> {
        let tracked = self.git.tracked(repository, &repository.index);
        let mut histories = self.histories.lock().unwrap_or_else(PoisonError::into_inner);
        let all = Path::new("");
        let names: Vec<&Path> = match histories.get(&repository.top) {
            Some(known) if Arc::ptr_eq(&known.tracked, &tracked) => return Some(known.clone()),
            // Most writes of the index leave its names alone, and matching them all again takes long.
            Some(known) if known.tracked.fingerprint(all) == tracked.fingerprint(all) => {
                known.files.keys().map(PathBuf::as_path).collect()
            }
            _ => tracked.paths().filter(|path| (self.policy.is_named)(path)).collect(),
        };
        let ask = |names: &[&Path]| -> Option<Vec<_>> {
            let versions = self.git.versions(repository, names)?;
            Some(names.iter().map(PathBuf::from).zip(versions).collect())
        };
        let mut files: BTreeMap<_, _> =
            names.iter().map(|it| (it.into(), Versions::default())).collect();
        if !names.is_empty() {
            // A partial clone may lack the files that are not checked out, and an older git then gives up.
            let present = || names.iter().copied().filter(|it| repository.top.join(it).exists());
            files.extend(ask(&names).or_else(|| ask(&Vec::from_iter(present())))?);
        }
        let stashed = self.git.stashed(repository, self.policy.is_named)?;
        let history = Arc::new(History { tracked, files, stashed });
        histories.insert(repository.top.clone(), history.clone());
        Some(history)
    }
}

struct Deadline {
    started: Instant,
    time: Duration,
}

impl Deadline {
    fn check(&self) -> Result<(), Unmasked> {
        if self.started.elapsed() <= self.time {
            return Ok(());
        }
        let limit = humantime::format_duration(self.time);
        Err(Unmasked(format!("looking for them took more than {limit}")))
    }
}
