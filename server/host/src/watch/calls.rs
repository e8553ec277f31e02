//! The system calls that write, and which paths each is aimed at.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use libc::{AT_FDCWD, O_APPEND, O_CREAT, O_EXCL, O_NOFOLLOW, O_TMPFILE, O_TRUNC};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

use super::filter::{self, NARROW_ARCHITECTURE, OPEN_FOR_WRITING};
use super::inbox::{Effect, Write};
use crate::paths::exists_without_links;

/// Few names are longer, and reading more than this of the caller's memory takes longer.
const USUAL_NAME_BYTES: usize = 256;
/// Bash opens these a dozen times before it reaches its command.
const DEVICES: [&str; 2] = ["/dev/null", "/dev/tty"];

/// The thread that made a call, and waits in it.
pub(crate) struct Caller(pub u32);

impl Caller {
    /// `None` if the call will fail, or writes no named file. It is an error if that cannot be told.
    ///
    /// The caller has the `workspace` where this process has it, which makes a path in there quicker to follow.
    pub(super) fn write(
        &self,
        call: &libc::seccomp_data,
        workspace: Option<&Path>,
    ) -> io::Result<Option<Write>> {
        let [a, b, c, d, e, _] = call.args;
        let here = AT_FDCWD as u64;
        // With the path comes whether it is known to exist.
        let find = |folder, name, follows| {
            let given = self.given_path(folder, name)?;
            let Some(given) =
                given.filter(|it| DEVICES.iter().all(|device| it != Path::new(device)))
            else {
                return Ok(None);
            };
            let is_in_workspace = workspace.is_some_and(|it| is_plainly_in(&given, it));
            io::Result::Ok(match is_in_workspace.then(|| exists_without_links(&given)).flatten() {
                Some(exists) => Some((given, exists)),
                None => self.resolve(&given, follows).map(|path| (path, false)),
            })
        };
        let path =
            |folder, name, follows| io::Result::Ok(find(folder, name, follows)?.map(|it| it.0));
        // Most of a package manager's calls are for a folder that is there already.
        let make_folder = |folder, name| {
            let missing =
                find(folder, name, false)?.filter(|(_, is_known_to_exist)| !is_known_to_exist);
            Ok(missing.map(|(path, _)| Write { path, effect: Effect::MakesFolder }))
        };
        let on = |folder, name, follows, effect| {
            Ok(path(folder, name, follows)?.map(|path| Write { path, effect }))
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
            let Some(from) = path(folder, name, false)? else { return Ok(None) };
            let swaps = flags & libc::RENAME_EXCHANGE != 0;
            let replaces = flags & libc::RENAME_NOREPLACE == 0;
            on(new_folder, new_name, false, Effect::Moves { from, swaps, replaces })
        };
        let link = |[folder, name, new_folder, new_name]: [u64; 4], flags: i32| {
            let to = path(folder, name, flags & libc::AT_SYMLINK_FOLLOW != 0)?;
            on(new_folder, new_name, false, to.map_or(Effect::Creates, Effect::Links))
        };
        match filter::name(call).unwrap_or_default() {
            "open" => open(here, a, b as i32),
            "openat" => open(a, b, c as i32),
            "openat2" => {
                let mut flags = [0; size_of::<u64>()];
                self.read(c, &mut flags)?;
                open(a, b, u64::from_ne_bytes(flags) as i32)
            }
            "creat" => open(here, a, O_CREAT | O_TRUNC),
            "truncate" | "truncate64" => on(here, a, true, Effect::Overwrites),
            "unlink" | "rmdir" => on(here, a, false, Effect::Removes),
            "unlinkat" => on(a, b, false, Effect::Removes),
            "mkdir" => make_folder(here, a),
            "mkdirat" => make_folder(a, b),
            "mknod" => on(here, a, false, Effect::Creates),
            "mknodat" => on(a, b, false, Effect::Creates),
            "symlink" => on(here, b, false, Effect::Creates),
            "symlinkat" => on(b, c, false, Effect::Creates),
            "link" => link([here, a, here, b], 0),
            "linkat" => link([a, b, c, d], e as i32),
            "rename" => rename([here, a, here, b], 0),
            "renameat" => rename([a, b, c, d], 0),
            "renameat2" => rename([a, b, c, d], e as u32),
            "chmod" => on(here, a, true, Effect::SetsMode),
            "fchmodat" | "fchmodat2" => on(a, b, true, Effect::SetsMode),
            "fchmod" => {
                let path = self.resolve(&self.entry(&format!("fd/{}", a as i32))?, false);
                Ok(path.map(|path| Write { path, effect: Effect::SetsMode }))
            }
            _ => Ok(None),
        }
    }

