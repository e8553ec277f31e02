//! The user's hooks and policies for Gemini CLI, and a project's.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_core::hook::Outcome;
use countersign_core::visible;
use serde_json::{Value, json};

use super::{DIALECT, own_folder, project_settings, users_settings};
use crate::Setting;
use crate::acp::tools::ToolCall;
use crate::hooks::{self, Checks, Configured, Dialect, Moment, Tool};
use crate::own_setup::rules::{self, Effect, Rule, Rules, Subject};
use crate::own_setup::{AllowRule, Files};
use crate::settings::{fields, list, text};

pub const SHELL_TOOL: &str = "run_shell_command";
const NOTIFICATION: &str = "Notification";
/// Each tells a hook where the project is.
const FOLDER_VARIABLES: [&str; 3] = ["GEMINI_PROJECT_DIR", "GEMINI_CWD", "CLAUDE_PROJECT_DIR"];
/// An administrator's settings.
const SYSTEM_FILE: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli/settings.json"
} else {
    "/etc/gemini-cli/settings.json"
};

pub const HOOKS: Dialect = Dialect {
    events: &[
        ("SessionStart", Moment::Start),
        ("BeforeAgent", Moment::Prompt),
        ("BeforeTool", Moment::BeforeTool),
        (NOTIFICATION, Moment::Asking),
        ("AfterTool", Moment::AfterTool),
        ("AfterAgent", Moment::Stop),
    ],
    adapt_input,
    adapt_outcome,
    is_plain_text_context: false,
};

pub fn all(setting: &Setting) -> Checks {
    let files = &Files::of(setting);
    let (users, projects) = (users_settings(files), project_settings(files));
    let project_folder = files.in_project(".gemini");
    let rules = vec![
        rules_of(files, &users, Some(own_folder(files.home, files.environment))),
        rules_of(files, &projects, project_folder),
    ];

    let mut sources = vec![("your", users)];
    sources.extend(setting.trusts_origin.then_some(("the project's", projects)));
    sources.push(("your administrator's", files.json(Path::new(SYSTEM_FILE))));
    let is_on =
        sources.iter().rev().find_map(|it| it.1["hooksConfig"]["enabled"].as_bool()) != Some(false);
    let disabled =
        Vec::from_iter(sources.iter().flat_map(|it| list(&it.1["hooksConfig"]["disabled"])));
    let workspace = setting.workspace.to_string_lossy();
    let mut hooks = Vec::new();
    for (owner, settings) in sources.iter().filter(|_| is_on) {
        for (event, matcher, entry) in hooks::entries(&settings["hooks"]) {
            if disabled.contains(&entry.get("name").unwrap_or(&entry["command"])) {
                continue;
            }
            let folders = FOLDER_VARIABLES.map(|it| (it.into(), workspace.to_string()));
            let own = fields(&entry["env"]).map(|(name, it)| (name.clone(), text(it).into()));
            let hook = Configured::of(
                owner,
                (event, if event == NOTIFICATION { "" } else { matcher }, entry),
            );
            hooks.push(Configured {
                script: hook.script.map(|it| with_quoted_folder(&it, &setting.workspace)),
                variables: folders.into_iter().chain(own).collect(),
                patience: hooks::patience(
                    entry["timeout"].as_f64().map(|milliseconds| milliseconds / 1000.0),
                ),
                is_in_background: event == NOTIFICATION,
                only_notifies: event == NOTIFICATION
                    && *owner == "your"
                    && !FOLDER_VARIABLES.iter().any(|it| entry.to_string().contains(it)),
                ..hook
            });
        }
    }
    let extensions = (files.list)(&own_folder(files.home, files.environment).join("extensions"));
    let with_hooks =
        extensions.iter().filter(|it| (files.read)(&it.join("hooks/hooks.json")).is_some());
    let note = |it: &PathBuf| {
        format!("Extensions are off, so the hooks in {} do not run.", visible::path(it))
    };
    Checks { hooks, rules: Rules(rules), notes: with_hooks.map(note).collect() }
}

/// Gemini CLI puts the folder in as one word, so people leave these variables unquoted.
fn with_quoted_folder(script: &str, workspace: &Path) -> String {
    let folder = crate::paths::quoted(workspace);
    let fill = |script: String, name| match script.contains(&format!("\"${name}")) {
        true => script,
        false => script.replace(&format!("${name}"), &folder),
    };
    FOLDER_VARIABLES.into_iter().fold(script.into(), fill)
}

fn adapt_input(moment: Moment, input: &mut Value) {
    input["timestamp"] = humantime::format_rfc3339_millis(SystemTime::now()).to_string().into();
    input["transcript_path"] = "".into();
    match moment {
        Moment::Asking => {
            input["notification_type"] = "ToolPermission".into();
            input["message"] =
                format!("Tool {} requires your approval", text(&input["tool_name"])).into();
            input["details"] = input["tool_input"].take();
        }
        Moment::AfterTool => {
            let output = input["tool_response"].take();
            input["tool_response"] = json!({ "llmContent": output, "returnDisplay": output });
        }
        Moment::Stop => input["prompt_response"] = input["last_assistant_message"].take(),
        _ => {}
    }
}

