//! Claude Code's credentials, from its environment and the `env` block of its settings.

use std::path::{Path, PathBuf};

use super::search::{Cloud, Search};
use crate::claude::{MANAGED_FOLDER, own_folder};
use crate::settings::{fields, text};

/// The credentials beside those that a stored token replaces.
const VARIABLES: [&str; 17] = [
    "ANTHROPIC_AWS_API_KEY",
    "ANTHROPIC_ENVIRONMENT_KEY",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
    "ANTHROPIC_IDENTITY_TOKEN",
    "ANTHROPIC_WORK_SECRET",
    "CLAUDE_API_KEY",
    "CLAUDE_BG_SESSION_CREDENTIAL",
    "CLAUDE_BRIDGE_OAUTH_TOKEN",
    "CLAUDE_CODE_ARTIFACTS_API_TOKEN",
    "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE",
    "CLAUDE_CODE_HFI_BEARER_TOKEN",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
    "CLAUDE_CODE_SESSIONS_OAUTH_TOKEN",
    "CLAUDE_CODE_SESSION_ACCESS_TOKEN",
    "CLAUDE_CODE_SESSION_IDENTITY_TOKEN",
    "CLAUDE_TRUSTED_DEVICE_TOKEN",
];

const FILES: [&str; 4] = [
    "ANTHROPIC_IDENTITY_TOKEN_FILE",
    "CLAUDE_CODE_CLIENT_KEY",
    "CLAUDE_SESSION_IDENTITY_TOKEN_FILE",
    "CLAUDE_SESSION_INGRESS_TOKEN_FILE",
];

/// Providers, named as in `CLAUDE_CODE_USE_BEDROCK`, with the keys that take the place of its cloud's own login.
const PROVIDERS: [(&str, Cloud, &[&str]); 6] = [
    ("ANTHROPIC_AWS", Cloud::Aws, &["ANTHROPIC_AWS_API_KEY"]),
    ("ANTHROPIC_GOOGLE_CLOUD", Cloud::Google, &[]),
    ("BEDROCK", Cloud::Aws, &["AWS_BEARER_TOKEN_BEDROCK"]),
    ("FOUNDRY", Cloud::Azure, &["ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"]),
    ("MANTLE", Cloud::Aws, &["AWS_BEARER_TOKEN_BEDROCK"]),
    ("VERTEX", Cloud::Google, &[]),
];

pub fn find(search: &mut Search) {
    let settings: Vec<_> = settings_files(search).iter().map(|it| search.read_json(it)).collect();
    for (name, value) in settings.iter().flat_map(|settings| fields(&settings["env"])) {
        search.define(name, &value.as_str().map_or_else(|| value.to_string(), String::from));
    }
    for name in settings.iter().flat_map(|it| variables_in(text(&it["apiKeyHelper"]))) {
        if search.holds_token(name) {
            search.variable(name);
        }
    }
    search.variables(&VARIABLES);
    search.files(&FILES);
    search.headers("ANTHROPIC_CUSTOM_HEADERS", &['\n']);
    search.addresses(|name| name.starts_with("ANTHROPIC_") && name.ends_with("BASE_URL"));
    for (provider, cloud, keys) in PROVIDERS {
        if search.may_be_on(&format!("CLAUDE_CODE_USE_{provider}"))
            && !search.is_on(&format!("CLAUDE_CODE_SKIP_{provider}_AUTH"))
            && !keys.iter().any(|key| search.is_set(key))
        {
            search.cloud(cloud);
        }
    }
}

/// The settings files, the weakest first.
fn settings_files(search: &Search) -> Vec<PathBuf> {
    let own = own_folder(search.sources.home, search.sources.environment);
    let mut files = vec![own.join("settings.json")];
    if let Some(project) = search.sources.running.and_then(|running| running.trusted_project) {
        files.extend(
            ["settings.json", "settings.local.json"].map(|it| project.join(".claude").join(it)),
        );
    }
    files.extend([
        Path::new(MANAGED_FOLDER).join("managed-settings.json"),
        own.join("remote-settings.json"),
    ]);
    files
}

/// The names in `$NAME` and `${NAME}`.
fn variables_in(command: &str) -> impl Iterator<Item = &str> {
    command.split('$').skip(1).filter_map(|rest| {
        rest.trim_start_matches('{').split(|it: char| !it.is_alphanumeric() && it != '_').next()
    })
}
