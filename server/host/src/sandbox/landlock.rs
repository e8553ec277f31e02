//! The fallback on Linux. Landlock can only allow, so a path is hidden by allowing everything around it.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::thread::CapabilitySet;

use super::layout::{Access, Layout, Purpose};
use super::restrictions::LandlockRules;
use super::sockets::is_socket;

/// Linux 6.2. Before it, any file could be truncated.
const OLDEST_ABI: i32 = 3;
/// Linux 6.12.
const ABI_WITH_SCOPES: i32 = 6;
/// Linux 7.1.
const ABI_WITH_SOCKET_PATHS: i32 = 9;

const HARMLESS_DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty"];
const SHARED_DEVICES: [&str; 3] = ["/dev/ptmx", "/dev/pts", "/dev/shm"];

pub(super) fn abi() -> Result<i32, String> {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call takes no buffer and only returns a number.
    let abi = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            std::ptr::null::<u8>(),
            0_usize,
            ASK_VERSION,
        )
    };
    match abi as i32 {
        abi @ OLDEST_ABI.. => Ok(abi),
        1.. => Err("it needs Linux 6.2 or later".to_owned()),
        _ => Err("this kernel does not offer it".to_owned()),
    }
}

pub(super) fn limits(abi: i32) -> Vec<&'static str> {
    let mut limits = vec![
        "A command's change to git's hooks or config is in effect until that command ends. It is then put back, and offered.",
        "Approved commands can see and signal your other processes, and change the modes and times of your files.",
        "The names of hidden files can be listed, though not their contents.",
        "/tmp is the real one. Commands write only what they made there, and can make no socket at its top.",
    ];
    if crate::watch::is_possible() {
        limits.push("Commands cannot use UDP, even among themselves, unless they are given the whole network.");
    } else if abi < ABI_WITH_SOCKET_PATHS {
        limits.push("Before Linux 7.1, approved commands can reach Unix sockets, such as your editor's or Docker's.");
    }
    limits
}

pub(super) fn rules(layout: &Layout, abi: i32) -> LandlockRules {
    // A socket has nothing to read. Hiding one would leave the files that are made beside it later unreadable too.
    let is_hidden =
        |(path, access): &(&Path, &Access)| !access.shows_the_real_thing() && !is_socket(path);
    let hidden: Vec<_> = layout.rules().filter(is_hidden).collect();
    let shown =
        layout.rules().filter(|(_, access)| access.shows_the_real_thing()).map(|(path, _)| path);
    let readable = [Path::new("/")].into_iter().chain(shown).map(|root| {
        (
            root.into(),
            hidden
                .iter()
                .filter(|(path, _)| path.starts_with(root))
                .map(|(path, _)| path.into())
                .collect(),
        )
    });

    let writable =
        layout.rules().filter(|(_, access)| **access == Access::Write).map(|(path, _)| path.into());
    let read_only = layout.purpose == Purpose::ReadOnlyCommand;
    let devices = HARMLESS_DEVICES.iter().chain(if read_only { &[][..] } else { &SHARED_DEVICES });
    LandlockRules {
        abi,
        readable: readable.collect(),
        writable: writable.chain(devices.map(Into::into)).collect(),
        confine_sockets: layout.purpose != Purpose::Agent,
        // Each command is a domain of its own, so this would stop one from ending the server that another started.
        confine_signals: read_only || layout.offline,
    }
}

pub(super) fn leaves_signals_open(rules: &LandlockRules) -> bool {
    rules.abi < ABI_WITH_SCOPES
}

pub(super) fn confines_socket_paths(rules: &LandlockRules) -> bool {
    rules.abi >= ABI_WITH_SOCKET_PATHS
}

/// Rights that the kernel does not know are left out, and [`limits`] says so.
pub(super) fn ruleset(rules: &LandlockRules) -> io::Result<RulesetCreated> {
    build(rules)
        .map_err(|error| io::Error::other(format!("Landlock refused the sandbox's rules: {error}")))
}

