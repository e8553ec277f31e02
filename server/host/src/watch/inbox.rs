//! What a recorder is told, and how it tells and asks the conversation.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Instant;

use countersign_core::change::LeftOut;

use super::writers::Thread;
use super::{Event, Permission};

#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub(super) enum Message {
    /// The function is told whether the call may go on.
    Write(Write, Thread, Box<dyn FnOnce(bool) + Send>),
    LeftOut(LeftOut),
    /// Dropping the sender says that it is done.
    Flush(Sender<()>),
    Answer(bool),
    /// No process is left.
    Ended,
}

/// Paths are absolute, and hold no symlink.
pub(super) struct Write {
    pub path: PathBuf,
    pub effect: Effect,
}

#[derive(Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub(super) enum Effect {
    /// It fails if anything is there, as do the next two.
    Creates,
    MakesFolder,
    /// Gives this file another name.
    Links(PathBuf),
    Appends,
    SetsMode,
    Overwrites,
    Removes,
    Moves {
        from: PathBuf,
        swaps: bool,
        /// Without it, the call fails if anything is there.
        replaces: bool,
    },
}

pub(super) struct Inbox {
    sender: Sender<Message>,
    receiver: Receiver<Message>,
    /// What came while the user was being asked.
    put_off: VecDeque<Message>,
    pub tell: Box<dyn Fn(Event) + Send>,
}

impl Inbox {
    pub fn new(
        sender: Sender<Message>,
        receiver: Receiver<Message>,
        tell: Box<dyn Fn(Event) + Send>,
    ) -> Self {
        Self { sender, receiver, put_off: VecDeque::new(), tell }
    }

    /// `None` if nothing comes before `deadline`.
    pub fn next(&mut self, deadline: Option<Instant>) -> Option<Message> {
        self.put_off.pop_front().or_else(|| match deadline {
            Some(time) => {
                self.receiver.recv_timeout(time.saturating_duration_since(Instant::now())).ok()
            }
            None => self.receiver.recv().ok(),
        })
    }

    /// Blocks until the user has said whether a file may be lost, or no process is left to care.
    pub fn ask(&mut self, file: LeftOut) -> bool {
        (self.tell)(Event::WouldLose(
            file,
            Permission { recorder: self.sender.clone(), is_given: false },
        ));
        for message in &self.receiver {
            match message {
                Message::Answer(answer) => return answer,
                Message::Flush(_) => {}
                Message::Ended => {
                    self.put_off.push_back(message);
                    break;
                }
                _ => self.put_off.push_back(message),
            }
        }
        false
    }
}
