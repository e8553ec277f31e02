//! Turns the user's allow rules for an agent into rules for this project.

use countersign_agents::Kind;
use countersign_core::change::Digest;
use countersign_core::visible;
use countersign_policy::rules::{Effect, Rule, is_too_wide};
use countersign_protocol::methods;

use super::{Offer, choice, files};
use crate::failure::{Result, fail};
use crate::project::Project;
use crate::rule_book::{Entry, parse_rule};
use crate::wire;

pub const CODE: &str = "import";

#[derive(Default)]
struct Found {
    /// Those that the project does not have yet.
    new: Vec<Rule>,
    /// Where in `new` those from the project's local settings begin, and the name of that file.
    local: Option<(usize, &'static str)>,
    /// As they are written, each with the reason.
    left: Vec<String>,
}

impl Found {
    /// Blocks, as the others do.
    fn of(project: &Project, agent: &Kind) -> Result<Self> {
        let (setup, root, mut found) = (&project.setup, project.root(), Self::default());
        let known = project.rules.in_force(None)?;
        let theirs = agent.own_setup.map(|it| (it.allow_rules)(&files(project)));
        for it in theirs.unwrap_or_default() {
            let rule = it
                .meaning
                .and_then(|(kind, pattern)| parse_rule(Effect::Allow, kind, &pattern, root).ok());
            let mut leave = |why| found.left.push(format!("- {}: {why}", it.text));
            match rule {
                None => leave("too broad, or no rule here means the same"),
                Some(rule) if is_too_wide(&rule.pattern, root, &setup.folders.home) => {
                    leave("too broad")
                }
                Some(rule)
                    if found.new.contains(&rule) || known.iter().any(|it| it.rule == rule) => {}
                Some(rule) => {
                    found.local = found.local.or(it.local_file.map(|file| (found.new.len(), file)));
                    found.new.push(rule);
                }
            }
        }
        Ok(found)
    }

    fn digest(&self) -> String {
        let new = Vec::from_iter(self.new.iter().map(Rule::to_string));
        Digest::of(serde_json::json!([new, self.left]).to_string().as_bytes()).to_string()
    }
}

/// `None` if there is no rule to tell of.
pub(super) fn offer(project: &Project, agent: &'static Kind) -> Result<Option<Offer>> {
    let found = Found::of(project, agent)?;
    let (digest, count) = (found.digest(), visible::count(found.new.len(), "rule"));
    let mut details = Vec::from_iter(
        found.new.iter().map(|it| format!("- allow {}", it.pattern.describe(project.root()))),
    );
    if let Some((start, file)) = found.local {
        details.insert(start, format!("From this project's `{file}`, which may not be yours:"));
    }
    if !found.left.is_empty() {
        details.extend(
            [String::new(), "These are not imported:".into()].into_iter().chain(found.left),
        );
    }
    let action = wire::offer(
        format!("Import {count}"),
        methods::IMPORT_RULES,
        choice(project, agent, Some(&digest)),
    );
    Ok((!details.is_empty()).then(|| Offer {
        code: CODE,
        command: methods::IMPORT_RULES,
        agent,
        summary: format!("You can import {count} from {} into this project.", agent.description),
        details,
        action: (!found.new.is_empty()).then_some(action),
        digest,
    }))
}

pub fn review(project: &Project, agent: &'static Kind) -> Result<Offer> {
    match offer(project, agent)? {
        Some(offer) => Ok(offer),
        None => {
            fail!("Your settings for {} have no allow rule that this project lacks.", agent.name)
        }
    }
}

pub fn import(project: &Project, agent: &Kind, digest: &str) -> Result<Vec<Rule>> {
    let found = Found::of(project, agent)?;
    if found.digest() != digest {
        fail!("The rules have changed since they were shown to you. Review them again.");
    }
    project.rules.add(&Vec::from_iter(found.new.iter().cloned().map(Entry::for_project)))?;
    Ok(found.new)
}
