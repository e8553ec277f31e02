//! A store of objects beside a repository's own, where commits from elsewhere are checked, read and remade.
//!
//! Git sees both stores, and writes only this one until [`Quarantine::admit`]. An error is git's own reason.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::limits::{GIT_OUTPUT_BYTES, WALK_TIME};
use countersign_core::visible;

use super::{Git, Repository};
use crate::{folders, process};

/// A file in a tree or in the index.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Blob {
    pub mode: String,
    pub id: String,
}

/// Each path that differs between two trees, from the top of the checkout.
pub(crate) type Difference = BTreeMap<PathBuf, [Option<Blob>; 2]>;

pub(crate) struct Quarantine {
    git: Git,
    pub repository: Arc<Repository>,
    folder: tempfile::TempDir,
    empty_tree: String,
}

impl Quarantine {
    pub fn new(git: &Git, repository: Arc<Repository>, within: &Path) -> Result<Self, String> {
        let folder = tempfile::tempdir_in(within).map_err(|it| it.to_string())?;
        let alternates = folder.path().join("info/alternates");
        folders::replace(&alternates, repository.objects.as_os_str().as_bytes())
            .and_then(|()| folders::create(&folder.path().join("pack")))
            .map_err(|it| it.to_string())?;
        let mut new = Self { git: git.clone(), repository, folder, empty_tree: String::new() };
        new.empty_tree = new.write("tree", &[])?;
        Ok(new)
    }

    /// Git works out each object's id afresh, and refuses a tree that names `.git` or lacks a file.
    pub fn take_pack(&self, pack: &[u8]) -> Result<(), String> {
        self.run(&["index-pack", "--strict", "--stdin"], pack).map(drop)
    }

    /// Copies into the repository what `tip` has, and `known` do not.
    pub fn admit(&self, tip: &str, known: &str) -> Result<(), String> {
        let objects = self.revisions(&["--objects", "--no-object-names", tip], known)?;
        if objects.is_empty() {
            return Ok(());
        }
        let list = objects.join("\n") + "\n";
        let pack = self.run(&["pack-objects", "-q", "--local", "--stdout"], list.as_bytes())?;
        self.run_in_repository(&["unpack-objects", "-q"], &pack).map(drop)
    }

    /// The lines of `git rev-list`. `known` has a line `^ID` for each commit to stop at.
    pub fn revisions(&self, args: &[&str], known: &str) -> Result<Vec<String>, String> {
        let args = [&["rev-list", "--ignore-missing"], args, &["--stdin", "--"]].concat();
        Ok(self.text(&args, known.as_bytes())?.lines().map(Into::into).collect())
    }

    /// `None` stands for a tree with no files.
    pub fn difference(&self, from: Option<&str>, to: Option<&str>) -> Result<Difference, String> {
        let [from, to] = [from, to].map(|it| it.unwrap_or(&self.empty_tree));
        let printed = self.run(&["diff-tree", "-r", "-z", "--no-renames", from, to, "--"], &[])?;
        let (mut fields, mut all) = (printed.split(|byte| *byte == 0), Difference::new());
        while let Some((about, path)) = fields.next().zip(fields.next()) {
            let about = String::from_utf8_lossy(about);
            let words = Vec::from_iter(about.trim_start_matches(':').split(' '));
            let [old_mode, new_mode, old, new, _] = words[..] else { continue };
            let blob = |mode: &str, id: &str| {
                (mode != "000000").then(|| Blob { mode: mode.into(), id: id.into() })
            };
            all.insert(OsStr::from_bytes(path).into(), [blob(old_mode, old), blob(new_mode, new)]);
        }
        Ok(all)
    }

    /// No program of the repository's choosing makes it.
    pub fn patch(&self, from: Option<&str>, to: &str) -> Result<String, String> {
        let options = ["--no-ext-diff", "--no-textconv", "--no-color", "-M"];
        let trees = [from.unwrap_or(&self.empty_tree), to, "--"];
        self.text(
            &[&["-c", "core.quotePath=false", "diff-tree", "-p"], &options[..], &trees].concat(),
            &[],
        )
    }

