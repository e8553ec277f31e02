//! Start-up options, agents, rules and the health check.

wire! {
    /// The `initializationOptions` of `initialize`.
    #[derive(Default)]
    pub struct InitializationOptions {
        /// The client renders `countersign/notice`, answers `countersign/diagnostics`, reloads files on
        /// `countersign/filesChanged` and opens documents itself. The server then sends no `window/showMessage`
        /// or `workspace/applyEdit`, and `window/showDocument` only for the pages of `trustProject` and `importRules`.
        #[serde(default)]
        pub extension: Option<bool>,
        /// Defaults for new conversations. A mode above the user's ceiling is refused when a turn starts.
        #[serde(default)]
        pub agent: Option<String>,
        #[serde(default)]
        pub model: Option<String>,
        #[serde(default)]
        pub mode: Option<crate::Mode>,
    }

    #[derive(Default)]
    pub struct Empty {}

    pub struct Agent {
        pub name: String,
        pub description: String,
        /// Why it cannot be started.
        pub unavailable: Option<String>,
        /// The modes that the user's ceiling permits.
        pub modes: Vec<crate::Mode>,
        /// The models it offers. Any other name may be tried too.
        pub models: Vec<crate::Choice>,
        /// Whether `countersign auth set` has stored a token for it.
        pub has_token: bool,
    }

    pub struct Rule {
        pub id: String,
        pub scope: RuleScope,
        /// Such as "allow command `cargo test`".
        pub text: String,
    }

    #[derive(Copy, Eq)]
    pub enum RuleScope { Turn, Conversation, Project }

    /// The argument of `trustProject` and `importRules`.
    #[derive(Default)]
    pub struct SetupChoice {
        /// A URI in the project. The default is the current conversation's.
        #[serde(default)]
        pub root: Option<String>,
        /// The agent whose set-up is meant. The default is the current conversation's, or else `default_agent`.
        #[serde(default)]
        pub agent: Option<String>,
        /// Of what the user was shown. With none, nothing changes: the editor is asked to show a page, whose action has it.
        #[serde(default)]
        pub digest: Option<String>,
        /// Takes trust back.
        #[serde(default)]
        pub revoke: Option<bool>,
    }

    /// A rule for the project of the current conversation.
    pub struct NewRule {
        pub effect: RuleEffect,
        /// `command`, `exact`, `confined`, `edit`, `read`, `fetch` or `tool`.
        pub kind: String,
        /// The command's first words, the folder, the host or the tool's name. It is empty for `confined`.
        pub pattern: String,
    }

    #[derive(Copy, Eq)]
    pub enum RuleEffect { Allow, Deny }

    /// A rule or a notice.
    pub struct IdRef {
        pub id: String,
    }

    /// One line of `countersign doctor`. The first is its verdict.
    pub struct Check {
        pub level: crate::Level,
        pub subject: String,
        pub message: String,
        /// Most users need not see it.
        pub detail: bool,
    }
}
