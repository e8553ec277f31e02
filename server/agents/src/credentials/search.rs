//! One agent's search: the forms that a credential takes, and the clouds' own logins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::text;
use serde_json::Value;

use super::{Credentials, Sources};
use crate::settings::{self, fields};

/// A shorter value is a setting, unless it is where only a credential can be.
const SHORTEST_TOKEN: usize = 20;
const CREDENTIAL_WORDS: [&str; 8] =
    ["auth", "cookie", "credential", "key", "passw", "secret", "signature", "token"];

/// Logins that the user's own tools have too, whatever an agent's config makes of them.
const SHARED_LOGINS: [&str; 8] = [
    "CLOUDFLARE_API_TOKEN",
    "DATABRICKS_TOKEN",
    "DIGITALOCEAN_ACCESS_TOKEN",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_TOKEN",
    "HF_TOKEN",
    "WANDB_API_KEY",
];

#[derive(Clone, Copy)]
pub enum Cloud {
    Aws,
    Azure,
    Google,
}

pub struct Search<'a> {
    pub(super) sources: Sources<'a>,
    /// Each variable's values: the inherited one, and those from the agent's settings.
    environment: BTreeMap<String, Vec<String>>,
    found: &'a mut Credentials,
}

impl<'a> Search<'a> {
    pub(super) fn new(sources: Sources<'a>, found: &'a mut Credentials) -> Self {
        let mut search = Self { sources, environment: BTreeMap::new(), found };
        for (name, value) in sources.environment {
            search.define(&name.to_string_lossy(), &value.to_string_lossy());
        }
        search
    }

    /// Notes a variable that the agent sets for itself, and so for its commands.
    pub(super) fn define(&mut self, name: &str, value: &str) {
        if !value.is_empty() {
            self.environment.entry(name.into()).or_default().push(value.into());
        }
    }

    pub(super) fn define_from_dotenv(&mut self, file: &Path) {
        let text = self.read(file);
        for (name, value) in dotenvy::from_read_iter(text.as_bytes()).flatten() {
            self.define(&name, &value);
        }
    }

    /// A file that is missing or is not text is empty.
    pub(super) fn read(&self, file: &Path) -> String {
        (self.sources.read)(file).and_then(|bytes| text::decode(&bytes).ok()).unwrap_or_default()
    }

    pub(super) fn read_json(&self, file: &Path) -> Value {
        settings::in_file(self.sources.read, file)
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.environment.keys().cloned().collect()
    }

    pub(super) fn values(&self, name: &str) -> Vec<String> {
        self.environment.get(name).cloned().unwrap_or_default()
    }

    pub(super) fn is_set(&self, name: &str) -> bool {
        self.environment.contains_key(name)
    }

    /// Whether a switch is on where the agent looks last.
    pub(super) fn is_on(&self, name: &str) -> bool {
        self.values(name).last().is_some_and(|value| is_true(value))
    }

    /// Whether a switch is on anywhere.
    pub(super) fn may_be_on(&self, name: &str) -> bool {
        self.values(name).iter().any(|value| is_true(value))
    }

    pub(super) fn value(&mut self, value: &str) {
        self.found.values.insert(value.into());
        // A tool may print `Bearer TOKEN` with or without its scheme.
        if let Some((scheme, token)) = value.trim().split_once(' ')
            && ["basic", "bearer", "token"].contains(&scheme.to_lowercase().as_str())
        {
            self.found.values.insert(token.into());
        }
    }

    pub(super) fn variable(&mut self, name: &str) {
        if self.sources.running.is_none() && SHARED_LOGINS.contains(&name) {
            return;
        }
        self.found.variables.insert(name.into());
        for value in self.values(name) {
            self.value(&value);
        }
    }

    pub(super) fn variables(&mut self, names: &[&str]) {
        for name in names {
            self.variable(name);
        }
    }

    /// A variable that is given for `purpose`, such as a header's name. It may be only a setting, like `USER`.
    pub(super) fn variable_for(&mut self, purpose: &str, name: &str) {
        if names_credential(purpose) || names_credential(name) || self.holds_token(name) {
            self.variable(name);
        }
    }

    pub(super) fn holds_token(&self, name: &str) -> bool {
        self.values(name).iter().any(|value| is_like_token(value))
    }

    /// A header or the like, whose value may be only a setting.
    pub(super) fn value_for(&mut self, purpose: &str, value: &str) {
        if names_credential(purpose) || is_like_token(value) {
            self.value(value);
        }
    }

