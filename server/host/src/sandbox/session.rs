//! Encloses the commands of one agent, which share a scratch folder and can see each other's processes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, io};

use countersign_core::logins::{LOGINS, Logins};

use super::caches::Layers;
use super::layout::{Access, Layout, Purpose};
use super::namespaces::Namespaces;
use super::{
    AgentFiles, Backend, Error, Fence, Mechanism, Shadows, Tmp, WorkspaceSandbox, caches, masks,
    sockets, tmp,
};
use crate::process::{Spec, Wrapping};
use crate::secrets::{self, Mask};
use crate::shell::Loan;
use crate::{gpg, network, paths};

/// Under `/run`, programs and name resolution rather than services.
const NEEDED_FROM_RUN: [&str; 4] =
    ["/run/current-system", "/run/opengl-driver", "/run/wrappers", "/etc/resolv.conf"];

const TEMPORARY_FOLDERS: [&str; 4] = ["TMP", "TEMP", "XDG_RUNTIME_DIR", "TMPDIR"];

/// Real paths of folders that exist.
pub(crate) struct Folders {
    /// Holds the others, the broker's socket and the agent's own temporary files, for every session of this user.
    pub private: PathBuf,
    /// `TMPDIR`. It also appears as `/tmp`, where the mechanism can do that.
    pub scratch: PathBuf,
    /// `TMPDIR` for read-only commands, which must not leave anything where other commands look.
    pub read_only_scratch: PathBuf,
    /// Holds the files that are shown in place of secret ones, and of git's.
    pub stand_ins: PathBuf,
}

/// What to start one command with.
#[derive(Default)]
pub(crate) struct Enclosure {
    pub wrapping: Wrapping,
    pub variables: Vec<(OsString, OsString)>,
}

pub(crate) struct Session {
    pub sandbox: WorkspaceSandbox,
    folders: Folders,
    /// Started by the first command that needs them. Offline commands have the second to themselves, so that they cannot
    /// borrow the network of another's process.
    namespaces: Mutex<[Option<Namespaces>; 2]>,
    layers: OnceLock<Option<Layers>>,
    pub tmp: Tmp,
    pub shadows: Shadows,
    gpg: gpg::Home,
}

impl Session {
    pub fn new(sandbox: WorkspaceSandbox, folders: Folders) -> Self {
        let real = tmp::real();
        let opened = sandbox.extra_writable().flat_map(|it| it.canonicalize());
        let is_opened =
            opened.chain([sandbox.options.workspace.clone()]).any(|it| real.starts_with(it));
        let kind = match sandbox.sandbox.mechanism() {
            _ if is_opened => tmp::Kind::Ordinary,
            Mechanism::Bubblewrap => tmp::Kind::Mounted,
            _ => tmp::Kind::Claimed,
        };
        Self {
            tmp: Tmp::new(kind, &folders.scratch),
            shadows: Shadows::new(folders.stand_ins.join("git")),
            gpg: gpg::Home::new(folders.stand_ins.join("gnupg")),
            sandbox,
            folders,
            namespaces: Mutex::default(),
            layers: OnceLock::new(),
        }
    }

    /// Where a command that is lent the `gpg` login finds it.
    pub fn gpg_home(&self) -> &Path {
        self.gpg.folder()
    }

