//! Where Countersign keeps its own files: outside every workspace, and readable by their owner alone.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use countersign_core::change::Digest;

use crate::paths::{self, Workspace};

#[derive(Clone, Debug)]
pub struct Folders {
    pub home: PathBuf,
    pub config: PathBuf,
    pub state: PathBuf,
}

impl Folders {
    pub fn locate() -> io::Result<Self> {
        let base = directories::BaseDirs::new()
            .ok_or(io::Error::other("There is no home folder. Set HOME."))?;
        let real = |path: &Path| paths::resolve(path).unwrap_or_else(|_| path.to_owned());
        let state = base.state_dir().map_or_else(
            || base.data_local_dir().join("countersign-state"),
            |it| it.join("countersign"),
        );
        Ok(Self {
            home: real(base.home_dir()),
            config: real(&base.config_dir().join("countersign")),
            state: real(&state),
        })
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn logs(&self) -> PathBuf {
        self.state.join("logs")
    }

    pub(crate) fn write_locks(&self) -> PathBuf {
        self.state.join("locks")
    }

    /// Those of every workspace that has ever been opened.
    pub fn projects(&self) -> impl Iterator<Item = ProjectFolder> + use<> {
        let entries = self.state.join("projects").read_dir().into_iter().flatten().flatten();
        entries.map(|entry| ProjectFolder(entry.path()))
    }

    pub fn project(&self, workspace: &Workspace) -> ProjectFolder {
        let root = workspace.root();
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
        let digest = Digest::of(root.as_os_str().as_encoded_bytes()).to_string();
        ProjectFolder(self.state.join("projects").join(format!("{name}-{}", &digest[..16])))
    }
}

/// The state of one workspace root.
#[derive(Clone, Debug)]
pub struct ProjectFolder(PathBuf);

impl ProjectFolder {
    pub fn journals(&self) -> PathBuf {
        self.0.join("conversations")
    }

    pub fn journal(&self, conversation: &str) -> PathBuf {
        self.journals().join(format!("{conversation}.jsonl"))
    }

    /// Markdown files for the editor, which can all be made again.
    pub fn pages(&self, conversation: &str) -> PathBuf {
        self.0.join("pages").join(conversation)
    }

    pub fn export(&self, conversation: &str) -> PathBuf {
        self.0.join("exports").join(format!("{conversation}.md"))
    }

    /// Removes what a conversation leaves besides its journal. Its exports are the user's, and stay.
    pub fn remove_traces(&self, conversation: &str) -> io::Result<()> {
        if_present(std::fs::remove_dir_all(self.pages(conversation)))?;
        if_present(std::fs::remove_dir_all(self.watched(conversation))).map(drop)
    }

    pub fn rules(&self) -> PathBuf {
        self.0.join("rules.json")
    }

    /// What the user has been offered of their agent's set-up, and what they trust.
    pub fn own_setup(&self) -> PathBuf {
        self.0.join("setup.json")
    }

    pub fn checkpoints(&self) -> PathBuf {
        self.0.join("checkpoints")
    }

    pub fn draft(&self, conversation: &str) -> PathBuf {
        self.0.join("drafts").join(conversation)
    }

    /// The logs of a conversation's watches.
    pub fn watched(&self, conversation: &str) -> PathBuf {
        self.0.join("watched").join(conversation)
    }

    pub fn caches(&self) -> PathBuf {
        self.0.join("caches")
    }
}

/// A name that no other conversation has.
pub fn new_id() -> io::Result<String> {
    Ok(format!(
        "{:010x}",
        getrandom::u64().map_err(|error| io::Error::other(error.to_string()))? >> 24
    ))
}

/// An ordinary folder of the user's.
pub fn create(folder: &Path) -> io::Result<()> {
    std::fs::create_dir(folder)
}

pub fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Opens `path` with `options`, creating its folder first. A file that this creates is its owner's alone.
pub fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    create_private(parent(path))?;
    options.mode(0o600).open(path)
}

/// Creates a private file that must not exist yet. A script is made executable.
pub fn create_with(path: &Path, content: &str) -> io::Result<()> {
    create_private(parent(path))?;
    let mode = if content.starts_with("#!") { 0o700 } else { 0o600 };
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)?
        .write_all(content.as_bytes())
}

/// Replaces a file in one step, for files that can be made again.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    stage(path, bytes)?.persist(path)?;
    Ok(())
}

/// Replaces a file in one step, and returns once a power cut can no longer take that back.
pub fn replace_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let staged = stage(path, bytes)?;
    staged.as_file().sync_all()?;
    staged.persist(path)?;
    sync_parent(path)
}

pub fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(parent(path))?.sync_all()
}

/// Turns "there is no such file" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// A private file beside `path` that holds `bytes`, ready to be renamed into place.
pub(crate) fn stage(path: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    create_private(parent(path))?;
    let mut staged = tempfile::NamedTempFile::new_in(parent(path))?;
    staged.write_all(bytes)?;
    Ok(staged)
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
