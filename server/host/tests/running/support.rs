//! A throwaway home and workspace, a broker for them, and a stand-in for the agent's use of the wrapper.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use countersign_host::git::Git;
use countersign_host::process::{self, Kept, Spec, Wrapping};
use countersign_host::programs::Finder;
use countersign_host::sandbox::{self, Mechanism, Sandbox, WorkspaceSandbox};
use countersign_host::secrets::{self, Secrets};
use countersign_host::shell::{self, Broker, Confinement, Environment, Event};
use tokio::io::AsyncReadExt;
use tokio::sync::mpsc::UnboundedReceiver;

pub const TOKEN: &str = "planted-token-0123456789";
pub const PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const SECRETS: secrets::Policy = secrets::Policy {
    is_concealed: |_| false,
    is_named: |path| path.ends_with(".env") || path.extension().is_some_and(|it| it == "pem"),
    conceal: |_, bytes, _| vec![b'#'; bytes.len()],
};
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub mechanism: Mechanism,
    pub under: &'static str,
}

impl Setting {
    pub const BUBBLEWRAP: Self = Self { mechanism: Mechanism::Bubblewrap, under: "/var/tmp" };
    pub const BUBBLEWRAP_IN_TMP: Self = Self { mechanism: Mechanism::Bubblewrap, under: "/tmp" };
    pub const LANDLOCK: Self = Self { mechanism: Mechanism::Landlock, under: "/tmp" };
    pub const WITH_MOUNTS: [Self; 2] = [Self::BUBBLEWRAP, Self::BUBBLEWRAP_IN_TMP];
    pub const ALL: [Self; 3] = [Self::BUBBLEWRAP, Self::BUBBLEWRAP_IN_TMP, Self::LANDLOCK];
}

/// A world for each mechanism and place.
pub fn worlds() -> impl Iterator<Item = World> {
    Setting::ALL.into_iter().map(World::new)
}

pub struct World {
    pub broker: Broker,
    pub events: UnboundedReceiver<Event>,
    pub sandbox: WorkspaceSandbox,
    pub finder: Finder,
    pub setting: Setting,
    pub root: PathBuf,
    pub workspace: PathBuf,
    /// The agent's, which a command's `cd` changes.
    pub cwd: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    _folder: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub output: String,
    pub lingering: bool,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}", self.output);
        self.output
    }

    #[track_caller]
    pub fn failed(self) -> String {
        assert_ne!(self.code, 0, "{}", self.output);
        self.output
    }
}

impl World {
    pub fn new(setting: Setting) -> Self {
        Self::with_workspace(setting, "my app $é")
    }

    pub fn with_workspace(setting: Setting, workspace: &str) -> Self {
        eprintln!("{setting:?}");
        let folder = tempfile::tempdir_in(setting.under).unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (workspace, home) = (root.join(workspace), root.join("home"));
        for folder in [&workspace, &root.join("outside"), &root.join("extra")] {
            fs::create_dir_all(folder).unwrap();
        }
        write(
            &home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        );
        write(&home.join(".state/journal"), "private");
        write(&home.join(".agent/login.json"), "private");
        write(&home.join(".agent/snapshots/shell.sh"), "from_snapshot() { echo sourced; }");
        if setting.mechanism == Mechanism::Landlock {
            write_program(
                &root.join("bin/bwrap"),
                "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
            );
        }

        let path = format!("{}:{PATH}", root.join("bin").display());
        let finder = Finder::new(std::slice::from_ref(&workspace), path.as_ref(), &home);
        let sandbox = Sandbox::probe(Sandbox::strongest(&finder)).unwrap();
        assert_eq!(sandbox.mechanism(), setting.mechanism, "{:?}", sandbox.limits());
        let sandbox = sandbox.for_workspace(sandbox::Options {
            workspace: workspace.clone(),
            home: home.clone(),
            cache: home.join(".state/cache"),
            hidden: vec![home.join(".state"), home.join(".agent"), home.join("missing")],
            writable: vec![root.join("extra"), workspace.join("link-to-cache")],
            readable: vec![home.join(".agent/snapshots")],
            secrets: Secrets::new(&workspace, Git::default(), SECRETS),
            unmasked_variables: Vec::new(),
        });
        let (broker, events) = start_broker(&finder, &sandbox);
        let env = vec![
            ("HOME".into(), home.into()),
            ("PATH".into(), PATH.into()),
            ("TEST_TOKEN".into(), TOKEN.into()),
        ];
        Self {
            broker,
            events,
            sandbox,
            finder,
            setting,
            root,
            cwd: workspace.clone(),
            workspace,
            env,
            _folder: folder,
        }
    }

    /// Moves the agent and its commands to another sandbox, such as a draft's.
    pub fn enter(&mut self, sandbox: &WorkspaceSandbox) {
        (self.broker, self.events) = start_broker(&self.finder, sandbox);
        (self.sandbox, self.cwd) = (sandbox.clone(), sandbox.root().to_owned());
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.retain(|(set, _)| set != name);
        self.env.push((name.into(), value.into()));
    }

    /// Runs a script as the user would: in the workspace, unconfined.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let mut command = Command::new("/bin/bash");
        command
            .args(["-ec", script])
            .env_clear()
            .envs(self.env.clone())
            .current_dir(&self.workspace);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Starts a script as an agent is started.
    pub fn spawn(&self, script: &str, confinement: Option<Wrapping>) -> Kept {
        let program = self.finder.find("bash").unwrap();
        let args = vec!["--norc".into(), "-c".into(), script.into()];
        process::spawn(Spec {
            program,
            args,
            env: self.env.clone(),
            cwd: self.cwd.clone(),
            confinement,
        })
        .unwrap()
    }

