//! Hands a read-only command a secret file's stand-in where there are no mounts to put it in place.
//!
//! The kernel reports each open for reading to the keeper, which answers with the stand-in or lets the call go on. This is
//! not what keeps the secret: a call that is missed here, or changed after it was looked at, is refused by Landlock.

use std::collections::HashMap;
use std::ffi::{CStr, OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::layout::{Access, Layout, Purpose};
use super::reports::Reports;
use super::{Restrictions, seccomp};
use crate::process::channel;

/// Other commands build things, and would be slowed by it. In a draft, the stand-ins are in the copy.
pub(super) fn stand_ins(layout: &Layout) -> Vec<(OsString, OsString)> {
    let is_wanted = layout.purpose == Purpose::ReadOnlyCommand && Restrictions::CAN_FILTER_CALLS;
    let pairs = layout.rules().filter(|_| is_wanted).filter_map(|(path, access)| match access {
        Access::StandIn(file) => Some((path.into(), file.into())),
        _ => None,
    });
    pairs.collect()
}

pub(super) struct ChildEnd {
    socket: UnixStream,
    /// A pack's stand-in has another size than the pack, and git refuses a pack whose size changes as it is opened.
    has_other_sizes: bool,
}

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
    let size = |path: &OsString| Path::new(path).metadata().map(|it| it.len()).ok();
    let has_other_sizes = stand_ins.iter().any(|(real, stand_in)| size(real) != size(stand_in));
    let by_identity = |(real, stand_in): (OsString, OsString)| {
        Some((identity(Path::new(&real).metadata().ok()?), stand_in.into()))
    };
    let stand_ins = stand_ins.into_iter().filter_map(by_identity).collect();
    let (child, socket) = UnixStream::pair()?;
    Ok(Some((ChildEnd { socket: child, has_other_sizes }, KeeperEnd { socket, stand_ins })))
}

fn identity(file: Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

impl ChildEnd {
    /// A process tree has one listener, so this does nothing inside a container that has taken it.
    pub fn install(&self) -> io::Result<()> {
        let listener =
            seccomp::install_reporting(&seccomp::reads_filter(self.has_other_sizes)).ok();
        channel::send(&self.socket, &(), listener.as_ref().map(AsFd::as_fd).as_slice())
    }
}

impl KeeperEnd {
    /// Answers on a thread of its own, for as long as the keeper lives.
    pub fn start(self) {
        let Some(reports) = Reports::receive(&self.socket) else { return };
        std::thread::spawn(move || {
            while let Some(call) = reports.next() {
                if self.redirect(&reports, &call).is_none() {
                    reports.let_go_on(call.id);
                }
            }
        });
    }

    /// Answers the call, if it is about a file that has a stand-in.
    fn redirect(&self, reports: &Reports, call: &libc::seccomp_notif) -> Option<()> {
        let [first, second, third, fourth, ..] = call.data.args;
        let (folder, name, follows, result) = match libc::c_long::from(call.data.nr) {
            libc::SYS_openat => (first as i32, second, third as i32 & libc::O_NOFOLLOW == 0, None),
            libc::SYS_newfstatat => {
                (first as i32, second, fourth as i32 & libc::AT_SYMLINK_NOFOLLOW == 0, Some(third))
            }
            _ => (libc::AT_FDCWD, first, true, Some(second)),
        };
        let process = PathBuf::from(format!("/proc/{}", call.pid));
        let memory = File::options().read(true).write(true).open(process.join("mem")).ok()?;
        let mut bytes = [0; libc::PATH_MAX as usize];
        memory.read_at(&mut bytes, name).ok()?;
        let name = OsStr::from_bytes(CStr::from_bytes_until_nul(&bytes).ok()?.to_bytes());
        let path = match folder {
            libc::AT_FDCWD => process.join("cwd").join(name),
            folder => process.join(format!("fd/{folder}")).join(name),
        };
        let found = if follows { path.metadata() } else { path.symlink_metadata() };
        let file = File::open(self.stand_ins.get(&identity(found.ok()?))?).ok()?;

        let Some(result) = result else {
            return reports.hand_over(call.id, &file, third as u32).then_some(());
        };
        let mut stat = [0_u64; size_of::<libc::stat>() / size_of::<u64>()];
        // SAFETY: the buffer has the size and alignment of the structure that the call fills in.
        (unsafe { libc::fstat(file.as_raw_fd(), stat.as_mut_ptr().cast()) } == 0).then_some(())?;
        memory.write_all_at(stat.map(u64::to_ne_bytes).as_flattened(), result).ok()?;
        reports.answer(call.id, 0);
        Some(())
    }
}
