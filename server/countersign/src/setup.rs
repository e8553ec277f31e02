//! What every conversation of this process shares: folders, programs, the sandbox and the known secrets.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use countersign_agents::{Credentials, Environment, Footprint, KINDS, Running, Sources};
use countersign_core::action::Choice;
use countersign_core::redact::Redactor;
use countersign_host::bash::Bash;
use countersign_host::folders::{self, Folders};
use countersign_host::programs::Finder;
use countersign_host::sandbox::{Sandbox, Unavailable};
use countersign_host::{file_facts, paths};

use crate::failure::{Failure, Result};

pub struct Setup {
    pub folders: Folders,
    pub environment: Environment,
    /// What each agent said it offers, when it last started.
    pub menus: Mutex<HashMap<String, Menu>>,
    /// The window's.
    roots: Mutex<Vec<PathBuf>>,
    finder: Mutex<Finder>,
    redactor: Mutex<Arc<Redactor>>,
    strongest_sandbox: Mutex<Option<Sandbox>>,
    /// The one that has been seen to work.
    sandbox: Mutex<Option<Sandbox>>,
    /// The latest probe found none that works.
    lacks_sandbox: AtomicBool,
    bash: Mutex<Option<Bash>>,
}

pub struct Menu {
    pub models: Vec<Choice>,
    pub commands: Vec<Choice>,
}

impl Setup {
    pub fn new(roots: &[PathBuf]) -> Result<Arc<Self>> {
        let folders = Folders::locate()?;
        let setup = Self {
            finder: Mutex::new(finder(roots, &folders)),
            roots: Mutex::new(roots.into()),
            folders,
            environment: std::env::vars_os().collect(),
            menus: Mutex::default(),
            redactor: Mutex::default(),
            strongest_sandbox: Mutex::default(),
            sandbox: Mutex::default(),
            lacks_sandbox: AtomicBool::new(false),
            bash: Mutex::default(),
        };
        setup.credentials(None);
        Ok(Arc::new(setup))
    }

    /// No program inside one of these roots is started from now on.
    pub fn set_roots(&self, roots: &[PathBuf]) {
        *lock(&self.finder) = finder(roots, &self.folders);
        *lock(&self.roots) = roots.into();
        *lock(&self.bash) = None;
    }

    pub fn roots(&self) -> Vec<PathBuf> {
        lock(&self.roots).clone()
    }

    pub fn finder(&self) -> Finder {
        lock(&self.finder).clone()
    }

    pub fn redactor(&self) -> Arc<Redactor> {
        lock(&self.redactor).clone()
    }

    pub fn keep_secret(&self, secret: &str) {
        Arc::make_mut(&mut lock(&self.redactor)).add(secret);
    }

    /// Learns the tokens in an agent's login files, so that they are redacted should a tool print one.
    pub fn keep_logins_secret(&self, footprint: &Footprint) {
        let files = footprint.logins.iter().filter_map(|file| file_facts::contents(file));
        for token in files.flat_map(|file| Credentials::in_login(&file)) {
            self.keep_secret(&token);
        }
    }

    /// Every agent's credentials, as its settings are now. They are redacted from here on.
    pub fn credentials(&self, running: Option<Running>) -> Credentials {
        let (home, environment) = (&self.folders.home, &self.environment);
        let found =
            Credentials::find(Sources { home, environment, read: file_facts::contents, running });
        for value in &found.values {
            self.keep_secret(value);
        }
        found
    }

    /// Blocks while it probes. After a failure it probes again, so that an install is noticed.
    pub fn sandbox(&self) -> Result<Sandbox, Unavailable> {
        let probed = cached(&self.sandbox, || Sandbox::probe(self.strongest_sandbox()));
        self.lacks_sandbox.store(probed.is_err(), Ordering::Relaxed);
        probed.inspect_err(|_| *lock(&self.strongest_sandbox) = None)
    }

    /// What [`Self::sandbox`] will most likely be. It blocks only for a moment.
    pub fn likely_sandbox(&self) -> Option<Sandbox> {
        let working = lock(&self.sandbox).clone();
        let is_worth_trying = !self.lacks_sandbox.load(Ordering::Relaxed);
        working.or_else(|| is_worth_trying.then(|| self.strongest_sandbox())?)
    }

    fn strongest_sandbox(&self) -> Option<Sandbox> {
        cached(&self.strongest_sandbox, || Sandbox::strongest(&self.finder()).ok_or(())).ok()
    }

    /// Blocks the first time, while it asks each bash for its version.
    pub fn bash(&self) -> Result<Bash> {
        Ok(cached(&self.bash, || Bash::find(&self.finder()))?)
    }

    /// What no agent's tool may read or write.
    pub fn hidden(&self) -> Vec<PathBuf> {
        let footprints =
            KINDS.iter().map(|kind| (kind.footprint)(&self.folders.home, &self.environment));
        let mut hidden = paths::resolve_all(footprints.flat_map(|footprint| footprint.logins));
        hidden.extend([self.folders.config.clone(), self.folders.state.clone()]);
        hidden.sort();
        hidden.dedup();
        hidden
    }

    /// Writes one of our own Markdown files, which can always be made again.
    pub fn write_page(&self, path: &std::path::Path, text: &str) -> Result<()> {
        folders::replace(path, self.redactor().redact(text).as_bytes()).map_err(|error| {
            let remedy = "Check that its disk has free space";
            Failure::new(format!("{} cannot be written: {error}. {remedy}.", path.display()))
        })
    }
}

fn finder(roots: &[PathBuf], folders: &Folders) -> Finder {
    // A conversation can take in the checkout around its root.
    let checkouts = roots.iter().filter_map(|root| paths::checkout_of(root, &folders.home));
    let roots = Vec::from_iter(roots.iter().cloned().chain(checkouts));
    Finder::new(&roots, &std::env::var_os("PATH").unwrap_or_default(), &folders.home)
}

/// The value in `slot`, which `make` fills if it is empty. Other callers wait meanwhile.
pub fn cached<T: Clone, E>(
    slot: &Mutex<Option<T>>,
    make: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    let mut slot = lock(slot);
    let value = slot.take().map_or_else(make, Ok)?;
    Ok(slot.insert(value).clone())
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