    /// Blocking. `env` is the command's environment. In a draft, no login is `lent`.
    pub fn enclose(
        &self,
        env: &[(OsString, OsString)],
        offline: bool,
        loan: &Loan,
    ) -> Result<Enclosure, Error> {
        let Loan { logins: lent, stays_local, is_private, .. } = loan;
        let written = loan.stores.iter().filter(|store| store.is_written);
        written.flat_map(|store| &store.folders).try_for_each(std::fs::create_dir_all)?;
        let view = if self.sandbox.is_draft() {
            self.sandbox.view()
        } else {
            let layers = self.layers.get_or_init(|| Layers::mount(&self.sandbox));
            layers.as_ref().map(|layers| &layers.view).inspect(|view| _ = view.refresh())
        };
        let is_draft = self.sandbox.is_draft();
        let repositories =
            if is_draft { self.sandbox.repositories() } else { self.sandbox.all_repositories() };
        let mut layout = self.sandbox.command_layout(view, &repositories)?;
        (layout.offline, layout.stays_local, layout.is_private) =
            (offline, *stays_local, *is_private);
        let home = &self.sandbox.options.home;
        let (whereabouts, stand_ins) = (self.sandbox.whereabouts(env), &self.folders.stand_ins);
        let mut variables =
            if is_draft && !loan.is_hook { self.masked_variables(env) } else { Vec::new() };
        variables.extend(self.sandbox.mask_draft(&mut layout, stand_ins, env)?);
        if is_draft {
            layout.protect_git(&repositories);
            variables.extend(whereabouts.emptied(&Logins::new()));
        } else {
            layout.guard_git(
                &repositories,
                self.sandbox.sandbox.mechanism(),
                &self.shadows,
                &loan.unguarded,
            );
            variables.extend(layout.open_stores(&loan.stores, home));
            layout.hide_logins(whereabouts, lent);
            if let Some(gpg) = &loan.gpg {
                variables.push(layout.lend_gpg(whereabouts, self.gpg.open(gpg)?));
            }
            if self.sandbox.sandbox.hides_owners() && lent.iter().any(|login| login.name == "ssh") {
                layout.own_ssh_settings(stand_ins)?;
            }
            variables.extend(layout.lend_npm_settings(
                &self.sandbox.options.secrets,
                home,
                stand_ins,
                env,
            )?);
            variables.extend(whereabouts.emptied(lent));
        }
        variables.extend(caches::variables(&layout, &self.sandbox));
        variables.extend(self.finish(&mut layout, &self.folders.scratch, env)?);

        let backend = &self.sandbox.sandbox.backend;
        let mut all = self.namespaces.lock().unwrap_or_else(PoisonError::into_inner);
        let namespaces = &mut all[usize::from(offline)];
        if !namespaces.as_ref().is_some_and(Namespaces::is_alive) {
            *namespaces = backend.start_namespaces(&layout)?;
        }
        // A sandbox that stays would keep a draft's overlay from seeing new stand-ins, and offline commands from being apart.
        let waiting = match (backend, &mut *namespaces) {
            // If this fails, the command's own start says why.
            (Backend::Bubblewrap(bubblewrap), Some(shared)) if !is_draft && !offline => {
                bubblewrap.waiting_keeper(&layout, shared).ok()
            }
            _ => None,
        };
        let wrapping = Wrapping { waiting, ..backend.wrap(&layout, namespaces.as_ref())? };
        loan.fence.set(layout, &self.tmp);
        Ok(Enclosure { wrapping, variables })
    }

    /// Blocking. For an agent whose commands the broker runs.
    pub fn confine_agent(
        &self,
        agent: &Spec,
        files: &AgentFiles,
        fence: &Fence,
    ) -> Result<Wrapping, Error> {
        let mut layout = self.sandbox.agent_layout(files)?;
        layout.set(&self.folders.scratch, Access::Write);
        let named = agent
            .args
            .iter()
            .map(PathBuf::from)
            .chain([agent.program.path().into(), self.folders.private.clone()]);
        for real in named.chain(self.needed(&agent.env)?).flat_map(|it| it.canonicalize()) {
            if real.starts_with(self.tmp.real()) && *layout.access(&real) == Access::Read {
                self.tmp.show(&real);
            }
        }
        self.tmp.open(&mut layout)?;
        let wrapping = self.sandbox.sandbox.backend.wrap(&layout, None)?;
        self.tmp.note_agents_layout();
        fence.set(layout, &self.tmp);
        Ok(wrapping)
    }

    /// Blocking. As for a command, but with the agent's own files, and in namespaces that an interrupt leaves alone.
    pub fn enclose_agent(
        &self,
        files: &AgentFiles,
        env: &[(OsString, OsString)],
        fence: &Fence,
    ) -> Result<Enclosure, Error> {
        let repositories = self.sandbox.repositories();
        let mut layout = self.sandbox.command_layout(self.sandbox.view(), &repositories)?;
        layout.protect_git(&repositories);
        self.shadows.guard(&repositories);
        let mut variables = self.sandbox.mask_draft(&mut layout, &self.folders.stand_ins, env)?;
        self.sandbox.open_agents_files(&mut layout, files);
        variables.extend(caches::variables(&layout, &self.sandbox));
        variables.extend(self.finish(&mut layout, &self.folders.scratch, env)?);
        let wrapping = self.sandbox.sandbox.backend.wrap(&layout, None)?;
        self.tmp.note_agents_layout();
        fence.set(layout, &self.tmp);
        Ok(Enclosure { wrapping, variables })
    }

    /// Blocking.
    pub fn enclose_read_only(
        &self,
        secrets: &[Mask],
        env: &[(OsString, OsString)],
    ) -> Result<Enclosure, Error> {
        let mut layout = self.sandbox.read_only_layout(env);
        secrets.iter().try_for_each(|mask| layout.mask(mask, &self.folders.stand_ins))?;
        layout.set(&self.folders.scratch, Access::Read);
        let mut variables = self.masked_variables(env);
        variables.extend(self.finish(&mut layout, &self.folders.read_only_scratch, env)?);
        variables.push(("GIT_OPTIONAL_LOCKS".into(), "0".into()));
        variables.extend(masks::git_settings(secrets, &[], env));
        variables.extend(self.sandbox.whereabouts(env).emptied(&Logins::new()));
        Ok(Enclosure { wrapping: self.sandbox.sandbox.backend.wrap(&layout, None)?, variables })
    }

