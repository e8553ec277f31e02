//! What Countersign and a keeper tell each other: first a [`Preparation`], then a [`Job`], and in answer a [`Report`].
//!
//! All of it travels over the socket, so the sandbox program and the keeper have an empty environment: no secret shows in
//! theirs, and no `LD_PRELOAD` acts on them.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use crate::sandbox::Restrictions;
use crate::watch::TapFilter;

/// What a keeper can do before its job is known.
#[derive(Serialize, Deserialize)]
pub(super) struct Preparation {
    pub restrictions: Restrictions,
    /// If there is any, a tap comes with the job, as its last descriptor.
    pub reporting: Option<TapFilter>,
    /// The keeper is to answer at once, which shows that its sandbox has been built.
    pub wants_greeting: bool,
}

/// What a keeper runs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub argv: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: OsString,
    /// Whether what the program started may go on after it exits.
    pub may_linger: bool,
    /// It travels beside the job, after the [`Streams`].
    #[serde(skip)]
    pub extra_fd: Option<OwnedFd>,
}

impl Job {
    pub fn new(
        argv: Vec<OsString>,
        env: Vec<(OsString, OsString)>,
        cwd: impl Into<OsString>,
    ) -> Self {
        Self { argv, env, cwd: cwd.into(), may_linger: false, extra_fd: None }
    }
}

/// Which standard streams come with a job, as its first descriptors.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Streams {
    /// None do, and the program has those that the keeper was started with.
    KeepersOwn,
    /// The same, but the writing end of that input comes, for the keeper to hold open.
    HeldInput,
    /// All three do.
    Brought,
}

/// What a keeper says when its program has exited.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Report {
    pub wait_status: i32,
    /// Something that the program started still runs.
    pub lingering: bool,
}

impl Report {
    pub const BYTES: usize = 5;

    pub fn encode(self) -> [u8; Self::BYTES] {
        let [a, b, c, d] = self.wait_status.to_le_bytes();
        [a, b, c, d, self.lingering.into()]
    }

    /// With no whole report, the sandbox or the keeper itself failed, and its status stands in.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let &[a, b, c, d, lingering] = bytes else { return None };
        Some(Self { wait_status: i32::from_le_bytes([a, b, c, d]), lingering: lingering != 0 })
    }

    pub fn status(self) -> ExitStatus {
        ExitStatus::from_raw(self.wait_status)
    }
}
