//! An MCP server's question to the user, which comes as a form or as an address to visit.

use countersign_core::action::{Action, Choice, Question, Takes};
use countersign_core::visible;
use serde_json::{Map, Value, json};

use crate::Answer;
use crate::settings::{fields, list, text};

const SKIP: &str = "Leave it out";

pub struct Form {
    /// Who asks, and what.
    opening: String,
    fields: Vec<Field>,
}

struct Field {
    name: String,
    schema: Value,
    is_required: bool,
}

impl Form {
    pub fn new(server: &str, message: &str, url: Option<&str>, schema: &Value) -> Self {
        let field = |(name, field): (&String, &Value)| Field {
            name: name.clone(),
            schema: field.clone(),
            is_required: list(&schema["required"]).iter().any(|it| it == name),
        };
        let message = message.trim_end();
        let stop = if message.ends_with(['.', '?', '!', ':']) { "" } else { "." };
        let visit = url.map(|url| format!(" It wants you to open {url}")).unwrap_or_default();
        Self {
            opening: format!(
                "The MCP server `{}` asks: {message}{stop}{visit}",
                visible::headline(server, 80)
            ),
            fields: fields(&schema["properties"]).map(field).collect(),
        }
    }

    pub fn action(&self) -> Action {
        let mut questions = Vec::from_iter(self.fields.iter().map(Field::question));
        match questions.first_mut() {
            Some(first) => first.text = format!("{} {}", self.opening, first.text),
            None => questions.push(Question {
                text: self.opening.clone(),
                options: vec![choice("Go on")],
                multiple: false,
                takes: Takes::OnlyOptions,
            }),
        }
        Action::Question { questions }
    }

    /// The result for the server. Each answer is known to fit its question.
    pub fn result(&self, answer: Option<&Answer>) -> Value {
        let Some(Answer::Answers(answers)) = answer else { return json!({ "action": "decline" }) };
        let is_skipped =
            |field: &Field, answer: &str| !field.is_required && answer.eq_ignore_ascii_case(SKIP);
        let given = self.fields.iter().zip(answers.iter().map(|it| it.trim()));
        let content = given
            .filter(|(field, answer)| !is_skipped(field, answer))
            .filter_map(|(field, answer)| Some((field.name.clone(), field.value(answer)?)));
        json!({ "action": "accept", "content": Map::from_iter(content) })
    }
}

impl Field {
    /// Each with its label.
    fn options(&self) -> Vec<(String, Value)> {
        let schema = self.schema.get("items").unwrap_or(&self.schema);
        if schema["type"] == "boolean" {
            return vec![("Yes".into(), true.into()), ("No".into(), false.into())];
        }
        let plain = list(&schema["enum"]).iter().map(|it| (it, it));
        let titled = ["oneOf", "anyOf"].into_iter().flat_map(|it| list(&schema[it]));
        let titled = titled.map(|it| (it.get("title").unwrap_or(&it["const"]), &it["const"]));
        let label = |it: &Value| it.as_str().map_or_else(|| it.to_string(), Into::into);
        plain.chain(titled).map(|(title, value)| (label(title), value.clone())).collect()
    }

    fn question(&self) -> Question {
        let title = self.schema["title"].as_str().unwrap_or(&self.name);
        let is_number = ["number", "integer"].contains(&text(&self.schema["type"]));
        let hints =
            self.schema["description"].as_str().into_iter().chain(is_number.then_some("a number"));
        let hints = hints.map(|it| format!(" ({it})")).collect::<String>();
        let takes = match text(&self.schema["type"]) {
            _ if !self.options().is_empty() => Takes::OnlyOptions,
            "integer" => Takes::WholeNumber,
            "number" => Takes::Number,
            _ => Takes::AnyText,
        };
        let labels = self.options().into_iter().map(|(label, _)| choice(&label));
        Question {
            text: format!("{title}{hints}?"),
            options: labels.chain((!self.is_required).then(|| choice(SKIP))).collect(),
            multiple: self.schema["type"] == "array",
            takes,
        }
    }

    fn value(&self, answer: &str) -> Option<Value> {
        let options = self.options();
        match text(&self.schema["type"]) {
            // Several choices come joined by commas, which a label may hold too.
            "array" => {
                let joined = format!(", {answer}, ").to_ascii_lowercase();
                let chosen = options.into_iter().filter(|(label, _)| {
                    joined.contains(&format!(", {label}, ").to_ascii_lowercase())
                });
                Some(Vec::from_iter(chosen.map(|it| it.1)))
                    .filter(|it| !it.is_empty())
                    .map(Value::Array)
            }
            _ if !options.is_empty() => {
                options.into_iter().find(|it| it.0.eq_ignore_ascii_case(answer)).map(|it| it.1)
            }
            "integer" => answer.parse::<i64>().ok().map(Into::into),
            "number" => answer.parse().ok().map(Value::Number),
            _ => Some(answer.into()),
        }
    }
}

fn choice(label: &str) -> Choice {
    Choice { label: label.into(), description: String::new() }
}