    /// Whether `rt_sigaction` is setting a lasting handler that makes an interrupted call fail.
    pub fn sets_interrupting_handler(&self, call: &libc::seccomp_data) -> bool {
        let mut action = [0; 16];
        let word = if call.arch == NARROW_ARCHITECTURE { 4 } else { 8 };
        let is_read = self.read(call.args[1], &mut action).is_ok();
        let [handler, flags] = [0, word].map(|start| {
            action[start..start + word].iter().rfold(0, |all, byte| all << 8 | usize::from(*byte))
        });
        is_read
            && ![libc::SIG_DFL, libc::SIG_IGN].contains(&handler)
            && flags as i32 & (libc::SA_RESTART | libc::SA_RESETHAND) == 0
    }

    /// `None` if there is no name, in which case the call will fail.
    fn name_at(&self, address: u64) -> io::Result<Option<PathBuf>> {
        for length in [USUAL_NAME_BYTES, libc::PATH_MAX as usize] {
            let mut memory = vec![0; length];
            match self.read(address, &mut memory) {
                Err(error) if error.raw_os_error() == Some(libc::EFAULT) => return Ok(None),
                read => read?,
            }
            if let Some(end) = memory.iter().position(|it| *it == 0) {
                memory.truncate(end);
                return Ok(Some(OsString::from_vec(memory).into()));
            }
        }
        Ok(None)
    }

    /// The name at `address`, after the path of the descriptor `folder`.
    fn given_path(&self, folder: u64, address: u64) -> io::Result<Option<PathBuf>> {
        let Some(name) = self.name_at(address)? else { return Ok(None) };
        let is_tidy = |bytes: &[u8]| {
            bytes.split(|it| *it == b'/').skip(1).all(|it| !matches!(it, b"" | b"."))
        };
        let bytes = name.as_os_str().as_bytes();
        if name.is_absolute()
            && is_tidy(bytes)
            && !bytes.starts_with(b"/proc")
            && !bytes.starts_with(b"/dev")
        {
            return Ok(Some(name));
        }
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
            _ if name.is_absolute() => (PathBuf::new(), &*name),
            (_, AT_FDCWD) => (self.entry("cwd")?, &*name),
            (_, folder) => (self.entry(&format!("fd/{folder}"))?, &*name),
        };
        Ok(Some(
            start
                .components()
                .chain(rest.components())
                .filter(|it| *it != Component::CurDir)
                .collect(),
        ))
    }

    /// Follows symlinks as the caller would, whose mounts may not be ours. With `follows`, that goes for one at the end too.
    /// `None` if a folder on the way is missing.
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
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
        // SAFETY: the kernel writes only to `buffer`, and no more than its length.
        match unsafe { libc::process_vm_readv(self.0 as libc::pid_t, &local, 1, &remote, 1, 0) } {
            ..0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    pub fn write_to(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let local =
            libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
        // SAFETY: the kernel only reads `bytes`, and no more than its length.
        match unsafe { libc::process_vm_writev(self.0 as libc::pid_t, &local, 1, &remote, 1, 0) } {
            ..0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    /// Whether SIGTERM waits for the call to end.
    pub fn is_being_ended(&self) -> bool {
        let pending = self.status("ShdPnd").and_then(|it| u64::from_str_radix(&it, 16).ok());
        pending.is_some_and(|it| it >> (libc::SIGTERM - 1) & 1 == 1)
    }

    /// The last word of one line of the thread's status.
    pub fn status(&self, field: &str) -> Option<String> {
        let status = std::fs::read(format!("/proc/{}/status", self.0)).ok()?;
        let status = String::from_utf8_lossy(&status);
        let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
        line.split_whitespace().last().map(Into::into)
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

/// [`Path::starts_with`] for two tidy paths, without parsing them.
fn is_plainly_in(path: &Path, folder: &Path) -> bool {
    let rest = path.as_os_str().as_bytes().strip_prefix(folder.as_os_str().as_bytes());
    rest.is_some_and(|it| it.starts_with(b"/"))
}
