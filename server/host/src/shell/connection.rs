//! Serves one wrapper: runs its command, reports the end, and lets the wrapper go.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream as BlockingStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use countersign_core::limits::{AGENT_STOP_TIME, SANDBOX_PROBE_TIME};
use rustix::process::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::sync::{oneshot, watch};

use super::environment::overlay;
use super::grants::{Confinement, Granted};
use super::script::{CwdRecord, Script};
use super::tee::Tee;
use super::wrapper::{Request, Response};
use super::{Event, Handling, Release, Reply, Shared, hook};
use crate::network;
use crate::process::launch::{IdleKeeper, Launch};
use crate::process::{CANNOT_RUN, Wrapping, channel, tree};
use crate::sandbox::Enclosure;

/// Bubblewrap gives up if a socket that it was to hide has just been removed, so a sandbox that fails is tried again.
pub(super) const RETRIES: usize = 3;

const NO_GRANT: &str =
    "this command was not run, because it has no approval, or its approval was already used";

pub(super) async fn serve(socket: UnixStream, shared: Arc<Shared>) -> io::Result<()> {
    check_caller(&socket)?;
    let (mut wrapper, request, stdio) = Wrapper::greet(socket).await?;
    let script = request.script.to_string_lossy().into_owned();
    // The stop signal is subscribed to first, so that no stop falls between redeeming and running.
    let stop = shared.stop.subscribe();
    if let Some(granted) = shared.grants.redeem(&script) {
        return run_granted(wrapper, granted, request, stdio, shared, stop).await;
    }
    if let Some(is_input) = shared.is_hook_input
        // A command's input stays silent, and would be waited for.
        && (shared.split_cwd_file)(&script).is_none()
        && hook::is_hook(&stdio[0], is_input).await
    {
        return tokio::select! {
            code = hook::hand_over(request, stdio, &shared) => wrapper.respond(&Response::Exit(code?)),
            () = wrapper.gone() => Ok(()),
        };
    }

    let (reply, handling) = oneshot::channel();
    let _ = shared.events.send(Event::Ungranted {
        script: script.clone(),
        cwd: request.cwd.clone().into(),
        reply: Reply(reply),
    });
    let handling = tokio::select! {
        handling = handling => handling.unwrap_or_else(|_| Handling::Refuse(NO_GRANT.to_owned())),
        () = wrapper.gone() => return Ok(()),
    };
    let (cwd, named) = match handling {
        Handling::RunAsServer { folder, named } => (folder.unwrap_or(request.cwd.into()), named),
        Handling::Refuse(reason) => return wrapper.respond(&Response::Refused(reason)),
        Handling::RunInstead(placeholder) => {
            let Some(granted) = shared.grants.redeem(&placeholder) else {
                return wrapper.respond(&Response::Refused(NO_GRANT.to_owned()));
            };
            let request = Request { script: placeholder.into(), ..request };
            return run_granted(wrapper, granted, request, stdio, shared, stop).await;
        }
    };
    // As in `docker run -e NAME`.
    let words = script.split(|it: char| !it.is_alphanumeric() && it != '_');
    let named: Vec<_> = words.chain(named.iter().map(String::as_str)).collect();
    let env = shared.environment.for_server(request.env, &named);
    let launch = Launch {
        argv: bash(&shared, request.script),
        env,
        cwd,
        wrapping: Wrapping::default(),
        may_linger: false,
        extra_fd: None,
    };
    let mut server = launch.start(stdio.map(Stdio::from))?;
    tokio::select! {
        report = server.exited() => wrapper.respond(&Response::Exit(exit_code(report?.status()))),
        () = wrapper.gone() => Ok(()),
    }
}

