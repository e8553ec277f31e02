//! Encloses the commands of one agent, which share a scratch folder and can see each other's processes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, fs, io};

use countersign_core::logins::{LOGINS, Logins};

use super::caches::Layers;
use super::layout::{Access, Layout, Purpose};
use super::namespaces::Namespaces;
use super::{AgentFiles, Error, Mechanism, WorkspaceSandbox, caches, masks, sockets};
use crate::network;
use crate::process::Wrapping;
use crate::secrets::Mask;
use crate::shell::Loan;

/// Under `/run`, programs and name resolution rather than services.
const NEEDED_FROM_RUN: [&str; 4] =
    ["/run/current-system", "/run/opengl-driver", "/run/wrappers", "/etc/resolv.conf"];

/// Real paths of folders that exist.
pub(crate) struct Folders {
    /// Holds the others, the broker's socket and the agent's own temporary files, for every session of this user.
    pub private: PathBuf,
    /// `TMPDIR`.
    pub scratch: PathBuf,
    /// `TMPDIR` for read-only commands, which must not leave anything where other commands look.
    pub read_only_scratch: PathBuf,
    /// Appears as `/tmp`, where the mechanism can do that.
    pub slash_tmp: PathBuf,
    /// Holds the files that are shown in place of secret ones.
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
}

impl Session {
    pub fn new(sandbox: WorkspaceSandbox, folders: Folders) -> Self {
        Self { sandbox, folders, namespaces: Mutex::default(), layers: OnceLock::new() }
    }

    /// Blocking. `env` is the command's environment. In a draft, no login is `lent`.
    pub fn enclose(
        &self,
        env: &[(OsString, OsString)],
        offline: bool,
        Loan { logins: lent, stays_local, is_private, .. }: &Loan,
    ) -> Result<Enclosure, Error> {
        let view = if self.sandbox.is_draft() {
            self.sandbox.view()
        } else {
            let layers = self.layers.get_or_init(|| Layers::mount(&self.sandbox));
            layers.as_ref().map(|layers| &layers.view).inspect(|view| _ = view.refresh())
        };
        let mut layout = self.sandbox.command_layout(view)?;
        (layout.offline, layout.stays_local, layout.is_private) =
            (offline, *stays_local, *is_private);
        let home = &self.sandbox.options.home;
        let (whereabouts, stand_ins) = (self.sandbox.whereabouts(env), &self.folders.stand_ins);
        let mut variables = self.sandbox.mask_draft(&mut layout, stand_ins, env)?;
        if self.sandbox.is_draft() {
            variables.extend(whereabouts.emptied(&Logins::new()));
        } else {
            layout.hide_logins(whereabouts, lent);
            variables.extend(layout.lend_npm_settings(
                &self.sandbox.options.secrets,
                home,
                stand_ins,
                env,
            )?);
            variables.extend(whereabouts.emptied(lent));
        }
        variables.extend(caches::variables(&layout, home, self.sandbox.cache()));
        variables.extend(self.finish(&mut layout, &self.folders.scratch, env)?);

        let backend = &self.sandbox.sandbox.backend;
        let mut all = self.namespaces.lock().unwrap_or_else(PoisonError::into_inner);
        let namespaces = &mut all[usize::from(offline)];
        if !namespaces.as_ref().is_some_and(Namespaces::is_alive) {
            *namespaces = backend.start_namespaces(&layout)?;
        }
        Ok(Enclosure { wrapping: backend.wrap(&layout, namespaces.as_ref())?, variables })
    }

