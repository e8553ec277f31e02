//! The system calls that write, and which paths each is aimed at.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::{AT_FDCWD, O_APPEND, O_CREAT, O_EXCL, O_NOFOLLOW, O_TMPFILE, O_TRUNC, c_long};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

use super::inbox::{Effect, Write};
use crate::sandbox::seccomp::FCHMODAT2;

pub(super) const OPEN_FOR_WRITING: i32 = libc::O_WRONLY | libc::O_RDWR | O_CREAT | O_TRUNC;

/// Each with the place of its flags among its arguments.
pub(super) const OPENS: &[(c_long, usize)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];

pub(super) const OTHER_WRITES: &[c_long] = &[
    libc::SYS_openat2,
    libc::SYS_truncate,
    libc::SYS_unlinkat,
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_symlinkat,
    libc::SYS_linkat,
    RENAMEAT,
    libc::SYS_renameat2,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
];

#[cfg(target_arch = "x86_64")]
pub(super) const OLD_FORMS: &[c_long] = &[
    libc::SYS_creat,
    libc::SYS_unlink,
    libc::SYS_rmdir,
    libc::SYS_mkdir,
    libc::SYS_mknod,
    libc::SYS_symlink,
    libc::SYS_link,
    libc::SYS_rename,
    libc::SYS_chmod,
];
#[cfg(not(target_arch = "x86_64"))]
pub(super) const OLD_FORMS: &[c_long] = &[];

const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

/// The thread that made a call, and waits in it.
pub(super) struct Caller(pub u32);

