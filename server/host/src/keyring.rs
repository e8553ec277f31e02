//! Fetches one login from the system's keyring for a command, which cannot be let at the keyring itself: that holds every
//! login, and the bus that it is on can start any program.

use std::collections::BTreeMap;
use std::ffi::OsString;

use countersign_core::limits::{HELPER_MESSAGE_BYTES, READ_ONLY_RUN_TIME};

use crate::process::{self, Spec};
use crate::programs::Program;

/// How git's own `-c` travels to other gits.
const GIT_SETTINGS: &str = "GIT_CONFIG_PARAMETERS";

type Variable = (OsString, OsString);

/// Each has the user's own program, which knows the way to its login.
#[derive(Clone)]
pub enum Lookup {
    Gh(Program),
    /// With the hosts that git will talk to. Each is a plain name, perhaps with a port, and has a remote's address.
    Git(Program, BTreeMap<String, String>),
}

impl Lookup {
    /// The variables that hand the login over. `env` is the command's. Blocks.
    pub(crate) fn variables(&self, env: &[Variable]) -> Vec<Variable> {
        let ask = |program: &Program, args: [&str; 2], input: &str| {
            let env = env.iter().filter(|(name, _)| name != "GIT_DIR").cloned();
            // No project's settings apply in the root folder.
            let spec = Spec {
                program: program.clone(),
                args: args.map(Into::into).into(),
                env: env.chain([("GIT_TERMINAL_PROMPT".into(), "0".into())]).collect(),
                cwd: "/".into(),
                confinement: None,
            };
            let output = process::run_with_input(
                spec,
                input.as_bytes(),
                READ_ONLY_RUN_TIME,
                HELPER_MESSAGE_BYTES,
            );
            String::from_utf8(output.ok().filter(|it| it.status.success())?.stdout).ok()
        };
        match self {
            Self::Gh(gh) => Vec::from_iter(
                ask(gh, ["auth", "token"], "").map(|it| ("GH_TOKEN".into(), it.trim().into())),
            ),
            Self::Git(git, hosts) => {
                let users = env.iter().filter(|(name, it)| name == GIT_SETTINGS && !it.is_empty());
                let mut settings: Vec<OsString> = users.map(|it| it.1.clone()).collect();
                let mut variables = Vec::new();
                for (index, (host, url)) in hosts.iter().enumerate() {
                    let Some(login) = ask(git, ["credential", "fill"], &format!("url={url}\n\n"))
                    else {
                        continue;
                    };
                    let (key, name) = (
                        format!("credential.https://{host}.helper"),
                        format!("COUNTERSIGN_GIT_LOGIN_{index}"),
                    );
                    // An empty helper drops the earlier ones. Git quotes `!` like this.
                    settings.push(format!(r"'{key}=' '{key}='\!'printenv {name} #'").into());
                    variables.push((name.into(), login.into()));
                }
                variables.push((GIT_SETTINGS.into(), settings.join(" ".as_ref())));
                variables
            }
        }
    }
}
