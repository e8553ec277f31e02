//! The hidden roles of this executable: the keeper, the shell wrapper and the sandbox's first process.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, io};

use crate::shell::RunFolder;

const COPY_NAME: &str = "countersign";

/// The first argument of a keeper.
pub(crate) const KEEPER: &str = "--internal-keeper";
/// The first argument of the process that holds a sandbox's namespaces open.
pub(crate) const SANDBOX_INIT: &str = "--internal-sandbox-init";
/// The first argument of the process that forks keepers in a sandbox that is reused.
pub(crate) const FORKER: &str = "--internal-forker";
/// The first argument of the process that holds overlays mounted.
pub(crate) const VIEW: &str = "--internal-view";
/// The first argument of the process that holds the network namespace for commands' UDP.
#[cfg(target_os = "linux")]
pub(crate) const DATAGRAMS: &str = "--internal-datagrams";
/// The first arguments of the two ends of a terminal in a draft: the one in the user's own, and the one in the sandbox.
pub(crate) const TERMINAL: &str = "--internal-terminal";
pub(crate) const SHELL: &str = "--internal-shell";
/// The name of the symlink through which the agent runs the shell wrapper.
pub(crate) const WRAPPER_NAME: &str = "countersign-shell";
/// The symlink that an agent takes for bash. Claude Code tells the model its file name, so its folder marks it as ours.
pub(crate) const FRONT_NAME: &str = "countersign-front/bash";

/// Call this first in `main`. If the process was started in a hidden role, it plays the role and exits.
pub fn run_if_helper() {
    let mut args = env::args_os();
    let name = PathBuf::from(args.next().unwrap_or_default());
    let first = args.next().unwrap_or_default();
    let outcome = if name.ends_with(WRAPPER_NAME) {
        crate::shell::wrapper::run(&name, first, env::vars_os().collect())
    } else if name.ends_with(FRONT_NAME) {
        crate::shell::front::run(&name, env::args_os().skip(1).collect())
    } else if first == KEEPER {
        crate::process::keeper::run()
    } else if first == SANDBOX_INIT {
        crate::sandbox::run_init()
    } else if first == FORKER {
        crate::sandbox::run_forker()
    } else if first == VIEW {
        crate::sandbox::run_holder()
    } else if first == TERMINAL {
        crate::shell::terminal::show(args.next().unwrap_or_default().into())
    } else if first == SHELL {
        crate::shell::terminal::run_shell(args.next().unwrap_or_default())
    } else if let Some(outcome) = play_linux_role(&first) {
        outcome
    } else {
        // Open the file now: once an upgrade has replaced it, there is no other way to it.
        let _ = executable();
        return;
    };
    std::process::exit(outcome.unwrap_or_else(|error| {
        // A keeper may have nobody to read this.
        let _ = writeln!(io::stderr(), "countersign: {error}");
        crate::process::CANNOT_RUN
    }));
}

#[cfg(target_os = "linux")]
fn play_linux_role(role: &OsStr) -> Option<io::Result<i32>> {
    (role == DATAGRAMS).then(crate::network::run_holder)
}

#[cfg(not(target_os = "linux"))]
fn play_linux_role(_: &OsStr) -> Option<io::Result<i32>> {
    None
}

/// The real path of this executable. Once an upgrade has replaced or removed that file, it is the path of a private copy.
pub(crate) fn executable() -> io::Result<PathBuf> {
    static ORIGINAL: OnceLock<Option<(PathBuf, File)>> = OnceLock::new();
    // The next start removes the copy's folder.
    static COPY: Mutex<Option<RunFolder>> = Mutex::new(None);
    let open = || {
        let path = env::current_exe().and_then(|path| path.canonicalize()).ok()?;
        File::open(&path).ok().map(|file| (path, file))
    };
    let lost = || io::Error::other("Countersign cannot find its own executable; restart it");
    let (path, file) = ORIGINAL.get_or_init(open).as_ref().ok_or_else(lost)?;
    let identity = |found: io::Result<Metadata>| found.ok().map(|it| (it.dev(), it.ino()));
    if identity(path.metadata()) == identity(file.metadata()) {
        return Ok(path.clone());
    }
    let mut copy = COPY.lock().unwrap_or_else(PoisonError::into_inner);
    let folder = match copy.take() {
        Some(folder) => folder,
        None => {
            let (folder, mut file) = (RunFolder::create()?, file);
            let mut new = File::options()
                .write(true)
                .create_new(true)
                .mode(0o700)
                .open(folder.path.join(COPY_NAME))?;
            file.rewind().and_then(|()| io::copy(&mut file, &mut new))?;
            folder
        }
    };
    Ok(copy.insert(folder).path.join(COPY_NAME))
}

/// A path that starts the very code now running.
pub(crate) fn running_image() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { executable() }
}
