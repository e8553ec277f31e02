//! Whose a Unix socket is, and so whether a command may connect to it.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use countersign_core::destination::Destination;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};

use super::{NetworkGate, Request};

/// Parts of the paths of the desktop's and the system's sockets. Libraries try these by themselves, and do without.
const NEVER_ASKED: &[&str] = &[
    "/nscd/",
    "/run/systemd/",
    "/dbus/",
    "/bus\0",
    "/dev/log",
    "avahi",
    "/sss/",
    "winbind",
    "/.X11-unix/",
    "/.ICE-unix/",
    "/wayland-",
    "/pulse/",
    "/pipewire",
    "/at-spi",
    "/gnupg/",
    "/keyring/",
    "/tmux-",
    "/cups/",
    "/snapd",
];
/// These only say who the users and groups are.
const OPEN_TO_ALL: [&str; 2] = ["/var/lib/sss/pipes/nss", "/run/systemd/userdb"];

const BY_PATH: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// Opens the socket at `path`, as the thread sees it or else as the user does, if the command may connect to it. Blocks.
pub(super) fn open(
    gate: &NetworkGate,
    socket: BorrowedFd,
    thread: u32,
    path: &Path,
) -> io::Result<File> {
    // A path that is too long for a socket's address is reached through a descriptor.
    let mut rest = path.strip_prefix("/proc/self/fd").unwrap_or(path).components();
    let start = match path.starts_with("/proc/self/fd").then(|| rest.next()).flatten() {
        Some(number) => Path::new("fd").join(number),
        None => "cwd".into(),
    };
    let start = std::fs::read_link(Path::new(&format!("/proc/{thread}")).join(start))?;
    let path: PathBuf = start.components().chain(rest).collect();
    let root = rustix::fs::open(format!("/proc/{thread}/root"), BY_PATH, Mode::empty())?;
    let inside = rustix::fs::openat2(&root, &path, BY_PATH, Mode::empty(), ResolveFlags::IN_ROOT);
    let inside = inside.map(File::from).map_err(io::Error::from);
    let outside =
        rustix::fs::openat2(CWD, &path, BY_PATH, Mode::empty(), ResolveFlags::NO_MAGICLINKS);
    let (file, is_in_sight) = match (inside, outside.map(File::from)) {
        (Ok(file), _) if is_socket(&file) => (file, true),
        (_, Ok(file)) if is_socket(&file) => (file, false),
        (inside, _) => return inside,
    };
    let real = real_path(&file)?;
    let is_under = |folders: &[PathBuf]| folders.iter().any(|it| real.starts_with(it));
    let text = format!("{}\0", real.display());
    let is_allowed = match () {
        _ if is_under(&gate.network.own) || is_under(&gate.lent) => true,
        _ if OPEN_TO_ALL.iter().any(|it| real.starts_with(it)) => true,
        _ if is_in_sight && is_only_in_sandbox(&file, &real, thread) => true,
        _ if is_under(&gate.network.hidden) || NEVER_ASKED.iter().any(|it| text.contains(it)) => {
            false
        }
        _ if gate.network.servers.has_path(socket, &real) => true,
        _ => {
            gate.answers.allows(Request { to: Destination::Socket(real), by_way_of: None }, &|| {})
        }
    };
    if is_allowed { Ok(file) } else { Err(io::Error::from_raw_os_error(libc::ECONNREFUSED)) }
}

/// As in its private `/tmp`, or on an overlay. A command could mount another socket there, but the sandbox hides the user's.
fn is_only_in_sandbox(file: &File, real: &Path, thread: u32) -> bool {
    let mounts = |process: &str| std::fs::read_link(format!("/proc/{process}/ns/mnt")).ok();
    let identity = |found: std::fs::Metadata| (found.dev(), found.ino());
    mounts(&thread.to_string()) != mounts("self")
        && real.metadata().map(identity).ok() != file.metadata().map(identity).ok()
}

fn is_socket(file: &File) -> bool {
    file.metadata().is_ok_and(|it| it.file_type().is_socket())
}

/// The path that leads to an open file, whatever becomes of its name.
pub(super) fn link_to(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn real_path(file: &File) -> io::Result<PathBuf> {
    std::fs::read_link(link_to(file))
}
