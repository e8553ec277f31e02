//! What trusting a project would let an agent run or obey, for the user to read first.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;

use countersign_core::change::Digest;
use countersign_core::secret_names::is_secrets_name;
use serde_json::{Value, json};
use url::Url;

use crate::settings::{fields, list, text};
use crate::{ReadFile, hooks};

const SCRIPTS: &str = "sh bash zsh py js cjs mjs ts mts rb pl php lua jar";

#[derive(Default)]
pub struct ProjectSetup {
    /// One sentence for each thing. With none, there is nothing to trust.
    pub items: Vec<String>,
    /// All that the sentences stand for.
    parts: Vec<Part>,
}

/// A setting or a file.
struct Part {
    name: String,
    digest: String,
}

impl ProjectSetup {
    /// It changes when any of those things does.
    pub fn digest(&self) -> String {
        Digest::of(json!([self.items, self.part_digests()]).to_string().as_bytes()).to_string()
    }

    pub fn part_digests(&self) -> Vec<String> {
        self.parts.iter().map(|part| part.digest.clone()).collect()
    }

    /// The names of the settings and files that are new or changed, given the earlier [`Self::part_digests`].
    pub fn changed_since(&self, earlier: &[String]) -> BTreeSet<&str> {
        let earlier = BTreeSet::from_iter(earlier);
        let changed = self.parts.iter().filter(|part| !earlier.contains(&part.digest));
        changed.map(|part| part.name.as_str()).collect()
    }

    /// `name` is that of the setting or the file that holds `content`.
    pub(crate) fn add(
        &mut self,
        name: impl Display,
        items: impl IntoIterator<Item = String>,
        content: &[u8],
    ) {
        self.items.extend(items);
        self.parts.push(Part { name: name.to_string(), digest: Digest::of(content).to_string() });
    }

    /// Takes one of the settings in a file of `folder`, with the scripts that it names.
    pub(crate) fn add_setting(
        &mut self,
        (folder, read): (&Path, ReadFile),
        key: &str,
        value: &Value,
    ) {
        if value.is_null() {
            return;
        }
        let items = match key {
            "hooks" => hooks::entries(value)
                .map(|(event, _, it)| {
                    format!(
                        "A {event} hook, in the sandbox: {}{}",
                        command_line(it),
                        what_it_gets(it)
                    )
                })
                .collect(),
            "mcpServers" | "mcp_servers" => fields(value).map(describe_server).collect(),
            "env" => fields(value)
                .map(|it| format!("A variable for the agent: {}", assignment(it)))
                .collect(),
            _ => vec![format!("The setting `{key}`: {value}")],
        };
        self.add(key, items, format!("{key}{value}").as_bytes());

        let text = value.to_string().replace("\\\"", "");
        for word in text.split(|it: char| it.is_whitespace() || "\"';&|()=".contains(it)) {
            // A path may start with a variable, or with a command that prints the project's root.
            let after_root = word.split_once("_PROJECT_DIR").map_or(word, |it| it.1);
            let path = match Path::new(word).starts_with(folder) {
                true => word.into(),
                false => folder.join(after_root.trim_start_matches(['}', '/'])),
            };
            // A server may also be given a file to keep its data in.
            let is_script = |bytes: &Vec<u8>| bytes.starts_with(b"#!") || ends_in(&path, SCRIPTS);
            if let Some(bytes) = read(&path).filter(is_script) {
                self.add(path.strip_prefix(folder).unwrap_or(&path).display(), [], &bytes);
            }
        }
    }
}

pub fn ends_in(path: &Path, extensions: &str) -> bool {
    path.extension().is_some_and(|it| extensions.split(' ').any(|known| it == known))
}

fn describe_server((name, server): (&String, &Value)) -> String {
    format!(
        "The MCP server `{name}`, outside the sandbox: {}{}",
        command_line(server),
        what_it_gets(server)
    )
}

/// The variables and headers of a server or a hook.
fn what_it_gets(server: &Value) -> String {
    let variables = fields(&server["env"]).chain(fields(&server["environment"]));
    let variables = variables.map(|it| format!(", with {}", assignment(it)));
    let passed_on = list(&server["env_vars"]).iter().chain([&server["bearer_token_env_var"]]);
    let passed_on = passed_on.chain(fields(&server["env_http_headers"]).map(|it| it.1));
    let passed_on =
        passed_on.filter(|it| !it.is_null()).map(|it| format!(", with your variable {it}"));
    let headers = fields(&server["headers"]).filter(|it| text(it.1).contains(['$', '{']));
    let headers = headers.map(|(name, value)| format!(", with the header {name}: {value}"));
    let helper = server["headersHelper"].as_str().map(|it| format!(", which runs {it}"));
    variables.chain(passed_on).chain(headers).chain(helper).collect()
}

/// The user's own local settings may hold keys.
fn assignment((name, value): (&String, &Value)) -> String {
    let is_written_out = !text(value).contains(['$', '{']);
    if is_secrets_name(name) && is_written_out {
        return name.clone();
    }
    match Url::parse(text(value)) {
        Ok(mut url) if is_written_out && url.password().is_some() => {
            let _ = url.set_password(Some("***"));
            format!("{name}={}", json!(url.as_str()))
        }
        _ => format!("{name}={value}"),
    }
}

fn command_line(entry: &Value) -> String {
    let words =
        [&entry["command"]].into_iter().chain(list(&entry["command"])).chain(list(&entry["args"]));
    let words = words.chain([&entry["url"], &entry["httpUrl"], &entry["prompt"]]);
    Vec::from_iter(words.map(text).filter(|it| !it.is_empty())).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variables_secret_is_left_out_but_what_it_takes_from_the_user_is_shown() {
        for (name, value, shown) in [
            ("GITHUB_PAT", "hunter2", "GITHUB_PAT"),
            ("api_key", "hunter2", "api_key"),
            ("DB", "postgres://app:hunter2@db/shop", r#"DB="postgres://app:***@db/shop""#),
            ("API_TOKEN", "${GH_TOKEN}", r#"API_TOKEN="${GH_TOKEN}""#),
            ("NODE_OPTIONS", "-r ./a.js", r#"NODE_OPTIONS="-r ./a.js""#),
        ] {
            assert_eq!(assignment((&name.into(), &value.into())), shown);
        }
    }
}
