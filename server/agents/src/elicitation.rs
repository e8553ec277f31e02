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
        let message = Some(message.trim()).filter(|it| !it.is_empty()).unwrap_or("Go on?");
        // A full stop would pass for a part of an address.
        let ends_in_address = message.rsplit(' ').next().is_some_and(|it| it.contains("://"));
        let is_closed = ends_in_address || message.ends_with(['.', '?', '!', ':']);
        let stop = if is_closed { "" } else { "." };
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

    /// The result for the server.
    pub fn result(&self, answer: Option<&Answer>) -> Value {
        let Some(Answer::Answers(answers)) = answer else { return json!({ "action": "decline" }) };
        let given = self.fields.iter().zip(answers.iter().map(|it| it.trim()));
        let content = given
            .filter(|(field, answer)| !field.is_skipped(answer))
            .map(|(field, answer)| Some((field.name.clone(), field.value(answer)?)));
        match content.collect::<Option<Map<_, _>>>() {
            Some(content) => json!({ "action": "accept", "content": content }),
            None => json!({ "action": "cancel" }),
        }
    }
}

impl Field {
    /// That of the value, or of each value in a list.
    fn value_schema(&self) -> &Value {
        self.schema.get("items").unwrap_or(&self.schema)
    }

    /// Each with its label.
    fn options(&self) -> Vec<(String, Value)> {
        let schema = self.value_schema();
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
        let is_number = ["number", "integer"].contains(&text(&self.value_schema()["type"]));
        let hints =
            self.schema["description"].as_str().into_iter().chain(is_number.then_some("a number"));
        let hints = hints.map(|it| format!(" ({it})")).collect::<String>();
        let takes = match text(&self.value_schema()["type"]) {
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
        let question = self.question();
        let value_of = |choice: &str| match question.takes {
            Takes::OnlyOptions => {
                self.options().into_iter().nth(question.option_named(choice)?).map(|it| it.1)
            }
            Takes::WholeNumber => choice.parse::<i64>().ok().map(Into::into),
            Takes::Number => choice.parse().ok().map(Value::Number),
            Takes::AnyText => Some(choice.into()),
        };
        if !question.multiple {
            return value_of(answer);
        }
        // Beside other choices, leaving the field out means nothing.
        let choices = question.choices_in(answer).into_iter().filter(|it| !self.is_skipped(it));
        choices.map(value_of).collect::<Option<_>>().map(Value::Array)
    }

    fn is_skipped(&self, answer: &str) -> bool {
        !self.is_required && answer.eq_ignore_ascii_case(SKIP)
    }
}

fn choice(label: &str) -> Choice {
    Choice { label: label.into(), description: String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_becomes_a_value_of_its_fields_type() {
        let list_of = |items: Value| json!({ "type": "array", "items": items });
        let sizes = json!({ "type": "string", "enum": ["m", "M", " wide ", "red, white", "red"] });
        for (field, answer, value) in [
            (sizes.clone(), "M", json!("M")),
            (sizes.clone(), "WIDE", json!(" wide ")),
            (list_of(sizes.clone()), "M,m", json!(["M", "m"])),
            (list_of(sizes.clone()), "red, white, red,", json!(["red, white", "red"])),
            (list_of(sizes.clone()), "red, Leave it out", json!(["red"])),
            (list_of(json!({ "type": "string" })), "one, two", json!(["one", "two"])),
            (list_of(json!({ "type": "integer" })), "1, 2", json!([1, 2])),
            (json!({ "type": "string" }), "one, two", json!("one, two")),
            (list_of(sizes), "red, green", Value::Null),
        ] {
            let form = Form::new("shop", "", None, &json!({ "properties": { "it": field } }));
            let result = form.result(Some(&Answer::Answers(vec![answer.into()])));
            let action = if value.is_null() { "cancel" } else { "accept" };
            assert_eq!((text(&result["action"]), &result["content"]["it"]), (action, &value));
        }
    }
}
