//! What a prompt can carry besides its text.

wire! {
    pub struct Attachment {
        pub kind: AttachmentKind,
        /// The file. For `diagnostics`, leave it out to take every file's.
        #[serde(default)]
        pub uri: Option<String>,
        /// For `selection`.
        #[serde(default)]
        pub lines: Option<crate::Lines>,
        /// For `selection`: what was selected, which is sent whatever happens to the file meanwhile. Without it, `lines` are read when the prompt is sent.
        #[serde(default)]
        pub text: Option<String>,
        /// For an `image` with no file, such as a pasted one: its bytes in base64.
        #[serde(default)]
        pub data: Option<String>,
        /// Send it although it is a secret file.
        #[serde(default)]
        pub insist: Option<bool>,
    }

    #[derive(Copy, Eq)]
    pub enum AttachmentKind {
        /// A folder stands for the names of the files in it.
        File,
        Selection,
        /// The names of the files open in the editor.
        OpenFiles,
        Diagnostics,
        Image,
    }

    /// One thing that would go with a prompt: its attachments in order, then its `@` mentions.
    pub struct AttachmentPreview {
        pub label: String,
        /// The attachment, to send again with `insist` if the user wants a withheld secret file to go.
        pub attachment: Attachment,
        /// Why it would not be sent.
        pub withheld: Option<String>,
        /// It is withheld as a secret file, which is the one reason that `insist` overrides.
        #[serde(default)]
        pub secret: bool,
    }

    pub struct CompletionQuery {
        /// The prompt up to the cursor.
        pub text: String,
        /// The URI of a workspace root, or of a file in one.
        #[serde(default)]
        pub root: Option<String>,
    }

    #[derive(Default)]
    pub struct Completions {
        /// The end of the query's text that an item replaces, with its `@` or `/`.
        pub replaces: String,
        pub items: Vec<Completion>,
        /// The workspace was too large to search whole.
        pub partial: bool,
    }

    pub struct Completion {
        pub label: String,
        /// What to insert, quoted where the path needs it.
        pub insert: String,
        pub detail: Option<String>,
    }

    /// A problem that another tool reports in the editor.
    pub struct EditorDiagnostic {
        pub uri: String,
        /// Zero-based.
        pub line: u32,
        pub level: crate::Level,
        pub source: Option<String>,
        pub message: String,
    }

    #[derive(Default)]
    pub struct DiagnosticsQuery {
        /// Only this file's.
        #[serde(default)]
        pub uri: Option<String>,
    }
}
