//! Writes land whole, keep what belongs to the file, and stay inside the workspace.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use tempfile::TempDir;

use super::*;
use crate::paths::Workspace;

/// A workspace, with room beside it for state and for files outside.
pub(crate) struct Project {
    pub beside: TempDir,
    pub workspace: Workspace,
}

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let beside = tempfile::tempdir().unwrap();
        fs::create_dir(beside.path().join("work")).unwrap();
        let project =
            Self { workspace: Workspace::new(beside.path().join("work")).unwrap(), beside };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    pub fn at(&self, name: impl AsRef<Path>) -> PathBuf {
        self.workspace.root().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.at(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.at(name)).unwrap()
    }

    pub fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.at(name), Permissions::from_mode(mode)).unwrap();
    }

    /// Every file, symlink and folder.
    pub fn names(&self) -> Vec<String> {
        let root = self.workspace.root();
        let entries = walkdir::WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
        entries
            .map(|entry| entry.unwrap().path().strip_prefix(root).unwrap().display().to_string())
            .collect()
    }

    fn replace(&self, name: &str, expected: Option<&str>, new: Option<&str>) -> Result<(), Cause> {
        let [expected, new] = [expected, new]
            .map(|it| it.map(|it| Version::file(it.as_bytes(), 0o600)).unwrap_or_default());
        let (path, staging) = (self.workspace.confine(name).unwrap(), staging_folder().unwrap());
        let manner = Manner { staging: Some(staging.path()), ..Manner::EDIT };
        replace(&self.workspace, path.relative(), &expected.content, &new, manner).map(drop)
    }
}

#[test]
fn a_file_is_created_changed_and_deleted_with_nothing_left_over() {
    let project = Project::with(&[]);
    let name = "a b/$%#[é].txt";
    project.replace(name, None, Some("one")).unwrap();
    project.replace(name, Some("one"), Some("two")).unwrap();
    assert_eq!(read(&project.workspace.confine(name).unwrap()).unwrap().unwrap(), b"two");
    assert_eq!(project.names(), ["a b", name]);
    project.replace(name, Some("two"), None).unwrap();
    assert_eq!(read(&project.workspace.confine(name).unwrap()).unwrap(), None);
}

#[test]
fn nothing_is_written_when_the_disk_has_moved_on() {
    let project = Project::with(&[("file", "saved since")]);
    for (name, expected) in [("file", Some("old")), ("file", None), ("gone/file", Some("old"))] {
        assert!(matches!(project.replace(name, expected, Some("new")), Err(Cause::Changed)));
    }
    assert_eq!(
        (project.text("file"), project.names()),
        ("saved since".into(), vec!["file".into()])
    );
}

#[test]
fn mode_owner_and_attributes_are_kept() {
    let project = Project::with(&[("run", "old")]);
    let path = project.at("run");
    project.chmod("run", 0o751);
    // Only root can give a file away, and not every file system has attributes: what did get set must stay.
    std::os::unix::fs::chown(&path, Some(1234), Some(1234)).ok();
    rustix::fs::setxattr(&path, "user.note", b"kept", rustix::fs::XattrFlags::empty()).ok();
    let facts = || {
        let metadata = path.metadata().unwrap();
        (
            metadata.mode(),
            metadata.uid(),
            metadata.gid(),
            rustix::fs::getxattr(&path, "user.note", &mut [0u8; 8]),
        )
    };
    let before = facts();
    project.replace("run", Some("old"), Some("new")).unwrap();
    assert_eq!(facts(), before);
}

#[test]
fn symlinks_and_hard_links_survive() {
    let project = Project::with(&[("real", "old and long")]);
    symlink("real", project.at("soft")).unwrap();
    fs::hard_link(project.at("real"), project.at("hard")).unwrap();
    project.replace("soft", Some("old and long"), Some("new")).unwrap();
    assert!(project.at("soft").is_symlink());
    assert_eq!([project.text("real"), project.text("hard")], ["new", "new"]);
}

#[test]
fn a_workspace_on_another_mount_than_the_temp_folder_is_written_cleanly() {
    let folder =
        tempfile::tempdir_in(if cfg!(target_os = "linux") { "/dev/shm" } else { "/tmp" }).unwrap();
    let project = Project { workspace: Workspace::new(folder.path()).unwrap(), beside: folder };
    project.write("file", "old");
    project.replace("file", Some("old"), Some("new")).unwrap();
    assert_eq!((project.text("file"), project.names()), ("new".into(), vec!["file".into()]));
}

#[test]
fn read_only_files_are_told_and_git_is_refused() {
    let project = Project::with(&[("locked", "old"), (".git/config", "old")]);
    project.chmod("locked", 0o444);
    symlink(".git", project.at("alias")).unwrap();
    assert!(is_read_only(&project.at("locked")) && !is_read_only(&project.at(".git/config")));
    for name in [".git/hooks/pre-commit", "alias/new", "sub/.git", "sub/.GIT/config"] {
        assert!(matches!(project.replace(name, None, Some("new")), Err(Cause::InGit)), "{name}");
    }
    assert_eq!(project.names(), [".git", ".git/config", "alias", "locked"]);
}

#[test]
fn a_symlink_swapped_in_after_the_check_leads_nowhere() {
    let project = Project::with(&[]);
    let paths = ["folder/new", "folder/sub/new", "file"]
        .map(|name| project.workspace.confine(name).unwrap());
    symlink(project.beside.path(), project.at("folder")).unwrap();
    symlink(project.beside.path().join("new"), project.at("file")).unwrap();
    for path in paths {
        let new = Version::file(&b"x"[..], 0o644);
        let replaced = replace(&project.workspace, path.relative(), &None, &new, Manner::EDIT);
        assert!(matches!(replaced, Err(Cause::NotAFolder(_) | Cause::Changed)));
        assert!(read(&path).is_err());
    }
    assert_eq!(fs::read_dir(project.beside.path()).unwrap().count(), 1);
}

#[test]
fn only_ordinary_files_of_bounded_size_are_read() {
    let project = Project::with(&[("folder/file", "")]);
    assert!(
        std::process::Command::new("mkfifo").arg(project.at("pipe")).status().unwrap().success()
    );
    fs::File::create(project.at("huge")).unwrap().set_len(1 << 36).unwrap();
    let refusal = |name| read(&project.workspace.confine(name).unwrap()).unwrap_err().to_string();
    assert_eq!(refusal("pipe"), "pipe: it is a pipe, socket or device; name an ordinary file");
    assert_eq!(refusal("folder"), "folder: it is a folder; name a file in it");
    assert_eq!(refusal("."), ".: it is a folder; name a file in it");
    assert!(refusal("huge").starts_with("huge: it is larger than 16 MiB"));
}
