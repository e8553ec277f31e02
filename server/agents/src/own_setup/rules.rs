//! An agent's own rules about calls, for an agent that Countersign keeps from applying them.

use std::path::Path;

use countersign_core::action::Action;
use countersign_core::visible;
use regex_lite::{Regex, escape};

use super::AllowRule;
use crate::hooks::Tool;
use crate::{Call, shell_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Allow,
    Ask,
    Deny,
}

/// What a rule's pattern, a regular expression, is looked for in.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    /// Each command of a shell line, a file's path or an address.
    Target,
    /// The call's arguments, as JSON.
    Arguments,
}

pub struct Rule {
    /// As the user would know it.
    text: String,
    pub effect: Effect,
    tool: Option<Regex>,
    subject: Subject,
    pattern: Option<Regex>,
    /// See [`AllowRule::meaning`].
    pub meaning: Option<(&'static str, String)>,
}

impl Rule {
    /// `tool` is a name, in which `*` stands for any text.
    pub fn new(
        text: &str,
        effect: Effect,
        tool: &str,
        (subject, pattern): (Subject, &str),
    ) -> Self {
        let (tool, pattern) = (Regex::new(&wildcard(tool)).ok(), Regex::new(pattern).ok());
        // A pattern that cannot be read may cover any call, so the user decides.
        let effect = if tool.is_some() && pattern.is_some() { effect } else { Effect::Ask };
        Self { text: visible::headline(text, 120), effect, tool, subject, pattern, meaning: None }
    }

    /// For the commands that start with these words.
    pub fn of_prefix(effect: Effect, tool: &str, prefix: &str) -> Self {
        let words = Vec::from_iter(prefix.split_whitespace()).join(" ");
        let rule = Self::new(
            &words,
            effect,
            tool,
            (Subject::Target, &format!("^{}( |$)", escape(&words))),
        );
        Self { meaning: Some(("command", words)), ..rule }
    }

    fn covers(&self, tool: &Tool, targets: &[&str]) -> bool {
        let fits = |pattern: &Option<Regex>, text: &str| {
            pattern.as_ref().is_none_or(|it| it.is_match(text))
        };
        [&*tool.name].iter().chain(tool.aliases).any(|name| fits(&self.tool, name))
            && match self.subject {
                Subject::Target => targets.iter().any(|it| fits(&self.pattern, it)),
                Subject::Arguments => fits(&self.pattern, &tool.input.to_string()),
            }
    }
}

/// The expression for a whole text, from a pattern in which `*` stands for any text and `?` for one character.
pub fn wildcard(pattern: &str) -> String {
    format!("(?s)^{}$", escape(pattern).replace("\\*", ".*").replace("\\?", "."))
}

/// In each list the first rule that covers a call decides. Among the lists the strictest does, so that a project's
/// cannot loosen the user's.
#[derive(Default)]
pub struct Rules(pub Vec<Vec<Rule>>);

impl Rules {
    /// With the text of the rule that decides.
    pub fn judge(&self, tool: &Tool, call: &Call, workspace: &Path) -> Option<(Effect, &str)> {
        let strictest = |targets: &[&str]| {
            let deciding =
                self.0.iter().filter_map(|rules| rules.iter().find(|it| it.covers(tool, targets)));
            deciding.map(|it| (it.effect, &*it.text)).max_by_key(|it| it.0)
        };
        let of_path = |path: &Path| {
            let relative = path.strip_prefix(workspace).unwrap_or(path);
            strictest(&[&path.to_string_lossy(), &relative.to_string_lossy()])
        };
        match call {
            Call::Other(Action::Command { line, .. }) => {
                let commands = shell_text::commands(line);
                let rulings = commands.iter().enumerate().filter_map(|(place, command)| {
                    let (effect, rule) = strictest(&[command, shell_text::from_program(command)])?;
                    let is_sure = place == 0 || !shell_text::may_hold_prose(line);
                    Some((if is_sure { effect } else { effect.min(Effect::Ask) }, rule))
                });
                rulings.max_by_key(|it| it.0)
            }
            Call::Move { path, to, .. } => of_path(path).max(of_path(to)),
            Call::Edit { path, .. } | Call::Delete { path } | Call::Read { path, .. } => {
                of_path(path)
            }
            Call::Other(Action::Fetch { url }) => strictest(&[url]),
            Call::Other(Action::Bookkeeping { .. }) => {
                strictest(&[""]).filter(|it| it.0 == Effect::Deny)
            }
            Call::Other(_) | Call::Elevated { .. } => strictest(&[""]),
        }
    }
}

/// Those of the user's own rules that they can import.
pub fn allowing(rules: Vec<Rule>) -> Vec<AllowRule> {
    let allowing = rules.into_iter().filter(|it| it.effect == Effect::Allow);
    allowing.map(|it| AllowRule { text: it.text, is_local: false, meaning: it.meaning }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_strictest_command_of_a_line_decides_and_prose_only_asks() {
        let users = [
            (Effect::Allow, "git push --dry-run"),
            (Effect::Deny, "git push"),
            (Effect::Ask, "ls"),
        ];
        let projects = [(Effect::Allow, "git push"), (Effect::Deny, "rm")];
        let list = |rules: &[(Effect, &str)]| {
            rules.iter().map(|it| Rule::of_prefix(it.0, "sh", it.1)).collect()
        };
        let rules = Rules(vec![list(&users), list(&projects)]);
        for (line, effect) in [
            ("git push --dry-run", Some(Effect::Allow)),
            ("ls && A=1 sudo /usr/bin/git  'push' origin", Some(Effect::Deny)),
            ("make 2>&1 | ls", Some(Effect::Ask)),
            ("git pushed; echo 'a; rm b'; grep rm x", None),
            ("git commit -F - <<END\nrm is gone\nEND", Some(Effect::Ask)),
            ("rm $(ls)", Some(Effect::Deny)),
        ] {
            let call = Call::Other(Action::Command {
                line: line.into(),
                cwd: "/w".into(),
                description: None,
            });
            let tool = Tool { name: "sh".into(), ..Tool::default() };
            assert_eq!(rules.judge(&tool, &call, Path::new("/w")).map(|it| it.0), effect, "{line}");
        }
    }
}
