//! A hook: a program that runs around an agent's steps.

/// What an adapter knows about an administrator's hooks, which the agent starts itself, for the broker that runs them.
#[derive(Clone, Copy)]
pub struct Protocol {
    /// The event that a script was started for, if the start of its input shows that it is a hook.
    pub event: fn(input: &[u8]) -> Option<String>,
    /// What the agent is to get in place of the hook's own outcome.
    pub review: fn(event: &str, Outcome) -> Outcome,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub code: i32,
    pub output: Vec<u8>,
    pub errors: Vec<u8>,
    pub hindrance: Option<Hindrance>,
}

impl Outcome {
    pub fn not_run(why: String) -> Self {
        // What a shell gives for a command that it cannot start.
        Self { code: 126, hindrance: Some(Hindrance::NotRun(why)), ..Self::default() }
    }
}

/// Why a hook failed, where that was Countersign's doing.
#[derive(Clone, Debug, PartialEq)]
pub enum Hindrance {
    /// The error that kept the hook from starting.
    NotRun(String),
    /// The explanation of what the sandbox stopped.
    Blocked(String),
}
