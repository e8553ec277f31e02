//! An administrator's hook: a program that an agent runs around its calls, and that no setting of ours can switch off.

/// What an agent's adapter knows about its hooks, for the broker that runs them.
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

/// Why a hook failed, where that was Countersign's doing.
#[derive(Clone, Debug, PartialEq)]
pub enum Hindrance {
    /// The error that kept the hook from starting.
    NotRun(String),
    /// The explanation of what the sandbox stopped.
    Blocked(String),
}
