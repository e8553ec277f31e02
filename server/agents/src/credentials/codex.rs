//! Codex's credentials, from its environment, its `.env` and the providers in its config.

use serde_json::Value;

use super::search::{Cloud, Search};
use crate::codex::own_folder;
use crate::settings::{fields, text};

pub fn find(search: &mut Search) {
    let own = own_folder(search.sources.home, search.sources.environment);
    search.define_from_dotenv(&own.join(".env"));
    search.variables(&["CODEX_CONNECTORS_TOKEN", "CODEX_GUARDIAN_DECISIONS_API_KEY"]);
    search.files(&["OPENAI_IDENTITY_TOKEN_FILE"]);
    search.addresses(|name| name == "OPENAI_BASE_URL");

    let files = [
        "/etc/codex/config.toml".into(),
        "/etc/codex/managed_config.toml".into(),
        own.join("config.toml"),
    ];
    let mut configs: Vec<Value> =
        files.iter().filter_map(|file| toml::from_str(&search.read(file)).ok()).collect();
    let arguments = search.sources.running.iter().flat_map(|running| running.arguments);
    configs.extend(arguments.filter_map(|argument| parse_override(argument)));

    for config in &configs {
        for (_, provider) in fields(&config["model_providers"]) {
            in_provider(search, provider);
        }
        let profile = &config["profiles"][text(&config["profile"])];
        if [config, profile]
            .iter()
            .any(|it| text(&it["model_provider"]).starts_with("amazon-bedrock"))
            && !search.is_set("AWS_BEARER_TOKEN_BEDROCK")
        {
            search.cloud(Cloud::Aws);
        }
    }
}

/// What follows `-c`. A value that is not TOML is a string.
fn parse_override(argument: &str) -> Option<Value> {
    let setting = ["--config=", "-c="].iter().find_map(|flag| argument.strip_prefix(flag));
    let setting = setting.unwrap_or(argument);
    let (key, value) = setting.split_once('=')?;
    toml::from_str(setting)
        .or_else(|_| toml::from_str(&format!("{key}={}", Value::from(value))))
        .ok()
}

fn in_provider(search: &mut Search, provider: &Value) {
    if let Some(name) = provider["env_key"].as_str() {
        search.variable(name);
    }
    if let Some(token) = provider["experimental_bearer_token"].as_str() {
        search.value(token);
    }
    for (header, name) in fields(&provider["env_http_headers"]) {
        search.variable_for(header, text(name));
    }
    for (name, value) in fields(&provider["http_headers"]).chain(fields(&provider["query_params"]))
    {
        search.value_for(name, text(value));
    }
}
