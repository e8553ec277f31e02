//! One running process's sandbox, as its watch needs to know it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Tmp;
use super::layout::{Access, Layout};

/// The user and the model are told of no more.
const STOPPED_WRITES: usize = 8;

/// Parts of the paths that programs try to write by themselves, and do without.
const INCIDENTAL: &[&str] = &[
    "__pycache__",
    "telemetry",
    "_history",
    "update-check",
    "update-notifier",
    "configstore",
    "-hsts",
    "hsperfdata",
    "fontconfig",
    "Crash Reports",
    "dconf",
    "pnpm-state",
    "/_tmp_",
];

/// It knows nothing until the sandbox has been built. Clones share what it knows.
#[derive(Clone, Default)]
pub struct Fence(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    layout: Option<Layout>,
    claims: Option<Tmp>,
    stopped: Vec<PathBuf>,
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
impl Fence {
    pub(super) fn set(&self, layout: Layout, tmp: &Tmp) {
        let mut state = self.state();
        (state.layout, state.claims) = (Some(layout), tmp.takes_claims().then(|| tmp.clone()));
    }

    /// The paths out of scope that it was kept from writing, the earliest first.
    pub fn stopped(&self) -> Vec<PathBuf> {
        self.state().stopped.clone()
    }

    /// For a path that is out of scope.
    pub(crate) fn forbids(&self, path: &Path) -> bool {
        let is_systems = ["/dev", "/proc", "/sys", "/run"].iter().any(|it| path.starts_with(it));
        !is_systems
            && self.state().layout.as_ref().is_some_and(|it| it.is_read_only(path))
            && !INCIDENTAL.iter().any(|it| path.to_string_lossy().contains(it))
    }

    pub(crate) fn note_stopped(&self, path: &Path) {
        let stopped = &mut self.state().stopped;
        if stopped.len() < STOPPED_WRITES && stopped.iter().all(|it| it != path) {
            stopped.push(path.into());
        }
    }

    /// The copy that is mounted at exactly this path.
    pub(crate) fn shadow_of(&self, path: &Path) -> Option<PathBuf> {
        match self.state().layout.as_ref()?.rule(path)? {
            Access::Replaced { by, writable: true } => Some(by.clone()),
            _ => None,
        }
    }

    /// The real `/tmp`, if the process may have new entries made in it.
    pub(crate) fn claims(&self) -> Option<Tmp> {
        self.state().claims.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
