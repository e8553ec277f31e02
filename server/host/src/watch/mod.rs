//! Records what one tree of processes does to the workspace, and keeps each file just before it changes.
//!
//! The kernel holds each call that would write, and reports it. The `listener` lets it go on at once unless it is aimed
//! at the workspace. Then the `recorder` keeps what is there and notes that in its `log` first. Once the write is over,
//! the recorder looks again, and reports the change.
//!
//! A process can change a call's path after it has been looked at, so this serves undo and never confinement.

#[cfg(target_os = "linux")]
mod calls;
#[cfg(target_os = "linux")]
mod filter;
#[cfg(target_os = "linux")]
mod in_keeper;
mod inbox;
mod links;
#[cfg(target_os = "linux")]
mod listener;
mod log;
mod moves;
#[cfg(target_os = "linux")]
mod on_behalf;
mod rebuilt;
mod recorder;
mod repositories;
#[cfg(target_os = "linux")]
mod signals;
mod touched;
mod writers;
mod writes;

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak, mpsc};
use std::time::{Duration, Instant};

use countersign_core::change::{Changes, Content, LeftOut};
use countersign_core::event::ItemId;
use countersign_core::limits::STOP_GRACE_TIME;
use countersign_core::scope::Scope;
use serde::{Deserialize, Serialize};

use self::inbox::{Inbox, Message};
pub use self::log::{Receipt, Recovered, recover};
use self::rebuilt::Rebuilt;
use self::recorder::Recorder;
pub use self::writes::Writes;
#[cfg(target_os = "linux")]
pub(crate) use self::{calls::Caller, in_keeper::prepare};
use crate::checkpoint::Store;
use crate::file_facts::Stamp;
use crate::network::NetworkGate;
use crate::sandbox::Fence;

/// Each command's watch holds a clone of this until it has ended.
static COMMANDS: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

/// Whose writes they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    Command {
        call: ItemId,
        turn: u32,
    },
    /// The agent's own process.
    Agent,
}

pub enum Event {
    Changed(Changes, Receipt),
    /// A call would destroy this file, which cannot be kept. Its process waits for the answer.
    WouldLose(LeftOut, Permission),
    /// The last process has ended, and all that was written has been reported.
    Ended,
}

/// Dropping it refuses. A refusal holds for all else that the same watch cannot keep in that turn.
pub struct Permission {
    recorder: mpsc::Sender<Message>,
    is_given: bool,
}

impl Permission {
    pub fn give(mut self) {
        self.is_given = true;
    }
}

impl Drop for Permission {
    fn drop(&mut self) {
        let _ = self.recorder.send(Message::Answer(self.is_given));
    }
}

/// Until it is dropped, the agent's writes to one file are not recorded, nor those to temporary files named after it.
pub struct Excuse(#[expect(dead_code)] Arc<PathBuf>);

/// Starts the watches of one agent. Clones share what they have learnt.
#[derive(Clone)]
pub struct Watcher {
    store: Arc<Store>,
    logs: PathBuf,
    memory: Arc<Mutex<Memory>>,
}

#[derive(Default)]
struct Memory {
    turn: u32,
    /// The folders that this turn made.
    new_folders: HashSet<PathBuf>,
    /// Where this turn has moved rebuilt folders that were there before it.
    moved_folders: HashSet<PathBuf>,
    /// The files that this turn left, and of which there is no copy. Undo goes back past them, so they need not be kept.
    written: HashMap<PathBuf, (Stamp, Content)>,
    /// The files that the user has agreed to lose, such as a database that every test run opens.
    given_up: HashSet<PathBuf>,
    excused: Vec<Weak<PathBuf>>,
}

/// Goes to the process whose calls are to be listened to. A tree of processes can have only one.
#[derive(Clone, Debug)]
pub struct Tap {
    pub(crate) socket: Arc<OwnedFd>,
    pub(crate) reporting: TapFilter,
}

/// What a keeper needs to have its program's calls reported to a tap.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TapFilter {
    #[cfg(target_os = "linux")]
    filter: filter::Filter,
    pub closes_network: bool,
    /// Those whose writes are recorded.
    folders: Vec<OsString>,
}

impl Tap {
    pub fn new(writes: Option<Writes>, gate: Option<NetworkGate>) -> io::Result<Self> {
        Self::start(writes, gate, true)
    }

