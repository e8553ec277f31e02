//! The hidden roles of this executable: the keeper, the shell wrapper and the sandbox's first process.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, io};

/// The first argument of a keeper.
pub(crate) const KEEPER: &str = "--internal-keeper";
/// The first argument of the process that holds a sandbox's namespaces open.
pub(crate) const SANDBOX_INIT: &str = "--internal-sandbox-init";
/// The first argument of the process that holds overlays mounted.
pub(crate) const VIEW: &str = "--internal-view";
/// The first argument of the process that holds the network namespace for commands' UDP.
#[cfg(target_os = "linux")]
pub(crate) const DATAGRAMS: &str = "--internal-datagrams";
/// The name of the symlink through which the agent runs the shell wrapper.
pub(crate) const WRAPPER_NAME: &str = "countersign-shell";

/// Call this first in `main`. If the process was started in a hidden role, it plays the role and exits.
pub fn run_if_helper() {
    let mut args = env::args_os();
    let name = PathBuf::from(args.next().unwrap_or_default());
    let first = args.next().unwrap_or_default();
    let outcome = if name.ends_with(WRAPPER_NAME) {
        crate::shell::wrapper::run(first)
    } else if first == KEEPER {
        crate::process::keeper::run()
    } else if first == SANDBOX_INIT {
        crate::sandbox::run_init()
    } else if first == VIEW {
        crate::sandbox::run_holder()
    } else if let Some(outcome) = play_linux_role(&first) {
        outcome
    } else if let Err(error) = crate::process::limit_self() {
        Err(error)
    } else {
        // Pin the path now: once an upgrade has replaced the file, the system no longer tells it.
        let _ = executable();
        return;
    };
    std::process::exit(outcome.unwrap_or_else(|error| {
        eprintln!("countersign: {error}");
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

/// The real path of this executable.
pub(crate) fn executable() -> io::Result<&'static Path> {
    static PATH: OnceLock<Option<PathBuf>> = OnceLock::new();
    PATH.get_or_init(|| env::current_exe().and_then(|path| path.canonicalize()).ok())
        .as_deref()
        .ok_or_else(|| io::Error::other("Countersign cannot find its own executable; restart it"))
}

/// A path that starts the very code now running, even if the file has been replaced, where the system has one.
pub(crate) fn running_image() -> io::Result<&'static Path> {
    if cfg!(target_os = "linux") { Ok(Path::new("/proc/self/exe")) } else { executable() }
}