impl Caller {
    /// `None` if the call will fail, or writes no named file. It is an error if that cannot be told.
    pub fn write(&self, call: &libc::seccomp_data) -> io::Result<Option<Write>> {
        let [a, b, c, d, e, _] = call.args;
        let here = AT_FDCWD as u64;
        let on = |folder, name, follows, effect| {
            Ok(self.path(folder, name, follows)?.map(|path| Write { path, effect }))
        };
        let open = |folder, name, flags: i32| {
            let effect = match () {
                _ if flags & OPEN_FOR_WRITING == 0 || flags & O_TMPFILE == O_TMPFILE => {
                    return Ok(None);
                }
                _ if flags & (O_CREAT | O_EXCL) == O_CREAT | O_EXCL => Effect::Creates,
                _ if flags & (O_APPEND | O_TRUNC) == O_APPEND => Effect::Appends,
                _ => Effect::Overwrites,
            };
            on(folder, name, flags & O_NOFOLLOW == 0 && effect != Effect::Creates, effect)
        };
        let rename = |[folder, name, new_folder, new_name]: [u64; 4], flags: u32| {
            let Some(from) = self.path(folder, name, false)? else { return Ok(None) };
            let swaps = flags & libc::RENAME_EXCHANGE != 0;
            on(new_folder, new_name, false, Effect::Moves { from, swaps })
        };
        let link = |[folder, name, new_folder, new_name]: [u64; 4], flags: i32| {
            let to = self.path(folder, name, flags & libc::AT_SYMLINK_FOLLOW != 0)?;
            on(new_folder, new_name, false, to.map_or(Effect::Creates, Effect::Links))
        };
        match c_long::from(call.nr) {
            libc::SYS_openat => open(a, b, c as i32),
            libc::SYS_openat2 => {
                let mut flags = [0; size_of::<u64>()];
                self.read(c, &mut flags)?;
                open(a, b, u64::from_ne_bytes(flags) as i32)
            }
            libc::SYS_truncate => on(here, a, true, Effect::Overwrites),
            libc::SYS_unlinkat => on(a, b, false, Effect::Removes),
            libc::SYS_mkdirat => on(a, b, false, Effect::MakesFolder),
            libc::SYS_mknodat => on(a, b, false, Effect::Creates),
            libc::SYS_symlinkat => on(b, c, false, Effect::Creates),
            libc::SYS_linkat => link([a, b, c, d], e as i32),
            RENAMEAT => rename([a, b, c, d], 0),
            libc::SYS_renameat2 => rename([a, b, c, d], e as u32),
            libc::SYS_fchmod => {
                let path = self.resolve(&self.entry(&format!("fd/{}", a as i32))?, false);
                Ok(path.map(|path| Write { path, effect: Effect::SetsMode }))
            }
            libc::SYS_fchmodat | FCHMODAT2 => on(a, b, true, Effect::SetsMode),
            #[cfg(target_arch = "x86_64")]
            old => match old {
                libc::SYS_open => open(here, a, b as i32),
                libc::SYS_creat => open(here, a, O_CREAT | O_TRUNC),
                libc::SYS_unlink | libc::SYS_rmdir => on(here, a, false, Effect::Removes),
                libc::SYS_mkdir => on(here, a, false, Effect::MakesFolder),
                libc::SYS_mknod => on(here, a, false, Effect::Creates),
                libc::SYS_symlink => on(here, b, false, Effect::Creates),
                libc::SYS_link => link([here, a, here, b], 0),
                libc::SYS_rename => rename([here, a, here, b], 0),
                libc::SYS_chmod => on(here, a, true, Effect::SetsMode),
                _ => Err(io::ErrorKind::Unsupported.into()),
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    /// Where the name at `address` leads from the descriptor `folder`. With `follows`, it may end in a symlink to there.
    fn path(&self, folder: u64, address: u64, follows: bool) -> io::Result<Option<PathBuf>> {
        let mut memory = [0; libc::PATH_MAX as usize];
        match self.read(address, &mut memory) {
            Err(error) if error.raw_os_error() == Some(libc::EFAULT) => return Ok(None),
            read => read?,
        }
        let Ok(name) = CStr::from_bytes_until_nul(&memory) else { return Ok(None) };
        let name = Path::new(OsStr::from_bytes(name.to_bytes()));
        // These would lead to this process's own descriptors.
        let own = ["/proc/self", "/proc/thread-self", "/dev"].iter().find_map(|it| {
            name.strip_prefix(it)
                .ok()
                .filter(|rest| rest.starts_with("fd") || rest.starts_with("cwd"))
        });
        let (start, rest) = match (own, folder as i32) {
            (Some(own), _) => {
                let mut parts = own.components();
                let link: PathBuf =
                    parts.by_ref().take(if own.starts_with("fd") { 2 } else { 1 }).collect();
                (self.entry(&link.to_string_lossy())?, parts.as_path())
            }
            _ if name.is_absolute() => (PathBuf::new(), name),
            (_, AT_FDCWD) => (self.entry("cwd")?, name),
            (_, folder) => (self.entry(&format!("fd/{folder}"))?, name),
        };
        Ok(self.resolve(&start.components().chain(rest.components()).collect::<PathBuf>(), follows))
    }

    /// Follows symlinks as the caller would, whose mounts may not be ours. `None` if a folder on the way is missing.
    fn resolve(&self, path: &Path, follows: bool) -> Option<PathBuf> {
        const FLAGS: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);
        let root =
            rustix::fs::openat(CWD, format!("/proc/{}/root", self.0), FLAGS, Mode::empty()).ok()?;
        let open = |path: &Path, how| {
            openat2(&root, path, FLAGS, Mode::empty(), ResolveFlags::IN_ROOT | how)
        };
        let mut path = Some(path.to_owned()).filter(|it| it.is_absolute())?;
        for _ in 0..countersign_core::limits::SYMLINK_HOPS {
            let (folder, name) = match path.parent().zip(path.file_name()) {
                Some((folder, name)) => (folder, Path::new(name)),
                None => (&*path, Path::new("")),
            };
            // Most paths are as plain as they look, and finding a descriptor's path takes longer than all else here.
            let is_plain = folder.iter().all(|it| it != "..");
            let (opened, real) = match is_plain.then(|| open(folder, ResolveFlags::NO_SYMLINKS)) {
                Some(Ok(opened)) => (opened, folder.to_owned()),
                _ => {
                    let opened = open(folder, ResolveFlags::empty()).ok()?;
                    let real =
                        std::fs::read_link(format!("/proc/self/fd/{}", opened.as_raw_fd())).ok()?;
                    (opened, real)
                }
            };
            match follows.then(|| rustix::fs::readlinkat(&opened, name, Vec::new())) {
                Some(Ok(target)) => path = real.join(OsStr::from_bytes(target.as_bytes())),
                _ => return Some(real.components().chain(name.components()).collect()),
            }
        }
        None
    }

    /// Where one of the caller's links in `/proc` leads. It is empty for a descriptor that is not open.
    fn entry(&self, name: &str) -> io::Result<PathBuf> {
        let link = std::fs::read_link(format!("/proc/{}/{name}", self.0));
        Ok(crate::folders::if_present(link)?.unwrap_or_default())
    }

    /// Fills `buffer` up to the first page that the caller does not have.
    fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
        // SAFETY: the kernel writes only to `buffer`, and no more than its length.
        match unsafe { libc::process_vm_readv(self.0 as libc::pid_t, &local, 1, &remote, 1, 0) } {
            ..0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    /// Whether SIGTERM waits for the call to end.
    pub fn is_being_ended(&self) -> bool {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.0)).unwrap_or_default();
        let pending = status.lines().filter_map(|line| line.strip_prefix("ShdPnd:"));
        pending
            .filter_map(|it| u64::from_str_radix(it.trim(), 16).ok())
            .any(|it| it >> (libc::SIGTERM - 1) & 1 == 1)
    }

    /// Whether this process may look into its children at all. Some containers and hardened systems forbid it.
    pub fn can_be_read() -> bool {
        let scope =
            std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        let byte = 0_u8;
        !matches!(scope.trim(), "2" | "3")
            && Self(std::process::id()).read(&raw const byte as u64, &mut [0]).is_ok()
    }
}
