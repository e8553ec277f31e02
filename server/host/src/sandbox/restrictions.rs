//! Restrictions that a keeper puts on its program between fork and exec.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;

use serde::{Deserialize, Serialize};

use crate::process::program::{ChildStep, ChildSteps};
use crate::watch::TapFilter;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Restrictions {
    /// Refuse sockets and changes to files' metadata.
    pub(super) filter_calls: bool,
    /// Refuse network sockets.
    pub(super) offline: bool,
    pub(super) landlock: Option<LandlockRules>,
    /// Files that Landlock hides, each with the file to open in its place.
    pub(super) stand_ins: Vec<(OsString, OsString)>,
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
    pub(crate) const CAN_FILTER_CALLS: bool =
        cfg!(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")));

    /// Returns the steps for the keeper's child, and the one for the keeper once it has a job, which takes the job's tap.
    #[cfg(target_os = "linux")]
    pub(crate) fn prepare(
        self,
        reporting: Option<TapFilter>,
    ) -> io::Result<(ChildSteps<impl ChildStep, impl ChildStep>, impl FnOnce(Option<OwnedFd>))>
    {
        use super::{landlock, redirect, seccomp};

        let refuse_signals = self.landlock.as_ref().is_some_and(landlock::leaves_signals_open);
        let filter = if self.filter_calls {
            Some(seccomp::read_only_filter(refuse_signals))
        } else {
            let allow_unix = self.landlock.as_ref().is_some_and(landlock::confines_socket_paths);
            // A tap in a draft is the network's gate, which takes this filter's place.
            (self.offline && reporting.is_none()).then(|| seccomp::offline_filter(allow_unix))
        };
        let ruleset = self.landlock.as_ref().map(landlock::ruleset).transpose()?;
        let (child_end, keeper_end) = redirect::prepare(self.stand_ins)?.unzip();
        let (watch_child, watch_keeper) = reporting.map(crate::watch::prepare).transpose()?.unzip();
        let before_job = move || {
            child_end.as_ref().map_or(Ok(()), redirect::ChildEnd::install)?;
            watch_child.as_ref().map_or(Ok(()), |install| install())?;
            filter.as_deref().map_or(Ok(()), seccomp::install)
        };
        let before_exec = move || ruleset.map_or(Ok(()), landlock::enforce);
        let in_keeper = move |tap: Option<OwnedFd>| {
            if let Some(redirect) = keeper_end {
                redirect.start();
            }
            if let Some((start_watch, tap)) = watch_keeper.zip(tap) {
                start_watch(tap.into());
            }
        };
        Ok((ChildSteps { before_job, before_exec }, in_keeper))
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn prepare(
        self,
        _reporting: Option<TapFilter>,
    ) -> io::Result<(ChildSteps<impl ChildStep, impl ChildStep>, impl FnOnce(Option<OwnedFd>))>
    {
        Ok((ChildSteps { before_job: || Ok(()), before_exec: || Ok(()) }, |_| {}))
    }
}
