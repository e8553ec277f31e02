//! The one table of commands, requests and notifications.

use schemars::{Schema, SchemaGenerator};

use crate::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Sent as `workspace/executeCommand`, with the parameters as its first argument.
    Command,
    /// From the editor to the server.
    Request,
    /// From the server to the editor.
    Notification,
    /// From the server to an extension.
    ServerRequest,
}

pub struct Method {
    pub kind: Kind,
    pub name: &'static str,
    pub about: &'static str,
    pub params: fn(&mut SchemaGenerator) -> Schema,
    pub result: fn(&mut SchemaGenerator) -> Schema,
}

macro_rules! methods {
    ($($(#[doc = $about:literal])+ $kind:ident $constant:ident = $name:literal ($params:ty) -> $result:ty;)*) => {
        $($(#[doc = $about])+ pub const $constant: &str = $name;)*

        pub const ALL: &[Method] = &[$(Method {
            kind: Kind::$kind,
            name: $name,
            about: concat!($($about),+),
            params: SchemaGenerator::subschema_for::<$params>,
            result: SchemaGenerator::subschema_for::<$result>,
        }),*];
    };
}

methods! {
    /// Sends a prompt and returns at once. During a turn, it steers that turn.
    Command START_TURN = "countersign.startTurn" (StartTurn) -> ConversationRef;
    /// Starts the agent while a prompt is still being typed. Nothing is sent to the model.
    Command WARM_UP = "countersign.warmUp" (Settings) -> ();
    /// Stops the turn and the commands that it waits for. With no turn running, it stops those in the background.
    Command INTERRUPT = "countersign.interrupt" (ConversationRef) -> ();
    /// Stops one command. A turn that waits for it goes on.
    Command STOP = "countersign.stop" (ItemRef) -> ();
    /// Takes back a prompt that is waiting.
    Command WITHDRAW = "countersign.withdraw" (ItemRef) -> ();
    /// Starts a turn in which the agent summarises its context, to make room.
    Command COMPACT = "countersign.compact" (ConversationRef) -> ConversationRef;
    /// Opens an empty conversation and makes it the current one. Others keep running.
    Command NEW_CONVERSATION = "countersign.newConversation" (Settings) -> ConversationRef;
    /// Makes an open or stored conversation the current one.
    Command RESUME = "countersign.resume" (ConversationRef) -> ConversationRef;
    /// Changes the agent or the model between turns, or the mode at any time.
    Command CONFIGURE = "countersign.configure" (Settings) -> ConversationRef;
    /// Ends a conversation's agent, and returns the shell line that goes on with it in a terminal. An editor with no extension is told it.
    Command CONTINUE_IN_TERMINAL = "countersign.continueInTerminal" (ConversationRef) -> ShellLine;
    /// Gives a conversation a title.
    Command RENAME = "countersign.rename" (Rename) -> ();
    /// Deletes a conversation and its journal.
    Command DELETE = "countersign.delete" (ConversationRef) -> ();
    /// Writes a conversation to a Markdown file, which stays when the conversation is deleted.
    Command EXPORT = "countersign.export" (Export) -> DocumentRef;
    /// Approves a call. For an edit, it accepts every hunk not rejected, and returns when the file is written.
    Command APPROVE = "countersign.approve" (Decision) -> ();
    /// Rejects a call.
    Command REJECT = "countersign.reject" (Decision) -> ();
    /// Accepts one hunk. Deciding the last hunk settles the approval.
    Command ACCEPT_HUNK = "countersign.acceptHunk" (Decision) -> ();
    /// Rejects one hunk. Deciding the last hunk settles the approval.
    Command REJECT_HUNK = "countersign.rejectHunk" (Decision) -> ();
    /// Replaces an edit's proposal or a plan with `text`, and leaves it pending under a new digest, with new hunks.
    Command AMEND = "countersign.amend" (Decision) -> Review;
    /// Adds `comments` to a review, which keeps them until they go to the model.
    Command COMMENT = "countersign.comment" (Decision) -> Review;
    /// Settles a conflict for one `side`. It decides nothing else.
    Command RESOLVE = "countersign.resolve" (Decision) -> Review;
    /// Takes back the decision on one hunk, or on all of a file's.
    Command REOPEN = "countersign.reopen" (Decision) -> Review;
    /// Goes back to the agent's own proposal, with no amendment and nothing decided. Comments stay.
    Command RESET = "countersign.reset" (Decision) -> Review;
    /// Answers the agent's questions.
    Command ANSWER = "countersign.answer" (Decision) -> ();
    /// Stores the rule named in the action's title, and approves the call.
    Command ALLOW_ALWAYS = "countersign.allowAlways" (Decision) -> ();
    /// Approves one command to run outside the sandbox.
    Command RUN_UNSANDBOXED = "countersign.runUnsandboxed" (Decision) -> ();
    /// Has the agent run a command again that the sandbox stopped, and approves that: outside the sandbox, or with `folder` taken in.
    Command RUN_AGAIN = "countersign.runAgain" (RunAgain) -> ConversationRef;
    /// Lets a conversation work in another folder too, with the same review and undo.
    Command INCLUDE = "countersign.include" (Include) -> ();
    /// Sends comments on a draft, and the agent goes on in it.
    Command REVISE_DRAFT = "countersign.reviseDraft" (Revision) -> ConversationRef;
    /// Runs a command of the user's own inside a draft, and returns when it ends.
    Command RUN_IN_DRAFT = "countersign.runInDraft" (DraftCommand) -> CommandResult;
    /// Runs a draft's last test command again, on the files as they would land now, and returns when it ends.
    Command TEST_DRAFT = "countersign.testDraft" (ConversationRef) -> CommandResult;
    /// Makes a shell ready inside a draft. An editor with no extension is told the command to run.
    Command OPEN_TERMINAL = "countersign.openTerminal" (ConversationRef) -> DraftTerminal;
    /// Takes back a turn's changes, and returns when done. Repeating it goes to earlier turns.
    Command UNDO = "countersign.undo" (Revert) -> Reverted;
    /// Reverses the latest undo, and returns when done.
    Command REDO = "countersign.redo" (Revert) -> Reverted;
    /// Takes the files and the conversation back to just before a turn, and returns when done.
    Command REWIND = "countersign.rewind" (Revert) -> Rewound;
    /// Opens a new conversation with what came before a turn, and makes it the current one. The files stay as they are.
    Command FORK = "countersign.fork" (Fork) -> Rewound;
    /// Stores a rule for the project.
    Command ADD_RULE = "countersign.addRule" (NewRule) -> ();
    /// Removes a rule.
    Command REVOKE_RULE = "countersign.revokeRule" (IdRef) -> ();
    /// Lets an agent load the project's settings, hooks and MCP servers, as they are now.
    Command TRUST_PROJECT = "countersign.trustProject" (SetupChoice) -> ();
    /// Stores the user's allow rules for an agent as rules for the project.
    Command IMPORT_RULES = "countersign.importRules" (SetupChoice) -> ();
    /// Removes a notice's diagnostic.
    Command DISMISS = "countersign.dismiss" (IdRef) -> ();
    /// Writes a Markdown document in the state folder, and asks an editor with no extension to show it.
    Command SHOW = "countersign.show" (Show) -> DocumentRef;

    /// The whole status, as it is now.
    Request STATUS = "countersign/status" (Empty) -> Status;
    /// A pending approval in full. It restarts the approval's clock.
    Request REVIEW = "countersign/review" (ApprovalRef) -> Review;
    /// A page of a conversation's transcript.
    Request TRANSCRIPT = "countersign/transcript" (TranscriptQuery) -> Transcript;
    /// What a turn or a call changed, or what undo, redo or rewind would change.
    Request CHANGES = "countersign/changes" (ChangesQuery) -> Changes;
    /// The stored conversations of every root, newest first.
    Request HISTORY = "countersign/history" (Empty) -> Vec<HistoryEntry>;
    /// The latest prompts in the current conversation's root, newest first.
    Request PROMPTS = "countersign/prompts" (Empty) -> Vec<String>;
    /// What would go with a prompt, and what would be withheld.
    Request CONTEXT = "countersign/context" (StartTurn) -> Vec<AttachmentPreview>;
    /// Completes an `@` mention or a slash command.
    Request COMPLETE = "countersign/complete" (CompletionQuery) -> Completions;
    /// The rules of a conversation and its project.
    Request RULES = "countersign/rules" (ConversationRef) -> Vec<Rule>;
    /// The agents that can be chosen.
    Request AGENTS = "countersign/agents" (Empty) -> Vec<Agent>;
    /// The checks of `countersign doctor`.
    Request DOCTOR = "countersign/doctor" (Empty) -> Vec<Check>;

    /// A conversation or an approval changed, or the text that a pending edit applies to did.
    Notification DID_CHANGE_STATUS = "countersign/didChangeStatus" (Status) -> ();
    /// A transcript item was added or changed.
    Notification ITEM = "countersign/item" (ItemUpdate) -> ();
    /// The model's text, as it streams.
    Notification TEXT = "countersign/text" (TextDelta) -> ();
    /// Something the user should know.
    Notification NOTICE = "countersign/notice" (Notice) -> ();
    /// An edit, a command or an undo changed files.
    Notification FILES_CHANGED = "countersign/filesChanged" (FilesChanged) -> ();

    /// The diagnostics that the editor shows now. The server drops its own.
    ServerRequest DIAGNOSTICS = "countersign/diagnostics" (DiagnosticsQuery) -> Vec<EditorDiagnostic>;
}
