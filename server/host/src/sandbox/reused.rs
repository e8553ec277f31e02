//! A bubblewrap sandbox that serves one command after another, for as long as a new one would be no different.
//!
//! Mounting is most of what a sandbox costs. One process stays inside, and forks a keeper for each command.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, SystemTime};

use countersign_core::limits::STOP_GRACE_TIME;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::namespaces::NamespaceHolder;
use crate::process::job::Report;
use crate::process::processor::SameProcessor;
use crate::process::{CANNOT_RUN, Wrapping, channel, keeper};
use crate::{file_facts, helper};

const MOUNT_TABLE: &str = "/proc/self/mountinfo";
/// A keeper's report tends to wake Countersign on the same processor, where the keeper's exit would hold that up.
const EXIT_PAUSE: Duration = Duration::from_millis(3);

/// A command line, with the identity of each file that it names. A mount stays with its file when that is renamed.
#[derive(PartialEq)]
pub(super) struct Blueprint(Vec<(OsString, Option<Identity>)>);

type Identity = (u64, Option<SystemTime>);

impl Blueprint {
    /// Blocking.
    pub fn of(command_line: Vec<OsString>) -> Self {
        let identify = |word: OsString| {
            let identity = Some(Path::new(&word)).filter(|it| it.is_absolute());
            let identity = identity.and_then(file_facts::identity);
            (word, identity)
        };
        Self(command_line.into_iter().map(identify).collect())
    }
}

pub(super) struct Reused {
    blueprint: Blueprint,
    /// Ours and the sandbox's. A mount vanishes when a program outside replaces or removes the file under it.
    mount_tables: [OwnedFd; 2],
    /// The sandbox's own `/dev`, which a command can change, and when it last changed.
    devices: (File, (i64, i64)),
    forker: NamespaceHolder,
}

impl Reused {
    /// Blocking. `blueprint` must have been made before this call, so that a change during it shows later.
    pub fn start(blueprint: Blueprint, wrapping: Wrapping) -> io::Result<Self> {
        let ours = File::open(MOUNT_TABLE)?.into();
        let Wrapping { around_keeper, joined, fds, .. } = wrapping;
        let (forker, [theirs, devices]) =
            NamespaceHolder::start(helper::FORKER, &around_keeper, joined, fds)?;
        let devices = File::from(devices);
        let changed = last_change(&devices)?;
        Ok(Self { blueprint, mount_tables: [ours, theirs], devices: (devices, changed), forker })
    }

    /// The kernel tells of a change to a mount table only once, so a sandbox that does not fit must be dropped.
    pub fn fits(&self, blueprint: &Blueprint) -> bool {
        let mut tables = self.mount_tables.each_ref().map(|it| PollFd::new(it, PollFlags::PRI));
        self.blueprint == *blueprint
            && poll(&mut tables, Some(&Timespec::default())) == Ok(0)
            && last_change(&self.devices.0).is_ok_and(|now| now == self.devices.1)
    }

    /// Blocking. The socket to a new keeper, which waits for its job. It fails if a command has stopped or ended the forker.
    pub fn keeper(&self) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        channel::send(&self.forker.control, &(), &[theirs.as_fd()])?;
        drop(theirs);
        ours.set_read_timeout(Some(STOP_GRACE_TIME))?;
        channel::receive::<()>(&ours)?;
        Ok(ours)
    }

    /// Blocking. Its mounts are gone afterwards, unless a command still runs in it.
    pub fn end(self) {
        self.forker.end();
    }
}

fn last_change(folder: &File) -> io::Result<(i64, i64)> {
    folder.metadata().map(|it| (it.ctime(), it.ctime_nsec()))
}

/// The process that stays in the sandbox. The keepers that it has forked go on when it is let go.
pub(crate) fn run_forker() -> io::Result<i32> {
    let control = keeper::take_control()?;
    let (table, devices) = (File::open(MOUNT_TABLE)?, File::open("/dev")?);
    channel::send(&control, &(), &[table.as_fd(), devices.as_fd()])?;
    drop((table, devices));
    // Nobody reads the pipe after the greeting, so a keeper that complains would block once it is full.
    rustix::stdio::dup2_stderr(File::options().write(true).open("/dev/null")?)?;
    // SAFETY: no handler is installed. The kernel then reaps the keepers.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
    while let Ok(((), mut fds)) = channel::receive(&control) {
        let Some(socket) = fds.pop() else { continue };
        let same_processor = SameProcessor::hold();
        // SAFETY: this process has one thread, so the child may do whatever its parent may.
        if unsafe { libc::fork() } == 0 {
            drop((control, same_processor));
            return become_keeper(socket.into());
        }
    }
    Ok(0)
}

fn become_keeper(mut control: UnixStream) -> io::Result<i32> {
    // SAFETY: as above.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    rustix::process::setsid()?;
    keeper::adopt_orphans()?;
    channel::send(&control, &(), &[])?;
    if let Err(error) = keeper::serve(&control) {
        let _ = writeln!(io::stderr(), "countersign: {error}");
        // Countersign is not this process's parent, and cannot see how it exits.
        control.write_all(&Report { wait_status: CANNOT_RUN << 8, lingering: false }.encode())?;
    }
    std::thread::sleep(EXIT_PAUSE);
    Ok(0)
}
