//! What git holds of a tracked file.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Git, Repository};

/// The commits that a staged file may have come from: by a rename, a merge or a checkout from another branch.
const TIPS: [&str; 5] = ["HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD", "--branches"];

#[derive(Debug, Default)]
pub(crate) struct Versions {
    pub committed: Vec<u8>,
    /// What is in the index and in no commit, and the file that git would keep it in unpacked.
    pub only_staged: Option<(Vec<u8>, PathBuf)>,
}

struct Blob<'a> {
    id: &'a str,
    bytes: &'a [u8],
}

impl Git {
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
            let list =
                ["rev-list", "--objects", "--no-object-names", "--no-walk", "--ignore-missing"];
            let args = [&list[..], &TIPS, &["--"]].concat();
            in_tips = self.ask(repository, &args, &[]).unwrap_or_default();
        }
        let is_in_tips = |id: &str| in_tips.split(|it| *it == b'\n').any(|it| it == id.as_bytes());
        let versions = pairs.iter().map(|pair| match pair {
            (head, Some(staged)) if is_staged(pair) && !is_in_tips(staged.id) => {
                let (folder, name) = staged.id.split_at(2);
                let object = repository.objects.join(folder).join(name);
                Versions {
                    committed: head.as_ref().map_or(Vec::new(), |it| it.bytes.into()),
                    only_staged: Some((staged.bytes.into(), object)),
                }
            }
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
