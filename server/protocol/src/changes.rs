//! What turns and commands changed, and taking it back.

wire! {
    #[derive(Default)]
    pub struct ChangesQuery {
        #[serde(default)]
        pub conversation: Option<String>,
        /// The default is the latest turn that changed something.
        #[serde(default)]
        pub turn: Option<u32>,
        /// The id of a transcript item, for that one call's changes.
        #[serde(default)]
        pub item: Option<u64>,
        /// Show what this would do to the files as they are now.
        #[serde(default)]
        pub preview: Option<Direction>,
        /// Show what landing the conversation's draft would do.
        #[serde(default)]
        pub draft: Option<bool>,
        /// Show what the edits that wait for a decision would do.
        #[serde(default)]
        pub waiting: Option<bool>,
    }

    #[derive(Copy, Eq)]
    pub enum Direction { Undo, Redo, Rewind }

    pub struct Changes {
        pub turn: u32,
        pub files: Vec<ChangedFile>,
        /// What undo does not cover, each with the reason.
        pub left_out: Vec<String>,
        /// What happened, or would happen, to git's branches, tags, stashes and index, in words.
        pub git: Vec<String>,
    }

    pub struct ChangedFile {
        pub uri: String,
        pub path: String,
        pub change: ChangeKind,
        /// Its new path, if it is renamed too.
        pub renamed_to: Option<String>,
        /// The text on each side; empty where the file is absent, and a description where it is not text.
        pub before: String,
        pub after: String,
        /// The zero-based first line that differs.
        pub line: u32,
        pub added: u32,
        pub removed: u32,
        /// Why it needs a look: it steers a tool, or an undo would overlap the user's own work.
        pub concern: Option<String>,
    }

    #[derive(Copy, Eq)]
    pub enum ChangeKind { Added, Modified, Deleted }

    /// The argument of `undo`, `redo` and `rewind`.
    #[derive(Default)]
    pub struct Revert {
        #[serde(default)]
        pub conversation: Option<String>,
        /// A rewind needs it, and takes back every later turn too.
        #[serde(default)]
        pub turn: Option<u32>,
        /// Only this file. A rewind takes none.
        #[serde(default)]
        pub uri: Option<String>,
        /// What to do with files that have a concern. Without it, nothing is written and the command fails
        /// with the problem `undoConcerns`. So it does if something cannot be restored, and then either choice goes on;
        /// `data.onlyLosses` says that the two would do the same. Overwriting saves unsaved changes, and keeps those that do not overlap.
        #[serde(default)]
        pub concerns: Option<ConcernChoice>,
    }

    #[derive(Copy, Eq)]
    pub enum ConcernChoice { Skip, Overwrite }

    pub struct Reverted {
        /// The paths whose bytes were restored and checked.
        pub restored: Vec<String>,
        /// The paths left as they are, each with the reason.
        pub left: Vec<String>,
        /// All of it in a sentence.
        pub message: String,
    }

    pub struct Fork {
        #[serde(default)]
        pub conversation: Option<String>,
        /// The new conversation has the turns before this one.
        pub turn: u32,
    }

    /// The result of a rewind or a fork.
    pub struct Rewound {
        #[serde(flatten)]
        pub files: Reverted,
        /// The conversation to go on in.
        pub conversation: String,
        /// For the composer: the turn's prompt, followed by any that steered it.
        pub prompt: String,
        pub attachments: Vec<crate::Attachment>,
    }

    /// Files that changed on disk, so that open buffers can be reloaded.
    pub struct FilesChanged {
        pub uris: Vec<String>,
    }
}
