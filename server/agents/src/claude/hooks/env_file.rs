//! The file in which a hook can set variables for the commands that follow.
//!
//! The file is shell text, which may load the project's code. So it is run once, in the hook's own sandbox, and only the
//! variables that it changes come back, at the end of the hook's errors.

use std::collections::HashSet;

use countersign_core::hook::Outcome;
use countersign_core::limits::HOOK_VARIABLES_BYTES;

/// The environment follows this, once as it was and once as the file has left it.
const MARK: &str = "--- CLAUDE_ENV_FILE ---";
/// Bash changes these by itself.
const OWN: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];

pub fn around(script: &str) -> String {
    format!(
        r#"export CLAUDE_ENV_FILE=$(mktemp)
(
{script}
)
code=$?
list() {{ printf %s '{MARK}'; for name in $(compgen -e); do printf '%s=%s\0' "$name" "${{!name}}"; done; }}
[ ! -s "$CLAUDE_ENV_FILE" ] || (list; . "$CLAUDE_ENV_FILE" > /dev/null 2>&1; list) >&2
rm -f "$CLAUDE_ENV_FILE"
exit $code"#
    )
}

/// Takes the variables out of the outcome. `Err` completes a sentence about the hook.
pub fn take(outcome: &mut Outcome) -> Result<Vec<(String, String)>, String> {
    let errors = String::from_utf8_lossy(&outcome.errors).into_owned();
    let mut parts = errors.split(MARK);
    outcome.errors = parts.next().unwrap_or_default().into();
    let before = HashSet::<&str>::from_iter(parts.next().unwrap_or_default().split('\0'));
    let changed = Vec::from_iter(
        parts.next().unwrap_or_default().split('\0').filter(|it| !before.contains(it)),
    );
    if changed.concat().len() > HOOK_VARIABLES_BYTES {
        return Err(format!(
            "set over {} KiB of variables, so none of them is used.",
            HOOK_VARIABLES_BYTES >> 10
        ));
    }
    let is_name = |name: &str| {
        name.starts_with(|it: char| !it.is_ascii_digit())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    let variables = changed.into_iter().filter_map(|it| it.split_once('='));
    let variables = variables.filter(|(name, _)| is_name(name) && !OWN.contains(name));
    Ok(variables.map(|(name, value)| (name.into(), value.into())).collect())
}
