//! The `delegate` tool, as every adapter that can offer a tool describes and reads it.

use countersign_core::action::{Action, Mode};
use serde::Deserialize;
use serde_json::{Value, json};

pub const NAME: &str = "delegate";
pub const DESCRIPTION: &str = "Hands a task to another coding agent in the same workspace and returns its answer, \
    for example for a second opinion. The user is asked first. The other agent sees nothing of this conversation.";

#[derive(Deserialize)]
struct Arguments {
    agent: String,
    task: String,
    permission_mode: Option<Mode>,
}

pub fn schema(agents: &[String]) -> Value {
    json!({
        "type": "object",
        "properties": {
            "agent": { "type": "string", "enum": agents },
            "task": { "type": "string", "description": "Everything that the agent needs to know." },
            "permission_mode": {
                "type": "string",
                "enum": ["plan", "confirm", "dangerous"],
                "description": "`plan` only reads. The default, `confirm`, asks the user about each change.",
            },
        },
        "required": ["agent", "task"],
    })
}

/// The error is for the model.
pub fn action(arguments: &Value) -> Result<Action, String> {
    let Arguments { agent, task, permission_mode } = Arguments::deserialize(arguments)
        .map_err(|error| format!("The arguments are wrong: {error}."))?;
    Ok(Action::Delegate { agent, task, mode: permission_mode.unwrap_or_default() })
}
