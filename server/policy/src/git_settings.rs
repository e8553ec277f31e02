//! Which of a command's changes to git's own files are harmless, and which wait for the user.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::scope::Scope;

use crate::paths::{listed, normalise};

/// A key and its value. Section and key names are in lower case.
pub type Setting = (String, String);

/// Sections, with `.*` for any subsection, and their keys that can neither start a program nor send anything anywhere.
const HARMLESS: &[(&str, &str)] = &[
    (
        "core",
        "autocrlf eol safecrlf filemode ignorecase symlinks precomposeunicode logallrefupdates bare repositoryformatversion
         quotepath whitespace abbrev commentchar longpaths compression untrackedcache commitgraph multipackindex preloadindex
         splitindex sparsecheckout sparsecheckoutcone trustctime checkstat",
    ),
    ("user author committer", "name email useconfigonly"),
    (
        "branch.*",
        "merge rebase description vscode-merge-base gh-merge-base github-pr-owner-number github-pr-base-branch",
    ),
    (
        "remote.*",
        "fetch tagopt prune prunetags followremotehead promisor partialclonefilter gh-resolved glab-resolved",
    ),
    ("submodule submodule.*", "active branch shallow ignore recurse fetchrecursesubmodules"),
    ("extensions", "objectformat refstorage worktreeconfig relativeworktrees submodulepathconfig"),
    ("lfs lfs.*", "repositoryformatversion access locksverify"),
    ("pull", "rebase ff"),
    ("push", "default autosetupremote followtags"),
    ("fetch", "prune prunetags"),
    ("merge", "ff conflictstyle renames renamelimit log"),
    ("diff", "algorithm renames renamelimit colormoved"),
    ("rebase", "autostash autosquash updaterefs"),
    ("rerere", "enabled autoupdate"),
    ("init", "defaultbranch"),
    ("commit", "verbose cleanup"),
    ("gc maintenance", "auto"),
    ("blame", "ignorerevsfile"),
    ("advice color color.* column index log status feature", "*"),
];

/// What `git lfs install` sets. It starts only the user's own `git-lfs`.
const LFS_FILTER: [(&str, &str); 4] = [
    ("filter.lfs.clean", "git-lfs clean -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge -- %f"),
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
];

const ADDRESSES: &str = "url pushurl remote pushremote pushdefault";

/// A command's change to one config file.
pub struct Change<'a> {
    pub file: &'a Path,
    pub before: &'a [Setting],
    pub after: &'a [Setting],
    /// The repository is new, as a clone is.
    pub is_new: bool,
    /// The words of the command, if the user approved it, and so saw any address among them.
    pub seen_words: &'a [String],
    pub scope: &'a Scope,
}

impl Change<'_> {
    /// The keys whose change waits for the user. A key that is not known to be harmless does.
    pub fn held_keys(&self) -> BTreeSet<&str> {
        let keys = self.before.iter().chain(self.after).map(|(key, _)| key.as_str());
        let is_held = |key: &&str| {
            let (old, new) = (values(self.before, key), values(self.after, key));
            let is_harmless = match new.is_empty() {
                true => is_address(key) || old.iter().all(|it| self.is_harmless(key, it)),
                false => new.iter().all(|it| old.contains(it) || self.is_harmless(key, it)),
            };
            old != new && !is_harmless
        };
        keys.filter(is_held).collect()
    }

    fn is_harmless(&self, key: &str, value: &str) -> bool {
        let (section, name) = parts(key);
        let is_listed = |(sections, names): &(&str, &str)| {
            listed(sections, &section) && (*names == "*" || listed(names, name))
        };
        match (section.as_str(), name) {
            _ if HARMLESS.iter().any(is_listed) || LFS_FILTER.contains(&(key, value)) => true,
            // `helper::address` starts a program.
            _ if is_address(key) && value.split('[').next().is_some_and(|it| it.contains("::")) => {
                false
            }
            ("remote.*", "url" | "pushurl") => {
                self.is_new
                    || self.before.iter().any(|(key, it)| is_address(key) && it == value)
                    || self.seen_words.iter().any(|word| word == value)
            }
            // Git copies it from `.gitmodules`, which is the project's anyway.
            ("submodule.*", "url") => true,
            ("submodule.*", "update") => listed("checkout rebase merge none", value),
            ("branch.*", "remote" | "pushremote") | ("remote", "pushdefault") => {
                let url = format!("remote.{value}.url");
                value == "."
                    || self.after.iter().any(|(key, _)| *key == url)
                    || self.seen_words.iter().any(|word| word == value)
            }
            // A submodule's git folder names its checkout.
            ("core", "worktree") => {
                let checkout = self.file.parent().map(|it| normalise(&it.join(value)));
                self.file.iter().any(|it| it == "modules")
                    && checkout.is_some_and(|it| self.scope.holds(&it))
            }
            ("commit" | "tag", "gpgsign") => listed("true false", value),
            _ => false,
        }
    }
}

/// Why `keys`, which are held, need care. It completes a sentence.
pub fn danger<'a>(mut keys: impl Iterator<Item = &'a str>) -> &'static str {
    match keys.all(is_address) {
        true => "decides where git fetches from and pushes to",
        false => "can make git run a program, outside the sandbox and without asking",
    }
}

