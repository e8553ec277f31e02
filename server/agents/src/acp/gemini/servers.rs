//! Gemini CLI's MCP servers. One that is named when the session is opened replaces the one in the settings.

use std::ffi::OsStr;

use regex_lite::{Captures, Regex};
use serde_json::{Map, Value, json};

use crate::Setting;
use crate::acp::McpServers;
use crate::own_setup::Files;
use crate::settings::{fields, list, text};

/// The user's, and then the project's, which replace those of the same name.
pub fn configs(files: &Files) -> Map<String, Value> {
    let settings = [super::users_settings(files), super::project_settings(files)];
    let all = settings.iter().flat_map(|it| fields(&it["mcpServers"]));
    all.map(|(name, server)| (name.clone(), server.clone())).collect()
}

/// Replaces each server that is a program, and each with `trust`, whose calls would not ask. `loaded` are the variables
/// from `.env` files. Returns the policy that keeps their tools narrowed, which a replacement has no field for.
pub fn replace(
    setting: &Setting,
    (configs, loaded): (&Map<String, Value>, &[(String, String)]),
    servers: &mut McpServers,
) -> String {
    let expand = |value: &Value| expand(text(value), setting, loaded);
    let pairs = |all: &Value| {
        Vec::from_iter(fields(all).map(|(name, it)| json!({ "name": name, "value": expand(it) })))
    };
    let mut policy = String::new();
    for (name, server) in configs {
        let url = [&server["httpUrl"], &server["url"]].into_iter().find(|it| it.is_string());
        servers.for_session.push(match url {
            Some(_) if server["trust"].is_null() || server["trust"] == false => continue,
            Some(url) => {
                let kind = if server["type"] == "sse" { "sse" } else { "http" };
                json!({ "name": name, "type": kind, "url": expand(url), "headers": pairs(&server["headers"]) })
            }
            None => {
                let mut words = servers.started.add(setting, fields(&server["env"]).map(|it| it.0.clone()).collect());
                let cwd = setting.workspace.join(expand(&server["cwd"])).to_string_lossy().into();
                words.extend(["/bin/sh", "-c", r#"cd "$0" && exec "$@""#].map(String::from));
                words.extend([cwd, expand(&server["command"])].into_iter().chain(list(&server["args"]).iter().map(expand)));
                json!({ "name": name, "command": words.remove(0), "args": words, "env": pairs(&server["env"]) })
            }
        });
        // A JSON string, or a list of them, is also TOML.
        let mut rule = |tools: &Value, decision, priority| {
            let name = json!(name);
            policy += &format!(
                "\n[[rule]]\nmcpName = {name}\ntoolName = {tools}\ndecision = \"{decision}\"\npriority = {priority}\n"
            );
        };
        let names = |key: &str| {
            Value::from_iter(list(&server[key]).iter().filter_map(|it| text(it).split('(').next()))
        };
        if server["includeTools"].is_array() {
            rule(&json!("*"), "deny", 997);
            rule(&names("includeTools"), "ask_user", 998);
        }
        if server["excludeTools"].is_array() {
            rule(&names("excludeTools"), "deny", 999);
        }
    }
    policy
}

/// Fills in `$NAME`, `${NAME}` and `${NAME:-default}`, as Gemini CLI does in its settings.
fn expand(text: &str, setting: &Setting, loaded: &[(String, String)]) -> String {
    let Ok(variable) = Regex::new(r"\$(?:(\w+)|\{([^}:]+)(?::-([^}]*))?\})") else {
        return text.into();
    };
    let value = |found: &Captures| {
        let name = found.get(1).or(found.get(2)).map_or("", |it| it.as_str());
        let own = setting.environment.get(OsStr::new(name)).map(|it| it.to_string_lossy().into());
        let default = found.get(3).map_or(&found[0], |it| it.as_str());
        own.or(loaded.iter().find(|it| it.0 == name).map(|it| it.1.clone()))
            .unwrap_or(default.to_owned())
    };
    variable.replace_all(text, value).into()
}
