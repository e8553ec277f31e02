//! Sets a repository's refs, stashes and index, through git, for a landing, an undo and a redo.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use countersign_core::any_path::AnyPath;
use countersign_core::limits::{GIT_OUTPUT_BYTES, WALK_TIME};
use countersign_core::structure::{GitChange, GitItem};

use super::{Git, Repository};
use crate::process;

/// Its log keeps each commit that undo or redo takes off a branch or the stash. It is outside `refs/`, so nothing lists or pushes it.
pub const UNDONE: &str = "UNDONE_HEAD";
const REASON: &str = "Countersign: landing, undo or redo";

impl Git {
    /// The full names of the branches, tags and remote branches that hold `commit`.
    pub fn refs_holding(&self, root: &Path, name: &Path, commit: &str) -> Vec<String> {
        let args = ["for-each-ref", "--format=%(refname)", "--contains", commit];
        let args = [&args[..], &["refs/heads", "refs/tags", "refs/remotes"]].concat();
        let printed = self.named(root, name).and_then(|it| self.ask(&it, &args, &[]));
        String::from_utf8_lossy(&printed.unwrap_or_default()).lines().map(Into::into).collect()
    }

    /// Reverses those of one repository's steps that have been taken.
    pub(crate) fn take_back(&self, root: &Path, steps: &[GitChange]) {
        let Some(name) = steps.first().map(|it| &it.repository) else { return };
        let items = self.state(root, name).map(|it| it.items()).unwrap_or_default();
        let taken =
            steps.iter().filter(|it| items.get(&it.item).map_or(&[][..], |it| it) == it.after);
        let back = |it: &GitChange| GitChange {
            before: it.after.clone(),
            after: it.before.clone(),
            ..it.clone()
        };
        if let Err(why) = self.rewrite(root, name, &Vec::from_iter(taken.map(back))) {
            tracing::warn!(why, "a landing's steps in git were not taken back");
        }
    }

    /// Takes the steps for one repository. One that is at its result already is done, so taking them
    /// again after a kill is safe. The error is git's reason.
    pub(crate) fn rewrite(
        &self,
        root: &Path,
        name: &Path,
        steps: &[GitChange],
    ) -> Result<(), String> {
        let gone = || "it is no longer a repository".to_owned();
        let repository = self.named(root, name).ok_or_else(gone)?;
        let items = self.state(root, name).ok_or_else(gone)?.items();
        let work_tree = tempfile::tempdir().map_err(|error| error.to_string())?;
        let rewriter = Rewriter { git: self, repository: &repository, items, work_tree };
        let steps: Vec<_> = steps.iter().filter(|it| rewriter.now(&it.item) != it.after).collect();
        let is_moved =
            |it: &&&GitChange| it.item != GitItem::Stashes && rewriter.now(&it.item) != it.before;
        if let Some(step) = steps.iter().find(is_moved) {
            return Err(format!("it changed in the meantime ({})", step.describe()));
        }
        rewriter.keep_commits(&steps)?;
        rewriter.set_index(&steps)?;
        rewriter.set_refs(&steps)?;
        steps.iter().try_for_each(|step| match (&step.item, step.after.first()) {
            (GitItem::Head, Some(branch)) if branch.starts_with("refs/") => {
                rewriter.run(&["symbolic-ref", "-m", REASON, "HEAD", branch], &[])
            }
            (GitItem::Head, Some(id)) => {
                rewriter.run(&["update-ref", "-m", REASON, "--no-deref", "HEAD", id], &[])
            }
            (GitItem::Stashes, _) => rewriter.set_stashes(step),
            _ => Ok(()),
        })
    }
}

struct Rewriter<'a> {
    git: &'a Git,
    repository: &'a Repository,
    items: BTreeMap<GitItem, Vec<String>>,
    /// Git is given this in place of the real files, so that it runs no filter on them.
    work_tree: tempfile::TempDir,
}

