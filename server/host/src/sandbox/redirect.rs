//! Hands a read-only command a secret file's stand-in where there are no mounts to put it in place.
//!
//! The kernel reports each open for reading to the keeper, which answers with the stand-in or lets the call go on. This is
//! not what keeps the secret: a call that is missed here, or changed after it was looked at, is refused by Landlock.

use std::collections::HashMap;
use std::ffi::{CStr, OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::layout::{Access, Layout, Purpose};
use super::{Restrictions, seccomp};
use crate::process::channel;

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`: the keeper runs on the processor of the caller, which waits for it anyway.
const WAKE_ON_SAME_PROCESSOR: libc::c_ulong = 1;

/// Other commands build things, and would be slowed by it. In a draft, the stand-ins are in the copy.
pub(super) fn stand_ins(layout: &Layout) -> Vec<(OsString, OsString)> {
    let is_wanted = layout.purpose == Purpose::ReadOnlyCommand && Restrictions::CAN_FILTER_CALLS;
    let pairs = layout.rules().filter(|_| is_wanted).filter_map(|(path, access)| match access {
        Access::StandIn(file) => Some((path.into(), file.into())),
        _ => None,
    });
    pairs.collect()
}

pub(super) struct ChildEnd(UnixStream);

pub(super) struct KeeperEnd {
    socket: UnixStream,
    stand_ins: HashMap<(u64, u64), PathBuf>,
}

pub(super) fn prepare(
    stand_ins: Vec<(OsString, OsString)>,
) -> io::Result<Option<(ChildEnd, KeeperEnd)>> {
    if stand_ins.is_empty() {
        return Ok(None);
    }
    let by_identity = |(real, stand_in): (OsString, OsString)| {
        Some((identity(Path::new(&real).metadata().ok()?), stand_in.into()))
    };
    let stand_ins = stand_ins.into_iter().filter_map(by_identity).collect();
    let (child, socket) = UnixStream::pair()?;
    Ok(Some((ChildEnd(child), KeeperEnd { socket, stand_ins })))
}

fn identity(file: Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

impl ChildEnd {
    /// A process tree has one listener, so this does nothing inside a container that has taken it.
    pub fn install(&self) -> io::Result<()> {
        let listener = seccomp::install_reporting(&seccomp::reads_filter()).ok();
        channel::send(&self.0, &(), listener.as_ref().map(AsFd::as_fd).as_slice())
    }
}

impl KeeperEnd {
    /// Answers on a thread of its own, for as long as the keeper lives.
    pub fn start(self) {
        let Ok(((), mut fds)) = channel::receive(&self.socket) else { return };
        let Some(listener) = fds.pop() else { return };
        // SAFETY: this request takes a number. A kernel before 6.6 refuses it, and is only slower.
        unsafe {
            libc::ioctl(
                listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS,
                WAKE_ON_SAME_PROCESSOR,
            )
        };
        std::thread::spawn(move || while self.answer_next(&listener).is_some() {});
    }

    /// `None` once no process is left to ask.
    fn answer_next(&self, listener: &OwnedFd) -> Option<()> {
        use rustix::event::{PollFd, PollFlags, poll};
        let mut waiting = [PollFd::new(listener, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut waiting, None)).ok()?;
        waiting[0].revents().contains(PollFlags::IN).then_some(())?;

        // SAFETY: the structure is plain numbers, and the kernel wants it zeroed.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // A request fails if the caller has been killed meanwhile, and then needs no answer.
        if !request(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) {
            return Some(());
        }
        let is_redirected = self.stand_in_for(&call).is_some_and(|file| {
            let mut answer = libc::seccomp_notif_addfd {
                id: call.id,
                flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
                srcfd: file.as_raw_fd() as u32,
                newfd: 0,
                newfd_flags: call.data.args[2] as u32 & libc::O_CLOEXEC as u32,
            };
            request(listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut answer)
        });
        if !is_redirected {
            let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
            let mut answer = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
            request(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer);
        }
        Some(())
    }

    fn stand_in_for(&self, call: &libc::seccomp_notif) -> Option<File> {
        let [folder, address, flags, ..] = call.data.args;
        let process = PathBuf::from(format!("/proc/{}", call.pid));
        let mut memory = [0; libc::PATH_MAX as usize];
        File::open(process.join("mem")).ok()?.read_at(&mut memory, address).ok()?;
        let name = OsStr::from_bytes(CStr::from_bytes_until_nul(&memory).ok()?.to_bytes());
        let path = match folder as i32 {
            libc::AT_FDCWD => process.join("cwd").join(name),
            folder => process.join(format!("fd/{folder}")).join(name),
        };
        let follows = flags as i32 & libc::O_NOFOLLOW == 0;
        let found = if follows { path.metadata() } else { path.symlink_metadata() };
        File::open(self.stand_ins.get(&identity(found.ok()?))?).ok()
    }
}

/// Says whether it worked. `T` must be the structure that `code` takes.
fn request<T>(listener: &OwnedFd, code: libc::Ioctl, argument: &mut T) -> bool {
    // SAFETY: the kernel touches only `argument`, whose size is part of `code`.
    unsafe { libc::ioctl(listener.as_raw_fd(), code, std::ptr::from_mut(argument)) >= 0 }
}
