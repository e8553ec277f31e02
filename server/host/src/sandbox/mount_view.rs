//! Overlays that outlast a command. One process mounts them in namespaces of its own, and each sandbox starts from there.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
#[cfg(target_os = "linux")]
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rustix::net::{AddressFamily, SocketType};
use rustix::process::{getegid, geteuid};
use serde::{Deserialize, Serialize};

use super::bubblewrap::Bubblewrap;
use super::namespaces::NamespaceHolder;
use crate::folders::create_private;
use crate::helper;
use crate::process::launch::above_control_fd;
use crate::process::{channel, keeper};

/// A folder whose changes go to `folder` instead.
#[derive(Clone, Debug)]
pub(crate) struct Overlay {
    pub real: PathBuf,
    pub folder: PathBuf,
    /// The files in this folder are shown in place of the real ones at the same paths.
    pub cover: Option<PathBuf>,
}

impl Overlay {
    /// One of several overlays whose folders are in `parent`.
    pub fn among(parent: &Path, real: PathBuf) -> Self {
        Self {
            folder: parent.join(&blake3::hash(real.as_os_str().as_bytes()).to_hex()[..16]),
            real,
            cover: None,
        }
    }

    /// Holds what was written. A deletion is a character device.
    pub fn upper(&self) -> PathBuf {
        self.folder.join("upper")
    }

    pub(super) fn work(&self) -> PathBuf {
        self.folder.join("work")
    }

    /// Empty, except inside the view.
    pub(super) fn mount_point(&self) -> PathBuf {
        self.folder.join("merged")
    }

    fn prepare(&self) -> io::Result<()> {
        // An overlay shows the bare mount point in place of whatever is mounted there.
        if let Some(mount) =
            mount_points().find(|at| *at != self.real && at.starts_with(&self.real))
        {
            return Err(io::Error::other(format!("{} is a mount point", mount.display())));
        }
        // An ordinary user's namespace knows one owner and one group, and can copy no file of another's.
        let (real, user) = (self.real.metadata()?, geteuid());
        if !user.is_root() && (real.uid(), real.gid()) != (user.as_raw(), getegid().as_raw()) {
            return Err(io::Error::other("it belongs to another user or group"));
        }
        [self.upper(), self.work(), self.mount_point()]
            .iter()
            .chain(&self.cover)
            .try_for_each(|it| create_private(it))?;
        fs::set_permissions(self.upper(), real.permissions())?;
        // Without attributes the mount succeeds, and replacing a folder fails later.
        rustix::fs::setxattr(&self.folder, "user.countersign", b"", rustix::fs::XattrFlags::empty())
            .map_err(|errno| {
                io::Error::other(format!("the state folder takes no attributes: {errno}"))
            })
    }
}

fn mount_points() -> impl Iterator<Item = PathBuf> {
    let table = fs::read_to_string("/proc/self/mountinfo").unwrap_or_default();
    let fields = table.lines().filter_map(|row| row.split(' ').nth(4));
    fields.map(|path| path.replace("\\040", " ").into()).collect::<Vec<_>>().into_iter()
}

#[derive(Debug)]
pub(crate) struct MountView {
    user: Option<OwnedFd>,
    mounts: OwnedFd,
    /// Has a loopback device and nothing else.
    network: OwnedFd,
    root: OwnedFd,
    /// For each real folder, what stands in for it here.
    pub(super) sources: BTreeMap<PathBuf, PathBuf>,
    mount_points: Vec<OsString>,
    holder: Mutex<NamespaceHolder>,
}

impl MountView {
    /// Blocking.
    pub(super) fn start(bubblewrap: &Bubblewrap, overlays: &[Overlay]) -> io::Result<Self> {
        overlays.iter().try_for_each(Overlay::prepare)?;
        let around = bubblewrap.view_command_line(overlays);
        let (holder, [user, mounts, network, root]) =
            NamespaceHolder::start(helper::VIEW, &around, Vec::new(), Vec::new())?;
        Ok(Self {
            user: bubblewrap.user_namespace.then_some(user),
            mounts,
            network,
            root,
            sources: overlays.iter().map(|it| (it.real.clone(), it.mount_point())).collect(),
            mount_points: overlays.iter().map(|it| it.mount_point().into()).collect(),
            holder: Mutex::new(holder),
        })
    }

