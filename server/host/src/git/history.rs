//! What git holds of a file: committed, staged or stashed.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Git, Repository};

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
const PASS_OVER_MISSING: &str = "--missing=allow-any";

#[derive(Debug, Default)]
pub(crate) struct Versions {
    pub committed: Vec<u8>,
    /// What is in the index and in no commit.
    pub only_staged: Option<Object>,
}

#[derive(Debug)]
pub(crate) struct Object {
    pub bytes: Vec<u8>,
    /// Where git keeps it until it is packed.
    pub file: PathBuf,
}

struct Blob<'a> {
    id: &'a str,
    bytes: &'a [u8],
}

impl Blob<'_> {
    fn in_store_of(&self, repository: &Repository) -> Object {
        let (folder, name) = self.id.split_at(2);
        Object { bytes: self.bytes.into(), file: repository.objects.join(folder).join(name) }
    }
}

impl Git {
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
        let Some(stashes) = stashes.flatten() else { return Some(Vec::new()) };
        let ranges: String =
            String::from_utf8_lossy(&stashes).lines().map(|id| format!("{id}\n^{id}^\n")).collect();
        let listing = self.ask(
            repository,
            &["rev-list", "--objects", "--stdin", PASS_OVER_MISSING],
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
        let objects = names
            .into_iter()
            .filter_map(|name| Some((name.into(), take_blob(&mut rest)??.in_store_of(repository))));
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

        let is_staged = |(head, staged): &(Option<Blob>, Option<Blob>)| {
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
        let is_in_tips = |id: &str| in_tips.split(|it| *it == b'\n').any(|it| it == id.as_bytes());
        let versions = pairs.iter().map(|pair| match pair {
            (head, Some(staged)) if is_staged(pair) && !is_in_tips(staged.id) => Versions {
                committed: head.as_ref().map_or(Vec::new(), |it| it.bytes.into()),
                only_staged: Some(staged.in_store_of(repository)),
            },
            (_, Some(blob)) | (Some(blob), None) => {
                Versions { committed: blob.bytes.into(), only_staged: None }
            }
            (None, None) => Versions::default(),
        });
        Some(versions.collect())
    }
}

/// Reads one answer of `git cat-file --batch`. `Some(None)` says that there is no such file.
fn take_blob<'a>(rest: &mut &'a [u8]) -> Option<Option<Blob<'a>>> {
    let (header, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')?);
    *rest = &after[1..];
    let words: Vec<_> = str::from_utf8(header).unwrap_or_default().split(' ').collect();
    let [id, kind, size] = words[..] else { return Some(None) };
    let is_id = id.len() > 2 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let Some(size) = size.parse().ok().filter(|_| is_id) else { return Some(None) };
    let (bytes, after) = rest.split_at_checked(size)?;
    *rest = after.get(1..)?;
    Some((kind == "blob").then_some(Blob { id, bytes }))
}
