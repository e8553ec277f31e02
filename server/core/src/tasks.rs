//! The list of steps that an agent keeps for itself.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub text: String,
    pub state: TaskState,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    #[default]
    Pending,
    Active,
    Done,
}

/// A line for each task, with a box in front.
pub fn checklist(tasks: &[Task]) -> String {
    let line = |Task { text, state }: &Task| match state {
        TaskState::Pending => format!("[ ] {text}"),
        TaskState::Active => format!("[>] {text}"),
        TaskState::Done => format!("[x] {text}"),
    };
    Vec::from_iter(tasks.iter().map(line)).join("\n")
}
