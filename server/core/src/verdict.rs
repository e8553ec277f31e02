//! What the gate says about an action, and who or what decided.

use serde::{Deserialize, Serialize};

/// What a command stands to destroy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    #[default]
    Ok,
    Warn,
    Deny,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allow {
        by: Decider,
    },
    Refuse {
        by: Decider,
        reason: String,
    },
    /// No allow rule covers an action with `warnings`.
    Ask {
        warnings: Vec<String>,
    },
}

impl Verdict {
    /// The user is asked, with one more warning, unless the call is refused.
    pub fn asking(self, warning: String) -> Self {
        match self {
            Self::Refuse { .. } => self,
            Self::Allow { .. } => Self::Ask { warnings: vec![warning] },
            Self::Ask { warnings } => Self::Ask { warnings: [warnings, vec![warning]].concat() },
        }
    }
}

/// The person, rule or step of the gate that settled a call. It prints as the end of "allowed by" or "refused by".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(tag = "who", rename_all = "snake_case")]
pub enum Decider {
    #[display("the user")]
    User,
    /// `rules` holds the text of each of the user's rules that took part.
    #[display("rule: {}", rules.join("; "))]
    Rule { rules: Vec<String> },
    #[display("the built-in rule for reading the workspace")]
    WorkspaceRead,
    #[display("the built-in rule for reading skills and installed dependencies")]
    InstalledRead,
    /// The command then runs in the read-only sandbox.
    #[display("the built-in rule for read-only commands")]
    ReadOnlyCommand,
    #[display("the built-in rule for the agent's bookkeeping")]
    Bookkeeping,
    #[display("the built-in rule for temporary files")]
    TemporaryFile,
    /// What a command did to git's settings, less whatever the user must decide on.
    #[display("the built-in rule for git's harmless settings")]
    HarmlessSettings,
    /// It stays inside a draft, which the user reviews as a whole.
    #[display("draft mode")]
    DraftMode,
    /// What let a command run named the host that it now connects to.
    #[display("the command's approval")]
    CommandsApproval,
    #[display("dangerous mode")]
    DangerousMode,
    #[display("plan mode")]
    PlanMode,
    #[display("the ceiling")]
    Ceiling,
    #[display("the destructive floor")]
    Floor,
    #[display("workspace containment")]
    Containment,
    /// No sandbox is available for a command.
    #[display("the sandbox requirement")]
    Sandbox,
    /// Countersign could not go on safely: a limit, an unreadable file, a failed write.
    #[display("Countersign")]
    Failure,
}
