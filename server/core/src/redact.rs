//! Keeps tokens out of everything that is stored or shown.

use std::borrow::Cow;

const MARK: &str = "[redacted]";
/// Shorter values are placeholders, and replacing them would mangle ordinary text.
const SHORTEST_SECRET: usize = 8;

/// Has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Vec<String>,
}

impl Redactor {
    pub fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.len() >= SHORTEST_SECRET && !self.secrets.iter().any(|known| known == secret) {
            self.secrets.push(secret.to_owned());
            self.secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        }
    }

    pub fn finds(&self, bytes: &[u8]) -> bool {
        self.secrets.iter().any(|secret| memchr::memmem::find(bytes, secret.as_bytes()).is_some())
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.secrets.iter().fold(Cow::Borrowed(text), |text, secret| {
            if text.contains(secret.as_str()) {
                Cow::Owned(text.replace(secret.as_str(), MARK))
            } else {
                text
            }
        })
    }

    /// `value` as one line of JSON, with every string in it redacted.
    pub fn to_json(&self, value: &impl serde::Serialize) -> serde_json::Result<String> {
        let json = serde_json::to_string(value)?;
        let escaped =
            |secret: &String| secret.contains(|c: char| c.is_control() || c == '"' || c == '\\');
        if !self.finds(json.as_bytes()) && !self.secrets.iter().any(escaped) {
            return Ok(json);
        }
        // Replacing in the JSON text could break a number or an escape.
        let mut value = serde_json::to_value(value)?;
        self.redact_strings(&mut value);
        serde_json::to_string(&value)
    }

    fn redact_strings(&self, value: &mut serde_json::Value) {
        match value {
            serde_json::Value::String(text) => *text = self.redact(text).into_owned(),
            serde_json::Value::Array(items) => {
                items.iter_mut().for_each(|item| self.redact_strings(item))
            }
            serde_json::Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.redact_strings(field))
            }
            _ => {}
        }
    }

    /// Takes from a stream's `unsent` text what is safe to show, and leaves what may be the start of a secret.
    pub fn release(&self, unsent: &mut String) -> String {
        let mut safe = self.redact(unsent).into_owned();
        let longest = self.secrets.first().map_or(0, String::len);
        let held = (safe.len().saturating_sub(longest)..safe.len())
            .filter(|&start| safe.is_char_boundary(start))
            .find(|&start| self.secrets.iter().any(|secret| secret.starts_with(&safe[start..])));
        *unsent = safe.split_off(held.unwrap_or(safe.len()));
        safe
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redactor(secret: &str) -> Redactor {
        let mut redactor = Redactor::default();
        redactor.add(secret);
        redactor
    }

    #[test]
    fn a_secret_split_across_chunks_is_never_released() {
        let redactor = redactor("sk-secret-1");
        let mut unsent = String::new();
        let released = ["a sk-se", "cret", "-1 and sk", "y"].map(|chunk| {
            unsent.push_str(chunk);
            redactor.release(&mut unsent)
        });
        assert_eq!(released, ["a ", "", "[redacted] and ", "sky"]);
    }

    #[test]
    fn json_stays_valid() {
        let value = serde_json::json!({"a": [12345678, "x12345678"]});
        assert_eq!(
            redactor("12345678").to_json(&value).unwrap(),
            r#"{"a":[12345678,"x[redacted]"]}"#
        );
        assert_eq!(redactor("quote\"inside").to_json(&"quote\"inside").unwrap(), r#""[redacted]""#);
    }
}