async fn run_granted(
    mut wrapper: Wrapper,
    granted: Granted,
    request: Request,
    stdio: [OwnedFd; 3],
    shared: Arc<Shared>,
    all: watch::Receiver<()>,
) -> io::Result<()> {
    let (grant, mut stop) = (granted.id, Stop { all, own: granted.stop.subscribe() });
    let teed = Tee::insert(stdio, granted.output.clone());
    let (tee, stdio) =
        teed.map(|(tee, stdio)| (Some(tee), Ok(stdio))).unwrap_or_else(|error| (None, Err(error)));
    let mut attempt = async |standby: Option<(IdleKeeper, _)>| {
        let (granted, request, shared) = (granted.clone(), request.clone(), shared.clone());
        let (idle, variables) = standby.unzip();
        let (launch, cwd_record) = match variables {
            Some(variables) => {
                let enclosure = Enclosure { variables, ..Enclosure::default() };
                assemble(granted, request, enclosure, &shared)?
            }
            None => {
                tokio::task::spawn_blocking(move || prepare(granted, request, &shared)).await??
            }
        };
        let stdio = stdio.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
        if stop.is_due() {
            return Err(io::Error::other("it was stopped before it began"));
        }
        let mut child = match idle {
            Some(idle) => launch.start_in(idle, stdio)?,
            None => launch.start_on(stdio)?,
        };
        let report = tokio::select! {
            report = child.exited() => report?,
            _ = async { tokio::select! { () = wrapper.gone() => {}, () = stop.due() => {} } } => child.end().await?,
        };
        Ok((child, report, cwd_record))
    };
    let ran = async {
        let standby = shared.standby.take(grant, &request.env).await;
        let (mut child, mut report, mut cwd_record) = attempt(standby).await?;
        for _ in 0..RETRIES {
            if child.never_began() {
                (child, report, cwd_record) = attempt(None).await?;
            }
        }
        if child.never_began() {
            return Err(io::Error::other(child.complaint().await));
        }
        if let Some(Err(error)) = cwd_record.map(CwdRecord::deliver) {
            tracing::warn!(%error, "the command's working folder was not passed on");
        }
        io::Result::Ok((child, report))
    };
    let (lingering, status, response) = match ran.await {
        Ok((child, report)) => (
            report.lingering.then_some(child),
            report.status(),
            Response::Exit(exit_code(report.status())),
        ),
        Err(error) => (
            None,
            ExitStatus::from_raw(CANNOT_RUN << 8),
            Response::Refused(format!("the command was not run: {error}")),
        ),
    };

    // The agent reads the command's output to its end, which these copies would put off.
    drop(stdio);
    shared.standby.discard();
    if let Some(tee) = tee.filter(|it| !it.is_flushed()) {
        // An agent that has stopped reading must not keep the command from being over.
        let flushed = tokio::task::spawn_blocking(|| tee.flush());
        let _ = tokio::time::timeout(AGENT_STOP_TIME, flushed).await;
    }
    let stopped = stop.own.borrow().clone().filter(|remark| !remark.is_empty());

    let (sender, released) = oneshot::channel();
    let release = Release(sender);
    let _ = shared.events.send(Event::Exited {
        grant,
        status,
        lingering: lingering.is_some(),
        release,
    });
    let answering = async {
        tokio::select! {
            remark = released => wrapper.respond(&match (response, stopped.or(remark.ok())) {
                (Response::Exit(code), Some(remark)) => Response::Remark(code, remark),
                (response, _) => response,
            }).is_ok(),
            () = wrapper.gone() => false,
        }
    };
    let Some(mut child) = lingering else {
        answering.await;
        return Ok(());
    };

    // A server may outlast a wrapper that was answered, but not one that was killed.
    let (abandon, abandoned) = oneshot::channel();
    let answering = async {
        if !answering.await {
            let _ = abandon.send(());
        }
    };
    let watching = async {
        tokio::select! {
            _ = child.ended() => {}
            () = stop.due() => {}
            Ok(()) = abandoned => {}
        }
        let _ = child.end().await;
        shared.standby.discard();
        let _ = shared.events.send(Event::LingeringEnded { grant });
    };
    tokio::join!(answering, watching);
    Ok(())
}

