//! Serves one wrapper: runs its command, reports the end, and lets the wrapper go.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream as BlockingStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use countersign_core::limits::{AGENT_STOP_TIME, SANDBOX_PROBE_TIME};
use rustix::process::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::sync::{oneshot, watch};

use super::enclosed::Enclosed;
use super::grants::Granted;
use super::script::CwdRecord;
use super::tee::Tee;
use super::wrapper::{Request, Response};
use super::{Event, Handling, Release, Reply, Shared, hook};
use crate::process::job::Job;
use crate::process::launch::Launch;
use crate::process::{CANNOT_RUN, Wrapping, channel, tree};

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
    let job = Job::new(shared.bash_running(request.script), env, cwd);
    let launch = Launch { job, wrapping: Wrapping::default() };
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
    let (tee, stdio) = match Tee::insert(stdio, granted.output.clone()) {
        Ok((tee, stdio)) => (Some(tee), Ok(stdio)),
        Err(error) => (None, Err(error)),
    };
    let ran = async {
        let building = async {
            match shared.standby.take(grant, &request.env).await {
                Some(enclosed) => Ok(enclosed),
                None => {
                    Enclosed::build(granted.clone(), request.env.clone(), None, &shared).await?
                }
            }
        };
        let enclosed = tokio::select! {
            biased;
            () = stop.due() => return Err(io::Error::other("it was stopped before it began")),
            enclosed = building => enclosed?,
        };
        // Our copies of the streams end here, as the agent reads the command's output to its end.
        let (mut child, cwd_record) =
            enclosed.start(request, stdio?.each_ref().map(AsFd::as_fd), &shared)?;
        let report = tokio::select! {
            report = child.exited() => report?,
            () = wrapper.gone() => child.end().await?,
            () = stop.due() => child.end().await?,
        };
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
    async fn due(&mut self) {
        tokio::select! {
            _ = self.all.changed() => {}
            _ = self.own.wait_for(Option::is_some) => {}
        }
    }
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