    /// A variable that lists `name: value` headers. It goes whole, and each credential in it is known by itself.
    pub(super) fn headers(&mut self, name: &str, separators: &[char]) {
        self.found.variables.insert(name.into());
        for list in self.values(name) {
            for (header, value) in list.split(separators).filter_map(|it| it.split_once(':')) {
                self.value_for(header, value.trim());
            }
        }
    }

    /// Variables that hold a provider's address, which may have a password in it.
    pub(super) fn addresses(&mut self, is_address: impl Fn(&str) -> bool) {
        for name in self.names().into_iter().filter(|name| is_address(name)) {
            for address in self.values(&name).iter().filter_map(|it| url::Url::parse(it).ok()) {
                if let Some(password) = address.password() {
                    self.found.variables.insert(name.clone());
                    self.value(password);
                }
            }
        }
    }

    /// Variables that hold the path of a credential.
    pub(super) fn files(&mut self, names: &[&str]) {
        for name in names {
            self.found.variables.insert(name.to_string());
            for file in self.values(name).into_iter().map(PathBuf::from) {
                self.file_for("key", file);
            }
        }
    }

    /// A file that is given for `purpose`. It may hold only a setting.
    pub(super) fn file_for(&mut self, purpose: &str, file: PathBuf) {
        let text = if file.is_absolute() { self.read(&file) } else { String::new() };
        if text.is_empty() || !(names_credential(purpose) || is_like_token(text.trim())) {
            return;
        }
        self.found.files.insert(file);
        match serde_json::from_str(&text) {
            Ok(login @ Value::Object(_)) => self.tokens_in(&login),
            _ => self.value(text.trim()),
        }
    }

    pub(super) fn tokens_in(&mut self, login: &Value) {
        self.found.values.extend(tokens_in(login));
    }

    /// The agent is set up to log in to this cloud as the cloud's own tools do.
    pub(super) fn cloud(&mut self, cloud: Cloud) {
        if self.sources.running.is_none() {
            return;
        }
        match cloud {
            Cloud::Aws => {
                self.variables(&[
                    "AWS_ACCESS_KEY_ID",
                    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
                    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
                    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
                    "AWS_SECRET_ACCESS_KEY",
                    "AWS_SECURITY_TOKEN",
                    "AWS_SESSION_TOKEN",
                ]);
                self.files(&[
                    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
                    "AWS_WEB_IDENTITY_TOKEN_FILE",
                ]);
            }
            Cloud::Azure => {
                self.variables(&[
                    "AZURE_CLIENT_CERTIFICATE_PASSWORD",
                    "AZURE_CLIENT_SECRET",
                    "AZURE_PASSWORD",
                ]);
                self.files(&["AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_FEDERATED_TOKEN_FILE"]);
            }
            Cloud::Google => {
                self.variable("CLOUDSDK_AUTH_ACCESS_TOKEN");
                self.files(&["GOOGLE_APPLICATION_CREDENTIALS"]);
            }
        }
    }

    /// Adds the variables that hold a copy of a credential, such as the one that a header was made from.
    pub(super) fn finish(self) {
        let Credentials { variables, values, .. } = self.found;
        let tokens = || values.iter().filter(|value| is_like_token(value));
        for (name, held) in self.environment {
            if held.iter().any(|value| tokens().any(|token| value.contains(token))) {
                variables.insert(name);
            }
        }
    }
}

pub(super) fn tokens_in(login: &Value) -> Vec<String> {
    let ends = ["access", "key", "refresh", "secret", "token"];
    let in_field = |(name, value): (&String, &Value)| match value {
        Value::String(token) => {
            let is_token = ends.iter().any(|end| name.to_lowercase().ends_with(end))
                && token.len() >= SHORTEST_TOKEN
                // OpenCode's way to name a variable or a file.
                && !token.starts_with('{');
            Vec::from_iter(is_token.then(|| token.clone()))
        }
        nested => tokens_in(nested),
    };
    match login {
        Value::Array(items) => items.iter().flat_map(tokens_in).collect(),
        _ => fields(login).flat_map(in_field).collect(),
    }
}

fn is_true(value: &str) -> bool {
    ["1", "on", "true", "yes"].contains(&value.trim().to_lowercase().as_str())
}

fn names_credential(name: &str) -> bool {
    CREDENTIAL_WORDS.iter().any(|word| name.to_lowercase().contains(word))
}

fn is_like_token(value: &str) -> bool {
    value.len() >= SHORTEST_TOKEN
        && value.contains(|it: char| it.is_ascii_digit())
        && !value.contains(char::is_whitespace)
        && !value.starts_with(['/', '~'])
        && !value.contains("://")
}
