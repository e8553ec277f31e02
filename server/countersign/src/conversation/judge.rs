//! Asks the gate about one action, with the facts about its files that only the disk has. Every call blocks.

use std::path::{Path, PathBuf};

use countersign_core::action::{Action, Fate, Mode};
use countersign_core::limits::SECRET_WALK_TIME;
use countersign_core::verdict::{Decider, Verdict};
use countersign_core::visible;
use countersign_host::file_facts;
use countersign_host::paths::is_in_git;
use countersign_policy::files::is_secret;
use countersign_policy::gate::{self, Sandboxing};
use countersign_policy::git_diffs::{Diffs, Operands};
use countersign_policy::rules::{self, Pattern, Rule};
use countersign_policy::shell::Analysis;

use super::lending::Lending;
use crate::installed;
use crate::project::Project;

/// The fields are as in [`gate::Context`].
pub struct Judge<'a> {
    pub project: &'a Project,
    pub rules: Vec<Rule>,
    pub included: &'a [PathBuf],
    pub temporary: Vec<PathBuf>,
    pub hidden: &'a [PathBuf],
    pub mode: Mode,
    pub sandbox: &'a Sandboxing,
}

impl Judge<'_> {
    /// The verdict, and the narrow rules that would let the action through.
    pub fn judge(
        &self,
        action: &Action,
        analysis: Option<&Analysis>,
        lending: &Lending,
    ) -> (Verdict, Vec<Rule>) {
        let context = gate::Context {
            workspace: self.project.root(),
            included: self.included,
            temporary: &self.temporary,
            installed: &installed::among(self.project, action, analysis),
            is_confined: false,
            home: &self.project.setup.folders.home,
            mode: self.mode,
            rules: &self.rules,
            hidden: self.hidden,
            public: &self.public_files(action, analysis),
            contentless: &self.contentless_paths(action, analysis),
            sandbox: self.sandbox,
        };
        let mut verdict = gate::judge(action, analysis, &context);
        // Looking for secret files takes a walk, so it waits until it can change the verdict.
        if verdict == (Verdict::Ask { warnings: Vec::new() })
            && lending.stays_inside
            && self.rules.contains(&Rule::allow(Pattern::Confined {}))
            && analysis.is_some_and(|it| !self.searches_secrets(it))
        {
            verdict =
                gate::judge(action, analysis, &gate::Context { is_confined: true, ..context });
        }
        if let Verdict::Allow { by: Decider::Rule { .. } } | Verdict::Ask { .. } = verdict
            && let Some(warning) = self.warning(action, analysis)
        {
            return lending.limit(verdict.asking(warning), Vec::new(), &self.rules);
        }
        let narrow = match verdict {
            Verdict::Ask { .. } => rules::suggest(action, analysis, &context),
            _ => Vec::new(),
        };
        lending.limit(verdict, narrow, &self.rules)
    }

    /// The rule for all edits or all confined commands, if it would let the action through.
    pub fn wide_rule(
        mut self,
        action: &Action,
        analysis: Option<&Analysis>,
        lending: &Lending,
    ) -> Option<Rule> {
        let rule = rules::widest(action, self.project.root())?;
        self.rules.push(rule.clone());
        matches!(self.judge(action, analysis, lending).0, Verdict::Allow { .. }).then_some(rule)
    }

    /// Outside the read-only sandbox nothing is masked, so a search would print a secret file that it does not name.
    fn searches_secrets(&self, analysis: &Analysis) -> bool {
        let root = self.project.root();
        let (inside, outside): (Vec<_>, Vec<_>) =
            analysis.searched.iter().partition(|it| it.starts_with(root));
        let meets_a_mask = || {
            let masks = self.project.secrets.masks(SECRET_WALK_TIME);
            let is_searched = |file: PathBuf| {
                is_secret(&file) && inside.iter().any(|folder| file.starts_with(folder))
            };
            masks.map_or(true, |masks| masks.iter().any(|it| is_searched(root.join(&it.path))))
        };
        !inside.is_empty() && meets_a_mask()
            || outside.iter().any(|it| root.starts_with(it))
            || installed::may_hold_secrets(outside)
    }

    /// Why no rule may cover the action, where only the disk can tell.
    fn warning(&self, action: &Action, analysis: Option<&Analysis>) -> Option<String> {
        if self.mode == Mode::Draft {
            return None;
        }
        if let Action::Edit { path, fate: Fate::Stays | Fate::Created, .. } = action {
            return file_facts::has_other_links(path)
                .then(|| "The file has other hard links, which change with it.".into());
        }
        let branch_in = |folder: &Path| self.project.git.checked_out(folder)?.now();
        if rules::may_push_shared_branch(analysis?, branch_in) {
            return Some(
                "It pushes the branch that is checked out, which is not a topic branch.".into(),
            );
        }
        self.diffed_secret(analysis?)
    }

    /// The warning for a `git diff` that would print a secret file's lines. Only a read-only command has those masked.
    fn diffed_secret(&self, analysis: &Analysis) -> Option<String> {
        let Diffs { printed, added, prints_a_stash } = Diffs::of(analysis);
        if printed.is_empty() {
            return None;
        }
        let is_among =
            |all: &[Operands], file: &Path| all.iter().any(|it| it.take_in(file, Path::exists));
        let found = self.project.secrets.seen_by_git(|it| is_among(&added, it), SECRET_WALK_TIME);
        let is_printed =
            |it: &PathBuf| if is_in_git(it) { prints_a_stash } else { is_among(&printed, it) };
        let name = match found.map(|all| all.into_iter().find(is_printed)).transpose()? {
            Ok(copy) if is_in_git(&copy) => "a stashed file".into(),
            Ok(file) => {
                format!(
                    "`{}`",
                    visible::path(file.strip_prefix(self.project.root()).unwrap_or(&file))
                )
            }
            Err(_) => "files that could not be listed".into(),
        };
        Some(format!("Git would print the changes to {name}, which may hold secrets."))
    }

    /// Only a draft needs to know them. A `cd` that may fail gives a command many paths that it never reads.
    fn contentless_paths(&self, action: &Action, analysis: Option<&Analysis>) -> Vec<PathBuf> {
        let Some(analysis) = analysis.filter(|_| self.mode == Mode::Draft) else {
            return Vec::new();
        };
        let is_contentless =
            |path: &&PathBuf| !path.exists() || path.is_dir() && !analysis.searched.contains(path);
        let paths = gate::touched(action, analysis).chain(&analysis.searched);
        paths.filter(is_contentless).cloned().collect()
    }

    /// The action's files that have a secret's name and nothing to hide.
    fn public_files(&self, action: &Action, analysis: Option<&Analysis>) -> Vec<PathBuf> {
        let none = Analysis::default();
        let analysis = analysis.unwrap_or(&none);
        let named = gate::touched(action, analysis).filter(|it| is_secret(it));
        // Code such as `process.env` and `event.key` looks like a secret file's name.
        let is_only_a_word = |path: &PathBuf| {
            matches!(action, Action::Command { .. })
                && !analysis.reads.contains(path)
                && !analysis.writes.contains(path)
                && path.extension().is_some_and(|it| it == "env" || it == "key")
                && !path.to_string_lossy().contains(['…', '*', '?', '[', '{'])
                && !path.exists()
        };
        let is_public = |path: &&PathBuf| {
            let relative = path.strip_prefix(self.project.root());
            relative.is_ok_and(|it| {
                is_only_a_word(path) || is_secret(it) && !self.project.secrets.is_secret(it)
            })
        };
        named.filter(is_public).cloned().collect()
    }
}
