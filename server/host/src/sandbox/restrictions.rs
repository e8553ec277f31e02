//! Restrictions that a keeper puts on its program between fork and exec.

use std::ffi::OsString;
use std::io;

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Restrictions {
    /// Refuse sockets and changes to files' metadata.
    pub(super) filter_calls: bool,
    /// Refuse network sockets.
    pub(super) offline: bool,
    pub(super) landlock: Option<LandlockRules>,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct LandlockRules {
    pub abi: i32,
    /// The contents of files under `.0` can be read, except under the paths in `.1`.
    pub readable: Vec<(OsString, Vec<OsString>)>,
    pub writable: Vec<OsString>,
    /// Unix sockets can be reached only in writable places.
    pub confine_sockets: bool,
    pub confine_signals: bool,
}

impl Restrictions {
    pub(super) const CAN_FILTER_CALLS: bool =
        cfg!(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")));

    /// Does in the keeper whatever can fail with a message, and returns the step for the child.
    #[cfg(target_os = "linux")]
    pub(crate) fn prepare(self) -> io::Result<impl FnMut() -> io::Result<()> + Send + Sync> {
        use super::{landlock, seccomp};

        let refuse_signals = self.landlock.as_ref().is_some_and(landlock::leaves_signals_open);
        let filter = if self.filter_calls {
            Some(seccomp::read_only_filter(refuse_signals))
        } else {
            let allow_unix = self.landlock.as_ref().is_some_and(landlock::confines_socket_paths);
            self.offline.then(|| seccomp::offline_filter(allow_unix))
        };
        let mut ruleset = self.landlock.as_ref().map(landlock::ruleset).transpose()?;
        Ok(move || {
            ruleset.take().map_or(Ok(()), landlock::enforce)?;
            filter.as_deref().map_or(Ok(()), seccomp::install)
        })
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn prepare(self) -> io::Result<impl FnMut() -> io::Result<()> + Send + Sync> {
        Ok(|| Ok(()))
    }
}
