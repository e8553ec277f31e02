//! A throwaway machine: a home, a project, a scripted model and an environment built from nothing.

mod machine;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use machine::Sandbox;
use tempfile::TempDir;
use url::Url;
use walkdir::WalkDir;

use crate::client::Options;
use crate::{Client, ModelServer, tools};

/// The dummy token. Nothing but the model server may ever see it.
pub const TOKEN: &str = "dummy-token-5f3a9c1e7b2d4680";

pub struct World {
    pub model: ModelServer,
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    /// First on PATH. It holds links to `countersign` and the pinned `claude`.
    pub bin: PathBuf,
    pub env: BTreeMap<String, OsString>,
    machine: machine::Machine,
    _folder: TempDir,
}

/// What a finished program left.
#[derive(Debug)]
pub struct Ran {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    /// A world outside `/tmp`, which a sandbox replaces: a home hidden by that alone would prove nothing.
    #[expect(clippy::new_without_default, reason = "it creates folders and a server")]
    pub fn new() -> Self {
        Self::under(Path::new("/var/tmp"))
    }

    pub fn under(parent: &Path) -> Self {
        let folder =
            tempfile::Builder::new().prefix("cs-").tempdir_in(parent).expect("a temporary folder");
        let root = folder.path().canonicalize().expect("the folder exists");
        let [home, project, bin, tmp, run] =
            ["home", "project", "bin", "tmp", "run"].map(|name| root.join(name));
        for folder in [&home, &project, &bin, &tmp, &run] {
            fs::create_dir(folder).expect("a new folder");
        }
        fs::set_permissions(&run, fs::Permissions::from_mode(0o700)).expect("a private folder");
        symlink(tools::claude(), bin.join("claude")).expect("a link to claude");
        symlink(tools::countersign(), bin.join("countersign")).expect("a link to countersign");

        let model = ModelServer::start();
        let env = [
            ("HOME", home.clone().into()),
            ("XDG_CONFIG_HOME", home.join(".config").into()),
            ("XDG_STATE_HOME", home.join(".local/state").into()),
            ("XDG_DATA_HOME", home.join(".local/share").into()),
            ("XDG_CACHE_HOME", home.join(".cache").into()),
            ("XDG_RUNTIME_DIR", run.into()),
            ("TMPDIR", tmp.into()),
            ("PATH", format!("{}:/usr/bin:/bin", bin.display()).into()),
            ("SHELL", "/bin/bash".into()),
            ("LANG", "C.UTF-8".into()),
            ("ANTHROPIC_BASE_URL", model.url().into()),
            ("ANTHROPIC_AUTH_TOKEN", TOKEN.into()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
        ];
        let env = env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let world = Self {
            model,
            root,
            home,
            project,
            bin,
            env,
            machine: Default::default(),
            _folder: folder,
        };
        world.write(
            world.home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.invalid\n",
        );
        world
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.into(), value.into());
    }

    pub fn unset_env(&mut self, name: &str) {
        self.env.retain(|known, _| known != name);
    }

    /// Here and below, a relative path is inside the project.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.project.join(path)
    }

    pub fn uri(&self, path: impl AsRef<Path>) -> Url {
        Url::from_file_path(self.path(path)).expect("an absolute path")
    }

    pub fn config_folder(&self) -> PathBuf {
        self.home.join(".config/countersign")
    }

    pub fn state_folder(&self) -> PathBuf {
        self.home.join(".local/state/countersign")
    }

    /// Replaces the user's `config.toml`.
    pub fn configure(&self, toml: &str) {
        self.write(self.config_folder().join("config.toml"), toml);
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().expect("a file has a folder")).expect("the file's folder");
        fs::write(&path, content).expect("a writable file");
        self.hand_over(&path);
    }

    pub fn write_program(&self, path: impl AsRef<Path>, script: &str) {
        let path = self.path(path);
        // Writing through one of the links in `bin` would replace a pinned tool.
        let _ = fs::remove_file(&path);
        self.write(&path, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).expect("an executable file");
    }

    #[track_caller]
    pub fn bytes(&self, path: impl AsRef<Path>) -> Vec<u8> {
        match fs::read(self.path(&path)) {
            Ok(bytes) => bytes,
            Err(error) => panic!("{}: {error}", path.as_ref().display()),
        }
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8(self.bytes(path)).expect("UTF-8 text")
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Every regular file under a folder, by absolute path.
    pub fn files(&self, folder: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<u8>> {
        let files = WalkDir::new(self.path(folder))
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        files
            .filter_map(|entry| Some((entry.path().into(), fs::read(entry.path()).ok()?)))
            .collect()
    }

    /// A program to run in the project, with this world's environment and no other.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.project);
        self.machine.apply(&mut command);
        command
    }

    /// Runs the `countersign` CLI with `input` on stdin.
    pub fn cli(&self, arguments: &[&str], input: &str) -> Ran {
        run(self.command(self.bin.join("countersign")).args(arguments), input)
    }

    /// Runs a shell script as the user would, and returns what it printed.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let ran = run(self.command("/bin/sh").args(["-ec", script]), "");
        assert!(ran.success, "`{script}` failed: {ran:?}");
        ran.stdout
    }

    /// Makes the project a git repository if it is not one, and commits all of it.
    pub fn commit(&self) {
        self.shell("git init -q -b main . 2>/dev/null; git add -A; git commit -q --allow-empty -m Snapshot");
    }

    /// Starts the server under an editor that has no plugin.
    pub fn editor(&self) -> Client<'_> {
        Client::start(self, Options::default())
    }

    /// Starts the server under one of the extensions.
    pub fn extension(&self) -> Client<'_> {
        Client::start(self, Options::extension())
    }
}

fn run(command: &mut Command, input: &str) -> Ran {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().expect("the program starts");
    // A program may exit without reading its input.
    let _ = child.stdin.take().expect("piped").write_all(input.as_bytes());
    let output = child.wait_with_output().expect("the program ends");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        success: output.status.success(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}
