//! Turns a layout into a `sandbox-exec` command line for macOS. Paths go in as parameters, never as profile text.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::layout::{Access, Layout, Purpose};

pub(super) const LIMITS: &[&str] = &[
    "This sandbox has not been run on macOS; only the generation of its profile is tested.",
    "Approved commands can see and signal your other processes, and read their environments.",
    "A process that leaves its process group and loses its parent is not ended with Countersign.",
    "A command gets the whole network or none of it, and can always reach the services on this machine.",
    "/tmp is the real one. Commands write only the entries that their own text names, and that they made.",
    "A command that starts a sandbox of its own fails, as `swift build` does without `--disable-sandbox`.",
];

/// Bash 3.2 keeps a here-document in `sh-thd…`, whatever `TMPDIR` says.
const BASE: &str = r#"(version 1)
(allow default)
(deny file-write*)
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
  (literal "/dev/dtracehelper") (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$")
  (regex #"^/private/(var/)?tmp/sh-thd[^/]*$"))
"#;

/// `ps` is setuid, so it cannot start in a sandbox.
const LISTS_PROCESSES: &str = r#"(allow process-exec (with no-sandbox) (literal "/bin/ps"))
"#;

/// Other programs would act on the command's behalf, unconfined.
const COMMAND: &str = r#"(deny appleevent-send lsopen job-creation)
(deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
"#;

/// A look-up could carry data away too. `localhost` resolves without that service.
const LOCAL: &str = r#"(deny network-outbound (remote ip "*:*"))
(allow network-outbound (remote ip "localhost:*"))
(deny network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
(deny mach-lookup (global-name "com.apple.dnssd.service"))
"#;

const OFFLINE: &str = r#"(deny network-outbound)
(deny network-inbound (local ip))
(deny signal)
(allow signal (target same-sandbox))
"#;

/// A wildcard does not override an earlier rule for one operation, so each is named. `mktemp` and Apple's `git` need `dirhelper`.
const READ_ONLY: &str = r#"(deny network-outbound network-inbound network-bind)
(deny mach-lookup)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
(deny signal process-info*)
(allow signal process-info* (target same-sandbox))
"#;

impl Layout {
    /// Bare `mktemp` and Apple's developer tools use the user's own temporary and cache folders, whatever `TMPDIR` says.
    pub(super) fn open_users_temporary_folders(&mut self) {
        if self.purpose != Purpose::ReadOnlyCommand && !self.offline {
            users_temporary_folders().iter().for_each(|folder| self.allow(folder, Access::Write));
        }
    }
}

#[cfg(target_os = "macos")]
fn users_temporary_folders() -> Vec<PathBuf> {
    use std::os::unix::ffi::OsStrExt;
    let folder = |name| {
        let mut bytes = [0_u8; libc::PATH_MAX as usize];
        // SAFETY: the call writes no more than the length that it is given.
        unsafe { libc::confstr(name, bytes.as_mut_ptr().cast(), bytes.len()) };
        let text = std::ffi::CStr::from_bytes_until_nul(&bytes).ok().filter(|it| !it.is_empty())?;
        Some(std::ffi::OsStr::from_bytes(text.to_bytes()).into())
    };
    [libc::_CS_DARWIN_USER_TEMP_DIR, libc::_CS_DARWIN_USER_CACHE_DIR]
        .into_iter()
        .filter_map(folder)
        .collect()
}

#[cfg(not(target_os = "macos"))]
fn users_temporary_folders() -> Vec<PathBuf> {
    Vec::new()
}

/// The last rule that matches wins, so parents go first.
pub(super) fn command_line(layout: &Layout) -> Vec<OsString> {
    let mut line = vec![OsString::from("/usr/bin/sandbox-exec")];
    let mut parameter = |path: &Path| {
        let name = format!("P{}", line.len());
        let mut definition = OsString::from(format!("-D{name}="));
        definition.push(path);
        line.push(definition);
        format!("(param \"{name}\")")
    };

    let mut profile = BASE.to_owned();
    if layout.purpose != Purpose::Agent {
        profile += COMMAND;
    }
    if layout.purpose != Purpose::ReadOnlyCommand && !layout.offline {
        profile += LISTS_PROCESSES;
    }
    if layout.stays_local {
        profile += LOCAL;
    }
    if layout.offline {
        profile += OFFLINE;
    }
    for (path, access) in layout.rules() {
        let path = format!("(subpath {})", parameter(path));
        profile += &match access {
            Access::Read => format!("(allow file-read-data {path})\n(deny file-write* {path})\n"),
            Access::Write => format!(
                "(allow file-read-data file-write* {path})\n(allow network-outbound (remote unix-socket {path}))\n"
            ),
            Access::HiddenFolder
            | Access::HiddenFile
            | Access::StandIn(_)
            | Access::Replaced { .. } => format!(
                "(deny file-read-data file-write* {path})\n(deny network-outbound (remote unix-socket {path}))\n"
            ),
        };
    }
    for path in layout.pinned() {
        profile += &format!("(deny file-write-unlink (literal {}))\n", parameter(path));
    }
    if layout.purpose == Purpose::ReadOnlyCommand {
        profile += READ_ONLY;
    }
    line.extend(["-p".into(), profile.into(), "--".into()]);
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_opens_the_workspace_and_then_closes_what_is_protected() {
        let rules = r#"(allow file-read-data file-write* (subpath (param "P1")))
(allow network-outbound (remote unix-socket (subpath (param "P1"))))
(allow file-read-data (subpath (param "P2")))
(deny file-write* (subpath (param "P2")))
(deny file-read-data file-write* (subpath (param "P3")))
(deny network-outbound (remote unix-socket (subpath (param "P3"))))
(deny file-read-data file-write* (subpath (param "P4")))
(deny network-outbound (remote unix-socket (subpath (param "P4"))))
(allow file-read-data file-write* (subpath (param "P5")))
(allow network-outbound (remote unix-socket (subpath (param "P5"))))
(deny file-write-unlink (literal (param "P6")))
"#;
        assert_eq!(
            command_line(&Layout::example(Purpose::Command)),
            [
                "/usr/bin/sandbox-exec",
                "-DP1=/home/u/app",
                "-DP2=/home/u/app/.git/config",
                "-DP3=/home/u/login.json",
                "-DP4=/home/u/state",
                "-DP5=/home/u/state/cache",
                "-DP6=/home/u/app/.git",
                "-p",
                &format!("{BASE}{COMMAND}{LISTS_PROCESSES}{rules}"),
                "--",
            ]
        );
    }

    #[test]
    fn the_profile_of_a_command_that_needs_no_host_takes_back_the_network_and_look_ups() {
        let mut layout = Layout::new(Purpose::Command);
        layout.stays_local = true;
        assert_eq!(command_line(&layout)[2], *format!("{BASE}{COMMAND}{LISTS_PROCESSES}{LOCAL}"));
    }

    #[test]
    fn a_read_only_profile_ends_by_closing_the_network_and_no_path_reaches_its_text() {
        let odd = "/a\")) (allow default) ;\n\\";
        let mut layout = Layout::new(Purpose::ReadOnlyCommand);
        layout.set(odd, Access::Write);
        let line = command_line(&layout);
        let profile = line[3].to_str().unwrap();
        assert_eq!(line[1], *format!("-DP1={odd}"));
        assert!(profile.ends_with(READ_ONLY) && !profile.contains("/a\""), "{profile}");
    }
}
