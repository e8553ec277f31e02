//! Changes one part of a JSON text, and leaves every other byte as it was.

use std::fmt;
use std::ops::Range;

use serde::Serialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::value::RawValue;

/// An array or an object in a text. A change to the text outdates it, apart from its `start`.
pub struct Container<'a> {
    text: &'a str,
    pub start: usize,
    end: usize,
    pub items: Vec<Item>,
}

pub struct Item {
    /// The key is empty in an array.
    pub key: String,
    /// Where its key starts, or else its value.
    start: usize,
    pub value: Range<usize>,
}

impl<'a> Container<'a> {
    /// The container that starts at this offset.
    pub fn at(text: &'a str, start: usize) -> serde_json::Result<Self> {
        let span = |raw: &RawValue| {
            let start = raw.get().as_ptr().addr() - text.as_ptr().addr();
            start..start + raw.get().len()
        };
        let mut items = Vec::new();
        for (key, value) in
            serde_json::Deserializer::from_str(&text[start..]).deserialize_any(Raw)?
        {
            items.push(Item {
                key: key.map_or(Ok(String::new()), |key| serde_json::from_str(key.get()))?,
                start: span(key.unwrap_or(value)).start,
                value: span(value),
            });
        }
        let rest = &text[items.last().map_or(start + 1, |last| last.value.end)..];
        Ok(Self { text, start, end: text.len() - rest.trim_start().len() + 1, items })
    }

    pub fn is_array(&self) -> bool {
        self.text[self.start..].starts_with('[')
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

/// Reads the keys and values of one level, as they are written.
struct Raw;

impl<'de> Visitor<'de> for Raw {
    type Value = Vec<(Option<&'de RawValue>, &'de RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an array or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| array.next_element().transpose()).map(|it| Ok((None, it?))).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let entries = std::iter::from_fn(|| object.next_entry().transpose());
        entries.map(|entry| entry.map(|(key, value)| (Some(key), value))).collect()
    }
}
