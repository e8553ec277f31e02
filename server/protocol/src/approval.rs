//! Pending approvals, and the decisions that settle them.

wire! {
    /// Something the agent is waiting for. Every string is plain text, with hidden characters made visible.
    pub struct Approval {
        pub id: String,
        /// Names the content shown. A decision with another digest is refused as stale.
        pub digest: String,
        pub conversation: String,
        pub kind: ApprovalKind,
        /// One line, such as "Edit src/lib.rs (+3 -1)".
        pub title: String,
        /// Who asks: the agent's name, followed by "subagent" where one does.
        pub asker: String,
        /// Where its first diagnostic is: the real file for an edit that has a line to sit on, else `page`.
        pub uri: String,
        /// The zero-based line of that diagnostic.
        pub line: u32,
        /// A Markdown file that shows the whole request. For an edit it exists after `countersign.show`.
        pub page: String,
        /// The exact command, URL, path, plan or tool input, or what landing a draft would do now. Empty for edits and questions.
        pub detail: String,
        /// The folder a command runs in.
        pub folder: Option<String>,
        /// The model's own description of a command. Label it as the model's: it may be untrue.
        pub model_description: Option<String>,
        /// The end of what the model last said before it asked. Label it as the model's too.
        pub model_note: Option<String>,
        /// Why this needs care: what would be lost, a secret file, a symlink's real target.
        pub warnings: Vec<String>,
        /// What approving lets a command use beyond the workspace, such as a login, or where a draft's server is. Each is a sentence.
        pub access: Vec<String>,
        pub edit: Option<EditSummary>,
        pub questions: Vec<Question>,
        /// The decisions on offer for the whole approval, as in its code actions.
        pub actions: Vec<OfferedAction>,
    }

    #[derive(Copy, Eq)]
    pub enum ApprovalKind {
        Edit,
        Command,
        Question,
        Plan,
        Tool,
        /// A whole draft. Approving it lands every file and hunk not rejected; rejecting it discards the draft.
        Draft,
    }

    pub struct EditSummary {
        /// The real file, which may not exist yet.
        pub uri: String,
        /// Its path within the workspace root.
        pub path: String,
        pub change: crate::ChangeKind,
        /// Its new path, if it is renamed too.
        pub renamed_to: Option<String>,
        pub added: u32,
        pub removed: u32,
        /// All that approving would change, as a unified diff, if that is short enough to be decided on a card.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub diff: Option<String>,
        /// The buffer has unsaved changes.
        pub unsaved: bool,
        /// The user's own changes overlap the proposal, so it must be resolved, amended or rejected.
        pub conflict: bool,
        /// The id of the draft's approval, where this file is part of one. A decision on the file then writes
        /// nothing until the draft lands, which it does when its last file is decided.
        pub draft: Option<String>,
        /// `rejected` if nothing of it would be written, and else `accepted` once every hunk is decided.
        pub state: HunkState,
    }

    pub struct Question {
        pub text: String,
        pub options: Vec<Choice>,
        /// Whether several options may be chosen.
        pub multiple: bool,
    }

    pub struct Choice {
        pub label: String,
        pub description: String,
    }

    /// A command for `workspace/executeCommand`, ready to send.
    #[derive(Default)]
    pub struct OfferedAction {
        pub title: String,
        pub command: String,
        pub argument: serde_json::Value,
        /// It ends the approval, or moves a draft's file among the decided ones.
        #[serde(default)]
        pub settles: bool,
        /// It lands a draft.
        #[serde(default)]
        pub lands: bool,
        /// It saves the user's unsaved changes too. Its title says so, and its argument carries that consent.
        #[serde(default)]
        pub saves: bool,
    }

    /// The argument of every command that decides.
    #[derive(Default)]
    pub struct Decision {
        pub id: String,
        pub digest: String,
        /// `approve`, `amend`: the whole amended file, or the amended plan. With `commits` as `one`, that commit's message.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub text: Option<String>,
        /// With `text`: the `base` of the review it was made from. If the file still has that text, `text` is
        /// taken as it is. Otherwise it is merged with what the user has changed since the proposal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub base: Option<String>,
        /// Consent to write unsaved changes along with the edit. Without it, a decision that would is refused with the
        /// problem `unsaved`. An extension then saves those buffers, without formatting, and sends it again.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub save: Option<bool>,
        /// `reject`, `rejectHunk`: told to the model.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub reason: Option<String>,
        /// Added to the review's comments, each in place of any on its line. One with no text removes that.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub comments: Option<Vec<LineComment>>,
        /// `resolve`: the conflict's place among the review's `conflicts`. `base` must be the review's too.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub conflict: Option<usize>,
        /// `resolve`: whose version stays.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub side: Option<Side>,
        /// `acceptHunk`, `rejectHunk`, `reopen`: the hunk's `index`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub hunk: Option<usize>,
        /// `answer`: for each question in order, the chosen labels or free text.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub answers: Option<Vec<Vec<String>>>,
        /// `answer`: `answers` is remembered but not sent yet. Code actions use it to collect several choices.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub partial: Option<bool>,
        /// `allowAlways`: where the rule applies. The default is the conversation.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub scope: Option<crate::RuleScope>,
        /// `allowAlways`: the rule is the wide one, for all edits or for all commands that stay in the sandbox.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub wide: Option<bool>,
        /// `approve`, on a draft. The default is `made` if nothing was rejected or amended, and otherwise `none`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub commits: Option<CommitChoice>,
        /// `approve`, on a plan: the agent carries it out in a draft.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub in_draft: Option<bool>,
        /// `approve`, on an edit: other edits that are approved with it. Nothing is decided if any of them has changed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub along: Option<Vec<Shown>>,
    }

    /// An approval as it was shown.
    pub struct Shown {
        pub id: String,
        pub digest: String,
    }

    /// How a draft's commits land: as they were made, as one commit of what was approved, or not at all.
    #[derive(Copy, Eq)]
    pub enum CommitChoice { Made, One, None }

    #[derive(Copy, Eq)]
    pub enum Side { Mine, Theirs }

    pub struct LineComment {
        /// A zero-based line of the review's `proposed` text, or of `text` where the decision has one.
        pub line: u32,
        pub text: String,
    }

    /// The argument of `reviseDraft`.
    #[derive(Default)]
    pub struct Revision {
        #[serde(default)]
        pub conversation: Option<String>,
        /// What the agent should change.
        #[serde(default)]
        pub prompt: Option<String>,
        #[serde(default)]
        pub files: Option<Vec<FileComments>>,
        /// The id of a file's approval, if `prompt` is about that one file.
        #[serde(default)]
        pub about: Option<String>,
    }

    pub struct FileComments {
        /// The id of the file's approval.
        pub id: String,
        pub comments: Vec<LineComment>,
    }

    /// The argument of `runInDraft`, which also takes the command alone as a string.
    #[derive(Default)]
    pub struct DraftCommand {
        #[serde(default)]
        pub conversation: Option<String>,
        pub command: String,
    }

    /// The argument of `include`, which also takes the folder alone as a string.
    #[derive(Default)]
    pub struct Include {
        #[serde(default)]
        pub conversation: Option<String>,
        /// A URI, or a path. That may start with `~/`, or from the workspace.
        pub folder: String,
    }

    pub struct RunAgain {
        pub conversation: String,
        /// The command's item in the transcript.
        pub item: u64,
        /// As in `include`.
        #[serde(default)]
        pub folder: Option<String>,
    }

    pub struct CommandResult {
        pub status: i32,
        /// What it printed, cut to a limit.
        pub output: String,
    }

    pub struct DraftTerminal {
        /// The program and arguments for a terminal to run, once.
        pub command: Vec<String>,
    }

    pub struct ApprovalRef {
        pub id: String,
    }

    /// An approval with everything needed to show it.
    pub struct Review {
        pub approval: Approval,
        pub edit: Option<EditReview>,
        /// What the user has typed at the end of its page. A rejection with no `reason` takes it as that, except a whole draft's.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub reply: Option<String>,
    }

    /// The two sides of an edit, with LF line endings and no byte order mark.
    pub struct EditReview {
        /// The file as the user has it now, unsaved changes included.
        pub current: String,
        /// Names `current`. Send it back with an amended `text`.
        pub base: String,
        /// What approving now would write: `current` with every hunk not rejected. In a conflict it has markers.
        pub proposed: String,
        pub hunks: Vec<Hunk>,
        /// They go to the model with the decision, with a draft's next round, or when the approval expires.
        pub comments: Vec<LineComment>,
        pub conflicts: Vec<Conflict>,
    }

    /// A place where the user's own changes and the proposal disagree.
    pub struct Conflict {
        /// Its lines in `proposed`, markers included. For the whole file, they are those of the first hunk.
        pub proposed: Lines,
        /// Keep mine, and take theirs. A marker that an amendment left behind has neither.
        pub actions: Vec<OfferedAction>,
    }

    pub struct Hunk {
        pub index: usize,
        pub state: HunkState,
        /// The lines of `current` that it replaces.
        pub current: Lines,
        /// Its lines in `proposed`.
        pub proposed: Lines,
        /// The decisions that would change its state.
        pub actions: Vec<OfferedAction>,
    }

    #[derive(Copy, Eq)]
    pub enum HunkState { Undecided, Accepted, Rejected }

    /// Zero-based lines, from `start` up to but not including `end`.
    #[derive(Copy, Eq)]
    pub struct Lines {
        pub start: u32,
        pub end: u32,
    }
}
