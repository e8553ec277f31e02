//! The user's permission rules for OpenCode, and what a project has set up for it.

use std::path::Path;

use serde_json::Value;

use super::{KIND, configs};
use crate::Setting;
use crate::hooks::{Checks, Dialect};
use crate::own_setup::rules::{self, Effect, Rule, Rules, Subject, wildcard};
use crate::own_setup::{Files, OwnSetup, ProjectSetup};
use crate::settings::{fields, text};

pub const OWN_SETUP: OwnSetup = OwnSetup {
    project,
    with_trust: "With trust, your own MCP servers also start in the project, where they can run its code outside the sandbox.",
    allow_rules: |files| rules::allowing(users_rules(files)),
};

/// OpenCode has plugins in place of hooks.
pub const NO_HOOKS: Dialect = Dialect {
    events: &[],
    adapt_input: |_, _| {},
    adapt_outcome: |_| {},
    is_plain_text_context: false,
};

/// The weakest first.
pub fn project_configs(files: &Files) -> Vec<Value> {
    let names = KIND.unsafe_project_files.iter().filter(|it| it.contains(".json"));
    let in_folder =
        |folder: &Path| Vec::from_iter(names.clone().map(|it| files.json(&folder.join(it))));
    files.folders_from_checkout().into_iter().flat_map(in_folder).collect()
}

fn project(files: &Files) -> ProjectSetup {
    let mut setup = ProjectSetup::default();
    // With trust, these files are no longer hidden from OpenCode in the folders above either.
    for folder in files.root.ancestors().filter(|it| !files.home.starts_with(it)) {
        for path in KIND.unsafe_project_files.iter().map(|it| folder.join(it)) {
            let config = files.json(&path);
            setup.add_setting((folder, files.read), "mcpServers", &config["mcp"]);
            for key in ["plugin", "plugins"] {
                setup.add_setting((folder, files.read), key, &config[key]);
            }
            let mut plugins = (files.list)(&path);
            plugins.sort();
            for plugin in plugins {
                let name = plugin.strip_prefix(files.root).unwrap_or(&plugin).display();
                let item =
                    format!("The plugin `{name}`, which runs inside OpenCode, with its token.");
                setup.add(name, [item], &(files.read)(&plugin).unwrap_or_default());
            }
        }
    }
    setup
}

pub fn checks(setting: &Setting) -> Checks {
    let files = &Files::of(setting);
    // A path outside the workspace must get past the rules for that, and then past those for its tool.
    let apart = |rules: Vec<Rule>| {
        <[Vec<Rule>; 2]>::from(
            rules.into_iter().partition::<Vec<_>, _>(|it| it.subject == Subject::Outside),
        )
    };
    let lists =
        [users_rules(files), rules_in(&project_configs(files), files)].into_iter().flat_map(apart);
    Checks { rules: Rules(lists.collect()), ..Checks::default() }
}

fn users_rules(files: &Files) -> Vec<Rule> {
    rules_in(&configs(files.home, files.environment, files.read), files)
}

/// The last rule that covers a call decides. Those of OpenCode's usual agent come after the others.
fn rules_in(configs: &[Value], files: &Files) -> Vec<Rule> {
    let of_agent = configs.iter().map(|it| &it["agent"]["build"]["permission"]);
    // The older `tools` switches one off. Its three for writing go together.
    let switched_off =
        configs.iter().flat_map(|it| fields(&it["tools"])).filter(|it| it.1 == false);
    let deny = |(tool, _): (&String, _)| {
        rule(if ["write", "patch"].contains(&&**tool) { "edit" } else { tool }, "*", "deny", files)
    };
    let mut rules = Vec::from_iter(switched_off.map(deny));
    for permission in configs.iter().map(|it| &it["permission"]).chain(of_agent) {
        for (tool, patterns) in spread(permission) {
            rules.extend(
                spread(patterns)
                    .into_iter()
                    .map(|(pattern, action)| rule(tool, pattern, text(action), files)),
            );
        }
    }
    rules.reverse();
    rules
}

/// A word alone stands for `{ "*": word }`.
fn spread(value: &Value) -> Vec<(&str, &Value)> {
    let alone = value.is_string().then_some(("*", value));
    alone.into_iter().chain(fields(value).map(|(key, it)| (&**key, it))).collect()
}

fn rule(tool: &str, pattern: &str, action: &str, files: &Files) -> Rule {
    let effect = match action {
        "allow" => Effect::Allow,
        "deny" => Effect::Deny,
        _ => Effect::Ask,
    };
    let in_home = pattern.strip_prefix("~/").or(pattern.strip_prefix("$HOME/"));
    let whole =
        in_home.map_or(pattern.into(), |it| files.home.join(it).to_string_lossy().into_owned());
    // A final ` *` also covers the command with no arguments.
    let bare = whole.strip_suffix(" *");
    let expression =
        bare.map_or(wildcard(&whole), |it| format!("{}|{}", wildcard(&whole), wildcard(it)));
    let (covered, subject) = if tool == "external_directory" {
        ("*", Subject::Outside)
    } else {
        (tool, Subject::Target)
    };
    let mut rule =
        Rule::new(&format!("{tool}: {pattern}"), effect, covered, (subject, &expression));
    let meaning = bare.map_or(("exact", pattern), |it| ("command", it));
    rule.meaning =
        (tool == "bash" && !meaning.1.contains(['*', '?'])).then(|| (meaning.0, meaning.1.into()));
    rule
}
