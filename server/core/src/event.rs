//! The records of a journal. This is a stored format: add to it, and never change what a record means.

use std::ops::Range;
use std::path::PathBuf;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::action::{Action, Mode};
use crate::any_path::{self, AnyPath};
use crate::change::{Changes, Digest, FileChange};
use crate::destination::Destination;
use crate::review::Marks;
use crate::structure::{FolderChange, GitChange, Structure};
use crate::tasks::Task;
use crate::verdict::Decider;

/// The version in the first record of each journal.
pub const FORMAT: u32 = 2;

/// Numbers a conversation's prompts, texts, notices and tool calls, in the order they began.
pub type ItemId = u64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Opened {
        #[serde(with = "any_path")]
        root: PathBuf,
        agent: String,
    },
    Renamed {
        title: String,
    },
    Configured {
        model: Option<String>,
        mode: Mode,
    },
    /// What the agent needs to take the conversation up again, or `None` once it has lost it.
    AgentSession {
        token: Option<String>,
    },
    /// The agent's name for how far its session has got, which a rewind can go back to.
    AgentReached {
        mark: String,
    },
    /// The agent has forgotten all so far, at the user's command.
    AgentCleared,
    /// The user may go on with the agent's session in a terminal.
    HandedOver,
    /// All before this is a copy of the journal of `from`, up to `turn`. `untold` is for the model.
    Forked {
        from: String,
        turn: u32,
        untold: Vec<String>,
        recap: Option<String>,
    },
    /// The user let the conversation work in this folder too, or on this one file.
    Included {
        item: ItemId,
        #[serde(with = "any_path")]
        folder: PathBuf,
    },
    ModeRefused {
        mode: Mode,
        reason: String,
    },

    TurnStarted,
    Prompted {
        item: ItemId,
        text: String,
        attachments: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attached: Vec<Attached>,
        /// It is a slash command, which the model may never see. So news stays untold.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_command: bool,
        /// It joined a running turn, and waits until it is `Delivered` or `Recalled`. It takes no news either.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_queued: bool,
    },
    Delivered {
        item: ItemId,
    },
    Recalled {
        item: ItemId,
    },
    Said {
        item: ItemId,
        text: String,
        /// It is the model's note between calls, or its reasoning.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_thinking: bool,
        /// The item of the subagent that said it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        within: Option<ItemId>,
    },
    /// A subagent has begun or, with an `outcome`, ended.
    Subagent {
        item: ItemId,
        title: String,
        outcome: Option<CallOutcome>,
    },
    /// The agent's task list as it is now. A turn has one item for it.
    Listed {
        item: ItemId,
        tasks: Vec<Task>,
    },
    /// How full the model's context is, in tokens.
    Filled {
        used: u64,
        size: u64,
    },
    /// Why the turn failed.
    Failed {
        item: ItemId,
        text: String,
    },
    Noted {
        item: ItemId,
        text: String,
    },
    Used {
        input_tokens: u64,
        output_tokens: u64,
        total_cost_usd: Option<f64>,
    },
    TurnEnded {
        outcome: TurnOutcome,
    },

    Called {
        call: ItemId,
        action: Action,
        subagent: bool,
        /// That subagent's item. Format 1 had none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        within: Option<ItemId>,
    },
    /// The call waits for the user, who is shown the content that `digest` names.
    Asked {
        call: ItemId,
        digest: Digest,
        hunks: usize,
        warnings: Vec<String>,
    },
    /// The user worked on a review: the call's own, or that of one `file` of a draft. `what` says how, in words.
    Marked {
        call: ItemId,
        #[serde(default, with = "any_path::optional")]
        file: Option<PathBuf>,
        what: String,
        marks: Box<Marks>,
    },
    /// The marks on all files of a draft that has changed.
    MarksCarried {
        files: Vec<(AnyPath, Marks)>,
    },
    /// For the model, with the next prompt.
    News {
        text: String,
    },
    /// Format 1 had this and `HunkDecided` in place of `Marked`, and a call for each file of a draft.
    Amended {
        call: ItemId,
        digest: Digest,
        hunks: Vec<HunkState>,
    },
    HunkDecided {
        call: ItemId,
        hunk: usize,
        state: HunkState,
        reason: Option<String>,
    },
    Allowed {
        call: ItemId,
        by: Decider,
        grant: Grant,
    },
    Denied {
        call: ItemId,
        by: Decider,
        reason: Option<String>,
    },
    Expired {
        call: ItemId,
    },
    Withdrawn {
        call: ItemId,
    },
    Finished {
        call: ItemId,
        outcome: CallOutcome,
        output: String,
    },
    /// A command that went on in the background after its call has ended.
    BackgroundEnded {
        call: ItemId,
        outcome: CallOutcome,
        output: String,
    },
    /// The agent ran a tool that never met the gate.
    Unasked {
        item: ItemId,
        what: String,
    },
    RuleAdded {
        rule: String,
    },
    RuleRevoked {
        rule: String,
    },

    /// What changes after this checkpoint is the work of `call`, or of the agent itself with 0, so that it can be found after
    /// a crash. That ends with the next, which may be null. In format 1, it never outlasted its call.
    Checkpointed {
        call: ItemId,
        checkpoint: serde_json::Value,
        #[serde(default)]
        outlasts_call: bool,
    },
    Changed {
        call: ItemId,
        turn: u32,
        #[serde(flatten)]
        changes: Changes,
    },
    /// A command's connection was let through, or was not.
    Connected {
        call: ItemId,
        to: Destination,
        is_allowed: bool,
        /// What the user said as they rejected it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// Synced before the first step is written, so that a restart can finish the rest.
    RevertStarted(Revert),
    RevertFinished {
        item: ItemId,
        applied: Vec<FileChange>,
        /// Files that were not written, and that the next undo or redo is not to stop at.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        passed_over: Vec<AnyPath>,
        /// `None` if it was about one file.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        structure: Option<Structure>,
        summary: String,
        /// The conversation went back too, to before this item.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        rewinds_from: Option<ItemId>,
    },

    DraftOpened,
    DraftRan(crate::draft::Ran),
    /// Like [`Event::RevertStarted`].
    LandingStarted(Landing),
    LandingUndone,
    /// The draft has landed or is gone. `news` is for the model.
    DraftClosed {
        news: Option<String>,
    },
    /// The turn of a draft that has landed goes on, for its follow-up alone.
    FollowedUp,
}

