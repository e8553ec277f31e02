//! The deny rules that keep a file from the model, whether it asks for the file or the user attaches it.

use std::path::Path;

use countersign_core::action::{Action, Mode, ReadExtent};
use countersign_core::verdict::{Decider, Verdict};
use countersign_policy::gate::{self, Context, Sandboxing};
use countersign_policy::rules::{Effect, Pattern, Rule};

use crate::failure::Result;
use crate::project::Project;

pub struct Denied<'a> {
    project: &'a Project,
    rules: Vec<Rule>,
}

impl<'a> Denied<'a> {
    /// A conversation's own rules only ever allow, so the project's and the config's are all that count.
    pub fn load(project: &'a Project) -> Result<Self> {
        let stored = project.rules.load()?.all.into_iter().map(|entry| entry.rule);
        Ok(Self { project, rules: stored.chain(project.policy()?.deny).collect() })
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.rules.iter().filter_map(|rule| match (rule.effect, &rule.pattern) {
            (Effect::Deny, Pattern::Read { folder }) => Some(folder.as_path()),
            _ => None,
        })
    }

    /// The rule that forbids reading the file at `real`, which was reached as `named`.
    pub fn rule_against(&self, named: &Path, real: &Path) -> Option<String> {
        let read =
            Action::Read { path: real.into(), named: Some(named.into()), extent: ReadExtent::File };
        let context = Context {
            workspace: self.project.root(),
            home: &self.project.setup.folders.home,
            mode: Mode::Confirm,
            rules: &self.rules,
            hidden: &[],
            public: &[],
            sandbox: &Sandboxing::Off,
        };
        match gate::judge(&read, None, &context) {
            Verdict::Refuse { by: Decider::Rule { rules }, .. } => Some(rules.join(", ")),
            _ => None,
        }
    }
}