    /// Blocking.
    pub fn network_options(&self, env: Vec<(OsString, OsString)>) -> network::Options {
        let sandbox = &self.sandbox;
        let own = [sandbox.root(), sandbox.cache(), &self.folders.scratch].map(Path::to_owned);
        let opened = sandbox.extra_writable().filter(|_| !sandbox.is_draft()).cloned();
        let logins = LOGINS.iter().flat_map(|login| sandbox.whereabouts(&env).places(login));
        let hidden = sandbox.options.hidden.iter().chain([&self.folders.private]).cloned();
        let real = |path: PathBuf| path.canonicalize().ok();
        // A workspace that is the home folder holds the user's own sockets too.
        let own = own.into_iter().chain(opened).filter(|it| !sandbox.options.home.starts_with(it));
        network::Options {
            own: own.filter_map(real).collect(),
            hidden: hidden.chain(sockets::of_editor()).chain(logins).filter_map(real).collect(),
            has_namespaces: sandbox.sandbox.mechanism() == Mechanism::Bubblewrap,
            env,
            view: sandbox.view().cloned(),
        }
    }

    /// Ends every process in the shared namespace.
    pub fn end_processes(&self) {
        *self.namespaces.lock().unwrap_or_else(PoisonError::into_inner) = [None, None];
    }

    fn masked_variables(&self, env: &[(OsString, OsString)]) -> Vec<(OsString, OsString)> {
        secrets::variables::masked(env, &self.sandbox.options.unmasked_variables)
    }

    /// Adds the temporary folders, and returns the variables that point at them.
    fn finish(
        &self,
        layout: &mut Layout,
        scratch: &Path,
        env: &[(OsString, OsString)],
    ) -> io::Result<Vec<(OsString, OsString)>> {
        layout.set(&self.folders.private, Access::HiddenFolder);
        layout.set(scratch, Access::Write);
        // It is in the hidden folder if its file has been removed.
        let executable = crate::helper::executable()?;
        if executable.starts_with(&self.folders.private) {
            layout.set(executable, Access::Read);
        }
        match self.sandbox.sandbox.mechanism() {
            Mechanism::Bubblewrap => self.hide_services(layout, env)?,
            Mechanism::SandboxExec => {
                layout.open_users_temporary_folders();
                self.tmp.open(layout)?
            }
            Mechanism::Landlock => self.tmp.open(layout)?,
        }
        let is_set = |name: &&str| *name == "TMPDIR" || env.iter().any(|(set, _)| set == name);
        Ok(TEMPORARY_FOLDERS
            .into_iter()
            .filter(is_set)
            .map(|name| (name.into(), scratch.into()))
            .collect())
    }

    /// What a program cannot do without, wherever it is: the folders on its PATH, and the paths in its other variables.
    fn needed(&self, env: &[(OsString, OsString)]) -> io::Result<Vec<PathBuf>> {
        let is_wanted = |name: &OsString, path: &Path| {
            name == "PATH"
                || path.starts_with(self.tmp.real())
                    && !TEMPORARY_FOLDERS.iter().any(|it| name == it)
                    && !sockets::is_socket(path)
        };
        let named = env.iter().flat_map(|(name, value)| {
            env::split_paths(value).filter(move |it| is_wanted(name, it))
        });
        Ok(named.chain([self.sandbox.options.home.clone(), crate::helper::executable()?]).collect())
    }

    /// Covers `/run` and `/tmp`, where services listen, and then any socket still in sight.
    fn hide_services(&self, layout: &mut Layout, env: &[(OsString, OsString)]) -> io::Result<()> {
        let run = Path::new("/run");
        let mut needed = Vec::new();
        for path in self.needed(env)?.into_iter().chain(NEEDED_FROM_RUN.map(PathBuf::from)) {
            let Some(real) = paths::existing(&path) else { continue };
            if *layout.access(&real) == Access::Read {
                self.tmp.show(&real);
                // Under /run the links themselves vanish, so what they lead to is put in their place.
                needed.extend(
                    [path, real].into_iter().find(|path| path.starts_with(run) && path != run),
                );
            }
        }
        for path in needed {
            layout.set(path, Access::Read);
        }
        if run.is_dir() && *layout.access(run) == Access::Read {
            layout.set(run, Access::HiddenFolder);
        }
        self.tmp.open(layout)?;
        if layout.purpose == Purpose::Command {
            for socket in sockets::bound() {
                if socket.canonicalize().is_ok_and(|real| *layout.access(&real) == Access::Read)
                    && sockets::is_socket(&socket)
                {
                    layout.hide(&socket);
                }
            }
        }
        Ok(())
    }
}
