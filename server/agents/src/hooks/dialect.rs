//! What an adapter says of its agent, for Countersign to apply that agent's hooks and rules.

use countersign_core::hook::Outcome;
use serde_json::Value;

use super::Configured;
use crate::own_setup::rules::Rules;
use crate::{Adapter, Output, RequestId};

/// When a hook runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// With the first prompt.
    Start,
    Prompt,
    BeforeTool,
    /// The user is asked about a call.
    Asking,
    AfterTool,
    /// The model means to end its turn.
    Stop,
    /// The turn has ended.
    Done,
}

/// A call in the agent's own terms.
#[derive(Clone, Default)]
pub struct Tool {
    pub name: String,
    /// Other names that a matcher may know it by.
    pub aliases: &'static [&'static str],
    pub input: Value,
    /// The agent did not say what they are, so `input` only describes the call.
    pub lacks_arguments: bool,
}

impl Tool {
    pub fn new(name: &str, input: Value) -> Self {
        Self { name: name.into(), input, ..Self::default() }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&*self.name].into_iter().chain(self.aliases.iter().copied())
    }
}

pub struct Dialect {
    /// The agent's name for each moment.
    pub events: &'static [(&'static str, Moment)],
    /// Turns an input in Claude Code's terms into the agent's.
    pub adapt_input: fn(Moment, &mut Value),
    /// The same the other way, for how a hook has ended.
    pub adapt_outcome: fn(&mut Outcome),
    /// Text that a hook prints for a prompt is for the model. Otherwise it is for the user.
    pub is_plain_text_context: bool,
}

#[derive(Default)]
pub struct Checks {
    pub hooks: Vec<Configured>,
    pub rules: Rules,
    /// What the user is to know about those that were left out.
    pub notes: Vec<String>,
}

pub trait Guardable: Adapter {
    /// It is asked once the agent is ready.
    fn checks(&self) -> Checks;
    /// The fields that every hook's input has.
    fn hook_input(&self) -> Value;
    fn tool_of(&self, id: &RequestId) -> Option<Tool>;
    /// With `is_urgent`, the turn goes on until the model has been told.
    fn tell_model(&mut self, text: &str, is_urgent: bool, out: &mut Output);
}