/// Gemini CLI reads a hook's errors if it has no output. Text that is not JSON blocks, with any code but 0 or 1.
fn adapt_outcome(outcome: &mut Outcome) {
    let said =
        if outcome.output.trim_ascii().is_empty() { &outcome.errors } else { &outcome.output }
            .trim_ascii()
            .to_vec();
    if serde_json::from_slice::<Value>(&said).is_ok() {
        outcome.output = said;
    } else if outcome.code > 1 && outcome.hindrance.is_none() && !said.is_empty() {
        (outcome.code, outcome.errors) = (hooks::BLOCKS, said);
    }
}

/// Over ACP, Gemini CLI does not send a call's arguments, so they are put together from what it shows of the call.
pub fn as_tool(call: &ToolCall, workspace: &Path) -> Tool {
    let name = (DIALECT.tool_name)(call);
    let input = match (call.diff(), call.location()) {
        _ if call.is_command() => {
            json!({ "command": call.command(), "dir_path": call.cwd(workspace).to_string_lossy() })
        }
        (Some((path, old, new)), _) if name == "replace" => {
            let (old, new) = changed_lines(&old, &new);
            json!({ "file_path": path, "old_string": old, "new_string": new })
        }
        (Some((path, _, new)), _) => json!({ "file_path": path, "content": new }),
        (None, Some(path)) if call.kind == "read" => json!({ "file_path": path }),
        (None, Some(path)) => json!({ "dir_path": path }),
        (None, None) => {
            return Tool {
                lacks_arguments: true,
                ..Tool::new(name, json!({ "description": call.title }))
            };
        }
    };
    Tool::new(name, input)
}

/// The two texts without the lines that they start and end with alike.
fn changed_lines(old: &str, new: &str) -> (String, String) {
    let [old, new] = [old, new].map(|it| Vec::from_iter(it.split_inclusive('\n')));
    let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let end = old[start..]
        .iter()
        .rev()
        .zip(new[start..].iter().rev())
        .take_while(|(old, new)| old == new)
        .count();
    (old[start..old.len() - end].concat(), new[start..new.len() - end].concat())
}

pub fn allow_rules(files: &Files) -> Vec<AllowRule> {
    rules::allowing(rules_of(
        files,
        &users_settings(files),
        Some(own_folder(files.home, files.environment)),
    ))
}

/// The rules in one settings file and in the `policies` of its `folder`, in the order that Gemini CLI tries them.
fn rules_of(files: &Files, settings: &Value, folder: Option<PathBuf>) -> Vec<Rule> {
    let policies = folder.iter().flat_map(|it| files.ending_in(&it.join("policies"), "toml"));
    let mut policies =
        Vec::from_iter(policies.flat_map(|it| list(&files.toml(&it)["rule"]).to_vec()));
    let applies = |it: &Value| {
        it["interactive"] != false
            && it["modes"].as_array().is_none_or(|it| it.contains(&json!("default")))
    };
    policies.retain(applies);
    let mut ranked = Vec::new();
    for (key, effect, priority) in [
        ("exclude", Effect::Deny, 400),
        ("confirmationRequired", Effect::Ask, 350),
        ("allowed", Effect::Allow, 300),
    ] {
        ranked.extend(
            list(&settings["tools"][key])
                .iter()
                .map(|it| (priority, listed_rule(text(it), effect))),
        );
    }
    for policy in &policies {
        let priority = policy["priority"].as_u64().unwrap_or_default();
        ranked.extend(policy_rules(policy).into_iter().map(|rule| (priority, rule)));
    }
    ranked.sort_by_key(|(priority, rule)| std::cmp::Reverse((*priority, rule.effect)));
    ranked.into_iter().map(|it| it.1).collect()
}

/// An entry such as `write_file` or `run_shell_command(git push)`.
fn listed_rule(entry: &str, effect: Effect) -> Rule {
    match entry.strip_suffix(')').and_then(|it| it.split_once('(')) {
        Some((_, prefix)) => Rule::of_prefix(effect, SHELL_TOOL, prefix),
        None => Rule::new(entry, effect, entry, (Subject::Target, "")),
    }
}

fn policy_rules(policy: &Value) -> Vec<Rule> {
    let one_or_more = |key: &str| {
        Vec::from_iter(policy[key].as_str().into_iter().chain(list(&policy[key]).iter().map(text)))
    };
    let mut effect = match text(&policy["decision"]) {
        "allow" => Effect::Allow,
        "deny" => Effect::Deny,
        _ => Effect::Ask,
    };
    // ACP does not show a tool's annotations, so the rule may or may not cover a call.
    if policy["toolAnnotations"].is_object() {
        match effect {
            Effect::Allow => return Vec::new(),
            _ => effect = Effect::Ask,
        }
    }
    let mut tools = one_or_more("toolName");
    tools.extend(tools.is_empty().then_some("*"));
    let rules = |tool: &str| {
        let tool =
            policy["mcpName"].as_str().map_or(tool.into(), |server| format!("mcp_{server}_{tool}"));
        let rule = |subject, pattern: &str| {
            vec![Rule::new(
                format!("{tool} {pattern}").trim_end(),
                effect,
                &tool,
                (subject, pattern),
            )]
        };
        match (one_or_more("commandPrefix"), policy["commandRegex"].as_str()) {
            (prefixes, _) if !prefixes.is_empty() => {
                prefixes.iter().map(|it| Rule::of_prefix(effect, SHELL_TOOL, it)).collect()
            }
            (_, Some(pattern)) => rule(Subject::Target, &format!("^(?:{pattern})")),
            (_, None) => rule(Subject::Arguments, text(&policy["argsPattern"])),
        }
    };
    tools.into_iter().flat_map(rules).collect()
}
