//! What can happen to a conversation, and what it can ask of the loop.

use countersign_core::event::{Event, ItemId};
use countersign_protocol::{
    Decision, Direction, EditorDiagnostic, Revert, Revision, RunAgain, Settings, StartTurn,
};

use super::approvals::{Subject, Verb};
use super::delegation::Task;
use super::loading::Loaded;
use crate::config::Policy;
use crate::failure::{Failure, Reply, Result};

/// What a conversation sends to the loop.
pub enum Mail {
    For(String, Message),
    StartWorker(Task),
    /// Close this conversation: a worker that is done, or one that could not start.
    Close(String),
    RulesChanged,
}

pub enum Message {
    Request(Request, Reply),
    Agent(super::agent::Message),
    Calls(super::calls::Message),
    Drafts(super::drafts::Message),
    Recovered(super::recovery::Found),
    Loaded(Box<Loaded>, Reply),
    /// The agent has begun a turn by itself, and this is the config now.
    Woke(Result<Box<Policy>>),
    SyncFailed(Failure),
    DraftCleared,
    /// The agent was told to stop this turn a while ago.
    StopTimeUp(u32),
}

/// What the user or the supervisor asks of a conversation.
pub enum Request {
    /// Starts a turn, or steers the one that runs. With `is_first`, a refusal closes the conversation.
    Prompt {
        turn: Box<StartTurn>,
        diagnostics: Result<Vec<EditorDiagnostic>>,
        is_first: bool,
    },
    Configure(Settings),
    WarmUp(Settings),
    /// One of those three, once its files have been read.
    Loaded(Box<Loaded>),
    /// Answered once whatever was cut off has been settled.
    Resume,
    Interrupt,
    Stop(ItemId),
    Withdraw(ItemId),
    Compact,
    Decide(Subject, Verb, Box<Decision>),
    Revise(Revision),
    RunInDraft(String),
    TestDraft,
    OpenTerminal,
    /// Lets the user go on in a terminal.
    HandOver,
    RunAgain(RunAgain),
    Include(String),
    Revert(Direction, Revert),
    Record(Event),
    ApplyRules,
}
