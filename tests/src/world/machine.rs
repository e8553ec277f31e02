//! The kinds of machine that a world can pose as: who runs the server, and which sandbox it can get.

use std::ffi::CString;
use std::fs;
use std::os::unix::fs::{MetadataExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use walkdir::WalkDir;

use super::World;

const NOBODY: u32 = 65_534;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sandbox {
    /// Bubblewrap on Linux.
    #[default]
    Best,
    /// Bubblewrap offers no overlays, as before version 0.11.
    WithoutOverlays,
    /// Bubblewrap fails as it does where user namespaces are restricted.
    Landlock,
    /// Bubblewrap fails, and the kernel has no Landlock.
    Absent,
}

#[derive(Default)]
pub struct Machine {
    user: Option<u32>,
    sandbox: Sandbox,
    has_listener: bool,
    mount: Option<[CString; 2]>,
}

impl World {
    /// Where the tests run as root, runs every later program as an unprivileged user. Otherwise they already do.
    pub fn become_ordinary_user(&mut self) {
        if !rustix::process::geteuid().is_root() {
            return;
        }
        self.machine.user = Some(NOBODY);
        for link in ["claude", "countersign"].map(|name| self.bin.join(name)) {
            let program = link.canonicalize().expect("a link to a tool");
            if !program
                .ancestors()
                .all(|step| step.metadata().is_ok_and(|step| step.mode() & 1 != 0))
            {
                fs::remove_file(&link)
                    .and_then(|()| fs::copy(program, &link))
                    .expect("a copy within reach");
            }
        }
        WalkDir::new(&self.root)
            .into_iter()
            .flatten()
            .for_each(|entry| self.hand_over(entry.path()));
    }

    pub fn limit_sandbox(&mut self, sandbox: Sandbox) {
        self.machine.sandbox = sandbox;
        let script = match sandbox {
            Sandbox::Best => return,
            Sandbox::WithoutOverlays => {
                let real = crate::tools::system("bwrap");
                format!(
                    "[ \"$1\" = --help ] || exec {real:?} \"$@\"; {real:?} --help | grep -v overlay"
                )
            }
            _ => "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1".into(),
        };
        self.write_program(self.bin.join("bwrap"), &script);
    }

    /// Where the tests run as root: later programs find `folder`, which stays root's, in place of the system's `path`.
    pub fn replace_system_folder(&mut self, path: &str, folder: &Path) {
        let text =
            |path: &Path| CString::new(path.as_os_str().as_encoded_bytes()).expect("a plain path");
        self.machine.mount =
            rustix::process::geteuid().is_root().then(|| [text(folder), text(path.as_ref())]);
    }

    /// Runs everything as in a container that already listens to its processes' system calls.
    pub fn take_the_listener(&mut self) {
        self.machine.has_listener = true;
    }

    pub fn sandbox(&self) -> Sandbox {
        self.machine.sandbox
    }

    /// Gives the world's user a file that the test made, and the folders above it.
    pub(super) fn hand_over(&self, path: &Path) {
        for step in path
            .ancestors()
            .take_while(|step| self.machine.user.is_some() && step.starts_with(&self.root))
        {
            lchown(step, self.machine.user, self.machine.user).expect("root can give a file away");
        }
    }
}

impl Machine {
    pub fn apply(&self, command: &mut Command) {
        match (self.mount.clone(), self.user) {
            #[cfg(target_os = "linux")]
            (Some(mount), user) => {
                // SAFETY: the hook only makes system calls, and allocates nothing.
                _ = unsafe { command.pre_exec(move || mount_and_become(&mount, user)) }
            }
            (_, Some(user)) => _ = command.uid(user).gid(user),
            _ => {}
        }
        #[cfg(target_os = "linux")]
        if self.sandbox == Sandbox::Absent {
            // SAFETY: the hook only makes system calls, and allocates nothing.
            unsafe { command.pre_exec(hide_landlock) };
        }
        #[cfg(target_os = "linux")]
        if self.has_listener {
            // SAFETY: as above.
            unsafe { command.pre_exec(take_the_listener) };
        }
    }
}

/// The mount is in a namespace of the program's own.
#[cfg(target_os = "linux")]
fn mount_and_become([source, target]: &[CString; 2], user: Option<u32>) -> std::io::Result<()> {
    use std::ptr::null;

    use libc::*;

    // SAFETY: each pointer is null or a C string that outlives its call.
    let is_done = unsafe {
        unshare(CLONE_NEWNS) == 0
            && mount(null(), c"/".as_ptr(), null(), MS_REC | MS_PRIVATE, null()) == 0
            && mount(source.as_ptr(), target.as_ptr(), null(), MS_BIND, null()) == 0
            && user.is_none_or(|it| setgroups(0, null()) == 0 && setgid(it) == 0 && setuid(it) == 0)
    };
    if is_done { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

/// Makes the first Landlock call fail as it does on a kernel built without it.
#[cfg(target_os = "linux")]
fn hide_landlock() -> std::io::Result<()> {
    use libc::*;

    let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, SYS_landlock_create_ruleset as u32, 1),
        step(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS as u32, 0),
        step(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0),
    ];
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: `program` and its filter outlive the call, which copies them.
    let set = unsafe {
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
            && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &raw const program) == 0
    };
    if set { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

/// The filter reports nothing, and its listener stays open in the program.
#[cfg(target_os = "linux")]
fn take_the_listener() -> std::io::Result<()> {
    use libc::*;

    let mut filter =
        [sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: SECCOMP_RET_ALLOW }];
    let program = sock_fprog { len: 1, filter: filter.as_mut_ptr() };
    let flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // SAFETY: `program` and its filter outlive the call, which copies them.
    let set = unsafe {
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
            && fcntl(
                syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &raw const program) as i32,
                F_SETFD,
                0,
            ) == 0
    };
    if set { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}