    /// By id. One that is missing, such as a submodule's commit, is left out.
    pub fn read<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a str>,
    ) -> Result<HashMap<String, Vec<u8>>, String> {
        let list: String = ids.into_iter().flat_map(|id| [id, "\n"]).collect();
        let printed = self.run(&["cat-file", "--batch"], list.as_bytes())?;
        let (mut rest, mut all) = (&printed[..], HashMap::new());
        while let Some(end) = memchr::memchr(b'\n', rest) {
            let head = String::from_utf8_lossy(&rest[..end]).into_owned();
            rest = &rest[end + 1..];
            if let [id, _, size] = Vec::from_iter(head.split(' '))[..]
                && let Some((bytes, after)) =
                    size.parse().ok().and_then(|it| rest.split_at_checked(it))
            {
                all.insert(id.to_owned(), bytes.to_vec());
                rest = after.get(1..).unwrap_or_default();
            }
        }
        Ok(all)
    }

    /// Returns the object's id.
    pub fn write(&self, kind: &str, bytes: &[u8]) -> Result<String, String> {
        self.text(&["hash-object", "-w", "--no-filters", "-t", kind, "--stdin"], bytes)
    }

    /// The id of the tree that is `base` with these files.
    pub fn tree<'a>(
        &self,
        base: Option<&str>,
        files: impl IntoIterator<Item = (&'a PathBuf, &'a Option<Blob>)>,
    ) -> Result<String, String> {
        let none = Blob { mode: "0".into(), id: "0".repeat(self.empty_tree.len()) };
        let mut files = Vec::from_iter(files);
        // A folder may take a file's place.
        files.sort_by_key(|(_, blob)| blob.is_some());
        let line = |(path, blob): (&PathBuf, &Option<Blob>)| {
            let Blob { mode, id } = blob.as_ref().unwrap_or(&none);
            [format!("{mode} {id}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
        };
        self.run(&["read-tree", base.unwrap_or(&self.empty_tree)], &[])?;
        self.run(
            &["update-index", "-z", "--index-info"],
            &Vec::from_iter(files.into_iter().flat_map(line)),
        )?;
        self.text(&["write-tree"], &[])
    }

    /// The first of these paths that git would pass through a filter, as for LFS.
    pub fn filtered<'a>(
        &self,
        paths: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<Option<PathBuf>, String> {
        let list = Vec::from_iter(paths.flat_map(|it| [it.as_os_str().as_bytes(), b"\0"].concat()));
        let printed = self.run_in_repository(&["check-attr", "-z", "--stdin", "filter"], &list)?;
        let fields = Vec::from_iter(printed.split(|byte| *byte == 0));
        let is_filtered = |it: &&[&[u8]]| !matches!(it[2], b"unspecified" | b"unset");
        Ok(fields.chunks_exact(3).find(is_filtered).map(|it| OsStr::from_bytes(it[0]).into()))
    }

    pub fn text(&self, args: &[&str], input: &[u8]) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.run(args, input)?).trim_end_matches('\n').into())
    }

    fn run(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
        let folder = self.folder.path();
        self.run_with(
            args,
            input,
            &[("GIT_OBJECT_DIRECTORY", folder), ("GIT_INDEX_FILE", &folder.join("index"))],
        )
    }

    fn run_in_repository(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
        self.run_with(
            &[&["-c", "core.fsync=objects", "-c", "core.fsyncMethod=batch"], args].concat(),
            input,
            &[],
        )
    }

    fn run_with(
        &self,
        args: &[&str],
        input: &[u8],
        env: &[(&str, &Path)],
    ) -> Result<Vec<u8>, String> {
        let plain = [
            "--no-replace-objects",
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "core.splitIndex=false",
        ];
        let mut spec = self
            .git
            .spec(&self.repository.top, &[&plain, args].concat())
            .ok_or("git is not installed")?;
        spec.env.extend(env.iter().map(|(name, value)| (name.into(), value.into())));
        let output = process::run_with_input(spec, input, WALK_TIME, GIT_OUTPUT_BYTES);
        let output = output.map_err(|error| format!("git gave no answer, as {error}"))?;
        let said = visible::headline(String::from_utf8_lossy(&output.stderr).trim(), 300);
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(format!("git said \"{said}\""))
        }
    }
}
