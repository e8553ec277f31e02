//! The shell wrapper: what the agent runs in place of a command. It hands the request to Countersign and waits.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::{env, io};

use countersign_core::limits::STOP_GRACE_TIME;
use rustix::stdio::{stderr, stdin, stdout};
use serde::{Deserialize, Serialize};

use super::run_folder::SOCKET_NAME;
use crate::process::channel;

/// The request is sent with the wrapper's standard input, output and error.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Request {
    pub script: OsString,
    pub cwd: OsString,
    pub env: Vec<(OsString, OsString)>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Response {
    Exit(i32),
    Remark(i32, String),
    Refused(String),
}

/// `link` is the path by which it was started.
pub(crate) fn run(
    link: &Path,
    script: OsString,
    env: Vec<(OsString, OsString)>,
) -> io::Result<i32> {
    let socket = link.with_file_name(SOCKET_NAME);
    let request = Request { script, cwd: env::current_dir()?.into(), env };
    let not_run = |error| {
        io::Error::other(format!(
            "the command was not run, as Countersign cannot be reached: {error}"
        ))
    };
    let broker = UnixStream::connect(socket).map_err(not_run)?;
    channel::send(&broker, &request, &[stdin(), stdout(), stderr()]).map_err(not_run)?;
    match channel::receive(&broker) {
        Ok((Response::Exit(code), _)) => Ok(code),
        Ok((Response::Remark(code, remark), _)) => {
            let _ = writeln!(io::stderr(), "countersign: {remark}");
            Ok(code)
        }
        Ok((Response::Refused(reason), _)) => Err(io::Error::other(reason)),
        Err(_) => {
            // The agent is being ended too. An answer before then would send it back to the model.
            std::thread::sleep(STOP_GRACE_TIME * 3);
            Err(io::Error::other("the command was stopped, because its conversation ended"))
        }
    }
}
