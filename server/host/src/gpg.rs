//! Lets a command sign and decrypt with the user's GnuPG keys, and never see them.
//!
//! The command gets a home of its own, with the public keys and a socket. That leads to the user's own agent, so a cached
//! passphrase or a smartcard works as in their terminal. Requests that would export or change a key do not get through.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use countersign_core::limits::{HELPER_MESSAGE_BYTES, READ_ONLY_RUN_TIME};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use crate::process::launch::Launch;
use crate::process::{self, Spec};
use crate::programs::{Finder, Program};
use crate::{file_facts, folders};

pub(crate) const SOCKET_NAME: &str = "S.gpg-agent";

/// The starts of the lines that are passed to the agent. `D`, `END` and `CAN` answer its questions.
const REQUESTS: &[&str] = &[
    "RESET",
    "OPTION",
    "GETINFO",
    "HAVEKEY",
    "KEYINFO",
    "READKEY",
    "SIGKEY",
    "SETKEY",
    "SETKEYDESC",
    "SETHASH",
    "PKSIGN",
    "PKDECRYPT",
    "SCD SERIALNO",
    "SCD GETATTR",
    "SCD GETINFO",
    "SCD KEYINFO",
    "SCD KEYPAIRINFO",
    "D",
    "END",
    "CAN",
    "NOP",
    "BYE",
];
/// Other options could have a passphrase asked of the command, or on a display of its choosing.
const OPTIONS: [&str; 5] = [
    "OPTION ttyname",
    "OPTION ttytype",
    "OPTION lc-ctype",
    "OPTION lc-messages",
    "OPTION agent-awareness",
];
/// The protocol's own limit is 1,000.
const LINE_BYTES: u64 = 2_048;

/// The home is read-only, so that adding a key to it fails.
const SETTINGS: &str = "\nlock-never\nno-auto-check-trustdb\nno-random-seed-file\nno-autostart\n";

/// The user's GnuPG.
#[derive(Clone)]
pub struct Gpg {
    gpg: Program,
    gpgconf: Program,
    connect: Program,
    env: Vec<(OsString, OsString)>,
}

impl Gpg {
    /// `env` is the user's.
    pub fn find(finder: &Finder, env: &[(OsString, OsString)]) -> Option<Self> {
        let [gpg, gpgconf, connect] =
            ["gpg", "gpgconf", "gpg-connect-agent"].map(|it| finder.find(it).ok());
        Some(Self { gpg: gpg?, gpgconf: gpgconf?, connect: connect?, env: env.into() })
    }

    fn spec(&self, program: &Program, args: &[&str]) -> Spec {
        let args = args.iter().map(Into::into).collect();
        Spec {
            program: program.clone(),
            args,
            env: self.env.clone(),
            cwd: "/".into(),
            confinement: None,
        }
    }

    fn ask(&self, program: &Program, args: &[&str]) -> io::Result<Vec<u8>> {
        let output =
            process::run(self.spec(program, args), READ_ONLY_RUN_TIME, HELPER_MESSAGE_BYTES);
        Ok(output.map_err(|error| io::Error::other(format!("{program} failed: {error}")))?.stdout)
    }

    fn path(&self, name: &str) -> io::Result<PathBuf> {
        let printed = self.ask(&self.gpgconf, &["--list-dirs", name])?;
        Ok(std::ffi::OsStr::from_bytes(printed.trim_ascii_end()).into())
    }
}

/// One agent's. Dropping it closes the socket.
pub(crate) struct Home {
    folder: PathBuf,
    serving: Mutex<JoinSet<()>>,
}

impl Home {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, serving: Mutex::default() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Brings the folder up to date. It blocks, and must be called inside a Tokio runtime.
    pub fn open(&self, gpg: &Gpg) -> io::Result<&Path> {
        let (users, mut serving) =
            (gpg.path("homedir")?, self.serving.lock().unwrap_or_else(PoisonError::into_inner));
        let read = |name| file_facts::contents(&users.join(name)).unwrap_or_default();
        folders::replace(
            &self.folder.join("pubring.gpg"),
            &gpg.ask(&gpg.gpg, &["--batch", "--export"])?,
        )?;
        folders::replace(&self.folder.join("trustdb.gpg"), &read("trustdb.gpg"))?;
        folders::replace(
            &self.folder.join("gpg.conf"),
            &[&read("gpg.conf"), SETTINGS.as_bytes()].concat(),
        )?;
        if serving.is_empty() {
            let listener = UnixListener::bind(self.folder.join(SOCKET_NAME))?;
            serving.spawn(serve(listener, gpg.clone(), gpg.path("agent-socket")?));
        }
        Ok(&self.folder)
    }
}

async fn serve(listener: UnixListener, gpg: Gpg, socket: PathBuf) {
    let (mut connections, mut started) = (JoinSet::new(), None);
    while let Ok((command, _)) = listener.accept().await {
        let (mut agent, began) = (UnixStream::connect(&socket).await, Instant::now());
        if agent.is_err() {
            // This program starts the agent, and then waits for input. So the agent ends with us, like all else.
            let streams = [Stdio::piped(), Stdio::null(), Stdio::null()];
            started = Launch::from(gpg.spec(&gpg.connect, &[])).start(streams).ok();
        }
        while agent.is_err() && started.is_some() && began.elapsed() < READ_ONLY_RUN_TIME {
            tokio::time::sleep(Duration::from_millis(10)).await;
            agent = UnixStream::connect(&socket).await;
        }
        if let Ok(agent) = agent {
            connections.spawn(relay(command, agent));
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn relay(mut command: UnixStream, mut agent: UnixStream) -> io::Result<()> {
    let ((requests, mut to_command), (mut answers, mut to_agent)) =
        (command.split(), agent.split());
    let pass_requests = async {
        let (mut requests, mut line) = (BufReader::new(requests), Vec::new());
        while (&mut requests).take(LINE_BYTES).read_until(b'\n', &mut line).await? > 0
            && line.ends_with(b"\n")
        {
            to_agent.write_all(vetted(&line)).await?;
            line.clear();
        }
        Ok(())
    };
    tokio::select! {
        ended = pass_requests => ended,
        ended = tokio::io::copy(&mut answers, &mut to_command) => ended.map(drop),
    }
}

/// The line, or else one that the agent answers in its place.
fn vetted(line: &[u8]) -> &[u8] {
    let starts_with = |start: &&str| {
        line.strip_prefix(start.as_bytes())
            .is_some_and(|rest| rest.first().is_some_and(|it| b" =\n".contains(it)))
    };
    match () {
        _ if starts_with(&"OPTION") && !OPTIONS.iter().any(starts_with) => b"NOP\n",
        _ if REQUESTS.iter().any(starts_with) => line,
        _ => b"REFUSED\n",
    }
}
