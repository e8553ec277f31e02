//! What git holds of a file: committed, staged or stashed.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Git, Id, Object, Repository, survey};

/// The commits that a staged file may have come from: by a rename, a merge, a reset or a checkout of one file.
const TIPS: [&str; 8] = [
    "HEAD",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REBASE_HEAD",
    "ORIG_HEAD",
    "--branches",
    "--remotes",
    "--tags",
];

/// A partial clone lacks some objects.
pub(super) const PASS_OVER_MISSING: &str = "--missing=allow-any";

#[derive(Debug, Default)]
pub(crate) struct Versions {
    pub committed: Vec<u8>,
    /// What is in the index and in no commit.
    pub only_staged: Option<Object>,
}

impl Git {
    /// Whether the commit that is checked out has `object`, under any name.
    pub(crate) fn is_in_head(&self, repository: &Repository, object: &Object) -> bool {
        let list = [
            "rev-list",
            "--objects",
            "--no-object-names",
            "--no-walk",
            PASS_OVER_MISSING,
            "HEAD",
            "--",
        ];
        self.ask(repository, &list, &[]).is_some_and(|ids| lists(&ids, object))
    }

    /// Whether some commit has `object` at `path`. This walks the history, and says no if that takes too long.
    pub(crate) fn has_committed(
        &self,
        repository: &Repository,
        path: &Path,
        object: &Object,
    ) -> bool {
        let list = ["rev-list", "--stdin", "--objects", "--no-object-names", "--full-history"];
        let options = ["--ignore-missing", PASS_OVER_MISSING];
        let only_path = [b"--\n:(literal)", path.as_os_str().as_bytes(), b"\n"].concat();
        let ids = self.ask(repository, &[&list[..], &options, &TIPS].concat(), &only_path);
        ids.is_some_and(|ids| lists(&ids, object))
    }

    /// The `wanted` files that a stash holds and the commit under it does not.
    pub(crate) fn stashed(
        &self,
        repository: &Repository,
        wanted: fn(&Path) -> bool,
    ) -> Option<Vec<(PathBuf, Object)>> {
        let signs = ["logs/refs/stash", "reftable"].map(|it| repository.objects.with_file_name(it));
        let stashes = signs
            .iter()
            .any(|it| it.exists())
            .then(|| self.ask(repository, &["rev-list", "-g", "refs/stash", "--"], &[]));
        let stashes = Vec::from_iter(survey::ids(&stashes.flatten().unwrap_or_default(), &[""]));
        self.stashed_in(repository, &stashes, wanted)
    }

    /// The same for these commits of stashes, which may have been dropped. That of the untracked files has no parent.
    pub(crate) fn stashed_in(
        &self,
        repository: &Repository,
        stashes: &[Id],
        wanted: fn(&Path) -> bool,
    ) -> Option<Vec<(PathBuf, Object)>> {
        if stashes.is_empty() {
            return Some(Vec::new());
        }
        let ranges: String =
            stashes.iter().map(hex::encode).map(|id| format!("{id}\n^{id}^\n")).collect();
        let listing = self.ask(
            repository,
            &["rev-list", "--objects", "--ignore-missing", "--stdin", PASS_OVER_MISSING],
            ranges.as_bytes(),
        )?;
        let named = listing.split(|byte| *byte == b'\n').filter_map(|line| {
            let (id, name) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
            Some((id, Path::new(OsStr::from_bytes(&name[1..])))).filter(|(_, name)| wanted(name))
        });
        let (ids, names): (Vec<_>, Vec<_>) =
            named.map(|(id, name)| ([id, b"\n"].concat(), name)).unzip();
        let printed = self.ask(repository, &["cat-file", "--batch"], &ids.concat())?;
        let mut rest = &printed[..];
        let objects =
            names.into_iter().filter_map(|name| Some((name.into(), take_blob(&mut rest)??)));
        Some(objects.collect())
    }

    /// One for each of `paths`, which are relative to the top of the checkout, or `None` if git cannot say.
    pub(crate) fn versions(
        &self,
        repository: &Repository,
        paths: &[&Path],
    ) -> Option<Vec<Versions>> {
        let mut questions = Vec::new();
        for path in paths.iter().map(|path| path.as_os_str().as_bytes()) {
            // Git reads a name from each line, so a name with a line break counts as never committed.
            let path = if path.contains(&b'\n') { b".git" } else { path };
            questions.extend([b"HEAD:", path, b"\n:0:", path, b"\n"].concat());
        }
        let printed = self.ask(repository, &["cat-file", "--batch"], &questions)?;
        let mut rest = &printed[..];
        let pairs = paths.iter().map(|_| Some((take_blob(&mut rest)?, take_blob(&mut rest)?)));
        let pairs: Vec<_> = pairs.collect::<Option<_>>()?;

        let is_staged = |(head, staged): &(Option<Object>, Option<Object>)| {
            staged.as_ref().is_some_and(|it| head.as_ref().is_none_or(|head| head.id != it.id))
        };
        let mut in_tips = Vec::new();
        if pairs.iter().any(is_staged) {
            let list = [
                "rev-list",
                "--objects",
                "--no-object-names",
                "--no-walk",
                "--ignore-missing",
                PASS_OVER_MISSING,
            ];
            let args = [&list[..], &TIPS, &["--"]].concat();
            in_tips = self.ask(repository, &args, &[]).unwrap_or_default();
        }
        let versions = pairs.into_iter().map(|pair| match (is_staged(&pair), pair) {
            (true, (head, Some(staged))) if !lists(&in_tips, &staged) => Versions {
                committed: head.map(|it| it.bytes).unwrap_or_default(),
                only_staged: Some(staged),
            },
            (_, (head, staged)) => Versions {
                committed: staged.or(head).map(|it| it.bytes).unwrap_or_default(),
                only_staged: None,
            },
        });
        Some(versions.collect())
    }
}

/// Whether `object` is among `ids`, which has one on each line.
fn lists(ids: &[u8], object: &Object) -> bool {
    let id = hex::encode(&object.id);
    ids.split(|byte| *byte == b'\n').any(|line| line == id.as_bytes())
}

/// Reads one answer of `git cat-file --batch`. `Some(None)` says that there is no such file.
fn take_blob(rest: &mut &[u8]) -> Option<Option<Object>> {
    let (header, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')?);
    *rest = &after[1..];
    let words: Vec<_> = str::from_utf8(header).unwrap_or_default().split(' ').collect();
    let [id, kind, size] = words[..] else { return Some(None) };
    let id = hex::decode(id).ok().filter(|id| id.len() > 1);
    let Some((id, size)) = id.zip(size.parse().ok()) else { return Some(None) };
    let (bytes, after) = rest.split_at_checked(size)?;
    *rest = after.get(1..)?;
    Some((kind == "blob").then(|| Object { id, bytes: bytes.into() }))
}
