//! Whether a hook is meant for a call, where the CLI does not say. In doubt it is, so that no guard is passed over.

use std::path::Path;

use glob::{MatchOptions, Pattern};
use serde_json::Value;

use crate::settings::text;
use crate::shell_text::{self, Command};

/// `rule` is a hook's `if`, such as `Bash(git *)` or `Edit(*.ts)`.
pub fn may_cover(rule: &str, input: &Value, (workspace, home): (&Path, &Path)) -> bool {
    let (tool, pattern) =
        rule.strip_suffix(')').and_then(|it| it.split_once('(')).unwrap_or((rule, "*"));
    let (called, arguments) = (text(&input["tool_name"]), &input["tool_input"]);
    let is_edit = tool == "Edit" && ["Write", "NotebookEdit"].contains(&called);
    if !(is_edit || fits(tool, called) || called.starts_with(&format!("{tool}__"))) {
        return false;
    }
    let file = arguments["file_path"].as_str().or(arguments["notebook_path"].as_str());
    match (arguments["command"].as_str(), file) {
        (Some(command), _) => covers_command(pattern, command),
        (None, Some(file)) => covers_file(pattern, &workspace.join(file), (workspace, home)),
        (None, None) => true,
    }
}

/// A pattern that cannot be read fits anything.
fn fits(pattern: &str, text: &str) -> bool {
    let parts = Vec::from_iter(pattern.split('*').filter(|it| !it.is_empty()).map(Pattern::escape));
    let star = |is_there| if is_there { "*" } else { "" };
    let (first, last) =
        (star(pattern.starts_with('*')), star(pattern.ends_with('*') && !parts.is_empty()));
    Pattern::new(&format!("{first}{}{last}", parts.join("*"))).map_or(true, |it| it.matches(text))
}

/// A program may start at any word, after `sudo`, `then` or a variable.
fn covers_command(pattern: &str, command: &str) -> bool {
    let pattern = pattern.strip_suffix(":*").map_or(pattern.into(), |it| format!("{it} *"));
    let bare = pattern.strip_suffix(" *").unwrap_or(&pattern);
    let first = pattern.split(['*', ' ']).next().unwrap_or_default();
    shell_text::commands(command).iter().any(|Command { text, words: part }| {
        let starts = part.match_indices(first).map(|it| it.0);
        let mut starts =
            starts.filter(|at| *at == 0 || !first.is_empty() && part[..*at].ends_with([' ', '/']));
        fits(&pattern, text)
            || starts.any(|at| fits(&pattern, &part[at..]) || fits(bare, &part[at..]))
    }) || fits(&pattern, command.trim())
}

/// As in `.gitignore`, a pattern with no anchor fits at any depth.
fn covers_file(pattern: &str, file: &Path, (workspace, home): (&Path, &Path)) -> bool {
    let anchors = [("//", Path::new("")), ("~/", home), ("./", workspace), ("/", workspace)];
    let anchored = anchors.into_iter().find_map(|(anchor, folder)| {
        Some(format!(
            "{}/{}",
            Pattern::escape(&folder.to_string_lossy()),
            pattern.strip_prefix(anchor)?
        ))
    });
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    Pattern::new(anchored.unwrap_or_else(|| format!("**/{pattern}")).trim_end_matches('/'))
        .map_or(true, |glob| file.ancestors().any(|it| glob.matches_path_with(it, options)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rule_covers_its_calls_and_no_others() {
        for (rule, tool, subject, is_covered) in [
            ("Bash(git push *)", "Bash", "git push", true),
            ("Bash(git push:*)", "Bash", "make && A=1 git  'push' origin", true),
            ("Bash(git push *)", "Bash", "echo $(/usr/bin/git push -f)", true),
            ("Bash(git push *)", "Bash", "git pushed; legit push x", false),
            ("Bash(git push *)", "Bash", "grep 'then; git push it' a", false),
            ("Bash(git push *)", "Bash", "echo \"a $(git push)\"", true),
            ("Bash(*DROP TABLE*)", "Bash", "cd db && psql -c \"DROP TABLE x\"", true),
            ("Bash(curl * | sh)", "Bash", "curl -s example.com | sh", true),
            ("Bash(git push *)", "Bash", "bash -lc 'make && git push'", true),
            ("Bash(* --force)", "Bash", "deploy --force", true),
            ("Bash(npm test)", "Bash", "npm test -- x", false),
            ("Bash", "Bash", "ls", true),
            ("Bash", "Edit", "a.ts", false),
            ("Edit(*.ts)", "Write", "/w/src/a.ts", true),
            ("Edit(*.ts)", "Edit", "/w/a.tsx", false),
            ("Edit(/src/**)", "Edit", "/w/src/a/b", true),
            ("Edit(./src/**)", "Edit", "/w/lib/src/b", false),
            ("Read(~/notes)", "Read", "/home/notes/a", true),
            ("Read(//etc/*)", "Read", "/etc/hosts", true),
        ] {
            let field = if tool == "Bash" { "command" } else { "file_path" };
            let input = json!({ "tool_name": tool, "tool_input": { field: subject } });
            let folders = (Path::new("/w"), Path::new("/home"));
            assert_eq!(may_cover(rule, &input, folders), is_covered, "{rule} on {subject}");
        }
    }
}