    /// Starts the wrapper as `claude` does: its output goes to a file in the agent's folder, which is shown at the end.
    pub fn call(&self, command: &str, confinement: Option<Wrapping>) -> Kept {
        let script = format!(
            "source {} && eval {} < /dev/null && pwd -P >| {}/claude-1-cwd",
            quote(self.root.join("home/.agent/snapshots/shell.sh").to_str().unwrap()),
            quote(command),
            self.broker.agent_tmp().display()
        );
        let (wrapper, tmp) = (self.broker.wrapper(), self.broker.agent_tmp());
        let (wrapper, tmp, script) = (wrapper.display(), tmp.display(), quote(&script));
        let call = format!(
            "out=$(mktemp -p {tmp}); {wrapper} {script} >>$out 2>&1; code=$?; cat $out; exit $code"
        );
        self.spawn(&call, confinement)
    }

    pub fn agents_sandbox(&self, files: &sandbox::AgentFiles) -> Wrapping {
        let (program, env, cwd) =
            (self.finder.find("bash").unwrap(), self.env.clone(), self.cwd.clone());
        let mut spec = Spec { program, args: Vec::new(), env, cwd, confinement: None };
        self.broker.confine(&mut spec, files, &Default::default()).unwrap();
        spec.confinement.unwrap()
    }

    pub async fn run(&mut self, confinement: Confinement, command: &str) -> Ran {
        let grant = self.broker.grant(command, confinement).unwrap();
        self.broker.expect(grant.id)();
        let own = own_files([self.broker.agent_tmp()]);
        let agent = self.sandbox.is_draft().then(|| self.agents_sandbox(&own));
        let call = self.call(&grant.placeholder, agent);
        let lingering = loop {
            match self.event().await {
                Event::Exited { grant: id, lingering, .. } if id == grant.id => break lingering,
                Event::LingeringEnded { .. } => {}
                other => panic!("unexpected {other:?}"),
            }
        };
        let ran = finish(call).await;
        let record = self.broker.agent_tmp().join("claude-1-cwd");
        if let Ok(cwd) = fs::read_to_string(&record) {
            self.cwd = cwd.trim_end().into();
            fs::remove_file(record).unwrap();
        }
        Ran { lingering, ..ran }
    }

    /// Runs a command confined to the workspace.
    pub async fn confined(&mut self, command: &str) -> Ran {
        self.run(Confinement::Workspace, command).await
    }

    pub async fn read_only(&mut self, command: &str) -> Ran {
        self.run(Confinement::ReadOnly, command).await
    }

    pub async fn event(&mut self) -> Event {
        tokio::time::timeout(PATIENCE, self.events.recv()).await.expect("no event came").unwrap()
    }

    /// Shell text that starts a background process which ignores SIGTERM and holds a lock for as long as it lives.
    pub fn holder(&self, name: &str) -> String {
        format!(
            "bash -c 'trap \"\" TERM; exec 9>{name}.lock; flock 9; : >{name}.ready; exec sleep 600' >/dev/null 2>&1 &"
        )
    }

    pub async fn until_held(&self, name: &str) {
        eventually("the process to start", || {
            self.workspace.join(format!("{name}.ready")).exists()
        })
        .await;
        assert!(is_held(&self.workspace, name));
    }

    pub async fn until_ended(&self, name: &str) {
        eventually("the process to end", || !is_held(&self.workspace, name)).await;
    }
}

fn start_broker(finder: &Finder, sandbox: &WorkspaceSandbox) -> (Broker, UnboundedReceiver<Event>) {
    let environment = Environment {
        secret: vec!["TEST_TOKEN".into()],
        tokens: vec![TOKEN.into()],
        unset: vec!["AGENT_ONLY_*".into()],
        set: vec![("RESTORED".into(), "yes".into())],
    };
    let (bash, sandbox) = (finder.find("bash").unwrap(), Some(sandbox.clone()));
    Broker::start(shell::Options {
        bash,
        sandbox,
        environment,
        private_variables: &["PRIVATE_*"],
        is_hook_input: None,
        split_cwd_file: |script| {
            script.rsplit_once(" && pwd -P >| ").map(|(command, file)| (command, Path::new(file)))
        },
    })
    .unwrap()
}

pub fn is_held(folder: &Path, name: &str) -> bool {
    fs::File::open(folder.join(format!("{name}.lock"))).unwrap().try_lock_shared().is_err()
}

pub async fn finish(mut kept: Kept) -> Ran {
    let mut output = Vec::new();
    let reading = async {
        kept.stdout.take().unwrap().read_to_end(&mut output).await.unwrap();
        kept.stderr.take().unwrap().read_to_end(&mut output).await.unwrap();
        kept.wait().await.unwrap()
    };
    let status = tokio::time::timeout(PATIENCE, reading).await.expect("it did not finish");
    Ran {
        code: status.code().unwrap_or(-1),
        output: String::from_utf8_lossy(&output).into_owned(),
        lingering: false,
    }
}

pub async fn eventually(what: &str, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < PATIENCE / 4, "waited in vain for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Another process writes the file, or a fork made meanwhile by a parallel test would keep it busy.
pub fn write_program(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let write = "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\"";
    assert!(
        Command::new("/bin/sh")
            .args(["-c", write])
            .arg(path)
            .arg(script)
            .status()
            .unwrap()
            .success()
    );
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "'\"'\"'"))
}

pub fn own_files(own: impl Into<Vec<PathBuf>>) -> countersign_host::sandbox::AgentFiles {
    countersign_host::sandbox::AgentFiles { own: own.into(), ..Default::default() }
}
