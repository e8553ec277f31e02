use std::path::Path;

use super::{Credentials, Running, Sources};
use crate::{Environment, kind};

const SECRET: &str = "dummy-0123456789-0123456789";

/// Each home folder is one way to set the agents up.
fn read(file: &Path) -> Option<Vec<u8>> {
    let text = match file.to_str()? {
        "/bedrock/.claude/settings.json" => r#"{"env":{"CLAUDE_CODE_USE_BEDROCK":1}}"#,
        "/bedrock/.codex/config.toml" => "model_provider = 'amazon-bedrock'",
        "/bedrock/.config/opencode/opencode.jsonc" => {
            "{ // Mine\n\"model\": \"amazon-bedrock/x\", }"
        }
        "/vertex/.gemini/settings.json" => r#"{"security":{"auth":{"selectedType":"vertex-ai"}}}"#,
        "/named/.claude/settings.json" => r#"{"apiKeyHelper":"echo ${FOR_HELPER} $HOME"}"#,
        "/named/.codex/config.toml" => {
            "[model_providers.a]\nenv_key = 'FOR_CODEX'\nenv_http_headers = { X-A = 'FOR_HEADER', X-User = 'USER' }\n\
             [model_providers.b]\nenv_key = 'GITHUB_TOKEN'"
        }
        "/named/.config/opencode/opencode.json" => {
            r#"{"provider":{"a":{"env":["LISTED"],"options":{"headers":{"X":"Bearer {env:FOR_OPENCODE}"}}}},
                "mcp":{"a":{"environment":{"A":"{env:GH_TOKEN}"}}}}"#
        }
        "/stored/.claude/settings.json" => r#"{"env":{"ANTHROPIC_FOUNDRY_API_KEY":"in-settings"}}"#,
        "/stored/.codex/.env" => "export FOR_CODEX='in-codex-env'",
        "/stored/.codex/config.toml" => {
            "[model_providers.a]\nenv_key = 'FOR_CODEX'\nexperimental_bearer_token = 'in-config'"
        }
        "/stored/.gemini/.env" => "\u{feff}GEMINI_API_KEY=in-gemini-env\r\nOTHER=setting\r\n",
        "/stored/.config/opencode/opencode.json" => {
            r#"{"provider":{"a":{"options":{"apiKey":"{file:~/key}","region":"setting"}}}}"#
        }
        "/stored/key" => "in-file\n",
        "/project/.claude/settings.json" => r#"{"env":{"ANTHROPIC_API_KEY":"in-project"}}"#,
        "/account.json" => r#"{"private_key":"in-a-service-account-file"}"#,
        _ => return None,
    };
    Some(text.into())
}

/// A variable with no `=` holds a secret of its own.
fn find(agent: &str, home: &str, variables: &str, adjust: fn(Running) -> Running) -> Credentials {
    let variable = |word: &str| match word.split_once('=') {
        Some((name, value)) => (name.into(), value.replace('␣', " ").into()),
        None => (word.into(), format!("{word}-{SECRET}").into()),
    };
    let environment: Environment = variables.split(' ').map(variable).collect();
    let kind = kind(agent).unwrap();
    let running = Running { kind, model: None, arguments: &[], trusted_project: None };
    let running = Some(adjust(running));
    Credentials::find(Sources { home: home.as_ref(), environment: &environment, read, running })
}

