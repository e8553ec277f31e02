//! The user's hooks, rules and `notify` program for Codex, and a project's.

use std::path::{Path, PathBuf};

use regex_lite::Regex;
use serde_json::{Value, json};

use super::launch::own_folder;
use super::wire::Hook;
use crate::Setting;
use crate::hooks::{self, Checks, Configured, Dialect, Moment};
use crate::own_setup::rules::{self, Effect, Rule, Rules};
use crate::own_setup::{Files, OwnSetup, ProjectSetup};
use crate::settings::{self, list, text};

pub const OWN_SETUP: OwnSetup = OwnSetup {
    project,
    with_trust: "With trust, Codex also runs `git status` with this repository's settings, and your own MCP servers start in the project. \
        Both can run the project's code outside the sandbox.",
    allow_rules: |files| rules::allowing(rules_in(files, &users_folder(files))),
};

pub const DIALECT: Dialect = Dialect {
    events: &[
        ("SessionStart", Moment::Start),
        ("UserPromptSubmit", Moment::Prompt),
        ("PreToolUse", Moment::BeforeTool),
        ("PermissionRequest", Moment::Asking),
        ("PostToolUse", Moment::AfterTool),
        ("Stop", Moment::Stop),
        (NOTIFY, Moment::Done),
    ],
    adapt_input,
    adapt_outcome: |_| {},
    is_plain_text_context: true,
};

pub const SHELL_TOOL: &str = "Bash";
const NOTIFY: &str = "notify";
const ADMINS_FOLDER: &str = "/etc/codex";
/// The most commands that the alternatives in one rule's pattern are spelled out to. The rest of a longer one is left open.
const PREFIXES: usize = 256;

fn users_folder(files: &Files) -> PathBuf {
    own_folder(files.home, files.environment)
}

/// The weakest first.
pub fn project_configs(files: &Files) -> Vec<Value> {
    files.folders_from_checkout().into_iter().map(|folder| config_in(files, folder)).collect()
}

fn config_in(files: &Files, folder: &Path) -> Value {
    files.toml(&folder.join(".codex/config.toml"))
}

fn hooks_in(files: &Files, folder: &Path) -> [Value; 2] {
    let file = files.json(&folder.join(".codex/hooks.json"));
    [file, config_in(files, folder)].map(|it| it["hooks"].clone())
}

fn project(files: &Files) -> ProjectSetup {
    let mut setup = ProjectSetup::default();
    for folder in files.folders_from_checkout() {
        let place = (folder, files.read);
        for hooks in hooks_in(files, folder) {
            setup.add_setting(place, "hooks", &hooks);
        }
        setup.add_setting(place, "mcp_servers", &config_in(files, folder)["mcp_servers"]);
    }
    setup
}

/// `listed` are the hooks that Codex has found.
pub fn checks(setting: &Setting, listed: &[Hook]) -> Checks {
    let files = &Files::of(setting);
    let config = files.toml(&users_folder(files).join("config.toml"));
    let mut checks = Checks::default();
    if config["features"]["hooks"] != false {
        for hook in listed.iter().filter(|it| it.source == "user" && *it.enabled) {
            let configured = users_hook(hook);
            match hook.trust_status.as_str() {
                "trusted" => checks.hooks.push(configured),
                _ => checks.notes.push(format!(
                    "{} does not run until you have reviewed it with `/hooks` in Codex's own terminal.",
                    configured.subject()
                )),
            }
        }
        let trusted = files.folders_from_checkout().into_iter().filter(|_| setting.trusts_origin);
        for hooks in trusted.flat_map(|folder| hooks_in(files, folder)) {
            checks
                .hooks
                .extend(hooks::entries(&hooks).map(|it| Configured::of("the project's", it)));
        }
    }
    for hook in &mut checks.hooks {
        hook.matcher = exact_if_plain(&hook.matcher);
    }
    checks.hooks.extend(notifier(&config));

    let projects = files.folders_from_checkout().into_iter().map(|it| it.join(".codex"));
    let folders = [users_folder(files), ADMINS_FOLDER.into()].into_iter().chain(projects);
    let mut all =
        Vec::from_iter(folders.flat_map(|it| rules_in(files, &it)).chain(required_rules(files)));
    // The strictest rule wins.
    all.sort_by_key(|it| std::cmp::Reverse(it.effect));
    Checks { rules: Rules(vec![all]), ..checks }
}

