//! The task list, which one tool sets whole and others change a task at a time.

use serde::Deserialize;
use serde_json::Value;

use crate::Heard;
use crate::message::{self, Lenient, Listed};

#[derive(Default)]
pub struct TaskList(Vec<Listed>);

impl TaskList {
    /// Takes in a call that succeeded. Returns the list, if that was about it.
    pub fn follow(&mut self, tool: &str, input: &Value, result: &Value) -> Option<Heard> {
        match tool {
            "TodoWrite" => self.0 = Vec::deserialize(&input["todos"]).ok()?,
            "TaskList" => self.0 = Vec::deserialize(&result["tasks"]).ok()?,
            "TaskCreate" => self.0.push(Listed::deserialize(&result["task"]).ok()?),
            "TaskUpdate" => {
                let task = self.0.iter_mut().find(|it| input["taskId"] == *it.id)?;
                for (name, field) in [("subject", &mut task.content), ("status", &mut task.status)]
                {
                    if let Some(new) = input[name].as_str() {
                        *field = Lenient(new.into());
                    }
                }
                self.0.retain(|it| *it.status != "deleted");
            }
            _ => return None,
        }
        Some(message::tasks(&self.0))
    }
}
