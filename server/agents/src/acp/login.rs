//! The choice among the ways that an agent offers to log in.

use countersign_core::action::{Action, Choice, Question, Takes};

use super::wire::AuthMethod;
use crate::{Answer, Call, Heard, RequestId};

#[derive(Default)]
pub struct Login {
    methods: Vec<AuthMethod>,
}

impl Login {
    /// A method of another type runs in a terminal or takes a variable, and is not for `authenticate`.
    pub fn new(mut methods: Vec<AuthMethod>) -> Self {
        methods.retain(|it| it.r#type.as_deref().is_none_or(|it| it == "agent"));
        Self { methods }
    }

    pub fn is_possible(&self) -> bool {
        !self.methods.is_empty()
    }

    pub fn id() -> RequestId {
        RequestId("login".into())
    }

    /// With one method there is nothing to ask.
    pub fn only_method(&self) -> Option<&str> {
        self.methods.first().filter(|_| self.methods.len() == 1).map(|it| &*it.id)
    }

    /// `why` is the agent's reason for wanting a login.
    pub fn question(&self, why: &str) -> Heard {
        let choice = |it: &AuthMethod| Choice {
            label: it.name.clone(),
            description: it.description.0.clone(),
        };
        let question = Question {
            text: format!(
                "The agent is not logged in ({}). How should it log in?",
                why.trim_end_matches('.')
            ),
            options: self.methods.iter().map(choice).collect(),
            multiple: false,
            takes: Takes::OnlyOptions,
        };
        Heard::request(
            Self::id(),
            Call::Other(Action::Question { questions: vec![question] }),
            None,
        )
    }

    pub fn chosen(&self, answer: &Answer) -> Option<&str> {
        let Answer::Answers(answers) = answer else { return None };
        let is_chosen = |it: &&AuthMethod| {
            answers.iter().any(|name| name.trim().eq_ignore_ascii_case(&it.name))
        };
        self.methods.iter().find(is_chosen).map(|it| &*it.id)
    }
}
