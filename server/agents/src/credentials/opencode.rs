//! OpenCode's credentials: the keys of the providers in its catalogue, and whatever its config gives a provider.

use std::path::Path;

use serde_json::Value;

use super::search::{Cloud, Search};
use crate::acp::opencode::{configs, folders};
use crate::settings::{self, fields, list, text};

/// The keys in OpenCode's catalogue that do not end in `_API_KEY`, and that serve only a model.
const OTHER_KEYS: [&str; 9] = [
    "ABLIT_KEY",
    "BAILING_API_TOKEN",
    "CF_AIG_TOKEN",
    "FRIENDLI_TOKEN",
    "NEON_AI_GATEWAY_TOKEN",
    "RUNINFRA_GATEWAY_KEY",
    "SUBMODEL_INSTAGEN_ACCESS_KEY",
    "WATSONX_AI_APIKEY",
    "ZENIFRA_AI_KEY",
];

/// Providers, by the start of their names, that take a login which other tools have too.
const SHARED_LOGINS: [(&str, &[&str]); 10] = [
    ("clarifai", &["CLARIFAI_PAT"]),
    ("cloudflare-", &["CLOUDFLARE_API_TOKEN"]),
    ("databricks", &["DATABRICKS_TOKEN"]),
    ("digitalocean", &["DIGITALOCEAN_ACCESS_TOKEN"]),
    ("github-", &["GITHUB_TOKEN"]),
    ("gitlab", &["GITLAB_TOKEN"]),
    ("huggingface", &["HF_TOKEN"]),
    ("modal", &["MODAL_PROXY_TOKEN"]),
    ("sap-ai-core", &["AICORE_SERVICE_KEY"]),
    ("snowflake-cortex", &["SNOWFLAKE_CORTEX_PAT", "SNOWFLAKE_CORTEX_TOKEN"]),
];

pub fn find(search: &mut Search) {
    let [folder, _, state, _] = folders(search.sources.home, search.sources.environment);
    let configs = configs(search.sources.home, search.sources.environment, search.sources.read);
    search.variable("OPENCODE_CONSOLE_TOKEN");
    for logins in search.values("OPENCODE_AUTH_CONTENT") {
        search.tokens_in(&settings::parse(&logins));
    }
    for (_, provider) in configs.iter().flat_map(|config| fields(&config["provider"])) {
        for name in list(&provider["env"]) {
            search.variable_for("", text(name));
        }
        in_options(search, "", &provider["options"], &folder);
        for (_, model) in fields(&provider["models"]) {
            in_options(search, "", &model["headers"], &folder);
        }
    }

    // OpenCode offers every provider whose key it finds. To the other agents, these are the user's own.
    let Some(running) = search.sources.running else { return };
    search.variables(&OTHER_KEYS);
    for name in search.names() {
        if name.ends_with("_API_KEY") && search.holds_token(&name) {
            search.variable(&name);
        }
    }
    let recent = search.read_json(&state.join("model.json"));
    let mut chosen =
        vec![running.model.unwrap_or_default(), text(&recent["recent"][0]["providerID"])];
    for config in &configs {
        chosen.extend([&config["model"], &config["small_model"]].map(text));
        chosen.extend(list(&config["enabled_providers"]).iter().map(text));
        chosen.extend(fields(&config["provider"]).map(|(name, _)| name.as_str()));
    }
    let uses = |provider: &str| chosen.iter().any(|it| it.starts_with(provider));
    for (_, names) in SHARED_LOGINS.iter().filter(|(provider, _)| uses(provider)) {
        search.variables(names);
    }
    if uses("amazon-bedrock") && !search.is_set("AWS_BEARER_TOKEN_BEDROCK") {
        search.cloud(Cloud::Aws);
    }
    if uses("google-vertex") {
        search.cloud(Cloud::Google);
    }
}

/// An option is given as it is, or with `{env:NAME}` or `{file:PATH}` in it.
fn in_options(search: &mut Search, name: &str, option: &Value, folder: &Path) {
    for (name, nested) in fields(option) {
        in_options(search, name, nested, folder);
    }
    let Some(option) = option.as_str() else { return };
    let named =
        |opening| option.split(opening).skip(1).filter_map(|it| Some(it.split_once('}')?.0));
    for variable in named("{env:") {
        search.variable_for(name, variable);
    }
    for file in named("{file:") {
        let file =
            file.strip_prefix("~/").map_or(folder.join(file), |it| search.sources.home.join(it));
        search.file_for(name, file);
    }
    if !option.contains('{') {
        search.value_for(name, option);
    }
}
