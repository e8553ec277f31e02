//! The pipes to a running agent, and the adapter that speaks its protocol.

use std::rc::Rc;
use std::sync::Arc;

use countersign_agents::{Adapter, Heard, Output};
use countersign_core::limits;
use countersign_host::process::Kept;
use countersign_host::shell;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;

use crate::conversation::context::Context;
use crate::lsp::Outbox;
use crate::mailbox::Mailbox;
use crate::syncs::Syncs;

const READ_BYTES: usize = 64 * 1024;
/// How many of an agent's lines may wait for the loop.
const WAITING_LINES: usize = 8;

pub struct Pipes {
    adapter: Box<dyn Adapter>,
    input: mpsc::UnboundedSender<String>,
    syncs: Syncs,
    _tasks: JoinSet<()>,
    /// Dropping it ends the process.
    _keep: oneshot::Sender<()>,
    gone: Gone,
}

/// Tells when a process that was ended is gone.
pub struct Gone(std::sync::mpsc::Receiver<()>);

impl Gone {
    /// Blocks.
    pub fn wait(self) {
        // Nothing is ever sent: the sender is dropped with the process.
        let _ = self.0.recv_timeout(limits::AGENT_STOP_TIME);
    }
}

pub enum FromProcess {
    /// With its place among the lines that wait.
    Line(Vec<u8>, OwnedSemaphorePermit),
    Shell(shell::Event),
    /// The start of a line past the limit.
    Oversized(Vec<u8>),
    /// How it ended, and the last of its standard error.
    Exited {
        status: String,
        complaint: String,
    },
}

impl Pipes {
    pub fn connect(
        mut child: Kept,
        adapter: Box<dyn Adapter>,
        mut from_broker: mpsc::UnboundedReceiver<shell::Event>,
        mailbox: Mailbox<FromProcess>,
        cx: &Context,
    ) -> Self {
        let (input, mut lines) = mpsc::unbounded_channel::<String>();
        let (mut tasks, stdin, for_broker) = (JoinSet::new(), child.stdin.take(), mailbox.clone());
        tasks.spawn_local(async move {
            let Some(mut stdin) = stdin else { return };
            while let Some(line) = lines.recv().await
                && stdin.write_all((line + "\n").as_bytes()).await.is_ok()
            {}
        });
        tasks.spawn_local(async move {
            while let Some(event) = from_broker.recv().await {
                for_broker.send(FromProcess::Shell(event));
            }
        });
        let ((keep, dropped), (alive, gone)) = (oneshot::channel(), std::sync::mpsc::channel());
        let outbox = cx.editor.outbox.clone();
        tokio::task::spawn_local(async move {
            tokio::select! {
                biased;
                _ = dropped => child.stop(),
                () = watch(&mut child, mailbox, outbox) => {}
            }
            let _ = child.wait().await;
            drop(alive);
        });
        Self {
            adapter,
            input,
            syncs: cx.syncs.clone(),
            _tasks: tasks,
            _keep: keep,
            gone: Gone(gone),
        }
    }

    pub fn end(self) -> Gone {
        self.gone
    }

    /// Lets the adapter act, and returns what it heard. The agent gets what it wrote once the journal is synced.
    pub fn step(&mut self, act: impl FnOnce(&mut dyn Adapter, &mut Output)) -> Vec<Heard> {
        let mut output = Output::default();
        act(self.adapter.as_mut(), &mut output);
        for line in output.lines {
            let input = self.input.clone();
            self.syncs.release(move || drop(input.send(line)));
        }
        output.heard
    }
}

/// The agent is not read while the editor lags, so it waits instead of memory growing.
async fn watch(child: &mut Kept, mailbox: Mailbox<FromProcess>, outbox: Rc<Outbox>) {
    let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else { return };
    let ending = async {
        let mut stdout = BufReader::with_capacity(READ_BYTES, stdout);
        let places = Arc::new(Semaphore::new(WAITING_LINES));
        while let Ok(place) = places.clone().acquire_owned().await
            && let Ok(Some(line)) = next_line(&mut stdout, place).await
        {
            outbox.unread_at_most(limits::UNREAD_OUTPUT_BYTES).await;
            mailbox.send(line);
        }
        // An agent that has closed its output is of no more use, whether or not it ends by itself.
        let _ = tokio::time::timeout(limits::STOP_GRACE_TIME, child.wait()).await;
        child.stop();
        child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string())
    };
    let (status, complaint) = tokio::join!(ending, tail(stderr));
    mailbox.send(FromProcess::Exited { status, complaint });
}

async fn next_line(
    reader: &mut (impl AsyncBufRead + Unpin),
    place: OwnedSemaphorePermit,
) -> std::io::Result<Option<FromProcess>> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if reader.take(limits::AGENT_LINE_BYTES as u64).read_until(b'\n', &mut line).await? == 0 {
            return Ok(None);
        }
    }
    if line.ends_with(b"\n") {
        return Ok(Some(FromProcess::Line(line, place)));
    }
    if line.len() < limits::AGENT_LINE_BYTES {
        // The agent died partway through a line, and its exit says more than the fragment would.
        return Ok(None);
    }
    let start = line[..READ_BYTES].to_vec();
    while !line.is_empty() && !line.ends_with(b"\n") {
        line.clear();
        reader.take(READ_BYTES as u64).read_until(b'\n', &mut line).await?;
    }
    Ok(Some(FromProcess::Oversized(start)))
}

async fn tail(mut stream: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::with_capacity(4 * limits::AGENT_STDERR_BYTES);
    while stream.read_buf(&mut kept).await.is_ok_and(|read| read > 0) {
        kept.drain(..kept.len().saturating_sub(limits::AGENT_STDERR_BYTES));
    }
    String::from_utf8_lossy(&kept).trim().to_owned()
}