fn build(rules: &LandlockRules) -> Result<RulesetCreated, RulesetError> {
    let abi = ABI::from(rules.abi.min(ABI_WITH_SOCKET_PATHS));
    let mut handled = AccessFs::from_all(abi) & !AccessFs::Execute & !AccessFs::ReadDir;
    let mut ruleset = Ruleset::default();
    if rules.confine_sockets {
        ruleset = ruleset.scope(Scope::AbstractUnixSocket)?;
    } else {
        handled.remove(AccessFs::ResolveUnix);
    }
    if rules.confine_signals {
        ruleset = ruleset.scope(Scope::Signal)?;
    }
    let mut builder = Builder { ruleset: ruleset.handle_access(handled)?.create()?, abi };

    for (root, hidden) in &rules.readable {
        builder.allow_reading(root.as_ref(), &hidden.iter().map(Path::new).collect::<Vec<_>>())?;
    }
    let writing = handled & !AccessFs::ReadFile & !AccessFs::MakeBlock & !AccessFs::MakeChar;
    for path in &rules.writable {
        builder.allow(path.as_ref(), writing)?;
    }
    Ok(builder.ruleset)
}

struct Builder {
    ruleset: RulesetCreated,
    abi: ABI,
}

impl Builder {
    fn allow_reading(&mut self, path: &Path, hidden: &[&Path]) -> Result<(), RulesetError> {
        let below: Vec<_> =
            hidden.iter().copied().filter(|hidden| hidden.starts_with(path)).collect();
        if below.is_empty() {
            self.allow(path, AccessFs::ReadFile.into())
        } else if below.contains(&path) {
            Ok(())
        } else {
            super::entries(path).try_for_each(|entry| self.allow_reading(&entry.path(), &below))
        }
    }

    /// A symlink gets no rule: what it points to decides.
    fn allow(&mut self, path: &Path, access: BitFlags<AccessFs>) -> Result<(), RulesetError> {
        let Ok(fd) = rustix::fs::open(
            path,
            OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
            Mode::empty(),
        ) else {
            return Ok(());
        };
        let access = match file_type(&fd) {
            FileType::Directory => access,
            FileType::Symlink | FileType::Unknown => return Ok(()),
            _ => access & AccessFs::from_file(self.abi),
        };
        (&mut self.ruleset).add_rule(PathBeneath::new(fd, access)).map(drop)
    }
}

fn file_type(fd: impl AsFd) -> FileType {
    rustix::fs::fstat(fd).map_or(FileType::Unknown, |stat| FileType::from_raw_mode(stat.st_mode))
}

/// The process must already have its program's standard streams.
pub(super) fn enforce(mut ruleset: RulesetCreated) -> io::Result<()> {
    // `> /dev/stderr` opens the agent's output file anew.
    for stream in [rustix::stdio::stdout(), rustix::stdio::stderr()] {
        if file_type(stream) == FileType::RegularFile {
            let rule = PathBeneath::new(stream, AccessFs::WriteFile | AccessFs::Truncate);
            ruleset = ruleset.add_rule(rule).map_err(io::Error::other)?;
        }
    }

    // Root keeps what bubblewrap leaves it. Landlock forbids new privileges, so exec does not bring the rest back.
    let kept = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::NET_BIND_SERVICE;
    let mut sets = rustix::thread::capabilities(None)?;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable &= kept;
    rustix::thread::set_capabilities(None, sets)?;

    match ruleset.restrict_self() {
        Ok(status) if status.ruleset != RulesetStatus::NotEnforced && status.no_new_privs => Ok(()),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_paths_become_exceptions_and_what_is_inside_them_gets_its_own_rule() {
        let paths = |paths: &[&str]| paths.iter().map(Into::into).collect::<Vec<_>>();
        let mut writable = paths(&["/home/u/app", "/home/u/state/cache"]);
        writable.extend(paths(&HARMLESS_DEVICES).into_iter().chain(paths(&SHARED_DEVICES)));
        let readable = vec![
            ("/".into(), paths(&["/home/u/login.json", "/home/u/state"])),
            ("/home/u/app".into(), vec![]),
            ("/home/u/app/.git/config".into(), vec![]),
            ("/home/u/state/cache".into(), vec![]),
        ];
        assert_eq!(
            rules(&Layout::example(Purpose::Command), 4),
            LandlockRules {
                abi: 4,
                readable,
                writable,
                confine_sockets: true,
                confine_signals: false
            }
        );
    }
}
