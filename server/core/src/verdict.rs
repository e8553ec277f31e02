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

/// The person, rule or step of the gate that settled a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "who", rename_all = "snake_case")]
pub enum Decider {
    User,
    /// `rules` holds the text of each of the user's rules that took part.
    Rule {
        rules: Vec<String>,
    },
    /// The built-in rule for reading inside the workspace.
    WorkspaceRead,
    /// The built-in rule for plainly read-only commands, which then run in the read-only sandbox.
    ReadOnlyCommand,
    Bookkeeping,
    /// It stays inside a draft, which the user reviews as a whole.
    DraftMode,
    DangerousMode,
    PlanMode,
    Ceiling,
    Floor,
    Containment,
    /// No sandbox is available for a command.
    Sandbox,
    /// Countersign could not go on safely: a limit, an unreadable file, a failed write.
    Failure,
}

/// Completes "allowed by" or "refused by".
impl std::fmt::Display for Decider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Decider::User => "the user",
            Decider::Rule { rules } => return write!(f, "rule: {}", rules.join("; ")),
            Decider::WorkspaceRead => "the built-in rule for reading the workspace",
            Decider::ReadOnlyCommand => "the built-in rule for read-only commands",
            Decider::Bookkeeping => "the built-in rule for the agent's bookkeeping",
            Decider::DraftMode => "draft mode",
            Decider::DangerousMode => "dangerous mode",
            Decider::PlanMode => "plan mode",
            Decider::Ceiling => "the ceiling",
            Decider::Floor => "the destructive floor",
            Decider::Containment => "workspace containment",
            Decider::Sandbox => "the sandbox requirement",
            Decider::Failure => "Countersign",
        })
    }
}