#[test]
fn a_variable_is_hidden_only_where_it_is_an_agents_credential() {
    let aws = "AWS_SECRET_ACCESS_KEY";
    let google = "GOOGLE_APPLICATION_CREDENTIALS";
    for (agent, home, switches, hidden, kept) in [
        ("claude", "/plain", "", "ANTHROPIC_AWS_API_KEY ACP_API_KEY", "GH_TOKEN GROQ_API_KEY"),
        ("codex", "/plain", "", "ANTHROPIC_CUSTOM_HEADERS GEMINI_CLI_CUSTOM_HEADERS", aws),
        ("claude", "/plain", "CLAUDE_CODE_USE_BEDROCK=1", aws, google),
        ("claude", "/plain", "CLAUDE_CODE_USE_BEDROCK=0", "", aws),
        ("claude", "/plain", "CLAUDE_CODE_USE_BEDROCK=1 CLAUDE_CODE_SKIP_BEDROCK_AUTH=1", "", aws),
        ("claude", "/plain", "CLAUDE_CODE_USE_BEDROCK=1", "AWS_BEARER_TOKEN_BEDROCK", aws),
        ("claude", "/plain", "CLAUDE_CODE_USE_VERTEX=true", google, aws),
        ("claude", "/plain", "CLAUDE_CODE_USE_FOUNDRY=1", "AZURE_CLIENT_SECRET", aws),
        ("claude", "/bedrock", "", aws, ""),
        ("codex", "/bedrock", "", aws, ""),
        ("opencode", "/bedrock", "", aws, "GITHUB_TOKEN HF_TOKEN"),
        ("gemini", "/bedrock", "", "", aws),
        ("gemini", "/vertex", "", google, aws),
        ("claude", "/vertex", "", "", google),
        ("opencode", "/plain", "", "GROQ_API_KEY FRIENDLI_TOKEN", "GITHUB_TOKEN"),
        ("claude", "/named", "", "FOR_HELPER FOR_CODEX FOR_HEADER", "GITHUB_TOKEN USER=me HOME=/h"),
        ("claude", "/named", "", "FOR_OPENCODE LISTED", "GH_TOKEN"),
        ("codex", "/named", "", "GITHUB_TOKEN", "GH_TOKEN"),
        ("claude", "/plain", "", "ANTHROPIC_BASE_URL=http://me:password@localhost", ""),
        ("claude", "/plain", "", "", "ANTHROPIC_BASE_URL=http://localhost"),
    ] {
        let found = find(agent, home, &format!("{switches} {hidden} {kept}"), |it| it);
        for (words, expected) in [(hidden, true), (kept, false)] {
            for name in words.split_whitespace().filter_map(|word| word.split('=').next()) {
                let case = format!("{name} for {agent} in {home} with {switches}");
                assert_eq!(found.variables.contains(name), expected, "{case}");
            }
        }
    }
}

#[test]
fn the_model_and_the_arguments_choose_a_provider_too() {
    let copilot = find("opencode", "/plain", "GITHUB_TOKEN", |it| Running {
        model: Some("github-copilot/x"),
        ..it
    });
    assert!(copilot.variables.contains("GITHUB_TOKEN"));
    let named = find("codex", "/plain", "MINE", |it| Running {
        arguments: vec!["-c".into(), "model_providers.a.env_key=MINE".into()].leak(),
        ..it
    });
    assert!(named.values.contains(&format!("MINE-{SECRET}")));
}

#[test]
fn a_token_in_a_header_is_known_by_itself_and_a_setting_in_one_is_not() {
    let headers =
        format!("ANTHROPIC_CUSTOM_HEADERS=X-Team:␣platform\nAuthorization:␣Bearer␣{SECRET}");
    let found = find("claude", "/plain", &format!("{headers} COPY={SECRET}"), |it| it);
    assert_eq!(Vec::from_iter(found.values), [format!("Bearer {SECRET}"), SECRET.into()]);
    assert!(found.variables.contains("COPY"));
}

#[test]
fn credentials_in_files_are_known_but_not_those_of_an_untrusted_project() {
    let stored = ["in-codex-env", "in-config", "in-file", "in-gemini-env", "in-settings"];
    let found = find("claude", "/stored", "A=b", |it| it);
    assert_eq!(Vec::from_iter(found.values), stored);
    assert_eq!(Vec::from_iter(found.files), [Path::new("/stored/key")]);

    let trusted = find("claude", "/plain", "A=b", |it| Running {
        trusted_project: Some("/project".as_ref()),
        ..it
    });
    assert_eq!(Vec::from_iter(trusted.values), ["in-project"]);

    let account =
        find("gemini", "/vertex", "GOOGLE_APPLICATION_CREDENTIALS=/account.json", |it| it);
    assert_eq!(Vec::from_iter(account.values), ["in-a-service-account-file"]);
}

#[test]
fn both_halves_of_an_oauth_login_are_known() {
    let login = format!(r#"{{"a":{{"type":"oauth","access":"a{SECRET}","refresh":"r{SECRET}"}}}}"#);
    assert_eq!(
        Credentials::in_login(login.as_bytes()),
        ["a", "r"].map(|it| format!("{it}{SECRET}"))
    );
}
