//! Turns a layout into a bubblewrap command line.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::layout::{Access, Layout, Purpose};
use super::mount_view::Overlay;
use super::namespaces::Namespaces;
use super::reused::{Blueprint, Reused};
use crate::process::launch::above_control_fd;
use crate::process::{self, Wrapping};
use crate::programs::Program;

/// Root keeps these so that it can still build in a folder that another user owns. None of them gets past a mount.
const ROOT_CAPABILITIES: [&str; 4] =
    ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_NET_BIND_SERVICE"];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Bubblewrap {
    program: PathBuf,
    /// Root can do without one, and then sees files' real owners.
    pub user_namespace: bool,
    can_bind_fd: bool,
    pub can_overlay: bool,
}

/// The numbers of the descriptors that a command line refers to.
#[derive(Default)]
struct Descriptors<'a> {
    /// The user and process namespaces to join.
    shared: Option<[RawFd; 2]>,
    pinned: BTreeMap<&'a Path, RawFd>,
}

impl Bubblewrap {
    /// The best way to use `program`, with the options that its help names. Blocking.
    pub fn of(program: &Program) -> Self {
        let help = process::self_description(program, "--help");
        Self {
            program: program.path().into(),
            user_namespace: !rustix::process::geteuid().is_root(),
            can_bind_fd: help.contains("--bind-fd"),
            can_overlay: help.contains("--overlay-src"),
        }
    }

    /// The way to try if this one fails.
    pub fn next_best(&self) -> Option<Self> {
        (!self.user_namespace).then(|| Self { user_namespace: true, ..self.clone() })
    }

    /// For the process that holds the shared namespaces. It runs nothing, so a read-only view is all it needs.
    pub fn init_command_line(&self) -> Vec<OsString> {
        self.command_line(&Layout::new(Purpose::Command), &Descriptors::default(), false)
    }

    /// For the process that holds overlays. It confines nothing: the sandboxes that start from its mounts do.
    pub fn view_command_line(&self, overlays: &[Overlay]) -> Vec<OsString> {
        let mut line = CommandLine(vec![self.program.clone().into()]);
        if self.user_namespace {
            line.flag("--unshare-user");
        }
        line.flag("--unshare-net");
        line.add("--cap-drop", ["ALL"]);
        line.add("--cap-add", ["CAP_SYS_ADMIN"]);
        line.add("--cap-add", ["CAP_DAC_OVERRIDE"]);
        line.add("--dev-bind", ["/", "/"]);
        for overlay in overlays {
            // A later source covers an earlier one.
            for source in [&overlay.real].into_iter().chain(&overlay.cover) {
                line.add("--overlay-src", [source]);
            }
            line.add("--overlay", [overlay.upper(), overlay.work(), overlay.mount_point()]);
        }
        line.flag("--");
        line.0
    }

    pub fn wrap(&self, layout: &Layout, shared: Option<&Namespaces>) -> io::Result<Wrapping> {
        let mut fds = Vec::new();
        let mut pass = |fd: &OwnedFd| {
            fds.push(above_control_fd(fd)?);
            io::Result::Ok(fds[fds.len() - 1].as_raw_fd())
        };
        let mut descriptors = Descriptors::default();
        if let Some(shared) = shared {
            descriptors.shared = Some([pass(&shared.user)?, pass(&shared.processes)?]);
        }
        if self.can_bind_fd {
            for path in layout.pinned() {
                descriptors.pinned.insert(path, pass(&open_exactly(layout, path)?)?);
            }
        }
        let joined = match &layout.view {
            Some(view) => view.namespaces(layout.offline)?,
            None => Vec::new(),
        };
        Ok(Wrapping {
            joined,
            around_keeper: self.command_line(layout, &descriptors, true),
            fds,
            ..Wrapping::default()
        })
    }

    /// Blocking. The socket to a keeper in the sandbox of `layout`, which is the last command's if nothing has changed.
    pub fn waiting_keeper(
        &self,
        layout: &Layout,
        shared: &mut Namespaces,
    ) -> io::Result<UnixStream> {
        let blueprint = Blueprint::of(self.command_line(layout, &Descriptors::default(), true));
        if let Some(last) = shared.reused.take() {
            if let Some(Ok(keeper)) = last.fits(&blueprint).then(|| last.keeper()) {
                shared.reused = Some(last);
                return Ok(keeper);
            }
            // An overlay cannot forget a file that has a mount on it, even one that the user has since removed.
            last.end();
            if let Some(view) = &layout.view {
                view.refresh();
            }
        }
        let reused = Reused::start(blueprint, self.wrap(layout, Some(shared))?)?;
        let keeper = reused.keeper()?;
        shared.reused = Some(reused);
        Ok(keeper)
    }

