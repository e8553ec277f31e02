//! The user's own programs that the CLI starts by itself. In an untrusted project they start in the home folder, since
//! `npx` or `python -m` would otherwise run the project's code in their place.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::launch::{MANAGED_FOLDER, account_file};
use super::settings_files;
use crate::Setting;
use crate::own_setup::Files;
use crate::settings::{fields, in_file, list};

/// The settings that name a shell command, which the CLI runs to log in.
const HELPERS: [&str; 7] = [
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "customHeadersHelper",
    "gcpAuthRefresh",
    "otelHeadersHelper",
    "proxyAuthHelper",
];

/// Each helper that the user has set, with its command, unless a trusted project's settings replace it.
pub fn helpers(setting: &Setting) -> Vec<(&'static str, String)> {
    let users = settings_files::of_user(setting);
    let projects = setting.trusted.then(|| settings_files::of_project(&Files::of(setting)));
    let projects = projects.unwrap_or_default();
    let command = |name| Some((name, users[name].as_str().filter(|it| !it.is_empty())?.to_owned()));
    HELPERS
        .into_iter()
        .filter(|name| projects.iter().all(|it| it[name].is_null()))
        .filter_map(command)
        .collect()
}

/// The user's MCP servers, for `--mcp-config`. In a distrusted folder, the CLI starts them only from there.
pub fn servers(setting: &Setting) -> Option<Value> {
    // That flag or an administrator's list replaces the user's list.
    if setting.arguments.iter().any(|it| it == "--strict-mcp-config")
        || (setting.read)(&Path::new(MANAGED_FOLDER).join("managed-mcp.json")).is_some()
    {
        return None;
    }
    let account = in_file(setting.read, &account_file(&setting.home, &setting.environment));
    // The CLI keeps one entry for a whole repository.
    let is_checkout = |it: &&Path| (setting.resolve)(&it.join(".git")).is_some();
    let folder = setting.origin.ancestors().find(is_checkout).unwrap_or(&setting.origin);
    let project = &account["projects"][&*folder.to_string_lossy()];
    // `claude mcp add` keeps a server with the project's entry, which the CLI ignores here, whatever its kind.
    let local = fields(&project["mcpServers"])
        .filter(|(_, it)| it["command"].is_string() || it["url"].is_string());
    let servers: Map<_, _> = fields(&account["mcpServers"])
        .filter(|(_, it)| it["command"].is_string())
        .chain(local)
        .filter(|(name, _)| !list(&project["disabledMcpServers"]).iter().any(|it| it == *name))
        .map(|(name, server)| (name.clone(), server.clone()))
        .collect();
    (!servers.is_empty()).then(|| json!({ "mcpServers": servers }))
}
