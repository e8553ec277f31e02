//! Makes the calls that a sandbox cannot allow narrowly enough, for the process that made them.
//!
//! Each is made with our own copy of its path, so the process gains nothing by changing that meanwhile.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, ResolveFlags};
use rustix::io::Errno;

use super::calls::Caller;
use super::filter;
use super::inbox::{Effect, Write};
use crate::disk::place::Found;
use crate::sandbox::reports::Reports;
use crate::sandbox::{Fence, Tmp};

/// Says whether the call has been answered.
pub(super) fn carry_out(
    fence: &Fence,
    reports: &Reports,
    call: &libc::seccomp_notif,
    write: &Write,
) -> bool {
    let done = match (&write.effect, fence.claims()) {
        (_, Some(tmp)) => in_tmp(&tmp, call, write),
        (Effect::Moves { from, swaps: false, replaces: true }, None) => {
            let replace = |shadow: PathBuf| replace_shadow(call.pid, from, &write.path, &shadow);
            fence.shadow_of(&write.path).and_then(replace).map(|it| it.map(|()| None))
        }
        _ => None,
    };
    match done {
        None => return false,
        Some(Ok(None)) => reports.answer(call.id, 0),
        Some(Ok(Some((file, flags)))) if reports.hand_over(call.id, &file, flags) => {}
        Some(Ok(Some(_))) => reports.answer(call.id, libc::EMFILE),
        Some(Err(error)) => reports.answer(call.id, error.raw_os_error().unwrap_or(libc::EIO)),
    }
    true
}

/// Git renames a new config over the old, which fails where that is a mount. So its bytes go into the mounted file.
fn replace_shadow(thread: u32, from: &Path, to: &Path, shadow: &Path) -> Option<io::Result<()>> {
    let root = fs::open(format!("/proc/{thread}/root"), BY_PATH, Mode::empty()).ok()?;
    let (folder, name) = place(&root, from, ResolveFlags::IN_ROOT).ok()?;
    let mounted = fs::statat(&folder, to.file_name()?, AtFlags::SYMLINK_NOFOLLOW).ok()?;
    let target = File::options().write(true).open(shadow).ok()?;
    // The mount is gone if the real file has been replaced since.
    let is_mounted =
        target.metadata().is_ok_and(|it| (it.dev(), it.ino()) == (mounted.st_dev, mounted.st_ino));
    let Found::File(new) = Found::in_folder(&folder, name)
        .ok()
        .filter(|_| is_mounted && from.parent() == to.parent())?
    else {
        return None;
    };
    Some((|| {
        target.write_all_at(&new.bytes, 0)?;
        target.set_len(new.bytes.len() as u64)?;
        Ok(fs::unlinkat(&folder, name, AtFlags::empty())?)
    })())
}

/// For a call that opens a file: that file, and the call's flags.
type Opened = Option<(File, u32)>;

/// Landlock cannot allow new entries of `/tmp` without the user's own.
fn in_tmp(
    tmp: &Tmp,
    call: &libc::seccomp_notif,
    Write { path, effect }: &Write,
) -> Option<io::Result<Opened>> {
    let source = if let Effect::Moves { from, .. } | Effect::Links(from) = effect {
        Some(&**from)
    } else {
        None
    };
    match (tmp.claimable(path), source.map(|it| tmp.claimable(it))) {
        (None, None | Some(None)) => None,
        // Programs then copy, as they do where `/tmp` is a file system of its own.
        (None, _) | (_, Some(None)) => Some(Err(Errno::XDEV.into())),
        (Some(inside), source_inside) => {
            let done = make_call(tmp.real(), call, inside, source_inside.flatten()).transpose()?;
            [path.as_path()].into_iter().chain(source).for_each(|it| tmp.note_made(it));
            Some(done)
        }
    }
}

/// The paths are relative to `root`. `None` for a call that is left to the sandbox.
fn make_call(
    root: &Path,
    call: &libc::seccomp_notif,
    path: &Path,
    source: Option<&Path>,
) -> io::Result<Option<Opened>> {
    let root = fs::openat(CWD, root, BY_PATH, Mode::empty())?;
    let (folder, name) = place(&root, path, ResolveFlags::BENEATH)?;
    let ([a, b, c, d, e, _], caller) = (call.data.args, Caller(call.pid));
    let mode = |bits: u64| {
        let umask = caller.status("Umask").and_then(|it| u32::from_str_radix(&it, 8).ok());
        Mode::from_raw_mode(bits as u32 & 0o1777 & !umask.unwrap_or(0o077))
    };
    let open = |flags: u64, bits| {
        let found = fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW);
        // Opening a pipe would wait for its other end.
        let is_pipe = found.is_ok_and(|it| FileType::from_raw_mode(it.st_mode) == FileType::Fifo);
        let wanted = OFlags::from_bits_retain(flags as u32);
        let careful = OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        let how = if is_pipe { (wanted - OFlags::ACCMODE) | OFlags::RDWR } else { wanted };
        let file = fs::openat(&folder, name, how | careful, mode(bits))?;
        rustix::io::ioctl_fionbio(&file, wanted.contains(OFlags::NONBLOCK))?;
        io::Result::Ok(Some(Some((File::from(file), flags as u32))))
    };
    let from = || place(&root, source.ok_or(Errno::NOENT)?, ResolveFlags::BENEATH);
    let name_of_call = filter::name(&call.data).unwrap_or_default();
    let bits = if name_of_call.ends_with("at") { c } else { b };
    match name_of_call {
        "open" => return open(b, c),
        "openat" => return open(c, d),
        "creat" => return open((libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC) as u64, b),
        "mkdir" | "mkdirat" => fs::mkdirat(&folder, name, mode(bits)),
        "mknod" | "mknodat" if FileType::from_raw_mode(bits as u32) == FileType::Fifo => {
            fs::mknodat(&folder, name, FileType::Fifo, mode(bits), 0)
        }
        "unlink" => fs::unlinkat(&folder, name, AtFlags::empty()),
        "rmdir" => fs::unlinkat(&folder, name, AtFlags::REMOVEDIR),
        "unlinkat" => fs::unlinkat(&folder, name, AtFlags::from_bits_retain(c as u32)),
        "symlink" | "symlinkat" => {
            let mut target = [0; libc::PATH_MAX as usize];
            caller.read(a, &mut target)?;
            let target = CStr::from_bytes_until_nul(&target).map_err(|_| Errno::NAMETOOLONG)?;
            fs::symlinkat(target, &folder, name)
        }
        "link" | "linkat" => {
            from().and_then(|(old, it)| fs::linkat(old, it, &folder, name, AtFlags::empty()))
        }
        "rename" | "renameat" | "renameat2" => {
            let flags = if name_of_call == "renameat2" { e as u32 } else { 0 };
            let flags = RenameFlags::from_bits_retain(flags) - RenameFlags::WHITEOUT;
            from().and_then(|(old, it)| fs::renameat_with(old, it, &folder, name, flags))
        }
        _ => return Ok(None),
    }?;
    Ok(Some(None))
}

const BY_PATH: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// The folder that holds `path`, reached through no symlink, and the name in it.
fn place<'a>(
    root: &OwnedFd,
    path: &'a Path,
    how: ResolveFlags,
) -> Result<(OwnedFd, &'a OsStr), Errno> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
    let how = how | ResolveFlags::NO_SYMLINKS;
    Ok((fs::openat2(root, Path::new(".").join(folder), BY_PATH, Mode::empty(), how)?, name))
}
