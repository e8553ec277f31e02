//! The allow rules that the user has given Claude Code, in Countersign's terms.

use std::path::Path;

use super::launch::own_folder;
use super::settings_files::{LOCAL, repository};
use crate::own_setup::{AllowRule, Files};
use crate::settings::list;

/// The project's shared settings are someone else's, so they do not count.
pub fn allow_rules(files: &Files) -> Vec<AllowRule> {
    let Files { root, home, environment, .. } = *files;
    let own = own_folder(home, environment);
    let mut rules = Vec::new();
    let local =
        [root.to_owned()].into_iter().chain(repository(files)).map(|it| (it.join(LOCAL), root));
    for (file, base) in [(own.join("settings.json"), &*own)].into_iter().chain(local) {
        let settings = files.json(&file);
        let texts = list(&settings["permissions"]["allow"]).iter().filter_map(|it| it.as_str());
        rules.extend(texts.map(|text| AllowRule {
            text: text.into(),
            local_file: (base == root).then_some(LOCAL),
            meaning: meaning(text, base, home),
        }));
    }
    rules
}

/// `base` is what a path with one leading slash starts from.
fn meaning(rule: &str, base: &Path, home: &Path) -> Option<(&'static str, String)> {
    let Some((tool, inside)) = rule.strip_suffix(')').and_then(|it| it.split_once('(')) else {
        let is_one_tool =
            rule == "WebSearch" || rule.starts_with("mcp__") && rule.matches("__").count() > 1;
        return (is_one_tool && !rule.contains('*')).then(|| ("tool", rule.into()));
    };
    let inside = inside.replace("\\(", "(").replace("\\)", ")");
    let (kind, pattern) = match tool {
        "Bash" => match inside.strip_suffix(":*").or(inside.strip_suffix(" *")) {
            Some(start) => ("command", start.into()),
            None => ("exact", inside),
        },
        "WebFetch" => ("fetch", inside.strip_prefix("domain:")?.into()),
        "Read" | "Edit" | "Write" => {
            let path = inside.strip_suffix("/**").unwrap_or(&inside);
            let anchors = [("//", Path::new("/")), ("~/", home), ("/", base), ("", Path::new(""))];
            let path = anchors
                .into_iter()
                .find_map(|(anchor, folder)| Some(folder.join(path.strip_prefix(anchor)?)))?;
            (if tool == "Read" { "read" } else { "edit" }, path.to_str()?.into())
        }
        _ => return None,
    };
    Some((kind, pattern)).filter(|(_, pattern): &(_, String)| !pattern.contains('*'))
}
