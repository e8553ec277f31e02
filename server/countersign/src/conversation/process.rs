//! A running agent: its pipes, the adapter that speaks its protocol, and the broker that runs its commands.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use countersign_agents::{Adapter, Heard, Output, Prompt};
use countersign_core::limits;
use countersign_host::process::Kept;
use countersign_host::sandbox::WorkspaceSandbox;
use countersign_host::shell::{self, Broker};
use countersign_policy::gate::Sandboxing;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Conversation;
use super::launch::Recipe;
use super::mailbox::Mailbox;
use crate::agents::Agent;
use crate::script::Shell;

const READ_BYTES: usize = 64 * 1024;

/// Dropping it ends the agent and everything it started.
pub struct AgentProcess {
    pub agent: Agent,
    pub recipe: Recipe,
    /// Tells this process's events from those of one that it replaced.
    pub launch: u64,
    pub broker: Broker,
    pub shell: Arc<Shell>,
    pub sandbox: Option<WorkspaceSandbox>,
    pub sandboxing: Arc<Sandboxing>,
    pub is_ready: bool,
    /// This turn's prompts, to send again if the agent turns out to have lost its session.
    pub prompts: Vec<Prompt>,
    /// Each file, and whether it went to a subagent.
    pub instructions_sent: HashSet<(PathBuf, bool)>,
    /// Scripts that came with no grant, by the ticket under which the adapter was asked about them.
    pub scripts: HashMap<u64, shell::Reply>,
    pub pipes: Pipes,
}

pub struct Pipes {
    adapter: Box<dyn Adapter>,
    input: mpsc::UnboundedSender<String>,
    _tasks: JoinSet<()>,
}

pub enum ProcessEvent {
    Line(Vec<u8>),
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
        mailbox: &Mailbox,
        launch: u64,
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
                for_broker
                    .send(from_launch(launch, |conversation| conversation.on_shell_event(event)));
            }
        });
        tasks.spawn_local(watch(child, mailbox.clone(), launch));
        Self { adapter, input, _tasks: tasks }
    }

    /// Lets the adapter act, sends the agent what it wrote, and returns what it heard.
    pub fn step(&mut self, act: impl FnOnce(&mut dyn Adapter, &mut Output)) -> Vec<Heard> {
        let mut output = Output::default();
        act(self.adapter.as_mut(), &mut output);
        output.lines.into_iter().for_each(|line| drop(self.input.send(line)));
        output.heard
    }
}

/// Makes a job do nothing once its agent process has gone.
pub fn from_launch(
    launch: u64,
    job: impl FnOnce(&mut Conversation),
) -> impl FnOnce(&mut Conversation) {
    move |conversation| {
        if conversation.process.as_ref().is_some_and(|process| process.launch == launch) {
            job(conversation);
        }
    }
}

async fn watch(mut child: Kept, mailbox: Mailbox, launch: u64) {
    let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else { return };
    let report = |event| {
        mailbox
            .send_output(from_launch(launch, |conversation| conversation.on_process_event(event)))
    };
    let ending = async {
        let mut stdout = BufReader::with_capacity(READ_BYTES, stdout);
        while let Ok(Some(line)) = next_line(&mut stdout).await {
            report(line).await;
        }
        // An agent that has closed its output is of no more use, whether or not it ends by itself.
        let _ = tokio::time::timeout(limits::STOP_GRACE_TIME, child.wait()).await;
        child.stop();
        child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string())
    };
    let (status, complaint) = tokio::join!(ending, tail(stderr));
    report(ProcessEvent::Exited { status, complaint }).await;
}

async fn next_line(
    reader: &mut (impl AsyncBufRead + Unpin),
) -> std::io::Result<Option<ProcessEvent>> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if reader.take(limits::AGENT_LINE_BYTES as u64).read_until(b'\n', &mut line).await? == 0 {
            return Ok(None);
        }
    }
    if line.ends_with(b"\n") {
        return Ok(Some(ProcessEvent::Line(line)));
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
    Ok(Some(ProcessEvent::Oversized(start)))
}

async fn tail(mut stream: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::with_capacity(4 * limits::AGENT_STDERR_BYTES);
    while stream.read_buf(&mut kept).await.is_ok_and(|read| read > 0) {
        kept.drain(..kept.len().saturating_sub(limits::AGENT_STDERR_BYTES));
    }
    String::from_utf8_lossy(&kept).trim().to_owned()
}
