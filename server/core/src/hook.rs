//! A hook: a program that runs around an agent's steps.

/// A hook that the agent has started itself, and that waits at the wrapper.
#[derive(Debug)]
pub struct StartedHook {
    pub script: String,
    pub input: String,
    pub cwd: std::path::PathBuf,
    pub variables: Vec<(String, String)>,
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
