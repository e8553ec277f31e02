//! Has the shells of an agent that runs its commands itself drop the providers' credentials.
//!
//! They begin to only once the agent is ready, since a launcher such as `npx` starts the agent itself through a shell.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use super::Broker;
use super::environment::overlay;
use crate::folders::{self, create_with};

/// Bash reads the file that this names before it runs a command.
const STARTUP: &str = "BASH_ENV";

type Variable = (OsString, OsString);

impl Broker {
    /// Leads the agent's shells, by whatever the environment can say, to a file that is empty for now. Blocking.
    pub fn prepare_own_shells(&self, env: &mut Vec<Variable>) -> io::Result<()> {
        let folder = self.own_shells();
        let secret = self.shared.environment.secrets_in(env);
        let is_name = |it: &&str| {
            it.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !it.starts_with(char::is_numeric)
        };
        let names: Vec<_> = secret.iter().filter_map(|it| it.to_str()).filter(is_name).collect();
        if names.is_empty() {
            return Ok(());
        }
        create_with(&folder.join("waiting"), &format!("unset {}\n", names.join(" ")))?;
        create_with(&folder.join("unset"), "")?;
        let unset = format!(". {}", quoted(folder.join("unset").as_os_str()));

        let value = |name: &str| env.iter().find(|(set, _)| set == name).map(|(_, it)| it.clone());
        let users = value(STARTUP).map(|it| format!("[ ! -r {0} ] || . {0}\n", quoted(&it)));
        create_with(&folder.join("startup"), &format!("{}{unset}\n", users.unwrap_or_default()))?;
        let mut path = OsString::from(folder.join("bin"));
        path.extend(value("PATH").iter().flat_map(|it| [OsStr::new(":"), it]));
        let mut changes =
            vec![(STARTUP.into(), folder.join("startup").into()), ("PATH".into(), path)];

        // The other shells read no such file, so a script takes their place.
        let stand_in = |shell: &Path, place: &str| {
            let file = folder.join(place).join(shell.file_name().unwrap_or(OsStr::new("sh")));
            let script = format!("#!/bin/sh\n{unset}\nexec {} \"$@\"\n", quoted(shell.as_os_str()));
            create_with(&file, &script).map(|()| file)
        };
        stand_in(Path::new("/bin/sh"), "bin")?;
        if let Some(shell) = value("SHELL").map(PathBuf::from).filter(|it| it.is_absolute()) {
            changes.push(("SHELL".into(), stand_in(&shell, "login")?.into()));
        }
        overlay(env, changes);
        Ok(())
    }

    /// From now on, the shells of [`Self::prepare_own_shells`] drop the credentials.
    pub fn withhold_from_own_shells(&self) -> io::Result<()> {
        let folder = self.own_shells();
        folders::if_present(std::fs::rename(folder.join("waiting"), folder.join("unset"))).map(drop)
    }

    fn own_shells(&self) -> PathBuf {
        self.agent_tmp().join("shells")
    }
}

fn quoted(text: &OsStr) -> String {
    format!("'{}'", text.to_string_lossy().replace('\'', r"'\''"))
}
