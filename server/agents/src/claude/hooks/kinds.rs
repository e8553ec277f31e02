//! How each type of hook is carried out: a command or an address as a script, and a prompt as a question to the model.

use countersign_core::hook::Outcome;
use serde_json::{Value, json};

use crate::hooks::BLOCKS;
use crate::settings::{self, fields, list, text};

/// A hook with `args` is a program and its arguments, in which only the CLI's own placeholders are filled in.
pub fn without_shell(entry: &Value, variables: &[(String, String)]) -> Result<String, String> {
    let own = || variables.iter().filter(|(name, _)| name.starts_with("CLAUDE_"));
    let fill = |word: &Value| {
        own().fold(text(word).to_owned(), |word, (name, value)| {
            word.replace(&format!("${{{name}}}"), value)
        })
    };
    quoted([&entry["command"]].into_iter().chain(list(&entry["args"])).map(fill))
}

fn quoted(words: impl IntoIterator<Item = String>) -> Result<String, String> {
    let words = Vec::from_iter(words);
    shlex::try_join(words.iter().map(String::as_str)).map_err(|_| "it holds a NUL character".into())
}

/// An `http` hook posts its input. In its headers, only the variables that it lists are filled in.
pub fn posting(entry: &Value) -> Result<String, String> {
    let url = quoted([text(&entry["url"]).into()])?;
    let mut script = format!(
        "curl --url {url} -sS --fail --globoff --data-binary @- --header 'Content-Type: application/json'"
    );
    let allowed = Vec::from_iter(list(&entry["allowedEnvVars"]).iter().map(text));
    for (name, value) in fields(&entry["headers"]) {
        let header = format!("{name}: {}", text(value));
        let mut parts = header.split('$');
        script += &format!(" --header {}", quoted(parts.next().map(String::from))?);
        for part in parts {
            let part = part.strip_prefix('{').unwrap_or(part);
            let length = part
                .find(|it: char| !it.is_ascii_alphanumeric() && it != '_')
                .unwrap_or(part.len());
            let (variable, rest) = part.split_at(length);
            if allowed.contains(&variable) && !variable.is_empty() {
                script += &format!(r#""${{{variable}}}""#);
            }
            script += &quoted([rest.strip_prefix('}').unwrap_or(rest).into()])?;
        }
    }
    Ok(script)
}

/// The request that has the model judge a `prompt` hook, beside its conversation and with no tools.
pub fn question(prompt: &str, input: &Value) -> Value {
    let task = match prompt.contains("$ARGUMENTS") {
        true => prompt.replace("$ARGUMENTS", &input.to_string()),
        false => format!("{prompt}\n\n{input}"),
    };
    let form =
        r#"Answer with JSON alone: {"ok": true}, or {"ok": false, "reason": "..."} to block."#;
    json!({ "subtype": "side_question", "question": format!("You are judging a hook.\n\n{task}\n\n{form}") })
}

/// The model's answer to that, as a command would have given it.
pub fn judged(answer: &str) -> Outcome {
    let object =
        answer.find('{').zip(answer.rfind('}')).and_then(|(start, end)| answer.get(start..=end));
    let verdict = settings::parse(object.unwrap_or_default());
    match verdict["ok"].as_bool() {
        Some(true) => Outcome::default(),
        Some(false) => {
            Outcome { code: BLOCKS, errors: text(&verdict["reason"]).into(), ..Outcome::default() }
        }
        None => Outcome::not_run("the model gave no verdict".into()),
    }
}