impl Rewriter<'_> {
    fn now(&self, item: &GitItem) -> &[String] {
        self.items.get(item).map_or(&[], |it| it)
    }

    fn keep_commits(&self, steps: &[&GitChange]) -> Result<(), String> {
        let mut kept = HashSet::new();
        for step in steps.iter().filter(|it| !matches!(it.item, GitItem::Staged(_))) {
            let dropped = self.now(&step.item).iter().filter(|it| !step.after.contains(it));
            for id in
                dropped.filter_map(|it| it.split(' ').next()).filter(|it| !it.starts_with("refs/"))
            {
                if kept.insert(id) {
                    self.run(
                        &["update-ref", "--create-reflog", "-m", &step.describe(), UNDONE, id],
                        &[],
                    )?;
                }
            }
        }
        Ok(())
    }

    fn set_index(&self, steps: &[&GitChange]) -> Result<(), String> {
        let no_id = "0".repeat(if self.repository.uses_sha256 { 64 } else { 40 });
        let removal = format!("0 {no_id}");
        let (mut entries, mut skipped, mut assumed, mut intended) =
            <(Vec<_>, Vec<_>, Vec<_>, Vec<_>)>::default();
        for step in steps {
            let GitItem::Staged(AnyPath(path)) = &step.item else { continue };
            let name = [path.as_os_str().as_bytes(), b"\0"].concat();
            entries.extend([removal.as_bytes(), b"\t", &name].concat());
            for (tag, entry) in step.after.iter().filter_map(|it| it.split_once(' ')) {
                match tag {
                    "N" => intended.push(path),
                    _ => entries.extend([entry.as_bytes(), b"\t", &name].concat()),
                }
                skipped.extend(name.iter().filter(|_| matches!(tag, "S" | "s")));
                assumed.extend(name.iter().filter(|_| matches!(tag, "h" | "s")));
            }
        }
        let options = [
            &["--index-info"][..],
            &["--skip-worktree", "--stdin"],
            &["--assume-unchanged", "--stdin"],
        ];
        for (options, input) in
            options.into_iter().zip([entries, skipped, assumed]).filter(|it| !it.1.is_empty())
        {
            self.run(&[&["update-index", "-z"], options].concat(), &input)?;
        }
        for path in &intended {
            crate::folders::replace(&self.work_tree.path().join(path), &[])
                .map_err(|it| it.to_string())?;
        }
        let names = Vec::from_iter(
            intended.iter().flat_map(|it| [it.as_os_str().as_bytes(), b"\0"].concat()),
        );
        let add = [
            "--literal-pathspecs",
            "add",
            "-N",
            "-f",
            "--pathspec-file-nul",
            "--pathspec-from-file=-",
        ];
        if names.is_empty() { Ok(()) } else { self.run(&add, &names) }
    }

    /// Removals go first, as `fix` and `fix/a` cannot both exist, nor change places in one step.
    fn set_refs(&self, steps: &[&GitChange]) -> Result<(), String> {
        let (mut removals, mut others) = (Vec::new(), Vec::new());
        for GitChange { item, before, after, .. } in steps {
            let GitItem::Ref(AnyPath(name)) = item else { continue };
            let (input, verb) = match (before.is_empty(), after.is_empty()) {
                (_, true) => (&mut removals, "delete "),
                (true, _) => (&mut others, "create "),
                _ => (&mut others, "update "),
            };
            input.extend([verb.as_bytes(), name.as_os_str().as_bytes(), b"\0"].concat());
            input.extend(after.iter().chain(before).flat_map(|id| id.bytes().chain([0])));
        }
        let args = ["update-ref", "-m", REASON, "--no-deref", "-z", "--stdin"];
        [removals, others].iter().filter(|it| !it.is_empty()).try_for_each(|it| self.run(&args, it))
    }

    /// The stash is a stack, so it is taken down to where it differs, and built up again.
    fn set_stashes(&self, step: &GitChange) -> Result<(), String> {
        let now = self.now(&step.item);
        if now.iter().any(|it| !step.before.contains(it) && !step.after.contains(it)) {
            return Err("something was stashed in the meantime".into());
        }
        let same = now.iter().zip(&step.after).take_while(|(a, b)| a == b).count();
        now[same..].iter().try_for_each(|_| self.run(&["stash", "drop", "-q"], &[]))?;
        step.after[same..].iter().try_for_each(|stash| {
            let (id, message) = stash.split_once(' ').unwrap_or((stash, REASON));
            self.run(&["update-ref", "--create-reflog", "-m", message, "refs/stash", id], &[])
        })
    }

    fn run(&self, args: &[&str], input: &[u8]) -> Result<(), String> {
        let spec = self
            .git
            .0
            .as_ref()
            .and_then(|it| it.spec(&self.repository.top, &["-c", "core.hooksPath=/dev/null"]));
        let mut spec = spec.ok_or("git is not installed")?;
        spec.cwd = self.work_tree.path().into();
        spec.args.extend(["--git-dir".into(), self.repository.top.join(".git").into()]);
        spec.args.extend(args.iter().map(Into::into));
        let output = process::run_with_input(spec, input, WALK_TIME, GIT_OUTPUT_BYTES);
        let output = output.map_err(|error| error.to_string())?;
        let said = String::from_utf8_lossy(&output.stderr);
        let reason = countersign_core::visible::headline(said.trim(), 300);
        if output.status.success() { Ok(()) } else { Err(format!("git said \"{reason}\"")) }
    }
}