/// The signals that end a command: the broker's, and its own grant's.
struct Stop {
    all: watch::Receiver<()>,
    own: watch::Receiver<Option<String>>,
}

impl Stop {
    fn is_due(&self) -> bool {
        self.all.has_changed().unwrap_or(true) || self.own.borrow().is_some()
    }

    async fn due(&mut self) {
        tokio::select! {
            _ = self.all.changed() => {}
            _ = self.own.wait_for(Option::is_some) => {}
        }
    }
}

/// Blocking. `env` is the command's own.
pub(super) fn enclose(
    granted: &Granted,
    env: &[(OsString, OsString)],
    shared: &Shared,
) -> io::Result<Enclosure> {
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

/// Blocking.
pub(super) fn prepare(
    granted: Granted,
    request: Request,
    shared: &Shared,
) -> io::Result<(Launch, Option<CwdRecord>)> {
    let enclosure = enclose(&granted, &shared.environment.apply(request.env.clone()), shared)?;
    assemble(granted, request, enclosure, shared)
}

fn assemble(
    granted: Granted,
    request: Request,
    enclosure: Enclosure,
    shared: &Shared,
) -> io::Result<(Launch, Option<CwdRecord>)> {
    let mut env = shared.environment.apply(request.env);
    let script = Script::adapt(&request.script.to_string_lossy(), &granted.variable, shared)?;
    overlay(&mut env, enclosure.variables);
    if granted.tap.as_ref().is_some_and(|tap| tap.closes_network) {
        let options = network::resolver_options(&env);
        overlay(&mut env, vec![options]);
    }
    env.push((granted.variable.into(), granted.command.into()));
    let launch = Launch {
        argv: bash(shared, script.text.into()),
        env,
        cwd: request.cwd.into(),
        wrapping: Wrapping { tap: granted.tap, ..enclosure.wrapping },
        may_linger: granted.confinement != Confinement::ReadOnly,
        extra_fd: script.cwd_record.as_ref().map(CwdRecord::descriptor).transpose()?,
    };
    Ok((launch, script.cwd_record))
}

pub(super) fn bash(shared: &Shared, script: OsString) -> Vec<OsString> {
    // With a socket for its input, bash would take itself for a remote shell and read ~/.bashrc.
    vec![shared.bash.path().into(), "--norc".into(), "-c".into(), script]
}

/// The status as a shell reports it.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(CANNOT_RUN)
}

struct Wrapper(UnixStream);

impl Wrapper {
    async fn greet(socket: UnixStream) -> io::Result<(Self, Request, [OwnedFd; 3])> {
        let socket = socket.into_std()?;
        let receive = move || {
            socket.set_nonblocking(false)?;
            socket.set_read_timeout(Some(SANDBOX_PROBE_TIME))?;
            let (request, fds) = channel::receive::<Request>(&socket)?;
            socket.set_nonblocking(true)?;
            io::Result::Ok((socket, request, fds))
        };
        let (socket, request, fds) = tokio::task::spawn_blocking(receive).await??;
        let stdio = fds
            .try_into()
            .map_err(|_| io::Error::other("the wrapper did not pass its standard streams"))?;
        Ok((Self(UnixStream::from_std(socket)?), request, stdio))
    }

    /// The wrapper sends nothing after its request, so anything to read is its end.
    async fn gone(&mut self) {
        let _ = self.0.read(&mut [0]).await;
    }

    fn respond(self, response: &Response) -> io::Result<()> {
        let socket: BlockingStream = self.0.into_std()?;
        channel::send(&socket, response, &[])
    }
}

/// Where the sandbox cannot hide the socket, a command could otherwise ask for an MCP server with its own environment.
fn check_caller(socket: &UnixStream) -> io::Result<()> {
    match socket.peer_cred()?.pid().and_then(Pid::from_raw).and_then(tree::branch_of) {
        Some(branch) if crate::process::is_kept(branch) => Ok(()),
        _ => Err(io::Error::other("the caller is not the agent")),
    }
}