fn users_hook(hook: &Hook) -> Configured {
    let mut event = hook.event_name.0.clone();
    if let Some(first) = event.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    let entry = json!({ "type": *hook.handler_type, "command": hook.command, "timeout": *hook.timeout_sec, "async": *hook.r#async });
    Configured::of("your", (&event, hook.matcher.as_deref().unwrap_or_default(), &entry))
}

/// Codex takes a matcher such as `Edit|Write` for a list of whole names.
fn exact_if_plain(matcher: &str) -> String {
    let is_plain = !matcher.is_empty()
        && matcher.chars().all(|it| it.is_ascii_alphanumeric() || "_|".contains(it));
    if is_plain { format!("^({matcher})$") } else { matcher.into() }
}

/// It is given its input as a last argument.
fn notifier(config: &Value) -> Option<Configured> {
    let line =
        shlex::try_join(list(&config[NOTIFY]).iter().map(text)).ok().filter(|it| !it.is_empty())?;
    let hook = Configured::of("your", (NOTIFY, "", &json!({ "type": "command", "command": line })));
    Some(Configured { script: Ok(format!(r#"{line} "$(cat)""#)), only_notifies: true, ..hook })
}

fn adapt_input(moment: Moment, input: &mut Value) {
    if moment == Moment::Done {
        *input = json!({
            "type": "agent-turn-complete",
            "thread-id": input["session_id"],
            "turn-id": input["turn_id"],
            "cwd": input["cwd"],
            "input-messages": [input["prompt"]],
            "last-assistant-message": input["last_assistant_message"],
        });
    }
}

fn rules_in(files: &Files, folder: &Path) -> Vec<Rule> {
    let texts = files.ending_in(&folder.join("rules"), "rules");
    texts.iter().flat_map(|it| parse(&settings::text_in(files.read, it))).collect()
}

fn required_rules(files: &Files) -> Vec<Rule> {
    let required = files.toml(&Path::new(ADMINS_FOLDER).join("requirements.toml"));
    let word = |it: &Value| {
        if it["token"].is_string() { it["token"].clone() } else { it["any_of"].clone() }
    };
    let rules = |it: &Value| {
        prefix_rules(&list(&it["pattern"]).iter().map(word).collect(), text(&it["decision"]))
    };
    list(&required["rules"]["prefix_rules"]).iter().flat_map(rules).collect()
}

/// Reads the calls of `prefix_rule`. The file is Starlark, but a list of words in it is also JSON, loosely written.
fn parse(file: &str) -> Vec<Rule> {
    let string = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;
    let token = format!(r#"{string}|#.*|\bprefix_rule\s*\(|\b\w+\s*=|[\[\](),]"#);
    let Ok(token) = Regex::new(&token) else { return Vec::new() };
    // For each call, the text of each argument.
    let mut calls: Vec<Vec<(&str, String)>> = Vec::new();
    // How many brackets of such a call are open. Other functions have a `decision` too.
    let mut depth = 0;
    for token in token.find_iter(file).map(|it| it.as_str()).filter(|it| !it.starts_with('#')) {
        if token.starts_with("prefix_rule") {
            calls.push(vec![("pattern", String::new())]);
            depth = 1;
            continue;
        }
        let Some(call) = calls.last_mut().filter(|_| depth > 0) else { continue };
        match (token, token.strip_suffix('='), call.last_mut()) {
            ("(", ..) => depth += 1,
            (")", ..) => depth -= 1,
            (_, Some(name), _) => call.push((name.trim(), String::new())),
            (_, None, Some((_, argument))) => argument.push_str(token),
            (_, None, None) => {}
        }
    }
    let rules = |call: &Vec<(&str, String)>| {
        let argument = |name| {
            call.iter()
                .rfind(|it| it.0 == name)
                .map(|it| settings::parse(it.1.trim_end_matches(',')))
        };
        prefix_rules(
            &argument("pattern").unwrap_or_default(),
            argument("decision").as_ref().map_or("allow", text),
        )
    };
    calls.iter().flat_map(rules).collect()
}

/// Each word of `pattern` may be a list of alternatives.
fn prefix_rules(pattern: &Value, decision: &str) -> Vec<Rule> {
    let mut effect = match decision {
        "allow" => Effect::Allow,
        "forbidden" => Effect::Deny,
        _ => Effect::Ask,
    };
    let mut prefixes = vec![String::new()];
    for word in list(pattern) {
        let words = Vec::from_iter(word.as_str().into_iter().chain(list(word).iter().map(text)));
        if prefixes.len() * words.len() > PREFIXES {
            effect = Effect::Ask;
            break;
        }
        // A word with a space in it reads as one word here too.
        let longer = |start: &String| {
            Vec::from_iter(words.iter().map(|it| format!("{start} {}", it.replace(' ', "_"))))
        };
        prefixes = prefixes.iter().flat_map(longer).collect();
    }
    let is_plain = !pattern.to_string().contains([' ', '\\']);
    let rule = |prefix: &String| {
        let mut rule = Rule::of_prefix(effect, SHELL_TOOL, prefix);
        rule.meaning.take_if(|_| !is_plain);
        rule
    };
    prefixes.iter().filter(|it| !it.is_empty()).map(rule).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_are_read_as_people_write_them() {
        let file = r#"
            # prefix_rule(pattern=["old"], decision="forbidden")
            prefix_rule(pattern=["cargo", "test"], decision="allow")
            prefix_rule(
                pattern = ['gh', ["pr", "issue"], "close"],  # Not (yet) ours.
                decision = "forbidden",
                justification = "Use decision=\"allow\" (later)",
                match = [["gh", "pr", "close", "1"]],
            )
            network_rule(host="example.com", protocol="https", decision="allow")
            prefix_rule(["ls"])
            prefix_rule(decision="prompt", pattern=["rm"])
        "#;
        let rules =
            parse(file).into_iter().map(|it| format!("{:?} {}", it.effect, it.meaning.unwrap().1));
        let expected =
            ["Allow cargo test", "Deny gh pr close", "Deny gh issue close", "Allow ls", "Ask rm"];
        assert_eq!(Vec::from_iter(rules), expected);
    }
}
