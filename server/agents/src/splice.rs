//! Changes one part of a JSON text, and leaves every other byte as it was.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

/// An array or an object in a text. A change to the text outdates it.
pub struct Container<'a> {
    text: &'a str,
    start: usize,
    end: usize,
    pub items: Vec<Item>,
}

pub struct Item {
    /// The key is empty in an array.
    key: String,
    /// Where its key starts, or else its value.
    start: usize,
    pub value: Range<usize>,
}

impl<'a> Container<'a> {
    /// The array that starts at this offset of a text, which must be valid JSON.
    pub fn array(text: &'a str, start: usize) -> Option<Self> {
        text[start..].starts_with('[').then(|| Self::read(text, start, false))?
    }

    pub fn object(text: &'a str, start: usize) -> Option<Self> {
        text[start..].starts_with('{').then(|| Self::read(text, start, true))?
    }

    fn read(text: &'a str, start: usize, has_keys: bool) -> Option<Self> {
        let (mut items, mut done) = (Vec::new(), start + 1);
        while let Some(first) = next_span(text, done) {
            let (key, value) = if has_keys {
                (serde_json::from_str(&text[first.clone()]).ok()?, next_span(text, first.end)?)
            } else {
                (String::new(), first.clone())
            };
            done = value.end;
            items.push(Item { key, start: first.start, value });
        }
        Some(Self { text, start, end: text.len() - text[done..].trim_start().len() + 1, items })
    }

    /// Of a key that is there twice, the last counts.
    pub fn position(&self, key: &str) -> Option<usize> {
        self.items.iter().rposition(|item| item.key == key)
    }

    pub fn raw(&self, index: usize) -> &'a str {
        &self.text[self.items[index].value.clone()]
    }

    /// A missing field is null.
    pub fn get(&self, key: &str) -> Value {
        self.position(key)
            .and_then(|at| serde_json::from_str(self.raw(at)).ok())
            .unwrap_or_default()
    }

    /// The text with this field set. A new one goes where it would be sorted.
    pub fn set(&self, key: &str, value: &Value) -> String {
        let printed = self.print(value);
        let Some(index) = self.position(key) else {
            let index = self.items.iter().position(|item| item.key.as_str() > key);
            let colon = if self.indentation().is_some() { ": " } else { ":" };
            let field = format!("{}{colon}{printed}", Value::from(key));
            return self.insert_text(index.unwrap_or(self.items.len()), &field);
        };
        if serde_json::from_str::<Value>(self.raw(index)).is_ok_and(|old| old == *value) {
            return self.text.into();
        }
        self.with(self.items[index].value.clone(), &printed)
    }

    /// The text with one more element.
    pub fn insert(&self, index: usize, value: &Value) -> String {
        self.insert_text(index, &self.print(value))
    }

    pub fn remove(&self, index: usize) -> String {
        let item = &self.items[index];
        let span = match (self.items[..index].last(), self.items.get(index + 1)) {
            (_, Some(next)) => item.start..next.start,
            (Some(previous), None) => previous.value.end..item.value.end,
            (None, None) => self.inside(),
        };
        self.with(span, "")
    }

    /// The text with these as the array's elements. One that it has already keeps its spelling.
    pub fn fill(&self, elements: &[&str]) -> String {
        let old: std::collections::HashMap<String, &str> = (0..self.items.len())
            .filter_map(|at| Some((serde_json::from_str(self.raw(at)).ok()?, self.raw(at))))
            .collect();
        let spell = |element: &&str| {
            old.get(*element)
                .map_or_else(|| Value::from(*element).to_string(), |raw| raw.to_string())
        };
        let joined = elements.iter().map(spell).collect::<Vec<_>>().join(&self.separator());
        match self.items.first().zip(self.items.last()) {
            None if elements.is_empty() => self.text.into(),
            None => self.insert_text(0, &joined),
            Some(_) if elements.is_empty() => self.with(self.inside(), ""),
            Some((first, last)) => self.with(first.start..last.value.end, &joined),
        }
    }

    fn insert_text(&self, index: usize, item: &str) -> String {
        let separator = self.separator();
        match (self.items.get(index), self.items.last(), self.indentation()) {
            (Some(next), ..) => self.with(next.start..next.start, &format!("{item}{separator}")),
            (None, Some(Item { value, .. }), _) => {
                self.with(value.end..value.end, &format!("{separator}{item}"))
            }
            (None, None, Some(indentation)) => {
                let outer = self.indentation_at(self.start);
                self.with(self.inside(), &format!("\n{indentation}{item}\n{outer}"))
            }
            (None, None, None) => self.with(self.inside(), item),
        }
    }

    fn with(&self, span: Range<usize>, new: &str) -> String {
        [&self.text[..span.start], new, &self.text[span.end..]].concat()
    }

    fn inside(&self) -> Range<usize> {
        self.start + 1..self.end - 1
    }

    fn separator(&self) -> String {
        match (&self.items[..], self.indentation()) {
            ([first, second, ..], _) => self.text[first.value.end..second.start].into(),
            (_, Some(indentation)) => format!(",\n{indentation}"),
            (_, None) => ",".into(),
        }
    }

    /// The indentation of the items, if each has a line of its own.
    fn indentation(&self) -> Option<String> {
        match self.items.first() {
            Some(first) => Some(self.text[self.start..first.start].rsplit_once('\n')?.1.into()),
            None => Some([self.indentation_at(self.start), self.step()?].concat()),
        }
    }

    fn indentation_at(&self, offset: usize) -> &'a str {
        let line = self.text[..offset].rsplit('\n').next().unwrap_or_default();
        &line[..line.len() - line.trim_start().len()]
    }

    /// One level of the text's indentation, if it has lines.
    fn step(&self) -> Option<&'a str> {
        let second = self.text.trim().lines().skip(1).find(|line| !line.trim().is_empty())?;
        Some(&second[..second.len() - second.trim_start().len()])
    }

    /// A value as it would be laid out among the items.
    fn print(&self, value: &Value) -> String {
        let Some((indentation, step)) = self.indentation().zip(self.step()) else {
            return value.to_string();
        };
        let mut printed = Vec::new();
        let formatter = PrettyFormatter::with_indent(step.as_bytes());
        // Writing a `Value` to memory cannot fail.
        let _ = value.serialize(&mut Serializer::with_formatter(&mut printed, formatter));
        String::from_utf8_lossy(&printed).replace('\n', &format!("\n{indentation}"))
    }
}

/// Where the next key or value of a container is, at or after this offset. `None` if the container ends first.
fn next_span(text: &str, offset: usize) -> Option<Range<usize>> {
    let rest = text[offset..].trim_start_matches([',', ':', ' ', '\t', '\r', '\n']);
    let raw = <&RawValue>::deserialize(&mut Deserializer::from_str(rest)).ok()?;
    let start = text.len() - rest.len();
    Some(start..start + raw.get().len())
}