/// What it takes to attach something to a prompt again. Its content is not kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attached {
    pub kind: AttachedKind,
    pub uri: Option<String>,
    pub lines: Option<Range<u32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttachedKind {
    File,
    Selection,
    OpenFiles,
    Diagnostics,
    Image,
}

/// What an allowed call may do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    AsAsked,
    /// An edit that changes a draft or a temporary file, and not the workspace.
    Drafted,
    /// `change` names the approved bytes, and `note` tells the model how they differ from its proposal.
    Write {
        change: FileChange,
        note: Option<String>,
        /// For a move, where `change` removes the old name: the file under its new one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        moved: Option<Box<FileChange>>,
        /// The user's typing that is saved along with it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        saves: Vec<FileChange>,
        /// The folders that are made for it. Format 1 did not say.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        new_folders: Option<Vec<AnyPath>>,
    },
    Run {
        confinement: Confinement,
        /// The names of those that it is lent.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        logins: Vec<String>,
        /// In the real workspace's sandbox, nothing keeps it from any host.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        has_network: bool,
    },
    Answers {
        answers: Vec<String>,
    },
    Plan {
        amended: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confinement {
    ReadOnly,
    Workspace,
    Unconfined,
    Draft,
    DraftWithNetwork,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HunkState {
    Undecided,
    Accepted,
    Rejected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    Done,
    Failed,
    Unknown,
    /// The user stopped it, or its turn.
    Interrupted,
    /// Its command, or something that this started, still runs.
    Background,
    /// What ran in the background is over, and its exit status is not known.
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum TurnOutcome {
    Completed,
    Interrupted,
    Expired,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revert {
    pub turn: u32,
    pub direction: Direction,
    pub steps: Vec<FileChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub saves: Vec<FileChange>,
    #[serde(default, skip_serializing_if = "Structure::is_empty")]
    pub structure: Structure,
    /// It undoes every turn from `turn` on, and the conversation goes back when it ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewind: Option<Rewind>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    /// The transcript of the turns that stay, for an agent that cannot go back by itself.
    pub recap: Option<String>,
    /// What it leaves as it is, each with the reason.
    pub left: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    /// The draft's approval.
    pub call: ItemId,
    pub steps: Vec<FileChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub saves: Vec<FileChange>,
    /// For the model, once the draft has landed.
    #[serde(default)]
    pub news: Option<String>,
    /// Those that the draft removed. Each goes if the steps leave it empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<FolderChange>,
    /// Puts its commits on their branch. They are in the repository already.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git: Vec<GitChange>,
    /// The command that makes again, in the workspace, what does not land.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum Direction {
    Undo,
    Redo,
}

impl Event {
    pub fn done(call: ItemId) -> Self {
        Self::Finished { call, outcome: CallOutcome::Done, output: String::new() }
    }

    pub fn failed(call: ItemId, why: String) -> Self {
        Self::Finished { call, outcome: CallOutcome::Failed, output: why }
    }

    /// Whether the event must be on disk before anything acts on it.
    pub fn needs_sync(&self) -> bool {
        matches!(
            self,
            Event::Allowed { .. }
                | Event::Denied { .. }
                | Event::Marked { .. }
                | Event::Expired { .. }
                | Event::Included { .. }
                | Event::ModeRefused { .. }
                | Event::RevertStarted(_)
                | Event::RevertFinished { .. }
                | Event::LandingStarted(_)
                | Event::LandingUndone
                | Event::DraftClosed { .. }
                | Event::TurnEnded { .. }
        )
    }

    /// The transcript item that the event starts.
    pub fn starts_item(&self) -> Option<ItemId> {
        match self {
            Event::Prompted { item, .. }
            | Event::Said { item, .. }
            | Event::Subagent { item, .. }
            | Event::Listed { item, .. }
            | Event::Failed { item, .. }
            | Event::Noted { item, .. }
            | Event::Unasked { item, .. }
            | Event::Included { item, .. }
            | Event::RevertFinished { item, .. }
            | Event::Called { call: item, .. } => Some(*item),
            _ => None,
        }
    }
}
