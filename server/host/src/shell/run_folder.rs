//! A broker's private folder: its socket, its wrapper and the temporary files of its agent and commands.

use std::ffi::CString;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use crate::helper;
use crate::sandbox::Folders;

pub(super) const SOCKET_NAME: &str = "socket";
/// A link to the real bash, for the front.
pub(super) const BASH_NAME: &str = "bash";
const AGENT_TMP: &str = "agent";
const SCRATCH: &str = "tmp";
const READ_ONLY_SCRATCH: &str = "read-only-tmp";
const STAND_INS: &str = "stand-ins";

/// A socket's path has room for about 100 bytes, and the agent puts one of its own below ours.
const LONGEST_BASE: usize = 40;

static REMOVALS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

/// The folder is locked while in use, which tells it from one that a killed Countersign left. Dropping it removes it.
pub(crate) struct RunFolder {
    pub path: PathBuf,
    lock: Arc<File>,
    /// Temporary files that are elsewhere.
    pub also_removes: Vec<PathBuf>,
}

impl RunFolder {
    pub fn create() -> io::Result<Self> {
        let parent = users_folder()?;
        // This lock is held until the new folder is locked, so that no other Countersign takes it for abandoned.
        let creating = File::open(&parent)?;
        creating.lock()?;
        let abandoned = lock_abandoned(&parent);
        let path = parent.join(&super::random_hex()?[..8]);
        DirBuilder::new().mode(0o700).create(&path)?;
        let folder = Self::lock(path)?;
        drop(creating);
        drop(abandoned);
        Ok(folder)
    }

    pub fn for_broker(bash: &Path) -> io::Result<Self> {
        let folder = Self::create()?;
        for name in [AGENT_TMP, SCRATCH, READ_ONLY_SCRATCH] {
            DirBuilder::new().mode(0o700).create(folder.path.join(name))?;
        }
        folder.link_wrapper()?;
        DirBuilder::new().mode(0o700).create(folder.front().with_file_name(""))?;
        symlink(Path::new("..").join(helper::WRAPPER_NAME), folder.front())?;
        symlink(bash, folder.path.join(BASH_NAME))?;
        Ok(folder)
    }

    pub fn link_wrapper(&self) -> io::Result<()> {
        let (target, new) = (helper::executable()?, self.wrapper().with_extension("new"));
        if self.wrapper().read_link().is_ok_and(|it| it == target) {
            return Ok(());
        }
        symlink(target, &new).and_then(|()| fs::rename(new, self.wrapper()))
    }

    fn lock(path: PathBuf) -> io::Result<Self> {
        let lock = File::open(&path)?;
        lock.try_lock()?;
        Ok(Self { path, lock: Arc::new(lock), also_removes: Vec::new() })
    }

    pub fn socket(&self) -> PathBuf {
        self.path.join(SOCKET_NAME)
    }

    pub fn wrapper(&self) -> PathBuf {
        self.path.join(helper::WRAPPER_NAME)
    }

    pub fn front(&self) -> PathBuf {
        self.path.join(helper::FRONT_NAME)
    }

    pub fn agent_tmp(&self) -> PathBuf {
        self.path.join(AGENT_TMP)
    }

    pub fn scratch(&self) -> PathBuf {
        self.path.join(SCRATCH)
    }

    pub fn for_sandbox(&self) -> Folders {
        Folders {
            private: self.path.parent().unwrap_or(&self.path).to_owned(),
            scratch: self.scratch(),
            read_only_scratch: self.path.join(READ_ONLY_SCRATCH),
            stand_ins: self.path.join(STAND_INS),
        }
    }
}

impl Drop for RunFolder {
    /// It holds whatever commands left in `/tmp`, which may be large, so another thread removes it.
    fn drop(&mut self) {
        let (path, lock) = (self.path.clone(), self.lock.clone());
        let others = std::mem::take(&mut self.also_removes);
        let removal = std::thread::Builder::new().spawn(move || {
            for other in others {
                let _ = fs::remove_file(&other).or_else(|_| remove_tree(&other));
            }
            if let Err(error) = remove_tree(&path) {
                tracing::debug!(%error, "a run folder is left for the next start to remove");
            }
            drop(lock);
        });
        let mut removals = REMOVALS.lock().unwrap_or_else(PoisonError::into_inner);
        removals.retain(|removal| !removal.is_finished());
        removals.extend(removal);
    }
}

/// Blocks until the folders of the brokers that were dropped are gone.
pub fn wait_for_removals() {
    let removals = std::mem::take(&mut *REMOVALS.lock().unwrap_or_else(PoisonError::into_inner));
    for removal in removals {
        let _ = removal.join();
    }
}

/// Tools such as Go leave folders that their owner may not write, and an overlay leaves one that it may not read.
pub(crate) fn remove_tree(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder).or_else(|_| {
        let mut folders = vec![folder.to_owned()];
        while let Some(folder) = folders.pop() {
            unlock(&folder);
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let below = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            folders.extend(below.map(|entry| entry.path()));
        }
        fs::remove_dir_all(folder)
    })
}

/// Follows no symlink, since a command that still runs could swap one in.
fn unlock(folder: &Path) {
    let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else { return };
    // SAFETY: `path` is a C string that outlives the call.
    unsafe { libc::fchmodat(libc::AT_FDCWD, path.as_ptr(), 0o700, libc::AT_SYMLINK_NOFOLLOW) };
}

fn lock_abandoned(parent: &Path) -> Vec<RunFolder> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.filter_map(|entry| RunFolder::lock(entry.path()).ok()).collect()
}

/// The folder for all of this user's run folders, so that one rule hides each from every other's commands.
fn users_folder() -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let in_base = |base: PathBuf| {
        let base = base.canonicalize()?;
        // The agent puts the wrapper's path into shell text.
        let is_plain =
            |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
        if !base.to_str().is_some_and(|text| text.len() <= LONGEST_BASE && is_plain(text)) {
            return Err(io::Error::other("its path is too long or has unusual characters"));
        }
        let folder = base.join(format!("countersign-{user}"));
        let created = DirBuilder::new().mode(0o700).create(&folder);
        let found = folder.symlink_metadata().map_err(|error| created.err().unwrap_or(error))?;
        if found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0 {
            Ok(folder)
        } else {
            Err(io::Error::other(format!(
                "{} is not a folder that only you can use",
                folder.display()
            )))
        }
    };
    // Landlock cannot hide a folder of `/tmp` and leave its new files readable.
    in_base("/var/tmp".into()).or_else(|_| in_base("/tmp".into())).or_else(|error| {
        let advice = format!(
            "cannot make a private folder in /tmp: {error}; set TMPDIR to a short path that you own"
        );
        in_base(std::env::temp_dir()).map_err(|_| io::Error::other(advice))
    })
}