    /// For an agent whose commands run elsewhere. Its own signal handlers restart a call, so they need no guard, and it
    /// would report some fifty of them for each program that it starts.
    pub fn without_commands(writes: Writes) -> io::Result<Self> {
        Self::start(Some(writes), None, false)
    }

    fn start(
        writes: Option<Writes>,
        gate: Option<NetworkGate>,
        handlers: bool,
    ) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let scopes = writes.iter().map(|it| &it.scope);
        let folders = scopes.flat_map(|it| [&it.root].into_iter().chain(&it.included));
        #[cfg(target_os = "linux")]
        let wanted = filter::Wanted { writes: writes.is_some(), network: gate.is_some(), handlers };
        let reporting = TapFilter {
            #[cfg(target_os = "linux")]
            filter: filter::Filter::of(wanted),
            closes_network: gate.is_some(),
            folders: folders.map(Into::into).collect(),
        };
        #[cfg(target_os = "linux")]
        listener::start(ours, writes, gate, wanted)?;
        #[cfg(not(target_os = "linux"))]
        drop((ours, writes, gate, handlers));
        Ok(Self { socket: Arc::new(theirs.into()), reporting })
    }
}

/// The watch goes on until its last process has ended, whether or not this is kept.
#[derive(Clone)]
pub struct Watch(mpsc::Sender<Message>);

impl Watcher {
    /// `None` where writes cannot be watched. `logs` is a folder of this conversation's own. Blocks.
    pub fn new(store: Arc<Store>, logs: PathBuf) -> Option<Self> {
        is_possible().then(|| Self { store, logs, memory: Arc::default() })
    }

    pub fn begin_turn(&self, turn: u32) {
        let mut memory = self.memory();
        memory.turn = turn;
        memory.new_folders.clear();
        memory.moved_folders.clear();
        memory.written.clear();
    }

    /// For an approved edit that the agent's own tool writes, which its transaction keeps and checks.
    pub fn excuse(&self, relative: PathBuf) -> Excuse {
        let (path, mut memory) = (Arc::new(relative), self.memory());
        memory.excused.retain(|it| it.strong_count() > 0);
        memory.excused.push(Arc::downgrade(&path));
        Excuse(path)
    }

    /// The folders on the way to an excused file are excused too.
    fn is_excused(&self, path: &Path) -> bool {
        let name = |path: &Path| path.file_name().unwrap_or_default().as_encoded_bytes().to_vec();
        self.memory().excused.iter().filter_map(Weak::upgrade).any(|file| {
            file.starts_with(path)
                || file.parent() == path.parent() && name(path).starts_with(&name(&file))
        })
    }

    /// It records the writes within `scope`, and `fence` is the process's sandbox. `tell` is called on another thread.
    pub fn start(
        &self,
        source: Source,
        (scope, fence): (Scope, Fence),
        tell: impl Fn(Event) + Send + 'static,
    ) -> io::Result<(Watch, Writes)> {
        let (messages, inbox) = mpsc::channel();
        let rebuilt = Rebuilt::new(self.store.clone(), scope.clone());
        let inbox = Inbox::new(messages.clone(), inbox, Box::new(tell));
        let recorder = Recorder::new(self.clone(), source, scope.clone(), rebuilt.clone(), inbox);
        let running = (source != Source::Agent).then(|| COMMANDS.clone());
        std::thread::Builder::new().spawn(move || {
            recorder.run();
            drop(running);
        })?;
        let writes = Writes::new(scope, fence, rebuilt, messages.clone());
        Ok((Watch(messages), writes))
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watch {
    /// Returns once all that has been written so far is reported, also in files that are still open. While the user is
    /// being asked, it returns at once.
    pub fn flush(&self) {
        let (done, flushed) = mpsc::channel::<()>();
        if self.0.send(Message::Flush(done)).is_ok() {
            let _ = flushed.recv();
        }
    }
}

/// For a process that is about to exit, and has stopped its commands. It waits a moment, so that they can clean up.
pub fn wait_for_commands() {
    let began = Instant::now();
    while Arc::strong_count(&COMMANDS) > 1 && began.elapsed() < 2 * STOP_GRACE_TIME {
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Whether this system reports a process's writes. It does not before Linux 5.19, nor where another program listens already.
pub fn is_possible() -> bool {
    #[cfg(target_os = "linux")]
    return listener::is_possible();
    #[cfg(not(target_os = "linux"))]
    false
}
