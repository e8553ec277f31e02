//! Builds a granted command's sandbox, and starts the command in it.

use std::ffi::OsString;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use tokio::task::JoinHandle;

use super::Shared;
use super::environment::overlay;
use super::grants::{Confinement, Granted};
use super::script::{CwdRecord, Script};
use super::wrapper::Request;
use crate::network;
use crate::process::Wrapping;
use crate::process::job::Job;
use crate::process::launch::IdleKeeper;
use crate::process::running::Running;
use crate::sandbox::Enclosure;

/// Bubblewrap gives up if a socket that it was to hide has just been removed, so a sandbox that fails is tried again.
const RETRIES: usize = 3;

pub(super) type Variables = Vec<(OsString, OsString)>;

/// A grant whose keeper waits in its sandbox. Nothing runs there until it is started.
pub(super) struct Enclosed {
    granted: Granted,
    keeper: IdleKeeper,
    env: Variables,
}

impl Enclosed {
    /// `env` is that of whoever asks for the command. `terminal` is the one that it will run in, if any.
    pub fn build(
        granted: Granted,
        env: Variables,
        terminal: Option<OwnedFd>,
        shared: &Arc<Shared>,
    ) -> JoinHandle<io::Result<Self>> {
        let shared = shared.clone();
        tokio::task::spawn_blocking(move || {
            let mut env = shared.environment.apply(env);
            let mut retries = 0..RETRIES;
            let (keeper, variables) = loop {
                let Enclosure { wrapping, variables } = enclose(&granted, &env, &shared)?;
                let terminal = terminal.as_ref().map(OwnedFd::try_clone).transpose()?;
                match IdleKeeper::start(Wrapping { tap: granted.tap.clone(), ..wrapping }, terminal)
                {
                    Err(_) if retries.next().is_some() => {}
                    keeper => break (keeper?, variables),
                }
            };
            overlay(&mut env, variables);
            if granted.tap.as_ref().is_some_and(|tap| tap.reporting.closes_network) {
                let options = network::resolver_options(&env);
                overlay(&mut env, vec![options]);
            }
            Ok(Self { granted, keeper, env })
        })
    }

    /// Runs the agent's script, which holds the grant's placeholder.
    pub fn start(
        self,
        request: Request,
        stdio: [BorrowedFd; 3],
        shared: &Shared,
    ) -> io::Result<(Running, Option<CwdRecord>)> {
        let script =
            Script::adapt(&request.script.to_string_lossy(), &self.granted.variable, shared)?;
        let may_linger = self.granted.confinement != Confinement::ReadOnly;
        let extra_fd = script.cwd_record.as_ref().map(CwdRecord::descriptor).transpose()?;
        let job = Job { may_linger, extra_fd, ..self.job(script.text, request.cwd, shared) };
        Ok((self.keeper.run(job, stdio)?, script.cwd_record))
    }

    /// Runs the granted command with no script around it. Nothing that it starts outlasts it.
    pub fn start_alone(
        self,
        cwd: impl Into<OsString>,
        stdio: [BorrowedFd; 3],
        shared: &Shared,
    ) -> io::Result<Running> {
        let script = Script::adapt(&self.granted.placeholder(), &self.granted.variable, shared)?;
        let job = self.job(script.text, cwd.into(), shared);
        self.keeper.run(job, stdio)
    }

    fn job(&self, script: String, cwd: OsString, shared: &Shared) -> Job {
        let command = (self.granted.variable.clone().into(), self.granted.command.clone().into());
        let env = self.env.iter().cloned().chain([command]).collect();
        Job::new(shared.bash_running(script.into()), env, cwd)
    }
}

/// Blocking. `env` is the command's own.
fn enclose(granted: &Granted, env: &Variables, shared: &Shared) -> io::Result<Enclosure> {
    let session = shared.session.as_ref().ok_or_else(|| io::Error::other("there is no sandbox"));
    let mut enclosure = match granted.confinement {
        Confinement::ReadOnly => session?.enclose_read_only(&granted.secret_files, env),
        Confinement::Workspace => session?.enclose(env, false, &granted.loan),
        Confinement::Offline => session?.enclose(env, true, &granted.loan),
        Confinement::Unconfined => Ok(Enclosure::default()),
    }
    .map_err(io::Error::other)?;
    for lookup in &granted.loan.lookups {
        overlay(&mut enclosure.variables, lookup.variables(env));
    }
    Ok(enclosure)
}