    /// The namespaces that a sandbox must join, in order.
    pub(super) fn namespaces(&self, offline: bool) -> io::Result<Vec<OwnedFd>> {
        let all = self.user.iter().chain([&self.mounts]).chain(offline.then_some(&self.network));
        all.map(above_control_fd).collect()
    }

    /// What stands in for `path` in the view's namespace, if anything does.
    pub(super) fn source(&self, path: &Path) -> Option<PathBuf> {
        let (real, source) = path.ancestors().find_map(|it| self.sources.get_key_value(it))?;
        Some(source.components().chain(path.strip_prefix(real).ok()?.components()).collect())
    }

    /// How this process reaches a path of the view's namespace. A symlink on the way may lead out of it.
    pub(super) fn reach(&self, source: &Path) -> PathBuf {
        let root = PathBuf::from(format!("/proc/self/fd/{}", self.root.as_raw_fd()));
        root.join(source.strip_prefix("/").unwrap_or(source))
    }

    /// An overlay goes on showing a file that has been replaced underneath it. This makes it look again, and says whether
    /// that worked. Blocking.
    pub fn refresh(&self) -> bool {
        self.ask(&Request::Refresh(self.mount_points.clone())).is_ok_and(|(refreshed, _)| refreshed)
    }

    /// Connects to a server on the view's own loopback. Blocking.
    #[cfg(target_os = "linux")]
    pub fn connect(&self, to: SocketAddr) -> io::Result<TcpStream> {
        let socket = self.ask(&Request::MakeSocket { is_v6: to.is_ipv6() })?.1.pop();
        let socket =
            socket.ok_or_else(|| io::Error::other("the draft's network has no socket to give"))?;
        rustix::net::connect(&socket, &to)?;
        Ok(socket.into())
    }

    fn ask(&self, request: &Request) -> io::Result<(bool, Vec<OwnedFd>)> {
        let holder = self.holder.lock().unwrap_or_else(PoisonError::into_inner);
        channel::send(&holder.control, request, &[])?;
        channel::receive(&holder.control)
    }
}

#[derive(Serialize, Deserialize)]
enum Request {
    Refresh(Vec<OsString>),
    MakeSocket { is_v6: bool },
}

/// The process that a view's mounts were made for. It hands them over, and does what is asked in them until it is let go.
pub(crate) fn run_holder() -> io::Result<i32> {
    let control: UnixStream = keeper::take_control()?;
    let open =
        ["/proc/self/ns/user", "/proc/self/ns/mnt", "/proc/self/ns/net", "/"].map(File::open);
    let files = open.into_iter().collect::<io::Result<Vec<_>>>()?;
    channel::send(&control, &(), &files.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;
    while let Ok((request, _)) = channel::receive(&control) {
        let (is_done, socket) = match request {
            Request::Refresh(mount_points) => {
                (mount_points.iter().all(|it| remount(it.as_ref())), None)
            }
            Request::MakeSocket { is_v6 } => {
                let family = if is_v6 { AddressFamily::INET6 } else { AddressFamily::INET };
                (true, rustix::net::socket(family, SocketType::STREAM, None).ok())
            }
        };
        channel::send(&control, &is_done, socket.as_ref().map(AsFd::as_fd).as_slice())?;
    }
    Ok(0)
}

/// The kernel forgets the names that it has looked up on a file system when that is remounted.
#[cfg(target_os = "linux")]
fn remount(mount_point: &Path) -> bool {
    use rustix::mount::{MountFlags, mount_remount};
    mount_remount(mount_point, MountFlags::NOSUID | MountFlags::NODEV, "").is_ok()
}

#[cfg(not(target_os = "linux"))]
fn remount(_: &Path) -> bool {
    false
}