/// Where `text`, in the `.git` file or `commondir` at `file`, leads, if git lays out submodules and worktrees so. The settings
/// there are guarded in turn. `is_known` says whether a folder is a guarded repository's own.
pub fn usual_target(file: &Path, text: &str, is_known: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    let (folder, text) = (file.parent()?, text.trim());
    if file.ends_with("commondir") {
        let is_worktrees = text == "../.." && folder.parent()?.ends_with("worktrees");
        return is_worktrees.then(|| normalise(&folder.join(text)));
    }
    let named = Path::new(text.strip_prefix("gitdir:")?.trim());
    // A `..` after a name could climb out of a symlink.
    let climbs = named.iter().skip_while(|it| *it == "..").any(|it| it == "..");
    let target = normalise(&folder.join(named));
    let is_around =
        |it: &Path| it.ends_with(".git") && it.parent().is_some_and(|top| file.starts_with(top));
    let owner = target.ancestors().skip(1).filter(|it| is_known(it) || is_around(it)).last()?;
    let rest = target.strip_prefix(owner).ok()?;
    let is_usual = ["modules", "worktrees"].iter().any(|it| rest.starts_with(it))
        && rest.iter().all(|it| it != "refs");
    (is_usual && !climbs).then_some(target)
}

fn is_address(key: &str) -> bool {
    let (section, name) = parts(key);
    listed("remote remote.* branch.* submodule.*", &section) && listed(ADDRESSES, name)
}

/// A key's section as [`HARMLESS`] spells it, and its name.
fn parts(key: &str) -> (String, &str) {
    let (sections, name) = key.rsplit_once('.').unwrap_or(("", key));
    (sections.split_once('.').map_or(sections.into(), |(it, _)| format!("{it}.*")), name)
}

pub fn values<'a>(settings: &'a [Setting], key: &str) -> Vec<&'a str> {
    settings.iter().filter(|it| it.0 == key).map(|it| it.1.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(before: &str, after: &str, line: &str) -> String {
        let parse = |text: &str| -> Vec<Setting> {
            let pairs = text.split(';').filter_map(|it| it.split_once('='));
            pairs.map(|(key, value)| (key.into(), value.into())).collect()
        };
        let change = Change {
            file: "/w/.git/modules/lib/config".as_ref(),
            before: &parse(before),
            after: &parse(after),
            is_new: false,
            seen_words: &Vec::from_iter(line.split(' ').map(String::from)),
            scope: &Scope { root: "/w".into(), included: Vec::new() },
        };
        Vec::from_iter(change.held_keys()).join(" ")
    }

    #[test]
    fn everyday_settings_pass() {
        let origin = "remote.origin.url=host:a";
        for (before, after, line) in [
            (origin, "remote.origin.url=host:a;branch.a.b.remote=origin;branch.a.b.merge=x", ""),
            ("", "user.name=A;pull.rebase=true;core.autocrlf=input", ""),
            ("", "remote.up.url=ssh://[::1]/a", "git remote add up ssh://[::1]/a"),
            (origin, "remote.renamed.url=host:a", ""),
            (origin, "", ""),
            ("core.hookspath=h", "core.hookspath=h;user.name=A", ""),
            ("", "filter.lfs.process=git-lfs filter-process", ""),
            ("", "submodule.lib.url=host:lib;submodule.lib.active=true", ""),
            ("", "core.worktree=../../../lib", ""),
        ] {
            assert_eq!(held(before, after, line), "", "{after}");
        }
    }

    #[test]
    fn what_runs_a_program_or_redirects_a_push_is_held() {
        for setting in [
            "core.hookspath=.husky/_",
            "core.fsmonitor=./x",
            "core.sshcommand=./x",
            "core.worktree=/home/u",
            "alias.st=!./x",
            "include.path=../x",
            "diff.a.textconv=./x",
            "merge.a.driver=./x",
            "filter.lfs.process=./x",
            "lfs.customtransfer.a.path=./x",
            "credential.helper=./x",
            "gpg.program=./x",
            "submodule.lib.update=!./x",
            "submodule.lib.url=ext::./x",
            "remote.origin.uploadpack=./x",
            "remote.origin.pushurl=elsewhere:a",
            "remote.origin.url=ext::./x",
            "branch.main.pushremote=elsewhere:a",
            "url.elsewhere:.insteadof=host:",
            "some.future=thing",
        ] {
            let key = setting.split('=').next().unwrap();
            assert_eq!(held("", &format!("user.name=A;{setting}"), "ext::./x"), key);
        }
        assert_eq!(held("core.hookspath=h", "", ""), "core.hookspath");
    }

    #[test]
    fn a_pointer_passes_only_if_it_leads_where_git_would_put_it() {
        for (file, text, is_usual) in [
            ("/w/lib/.git", "gitdir: ../.git/modules/lib\n", true),
            ("/w/a/.git", "gitdir: /bare.git/worktrees/a\n", true),
            ("/w/.git/worktrees/a/commondir", "../..\n", true),
            ("/w/lib/.git", "gitdir: ../planted", false),
            ("/w/lib/.git", "gitdir: ../.git/objects/planted", false),
            ("/w/lib/.git", "gitdir: ../.git/modules/lib/refs/planted", false),
            ("/w/lib/.git", "gitdir: ../link/../.git/modules/lib", false),
            ("/w/lib/.git", "gitdir: ../node_modules/a/.git/modules/lib", false),
            ("/w/.git/commondir", "planted", false),
            ("/w/.git/worktrees/a/commondir", "../../planted", false),
        ] {
            let target = usual_target(file.as_ref(), text, |it| it == Path::new("/bare.git"));
            assert_eq!(target.is_some(), is_usual, "{file}: {text}");
        }
    }
}
