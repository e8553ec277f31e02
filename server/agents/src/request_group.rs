//! One question of an agent's, put to the gate as one request for each file, with the answers joined again.

use crate::{Answer, Call, Heard, Output, RequestId};

const WRITTEN: &str = "The change was approved, and Countersign has made it on disk itself. Your tool call is \
    reported as rejected or interrupted only so that it does not write again. Do not repeat it.";
const NOT_WRITTEN: &str = "The change was approved but not made, since it shared a call with one that was not. \
    Propose it again by itself.";
const NAMED_FILES: usize = 10;

/// The joined answers, for an agent that takes only yes or no.
pub enum Resolution {
    /// Every part got this answer.
    Proceed { answer: Answer, note: Option<String> },
    /// The agent must not act, and the model must be told this.
    Stop(String),
}

pub struct RequestGroup {
    parts: Vec<Part>,
}

struct Part {
    id: RequestId,
    subject: String,
    state: State,
    /// What the model must be told of this part.
    note: Option<String>,
}

#[derive(PartialEq)]
enum State {
    Waiting,
    Allowed,
    /// The part was finished without the agent.
    Settled,
}

impl RequestGroup {
    /// `key` is unique in this process. `subject` names the call to the model, where it has no path.
    pub fn raise(
        key: u64,
        subject: &str,
        calls: Vec<Call>,
        subagent: Option<String>,
        mut caveats: Vec<String>,
        out: &mut Output,
    ) -> Self {
        let part = |(index, call): (usize, &Call)| Part {
            id: RequestId(format!("call-{key}.{index}")),
            subject: call.path().map_or_else(|| subject.into(), |it| it.display().to_string()),
            state: State::Waiting,
            note: None,
        };
        let parts: Vec<Part> = calls.iter().enumerate().map(part).collect();
        if parts.len() > 1 {
            caveats.push(together(&parts));
        }
        for (part, call) in parts.iter().zip(calls) {
            let (id, subagent, caveats) = (part.id.clone(), subagent.clone(), caveats.clone());
            out.heard.push(Heard::Request { id, call, subagent, caveats, must_ask: false });
        }
        Self { parts }
    }

    pub fn awaits(&self, id: &RequestId) -> bool {
        self.parts.iter().any(|part| part.id == *id && part.state == State::Waiting)
    }

    /// Which of the calls that it was raised with has this id.
    pub fn place_of(&self, id: &RequestId) -> Option<usize> {
        self.parts.iter().position(|part| part.id == *id)
    }

    pub fn is_undecided(&self) -> bool {
        self.parts.iter().any(|part| part.state == State::Waiting)
    }

    /// Gives the resolution with the last answer.
    pub fn answer(
        &mut self,
        id: &RequestId,
        answer: Answer,
        note: Option<String>,
        out: &mut Output,
    ) -> Option<Resolution> {
        let part =
            self.parts.iter_mut().find(|part| part.id == *id && part.state == State::Waiting)?;
        let noted = |text: &str| format!("{text} {}", note.as_deref().unwrap_or_default());
        match &answer {
            Answer::Deny { message } => part.settle(false, &noted(message), out),
            Answer::Written => part.settle(true, &noted(WRITTEN), out),
            Answer::ReadAs { text } => {
                let why = "The read was allowed, but the text comes below, not from your tool.";
                part.settle(true, &format!("{}\n\n{text}", noted(why)), out);
            }
            Answer::SearchWithout { .. } => {
                let why = "This search would read secret files. Search with `rg` or `grep` in the shell instead.";
                part.settle(false, why, out);
            }
            _ => (part.state, part.note) = (State::Allowed, note),
        }
        if self.is_undecided() {
            return None;
        }
        if self.parts.iter().all(|part| part.state == State::Allowed) {
            return Some(Resolution::Proceed { answer, note: notes(&self.parts) });
        }
        for part in self.parts.iter_mut().filter(|part| part.state == State::Allowed) {
            part.settle(false, NOT_WRITTEN, out);
        }
        self.take_news().map(Resolution::Stop)
    }

    /// The agent's tool is over, or will never run. Returns what the model has yet to learn.
    pub fn finish(mut self, succeeded: bool, output: &str, out: &mut Output) -> Option<String> {
        let news = self.take_news();
        out.heard.extend(self.parts.into_iter().map(|Part { id, state, .. }| match state {
            State::Waiting => Heard::Withdrawn(id),
            _ => Heard::Finished { id, succeeded, output: output.into() },
        }));
        news
    }

    /// Removes the parts that are settled.
    fn take_news(&mut self) -> Option<String> {
        let settled = self.parts.extract_if(.., |part| part.state == State::Settled);
        notes(&Vec::from_iter(settled))
    }
}

impl Part {
    fn settle(&mut self, succeeded: bool, news: &str, out: &mut Output) {
        self.state = State::Settled;
        self.note = Some(format!("About {}: {}", self.subject, news.trim_end_matches(' ')));
        out.heard.push(Heard::Finished { id: self.id.clone(), succeeded, output: String::new() });
    }
}

fn notes(parts: &[Part]) -> Option<String> {
    let notes: Vec<&str> = parts.iter().filter_map(|part| part.note.as_deref()).collect();
    (!notes.is_empty()).then(|| notes.join("\n\n"))
}

fn together(parts: &[Part]) -> String {
    let names = parts.iter().map(|part| part.subject.rsplit('/').next().unwrap_or_default());
    let names: Vec<&str> = names.take(NAMED_FILES).collect();
    let more = if parts.len() > NAMED_FILES { " and more" } else { "" };
    format!(
        "One of {} files in the same request: {}{more}. Each is decided by itself.",
        parts.len(),
        names.join(", ")
    )
}
