//! What the protocols share in reading an agent's messages. Unknown fields and unknown kinds of message are ignored.
//!
//! A request that does not fit its type is denied. Any other such message stops the agent, since it may have reported
//! the end of a turn or a call that nobody allowed. So a field that only informs is [`Lenient`].

use std::borrow::Cow;
use std::ops::Deref;

use countersign_core::action::{Action, Choice, Question, Takes};
use countersign_core::tasks::{Task, TaskState};
use countersign_core::visible;
use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use serde_json::{Error, Result, Value};

use crate::Heard;

/// Declares public structs whose fields have this case on the wire.
macro_rules! structs {
    ($case:literal: $(
        $(#[$meta:meta])* struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),* $(,)? }
    )*) => {$(
        #[derive(Debug, Default, serde::Deserialize)]
        #[serde(rename_all = $case)]
        $(#[$meta])*
        pub struct $name { $($(#[$field_meta])* pub $field: $type),* }
    )*};
}
pub(crate) use structs;

structs! { "camelCase":
    /// A block of content, which may be of a kind that has no text.
    struct Text { text: Option<String> }
    struct Usage { input_tokens: Lenient<u64>, output_tokens: Lenient<u64> }
    /// Only Codex gives an `id`, and only Claude Code has `multiSelect`.
    struct Asked { id: Option<String>, question: String, options: Option<Vec<Offered>>, multi_select: Lenient<bool> }
    /// Each agent has its own name for the text.
    struct Listed {
        #[serde(alias = "step", alias = "subject")]
        content: Lenient<String>,
        status: Lenient<String>,
        id: Lenient<String>,
    }
    struct Offered { label: String, description: Lenient<String> }
}

impl Usage {
    pub fn costing(&self, total_cost_usd: Option<f64>) -> Heard {
        let (input_tokens, output_tokens) = (*self.input_tokens, *self.output_tokens);
        Heard::Used { input_tokens, output_tokens, total_cost_usd }
    }
}

impl Listed {
    pub fn task(&self) -> Task {
        let state = match self.status.as_str() {
            "in_progress" | "inProgress" => TaskState::Active,
            "completed" | "cancelled" => TaskState::Done,
            _ => TaskState::Pending,
        };
        Task { text: self.content.clone(), state }
    }
}

pub fn tasks(listed: &[Listed]) -> Heard {
    Heard::Tasks(listed.iter().map(Listed::task).collect())
}

pub fn question(asked: Vec<Asked>) -> Action {
    let choice = |it: Offered| Choice { label: it.label, description: it.description.0 };
    let questions = asked.into_iter().map(|asked| {
        let options = asked.options.into_iter().flatten().map(choice).collect();
        Question {
            text: asked.question,
            options,
            multiple: *asked.multi_select,
            takes: Takes::AnyText,
        }
    });
    Action::Question { questions: questions.collect() }
}

/// A field that takes its default when it is missing or of another type.
#[derive(Debug, Default)]
pub struct Lenient<T>(pub T);

impl<'de, T: DeserializeOwned + Default> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(field: D) -> std::result::Result<Self, D::Error> {
        let value = Option::<Value>::deserialize(field)?;
        Ok(Self(value.and_then(|value| T::deserialize(value).ok()).unwrap_or_default()))
    }
}

impl<T> Deref for Lenient<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Reads `body` as the variant of `T` that `name` names, if there is one. Unlike a tagged enum, this buffers nothing.
pub fn variant<'de, T: Deserialize<'de>>(
    name: &str,
    body: impl IntoDeserializer<'de, Error>,
) -> Result<Option<T>> {
    let entry = MapDeserializer::new([(name, body)].into_iter());
    match T::deserialize(MapAccessDeserializer::new(entry)) {
        // Only its wording tells this error from the others.
        Err(error) if error.to_string().starts_with(&format!("unknown variant `{name}`")) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

/// Reads `body` as the variant of `T` that its field `tag` names, if there is one.
pub fn tagged<T: DeserializeOwned>(tag: &'static str, body: Value) -> Result<Option<T>> {
    let name = body[tag].as_str().ok_or_else(|| serde::de::Error::missing_field(tag))?.to_owned();
    variant(&name, body)
}

pub const UNSUPPORTED: &str = "Countersign does not support this request";
pub const TOO_LARGE: &str = "the request is too large for Countersign to review";

pub fn denial(cause: &Error) -> String {
    format!("Countersign denied this request, because it cannot read it: {cause}")
}

pub fn malformed(cause: Error) -> Heard {
    let cause = visible::headline(&cause.to_string(), 120);
    Heard::Broken(format!(
        "sent a message that cannot be read: {cause}. Check `countersign doctor`"
    ))
}

/// The line may have been a request, and the agent would wait for its answer for ever.
pub fn outside_protocol(line: &[u8]) -> Heard {
    let start = visible::headline(&String::from_utf8_lossy(line), 120);
    Heard::Broken(format!(
        "printed a line that is not part of its protocol: `{start}`. Check `countersign doctor`"
    ))
}

/// JavaScript cuts text in the middle of an emoji and writes the half as an escape, which serde refuses. This replaces it.
pub fn without_half_characters(line: &[u8]) -> Cow<'_, [u8]> {
    let unit = |at: usize| {
        let digits = line.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut mended, mut next) = (Cow::from(line), 0);
    while let Some(at) = line.get(next..).and_then(|it| Some(next + memchr::memchr(b'\\', it)?)) {
        next = at + 2;
        match (unit(at), unit(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => next = at + 12,
            (Some(0xd800..0xe000), _) => mended.to_mut()[at..at + 6].copy_from_slice(br"\ufffd"),
            _ => {}
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_a_character_is_replaced() {
        let line = br#""\ud83d\ude00 \ud83d \\ud83d \ude00\ud83d""#;
        let text: String = serde_json::from_slice(&without_half_characters(line)).unwrap();
        assert_eq!(text, "😀 \u{fffd} \\ud83d \u{fffd}\u{fffd}");
    }
}