    /// Blocking. As for a command, but with the agent's own files, and in namespaces that an interrupt leaves alone.
    pub fn enclose_agent(
        &self,
        files: &AgentFiles,
        env: &[(OsString, OsString)],
    ) -> Result<Enclosure, Error> {
        let mut layout = self.sandbox.command_layout(self.sandbox.view())?;
        let mut variables = self.sandbox.mask_draft(&mut layout, &self.folders.stand_ins, env)?;
        self.sandbox.open_agents_files(&mut layout, files);
        variables.extend(caches::variables(
            &layout,
            &self.sandbox.options.home,
            self.sandbox.cache(),
        ));
        variables.extend(self.finish(&mut layout, &self.folders.scratch, env)?);
        Ok(Enclosure { wrapping: self.sandbox.sandbox.backend.wrap(&layout, None)?, variables })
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
        let mut variables = self.finish(&mut layout, &self.folders.read_only_scratch, env)?;
        variables.push(("GIT_OPTIONAL_LOCKS".into(), "0".into()));
        variables.extend(masks::git_settings(secrets, env));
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
        }
    }

    /// Ends every process in the shared namespace.
    pub fn end_processes(&self) {
        *self.namespaces.lock().unwrap_or_else(PoisonError::into_inner) = [None, None];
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
        if self.sandbox.sandbox.mechanism() == Mechanism::Bubblewrap {
            self.hide_services(layout, env)?;
        }
        let also = ["TMP", "TEMP", "XDG_RUNTIME_DIR"]
            .into_iter()
            .filter(|name| env.iter().any(|(set, _)| set == name));
        Ok(also.chain(["TMPDIR"]).map(|name| (name.into(), scratch.into())).collect())
    }

    /// Covers `/run` and `/tmp`, where services listen, and then any socket still in sight.
    fn hide_services(&self, layout: &mut Layout, env: &[(OsString, OsString)]) -> io::Result<()> {
        let (run, tmp) = (Path::new("/run"), Path::new("/tmp"));
        let search_path = env
            .iter()
            .filter(|(name, _)| name == "PATH")
            .flat_map(|(_, path)| env::split_paths(path));
        let own = [self.sandbox.options.home.clone(), crate::helper::executable()?.to_owned()];
        let mut needed = Vec::new();
        for path in search_path.chain(own).chain(NEEDED_FROM_RUN.map(PathBuf::from)) {
            let Ok(real) = path.canonicalize() else { continue };
            if *layout.access(&real) == Access::Read {
                // Under /run the links themselves vanish, so what they lead to is put in their place.
                needed.extend(
                    [path, real.clone()].into_iter().filter(|path| path.starts_with(run)).take(1),
                );
                needed.extend([real].into_iter().filter(|real| real.starts_with(tmp)));
            }
        }
        for path in needed.into_iter().filter(|path| path != run && path != tmp) {
            layout.set(path, Access::Read);
        }
        if run.is_dir() && *layout.access(run) == Access::Read {
            layout.set(run, Access::HiddenFolder);
        }
        if *layout.access(tmp) == Access::Read && self.sandbox.options.workspace != tmp {
            self.replace_tmp(layout, tmp)?;
        }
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

    /// Commands write the stand-in for `/tmp`, so only its top level is trusted with mount points: an entry of the real
    /// `/tmp` that holds something needed is mounted whole.
    fn replace_tmp(&self, layout: &mut Layout, tmp: &Path) -> io::Result<()> {
        let shown = layout.all_rules().filter(|(_, access)| access.shows_the_real_thing());
        let mut names: Vec<OsString> = shown
            .filter_map(|(path, _)| Some(path.strip_prefix(tmp).ok()?.iter().next()?.to_owned()))
            .collect();
        names.dedup();
        for name in names {
            let (real, mount_point) = (tmp.join(&name), self.folders.slash_tmp.join(&name));
            layout.set(&real, layout.access(&real).clone());
            if mount_point
                .symlink_metadata()
                .is_ok_and(|found| found.is_symlink() || found.is_file() && real.is_dir())
            {
                fs::remove_file(&mount_point)?;
            }
            let made = if real.is_dir() {
                fs::create_dir(&mount_point)
            } else {
                fs::File::create_new(&mount_point).map(drop)
            };
            made.or_else(|error| {
                if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) }
            })?;
        }
        let writable = layout.purpose == Purpose::Command;
        layout.set(tmp, Access::Replaced { by: self.folders.slash_tmp.clone(), writable });
        Ok(())
    }
}