    /// With `devices`, an ordinary user's sandbox gets a second user namespace, which could not be joined later.
    fn command_line(
        &self,
        layout: &Layout,
        descriptors: &Descriptors<'_>,
        devices: bool,
    ) -> Vec<OsString> {
        let mut line = CommandLine(vec![self.program.clone().into()]);
        match (self.user_namespace, descriptors.shared) {
            (true, Some([user, _])) => line.add("--userns", [user.to_string()]),
            (true, None) => line.flag("--unshare-user"),
            (false, _) => {}
        }
        line.add("--cap-drop", ["ALL"]);
        if !self.user_namespace {
            ROOT_CAPABILITIES.iter().for_each(|capability| line.add("--cap-add", [capability]));
        }
        // A process cannot look into one that has a capability which it lacks. This one opens nothing.
        if layout.is_private {
            line.add("--cap-add", ["CAP_FSETID"]);
        }
        line.add("--ro-bind", ["/", "/"]);
        if devices {
            line.add("--dev", ["/dev"]);
        }
        // The agent names its files after its process id, so it keeps the real one.
        if layout.purpose != Purpose::Agent {
            match descriptors.shared {
                Some([_, processes]) => line.add("--pidns", [processes.to_string()]),
                None => line.add("--unshare-pid", ["--as-pid-1"]),
            }
            line.flag("--unshare-ipc");
            line.add("--proc", ["/proc"]);
        }
        if layout.purpose == Purpose::ReadOnlyCommand || layout.offline && layout.view.is_none() {
            line.flag("--unshare-net");
        }

        // A mount covers what was mounted below it earlier, so parents go first. A mount point cannot be renamed.
        let mut mounts: BTreeMap<_, _> =
            layout.pinned().into_iter().map(|path| (path, &Access::Write)).collect();
        mounts.extend(layout.rules());
        for (&path, access) in &mounts {
            match access {
                Access::Read => line.add("--ro-bind", [path, path]),
                Access::Write => match descriptors.pinned.get(path) {
                    Some(fd) => line.add("--bind-fd", [fd.to_string().as_ref(), path]),
                    None if path.starts_with("/dev") && layout.source(path).is_none() => {
                        line.add("--dev-bind", [path, path])
                    }
                    None => {
                        line.add("--bind", [layout.source(path).as_deref().unwrap_or(path), path])
                    }
                },
                Access::HiddenFolder => line.add("--tmpfs", [path]),
                // Devices do not work on this mount, so reading fails instead of showing a misleading empty file.
                Access::HiddenFile => line.add("--ro-bind", [Path::new("/dev/null"), path]),
                Access::StandIn(file) => line.add("--ro-bind", [file.as_path(), path]),
                Access::Replaced { by, writable } => {
                    line.add(if *writable { "--bind" } else { "--ro-bind" }, [by.as_path(), path])
                }
            }
        }
        // Last, because mount points had to be made inside these.
        for (path, _) in mounts.iter().filter(|(_, access)| ***access == Access::HiddenFolder) {
            line.add("--remount-ro", [path]);
        }
        line.flag("--");
        line.0
    }
}

struct CommandLine(Vec<OsString>);

impl CommandLine {
    fn flag(&mut self, flag: &str) {
        self.0.push(flag.into());
    }

    fn add<T: AsRef<OsStr>, const N: usize>(&mut self, option: &str, values: [T; N]) {
        self.flag(option);
        self.0.extend(values.iter().map(Into::into));
    }
}

/// A running command could swap a folder of the workspace for a link, to have its target mounted writable.
fn open_exactly(layout: &Layout, folder: &Path) -> io::Result<OwnedFd> {
    use rustix::fs::{Mode, OFlags};
    let (reached, wanted) = match layout.view.as_ref().zip(layout.source(folder)) {
        Some((view, source)) => (view.reach(&source), source),
        None => (folder.to_owned(), folder.to_owned()),
    };
    let fd = rustix::fs::open(reached, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    if std::fs::read_link(format!("/proc/self/fd/{}", fd.as_raw_fd()))? == wanted {
        Ok(fd)
    } else {
        Err(io::Error::other(format!("{} was moved meanwhile; try again", folder.display())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(user_namespace: bool, layout: &Layout, descriptors: &Descriptors<'_>) -> String {
        let bubblewrap = Bubblewrap {
            program: "/usr/bin/bwrap".into(),
            user_namespace,
            can_bind_fd: true,
            can_overlay: true,
        };
        bubblewrap
            .command_line(layout, descriptors, true)
            .join(OsStr::new(" "))
            .into_string()
            .unwrap()
    }

    #[test]
    fn a_command_joins_the_shared_namespaces_and_gets_parents_mounted_first() {
        let mut layout = Layout::example(Purpose::Command);
        layout.set("/tmp", Access::Replaced { by: "/scratch".into(), writable: true });
        let descriptors = Descriptors {
            shared: Some([5, 6]),
            pinned: [(Path::new("/home/u/app/.git"), 7)].into(),
        };
        assert_eq!(
            line(true, &layout, &descriptors),
            "/usr/bin/bwrap --userns 5 --cap-drop ALL --ro-bind / / --dev /dev --pidns 6 --unshare-ipc --proc /proc \
             --bind /home/u/app /home/u/app --bind-fd 7 /home/u/app/.git \
             --ro-bind /home/u/app/.git/config /home/u/app/.git/config --ro-bind /dev/null /home/u/login.json \
             --tmpfs /home/u/state --bind /home/u/state/cache /home/u/state/cache --bind /scratch /tmp \
             --remount-ro /home/u/state --"
        );
    }

    #[test]
    fn a_read_only_command_gets_its_own_processes_and_no_network() {
        assert_eq!(
            line(true, &Layout::new(Purpose::ReadOnlyCommand), &Descriptors::default()),
            "/usr/bin/bwrap --unshare-user --cap-drop ALL --ro-bind / / --dev /dev --unshare-pid --as-pid-1 \
             --unshare-ipc --proc /proc --unshare-net --"
        );
    }

    #[test]
    fn an_agent_run_by_root_keeps_only_the_capabilities_that_a_build_needs() {
        assert_eq!(
            line(false, &Layout::new(Purpose::Agent), &Descriptors::default()),
            "/usr/bin/bwrap --cap-drop ALL --cap-add CAP_CHOWN --cap-add CAP_DAC_OVERRIDE --cap-add CAP_FOWNER \
             --cap-add CAP_NET_BIND_SERVICE --ro-bind / / --dev /dev --"
        );
    }
}
