//! Adapts the agent's script around a granted command.
//!
//! A script may end by writing its working folder to a file in the agent's temporary folder. Commands may not touch that
//! folder, so the script writes to a pipe instead, and Countersign writes the file.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::Shared;
use crate::process::launch::EXTRA_FD;

/// Parts a script that ends by writing its working folder into what comes before, and the file that it writes.
pub type SplitCwdFile = fn(script: &str) -> Option<(&str, &Path)>;

pub(super) struct Script {
    pub text: String,
    pub cwd_record: Option<CwdRecord>,
}

impl Script {
    /// `variable` holds the command. It is not exported, so that only the shell sees it.
    ///
    /// The shell exits as soon as the placeholder has run that, so whatever the agent has put after it is never read.
    pub fn adapt(script: &str, variable: &str, shared: &Shared) -> io::Result<Self> {
        let agent_tmp = shared.agent_tmp.as_path();
        let split =
            (shared.split_cwd_file)(script).filter(|(_, file)| file.parent() == Some(agent_tmp));
        let record = |file: &Path| {
            let (written, for_script) = io::pipe()?;
            rustix::io::ioctl_fionbio(&written, true)?;
            io::Result::Ok(CwdRecord { written, for_script, wanted_at: file.into() })
        };
        let cwd_record = split.map(|(_, file)| record(file)).transpose()?;
        let noting = cwd_record
            .as_ref()
            .map(|_| format!("{EXTRA_FD}>&- < /dev/null && pwd -P >&{EXTRA_FD}"));
        let run = format!("eval \"${variable}_TEXT\" {}; builtin exit", noting.unwrap_or_default());
        let body = split.map_or(script, |(body, _)| body);
        let text = format!(
            "export -n {variable}; {variable}_TEXT=${variable}; {variable}='{run}'; {body}"
        );
        Ok(Self { text, cwd_record })
    }
}

pub(super) struct CwdRecord {
    written: PipeReader,
    for_script: PipeWriter,
    wanted_at: PathBuf,
}

impl CwdRecord {
    pub fn descriptor(&self) -> io::Result<OwnedFd> {
        self.for_script.try_clone().map(Into::into)
    }

    /// A script that failed or exited early has written nothing.
    pub fn deliver(mut self) -> io::Result<()> {
        let mut cwd = [0; libc::PATH_MAX as usize];
        let length = match self.written.read(&mut cwd) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
            read => read?,
        };
        File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(self.wanted_at)?
            .write_all(&cwd[..length])
    }
}
